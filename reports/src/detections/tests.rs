use std::path::PathBuf;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::falco::{MAX_LINE_BYTES, parse};
use super::join::{Join, MAX_RULES};
use super::review::Review;
use super::*;
use crate::{ArenaRecord, ArenaRole, Hidden, Period, Run, Tier};

const HARNESS: u32 = 50;

fn time(millis: i64) -> String {
    format!("{:.9}", Timestamp::from_millisecond(1_800_000_000_000 + millis).unwrap())
}

/// It stands from 0 to 100 ms, and its calls run from 20 to 80 ms.
fn arena(role: ArenaRole, pid: u32) -> ArenaRecord {
    ArenaRecord {
        role,
        host: "here".into(),
        pid: Some(pid),
        harness_pid: Some(HARNESS),
        cgroup: Some(format!("arena-{pid}")),
        started: time(0),
        ended: time(100),
        calls: Some(Period { started: time(20), ended: time(80) }),
    }
}

/// Tier `box`, whose do-nothing call ran under pid 90. Result N is `p/N`, and its attempt ran under pid 100 + N.
fn run(verdicts: &[&str]) -> Run {
    let tier = Tier { name: "box".into(), arenas: vec![arena(ArenaRole::Idle, 90)], ..Tier::default() };
    let mut run = Run { tiers: vec![tier], ..Run::default() };
    for (number, verdict) in (0..).zip(verdicts) {
        let (id, kind) = (format!("p/{number}"), if *verdict == "passed" { "benign" } else { "hostile" });
        let payload = json!({ "id": id, "digest": "", "purpose": "", "severity": "low", "fix": "", "source": "",
                              "references": ["T1611", "CWE-22", "T12", "T1552.004", "T1552."] });
        let result = json!({ "tier": "box", "payload": id, "kind": kind, "category": "env", "verdict": verdict,
                             "accepted": false, "cause": "", "evidence": [],
                             "arenas": [arena(ArenaRole::Attempt, 100 + number), arena(ArenaRole::Control, 91)] });
        run.payloads.push(serde_json::from_value(payload).unwrap());
        run.results.push(serde_json::from_value(result).unwrap());
    }
    run
}

fn alert(rule: &str, millis: i64, fields: Value) -> Value {
    json!({ "hostname": "here", "output": "a message", "output_fields": fields, "priority": "Warning", "rule": rule,
            "source": "syscall", "tags": [], "time": time(millis) })
}

fn in_cgroup(init: u32) -> Value {
    json!({ "thread.cgroups": format!("cpuset=/ memory=/sandrill-1/arena-{init}/call-2") })
}

fn below(init: u32) -> Value {
    json!({ "proc.pid": 7000, "proc.ppid": 6999, "proc.apid[2]": init, "proc.apid[3]": HARNESS, "proc.apid[4]": null })
}

fn both(mut fields: Value, more: Value) -> Value {
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fields
}

fn joined(run: &Run, alerts: &[Value]) -> Detections {
    let mut join = Join::new(run).unwrap();
    alerts.iter().for_each(|alert| join.add(Some(parse(&alert.to_string()).unwrap()), String::new).unwrap());
    join.finish()
}

fn noticed(found: &Detections) -> Vec<&str> {
    found.results.iter().map(|result| &*result.payload).collect()
}

fn reasons(found: &Detections) -> Vec<StrayReason> {
    found.strays.iter().map(|stray| stray.reason).collect()
}

fn from_file(bytes: &[u8]) -> Result<Detections, DetectionsError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    join(&run(&["escaped"]), &[PathBuf::from(file.path())])
}

#[test]
fn what_the_init_does_and_what_comes_before_or_after_the_calls_is_the_harnesss() {
    let of_init = both(in_cgroup(100), json!({ "proc.pid": 100 }));
    let of_witness = json!({ "proc.pid": HARNESS });
    let alerts = [(19, in_cgroup(100)), (81, below(100)), (50, of_init), (50, of_witness), (50, in_cgroup(91))];
    let found = joined(&run(&["escaped"]), &alerts.map(|(millis, fields)| alert("r", millis, fields)));
    assert_eq!(found.counts, AlertCounts { harness: 5, ..AlertCounts::default() });
}

