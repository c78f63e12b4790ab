//! This program, as helpers are started from it. A sandbox can reach its helper's program through `/proc/self/exe`, so
//! that must not be a file which it could write to.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{MemfdFlags, SealFlags};
use sandrill_sys::During;
use sandrill_sys::mounts::Tree;

use super::HELPER_NAME;

/// A read-only mount of the program, which takes no time to make. Once it is dropped it belongs to no namespace, and so
/// nobody can make it writable. The host may allow no mounts.
pub(super) fn read_only_view() -> io::Result<Tree> {
    use std::os::unix::fs::MetadataExt;

    let view = Tree::read_only_anywhere(&std::env::current_exe()?)?;
    // Another program may have taken its name by now.
    let (found, own) = (rustix::fs::fstat(&view)?, Path::new("/proc/self/exe").metadata()?);
    ((found.st_dev, found.st_ino) == (own.dev(), own.ino())).then_some(view).ok_or(io::ErrorKind::NotFound.into())
}

/// A copy in memory, which shows nothing of the host's files. It is made once.
pub(super) fn sealed_copy() -> io::Result<BorrowedFd<'static>> {
    static IMAGE: OnceLock<File> = OnceLock::new();
    if let Some(image) = IMAGE.get() {
        return Ok(image.as_fd());
    }
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    // Kernels before 6.3 know neither the flag nor the seal for executable bits.
    let made = rustix::fs::memfd_create(HELPER_NAME, flags | MemfdFlags::EXEC)
        .or_else(|_| rustix::fs::memfd_create(HELPER_NAME, flags));
    let mut image = File::from(made.during("make a file in memory")?);
    io::copy(&mut File::open("/proc/self/exe")?, &mut image).during("copy the program into memory")?;
    _ = rustix::fs::fcntl_add_seals(&image, SealFlags::EXEC);
    rustix::fs::fcntl_add_seals(&image, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(IMAGE.get_or_init(|| image).as_fd())
}
