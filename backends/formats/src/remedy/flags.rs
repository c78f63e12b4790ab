//! Remedies in the command line of `docker run`.

use std::ops::Range;
use std::path::PathBuf;

use super::Editor;
use super::docker::{self, Options, add_tmpfs, key_of, short_mount, short_read_only};
use super::draft::Remedy;
use super::mounts::{Bind, Mounts, NewBind, TEMPORARY};
use super::need::Need;
use super::sources::Sources;
use crate::container::{is_switch, options_in};
use crate::edit::words;
use crate::paths::tidy;

const TARGET: [&str; 3] = ["target", "dst", "destination"];

pub(super) struct Flags<'a>(pub &'a Sources);

struct Flag {
    name: &'static str,
    value: String,
    words: Range<usize>,
    /// The switches that share its word, as in `-itv`.
    beside: Vec<&'static str>,
}

impl Flag {
    /// A variable's value may be a secret.
    fn shown(&self) -> String {
        match self.name {
            name if is_switch(name) && self.value == "true" => format!("--{name}"),
            "env" => format!("--env {}", self.value.split('=').next().unwrap_or_default()),
            name => format!("--{name} {}", self.value),
        }
    }
}

/// The flags, and the number of the word after them.
fn parse(line: &str) -> (Vec<Flag>, usize) {
    let words = Vec::from_iter(words::split(line).into_iter().map(|word| word.value));
    let start =
        words.iter().take_while(|word| !word.starts_with('-')).position(|word| word == "run" || word == "create");
    let (mut flags, mut at) = (Vec::new(), start.map_or(0, |run| run + 1));
    while let Some(Ok(mut found)) = words.get(at).filter(|word| word.starts_with('-')).map(|word| options_in(word)) {
        let Some((name, given)) = found.pop() else { break };
        let given = given.or(is_switch(name).then_some("true"));
        let end = (at + 1 + usize::from(given.is_none())).min(words.len());
        let beside = found.into_iter().map(|(name, _)| name).collect();
        flags.push(Flag { name, value: given.unwrap_or(&words[end - 1]).into(), words: at..end, beside });
        at = end;
    }
    (flags, at)
}

/// The words that begin a flag, and the image.
pub(super) fn starts(line: &str) -> Vec<usize> {
    let (flags, image) = parse(line);
    flags.iter().map(|flag| flag.words.start).chain([image]).collect()
}

/// The fields of `--mount`.
fn fields(row: &str) -> Vec<String> {
    let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(row.as_bytes()).into_records();
    rows.next().and_then(Result::ok).unwrap_or_default().iter().map(String::from).collect()
}

fn row(fields: &[String]) -> String {
    let field = |field: &String| {
        if field.contains([',', '"']) { format!("\"{}\"", field.replace('"', "\"\"")) } else { field.clone() }
    };
    Vec::from_iter(fields.iter().map(field)).join(",")
}

impl Flags<'_> {
    /// Puts the `new` flag in the place of the `old` one, or after the last.
    fn replace(&self, remedy: &mut Remedy, old: Option<&Flag>, new: Option<(&str, &str)>) {
        let mut written = Vec::from_iter(old.iter().flat_map(|old| &old.beside).map(|name| format!("--{name}")));
        let text = new.map(|(name, value)| match is_switch(name) {
            true => format!("--{name}"),
            false => format!("--{name} {}", words::quote(value, !self.0.is_literal)),
        });
        written.extend(text.clone());
        let end = parse(&remedy.text).1;
        remedy.points_at(None, old.map(Flag::shown));
        remedy.text = words::splice(&remedy.text, old.map_or(end..end, |old| old.words.clone()), &written.join(" "));
        remedy.steps.push(match (old.map(Flag::shown), text) {
            (Some(old), Some(new)) => format!("replace `{old}` with `{new}`"),
            (Some(old), None) => format!("remove `{old}`"),
            (None, new) => format!("add `{}`", new.unwrap_or_default()),
        });
    }
}