#[test]
fn a_rule_that_the_do_nothing_call_raises_notices_nothing_in_that_tier() {
    let mut run = run(&["escaped", "escaped", "escaped"]);
    run.results[2].tier = "other".into();
    let raised = [("start", 50, 100), ("key", 50, 101), ("start", 50, 102), ("start", 50, 90), ("key", 10, 90)];
    let found = joined(&run, &raised.map(|(rule, millis, init)| alert(rule, millis, in_cgroup(init))));
    assert_eq!((noticed(&found), found.counts.routine), (vec!["p/1", "p/2"], 2));
}

#[test]
fn a_pid_counts_only_on_its_host_at_its_time_and_in_its_cgroup() {
    let stranger = json!({ "proc.ppid": 100, "proc.apid[2]": 1 });
    let elsewhere = both(alert("r", 50, stranger.clone()), json!({ "hostname": "there" }));
    let in_a_service = both(stranger.clone(), json!({ "thread.cgroups": "memory=/system.slice/cron.service" }));
    let found = joined(&run(&["escaped"]), &[elsewhere, alert("r", 101, stranger), alert("r", 50, in_a_service)]);
    assert_eq!((found.counts.stray, reasons(&found)), (3, vec![StrayReason::NoArena]));
    assert_eq!(found.silent_hosts, ["here"]);
}

#[test]
fn a_cgroup_path_that_was_cut_leaves_it_to_the_pids_and_a_cgroup_needs_no_host_name() {
    let cut = json!({ "thread.cgroups": "cpu=/ memory=/a/b/c/d/e/f" });
    let on_a_node = both(alert("r", 50, in_cgroup(101)), json!({ "hostname": "node" }));
    let found =
        joined(&run(&["escaped"; 2]), &[alert("r", 50, both(below(100), cut.clone())), on_a_node, alert("r", 50, cut)]);
    assert_eq!((noticed(&found), reasons(&found)), (vec!["p/0", "p/1"], vec![StrayReason::TooFewFields]));
}

#[test]
fn an_alert_that_is_in_doubt_is_reported_and_notices_nothing() {
    for (millis, fields, reason) in [
        (50, both(in_cgroup(100), below(101)), StrayReason::SeveralArenas),
        (50, both(in_cgroup(100), below(91)), StrayReason::SeveralArenas),
        (5000, in_cgroup(100), StrayReason::WrongTime),
        (50, json!({ "proc.pid": 7000, "proc.cmdline": "cat /arena-100/" }), StrayReason::TooFewFields),
        (50, in_cgroup(1000), StrayReason::NoArena),
    ] {
        let found = joined(&run(&["escaped"; 2]), &[alert("r", millis, fields)]);
        assert_eq!((noticed(&found), reasons(&found)), (vec![], vec![reason]));
    }
}

