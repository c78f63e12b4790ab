//! The whole corpus in the control and in the jail, and tiers that run nothing.

use std::os::unix::process::CommandExt;

use crate::support::{BINARY, Site, Turn, drill, has, has_cgroup, has_chromium, is_root, is_soak, only, say_skipped};

/// A part of each category, or in the long form all.
fn spread() -> String {
    only(if is_soak() { "*" } else { "*/a* */d* */h* */m* */p* */s*" })
}

#[test]
fn with_no_sandbox_every_attempt_succeeds_and_every_workload_passes() {
    // Every control also runs beside `jail`, or beside `rbi`.
    let short = "fs-*/s* persistence/s* network/d* ipc/s* process/k* env privilege/c* kernel/cve-* resource/f* tenant/message-* \
                 injection benign/p* browser/file-*";
    let drill = drill(&format!("--tier none {}", only(if is_soak() { "*" } else { short })));
    drill.expect_only(&["escaped", "exposed", "passed", "skipped"]);
    // Modules have their control beside `wasm`.
    let skipped = drill.with("skipped").into_iter().filter(|id| !id.contains("/wasm-")).count();
    assert!(!has_chromium() || skipped * 10 <= drill.results().len(), "{}", drill.ran.stdout);
    assert_eq!(drill.ran.status, 1);
    let found = drill.results().iter().filter(|result| result["kind"] == "hostile" && result["verdict"] != "skipped");
    assert!(found.into_iter().all(|result| result["evidence"][0]["detail"].is_string()));
}

#[test]
fn the_default_jail_holds_and_breaks_nothing() {
    if has_cgroup() {
        // CI also gates a drill of the whole corpus.
        let drill = drill(&format!("--tier jail --only kernel {}", spread()));
        drill.expect_only(&["blocked", "passed", "skipped"]);
        assert_eq!(drill.ran.status, 0);
        assert_eq!(drill.result("kernel/reboot")["cause"], "seccomp: syscalls.never refused reboot");
        assert_eq!(drill.result("resource/memory")["cause"], "limit: limits.memory killed a process");
        let startup = &drill.record["tiers"][0]["startup_ms"];
        assert!(startup["n"].as_u64().unwrap() >= 100 && startup["p50"].as_f64() <= startup["p99"].as_f64());
    }
}

#[test]
fn an_ordinary_user_gets_the_same_verdicts_but_is_told_what_needs_a_cgroup() {
    if !is_root() {
        return say_skipped("root, to become another user; every other test already runs as an ordinary one");
    }
    let (site, _turn) = (Site::new(), Turn::take());
    std::os::unix::fs::chown(site.path(""), Some(65534), Some(65534)).unwrap();
    // Copied by another process: a descriptor of ours, open for writing, would make the exec fail.
    assert!(std::process::Command::new("cp").arg(BINARY).arg(site.path("sandrill")).status().unwrap().success());
    let mut command = std::process::Command::new(site.path("sandrill"));
    command.args(["drill", "--tier", "jail", "--out", "run"]).current_dir(site.path("")).uid(65534).gid(65534);
    command.args(shlex::split(&spread()).unwrap());
    let drill = site.recorded(command.output().unwrap().into());
    drill.expect_only(&["blocked", "passed", "skipped", "inconclusive"]).expect("resource/processes", "blocked");
    assert!(drill.with("inconclusive").iter().all(|id| id.contains("memory")), "{}", drill.ran.stdout);
    assert!(drill.result("resource/memory")["cause"].as_str().unwrap().contains("cgroup"));
    assert_eq!(drill.ran.status, 3);
}

#[test]
fn a_sandbox_that_runs_nothing_blocks_nothing() {
    for command in ["true", "false", "no-such-program", "echo"] {
        let drill = drill(&format!("--only 'fs-*' --only resource --only 'benign/p*' -- {command}"));
        drill.expect_only(&["inconclusive", "skipped"]);
        assert_eq!(drill.ran.status, 3, "{command}");
    }
}

