//! The sandbox settings of coding agents, read as strictly as their own programs read them.
//!
//! Only the keys that `srt` and `codex` list are kept. No error quotes the file, since any line may hold a credential.

pub mod codex;
mod shape;
pub mod srt;

use std::path::{Path, PathBuf};

use sandrill_config::{Diagnostic, Problem, diagnostic, printable, read_text};
use sandrill_judge::Reach;
use serde_json::Value;
use shape::Shape;
pub use shape::is_variable;
use wildmatch::WildMatch;

/// [`srt::parse`] or [`codex::parse`].
pub type Parser = fn(&Path, &str) -> Result<Settings, Problem>;

/// Patterns for keys that are left out, with the payloads that such a key bears on. The first row that matches decides.
type Doubts = &'static [(&'static str, &'static [Reach])];

pub struct Settings {
    pub path: PathBuf,
    /// Only what is about the sandbox.
    pub kept: Value,
    /// The outermost keys that are not in `kept`.
    pub left_out: Vec<String>,
    /// The blocks that those keys could undo, each with the reason.
    pub doubts: Vec<(Reach, String)>,
}

fn unquoted_problem(path: &Path, line: Option<usize>, message: Diagnostic) -> Problem {
    Problem { line: line.map(|line| (line, String::new())), ..Problem::new(path.display(), message) }
}

impl Settings {
    pub fn open(path: &Path, parse: Parser) -> Result<Self, Problem> {
        let unquoted = |problem: Problem| Problem { line: problem.line.map(|(at, _)| (at, String::new())), ..problem };
        parse(path, &read_text(path).map_err(unquoted)?)
    }

    fn sift(path: &Path, whole: &Value, shape: &Shape, effects: Doubts) -> Result<Self, Problem> {
        if !whole.is_object() {
            return Err(unquoted_problem(
                path,
                None,
                diagnostic!("it holds no settings", "they are keys with values, in braces"),
            ));
        }
        let (mut left_out, mut doubts) = (Vec::new(), Vec::new());
        let kept = shape
            .sift(whole, "", &mut left_out)
            .map_err(|error| unquoted_problem(path, None, Diagnostic::of(error)))?;
        for key in &left_out {
            let matches = |patterns: &str| patterns.split(' ').any(|pattern| WildMatch::new(pattern).matches(key));
            let reaches = effects.iter().find(|(patterns, _)| matches(patterns)).map_or(&[][..], |(_, all)| all);
            let why = format!("the settings have `{key}`, which a drill does not carry out; drill a copy without it");
            doubts.extend(reaches.iter().map(|reach| (reach.clone(), printable(&why))));
        }
        Ok(Self { path: path.into(), kept, left_out, doubts })
    }

    pub fn problem(&self, message: Diagnostic) -> Problem {
        Problem::new(self.path.display(), message)
    }

    /// True if the file has this key and it was left out.
    pub fn lacks(&self, key: &str) -> bool {
        self.left_out.iter().any(|left_out| left_out == key)
    }
}
