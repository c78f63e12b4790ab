//! `Policy`: what a built-in tier lets a call see, reach and use.

mod file;
mod limits;
mod network;
mod syscalls;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use file::{AbsolutePath, PolicyFile, RelativePath};
pub use limits::{Limit, Limits, LimitsFile};
pub use network::{Destination, Endpoint, HostPattern, Hostname, Network, NetworkMode, Ports, is_public};
pub use syscalls::{ArgumentRule, Condition, Decision, Refusal, Syscalls};

use crate::document::{Document, Problem};

const DEFAULT: &str = include_str!("../../policies/default.yaml");
const BROWSER: &str = include_str!("../../policies/browser.yaml");
const MINIMAL: &str = include_str!("../../policies/minimal.yaml");

/// A whole policy: the default, with files applied to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Policy {
    pub filesystem: Filesystem,
    pub network: Network,
    pub environment: Environment,
    pub syscalls: Syscalls,
    pub limits: Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Filesystem {
    /// What stands at each path of the sandbox.
    pub places: BTreeMap<PathBuf, Place>,
    pub workspace: Access,
    /// Of the sandbox's own `/proc`.
    #[serde(skip_serializing_if = "Access::is_read")]
    pub proc: Access,
    /// Paths in the workspace that a call may neither change nor leave behind.
    pub protect: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A host path. One that the host lacks is left out unless it is `required`.
    Bind {
        source: PathBuf,
        access: Access,
        required: bool,
    },
    Tmpfs,
    Hidden,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Read,
    Write,
}

impl Access {
    fn is_read(&self) -> bool {
        *self == Self::Read
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Environment {
    /// Variables that are passed on from the launcher.
    pub keep: BTreeSet<String>,
    pub set: BTreeMap<String, String>,
}

impl Default for Policy {
    fn default() -> Self {
        let empty = Self {
            filesystem: Filesystem::default(),
            network: Network::default(),
            environment: Environment::default(),
            syscalls: Syscalls::default(),
            limits: Limits::default(),
        };
        empty.with_builtin(DEFAULT)
    }
}

impl Policy {
    /// The text of a built-in policy.
    pub fn builtin(name: &str) -> Option<&'static str> {
        match name.to_ascii_lowercase().as_str() {
            "default" => Some(DEFAULT),
            "minimal" => Some(MINIMAL),
            "browser" => Some(BROWSER),
            _ => None,
        }
    }

    fn with_builtin(mut self, text: &'static str) -> Self {
        let applied = Document::parse("built in", text).and_then(|document| self.apply(&document));
        applied.expect("the built-in policies are valid");
        // They name what any distribution may have.
        for place in self.filesystem.places.values_mut() {
            if let Place::Bind { required, .. } = place {
                *required = false;
            }
        }
        self
    }

    /// A built-in policy by its name, or a file below `base`.
    pub fn load(source: &Path, base: &Path) -> Result<Self, Problem> {
        Self::default().changed_by(source, base)
    }

    pub fn changed_by(mut self, source: &Path, base: &Path) -> Result<Self, Problem> {
        match Self::builtin(&source.to_string_lossy()) {
            Some(DEFAULT) => Ok(self),
            Some(text) => Ok(self.with_builtin(text)),
            None => self.apply(&Document::open(&base.join(source))?).map(|()| self),
        }
    }

    pub fn apply(&mut self, document: &Document) -> Result<(), Problem> {
        document.read::<PolicyFile>()?.apply(self, document)
    }
}
