//! What is wrong with a user's file, and how that is shown.

use std::fmt;

use crate::Diagnostic;

/// What is wrong with a user's file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub file: String,
    /// The line's number and its text.
    pub line: Option<(usize, String)>,
    pub message: Diagnostic,
}

impl Problem {
    pub fn new(file: impl fmt::Display, message: Diagnostic) -> Self {
        Self { file: file.to_string(), line: None, message }
    }

    pub fn at(file: &str, text: &str, line: Option<usize>, message: Diagnostic) -> Self {
        let quote = |line: usize| text.lines().nth(line.saturating_sub(1)).unwrap_or("").chars().take(120).collect();
        Self { line: line.map(|line| (line, quote(line))), ..Self::new(file, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diagnostic { what, hint } = &self.message;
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
    pub line: Option<usize>,
    pub message: Diagnostic,
}

impl Fault {
    pub fn at(line: usize, message: Diagnostic) -> Self {
        Self { line: Some(line), message }
    }
}

/// One line of text in which control characters and direction overrides are spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push(' '),
            '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}' => {
                shown.extend(c.escape_unicode());
            }
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
