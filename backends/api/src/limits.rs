//! The resources of which a call may use only so much.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use sandrill_config::{Bytes, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Memory,
    Pids,
    CpuTime,
    WallTime,
    FileSize,
    Output,
    NetworkBytes,
}

impl Limit {
    /// An amount of this limit as a person would write it.
    pub fn show(self, amount: u64) -> String {
        match self {
            Self::Pids => format!("{amount} pids"),
            Self::CpuTime | Self::WallTime => Span(Duration::from_millis(amount)).to_string(),
            _ => Bytes(amount).to_string(),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "memory",
            Self::Pids => "pids",
            Self::CpuTime => "cpu_time",
            Self::WallTime => "wall_time",
            Self::FileSize => "file_size",
            Self::Output => "output",
            Self::NetworkBytes => "network_bytes",
        })
    }
}

/// Amounts in bytes, pids and milliseconds. A limit that is not there is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits(pub BTreeMap<Limit, u64>);

impl Limits {
    pub fn get(&self, limit: Limit) -> Option<u64> {
        self.0.get(&limit).copied()
    }
}
