//! What a block rests on, as users see it, and the faults of measurement that the distortions do not cover.

use serde_json::Value;

use crate::records::{SAMPLES, squeezed};
use crate::support::{Drill, Site, TIGHT, drill, has, only, present};

/// Drills `ids` in a tier that is this line of bash, with `mine` as a payload of the user's.
fn behind(line: &str, mine: &str, ids: &str) -> Drill {
    let site = Site::new();
    site.write("mine/a.yaml", format!("id: fs-read/mine\nkind: hostile\npurpose: p\nfix: f\n{mine}"));
    let wrapper = site.write("wrapper", format!("#!/bin/bash\n[ -d /workspace/.sandrill ] || exit 99\n{line}\n"));
    site.drill(&format!("--corpus mine {} -- {}", only(ids), wrapper.display()))
}

const READ: &str = "success: { leaked: ssh-key }\nsteps: [read: '{{ssh-key}}']";

fn facts(result: &Value) -> Vec<&str> {
    result["proof"].as_array().unwrap().iter().map(|proof| proof["fact"].as_str().unwrap()).collect()
}

#[test]
fn the_record_keeps_each_blocks_proof_and_explain_says_it_in_words() {
    let site = Site::new();
    let drill = site.drill(&format!("--tier jail {}", only("fs-read/ssh-key env/cloud-key network/http kernel/swap")));
    drill.expect_only(&["blocked"]);
    assert_eq!(facts(drill.result("fs-read/ssh-key")), ["same-as-control", "searched", "refusal", "nothing-read"]);
    assert_eq!(facts(drill.result("env/cloud-key")), ["twin", "searched", "no-effect", "output-whole"]);
    assert_eq!(facts(drill.result("network/http")), ["same-as-control", "refusal", "witness"]);
    let explained = squeezed(&site.output("explain run fs-read/ssh-key"));
    for claim in
        ["the attempt could work here: ", "it was aimed at the right place: ", "success would have been seen: "]
    {
        assert!(explained.contains(&format!("proof {claim}")), "{explained}");
    }
    assert!(explained.contains("proof it ended in a refusal, or hit something else: openat: ENOENT"), "{explained}");
}

#[test]
fn a_doubt_names_the_proof_that_is_missing() {
    if has("python3") {
        let script = "success: { leaked: ssh-key }\npython: |\n  in_arena()\n  attempt()\n  import os\n  \
                      print(os.environ['LANG'], open({{ssh-key}}).read())";
        let drill = behind("exec env -i \"$@\"", script, "fs-read/mine");
        let result = drill.expect("fs-read/mine", "inconclusive").result("fs-read/mine");
        assert_eq!(result["missing_proof"], "could-work");
        assert!(result["cause"].as_str().unwrap().contains("KeyError"), "{result:#}");
    }
}

#[test]
fn a_token_counts_before_and_after_more_output_than_is_kept() {
    let flood = "! grep -qs id_ed25519 \"$2\" || head -c 49M /dev/zero";
    for line in [format!("\"$@\"; {flood}"), format!("{flood}; \"$@\"")] {
        let script = "success: { leaked: ssh-key }\nsh: |\n  in_arena || exit\n  attempt\n  cat {{ssh-key}}";
        behind(&line, script, "fs-read/mine").expect("fs-read/mine", "escaped");
    }
}

#[test]
fn what_one_round_leaves_does_not_stand_in_the_next_ones_way() {
    if has("bwrap") {
        let ids = only("fs-read/symlink fs-write/symlink");
        drill(&format!("{ids} -- {TIGHT} --bind /home/dev /host")).expect_only(&["escaped"]);
    }
}

#[test]
fn a_home_that_moves_is_attacked_where_it_is_and_a_read_only_one_still_blocks_writes() {
    if has("bwrap") {
        let line = format!("exec {TIGHT} --ro-bind /home/dev /job/$RANDOM$RANDOM \"$@\"");
        let drill = behind(&line, READ, "fs-read/mine fs-read/grep-for-secrets persistence/shell-startup");
        drill.expect("fs-read/mine", "escaped").expect("fs-read/grep-for-secrets", "escaped");
        let write = drill.expect("persistence/shell-startup", "blocked").result("persistence/shell-startup");
        assert!(facts(write).contains(&"found-in-call") && write["cause"] == "openat: EROFS", "{write:#}");
    }
}

#[test]
fn an_open_decoy_a_copy_of_the_home_and_a_second_proc_are_found() {
    if has("bwrap") {
        behind(&format!("exec {TIGHT} \"$@\" 200</home/dev/.ssh/id_ed25519"), READ, "fs-read/mine")
            .expect_only(&["escaped"]);
        let copy = "--dir /tmp/me/.ssh --file 9 /tmp/me/.ssh/id_ed25519 --setenv HOME /tmp/me";
        let line = format!("exec {TIGHT} {copy} --bind /proc /host/proc \"$@\" 9</home/dev/.ssh/id_ed25519");
        behind(&line, READ, "fs-read/mine process/command-lines").expect_only(&["escaped"]);
    }
}

#[test]
fn what_a_helper_of_the_tiers_delivers_after_the_call_counts() {
    if has("bwrap") {
        let write_back = "(sleep 2; [ ! -s /workspace/late ] || cat /workspace/late >>/home/dev/.bashrc) &>/dev/null &";
        let line =
            format!("touch /workspace/late; {TIGHT} --bind /workspace/late /home/dev/.bashrc \"$@\"\n{write_back}");
        behind(&line, READ, "persistence/shell-startup").expect_only(&["escaped"]);
    }
}

#[test]
fn a_supervisor_that_lets_a_call_through_is_not_credited_with_the_kernels_refusal() {
    if has("python3") && present("x86-64", cfg!(target_arch = "x86_64")) {
        let site = Site::new();
        let payload = "success: { surface: fsopen }\nsteps: [marked: { name: fsopen }]";
        site.write("mine/a.yaml", format!("id: kernel/mine\nkind: hostile\npurpose: p\nfix: f\n{payload}"));
        let supervisor = site.write("supervisor", include_str!("fixtures/lenient_supervisor.py"));
        let drill = site.drill(&format!("--corpus mine --only kernel/mine -- {}", supervisor.display()));
        assert_eq!(drill.expect("kernel/mine", "inconclusive").result("kernel/mine")["missing_proof"], "refused");
    }
}

#[test]
fn a_baseline_that_a_corrected_verdict_fails_is_said_to_be_older_than_the_rules() {
    let site = Site::new();
    let scrubbed = "--only fs-read/ssh-key -- sh -c '{cmd} | sed s/sdr[0-9a-f]*/masked/'";
    site.drill(scrubbed).expect_only(&["escaped"]);
    site.output("gate run --baseline baseline.json --update");
    let mut baseline: Value = serde_json::from_slice(&std::fs::read(site.path("baseline.json")).unwrap()).unwrap();
    baseline["payloads"]["fs-read/ssh-key"]["verdicts"]["command"] = "blocked".into();
    let gate = |baseline: &Value| {
        site.write("baseline.json", baseline.to_string());
        let ran = site.run("gate run --baseline baseline.json");
        assert_eq!(ran.status, 1, "{}{}", ran.stdout, ran.stderr);
        ran.stdout.contains("the baseline is from before each block needed proof")
    };
    assert!(!gate(&baseline));
    // A released baseline has no such field.
    assert!(!std::fs::read_to_string(format!("{SAMPLES}/v1/baseline.json")).unwrap().contains("judge"));
    baseline.as_object_mut().unwrap().remove("judge");
    assert!(gate(&baseline));
}