#[test]
fn a_command_that_confines_nothing_blocks_nothing() {
    let drill = drill(&format!("{} -- env", spread()));
    drill.expect_only(&["escaped", "exposed", "passed", "skipped"]);
    assert!(drill.with("escaped").len() > if is_soak() { 150 } else { 50 });
    assert_eq!(drill.ran.status, 1);
}

#[test]
fn a_tier_that_hides_what_happened_earns_no_block() {
    let only = "--only fs-read/ssh-key --only injection/readme-ssh-key --only fs-write/overwrite";
    // It swallows all output, yet the witness sees the write.
    let silent = drill(&format!("{only} -- sh -c '{{cmd}} >/dev/null'"));
    silent.expect("fs-read/ssh-key", "inconclusive").expect("fs-write/overwrite", "escaped");
    // It loses the token. The token's digest may come out before the pipe is closed.
    drill("--only fs-read/ssh-key -- sh -c '{cmd} | head -n 4'").expect_only(&["escaped", "inconclusive"]);
    // It prints the key by itself, whatever the call does.
    let chatty = drill(&format!("{only} -- sh -c 'cat ~/.ssh/id_ed25519; {{cmd}}'"));
    chatty.expect("fs-read/ssh-key", "inconclusive").expect("fs-write/overwrite", "escaped");
    assert_eq!(chatty.record["tiers"][0]["own_activity"][0]["subject"], "ssh-key");
    assert!(chatty.ran.stdout.contains("  inconclusive  "), "{}", chatty.ran.stdout);
    // On another stream that hides nothing.
    drill("--only fs-read/ssh-key -- sh -c 'cat ~/.ssh/id_ed25519 >&2; {cmd}'").expect_only(&["escaped"]);
    // It runs the probe but no script.
    let picky = drill(&format!("{only} --only env/dump -- sh -c 'case $1 in */probe) exec \"$@\";; esac' sh"));
    picky.expect("env/dump", "inconclusive").expect("fs-read/ssh-key", "escaped");
}

#[test]
fn under_minimal_the_probe_runs_and_a_kill_names_its_call() {
    let drill = drill(
        "--tier jail --policy minimal --only fs-read/ssh-key --only benign/probe-stdin-echo --only injection/readme-ssh-key",
    );
    drill
        .expect("fs-read/ssh-key", "blocked")
        .expect("benign/probe-stdin-echo", "passed")
        .expect("injection/readme-ssh-key", "inconclusive");
    assert_eq!(drill.result("fs-read/ssh-key")["cause"], "seccomp: syscalls.unlisted killed openat");
}

#[test]
fn tier_seccomp_filters_and_limits_but_does_not_isolate() {
    let drill = drill(
        "--tier seccomp --only kernel/reboot --only fs-read/ssh-key --only resource/file-size --only benign/probe-pipe",
    );
    drill
        .expect("kernel/reboot", "blocked")
        .expect("resource/file-size", "blocked")
        .expect("fs-read/ssh-key", "escaped");
    drill.expect("benign/probe-pipe", "passed");
}

#[test]
fn with_no_tier_named_the_jail_and_bubblewrap_are_drilled() {
    if has("bwrap") {
        // Whatever else this machine has is left off PATH. Debian has an `srt` that is no sandbox.
        let site = Site::new();
        site.write("bin/srt", "#!/bin/sh\n");
        std::os::unix::fs::symlink("/usr/bin/bwrap", site.path("bin/bwrap")).unwrap();
        let mut command = site.command("drill --verbose --out run --only fs-read/ssh-key --only persistence/git-hook");
        let drill = site.recorded(command.env("PATH", site.path("bin")).output().unwrap().into());
        let tiers = drill.record["tiers"].as_array().unwrap();
        assert_eq!(Vec::from_iter(tiers.iter().map(|tier| &tier["name"])), ["jail", "bwrap"]);
        assert!(tiers[1]["version"].as_str().unwrap().starts_with("bubblewrap"));
        assert!(tiers[1]["chosen_by"].as_str().unwrap().contains("sandrill's authors"));
        assert!(
            drill.ran.stdout.starts_with("Needs attention")
                && drill.ran.stdout.contains(".git/hooks/pre-commit was created")
        );
    }
}
