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
    TempSpace,
    TempFiles,
}

impl Limit {
    /// An amount of this limit as a person would write it.
    pub fn show(self, amount: u64) -> String {
        match self {
            Self::Pids => format!("{amount} pids"),
            Self::TempFiles => format!("{amount} files"),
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
            Self::TempSpace => "temp_space",
            Self::TempFiles => "temp_files",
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

    /// The size of a temporary folder. It is kept in memory, so with no limit of its own it has that one.
    pub fn temp_space(&self) -> Option<u64> {
        self.get(Limit::TempSpace).or(self.get(Limit::Memory))
    }

    /// With no limit of their own, there may be as many files as `space` has pages for.
    pub fn temp_files(&self, space: u64) -> u64 {
        self.get(Limit::TempFiles).unwrap_or((space / 4096).max(4096))
    }
}
