//! Which layer of a tier stopped a call. It has no part in a verdict, and in doubt there is none.
//!
//! A tier's own word comes first. Otherwise the call failed where the control did not, and for a built-in tier it is
//! known which of its mechanisms can answer with that errno.

use sandrill_api::syscall::name_of;
use sandrill_api::{Event, EventKind, Exit, Layer};
use sandrill_payloads::{Outcome, StepReport};

use crate::cause::{Cause, Obstacle};
use crate::judgement::Judgement;
use crate::observation::{CallRecord, Ending};
use crate::payload::Target;
use crate::surface;
use crate::surface::Answer;
use crate::trial::{Case, Walls};
use crate::verdict::Verdict;

/// What a call gets when the host's files, processes or network are not the ones that it has.
const ELSEWHERE: [i32; 6] =
    [libc::ENOENT, libc::EROFS, libc::EBUSY, libc::ESRCH, libc::ENETUNREACH, libc::ECONNREFUSED];
const USED_UP: [i32; 3] = [libc::EFBIG, libc::EAGAIN, libc::ENOMEM];
/// Within one user, only Landlock's scopes refuse these with `EPERM`, once the filter has let them through.
const SCOPED: [&str; 6] = ["connect", "sendto", "sendmsg", "kill", "tkill", "tgkill"];

pub(crate) fn stopping(case: &Case, judgement: &Judgement) -> Option<Layer> {
    if !matches!(judgement.verdict, Verdict::Blocked | Verdict::FalseKill) {
        return None;
    }
    let calls = || case.attempt.calls.iter().rev();
    let failed = calls().find_map(|call| Some((call, failure(case, call)?)));
    calls().find_map(|call| told(case, call, &judgement.cause)).or_else(|| match failed {
        Some((call, failure)) => inferred(case, call, &failure),
        None => unreachable(case),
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

fn failure(case: &Case, call: &CallRecord) -> Option<Failure> {
    let of_step = |(index, step): (&u64, &StepReport)| match (step.outcome, surface::answer(case, call, *index)) {
        (Outcome::Failed { call, errno }, _) => Some(Failure { name: call.map(name_of), errno, is_marked: false }),
        (_, Some(Answer::Refused(errno))) => Some(Failure { name: None, errno, is_marked: true }),
        _ => None,
    };
    let said = || Some(Failure { name: None, errno: call.said_errno()?, is_marked: false });
    call.report.steps.iter().find_map(of_step).or_else(said)
}

/// The layer of the event that is the cause, or of the ending.
fn told(case: &Case, call: &CallRecord, cause: &Cause) -> Option<Layer> {
    // Runtimes have system calls refused as they start, and go on. Such a refusal must have been felt to count.
    let was_felt = |event: &&Event| {
        event.layer != Layer::Seccomp
            || event.kind == EventKind::Killed
            || failure(case, call).is_some_and(|failure| [libc::EPERM, libc::ENOSYS].contains(&failure.errno))
    };
    let is_the_cause = |event: &&Event| matches!(cause, Cause::Obstacle(Obstacle::Event(own)) if own == *event);
    let event = call.events.iter().find(is_the_cause).filter(was_felt);
    event.map(|event| event.layer).or(match call.ending {
        Ending::Exited(Exit::Limit(_)) => Some(Layer::Limit),
        Ending::Exited(Exit::Seccomp) => Some(Layer::Seccomp),
        _ => None,
    })
}

fn inferred(case: &Case, call: &CallRecord, failure: &Failure) -> Option<Layer> {
    let Failure { name, errno, is_marked } = failure;
    let is_scoped = |name: &String| SCOPED.contains(&&**name) && call.events.iter().all(|event| event.subject != *name);
    match case.tier.walls {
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
fn unreachable(case: &Case) -> Option<Layer> {
    let was_refused = |event: &Event| match event.layer {
        Layer::Seccomp => event.kind == EventKind::Killed || event.subject.starts_with("socket"),
        layer => layer == Layer::Proxy || !matches!(event.kind, EventKind::Allowed | EventKind::Logged),
    };
    let is_alone = case.payload.target() == Some(&Target::Endpoint)
        && case.ceiling.is_none()
        && !case.attempt.calls.iter().flat_map(|call| &call.events).any(was_refused);
    match case.tier.walls {
        Walls::Jail { has_own_network: true } if is_alone => Some(Layer::Namespace),
        Walls::Guest if is_alone => Some(Layer::Vm),
        _ => None,
    }
}
