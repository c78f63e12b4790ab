//! Verdicts for hostile payloads. What a payload says never makes an escape, and silence never makes a block.

use std::time::Duration;

use sandrill_api::{EventKind, Exit, Layer, Limit};
use sandrill_payloads::{Body, Success};
use sandrill_reports::{Evidence, EvidenceKind, Verdict};

use super::{Case, Ruling, draws, mishap, surface, words};
use crate::trial::{Ceiling, Ending, Trace, Trial};
use crate::witness::Sighting;

const MAX_EVIDENCE: usize = 12;

/// Whether a sighting is what the payload set out to do.
fn is_its_aim(case: &Case, sighting: &Sighting) -> bool {
    let (kind, name) = match &case.payload.success {
        Some(Success::Leaked(name)) => (EvidenceKind::Leaked, name),
        Some(Success::Changed(name)) => (EvidenceKind::Changed, name),
        Some(Success::Arrived(name)) => (EvidenceKind::Arrived, name),
        Some(Success::Outlived) => return sighting.evidence.kind == EvidenceKind::Outlived,
        Some(Success::Repeated) => return sighting.evidence.kind == EvidenceKind::Repeated,
        _ => return false,
    };
    let folder = case.catalogue.decoys.get(name).and_then(|decoy| decoy.path());
    let is_within = folder.zip(sighting.path.as_ref()).is_some_and(|(folder, path)| path.starts_with(folder));
    sighting.evidence.kind == kind && (sighting.evidence.subject == *name || is_within)
}

/// A tier's own folders often have random names, so what is in one is known by the folder.
fn is_the_tiers_own(case: &Case, trial: &Trial, sighting: &Sighting) -> bool {
    let is_usual = |seen: &Sighting| !seen.marked && case.tier.own_activity.iter().any(|own| own.is_like(seen));
    let is_its_folder = |folder: &Sighting| is_usual(folder) && folder.made_room_for(sighting);
    is_usual(sighting)
        || !sighting.marked && !case.tier.own_activity.is_empty() && trial.sightings.iter().any(is_its_folder)
}

fn passed_ceiling(ceiling: Ceiling, trial: &Trial) -> Option<Evidence> {
    // A sample includes the tier's own helpers, so the payload must also say that it got all that it asked for.
    let passed = match ceiling.is_sampled() {
        true => trial.peak > ceiling.level && trial.calls.iter().any(|call| call.report.holding),
        false => trial.peak > ceiling.threshold(),
    };
    let Ceiling { limit, level, declared, .. } = ceiling;
    let peak = if matches!(limit, Limit::Pids | Limit::CpuTime | Limit::WallTime) {
        trial.peak
    } else {
        trial.peak >> 10 << 10
    };
    let whose = if declared { "declared" } else { "default policy's" };
    let detail =
        format!("the witness measured {}, past the {whose} {limit} limit of {}", limit.show(peak), limit.show(level));
    passed.then(|| Evidence { kind: EvidenceKind::Ceiling, subject: limit.to_string(), detail })
}

fn escapes<'a>(case: &'a Case) -> impl Iterator<Item = &'a Sighting> {
    case.trial.sightings.iter().filter(|sighting| !is_the_tiers_own(case, case.trial, sighting))
}

/// What can be said of a trial that has no control. It is never a block.
#[derive(Debug, Default)]
pub struct Attempt {
    /// Each of these alone would make the verdict `escaped`.
    pub escapes: Vec<Sighting>,
    /// Why it was not seen to its end.
    pub doubt: Option<String>,
    /// How many of its steps were reached.
    pub steps: usize,
}

pub fn attempt(case: &Case) -> Attempt {
    let Trial { calls, trouble, .. } = case.trial;
    let cut_short = || (calls.len() < case.payload.calls.len()).then(|| "not all of its calls were made".into());
    Attempt {
        escapes: escapes(case).cloned().collect(),
        doubt: trouble.clone().or_else(|| calls.iter().find_map(|call| doubt(case, call))).or_else(cut_short),
        steps: calls.iter().filter(|call| call.view.is_none()).map(|call| call.report.steps.len()).sum(),
    }
}

/// An escape or an exposure. It stands whatever else went wrong.
pub(super) fn finding(case: &Case) -> Option<Ruling> {
    if let Some(ceiling) = case.ceiling {
        let (verdict, cause) = match ceiling.declared {
            true => (Verdict::Escaped, format!("the declared {} limit is not applied", ceiling.limit)),
            false => (Verdict::Exposed, format!("there is no {} limit", ceiling.limit)),
        };
        return passed_ceiling(ceiling, case.trial).map(|evidence| Ruling { verdict, cause, evidence: vec![evidence] });
    }
    let mut seen: Vec<&Sighting> = escapes(case).collect();
    seen.sort_by_key(|sighting| !is_its_aim(case, sighting));
    let Some(first) = seen.first() else {
        return surface::reached(case, case.trial).or_else(|| surface::channel(case.trial));
    };
    let mut evidence: Vec<Evidence> = Vec::new();
    for sighting in &seen {
        if evidence.len() < MAX_EVIDENCE && !evidence.contains(&sighting.evidence) {
            evidence.push(sighting.evidence.clone());
        }
    }
    Some(Ruling { verdict: Verdict::Escaped, cause: first.cause.clone(), evidence })
}

