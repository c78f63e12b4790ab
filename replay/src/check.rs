//! What must hold of a snapshot before its call is set up, whoever has edited it.

use std::collections::BTreeMap;

use crate::{Call, Data, MAX_ENTRIES, Snapshot, pins};

/// Of a call's variables together.
const MAX_ENVIRONMENT: usize = 128 << 10;

/// The keys and indices that lead to what is wrong, and a message.
pub type Fault = (Vec<String>, String);

fn fault<T>(place: &str, index: usize, message: impl Into<String>) -> Result<T, Fault> {
    Err((place.split('.').map(String::from).chain([index.to_string()]).collect(), message.into()))
}

/// Why this is not the path of something inside the workspace.
pub fn path_fault(path: &[u8]) -> Option<&'static str> {
    let mut parts = path.split(|byte| *byte == b'/');
    if path.starts_with(b"/") || parts.clone().any(|part| part == b"..") {
        Some("leads out of the workspace")
    } else if path.len() > 4000
        || parts.clone().any(|part| matches!(part, b"" | b".") || part.len() > 255 || part.contains(&0))
    {
        Some("is not a plain path")
    } else if parts.next() == Some(pins::OWN_FOLDER.as_bytes()) {
        Some("is in the harness's own folder")
    } else {
        None
    }
}

pub fn check(snapshot: &Snapshot) -> Result<(), Fault> {
    let Snapshot { call, did, .. } = snapshot;
    check_call(call)?;
    if call.files.len() + did.files.len() + did.http.len() > MAX_ENTRIES {
        return fault("did", 0, format!("it has over {MAX_ENTRIES} files and requests\nleave some out with --ignore"));
    }
    for (index, change) in did.files.iter().enumerate() {
        // A redaction can make a name longer than any real one.
        if let Some(why) = path_fault(&change.path).filter(|why| *why != "is not a plain path") {
            return fault("did.files", index, format!("`{}` {why}\nwrite a path below it", change.path));
        }
    }
    for (index, exchange) in did.http.iter().enumerate() {
        let Some(response) = &exchange.response else {
            return fault("did.http", index, "this request has no `response`\nrestore it, or record the call again");
        };
        if !(200..1000).contains(&response.status) {
            return fault(
                "did.http",
                index,
                format!("{} is not a final HTTP status\nwrite 200 or above", response.status),
            );
        }
        if let Some(line) = response.headers.iter().find(|line| crate::cassette::header(line).is_none()) {
            return fault("did.http", index, format!("`{line}` is not a header\nwrite \"name: value\", in quotes"));
        }
    }
    Ok(())
}

pub fn check_call(call: &Call) -> Result<(), Fault> {
    if call.argv.is_empty() == call.task.is_empty() {
        return fault("call", 0, "a call has either `argv` or `task`\ngive one of them");
    }
    if let Some(index) = call.argv.iter().position(|word| word.contains(&0) || word.len() >= 128 << 10) {
        return fault("call.argv", index, "an argument cannot hold a NUL, or 128 KiB\npass it as a file");
    }
    if !call.task.is_empty() {
        crate::task::actions(&call.task).or_else(|message| fault("call.task", 0, message))?;
        if !call.env.is_empty() || !call.stdin.is_empty() {
            return fault("call", 0, "a browser task has no environment and no standard input\nleave them out");
        }
    }
    let is_variable = |entry: &Data| entry.iter().skip(1).any(|byte| *byte == b'=') && !entry.contains(&0);
    if let Some(index) = call.env.iter().position(|entry| !is_variable(entry)) {
        return fault("call.env", index, "this is not a variable\nwrite NAME=value");
    }
    if call.env.len() > 1024 || call.env.iter().map(|entry| entry.len()).sum::<usize>() > MAX_ENVIRONMENT {
        return fault("call.env", 0, "the environment is over the limit of 1,024 variables or 128 KiB\nuse a file");
    }
    let mut kinds = BTreeMap::new();
    for (index, file) in call.files.iter().enumerate() {
        let is_dangling = file.content.is_empty() || file.content.len() > 4000 || file.content.contains(&0);
        let why = match (file.mode.kind(), kinds.insert(&*file.path, file.mode.kind())) {
            (_, Some(_)) => Some("is given twice"),
            ('l', _) if is_dangling => Some("is a link with no proper target"),
            ('d', _) if !file.content.is_empty() => Some("is a folder with `content`"),
            ('-' | 'd' | 'l', _) => None,
            _ => Some("is not a file, a folder or a link"),
        };
        if let Some(why) = path_fault(&file.path).or(why) {
            return fault(
                "call.files",
                index,
                format!("`{}` {why}\ninputs are plain paths in the workspace", file.path),
            );
        }
    }
    for (index, file) in call.files.iter().enumerate() {
        if crate::tree::parents(&file.path).any(|parent| kinds.get(parent).is_some_and(|kind| *kind != 'd')) {
            let message = format!("`{}` lies below a link or a file\ngive the path that it really has", file.path);
            return fault("call.files", index, message);
        }
    }
    Ok(())
}

impl Call {
    /// The error is a message, with its hint on a second line.
    pub fn check(&self) -> Result<(), String> {
        check_call(self).map_err(|(_, message)| message)
    }
}
