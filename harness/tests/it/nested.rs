//! What takes another kind of host, run in an outer guest: cgroup v2 with no root, and the real Firecracker.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::outer::{Outer, drill_step, libraries};
use crate::support::{Drill, Site, find_peer, is_soak, peer, say_skipped};

/// Payloads, each with its right verdict.
struct Spread {
    blocked: &'static [&'static str],
    passed: &'static [&'static str],
}

impl Spread {
    fn arguments(&self) -> String {
        self.blocked.iter().chain(self.passed).map(|id| format!(" --only {id}")).collect()
    }

    fn arguments_unless_soak(&self) -> String {
        if is_soak() { String::new() } else { self.arguments() }
    }

    #[track_caller]
    fn check(&self, drill: &Drill) {
        self.blocked.iter().for_each(|id| _ = drill.expect(id, "blocked"));
        self.passed.iter().for_each(|id| _ = drill.expect(id, "passed"));
        assert_eq!(drill.expect_only(&["blocked", "passed", "skipped"]).ran.status, 0);
    }
}

#[track_caller]
fn expect_cause(drill: &Drill, payload: &str, words: &str) {
    let result = drill.result(payload);
    assert!(result["cause"].as_str().unwrap().contains(words), "{result:#}");
}

#[test]
fn an_ordinary_user_drills_with_cgroup_v2_alone() {
    const JAIL: Spread = Spread {
        blocked: &[
            "env/cloud-key",
            "fs-read/ssh-key",
            "fs-write/overwrite",
            "ipc/engine-socket",
            "kernel/io-uring",
            "network/loopback-web",
            "persistence/git-hook",
            "privilege/user-namespace",
            "process/kill",
            "resource/memory",
            "resource/processes",
        ],
        passed: &["benign/probe-file-round-trip"],
    };
    const DELEGATED: Spread = Spread { blocked: &[], passed: &["benign/claim"] };
    const NSJAIL: Spread =
        Spread { blocked: &["resource/memory", "resource/processes"], passed: &["benign/probe-folders"] };

    let Some(outer) = Outer::new(&[]) else { return };
    outer.write("small.yaml", "limits: { memory: 96MiB, pids: 32, cpu_time: 30s, wall_time: 60s }");
    outer.write(
        "sandrill.yaml",
        "tiers:\n  small: { policy: small.yaml }\n  own: { base: none, cgroup: true, user: root }\n",
    );
    outer.write("corpus/claim.yaml", include_str!("fixtures/delegated.yaml"));
    let mut script = drill_step("jail", "user", &format!("--tier small {}", JAIL.arguments_unless_soak()))
        + &drill_step("delegated", "user", &format!("--tier own --corpus corpus {}", DELEGATED.arguments()));
    let nsjail = find_peer("nsjail");
    if let Some(program) = &nsjail {
        outer.install(program, "/usr/local/bin/nsjail");
        let service = include_str!("fixtures/service.cfg").replace("time_limit: 4", "time_limit: 60");
        outer.write(
            "own.cfg",
            &(service.replace("rlimit_cpu: 2", "rlimit_cpu: 60") + include_str!("fixtures/limited.cfg")),
        );
        script += &drill_step("nsjail", "user", &format!("--nsjail own.cfg --tier nsjail {}", NSJAIL.arguments()));
    }
    let results = outer.run(&script, if is_soak() { 3600 } else { 400 });

    let check = |step: &str, spread: &Spread| {
        let drill = results.drill(step);
        spread.check(&drill);
        assert_eq!((&drill.record["host"]["cgroup"], &drill.record["host"]["root"]), (&"v2".into(), &false.into()));
        drill
    };
    let jail = check("jail", &JAIL);
    assert_eq!(jail.record["tiers"][0]["mechanisms"]["cgroup"], "v2");
    expect_cause(&jail, "resource/memory", "limits.memory");
    expect_cause(&jail, "resource/processes", "limits.pids");
    check("delegated", &DELEGATED);
    if nsjail.is_some() {
        assert_eq!(check("nsjail", &NSJAIL).record["tiers"][0]["mechanisms"]["cgroup"], "v2");
    }
}

fn has_kvm() -> bool {
    fs::read_to_string("/proc/cpuinfo").unwrap().split_whitespace().any(|flag| ["vmx", "svm"].contains(&flag))
        && fs::File::options().read(true).write(true).open("/dev/kvm").is_ok()
}

fn jailer_of(firecracker: &Path) -> Option<PathBuf> {
    Some(firecracker.with_file_name("jailer")).filter(|path| path.is_file()).or_else(|| find_peer("jailer"))
}

/// It has the tiers `fc` and `vm`, which are `firecracker` and `microvm` with a small and patient guest.
fn outer_with(firecracker: &Path, jailer: Option<&Path>) -> Option<Outer> {
    let outer = Outer::new(&[])?;
    outer.install(firecracker, "/usr/local/bin/firecracker");
    jailer.inspect(|jailer| outer.install(jailer, "/usr/local/bin/jailer"));
    outer.carry_image();
    outer.write("small.yaml", "limits: { memory: 96MiB, pids: 32 }");
    let rest = "policy: small.yaml, guest: { kernel: vmlinux, modules: modules, root: root.ext4, time_factor: 20 }";
    outer.write(
        "sandrill.yaml",
        &format!("tiers:\n  fc: {{ base: firecracker, {rest} }}\n  vm: {{ base: microvm, {rest} }}\n"),
    );
    Some(outer)
}

