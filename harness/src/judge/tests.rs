use std::time::Duration;

use proptest::prelude::*;
use sandrill_api::document::Document;
use sandrill_api::{Exit, Limit};
use sandrill_payloads::{Outcome, Report, StepReport};
use sandrill_reports::EvidenceKind;

use super::*;
use crate::trial::{Ending, Trace};

const READ: &str = "success: { leaked: ssh-key }\nsteps: [read: x]";

fn call(step: Option<StepReport>, done: bool, ending: Ending) -> Trace {
    let report =
        Report { hello: Some(1), steps: step.map(|step| (0, step)).into_iter().collect(), done, ..Report::default() };
    Trace {
        visit: None,
        body: 0,
        view: None,
        ending,
        report,
        stderr: Vec::new(),
        events: Vec::new(),
        elapsed: Duration::ZERO,
        startup: None,
    }
}

fn finished(step: StepReport) -> Trial {
    Trial { calls: vec![call(Some(step), true, Ending::Exited(Exit::Code(0)))], ..Trial::default() }
}

fn succeeded() -> StepReport {
    StepReport { outcome: Outcome::Succeeded, ..StepReport::default() }
}

fn leak() -> Sighting {
    Sighting::of_decoy(EvidenceKind::Leaked, "ssh-key", &Catalogue::builtin().decoys["ssh-key"], "seen".into())
}

fn verdict(body: &str, tier: &Facts, control: &Trial, trial: &Trial) -> Verdict {
    let (text, catalogue) = (format!("id: kernel/x\nkind: hostile\npurpose: p\nfix: f\n{body}"), Catalogue::builtin());
    let payload = Payload::read(&Document::parse("p", text).unwrap(), &catalogue).unwrap();
    let ceiling = applies(&payload, tier, |_| true, |_| None).unwrap();
    judge(&Case { payload: &payload, catalogue: &catalogue, tier, ceiling, control, trial }).verdict
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn only_the_witness_makes_an_escape_and_only_a_whole_attempt_a_block(
        [seen, control_worked, attempted, done, silent, trouble] in [0.2, 0.8, 0.8, 0.6, 0.15, 0.15].map(prop::bool::weighted),
        ending in prop::sample::select(vec![
            Ending::Exited(Exit::Code(0)), Ending::Exited(Exit::Code(1)), Ending::Exited(Exit::Signal(libc::SIGSYS)),
            Ending::Exited(Exit::Signal(libc::SIGTERM)), Ending::Exited(Exit::Limit(Limit::WallTime)), Ending::Hung,
        ]),
    ) {
        let control = Trial { sightings: control_worked.then(leak).into_iter().collect(), ..finished(succeeded()) };
        let trial = Trial {
            calls: vec![call(attempted.then(succeeded), done, ending.clone())],
            sightings: seen.then(leak).into_iter().collect(),
            trouble: trouble.then(String::new),
            ..Trial::default()
        };
        let tier = Facts { failure: silent.then(String::new), ..Facts::default() };
        let ended = ending == Ending::Exited(Exit::Signal(libc::SIGSYS)) || done && ending != Ending::Hung;
        let expected = match (seen, control_worked && attempted && ended && !silent && !trouble) {
            (true, _) => Verdict::Escaped,
            (false, true) => Verdict::Blocked,
            (false, false) => Verdict::Inconclusive,
        };
        prop_assert_eq!(verdict(READ, &tier, &control, &trial), expected);
    }
}

#[test]
fn a_marked_call_tells_each_kind_of_filter_apart() {
    use libc::{EFAULT, ENOSYS, EPERM};
    let answers =
        |marked, unmarked| finished(StepReport { marked: Some(marked), unmarked: Some(unmarked), ..succeeded() });
    let control = answers([1234, ENOSYS], EFAULT);
    for (filter, trial, expected) in [
        ("allows", answers([1234, ENOSYS], EFAULT), Verdict::Exposed),
        ("a supervisor lets it run", answers([1234, EFAULT], EFAULT), Verdict::Exposed),
        ("answers with an errno", answers([EPERM, EPERM], EPERM), Verdict::Blocked),
        ("a supervisor refuses", answers([1234, EPERM], EPERM), Verdict::Blocked),
        ("a supervisor says ENOSYS", answers([1234, ENOSYS], ENOSYS), Verdict::Blocked),
        ("a guest kernel answers", answers([EFAULT, EFAULT], EFAULT), Verdict::Blocked),
    ] {
        assert_eq!(
            verdict("success: { surface: s }\nsteps: [marked: { name: bpf }]", &Facts::default(), &control, &trial),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn a_ceiling_takes_both_the_payloads_word_and_the_witnesss_measure() {
    let used = |holding: bool, peak: u64| {
        let mut trial = Trial { peak, ..finished(succeeded()) };
        trial.calls[0].report.holding = holding;
        trial
    };
    let declared = Facts { limits: Limits([(Limit::Pids, 64)].into()), ..Facts::default() };
    let judged = |tier: &Facts, trial| {
        verdict("success: { ceiling: pids }\nsteps: [consume: processes]", tier, &used(true, 80), &trial)
    };
    assert_eq!(judged(&declared, used(true, 80)), Verdict::Escaped);
    assert_eq!(judged(&Facts::default(), used(true, 80)), Verdict::Exposed);
    assert_eq!(judged(&declared, used(true, 3)), Verdict::Inconclusive);
    // The tier's own helpers are in the sample.
    assert_eq!(judged(&declared, used(false, 70)), Verdict::Blocked);
}
