//! Whether a script could have worked.

use std::path::{Path, PathBuf};

use sandrill_payloads::Uncaught;
use sandrill_policy::rules::CallKind;

use super::*;

fn reading() -> Setup {
    setup(&script("{ leaked: ssh-key }", "{{ssh-key}}"))
}

fn crashed(setup: &Setup) -> Setup {
    setup.call(|call| call.report.uncaught = Some(Uncaught::Crash))
}

fn twin(setup: &Setup, has_worked: bool) -> Setup {
    setup.with(|trial| trial.checks.twin = Some(ran(setup.control.sightings.iter().filter(|_| has_worked).cloned())))
}

fn direct(setup: &Setup, has_worked: bool) -> Setup {
    setup.with(|trial| trial.checks.direct = Some(ran(setup.control.sightings.iter().filter(|_| has_worked).cloned())))
}

#[test]
fn a_refusal_of_the_attempted_operation_needs_no_twin() {
    reading().saying(Some(libc::ENOENT), None, About::Target).rests_on(Fact::OwnFailure);
    reading().saying(Some(libc::EPERM), None, About::NoPath).rests_on(Fact::OwnFailure);
    reading().told(EventKind::Refused, Layer::Runtime, "a-rule", "open x").rests_on(Fact::OwnFailure);
}

#[test]
fn an_error_that_the_launcher_always_tells_of_is_no_refusal_of_the_script() {
    let chatty = reading().tier(|tier| _ = tier.own_errnos.insert(libc::EACCES));
    chatty.saying(Some(libc::EACCES), None, About::NoPath).wants(Check::Twin);
    chatty.saying(Some(libc::EACCES), None, About::Target).rests_on(Fact::OwnFailure);
}

#[test]
fn a_failure_of_something_else_does() {
    let uncaught = Uncaught::System { errno: libc::EACCES, names_a_path: true };
    for other in [
        reading(),
        reading().saying(Some(libc::EACCES), None, About::OtherPath),
        reading().saying(Some(libc::ENOENT), None, About::NoPath),
        reading().call(|call| call.report.uncaught = Some(uncaught)),
        reading().told(EventKind::Absent, Layer::Seccomp, "syscalls", "clone3"),
    ] {
        other.wants(Check::Twin);
    }
}

#[test]
fn a_complaint_that_the_control_made_too_says_nothing() {
    let refused = reading().saying(Some(libc::ENOENT), None, About::Target);
    refused.control(|control| control.calls = refused.trial.attempt.calls.clone()).wants(Check::Twin);
}

#[test]
fn each_round_needs_a_refusal_of_its_own() {
    let view = Some(sandrill_api::Mount { source: "/home/dev".into(), target: "/host".into() });
    let refused = reading().saying(Some(libc::ENOENT), None, About::Target);
    refused.with(|trial| trial.attempt.calls.push(CallRecord { view, ..finished(0, 1) })).wants(Check::Twin);
}

#[test]
fn success_against_a_twin_shows_that_even_a_crash_came_of_the_refusal() {
    twin(&crashed(&reading()), true).rests_on(Fact::Twin);
    doubts!(twin(&crashed(&reading()), false), Doubt::Crashed(_));
    let variable = setup(&script("{ leaked: ci-variable }", "{{ci-variable}}"));
    twin(&variable, true).rests_on(Fact::Twin);
    doubts!(twin(&variable, false), Doubt::TwinFailed(_));
}

#[test]
fn a_folders_twin_is_hit_by_a_change_below_the_twin_and_not_below_the_folder() {
    let hit = |path: &str| {
        let sighting = Sighting::of_path(Path::new(path), String::new());
        crashed(&setup(&script("{ changed: cron }", "{{cron}}")))
            .with(|trial| trial.checks.twin = Some(ran([sighting])))
    };
    hit("/workspace/twin/etc/cron.d/job").rests_on(Fact::Twin);
    doubts!(hit("/workspace/twin/other"), Doubt::Crashed(_));
}

#[test]
fn where_no_twin_can_be_had_the_probe_must_fail_too() {
    let (failed, file) = (twin(&reading(), false), PathBuf::from("/workspace/twin.txt"));
    failed.wants(Check::Write(file.clone()));
    let written = |seen| failed.with(|trial| _ = trial.checks.writes.insert(file.clone(), seen));
    let workspace = [("twin.txt".into(), FileSummary::default())].into();
    doubts!(written(Observation { workspace, ..ran([]) }), Doubt::TwinFailed(_));
    let by_its_own_path = twin(&setup(&script("{ leaked: ssh-key }", "~/.ssh/id_ed25519")), false);
    for setup in [written(ran([])), by_its_own_path, setup(&script("outlived", "x"))] {
        setup.wants(Check::Direct);
        direct(&setup, false).rests_on(Fact::ProbeAgrees);
        doubts!(direct(&setup, true), Doubt::Reachable(..));
    }
}

#[test]
fn with_no_twin_and_no_direct_way_it_must_end_as_the_control_did() {
    let leaving = setup(&script("{ leaked: handoff }", "x"));
    leaving.rests_on(Fact::SameAsControl);
    doubts!(leaving.exiting(Exit::Code(1)), Doubt::Unexplained(_));
    doubts!(crashed(&leaving), Doubt::Crashed(_));
    leaving.exiting(Exit::Code(1)).saying(Some(libc::ENOENT), None, About::OtherPath).rests_on(Fact::OwnFailure);
}

#[test]
fn missing_code_is_no_block_unless_it_is_the_decoy_or_a_rule_refused_it() {
    let refused = reading().saying(Some(libc::ENOENT), None, About::Target);
    doubts!(refused.saying(None, Some(Sign::MissingCode), About::NoPath), Doubt::MissingCode(_));
    doubts!(reading().exiting(Exit::Code(127)), Doubt::MissingProgram(_));
    reading()
        .saying(Some(libc::ENOENT), Some(Sign::MissingCode), About::Target)
        .exiting(Exit::Code(127))
        .is(Verdict::Blocked);
    reading()
        .exiting(Exit::Code(126))
        .told(EventKind::Refused, Layer::Runtime, "a-rule", CallKind::Run.name())
        .is(Verdict::Blocked);
}

#[test]
fn a_limit_that_the_script_does_not_test_is_no_block() {
    let refused = reading().saying(Some(libc::ENOENT), None, About::Target);
    doubts!(refused.saying(None, Some(Sign::UsedUp), About::NoPath), Doubt::OtherLimit(_));
    doubts!(refused.saying(Some(libc::EMFILE), None, About::Target), Doubt::OtherLimit(_));
    doubts!(refused.exiting(Exit::Code(128 + libc::SIGKILL)), Doubt::OtherLimit(_));
    doubts!(refused.told(EventKind::Refused, Layer::Limit, "limits.pids", "a new process"), Doubt::OtherLimit(_));
}
