//! YAML as a tree that remembers its lines. Scalars stay text until a type asks for them, so `no` and `0755` are safe.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::problem::Fault;
use crate::spelling::folded;
use crate::{Diagnostic, diagnostic};

pub(super) const MAX_DEPTH: usize = 32;
/// Bounds what aliases can expand to: a unit for each value and for each 64 bytes of text.
const MAX_WEIGHT: usize = 200_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Nothing, or a bare word for it, which is kept in case text is wanted.
    Null(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Null(word) if !word.is_empty() => Some(word),
            _ => None,
        }
    }

    /// The value under a key or an index, and the line on which it is introduced.
    pub fn child(&self, key: &str) -> Option<(usize, &Self)> {
        match &self.value {
            Value::List(items) => items.get(key.parse::<usize>().ok()?).map(|item| (item.line, item)),
            Value::Map(entries) => entries
                .iter()
                .find(|(name, _)| name.text().is_some_and(|name| folded(name) == folded(key)))
                .map(|(name, value)| (name.line, value)),
            _ => None,
        }
    }

    /// Its weight and its depth.
    fn size(&self) -> (usize, usize) {
        let add = |(weight, depth): (usize, usize), node: &Self| {
            let size = node.size();
            (weight + size.0, depth.max(size.1 + 1))
        };
        match &self.value {
            Value::Null(_) => (1, 0),
            Value::Text(text) => (1 + text.len() / 64, 0),
            Value::List(items) => items.iter().fold((1, 0), add),
            Value::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).fold((1, 0), add),
        }
    }
}

/// YAML forbids tabs as indentation, yet editors write them. They are taken if their width does not matter.
pub(super) fn parse(text: &str) -> Result<Node, Fault> {
    let Some(first) = text.lines().position(|line| line.starts_with('\t') && !line.trim().is_empty()) else {
        return parse_spaces(text);
    };
    let with_width = |width: usize| {
        let widen = |line: &str| {
            let rest = line.trim_start_matches('\t');
            " ".repeat((line.len() - rest.len()) * width) + rest + "\n"
        };
        parse_spaces(&text.lines().map(widen).collect::<String>())
    };
    let readings = [2, 4, 8].map(with_width);
    let mut valid = readings.iter().flatten();
    match valid.next() {
        Some(tree) if valid.all(|other| same_but_for_indents(tree, other)) => Ok(tree.clone()),
        Some(_) => Err(Fault::at(
            first + 1,
            diagnostic!("what this file means depends on the width of a tab", "indent with spaces"),
        )),
        None => with_width(2),
    }
}

/// Whether two trees differ only in how deeply the lines of their scripts are indented.
fn same_but_for_indents(a: &Node, b: &Node) -> bool {
    match (&a.value, &b.value) {
        (Value::Text(a), Value::Text(b)) => a.lines().map(str::trim_start).eq(b.lines().map(str::trim_start)),
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_but_for_indents(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same_but_for_indents(&a.1, &b.1))
        }
        (a, b) => a == b,
    }
}

pub(super) fn too_deep(line: usize) -> Fault {
    Fault::at(line, diagnostic!("nested more deeply than the limit of {MAX_DEPTH}", "flatten it"))
}

/// A list or map that has not ended yet.
struct Open {
    line: usize,
    anchor: usize,
    items: Vec<Node>,
}

/// YAML wants the further lines of brackets and quotes indented past their key. Go's and Python's readers do not, and
/// people write to those. Such a line's indent means nothing, so it is moved to the right.
fn parse_spaces(text: &str) -> Result<Node, Fault> {
    /// Bounds the text that is parsed again.
    const MAX_WORK: usize = 32 << 20;
    let mut outdented = None;
    let first = match parse_strictly(text, &mut outdented) {
        Err(fault) if outdented.is_some() => fault,
        read => return read,
    };
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let (enough, mut work) = (1 + lines.iter().map(|line| indent(line)).max().unwrap_or(0), 0);
    while let Some(from) = outdented.take().filter(|_| work < MAX_WORK) {
        let Some(line) = lines.iter_mut().skip(from - 1).find(|line| indent(line) < enough) else { break };
        line.insert_str(0, &" ".repeat(enough));
        let text = lines.join("\n") + "\n";
        work += text.len();
        if let Ok(tree) = parse_strictly(&text, &mut outdented) {
            return Ok(tree);
        }
    }
    // A bracket that is never closed shows first here.
    Err(first)
}

