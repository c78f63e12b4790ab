//! Keeps of a file only the keys that are known to be about the sandbox. Whatever else it holds may be a credential.

use serde_json::{Map, Value};

pub(super) enum Shape {
    Flag,
    Count,
    /// A path, a host or a name.
    Text,
    /// A variable's name, or a pattern for some.
    Variable,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// These keys and no others.
    Table(&'static [(&'static str, Shape)]),
    /// Keys of the user's choice.
    Map(&'static Shape),
    /// The first whose type the value has.
    Either(&'static [Shape]),
}

/// A key whose value has the wrong type.
#[derive(Debug, thiserror::Error)]
#[error("`{key}` must be {expected}")]
pub(super) struct WrongType {
    key: String,
    expected: String,
}

/// True for a variable's name, or a pattern for names.
pub fn is_variable(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_*?".contains(c))
}

impl Shape {
    /// Adds to `left_out` the outermost keys that it drops. Neither they nor the error hold any value of the file's.
    pub fn sift(&self, value: &Value, key: &str, left_out: &mut Vec<String>) -> Result<Value, WrongType> {
        let below = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
        match (self, value) {
            _ if !self.takes(value) => Err(WrongType { key: key.into(), expected: self.describe() }),
            (Self::Either(shapes), _) => {
                shapes.iter().find(|shape| shape.takes(value)).unwrap_or(self).sift(value, key, left_out)
            }
            (Self::List(shape), Value::Array(items)) => {
                items.iter().map(|item| shape.sift(item, &format!("{key}[]"), left_out)).collect()
            }
            // Such a key may be a URL, so it is a value too.
            (Self::Map(shape), Value::Object(entries)) => (entries.iter())
                .map(|(name, value)| Ok((name.clone(), shape.sift(value, &below("*"), left_out)?)))
                .collect(),
            (Self::Table(known), Value::Object(entries)) => {
                let mut kept = Map::new();
                for (name, value) in entries {
                    let key = below(&name.chars().take(40).collect::<String>());
                    match known.iter().find(|(known, _)| known == name) {
                        Some((_, shape)) => _ = kept.insert(name.clone(), shape.sift(value, &key, left_out)?),
                        None if left_out.contains(&key) => {}
                        None => left_out.push(key),
                    }
                }
                Ok(kept.into())
            }
            _ => Ok(value.clone()),
        }
    }

    fn takes(&self, value: &Value) -> bool {
        let text = value.as_str();
        match self {
            Self::Flag => value.is_boolean(),
            Self::Count => value.as_u64().is_some_and(|count| count <= u32::MAX.into()),
            Self::Text => text.is_some_and(|text| !text.is_empty() && !text.contains(char::is_control)),
            Self::Variable => text.is_some_and(is_variable),
            Self::OneOf(words) => text.is_some_and(|text| words.contains(&text)),
            Self::List(_) => value.is_array(),
            Self::Table(_) | Self::Map(_) => value.is_object(),
            Self::Either(shapes) => shapes.iter().any(|shape| shape.takes(value)),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Flag => "true or false, without quotes".into(),
            Self::Count => "a whole number".into(),
            Self::Text => "one line of text".into(),
            Self::Variable => "the name of a variable".into(),
            Self::OneOf(words) => format!("one of \"{}\"", words.join("\", \"")),
            Self::List(_) => "a list in brackets".into(),
            Self::Table(_) | Self::Map(_) => "keys with values".into(),
            Self::Either(shapes) => shapes.iter().map(Self::describe).collect::<Vec<_>>().join(", or "),
        }
    }
}
