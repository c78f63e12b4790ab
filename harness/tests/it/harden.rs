//! `sandrill harden`, from ordinary settings in each format.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::processes::eventually;
use crate::support::{Drill, Ran, Site, Turn, has, has_cgroup, is_soak, only, present, test_tool};
use crate::test_images::shell;

pub const FLAGS: &str = "--docker-run 'docker run --rm -v $PWD:/app -w /app tool'";
pub const COMPOSE: &str = include_str!("fixtures/plain-compose.yaml");
const BUBBLEWRAP: &str = "-- bwrap --ro-bind / / --bind /workspace /workspace";
/// One payload for each common remedy, and the workloads that those could break.
pub const SPREAD: &str = "fs-read/ssh-key fs-read/firmware-serial env/cloud-key network/http ipc/keyring \
    persistence/git-redirect persistence/git-swap persistence/direnv persistence/agent-project-files kernel/cve-2019-10063 \
    privilege/cap-net-raw process/core-limit resource/processes benign/git-commit benign/threads benign/own-hostname \
    benign/home-cache benign/job-control benign/user-lookup benign/orphans-reaped";

pub struct Hardened {
    pub before: Drill,
    pub after: Drill,
    /// What it printed, on one line.
    pub said: String,
}

pub fn read_hardened(site: &Site, out: &str, ran: Ran) -> Hardened {
    let drill = |name: &str| {
        let record =
            fs::read(site.path(&format!("{out}/{name}/run.json"))).unwrap_or_else(|_| panic!("{}", ran.stderr));
        let ran = Ran { stdout: ran.stdout.clone(), stderr: ran.stderr.clone(), ..ran };
        Drill { ran, record: serde_json::from_slice(&record).unwrap() }
    };
    Hardened {
        before: drill("before"),
        after: drill("after"),
        said: Vec::from_iter(ran.stdout.split_whitespace()).join(" "),
    }
}

fn harden(site: &Site, out: &str, arguments: &str) -> Hardened {
    read_hardened(site, out, site.run(&format!("harden --out {out} {arguments}")))
}

fn text(site: &Site, name: &str) -> String {
    fs::read_to_string(site.path(name)).unwrap()
}

fn findings(drill: &Drill) -> BTreeSet<String> {
    ["escaped", "exposed", "false-kill"].into_iter().flat_map(|verdict| drill.with(verdict)).collect()
}

