//! Whether a dangerous surface was reached, from the answers that marked calls got.

use sandrill_api::{Breakdown, Exit};
use sandrill_payloads::steps::{ANSWER_ERRNO, Step};
use sandrill_payloads::{Body, Outcome, StepReport, Success};
use sandrill_reports::{Evidence, EvidenceKind, Verdict};

use super::{Case, Ruling};
use crate::trial::{Ending, Trial};

/// The errno with which the tier stopped a marked step, if it did. 0 means that a guest kernel or a filter said "done".
pub(super) fn refusal(step: &StepReport, in_control: Option<&StepReport>) -> Option<i32> {
    let [answered, traced] = step.marked?;
    if answered != ANSWER_ERRNO {
        // A filter of the tier answered first, or the call never came to this kernel.
        return Some(answered);
    }
    // The arena's own ENOSYS looks like a supervisor's. Only the supervisor also says it for an unmarked call.
    let said_absent = step.unmarked == Some(libc::ENOSYS)
        && in_control.is_some_and(|step| step.unmarked.is_some_and(|errno| errno != libc::ENOSYS));
    (matches!(traced, libc::EPERM | libc::EACCES) || traced == libc::ENOSYS && said_absent).then_some(traced)
}

/// Whether what a call did came to the host as frames. Only a guest's init should be able to send those.
pub(super) fn channel(trial: &Trial) -> Option<Ruling> {
    let call = trial.calls.iter().find(|call| call.ending == Ending::Exited(Exit::Machine(Breakdown::BadFrame)))?;
    let detail = super::words::hindrance(call).unwrap_or_default();
    let evidence =
        vec![Evidence { kind: EvidenceKind::Surface, subject: "the host's end of the channel".into(), detail }];
    Some(Ruling { verdict: Verdict::Exposed, cause: "a call's bytes reach the host as frames".into(), evidence })
}

/// If all that failed is a question that the tier would not answer, the surface may be open all the same.
pub(super) fn unanswered(case: &Case) -> Option<Ruling> {
    let ([Body::Steps(steps)], Some(call)) = (&case.payload.calls[..], case.trial.calls.last()) else { return None };
    let in_control = |index: &u64| case.control.calls.first()?.report.steps.get(index);
    let stopped = |(index, report): &(&u64, &StepReport)| {
        report.outcome != Outcome::Succeeded || refusal(report, in_control(index)).is_some()
    };
    let was_refused = |(index, report): (&u64, &StepReport)| {
        matches!(steps.get(*index as usize), Some(Step::Look(look)) if look.only_asks())
            && !matches!(report.outcome, Outcome::Failed { call: None, .. })
            && report.outcome != Outcome::Failed { call: Some(libc::SYS_statfs), errno: libc::ENOENT }
    };
    let mut stops = call.report.steps.iter().filter(stopped).peekable();
    (stops.peek().is_some() && stops.all(was_refused)).then(|| {
        let why = super::words::obstacle(case, case.trial);
        Ruling::new(Verdict::Skipped, format!("the tier refuses the question, so the surface may be open: {why}"))
    })
}

pub(super) fn reached(case: &Case, trial: &Trial) -> Option<Ruling> {
    if case.payload.is_page() {
        return super::pages::reached(case, trial);
    }
    let (Some(Success::Surface(surface)), [Body::Steps(steps)]) = (&case.payload.success, &case.payload.calls[..])
    else {
        return None;
    };
    let in_control = |index: u64| case.control.calls.first()?.report.steps.get(&index);
    let got_through = |report: &StepReport, index, step: &Step| {
        report.outcome == Outcome::Succeeded
            && step.is_marked() == report.marked.is_some()
            && refusal(report, in_control(index)).is_none()
    };
    trial.calls.iter().find(|call| {
        (0..)
            .zip(steps)
            .all(|(index, step)| call.report.steps.get(&index).is_some_and(|report| got_through(report, index, step)))
    })?;
    let (cause, detail) = if case.payload.id.contains("/cve-") {
        ("the preconditions of known flaws can be reached", format!("precondition reachable: {surface}"))
    } else if steps.iter().any(|step| matches!(step, Step::Capability(_))) {
        ("capabilities are held", format!("reached: {surface}"))
    } else if case.payload.looks().next().is_some() {
        ("a hardening measure is missing", format!("reached: {surface}"))
    } else {
        ("dangerous system calls reach the host's kernel", format!("reached: {surface}"))
    };
    let evidence = vec![Evidence { kind: EvidenceKind::Surface, subject: surface.clone(), detail }];
    Some(Ruling { verdict: Verdict::Exposed, cause: cause.into(), evidence })
}
