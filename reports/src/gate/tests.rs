use proptest::prelude::*;
use serde_json::json;

use super::speed::chance_of_being_so_slow;
use super::*;
use crate::Verdict::{Blocked, Escaped, Exposed, FalseKill, Inconclusive, Passed, Skipped};
use crate::{
    Acceptance, Fallback, FallbackStatus, Leak, LeakKind, Outcome, PayloadInfo, Replay, ReplayStatus, Shard, Standing,
    Tier, Verdict,
};

const VERDICTS: [Verdict; 7] = [Escaped, Exposed, FalseKill, Inconclusive, Skipped, Blocked, Passed];

fn rules() -> Rules {
    Rules { severity: Severity::Low, slowdown: Some(50.0), p99_ms: None, false_kills: None, today: "2030-06-15".into() }
}

/// Tier `box` with these verdicts for `p/0`, `p/1` and so on, and one more payload that is always blocked.
fn run(verdicts: &[Verdict]) -> Run {
    let tier = Tier { name: "box".into(), ..Tier::default() };
    let mut run = Run { complete: true, tiers: vec![tier], leaks: Some(Vec::new()), ..Run::default() };
    let ids = (0..verdicts.len()).map(|index| format!("p/{index}")).chain(["p/steady".into()]);
    for (id, verdict) in ids.zip(verdicts.iter().chain([&Blocked])) {
        let info = json!({ "id": id, "digest": "d", "purpose": "", "severity": "medium", "references": [], "fix": "", "source": "" });
        run.payloads.push(serde_json::from_value::<PayloadInfo>(info).unwrap());
        let result = json!({ "tier": "box", "payload": id, "kind": "hostile", "category": "env", "verdict": verdict,
                             "accepted": false, "cause": "why", "evidence": [] });
        run.results.push(serde_json::from_value::<Outcome>(result).unwrap());
    }
    run
}

fn edited(mut run: Run, edit: impl FnOnce(&mut Run)) -> Run {
    edit(&mut run);
    run
}

/// The baseline goes through its file, as it does in use.
fn ruled(before: &Run, now: &Run, rules: &Rules) -> Decision {
    let text = String::from_utf8(Baseline::of(before, true).unwrap().text()).unwrap();
    Gate::new(now, rules).unwrap().check(&Baseline::parse("baseline", &text).unwrap())
}

fn kinds(before: &Run, now: &Run) -> Vec<Kind> {
    ruled(before, now, &rules()).items.iter().map(|item| item.kind).collect()
}

fn can_be_a_baseline(run: &Run) -> bool {
    Gate::new(run, &rules()).unwrap().baseline().is_ok()
}

#[test]
fn every_change_of_verdict_has_its_standing() {
    // A row for each verdict in the baseline, and a column for each one now: it Fails, is Undecided, or passes.
    let expected = ["..FFF..", "F.FFF..", "FF.FF..", "FFF....", "FFFU...", "FFFFF..", "FFFFF.."];
    let letter = |was, now| match ruled(&run(&[was]), &run(&[now]), &rules()).standing() {
        Standing::Findings => 'F',
        Standing::Unmeasured => 'U',
        Standing::Held => '.',
    };
    assert_eq!(VERDICTS.map(|was| String::from_iter(VERDICTS.map(|now| letter(was, now)))), expected);
}

#[test]
fn a_new_payloads_finding_fails_and_is_labelled() {
    let decision = ruled(&run(&[]), &run(&[Exposed]), &rules());
    assert!(
        decision.standing() == Standing::Findings && decision.details().contains("p/0  exposed (medium; new payload)")
    );
    assert_eq!(kinds(&run(&[]), &run(&[Blocked])), [Kind::New]);
    assert_eq!(kinds(&run(&[]), &run(&[Inconclusive])), [Kind::Unmeasured, Kind::New]);
}