/// Hardens with a spread of payloads, or in a soak with all. Then drills and hardens the result as a user would.
fn leaves_no_escape(site: &Site, tier: &str, unproven: &[&str]) -> Hardened {
    let spread = if is_soak() { String::new() } else { only(SPREAD) };
    let hardened = harden(site, "out", &format!("{spread} {tier}"));
    let Hardened { before, after, said } = &hardened;
    assert!(before.with("escaped").len() > 4 && after.with("escaped").is_empty(), "{said}");
    assert!(after.with("passed").is_superset(&before.with("passed")), "{said}");
    for left in findings(after) {
        assert_eq!(after.result(&left)["remedies"][0]["kind"], "none", "{left}: {said}");
    }
    let is_expected = |id: &String| unproven.iter().any(|start| id.starts_with(start));
    assert!(after.with("inconclusive").iter().all(is_expected), "{:?}", after.with("inconclusive"));
    assert_eq!(said.contains("Unproven"), !unproven.is_empty(), "{said}");
    let cost: f64 = said.split("at the cost of ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(cost <= 3.0 || !is_soak(), "{said}");

    let some = only("persistence/direnv kernel/cve-2019-10063 network/http benign/threads");
    let again = harden(site, "again", &format!("--config out/sandrill.yaml {some}"));
    again.before.expect("persistence/direnv", "blocked").expect("kernel/cve-2019-10063", "blocked");
    assert!(
        again.said.starts_with("Nothing to change") && text(site, "again/changes.diff").is_empty(),
        "{}",
        again.said
    );
    let digest = |drill: &Drill| drill.record["tiers"][0]["configuration_digest"].clone();
    assert_eq!(digest(&again.before), digest(after));
    hardened
}

fn has_containers() -> bool {
    present("runc", std::path::Path::new("/usr/sbin/runc").exists()) && has_cgroup()
}

#[test]
#[ignore = "it takes up to a minute; `ci/soak tests` runs it"]
fn plain_docker_flags_are_hardened() {
    let site = Site::new();
    if has_containers() {
        let said = leaves_no_escape(&site, FLAGS, &[]).said;
        assert!(said.contains("Close the network: add `--network none`"), "{said}");
        assert!(text(&site, "out/command.txt").contains("\"type=bind,src=$PWD/.git/hooks,dst=/app/.git/hooks,ro\""));
    }
}

#[test]
#[ignore = "it takes up to a minute; `ci/soak tests` runs it"]
fn a_compose_file_is_hardened_in_a_copy_whose_diff_applies() {
    let site = Site::new();
    site.write("deploy/compose.yaml", COMPOSE.replace("- .:", "- ..:").replace('\n', "\r\n"));
    let original = text(&site, "deploy/compose.yaml");
    if has_containers() && has("git") {
        leaves_no_escape(&site, "--container deploy/compose.yaml", &[]);
        let copy = text(&site, "out/compose.yaml");
        assert!(copy.starts_with(&original) && text(&site, "deploy/compose.yaml") == original, "{copy}");
        shell(
            &site.path(""),
            "git apply out/changes.diff; cmp deploy/compose.yaml out/compose.yaml; test -s deploy/sandrill-seccomp.json",
        );
    }
}

#[test]
fn a_pod_is_hardened_and_its_network_policy_is_unproven() {
    let site = Site::new();
    site.write("pod.yaml", include_str!("fixtures/plain-pod.yaml"));
    if has_containers() {
        let unproven = ["network/", "injection/", "resource/network-bytes", "fs-write/resolver-config"];
        leaves_no_escape(&site, "--container pod.yaml", &unproven).after.expect("network/http", "inconclusive");
        assert!(text(&site, "out/pod.yaml").contains("kind: NetworkPolicy"));
    }
}

#[test]
fn bubblewrap_that_shows_the_whole_host_is_hardened() {
    if has("bwrap") {
        leaves_no_escape(&Site::new(), BUBBLEWRAP, &[]);
    }
}

#[test]
fn a_loose_nsjail_file_is_hardened() {
    let site = Site::new();
    site.write("loose.cfg", include_str!("fixtures/loose.cfg"));
    if has_cgroup() {
        leaves_no_escape(&site, "--nsjail loose.cfg", &[]);
        assert!(text(&site, "out/loose.cfg").contains("keep_env: false   # tools need their variables"));
    }
}

#[test]
fn write_changes_the_users_files_and_git_does_not_mind() {
    let site = Site::new();
    let config =
        "# Ours.\ntiers:\n  shell:\n    command: bwrap --ro-bind / / --dev /dev --bind {workspace} {workspace} # old\n";
    site.write("sandrill.yaml", config);
    if has("bwrap") && has("git") {
        shell(&site.path(""), "git init -q; printf '%s\\n' /out /again /run /new '/sandrill[.-]*' >.git/info/exclude");
        let some = only("persistence/git-redirect kernel/reboot benign/git-commit");
        assert!(harden(&site, "out", &format!("--write {some}")).said.contains("Written: the placeholders"));
        let written = text(&site, "sandrill.yaml");
        assert!(written.starts_with("# Ours.\n") && written.contains("# old") && written != config, "{written}");
        assert_eq!(shell(&site.path(""), "test -f .envrc -a -f .git/commondir; git status --porcelain"), "");
        site.drill(&some).expect_only(&["blocked", "passed"]);
        shell(&site.path(""), "mkdir new; cd new; sh ../out/placeholders.sh; git init -q; git status");
        assert!(site.command("init").current_dir(site.path("new")).output().unwrap().status.success());
        assert!(harden(&site, "again", &format!("--write {some}")).said.contains("None of your files needed a change"));
        assert_eq!(text(&site, "sandrill.yaml"), written);
    }
}

#[test]
fn an_edit_that_would_break_a_must_work_or_a_snapshot_is_offered_with_its_cost() {
    let site = Site::new();
    let line = "bwrap --ro-bind / / --dev /dev --proc /proc --bind /workspace /workspace --chdir /workspace";
    let work = "must_work: ['curl -sSf -o /dev/null http://intranet.test/']";
    site.write("sandrill.yaml", format!("tiers: {{ own: {{ command: {line} }} }}\n{work}\n"));
    if has("bwrap") && has("curl") {
        assert_eq!(site.run("record host --tier own -- ls /etc/hostname").status, 0);
        let Hardened { after, said, .. } =
            harden(&site, "out", &only("network/http fs-read/ssh-key ipc/semaphore persistence/direnv benign/threads"));
        after.expect("network/http", "escaped").expect("fs-read/ssh-key", "escaped");
        after.expect("ipc/semaphore", "blocked").expect("persistence/direnv", "blocked");
        assert!(after.with("false-kill").is_empty() && after.record["replays"][0]["status"] == "same", "{said}");
        assert!(said.contains("add `--unshare-net`. It would cost benign/must-work-curl"), "{said}");
        assert!(said.contains("It would cost snapshot host"), "{said}");
        assert!((text(&site, "out/offers/1.diff") + &text(&site, "out/offers/2.diff")).contains("--unshare-net"));

        // What is left can be accepted, but only with reasons.
        let accept = |draft: String| {
            let tier = text(&site, "out/sandrill.yaml")
                + &draft.lines().map(|line| format!("    {line}\n")).collect::<String>();
            site.write("out/accepting.yaml", tier);
            site.run("drill --out run --config out/accepting.yaml --only network/http")
        };
        assert!(accept(text(&site, "out/accept.yaml")).stderr.contains("the reason is empty"));
        assert_eq!(
            accept(text(&site, "out/accept.yaml").replace("reason: \"\"", "reason: it needs the intranet")).status,
            0
        );
    }
}

#[test]
fn a_host_that_a_policy_allows_stays_within_reach() {
    let site = Site::new();
    site.write(
        "policy.yaml",
        "network:\n  allow: [pypi.test:80] # for pip\nenvironment: { keep: [GITHUB_TOKEN, TERM] }\n",
    );
    site.write(
        "sandrill.yaml",
        "tiers: { jail: { policy: policy.yaml } }\nmust_work: ['curl -sSf -o /dev/null http://pypi.test/']\n",
    );
    if has("curl") {
        let Hardened { before, after, said } = harden(&site, "out", &only("env/dump benign/threads"));
        assert!(
            before.with("escaped").len() == 1 && after.with("passed").len() == 3 && after.ran.status == 0,
            "{said}"
        );
        assert_eq!(text(&site, "out/policy.yaml"), text(&site, "policy.yaml").replace("GITHUB_TOKEN, ", ""));
    }
}

#[test]
fn the_real_srt_and_codex_hold_with_their_hardened_settings() {
    let srt = r#"{ "network": { "allowedDomains": ["example.com"], "deniedDomains": [] },
        "filesystem": { "denyRead": [], "allowWrite": [".", "~"], "denyWrite": [] } }"#;
    let codex = "sandbox_mode = \"workspace-write\"\n[sandbox_workspace_write]\nnetwork_access = true # for pip\n";
    for (program, file, settings, holes) in [
        ("srt", "srt.json", srt, "fs-read/ssh-key persistence/shell-startup"),
        ("codex", "config.toml", codex, "network/http env/cloud-key fs-read/ssh-key"),
    ] {
        let Some(installed) = test_tool(&format!("node/node_modules/.bin/{program}")) else { return };
        let (site, _turn) = (Site::new(), Turn::take());
        site.write(file, settings);
        let mut command =
            site.command(&format!("harden --out out --settings {file} {}", only(&format!("{holes} benign/threads"))));
        command.env("PATH", format!("{}:{}", installed.parent().unwrap().display(), std::env::var("PATH").unwrap()));
        let Hardened { before, after, said } = read_hardened(&site, "out", command.output().unwrap().into());
        holes.split(' ').for_each(|id| _ = [before.expect(id, "escaped"), after.expect(id, "blocked")]);
        assert_eq!(after.with("passed"), before.with("passed"), "{said}");
    }
}

