//! What varies from run to run: leaving it out, and finding a pattern that would.

use std::fmt;

use regex::bytes::{Captures, Regex, RegexBuilder};
use sandrill_config::{Diagnostic, diagnostic};
use serde::Deserialize;

use crate::{Data, Effects, Exchange, compare, credentials};

const MARK: &[u8] = b"[redacted]";
/// How much of a line, before what varies, a pattern holds.
const CONTEXT: usize = 24;
const MAX_OFFERS: usize = 12;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl std::str::FromStr for Pattern {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match RegexBuilder::new(text).multi_line(true).build() {
            Ok(regex) if regex.is_match(b"") => {
                Err(diagnostic!("this pattern matches empty text", "make it match what varies"))
            }
            Ok(regex) => Ok(Self(regex)),
            Err(error) => {
                let why = error.to_string();
                let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(diagnostic!(
                    "this is not a regular expression: {why}",
                    "put a backslash before a sign that means itself"
                ))
            }
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// What is left out of a call's effects before they are stored or compared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Redactions {
    pub patterns: Vec<Pattern>,
    pub ignored: Vec<Data>,
}

impl Redactions {
    pub fn of(snapshot: &crate::Snapshot) -> Self {
        Self { patterns: snapshot.redact.clone(), ignored: snapshot.ignore.clone() }
    }

    pub fn ignores(&self, path: &[u8]) -> bool {
        crate::tree::parents(path).chain([path]).any(|path| self.ignored.iter().any(|ignored| **ignored == *path))
    }

    fn text(&self, data: &mut Data) {
        for Pattern(regex) in &self.patterns {
            let replaced = regex.replace_all(data, |found: &Captures| {
                let whole = found.get_match();
                let part = found.get(1).unwrap_or(whole).range();
                let (before, after) = (..part.start - whole.start(), part.end - whole.start()..);
                [&whole.as_bytes()[before], MARK, &whole.as_bytes()[after]].concat()
            });
            if let std::borrow::Cow::Owned(replaced) = replaced {
                *data = replaced.into();
            }
        }
    }

    /// A response is the call's input, and stays as it is.
    pub fn exchange(&self, mut exchange: Exchange) -> Exchange {
        credentials::mask(&mut exchange);
        let Exchange { request, headers, body, .. } = &mut exchange;
        headers.iter_mut().chain([request, body]).for_each(|data| self.text(data));
        exchange
    }

    pub fn apply(&self, mut did: Effects) -> Effects {
        did.files.retain(|change| !self.ignores(&change.path));
        let files = did.files.iter_mut().flat_map(|change| [&mut change.path, &mut change.content]);
        [&mut did.stdout, &mut did.stderr]
            .into_iter()
            .chain(files)
            .chain(&mut did.refusals)
            .for_each(|data| self.text(data));
        did.http = did.http.into_iter().map(|exchange| self.exchange(exchange)).collect();
        did.files.sort();
        did.refusals.sort();
        did.refusals.dedup();
        did
    }

    /// More redactions, with which all these runs are alike, if some can be found.
    pub fn offer(&self, runs: &[Effects]) -> Option<Self> {
        [true, false].into_iter().find_map(|is_narrow| self.search(runs, is_narrow))
    }

    fn search(&self, runs: &[Effects], is_narrow: bool) -> Option<Self> {
        let mut all = self.clone();
        for _ in 0..=MAX_OFFERS {
            let runs: Vec<Effects> = runs.iter().map(|run| all.apply(run.clone())).collect();
            let Some(other) = runs.iter().find(|run| !compare(&runs[0], run).is_empty()) else {
                let (patterns, ignored) = (self.patterns.len(), self.ignored.len());
                return Some(Self {
                    patterns: all.patterns.split_off(patterns),
                    ignored: all.ignored.split_off(ignored),
                });
            };
            let (path, first, second) = first_variation(&runs[0], other)?;
            match pattern_for(first, second, is_narrow).filter(|pattern| !all.patterns.contains(pattern)) {
                Some(pattern) => all.patterns.push(pattern),
                None => all.ignored.push(path?.clone()),
            }
        }
        None
    }
}

/// The first two pieces that differ, with the path of the file whose content they are.
fn first_variation<'a>(a: &'a Effects, b: &'a Effects) -> Option<(Option<&'a Data>, &'a Data, &'a Data)> {
    let pieces = |did: &'a Effects| {
        let paths = did.files.iter().map(|change| &change.path);
        let http = did.http.iter().flat_map(|it| [&it.request].into_iter().chain(&it.headers).chain([&it.body]));
        let plain = http.chain([&did.stdout, &did.stderr]).chain(paths).chain(&did.refusals).map(|data| (None, data));
        plain.chain(did.files.iter().map(|change| (Some(&change.path), &change.content)))
    };
    pieces(a).zip(pieces(b)).find(|(a, b)| a.1 != b.1).map(|((path, a), (_, b))| (path, a, b))
}

/// For the first word that differs: what stands before it, and the kind of word that it is.
///
/// With `is_narrow` that reaches into the line above if its own has little, so that it matches in few other places.
fn pattern_for(a: &Data, b: &Data, is_narrow: bool) -> Option<Pattern> {
    let [a, b] = [a, b].map(|data| data.text().filter(|text| !text.contains('\0')));
    let (a, b, is_word) = (a?, b?, |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c));
    let at = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let start = a[..at].trim_end_matches(is_word).len();
    let ends = [a, b].map(|text| text.len() - text[at..].trim_start_matches(is_word).len());
    let number = a[start..at].trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').len() + start;
    let number = at - a[number..at].trim_start_matches('.').len();
    let stem = a[start..at].rfind(['.', '_', '-']).map_or(start, |end| start + end + 1);
    // Each with where it would begin, and what may follow it in the word: a unit, or a file's ending.
    let kinds = [
        (r"[0-9a-f]{8}-[0-9a-f-]{27}", start, 8),
        (r"[0-9][0-9.e-]*", number, 2),
        (r"[0-9A-Za-z_]+", stem, 8),
        (r"[0-9A-Za-z._+-]+", start, 0),
    ];
    kinds.into_iter().find_map(|(kind, from, most)| {
        let whole = Regex::new(&format!("^{kind}")).ok()?;
        let rests =
            [&a[from..ends[0]], &b[from..ends[1]]].map(|word| Some(&word[whole.find(word.as_bytes())?.end()..]));
        rests[0].filter(|rest| Some(*rest) == rests[1] && rest.len() <= most)?;
        let line = a[..from].rsplit('\n').next().unwrap_or_default();
        let (before, anchor, room) = match is_narrow {
            true if line.trim().len() < 3 => (&a[..from], r"\A", CONTEXT),
            true => (line, "^", CONTEXT),
            false => (line, "^", 3),
        };
        let context = &before[before.ceil_char_boundary(before.len().saturating_sub(room))..];
        format!("{}{}({kind})", if context == before { anchor } else { "" }, escape(context)).parse().ok()
    })
}

/// Unlike `regex::escape`, this leaves the signs alone that mean nothing outside a class, and can be printed.
fn escape(text: &str) -> String {
    let one = |c: char| match c {
        _ if r"\.+*?()|[]{}^$".contains(c) => format!("\\{c}"),
        ' '..='~' | '\n' => c.escape_default().filter(|part| c == '\n' || *part != '\\').collect(),
        _ => format!("\\x{{{:x}}}", u32::from(c)),
    };
    text.chars().map(one).collect()
}
