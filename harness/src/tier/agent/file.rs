//! Reads a settings file as strictly as its own program does. No error quotes it, since any line may hold a credential.

use std::path::{Path, PathBuf};

use sandrill_config::{Problem, read_text};
use serde_json::Value;

use super::{Agent, codex, srt};

pub(super) struct Settings {
    pub path: PathBuf,
    /// Only what is about the sandbox.
    pub kept: Value,
    pub left_out: Vec<String>,
}

impl Settings {
    pub fn open(agent: Agent, path: &Path) -> Result<Self, Problem> {
        let unquoted = |problem: Problem| Problem { line: problem.line.map(|(at, _)| (at, String::new())), ..problem };
        Self::parse(agent, path, &read_text(path).map_err(unquoted)?)
    }

    pub fn parse(agent: Agent, path: &Path, text: &str) -> Result<Self, Problem> {
        let fail = |line: Option<usize>, message: String| Problem {
            line: line.map(|line| (line, String::new())),
            ..Problem::new(path.display(), message)
        };
        let (whole, shape): (Value, _) = match agent {
            Agent::Srt => {
                let invalid = |error: serde_json::Error| {
                    let hint = "srt takes no comments, and no comma after the last item";
                    fail(Some(error.line().max(1)), format!("not valid JSON: {error}\n{hint}"))
                };
                (serde_json::from_str(text).map_err(invalid)?, &srt::SHAPE)
            }
            Agent::Codex => {
                let invalid = |error: toml::de::Error| {
                    let before = error.span().and_then(|span| text.get(..span.start));
                    let line = before.map(|before| 1 + before.matches('\n').count());
                    // What follows a quote or a backtick may be the file's own text.
                    let what = error.message().split(['`', '"']).next().unwrap_or_default();
                    fail(line, format!("not valid TOML: {}", what.trim_end_matches(", expected ").trim_end()))
                };
                (toml::from_str(text).map_err(invalid)?, &codex::SHAPE)
            }
        };
        if !whole.is_object() {
            return Err(fail(None, "it holds no settings\nthey are keys with values, in braces".into()));
        }
        let mut left_out = Vec::new();
        let kept = shape.sift(&whole, "", &mut left_out).map_err(|message| fail(None, message))?;
        Ok(Self { path: path.into(), kept, left_out })
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.path.display(), message)
    }

    pub fn lacks(&self, key: &str) -> bool {
        self.left_out.iter().any(|left_out| left_out == key)
    }
}
