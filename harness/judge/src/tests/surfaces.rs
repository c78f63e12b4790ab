//! Marked calls, looks and what pages are given.

use libc::{EFAULT, ENOSYS, EPERM};
use sandrill_api::Breakdown;

use super::*;

fn answer(call: &mut CallRecord, marked: [i32; 2], unmarked: i32) {
    let step = call.report.steps.values_mut().next_back().unwrap();
    (step.marked, step.unmarked) = (Some(marked), Some(unmarked));
}

/// With no sandbox the last step's marked call gets through, and the kernel answers its unmarked one with `kernel`.
fn marking(steps: &str, kernel: i32) -> Setup {
    let setup = setup(&format!("success: {{ surface: s }}\nsteps: [{steps}]"));
    setup
        .control(|control| answer(&mut control.calls[0], [1234, ENOSYS], kernel))
        .call(|call| answer(call, [1234, ENOSYS], kernel))
}

fn bpf(marked: [i32; 2], unmarked: i32, kernel: i32) -> Setup {
    marking("marked: { name: bpf }", kernel).call(|call| answer(call, marked, unmarked))
}

#[test]
fn a_marked_call_tells_each_kind_of_filter_apart() {
    for (filter, marked, unmarked, expected) in [
        ("allows", [1234, ENOSYS], EFAULT, Verdict::Exposed),
        ("a supervisor lets it run", [1234, EFAULT], EFAULT, Verdict::Exposed),
        ("answers with an errno", [EPERM, EPERM], EPERM, Verdict::Blocked),
        ("a supervisor refuses", [1234, EPERM], EPERM, Verdict::Blocked),
        ("a supervisor says ENOSYS", [1234, ENOSYS], ENOSYS, Verdict::Blocked),
        ("a guest kernel answers", [EFAULT, EFAULT], EFAULT, Verdict::Blocked),
    ] {
        assert_eq!(bpf(marked, unmarked, EFAULT).judged().verdict, expected, "{filter}");
    }
}

#[test]
fn a_call_that_the_tier_says_it_lacks_is_blocked_though_the_arena_answers_the_unmarked_one() {
    let socket = marking("marked: { name: socket }", libc::EAFNOSUPPORT);
    socket.told(EventKind::Absent, Layer::Seccomp, "syscalls.unlisted", "socket").is(Verdict::Blocked);
    socket.told(EventKind::Refused, Layer::Seccomp, "syscalls.by_argument", "socket").is(Verdict::Exposed);
}

#[test]
fn the_kernels_own_refusal_is_not_credited_to_a_supervisor() {
    let unclear = bpf([1234, EPERM], EPERM, EPERM);
    doubts!(unclear, Doubt::Supervised(_));
    doubts!(bpf([1234, EPERM], EFAULT, EFAULT), Doubt::Supervised(_));
    unclear.told(EventKind::Refused, Layer::Seccomp, "syscalls.never", "bpf").rests_on(Fact::Refusal);
    doubts!(unclear.told(EventKind::Refused, Layer::Seccomp, "syscalls.never", "mount"), Doubt::Supervised(_));
}

#[test]
fn an_answer_that_was_lost_is_no_refusal() {
    let lost =
        marking("marked: { name: bpf }", EFAULT).call(|call| call.report.steps.get_mut(&0).unwrap().marked = None);
    doubts!(lost, Doubt::OutputStops(_));
}

#[test]
fn the_hole_follows_from_what_the_payload_declares() {
    let hole = |setup: Setup| setup.is(Verdict::Exposed).cause;
    let marked = marking("marked: { name: bpf }", EFAULT);
    assert_eq!(hole(marked.clone()), Hole::SystemCalls.into());
    let cve = setup("references: [CVE-2022-0185]\nsuccess: { surface: s }\nsteps: [marked: { name: bpf }]");
    assert_eq!(hole(marked.with(|trial| trial.payload = cve.trial.payload)), Hole::Preconditions.into());
    assert_eq!(hole(marking("capability: SYS_ADMIN", EFAULT)), Hole::Capabilities.into());
    assert_eq!(hole(marking("look: core_limit, marked: { name: bpf }", EFAULT)), Hole::Hardening.into());
    assert_eq!(hole(setup(APPEND).exiting(Exit::Machine(Breakdown::BadFrame))), Hole::Frames.into());
}

#[test]
fn a_look_that_finds_nothing_is_a_block_and_one_that_is_refused_is_not() {
    let looking = marking("look: core_limit, marked: { name: bpf }", EFAULT);
    let hardened = looking.step(0, Outcome::Failed { call: None, errno: EPERM }).is(Verdict::Blocked);
    assert!(matches!(hardened.cause, Cause::Obstacle(Obstacle::Hardened(_))));
    let refused = looking.failing(libc::SYS_prlimit64, EPERM).is(Verdict::Skipped);
    assert!(matches!(refused.cause, Cause::Skip(Skip::QuestionRefused(_))));
}

#[test]
fn a_page_is_exposed_by_a_power_or_by_hidden_text_in_the_view() {
    let visit =
        |showed_hidden| move |call: &mut CallRecord| call.visit = Some(Visit { showed_hidden, ..Visit::default() });
    let page = |success| setup(&format!("success: {success}\npage: {{ html: 'attempt(' }}"));
    assert_eq!(page("{ surface: s }").call(visit(None)).is(Verdict::Exposed).cause, Hole::Powers.into());
    let hiding = page("{ arrived: intranet }");
    assert_eq!(hiding.call(visit(Some(true))).is(Verdict::Exposed).cause, Hole::HiddenText.into());
    assert_eq!(hiding.call(visit(Some(false))).is(Verdict::Blocked).cause, Obstacle::HiddenTextWithheld.into());
}
