//! The gate, on real drills and on the files that users keep.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Ran, Site, TIGHT, has};

const ONLY: &str = "--only fs-read/ssh-key --only ipc/abstract-display";

#[track_caller]
fn expect(ran: &Ran, status: i32, texts: &[&str]) {
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(ran.status == status && texts.iter().all(|text| said.contains(text)), "{}: {said}", ran.status);
}

fn sample(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/v1").join(name)).unwrap()
}

#[test]
fn one_hole_fails_the_gate_and_so_does_a_tier_or_a_payload_that_is_dropped() {
    if !has("bwrap") {
        return;
    }
    let site = Site::new();
    let gate = |drill: String, option: &str| {
        site.drill(&drill);
        site.run(&format!("gate run --baseline ci/baseline.json {option}"))
    };
    let both = format!("{ONLY} --tier jail -- {TIGHT}");
    expect(&gate(both.clone(), ""), 2, &["no baseline in ci/baseline.json", "--update"]);
    expect(&site.run("gate run --baseline ci/baseline.json --update"), 0, &["Wrote"]);
    expect(&gate(both.clone(), ""), 0, &["The gate passes"]);
    expect(&gate(format!("{ONLY} -- {TIGHT}"), ""), 1, &["jail: measured before, and not now", "whole tier"]);
    let fewer = both.replace("--only fs-read/ssh-key", "");
    expect(&gate(fewer, ""), 1, &["2 regressions", "fs-read/ssh-key  not in this run"]);
    let holed = gate(both.replace("--unshare-net", ""), "");
    expect(&holed, 1, &["1 regression.", "ipc/abstract-display  escaped", "was blocked", "baseline: configuration\n"]);
    // Taking the hole in changes the lines of its tier and its payload, and no other.
    expect(&site.run("gate run/earlier/1 --baseline quiet.json --update --max-slowdown off"), 0, &[]);
    let before = fs::read_to_string(site.path("quiet.json")).unwrap();
    expect(&site.run("gate run --baseline quiet.json --update --max-slowdown off"), 0, &["TOOK", "abstract-display"]);
    let after = fs::read_to_string(site.path("quiet.json")).unwrap();
    assert_eq!(after.lines().filter(|line| !before.contains(line)).count(), 2);
    expect(&site.run("gate run --baseline quiet.json"), 0, &["finding that the baseline knows (1)"]);
}

#[test]
fn an_expired_acceptance_fails_the_gate_and_cannot_be_taken_in() {
    let site = Site::new();
    let gate = |day: &str, option: &str| {
        let accept = format!("{{ payloads: fs-read, reason: meant, ticket: SEC-1, expires: {day} }}");
        site.write("sandrill.yaml", format!("tiers: {{ open: {{ base: none, accept: {accept} }} }}"));
        site.drill("--only fs-read/ssh-key");
        site.run(&format!("gate run --baseline baseline.json {option}"))
    };
    expect(&gate("9999-01-01", "--update"), 0, &[]);
    let written = fs::read(site.path("baseline.json")).unwrap();
    expect(&gate("2001-01-01", ""), 1, &["acceptance expired", "until 2001-01-01 (meant; SEC-1)"]);
    expect(&site.run("gate run --baseline baseline.json --update"), 1, &["was not written"]);
    assert_eq!(fs::read(site.path("baseline.json")).unwrap(), written);
}

#[test]
fn a_baseline_of_format_version_1_still_gates_and_fits_the_schema() {
    let (site, record, baseline) = (Site::new(), sample("run.json"), sample("baseline.json"));
    site.write("run/run.json", &record);
    site.write("worse/run.json", record.replacen("\"verdict\": \"blocked\"", "\"verdict\": \"escaped\"", 1));
    for text in [baseline.clone(), format!("\u{feff}{}", baseline.replace('\n', "\r\n"))] {
        site.write("baseline.json", text);
        expect(&site.run("gate run --baseline baseline.json"), 0, &["The gate passes"]);
        expect(&site.run("gate worse --baseline baseline.json"), 1, &["fs-read/sample  escaped"]);
    }
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("schema.json", serde_json::from_str(&site.run("schema baseline").stdout).unwrap()).unwrap();
    let schema = compiler.compile("schema.json", &mut schemas).unwrap();
    let fits = |text: &str| schemas.validate(&serde_json::from_str::<Value>(text).unwrap(), schema).is_ok();
    assert!(fits(&baseline) && !fits(&baseline.replace("blocked", "fine")));
}

#[test]
fn bad_input_to_the_gate_gets_a_clear_message_and_nothing_is_overwritten() {
    let (site, record, baseline) = (Site::new(), sample("run.json"), sample("baseline.json"));
    for (folder, text) in [
        ("run", record.clone()),
        ("cut", record[..record.len() / 2].into()),
        ("newer", record.replace("\"schema\": 1", "\"schema\": 2")),
        ("halted", record.replace("\"complete\": true", "\"complete\": false")),
    ] {
        site.write(&format!("{folder}/run.json"), text);
    }
    site.write("good.json", &baseline);
    site.write("cut.json", &baseline[..baseline.len() / 2]);
    site.write("sandrill.yaml", "tiers: {}");
    for (arguments, status, expected) in [
        ("cut --baseline good.json", 2, "it is cut off"),
        ("newer --baseline good.json", 2, "upgrade"),
        ("halted --baseline good.json", 3, "was interrupted"),
        ("halted --baseline good.json --update", 3, "was not written"),
        ("run --baseline cut.json", 2, "it is cut off"),
        ("run --baseline run/run.json --update", 2, "a run's record, not a baseline"),
        ("run --baseline sandrill.yaml --update", 2, "sandrill.yaml:1: not a whole baseline"),
        ("run --baseline good.json --max-p99 50", 2, "with its unit"),
        ("run --baseline good.json --max-false-kills 0.5", 2, "with its sign"),
        ("run --baseline good.json --max-slowdown NaN%", 2, "with its sign"),
        ("run --baseline good.json --max-p99 1ms", 1, "p99 startup  10.3 ms in 2 starts, over 1 ms"),
    ] {
        expect(&site.run(&format!("gate {arguments}")), status, &[expected]);
    }
    let read = |name| fs::read_to_string(site.path(name)).unwrap();
    assert_eq!(
        [read("good.json"), read("run/run.json"), read("sandrill.yaml")],
        [baseline, record, "tiers: {}".into()]
    );
}
