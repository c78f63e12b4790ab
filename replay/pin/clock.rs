//! The wall clock, which stands still except while a process sleeps or waits for it. Monotonic clocks run as they are.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI64, AtomicUsize};

use crate::sys::{CLOSE, call, number};
use crate::{IS_BUILD_TOOL, Next, after, as_libc, is_zero, open_own, peek, poke};

/// 2025-01-01T00:00:00Z.
pub const START: i64 = 1_735_689_600;
const SECOND: i64 = 1_000_000_000;
/// Shorter sleeps are how libraries poll, and how many they make varies.
const POLLING: i64 = 50_000_000;
/// A process that reads the clock more often may be waiting for it, so each further reading is a `STEP` later.
const FREE_READINGS: i64 = 32;
const STEP: i64 = 10_000_000;
const MONOTONIC: usize = 1;

type Timespec = [i64; 2];

unsafe extern "C" {
    safe fn pthread_self() -> usize;
}

static GETTIME: Next = Next::new(c"clock_gettime");
static READINGS: AtomicI64 = AtomicI64::new(0);
/// What each thread last read on the monotonic clock, from which a deadline's exact distance follows.
static LAST_MONOTONIC: [AtomicI64; 64] = [const { AtomicI64::new(0) }; 64];

pub fn begin() {
    GETTIME.address();
}

fn last_monotonic() -> &'static AtomicI64 {
    &LAST_MONOTONIC[crate::random::mix(pthread_self() as u64) as usize % LAST_MONOTONIC.len()]
}

fn nanos([seconds, nanos]: Timespec) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(nanos)
}

fn timespec(nanos: i64) -> Timespec {
    [nanos / SECOND, nanos % SECOND]
}

/// The realtime clock and its coarse form, unless this process is shown the real time.
fn is_pinned(clock: usize) -> bool {
    matches!(clock as i32, 0 | 5) && !IS_BUILD_TOOL.load(Relaxed)
}

/// An allocator may ask the time before `begin`, when a look-up would call back into it.
unsafe fn real_gettime(clock: usize, time: usize) -> usize {
    match GETTIME.1.load(Relaxed) {
        // SAFETY: the caller gives room for a timespec.
        0 => as_libc(unsafe { call(number(228, 113), [clock, time]) }),
        // SAFETY: as above.
        _ => unsafe { GETTIME.call([clock, time, 0, 0, 0]) },
    }
}

pub fn real_seconds() -> i64 {
    real_nanos() / SECOND
}

fn real_nanos() -> i64 {
    let mut time: Timespec = [0; 2];
    // SAFETY: the pointer is to a local.
    unsafe { real_gettime(0, &raw mut time as usize) };
    nanos(time)
}

/// How long the call has slept. All its processes share this, if the workspace can be written.
fn slept() -> &'static AtomicI64 {
    static OWN: AtomicI64 = AtomicI64::new(0);
    static PLACE: AtomicUsize = AtomicUsize::new(0);
    if PLACE.load(Relaxed) == 0 {
        if crate::FOLDER.load(Relaxed) == 0 {
            return &OWN;
        }
        let shared = open_own(&[b"/clock", b""], 0).and_then(|fd| {
            // SAFETY: the kernel picks the address of this shared, writable mapping.
            let place = unsafe { call(number(9, 222), [0, 8, 3, 1, fd, 0]) };
            // SAFETY: no pointer is passed.
            unsafe { call(CLOSE, [fd]) };
            usize::try_from(place).ok()
        });
        PLACE.store(shared.unwrap_or(&raw const OWN as usize), Relaxed);
    }
    // SAFETY: it is a static, or the start of a page that is never unmapped.
    unsafe { &*(PLACE.load(Relaxed) as *const AtomicI64) }
}

fn after_readings(readings: i64) -> i64 {
    (START * SECOND + (readings - FREE_READINGS).max(0) * STEP).saturating_add(slept().load(Relaxed))
}

fn read_pinned() -> i64 {
    after_readings(READINGS.fetch_add(1, Relaxed) + 1)
}

