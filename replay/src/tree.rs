//! Workspaces as lists of files, and what differs between two.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sandrill_sys::tree::{Denied, walk};

use crate::{Change, Data, File, How, MAX_BYTES, MAX_ENTRIES, Mode};

/// The folders above a path, outermost first.
pub fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len()).filter(|at| path[*at] == b'/').map(|at| &path[..at])
}

/// In order, each path once, and with every folder that another needs.
pub fn completed(files: impl IntoIterator<Item = File>) -> Vec<File> {
    let mut all: BTreeMap<Data, File> = files.into_iter().map(|file| (file.path.clone(), file)).collect();
    let needed: Vec<Data> = all.keys().flat_map(|path| parents(path)).map(Data::from).collect();
    for path in needed {
        all.entry(path.clone()).or_insert(File { path, mode: Mode::FOLDER, content: Data::default() });
    }
    all.into_values().collect()
}

pub fn changes(before: &[File], after: Vec<File>) -> Vec<Change> {
    let mut before: BTreeMap<&Data, &File> = before.iter().map(|file| (&file.path, file)).collect();
    let mut changes = Vec::new();
    for file in after {
        let was = match before.remove(&file.path) {
            Some(old) if *old == file => continue,
            Some(_) => How::Changed,
            None => How::Made,
        };
        changes.push(Change { path: file.path, was, mode: file.mode, content: file.content });
    }
    let removed =
        |old: &File| Change { path: old.path.clone(), was: How::Removed, mode: old.mode, content: Data::default() };
    changes.extend(before.into_values().map(removed));
    changes.sort();
    changes
}

/// Pipes and sockets are left out, since no call can be given one.
pub fn apply(before: &[File], changes: &[Change]) -> Vec<File> {
    let mut all: BTreeMap<&Data, File> = before.iter().map(|file| (&file.path, file.clone())).collect();
    for Change { path, was, mode, content } in changes {
        match was {
            How::Made | How::Changed if "-dl".contains(mode.kind()) => {
                all.insert(path, File { path: path.clone(), mode: *mode, content: content.clone() })
            }
            _ => all.remove(path),
        };
    }
    all.into_values().collect()
}

/// Reads files from a disk, up to a snapshot's limits. It follows no link.
pub struct Reader<'a> {
    pub root: &'a Path,
    pub skips: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Whether the tree is a throwaway one, in which what a call has made unreadable may be opened up.
    pub may_unlock: bool,
}

impl Reader<'_> {
    /// Each of `paths` and all below it. The empty path is the root, which is not listed itself.
    pub fn read(&self, paths: impl IntoIterator<Item = PathBuf>) -> io::Result<Vec<File>> {
        let (mut files, mut room) = (Vec::new(), MAX_BYTES);
        let mut add = |path: &Path| {
            let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
            let (mode, content) = self.one(path, room).map_err(named)?;
            room -= content.len();
            if mode.kind() == 'd' {
                // The walk's own error would not say which folder it could not read.
                fs::read_dir(self.root.join(path)).map_err(named)?;
            }
            if !path.as_os_str().is_empty() {
                files.push(File { path: path.as_os_str().as_bytes().into(), mode, content: content.into() });
            }
            match files.len() {
                ..=MAX_ENTRIES => Ok(mode.kind() == 'd'),
                _ => Err(io::Error::other(format!("there are more files than the limit of {MAX_ENTRIES}"))),
            }
        };
        for start in paths {
            if add(&start)? {
                walk(fs::File::open(self.root.join(&start))?.as_fd(), Path::new("."), Denied::Fail, |entry| {
                    Some(start.join(entry.path)).filter(|path| !(self.skips)(path)).map_or(Ok(false), |path| add(&path))
                })?;
            }
        }
        Ok(files)
    }

    pub fn one(&self, path: &Path, room: usize) -> io::Result<(Mode, Vec<u8>)> {
        let place = self.root.join(path);
        let (found, mut content) = (place.symlink_metadata()?, Vec::new());
        let needed = if found.is_dir() { 0o500 } else { 0o400 };
        if self.may_unlock && !found.is_symlink() && found.mode() & needed != needed {
            fs::set_permissions(&place, fs::Permissions::from_mode(found.mode() | needed))?;
        }
        if found.is_symlink() {
            content = fs::read_link(&place)?.into_os_string().into_vec();
        } else if found.is_file() && found.len() <= room as u64 {
            fs::File::open(&place)?.take(room as u64 + 1).read_to_end(&mut content)?;
        }
        if content.len() > room || found.is_file() && found.len() > room as u64 {
            return Err(io::Error::other("with it the files are over the limit of 64 MiB"));
        }
        Ok((Mode(found.mode()), content))
    }
}
