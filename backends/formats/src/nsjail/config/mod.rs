//! Reads and writes nsjail configurations: protobuf text or JSON, templates of either, and a caller's flags.
//!
//! `lex` makes tokens and fills in placeholders, `parse` makes a tree of them, `legacy` brings old spellings up to
//! date, and `field` puts the tree into the types of `schema` and `network`. A protobuf crate would need the
//! placeholders filled beforehand, and so could neither tell them from syntax nor keep the user's line numbers.

mod field;
mod flags;
mod legacy;
mod lex;
mod network;
mod parse;
mod schema;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use field::{Message, Writer};
pub use flags::CAPABILITIES;
pub use network::*;
use parse::{Entry, Syntax, Value};
use sandrill_config::{Fault, Problem, diagnostic, foreign_format};
pub use schema::*;
use template::Template;

impl Config {
    /// Reads decoded `text`, filling its placeholders from `values`. `name` is the file's name in errors.
    pub fn read(name: &str, text: &str, values: &BTreeMap<String, String>) -> Result<Self, Problem> {
        let foreign = || foreign_format(name, text, "an nsjail configuration");
        Self::interpret(text, values)
            .map_err(|fault| foreign().unwrap_or_else(|| Problem::at(name, text, fault.line, fault.message)))
    }

    fn interpret(text: &str, values: &BTreeMap<String, String>) -> Result<Self, Fault> {
        if text.trim().is_empty() {
            return Err(Fault::at(1, diagnostic!("the file is empty", "check that it is the right one")));
        }
        let mut template = Template::new(values);
        let tokens = lex::tokens(text, &mut template)?;
        let unused = template.finish()?;
        let (syntax, mut entries) = parse::parse(tokens)?;
        legacy::upgrade(&mut entries, syntax)?;
        let mut config = Self::default();
        config.fill(&entries, 1, syntax)?;
        config.origin = Origin::new(&entries, syntax, unused);
        Ok(config)
    }

    /// The top-level fields that differ from nsjail's defaults, those that only flags can set included.
    pub fn changed_fields(&self) -> Vec<&'static str> {
        self.differences(&Self::default())
    }

    /// The line on which the file first gives a top-level field, unless a flag has since replaced its value.
    pub fn line_of(&self, field: &str) -> Option<usize> {
        self.lines_of(field).first().copied()
    }

    /// The line of each entry of a repeated top-level field. Entries that flags added come after these.
    pub fn lines_of(&self, field: &str) -> &[usize] {
        self.origin.lines.get(field).map_or(&[], Vec::as_slice)
    }

    /// The `seccomp_string` entries as the one Kafel text that nsjail compiles.
    pub fn seccomp_text(&self) -> String {
        self.seccomp_string.iter().flat_map(|entry| [entry, "\n"]).collect()
    }

    /// The file's line for a line of [`Self::seccomp_text`], both counted from 1.
    pub fn seccomp_line(&self, policy_line: usize) -> Option<usize> {
        let entries = self.seccomp_string.iter().zip(self.lines_of("seccomp_string"));
        entries.flat_map(|(entry, line)| entry.split('\n').map(|_| *line)).nth(policy_line.checked_sub(1)?)
    }

    /// The names of the given values that no placeholder asked for.
    pub fn unused_values(&self) -> &[String] {
        &self.origin.unused
    }

    /// Every mount in the order that nsjail makes them: `chroot_dir`, then `mount`, then the procfs of `mount_proc`.
    pub fn mounts(&self) -> Vec<Mount> {
        let folder = |dst: &str, rw| Mount { dst: dst.into(), rw, is_dir: Some(true), ..Mount::default() };
        let root = (!self.chroot_dir.is_empty()).then(|| Mount {
            src: self.chroot_dir.clone(),
            is_bind: true,
            ..folder("/", self.is_root_rw)
        });
        let proc = (self.mount_proc && !self.proc_path.is_empty())
            .then(|| Mount { fstype: "proc".into(), ..folder(&self.proc_path, self.is_proc_rw) });
        root.into_iter().chain(self.mount.iter().cloned()).chain(proc).collect()
    }

    /// Protobuf text with only what differs from the defaults, so that older releases of nsjail accept it too.
    ///
    /// What flags said about the root and procfs is written as mounts; [`Self::to_flags`] has the remainder.
    pub fn to_text(&self) -> String {
        let plain_proc = self.proc_path == PROC && !self.is_proc_rw;
        let mut file = Self { mount_proc: self.mount_proc && !plain_proc, ..self.clone() };
        file.mount = file.mounts();
        file.mount_proc = self.mount_proc && plain_proc;
        // nsjail refuses an empty file, which is what the defaults would otherwise come to.
        let mut writer = Writer::new("# Written by sandrill.\n");
        file.write_fields(&mut writer);
        writer.finish()
    }

    /// The flags that must follow `--config` for what no file can say. Usually there are none.
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        // Without a mount namespace nsjail skips the mounts and only changes the root.
        if !self.clone_newns && !self.chroot_dir.is_empty() {
            flags.push(format!("--chroot={}", self.chroot_dir));
        }
        if self.is_root_rw {
            flags.push("--rw".into());
        }
        if self.experimental_mnt != MountApi::Old {
            flags.push(format!("--experimental_mnt={}", self.experimental_mnt.name().to_lowercase()));
        }
        flags
    }
}

/// Where a configuration came from. It takes no part in equality.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    lines: BTreeMap<&'static str, Vec<usize>>,
    unused: Vec<String>,
}

impl Origin {
    fn new(entries: &[Entry], syntax: Syntax, unused: Vec<String>) -> Self {
        let mut lines: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in entries.iter().filter(|entry| !syntax.is_null(&entry.node)) {
            let Some(field) = Config::field_for(&entry.key, syntax) else { continue };
            let lines = lines.entry(field).or_default();
            match &entry.node.value {
                Value::List(items) => lines.extend(items.iter().map(|item| item.line)),
                Value::Text(_) => lines.push(entry.node.line),
                _ => lines.push(entry.line),
            }
        }
        Self { lines, unused }
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

/// A user's word, cut short and kept to one line so that it cannot be taken for the hint.
fn shown(word: &str) -> String {
    sandrill_config::printable(&word.chars().take(60).collect::<String>())
}
