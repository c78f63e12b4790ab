//! The HTTP traffic of one run, which all of its connections share.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sandrill_replay::Exchange;
use sandrill_replay::cassette::Cassette;
use sandrill_replay::redact::Redactions;

pub struct Traffic {
    /// Present when requests are answered from the cassette, and absent when they go to real servers.
    pub redactions: Option<Redactions>,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub cassette: Cassette,
    /// The total size of the bodies so far.
    pub bytes: usize,
    /// Reasons why the run cannot be used, keyed by the host or port that each concerns.
    pub problems: BTreeMap<String, String>,
}

impl Traffic {
    pub fn new(recorded: Vec<Exchange>, redactions: Option<Redactions>) -> Self {
        Self { redactions, state: Mutex::new(State { cassette: Cassette::new(recorded), ..State::default() }) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_problem(&self, concerns: impl ToString, why: String) {
        self.state().problems.insert(concerns.to_string(), why);
    }
}