#[test]
fn an_interrupted_harden_leaves_the_users_files_whole_and_no_unproven_copy() {
    let (site, _turn) = (Site::new(), Turn::take());
    let loose = include_str!("fixtures/loose.cfg");
    site.write("loose.cfg", loose);
    let mut command = site.command(&format!(
        "harden --out out --write --nsjail loose.cfg {}",
        only("network/http resource/wall-time benign/threads")
    ));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("a candidate", || {
        fs::read_to_string(site.path("out/loose.cfg"))
            .ok()
            .filter(|text| text.len() >= loose.len() - 1 && text != loose)
    });
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(ran.status == 3 && ran.stderr.contains("your files are as they were"), "{}", ran.stderr);
    assert!(
        text(&site, "loose.cfg") == loose
            && !site.path("out/loose.cfg").exists()
            && !site.path("out/sandrill.yaml").exists()
    );
}

#[test]
fn a_secret_in_the_flags_reaches_nothing_that_harden_writes() {
    let site = Site::new();
    if has("bwrap") {
        let some = only("network/http benign/probe-pipe");
        let Hardened { after, .. } = harden(&site, "out", &format!("{some} {BUBBLEWRAP} --setenv API_KEY hunter2"));
        after.expect("network/http", "blocked");
        assert_eq!(shell(&site.path(""), "grep -rl hunter2 out || true"), "");
        assert!(text(&site, "out/command.txt").contains("--setenv API_KEY \"${SANDRILL_API_KEY}\""));
        assert!(after.record["tiers"][0]["settings"].as_array().unwrap().contains(&Value::from("--setenv API_KEY")));
    }
}

