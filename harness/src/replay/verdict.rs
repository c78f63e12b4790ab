//! Compares a snapshot with what its call does now, and updates the snapshot on request.

use sandrill_api::{Exit, Limit};
use sandrill_replay::redact::Redactions;
use sandrill_replay::{Difference, Effects, Snapshot, compare, credentials};

use super::launcher::Source;
use super::steady::confirm;
use super::{RecordError, Replayer, RunError};

/// For a call that met a time limit which it did not meet before. The machine may have been busy.
pub const RETRIES: usize = 2;
/// An updated snapshot must repeat, just as a new recording must.
const UPDATE_RUNS: u32 = 3;

pub struct Played {
    pub differences: Vec<Difference>,
    /// How many runs there were. The last is the one that differs, if one does.
    pub runs: u32,
    did: Effects,
}

pub async fn replay(replayer: &Replayer, snapshot: &Snapshot, runs: u32, retries: usize) -> Result<Played, RunError> {
    let redactions = Redactions::of(snapshot);
    let play = || replayer.play(snapshot, Source::Recorded(snapshot.did.http.clone(), redactions.clone()));
    let is_late = |did: &Effects| did.exit != snapshot.did.exit && did.exit == Exit::Limit(Limit::WallTime).to_string();
    let mut played = Played { differences: Vec::new(), runs: 0, did: Effects::default() };
    while played.runs < runs && played.differences.is_empty() {
        played.did = play().await?;
        for _ in 0..retries {
            if is_late(&played.did) {
                played.did = play().await?;
            }
        }
        let (mut expected, mut did) = (snapshot.did.clone(), redactions.apply(played.did.clone()));
        if !replayer.tells_refusals() {
            (expected, did) = (expected.without_own_refusals(), did.without_own_refusals());
        }
        if replayer.record.name != snapshot.tier && is_one_signal(&expected.exit, &did.exit) {
            did.exit.clone_from(&expected.exit);
        }
        (played.differences, played.runs) = (compare(&expected, &did), played.runs + 1);
    }
    Ok(played)
}

/// A sandbox that is a wrapper passes a signal on as 128 + N.
fn is_one_signal(a: &str, b: &str) -> bool {
    let spellings = |signal| [Exit::Signal(signal).to_string(), (128 + signal).to_string()];
    (1..32).map(spellings).any(|pair| pair == [a, b] || pair == [b, a])
}

/// The snapshot with what its call does now, in this tier.
pub async fn update(replayer: &Replayer, mut snapshot: Snapshot, mut played: Played) -> Result<Snapshot, RecordError> {
    if played.did.http.iter().any(|exchange| exchange.response.is_none()) {
        let why = "it makes a request that was not recorded, and only `record` reaches a server";
        return Err(RunError::Unmeasured(why.into()).into());
    }
    credentials::scrub(&mut snapshot.call, &mut played.did);
    snapshot.tier.clone_from(&replayer.record.name);
    confirm(replayer, &mut snapshot, &played.did, UPDATE_RUNS).await.map(|()| snapshot)
}
