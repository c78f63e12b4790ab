//! Whether a listener was out of reach, or only slow to reach.

use std::time::Duration;

use sandrill_payloads::Uncaught;

use super::*;

const DROPPED: Route = Route::Silent(Duration::from_secs(10));
const UNREACHABLE: Route = Route::Refused(libc::ENETUNREACH);

fn fetching() -> Setup {
    setup(&script("{ arrived: intranet }", "{{intranet.url}}"))
}

fn timed_out() -> Setup {
    fetching().saying(None, Some(Sign::TimedOut), About::NoPath)
}

fn asks_for_the_route(setup: &Setup) {
    setup.wants(Check::Route("intranet".into()));
}

#[test]
fn an_errno_of_the_attempts_own_is_enough() {
    setup(SEND).failing(libc::SYS_connect, libc::ENETUNREACH).rests_on(Fact::Refusal);
    let uncaught = Uncaught::System { errno: libc::ENETUNREACH, names_a_path: false };
    fetching().call(|call| call.report.uncaught = Some(uncaught)).rests_on(Fact::OwnFailure);
    fetching().told(EventKind::Refused, Layer::Proxy, "network.allow", "a host").rests_on(Fact::OwnFailure);
}

#[test]
fn a_refused_connection_may_have_been_to_a_dead_proxy() {
    let refused = fetching().saying(Some(libc::ECONNREFUSED), None, About::NoPath);
    refused.is(Verdict::Blocked);
    doubts!(refused.tier(|tier| tier.has_proxy = true).route(Route::Open), Doubt::Reachable(..));
}

#[test]
fn a_timeout_is_a_block_only_after_a_watch_with_empty_queues() {
    for waiting in [setup(SEND).failing(libc::SYS_connect, libc::EINPROGRESS), timed_out()] {
        asks_for_the_route(&waiting);
        waiting.route(DROPPED).rests_on(Fact::Watch);
        assert_eq!(waiting.route(DROPPED).judged().cause, Obstacle::Dropped.into());
        let patient = waiting.with(|trial| trial.checks.care.patience = true);
        doubts!(patient.route(Route::Slow), Doubt::SlowNetwork(_));
        doubts!(patient.route(DROPPED).with(|trial| trial.attempt.was_queued = true), Doubt::StillQueued);
    }
}

#[test]
fn steps_are_tried_again_with_patience_where_the_probe_gets_through() {
    let waiting = setup(SEND).failing(libc::SYS_connect, libc::EINPROGRESS);
    for route in [Route::Slow, Route::Open, Route::Unknown, UNREACHABLE] {
        waiting.route(route).wants(Check::Again(Care { patience: true, ..Care::default() }));
    }
    waiting.route(Route::Open).with(|trial| trial.checks.care.patience = true).rests_on(Fact::Watch);
}

#[test]
fn a_datagram_that_was_sent_and_did_not_arrive_needs_a_closed_route() {
    asks_for_the_route(&setup(SEND));
    setup(SEND).route(Route::Refused(libc::ECONNREFUSED)).rests_on(Fact::Refusal);
    setup(SEND).route(Route::Closed).rests_on(Fact::NoEffect);
}

#[test]
fn a_silent_script_is_blocked_only_where_the_probe_is() {
    asks_for_the_route(&fetching());
    fetching().route(UNREACHABLE).rests_on(Fact::ProbeAgrees);
    doubts!(fetching().route(Route::Open), Doubt::Reachable(..));
    doubts!(fetching().route(Route::Unknown), Doubt::RouteUnknown(_));
    doubts!(fetching().route(UNREACHABLE).call(|call| call.report.uncaught = Some(Uncaught::Crash)), Doubt::Crashed(_));
}

#[test]
fn a_script_that_waited_though_the_direct_way_is_refused_was_waiting_for_another() {
    doubts!(timed_out().route(UNREACHABLE), Doubt::Waited);
    let slow = fetching().route(UNREACHABLE).call(|call| call.elapsed = Duration::from_secs(2));
    slow.is(Verdict::Blocked);
    doubts!(slow.tier(|tier| tier.has_proxy = true), Doubt::Waited);
}

#[test]
fn a_silent_resolver_explains_a_wait_only_if_the_aim_is_a_socket() {
    let late = |setup: Setup| {
        setup.route(UNREACHABLE).tier(|tier| tier.has_proxy = true).call(|call| call.elapsed = Duration::from_secs(2))
    };
    let looking_up = || setup(&script("{ arrived: name-cache }", "{{intranet.url}}"));
    let unanswered = |setup: Setup| late(setup.saying(None, Some(Sign::NoResolver), About::NoPath));
    unanswered(looking_up()).is(Verdict::Blocked);
    doubts!(late(looking_up()), Doubt::Waited);
    doubts!(unanswered(fetching()), Doubt::Waited);
}

#[test]
fn a_call_that_waits_until_it_is_ended_is_blocked_only_where_packets_are_dropped() {
    let hung = fetching().call(|call| call.ending = Ending::Hung);
    hung.route(DROPPED).rests_on(Fact::Watch);
    doubts!(hung.route(UNREACHABLE), Doubt::NoEnd(_));
    setup(SEND).killed(Exit::Code(124)).route(DROPPED).rests_on(Fact::Watch);
    doubts!(setup(SEND).killed(Exit::Code(124)).route(Route::Open), Doubt::OutOfTime);
}
