//! Edits YAML and JSON. A path starts with the number of a document, and goes on with keys and the numbers of items.
//!
//! Each result is read back, and is refused unless it differs in just the value that was meant. So an edit inside an
//! anchor that something else shares is never made.

use std::ops::Range;

use sandrill_config::{Document, Node};
use serde_json::{Value, json};

use super::layout::{self, Shape, Span};
pub use super::render::{block, flow};
use super::{cut, line_at, line_end, line_start};

#[derive(Clone, Debug)]
pub enum Change {
    Set(Value),
    /// Adds an item to a list, which it makes if need be.
    Push(Value),
    Remove,
}

fn documents(text: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut offset) = (Vec::from([Range::default()]), 0);
    for line in text.split_inclusive('\n') {
        if line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace)) {
            ranges.push(offset..offset);
        }
        offset += line.len();
        ranges.last_mut().into_iter().for_each(|last| last.end = offset);
    }
    ranges
}

/// The node, with each scalar as text.
pub fn value_of(node: &Node) -> Value {
    match &node.value {
        sandrill_config::Value::Null(_) => Value::Null,
        sandrill_config::Value::Text(text) => text.as_str().into(),
        sandrill_config::Value::List(items) => items.iter().map(value_of).collect(),
        sandrill_config::Value::Map(entries) => {
            entries.iter().map(|(key, value)| (key.text().unwrap_or_default(), value_of(value))).collect()
        }
    }
}

/// A list of the documents, with aliases and merges resolved and each scalar as text. A faulty document is null.
pub fn read(text: &str) -> Value {
    let one = |range: Range<usize>| Document::parse("", &text[range]).map_or(Value::Null, |it| value_of(it.root()));
    documents(text).into_iter().map(one).collect()
}

pub fn get<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value, |above, key| match key.parse::<usize>() {
        Ok(index) if above.is_array() => &above[index],
        _ => &above[key],
    })
}

fn map_scalars(value: &Value, change: fn(&Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| map_scalars(item, change)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key, map_scalars(value, change))).collect(),
        scalar => change(scalar),
    }
}

/// The value as [`read`] would give it.
pub fn as_read(value: &Value) -> Value {
    map_scalars(value, |it| if it.is_string() || it.is_null() { it.clone() } else { it.to_string().into() })
}

/// Makes numbers and truth values again of what [`read`] gave as text.
fn retyped(value: &Value) -> Value {
    map_scalars(value, |it| {
        let typed = it.as_str().and_then(|text| text.parse::<Value>().ok());
        typed.filter(|typed| typed.is_boolean() || typed.is_u64()).unwrap_or_else(|| it.clone())
    })
}

fn change_value(value: &mut Value, path: &[&str], change: &Change) -> Option<()> {
    match (path, change, value) {
        ([], Change::Set(new), value) => *value = new.clone(),
        ([], Change::Push(new), Value::Array(items)) => items.push(new.clone()),
        ([], Change::Push(new), value) => {
            *value = Some(value.take()).into_iter().filter(|it| !it.is_null()).chain([new.clone()]).collect()
        }
        ([key], Change::Remove, Value::Object(entries)) => _ = entries.remove(*key)?,
        ([key], Change::Remove, Value::Array(items)) => {
            _ = items.remove(key.parse().ok().filter(|at| *at < items.len())?)
        }
        ([key, rest @ ..], _, Value::Array(items)) => {
            change_value(items.get_mut(key.parse::<usize>().ok()?)?, rest, change)?
        }
        ([key, rest @ ..], _, value @ (Value::Object(_) | Value::Null)) => change_value(&mut value[key], rest, change)?,
        _ => return None,
    }
    Some(())
}

/// A child of a collection, by its place among `children`. In a map that is the place of its value.
#[derive(Clone, Copy)]
struct Child<'a> {
    children: &'a [Span],
    at: usize,
    is_map: bool,
    is_flow: bool,
}

impl<'a> Child<'a> {
    fn find(above: &'a Span, key: &str) -> Option<Self> {
        let Shape::Collection { is_map, is_flow, ref children } = above.shape else { return None };
        let is_key = |span: &Span| matches!(&span.shape, Shape::Scalar(own) if own == key);
        let at = if is_map { 2 * children.iter().step_by(2).position(is_key)? + 1 } else { key.parse().ok()? };
        (at < children.len()).then_some(Self { children, at, is_map, is_flow })
    }

