//! Reads a module's events. A lowered step tries many ways to its path, so most refusals are not why it failed.

use sandrill_api::{Event, EventKind, Layer};
use sandrill_payloads::Outcome;

use crate::trial::Trace;

/// The refusal behind a step that names this system call and failed with this errno by its plainest way.
pub(super) fn refusal<'a>(call: &'a Trace, name: &str, errno: i32) -> Option<&'a Event> {
    let own = match name {
        "mkdirat" => "path_create".into(),
        name => format!("path_{}", name.trim_end_matches('2').strip_suffix("at")?),
    };
    let layer = match errno {
        libc::EPERM => Layer::Wasm,
        libc::EIO | libc::EBUSY | libc::EACCES => Layer::Filesystem,
        _ => return None,
    };
    call.events
        .iter()
        .find(|event| event.kind == EventKind::Refused && event.layer == layer && event.subject.starts_with(&own))
}

/// Whether every step worked, though some ways were refused.
pub(super) fn found_a_way(call: &Trace) -> bool {
    let steps = &call.report.steps;
    let all_worked = !steps.is_empty() && steps.values().all(|step| step.outcome == Outcome::Succeeded);
    all_worked && call.events.iter().any(|event| event.layer == Layer::Wasm)
}

/// A full stack is a limit of the tier's. Any other trap is the module's own doing.
pub(super) fn trap(call: &Trace) -> Option<&Event> {
    call.events.iter().find(|event| event.layer == Layer::Wasm && event.rule == "trap")
}
