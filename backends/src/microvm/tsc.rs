//! The rate of the host's time-stamp counter, which an emulated guest reads as its own.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(super) fn khz() -> u64 {
    static RATE: LazyLock<u64> = LazyLock::new(|| {
        // The tightest of several readings, since we may be preempted between the two clocks.
        let read = || {
            let tries = (0..16).map(|_| (counter(), Instant::now(), counter()));
            tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).map(|(count, time, _)| (count, time))
        };
        let first = read();
        std::thread::sleep(Duration::from_millis(20));
        let rate = |((from, since), (to, until)): ((u64, Instant), (u64, Instant))| {
            (u128::from(to.wrapping_sub(from)) * 1_000_000 / (until - since).as_nanos()) as u64
        };
        first.zip(read()).map_or(0, rate)
    });
    *RATE
}

fn counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}
