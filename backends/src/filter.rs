//! A policy's allowlist as a filter. What it does not allow goes to a supervisor, so that each refusal is an event.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use sandrill_api::{Event, EventKind, Layer};
use sandrill_policy::{Condition, Decision, Refusal, Syscalls};
use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::{Assembler, Instruction, Label, Test};
use sandrill_sys::seccomp::notify::{Answer, Notification};

#[derive(Debug, thiserror::Error)]
#[error("its filter is longer than the kernel allows; use fewer rules by argument")]
pub struct TooLong;

pub fn compile(syscalls: &Syscalls) -> Result<Vec<Instruction>, TooLong> {
    let mut code = Assembler::default();
    let (allow, refuse) = (code.answer(libc::SECCOMP_RET_ALLOW), code.answer(libc::SECCOMP_RET_USER_NOTIF));
    let cases = syscalls.calls.iter().filter_map(|(call, decision)| match (call.number()? as u32, decision) {
        (number, Decision::Always) => Some((number, allow)),
        (number, Decision::ByArgument(rule)) => {
            Some((number, rule.ways().fold(refuse, |otherwise, way| all_of(&mut code, way, allow, otherwise))))
        }
        (_, Decision::Never) => None,
    });
    let cases: BTreeMap<_, _> = cases.collect();
    let native = code.switch(cases, refuse);
    let start = code.native_only(native, refuse);
    let filter = code.finish(start);
    // Room is left for the pass that goes in front.
    if filter.len() > bpf::MAX_LENGTH - 32 {
        return Err(TooLong);
    }
    Ok(filter)
}

/// Goes to `yes` if every condition holds. The assembler builds from the end, so the last test is written first.
fn all_of(code: &mut Assembler, conditions: &[Condition], yes: Label, no: Label) -> Label {
    conditions.iter().rfold(yes, |mut next, condition| {
        if condition.bits_clear != 0 {
            next = code.branch(Test::Equal, 0, next, no);
            next = code.and(condition.bits_clear, next);
        }
        next = code.any_of(condition.none_of.iter().copied(), no, next);
        if !condition.one_of.is_empty() {
            next = code.any_of(condition.one_of.iter().copied(), next, no);
        }
        code.load(bpf::argument(condition.arg.into()), next)
    })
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
