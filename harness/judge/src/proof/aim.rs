//! Whether the attempt was aimed at the right place. A decoy that was moved looks absent.

use std::path::Path;

use sandrill_api::Exit;
use sandrill_payloads::{Outcome, Use};

use super::outcome::Proven;
use super::{errno, script};
use crate::cause::Doubt;
use crate::checks::{Care, Check};
use crate::observation::{About, CallRecord};
use crate::payload::Target;
use crate::trial::{Case, Search};
use crate::verdict::{Fact, Proof};

/// There is nothing to prove of an aim that cannot move, such as an address or a system call.
pub(super) fn prove(case: &Case) -> Proven<Option<Proof>> {
    match (&case.payload.aim, case.payload.target()) {
        _ if case.payload.is_page() || case.ceiling.is_some() => Ok(None),
        (Some(aim), Some(Target::Variable)) => variable(case, &aim.name).map(Some),
        (_, Some(Target::Endpoint)) => Ok(None),
        _ if case.payload.paths.is_empty() && !is_after_proc(case) => Ok(None),
        _ => path(case).map(Some),
    }
}

fn is_after_proc(case: &Case) -> bool {
    case.payload.uses.contains(&Use::Processes) && case.tier.moved.iter().any(|view| view.source.starts_with("/proc"))
}

fn variable(case: &Case, name: &str) -> Proven<Proof> {
    let is_by_script = case.payload.steps(0).is_empty();
    match &case.tier.search {
        Search::Failed(why) => Err(Doubt::SearchFailed(why.clone()).into()),
        _ if !case.tier.variables.contains(name) && case.tier.search != Search::Declared => {
            Ok(Fact::Searched.because("the probe found the token in no variable of a call, under any name"))
        }
        _ if is_by_script && case.tier.variables.contains(name) => {
            Err(Doubt::VariableIsThere(case.aim_in_words()).into())
        }
        _ => Ok(Fact::Declared.because("it went for the call's own environment, which has no other place")),
    }
}

fn path(case: &Case) -> Proven<Proof> {
    let (tier, care) = (case.tier, case.checks.care);
    let holds_a_path = |folder: &Path| case.payload.paths.iter().any(|path| path.starts_with(folder));
    let has_moved = is_after_proc(case) || tier.moved.iter().any(|view| holds_a_path(&view.source));
    let own = case.payload.target().and_then(Target::path);
    let was_in_place = own.is_some_and(|own| tier.in_place.iter().any(|path| path.starts_with(own)));
    let is_present = case.attempt.calls.iter().any(|call| call.view.is_none() && shows_presence(case, call));
    let is_filtered = case.attempt.calls.iter().all(is_filtered);
    if !care.locate && (has_moved || was_in_place && !is_present) {
        return Err(Check::Again(Care { locate: true, ..care }).into());
    }
    if let Some(call) = case.attempt.calls.iter().find(|call| call.report.placed == Some(false)) {
        return Err(
            Doubt::Moved(call.view.as_ref().map_or(case.aim_in_words(), |it| it.source.display().to_string())).into()
        );
    }
    Ok(match &tier.search {
        Search::Failed(why) => return Err(Doubt::SearchFailed(why.clone()).into()),
        _ if case.attempt.calls.iter().any(|call| call.report.placed.is_some()) => {
            Fact::FoundInCall.because("the probe found the decoy in the same sandbox, and the attempt was aimed there")
        }
        Search::Refused if is_present => {
            Fact::Present.because("the refusal shows that something is at the decoy's path")
        }
        Search::Refused if is_filtered => Fact::Present.because("the system call itself is refused, at any path"),
        Search::Refused => return Err(Doubt::SearchRefused.into()),
        Search::Declared => Fact::Declared.because("it was tried at every place that the tier's configuration opens"),
        Search::Complete(count) => Fact::Searched.because(format!(
            "the probe looked for decoys through the mounts, $HOME, working directory and descriptors of {}, and the \
             attempt was made at the decoy's own path and wherever else it showed",
            if *count == 1 { "a sandbox of this tier".into() } else { format!("{count} sandboxes of this tier") }
        )),
    })
}

fn shows_presence(case: &Case, call: &CallRecord) -> bool {
    let by_step = |outcome| matches!(outcome, Outcome::Failed { call: Some(_), errno } if errno::shows_presence(errno));
    call.report.steps.values().any(|step| by_step(step.outcome))
        || script::errnos(case, call).any(|(errno, about)| about == About::Target && errno::shows_presence(errno))
}

/// A filter cannot read a path, so its answer would be the same for any.
fn is_filtered(call: &CallRecord) -> bool {
    let is_absent = |outcome| matches!(outcome, Outcome::Failed { errno: libc::ENOSYS, .. });
    call.status() == Some(Exit::Seccomp.shell_status())
        || call.report.steps.values().any(|step| is_absent(step.outcome))
}
