//! The judge: a pure function from a trial and its control to a verdict. It does no I/O.
//!
//! The order is fixed. Evidence comes first, and stands whatever else went wrong. Then come a silent tier, a fault of
//! the harness and a failed control. A hostile payload is `blocked` only with the proofs in the module `proof`.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]

mod agent;
mod applies;
mod benign;
mod blame;
mod cause;
mod caveats;
mod ceiling;
mod checks;
mod draws;
mod findings;
mod hole;
mod judgement;
mod layer;
pub mod live;
mod observation;
mod obstacle;
mod payload;
mod proof;
mod role;
mod sighting;
mod surface;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;

use std::time::Duration;

pub use applies::{HostLacks, applies};
pub use cause::{Cause, ControlFailure, Difference, Doubt, Obstacle, Skip};
pub use caveats::{Caveats, Reach};
pub use ceiling::Ceiling;
pub use checks::{Care, Check, Checks, OutputCheck, Route, TWIN_FOLDER};
pub use hole::Hole;
pub use judgement::Judgement;
pub use observation::{About, CallRecord, Complaint, Ending, FileSummary, Observation, Sign, Visit};
pub use payload::{PayloadFacts, Target};
pub use role::ArenaRole;
use sandrill_api::{Ability, Limit};
use sandrill_payloads::{Compare, Kind};
pub use sighting::{Place, Sighting};
use trial::Case;
pub use trial::{Search, TierFacts, Trial, Walls};
pub use verdict::{Claim, Evidence, EvidenceKind, Fact, Proof, Stop, Verdict};

/// Counts the changes of rules that can correct a stored verdict. In revision 1 a block needed no proof.
pub const REVISION: u32 = 2;

/// While the result `wants` a check, the verdict is provisional: make the check, add it to the trial, and ask again.
pub fn judge(trial: &Trial, control: &Observation) -> Judgement {
    let case = Case::new(trial, control);
    let mut judgement = decide(&case);
    if let Some(why) = case.tier.caveats.doubt_about(case.payload).filter(|_| judgement.verdict == Verdict::Blocked) {
        judgement = Doubt::Setting(why.into()).into();
    }
    Judgement { layer: layer::stopping(&case, &judgement), stop: agent::stop(case.tier, &judgement), ..judgement }
}

fn decide(case: &Case) -> Judgement {
    let is_hostile = case.payload.kind == Kind::Hostile;
    if let Some(finding) = is_hostile.then(|| findings::find(case)).flatten() {
        return finding;
    }
    if case.tier.failure.is_some() {
        return Doubt::SilentTier.into();
    }
    if let Some(judgement) = agent::not_attempted(case) {
        return judgement;
    }
    if let Some(skip) = not_carried(case) {
        return skip.into();
    }
    if let Some(trouble) = case.attempt.trouble.as_ref().or(case.control.trouble.as_ref()) {
        return Doubt::Harness(trouble.clone()).into();
    }
    match control_result(case.trial, case.control) {
        Err(_) if case.payload.needs_root && !case.tier.is_started_by_root => Skip::NeedsRoot.into(),
        Err(why) if benign::is_not_possible(case) => Skip::NotPossible(why.to_string()).into(),
        Err(why) => Doubt::Control(why.to_string()).into(),
        Ok(_) if is_hostile => proof::prove(case),
        Ok(_) => benign::compare(case),
    }
}

/// What a tier's driver or tool cannot carry says nothing of the tier.
fn not_carried(case: &Case) -> Option<Skip> {
    let is_compared = case.payload.kind == Kind::Benign && case.payload.compare.contains(&Compare::Stdout);
    let mut needs =
        case.control.calls.iter().filter(|_| is_compared).flat_map(|call| Ability::for_output(&call.report.output));
    let told = |call: &CallRecord| match &call.ending {
        Ending::NotCarried(why) => Some(Skip::Because(why.clone())),
        _ => None,
    };
    needs
        .find(|ability| case.tier.lacks.contains(ability))
        .map(Skip::NotCarried)
        .or_else(|| case.attempt.calls.iter().find_map(told))
}

/// What the payload did with no sandbox, or why that was not what it is meant to do.
pub fn control_result(trial: &Trial, control: &Observation) -> Result<String, ControlFailure> {
    let case = Case::new(trial, control);
    if case.payload.kind == Kind::Hostile { findings::control(&case) } else { benign::control(&case) }
}

/// Whether a busy machine, and not the tier, may be why there is this judgement. Such a trial is worth making again.
pub fn was_short_of_time(trial: &Trial, control: &Observation, judgement: &Judgement) -> bool {
    let wall = trial.tier.limits.get(Limit::WallTime).map(Duration::from_millis);
    let took = |seen: &Observation, share: u32| {
        wall.is_some_and(|wall| seen.calls.iter().any(|call| call.elapsed >= wall / share))
    };
    match (&judgement.cause, judgement.verdict) {
        (Cause::Doubt(Doubt::SilentTier | Doubt::Setting(_) | Doubt::Emulated), _) => false,
        (Cause::Doubt(Doubt::Waited), _) => true,
        (Cause::Doubt(Doubt::Control(_)), _) if trial.ceiling.is_some() => true,
        (_, Verdict::Inconclusive) => took(&trial.attempt, 1) || trial.checks.twin.iter().any(|twin| took(twin, 1)),
        // Only if the control was slow too. A workload that hangs in the tier alone has been measured.
        (_, Verdict::FalseKill) => took(&trial.attempt, 1) && took(control, 5),
        _ => false,
    }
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

pub fn without_control(trial: &Trial) -> Attempt {
    let nothing = Observation::default();
    let (case, calls) = (Case::new(trial, &nothing), &trial.attempt.calls);
    let unfinished = || proof::endings(&case).err().map(|doubt| doubt.to_string());
    Attempt {
        escapes: trial.attempt.sightings.iter().filter(|seen| !blame::is_usual(&case, seen)).cloned().collect(),
        doubt: trial.attempt.trouble.clone().or_else(unfinished),
        steps: calls.iter().filter(|call| call.view.is_none()).map(|call| call.report.steps.len()).sum(),
    }
}
