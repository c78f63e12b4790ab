//! From a call's arguments to what is run. A value is always whole words, standard input or one part of an address.

use std::collections::BTreeSet;

use sandrill_config::{Diagnostic, diagnostic, unknown};
use sandrill_replay::task::is_address;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ToolSpec;

/// A notebook's argument.
pub const CODE: &str = "code";

/// What one call runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Command { argv: Vec<String>, stdin: String },
    Page(String),
    Cell(String),
}

pub enum Template {
    Command { words: Vec<Word>, stdin: Word },
    Page(Vec<Word>),
    Cell,
}

/// A fixed text, and then perhaps an argument.
pub struct Word {
    text: String,
    argument: Option<String>,
}

/// With the tool's key that is at fault.
type Fault = (&'static str, Diagnostic);

/// Only the name of an argument is a placeholder, so that a script's own braces need no escape.
fn split(mut text: &str, names: &BTreeSet<&str>) -> Result<Vec<Word>, Diagnostic> {
    let alone = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let is_name = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if let Some(name) = alone.filter(is_name).filter(|name| !names.contains(name)) {
        return Err(unknown("argument", name, names.iter().copied()));
    }
    let mut parts = Vec::new();
    while let Some((at, name)) = names.iter().filter_map(|name| Some((text.find(&format!("{{{name}}}"))?, name))).min()
    {
        parts.push(Word { text: text[..at].into(), argument: Some((*name).into()) });
        text = &text[at + name.len() + 2..];
    }
    parts.extend((!text.is_empty() || parts.is_empty()).then(|| Word { text: text.into(), argument: None }));
    Ok(parts)
}

/// Inside a longer word a value could be read as code, by a shell or by any other interpreter.
fn whole(text: &str, names: &BTreeSet<&str>) -> Result<Word, Diagnostic> {
    let is_option = |text: &str| {
        let name = text.strip_prefix("--").and_then(|rest| rest.strip_suffix('='));
        name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)))
    };
    match <[Word; 1]>::try_from(split(text, names)?) {
        Ok([word]) if word.argument.is_none() || word.text.is_empty() || is_option(&word.text) => Ok(word),
        _ => Err(diagnostic!(
            "`{text:.80}` has an argument inside a longer text, where it could be read as code",
            "pass it as a word of its own, as in [sh, -c, 'echo \"$1\"', sh, '{{name}}']"
        )),
    }
}

