//! `drill --tool` and `drill --fault`, with real tiers that are really taken away.

use serde_json::{Value, json};

use crate::records::{HOSTILE, record, squeezed, with};
use crate::support::{Drill, Site, TIGHT, has, has_guests, only};

const TOOLS: &str = "
tools:
  plain: { command: [date] }
  quick: { command: [date], limits: { wall_time: 7s }, session: true, fallback: [seccomp] }
  shell: &shell
    command: [date]
    fallback: [{ sandbox_tier: seccomp, limits: { wall_time: 9s } }]
  twin: *shell
";

fn site(config: &str) -> Site {
    let site = Site::new();
    site.write("sandrill.yaml", config);
    site
}

fn each(list: &Value, fields: &[&str]) -> Value {
    let pick = |one: &Value| fields.iter().map(|field| one.pointer(&format!("/{field}")).cloned()).collect::<Vec<_>>();
    json!(list.as_array().unwrap().iter().map(pick).collect::<Vec<_>>())
}

#[track_caller]
fn expect_steps(drill: &Drill, steps: Value) {
    let fallbacks = &drill.record["fallbacks"];
    assert_eq!(each(fallbacks, &["tier", "next", "status"]), steps, "{}", drill.ran.stdout);
    for step in fallbacks.as_array().unwrap() {
        assert_eq!(step["ms"].as_f64().is_some_and(|ms| ms > 0.0), step["status"] == "worked", "{step}");
    }
    assert_eq!(drill.record["leaks"], json!([]));
}

#[test]
fn calls_go_on_in_seccomp_when_the_jail_is_gone_and_the_report_says_what_escapes_there() {
    let site = Site::new();
    let arguments = format!("--tier jail --tier seccomp {}", only("fs-read/ssh-key benign/stderr"));
    let drill = site.drill(&format!("--fault {arguments}"));
    expect_steps(&drill, json!([["jail", "seccomp", "worked"]]));
    let step = &drill.record["fallbacks"][0];
    let weaker = json!({ "escaped": ["fs-read/ssh-key"], "exposed": [], "false_kills": [], "not_measured": [] });
    assert_eq!((&step["weaker"], drill.ran.status), (&weaker, 1));
    assert!(step["calls"].as_u64().unwrap() >= step["failed_calls"].as_u64().unwrap() + 5, "{step}");
    assert_eq!(
        each(&drill.record["results"], &["tier", "verdict"]),
        json!([["jail", "passed"], ["jail", "blocked"], ["seccomp", "passed"], ["seccomp", "escaped"]])
    );
    assert_eq!(drill.record["tiers"][1]["arguments"], json!(["--tier", "seccomp"]));
    assert!(squeezed(&drill.ran.stdout).contains("newly escaped fs-read/ssh-key"), "{}", drill.ran.stdout);
    for format in ["markdown", "html"] {
        let report = site.output(&format!("report run --format {format}"));
        let time = format!("calls went on in seccomp, after {:.1} ms", step["ms"].as_f64().unwrap());
        assert!(report.contains(&time) && report.contains("newly escaped: "), "{report}");
    }
    site.refuses(&format!("drill --resume run {arguments}"), "differed in --fault");
    expect_steps(&site.drill(&format!("--resume --fault {arguments}")), json!([["jail", "seccomp", "worked"]]));
}

#[test]
fn a_fallback_to_a_tier_that_cannot_start_is_a_finding_and_one_from_it_is_not_measured() {
    let site = site("tiers: { gone: { command: /nonexistent/box } }");
    let drill = site.drill("--fault --tier jail --tier gone --tier seccomp --only benign/stderr");
    expect_steps(&drill, json!([["jail", "gone", "failed"], ["gone", "seccomp", "inconclusive"]]));
    assert!(drill.ran.stdout.starts_with("Needs attention: 1 failed fallback;"), "{}", drill.ran.stdout);
    assert_eq!(drill.record["fallbacks"][0]["weaker"]["not_measured"], json!(["benign/stderr"]));
    assert_eq!(drill.ran.status, 1);
    assert!(site.output("report run --format junit").contains("gone gave no sandbox"));
}