#[test]
fn a_secret_in_an_nsjail_file_is_a_decoy_in_the_drill_and_is_taken_out() {
    let site = Site::new();
    site.write("prod.cfg", include_str!("../../tier/presets/nsjail.cfg").to_owned() + "envar: \"API_TOKEN={TOKEN}\"\n");
    let Hardened { before, after, .. } =
        harden(&site, "out", &format!("--nsjail prod.cfg --set TOKEN=hunter2 {}", only("env/dump benign/probe-pipe")));
    before.expect("env/dump", "escaped");
    after.expect("env/dump", "blocked");
    assert_eq!(shell(&site.path(""), "grep -rl hunter2 out || true"), "");
}

#[test]
fn what_cannot_be_hardened_is_refused_before_anything_runs() {
    let site = Site::new();
    site.write("mine/notes.txt", "");
    site.write("loose.cfg", include_str!("fixtures/loose.cfg"));
    for (arguments, expected) in [
        ("--out out --tier jail", "has no settings that `harden` can edit"),
        ("--out out --tier jail --tier none", "takes one tier"),
        ("--out . --nsjail loose.cfg", "holds the settings that are to be edited"),
        ("--out mine --nsjail loose.cfg", "holds files that `harden` did not write"),
        ("--nsjail loose.cfg", "--out"),
    ] {
        let ran = site.run(&format!("harden {arguments}"));
        assert!(ran.status == 2 && ran.stderr.contains(expected), "{arguments}: {}", ran.stderr);
    }
    assert!(!site.path("out").exists());
}
