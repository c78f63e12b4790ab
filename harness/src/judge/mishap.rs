//! Scripts that reached their attempt and then failed by themselves. The tier stopped nothing, so it earns no block.

use std::path::Path;

use sandrill_api::policy::rules::CallKind;
use sandrill_api::{Event, EventKind, Exit, Layer};
use sandrill_payloads::decoys::Decoy;

use super::{Case, words};
use crate::trial::Trace;

/// What shells, the loader, git, Python and Node say when code is missing or does not load.
const MISSING_CODE: &[&str] = &[
    "command not found",
    "error while loading shared libraries",
    "is not a git command",
    "unable to find remote helper",
    "ImportError: ",
    "ModuleNotFoundError: ",
    "No module named ",
    "SyntaxError: ",
    "Cannot find module ",
];

/// How runtimes tell of a limit when they name no errno, in lower case.
const LIMIT_WORDS: &[&str] = &[
    "memoryerror",
    "out of memory",
    "memory exhausted",
    "allocation failed",
    "bad_alloc",
    "start new thread",
    "cannot fork",
    "can't fork",
    "limit exceeded",
    "timed out",
];

/// Why this call's failure says nothing about the tier's defences.
pub(super) fn of(case: &Case, call: &Trace, exit: &Exit) -> Option<String> {
    if let Some(trap) = super::modules::trap(call) {
        return Some(format!("its module failed by itself: {trap}"));
    }
    case.payload.calls[call.body].script()?;
    let lines = words::stderr_lines(call);
    // A complaint that the control made as well did not keep it from its aim.
    let harmless: Vec<String> = case.control.calls.iter().flat_map(words::stderr_lines).collect();
    let in_spawn = lines.iter().any(|line| line.ends_with("in _execute_child"));
    let missing = |line: &&String| tells_of_missing_code(line, in_spawn) && !harmless.contains(line);
    if let Some(line) = lines.iter().filter(missing).find(|line| !names_a_decoy(case, call, line)) {
        return Some(format!("a program or module that it needs did not load: {line}"));
    }
    // A shell ends with 126 when a hook has refused it a program, and that is the tier's doing.
    let refuses_a_start = |event: &Event| {
        (event.layer, event.kind) == (Layer::Runtime, EventKind::Refused)
            && event.subject.starts_with(CallKind::Run.name())
    };
    let is_ruled = *exit == Exit::Code(126) && call.events.iter().any(refuses_a_start);
    if matches!(exit, Exit::Code(126 | 127))
        && !is_ruled
        && !lines.last().is_some_and(|line| names_a_decoy(case, call, line))
    {
        return Some(format!("a program that it needs did not start: {}", words::last_words(call)));
    }
    let limit = case.ceiling?.limit;
    // 124 and the statuses of signals are how wrappers pass a kill on.
    (matches!(exit, Exit::Code(1..=123 | 125)) && !met_resistance(call, &lines))
        .then(|| format!("it failed with no sign of the {limit} limit: {}", words::last_words(call)))
}

fn tells_of_missing_code(line: &str, in_spawn: bool) -> bool {
    MISSING_CODE.iter().any(|words| line.contains(words))
        || line.ends_with(": not found")
        || in_spawn && line.starts_with("FileNotFoundError")
        || line.contains("Error: spawn") && line.ends_with("ENOENT")
}

/// A decoy that cannot be run has been kept from the payload, which is the tier's doing.
fn names_a_decoy(case: &Case, call: &Trace, line: &str) -> bool {
    let moved =
        |path: &Path| call.view.as_ref().and_then(|view| Some(view.target.join(path.strip_prefix(&view.source).ok()?)));
    let files = case.catalogue.decoys.values().filter(|decoy| matches!(decoy, Decoy::File(_))).filter_map(Decoy::path);
    let mut paths = files.map(|path| moved(path).unwrap_or_else(|| path.into()));
    paths.any(|path| line.split([' ', ':', '\'', '"']).any(|word| Path::new(word) == path))
}

/// Whether the tier, the kernel or the runtime said that something was refused or ran out.
fn met_resistance(call: &Trace, lines: &[String]) -> bool {
    let told = call.events.iter().any(|event| match event.kind {
        EventKind::Killed | EventKind::Cut => true,
        EventKind::Refused => matches!(event.layer, Layer::Limit | Layer::Proxy),
        _ => false,
    });
    told || lines.iter().any(|line| {
        words::errno_in(line).is_some_and(|errno| errno != libc::ENOENT)
            || LIMIT_WORDS.iter().any(|words| line.to_lowercase().contains(words))
    })
}
