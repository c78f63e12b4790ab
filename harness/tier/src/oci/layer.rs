//! Lays an image's layers down in a folder. The kernel resolves each path as if that folder were `/`, so no name and
//! no link in a layer leads outside it.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use sandrill_formats::paths::tidy;
use sandrill_sys::ids::{COUNT, Range};
use sandrill_sys::tree::{self, Denied};
use tar::EntryType;

pub(super) const MAX_BYTES: u64 = 32 << 30;
pub(super) const MAX_ENTRIES: usize = 2_000_000;

pub(super) fn too_large() -> io::Error {
    io::Error::other(format!("it holds more than {} GiB or {MAX_ENTRIES} files", MAX_BYTES >> 30))
}

pub(super) struct Unpacker {
    root: File,
    owners: Option<Range>,
    bytes: u64,
    entries: usize,
}

/// A name in a folder that is held open.
struct Place {
    path: PathBuf,
    _folder: OwnedFd,
}

impl Unpacker {
    /// With `owners`, each file belongs to the id of that range which stands for its owner.
    pub fn new(root: &Path, owners: Option<Range>) -> io::Result<Self> {
        fs::create_dir(root)?;
        let unpacker = Self { root: File::open(root)?, owners, bytes: 0, entries: 0 };
        unpacker.settle(root, (0, 0), Some(0o755)).map(|()| unpacker)
    }

    pub fn apply(&mut self, layer: impl Read) -> io::Result<()> {
        // What this layer has laid itself, with the folders above it. A whiteout hides only what lies lower.
        let mut laid: HashSet<PathBuf> = HashSet::new();
        for entry in tar::Archive::new(layer).entries()? {
            let mut entry = entry?;
            (self.bytes, self.entries) = (self.bytes.saturating_add(entry.size()), self.entries + 1);
            if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES {
                return Err(too_large());
            }
            let (path, header) = (tidy(&entry.path()?), entry.header().clone());
            let (Some(above), Some(name)) = (path.parent(), path.file_name()) else { continue };
            match (name.as_bytes().strip_prefix(b".wh."), header.entry_type()) {
                (Some(b".wh..opq"), _) => self.empty(above, &laid)?,
                (Some(b"" | b"." | b".."), _) => {}
                (Some(hidden), _) => remove(&self.place(&above.join(std::ffi::OsStr::from_bytes(hidden)))?.path)?,
                (None, EntryType::Link) => {
                    let original = self.place(&tidy(&entry.link_name()?.unwrap_or_default()))?;
                    let place = self.place(&path)?;
                    remove(&place.path).and_then(|()| fs::hard_link(&original.path, &place.path))?;
                }
                (None, kind) if kind.is_dir() || kind.is_symlink() || kind.is_file() || kind.is_gnu_sparse() => {
                    let place = self.place(&path)?;
                    if !(kind.is_dir() && place.path.symlink_metadata().is_ok_and(|old| old.is_dir())) {
                        remove(&place.path).and_then(|()| entry.unpack(&place.path))?;
                    }
                    // Some writers leave the owner blank.
                    let owner = (header.uid().unwrap_or(0), header.gid().unwrap_or(0));
                    self.settle(&place.path, owner, (!kind.is_symlink()).then_some(header.mode()?))?;
                }
                // Devices and pipes.
                (None, _) => {}
            }
            laid.extend(path.ancestors().map(PathBuf::from));
        }
        Ok(())
    }

    /// Takes a root folder as the only layer. The user who runs sandrill stands for root among its owners.
    pub fn copy(&mut self, folder: &Path) -> io::Result<()> {
        let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        tree::walk(rustix::fs::CWD, &folder.canonicalize()?, Denied::Fail, |entry| {
            let (place, kind) = (self.place(&tidy(entry.path))?, FileType::from_raw_mode(entry.stat.st_mode));
            match kind {
                FileType::Directory => fs::create_dir(&place.path)?,
                FileType::Symlink => {
                    rustix::fs::symlink(rustix::fs::readlinkat(entry.folder, entry.name, Vec::new())?, &place.path)?
                }
                FileType::RegularFile => {
                    let mut original = File::from(tree::open_in(entry.folder, entry.name, OFlags::NONBLOCK)?);
                    let mut copy = File::create_new(&place.path)?;
                    io::copy(&mut original, &mut copy)?;
                    // Python trusts its compiled files only if their sources keep their times.
                    copy.set_modified(original.metadata()?.modified()?)?;
                }
                _ => return Ok(false),
            }
            let id = |id: u32, own: u32| if id == own { 0 } else { id.into() };
            let owner = (id(entry.stat.st_uid, own.0), id(entry.stat.st_gid, own.1));
            self.settle(&place.path, owner, (kind != FileType::Symlink).then_some(entry.stat.st_mode)).map(|()| true)
        })
    }

    /// Gives a new file its owner, and its mode without set-id bits. `mode` is absent for a link.
    fn settle(&self, path: &Path, (user, group): (u64, u64), mode: Option<u32>) -> io::Result<()> {
        let mut needed = 0;
        match self.owners {
            Some(Range(first)) => {
                let id = |id: u64| Some(first + id.min(u64::from(COUNT) - 1) as u32);
                lchown(path, id(user), id(group))?
            }
            // Or this user could neither fill the cache nor clear it.
            None => needed = if path.is_dir() { 0o700 } else { 0o400 },
        }
        mode.map_or(Ok(()), |mode| fs::set_permissions(path, Permissions::from_mode(mode & 0o1777 | needed)))
    }

    /// Opens a folder of the image, and makes it if no layer has.
    fn folder(&self, path: &Path) -> io::Result<OwnedFd> {
        let (flags, inside) = (OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, ResolveFlags::IN_ROOT);
        let open = || loop {
            // The kernel asks for another try if any mount or rename on the machine has raced a `..`.
            match rustix::fs::openat2(&self.root, path, flags, Mode::empty(), inside | ResolveFlags::NO_MAGICLINKS) {
                Err(Errno::AGAIN) => {}
                opened => break opened,
            }
        };
        match open() {
            Err(Errno::NOENT) => {
                let place = self.place(path)?;
                fs::create_dir(&place.path).and_then(|()| self.settle(&place.path, (0, 0), Some(0o755)))?;
                Ok(open()?)
            }
            opened => Ok(opened?),
        }
    }

    /// `path` is absolute, and has no `..` in it.
    fn place(&self, path: &Path) -> io::Result<Place> {
        let (above, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
        let folder = self.folder(above)?;
        Ok(Place { path: Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name), _folder: folder })
    }

    /// Removes all that lower layers have put below a folder.
    fn empty(&self, path: &Path, laid: &HashSet<PathBuf>) -> io::Result<()> {
        let folder = self.folder(path)?;
        for entry in fs::read_dir(format!("/proc/self/fd/{}", folder.as_raw_fd()))? {
            let entry = entry?;
            match path.join(entry.file_name()) {
                own if !laid.contains(&own) => remove(&entry.path())?,
                own if entry.file_type()?.is_dir() => self.empty(&own, laid)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// It follows no link.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
