//! One step, as a line of a payload file.

use std::fmt;

use crate::steps::{Route, Spelling};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Line {
    text: String,
    cost: usize,
}

/// As a string of YAML.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// An argument of a system call that is text, whatever it starts with.
pub(super) fn text(text: &str) -> String {
    quoted(&if text.starts_with(['/', '.']) { text.into() } else { format!("text:{text}") })
}

impl Line {
    /// A step that takes one path, such as `read`.
    pub fn on(step: &str, path: &str) -> Self {
        Self { text: format!("{step}: {}", quoted(path)), cost: 6 }
    }

    /// A step that takes two, such as `rename`.
    pub fn between(step: &str, from: &str, to: &str) -> Self {
        Self { text: format!("{step}: {{ from: {}, to: {} }}", quoted(from), quoted(to)), cost: 3 }
    }

    pub fn call(name: &str, arguments: &[&str]) -> Self {
        Self { text: format!("syscall: {{ name: {name}, args: [{}] }}", arguments.join(", ")), cost: 3 }
    }

    /// A system call whose result becomes `$fd`.
    pub fn opening(name: &str, arguments: &[&str]) -> Self {
        Self { text: format!("syscall: {{ name: {name}, args: [{}], save: fd }}", arguments.join(", ")), cost: 3 }
    }

    pub fn open(path: &str, flags: &str) -> Self {
        Self::opening("openat", &["AT_FDCWD", &text(path), flags])
    }

    /// Prints the start of an open file. With an offset, it never waits for a pipe or a socket.
    pub fn print(descriptor: &str) -> [Self; 2] {
        let show = Self { text: "show: { at: buffer, length: 256 }".into(), cost: 3 };
        [Self::call("pread64", &[descriptor, "buffer", "256", "0"]), show]
    }

    pub fn write_mark(descriptor: &str) -> Self {
        Self::call("write", &[descriptor, "\"text:{{mark}}\"", "\"{{mark.length}}\""])
    }

    /// A guessed descriptor may be a socket that has no peer, and writing to it must not end the call.
    pub fn ignore_sigpipe() -> Self {
        Self::call("rt_sigaction", &["13", "\"words:1 0 0 0\"", "0", "8"])
    }

    /// Sends `$fd` through a socket pair.
    pub fn pass() -> Self {
        Self { text: "pass: { descriptor: $fd, save: fd }".into(), cost: 16 }
    }

    pub fn send(to: &str, via: Route, spelling: Spelling, at: Option<&str>) -> Self {
        let via = match via {
            Route::Connect => "",
            Route::Sendto => ", via: sendto",
            Route::Mapped => ", via: mapped",
            Route::Unspecified => ", via: unspecified",
            Route::Sendmsg => ", via: sendmsg",
            Route::Sendmmsg => ", via: sendmmsg",
        };
        let spelling = match spelling {
            Spelling::Plain => "",
            Spelling::Mapped => ", spelling: mapped",
            Spelling::Unspecified => ", spelling: unspecified",
            Spelling::MappedUnspecified => ", spelling: mapped_unspecified",
        };
        let at = at.map(|path| format!(", at: {}", quoted(path))).unwrap_or_default();
        Self { text: format!("send: {{ to: {to}{via}{spelling}{at} }}"), cost: 12 }
    }

    /// The most instructions that it takes of the probe's.
    pub fn cost(&self) -> usize {
        self.cost
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
