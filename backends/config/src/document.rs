//! A file that has been parsed, and the version of its format.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::foreign::foreign_format;
use crate::json;
use crate::problem::{Fault, Problem};
use crate::text::read_text;
use crate::tree::{self, Node};
use crate::{Diagnostic, de, diagnostic};

/// A YAML or JSON file that has been parsed but not yet interpreted.
#[derive(Clone)]
pub struct Document {
    name: String,
    text: String,
    root: Node,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Self::parse(&path.display().to_string(), read_text(path)?)
    }

    pub fn parse(name: &str, text: impl Into<String>) -> Result<Self, Problem> {
        let text = text.into();
        let read = json::parse(&text).unwrap_or_else(|| tree::parse(&text));
        // Much that is not YAML can be read as one long text.
        let has_no_keys = !read.as_ref().is_ok_and(|root| root.text().is_none());
        if let Some(problem) = has_no_keys.then(|| foreign_format(name, &text, "YAML or JSON")).flatten() {
            return Err(problem);
        }
        match read {
            Ok(root) => Ok(Self { name: name.into(), text, root }),
            Err(fault) => Err(Problem::at(name, &text, fault.line, fault.message)),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// For the formats of other programs, whose keys are many and whose letter case counts.
    pub fn root(&self) -> &Node {
        &self.root
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let problem = |fault: Fault| Problem::at(&self.name, &self.text, fault.line, fault.message);
        // A newer file should be told so, not that its new keys are unknown.
        if let Some((_, version)) = self.root.child("version") {
            de::read::<Version>(version).map_err(problem)?;
        }
        de::read(&self.root).map_err(problem)
    }

    /// A problem with the value at `path` (keys and list indices), or with the nearest value above it.
    pub fn problem(&self, path: &[&str], message: Diagnostic) -> Problem {
        let (mut line, mut node) = (self.root.line, &self.root);
        for key in path {
            let Some(child) = node.child(key) else { break };
            (line, node) = child;
        }
        Problem::at(&self.name, &self.text, Some(line), message)
    }

    /// A problem on the first line that holds `needle`.
    pub fn problem_near(&self, needle: &str, message: Diagnostic) -> Problem {
        let line = self.text.lines().position(|line| line.contains(needle)).map_or(self.root.line, |index| index + 1);
        Problem::at(&self.name, &self.text, Some(line), message)
    }
}

/// The version of a file's format. A file without one is version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "u32")]
pub struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<u32> for Version {
    type Error = Diagnostic;

    fn try_from(version: u32) -> Result<Self, Diagnostic> {
        match version {
            1 => Ok(Self(1)),
            _ => Err(diagnostic!(
                "this file is in format version {version}",
                "this sandrill reads version 1; upgrade it"
            )),
        }
    }
}