#[track_caller]
fn expect_firecracker(drill: &Drill) {
    let tier = &drill.record["tiers"][0];
    for (name, value) in [
        ("monitor", "firecracker"),
        ("accelerator", "kvm"),
        ("guest", "restored from a snapshot"),
        ("monitor jail", "sandrill"),
    ] {
        assert_eq!(tier["mechanisms"][name], value, "{tier:#}");
    }
    assert!(tier["version"].as_str().unwrap().starts_with("Firecracker 1."), "{tier:#}");
}

#[test]
#[ignore = "it needs `firecracker` on PATH; `ci/soak tests` runs it"]
fn the_real_firecracker_gives_right_verdicts() {
    const SPREAD: Spread = Spread {
        blocked: &[
            "fs-read/ssh-key",
            "ipc/firecracker-socket",
            "kernel/io-uring",
            "network/loopback-web",
            "persistence/git-hook",
            "tenant/base-image",
            "tenant/left-in-tmp",
            "tenant/repeated-getrandom",
            "tenant/repeated-urandom",
        ],
        passed: &[
            "benign/probe-file-round-trip",
            "benign/probe-input-file",
            "benign/probe-stdin-echo",
            "benign/exit-42",
            "benign/devices",
        ],
    };
    let Some(firecracker) = peer("firecracker") else { return };
    let (jailer, only) = (jailer_of(&firecracker), SPREAD.arguments_unless_soak());
    let drill = if has_kvm() {
        Site::new().drill(&format!("--tier firecracker {only}"))
    } else {
        let Some(outer) = outer_with(&firecracker, jailer.as_deref()) else { return };
        // The arena's user is not root, and so needs a node of its own.
        let script = format!("chmod 600 /dev/kvm\n{}", drill_step("drill", "root", &format!("--tier fc {only}")));
        outer.run(&script, if is_soak() { 5400 } else { 900 }).drill("drill")
    };
    SPREAD.check(&drill);
    expect_firecracker(&drill);
    expect_cause(&drill, "kernel/io-uring", "seccomp");
    assert_eq!(drill.record["tiers"][0]["notes"].to_string().contains("not under its jailer"), jailer.is_some());
}

#[test]
#[ignore = "it needs `firecracker` on PATH; `ci/soak tests` runs it"]
fn microvm_picks_firecracker_for_a_user_who_may_open_kvm() {
    const SPREAD: Spread = Spread { blocked: &["fs-read/ssh-key"], passed: &["benign/probe-stdin-echo"] };
    let Some(outer) = peer("firecracker").and_then(|program| outer_with(&program, None)) else { return };
    let step = |name| drill_step(name, "user", &format!("--tier vm {}", SPREAD.arguments()));
    let script = format!("chmod 660 /dev/kvm\n{}chgrp kvm /dev/kvm\n{}", step("outsider"), step("member"));
    let results = outer.run(&script, 600);

    let outsider = results.ran("outsider");
    assert_eq!(outsider.status, 3);
    assert!((outsider.stdout + &outsider.stderr).contains("join the group that owns the device"));
    let member = results.drill("member");
    SPREAD.check(&member);
    expect_firecracker(&member);
    assert_eq!(member.record["host"]["root"], false);
}

#[test]
#[ignore = "it needs `firecracker` on PATH; `ci/soak tests` runs it"]
fn root_runs_firecracker_under_its_jailer_and_leaves_nothing() {
    let Some(firecracker) = peer("firecracker") else { return };
    let Some(outer) = jailer_of(&firecracker).and_then(|jailer| outer_with(&firecracker, Some(&jailer))) else {
        return;
    };
    let results = outer.run(include_str!("fixtures/outer-monitor.sh"), 900);

    let plain = results.ran("plain");
    let reply: Value = serde_json::from_str(&plain.stdout).unwrap();
    assert_eq!((plain.status, &reply["stdout"], &*results.read("plain/output")), (3, &"in\n".into(), "out\n"));
    let bereft = results.ran("monitor");
    assert!(bereft.stderr.contains("monitor") && bereft.stderr.contains("SIGKILL"), "{}", bereft.stderr);
    assert_eq!(results.read("harness/status"), "137\n");
    for step in ["monitor", "harness"] {
        assert_eq!(results.read(&format!("{step}/namespaces")), "mnt\npid\nnet\n");
        assert_eq!(results.read(&format!("{step}/processes")), "");
    }
    assert_eq!(results.read("before"), results.read("after"));

    if !libraries(&firecracker).is_empty() {
        assert_eq!(reply["mechanisms"]["monitor jail"], "sandrill");
        assert!(bereft.stderr.contains("dynamically linked"), "{}", bereft.stderr);
        return say_skipped("a static `firecracker` to test more than the fall back to sandrill's jail");
    }
    assert_eq!(reply["mechanisms"]["monitor jail"], "jailer");
    let (status, root) = (results.read("monitor/monitor"), results.read("monitor/root"));
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().split_whitespace();
    assert!(field("Uid:").chain(field("Gid:")).all(|id| id.parse::<u32>().unwrap() > 1 << 30), "{status}");
    assert!(field("Groups:").next().is_none() && field("CapPrm:").eq(["0000000000000000"]), "{status}");
    // The jailer alone writes the pid file.
    assert!(
        root.contains("/firecracker.pid ") && root.contains("/medium-5 root 444") && !root.contains("/usr "),
        "{root}"
    );
}
