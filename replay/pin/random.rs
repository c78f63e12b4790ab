//! Random bytes that repeat from one run to the next, and still differ from one process to the next.
//!
//! A process's bytes follow from its arguments, and from how many processes with the same ones drew before it. So the
//! parts of a pipeline do not depend on which of them starts first.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicIsize, AtomicU64};

use crate::sys::{CLOSE, WRITE, call, number};
use crate::{ARGUMENTS, after, is_zero, open_own, poke};

/// Draws are counted by their length, so that one which a runtime adds does not shift those of the program.
static DRAWS: [AtomicU64; 251] = [const { AtomicU64::new(0) }; 251];
/// How much has been read from the devices, however it was split.
static READ: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn fileno(stream: usize) -> i32;
}

/// SplitMix64's step.
pub fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// Appends a byte to the file for these arguments. Where that byte lands is this process's number.
fn take_a_number(arguments: u64) -> Option<u64> {
    const CREATE_APPEND: usize = 0o2100;
    let name: [u8; 16] = core::array::from_fn(|at| b'a' + (arguments >> (4 * at) & 15) as u8);
    let fd = open_own(&[b"/drawn/", &name], CREATE_APPEND)?;
    // SAFETY: one byte of a local.
    unsafe { call(WRITE, [fd, name.as_ptr() as usize, 1]) };
    // SAFETY: this asks for the position, and passes no pointer.
    let end = unsafe { call(number(8, 62), [fd, 0, 1]) };
    // SAFETY: no pointer is passed.
    unsafe { call(CLOSE, [fd]) };
    u64::try_from(end).ok()
}

fn seed() -> u64 {
    static OWNER: AtomicIsize = AtomicIsize::new(0);
    static SEED: AtomicU64 = AtomicU64::new(0);
    // SAFETY: no pointer is passed.
    let pid = unsafe { call(number(39, 172), []) };
    if OWNER.swap(pid, Relaxed) != pid {
        let arguments = ARGUMENTS.load(Relaxed);
        SEED.store(mix(mix(arguments ^ SEED.load(Relaxed)) ^ take_a_number(arguments).unwrap_or(1)), Relaxed);
    }
    SEED.load(Relaxed)
}

fn fill(address: usize, length: usize, stream: u64, from: u64) {
    let mut word = 0;
    for (index, at) in (from..).take(length).enumerate() {
        if index == 0 || at % 8 == 0 {
            word = mix(stream ^ mix(at / 8));
        }
        poke(address + index, (word >> (at % 8 * 8)) as u8);
    }
}

pub fn draw(address: usize, length: usize) {
    if length > 0 {
        let count = DRAWS[length % DRAWS.len()].fetch_add(1, Relaxed);
        fill(address, length, mix(mix(seed() ^ length as u64) ^ count), 0);
    }
}

/// Whether it is `/dev/random` or `/dev/urandom`.
fn is_random_device(fd: usize) -> bool {
    let mut status = [0u32; 36];
    // SAFETY: an empty path with AT_EMPTY_PATH, and room for a `struct stat`. The C library's `fstat` does the same.
    unsafe { call(number(262, 79), [fd, c"".as_ptr() as usize, status.as_mut_ptr() as usize, 0x1000]) };
    let (mode, device) = (status[number(6, 4)], status[number(10, 8)]);
    mode & 0o170_000 == 0o020_000 && matches!(device, 0x108 | 0x109)
}

fn was_read(fd: usize, address: usize, length: usize) {
    if length as isize > 0 && is_random_device(fd) {
        fill(address, length, seed(), READ.fetch_add(length as u64, Relaxed));
    }
}

fn was_read_from(stream: usize, address: usize, length: usize) {
    let errno = crate::__errno_location() as usize;
    let before: i32 = crate::peek(errno);
    // SAFETY: it has just been read from. One that has no descriptor gives -1, and sets errno.
    was_read(unsafe { fileno(stream) } as usize, address, length);
    poke(errno, before);
}

after! {
    getrandom => |[address, ..], length| {
        (length != usize::MAX).then(|| draw(address, length));
        length
    };
    getentropy => |[address, length, ..], result| {
        is_zero(result).then(|| draw(address, length));
        result
    };
    read __read_chk => |[fd, address, ..], length| {
        was_read(fd, address, length);
        length
    };
    fread fread_unlocked => |[address, size, _, stream, _], count| {
        was_read_from(stream, address, size * count);
        count
    };
    __fread_chk __fread_unlocked_chk => |[address, _, size, _, stream], count| {
        was_read_from(stream, address, size * count);
        count
    };
}
