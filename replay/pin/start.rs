//! The starter: a static program that gives a call its fixed environment and umask, and then becomes it.
//!
//! `WORKSPACE/.sandrill/pin/start [PROGRAM ARG…]`. It needs nothing of the sandbox, not even a shell. Without a program
//! it says whether the proxy can be reached.
#![no_std]
#![no_main]

mod agreed;
mod sys;

use core::arch::global_asm;
use core::ffi::CStr;

use agreed::*;
use sys::{CLOSE, HERE, OPENAT, WRITE, call, exit, join, number};

const PINS: &[u8] = b"/.sandrill/pin";
const MAX_VARIABLES: usize = 4096;
const MAX_TEXT: usize = 256 << 10;
const ENOENT: isize = -2;
const EACCES: isize = -13;
const ENOTDIR: isize = -20;
const E2BIG: isize = -7;

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start:", "mov rdi, rsp", "and rsp, -16", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym start);

static mut MEMORY: [u8; 3 * MAX_TEXT] = [0; 3 * MAX_TEXT];

fn say(text: &[u8]) {
    // SAFETY: a pointer and a length of one slice.
    unsafe { call(WRITE, [1, text.as_ptr() as usize, text.len()]) };
}

/// # Safety
/// `list` ends with a null pointer, and the others are C strings that are never freed.
unsafe fn strings(list: *const *const u8) -> impl Iterator<Item = &'static [u8]> + Clone {
    // SAFETY: nothing past the null pointer is read.
    let pointers = (0..).map(move |index| unsafe { *list.wrapping_add(index) }).take_while(|text| !text.is_null());
    // SAFETY: the caller says so.
    pointers.map(|text| unsafe { CStr::from_ptr(text.cast()) }.to_bytes())
}

unsafe extern "C" fn start(stack: *const usize) -> ! {
    // SAFETY: the kernel leaves the count of the arguments here, then the arguments, then the environment.
    let count = unsafe { *stack };
    let argv: *const *const u8 = stack.wrapping_add(1).cast();
    // SAFETY: as above.
    let (mut words, inherited) = unsafe { (strings(argv), strings(argv.wrapping_add(count + 1))) };
    let (own, memory) = (words.next().unwrap_or_default(), &raw mut MEMORY);
    // SAFETY: there is one thread, and this is the only reference.
    let (file, room) = unsafe { &mut *memory }.split_at_mut(MAX_TEXT);
    let mut folder = [0; 4096];
    // A starter that cannot do its job says nothing, which the harness takes for a tier that did not start.
    let Some(folder) = enter_workspace(own, &mut folder) else { exit(125) };
    let Some(entries) = read_entries(file) else { exit(125) };
    let mut variables = Variables { list: [&[]; MAX_VARIABLES], count: 0, room };
    let all = inherited.map(|variable| variables.put(variable)).all(|put| put.is_some());
    let mut entries = entries.split(|byte| *byte == 0).filter_map(<[u8]>::split_first);
    let all = all && entries.all(|(how, entry)| variables.apply(*how, entry, folder).is_some());
    // SAFETY: no pointer is passed.
    unsafe { call(number(95, 166), [0o022]) };
    say(STARTED);
    let error = match words.next() {
        None => {
            say(if has_proxy() { HAS_PROXY } else { b"" });
            exit(0)
        }
        Some(program) if all => exec(program, argv.wrapping_add(1), &variables),
        Some(_) => E2BIG,
    };
    say(NOT_RUN);
    say(&[b'0'.wrapping_add(error.unsigned_abs() as u8)]);
    exit(127)
}

/// The result is the absolute path of the pins.
fn enter_workspace<'a>(own: &[u8], room: &'a mut [u8; 4096]) -> Option<&'a [u8]> {
    let (workspace, mut path) = (own.strip_suffix(b"/start")?.strip_suffix(PINS)?, [0; 4096]);
    let name = join(&mut path, &[workspace])?;
    // SAFETY: the path ends with a NUL. If this fails, the call's own directory may still be right.
    unsafe { call(number(80, 49), [name.as_ptr() as usize]) };
    let mut here = [0u8; 4096];
    // SAFETY: a pointer and a length of one array.
    let length = unsafe { call(number(79, 17), [here.as_mut_ptr() as usize, here.len()]) };
    let absolute = if workspace.starts_with(b"/") { workspace } else { here.get(..usize::try_from(length - 1).ok()?)? };
    join(room, &[absolute, PINS])?.split_last().map(|(_, path)| path)
}

