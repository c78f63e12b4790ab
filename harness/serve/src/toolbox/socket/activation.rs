//! Takes the listening socket that systemd passes to a service, as `sd_listen_fds(3)` describes.

use std::os::fd::{BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use rustix::io::FdFlags;
use rustix::net::{SocketType, sockopt};

const FIRST_FD: RawFd = 3;

#[derive(Debug, thiserror::Error)]
pub enum ActivationError {
    #[error("LISTEN_FDS is `{0}`, and the server takes one socket")]
    Count(String),
    #[error("LISTEN_FDS is set, but descriptor 3 is not a listening stream socket")]
    NotListening,
    #[error("the socket that was passed in LISTEN_FDS is not a Unix socket with a path")]
    NoPath,
}

impl ActivationError {
    pub fn hint(&self) -> Option<&'static str> {
        Some("give the socket unit one `ListenStream=` with a path, and `Accept=no`")
    }
}

/// A listening socket that a service manager owns.
pub struct Activated {
    pub(super) listener: UnixListener,
    pub path: PathBuf,
}

impl Activated {
    /// Takes the socket if one was passed to this process. No child inherits the socket or its variables.
    ///
    /// # Safety
    /// The process must have one thread, and nothing in it may own descriptor 3.
    pub unsafe fn take() -> Result<Option<Self>, ActivationError> {
        let [pid, count, _] = ["LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"].map(|name| {
            let value = std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
            // SAFETY: no other thread can be reading the environment.
            unsafe { std::env::remove_var(name) };
            value
        });
        match count.filter(|_| pid == Some(std::process::id().to_string())).as_deref() {
            None | Some("0") => return Ok(None),
            Some("1") => {}
            Some(other) => return Err(ActivationError::Count(other.into())),
        }
        // SAFETY: no other thread can open or close the descriptor, and these calls only fail if it is not open.
        let fd = unsafe { BorrowedFd::borrow_raw(FIRST_FD) };
        if sockopt::socket_acceptconn(fd) != Ok(true) || sockopt::socket_type(fd) != Ok(SocketType::STREAM) {
            return Err(ActivationError::NotListening);
        }
        rustix::io::fcntl_setfd(fd, FdFlags::CLOEXEC).map_err(|_| ActivationError::NotListening)?;
        // SAFETY: the descriptor is open, and by the caller's promise it has no owner.
        let listener = unsafe { UnixListener::from_raw_fd(FIRST_FD) };
        // A sandbox that shares the host's network could reach a port or an abstract name.
        let path = listener.local_addr().ok().and_then(|address| address.as_pathname().map(PathBuf::from));
        Ok(Some(Self { listener, path: path.ok_or(ActivationError::NoPath)? }))
    }
}
