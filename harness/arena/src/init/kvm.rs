//! `/dev/kvm`, for the one kind of arena that needs a real device: a monitor's.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode};
use sandrill_sys::mounts::{NO_SUID, Tree};
use sandrill_sys::{mounts, process};

pub const DEVICE: &str = "/dev/kvm";

/// When root starts an arena, its user is a stranger who may not open the host's node. This puts one that the stranger
/// owns in its place, in a mount namespace of this process's own, from which the arena's is copied.
pub(super) fn lend_to((user, group): (u32, u32)) -> io::Result<()> {
    let (testbed, number) = (Path::new("/dev"), fs::metadata(DEVICE)?.rdev());
    process::unshare(libc::CLONE_NEWNS)?;
    mounts::make_private()?;
    Tree::new("tmpfs", &[("mode", "700")], NO_SUID)?.attach(testbed)?;
    let node = rustix::fs::mknodat(CWD, DEVICE, FileType::CharacterDevice, Mode::RUSR | Mode::WUSR, number)
        .map_err(io::Error::from)
        .and_then(|()| std::os::unix::fs::chown(DEVICE, Some(user), Some(group)))
        .and_then(|()| Tree::bind(Path::new(DEVICE), NO_SUID));
    rustix::mount::unmount(testbed, rustix::mount::UnmountFlags::DETACH)?;
    node?.attach(Path::new(DEVICE))
}