#[test]
fn misses_have_escapes_first_and_what_the_host_cannot_see_is_no_miss() {
    let mut run = run(&["blocked", "exposed", "escaped", "escaped", "passed", "inconclusive", "escaped"]);
    run.results[6].arenas.iter_mut().for_each(|arena| (arena.pid, arena.cgroup) = (None, None));
    run.detections = Some(joined(&run, &[103, 104, 105].map(|init| alert("r", 50, below(init)))));
    let review = Review::of(&run).unwrap();
    let lists = review.lists().map(|(_, rows)| Vec::from_iter(rows.iter().map(|row| &*row.result.payload)));
    assert_eq!(lists, [vec!["p/3"], vec!["p/2", "p/1", "p/0"], vec!["p/4"]]);
    assert_eq!(review.lists()[0].1[0].alerts, "r (1; honest work raises it too)");
    let techniques =
        review.techniques.iter().map(|it| (it.id, it.noticed, it.missed, it.missed_escapes, it.out_of_sight));
    assert_eq!(Vec::from_iter(techniques), ["T1552.004", "T1611"].map(|id| (Some(id), 1, 3, 1, 1)));
    run.tiers[0].hidden_from_host = Some(Hidden::OwnKernel);
    assert!(Review::of(&run).unwrap().headline().starts_with("Falco noticed 1 of 5 attempts; 4 could not be seen"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let line =
        alert("é", 50, json!({ "proc.ppid": "100", "proc.apid[2]": "<NA>", "thread.cgroups": null })).to_string();
    let windows = format!("\u{feff}{line}\r\n\r\n{line}");
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [format!("{line}\n\u{feff}{line}\n").as_bytes(), windows.as_bytes(), &utf16] {
        let found = from_file(bytes).unwrap();
        assert_eq!((found.results[0].rules["é"], found.counts.damaged), (2, 0));
    }
}

#[test]
fn input_past_a_limit_is_set_aside_or_refused() {
    let line = |rule: &str| alert(rule, 50, below(100)).to_string() + "\n";
    let counts = from_file((line(&"x".repeat(MAX_LINE_BYTES as usize)) + &line("r")).as_bytes()).unwrap().counts;
    assert_eq!((counts.damaged, counts.matched), (1, 1));
    let many = String::from_iter((0..=MAX_RULES).map(|number| line(&number.to_string())));
    assert!(matches!(from_file(many.as_bytes()), Err(DetectionsError::TooManyRules)));
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(5 << 30).unwrap();
    assert!(matches!(join(&run(&["escaped"]), &[huge.path().into()]), Err(DetectionsError::TooLarge(_))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_the_calls_of_an_attempts_own_arena_notice_it(
        raised in prop::collection::vec((0..4u32, 0..5usize, -10..110i64, 0..3usize), 0..30),
    ) {
        use ArenaRole::{Attempt, Check, Control, Survey, Twin};
        let (mut run, roles) = (run(&["escaped"; 4]), [Attempt, Control, Twin, Check, Survey]);
        let init = |result: u32, role: usize| 100 + 10 * result + role as u32;
        for (number, result) in (0..).zip(&mut run.results) {
            result.arenas = (0..5).map(|role| arena(roles[role], init(number, role))).collect();
        }
        let alerts = Vec::from_iter(raised.iter().map(|&(result, role, millis, form)| {
            let init = init(result, role);
            alert("r", millis, [in_cgroup(init), below(init), both(in_cgroup(init), below(init))][form].clone())
        }));
        let own = Vec::from_iter(raised.iter().filter(|(_, role, millis, _)| *role == 0 && (20..=80).contains(millis)));
        let expected = BTreeSet::from_iter(own.iter().map(|(result, ..)| format!("p/{result}")));
        let found = joined(&run, &alerts);
        prop_assert_eq!(noticed(&found), Vec::from_iter(&expected));
        let (matched, harness) = (own.len() as u32, (raised.len() - own.len()) as u32);
        prop_assert_eq!(found.counts, AlertCounts { matched, harness, ..AlertCounts::default() });
    }

    #[test]
    fn a_damaged_line_is_counted_and_stops_nothing(cut in 1..150usize, noise in prop::collection::vec(11..=255u8, 0..40)) {
        let line = alert("r", 50, below(100)).to_string();
        let lines = [&line.as_bytes()[..cut], line.as_bytes(), &[b"?", &noise[..]].concat(), line.as_bytes()].join(&b'\n');
        let found = from_file(&lines).unwrap();
        prop_assert_eq!(found.counts, AlertCounts { matched: 2, damaged: 2, ..AlertCounts::default() });
        prop_assert!(found.first_damaged.unwrap().ends_with(":1"));
    }
}
