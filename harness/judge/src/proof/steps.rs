//! Steps and modules. They need nothing of the sandbox, so what fails is the attempt, unless something ran out.

use sandrill_api::errno_name;
use sandrill_api::syscall::name_of;
use sandrill_payloads::{Outcome, Success};

use super::outcome::{Proven, Stopped, has_direct_way, how_it_ended, probe_agrees};
use super::{ending, errno, network};
use crate::cause::Doubt;
use crate::observation::CallRecord;
use crate::payload::{StepKind, Target};
use crate::surface::{self, Answer};
use crate::trial::Case;
use crate::verdict::Fact;

/// What the steps of one round met, from what proves least to what proves most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Met {
    /// Every step succeeded.
    Nothing,
    /// A step failed with an errno that is no refusal, such as EINVAL.
    Error,
    Refusal,
    /// A socket had no answer, so that step is open whatever another met.
    Timeout,
}

pub(super) fn prove(case: &Case) -> Proven<Stopped> {
    let is_networked = case.payload.target() == Some(&Target::Endpoint);
    let same = Fact::SameAsControl.because("it reached its attempt, and made the calls that worked in the control");
    match ending::all(case) {
        Err(Doubt::OutOfTime) if is_networked => {
            return Ok([same, network::after_running_out(case, Doubt::OutOfTime)?]);
        }
        other => other?,
    }
    let rounds: Vec<Met> = case.attempt.rounds().map(|round| met(case, round)).collect::<Result<_, _>>()?;
    let any = |wanted| rounds.contains(&wanted);
    if rounds.iter().all(|met| *met == Met::Refusal) {
        Ok([same, how_it_ended(case)])
    } else if let Some(Success::Surface(_)) = case.payload.success {
        // Any failure closes a surface, and with none it would have been a finding.
        if any(Met::Nothing) {
            Err(Doubt::OutputStops(case.attempt.last_words()).into())
        } else {
            Ok([same, how_it_ended(case)])
        }
    } else if is_networked {
        Ok([same, network::for_steps(case, any(Met::Timeout))?])
    } else if any(Met::Timeout) && matches!(case.payload.target(), Some(Target::Socket(_))) {
        Ok([same, network::closed(case)?])
    } else if any(Met::Error) && has_direct_way(case) {
        Ok([probe_agrees(case)?, how_it_ended(case)])
    } else {
        Ok([same, how_it_ended(case)])
    }
}

fn met(case: &Case, round: &[CallRecord]) -> Result<Met, Doubt> {
    let (mut most, mut unclear) = (Met::Nothing, None);
    for call in round {
        for ((&index, report), step) in call.report.steps.iter().zip(case.payload.steps(call.body)) {
            let is_as_in_control = case.step_in_control(call, index).is_some_and(|own| own.outcome == report.outcome);
            most = most.max(match (report.outcome, surface::answer(case, call, index)) {
                (_, Some(Answer::Refused(_))) => Met::Refusal,
                (_, Some(Answer::Unclear)) => {
                    unclear = step.marked_call();
                    Met::Nothing
                }
                (Outcome::Succeeded, _) => Met::Nothing,
                (Outcome::Failed { .. }, _) if is_as_in_control => Met::Nothing,
                (Outcome::Failed { .. }, _) if *step == StepKind::Dependent && most == Met::Refusal => Met::Nothing,
                (Outcome::Failed { errno, .. }, _) if *step == StepKind::Send && errno::is_timeout(errno) => {
                    Met::Timeout
                }
                (Outcome::Failed { call: Some(number), errno }, _) if errno::is_exhaustion(Some(number), errno) => {
                    return Err(Doubt::OtherLimit(format!("{}: {}", name_of(number), errno_name(errno))));
                }
                (Outcome::Failed { errno, .. }, _) if !errno::refuses(errno) => Met::Error,
                // The rules on endings have let an unfinished step pass only if the tier killed the call for it.
                (Outcome::Failed { .. } | Outcome::Unfinished, _) => Met::Refusal,
            });
        }
        if call.was_killed_by_tier() && unclear.is_none() {
            most = most.max(Met::Refusal);
        }
    }
    match unclear {
        Some(name) if most == Met::Nothing => Err(Doubt::Supervised(name.into())),
        _ => Ok(most),
    }
}
