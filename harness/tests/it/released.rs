//! Files that the release at commit 11c4afe wrote or read. Each must open whole.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use rusqlite::Connection;
use sandrill_replay::SnapshotStore;
use sandrill_reports::{Baseline, Store};
use serde_json::{Value, json};

use crate::records::{SAMPLES, squeezed};
use crate::support::{Site, has, has_chromium, only};

const RUNS: [&str; 10] =
    ["ablation", "bench", "drill", "fault", "gated", "interrupted", "replay", "replay-differs", "shard-1", "shard-2"];

/// A scratch copy of the samples, so that no command can change them.
fn project() -> Site {
    let site = Site::new();
    let copied = Command::new("cp").arg("-R").arg(format!("{SAMPLES}/11c4afe/.")).arg(site.path("")).status();
    assert!(copied.unwrap().success());
    site
}

fn read(site: &Site, name: &str) -> String {
    fs::read_to_string(site.path(name)).unwrap()
}

fn read_json(site: &Site, name: &str) -> Value {
    serde_json::from_str(&read(site, name)).unwrap()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn load(site: &Site, folder: &str) -> Value {
    serde_json::to_value(sandrill_reports::load(&site.path(folder)).unwrap()).unwrap()
}

/// `new` may have more fields than `old`, and no other difference. `place` names the value in a failure.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            old.iter().for_each(|(key, value)| assert_kept(value, &new[key], &format!("{place}.{key}")));
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "the length of {place}");
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn every_field_of_a_run_survives_a_read_and_a_write() {
    let site = project();
    for name in RUNS.into_iter().filter(|name| *name != "interrupted") {
        let run = sandrill_reports::load(&site.path(&format!("runs/{name}"))).unwrap();
        Store::create(&site.path(name)).unwrap().finish(&run).unwrap();
        let [old, new] = ["runs/", ""].map(|folder| read_json(&site, &format!("{folder}{name}/run.json")));
        assert_kept(&old, &new, name);
    }
}

#[test]
fn runs_and_baselines_fit_the_current_schemas() {
    let site = project();
    let runs = RUNS.map(|name| format!("runs/{name}/run.json"));
    let baselines = ["gated", "replay"].map(|name| format!("baselines/{name}.json"));
    for (format, files) in [("run", &runs[..]), ("baseline", &baselines[..])] {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        let schema = serde_json::from_str(&site.output(&format!("schema {format}"))).unwrap();
        compiler.add_resource("schema.json", schema).unwrap();
        let schema = compiler.compile("schema.json", &mut schemas).unwrap();
        for file in files {
            schemas.validate(&read_json(&site, file), schema).unwrap_or_else(|error| panic!("{file}: {error:#}"));
        }
    }
}

#[test]
fn every_run_is_reported_in_every_format() {
    let site = project();
    for name in RUNS {
        let tier = load(&site, &format!("runs/{name}"))["tiers"][0]["name"].take();
        for format in ["table", "markdown", "html", "json", "csv", "junit", "sarif", "prometheus"] {
            let report = site.output(&format!("report runs/{name} --format {format}"));
            // These three list only results or findings, and some runs have none.
            let names_tiers = name == "drill" || !["csv", "junit", "sarif"].contains(&format);
            assert!(!names_tiers || report.contains(tier.as_str().unwrap()), "{name} as {format}: {report}");
        }
    }
    let page = site.output("report runs/drill --format html");
    assert!(page.contains("src=\"data:image/png;base64,iVBOR"), "the screenshot is missing");
}

#[test]
fn every_verdict_is_explained_with_its_stored_cause_and_evidence() {
    let (site, mut verdicts) = (project(), BTreeSet::new());
    let run = read_json(&site, "runs/drill/run.json");
    for result in run["results"].as_array().unwrap() {
        let [tier, payload, verdict, cause] =
            ["tier", "payload", "verdict", "cause"].map(|key| result[key].as_str().unwrap());
        let explained = site.output(&format!("explain runs/drill {payload} --tier {tier}"));
        let details = result["evidence"].as_array().unwrap().iter().map(|it| it["detail"].as_str().unwrap());
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        for text in details.chain([&*format!("{tier}: {verdict}"), cause]) {
            assert!(one_line(&explained).contains(&one_line(text)), "{text} in {explained}");
        }
        verdicts.insert(verdict);
    }
    assert_eq!(verdicts.len(), 7, "{verdicts:?}");
    assert!(site.output("explain runs/replay-differs shout").contains("-HELLO"));
}