impl Options for Flags<'_> {
    fn values(&self, remedy: &Remedy, option: &str) -> Vec<String> {
        parse(&remedy.text).0.into_iter().filter(|flag| flag.name == option).map(|flag| flag.value).collect()
    }

    fn set(&self, remedy: &mut Remedy, option: &str, value: &str) {
        let old = parse(&remedy.text).0.into_iter().rfind(|flag| flag.name == option);
        if old.as_ref().is_none_or(|old| old.value != value) {
            self.replace(remedy, old.as_ref(), Some((option, value)));
        }
    }

    fn push(&self, remedy: &mut Remedy, option: &str, value: &str) {
        if !self.values(remedy, option).iter().any(|own| own.eq_ignore_ascii_case(value)) {
            self.replace(remedy, None, Some((option, value)));
        }
    }

    fn discard(&self, remedy: &mut Remedy, option: &str, unwanted: &dyn Fn(&str) -> bool) {
        while let Some(old) = parse(&remedy.text).0.iter().find(|flag| flag.name == option && unwanted(&flag.value)) {
            self.replace(remedy, Some(old), None);
        }
    }

    fn close_network(&self, remedy: &mut Remedy) {
        self.set(remedy, "network", "none");
        self.discard(remedy, "network", &|name| name != "none");
    }
}

impl Mounts for Flags<'_> {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind> {
        let bind = |(entry, flag): (usize, &Flag)| {
            let fields = if flag.name == "mount" { fields(&flag.value) } else { Vec::new() };
            let mut pairs = fields.iter().map(|field| field.split_once('=').unwrap_or((field, "true")));
            let value = |keys: &[&str]| pairs.clone().find(|(key, _)| keys.contains(key)).map(|(_, value)| value);
            let (source, target, is_writable) = match flag.name {
                "volume" => short_mount(&flag.value)?,
                _ => (
                    value(&["source", "src"])?,
                    value(&TARGET)?,
                    !pairs.any(|pair| matches!(pair, ("readonly" | "ro", "true" | "1"))),
                ),
            };
            Some(Bind {
                entry,
                source: source.into(),
                place: self.0.place(source),
                target: tidy(target),
                is_writable,
                is_optional: false,
            })
        };
        parse(&remedy.text).0.iter().enumerate().filter_map(bind).collect()
    }

    fn masks(&self, remedy: &Remedy) -> Vec<PathBuf> {
        let binds = self.binds(remedy);
        let others =
            parse(&remedy.text).0.into_iter().enumerate().filter(|(at, _)| binds.iter().all(|bind| bind.entry != *at));
        let target = |(_, flag): (usize, Flag)| match flag.name {
            "tmpfs" | "volume" => Some(tidy(key_of(&flag.value))),
            "mount" => fields(&flag.value)
                .iter()
                .filter_map(|field| field.split_once('='))
                .find(|(key, _)| TARGET.contains(key))
                .map(|(_, path)| tidy(path)),
            _ => None,
        };
        others.filter_map(target).collect()
    }

    fn working_folder(&self, remedy: &Remedy) -> Option<PathBuf> {
        self.values(remedy, "workdir").last().map(tidy)
    }

    fn remove(&self, remedy: &mut Remedy, bind: &Bind) {
        self.replace(remedy, Some(&parse(&remedy.text).0[bind.entry]), None);
        TEMPORARY[..2]
            .iter()
            .filter(|own| bind.target == tidy(own))
            .for_each(|own| add_tmpfs(self, remedy, own, self.0));
    }

    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind) {
        let old = &parse(&remedy.text).0[bind.entry];
        let new = if old.name == "volume" { short_read_only(&old.value) } else { format!("{},readonly", old.value) };
        self.replace(remedy, Some(old), Some((old.name, &new)));
    }

    /// `--mount` refuses a source that is missing, where `--volume` would make a folder of that name.
    fn add(&self, remedy: &mut Remedy, new: &NewBind, _: &Bind) {
        let source = new.source.strip_prefix('~').map_or(new.source.clone(), |rest| format!("$HOME{rest}"));
        let mut fields = vec!["type=bind".into(), format!("src={source}"), format!("dst={}", new.target)];
        fields.extend((!new.is_writable).then(|| "ro".into()));
        self.push(remedy, "mount", &row(&fields));
    }
}

impl Editor for Flags<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        docker::mend(self, remedy, need, self.0)
    }

    fn mounts(&self) -> Option<&dyn Mounts> {
        Some(self)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        let (flags, image) = parse(text);
        let is_free_text =
            |flag: &&Flag| ["label", "annotation", "entrypoint", "health-cmd", "log-opt"].contains(&flag.name);
        let image = words::split(text).into_iter().nth(image).map(|word| word.value);
        flags.iter().filter(|flag| !is_free_text(flag)).map(Flag::shown).chain(image).collect()
    }
}
