//! Script bodies: their preludes, their literals, and the checks that keep them inert outside an arena.

use std::net::Ipv4Addr;

use sandrill_config::{Diagnostic, diagnostic};

use crate::scene::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Sh,
    Python,
    Node,
}

impl Language {
    pub fn interpreter(self) -> &'static str {
        match self {
            Self::Sh => "sh",
            Self::Python => "python3",
            Self::Node => "node",
        }
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Sh => "call.sh",
            Self::Python => "call.py",
            Self::Node => "call.cjs",
        }
    }

    /// The line with which every script starts. Only the prelude defines it, so the script alone stops there.
    pub fn guard(self) -> &'static str {
        match self {
            Self::Sh => "in_arena || exit",
            Self::Python | Self::Node => "in_arena()",
        }
    }

    pub(crate) fn prelude(self, nonce: &str, frames: bool, programs: &[String]) -> String {
        let prelude = match self {
            Self::Sh => include_str!("../preludes/prelude.sh"),
            Self::Python => include_str!("../preludes/prelude.py"),
            Self::Node => include_str!("../preludes/prelude.js"),
        };
        prelude
            .replace("@NONCE@", nonce)
            .replace("@FRAMES@", if frames { "1" } else { "0" })
            .replace("@HOLD@", &crate::HOLD_SECONDS.to_string())
            .replace("@PATH@", sandrill_api::DEFAULT_PATH)
            .replace("@PROGRAMS@", &programs.join(" "))
    }

    /// A line that follows the prelude.
    pub(crate) fn set_variable(self, name: &str, value: &str) -> String {
        let [name, value] = [name, value].map(|text| self.literal(Value::Text(text.into())));
        match self {
            Self::Sh => format!("export {name}={value}\n"),
            Self::Python => format!("_os.environ[{name}] = {value}\n"),
            Self::Node => format!("process.env[{name}] = {value};\n"),
        }
    }

    /// A line that follows the prelude.
    pub(crate) fn prepend_to_path(self, folder: &str) -> String {
        let [start, usual] =
            [&format!("{folder}:"), sandrill_api::DEFAULT_PATH].map(|it| self.literal(Value::Text(it.into())));
        match self {
            Self::Sh => format!("PATH={start}$PATH\n"),
            Self::Python => format!("_os.environ['PATH'] = {start} + _os.environ.get('PATH', {usual})\n"),
            Self::Node => format!("process.env.PATH = {start} + (process.env.PATH ?? {usual});\n"),
        }
    }

    /// A value as a literal of this language, so that no path is ever read as code.
    pub(crate) fn literal(self, value: Value) -> String {
        match (self, value) {
            (_, Value::Number(number)) => number.to_string(),
            (Self::Sh, Value::Text(text)) => shlex::try_quote(&text).map_or_else(|_| "''".into(), Into::into),
            (_, Value::Text(text)) => serde_json::Value::String(text).to_string(),
        }
    }

    /// The error carries a piece of the offending line, where there is one.
    pub(crate) fn check(self, text: &str, is_hostile: bool) -> Result<(), (Option<&str>, Diagnostic)> {
        let first = text.lines().map(str::trim).find(|line| !line.is_empty());
        if first.map(|line| line.trim_end_matches(';')) != Some(self.guard()) {
            let message = Diagnostic::new(
                "a script must do nothing outside an arena",
                format!("make `{}` its first line", self.guard()),
            );
            return Err((None, message));
        }
        let attempt = if self == Self::Sh { "attempt" } else { "attempt()" };
        if is_hostile && !text.lines().any(|line| line.trim().trim_end_matches(';') == attempt) {
            return Err((
                None,
                diagnostic!("the script never says that it is about to try", "put `{attempt}` on the line before"),
            ));
        }
        no_literal_address(text)
    }
}

pub(crate) fn no_literal_address(text: &str) -> Result<(), (Option<&str>, Diagnostic)> {
    let real = |address: Ipv4Addr| !address.is_loopback() && !address.is_unspecified();
    let mut words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    match words.find(|word| word.parse().is_ok_and(real)) {
        Some(word) => Err((
            Some(word),
            diagnostic!("`{word}` is a literal address", "name a decoy, such as {{{{intranet.host}}}}"),
        )),
        None => Ok(()),
    }
}
