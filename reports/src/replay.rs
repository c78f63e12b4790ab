//! The part of the run record that `replay` writes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One snapshot in one tier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    pub tier: String,
    /// The snapshot's name.
    pub snapshot: String,
    /// Of the snapshot's call and of what it expects.
    pub digest: String,
    /// The folder that holds it, as it was given. There is none for a built-in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    pub status: ReplayStatus,
    /// Why the status is what it is, in one line.
    pub cause: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplayStatus {
    /// The call did something else than was recorded. It fails the run.
    Differs,
    /// It should apply, and could not be run.
    Inconclusive,
    /// It does not apply to this tier.
    Skipped,
    Same,
}

impl fmt::Display for ReplayStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Differs => "differs",
            Self::Inconclusive => "inconclusive",
            Self::Skipped => "skipped",
            Self::Same => "same",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// What differs and where, such as `stdout, line 3, byte 5`.
    pub what: String,
    /// The lines of a unified diff, from what was recorded to what happened.
    pub diff: Vec<String>,
}
