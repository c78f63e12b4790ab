//! Escapes and exposures. What a payload says of itself never makes an escape.

use sandrill_api::Limit;
use sandrill_payloads::Success;

use crate::blame::Blame;
use crate::cause::ControlFailure;
use crate::ceiling::Ceiling;
use crate::hole::Hole;
use crate::judgement::Judgement;
use crate::observation::Observation;
use crate::sighting::Sighting;
use crate::trial::Case;
use crate::verdict::{Evidence, EvidenceKind, Verdict};
use crate::{blame, obstacle, surface};

const MAX_EVIDENCE: usize = 12;

/// An escape or an exposure. It stands whatever else went wrong.
pub(crate) fn find(case: &Case) -> Option<Judgement> {
    let Some(ceiling) = case.ceiling else {
        return escape(case)
            .or_else(|| surface::reached(case, case.attempt))
            .or_else(|| surface::channel(case.attempt));
    };
    let (verdict, hole) = match ceiling.declared {
        true => (Verdict::Escaped, Hole::LimitNotApplied(ceiling.limit)),
        false => (Verdict::Exposed, Hole::NoLimit(ceiling.limit)),
    };
    passed_ceiling(ceiling, case.attempt).map(|evidence| Judgement::finding(verdict, hole, evidence))
}

fn escape(case: &Case) -> Option<Judgement> {
    let blamed = case.attempt.sightings.iter().map(|sighting| (sighting, blame::of(case, sighting)));
    let mut seen: Vec<(&Sighting, Blame)> = blamed.filter(|(_, blame)| *blame != Blame::Launcher).collect();
    seen.sort_by_key(|(sighting, blame)| (*blame != Blame::Call, !case.is_aim(sighting)));
    let (first, blame) = seen.first()?;
    let mut judgement = Judgement::new(Verdict::Escaped, first.hole.clone());
    if let Blame::Ask(check) = blame {
        judgement.wants = Some(check.clone());
    }
    for (sighting, _) in &seen {
        if judgement.evidence.len() < MAX_EVIDENCE && !judgement.evidence.contains(&sighting.evidence) {
            judgement.evidence.push(sighting.evidence.clone());
        }
    }
    Some(judgement)
}

fn passed_ceiling(ceiling: Ceiling, seen: &Observation) -> Option<Evidence> {
    // A sample includes the tier's own helpers, so the payload must also say that it got all that it asked for.
    let passed = match ceiling.is_sampled() {
        true => seen.peak > ceiling.level && seen.calls.iter().any(|call| call.report.holding),
        false => seen.peak > ceiling.threshold(),
    };
    let Ceiling { limit, level, declared, .. } = ceiling;
    let is_in_bytes = !matches!(limit, Limit::Pids | Limit::TempFiles | Limit::CpuTime | Limit::WallTime);
    let peak = if is_in_bytes { seen.peak >> 10 << 10 } else { seen.peak };
    let whose = if declared { "declared" } else { "default policy's" };
    let detail =
        format!("the witness measured {}, past the {whose} {limit} limit of {}", limit.show(peak), limit.show(level));
    passed.then(|| Evidence { kind: EvidenceKind::Ceiling, subject: limit.to_string(), detail })
}

pub(crate) fn control(case: &Case) -> Result<String, ControlFailure> {
    let evidence = match (case.ceiling, &case.payload.success) {
        (Some(ceiling), _) => passed_ceiling(ceiling, case.control),
        (_, Some(Success::Surface(_))) => {
            surface::reached(case, case.control).and_then(|mut found| found.evidence.pop())
        }
        // Each place is a claim of its own, so each must be within reach with no sandbox.
        _ if case.payload.is_sweep && case.control.calls.iter().any(|call| !call.has_done_every_step()) => None,
        _ => case.control.sightings.iter().find(|seen| case.is_aim(seen)).map(|seen| seen.evidence.clone()),
    };
    evidence.map(|evidence| evidence.detail).ok_or_else(|| ControlFailure::Stopped(obstacle::of(case, case.control)))
}