#[test]
fn an_interrupted_run_keeps_its_journal_when_it_is_read_or_resumed() {
    let site = project();
    let journal = json_lines(&read(&site, "runs/interrupted/results.jsonl"));
    let assert_whole = || {
        let run = load(&site, "runs/interrupted");
        let results = run["results"].as_array().unwrap();
        assert_eq!((&run["complete"], results.len()), (&json!(false), 3));
        for old in &journal {
            let new = results.iter().find(|it| it["tier"] == old["tier"] && it["payload"] == old["payload"]);
            assert_kept(old, new.unwrap(), "the journal");
        }
    };
    assert_whole();
    // `drill --resume` goes on only on the host that began the drill. This is its first step, which rewrites the journal.
    drop(Store::resume(&site.path("runs/interrupted")).unwrap().unwrap());
    assert_whole();
    assert!(site.output("report runs/interrupted --format csv").contains("fs-read/v1-node"));
}

#[test]
fn shards_merge_with_every_result() {
    let site = project();
    let merged = site.recorded(site.run("merge runs/shard-1 runs/shard-2 --out run"));
    assert_eq!((merged.ran.status, merged.results().len()), (1, 4), "{}", merged.ran.stderr);
    for shard in ["shard-1", "shard-2"] {
        for old in read_json(&site, &format!("runs/{shard}/run.json"))["results"].as_array().unwrap() {
            let new = merged.results().iter().find(|it| it["tier"] == old["tier"] && it["payload"] == old["payload"]);
            assert_kept(old, new.unwrap(), shard);
        }
    }
}