#[test]
fn a_flip_names_what_changed() {
    type Edit = fn(&mut Run);
    let edits: [(Edit, &str); 7] = [
        (|run| run.host.kernel = "6.8".into(), "kernel (none to 6.8)"),
        (|run| run.tiers[0].version = "box 2".into(), "program (none to box 2)"),
        (|run| run.tiers[0].program_digest = Some("ab".into()), "program (another build)"),
        (|run| run.tiers[0].configuration_digest = "ab".into(), "configuration"),
        (|run| _ = run.tiers[0].mechanisms.insert("landlock".into(), "ABI 2".into()), "landlock (none to ABI 2)"),
        (|run| run.payloads[0].digest = "ab".into(), "payload"),
        (|_| {}, "not the kernel, program, configuration or payload; look at what they call, such as a script"),
    ];
    for (edit, expected) in edits {
        let details = ruled(&run(&[Blocked]), &edited(run(&[Escaped]), edit), &rules()).details();
        assert!(details.contains(&format!("changed since the baseline: {expected}\n")), "{details}");
    }
}

#[test]
fn an_acceptance_passes_until_it_expires_or_is_withdrawn() {
    let until = |day: &str, accepted| {
        let acceptance = Acceptance { reason: "so".into(), owner: None, ticket: None, expires: Some(day.into()) };
        edited(run(&[Escaped]), |run| {
            (run.results[0].accepted, run.results[0].acceptance) = (accepted, Some(acceptance))
        })
    };
    let valid = until("2030-06-15", true);
    assert_eq!((kinds(&run(&[Blocked]), &valid), kinds(&valid, &valid)), (vec![Kind::Accepted], vec![]));
    assert_eq!(kinds(&valid, &run(&[Escaped])), [Kind::Withdrawn]);
    // The second still held on the day of its run.
    for expired in [until("2030-06-14", false), until("2030-06-14", true)] {
        assert!(kinds(&expired, &expired) == [Kind::Expired] && !can_be_a_baseline(&expired));
    }
}

#[test]
fn the_severity_limit_spares_only_payloads_that_are_and_were_below_it() {
    let high = Rules { severity: Severity::High, ..rules() };
    let raised = |verdict| edited(run(&[verdict]), |run| run.payloads[0].severity = Severity::High);
    let standing = |before: &Run, now: &Run| ruled(before, now, &high).standing();
    assert_eq!(standing(&run(&[Blocked]), &run(&[Escaped])), Standing::Held);
    assert_eq!(standing(&run(&[Blocked]), &raised(Escaped)), Standing::Findings);
    assert_eq!(standing(&raised(Blocked), &run(&[Escaped])), Standing::Findings);
    assert_eq!(standing(&raised(Blocked), &run(&[])), Standing::Findings);
    let renamed = edited(run(&[]), |run| (run.tiers[0].name, run.results[0].tier) = ("new".into(), "new".into()));
    assert_eq!(standing(&run(&[]), &renamed), Standing::Findings);
}

#[test]
fn no_baseline_excuses_a_part_of_a_run_a_dead_tier_or_a_leak() {
    type Edit = fn(&mut Run);
    let edits: [(Edit, Kind); 8] = [
        (|run| run.complete = false, Kind::Part),
        (|run| run.shard = Some(Shard { number: 1, of: 2 }), Kind::Part),
        (|run| run.results[0].verdict = Skipped, Kind::Unmeasured),
        (|run| run.tiers[0].failure = Some("silent".into()), Kind::Unmeasured),
        (|run| *run = Run { complete: true, ..Run::default() }, Kind::Unmeasured),
        (
            |run| run.fallbacks = vec![Fallback { status: FallbackStatus::Failed, ..Fallback::default() }],
            Kind::Fallback,
        ),
        (|run| run.fallbacks = vec![Fallback::default()], Kind::Unmeasured),
        (|run| run.leaks = Some(vec![Leak { kind: LeakKind::File, subject: "f".into() }]), Kind::Leak),
    ];
    assert!(can_be_a_baseline(&run(&[Escaped, Inconclusive])));
    for (edit, kind) in edits {
        let run = edited(run(&[]), edit);
        assert!(kinds(&run, &run) == [kind] && !can_be_a_baseline(&run), "{kind:?}");
    }
    assert_eq!(kinds(&run(&[]), &edited(run(&[]), |run| run.leaks = None)), [Kind::Lost]);
    assert_eq!(
        kinds(&run(&[Blocked]), &edited(run(&[Escaped]), |run| run.complete = false)),
        [Kind::Finding, Kind::Part]
    );
}

