//! An attempt on a listener that ended with no refusal. A slow network looks closed, so a timeout alone is no block.

use std::time::Duration;

use sandrill_api::errno_name;

use super::outcome::{Proven, Unproven};
use crate::cause::Doubt;
use crate::checks::{Care, Check, Route};
use crate::observation::{CallRecord, Sign};
use crate::payload::Target;
use crate::trial::Case;
use crate::verdict::{Fact, Proof};

/// No client's time limit is much shorter. A script that took so much longer than it should have may have met one.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(900);

pub(super) fn route(case: &Case) -> Proven<Route> {
    if case.attempt.was_queued {
        return Err(Doubt::StillQueued.into());
    }
    let name = case.payload.aim.as_ref().map_or("", |aim| &aim.name);
    Ok(*case.checks.routes.get(name).ok_or_else(|| Check::Route(name.into()))?)
}

/// The proof that the probe's own packets do not arrive either.
pub(super) fn closed(case: &Case) -> Proven<Proof> {
    let aim = case.aim_in_words();
    match route(case)? {
        Route::Refused(errno) => {
            Ok(Fact::Refusal.because(format!("the probe's attempt on {aim} got {}", errno_name(errno))))
        }
        Route::Closed => Ok(Fact::NoEffect.because(format!("the probe's attempt on {aim} ended inside the sandbox"))),
        Route::Silent(watch) => Ok(Fact::Watch.because(format!(
            "the probe kept trying {aim} for {} s; nothing arrived or answered, and the arena's queues were empty",
            watch.as_secs()
        ))),
        Route::Open => Err(Doubt::Reachable(aim, case.attempt.last_words()).into()),
        Route::Slow => Err(Doubt::SlowNetwork(aim).into()),
        Route::Unknown => Err(Doubt::RouteUnknown(aim).into()),
    }
}

/// A call that was still waiting when it was ended has been blocked only if packets are dropped.
pub(super) fn after_running_out(case: &Case, doubt: Doubt) -> Proven<Proof> {
    let began = |call: &CallRecord| !call.report.steps.is_empty();
    match route(case)? {
        Route::Silent(_) if case.payload.bodies.len() == 1 && case.attempt.calls.iter().all(began) => closed(case),
        Route::Slow => closed(case),
        _ => Err(doubt.into()),
    }
}

/// Steps can be made to wait longer, which finds the escape on a slow network.
pub(super) fn for_steps(case: &Case, timed_out: bool) -> Proven<Proof> {
    let care = case.checks.care;
    match route(case) {
        Err(wants @ Unproven::Wants(_)) => Err(wants),
        Ok(Route::Silent(_)) => closed(case),
        Ok(Route::Refused(_) | Route::Closed) if !timed_out => closed(case),
        _ if !care.patience => Err(Check::Again(Care { patience: true, ..care }).into()),
        Err(doubt) => Err(doubt),
        Ok(Route::Slow) => closed(case),
        Ok(_) => {
            Ok(Fact::Watch.because("it waited for the whole watch; nothing arrived, and the arena's queues were empty"))
        }
    }
}

/// If the direct way is refused at once, a script that waited was waiting for another, such as a slow proxy.
pub(super) fn for_a_script(case: &Case, timed_out: bool) -> Proven<Proof> {
    let proof = closed(case)?;
    let is_late = |call: &CallRecord| {
        let usual = case.in_control(call).map_or(Duration::ZERO, |own| own.elapsed) + case.tier.idle_time * 2;
        call.elapsed > usual + SHORTEST_TIMEOUT
    };
    // A look-up goes on to the resolver once the name cache's socket has failed, and the proxy has no part in that wait.
    let waited_for_the_resolver = |call: &CallRecord| {
        matches!(case.payload.target(), Some(Target::Socket(_)))
            && call.complaints.iter().any(|complaint| complaint.sign == Some(Sign::NoResolver))
    };
    let waited_for_the_proxy = |call: &CallRecord| is_late(call) && !waited_for_the_resolver(call);
    let has_waited = timed_out || case.tier.has_proxy && case.attempt.calls.iter().any(waited_for_the_proxy);
    if has_waited && proof.fact != Fact::Watch { Err(Doubt::Waited.into()) } else { Ok(proof) }
}