    fn value(self) -> &'a Span {
        &self.children[self.at]
    }

    /// Where its key or its dash is.
    fn start(self, text: &str) -> usize {
        let own = self.children[self.at - usize::from(self.is_map)].range.start;
        if self.is_map || self.is_flow { own } else { dash_before(text, own) }
    }
}

fn dash_before(text: &str, item: usize) -> usize {
    let is_dash = |(at, _): &(usize, &str)| {
        text[at + 1..].starts_with(char::is_whitespace)
            && text[line_start(text, *at)..*at].chars().all(|c| " \t-".contains(c))
    };
    text[..item].rmatch_indices('-').find(is_dash).map_or(item, |(at, _)| at)
}

/// White space as wide as what stands before this byte on its line.
fn indent_at(text: &str, offset: usize) -> String {
    text[line_start(text, offset)..offset].chars().map(|c| if c == '\t' { c } else { ' ' }).collect()
}

/// The children that the path leads through, as far as the text itself has them.
fn follow<'a>(root: &'a Span, path: &[&str]) -> Vec<Child<'a>> {
    let step = |above: &mut &'a Span, key: &&str| Child::find(above, key).inspect(|child| *above = child.value());
    path.iter().scan(root, step).collect()
}

/// The line of the value at `path`, or of the nearest one above it.
pub fn line_of(text: &str, path: &[&str]) -> Option<usize> {
    let range = documents(text).get(path.first()?.parse::<usize>().ok()?)?.clone();
    let (own, root) = (&text[range.clone()], layout::parse(&text[range.clone()])?);
    Some(line_at(
        text,
        range.start + follow(&root, &path[1..]).last().map_or(root.range.start, |child| child.start(own)),
    ))
}

/// The changed text, if the change can be made with no other effect.
pub fn apply(text: &str, path: &[&str], change: &Change) -> Option<String> {
    let mut expected = retyped(&read(text));
    change_value(&mut expected, path, change)?;
    let range = documents(text).get(path.first()?.parse::<usize>().ok()?)?.clone();
    let own = &text[range.clone()];
    let edited = match layout::parse(own) {
        Some(root) => Editor { text: own, root: &root }.apply(&path[1..], change, get(&expected, &path[..1]))?,
        None => format!("{own}{}\n", block(get(&expected, &path[..1]), "").replace("\n  ", "\n")),
    };
    let whole = [&text[..range.start], &edited, &text[range.end..]].concat();
    (read(&whole) == as_read(&expected)).then_some(whole)
}

struct Editor<'a> {
    text: &'a str,
    root: &'a Span,
}

