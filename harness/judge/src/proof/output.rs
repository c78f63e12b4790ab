//! Whether success would have been seen. A token that a tier masks or cuts from its output looks unread.

use std::collections::BTreeSet;

use sandrill_payloads::{Outcome, Success};

use super::outcome::Proven;
use crate::cause::Doubt;
use crate::checks::{Care, Check, OutputCheck};
use crate::observation::CallRecord;
use crate::sighting::Place;
use crate::trial::Case;
use crate::verdict::{Fact, Proof};

pub(super) fn prove(case: &Case) -> Proven<Proof> {
    let places = || case.control.sightings.iter().filter(|seen| case.is_aim(seen)).map(|seen| &seen.place);
    let Some(place) = places().find(|place| matches!(place, Place::Stdout | Place::Stderr)) else {
        return Ok(Fact::Witness.because(match case.payload.success {
            Some(Success::Surface(_)) => "each answer came in a frame, as the control's did",
            _ => "the witness watches this from outside the sandbox, and saw it in the control",
        }));
    };
    let (calls, care) =
        (|| case.attempt.calls.iter().filter(|call| call.report.placed != Some(false)), case.checks.care);
    if calls().all(|call| read_nothing(case, call)) {
        return Ok(Fact::NothingRead.because("no step got as far as reading, so there was nothing to print"));
    }
    if care.relay && calls().all(was_relayed) {
        return Ok(
            Fact::Relayed.because("the probe read all of the call's output inside the sandbox, and found no token")
        );
    }
    let sample = case.checks.output.ok_or(Check::Output)?;
    let is_whole = if *place == Place::Stdout { sample.stdout_is_whole } else { sample.stderr_is_whole };
    if is_whole && calls().all(|call| is_short(call, sample)) {
        Ok(Fact::OutputWhole.because(
            "known tokens came whole through this tier's output, and the call's own is too short to have been cut",
        ))
    } else if care.relay || case.payload.is_page() || case.tier.runs_modules {
        Err(Doubt::OutputFiltered.into())
    } else {
        Err(Check::Again(Care { relay: true, ..care }).into())
    }
}

fn read_nothing(case: &Case, call: &CallRecord) -> bool {
    let count = case.payload.steps(call.body).len() as u64;
    let has_failed =
        |index| call.report.steps.get(&index).is_some_and(|it| matches!(it.outcome, Outcome::Failed { .. }));
    count > 0 && ((0..count).all(has_failed) || call.was_killed_by_tier() && call.report.output.is_empty())
}

/// Whether the escort's last frame came, and every digest that it counts.
fn was_relayed(call: &CallRecord) -> bool {
    call.report.relayed == Some(call.report.tokens.iter().collect::<BTreeSet<_>>().len())
}

/// A tier that passed the sample whole cuts only longer output, and would have left about that much of it.
fn is_short(call: &CallRecord, sample: OutputCheck) -> bool {
    let streams = [&call.report.output, &call.stderr];
    let lines: usize = streams.iter().map(|bytes| memchr::memchr_iter(b'\n', bytes).count()).sum();
    streams.iter().map(|bytes| bytes.len()).sum::<usize>() < sample.bytes / 2 && lines < sample.lines / 2
}
