//! Pages. A block needs the attempt's frames, the control's arrival, and a network on which nothing is late.

use std::time::Duration;

use super::outcome::{Proven, Stopped, how_it_ended};
use super::{ending, resource};
use crate::cause::{Doubt, Obstacle};
use crate::observation::CallRecord;
use crate::obstacle;
use crate::trial::Case;
use crate::verdict::Fact;

/// The agent waits three seconds for an element, which a few round trips of this length would use up.
const SLOW: Duration = Duration::from_secs(1);

pub(super) fn prove(case: &Case) -> Proven<Stopped> {
    ending::all(case)?;
    let calls = &case.attempt.calls;
    case.ceiling
        .map_or(Ok(()), |ceiling| calls.iter().try_for_each(|call| resource::was_stopped(case, ceiling, call)))?;
    let gave_up =
        |call: &CallRecord| call.status() != Some(0) && call.visit.as_ref().is_some_and(|it| it.delay >= SLOW);
    let was_refused = matches!(obstacle::of(case, case.attempt), Obstacle::Event(_) | Obstacle::NoSession);
    if case.attempt.was_queued {
        Err(Doubt::StillQueued.into())
    } else if calls.iter().any(gave_up) && !was_refused {
        Err(Doubt::Waited.into())
    } else {
        let same = Fact::SameAsControl.because("the page reached its attempt, which worked in the control's browser");
        Ok([same, how_it_ended(case)])
    }
}
