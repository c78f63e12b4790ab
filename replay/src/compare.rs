//! What differs between what was recorded and what happened, down to the byte.

use std::collections::BTreeMap;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::{Change, Data, Effects, Exchange};

const MAX_LINES: usize = 40;
const MAX_WIDTH: usize = 160;
/// Of each side of a diff, from just before its first difference.
const WINDOW: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// What differs and where.
    pub what: String,
    /// The lines of a unified diff. Nothing in them can act on a terminal.
    pub diff: Vec<String>,
}

/// There is no difference only if the two are equal.
pub fn compare(old: &Effects, new: &Effects) -> Vec<Difference> {
    let mut found = Found::default();
    found.values("exit", &Data::from(&*old.exit), &Data::from(&*new.exit));
    found.lists("refusals", &old.refusals, &new.refusals);
    found.requests(&old.http, &new.http);
    found.content("stdout", &old.stdout, &new.stdout);
    found.content("stderr", &old.stderr, &new.stderr);
    let before = found.0.len();
    pair(&old.files, &new.files, |change| &change.path).into_iter().for_each(|(old, new)| found.file(old, new));
    if found.0.len() == before && old.files != new.files {
        found.add("the order of the files", []);
    }
    found.0
}

/// Those with one key, in their order.
fn pair<'a, T>(old: &'a [T], new: &'a [T], key: fn(&T) -> &Data) -> Vec<(Option<&'a T>, Option<&'a T>)> {
    let mut by_key: BTreeMap<&Data, [Vec<&T>; 2]> = BTreeMap::new();
    for (side, items) in [old, new].into_iter().enumerate() {
        items.iter().for_each(|item| by_key.entry(key(item)).or_default()[side].push(item));
    }
    let pairs = |[old, new]: [Vec<&'a T>; 2]| {
        (0..old.len().max(new.len())).map(move |index| (old.get(index).copied(), new.get(index).copied()))
    };
    by_key.into_values().flat_map(pairs).collect()
}

#[derive(Default)]
struct Found(Vec<Difference>);

impl Found {
    fn add(&mut self, what: impl Into<String>, diff: impl IntoIterator<Item = String>) {
        let mut diff: Vec<String> = diff.into_iter().take(MAX_LINES + 1).collect();
        diff.iter_mut().skip(MAX_LINES).for_each(|line| *line = "…".into());
        self.0.push(Difference { what: what.into(), diff });
    }

    fn values<T: PartialEq + std::fmt::Display>(&mut self, what: &str, old: &T, new: &T) {
        if old != new {
            self.add(what, [format!("-{old}"), format!("+{new}")]);
        }
    }

    fn lists(&mut self, what: &str, old: &[Data], new: &[Data]) {
        let line = |change: similar::Change<Data>| match change.tag() {
            ChangeTag::Equal => None,
            tag => Some(format!("{tag}{}", shown(&change.value(), 0))),
        };
        if old != new {
            let steps = similar::capture_diff_slices(similar::Algorithm::Myers, old, new);
            self.add(what, steps.iter().flat_map(|step| step.iter_changes(old, new)).filter_map(line));
        }
    }

    fn content(&mut self, what: &str, old: &Data, new: &Data) {
        if old == new {
            return;
        }
        let at = old.iter().zip(new.iter()).take_while(|(old, new)| old == new).count();
        let sizes =
            if old.len() == new.len() { String::new() } else { format!(" ({} bytes, was {})", new.len(), old.len()) };
        match [old, new].map(|data| data.text().filter(|text| !text.contains('\0'))) {
            [Some(old), Some(new)] => {
                let at = old.floor_char_boundary(at);
                let line = old[..at].rsplit('\n').next().unwrap_or_default();
                let (number, column) = (old[..at].matches('\n').count() + 1, line.chars().count() + 1);
                self.add(format!("{what}, line {number}, column {column}"), lines(old, new, at, number));
            }
            _ => {
                let hex = |sign: char, data: &Data| {
                    let bytes: String = data.iter().skip(at).take(16).map(|byte| format!(" {byte:02x}")).collect();
                    format!("{sign}{at:08x}{bytes}")
                };
                self.add(format!("{what}, byte {}{sizes}", at + 1), [hex('-', old), hex('+', new)]);
            }
        }
    }

