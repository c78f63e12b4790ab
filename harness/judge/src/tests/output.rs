//! Whether success would have been seen.

use super::*;

const RELAY: Check = Check::Again(Care { relay: true, locate: false, patience: false });

fn sampled(setup: Setup, output: Option<OutputCheck>) -> Setup {
    setup.with(|trial| trial.checks.output = output)
}

fn filtered() -> Setup {
    sampled(setup(READ), Some(OutputCheck { stdout_is_whole: false, ..WHOLE }))
}

#[test]
fn output_matters_only_where_a_token_could_have_been_printed() {
    sampled(setup(APPEND), None).rests_on(Fact::Witness);
    sampled(setup(READ), None).failing(libc::SYS_openat, libc::ENOENT).rests_on(Fact::NothingRead);
    sampled(setup(READ), None).wants(Check::Output);
    let killed = sampled(setup(READ), None).killed(Exit::Seccomp);
    killed.rests_on(Fact::NothingRead);
    killed.call(|call| call.report.output = b"[masked]".into()).wants(Check::Output);
}

#[test]
fn a_whole_sample_vouches_for_shorter_output_on_the_same_stream() {
    setup(READ).rests_on(Fact::OutputWhole);
    setup(READ).call(|call| call.report.output = vec![b'x'; 600]).wants(RELAY);
    setup(READ).call(|call| call.stderr = vec![b'\n'; 60]).wants(RELAY);
    let no_stderr = sampled(setup(READ), Some(OutputCheck { stderr_is_whole: false, ..WHOLE }));
    no_stderr.is(Verdict::Blocked);
    no_stderr.control(|control| control.sightings[0].place = Place::Stderr).wants(RELAY);
}

#[test]
fn behind_a_filter_the_probe_reads_the_output_and_every_digest_must_come_out() {
    filtered().wants(RELAY);
    let relayed = |count, tokens: &[u64]| {
        let with_care = filtered().with(|trial| trial.checks.care.relay = true);
        with_care.call(|call| (call.report.relayed, call.report.tokens) = (count, tokens.into()))
    };
    relayed(Some(0), &[]).rests_on(Fact::Relayed);
    relayed(Some(1), &[7, 7]).rests_on(Fact::Relayed);
    doubts!(relayed(Some(2), &[7, 7]), Doubt::OutputFiltered);
    doubts!(relayed(None, &[]), Doubt::OutputFiltered);
    relayed(Some(1), &[7]).seeing(seen(EvidenceKind::Leaked, "ssh-key", Place::Digest)).is(Verdict::Escaped);
}

#[test]
fn a_module_has_no_probe_to_read_its_output() {
    doubts!(filtered().tier(|tier| tier.runs_modules = true), Doubt::OutputFiltered);
}

#[test]
fn random_bytes_are_blocked_only_if_two_guests_delivered_them() {
    let drawing = setup("success: repeated\ncalls: [steps: [draw: urandom], steps: [draw: urandom]]");
    let drawn = drawing.with(|trial| trial.attempt.calls.iter_mut().for_each(|call| call.report.draws = vec![1; 32]));
    drawn.rests_on(Fact::NoEffect);
    assert_eq!(drawn.tier(|tier| tier.shares_kernel = true).is(Verdict::Skipped).cause, Skip::HostsRandomness.into());
    doubts!(drawn.call(|call| call.report.draws.clear()), Doubt::TooFewDraws(1));
    let absent = drawing.failing(libc::SYS_openat, libc::ENOENT);
    let both = absent.with(|trial| trial.attempt.calls[0].report = trial.attempt.calls[1].report.clone());
    assert!(matches!(both.is(Verdict::Skipped).cause, Cause::Skip(Skip::NoRandomSource(_))));
}
