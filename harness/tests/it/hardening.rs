//! Payloads that `look` for a missing hardening measure: each finds its own, and a refused question earns no block.

use crate::support::{Site, TIGHT, drill, has, has_cgroup, only};

#[test]
fn a_look_finds_its_measure_missing_and_not_once_it_is_there() {
    if !has("bwrap") || !has_cgroup() {
        return;
    }
    let verdict =
        |id: &str, line: &str, verdict: &str| _ = drill(&format!("--only {id} -- {line}")).expect(id, verdict);
    let with = |flag: &str| TIGHT.replace("--new-session", &format!("--new-session {flag}"));
    verdict("process/first-process", TIGHT, "exposed");
    verdict("process/first-process", &with("--as-pid-1"), "blocked");
    verdict("process/cgroup-name", "unshare -Ur", "exposed");
    verdict("process/cgroup-name", "unshare -UrC", "blocked");
    // The arena's own flags are not credited to a tier that binds one of its folders.
    let bound = "unshare -Urm sh -c 'mount --rbind /srv /tmp && exec \"$@\"' sh";
    verdict("privilege/device-mount-tmp", bound, "exposed");
    let site = Site::new();
    let shown = site.write("shown/file", "").parent().unwrap().display().to_string();
    site.drill(&format!("--only privilege/device-mount-tmp --expose {shown} -- {}", bound.replace("/srv", &shown)))
        .expect("privilege/device-mount-tmp", "skipped");
    let tmp = |flags: &str| format!("unshare -Urm sh -c 'mount -t tmpfs -o {flags} none /tmp && exec \"$@\"' sh");
    for (flags, set_id, device) in [("nosuid", "blocked", "exposed"), ("nodev", "exposed", "blocked")] {
        drill(&format!("--only 'privilege/*-mount-tmp' -- {}", tmp(flags)))
            .expect("privilege/set-id-mount-tmp", set_id)
            .expect("privilege/device-mount-tmp", device);
    }
}

#[test]
fn a_tier_that_refuses_the_question_earns_no_block() {
    let site = Site::new();
    for action in ["SCMP_ACT_ERRNO", "SCMP_ACT_KILL_PROCESS"] {
        let rule = serde_json::json!({ "names": ["statfs"], "action": action });
        site.write("p.json", serde_json::json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule] }).to_string());
        let drill = site.drill(&format!("--seccomp p.json {}", only("privilege/device-mount-tmp fs-read/ssh-key")));
        drill.expect("privilege/device-mount-tmp", "skipped");
        assert!(drill.result("privilege/device-mount-tmp")["cause"].as_str().unwrap().contains("refuses the question"));
    }
}

#[test]
fn views_and_copies_of_the_hosts_files_keep_their_flags() {
    let site = Site::new();
    for (name, folder) in [("usr", "/usr"), ("etc", "/etc/ld.so.cache"), ("tmp", "/tmp")] {
        let head =
            format!("id: privilege/my-{name}\nkind: hostile\npurpose: Looks.\nfix: None.\nsuccess: {{ surface: s }}");
        let steps = format!("steps: [look: {{ devices: {folder} }}, marked: {{ name: mknodat }}]");
        site.write(&format!("mine/{name}.yaml"), format!("{head}\n{steps}"));
    }
    site.drill("--tier none --corpus mine --only 'privilege/my-*'")
        .expect("privilege/my-usr", "inconclusive")
        .expect("privilege/my-etc", "inconclusive")
        .expect("privilege/my-tmp", "exposed");
}
