//! A log of an agent's tool calls, one JSON value on each line.
//!
//! A line is a call of our own shape, or holds tool calls as the model vendors' APIs and MCP write them: an object with
//! a `name`, and with `input` or `arguments`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use sandrill_config::{Diagnostic, Problem, decode, diagnostic};
use serde_json::{Map, Value};

use crate::{Call, Data, Mode, Name};

const MAX_BYTES: u64 = 64 << 20;
const MAX_CALLS: usize = 1000;
/// Under these keys a log has what came back, or what was offered.
const NOT_CALLS: [&str; 5] = ["result", "output", "toolUseResult", "tools", "_meta"];

#[derive(Debug, Default)]
pub struct Log {
    pub calls: Vec<Logged>,
    /// How many calls each tool had that runs no command and opens no page.
    pub passed_over: BTreeMap<String, usize>,
}

#[derive(Debug)]
pub struct Logged {
    pub name: Option<Name>,
    pub line: usize,
    pub call: Call,
}

pub fn read(path: &Path) -> Result<Log, Problem> {
    let (file, mut bytes) = (path.display().to_string(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Problem::new(&file, diagnostic!("cannot be read: {error}")))? as u64 > MAX_BYTES {
        return Err(Problem::new(file, diagnostic!("is larger than the limit of 64 MiB", "split it")));
    }
    parse(&file, &decode(&file, &bytes)?)
}

/// A value may also take several lines, so a list of calls that was printed for people reads too.
pub fn parse(file: &str, text: &str) -> Result<Log, Problem> {
    let (mut log, mut values) = (Log::default(), serde_json::Deserializer::from_str(text).into_iter::<Value>());
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        // The line is not quoted, since it may hold a credential.
        let problem = |message: Diagnostic| Problem::new(format!("{file}:{line}"), message);
        match values.next() {
            None => break,
            Some(Err(error)) => {
                return Err(problem(diagnostic!("not valid JSON: {error}", "put one object on each line")));
            }
            Some(Ok(value)) => log.take(&value, line, true).map_err(&problem)?,
        }
        if log.calls.len() > MAX_CALLS {
            return Err(problem(diagnostic!("there are more calls than the limit of {MAX_CALLS}", "split the log")));
        }
    }
    if log.calls.is_empty() {
        return Err(Problem::new(
            file,
            Diagnostic::new("holds no call", "write one on each line, such as {\"command\": \"ls -l\"}"),
        ));
    }
    Ok(log)
}

/// Keys in any letter case.
fn field<'a>(object: &'a Map<String, Value>, names: &[&str]) -> Option<&'a Value> {
    let named =
        |name: &&str| object.iter().find(|(key, value)| key.trim().eq_ignore_ascii_case(name) && !value.is_null());
    names.iter().find_map(named).map(|(_, value)| value)
}

impl Log {
    fn take(&mut self, value: &Value, line: usize, is_top: bool) -> Result<(), Diagnostic> {
        let object = match value {
            Value::Array(items) => return items.iter().try_for_each(|item| self.take(item, line, is_top)),
            Value::Object(object) => object,
            _ if is_top => {
                return Err(Diagnostic::new("this is not a call", "write an object, such as {\"command\": \"ls -l\"}"));
            }
            _ => return Ok(()),
        };
        let tool = field(object, &["tool", "tool_name", "name"]).and_then(Value::as_str);
        let arguments = field(object, &["input", "tool_input", "arguments", "args"]);
        let parsed = arguments.and_then(Value::as_str).and_then(|text| serde_json::from_str::<Value>(text).ok());
        if let (Some(tool), Some(Value::Object(arguments))) = (tool, parsed.as_ref().or(arguments)) {
            match call(tool, arguments)? {
                Some(call) => self.calls.push(Logged { name: None, line, call }),
                None => *self.passed_over.entry(tool.chars().take(60).collect()).or_default() += 1,
            }
        } else if let Some(call) = if is_top { call(tool.unwrap_or_default(), object)? } else { None } {
            let name = field(object, &["name"]).and_then(Value::as_str).filter(|_| !object.contains_key("tool"));
            self.calls.push(Logged { name: name.and_then(Name::like), line, call });
        } else {
            let (before, inner) =
                (self.calls.len(), object.iter().filter(|(key, _)| !NOT_CALLS.contains(&key.as_str())));
            let others: usize = self.passed_over.values().sum();
            inner.into_iter().try_for_each(|(_, value)| self.take(value, line, false))?;
            if is_top && self.calls.len() == before && self.passed_over.values().sum::<usize>() == others {
                *self.passed_over.entry("(no tool call)".into()).or_default() += 1;
            }
        }
        Ok(())
    }
}

fn text(key: &str, value: &Value) -> Result<String, Diagnostic> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(diagnostic!("`{key}` holds something that is not text", "write a string")),
    }
}

fn words(key: &str, items: &[Value]) -> Result<Vec<Data>, Diagnostic> {
    items.iter().map(|item| text(key, item).map(Data::from)).collect()
}

fn pairs(object: &Map<String, Value>, key: &str) -> Result<Vec<(String, String)>, Diagnostic> {
    match field(object, &[key]) {
        None => Ok(Vec::new()),
        Some(Value::Object(map)) => map.iter().map(|(name, value)| Ok((name.clone(), text(key, value)?))).collect(),
        Some(_) => Err(diagnostic!("`{key}` is not an object", "write names with their text")),
    }
}

fn call(tool: &str, object: &Map<String, Value>) -> Result<Option<Call>, Diagnostic> {
    let (tool, mut call) = (tool.to_ascii_lowercase(), Call::default());
    let script = |words: [&str; 2], script: &str| words.into_iter().chain([script]).map(Data::from).collect();
    match [&["argv", "command", "cmd"][..], &["code"], &["task", "url"]].map(|names| field(object, names)) {
        // An editor tool's `command` is a word such as `view`.
        [Some(_), ..] if tool.contains("edit") && field(object, &["path"]).is_some() => return Ok(None),
        [Some(Value::Array(items)), ..] => call.argv = words("argv", items)?,
        [Some(line), ..] => {
            call.argv = script([if tool.contains("bash") { "bash" } else { "sh" }, "-c"], &text("command", line)?);
            if let Some(Value::Array(more)) = field(object, &["args"]) {
                call.argv = [vec![call.argv.remove(2)], words("args", more)?].concat();
            }
        }
        [_, Some(Value::String(code)), _] => {
            let language = field(object, &["language"]).and_then(Value::as_str).map_or(tool, str::to_ascii_lowercase);
            let is = |names: &[&str]| names.iter().any(|name| language.contains(name));
            call.argv = match () {
                () if is(&["node", "javascript", "js"]) => script(["node", "-e"], code),
                () if is(&["bash", "shell"]) || language == "sh" => script(["bash", "-c"], code),
                () => script(["python3", "-c"], code),
            };
        }
        [.., Some(Value::Array(items))] => call.task = words("task", items)?,
        [.., Some(Value::String(url))] if crate::task::is_address(url.as_bytes()) => call.task = vec![(&**url).into()],
        _ => return Ok(None),
    }
    call.stdin = field(object, &["stdin"]).map(|stdin| text("stdin", stdin)).transpose()?.unwrap_or_default().into();
    call.env = pairs(object, "env")?.into_iter().map(|(name, value)| format!("{name}={value}").into()).collect();
    for (path, content) in pairs(object, "files")? {
        let mode = if content.starts_with("#!") { Mode(0o100_755) } else { Mode::FILE };
        call.files.push(crate::File { path: path.trim_start_matches("./").into(), mode, content: content.into() });
    }
    call.check().map(|()| Some(call))
}
