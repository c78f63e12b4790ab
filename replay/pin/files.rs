//! Files: what has just been written shows the pinned time, and the harness's own folder is not listed.

use core::sync::atomic::Ordering::Relaxed;

use crate::{IS_BUILD_TOOL, Next, after, clock, is_zero, peek, poke, text};

/// A time from an hour ago to a minute ahead was set by the kernel. Any other was chosen, and is kept.
fn pin(address: usize, pin_nanos: fn(usize)) {
    let age = clock::real_seconds().saturating_sub(peek(address));
    if (-60..3600).contains(&age) && !IS_BUILD_TOOL.load(Relaxed) {
        poke(address, clock::START);
        pin_nanos(address + 8);
    }
}

fn pin_stat(status: usize, result: usize) -> usize {
    [72, 88, 104].into_iter().filter(|_| is_zero(result)).for_each(|at| pin(status + at, |nanos| poke(nanos, 0u64)));
    result
}

pub fn pin_statx(status: usize) {
    [64, 80, 96, 112].into_iter().for_each(|at| pin(status + at, |nanos| poke(nanos, 0u32)));
}

// Those with an `x` are what programs that were built for a glibc before 2.33 call.
after! {
    stat stat64 lstat lstat64 fstat fstat64 => |[_, status, ..], result| pin_stat(status, result);
    fstatat fstatat64 __xstat __xstat64 __lxstat __lxstat64 __fxstat __fxstat64 =>
        |[_, _, status, ..], result| pin_stat(status, result);
    __fxstatat __fxstatat64 => |[_, _, _, status, _], result| pin_stat(status, result);
    statx => |[.., status], result| {
        is_zero(result).then(|| pin_statx(status));
        result
    };
}

fn is_own(entry: usize) -> bool {
    const NAME_AT: usize = 19;
    entry != 0 && text(entry + NAME_AT) == b".sandrill"
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir(folder: usize) -> usize {
    static NEXT: Next = Next::new(c"readdir");
    // SAFETY: the argument is the caller's own.
    let next = || unsafe { NEXT.call([folder, 0, 0, 0, 0]) };
    Some(next()).filter(|entry| !is_own(*entry)).unwrap_or_else(next)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir64(folder: usize) -> usize {
    // SAFETY: with 64-bit pointers the two are one function.
    unsafe { readdir(folder) }
}

after! {
    scandir scandir64 => |[_, list, ..], count| {
        let (count, entries) = (count as i32, if count as i32 > 0 { peek(list) } else { 0 });
        let place = |index: i32| entries + 8 * index as usize;
        let Some(own) = (0..count).find(|index| is_own(peek(place(*index)))) else { return count as usize };
        (own..count - 1).for_each(|index| poke(place(index), peek::<usize>(place(index + 1))));
        count as usize - 1
    };
}
