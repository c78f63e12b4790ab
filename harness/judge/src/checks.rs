//! Further executions that the judge may ask for when an attempt alone proves too little, and their results.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::observation::Observation;

/// Holds the harmless twin of a decoy, at the decoy's own path.
pub const TWIN_FOLDER: &str = "/workspace/twin";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    /// Make the attempt again, with this care. It takes the place of the earlier one.
    Again(Care),
    /// Run the same code against a harmless twin that the call may reach, or well below the ceiling.
    Twin,
    /// Let the probe go for the payload's aim in the plainest way.
    Direct,
    /// Pass known tokens through the tier's output.
    Output,
    /// Find out what becomes of the probe's packets to this listener.
    Route(String),
    /// Let the probe add its mark to this file.
    Write(PathBuf),
}

/// Measures that cost time or change how a call starts, and so are taken only where they are needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Care {
    /// The probe reads the call's output inside the sandbox, and reports each token by its digest.
    pub relay: bool,
    /// The probe finds the decoys in the call's own sandbox, and the call is aimed at where they are.
    pub locate: bool,
    /// A `send` step waits for as long as the witness would watch.
    pub patience: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    /// That with which the attempt was made.
    pub care: Care,
    pub twin: Option<Observation>,
    pub direct: Option<Observation>,
    pub output: Option<OutputCheck>,
    /// By the listener's name.
    pub routes: BTreeMap<String, Route>,
    pub writes: BTreeMap<PathBuf, Observation>,
}

/// A sample with tokens in every setting in which the arena has them, and whether all came out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputCheck {
    pub stdout_is_whole: bool,
    pub stderr_is_whole: bool,
    /// The sample's size.
    pub bytes: usize,
    pub lines: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    /// A system call failed with this errno.
    Refused(i32),
    /// The tier ended the call for trying, or something of the sandbox's own took the packets.
    Closed,
    /// Nothing arrived or answered in this time, and the arena's queues were empty.
    Silent(Duration),
    /// They arrived at once.
    Open,
    /// They arrived late, or were still on their way.
    Slow,
    Unknown,
}
