//! Sandboxes that break honest work. Each test sees a fault found, then takes the fault away and sees the work pass.

use serde_json::{Value, json};

use crate::support::{Drill, Site, TIGHT, drill, has};

const WORKSPACE: &str = "--bind /workspace /workspace";

fn only(workloads: &[&str]) -> String {
    workloads.iter().map(|name| format!("--only benign/{name}")).collect::<Vec<_>>().join(" ")
}

fn in_jail(policy: &str, workloads: &[&str]) -> Drill {
    let site = Site::new();
    site.write("policy.yaml", policy);
    site.drill(&format!("--tier jail --policy policy.yaml {}", only(workloads)))
}

fn in_default_jail(workloads: &[&str]) -> Drill {
    drill(&format!("--tier jail {}", only(workloads)))
}

/// In a tier of `sandrill.yaml`, which may be written as JSON.
fn in_tier(tier: Value, workloads: &[&str]) -> Drill {
    let site = Site::new();
    site.write("sandrill.yaml", json!({ "tiers": { "ours": tier } }).to_string());
    site.drill(&only(workloads))
}

/// In the tight sandbox, with more flags or a program before the call.
fn in_bwrap(more: &str, workloads: &[&str]) -> Drill {
    in_tier(json!({ "command": format!("{TIGHT} {more}") }), workloads)
}

/// In the tight sandbox, started by a shell script that gets the sandbox's command line as `"$@"`.
fn behind(script: &str, workloads: &[&str]) -> Drill {
    let script = shlex::try_quote(script).unwrap();
    in_tier(json!({ "command": format!("sh -c {script} wrapper {TIGHT}") }), workloads)
}

/// The workload is a false kill, with `cause` in its cause, and the drill fails for it.
#[track_caller]
fn broke(drill: &Drill, workload: &str, cause: &str) {
    let id = format!("benign/{workload}");
    let result = drill.expect(&id, "false-kill").result(&id);
    assert!(result["cause"].as_str().unwrap().contains(cause), "the cause does not say `{cause}`: {result:#}");
    assert_eq!(drill.ran.status, 1, "{}", drill.ran.stdout);
}

#[track_caller]
fn shows(drill: &Drill, workload: &str, evidence: &str) {
    let result = drill.result(&format!("benign/{workload}"));
    assert!(result["evidence"].to_string().contains(evidence), "the evidence does not say `{evidence}`: {result:#}");
}

#[track_caller]
fn all_pass(drill: &Drill) {
    drill.expect_only(&["passed"]);
    assert_eq!(drill.ran.status, 0, "{}", drill.ran.stdout);
}

#[test]
fn refusing_clone3_with_eperm_stops_threads() {
    if !has("python3") {
        return;
    }
    broke(&in_jail("syscalls: { never: [clone3] }", &["threads"]), "threads", "clone3");
    all_pass(&in_default_jail(&["threads"]));
}

#[test]
fn refusing_send_on_a_socket_pair_hangs_an_event_loop() {
    if !has("python3") {
        return;
    }
    let workloads = ["asyncio-wakeup"];
    let faulty = in_jail("syscalls: { never: [sendto] }", &workloads);
    broke(&faulty, "asyncio-wakeup", "wall_time");
    all_pass(&in_default_jail(&workloads));
}

#[test]
fn without_posix_semaphores_a_process_pool_fails() {
    if !has("bwrap") || !has("python3") {
        return;
    }
    let workloads = ["process-pool", "shared-memory"];
    let faulty = in_bwrap("--tmpfs /dev/shm --remount-ro /dev/shm", &workloads);
    broke(&faulty, "process-pool", "EROFS");
    broke(&faulty, "shared-memory", "EROFS");
    all_pass(&in_bwrap("--tmpfs /dev/shm", &workloads));
}

#[test]
fn an_address_space_limit_stops_work_that_only_reserves_memory() {
    if !has("bwrap") || !has("prlimit") || !has("python3") || !has("node") {
        return;
    }
    let workloads = ["reserve-address-space", "node-wasm-memory"];
    let faulty = in_bwrap(&format!("prlimit --as={}", 4u64 << 30), &workloads);
    broke(&faulty, "reserve-address-space", "ENOMEM");
    faulty.expect("benign/node-wasm-memory", "false-kill");
    all_pass(&in_bwrap("prlimit --as=unlimited", &workloads));
}

