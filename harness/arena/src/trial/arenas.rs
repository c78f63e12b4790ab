//! What a drill asks of a kind of arena.

use async_trait::async_trait;
use sandrill_judge::{Ceiling, Check, Observation, Trial};
use sandrill_payloads::Payload;

use super::testbed::{Plan, Testbed};

/// Runs payloads in one tier, each in new arenas. What comes back is serialisable data that refers to nothing alive, so
/// the arenas and their witness may be in another machine.
#[async_trait]
pub trait Arenas: Send + Sync {
    async fn run(&self, payload: &Payload, ceiling: Option<Ceiling>) -> Observation;
    /// Makes a further execution that the judge has asked for, and returns the trial with its result.
    async fn check(&self, check: Check, payload: &Payload, trial: Trial) -> Trial;
}

/// Arenas that are made of namespaces.
#[async_trait]
impl Arenas for Testbed {
    async fn run(&self, payload: &Payload, ceiling: Option<Ceiling>) -> Observation {
        self.run_rounds(&self.world.for_payload(payload), payload, Plan { ceiling, ..Plan::default() }).await
    }

    async fn check(&self, check: Check, payload: &Payload, mut trial: Trial) -> Trial {
        self.add_check(check, payload, &mut trial).await;
        trial
    }
}
