//! Linux: processes, mounts, networks, cgroups, `/proc` and seccomp. Much of it runs between a fork and an exec.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]

pub mod cgroup;
pub mod ids;
pub mod mounts;
pub mod net;
pub mod process;
pub mod procfs;
pub mod seccomp;
pub mod tree;

use std::fmt::Display;
use std::io;
use std::os::fd::OwnedFd;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Turns the C convention for errors into a `Result`.
pub fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Names what was being done when an error came.
pub trait During<T> {
    fn during(self, action: impl Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: impl Display) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("could not {action}: {error}"))
        })
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    let filled =
        rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()));
    assert_eq!(filled, Ok(N), "the kernel gives up to 256 random bytes at once");
    bytes
}

/// Lets the runtime wait on a descriptor.
pub fn watch(fd: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` names the same open file for as long as it lives.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}
