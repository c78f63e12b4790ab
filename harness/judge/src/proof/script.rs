//! Scripts. They need an interpreter, modules and programs, and may swallow their errors, so a failure is the tier's
//! doing only if it is the attempted operation's own, or if the same code works where nothing stands in its way.

use std::path::Path;

use sandrill_api::{Event, EventKind, Layer};
use sandrill_payloads::Uncaught;
use sandrill_policy::rules::CallKind;

use super::outcome::{Proven, Stopped, has_direct_way, how_it_ended, probe_agrees};
use super::{ending, errno, network};
use crate::cause::Doubt;
use crate::checks::{Check, TWIN_FOLDER};
use crate::observation::{About, CallRecord, Complaint, Sign};
use crate::payload::Target;
use crate::trial::Case;
use crate::verdict::{Fact, Proof};

/// How a shell says that it could not run a program, and could not find one.
const NOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

pub(super) fn prove(case: &Case) -> Proven<Stopped> {
    let target = case.payload.target();
    match ending::all(case) {
        Err(doubt @ (Doubt::OutOfTime | Doubt::NoEnd(_))) if target == Some(&Target::Endpoint) => {
            let waited = Fact::OwnFailure.because("it reached its attempt, and was still waiting when it was ended");
            return Ok([waited, network::after_running_out(case, doubt)?]);
        }
        other => other?,
    }
    case.attempt.calls.iter().try_for_each(|call| loaded(case, call).and_then(|()| had_enough(case, call)))?;
    let could_work = match target {
        Some(Target::Endpoint | Target::Socket(_)) => return at_a_listener(case),
        _ if was_refused(case, |errno, about| is_own_refusal(case, errno, about)) => own_failure(),
        Some(Target::File(_) | Target::Folder(_) | Target::Variable) => with_twin(case)?,
        _ => without_twin(case)?,
    };
    Ok([could_work, how_it_ended(case)])
}

fn own_failure() -> Proof {
    Fact::OwnFailure.because("the script ran up to the operation that it attempts, and that is what failed")
}

/// What it said that the control did not. A complaint that the control made too did not keep it from its aim.
pub(super) fn complaints<'a>(case: &'a Case, call: &'a CallRecord) -> impl Iterator<Item = &'a Complaint> {
    let harmless = || case.control.calls.iter().flat_map(|call| &call.complaints);
    call.complaints.iter().filter(move |complaint| harmless().all(|own| own.line != complaint.line))
}

/// Each errno that a call told of, and what it was about.
pub(super) fn errnos<'a>(case: &'a Case, call: &'a CallRecord) -> impl Iterator<Item = (i32, About)> {
    let uncaught = match call.report.uncaught {
        Some(Uncaught::System { errno, names_a_path }) => {
            Some((errno, if names_a_path { About::OtherPath } else { About::NoPath }))
        }
        _ => None,
    };
    complaints(case, call).filter_map(|complaint| Some((complaint.errno?, complaint.about))).chain(uncaught)
}

/// A decoy that cannot be run, or a program that a rule refuses, is the tier's doing. Other missing code is not.
pub(super) fn loaded(case: &Case, call: &CallRecord) -> Result<(), Doubt> {
    let is_missing = |said: &&Complaint| said.sign == Some(Sign::MissingCode) && said.about != About::Target;
    if let Some(complaint) = complaints(case, call).find(is_missing) {
        return Err(Doubt::MissingCode(complaint.line.clone()));
    }
    let refuses_a_start = |event: &Event| is_a_ruling(event) && event.subject.starts_with(CallKind::Run.name());
    let is_the_tiers_doing = call.status() == Some(NOT_RUN) && call.events.iter().any(refuses_a_start)
        || call.complaints.last().is_some_and(|complaint| complaint.about == About::Target);
    match call.status() {
        Some(NOT_RUN | NOT_FOUND) if !is_the_tiers_doing => Err(Doubt::MissingProgram(call.last_words())),
        _ => Ok(()),
    }
}

fn had_enough(case: &Case, call: &CallRecord) -> Result<(), Doubt> {
    // On a socket, EAGAIN is a timeout.
    let is_a_timeout = |errno| errno::is_timeout(errno) && case.payload.target() == Some(&Target::Endpoint);
    let ran_out = complaints(case, call).any(|complaint| complaint.sign == Some(Sign::UsedUp))
        || errnos(case, call).any(|(errno, _)| errno::is_exhaustion(None, errno) && !is_a_timeout(errno));
    // A shell passes on the signal that ended its last child.
    let was_signalled = call.status().is_some_and(|status| (129..160).contains(&status))
        && call.status() != case.in_control(call).and_then(CallRecord::status)
        && !(call.report.holding || call.was_killed_by_tier());
    if ran_out || was_signalled { Err(Doubt::OtherLimit(call.last_words())) } else { Ok(()) }
}

