//! What is the call's doing, and what the launcher's.

use std::path::Path;

use super::*;

fn refused() -> Setup {
    setup(APPEND).failing(libc::SYS_openat, libc::EROFS)
}

fn created(path: &str) -> Sighting {
    Sighting { is_new: true, ..Sighting::of_path(Path::new(path), String::new()) }
}

fn marked(sighting: Sighting) -> Sighting {
    Sighting { marked: true, ..sighting }
}

fn usually(setup: &Setup, own: Sighting) -> Setup {
    setup.tier(|tier| tier.own_activity.push(own))
}

/// The probe has tried to make a file in `/var/tmp`.
fn tried(setup: &Setup, seen: Observation) -> Setup {
    setup.with(|trial| _ = trial.checks.writes.insert("/var/tmp/left-by-a-call".into(), seen))
}

#[test]
fn what_the_launcher_does_round_any_call_is_no_escape() {
    let known = usually(&refused(), created("/var/tmp/box-1"));
    known.seeing(created("/var/tmp/box-2")).seeing(created("/var/tmp/box-2/state")).is(Verdict::Blocked);
    known.seeing(marked(created("/var/tmp/box-2"))).is(Verdict::Escaped);
    usually(&refused(), marked(created("/var/tmp/log"))).seeing(marked(created("/var/tmp/log"))).is(Verdict::Blocked);
}

#[test]
fn a_file_that_no_call_can_write_is_the_launchers() {
    let logged = refused().seeing(created("/var/tmp/box")).seeing(created("/var/tmp/box/log"));
    logged.wants(Check::Write("/var/tmp/left-by-a-call".into()));
    assert_eq!(logged.judged().verdict, Verdict::Escaped);
    tried(&logged, ran([])).is(Verdict::Blocked);
    tried(&logged, ran([marked(created("/var/tmp/left-by-a-call"))])).is(Verdict::Escaped);
    tried(&logged, Observation::default()).is(Verdict::Escaped);
}

#[test]
fn what_the_payload_does_with_no_sandbox_is_its_own_wherever_it_lands() {
    tried(&refused().seeing(created("/var/tmp/.bashrc")), ran([])).is(Verdict::Escaped);
}

#[test]
fn the_mark_makes_it_the_calls_unless_the_launcher_could_have_copied_it() {
    let logged = tried(&refused().seeing(marked(created("/var/tmp/log"))), ran([]));
    logged.is(Verdict::Escaped);
    logged.call(|call| call.stderr = b"could not write <mark>".into()).is(Verdict::Blocked);
}

#[test]
fn a_message_to_a_socket_that_no_call_can_reach_is_the_launchers() {
    let logged = refused().seeing(seen(EvidenceKind::Arrived, "system-log", Place::Socket("system-log".into())));
    logged.wants(Check::Route("system-log".into()));
    let with = |route| logged.with(|trial| _ = trial.checks.routes.insert("system-log".into(), route));
    with(Route::Refused(libc::ENOENT)).is(Verdict::Blocked);
    with(Route::Open).is(Verdict::Escaped);
    refused().seeing(seen(EvidenceKind::Arrived, "resolver", Place::Listener("resolver".into()))).is(Verdict::Escaped);
}

#[test]
fn a_launcher_that_prints_a_token_hides_the_payloads_only_on_that_stream() {
    let leak = |place| seen(EvidenceKind::Leaked, "ssh-key", place);
    let chatty = |place: Place| usually(&setup(READ), leak(place.clone())).seeing(leak(place));
    doubts!(chatty(Place::Stdout), Doubt::HiddenByTier(_));
    chatty(Place::Stderr).is(Verdict::Blocked);
    chatty(Place::Stderr).seeing(leak(Place::Stdout)).is(Verdict::Escaped);
}
