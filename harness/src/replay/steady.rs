//! From a call to a snapshot: it is run several times, and kept only if the runs agree.

use sandrill_replay::redact::Redactions;
use sandrill_replay::{Difference, Effects, Snapshot, compare, credentials};

use super::deck::Source;
use super::player::{HUNG, NOT_STARTED};
use super::{Mishap, Player};

/// Why there is no snapshot.
pub enum Unsteady {
    Mishap(Mishap),
    /// The call's program is not there.
    NoProgram(String),
    /// With redactions that would mend it, if there are any.
    Varies(Vec<Difference>, Option<Redactions>),
}

impl From<Mishap> for Unsteady {
    fn from(mishap: Mishap) -> Self {
        Self::Mishap(mishap)
    }
}

pub struct Recorded {
    pub snapshot: Snapshot,
    /// The workspace after the call, with nothing redacted.
    pub files: Vec<sandrill_replay::File>,
    /// Whether a credential stood somewhere besides its header.
    pub was_scrubbed: bool,
}

/// Only the first run reaches real servers, so no request is sent twice. With `redacts`, what varies is left out.
pub async fn record(player: &Player, mut snapshot: Snapshot, runs: u32, redacts: bool) -> Result<Recorded, Unsteady> {
    let mut first = player.play(&snapshot, Source::Live).await?;
    let was_scrubbed = credentials::scrub(&mut snapshot.call, &mut first);
    let files = sandrill_replay::tree::apply(&snapshot.call.files, &first.files);
    // With one redaction in place, a request may be answered that shows the need for the next.
    for _ in 0..3 {
        match confirm(player, &mut snapshot, &first, runs).await {
            Err(Unsteady::Varies(_, Some(offer))) if redacts => {
                snapshot.redact.extend(offer.patterns);
                snapshot.ignore.extend(offer.ignored);
            }
            confirmed => return confirmed.map(|()| Recorded { snapshot, files, was_scrubbed }),
        }
    }
    confirm(player, &mut snapshot, &first, runs).await.map(|()| Recorded { snapshot, files, was_scrubbed })
}

/// Makes `first` what the snapshot expects, and holds further runs against it.
pub(super) async fn confirm(
    player: &Player,
    snapshot: &mut Snapshot,
    first: &Effects,
    runs: u32,
) -> Result<(), Unsteady> {
    if first.exit == HUNG {
        return Err(Mishap::Unmeasured(format!("the call {HUNG}")).into());
    } else if first.exit.starts_with(NOT_STARTED) {
        return Err(Unsteady::NoProgram(first.exit.clone()));
    }
    let redactions = Redactions::of(snapshot);
    snapshot.did = redactions.apply(first.clone());
    let (mut unlike, mut differences) = (vec![first.clone()], Vec::<Difference>::new());
    for _ in 1..runs {
        let run = player.play(snapshot, Source::Recorded(snapshot.did.http.clone(), redactions.clone())).await?;
        let found = compare(&snapshot.did, &redactions.apply(run.clone()));
        if !found.is_empty() && unlike.len() < 5 {
            unlike.push(run);
        }
        if found.len() > differences.len() {
            differences = found;
        }
    }
    if differences.is_empty() { Ok(()) } else { Err(Unsteady::Varies(differences, redactions.offer(&unlike))) }
}
