//! One question to the evaluator. Each has a connection of its own, so threads and forks share nothing.

use core::ffi::c_int;

use crate::agreed::{ALLOWED, MAX_ANSWER, SOCKET};
use crate::{EINTR, concatenate, errno, function};

const UNREACHABLE: &[u8] = b"sandrill: runtime: refused, since the evaluator of the rules cannot be reached\n";
/// For each step. The evaluator answers at once, but a guest may be slow and a queue long.
const PATIENCE_SECONDS: i64 = 30;

unsafe extern "C" {
    safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    fn setsockopt(socket: c_int, level: c_int, option: c_int, value: *const [i64; 2], length: u32) -> c_int;
    fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize;
    fn read(fd: c_int, room: *mut u8, length: usize) -> isize;
    fn write(fd: c_int, bytes: *const u8, length: usize) -> isize;
    fn close(fd: c_int) -> c_int;
}

pub struct Question {
    socket: c_int,
    is_broken: bool,
    unsent: [u8; 1024],
    length: usize,
}

fn uninterrupted(mut call: impl FnMut() -> isize) -> Option<usize> {
    loop {
        match usize::try_from(call()) {
            Err(_) if errno() == EINTR => {}
            result => return result.ok(),
        }
    }
}

fn dial(socket: c_int) -> Option<()> {
    const SOL_SOCKET: c_int = 1;
    const TIMEOUTS: [c_int; 2] = [20, 21];
    for option in TIMEOUTS {
        // SAFETY: the value is a `timeval`.
        unsafe { setsockopt(socket, SOL_SOCKET, option, &[PATIENCE_SECONDS, 0], 16) };
    }
    let mut room = [0; 110];
    let address = concatenate(&mut room, &[&1u16.to_ne_bytes(), SOCKET.as_bytes()])?;
    let connect = function!(Next, connect(c_int, *const u8, u32) -> c_int)?;
    uninterrupted(|| connect(socket, address.cast(), 110) as isize).map(drop)
}

impl Question {
    pub fn new() -> Self {
        const UNIX: c_int = 1;
        const STREAM_CLOEXEC: c_int = 0o2_000_001;
        let socket = socket(UNIX, STREAM_CLOEXEC, 0);
        Self { socket, is_broken: socket < 0 || dial(socket).is_none(), unsent: [0; 1024], length: 0 }
    }

    pub fn field(&mut self, tag: u8, value: &[u8]) -> &mut Self {
        self.raw(&[tag]).raw(value).raw(&[0])
    }

    /// Adds bytes that are fields already.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        for byte in bytes {
            if self.length == self.unsent.len() {
                self.flush();
            }
            self.unsent[self.length] = *byte;
            self.length += 1;
        }
        self
    }

    fn flush(&mut self) {
        const NO_SIGNAL: c_int = 0x4000;
        let mut rest = &self.unsent[..core::mem::take(&mut self.length)];
        while !rest.is_empty() && !self.is_broken {
            // SAFETY: a pointer and a length of one slice.
            match uninterrupted(|| unsafe { send(self.socket, rest.as_ptr(), rest.len(), NO_SIGNAL) }) {
                Some(sent) => rest = &rest[sent..],
                None => self.is_broken = true,
            }
        }
    }

    /// The line that says why not, unless the evaluator has allowed it.
    pub fn refusal<'a>(&mut self, room: &'a mut [u8; MAX_ANSWER]) -> Option<&'a [u8]> {
        self.raw(&[0]).flush();
        // Also after a failure, since the evaluator says why when it stops reading.
        let mut length = 0;
        while !room[..length].ends_with(b"\n") {
            let rest = &mut room[length..];
            // SAFETY: a pointer and a length of one slice.
            match uninterrupted(|| unsafe { read(self.socket, rest.as_mut_ptr(), rest.len()) }) {
                Some(read @ 1..) => length += read,
                _ => return Some(UNREACHABLE),
            }
        }
        Some(&room[..length]).filter(|answer| *answer != ALLOWED)
    }

    /// An errno cannot name a rule, so a refusal goes to standard error.
    pub fn is_allowed(&mut self) -> bool {
        let mut room = [0; MAX_ANSWER];
        let refusal = self.refusal(&mut room);
        // SAFETY: a pointer and a length of one slice.
        refusal.map(|line| unsafe { write(2, line.as_ptr(), line.len()) }).is_none()
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        // SAFETY: the descriptor is our own, or -1.
        unsafe { close(self.socket) };
    }
}
