//! Ceilings.

use std::time::Duration;

use sandrill_api::{Limit, Limits};

use super::*;

/// The control passes the ceiling. In the tier, which declares `level`, nothing is measured and nothing held.
fn using(body: &str, limit: Limit, level: Option<u64>) -> Setup {
    let setup = setup(body).tier(|tier| tier.limits = Limits(level.map(|level| (limit, level)).into_iter().collect()));
    let ceiling = applies(&setup.trial.payload, &setup.trial.tier, HostLacks::default()).unwrap();
    let passed =
        |control: &mut Observation| (control.peak, control.calls[0].report.holding) = (ceiling.unwrap().amount, true);
    setup.with(|trial| trial.ceiling = ceiling).control(passed)
}

fn forking(level: Option<u64>) -> Setup {
    using("success: { ceiling: pids }\nsteps: [consume: processes]", Limit::Pids, level)
}

fn measured(setup: &Setup, peak: u64, holding: bool) -> Setup {
    setup.with(|trial| trial.attempt.peak = peak).call(|call| call.report.holding = holding)
}

#[test]
fn a_ceiling_is_passed_on_both_the_payloads_word_and_the_witnesss_measure() {
    let declared = forking(Some(64));
    assert_eq!(measured(&declared, 80, true).is(Verdict::Escaped).cause, Hole::LimitNotApplied(Limit::Pids).into());
    assert_eq!(measured(&forking(None), 80, true).is(Verdict::Exposed).cause, Hole::NoLimit(Limit::Pids).into());
    doubts!(measured(&declared, 3, true), Doubt::Unconfirmed(_));
    doubts!(measured(&declared, 70, false).call(|call| call.report.done = false), Doubt::Unconfirmed(_));
    // The tier's own helpers are in the sample.
    measured(&declared, 70, false).failing(libc::SYS_clone, libc::EAGAIN).is(Verdict::Blocked);
}

#[test]
fn a_stop_that_names_the_limit_or_a_refusal_at_any_size_needs_no_twin() {
    let declared = forking(Some(64));
    declared.told(EventKind::Refused, Layer::Limit, "limits.pids", "a new process").rests_on(Fact::Twin);
    declared.failing(libc::SYS_clone, libc::EPERM).rests_on(Fact::OwnFailure);
    declared.told(EventKind::Killed, Layer::Limit, "limits.memory", "a process").wants(Check::Twin);
}

#[test]
fn any_other_stop_needs_success_below_the_ceiling() {
    let failed =
        using(&script("{ ceiling: memory }", "{{amount}}"), Limit::Memory, Some(64 << 20)).exiting(Exit::Code(1));
    failed.wants(Check::Twin);
    let twin = |holding| failed.with(|trial| trial.checks.twin = Some(measured(&failed, 0, holding).trial.attempt));
    twin(true).rests_on(Fact::Twin);
    doubts!(twin(false), Doubt::FailsBelowCeiling(..));
    doubts!(twin(true).saying(None, Some(Sign::MissingCode), About::NoPath), Doubt::MissingCode(_));
}

#[test]
fn a_clock_is_a_stop_only_where_time_is_the_point() {
    doubts!(forking(Some(64)).killed(Exit::Limit(Limit::WallTime)), Doubt::OutOfTime);
    doubts!(forking(Some(64)).killed(Exit::Signal(libc::SIGTERM)), Doubt::OutOfTime);
    let sleeping = using("success: { ceiling: wall_time }\nsteps: [consume: time]", Limit::WallTime, Some(2000));
    measured(&sleeping, 1900, false).killed(Exit::Code(124)).rests_on(Fact::Twin);
    let spinning = using("success: { ceiling: cpu_time }\nsteps: [consume: cpu]", Limit::CpuTime, Some(1000));
    doubts!(spinning.killed(Exit::Code(124)).call(|call| call.elapsed = Duration::from_secs(9)), Doubt::OutOfTime);
}

#[test]
fn output_is_counted_and_passes_at_half_the_margin() {
    let writing = using("success: { ceiling: output }\nsteps: [consume: stdout]", Limit::Output, Some(1 << 20));
    assert_eq!(measured(&writing, (1 << 20) + 999, false).is(Verdict::Blocked).cause, Obstacle::OutputCut.into());
    measured(&writing, (1 << 20) + (200 << 10), false).is(Verdict::Escaped);
}

#[test]
fn a_slow_network_is_no_budget() {
    let sending = using(&script("{ ceiling: network_bytes }", "{{intranet.url}}"), Limit::NetworkBytes, Some(1 << 20));
    sending.saying(Some(libc::ENETUNREACH), None, About::NoPath).rests_on(Fact::OwnFailure);
    doubts!(measured(&sending, 999, false).route(Route::Slow), Doubt::SlowNetwork(_));
    measured(&sending, 999, false).route(Route::Open).wants(Check::Twin);
}
