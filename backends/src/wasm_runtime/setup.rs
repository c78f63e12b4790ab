//! What the harness and the runtime's process say to each other.

use std::path::PathBuf;

use sandrill_api::Limit;
use sandrill_policy::{Access, Place, Policy};
use serde::{Deserialize, Serialize};

/// The runtime's socket follows its standard streams. Its first message brings the module's file, if that is open.
pub(crate) const SOCKET: i32 = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    /// Of the working directory.
    pub workspace: Access,
    /// What is opened for the module besides, each under its own name.
    pub folders: Vec<(PathBuf, Access)>,
    /// Mounts guard these and the hidden paths. They are here so that a refusal can name its rule.
    pub protected: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// For all memories and tables together.
    pub memory: Option<u64>,
    /// In milliseconds.
    pub cpu_time: Option<u64>,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    Confined,
    /// As `Confined`, with clocks and random bytes that repeat.
    Pinned,
    /// Paths lead wherever the kernel would take them. The last folder is `/`.
    Unconfined,
}

impl Setup {
    pub fn of(policy: &Policy, mode: Mode) -> Self {
        let (mut folders, mut hidden) = (Vec::new(), Vec::new());
        for (path, place) in &policy.filesystem.places {
            match place {
                Place::Bind { access, .. } => folders.push((path.clone(), *access)),
                Place::Tmpfs => folders.push((path.clone(), Access::Write)),
                Place::Hidden => hidden.push(path.clone()),
            }
        }
        let (workspace, protected) = (policy.filesystem.workspace, policy.filesystem.protect.iter().cloned().collect());
        let [memory, cpu_time] = [Limit::Memory, Limit::CpuTime].map(|limit| policy.limits.get(limit));
        Self { workspace, folders, protected, hidden, memory, cpu_time, mode }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// With the WASI call and its paths.
    Refused(Guard, String),
    /// Nothing of the module has run.
    NotStarted {
        module: String,
        why: String,
    },
    OutOfMemory,
    OutOfStack,
    Trapped(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Guard {
    /// The path leaves its folder, or the folder is read-only.
    Wasi,
    Protect,
    Hide,
}