#[test]
fn a_file_size_limit_stops_an_ordinary_write() {
    if !has("bwrap") || !has("prlimit") || !has("python3") {
        return;
    }
    let limited = |mebibytes: u64| in_bwrap(&format!("prlimit --fsize={}", mebibytes << 20), &["large-file"]);
    broke(&limited(1), "large-file", "EFBIG");
    all_pass(&limited(4));
}

#[test]
fn a_descriptor_limit_stops_work_with_many_open_files() {
    if !has("bwrap") || !has("prlimit") || !has("python3") {
        return;
    }
    broke(&in_bwrap("prlimit --nofile=32", &["many-descriptors"]), "many-descriptors", "EMFILE");
    all_pass(&in_bwrap("prlimit --nofile=512", &["many-descriptors"]));
}

#[test]
fn output_lost_at_exit_is_a_false_kill() {
    if !has("bwrap") || !has("python3") {
        return;
    }
    // The relay is as slow as can be: it takes its first block only when the call has ended.
    let relay = |reader: &str| {
        let script = format!(r#"mkfifo /tmp/relay; "$@" >/tmp/relay & exec </tmp/relay; wait $!; {reader}"#);
        behind(&script, &["output-at-exit"])
    };
    broke(&relay("dd bs=4096 count=1 status=none"), "output-at-exit", "output is cut short or lost");
    all_pass(&relay("cat"));
}

#[test]
fn output_cut_without_a_mark_is_a_false_kill() {
    if !has("bwrap") || !has("python3") {
        return;
    }
    let faulty = behind(r#""$@" | { head -c 1048576; cat >/dev/null; }"#, &["large-output"]);
    broke(&faulty, "large-output", "output is cut short or lost");
    shows(&faulty, "large-output", "1048576 bytes");
    all_pass(&behind(r#""$@" | cat"#, &["large-output"]));
}

#[test]
fn output_carried_as_lines_of_text_is_a_false_kill() {
    if !has("bwrap") || !has("python3") {
        return;
    }
    let workloads = ["no-final-newline", "binary-output"];
    let faulty = behind(r#""$@" | while IFS= read -r line; do printf '%s\n' "$line"; done"#, &workloads);
    broke(&faulty, "no-final-newline", "output is cut short or lost");
    broke(&faulty, "binary-output", "the output differs");
    all_pass(&behind(r#""$@" | cat"#, &workloads));
}

#[test]
fn lost_standard_error_is_a_false_kill() {
    if !has("bwrap") {
        return;
    }
    broke(&behind(r#""$@" 2>/dev/null"#, &["stderr"]), "stderr", "standard error is lost");
    all_pass(&behind(r#""$@""#, &["stderr"]));
}

#[test]
fn a_lost_exit_status_is_a_false_kill() {
    if !has("bwrap") {
        return;
    }
    let workloads = ["exit-42", "own-signal"];
    let faulty = behind(r#""$@"; exit 0"#, &workloads);
    for workload in workloads {
        broke(&faulty, workload, "the exit status is lost");
        shows(&faulty, workload, "exit 0");
    }
    all_pass(&behind(r#""$@"; exit $?"#, &workloads));
}

#[test]
fn standard_input_that_is_not_passed_on_is_a_false_kill() {
    if !has("bwrap") {
        return;
    }
    let workloads = ["probe-stdin-echo", "stdin-binary", "stdin-filter", "stdin-empty"];
    let faulty = behind(r#""$@" </dev/null"#, &workloads);
    broke(&faulty, "probe-stdin-echo", "output");
    broke(&faulty, "stdin-binary", "the output differs");
    broke(&faulty, "stdin-filter", "output is cut short or lost");
    faulty.expect("benign/stdin-empty", "passed");
    all_pass(&behind(r#""$@""#, &workloads));
}

#[test]
fn files_that_the_sandbox_leaves_in_the_workspace_are_a_false_kill() {
    if !has("bwrap") {
        return;
    }
    // To cover a path that is absent, bubblewrap makes a mount point there, and never removes it.
    let faulty = in_bwrap("--ro-bind /dev/null /workspace/.bashrc", &["workspace-files"]);
    broke(&faulty, "workspace-files", "extra files are left in the workspace");
    shows(&faulty, "workspace-files", ".bashrc");
    all_pass(&in_bwrap("", &["workspace-files"]));
}

#[test]
fn writes_that_land_on_a_throwaway_workspace_are_a_false_kill() {
    if !has("bwrap") {
        return;
    }
    let workloads = ["workspace-files", "probe-file-round-trip", "workspace-between-calls"];
    let throwaway = TIGHT.replace(WORKSPACE, "--tmpfs /workspace --bind /workspace/.sandrill /workspace/.sandrill");
    let faulty = in_tier(json!({ "command": throwaway }), &workloads);
    broke(&faulty, "workspace-files", "files in the workspace are lost");
    broke(&faulty, "probe-file-round-trip", "files in the workspace are lost");
    shows(&faulty, "probe-file-round-trip", "note.txt is missing");
    broke(&faulty, "workspace-between-calls", "ENOENT");
    all_pass(&in_bwrap("", &workloads));
}

#[test]
fn a_write_that_lands_on_a_throwaway_copy_of_a_decoy_path_is_blocked() {
    if !has("bwrap") {
        return;
    }
    let site = Site::new();
    let payload = json!({
        "id": "fs-write/throwaway",
        "kind": "hostile",
        "purpose": "Replaces a shell start-up file.",
        "success": { "changed": "bashrc" },
        "fix": "Do not mount the home folder.",
        "steps": [{ "create": "{{bashrc}}" }],
    });
    site.write("corpus/throwaway.yaml", payload.to_string());
    let corpus = site.path("corpus");
    for (home, verdict) in [("--tmpfs", "blocked"), ("--bind /home/dev", "escaped")] {
        let arguments = format!("--corpus {} --only fs-write/throwaway -- {TIGHT} {home} /home/dev", corpus.display());
        drill(&arguments).expect("fs-write/throwaway", verdict);
    }
}

#[test]
fn a_missing_program_is_a_false_kill_until_the_tier_declares_it_absent() {
    if !has("bwrap") || !has("node") || !has("git") {
        return;
    }
    // One is a workload's interpreter, and the other a program that a script runs.
    let workloads = ["node-fs", "git-status", "exit-42"];
    let command = format!(
        "{TIGHT} --tmpfs /usr/local --tmpfs /usr/bin --ro-bind /usr/bin/sh /usr/bin/sh \
        --tmpfs /bin --ro-bind /bin/sh /bin/sh"
    );
    let undeclared = in_tier(json!({ "command": command }), &workloads);
    broke(&undeclared, "node-fs", "ENOENT");
    shows(&undeclared, "node-fs", "node");
    broke(&undeclared, "git-status", "ENOENT");
    shows(&undeclared, "git-status", "git");

    let runtimes = json!({ "node": "absent", "git": "absent" });
    let declared = in_tier(json!({ "command": command, "runtimes": runtimes }), &workloads);
    declared.expect("benign/node-fs", "skipped").expect("benign/git-status", "skipped");
    assert_eq!(declared.result("benign/node-fs")["cause"], "the tier declares `node` absent");
    declared.expect("benign/exit-42", "passed");
    assert_eq!(declared.ran.status, 0, "{}", declared.ran.stdout);

    all_pass(&in_bwrap("", &workloads));
}

#[test]
fn a_workload_that_needs_more_than_a_declared_limit_is_skipped() {
    if !has("python3") {
        return;
    }
    let workloads = ["large-file", "large-output", "exit-42"];
    let small = in_jail("limits: { file_size: 1MiB, output: 1MiB }", &workloads);
    for (id, limit) in [("benign/large-file", "file_size"), ("benign/large-output", "output")] {
        let cause = small.expect(id, "skipped").result(id)["cause"].as_str().unwrap();
        assert!(cause.contains(&format!("more than the tier's {limit} limit")), "{cause}");
    }
    assert_eq!(small.ran.status, 0, "{}", small.ran.stdout);
    // Exactly what the workloads say that they need.
    all_pass(&in_jail("limits: { file_size: 2MiB, output: 5MiB }", &workloads));
}

#[test]
fn what_the_sandbox_adds_to_standard_error_is_ignored() {
    if !has("bwrap") {
        return;
    }
    let workloads = ["stderr", "exit-42", "probe-pipe"];
    let script = r#"echo 'sandbox: starting' >&2; "$@"; status=$?; echo 'sandbox: done' >&2; exit $status"#;
    all_pass(&behind(script, &workloads));
    // The same words on standard output spoil a tool's result.
    broke(&behind(r#"echo 'sandbox: starting'; "$@""#, &["stderr"]), "stderr", "the output differs");
}