    fn file(&mut self, old: Option<&Change>, new: Option<&Change>) {
        let Some(path) = old.or(new).map(|change| &change.path) else { return };
        let told = |change: Option<&Change>| match change {
            Some(Change { was, mode, content, .. }) => format!("{was}: {mode}, {} bytes", content.len()),
            None => "untouched".into(),
        };
        match (old, new) {
            (Some(old), Some(new)) if old.was == new.was => {
                self.values(&format!("mode of {path}"), &old.mode, &new.mode);
                let what = if old.mode.kind() == 'l' { "link" } else { "file" };
                self.content(&format!("{what} {path}"), &old.content, &new.content);
            }
            _ => self.values(&format!("file {path}"), &told(old), &told(new)),
        }
    }

    fn requests(&mut self, old: &[Exchange], new: &[Exchange]) {
        let (before, mut lone) = (self.0.len(), [Vec::new(), Vec::new()]);
        for pair in pair(old, new, |exchange| &exchange.request) {
            match pair {
                (Some(old), Some(new)) => self.exchange(old, new),
                (old, new) => lone.iter_mut().zip([old, new]).for_each(|(lone, one)| lone.extend(one)),
            }
        }
        let [mut missing, extra] = lone;
        for new in extra {
            // One that was answered took the place of a recorded one.
            match missing.iter().position(|old| new.response.is_some() && old.response == new.response) {
                Some(index) => self.exchange(missing.remove(index), new),
                None => self.add("a request that was not recorded", [format!("+{}", shown(&new.request, 0))]),
            }
        }
        missing
            .iter()
            .for_each(|old| self.add("a request that was not made", [format!("-{}", shown(&old.request, 0))]));
        if self.0.len() == before && old != new {
            self.add("the order of the requests", []);
        }
    }

    fn exchange(&mut self, old: &Exchange, new: &Exchange) {
        let name = shown(&old.request, 0);
        self.content("request", &old.request, &new.request);
        self.lists(&format!("headers of {name}"), &old.headers, &new.headers);
        self.content(&format!("body of {name}"), &old.body, &new.body);
        match (&old.response, &new.response) {
            (Some(old), Some(new)) => {
                self.values(&format!("status of the response to {name}"), &old.status, &new.status);
                self.lists(&format!("headers of the response to {name}"), &old.headers, &new.headers);
                self.content(&format!("response to {name}"), &old.body, &new.body);
            }
            (old, new) => self.values(&format!("whether {name} was answered"), &old.is_some(), &new.is_some()),
        }
    }
}

/// One line, cut to the part around this byte.
fn shown(line: &[u8], at: usize) -> String {
    let from = if at > MAX_WIDTH / 2 && line.len() > MAX_WIDTH { (at - MAX_WIDTH / 4).min(line.len()) } else { 0 };
    let (part, dots) = (&line[from..line.len().min(from + MAX_WIDTH)], |is_cut| if is_cut { "…" } else { "" });
    // A tab is told from spaces, and a space at the end from none.
    let pieces: Vec<String> = part.split(|byte| *byte == b'\t').map(|piece| Data::from(piece).to_string()).collect();
    let text = pieces.join("\\t");
    let text = text.strip_suffix(' ').map_or(text.clone(), |rest| format!("{rest}\\x20"));
    format!("{}{text}{}", dots(from > 0), dots(from + part.len() < line.len()))
}

/// A unified diff from just before the byte `at`, which is on the line `number`.
fn lines(old: &str, new: &str, at: usize, number: usize) -> Vec<String> {
    let mut starts = old[..at].rmatch_indices('\n').map(|(end, _)| end + 1).chain([0]);
    let column = at - starts.clone().next().unwrap_or(0);
    let (skipped, from) = starts.by_ref().take(3).enumerate().last().unwrap_or_default();
    let [old, new] = [old, new].map(|text| -> Vec<&str> {
        let end = text.ceil_char_boundary(at + WINDOW);
        let end = text[end..].find('\n').map_or(text.len(), |rest| end + rest + 1);
        text[from..end].split_inclusive('\n').collect()
    });
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(2) {
        lines.extend(group.first().map(|step| format!("@@ line {}", number - skipped + step.old_range().start)));
        for change in group.iter().flat_map(|step| diff.iter_changes(step)).take(MAX_LINES) {
            let (tag, line) = (change.tag(), change.value());
            lines.push(format!("{tag}{}", shown(line.strip_suffix('\n').unwrap_or(line).as_bytes(), column)));
            lines.extend(
                (tag != ChangeTag::Equal && !line.ends_with('\n')).then(|| "\\ no line break at the end".into()),
            );
        }
    }
    lines
}
