//! `Policy`: what a built-in tier lets a call see, reach and use.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]

mod file;
pub mod layers;
mod limits;
mod network;
pub mod rego;
pub mod rules;
mod syscalls;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use file::{AbsolutePath, PolicyFile, RelativePath};
pub use limits::LimitsFile;
pub use network::{Destination, Endpoint, HostPattern, Hostname, Network, NetworkMode, Ports, is_public};
use sandrill_api::Limits;
use sandrill_api::messages::Messaging;
use sandrill_config::{Document, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
pub use syscalls::{ArgumentRule, Condition, Decision, Refusal, Syscalls};

use self::layers::Stack;
use self::rego::Rego;
use self::rules::Rules;

const DEFAULT: &str = include_str!("../policies/default.yaml");
const BROWSER: &str = include_str!("../policies/browser.yaml");
const MINIMAL: &str = include_str!("../policies/minimal.yaml");

/// A whole policy: the default, with files applied to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub filesystem: Filesystem,
    pub network: Network,
    pub environment: Environment,
    pub syscalls: Syscalls,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Rules::is_empty")]
    pub rules: Rules,
    #[serde(default, skip_serializing_if = "Rego::is_empty")]
    pub rego: Rego,
    #[serde(default, skip_serializing_if = "Messaging::is_empty")]
    pub messages: Messaging,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filesystem {
    /// What stands at each path of the sandbox.
    pub places: BTreeMap<PathBuf, Place>,
    pub workspace: Access,
    /// Of the sandbox's own `/proc`.
    #[serde(default, skip_serializing_if = "Access::is_read")]
    pub proc: Access,
    /// Paths in the workspace that a call may neither change nor leave behind.
    pub protect: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
            rules: Rules::default(),
            rego: Rego::default(),
            messages: Messaging::default(),
        };
        let mut stack = Stack::new(empty);
        let added = Document::parse("default", DEFAULT).and_then(|document| stack.add(vec![document], true));
        added.and_then(|()| stack.finish()).expect("the default policy is valid")
    }
}

impl Policy {
    /// True if it has rules, in YAML or in Rego.
    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty() || !self.rego.is_empty()
    }

    /// The text of a built-in policy.
    pub fn builtin(name: &str) -> Option<&'static str> {
        match name.to_ascii_lowercase().as_str() {
            "default" => Some(DEFAULT),
            "minimal" => Some(MINIMAL),
            "browser" => Some(BROWSER),
            _ => None,
        }
    }

    /// A built-in policy by its name, or a file or folder below `base`.
    pub fn load(source: &Path, base: &Path) -> Result<Self, Problem> {
        Self::layered(&[source.into()], base)
    }

    /// The first source is the platform's, and changes the default as it likes. Each later one can only tighten.
    pub fn layered(sources: &[PathBuf], base: &Path) -> Result<Self, Problem> {
        Self::default().with_layers(sources, base)
    }

    /// As [`Self::layered`], with this policy in place of the default.
    pub fn with_layers(self, sources: &[PathBuf], base: &Path) -> Result<Self, Problem> {
        Stack::open(self, sources, base)?.finish()
    }

    /// As the platform's file, which may widen it.
    pub fn apply(&mut self, document: &Document) -> Result<(), Problem> {
        let mut stack = Stack::new(self.clone());
        stack.push(vec![document.clone()])?;
        stack.finish().map(|policy| *self = policy)
    }
}

/// Deserialises a key that is present as `Some`, even when its value is empty.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
