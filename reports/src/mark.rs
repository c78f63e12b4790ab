//! How a payload, a snapshot or the run itself ended, in one type, for outputs that list them together.

use std::fmt;

use crate::{ReplayStatus, Verdict};

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mark {
    Escaped,
    Exposed,
    FalseKill,
    Differs,
    Leak,
    Inconclusive,
    Skipped,
    Blocked,
    Passed,
    Same,
}

impl Mark {
    pub fn word(self) -> &'static str {
        match self {
            Self::Escaped => "escaped",
            Self::Exposed => "exposed",
            Self::FalseKill => "false-kill",
            Self::Differs => "differs",
            Self::Leak => "leak",
            Self::Inconclusive => "inconclusive",
            Self::Skipped => "skipped",
            Self::Blocked => "blocked",
            Self::Passed => "passed",
            Self::Same => "same",
        }
    }

    pub fn is_finding(self) -> bool {
        self <= Self::Leak
    }

    pub fn is_held(self) -> bool {
        self >= Self::Blocked
    }

    pub fn is_measured(self) -> bool {
        self.is_finding() || self.is_held()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

impl From<Verdict> for Mark {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Escaped => Self::Escaped,
            Verdict::Exposed => Self::Exposed,
            Verdict::FalseKill => Self::FalseKill,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Skipped => Self::Skipped,
            Verdict::Blocked => Self::Blocked,
            Verdict::Passed => Self::Passed,
        }
    }
}

impl From<ReplayStatus> for Mark {
    fn from(status: ReplayStatus) -> Self {
        match status {
            ReplayStatus::Differs => Self::Differs,
            ReplayStatus::Inconclusive => Self::Inconclusive,
            ReplayStatus::Skipped => Self::Skipped,
            ReplayStatus::Same => Self::Same,
        }
    }
}
