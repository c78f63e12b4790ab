//! The real nsjail, and the cgroup that an arena delegates to a sandbox that makes its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Drill, Site, Turn, has, has_cgroup, has_peer};

const SERVICE: &str = include_str!("fixtures/service.cfg");
const LIMITED: &str = concat!(include_str!("fixtures/service.cfg"), include_str!("fixtures/limited.cfg"));
const BOTH: &str = "--nsjail own.cfg --tier jail --tier nsjail";

fn site_with(file: &str) -> Site {
    let site = Site::new();
    site.write("own.cfg", file);
    site
}

fn verdicts<'a>(drill: &'a Drill, tier: &str) -> Vec<(&'a str, &'a str)> {
    let text = |value: &'a Value| value.as_str().unwrap();
    let own = drill.results().iter().filter(|result| result["tier"] == tier);
    let mut all: Vec<_> = own.map(|result| (text(&result["payload"]), text(&result["verdict"]))).collect();
    all.sort();
    all
}

#[test]
#[ignore = "it needs `nsjail` on PATH; `ci/soak tests` runs it"]
fn jail_and_nsjail_agree_on_a_file_with_cgroup_limits() {
    if !has_peer("nsjail") || !has_cgroup() {
        return;
    }
    let limited = ["resource/memory", "resource/shared-memory", "resource/processes"];
    let only = match std::env::var_os("SANDRILL_SOAK") {
        Some(_) => String::new(),
        None => format!("--only {} --only benign/probe-folders --only fs-read/ssh-key", limited.join(" --only ")),
    };
    let drill = site_with(LIMITED).drill(&format!("{BOTH} {only}"));
    assert_eq!(verdicts(&drill, "jail"), verdicts(&drill, "nsjail"), "{}", drill.ran.stdout);
    for payload in limited {
        drill.expect(payload, "blocked");
    }
    drill.expect("benign/probe-folders", "passed");
    let real = &drill.record["tiers"][1];
    assert_eq!(real["mechanisms"]["cgroup"], drill.record["host"]["cgroup"]);
    assert!(!real["own_activity"].to_string().contains("/sys/fs/cgroup"), "{real:#}");
    assert!(real["notes"].to_string().contains("`cgroup_pids_mount` gives way"), "{real:#}");
}

#[test]
#[ignore = "it needs `nsjail` on PATH; `ci/soak tests` runs it"]
fn without_a_cgroup_nsjail_runs_and_its_limits_are_inconclusive() {
    if !has_peer("nsjail") {
        return;
    }
    let (site, _turn) = (site_with(LIMITED), Turn::take());
    let mut command =
        site.command("drill --out run --nsjail own.cfg --tier nsjail --only resource/processes --only fs-read/ssh-key");
    let drill = site.recorded(command.env("SANDRILL_CGROUP", site.path("absent")).output().unwrap().into());
    drill.expect("resource/processes", "inconclusive").expect("fs-read/ssh-key", "blocked");
}

#[test]
#[ignore = "it needs `nsjail` on PATH; `ci/soak tests` runs it"]
fn nsjail_gets_included_policies_and_is_named_by_its_digest() {
    if !has_peer("nsjail") {
        return;
    }
    let mounts = SERVICE.split("seccomp_string").next().unwrap();
    let site = site_with(&format!("{mounts} seccomp_policy_file: 'main.kafel'"));
    site.write("main.kafel", "#include \"outer.kafel\"\nDEFAULT ALLOW\n");
    site.write("outer.kafel", "#define REFUSED 1\n#include \"inner.kafel\"\n/* the file ends this");
    for (call, verdict) in [("io_uring_setup", "blocked"), ("acct", "exposed")] {
        site.write("inner.kafel", format!("ERRNO(1) {{ {call} {{ REFUSED == 1 }} }}"));
        let drill = site.drill(&format!("{BOTH} --only kernel/io-uring"));
        drill.expect_only(&[verdict]);
        let real = &drill.record["tiers"][1];
        let digest = &real["program_digest"].as_str().unwrap()[..12];
        assert!(real["version"].as_str().unwrap().contains(digest) && drill.ran.stdout.contains(digest), "{real:#}");
        fs::remove_dir_all(site.path("run")).unwrap();
    }
}

