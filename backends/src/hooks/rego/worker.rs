//! The helper process that evaluates Rego. A single builtin can take any time or memory, and only a process can be
//! stopped in the middle of one.

use std::io;
use std::time::Duration;

use rustix::process::{Resource, Rlimit};
use sandrill_policy::rego::{Firing, Input, Interpreter, Rego};
use sandrill_sys::{checked, process};
use serde::{Deserialize, Serialize};

use crate::launcher::{helper_socket, wire};

pub const ROLE: &str = "rego";
/// For one layer and one call. It is CPU time, so that a busy machine refuses nothing.
pub(super) const CPU_TIME: Duration = Duration::from_millis(500);
pub(super) const MEMORY_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// Only in a worker's first request.
    pub rego: Option<Rego>,
    /// Only if it differs from the task of the request before.
    pub task: Option<Vec<String>>,
    pub position: usize,
    pub input: Input,
}

pub(super) type Reply = Result<Vec<Firing>, String>;

/// Answers requests until its socket closes. SIGPROF ends it at its time limit, and SIGABRT at its memory limit.
pub fn main() -> io::Result<()> {
    // SAFETY: this is the helper's first step, so it has opened nothing.
    let socket = unsafe { helper_socket() }?;
    process::reset_signals(0);
    process::set_dumpable(false)?;
    let most = Some(rustix::process::getrlimit(Resource::Data).maximum.unwrap_or(u64::MAX).min(MEMORY_BYTES));
    rustix::process::setrlimit(Resource::Data, Rlimit { current: most, maximum: most })?;
    let mut interpreter = Interpreter::new(Rego::default());
    while let Some((Request { rego, task, position, input }, _)) = wire::receive(&socket)? {
        restart_cpu_timer()?;
        if let Some(rego) = rego {
            interpreter = Interpreter::new(rego);
        }
        if let Some(task) = task {
            interpreter.set_task(&task);
        }
        let reply: Reply = interpreter.evaluate(position, &input);
        wire::send(&socket, &reply, &[])?;
    }
    Ok(())
}

fn restart_cpu_timer() -> io::Result<()> {
    let it_value = libc::timeval { tv_sec: CPU_TIME.as_secs() as _, tv_usec: CPU_TIME.subsec_micros().into() };
    let timer = libc::itimerval { it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 }, it_value };
    // SAFETY: the timer outlives the call, and the old one is not asked for.
    checked(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) }).map(drop)
}
