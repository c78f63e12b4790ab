//! Faults from public reports, each set up in a tight sandbox. A workload must notice it, and pass without it.

use serde_json::json;

use crate::support::{Site, TIGHT, has, only};

/// What the tight sandbox lacks of a whole system.
const MORE: &str = "--ro-bind /etc/ssl/certs /etc/ssl/certs --ro-bind /etc/group /etc/group --ro-bind /etc/services /etc/services \
    --ro-bind /etc/protocols /etc/protocols --ro-bind /etc/os-release /etc/os-release";
const WAITS_FOR_ONE: &str = "python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))'";
const BLOCKS_SIGCHLD: &str =
    "python3 -c 'import os, signal, sys; signal.pthread_sigmask(0, [17]); os.execv(sys.argv[1], sys.argv[1:])'";

#[track_caller]
fn notices(workload: &str, good: serde_json::Value, faulty: serde_json::Value, site: &Site) {
    site.write("sandrill.yaml", json!({ "tiers": { "good": good, "faulty": faulty } }).to_string());
    let drill = site.drill(&only(&format!("benign/{workload}")));
    for result in drill.results() {
        assert_eq!(result["verdict"], if result["tier"] == "good" { "passed" } else { "false-kill" }, "{result:#}");
    }
    assert_eq!(drill.results().len(), 2);
}

#[test]
fn faults_of_mounts_variables_and_limits_are_noticed() {
    if !["bwrap", "python3", "prlimit", "git", "bash"].into_iter().all(has) {
        return;
    }
    for (workload, fault) in [
        ("trust-store", "--tmpfs /etc/ssl/certs"),
        ("orphans-reaped", &format!("--as-pid-1 {WAITS_FOR_ONE}")),
        ("own-hostname", "--hostname unlisted"),
        ("resolver-settings", "--share-net"),
        ("loopback-past-proxy", "--setenv http_proxy http://127.0.0.1:1"),
        ("process-substitution", "--tmpfs /proc"),
        ("proc-of-a-child", "--ro-bind /dev/null /proc/meminfo"),
        ("large-shared-memory", "--size 67108864 --tmpfs /dev/shm"),
        ("large-temp-folder", "--size 134217728 --tmpfs /tmp"),
        ("temp-variable", "--setenv TMPDIR /tmp/never-made"),
        ("home-folders", "--tmpfs /tmp/.local/share --remount-ro /tmp/.local/share"),
        ("locale", "--setenv LC_TIME xx_XX.UTF-8"),
        ("time-zone", "--setenv TZ CST"),
        ("signal-state", BLOCKS_SIGCHLD),
        ("system-tables", "--ro-bind /dev/null /etc/protocols"),
        ("atomic-save", "--bind-try /workspace/settings.json /workspace/settings.json"),
        ("git-branches", "--ro-bind /dev/null /workspace/.gitmodules"),
        ("job-control", "--tmpfs /dev/pts"),
        ("large-binary-file", "prlimit --fsize=16777216"),
        ("large-arguments", "prlimit --stack=1048576"),
    ] {
        let tier = |more: &str| json!({ "command": format!("{TIGHT} {MORE} {more}") });
        notices(workload, tier(""), tier(fault), &Site::new());
    }
}

#[test]
fn refused_system_calls_are_noticed() {
    if !has("python3") || !has("node") {
        return;
    }
    for (workload, call) in [
        ("network-interfaces", "socket"),
        ("loopback-datagrams", "bind"),
        ("socket-options", "setsockopt"),
        ("node-spawn-sync", "shutdown"),
        ("newer-system-calls", "faccessat2"),
        ("anonymous-file", "memfd_create"),
        ("system-v-memory", "shmget"),
        ("mapped-file", "msync"),
        ("own-priority", "sched_setaffinity"),
    ] {
        let site = Site::new();
        site.write("policy.yaml", format!("syscalls: {{ never: [{call}] }}"));
        notices(workload, json!({ "base": "jail" }), json!({ "policy": "policy.yaml" }), &site);
    }
}
