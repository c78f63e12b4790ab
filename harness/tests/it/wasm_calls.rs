//! Users' own modules in tier `wasm`: `run`, `record`, `replay` and `bench`.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Ran, Site};

fn with_tool() -> Site {
    let site = Site::new();
    site.write("tool.wasm", wat::parse_str(include_str!("fixtures/tool.wat")).unwrap());
    site.write("input", "typed");
    site
}

fn fed(site: &Site, arguments: &str) -> Ran {
    let input = File::open(site.path("input")).unwrap();
    site.command(arguments).env("KEPT", "yes").env("DROPPED", "no").stdin(input).output().unwrap().into()
}

/// Runs a module whose `_start` has this code. Its input stays open and empty.
fn outcome(policy: &str, fields: &str, code: &str) -> Value {
    let site = Site::new();
    site.write("policy.yaml", policy);
    site.write("m.wat", format!("(module {fields} (memory (export \"memory\") 2) (func (export \"_start\") {code}))"));
    let mut command = site.command("run --tier wasm --policy policy.yaml --json m.wat");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _input = child.stdin.take();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

fn import(name: &str) -> String {
    format!("(import \"wasi_snapshot_preview1\" \"{name}\" (func $call (param i32 i32 i32 i32) (result i32)))")
}

#[test]
fn a_module_gets_its_arguments_input_variables_and_workspace() {
    let (site, elsewhere) = (with_tool(), with_tool());
    site.write("policy.yaml", "environment: { keep: [KEPT] }");
    let ran = fed(&site, "run --tier wasm --policy policy.yaml tool.wasm one --two");
    assert!(ran.stdout.starts_with("tool.wasm\0one\0--two\0") && ran.stdout.ends_with("\0typed"), "{}", ran.stderr);
    assert!(ran.stdout.contains("KEPT=yes") && !ran.stdout.contains("DROPPED") && ran.status == 7);
    let first = fs::read(site.path("out")).unwrap();
    assert_eq!(fed(&site, &format!("run --tier wasm -- {}", elsewhere.path("tool.wasm").display())).status, 7);
    assert_ne!(fs::read(site.path("out")).unwrap()[8..24], first[8..24], "only a snapshot's random bytes repeat");
}

#[test]
fn each_limit_ends_a_module_with_its_event() {
    let flood = "(i32.store (i32.const 4) (i32.const 4096))
        (loop (drop (call $call (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))) (br 0))";
    let blocked = "(i32.store (i32.const 4) (i32.const 1))
        (drop (call $call (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))";
    let grow = "(drop (table.grow (ref.null func) (i32.const 20000000)))";
    for (limit, others, fields, code) in [
        ("cpu_time", "300ms, wall_time: 60s", String::new(), "(loop (br 0))"),
        ("wall_time", "500ms", import("fd_read"), blocked),
        ("output", "64K, wall_time: 60s", import("fd_write"), flood),
        ("memory", "64M, wall_time: 60s", String::new(), "(drop (memory.grow (i32.const 1023)))"),
        ("memory", "64M, wall_time: 60s", "(table 0 funcref)".into(), grow),
    ] {
        let ended = outcome(&format!("limits: {{ {limit}: {others} }}"), &fields, code);
        assert_eq!((&ended["exit"], &ended["status"]), (&json!({ "limit": limit }), &json!(124)), "{ended}");
        assert_eq!(ended["events"][0]["rule"], format!("limits.{limit}"));
    }
}

#[test]
fn a_trap_is_named_and_what_is_not_enforced_is_a_gap() {
    let policy =
        "network: { allow: ['api.test:443'] }\nsyscalls: { always: [bpf] }\nfilesystem: { read: [/etc/passwd] }
rules: [{ id: none, match: { runtime_call: subprocess.run }, action: deny }]";
    let ended = outcome(policy, "(func $share (drop (i32.div_u (i32.const 1) (i32.const 0))))", "(call $share)");
    assert_eq!((&ended["status"], &ended["events"][0]["layer"]), (&json!(134), &json!("wasm")), "{ended}");
    assert_eq!(ended["events"][0]["subject"], "the call: integer divide by zero, in `share`");
    for part in ["`rules`", "`network`", "`syscalls`", "/etc/passwd"] {
        assert!(ended["gaps"].to_string().contains(part), "{ended}");
    }
}

#[test]
fn what_cannot_be_run_says_why() {
    let site = Site::new();
    let cases: [(&str, &[u8], &str); 7] = [
        ("script", b"#!/bin/sh\necho\n", "no WebAssembly module"),
        ("cut.wasm", b"\0asm\x01\0\0\0\x01\x7f", "the module is not valid"),
        ("component.wasm", b"\0asm\x0d\0\x01\0", "wasm32-wasip1"),
        ("typo.wat", b"(module\n  (fnuc))", "at 2:4"),
        ("library.wat", b"(module)", "exports no `_start`"),
        ("web.wat", b"(module (import \"env\" \"fetch\" (func)) (func (export \"_start\")))", "`fetch` from `env`"),
        ("folder/", b"", "not a regular file"),
    ];
    for (name, content, expected) in cases {
        site.write(&name.replace('/', "/file"), content);
        let ran = site.run(&format!("run --tier wasm {name}"));
        assert!(ran.status == 125 && ran.stderr.contains(expected), "{name}: {}", ran.stderr);
    }
    assert!(site.run("run --tier wasm absent.wasm").stderr.contains("No such file"));
    let recorded = site.run("record bad --tier wasm -- cut.wasm");
    assert!(
        recorded.status == 2 && recorded.stderr.contains("cut.wasm: the module is not valid"),
        "{}",
        recorded.stderr
    );
}

#[test]
fn a_snapshot_of_a_module_repeats_its_clock_and_random_bytes() {
    let site = with_tool();
    let recorded = fed(&site, "record tool --tier wasm --runs 2 --env OWN=1 -- tool.wasm word");
    assert!(recorded.stdout.contains("in wasm: exit 7") && recorded.stdout.contains("1 file"), "{}", recorded.stderr);
    let snapshot =
        sandrill_replay::SnapshotStore::Folder(site.path("snapshots")).load(&"tool".parse().unwrap()).unwrap();
    let (said, saved) = (String::from_utf8_lossy(&snapshot.did.stdout), format!("{:?}", snapshot.did.files));
    assert!(said.starts_with("tool.wasm\0word\0") && said.contains("OWN=1") && said.ends_with("typed"), "{said}");
    let files = sandrill_replay::tree::apply(&[], &snapshot.did.files);
    assert_eq!(files[0].content[..8], 1_735_689_600_050_000_000u64.to_le_bytes(), "{saved}");
    let replayed = site.recorded(site.run("replay --tier wasm --tier jail --out run"));
    let status = |tier: &str| {
        replayed.record["replays"].as_array().unwrap().iter().find(|one| one["tier"] == tier).unwrap()["status"].clone()
    };
    assert_eq!((status("wasm"), status("jail")), (json!("same"), json!("skipped")), "{}", replayed.ran.stdout);
}

#[test]
fn a_bench_times_modules() {
    let site = Site::new();
    let bench = site.recorded(site.run("bench --tier wasm --runs 2 --concurrency 2 --out run"));
    bench.expect_only(&["passed"]);
    let tier = &bench.record["tiers"][0];
    assert_eq!((&tier["program"], &tier["startup_ms"]["n"]), (&json!("wasmtime"), &json!(2)));
}