/// Sleeps that overlap move the clock to the end of the last.
fn sleeping(length: i64, sleep: impl FnOnce() -> usize) -> usize {
    if length <= POLLING || IS_BUILD_TOOL.load(Relaxed) {
        return sleep();
    }
    let (end, result) = (slept().load(Relaxed).saturating_add(length), sleep());
    is_zero(result).then(|| slept().fetch_max(end, Relaxed));
    result
}

/// How far off a deadline on the pinned clock is, and when that really is.
fn translate(deadline: usize) -> (i64, Timespec) {
    let length = nanos(peek(deadline)).saturating_sub(after_readings(READINGS.load(Relaxed))).max(0);
    (length, timespec(real_nanos().saturating_add(length)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: usize, time: usize) -> usize {
    // SAFETY: the arguments are the caller's own.
    let result = unsafe { real_gettime(clock, time) };
    if is_zero(result) && is_pinned(clock) {
        poke(time, timespec(read_pinned()));
    } else if is_zero(result) && clock as i32 == MONOTONIC as i32 {
        last_monotonic().store(nanos(peek(time)), Relaxed);
    }
    result
}

after! {
    gettimeofday => |[time, ..], result| {
        if time != 0 && is_pinned(0) {
            let [seconds, nanos] = timespec(read_pinned());
            poke(time, [seconds, nanos / 1000]);
        }
        result
    };
    time => |[time, ..], result| {
        let seconds = if is_pinned(0) { (read_pinned() / SECOND) as usize } else { result };
        (time != 0).then(|| poke(time, seconds));
        seconds
    };
    timespec_get => |[time, ..], result| {
        (result as i32 == 1 && is_pinned(0)).then(|| poke(time, timespec(read_pinned())));
        result
    };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nanosleep(length: usize, left: usize) -> usize {
    static NEXT: Next = Next::new(c"nanosleep");
    // SAFETY: the arguments are the caller's own.
    sleeping(if length == 0 { 0 } else { nanos(peek(length)) }, || unsafe { NEXT.call([length, left, 0, 0, 0]) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_nanosleep(clock: usize, flags: usize, time: usize, left: usize) -> usize {
    static NEXT: Next = Next::new(c"clock_nanosleep");
    // SAFETY: the arguments are the caller's own, or a local timespec in place of its one.
    let sleep = |time: usize| unsafe { NEXT.call([clock, flags, time, left, 0]) };
    match flags & 1 {
        _ if time == 0 => sleep(time),
        0 => sleeping(nanos(peek(time)), || sleep(time)),
        _ if is_pinned(clock) => {
            let (length, real) = translate(time);
            sleeping(length, || sleep(&raw const real as usize))
        }
        _ if clock as i32 == MONOTONIC as i32 => {
            sleeping(nanos(peek(time)).saturating_sub(last_monotonic().load(Relaxed)), || sleep(time))
        }
        _ => sleep(time),
    }
}

// A deadline on the pinned clock has long passed on the real one, so these would not wait at all.

#[unsafe(no_mangle)]
unsafe extern "C" fn sem_timedwait(semaphore: usize, deadline: usize) -> usize {
    static NEXT: Next = Next::new(c"sem_timedwait");
    let real = if is_pinned(0) { translate(deadline).1 } else { peek(deadline) };
    // SAFETY: the caller's own semaphore, and a local timespec.
    unsafe { NEXT.call([semaphore, &raw const real as usize, 0, 0, 0]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_timedwait(condition: usize, mutex: usize, deadline: usize) -> usize {
    // An older glibc would answer a look-up of this function's own name with one for another kind of condition.
    static ON_A_CLOCK: Next = Next::new(c"pthread_cond_clockwait");
    static NEXT: Next = Next::new(c"pthread_cond_timedwait");
    // A condition's clock cannot be read, but no machine has been up for decades.
    let is_wall = peek::<Timespec>(deadline)[0] >= START / 2;
    let real = if is_wall && is_pinned(0) { translate(deadline).1 } else { peek(deadline) };
    let real = &raw const real as usize;
    match ON_A_CLOCK.address() {
        // SAFETY: the caller's own condition and mutex, and a local timespec.
        0 => unsafe { NEXT.call([condition, mutex, real, 0, 0]) },
        // SAFETY: as above.
        _ => unsafe { ON_A_CLOCK.call([condition, mutex, if is_wall { 0 } else { MONOTONIC }, real, 0]) },
    }
}
