//! The hooks' library. Through `LD_PRELOAD` it stands in front of the C library's ways to start a program and to
//! reach a host. Python and Node also load it as an extension, and their own hooks ask through it.
//!
//! It may run between a fork and an exec, so there it allocates nothing and holds no lock. It is tied to no version of
//! a C library.
#![no_std]

#[path = "../agreed.rs"]
mod agreed;
mod ask;
mod exec;
mod net;
mod runtimes;

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

const EINTR: c_int = 4;
const EACCES: c_int = 13;
const ENOSYS: c_int = 38;

/// A C string, or null.
type Text = *const c_char;

unsafe extern "C" {
    safe fn abort() -> !;
    fn dlsym(handle: isize, name: Text) -> usize;
    safe fn __errno_location() -> *mut c_int;
    fn getenv(name: Text) -> Text;
}

/// Where `dlsym` looks.
#[derive(Clone, Copy)]
enum Scope {
    /// The program and all its libraries.
    Anywhere = 0,
    /// The libraries after this one.
    Next = -1,
}

/// The address of a function, or 0. `name` ends with a NUL.
fn look_up(scope: Scope, name: &str, known: &AtomicUsize) -> usize {
    if known.load(Relaxed) == 0 {
        // SAFETY: the name is a C string.
        known.store(unsafe { dlsym(scope as isize, name.as_ptr().cast()) }, Relaxed);
    }
    known.load(Relaxed)
}

/// A function that is looked up when it is first wanted, as an `Option`. The signature must be its own.
macro_rules! function {
    ($scope:ident, $name:ident($($argument:ty),*) -> $result:ty) => {{
        static KNOWN: core::sync::atomic::AtomicUsize = core::sync::atomic::AtomicUsize::new(0);
        let address = crate::look_up(crate::Scope::$scope, concat!(stringify!($name), "\0"), &KNOWN);
        // SAFETY: it is null, or the address of a function with this signature.
        unsafe { core::mem::transmute::<usize, Option<extern "C" fn($($argument),*) -> $result>>(address) }
    }};
}
use function;

/// Defines functions that call the C library's if `$is_allowed`, and otherwise give `$failed(errno)`.
macro_rules! guard {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty, if $is_allowed:expr, else $failed:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $result {
            match crate::function!(Next, $name($($type),*) -> $result) {
                Some(real) if $is_allowed => real($($argument),*),
                Some(_) => $failed(crate::EACCES),
                None => $failed(crate::ENOSYS),
            }
        }
    )*};
}
use guard;

fn errno() -> c_int {
    peek(__errno_location())
}

/// Fails as most of the C library does.
fn fail<T: From<i8>>(errno: c_int) -> T {
    // SAFETY: it is this thread's errno.
    unsafe { *__errno_location() = errno };
    T::from(-1)
}

fn fail_with_null(errno: c_int) -> usize {
    fail::<c_int>(errno);
    0
}

fn peek<T>(pointer: *const T) -> T {
    // SAFETY: callers pass only what the C library's own function would read as a `T`.
    unsafe { pointer.read_unaligned() }
}

/// Null is taken for empty.
fn bytes<'a>(text: Text) -> &'a [u8] {
    // SAFETY: callers pass only C strings that outlive their use of them.
    if text.is_null() { b"" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: the name is a C string.
    Some(unsafe { getenv(name.as_ptr()) }).filter(|value| !value.is_null()).map(bytes)
}

/// The parts one after the other as a C string, if they fit.
fn concatenate(room: &mut [u8], parts: &[&[u8]]) -> Option<Text> {
    let mut places = room.iter_mut();
    for byte in parts.iter().copied().flatten().chain(&[0]) {
        *places.next()? = *byte;
    }
    Some(room.as_ptr().cast())
}

fn decimal(number: u32, room: &mut [u8; 10]) -> &[u8] {
    let digits = &mut room[..=number.checked_ilog10().unwrap_or(0) as usize];
    digits.iter_mut().rev().fold(number, |left, digit| {
        *digit = b'0' + (left % 10) as u8;
        left / 10
    });
    digits
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
