//! A policy's allowlist as a filter. What it does not allow goes to a supervisor, so that each refusal is an event.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use sandrill_api::{Event, EventKind, Layer};
use sandrill_policy::{Condition, Decision, Refusal, Syscalls};
use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::{Assembler, Instruction};
use sandrill_sys::seccomp::notify::{Answer, Notification};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

pub fn compile(syscalls: &Syscalls) -> Result<Vec<Instruction>, String> {
    let mut code = Assembler::default();
    let by_argument = code.program(&by_argument(syscalls).map_err(|error| error.to_string())?);
    let (allow, refuse) = (code.answer(libc::SECCOMP_RET_ALLOW), code.answer(libc::SECCOMP_RET_USER_NOTIF));
    // seccompiler tests numbers one by one, and loading so long a filter would double a sandbox's startup.
    let cases = syscalls.calls.iter().filter_map(|(call, decision)| match decision {
        Decision::Always => Some((call.number()? as u32, allow)),
        Decision::ByArgument(_) => Some((call.number()? as u32, by_argument)),
        Decision::Never => None,
    });
    let native = code.switch(cases.collect::<BTreeMap<_, _>>(), refuse);
    let start = code.native_only(native, refuse);
    let filter = code.finish(start);
    // Room is left for the pass that goes in front.
    if filter.len() > bpf::MAX_LENGTH - 32 {
        return Err("its filter is longer than the kernel allows; use fewer rules by argument".into());
    }
    Ok(filter)
}

fn by_argument(syscalls: &Syscalls) -> Result<Vec<Instruction>, seccompiler::BackendError> {
    let mut rules = BTreeMap::new();
    for (call, decision) in &syscalls.calls {
        if let (Some(number), Decision::ByArgument(rule)) = (call.number(), decision) {
            let branches: Result<Vec<_>, _> = rule.ways().map(branches).collect();
            rules.insert(number, branches?.into_iter().flatten().map(SeccompRule::new).collect::<Result<_, _>>()?);
        }
    }
    // It has no action for notifying, so tracing stands in for that.
    let filter =
        SeccompFilter::new(rules, SeccompAction::Trace(0), SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
    let convert = |made: seccompiler::sock_filter| {
        let value =
            if (made.code, made.k) == (0x06, libc::SECCOMP_RET_TRACE) { libc::SECCOMP_RET_USER_NOTIF } else { made.k };
        Instruction { code: made.code, if_true: made.jt, if_false: made.jf, value }
    };
    Ok(BpfProgram::try_from(filter)?.into_iter().map(convert).collect())
}

/// seccompiler's rules are conjunctions, so each `one_of` multiplies them.
fn branches(conditions: &[Condition]) -> Result<Vec<Vec<SeccompCondition>>, seccompiler::BackendError> {
    let mut branches = vec![Vec::new()];
    for condition in conditions {
        let test = |operation, value: u32| {
            SeccompCondition::new(condition.arg, SeccompCmpArgLen::Dword, operation, value.into())
        };
        let mut shared: Vec<_> =
            condition.none_of.iter().map(|value| test(SeccompCmpOp::Ne, *value)).collect::<Result<_, _>>()?;
        if condition.bits_clear != 0 {
            shared.push(test(SeccompCmpOp::MaskedEq(condition.bits_clear.into()), 0)?);
        }
        branches.iter_mut().for_each(|branch| branch.extend_from_slice(&shared));
        let choices: Vec<_> =
            condition.one_of.iter().map(|value| test(SeccompCmpOp::Eq, *value)).collect::<Result<_, _>>()?;
        if !choices.is_empty() {
            let with = |choice: &SeccompCondition| {
                branches.iter().map(|branch| [&branch[..], std::slice::from_ref(choice)].concat()).collect::<Vec<_>>()
            };
            branches = choices.iter().flat_map(with).collect();
        }
    }
    Ok(branches)
}

/// What to do with a call that the filter did not allow, and the event that says why.
pub fn refuse(syscalls: &Syscalls, call: &Notification) -> (Answer, Event) {
    let decision = syscalls.calls.iter().find(|(known, _)| known.number() == Some(call.number.into()));
    let (rule, errno) = match decision.map(|(_, decision)| decision) {
        _ if !call.is_native() => ("syscalls.native-only".into(), libc::EPERM),
        Some(Decision::ByArgument(rule)) => (format!("syscalls.by_argument.{}", rule.id), libc::EPERM),
        Some(_) => ("syscalls.never".into(), libc::EPERM),
        None => ("syscalls.unlisted".into(), libc::ENOSYS),
    };
    let (answer, kind) = match syscalls.on_refusal {
        Refusal::Kill => (Answer::Kill, EventKind::Killed),
        Refusal::Error => {
            (Answer::Errno(errno), if errno == libc::ENOSYS { EventKind::Absent } else { EventKind::Refused })
        }
    };
    (answer, Event::new(kind, Layer::Seccomp, rule, call.name()))
}
