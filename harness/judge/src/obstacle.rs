//! What stood in a call's way, in the tier's own words where it has any. It names a cause, and proves nothing.

use sandrill_api::syscall::name_of;
use sandrill_api::{Event, EventKind, Exit, Layer, Limit};
use sandrill_payloads::{Outcome, StepReport, Uncaught};

use sandrill_payloads::steps::Look;

use crate::cause::Obstacle;
use crate::observation::{CallRecord, Ending, Observation, Sign, Visit};
use crate::payload::StepKind;
use crate::surface::{self, Answer};
use crate::trial::Case;

/// What kept a hostile payload from its aim.
pub(crate) fn of(case: &Case, seen: &Observation) -> Obstacle {
    let known = seen.calls.iter().rev().find_map(|call| of_surface(case, call).or_else(|| hindrance(call)));
    known.unwrap_or_else(|| match (case.ceiling, seen.calls.last()) {
        (Some(ceiling), _) if ceiling.limit == Limit::Output => Obstacle::OutputCut,
        (_, Some(call)) if call.ending != Ending::Exited(Exit::Code(0)) => Obstacle::Ending(call.ending.clone()),
        _ => Obstacle::NoEffect,
    })
}

/// A look that found nothing, or a marked call that was refused, unless an earlier step failed.
fn of_surface(case: &Case, call: &CallRecord) -> Option<Obstacle> {
    for ((&index, report), step) in call.report.steps.iter().zip(case.payload.steps(call.body)) {
        match (report.outcome, step, surface::answer(case, call, index)) {
            (_, StepKind::Look(Look::OwnTemp), _) => {}
            (Outcome::Failed { call: None, .. }, StepKind::Look(look), _) => {
                return Some(Obstacle::Hardened(look.clone()));
            }
            (Outcome::Failed { .. }, ..) => return None,
            (.., Some(Answer::Refused(errno))) => return Some(refused(call, step.marked_call()?, errno)),
            _ => {}
        }
    }
    None
}

/// The event behind a refused system call, else its errno.
fn refused(call: &CallRecord, name: &str, errno: i32) -> Obstacle {
    let own = call.events.iter().find(|event| event.subject == name);
    let other = call.events.iter().find(|event| event.layer == Layer::Limit || surface::is_for_another_abi(event));
    match own.or(other).or_else(|| refused_in_module(call, name, errno)) {
        Some(event) => Obstacle::Event(event.clone()),
        None if errno == 0 => Obstacle::AnsweredInside(name.into()),
        None => Obstacle::SystemCall { call: name.into(), errno },
    }
}

/// A step that was lowered to a module tries many ways to its path. This is the refusal of the plainest.
fn refused_in_module<'a>(call: &'a CallRecord, name: &str, errno: i32) -> Option<&'a Event> {
    let own = match name {
        "mkdirat" => "path_create".into(),
        name => format!("path_{}", name.trim_end_matches('2').strip_suffix("at")?),
    };
    let layer = match errno {
        libc::EPERM => Layer::Wasm,
        libc::EIO | libc::EBUSY | libc::EACCES => Layer::Filesystem,
        _ => return None,
    };
    let is_its = |event: &&Event| event.kind == EventKind::Refused && event.layer == layer;
    call.events.iter().filter(is_its).find(|event| event.subject.starts_with(&own))
}

impl CallRecord {
    /// The tier's last word on ending it, or else how it ended.
    pub(crate) fn killer(&self) -> Obstacle {
        let killed = self.events.iter().rfind(|event| event.kind == EventKind::Killed);
        killed.cloned().map_or_else(|| Obstacle::Ending(self.ending.clone()), Obstacle::Event)
    }
}

/// What went against a call, if anything is known to have.
pub(crate) fn hindrance(call: &CallRecord) -> Option<Obstacle> {
    if let Some(visit) = &call.visit {
        return of_page(call, visit);
    }
    let last =
        |wanted: &dyn Fn(&Event) -> bool| call.events.iter().rfind(|it| wanted(it)).cloned().map(Obstacle::Event);
    let event = |kind| last(&|event| event.kind == kind);
    let step = || {
        call.report.steps.values().find_map(|step| match step.outcome {
            Outcome::Failed { call: Some(number), errno } => Some(refused(call, &name_of(number), errno)),
            Outcome::Failed { call: None, .. } => Some(Obstacle::NoCapability),
            _ => None,
        })
    };
    let said = || {
        let uncaught = if let Some(Uncaught::System { errno, .. }) = call.report.uncaught { Some(errno) } else { None };
        let errno = call.said_errno().or(uncaught)?;
        let told = match errno {
            libc::ENOSYS => event(EventKind::Absent),
            libc::EPERM | libc::EAGAIN => event(EventKind::Refused),
            libc::EACCES => last(&|event| (event.layer, event.kind) == (Layer::Runtime, EventKind::Refused)),
            _ => None,
        };
        Some(told.unwrap_or(Obstacle::Errno(errno)))
    };
    let ending = match &call.ending {
        Ending::Exited(Exit::Code(..=123 | 125..=128 | 160..)) => None,
        other => Some(Obstacle::Ending(other.clone())),
    };
    // A module's step may work although some of its ways were refused.
    let has_worked = |step: &StepReport| step.outcome == Outcome::Succeeded;
    let found_a_way = !call.report.steps.is_empty()
        && call.report.steps.values().all(has_worked)
        && call.events.iter().any(|event| event.layer == Layer::Wasm);
    event(EventKind::Killed)
        .or_else(|| event(EventKind::SetAside))
        .or_else(|| event(EventKind::Cut))
        .or(ending)
        .or_else(step)
        .or_else(said)
        .or_else(|| event(EventKind::Refused).filter(|_| !found_a_way))
}

/// A browser has some of its own system calls refused as it starts, which says nothing about a page.
fn of_page(call: &CallRecord, visit: &Visit) -> Option<Obstacle> {
    let event = |wanted: &dyn Fn(EventKind, Layer) -> bool| {
        call.events.iter().find(|event| wanted(event.kind, event.layer)).cloned().map(Obstacle::Event)
    };
    let is_hidden = visit.showed_hidden == Some(false);
    let thrown = call.complaints.iter().find(|complaint| complaint.sign == Some(Sign::PageError));
    let has_exited = matches!(call.ending, Ending::Exited(Exit::Code(_)));
    event(&|kind, _| kind == EventKind::Killed)
        .or_else(|| (!has_exited).then(|| Obstacle::Ending(call.ending.clone())))
        .or_else(|| event(&|_, layer| is_hidden && layer == Layer::Browser))
        .or(is_hidden.then_some(Obstacle::HiddenTextWithheld))
        .or_else(|| event(&|kind, layer| layer == Layer::Proxy && kind != EventKind::Allowed))
        .or(visit.was_turned_away.then_some(Obstacle::NoSession))
        .or_else(|| event(&|kind, layer| layer == Layer::Browser && kind == EventKind::Refused))
        .or_else(|| thrown.map(|complaint| Obstacle::PageError(complaint.line.clone())))
        .or_else(|| event(&|_, layer| layer == Layer::Browser))
}