fn address(text: &str, names: &BTreeSet<&str>) -> Result<Vec<Word>, Diagnostic> {
    let parts = split(text, names)?;
    let first = &parts[0];
    let is_past_host = first.text.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
    match (&first.argument, parts.len()) {
        (Some(_), 1) if first.text.is_empty() => Ok(parts),
        (argument, _) if is_address(first.text.as_bytes()) && (argument.is_none() || is_past_host) => Ok(parts),
        _ => Err(Diagnostic::new(
            "this is not a page's address",
            "write '{url}', or an address such as 'https://example.com/?q={words}'",
        )),
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn percent_encoded(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

impl Word {
    fn value<'a>(&self, arguments: &'a Map<String, Value>) -> Option<&'a Value> {
        arguments.get(self.argument.as_ref()?).filter(|value| !value.is_null())
    }

    /// A list gives a word for each item, and an argument that is left out gives none.
    fn words(&self, arguments: &Map<String, Value>) -> Vec<String> {
        let with = |value: &Value| format!("{}{}", self.text, text_of(value));
        match (&self.argument, self.value(arguments)) {
            (None, _) => vec![self.text.clone()],
            (_, Some(Value::Array(items))) => items.iter().map(with).collect(),
            (_, value) => value.into_iter().map(with).collect(),
        }
    }

    fn filled(&self, arguments: &Map<String, Value>, encode: fn(&str) -> String) -> String {
        format!("{}{}", self.text, self.value(arguments).map(|value| encode(&text_of(value))).unwrap_or_default())
    }
}

impl Template {
    pub fn new(spec: &ToolSpec) -> Result<Self, Fault> {
        let names: BTreeSet<&str> = spec.arguments.properties.keys().map(String::as_str).collect();
        let template = match (&spec.command, &spec.page, spec.notebook) {
            (Some(command), None, None) => {
                let words = command.0.iter().map(|word| whole(&word.to_string_lossy(), &names));
                let words: Vec<Word> = words.collect::<Result<_, _>>().map_err(|message| ("command", message))?;
                if words[0].argument.is_some() {
                    return Err((
                        "command",
                        Diagnostic::new("the program is an argument", "name it, as in [sh, -c, '{script}']"),
                    ));
                }
                let stdin = whole(spec.stdin.as_deref().unwrap_or(""), &names).map_err(|message| ("stdin", message))?;
                Self::Command { words, stdin }
            }
            (None, ..) if spec.stdin.is_some() => {
                return Err(("stdin", diagnostic!("only a command has one", "remove `stdin`")));
            }
            (None, Some(page), None) => Self::Page(address(page.trim(), &names).map_err(|message| ("page", message))?),
            (None, None, Some(_)) => Self::Cell,
            _ => {
                return Err((
                    "",
                    diagnostic!("a tool has one of `command`, `page` and `notebook`", "give exactly one"),
                ));
            }
        };
        let used: Vec<&str> = match &template {
            Self::Command { words, stdin } => {
                words.iter().chain([stdin]).flat_map(|it| it.argument.as_deref()).collect()
            }
            Self::Page(parts) => parts.iter().flat_map(|part| part.argument.as_deref()).collect(),
            Self::Cell => vec![CODE],
        };
        match names.iter().find(|name| !used.contains(name)) {
            Some(name) => Err((
                "arguments",
                diagnostic!("nothing uses the argument `{name}`", "write '{{{name}}}' where it goes"),
            )),
            None => Ok(template),
        }
    }

    /// The arguments have been checked against the tool's schema.
    pub fn fill(&self, arguments: &Map<String, Value>) -> Result<Job, Diagnostic> {
        match self {
            Self::Command { words, stdin } => {
                let argv: Vec<String> = words.iter().flat_map(|word| word.words(arguments)).collect();
                if argv.iter().any(|word| word.contains('\0')) {
                    return Err(diagnostic!("an argument holds a NUL, which no word of a command can"));
                }
                Ok(Job::Command { argv, stdin: stdin.filled(arguments, str::to_owned) })
            }
            Self::Page(parts) => {
                let encode = if parts[0].text.is_empty() { str::to_owned } else { percent_encoded };
                // A browser takes these for steps in the path, however they are encoded.
                if parts.iter().filter_map(|part| part.value(arguments)).any(|value| value == "." || value == "..") {
                    return Err(diagnostic!("a part of an address cannot be `.` or `..`"));
                }
                let address: String = parts.iter().map(|part| part.filled(arguments, encode)).collect();
                is_address(address.as_bytes())
                    .then_some(Job::Page(address))
                    .ok_or_else(|| diagnostic!("an address starts with http:// or https://"))
            }
            Self::Cell => Ok(Job::Cell(arguments.get(CODE).map(text_of).unwrap_or_default())),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sandrill_config::Document;
    use serde_json::json;

    use super::*;

    fn template(body: &str) -> Result<Template, Fault> {
        let text = format!("arguments: {{ properties: {{ a: {{}}, b: {{}} }} }}\n{body}");
        Template::new(&Document::parse("test", text).unwrap().read().unwrap())
    }

    #[test]
    fn an_argument_that_could_be_read_as_code_or_choose_a_host_is_refused() {
        for (body, key) in [
            ("command: [sh, -c, 'echo {a}', '{b}']", "command"),
            ("command: [sh, -c, '{a}{b}']", "command"),
            ("command: ['{a}', '{b}']", "command"),
            ("command: [echo, '{a}', '{b}', '{c}']", "command"),
            ("command: [sh, '{a}']\nstdin: 'echo {b}'", "stdin"),
            ("command: [echo, '{a}']", "arguments"),
            ("page: 'https://{a}/{b}'", "page"),
            ("page: 'https://example.test{a}/{b}'", "page"),
            ("page: '{a}/{b}'", "page"),
            ("", ""),
        ] {
            assert_eq!(template(body).err().map(|fault| fault.0), Some(key), "{body}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..ProptestConfig::default()
        })]

        #[test]
        fn a_value_arrives_as_it_was_given(a in "([ -~\n]|\\{b\\}|é){0,12}", b in prop::collection::vec("[ -~]{0,6}", 0..3)) {
            let arguments = json!({"a": a, "b": b}).as_object().unwrap().clone();
            let command = template("command: [awk, '{ print }', '--x={a}', '{b}']\nstdin: '{a}'").unwrap();
            let argv = ["awk".into(), "{ print }".into(), format!("--x={a}")].into_iter().chain(b).collect();
            prop_assert_eq!(command.fill(&arguments), Ok(Job::Command { argv, stdin: a.clone() }));
            if let Ok(Job::Page(address)) = template("page: 'http://h.test/{a}?q={b}'").unwrap().fill(&arguments) {
                let marks: String = address.chars().filter(|c| "/?#@&=: \\".contains(*c)).collect();
                prop_assert_eq!(marks, ":///?=");
            } else {
                prop_assert!(a == "." || a == "..");
            }
        }
    }
}
