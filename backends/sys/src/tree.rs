//! The one walk of a tree of files. It goes by descriptor and follows no link, so a tree that a call has made, or is
//! changing, cannot lead it outside.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, Stat};

pub struct Entry<'a> {
    /// The folder that holds it.
    pub folder: BorrowedFd<'a>,
    pub name: &'a Path,
    /// Its path from where the walk started.
    pub path: &'a Path,
    pub stat: Stat,
}

/// What a walk does at an entry or a folder that it may not read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denied {
    Skip,
    Fail,
}

impl Denied {
    pub fn applied<T>(self, result: rustix::io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Err(rustix::io::Errno::ACCESS) if self == Self::Skip => Ok(None),
            other => Ok(Some(other?)),
        }
    }
}

pub fn open_in(folder: BorrowedFd, name: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    rustix::fs::openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// Visits all below the folder `name` in `above`, each folder before what it holds. A folder is entered only if
/// `visit` returns true for it.
pub fn walk(
    above: BorrowedFd,
    name: &Path,
    denied: Denied,
    mut visit: impl FnMut(&Entry) -> io::Result<bool>,
) -> io::Result<()> {
    below(above, name, Path::new(""), denied, &mut visit)
}

fn below(
    above: BorrowedFd,
    name: &Path,
    path: &Path,
    denied: Denied,
    visit: &mut dyn FnMut(&Entry) -> io::Result<bool>,
) -> io::Result<()> {
    let Some(folder) = denied.applied(open_in(above, name, OFlags::DIRECTORY))? else { return Ok(()) };
    let mut buffer = Vec::with_capacity(8 << 10);
    let mut entries = RawDir::new(&folder, buffer.spare_capacity_mut());
    while let Some(entry) = entries.next() {
        let entry = match entry {
            // The folder has been removed meanwhile.
            Err(rustix::io::Errno::NOENT) => break,
            entry => entry?,
        };
        let name = Path::new(OsStr::from_bytes(entry.file_name().to_bytes()));
        if matches!(entry.file_name().to_bytes(), b"." | b"..") {
            continue;
        }
        let Some(stat) = denied.applied(rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW))? else {
            continue;
        };
        let (folder, path) = (folder.as_fd(), &*path.join(name));
        if visit(&Entry { folder, name, path, stat })? && FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
            below(folder, name, path, denied, visit)?;
        }
    }
    Ok(())
}
