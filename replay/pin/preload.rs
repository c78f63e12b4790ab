//! The pinning library, which a call's programs load through `LD_PRELOAD`.
//!
//! Each function here stands in front of the C library's. It makes the real call first, so a sandbox's refusal still
//! shows, and then changes the answer. It is tied to no version of a C library. Pointers are passed as numbers, as the
//! kernel takes them, and are read only once the real call has accepted them.
#![no_std]

mod clock;
mod files;
mod random;
mod sys;

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use sys::{HERE, OPENAT, call, join, number};

const HOST_NAME: &[u8] = b"sandrill\0";

unsafe extern "C" {
    static environ: *const usize;
    fn dlsym(handle: isize, name: *const c_char) -> usize;
    safe fn __errno_location() -> *mut i32;
}

/// Where the C library has a function, looked up once.
struct Next(&'static CStr, AtomicUsize);

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    fn address(&self) -> usize {
        if self.1.load(Relaxed) == 0 {
            // SAFETY: the name is a C string, and -1 is RTLD_NEXT.
            self.1.store(unsafe { dlsym(-1, self.0.as_ptr()) }, Relaxed);
        }
        self.1.load(Relaxed)
    }

    /// # Safety
    /// The arguments must suit the function, which takes only integers and pointers.
    unsafe fn call(&self, [a, b, c, d, e]: [usize; 5]) -> usize {
        type Function = extern "C" fn(usize, usize, usize, usize, usize) -> usize;
        // SAFETY: on both architectures, a function ignores the registers of arguments that it does not take.
        let function = unsafe { core::mem::transmute::<usize, Option<Function>>(self.address()) };
        function.map_or_else(|| as_libc(-38), |function| function(a, b, c, d, e))
    }
}

/// Defines functions that call the C library's, and then hand their arguments and its result to `$then`.
macro_rules! after {
    ($($($name:ident)+ => $then:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize) -> usize {
            static NEXT: crate::Next = crate::Next::new(crate::c_name(concat!(stringify!($name), "\0")));
            let then: fn([usize; 5], usize) -> usize = $then;
            // SAFETY: the arguments are the caller's own.
            then([a, b, c, d, e], unsafe { NEXT.call([a, b, c, d, e]) })
        }
    )+)*};
}
use after;

const fn c_name(name: &str) -> &CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!(),
    }
}

/// From the kernel's way of failing to the C library's.
fn as_libc(result: isize) -> usize {
    if !(-4095..0).contains(&result) {
        return result as usize;
    }
    // SAFETY: it is this thread's errno.
    unsafe { *__errno_location() = -result as i32 };
    usize::MAX
}

/// Whether a function that returns an `int` has worked.
fn is_zero(result: usize) -> bool {
    result as i32 == 0
}

fn peek<T>(address: usize) -> T {
    // SAFETY: callers pass only what the C library or the kernel has taken for a `T`.
    unsafe { (address as *const T).read_unaligned() }
}

fn poke<T>(address: usize, value: T) {
    // SAFETY: callers pass only what the C library or the kernel has just written a `T` to.
    unsafe { (address as *mut T).write_unaligned(value) }
}

fn text(address: usize) -> &'static [u8] {
    // SAFETY: callers pass only C strings that outlive their use of them.
    unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes()
}

/// The folder of the pins, as a C string on the first stack.
static FOLDER: AtomicUsize = AtomicUsize::new(0);
/// A hash of the program's arguments.
static ARGUMENTS: AtomicU64 = AtomicU64::new(0);
/// A build tool goes by the order of its files' times, so it is shown the real ones and the real clock.
static IS_BUILD_TOOL: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEGIN: extern "C" fn() = begin;

/// Only glibc passes the arguments to this, so they are found below the environment, which nothing has moved yet.
extern "C" fn begin() {
    clock::begin();
    // SAFETY: there is one thread so far.
    let variables = unsafe { environ } as usize;
    if variables == 0 {
        return;
    }
    let word = |index: isize| peek::<usize>(variables.wrapping_add_signed(index * 8));
    let mut all = (0..).map(word).take_while(|variable| *variable != 0);
    let folder = all.find_map(|variable| text(variable).strip_prefix(b"SANDRILL_PINS="));
    FOLDER.store(folder.map_or(0, |folder| folder.as_ptr() as usize), Relaxed);
    // Unless another library has moved it after all, in which case it is no longer above this frame.
    if variables < &raw const variables as usize {
        return;
    }
    let count = (0..).find(|count| word(-2 - count) <= *count as usize).unwrap_or(0);
    let mut words = (0..count).map(|index| text(word(index - count - 1)));
    let program = words.next().and_then(|path| path.rsplit(|byte| *byte == b'/').next());
    IS_BUILD_TOOL.store(matches!(program, Some(b"make" | b"gmake" | b"ninja")), Relaxed);
    let bytes = words.flat_map(|word| word.iter().chain(&[0]));
    ARGUMENTS.store(bytes.fold(0, |hash, byte| random::mix(hash ^ u64::from(*byte))), Relaxed);
}

/// Opens a file among the pins, to read and write.
fn open_own(name: &[&[u8]; 2], flags: usize) -> Option<usize> {
    const READ_WRITE_CLOEXEC: usize = 0o2_000_002;
    let (folder, mut path) = (Some(FOLDER.load(Relaxed)).filter(|folder| *folder != 0)?, [0; 512]);
    let path = join(&mut path, &[text(folder), name[0], name[1]])?;
    // SAFETY: the path ends with a NUL.
    usize::try_from(unsafe { call(OPENAT, [HERE, path.as_ptr() as usize, flags | READ_WRITE_CLOEXEC, 0o666]) }).ok()
}

/// Some runtimes go past the C library's own functions in this way.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(which: usize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
    const GETRANDOM: usize = number(318, 278);
    const STATX: usize = number(332, 291);
    // SAFETY: the arguments are the caller's own.
    let result = unsafe { call(which, [a, b, c, d, e, f]) };
    match (which, usize::try_from(result)) {
        (GETRANDOM, Ok(length)) => random::draw(a, length),
        (STATX, Ok(_)) => files::pin_statx(e),
        _ => {}
    }
    as_libc(result)
}

fn name_host(address: usize, room: usize) {
    HOST_NAME.iter().take(room).enumerate().for_each(|(at, byte)| poke(address + at, *byte));
}

after! {
    gethostname __gethostname_chk => |[name, room, ..], result| {
        is_zero(result).then(|| name_host(name, room));
        result
    };
    uname => |[names, ..], result| {
        is_zero(result).then(|| name_host(names + 65, 65));
        result
    };
}
