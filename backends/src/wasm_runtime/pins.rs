//! Clocks, file times and random bytes that are the same in every run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use wasmtime_wasi::{Deterministic, HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// 2025-01-01T00:00:00Z, as for a process.
const START: Duration = Duration::from_secs(1_735_689_600);
/// Each reading is so many nanoseconds later, so that a module which watches the clock gets to its end.
const TICK: u64 = 1_000_000;
/// The random bytes start over after so many. It is a prime, so that no size of request meets the same ones soon.
const PERIOD: usize = 262_139;

/// Nanoseconds since the start.
#[derive(Clone, Default)]
pub(super) struct Clock(Arc<AtomicU64>);

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

impl Clock {
    pub fn pin(wasi: &mut WasiCtxBuilder) -> Self {
        let clock = Self::default();
        wasi.wall_clock(clock.clone()).monotonic_clock(clock.clone());
        clock
    }

    /// Moves on by as long as a `poll_oneoff` slept, given its subscriptions and its events.
    pub fn slept(&self, subscriptions: &[u8], events: &[u8]) {
        const CLOCK: u8 = 0;
        const REALTIME: u32 = 0;
        let now = self.0.load(Relaxed);
        let end = |subscription: &[u8]| match (word(subscription, 24), subscription[40] & 1 == 1) {
            (time, true) if word(subscription, 16) as u32 == REALTIME => time.saturating_sub(START.as_nanos() as u64),
            (time, true) => time,
            (length, false) => now.saturating_add(length),
        };
        let first = subscriptions.chunks_exact(48).filter(|subscription| subscription[8] == CLOCK).map(end).min();
        if let Some(end) = first.filter(|_| events.chunks_exact(32).any(|event| event[10] == CLOCK)) {
            self.0.fetch_max(end, Relaxed);
        }
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        TICK
    }

    fn now(&self) -> u64 {
        self.0.fetch_add(TICK, Relaxed)
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK)
    }

    fn now(&self) -> Duration {
        START + Duration::from_nanos(HostMonotonicClock::now(self))
    }
}

/// Makes no time in a `filestat` later than the start.
pub(super) fn fix_times(stat: &mut [u8]) {
    for time in stat.chunks_exact_mut(8).skip(5) {
        time.copy_from_slice(&word(time, 0).min(START.as_nanos() as u64).to_le_bytes());
    }
}

/// The sequence is SplitMix64's. Snapshots depend on it, so it is not left to a crate that may change its own.
pub(super) fn fix_random(wasi: &mut WasiCtxBuilder) {
    let mut bytes = Vec::with_capacity(PERIOD + 8);
    for index in 1..=PERIOD.div_ceil(8) as u64 {
        let mut word = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bytes.extend_from_slice(&(word ^ (word >> 31)).to_le_bytes());
    }
    bytes.truncate(PERIOD);
    wasi.secure_random(Deterministic::new(bytes));
}