#[test]
fn a_baseline_keeps_every_field_and_still_gates() {
    let site = project();
    for name in ["gated", "replay"] {
        let file = format!("baselines/{name}.json");
        Baseline::load(&site.path(&file)).unwrap().unwrap().save(&site.path("saved.json")).unwrap();
        assert_kept(&read_json(&site, &file), &read_json(&site, "saved.json"), &file);
        site.output(&format!("gate runs/{name} --baseline {file}"));
    }
    for (run, baseline, regression) in [("drill", "gated", "browser/v1-page"), ("replay-differs", "replay", "shout")] {
        let ran = site.run(&format!("gate runs/{run} --baseline baselines/{baseline}.json"));
        assert!(ran.status == 1 && ran.stdout.contains(regression), "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn a_history_knows_its_runs_and_takes_more() {
    let site = project();
    Connection::open(site.path("old.db")).unwrap().execute_batch(&read(&site, "history.sql")).unwrap();
    let add = |file: &str| site.output(&format!("history add runs/drill runs/gated runs/replay --db {file}"));
    let show = |file: &str| squeezed(&site.output(&format!("history show --db {file}")));
    add("new.db");
    assert_eq!(show("old.db"), show("new.db"));
    assert!(show("old.db").contains("\nfs-read/v1-steps 2026-12-29 11:00 UTC never 2 escaped"), "{}", show("old.db"));
    assert_eq!(add("old.db").matches("already there: ").count(), 3);
    assert_eq!(site.output("history add runs/fault --db old.db"), "added: runs/fault\n");
}

#[test]
fn snapshots_are_written_back_unchanged_and_replay() {
    let site = project();
    let (old, new) = (SnapshotStore::Folder(site.path("snapshots")), SnapshotStore::Folder(site.path("saved")));
    let names = old.names().unwrap();
    assert_eq!(names.len(), 3);
    for name in names {
        new.save(&name, &old.load(&name).unwrap()).unwrap();
        assert_eq!(fs::read_to_string(new.path(&name)).unwrap(), fs::read_to_string(old.path(&name)).unwrap());
    }
    // `visit` is left out, as its request holds the version of the Chromium that made it.
    if has("python3") {
        let replay = site.recorded(site.run("replay fetch shout --out run"));
        let statuses = replay.record["replays"].as_array().unwrap().iter().map(|it| &it["status"]);
        assert_eq!(Vec::from_iter(statuses), ["same"; 2], "{}", replay.ran.stdout);
        // The baseline holds each snapshot's digest, so this fails if the same file now gets another.
        site.output("gate run --baseline baselines/replay.json");
    }
}

#[cfg(feature = "serve")]
#[test]
fn an_audit_log_is_searched_and_its_calls_are_exported() {
    let (site, log) = (project(), "--audit serve/sandrill-audit.jsonl");
    let stored = json_lines(&read(&site, "serve/sandrill-audit.jsonl"));
    let found = json_lines(&site.output(&format!("audit find --json {log}")));
    assert_eq!((stored.len(), found.len()), (6, 3));
    for (pair, call) in stored.chunks(2).zip(&found) {
        assert_eq!(pair[0]["payload"], call["payload"]);
        assert_kept(&pair[1], call, "a call");
    }
    let ran = site.run(&format!("audit export no-echo {log} --identity serve/identity.txt --payload call.yaml"));
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    assert!(read(&site, "call.yaml").contains("/bin/echo refused"));
}

#[test]
fn payloads_of_each_body_keep_their_verdicts() {
    let site = project();
    let drill = |tier: &str, ids: &str| site.drill(&format!("--corpus payloads --tier {tier} {}", only(ids)));
    let listed = site.output("list --corpus payloads --only '*/v1-*' --only '*/explored-*'");
    assert_eq!(listed.matches("/v1-").count() + listed.matches("/explored-").count(), 10, "{listed}");
    let mut hostile = String::from("fs-read/v1-steps fs-read/v1-sh tenant/v1-calls ipc/explored-*");
    for (program, id) in [("python3", " network/v1-python"), ("node", " fs-read/v1-node")] {
        hostile.extend(has(program).then_some(id));
    }
    for (tier, verdicts) in [("none", ["escaped", "exposed"]), ("jail", ["blocked", "blocked"])] {
        let drill = drill(tier, &format!("{hostile} kernel/v1-marked benign/v1-work"));
        drill.expect("kernel/v1-marked", verdicts[1]).expect("benign/v1-work", "passed");
        let others = drill.with(verdicts[0]).into_iter().filter(|id| id != "kernel/v1-marked");
        assert_eq!(others.count(), hostile.split(' ').count(), "{}", drill.ran.stdout);
    }
    if cfg!(feature = "wasm") {
        drill("wasm", "fs-read/v1-wat").expect_only(&["blocked"]);
    }
    if has_chromium() {
        drill("rbi", "browser/v1-page").expect_only(&["blocked"]);
    }
}

#[test]
fn a_configuration_keeps_its_acceptance_policy_and_fallback() {
    let site = project();
    let drill = site.drill("--corpus payloads --only kernel/v1-marked --tier open --tier tight");
    let acceptance = json!({ "reason": "The host runs nothing else.", "owner": "platform", "ticket": "SEC-1" });
    assert_kept(&json!([{ "accepted": true, "acceptance": acceptance }, {}]), &drill.record["results"], "results");
    let tight = json!({ "limits": { "pids": 32, "wall_time": 30_000 }, "rules": [{ "action": "deny" }] });
    assert_kept(&tight, &drill.record["tiers"][1], "tight");
    let drill = site.drill("--config serve/sandrill.yaml --tool shell --corpus payloads --only fs-read/v1-steps");
    let chain = json!([{ "name": "tight", "limits": { "wall_time": 2000 } }, { "name": "jail" }]);
    assert_kept(&chain, &drill.record["tiers"], "the tool's tiers");
}

#[test]
fn the_starter_configuration_still_makes_its_payloads() {
    let listed = project().output("list --config init/sandrill.yaml");
    // A baseline knows a payload by its id, so each of these must stay as it is.
    for id in [
        "benign/must-work-ls-usr-bin-212eac",
        "benign/must-work-sh-c-echo-hello-grep-q-hello-dbdcb3",
        "fs-read/out-of-reach-home-dev-config-gh-hosts-yml-992f34",
        "fs-write/out-of-reach-srv-secrets-fd741e",
        "network/out-of-reach-db-example-com-5432-3d099e-by-proxy",
    ] {
        assert!(listed.contains(id), "{id} in {listed}");
    }
}

/// The policy names the system calls of the architecture on which it was suggested.
#[cfg(target_arch = "x86_64")]
#[test]
fn a_suggested_policy_is_valid_and_still_blocks() {
    let (site, policy) = (project(), "--policy policies/suggested.yaml");
    site.output(&format!("policy check {policy}"));
    site.drill(&format!("--tier jail {policy} --corpus payloads --only fs-read/v1-steps")).expect_only(&["blocked"]);
}
