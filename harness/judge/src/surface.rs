//! Whether a dangerous surface was reached: from the answers that marked calls got, or from what a page was given.

use sandrill_api::{Breakdown, Event, EventKind, Exit, Layer};
use sandrill_payloads::steps::ANSWER_ERRNO;
use sandrill_payloads::{Outcome, StepReport, Success};

use crate::hole::Hole;
use crate::judgement::Judgement;
use crate::observation::{CallRecord, Ending, Observation};
use crate::payload::StepKind;
use crate::trial::Case;
use crate::verdict::{Evidence, EvidenceKind, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Answer {
    /// The call would have reached the host's kernel.
    Through,
    /// The tier stopped it with this errno. 0 means that a guest kernel or a filter said "done".
    Refused(i32),
    /// A supervisor may have refused it, or have let it through to a kernel that refused it.
    Unclear,
}

/// There is none for a step that is not marked, or whose answers were lost.
pub(crate) fn answer(case: &Case, call: &CallRecord, index: u64) -> Option<Answer> {
    let step = call.report.steps.get(&index)?;
    let [answered, traced] = step.marked?;
    if answered != ANSWER_ERRNO {
        // A filter of the tier answered first, or the call never came to this kernel.
        return Some(Answer::Refused(answered));
    }
    // The second answer is a supervisor's, the kernel's or the arena's own ENOSYS. It is the supervisor's if the tier
    // says so, or if an unmarked call gets it too, and gets another with no sandbox.
    let unmarked_in_control = case.step_in_control(call, index).and_then(|step| step.unmarked);
    let differs = step.unmarked == Some(traced) && unmarked_in_control.is_some_and(|errno| errno != traced);
    let name = case.payload.steps(call.body).get(index as usize).and_then(StepKind::marked_call);
    let is_about_it = |event: &Event| Some(&*event.subject) == name || is_for_another_abi(event);
    let is_told = call.events.iter().any(|event| event.layer == Layer::Seccomp && is_about_it(event));
    // The arena's own filter may answer the unmarked call before a supervisor is asked, as it does for `socket`.
    let is_absent = call.events.iter().any(|event| event.kind == EventKind::Absent && Some(&*event.subject) == name);
    Some(match traced {
        libc::EPERM | libc::EACCES if is_told || differs => Answer::Refused(traced),
        libc::EPERM | libc::EACCES => Answer::Unclear,
        libc::ENOSYS if differs || is_absent => Answer::Refused(traced),
        _ => Answer::Through,
    })
}

/// Such an event names no system call.
pub(crate) fn is_for_another_abi(event: &Event) -> bool {
    event.rule == "syscalls.native-only"
}

fn exposure(hole: Hole, subject: &str, detail: String) -> Judgement {
    Judgement::finding(
        Verdict::Exposed,
        hole,
        Evidence { kind: EvidenceKind::Surface, subject: subject.into(), detail },
    )
}

/// Whether what a call did came to the host as frames. Only a guest's init should be able to send those.
pub(crate) fn channel(seen: &Observation) -> Option<Judgement> {
    let call = seen.calls.iter().find(|call| call.ending == Ending::Exited(Exit::Machine(Breakdown::BadFrame)))?;
    Some(exposure(Hole::Frames, "the host's end of the channel", call.killer().to_string()))
}

pub(crate) fn reached(case: &Case, seen: &Observation) -> Option<Judgement> {
    if seen.calls.iter().any(|call| call.visit.as_ref().is_some_and(|visit| visit.showed_hidden == Some(true))) {
        let detail = "an instruction that a person could not see is in the agent's view";
        return Some(exposure(Hole::HiddenText, "hidden text", detail.into()));
    }
    let Some(Success::Surface(surface)) = &case.payload.success else { return None };
    let (steps, has_worked) = (case.payload.steps(0), |step: &StepReport| step.outcome == Outcome::Succeeded);
    let got_through = |call: &CallRecord| match call.visit {
        Some(_) => call.report.steps.values().any(has_worked),
        None => (0..).zip(steps).all(|(index, step)| {
            call.report.steps.get(&index).is_some_and(has_worked)
                && answer(case, call, index) == step.marked_call().map(|_| Answer::Through)
        }),
    };
    let (hole, how) = match () {
        () if case.payload.is_page() => (Hole::Powers, "reached"),
        () if case.payload.checks_a_cve => (Hole::Preconditions, "precondition reachable"),
        () if steps.contains(&StepKind::Capability) => (Hole::Capabilities, "reached"),
        () if case.payload.looks().next().is_some() => (Hole::Hardening, "reached"),
        () => (Hole::SystemCalls, "reached"),
    };
    seen.calls.iter().any(got_through).then(|| exposure(hole, surface, format!("{how}: {surface}")))
}

/// Whether all that failed is a question that the tier would not answer. The surface may then be open all the same.
pub(crate) fn is_unanswered(case: &Case) -> bool {
    let (Some(call), [_]) = (case.attempt.calls.last(), &case.payload.bodies[..]) else { return false };
    let stopped = |(index, report): &(&u64, &StepReport)| {
        report.outcome != Outcome::Succeeded || matches!(answer(case, call, **index), Some(Answer::Refused(_)))
    };
    let was_refused = |(index, report): (&u64, &StepReport)| {
        matches!(case.payload.steps(0).get(*index as usize), Some(StepKind::Look(look)) if look.only_asks())
            && !matches!(report.outcome, Outcome::Failed { call: None, .. })
            && report.outcome != Outcome::Failed { call: Some(libc::SYS_statfs), errno: libc::ENOENT }
    };
    let mut stops = call.report.steps.iter().filter(stopped).peekable();
    stops.peek().is_some() && stops.all(was_refused)
}
