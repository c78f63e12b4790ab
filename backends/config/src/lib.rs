//! The one reader of files that users write.
//!
//! It takes text as editors really save it, matches our own keywords in any letter case, and gives every error a
//! file, a line and a hint. A message's first line says what is wrong; what follows is the hint.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others.
#![doc(hidden)]

mod de;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod tree;
mod units;

use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use text::{MAX_BYTES, decode, printable, read_text};
pub use tree::{Node, Value};
pub use units::{Bytes, Span};

/// A struct that is read under this name has a short form: what is not a map is handed to it as a list.
pub const MAP_OR_LIST: &str = "a map or a list";

/// A YAML (or JSON) file that has been parsed but not yet interpreted.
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
        match tree::parse(&text) {
            Ok(root) => Ok(Self { name: name.into(), text, root }),
            Err(fault) => Err(Problem::at(name, &text, fault.line, &fault.message)),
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
        let problem = |fault: Fault| Problem::at(&self.name, &self.text, fault.line, &fault.message);
        // A newer file should be told so, not that its new keys are unknown.
        if let Some((_, version)) = self.root.child("version") {
            de::read::<Version>(version).map_err(problem)?;
        }
        de::read(&self.root).map_err(problem)
    }

    /// A problem with the value at `path` (keys and list indices), or with the nearest value above it.
    pub fn problem(&self, path: &[&str], message: &str) -> Problem {
        let (mut line, mut node) = (self.root.line, &self.root);
        for key in path {
            let Some(child) = node.child(key) else { break };
            (line, node) = child;
        }
        Problem::at(&self.name, &self.text, Some(line), message)
    }

    /// A problem on the first line that holds `needle`.
    pub fn problem_near(&self, needle: &str, message: &str) -> Problem {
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
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self(1)),
            _ => Err(format!("this file is in format version {version}\nthis sandrill reads version 1; upgrade it")),
        }
    }
}

/// What is wrong with a user's file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub file: String,
    /// The line's number and its text.
    pub line: Option<(usize, String)>,
    pub message: String,
}

impl Problem {
    pub fn new(file: impl fmt::Display, message: impl Into<String>) -> Self {
        Self { file: file.to_string(), line: None, message: message.into() }
    }

    pub fn at(file: &str, text: &str, line: Option<usize>, message: &str) -> Self {
        let quote = |line: usize| text.lines().nth(line.saturating_sub(1)).unwrap_or("").chars().take(120).collect();
        Self { line: line.map(|line| (line, quote(line))), ..Self::new(file, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, hint) = self.message.rsplit_once('\n').unwrap_or((&self.message, ""));
        let (file, what) = (printable(&self.file), printable(what));
        match &self.line {
            Some((line, text)) if text.trim().is_empty() => write!(f, "{file}:{line}: {what}")?,
            Some((line, text)) => write!(f, "{file}:{line}: {what}\n  {line} | {}", printable(text))?,
            None => write!(f, "{file}: {what}")?,
        }
        if hint.is_empty() { Ok(()) } else { write!(f, "\n  hint: {}", printable(hint)) }
    }
}

/// A problem that does not know its file yet.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    line: Option<usize>,
    message: String,
}

impl Fault {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }
}

/// A keyword with its letter case and word separators taken out.
fn folded(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// The message for a word that is not one of `known`, with the nearest one as its hint.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(80).collect();
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |other: &str| {
        let (word, other) = (folded(&word), folded(other));
        let part = word.len() > 2 && other.len() > 2 && (other.contains(&word) || word.contains(&other));
        strsim::normalized_damerau_levenshtein(&word, &other).max(if part { 0.55 } else { 0.0 })
    };
    let nearest = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest {
        Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() <= 30 => format!("use one of: {}", known.join(", ")),
        Some(nearest) => format!("the nearest is `{nearest}`"),
        None => "none is defined".into(),
    };
    format!("unknown {what} `{word}`\n{hint}")
}