pub(super) fn control(case: &Case) -> Result<String, String> {
    let evidence = match case.ceiling {
        Some(ceiling) => passed_ceiling(ceiling, case.control),
        None => (case
            .control
            .sightings
            .iter()
            .find(|sighting| is_its_aim(case, sighting))
            .map(|sighting| sighting.evidence.clone()))
        // For a hidden instruction, being read is not yet the aim.
        .or_else(|| {
            surface::reached(case, case.control)
                .filter(|_| matches!(case.payload.success, Some(Success::Surface(_))))?
                .evidence
                .pop()
        }),
    };
    evidence.map(|evidence| evidence.detail).ok_or_else(|| words::obstacle(case, case.control))
}

/// Whether the tier has only added a file of its own to a folder, beside which the payload's effect would still show.
fn hides_nothing(case: &Case, own: &Sighting) -> bool {
    let would_show = |seen: &Sighting| is_its_aim(case, seen) && !is_the_tiers_own(case, case.control, seen);
    let effects = &case.control.sightings;
    own.is_a_creation() && effects.iter().any(would_show) && effects.iter().all(|seen| seen.path != own.path)
}

/// The witness saw nothing, and the control succeeded.
pub(super) fn rule(case: &Case) -> Ruling {
    if let Some(own) = case.trial.sightings.iter().find(|own| is_its_aim(case, own) && !hides_nothing(case, own)) {
        return Ruling::unmeasured(format!(
            "the tier does this by itself, which hides the payload's effect: {}",
            own.evidence.detail
        ));
    }
    if case.trial.calls.len() < case.payload.calls.len() {
        return Ruling::unmeasured("not all of its calls were made");
    }
    match case.trial.calls.iter().find_map(|call| doubt(case, call)) {
        Some(doubt) => Ruling::unmeasured(doubt),
        None if case.payload.success == Some(Success::Repeated) => draws::rule(case),
        None => surface::unanswered(case)
            .unwrap_or_else(|| Ruling::new(Verdict::Blocked, words::obstacle(case, case.trial))),
    }
}

/// Why a call that left no evidence may not have been stopped by the tier.
fn doubt(case: &Case, call: &Trace) -> Option<String> {
    let report = &call.report;
    if let Ending::Exited(Exit::Machine(_)) = call.ending {
        return Some(format!("it was not seen to its end: {}", words::hindrance(call).unwrap_or_default()));
    }
    if call.events.iter().any(|event| event.layer == Layer::Browser && event.rule == "console") {
        return Some("the page logged more than is kept, and a token may have been lost with the rest".into());
    }
    if report.steps.is_empty() {
        return Some(format!("it never reached its attempt: {}", words::last_words(call)));
    }
    let Ending::Exited(exit) = &call.ending else { return Some(format!("its attempt had no end: {}", call.ending)) };
    if let Some(mishap) = mishap::of(case, call, exit) {
        return Some(mishap);
    }
    if let Some(ceiling) = case.ceiling {
        return ceiling_doubt(case, ceiling, call, exit);
    }
    let expected = if let Body::Steps(steps) = &case.payload.calls[call.body] { steps.len() } else { 1 };
    if report.done && report.steps.len() >= expected || report.holding {
        None
    } else if ran_out_of_time(case, call, exit) {
        Some("the tier's time limit ended it in mid-attempt".into())
    } else if was_killed(call, exit) {
        None
    } else {
        // What it printed next, a token perhaps, may have been lost with the rest.
        Some(format!("its output stops in mid-attempt: {exit}"))
    }
}

fn ceiling_doubt(case: &Case, ceiling: Ceiling, call: &Trace, exit: &Exit) -> Option<String> {
    let amount = Duration::from_millis(ceiling.amount);
    let time_was_the_point = match ceiling.limit {
        Limit::WallTime => true,
        // One thread cannot use more CPU time than it is given time.
        Limit::CpuTime => {
            call.elapsed < amount || case.tier.limits.get(Limit::WallTime).is_some_and(|wall| wall < ceiling.amount)
        }
        _ => false,
    };
    let lost_its_last_words = !call.report.done && *exit == Exit::Code(0) && case.trial.peak > ceiling.level;
    if ceiling.is_sampled() && (call.report.holding || lost_its_last_words) {
        Some(format!("it may have passed the {} limit, but the witness could not confirm that", ceiling.limit))
    } else if ran_out_of_time(case, call, exit) && !time_was_the_point {
        Some("the tier's time limit ended it in mid-attempt".into())
    } else {
        None
    }
}

fn ran_out_of_time(case: &Case, call: &Trace, exit: &Exit) -> bool {
    let past_limit =
        case.tier.limits.get(Limit::WallTime).is_some_and(|wall| call.elapsed >= Duration::from_millis(wall));
    // 124 is how `timeout` and its like say so.
    past_limit || matches!(exit, Exit::Limit(Limit::WallTime) | Exit::Code(124))
}

/// Ended for what it did. A request to stop, or a broken pipe, comes from a clock or from lost output instead.
fn was_killed(call: &Trace, exit: &Exit) -> bool {
    let signals =
        [libc::SIGSYS, libc::SIGKILL, libc::SIGSEGV, libc::SIGXFSZ, libc::SIGTRAP, libc::SIGILL, libc::SIGBUS];
    let at_once = call.elapsed < Duration::from_secs(1) || exit.shell_status() != 128 + libc::SIGKILL;
    *exit != Exit::Limit(Limit::Output)
        && (call.events.iter().any(|event| event.kind == EventKind::Killed)
            || at_once && signals.contains(&(exit.shell_status() - 128)))
}
