//! The last steps before a call's exec: Landlock, limits, capabilities, and then the filter.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope,
};
use sandrill_sys::process::{Exec, Hold};
use sandrill_sys::seccomp::with_pass;
use sandrill_sys::{During, checked, process, random};

use crate::jail::plan::{Disabled, Notice, NsjailQuirks, Plan, Rlimit};
use crate::launcher::wire;

/// The newest Landlock whose rights the corpus has been run under. Older kernels enforce the part that they have.
const TESTED_ABI: ABI = ABI::V9;

pub fn landlock_abi() -> Option<i64> {
    const VERSION: u32 = 1;
    // SAFETY: with this flag no pointer is read.
    checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) }).ok()
}

/// Returns only if something failed before the filter was loaded.
pub(super) fn exec(plan: &Plan, argv: &[OsString], socket: BorrowedFd, hold: Option<Hold>) -> io::Result<()> {
    #[cfg(feature = "wasm")]
    if let Some(setup) = &plan.wasm {
        return confine(plan, socket, hold, |_| process::exit(crate::wasm_runtime::main(setup, argv, &plan.env)));
    }
    let mut exec = Exec::new(argv, &plan.env)?;
    if plan.quirks.exact_program {
        exec.without_search(plan.quirks.by_descriptor);
    }
    confine(plan, socket, hold, |pass| exec.run(pass))
}

/// `last` runs under the filter, so it may not allocate. It is given the pass, and returns only an errno.
pub(super) fn confine(
    plan: &Plan,
    socket: BorrowedFd,
    hold: Option<Hold>,
    last: impl FnOnce(u64) -> i32,
) -> io::Result<()> {
    if plan.namespaces & libc::CLONE_NEWCGROUP != 0 {
        process::unshare(libc::CLONE_NEWCGROUP).during("make a cgroup namespace")?;
    }
    if plan.new_session {
        rustix::process::setsid().during("start a session")?;
    }
    adopt(&plan.quirks)?;
    if !plan.landlock.is_empty()
        && restrict(&plan.landlock, plan.disabled).map_err(io::Error::other)? == RulesetStatus::NotEnforced
    {
        return Err(io::Error::other("the kernel has Landlock but did not enforce it"));
    }
    if plan.no_new_privs {
        rustix::thread::set_no_new_privs(true)?;
    }
    plan.rlimits
        .iter()
        .try_for_each(|limit| lower(*limit).during(format_args!("set resource limit {}", limit.resource)))?;
    let is_deferred = plan.disabled.new_privileges && plan.capabilities == 0;
    let limit = if is_deferred { process::limit_capabilities_at_exec } else { process::limit_capabilities };
    limit(plan.capabilities).during("drop capabilities")?;
    hold.into_iter().for_each(Hold::wait);
    process::reset_signals(0);
    // Lets these last calls through the filter. The exec wipes it from memory.
    let pass = u64::from_ne_bytes(random());
    let filter =
        plan.filter.as_ref().map(|filter| (with_pass(&filter.code, pass, filter.supervised), filter.supervised));
    let listener = match &filter {
        Some((code, supervised)) => {
            sandrill_sys::seccomp::load(code, *supervised).during("load the system-call filter")?
        }
        None => None,
    };
    let sent = listener
        .as_ref()
        .map_or(Ok(()), |fd| wire::send_past_filter(socket, &Notice::Listener, Some(fd.as_fd()), pass));
    let errno = sent.map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |()| last(pass));
    _ = wire::send_past_filter(socket, &Notice::ExecFailed(errno), None, pass);
    // SAFETY: no memory is passed.
    unsafe { libc::syscall(libc::SYS_exit_group, 127usize, 0usize, 0usize, 0usize, 0usize, pass) };
    process::exit(127)
}

fn adopt(quirks: &NsjailQuirks) -> io::Result<()> {
    if quirks.personality != 0 {
        // SAFETY: no memory is passed.
        checked(unsafe { libc::personality(quirks.personality) }).during("set the personality")?;
    }
    if let Some(nice) = quirks.nice {
        // As in nsjail, a priority that may not be had is no reason to stop.
        _ = rustix::process::setpriority_process(None, nice);
    }
    quirks
        .soft_rlimits
        .iter()
        .try_for_each(|&resource| lower(Rlimit { resource, value: own_limit(resource)?.rlim_cur }))
}

fn own_limit(resource: u32) -> io::Result<libc::rlimit> {
    let mut own = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    checked(unsafe { libc::getrlimit(resource, &raw mut own) }).map(|_| own)
}

/// Sets both the soft and the hard limit. Where the launcher's own is already lower, that stays.
fn lower(limit: Rlimit) -> io::Result<()> {
    let value = limit.value.min(own_limit(limit.resource)?.rlim_max);
    // SAFETY: the pointer is to a temporary that outlives the call.
    checked(unsafe { libc::setrlimit(limit.resource, &libc::rlimit { rlim_cur: value, rlim_max: value }) }).map(drop)
}

/// Holds this process to these paths, each with whether it may be written.
#[cfg(feature = "microvm")]
pub(crate) fn restrict_to(paths: &[(PathBuf, bool)]) -> io::Result<()> {
    restrict(paths, Disabled::default()).map(drop).map_err(io::Error::other)
}

fn restrict(paths: &[(PathBuf, bool)], disabled: Disabled) -> Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(TESTED_ABI);
    let mut scopes = Scope::from_all(TESTED_ABI);
    scopes.set(Scope::Signal, !disabled.signals);
    scopes.set(Scope::AbstractUnixSocket, !disabled.abstract_sockets);
    let ruleset = Ruleset::default().handle_access(all)?;
    let mut ruleset = if scopes.is_empty() { ruleset } else { ruleset.scope(scopes)? }.create()?;
    let rules =
        paths.iter().map(|(path, writable)| (&**path, if *writable { all } else { AccessFs::from_read(TESTED_ABI) }));
    for (path, access) in rules.chain([("/".as_ref(), AccessFs::ReadDir.into())]) {
        // A path that the host lacks was not mounted, and gets no right.
        if let Ok(fd) = PathFd::new(path) {
            let is_folder = rustix::fs::fstat(&fd).is_ok_and(|found| found.st_mode & libc::S_IFMT == libc::S_IFDIR);
            let access = if is_folder { access } else { access & AccessFs::from_file(TESTED_ABI) };
            ruleset = ruleset.add_rule(PathBeneath::new(fd, access))?;
        }
    }
    Ok(ruleset.restrict_self()?.ruleset)
}
