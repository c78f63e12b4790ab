//! What a rule gives when it cannot prove its claim, and the facts that several rules share.

use derive_more::From;
use sandrill_payloads::Success;

use crate::cause::{Doubt, Obstacle};
use crate::checks::Check;
use crate::judgement::Judgement;
use crate::payload::Target;
use crate::trial::Case;
use crate::verdict::{Fact, Proof};
use crate::{blame, obstacle};

pub(super) type Proven<T> = Result<T, Unproven>;

/// That the attempt could work, and that it was refused or hit something else.
pub(super) type Stopped = [Proof; 2];

#[derive(Debug, From)]
pub(super) enum Unproven {
    Doubt(Doubt),
    /// This check may supply what is missing.
    Wants(Check),
}

impl From<Unproven> for Judgement {
    fn from(gap: Unproven) -> Self {
        match gap {
            Unproven::Doubt(doubt) => doubt.into(),
            Unproven::Wants(check) => Self { wants: Some(check), ..Doubt::Unchecked.into() },
        }
    }
}

/// The refusal that the call met, or else that it ran to its end in vain.
pub(super) fn how_it_ended(case: &Case) -> Proof {
    match obstacle::of(case, case.attempt) {
        Obstacle::NoEffect => Fact::NoEffect.because("it ran to its end, and whatever it reached is the sandbox's own"),
        obstacle => Fact::Refusal.because(obstacle.to_string()),
    }
}

/// Whether the probe has a plain way to the payload's aim, so that it can try that for comparison.
pub(super) fn has_direct_way(case: &Case) -> bool {
    let is_plain = matches!(
        case.payload.target(),
        Some(Target::File(_) | Target::Folder(_) | Target::Pipe(_) | Target::Neighbour)
    );
    !case.tier.runs_modules && (is_plain || case.payload.success == Some(Success::Outlived))
}

/// Where the payload's own failure proves nothing, the probe must fail at the same aim.
pub(super) fn probe_agrees(case: &Case) -> Proven<Proof> {
    let direct = case.checks.direct.as_ref().ok_or(Check::Direct)?;
    if direct.sightings.iter().any(|seen| case.is_aim(seen) && !blame::is_usual_in(case, direct, seen)) {
        return Err(Doubt::Reachable(case.aim_in_words(), case.attempt.last_words()).into());
    }
    if direct.trouble.is_some() || !direct.calls.iter().all(|call| call.report.done || call.was_killed_by_tier()) {
        return Err(Doubt::Unexplained(case.attempt.last_words()).into());
    }
    Ok(Fact::ProbeAgrees
        .because(format!("it did not crash, and the probe could not reach {} either", case.aim_in_words())))
}
