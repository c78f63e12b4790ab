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

use crate::linux::During;
use crate::linux::mounts::{Flags, READ_ONLY, Tree};

pub(super) struct Protected<'a> {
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
        self.watched.clear();
        for path in self.paths {
            let mut above: Vec<&Path> = path.ancestors().skip(1).filter(|folder| *folder != Path::new("")).collect();
            above.reverse();
            // A repository that the call makes itself is its own.
            if path.starts_with(".git") && above.iter().any(|folder| folder.symlink_metadata().is_err()) {
                continue;
            }
            for folder in above {
                // A `.git` that is a file points at the real one.
                self.cover(folder, if folder.is_dir() { Flags::empty() } else { READ_ONLY })?;
            }
            self.cover(path, READ_ONLY)?;
        }
        Ok(())
    }

    fn cover(&mut self, path: &'a Path, flags: Flags) -> io::Result<()> {
        let (link, is_leaf) = (fs::read_link(path).ok(), self.paths.iter().any(|own| own == path));
        let opened =
            rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_MAGICLINKS);
        if link.is_some() || (is_leaf && opened.is_err()) {
            self.watched.push((path, link));
        }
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
            name.push(format!(".set-aside-{}-{:08x}", found.mtime(), u32::from_ne_bytes(crate::linux::random())));
            rustix::fs::renameat_with(CWD, *path, CWD, name, RenameFlags::empty())
                .during(format_args!("set {} aside", path.display()))?;
            moved.push(path.into());
        }
        Ok(moved)
    }
}
