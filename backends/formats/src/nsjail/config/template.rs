//! What counts as a placeholder, and the account of which were filled.

use std::collections::{BTreeMap, BTreeSet};

use sandrill_config::{Diagnostic, diagnostic};

use super::{Fault, shown};

/// A short file could otherwise repeat a long value until memory runs out.
const MAX_FILLED: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// `{NAME}`
    Single,
    /// `${NAME}`
    Dollar,
    /// `{{NAME}}` or `{{ NAME }}`
    Double,
}

pub(super) struct Placeholder<'t> {
    pub name: &'t str,
    pub form: Form,
    /// The number of bytes that it takes up.
    pub len: usize,
}

impl<'t> Placeholder<'t> {
    /// The placeholder that `text` starts with.
    pub fn starting(text: &'t [u8]) -> Option<Self> {
        let (form, open, close): (_, _, &[u8]) = match text {
            [b'$', b'{', ..] => (Form::Dollar, 2, b"}"),
            [b'{', b'{', ..] => (Form::Double, 2, b"}}"),
            [b'{', ..] => (Form::Single, 1, b"}"),
            _ => return None,
        };
        let double = form == Form::Double;
        let skip =
            |from: usize, wanted: &dyn Fn(u8) -> bool| from + text[from..].iter().take_while(|b| wanted(**b)).count();
        let padding = |byte| double && byte == b' ';
        let start = skip(open, &padding);
        let end = skip(start, &|byte| is_word(byte) || (double && byte == b'.'));
        let after = skip(end, &padding);
        let name = str::from_utf8(&text[start..end]).ok()?;
        let named = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        (named && text[after..].starts_with(close)).then_some(Self { name, form, len: after + close.len() })
    }

    /// Whether this is a placeholder in a string of field `key` that so far reads `before`.
    ///
    /// Some fields hold other languages, in which braces mean something of their own.
    pub fn reading(&self, key: &str, before: &[u8]) -> Reading {
        let capitals = !self.name.bytes().any(|byte| byte.is_ascii_lowercase());
        match (key, self.form) {
            ("seccomp_string" | "seccompString", Form::Single) => {
                // Kafel opens a block after an action or a system call, and spells system calls in lower case.
                let opens_block = before.trim_ascii_end().last().is_some_and(|byte| is_word(*byte) || *byte == b')');
                match (opens_block, capitals) {
                    (true, false) => Reading::Literal,
                    (false, true) => Reading::Required,
                    _ => Reading::IfGiven,
                }
            }
            ("envar", Form::Dollar) => Reading::IfGiven,
            // A script's `awk '{print}'` or `f"{name}"`.
            ("arg" | "src_content" | "srcContent" | "description", form) if form == Form::Dollar || !capitals => {
                Reading::IfGiven
            }
            _ => Reading::Required,
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Required,
    IfGiven,
    Literal,
}

#[derive(Clone)]
pub(super) struct Template<'v> {
    values: &'v BTreeMap<String, String>,
    used: BTreeSet<&'v str>,
    /// Each name that has no value, with the first line that needs it.
    unset: BTreeMap<String, usize>,
    filled: usize,
}

impl<'v> Template<'v> {
    pub fn new(values: &'v BTreeMap<String, String>) -> Self {
        Self { values, used: BTreeSet::new(), unset: BTreeMap::new(), filled: 0 }
    }

    /// The value to put in. A missing one is only noted, so that all can be reported together.
    pub fn value(&mut self, name: &str, reading: Reading, line: usize) -> Result<Option<&'v str>, Fault> {
        let Some((name, value)) = self.values.get_key_value(name).filter(|_| reading != Reading::Literal) else {
            if reading == Reading::Required {
                self.unset.entry(name.into()).or_insert(line);
            }
            return Ok(None);
        };
        self.used.insert(name);
        self.filled += value.len();
        if self.filled > MAX_FILLED {
            return Err(Fault::at(
                line,
                diagnostic!("the values put in come to more than the limit of 4 MiB", "give shorter ones"),
            ));
        }
        Ok(Some(value))
    }

    /// The names that were given and never used.
    pub fn finish(self) -> Result<Vec<String>, Fault> {
        let unused: Vec<_> = self.values.keys().filter(|name| !self.used.contains(name.as_str())).cloned().collect();
        let mut unset: Vec<_> = self.unset.iter().map(|(name, line)| (*line, name)).collect();
        unset.sort();
        let Some(&(line, first)) = unset.first() else { return Ok(unused) };
        let names: Vec<_> = unset.iter().map(|(line, name)| format!("{} (line {line})", shown(name))).collect();
        let mut message = Diagnostic::new(
            format!("this template has no value for {}", names.join(", ")),
            format!("give each one with --set KEY=VALUE, as in --set {}=...; a block may be empty", shown(first)),
        );
        if !unused.is_empty() {
            message.hint += &format!(" (given but not in the file: {})", shown(&unused.join(", ")));
        }
        Err(Fault::at(line, message))
    }
}
