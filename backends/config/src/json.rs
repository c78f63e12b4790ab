//! JSON as a tree that remembers its lines. A YAML parser would refuse some of its escapes, such as that of an emoji.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::diagnostic;
use crate::problem::Fault;
use crate::tree::{MAX_DEPTH, Node, Value, too_deep};

/// There is no result if the text is not JSON.
pub(super) fn parse(text: &str) -> Option<Result<Node, Fault>> {
    let whole = serde_json::from_str(text).ok()?;
    let line_ends = text.match_indices('\n').map(|(_, end)| end.as_ptr()).collect();
    Some(Lines(line_ends).node(whole, 0))
}

/// Where in memory each line of the text ends. A raw value is a slice of that text.
struct Lines(Vec<*const u8>);

impl Lines {
    fn node(&self, raw: &RawValue, depth: usize) -> Result<Node, Fault> {
        let text = raw.get();
        let line = 1 + self.0.partition_point(|end| *end < text.as_ptr());
        // All else was checked when the whole was read.
        let half = |_| Fault::at(line, diagnostic!("this text holds half of a character", "remove the lone `\\ud…`"));
        let below = |raw| self.node(raw, depth + 1);
        let value = match text.as_bytes()[0] {
            b'[' | b'{' if depth == MAX_DEPTH => return Err(too_deep(line)),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(half)?;
                Value::List(items.into_iter().map(below).collect::<Result<_, _>>()?)
            }
            b'{' => {
                let entries = serde_json::Deserializer::from_str(text).deserialize_map(Entries).map_err(half)?;
                let entry = |(key, value)| Ok((below(key)?, below(value)?));
                Value::Map(entries.into_iter().map(entry).collect::<Result<_, Fault>>()?)
            }
            b'"' => Value::Text(serde_json::from_str(text).map_err(half)?),
            b'n' => Value::Null(text.into()),
            _ => Value::Text(text.into()),
        };
        Ok(Node { line, value })
    }
}

/// Reads an object's entries in their order, with any that is repeated.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