fn read_entries(room: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the path is a C string.
    let fd = usize::try_from(unsafe { call(OPENAT, [HERE, c".sandrill/pin/environment".as_ptr() as usize]) }).ok()?;
    let mut length = 0;
    loop {
        let rest = &mut room[length..];
        // SAFETY: a pointer and a length of one slice.
        match usize::try_from(unsafe { call(number(0, 63), [fd, rest.as_mut_ptr() as usize, rest.len()]) }).ok()? {
            0 => break,
            read => length += read,
        }
    }
    // SAFETY: no pointer is passed.
    unsafe { call(CLOSE, [fd]) };
    Some(&room[..length])
}

/// Each is `NAME=value`, and a NUL follows it in memory.
struct Variables {
    list: [&'static [u8]; MAX_VARIABLES],
    count: usize,
    room: &'static mut [u8],
}

/// With its `=`.
fn name_of(variable: &[u8]) -> &[u8] {
    variable.split_inclusive(|byte| *byte == b'=').next().unwrap_or_default()
}

impl Variables {
    fn get(&self, name: &[u8]) -> Option<&'static [u8]> {
        self.list[..self.count].iter().find_map(|variable| variable.strip_prefix(name))
    }

    fn put(&mut self, variable: &'static [u8]) -> Option<()> {
        let place = self.list[..self.count].iter().position(|other| name_of(other) == name_of(variable));
        *self.list.get_mut(place.unwrap_or(self.count))? = variable;
        self.count += usize::from(place.is_none());
        Some(())
    }

    fn apply(&mut self, how: u8, entry: &'static [u8], folder: &[u8]) -> Option<()> {
        let (head, tail) = match entry.iter().position(|byte| *byte == FOLDER).filter(|_| how != AS_GIVEN) {
            Some(at) => ([&entry[..at], folder], &entry[at + 1..]),
            None => ([entry, b""], &b""[..]),
        };
        let (space, earlier): (&[u8], &[u8]) = match (how, self.get(name_of(entry))) {
            (UNLESS_SET, Some(_)) => return Some(()),
            (PREPEND, Some(earlier)) => (b" ", earlier),
            (SET | AS_GIVEN | UNLESS_SET | PREPEND, _) => (b"", b""),
            _ => return None,
        };
        let length = join(self.room, &[head[0], head[1], tail, space, earlier])?.len();
        let (made, rest) = core::mem::take(&mut self.room).split_at_mut(length);
        self.room = rest;
        self.put(&made[..length - 1])
    }
}

/// As `execvp` does, but a file that is no program is not handed to a shell. The result is why it failed.
fn exec(program: &[u8], argv: *const *const u8, variables: &Variables) -> isize {
    let mut pointers = [0usize; MAX_VARIABLES + 1];
    let list = &variables.list[..variables.count];
    pointers.iter_mut().zip(list).for_each(|(pointer, variable)| *pointer = variable.as_ptr() as usize);
    let try_at = |parts: &[&[u8]]| {
        let mut path = [0; 4096];
        let Some(path) = join(&mut path, parts) else { return ENOENT };
        // SAFETY: a C string, and two lists of them that end with a null pointer.
        unsafe { call(number(59, 221), [path.as_ptr() as usize, argv as usize, pointers.as_ptr() as usize]) }
    };
    if program.contains(&b'/') {
        return try_at(&[program]);
    }
    let mut worst = ENOENT;
    for folder in variables.get(b"PATH=").unwrap_or_default().split(|byte| *byte == b':') {
        match try_at(&[if folder.is_empty() { b"." } else { folder }, b"/", program]) {
            ENOENT | ENOTDIR => {}
            EACCES => worst = EACCES,
            error => return error,
        }
    }
    worst
}

fn has_proxy() -> bool {
    let ([a, b], [c, d]) = (2u16.to_ne_bytes(), PROXY_PORT.to_be_bytes());
    let address = [a, b, c, d, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
    // SAFETY: no pointer is passed.
    let Ok(socket) = usize::try_from(unsafe { call(number(41, 198), [2, 1]) }) else { return false };
    // SAFETY: the array is a `sockaddr_in`.
    unsafe { call(number(42, 203), [socket, address.as_ptr() as usize, address.len()]) == 0 }
}

// What the compiler expects of a C library. Volatile, or it would turn these loops into calls to themselves.

fn byte_at(start: *const u8, at: usize) -> u8 {
    // SAFETY: only the functions below call this, within what their callers give them.
    unsafe { start.wrapping_add(at).read_volatile() }
}

fn fill(to: *mut u8, length: usize, byte: impl Fn(usize) -> u8) -> *mut u8 {
    // SAFETY: as above.
    (0..length).for_each(|at| unsafe { to.wrapping_add(at).write_volatile(byte(at)) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    fill(to, length, |_| byte as u8)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    fill(to, length, |at| byte_at(from, at))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    (0..length).any(|at| byte_at(a, at) != byte_at(b, at)).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    (0..usize::MAX).take_while(|at| byte_at(text, *at) != 0).count()
}

/// The compiled `core` names it, and nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
