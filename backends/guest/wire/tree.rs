//! A tree of files as items: the host sends all of one in, and the guest sends what changed back.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{CHUNK, Entry, Item};

pub const TYPE: u64 = 0o170_000;
pub const FOLDER: u64 = 0o040_000;
pub const FILE: u64 = 0o100_000;
pub const LINK: u64 = 0o120_000;
/// In all of a call's trees together.
pub const MAX_ENTRIES: usize = 100_000;
const O_NONBLOCK: i32 = 0o4000;

/// Everything in a tree by its path there, which puts a folder before what it holds.
pub type Listing = BTreeMap<PathBuf, Metadata>;

/// Joining an empty path would add a slash, which a tree that is one file must not have.
pub fn locate(root: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() { root.into() } else { root.join(path) }
}

/// Leaves out devices, what is at or below `skip`, and what is in a folder that may not be read.
pub fn list(root: &Path, skip: &[PathBuf]) -> io::Result<Listing> {
    let mut listing = Listing::new();
    let mut waiting = vec![(PathBuf::new(), fs::metadata(root)?)];
    while let Some((path, found)) = waiting.pop() {
        let inside = match found.is_dir().then(|| fs::read_dir(locate(root, &path))) {
            Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => None,
            inside => inside.transpose()?,
        };
        for entry in inside.into_iter().flatten() {
            let entry = entry?;
            let (path, found) = (path.join(entry.file_name()), entry.metadata()?);
            if !skip.contains(&path) && !found.file_type().is_block_device() && !found.file_type().is_char_device() {
                waiting.push((path, found));
            }
            if listing.len() + waiting.len() > MAX_ENTRIES {
                return Err(io::Error::new(io::ErrorKind::QuotaExceeded, format!("it holds over {MAX_ENTRIES} files")));
            }
        }
        listing.insert(path, found);
    }
    Ok(listing)
}

/// Passes one entry and its content to `send`. A file that may not be read is left out.
pub fn pack(
    tree: u64,
    root: &Path,
    (path, found): (&PathBuf, &Metadata),
    send: &mut impl FnMut(Item) -> io::Result<()>,
) -> io::Result<()> {
    let (mut content, mut left): (Box<dyn Read>, u64) = if found.is_file() {
        // It may have become a pipe since it was listed.
        match File::options().read(true).custom_flags(O_NONBLOCK).open(locate(root, path)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
            Ok(file) if file.metadata()?.ino() != found.ino() => return Err(changed(path)),
            file => (Box::new(file?), found.len()),
        }
    } else if found.is_symlink() {
        let target = fs::read_link(locate(root, path))?.into_os_string().into_vec();
        let size = target.len() as u64;
        (Box::new(io::Cursor::new(target)), size)
    } else {
        (Box::new(io::empty()), 0)
    };
    let time = u64::try_from(found.mtime()).unwrap_or(0).saturating_mul(1_000_000_000);
    let (name, time) = (path.as_os_str().as_bytes().into(), time.saturating_add(found.mtime_nsec() as u64));
    send(Item::Entry(Entry { tree, path: name, mode: found.mode().into(), time, size: left }))?;
    while left > 0 {
        let mut bytes = vec![0; left.min(CHUNK as u64) as usize];
        content.read_exact(&mut bytes).map_err(|_| changed(path))?;
        left -= bytes.len() as u64;
        send(Item::Content(bytes))?;
    }
    Ok(())
}

fn changed(path: &Path) -> io::Error {
    io::Error::other(format!("{} changed while it was read", path.display()))
}