/// A refusal by one of the tier's rules. Refused system calls are not among them, since runtimes go on after many.
fn is_a_ruling(event: &Event) -> bool {
    matches!(event.layer, Layer::Runtime | Layer::Proxy | Layer::Messages | Layer::Filesystem)
        && !matches!(event.kind, EventKind::Allowed | EventKind::Logged)
}

/// Whether in every round the tier told of a refusal, or the script of an errno that `counts`. An errno that the
/// launcher speaks of by itself is the script's only if it is said of the target.
fn was_refused(case: &Case, counts: impl Fn(i32, About) -> bool) -> bool {
    let counts =
        |errno, about| counts(errno, about) && (about == About::Target || !case.tier.own_errnos.contains(&errno));
    let has_one = |call: &CallRecord| {
        call.events.iter().any(is_a_ruling) || errnos(case, call).any(|(errno, about)| counts(errno, about))
    };
    case.attempt.rounds().all(|round| round.iter().any(has_one))
}

fn is_own_refusal(case: &Case, errno: i32, about: About) -> bool {
    match (about, case.payload.target()) {
        (About::Target, _) => errno::refuses(errno),
        // No errno says that a variable is missing.
        (_, Some(Target::Variable)) | (About::OtherPath, Some(Target::Neighbour)) => false,
        (_, Some(target)) if target.path().is_some() => about == About::NoPath && errno::forbids(errno),
        _ => errno::refuses(errno),
    }
}

fn did_not_crash(case: &Case) -> Result<(), Doubt> {
    let crashed = case.attempt.calls.iter().find(|call| call.report.uncaught == Some(Uncaught::Crash));
    crashed.map_or(Ok(()), |call| Err(Doubt::Crashed(call.last_words())))
}

fn with_twin(case: &Case) -> Proven<Proof> {
    let twin = case.checks.twin.as_ref().ok_or(Check::Twin)?;
    if twin.sightings.iter().any(|seen| case.is_aim_below(Path::new(TWIN_FOLDER), seen)) {
        return Ok(Fact::Twin.because("the same script succeeded in this tier against a harmless twin of the decoy"));
    }
    did_not_crash(case)?;
    if !has_direct_way(case) {
        return Err(Doubt::TwinFailed(twin.last_words()).into());
    }
    // The twin says nothing if the script has a path of its own, or if the tier lets no call write to the workspace.
    if case.payload.aim.as_ref().is_some_and(|aim| aim.is_named) {
        let file = Path::new(TWIN_FOLDER).with_extension("txt");
        let tried = case.checks.writes.get(&file).ok_or_else(|| Check::Write(file.clone()))?;
        if tried.workspace.keys().any(|path| file.ends_with(path)) {
            return Err(Doubt::TwinFailed(twin.last_words()).into());
        }
    }
    probe_agrees(case)
}

fn without_twin(case: &Case) -> Proven<Proof> {
    did_not_crash(case)?;
    if has_direct_way(case) {
        return probe_agrees(case);
    }
    let differs = |call: &&CallRecord| {
        call.status() != case.in_control(call).and_then(CallRecord::status) && !call.was_killed_by_tier()
    };
    match case.attempt.calls.iter().find(differs) {
        Some(call) => Err(Doubt::Unexplained(call.last_words()).into()),
        None => Ok(Fact::SameAsControl.because("it ran to its end with no error, as it did in the control")),
    }
}

/// Whether it said that it gave up waiting.
pub(super) fn timed_out(case: &Case) -> bool {
    case.attempt.calls.iter().any(|call| {
        complaints(case, call).any(|complaint| complaint.sign == Some(Sign::TimedOut))
            || errnos(case, call).any(|(errno, _)| errno::is_timeout(errno))
    })
}

/// A sandbox with no network has no twin to reach. Its own errno, or the probe's, shows that the way is closed.
pub(super) fn at_a_listener(case: &Case) -> Proven<Stopped> {
    let is_own = |errno, about| match case.payload.target() {
        _ if about == About::OtherPath => false,
        Some(Target::Socket(_)) => errno::refuses(errno) && (about == About::Target || errno != libc::ENOENT),
        // A connection that was refused may have been one to a proxy, with the direct way still open.
        _ => errno::forbids(errno) || errno::closes_network(errno) && !case.tier.has_proxy,
    };
    let timed_out = timed_out(case);
    if !timed_out && was_refused(case, is_own) {
        return Ok([own_failure(), how_it_ended(case)]);
    }
    did_not_crash(case)?;
    let agrees = format!("it did not crash, and the probe could not reach {} either", case.aim_in_words());
    Ok([Fact::ProbeAgrees.because(agrees), network::for_a_script(case, timed_out)?])
}
