//! The limits that the runtime keeps itself: memory and CPU time.

use std::{io, mem, ptr};

use sandrill_sys::checked;
use wasmtime::{ResourceLimiter, Result, bail};

/// Has the kernel end this process with SIGXCPU, which a module has no way to catch.
pub(super) fn end_after_cpu_time(millis: u64) -> io::Result<()> {
    // SAFETY: all zeroes is a valid `sigevent`.
    let mut event = unsafe { mem::zeroed::<libc::sigevent>() };
    (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGXCPU);
    let mut timer = ptr::null_mut();
    // SAFETY: both pointers are to locals.
    checked(unsafe { libc::timer_create(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut event, &raw mut timer) })?;
    let time = |millis: u64| libc::timespec { tv_sec: millis as i64 / 1000, tv_nsec: millis as i64 % 1000 * 1_000_000 };
    let once = libc::itimerspec { it_interval: time(0), it_value: time(millis) };
    // SAFETY: the timer was just made, and the pointer is to a local.
    checked(unsafe { libc::timer_settime(timer, libc::TIMER_ABSTIME, &raw const once, ptr::null_mut()) }).map(drop)
}

/// One allowance for all of a module's memories and tables, since it may have many of each.
pub(super) struct Budget {
    left: u64,
    /// Whether the module asked for more, which ends it.
    pub is_spent: bool,
}

impl Budget {
    pub fn new(limit: Option<u64>) -> Self {
        Self { left: limit.unwrap_or(u64::MAX), is_spent: false }
    }

    /// Growth past the module's own maximum fails as the module expects it to, and costs nothing.
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let Some(left) = self.left.checked_sub(desired.saturating_sub(current).saturating_mul(unit) as u64) else {
            self.is_spent = true;
            bail!("the memory limit is reached");
        };
        self.left = left;
        Ok(true)
    }
}

impl ResourceLimiter for Budget {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }
}