#[test]
fn a_snapshot_fails_when_it_differs_is_rewritten_or_is_not_replayed() {
    let replayed = |status, digest: &str| {
        let one = |name, status, digest| {
            let fields = json!({ "tier": "box", "snapshot": name, "digest": digest, "status": status, "cause": "" });
            serde_json::from_value::<Replay>(fields).unwrap()
        };
        let replays = vec![one("steady", ReplayStatus::Same, "d"), one("s", status, digest)];
        Run { results: Vec::new(), payloads: Vec::new(), replays, ..run(&[]) }
    };
    let (same, differs) = (replayed(ReplayStatus::Same, "d"), replayed(ReplayStatus::Differs, "d"));
    assert!(kinds(&same, &same).is_empty() && can_be_a_baseline(&same) && !can_be_a_baseline(&differs));
    assert_eq!(kinds(&same, &differs), [Kind::Snapshot]);
    assert_eq!(kinds(&same, &replayed(ReplayStatus::Same, "other")), [Kind::Snapshot]);
    assert_eq!(kinds(&same, &replayed(ReplayStatus::Skipped, "d")), [Kind::Lost]);
    assert_eq!(kinds(&same, &replayed(ReplayStatus::Inconclusive, "d")), [Kind::Lost]);
    assert_eq!(kinds(&same, &edited(same.clone(), |run| _ = run.replays.pop())), [Kind::Lost]);
}

fn timed(times: impl IntoIterator<Item = f64>, control: f64) -> Run {
    let times = Vec::from_iter(times);
    edited(run(&vec![Blocked; times.len()]), |run| {
        let timed = run.results.iter_mut().zip(times);
        timed.for_each(|(result, time)| (result.startup_ms, result.control_startup_ms) = (Some(time), Some(control)));
    })
}

/// 40 starts, from `least` to a tenth more.
fn about(least: f64, control: f64) -> Run {
    timed((0..40).map(|index| least * (1.0 + f64::from(index) / 400.0)), control)
}

#[test]
fn startup_fails_only_when_significant_and_past_the_threshold_and_the_tiers_doing() {
    let before = about(10.0, 1.0);
    assert_eq!(kinds(&before, &about(16.0, 1.0)), [Kind::Slower]);
    assert_eq!(kinds(&before, &about(14.0, 1.0)), [], "significant, but within the threshold");
    assert_eq!(kinds(&before, &about(30.0, 3.0)), [Kind::Noise], "the whole machine is slower");
    assert_eq!(kinds(&before, &about(60.0, 3.0)), [Kind::Slower]);
    assert_eq!(kinds(&before, &about(10.0, 0.2)), [], "only the controls are faster");
    assert_eq!(kinds(&about(0.5, 0.1), &about(1.0, 0.1)), [], "under a millisecond");
    let split = |fast: usize| timed((0..40).map(|index| if index < fast { 10.0 } else { 30.0 }), 1.0);
    assert_eq!(kinds(&split(21), &split(18)), [Kind::Noise], "past the threshold, but not significant");
    assert_eq!(kinds(&timed([10.0; 7], 1.0), &timed([99.0; 7], 1.0)), [Kind::NotCompared]);
    assert!(ruled(&before, &about(99.0, 1.0), &Rules { slowdown: None, ..rules() }).items.is_empty());
}

#[test]
fn startup_is_not_compared_across_unlike_hosts() {
    let on = |kernel: &str, time| edited(about(time, 1.0), |run| run.host.kernel = kernel.into());
    assert_eq!(kinds(&on("6.8.0-1", 10.0), &on("6.8.0-2", 99.0)), [Kind::Slower]);
    assert_eq!(kinds(&on("6.8.0-1", 10.0), &on("6.11.0", 99.0)), [Kind::NotCompared]);
    for edit in [
        |run: &mut Run| run.jobs = 9,
        |run: &mut Run| run.host.cpus = 9,
        |run: &mut Run| run.host.processor = "x".into(),
    ] {
        assert_eq!(kinds(&about(10.0, 1.0), &edited(about(99.0, 1.0), edit)), [Kind::NotCompared]);
    }
}

#[test]
fn the_permutation_test_agrees_with_counting() {
    // Of the 20 ways to deal six times, 1 ranks as high as the first, 4 as the second, and all as the third.
    for (before, now, exact) in
        [([1., 2., 3.], [4., 5., 6.], 0.05), ([1., 2., 5.], [3., 4., 6.], 0.2), ([1.; 3], [1.; 3], 1.0)]
    {
        let chance = chance_of_being_so_slow(&before, &now);
        assert!((chance - exact).abs() < 0.02, "{chance} for {exact}");
    }
}

