//! A call's process that is made and confined before the call is known, and then only has to exec.
//!
//! It waits under its filter, where it can make no call without the pass and so cannot allocate. It gets the program's
//! path and arguments in one message. The descriptors that come with that land on the lowest free numbers, from 0 up.

use std::ffi::{CString, OsString};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal};
use sandrill_sys::process::Exec;
use sandrill_sys::{checked, process};

use crate::jail::plan::{Notice, Plan};
use crate::launcher::wire;

// A call that has more than these gets a process of its own.
const MAX_BYTES: usize = 64 << 10;
const MAX_WORDS: usize = 512;
const MAX_FDS: usize = 16;

/// The init's side.
pub(super) struct Parked {
    pid: Pid,
    go: OwnedFd,
}

impl Parked {
    /// `join` moves the new process into the jail's cgroup.
    pub fn new(plan: &Plan, socket: BorrowedFd, join: impl FnOnce() -> io::Result<()>) -> io::Result<Self> {
        let (go, theirs) = wire::pair()?;
        let lifted = |fd: BorrowedFd| rustix::io::fcntl_dupfd_cloexec(fd, MAX_FDS as i32);
        let child = || {
            let ready = join().and_then(|()| Ok([lifted(socket)?, lifted(theirs.as_fd())?]));
            match ready {
                Ok([socket, go]) => super::report(socket.as_fd(), wait(plan, socket.as_fd(), go.as_fd())),
                Err(error) => super::report(socket, Err(error)),
            }
        };
        // SAFETY: the jail's helper has one thread.
        let pid = unsafe { process::fork(0, child) }?;
        Ok(Self { pid, go })
    }

    /// The result is the call's process. If there is none, this one could not take the call and is gone.
    pub fn release(self, plan: &Plan, argv: &[OsString], streams: &[OwnedFd]) -> Option<Pid> {
        let send = || {
            let path = Exec::path_of(argv, &plan.env).ok()?;
            let words = [path.as_os_str()].into_iter().chain(argv.iter().map(OsString::as_os_str));
            let words: Vec<CString> = words.map(|word| CString::new(word.as_bytes()).ok()).collect::<Option<_>>()?;
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.as_bytes_with_nul()).copied().collect();
            let fds: Vec<BorrowedFd> = streams.iter().map(AsFd::as_fd).collect();
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            let fits = bytes.len() <= MAX_BYTES && words.len() < MAX_WORDS && fds.len() <= MAX_FDS;
            (fits && control.push(SendAncillaryMessage::ScmRights(&fds))).then_some(())?;
            rustix::net::sendmsg(&self.go, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL).ok()
        };
        if send().is_some() {
            return Some(self.pid);
        }
        _ = rustix::process::kill_process(self.pid, Signal::KILL);
        _ = rustix::process::waitpid(Some(self.pid), rustix::process::WaitOptions::empty());
        None
    }
}

fn wait(plan: &Plan, socket: BorrowedFd, go: BorrowedFd) -> io::Result<()> {
    // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
    unsafe { process::close_others(3, &[socket, go]) }?;
    let (exec, mut bytes) = (Exec::new(&["".into()], &plan.env)?, vec![0u8; MAX_BYTES]);
    super::confine::confine(plan, socket, None, |pass| {
        // SAFETY: what is below these two is the helper's null streams and the filter's listener, none used again.
        unsafe { libc::syscall(libc::SYS_close_range, 0usize, MAX_FDS - 1, 0usize, 0usize, 0usize, pass) };
        let received =
            wire::send_past_filter(socket, &Notice::Parked, None, pass).and_then(|()| receive(go, &mut bytes, pass));
        let length = match received {
            Ok(length) => length,
            Err(error) => return error.raw_os_error().unwrap_or(libc::EIO),
        };
        let mut pointers = [std::ptr::null(); MAX_WORDS];
        let words = bytes[..length].split_inclusive(|byte| *byte == 0);
        pointers.iter_mut().zip(words).for_each(|(pointer, word)| *pointer = word.as_ptr().cast());
        // SAFETY: each word ends with a NUL, and there are fewer of them than pointers.
        unsafe { exec.run_as(pointers[0], pointers[1..].as_ptr(), pass) }
    })
}

fn receive(go: BorrowedFd, bytes: &mut [u8], pass: u64) -> io::Result<usize> {
    let (data, mut control) = ([bytes.as_mut_ptr() as usize, bytes.len()], [0usize; 2 + MAX_FDS / 2]);
    // A `msghdr`, as it is laid out on 64-bit machines.
    let mut header = [0, 0, data.as_ptr() as usize, 1, control.as_mut_ptr() as usize, size_of_val(&control), 0];
    // SAFETY: the header points only at `bytes` and at the locals above.
    let length =
        unsafe { libc::syscall(libc::SYS_recvmsg, go.as_raw_fd(), &raw mut header, 0usize, 0usize, 0usize, pass) };
    match checked(length)? {
        0 => Err(io::Error::from_raw_os_error(libc::EPIPE)),
        length => Ok(length as usize),
    }
}
