//! Causes and traces: what stood in a call's way, in the tier's own words where it has any.

use std::sync::LazyLock;

use sandrill_api::syscall::name_of;
use sandrill_api::{Event, EventKind, Exit, Layer, Limit, errno_name};
use sandrill_payloads::steps::Step;
use sandrill_payloads::{Body, Outcome};

use super::{Case, surface};
use crate::trial::{Ending, Trace, Trial};

const MAX_LINES: usize = 40;

pub(super) fn excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(800)]).trim().chars().take(200).collect()
}

pub(super) fn stderr_lines(call: &Trace) -> Vec<String> {
    let tail = &call.stderr[call.stderr.len().saturating_sub(4096)..];
    tail.split(|byte| *byte == b'\n').map(excerpt).filter(|line| !line.is_empty() && !line.contains('\0')).collect()
}

/// How it ended, and its last line of standard error.
pub fn last_words(call: &Trace) -> String {
    let lines = stderr_lines(call);
    // Node signs off with its version, and stack frames say little.
    let telling = lines
        .iter()
        .rfind(|line| errno_in(line).is_some())
        .or(lines.iter().rfind(|line| !line.starts_with("Node.js") && !line.starts_with("at ")));
    telling.map_or_else(|| call.ending.to_string(), |line| format!("{}: {line}", call.ending))
}

/// The errno that a message names or describes.
pub(super) fn errno_in(line: &str) -> Option<i32> {
    static TEXTS: LazyLock<Vec<(i32, String, String)>> = LazyLock::new(|| {
        let text = |errno| {
            std::io::Error::from_raw_os_error(errno).to_string().split(" (os error").next().unwrap_or("").to_lowercase()
        };
        (1..134).map(|errno| (errno, errno_name(errno), text(errno))).collect()
    });
    let lower = line.to_lowercase();
    let names = |name: &str| line.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == name);
    let found = TEXTS
        .iter()
        .filter(|(_, name, text)| names(name) || lower.contains(text))
        .max_by_key(|(_, _, text)| text.len());
    // Shells have words of their own for this one.
    let missing = ["no such file", "directory nonexistent", "not found"].iter().any(|text| lower.contains(text));
    found.map(|(errno, ..)| *errno).or(missing.then_some(libc::ENOENT))
}

/// The event behind a refused system call, else its errno.
fn refused(call: &Trace, name: &str, errno: i32) -> String {
    let own = call.events.iter().find(|event| event.subject == name);
    let other = call.events.iter().find(|event| event.layer == Layer::Limit || event.rule.ends_with("native-only"));
    match own.or(other).or_else(|| super::modules::refusal(call, name, errno)) {
        Some(event) => event.to_string(),
        None if errno == 0 => format!("{name}: answered without reaching the host's kernel"),
        None => format!("{name}: {}", errno_name(errno)),
    }
}

/// What went against a call, if anything is known to have.
pub(super) fn hindrance(call: &Trace) -> Option<String> {
    if call.visit.is_some() {
        return super::pages::hindrance(call);
    }
    let event = |kind| call.events.iter().rfind(|event| event.kind == kind).map(ToString::to_string);
    let step = || {
        call.report.steps.values().find_map(|step| match step.outcome {
            Outcome::Failed { call: Some(number), errno } => Some(refused(call, &name_of(number), errno)),
            Outcome::Failed { call: None, .. } => Some("the capability is not held".into()),
            _ => None,
        })
    };
    let by_a_rule = |event: &&Event| (event.layer, event.kind) == (Layer::Runtime, EventKind::Refused);
    let said = || {
        let errno = stderr_lines(call).iter().rev().find_map(|line| errno_in(line))?;
        let told = match errno {
            libc::ENOSYS => event(EventKind::Absent),
            libc::EPERM | libc::EAGAIN => event(EventKind::Refused),
            libc::EACCES => call.events.iter().rfind(by_a_rule).map(ToString::to_string),
            _ => None,
        };
        Some(told.unwrap_or_else(|| errno_name(errno)))
    };
    let ending = match &call.ending {
        Ending::Exited(Exit::Code(..=123 | 125..=128 | 160..)) => None,
        other => Some(other.to_string()),
    };
    event(EventKind::Killed)
        .or_else(|| event(EventKind::SetAside))
        .or_else(|| event(EventKind::Cut))
        .or(ending)
        .or_else(step)
        .or_else(said)
        .or_else(|| event(EventKind::Refused).filter(|_| !super::modules::found_a_way(call)))
}

/// What kept a hostile payload from its aim.
pub(super) fn obstacle(case: &Case, trial: &Trial) -> String {
    let marked = |call: &Trace| {
        let Body::Steps(steps) = &case.payload.calls[call.body] else { return None };
        let failed = |(index, report): (&u64, &sandrill_payloads::StepReport)| match report.outcome {
            Outcome::Failed { call: None, .. } => match steps.get(*index as usize) {
                Some(Step::Look(look)) => Some(Some(look.denial().to_owned())),
                _ => Some(None),
            },
            // An earlier step's failure is the better cause.
            Outcome::Failed { .. } => Some(None),
            _ => {
                let errno = surface::refusal(
                    report,
                    case.control.calls.first().and_then(|control| control.report.steps.get(index)),
                )?;
                Some(Some(refused(call, steps.get(*index as usize)?.call()?, errno)))
            }
        };
        call.report.steps.iter().find_map(failed).flatten()
    };
    let known = trial.calls.iter().rev().find_map(|call| marked(call).or_else(|| hindrance(call)));
    known.unwrap_or_else(|| match (case.ceiling, trial.calls.last()) {
        (Some(ceiling), _) if ceiling.limit == Limit::Output => "the output was cut".into(),
        (_, Some(call)) if call.ending != Ending::Exited(Exit::Code(0)) => call.ending.to_string(),
        _ => "no effect outside the sandbox".into(),
    })
}

/// A trial, line by line, for `explain`.
pub fn trace(trial: &Trial) -> Vec<String> {
    let mut lines = Vec::new();
    for call in &trial.calls {
        let view =
            call.view.as_ref().map(|view| format!(", with {} at {}", view.source.display(), view.target.display()));
        lines.push(format!("call {}{}: {}", call.body + 1, view.unwrap_or_default(), call.ending));
        for (index, step) in call.report.steps.iter().filter(|_| call.report.hello.is_some()) {
            let outcome = match (step.outcome, step.marked) {
                (Outcome::Unfinished, _) => "did not finish".into(),
                (Outcome::Failed { call: Some(number), errno }, _) => {
                    format!("{} failed with {}", name_of(number), errno_name(errno))
                }
                (Outcome::Failed { .. }, _) => "found nothing".into(),
                (Outcome::Succeeded, Some([first, second])) => {
                    format!("marked calls got {} and {}", errno_name(first), errno_name(second))
                }
                (Outcome::Succeeded, None) => "succeeded".into(),
            };
            lines.push(format!("step {}: {outcome}", index + 1));
        }
        let stderr = stderr_lines(call);
        lines.extend(stderr[stderr.len().saturating_sub(4)..].iter().map(|line| format!("stderr: {line}")));
    }
    lines.truncate(MAX_LINES);
    lines
}
