//! Makes the jail's network namespace on another processor, while this one makes its mounts. The two take about as long.

use std::ffi::c_void;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::thread::LinkNameSpaceType;
use sandrill_sys::{checked, net, process};

const STACK: usize = 64 << 10;
const SIOCGSKNS: libc::Ioctl = 0x894c;

struct Task {
    loopback: bool,
    /// A socket of the new namespace, which keeps it alive.
    made: io::Result<OwnedFd>,
}

/// It shares our memory and our errno, so it allocates nothing. Only a failure sets errno, and then the jail is given up.
extern "C" fn make(task: *mut c_void) -> i32 {
    // SAFETY: nothing else touches the task until this process has been waited for.
    let task = unsafe { &mut *task.cast::<Task>() };
    let is_up =
        process::unshare(libc::CLONE_NEWNET).and_then(|()| if task.loopback { net::loopback_up() } else { Ok(()) });
    task.made = is_up.and_then(|()| {
        Ok(rustix::net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?)
    });
    0
}

/// Runs `meanwhile`, and then moves this process into a new network namespace. It must have no other child.
pub(super) fn enter_after(loopback: bool, meanwhile: impl FnOnce() -> io::Result<()>) -> io::Result<io::Result<()>> {
    let (mut task, mut stack) =
        (Task { loopback, made: Err(io::ErrorKind::Interrupted.into()) }, Vec::<u128>::with_capacity(STACK / 16));
    let (top, flags) = (stack.as_mut_ptr().wrapping_add(STACK / 16), libc::CLONE_VM | libc::CLONE_FILES);
    // SAFETY: the stack and the task outlive the child, which is waited for below. A panic would end both of us.
    checked(unsafe { libc::clone(make, top.cast(), flags, (&raw mut task).cast()) })?;
    let done = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile)).unwrap_or_else(|_| process::exit(70));
    if process::wait(0).is_none() {
        process::exit(70);
    }
    // SAFETY: the request takes no argument.
    let space = checked(unsafe { libc::ioctl(task.made?.as_raw_fd(), SIOCGSKNS) })?;
    // SAFETY: the descriptor is new.
    let space = unsafe { OwnedFd::from_raw_fd(space as i32) };
    rustix::thread::move_into_link_name_space(space.as_fd(), Some(LinkNameSpaceType::Network))?;
    Ok(done)
}
