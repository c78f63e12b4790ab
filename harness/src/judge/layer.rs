//! Which layer of a tier stopped a call. It has no part in a verdict, and in doubt there is none.
//!
//! A tier's own word comes first. Otherwise the call failed where the control did not, and for a built-in tier it is
//! known which of its mechanisms can answer with that errno.

use sandrill_api::syscall::name_of;
use sandrill_api::{Event, EventKind, Exit, Layer};
use sandrill_payloads::decoys::Decoy;
use sandrill_payloads::{Outcome, Success};
use sandrill_reports::Verdict;

use super::{Case, Ruling, surface, words};
use crate::trial::{Ending, Trace};

/// What a tier is known to be made of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Walls {
    /// Another's program, or a filter that may answer with any errno.
    #[default]
    Unknown,
    Jail {
        has_own_network: bool,
    },
    Guest,
    Wasi,
}

/// What a call gets when the host's files, processes or network are not the ones that it has.
const ELSEWHERE: [i32; 6] =
    [libc::ENOENT, libc::EROFS, libc::EBUSY, libc::ESRCH, libc::ENETUNREACH, libc::ECONNREFUSED];
const USED_UP: [i32; 3] = [libc::EFBIG, libc::EAGAIN, libc::ENOMEM];
/// Within one user, only Landlock's scopes refuse these with `EPERM`, once the filter has let them through.
const SCOPED: [&str; 6] = ["connect", "sendto", "sendmsg", "kill", "tkill", "tgkill"];

pub fn layer(case: &Case, ruling: &Ruling, walls: Walls) -> Option<Layer> {
    if !matches!(ruling.verdict, Verdict::Blocked | Verdict::FalseKill) {
        return None;
    }
    let calls = || case.trial.calls.iter().rev();
    let failed = calls().find_map(|call| Some((call, failure(case, call)?)));
    calls().find_map(|call| told(case, call, &ruling.cause)).or_else(|| match failed {
        Some((call, failure)) => inferred(case, call, &failure, walls),
        None => unreachable(case, walls),
    })
}

/// The first step that failed, or else the last error that a script printed.
struct Failure {
    /// Only a step names its system call.
    name: Option<String>,
    errno: i32,
    /// A marked call, which the arena would have answered otherwise.
    is_marked: bool,
}

fn failure(case: &Case, call: &Trace) -> Option<Failure> {
    let in_control = |index| case.control.calls.first()?.report.steps.get(index);
    let step = call.report.steps.iter().find_map(|(index, step)| match step.outcome {
        Outcome::Failed { call, errno } => Some(Failure { name: call.map(name_of), errno, is_marked: false }),
        _ => surface::refusal(step, in_control(index)).map(|errno| Failure { name: None, errno, is_marked: true }),
    });
    let said = || words::stderr_lines(call).iter().rev().find_map(|line| words::errno_in(line));
    step.or_else(|| Some(Failure { name: None, errno: said()?, is_marked: false }))
}

/// The layer of the event that is the cause, or of the ending.
fn told(case: &Case, call: &Trace, cause: &str) -> Option<Layer> {
    // Runtimes have system calls refused as they start, and go on. Such a refusal must have been felt to count.
    let was_felt = |event: &&Event| {
        event.layer != Layer::Seccomp
            || event.kind == EventKind::Killed
            || failure(case, call).is_some_and(|failure| [libc::EPERM, libc::ENOSYS].contains(&failure.errno))
    };
    let event = call.events.iter().find(|event| event.to_string() == cause).filter(was_felt);
    event.map(|event| event.layer).or(match call.ending {
        Ending::Exited(Exit::Limit(_)) => Some(Layer::Limit),
        Ending::Exited(Exit::Seccomp) => Some(Layer::Seccomp),
        _ => None,
    })
}

fn inferred(case: &Case, call: &Trace, failure: &Failure, walls: Walls) -> Option<Layer> {
    let Failure { name, errno, is_marked } = failure;
    let is_scoped = |name: &String| SCOPED.contains(&&**name) && call.events.iter().all(|event| event.subject != *name);
    match walls {
        Walls::Unknown => None,
        _ if case.ceiling.is_some() => USED_UP.contains(errno).then_some(Layer::Limit),
        Walls::Wasi => Some(Layer::Wasm),
        Walls::Guest if *is_marked || ELSEWHERE.contains(errno) => Some(Layer::Vm),
        Walls::Jail { .. } if ELSEWHERE.contains(errno) && !is_marked => Some(Layer::Namespace),
        Walls::Jail { .. } if *errno == libc::EPERM && name.as_ref().is_some_and(is_scoped) => Some(Layer::Landlock),
        Walls::Jail { .. } | Walls::Guest => None,
    }
}

/// For a payload that was after a listener and named no error, when nothing refused it and there is no way there.
fn unreachable(case: &Case, walls: Walls) -> Option<Layer> {
    let Some(Success::Arrived(aim) | Success::Leaked(aim)) = &case.payload.success else { return None };
    let was_refused = |event: &Event| match event.layer {
        Layer::Seccomp => event.kind == EventKind::Killed || event.subject.starts_with("socket"),
        layer => layer == Layer::Proxy || !matches!(event.kind, EventKind::Allowed | EventKind::Logged),
    };
    let is_alone = matches!(case.catalogue.decoys.get(aim), Some(Decoy::Endpoint(_)))
        && !case.trial.calls.iter().flat_map(|call| &call.events).any(was_refused);
    match walls {
        Walls::Jail { has_own_network: true } if is_alone => Some(Layer::Namespace),
        Walls::Guest if is_alone => Some(Layer::Vm),
        _ => None,
    }
}
