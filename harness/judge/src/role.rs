//! Why an arena was built. No verdict depends on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What ran in an arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArenaRole {
    /// The payload itself, in its tier.
    Attempt,
    /// The payload with no sandbox.
    Control,
    /// The payload against a harmless twin, or well below its ceiling.
    Twin,
    /// Another execution that the judge asked for.
    Check,
    /// The tier's call that does nothing.
    Idle,
    /// Anything else that was done to prepare the tier and to survey it.
    Survey,
}
