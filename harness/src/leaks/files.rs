//! Temporary files that this process made and did not remove.
//!
//! Everyone shares the temporary folder. fanotify tells which of its new entries are ours, and tells an ordinary user too.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Watch {
    events: File,
    folder: PathBuf,
    kept: Vec<PathBuf>,
}

impl Watch {
    /// It fails where the kernel or the folder's file system has no fanotify.
    pub fn start(folder: PathBuf, kept: &[&Path]) -> io::Result<Self> {
        let checked = |result: i32| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
        let folder = folder.canonicalize()?;
        let flags = libc::FAN_CLOEXEC | libc::FAN_NONBLOCK | libc::FAN_REPORT_DFID_NAME;
        // SAFETY: it takes only numbers.
        let number = checked(unsafe { libc::fanotify_init(flags, 0) })?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let events = unsafe { File::from_raw_fd(number) };
        let (path, mask) = (CString::new(folder.as_os_str().as_bytes())?, libc::FAN_CREATE | libc::FAN_ONDIR);
        // SAFETY: the path ends with a NUL, and outlives the call.
        checked(unsafe {
            libc::fanotify_mark(events.as_raw_fd(), libc::FAN_MARK_ADD, mask, libc::AT_FDCWD, path.as_ptr())
        })?;
        Ok(Self { events, folder, kept: kept.iter().map(|path| path.into()).collect() })
    }

    pub fn left(mut self) -> Vec<PathBuf> {
        let (mut made, mut buffer) = (BTreeSet::new(), vec![0; 64 << 10]);
        while let Ok(size @ 1..) = self.events.read(&mut buffer) {
            let mut rest = &buffer[..size];
            while let Some((pid, name)) = next_event(&mut rest) {
                made.extend(name.filter(|_| pid == std::process::id()).map(|name| self.folder.join(name)));
            }
        }
        let kept: Vec<PathBuf> = self.kept.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let is_meant = |path: &Path| kept.iter().any(|kept| kept.starts_with(path) || *kept == self.folder);
        made.into_iter().filter(|path| path.symlink_metadata().is_ok() && !is_meant(path)).collect()
    }
}

/// Who made an entry, and its name. After an event's header come a record's header, a file system's id, the folder's
/// handle and the name.
fn next_event<'a>(rest: &mut &'a [u8]) -> Option<(u32, Option<&'a OsStr>)> {
    const PID: usize = std::mem::offset_of!(libc::fanotify_event_metadata, pid);
    const HANDLE: usize = size_of::<libc::fanotify_event_metadata>() + size_of::<libc::fanotify_event_info_fid>();
    let number = |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let event = rest.split_off(..number(rest, 0)? as usize)?;
    let name = || {
        let name = event.get(HANDLE + 8 + number(event, HANDLE)? as usize..)?;
        Some(OsStr::from_bytes(CStr::from_bytes_until_nul(name).ok()?.to_bytes()))
    };
    Some((number(event, PID)?, name()))
}
