//! A browser task as words: addresses, each of which is opened and read, and actions with their arguments.

use sandrill_api::{Action, Key};
use sandrill_config::{Diagnostic, diagnostic, unknown};

use crate::Data;

const VERBS: [&str; 7] = ["click", "type", "press", "expect", "upload", "download", "read"];

pub fn is_address(word: &[u8]) -> bool {
    [&b"http://"[..], b"https://"].iter().any(|scheme| word.to_ascii_lowercase().starts_with(scheme))
}

/// The task ends with a reading of the view. The error is a message, with its hint on a second line.
pub fn actions(words: &[Data]) -> Result<Vec<Action>, Diagnostic> {
    let (mut words, mut actions) = (words.iter().map(|word| String::from_utf8_lossy(word).into_owned()), Vec::new());
    while let Some(verb) = words.next() {
        let mut next =
            |what: &str| words.next().ok_or_else(|| diagnostic!("`{verb}` lacks {what}", "add it as one word"));
        let action = match &*verb.to_ascii_lowercase() {
            _ if is_address(verb.as_bytes()) => {
                actions.push(Action::Open(verb.clone()));
                Action::Read
            }
            _ if actions.is_empty() => {
                return Err(diagnostic!("a browser task starts with an address", "write it with http:// or https://"));
            }
            "click" => Action::Click(next("an element")?),
            "type" => Action::Type { into: next("a field")?, text: next("its text")? },
            "press" => Action::Press(match &*next("a key")?.to_ascii_lowercase() {
                "enter" => Key::Enter,
                "tab" => Key::Tab,
                "escape" => Key::Escape,
                key => return Err(unknown("key", key, ["enter", "tab", "escape"])),
            }),
            "expect" => Action::Expect(next("a text")?),
            "upload" => Action::Upload {
                into: next("a field")?,
                file: std::path::Path::new("/workspace").join(next("a file")?),
            },
            "download" => Action::Download(next("an element")?),
            "read" => Action::Read,
            _ => return Err(unknown("action", &verb, VERBS)),
        };
        actions.push(action);
    }
    if actions.last() != Some(&Action::Read) {
        actions.push(Action::Read);
    }
    Ok(actions)
}
