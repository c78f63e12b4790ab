//! The supervisor's end of a filter. It only ever refuses, so it cannot be raced into allowing anything.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::bpf::{NATIVE_ARCH, X32_BIT};
use crate::checked;

pub struct Listener(AsyncFd<OwnedFd>);

/// A system call that is waiting for an answer.
pub struct Notification {
    id: u64,
    pub arch: u32,
    pub number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Errno(i32),
    /// The system call is left waiting while the whole call is ended.
    Kill,
}

impl Notification {
    /// One that another supervisor answers.
    pub fn elsewhere(arch: u32, number: u32) -> Self {
        Self { id: 0, arch, number }
    }

    pub fn is_native(&self) -> bool {
        self.arch == NATIVE_ARCH && self.number & X32_BIT == 0
    }

    pub fn name(&self) -> String {
        if self.is_native() {
            sandrill_api::syscall::name_of(self.number.into())
        } else {
            "a call of another ABI".into()
        }
    }
}

impl Listener {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        crate::watch(fd, Interest::READABLE).map(Self)
    }

    /// Safe to cancel. It never returns once no process is left under the filter.
    pub async fn next(&self) -> io::Result<Notification> {
        loop {
            let mut guard = self.0.readable().await?;
            // Receiving blocks whatever the descriptor's flags, so it must be known to be ready.
            let mut polled = [PollFd::new(self.0.get_ref(), PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, Some(&Timespec::default())))?;
            if polled[0].revents().contains(PollFlags::HUP) {
                return std::future::pending().await;
            }
            if !polled[0].revents().contains(PollFlags::IN) {
                // An error here only means that a signal came while the kernel waited for a lock.
                if polled[0].revents().is_empty() {
                    guard.clear_ready();
                }
                continue;
            }
            // SAFETY: all zeroes is a valid `seccomp_notif`, and is what the kernel asks for.
            let mut call = unsafe { std::mem::zeroed::<libc::seccomp_notif>() };
            // SAFETY: the request matches the structure.
            match checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }) {
                Ok(_) => return Ok(Notification { id: call.id, arch: call.data.arch, number: call.data.nr as u32 }),
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The caller may have died meanwhile, which is no error.
    pub fn refuse(&self, call: &Notification, errno: i32) {
        let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: -errno, flags: 0 };
        // SAFETY: the request matches the structure.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
    }
}
