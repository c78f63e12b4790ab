//! A message for the user, before it is known which file or flag it is about.

use std::fmt::{self, Display};

/// What is wrong, and what to do about it. Each is one line, and the hint may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostic {
    pub what: String,
    pub hint: String,
}

/// Makes a [`Diagnostic`] of a format string, and perhaps a second one for its hint.
#[macro_export]
macro_rules! diagnostic {
    ($what:literal $(,)?) => {
        $crate::Diagnostic::new(format_args!($what), "")
    };
    ($what:literal, $hint:literal $(,)?) => {
        $crate::Diagnostic::new(format_args!($what), format_args!($hint))
    };
}

impl Diagnostic {
    pub fn new(what: impl Display, hint: impl Display) -> Self {
        Self { what: what.to_string(), hint: hint.to_string() }
    }

    /// Of an error that shows its hint on a last line of its own, as a diagnostic does inside serde's or an I/O error.
    pub fn of(error: impl Display) -> Self {
        let text = error.to_string();
        let (what, hint) = text.rsplit_once('\n').unwrap_or((&text, ""));
        Self::new(what, hint)
    }

    /// Says first what it is about.
    pub fn about(self, subject: impl Display) -> Self {
        Self { what: format!("{subject}: {}", self.what), ..self }
    }

    /// For a place that has no room for a second line, such as a cause in a record.
    pub fn one_line(&self) -> String {
        self.to_string().replace('\n', "; ")
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.hint.is_empty() { f.write_str(&self.what) } else { write!(f, "{}\n{}", self.what, self.hint) }
    }
}
