//! Keeps a call from what the host later trusts in the workspace, which is the working directory.
//!
//! A path that exists is mounted read-only, and the folders above it are pinned so that they cannot be swapped. One
//! that does not exist cannot be covered without leaving a file behind, so it is renamed if the call makes it.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags, ResolveFlags};
use sandrill_sys::During;
use sandrill_sys::mounts::{Flags, READ_ONLY, Tree};

pub struct Protected<'a> {
    paths: &'a [PathBuf],
    mounted: BTreeSet<&'a Path>,
    /// Each path that is not a mount, with where it led if it was a link.
    watched: Vec<(&'a Path, Option<PathBuf>)>,
}

impl<'a> Protected<'a> {
    pub fn new(paths: &'a [PathBuf]) -> Self {
        Self { paths, mounted: BTreeSet::new(), watched: Vec::new() }
    }

    pub fn guard(&mut self) -> io::Result<()> {
        for (path, flags) in self.watch() {
            self.cover(path, flags)?;
        }
        Ok(())
    }

    /// Notes what [`Self::set_aside`] must look at. The result is each path to mount on itself, parents first.
    pub fn watch(&mut self) -> Vec<(&'a Path, Flags)> {
        let mut covers = Vec::new();
        for path in self.paths {
            let mut above: Vec<&Path> = path.ancestors().skip(1).filter(|folder| *folder != Path::new("")).collect();
            above.reverse();
            // A repository that the call makes itself is its own.
            if path.starts_with(".git") && above.iter().any(|folder| folder.symlink_metadata().is_err()) {
                continue;
            }
            // A `.git` that is a file points at the real one.
            covers.extend(
                above.into_iter().map(|folder| (folder, if folder.is_dir() { Flags::empty() } else { READ_ONLY })),
            );
            covers.push((path, READ_ONLY));
        }
        let mut known = BTreeSet::new();
        covers.retain(|(path, _)| known.insert(path.as_os_str()));
        let watched = covers.iter().map(|(path, _)| (*path, fs::read_link(path).ok()));
        let is_leaf = |path: &Path| self.paths.iter().any(|own| own == path);
        self.watched = watched.filter(|(path, link)| link.is_some() || is_leaf(path) && !path.exists()).collect();
        covers
    }

    fn cover(&mut self, path: &'a Path, flags: Flags) -> io::Result<()> {
        let opened =
            rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_MAGICLINKS);
        match opened {
            Ok(fd) if self.mounted.insert(path) => Tree::bind_at(fd.as_fd(), Path::new(""), flags)
                .and_then(|tree| tree.attach_at(fd.as_fd(), Path::new("")))
                .during(format_args!("protect {}", path.display())),
            _ => Ok(()),
        }
    }

    /// Renames what the call has put at a protected path. Nothing is removed, in case it was the user's own work.
    pub fn set_aside(&self) -> io::Result<Vec<PathBuf>> {
        let mut moved = Vec::new();
        for (path, link) in &self.watched {
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_symlink() && fs::read_link(path).ok() == *link {
                continue;
            }
            let mut name = path.as_os_str().to_owned();
            name.push(format!(".set-aside-{}-{:08x}", found.mtime(), u32::from_ne_bytes(sandrill_sys::random())));
            rustix::fs::renameat_with(CWD, *path, CWD, name, RenameFlags::empty())
                .during(format_args!("set {} aside", path.display()))?;
            moved.push(path.into());
        }
        Ok(moved)
    }
}
