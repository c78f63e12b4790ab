//! Puts a snapshot's files into the workspace, exactly as they were.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Timespec, Timestamps};
use sandrill_sys::During;

use crate::Entry;

/// A folder comes before what it holds. Each mode has its type in it, and a link's content is its target.
pub(super) fn furnish(entries: &[Entry], time: i64) -> io::Result<()> {
    let kind = |entry: &Entry| FileType::from_raw_mode(entry.mode);
    for entry in entries {
        let content = entry.content.as_deref().unwrap_or_default();
        // A project may have a file there.
        _ = (kind(entry) != FileType::Directory).then(|| fs::remove_file(&entry.path));
        let made = match kind(entry) {
            FileType::Directory => fs::create_dir_all(&entry.path),
            FileType::Symlink => symlink(Path::new(std::ffi::OsStr::from_bytes(content)), &entry.path),
            _ => fs::File::create_new(&entry.path).and_then(|mut file| io::Write::write_all(&mut file, content)),
        };
        made.during(format_args!("make {}", entry.path.display()))?;
    }
    // Filling a folder changes its time, and needs permissions that it may not keep.
    let time = Timespec { tv_sec: time, tv_nsec: 0 };
    let times = Timestamps { last_access: time, last_modification: time };
    for entry in entries.iter().rev() {
        if kind(entry) != FileType::Symlink {
            fs::set_permissions(&entry.path, Permissions::from_mode(entry.mode & 0o7777))?;
        }
        rustix::fs::utimensat(CWD, &entry.path, &times, AtFlags::SYMLINK_NOFOLLOW)?;
    }
    Ok(())
}
