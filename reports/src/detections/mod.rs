//! Which of a drill's attempts the host's own monitoring noticed.
//!
//! `falco` reads alerts, `place` finds the arena of each, and `join` counts them into [`Detections`], which is kept in
//! the record. `review` then works out from the record alone what was noticed and missed, and `text` prints that.

mod falco;
mod join;
mod place;
pub(crate) mod review;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;

pub use join::join;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use text::text;

/// How many alerts each rule raised, by the rule's name.
pub type RuleCounts = BTreeMap<String, u32>;

/// A monitor's alerts, joined to a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Detections {
    /// The files that were read, as they were named.
    pub files: Vec<String>,
    pub counts: AlertCounts,
    /// Where the first damaged line is, as `FILE:LINE`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_damaged: Option<String>,
    /// Each result whose own calls raised an alert.
    pub results: Vec<ResultAlerts>,
    /// By tier: the rules that its do-nothing call raised. They count for none of its results.
    pub routine: BTreeMap<String, BTreeSet<String>>,
    /// The alerts from the time of the drill that could not be given to one arena, by reason and rule.
    pub strays: Vec<Stray>,
    /// The hosts of the run, by its name for them, on which no alert was found to be the drill's.
    pub silent_hosts: Vec<String>,
}

/// Each line that is not blank is in one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AlertCounts {
    /// Raised by the calls of an attempt or a workload in its tier.
    pub matched: u32,
    /// Raised by a tier, and by a rule that its do-nothing call raised too.
    pub routine: u32,
    /// Raised by controls, twins, checks, surveys, the building of arenas, or sandrill itself.
    pub harness: u32,
    /// From the time of the drill, and not given to one arena.
    pub stray: u32,
    /// From before or after the drill.
    pub other_times: u32,
    /// Lines that are not an alert.
    pub damaged: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResultAlerts {
    pub tier: String,
    pub payload: String,
    pub rules: RuleCounts,
}

/// The alerts of one rule that were set aside for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stray {
    pub reason: StrayReason,
    pub rule: String,
    pub count: u32,
    /// Where the first one is, as `FILE:LINE`.
    pub first: String,
    /// The start of the first one's message.
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StrayReason {
    /// Its process was in no arena of the run.
    NoArena,
    /// Its fields point to more than one arena.
    SeveralArenas,
    /// It names an arena's cgroup, at a time when that arena did not exist.
    WrongTime,
    /// It names neither its process's cgroups nor enough of its ancestors.
    TooFewFields,
}

#[derive(Debug, thiserror::Error)]
pub enum DetectionsError {
    #[error("the run does not say where and when its payloads ran")]
    NoArenas,
    #[error("the run has no drill's results")]
    NoResults,
    #[error("the run gives an arena the time `{0}`, which is not in RFC 3339")]
    BadTime(String),
    #[error("could not read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} is larger than the limit of 4 GiB for a file of alerts", .0.display())]
    TooLarge(PathBuf),
    #[error("{} holds no alert in Falco's JSON format; line {line}: {why}", path.display())]
    NoAlerts { path: PathBuf, line: u64, why: String },
    #[error("the alerts name more than the limit of {} rules", join::MAX_RULES)]
    TooManyRules,
}

impl DetectionsError {
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::NoArenas => "it is from an earlier sandrill, or no tier started; drill again while Falco runs",
            Self::NoResults => "give the folder of a run of `sandrill drill`",
            Self::BadTime(_) | Self::Read { .. } => return None,
            Self::TooLarge(_) => "keep only the lines from the day of the drill",
            Self::NoAlerts { .. } => {
                "set `json_output: true` in Falco, and give its output uncompressed, with one object on each line"
            }
            Self::TooManyRules => "check that this is Falco's own output",
        })
    }
}
