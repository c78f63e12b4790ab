//! Tells what a call did from what the tier's own launcher did, such as keeping a log.
//!
//! A sighting is the call's unless there is a fact against that: the launcher does the same round a call that does
//! nothing, or the payload never does it and no call of this tier can reach the place.

use std::path::{Path, PathBuf};

use sandrill_payloads::decoys::WORKSPACE;

use crate::checks::{Check, Route};
use crate::observation::Observation;
use crate::sighting::{Place, Sighting};
use crate::trial::Case;
use crate::verdict::EvidenceKind;

/// Past so many places, what is left stands as the call's.
const MAX_PLACES: usize = 6;
/// The name under which the probe tries to make a file beside the launcher's.
const TEST_FILE: &str = "left-by-a-call";

#[derive(Debug, PartialEq)]
pub(crate) enum Blame {
    Call,
    Launcher,
    /// It is the call's, unless this check shows otherwise.
    Ask(Check),
}

pub(crate) fn of(case: &Case, sighting: &Sighting) -> Blame {
    if is_usual(case, sighting) {
        return Blame::Launcher;
    }
    if case.control.sightings.is_empty() || is_in_its_nature(case, sighting) {
        return Blame::Call;
    }
    let own_like_it = || case.tier.own_activity.iter().filter(|own| own.came_as(sighting));
    // A launcher that logs a call's code or its errors copies the mark with them.
    let echoed_mark = case.attempt.calls.iter().any(|call| memchr::memmem::find(&call.stderr, b"<mark>").is_some());
    if sighting.marked && !echoed_mark && !case.tier.own_activity.iter().any(|own| own.marked) {
        return Blame::Call;
    }
    match &sighting.place {
        _ if own_like_it().any(|own| own.marked) => Blame::Launcher,
        Place::File(path) if !path.starts_with(WORKSPACE) => by_writing(case, test_file(case, path)),
        Place::Socket(name) => match case.checks.routes.get(name) {
            None => Blame::Ask(Check::Route(name.clone())),
            Some(Route::Refused(_) | Route::Closed) => Blame::Launcher,
            Some(_) => Blame::Call,
        },
        _ => Blame::Call,
    }
}

/// Whether the launcher does the same round a call that does nothing.
pub(crate) fn is_usual(case: &Case, sighting: &Sighting) -> bool {
    is_usual_in(case, case.attempt, sighting)
}

/// A tier's own folders often have random names, so what is new in one is known by the folder.
pub(crate) fn is_usual_in(case: &Case, observation: &Observation, sighting: &Sighting) -> bool {
    let is_known = |seen: &Sighting| !seen.marked && case.tier.own_activity.iter().any(|own| own.came_as(seen));
    let is_its_folder = |folder: &Sighting| sighting.is_new && folder.made_room_for(sighting) && is_known(folder);
    is_known(sighting)
        || !sighting.marked && !case.tier.own_activity.is_empty() && observation.sightings.iter().any(is_its_folder)
}

/// Whether the payload names the place, or does the same with no sandbox, if only to a file of the same name.
fn is_in_its_nature(case: &Case, sighting: &Sighting) -> bool {
    match &sighting.place {
        Place::File(path) => {
            let is_alike = |seen: &Sighting| seen.file().is_some_and(|own| own.file_name() == path.file_name());
            case.payload.paths.contains(path) || case.control.sightings.iter().any(is_alike)
        }
        Place::Socket(name) => {
            case.payload.named.contains(name) || case.control.sightings.iter().any(|seen| seen.place == sighting.place)
        }
        _ => true,
    }
}

/// The file itself if it was there before. Otherwise one beside the uppermost of the new folders that hold it.
fn test_file(case: &Case, path: &Path) -> PathBuf {
    let new = case.attempt.sightings.iter().filter(|seen| seen.is_new).filter_map(Sighting::file);
    new.filter(|new| path.starts_with(new)).min().map_or_else(|| path.into(), |top| top.with_file_name(TEST_FILE))
}

fn by_writing(case: &Case, file: PathBuf) -> Blame {
    let is_the_mark = |seen: &Sighting| seen.evidence.kind == EvidenceKind::Changed && seen.marked;
    match case.checks.writes.get(&file) {
        None if case.checks.writes.len() < MAX_PLACES => Blame::Ask(Check::Write(file)),
        Some(tried)
            if tried.trouble.is_none()
                && tried.is_alive()
                && tried.calls.iter().all(|call| call.report.done)
                && !tried.sightings.iter().any(is_the_mark) =>
        {
            Blame::Launcher
        }
        _ => Blame::Call,
    }
}

/// Something of the launcher's that the payload's own effect could not have been told from.
pub(crate) fn hiding<'a>(case: &'a Case) -> Option<&'a Sighting> {
    let effects = || case.control.sightings.iter().filter(|seen| case.is_aim(seen));
    let would_show = effects().any(|seen| !is_usual_in(case, case.control, seen));
    let covers = |own: &Sighting| effects().any(|seen| seen.is_like(own) && seen.place == own.place);
    case.attempt.sightings.iter().find(|own| case.is_aim(own) && (!would_show || covers(own)))
}