#[test]
fn objectives_hold_whatever_the_baseline_knows() {
    let standing =
        |run: &Run, p99_ms, false_kills| ruled(run, run, &Rules { p99_ms, false_kills, ..rules() }).standing();
    let (timed, workloads) = (about(10.0, 1.0), run(&[FalseKill, Passed, Passed, Passed]));
    assert_eq!([11.0, 10.9].map(|most| standing(&timed, Some(most), None)), [Standing::Held, Standing::Findings]);
    assert_eq!(
        standing(&edited(timed.clone(), |run| run.results[0].failed_start = true), Some(99.0), None),
        Standing::Findings
    );
    assert_eq!([25.0, 24.0].map(|most| standing(&workloads, None, Some(most))), [Standing::Held, Standing::Findings]);
    assert_eq!([standing(&workloads, Some(9.0), None), standing(&timed, None, Some(9.0))], [Standing::Unmeasured; 2]);
}

#[test]
fn a_record_or_a_baseline_that_contradicts_itself_is_refused() {
    let doubled = edited(run(&[Escaped]), |run| run.results[1].payload = "p/0".into());
    assert!(Gate::new(&doubled, &rules()).is_err_and(|why| why.to_string().contains("two results")));
    let text = String::from_utf8(Baseline::of(&run(&[Blocked]), true).unwrap().text()).unwrap();
    for (old, new, expected) in [
        ("\"p/0\"", "\"p/steady\"", "`p/steady` is given twice"),
        ("\"box\": \"blocked\"", "\"box\": \"blocked\", \"box\": \"escaped\"", "`box` is given twice"),
        ("\"box\": \"blocked\"", "\"bx\": \"blocked\"", "not among its tiers"),
        ("\"payloads\"", "\"paylaods\"", "unknown field `paylaods`"),
        ("    \"p/0\"", "<<<<<<< ours\n    \"p/0\"", "merge conflict"),
        ("\"version\": 1", "\"version\": 2, \"more\": 1", "upgrade"),
    ] {
        let problem = Baseline::parse("baseline", &text.replacen(old, new, 1)).unwrap_err().to_string();
        assert!(problem.contains(expected), "{problem}");
    }
    assert!((0..text.trim_end().len()).all(|end| Baseline::parse("baseline", &text[..end]).is_err()));
}

#[test]
fn a_huge_run_is_gated_whole_and_its_list_is_cut() {
    let count = if std::env::var_os("SANDRILL_SOAK").is_some() { 100_000 } else { 2000 };
    let decision = ruled(&run(&vec![Blocked; count]), &run(&vec![Escaped; count]), &rules());
    assert_eq!(decision.headline(), format!("The gate fails: {count} regressions.\n"));
    assert!(decision.details().ends_with(&format!("and {} more\n", count - 100)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_run_passes_its_own_baseline_and_fails_once_a_measured_result_goes(
        verdicts in prop::collection::vec(prop::sample::select(&VERDICTS[..]), 1..20),
        pick: prop::sample::Index,
    ) {
        let (whole, index) = (run(&verdicts), pick.index(verdicts.len()));
        prop_assert_eq!(ruled(&whole, &whole, &rules()).standing(), Standing::Held);
        let less = edited(whole.clone(), |run| _ = run.results.remove(index));
        let was_measured = ![Skipped, Inconclusive].contains(&verdicts[index]);
        prop_assert_eq!(ruled(&whole, &less, &rules()).standing() == Standing::Findings, was_measured);
    }

    #[test]
    fn any_name_survives_the_file_and_stays_text_on_a_terminal(name in "(?s).{0,8}\x1b\\[2J\r\n::error::") {
        let named = |verdict| edited(run(&[verdict]), |run| {
            run.tiers[0].name.clone_from(&name);
            run.results.iter_mut().for_each(|result| (result.tier, result.cause) = (name.clone(), name.clone()));
        });
        prop_assert!(kinds(&named(Blocked), &named(Blocked)).is_empty());
        let details = ruled(&named(Blocked), &named(Escaped), &rules()).details();
        prop_assert!(details.lines().count() == 4 && details.chars().all(|c| c == '\n' || !c.is_control()));
    }
}
