//! A command line in a settings file.

use std::borrow::Cow;
use std::ffi::OsString;

use sandrill_config::{Diagnostic, diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

/// A command line: a list of words, or one line that is split as a shell would split it. No shell ever sees it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Words(pub Vec<OsString>);

impl TryFrom<Vec<String>> for Words {
    type Error = Diagnostic;

    fn try_from(list: Vec<String>) -> Result<Self, Diagnostic> {
        let words = match &list[..] {
            // By itself, shlex makes an empty word of a line that is continued.
            [line] => shlex::split(&line.replace(" \\\n", " "))
                .ok_or(diagnostic!("a quote is not closed", "close it, or write the command as a list of words"))?,
            _ => list,
        };
        if words.is_empty() {
            return Err(diagnostic!("the command is empty", "give a program and its arguments"));
        }
        Ok(Self(words.into_iter().map(Into::into).collect()))
    }
}

impl JsonSchema for Words {
    fn schema_name() -> Cow<'static, str> {
        "Words".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "array"], "items": { "type": ["string", "number"] } })
    }
}
