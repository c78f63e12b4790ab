//! What a caller is told of its call.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a call went. Over MCP it is the result's `structuredContent`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reply {
    /// Finds the call in the audit log.
    pub request_id: String,
    /// Of the tool's name and the arguments. It finds every such call.
    pub payload_hash: String,
    /// Why the call ended.
    pub ending: Ending,
    /// The same in words. It may quote the arguments.
    pub reason: String,
    /// Whether the same call may do better later. After [`Ending::Failed`] a part of it may have run.
    pub retry: bool,
    /// As a shell would report it, if the call ran to an end.
    pub status: Option<i32>,
    /// For a page, what the agent reads. Bytes that are not UTF-8 are replaced.
    pub stdout: String,
    /// For a page, its console.
    pub stderr: String,
    /// Whether output was left out.
    pub truncated: bool,
    /// The tier that it ran in, if it got a sandbox.
    pub tier: Option<String>,
    /// The tiers that were tried before that one.
    pub fell_back_from: Vec<Fallback>,
    /// What the tier refused, cut or killed.
    pub refusals: Vec<Refusal>,
    /// For a tool that keeps its sandbox.
    pub session: Option<SessionState>,
}

/// Why a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ending {
    /// It ended by itself, with any status.
    Exited,
    /// A signal ended it.
    Signalled,
    /// The tier ended it at a limit.
    Limit,
    /// The tier ended it for a system call.
    Forbidden,
    /// Its caller gave it up, or the server is stopping.
    Cancelled,
    /// It did not run: there is no such tool, or the arguments do not suit it.
    Invalid,
    /// It did not run: the queue is full, or there are too many sessions.
    Busy,
    /// It did not run: no tier could start it, or it could not be logged.
    Unavailable,
    /// The sandbox or the audit log failed under it.
    Failed,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::events::word(self))
    }
}

/// A tier that could not make a sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fallback {
    /// Its name.
    pub tier: String,
    /// What went wrong.
    pub why: String,
}

/// Something that a tier did to a call.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The place in the policy, such as `syscalls.never` or `rules.no-intranet`.
    pub rule: String,
    /// What it acted on: a system call, a path, a host.
    pub subject: String,
    /// How often.
    pub count: u64,
}

/// What became of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SessionState {
    /// The call began it, so nothing of earlier calls was there.
    New,
    /// The call went on in it.
    Kept,
    /// It ended with the call. The next call begins a new one.
    Ended,
}
