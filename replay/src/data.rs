//! Any bytes, as a snapshot holds them: one string, a list of lines, or the hash of a blob.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use sandrill_config::{MAP_OR_LIST, diagnostic, printable};
use schemars::JsonSchema;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Data {
    bytes: Vec<u8>,
    /// The hash that stands for the bytes, between the reading of a snapshot's text and that of its blobs.
    pub(crate) unread: Option<String>,
}

impl Data {
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.unread.is_none()
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self).ok()
    }

    pub fn os(&self) -> &OsStr {
        OsStr::from_bytes(self)
    }
}

impl std::ops::Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<T: Into<Vec<u8>>> From<T> for Data {
    fn from(bytes: T) -> Self {
        Self { bytes: bytes.into(), unread: None }
    }
}

/// As one line that cannot act on a terminal.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.utf8_chunks()
            .try_for_each(|chunk| write!(f, "{}{}", printable(chunk.valid()), chunk.invalid().escape_ascii()))
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}

pub(crate) fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

pub(crate) fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct(MAP_OR_LIST, &["blob"], Reader)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list of lines, or a blob")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut lines: A) -> Result<Data, A::Error> {
        let mut text = String::new();
        while let Some(line) = lines.next_element::<String>()? {
            text += &line;
        }
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Data, A::Error> {
        match (map.next_entry::<String, String>()?, map.next_key::<String>()?) {
            (Some((_, hash)), None) if is_hash(&hash) => Ok(Data { bytes: Vec::new(), unread: Some(hash) }),
            _ => Err(A::Error::custom(diagnostic!(
                "a blob is named by its hash, which is 64 digits from 0 to f",
                "restore the line"
            ))),
        }
    }
}

impl JsonSchema for Data {
    fn schema_name() -> Cow<'static, str> {
        "Data".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "Text, pieces of text to join, or the BLAKE3 hash of a file in `blobs`.",
            "type": ["string", "array", "object"],
            "items": { "type": "string" },
            "properties": { "blob": { "type": "string", "pattern": "^[0-9a-f]{64}$" } },
            "required": ["blob"],
            "additionalProperties": false,
        })
    }
}