/// If it fails for a line in brackets or quotes that is not indented enough, `outdented` is the first that it can be.
fn parse_strictly(text: &str, outdented: &mut Option<usize>) -> Result<Node, Fault> {
    let mut stack: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Node> = HashMap::new();
    let mut root: Option<Node> = None;
    let mut weight = 0;
    let last_line = text.lines().count().max(1);
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let hint =
                "check the indentation, and put quotes round a value that holds `: ` or starts with `{`, `*` or `@`";
            let line = error.marker().line().min(last_line);
            *outdented = match error.info() {
                "invalid indentation" | "invalid indentation in flow construct" => Some(line),
                "invalid indentation in quoted scalar" => Some(line + 1),
                _ => None,
            };
            Fault::at(line, Diagnostic::new(format!("not valid YAML: {}", error.info()), hint))
        })?;
        // The parser puts a value that is missing at the end on a line after the last.
        let line = span.start.line().min(last_line);

        let (node, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                if matches!(&*text, "" | "~" | "null" | "Null" | "NULL") =>
            {
                let word = if span.is_empty() { String::new() } else { text.into_owned() };
                (Node { line, value: Value::Null(word) }, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Node { line, value: Value::Text(text.into_owned()) }, anchor),
            Event::Alias(anchor) => {
                let node = anchors
                    .get(&anchor)
                    .ok_or_else(|| Fault::at(line, diagnostic!("this alias refers to itself", "remove it")))?;
                let (added, depth) = node.size();
                weight += added;
                if stack.len() + depth > MAX_DEPTH {
                    return Err(too_deep(line));
                }
                (node.clone(), 0)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                if stack.len() == MAX_DEPTH {
                    return Err(too_deep(line));
                }
                stack.push(Open { line, anchor, items: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = stack.pop() else { continue };
                let value = if event == Event::SequenceEnd { Value::List(open.items) } else { map(open.items) };
                (Node { line: open.line, value }, open.anchor)
            }
            _ => continue,
        };
        weight += 1;
        if anchor != 0 {
            weight += node.size().0;
            anchors.insert(anchor, node.clone());
        }
        if weight > MAX_WEIGHT {
            return Err(Fault::at(
                line,
                diagnostic!("holds more than the limit of {MAX_WEIGHT} values", "use fewer aliases"),
            ));
        }
        match stack.last_mut() {
            Some(open) => open.items.push(node),
            None if matches!(node.value, Value::Null(_)) => {}
            None if root.is_some() => {
                return Err(Fault::at(
                    node.line,
                    diagnostic!("a second document starts here", "put it in a file of its own"),
                ));
            }
            None => root = Some(node),
        }
    }
    Ok(root.unwrap_or(Node { line: 1, value: Value::Null(String::new()) }))
}

/// Pairs keys with values, and applies `<<` merges.
fn map(items: Vec<Node>) -> Value {
    let mut items = items.into_iter();
    let (mut entries, mut merged) = (Vec::new(), Vec::new());
    while let (Some(key), Some(mut value)) = (items.next(), items.next()) {
        if matches!(value.value, Value::Null(_)) {
            value.line = key.line;
        }
        match (key.text(), value.value) {
            (Some("<<"), Value::Map(more)) => merged.extend(more),
            (Some("<<"), Value::List(maps)) if maps.iter().all(|map| matches!(map.value, Value::Map(_))) => merged
                .extend(maps.into_iter().flat_map(|map| match map.value {
                    Value::Map(more) => more,
                    _ => Vec::new(),
                })),
            (_, other) => entries.push((key, Node { line: value.line, value: other })),
        }
    }
    // Of the maps that are merged, the first to have a key wins.
    let mut seen: std::collections::HashSet<String> =
        entries.iter().filter_map(|(key, _)| key.text().map(String::from)).collect();
    merged.retain(|(key, _)| key.text().is_none_or(|key| seen.insert(key.into())));
    entries.extend(merged);
    Value::Map(entries)
}