impl Editor<'_> {
    fn splice(&self, range: Range<usize>, new: &str) -> String {
        [&self.text[..range.start], new, &self.text[range.end..]].concat()
    }

    fn flow(&self, value: &Value) -> String {
        flow(value, self.text[self.root.range.start..].starts_with('{'))
    }

    /// `expected` is the whole document after the change. It supplies what an alias or a merge stands for.
    fn apply(&self, path: &[&str], change: &Change, expected: &Value) -> Option<String> {
        let found = follow(self.root, path);
        let (span, last) = (found.last().map_or(self.root, |child| child.value()), found.last().copied());
        let (here, rest) = path.split_at(found.len());
        Some(match (rest, change, &span.shape) {
            ([], Change::Remove, _) => match last? {
                only if only.children.len() > 1 + usize::from(only.is_map) => self.remove(only),
                _ => self.replace(*found.iter().nth_back(1)?, get(expected, &here[..here.len() - 1])),
            },
            ([], Change::Push(item), Shape::Collection { is_map: false, children, .. }) if !children.is_empty() => {
                self.append(span, None, item)?
            }
            ([key, ..], _, Shape::Collection { is_map: true, .. }) => {
                self.append(span, Some(key), &get(expected, here)[key])?
            }
            _ => self.replace(last?, get(expected, here)),
        })
    }

    /// The comments in a range, each on a line of its own.
    fn comments(&self, range: Range<usize>, indent: &str) -> String {
        let (scalars, mut kept, mut from) = (self.root.scalars(), String::new(), range.start);
        while let Some(at) = self.text[from.min(range.end)..range.end].find('#').map(|at| from + at) {
            from = scalars.iter().find(|scalar| scalar.contains(&at)).map_or_else(
                || {
                    kept += &format!("\n{indent}{}", &self.text[at..line_end(self.text, at)]);
                    line_end(self.text, at)
                },
                |scalar| scalar.end,
            );
        }
        kept
    }

    fn replace(&self, child: Child, value: &Value) -> String {
        let range = child.value().range.clone();
        if child.is_flow || !child.is_map {
            return self.splice(range, &self.flow(value));
        }
        let key_end = child.children[child.at - 1].range.end;
        let start = self.text[key_end..].find(':').map_or(range.start, |colon| key_end + colon + 1);
        let indent = indent_at(self.text, child.start(self.text));
        let new = block(value, &indent) + &self.comments(start..range.end.max(start), &indent);
        // A comment at the end of the line stays there.
        let rest = &self.text[range.end..line_end(self.text, range.end)];
        let (first, others) = new.split_at(line_end(&new, 0));
        self.splice(start..range.end.max(start) + rest.len(), &[first, rest, others].concat())
    }

    /// Adds an entry with this key, or else an item.
    fn append(&self, span: &Span, key: Option<&str>, value: &Value) -> Option<String> {
        let Shape::Collection { is_map, is_flow, ref children } = span.shape else { return None };
        let key = key.map(|key| self.flow(&key.into()) + ":");
        let inline = key.iter().fold(self.flow(value), |value, key| format!("{key} {value}"));
        let Some(at) = children.len().checked_sub(1) else {
            return Some(self.splice(span.range.start + 1..span.range.start + 1, &format!(" {inline} ")));
        };
        let last = Child { children, at, is_map, is_flow };
        let (start, end) = (last.start(self.text), last.value().range.end);
        let (indent, line_end) = (indent_at(self.text, start), line_end(self.text, end));
        let rest = &self.text[end..line_end];
        Some(match key {
            _ if is_flow && line_end >= span.range.end => self.splice(end..end, &format!(", {inline}")),
            _ if is_flow && rest.trim_start().starts_with(',') => {
                self.splice(line_end..line_end, &format!("\n{indent}{inline},"))
            }
            _ if is_flow => self.splice(end..line_end, &format!(",{rest}\n{indent}{inline}")),
            Some(key) => self.splice(line_end..line_end, &format!("\n{indent}{key}{}", block(value, &indent))),
            None => self.splice(line_end..line_end, &format!("\n{indent}- {inline}")),
        })
    }

    /// It has a sibling.
    fn remove(&self, child: Child) -> String {
        let (start, end, step) = (child.start(self.text), child.value().range.end, 1 + usize::from(child.is_map));
        let after = &self.text[end..];
        if child.is_flow && after.trim_start().starts_with(',') {
            return cut(self.text, start..end + after.len() - after.trim_start().len() + 1);
        } else if child.is_flow {
            let before = child.children[child.at.saturating_sub(step)].range.end;
            if self.text[before..start].trim() == "," {
                return self.splice(before..end, "");
            }
            let without = cut(self.text, start..end);
            return [&without[..before], &without[before..].replacen(',', "", 1)].concat();
        }
        let indent = indent_at(self.text, start);
        let end = line_end(self.text, end);
        match self.comments(start..end, &indent).trim_start() {
            // The first key of an item shares its line with the dash.
            "" if self.text[line_start(self.text, start)..start] != indent
                && child.at + step < child.children.len() =>
            {
                self.splice(start..Child { at: child.at + step, ..child }.start(self.text), "")
            }
            "" => cut(self.text, start..end),
            comments => self.splice(start..end, comments),
        }
    }
}

/// A line for each scalar, with its path. An item of a list is one line.
pub fn flatten(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(entries) if !entries.is_empty() => entries
            .iter()
            .flat_map(|(key, value)| {
                flatten(format!("{path}.{key}").strip_prefix('.').unwrap_or(&format!("{path}.{key}")), value)
            })
            .collect(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("{path}: {}", flow(&retyped(item), false))).collect()
        }
        Value::Null => Vec::new(),
        scalar => vec![format!("{path}: {}", flow(&retyped(&json!(scalar)), false))],
    }
}
