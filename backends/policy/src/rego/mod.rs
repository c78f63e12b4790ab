//! Rules that are written in Rego, as plain data.
//!
//! `read` makes a layer of its files, once `tokens` has checked them. `interpreter` evaluates a layer for an `input`.
//! Nothing here bounds the time or memory of an evaluation, so that belongs in a process of its own.

mod input;
mod interpreter;
mod read;
mod tokens;

use std::collections::BTreeSet;
use std::path::Path;

pub use input::Input;
pub use interpreter::{Firing, Interpreter};
use sandrill_config::{Diagnostic, Problem, read_text};
use serde::{Deserialize, Serialize};

use crate::rules::{Action, CallKind};

/// The package whose `deny`, `allow` and `log` are asked.
const PACKAGE: &str = "data.sandrill";

/// The Rego of all layers, and what it is told about the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rego {
    pub layers: Vec<RegoLayer>,
    pub tier: Option<String>,
    pub tool: Option<String>,
}

/// The Rego files of one layer. They see each other, and nothing of another layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegoLayer {
    /// 0 is the platform's.
    pub index: usize,
    pub files: Vec<RegoFile>,
    /// One for each definition, so an id may come several times.
    pub rules: Vec<RegoRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegoFile {
    /// As the user gave it. It is left out of a digest, which must be the same in any folder.
    #[serde(skip)]
    pub path: String,
    name: String,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegoRule {
    pub id: String,
    pub action: Action,
    /// The calls for which it can fire.
    calls: BTreeSet<CallKind>,
    /// An index into its layer's files.
    file: usize,
    line: usize,
}

/// True if this file is read as Rego.
pub fn is_rego(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("rego"))
}

impl Rego {
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    pub fn rules(&self) -> impl Iterator<Item = &RegoRule> {
        self.layers.iter().flat_map(|layer| &layer.rules)
    }

    /// True if a hook needs to ask about calls of this kind.
    pub fn watches(&self, kind: CallKind) -> bool {
        self.layers.iter().any(|layer| layer.watches(kind))
    }
}

impl RegoLayer {
    pub fn watches(&self, kind: CallKind) -> bool {
        self.rules.iter().any(|rule| rule.calls.contains(&kind))
    }

    /// The file and the line of the first definition of this id that can fire for such a call.
    pub fn place_of(&self, id: &str, kind: CallKind) -> Option<String> {
        let rule = self.rules.iter().find(|rule| rule.id == id && rule.calls.contains(&kind))?;
        Some(format!("{}:{}", self.files[rule.file].path, rule.line))
    }

    pub(crate) fn problem(&self, rule: &RegoRule, message: Diagnostic) -> Problem {
        self.files[rule.file].problem(rule.line, message)
    }

    pub(crate) fn has_same_text_as(&self, other: &Self) -> bool {
        self.files.iter().map(|file| &file.text).eq(other.files.iter().map(|file| &file.text))
    }
}

impl RegoFile {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Ok(Self::new(path, read_text(path)?))
    }

    pub fn new(path: &Path, text: String) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Self { path: path.display().to_string(), name, text }
    }

    fn problem(&self, line: usize, message: Diagnostic) -> Problem {
        Problem::at(&self.path, &self.text, Some(line), message)
    }
}