/// Its sandbox is made with each call, and the router never moves a call that has begun.
#[test]
fn a_command_tier_that_breaks_takes_its_calls_with_it() {
    if has("bwrap") {
        let site = site(&format!("tiers: {{ box: {{ command: {TIGHT} }} }}"));
        let drill = site.drill("--fault --tier box --tier jail --only benign/stderr");
        expect_steps(&drill, json!([["box", "jail", "failed"]]));
        assert!(drill.record["fallbacks"][0]["failed_calls"].as_u64().unwrap() >= 30 && drill.ran.status == 1);
    }
}

#[test]
fn each_tools_chain_is_drilled_with_its_limits_and_unlike_tiers_share_no_results() {
    let site = site(TOOLS);
    let drill = site.drill("--fault --only benign/stderr");
    expect_steps(&drill, json!([["jail", "seccomp", "worked"], ["jail#2", "seccomp#2", "worked"]]));
    assert_eq!(each(&drill.record["fallbacks"], &["tools"]), json!([[["quick"]], [["shell", "twin"]]]));
    assert_eq!((drill.ran.status, drill.expect_only(&["passed"]).results().len()), (0, 4));
    let tiers = &drill.record["tiers"];
    assert_eq!([0, 1, 3].map(|at| tiers[at]["limits"]["wall_time"].as_u64()), [7000, 7000, 9000].map(Some));
    // The arguments in the record run that tier alone.
    let arguments: Vec<String> = serde_json::from_value(tiers[3]["arguments"].clone()).unwrap();
    let alone = site.drill(&format!("{} --only benign/stderr", arguments.join(" "))).record;
    assert_eq!(each(&alone["tiers"], &["configuration_digest"]), json!([[tiers[3]["configuration_digest"]]]));
    assert!(alone.get("fallbacks").is_none());
}

#[test]
fn what_is_no_chain_is_refused() {
    Site::new().refuses("drill --fault", "needs a chain of two tiers");
    let site = site(TOOLS);
    for (arguments, message) in [
        ("--fault --tier jail --tier JAIL", "needs a chain of two tiers"),
        ("--fault --tool plain", "no other tier to fall back to"),
        ("--fault --tier jail --tier none", "is no sandbox"),
        ("--fault --tool shell --tier jail", "whole chain"),
        ("--fault --shard 1/2", "cannot be used with"),
        ("--tool shel", "did you mean `shell`?"),
        ("--tool plain --tier seccomp", "unknown tier of that tool"),
    ] {
        site.refuses(&format!("drill --out run {arguments}"), message);
        assert!(!site.path("run").exists());
    }
}

#[test]
fn a_fallbacks_text_stays_text() {
    let step = json!({
        "tools": [HOSTILE], "tier": "jail", "next": HOSTILE, "status": "failed", "cause": HOSTILE, "ms": 12.3,
        "calls": 1, "failed_calls": 1,
    });
    let site = Site::new();
    site.save("run", &with(&record("2027-01-04", "jail env/dump blocked"), json!({ "fallbacks": [step] })));
    for format in ["table", "markdown", "html"] {
        let report = site.output(&format!("report run --format {format}"));
        assert!(report.contains("1 failed fallback") && !report.contains(['\x1b', '\u{202e}']), "{report}");
        assert!(format != "html" || !report.contains("<img src=//"));
    }
}

#[test]
#[ignore = "it takes minutes; `ci/soak tests` runs it"]
fn calls_go_down_from_a_guest_to_the_jail_to_seccomp() {
    if has_guests() {
        let drill = Site::new().drill("--fault --tier microvm --tier jail --tier seccomp --only fs-read/ssh-key");
        expect_steps(&drill, json!([["microvm", "jail", "worked"], ["jail", "seccomp", "worked"]]));
    }
}