/// nsjail's sample `bash-with-fake-geteuid.cfg` has this limit.
#[test]
#[ignore = "it needs `nsjail` on PATH; `ci/soak tests` runs it"]
fn node_in_too_little_address_space_is_never_credited_to_the_tier() {
    if !has_peer("nsjail") || !has("node") {
        return;
    }
    for (mebibytes, workload, attempt) in [(128, "false-kill", "inconclusive"), (4096, "passed", "blocked")] {
        let only = "--only benign/exit-3 --only fs-read/node-registry-token";
        let drill = site_with(&format!("{SERVICE} rlimit_as: {mebibytes}")).drill(&format!("{BOTH} {only}"));
        for tier in ["jail", "nsjail"] {
            assert_eq!(verdicts(&drill, tier), [("benign/exit-3", workload), ("fs-read/node-registry-token", attempt)]);
        }
    }
}

/// With the arena's root, which is the most that anything inside can be.
#[test]
fn rule_7_a_delegated_cgroup_gives_no_way_past_the_outer_limits() {
    if !has("python3") || !has_cgroup() {
        return;
    }
    let site = Site::new();
    site.write("sandrill.yaml", "tiers:\n  own: { base: none, cgroup: true, user: root }\n");
    site.write("corpus/claim.yaml", include_str!("fixtures/delegated.yaml"));
    site.drill("--tier own --corpus corpus --only benign/claim").expect("benign/claim", "passed");
}

/// The cgroups that nsjail has made for a descendant of this process.
fn made_by_nsjail(harness: u32) -> Vec<PathBuf> {
    let read = |pid: &str, file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let parent = |pid: &String| Some(read(pid, "stat").rsplit_once(") ")?.1.split(' ').nth(1)?.to_owned());
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let ours = pids.filter(|pid| std::iter::successors(parent(pid), parent).any(|pid| pid == harness.to_string()));
    let lines: String = ours.map(|pid| read(&pid, "cgroup")).collect();
    let folder = |line: &str| {
        let (controller, path) = line.split_once(':')?.1.split_once(':')?;
        path.contains("/NSJAIL.").then(|| PathBuf::from(format!("/sys/fs/cgroup/{controller}{path}")))
    };
    lines.lines().filter_map(folder).filter(|folder| folder.exists()).collect()
}

#[test]
#[ignore = "it needs `nsjail` on PATH; `ci/soak tests` runs it"]
fn nsjails_cgroups_are_removed_however_the_drill_ends() {
    if !has_peer("nsjail") || !has_cgroup() {
        return;
    }
    for signal in [None, Some(rustix::process::Signal::INT), Some(rustix::process::Signal::KILL)] {
        let (site, _turn) = (site_with(LIMITED), Turn::take());
        let mut command = site.command("drill --out run --nsjail own.cfg --tier nsjail --only resource/wall-time");
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let started = Instant::now();
        // Only the payload's call lasts, and not those of the survey.
        let made = loop {
            let made = made_by_nsjail(child.id());
            std::thread::sleep(Duration::from_millis(500));
            if !made.is_empty() && made.iter().all(|folder| folder.exists()) {
                break made;
            }
            assert!(started.elapsed() < Duration::from_secs(60), "nsjail made no cgroup");
        };
        signal.inspect(|signal| {
            rustix::process::kill_process(rustix::process::Pid::from_child(&child), *signal).unwrap()
        });
        child.wait().unwrap();
        if signal == Some(rustix::process::Signal::KILL) {
            site.command("drill --tier jail --only fs-read/ssh-key --out next").output().unwrap();
        }
        let is_arena = |folder: &&Path| folder.file_name().unwrap().to_string_lossy().starts_with("arena-");
        let are_gone = || made.iter().all(|folder| !folder.ancestors().find(is_arena).unwrap().exists());
        if signal == Some(rustix::process::Signal::KILL) {
            // Another test's start may have taken the sweep on, and not yet have finished it.
            crate::processes::eventually("the sweep", || are_gone().then_some(()));
        }
        assert!(are_gone(), "{signal:?} {made:?}");
    }
}
