//! Why something that a tier needs cannot be had on this host. Each is kept, and shown wherever it matters.

use std::sync::Arc;

use sandrill_config::Diagnostic;

use crate::Error;

/// Why there is no cgroup in which limits could be set.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoCgroup {
    #[error("{path} cannot be read ({why}); mount /proc")]
    NoProc { path: &'static str, why: String },
    #[error("no cgroup with the memory and pids controllers is mounted; mount one at /sys/fs/cgroup")]
    NotMounted,
    #[error("{why}; {hint}")]
    Unusable { why: String, hint: &'static str },
    #[error("the server has stopped")]
    Released,
}

/// Why a tier gives no sandbox.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unavailable {
    /// The host lacks something that it needs, or its own settings let no call run.
    #[error("{}", .0.one_line())]
    Lacking(Diagnostic),
    #[error("no arena could be built: {0}. `sandrill doctor` says what this host lacks")]
    NoArena(Arc<std::io::Error>),
    #[error("it hung while it was prepared")]
    HungPreparing,
    #[error("it hung while it made a sandbox")]
    HungStarting,
    #[error("{0}")]
    Backend(Arc<Error>),
    /// It made a sandbox, but a call in it gave no answer. This is what is known of that call.
    #[error("{0}")]
    Silent(String),
}

impl Unavailable {
    pub fn lacking(why: impl std::fmt::Display) -> Self {
        Self::Lacking(Diagnostic::of(why))
    }
}

impl From<Error> for Unavailable {
    fn from(error: Error) -> Self {
        Self::Backend(error.into())
    }
}
