//! The scripts that do the work of the Action and of the CronJob. Those that change a runner's settings are never run.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{BINARY, Ran, Site, Turn};

const CONFIG: &str = "tiers: { box: { base: jail } }";
const ONLY: &str = "--only 'fs-read/ssh-key' --only env/own-environ";

fn script(site: &Site, name: &str, arguments: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../ci").join(name));
    command.args(shlex::split(arguments).unwrap()).current_dir(site.path("")).stdin(Stdio::null());
    let _turn = Turn::take();
    command.env_remove("KUBERNETES_SERVICE_HOST").envs(variables.iter().copied()).output().unwrap().into()
}

/// What the Action's step gave, and the folder of its run.
fn action(site: &Site, inputs: &[(&str, &str)]) -> (Ran, String) {
    let unset = ["ARGUMENTS", "BASELINE", "GATE_ARGUMENTS", "SHARD", "MERGE", "ARTIFACT"].map(|name| (name, ""));
    let runner =
        [("SANDRILL", BINARY), ("RUNNER_TEMP", "."), ("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")];
    let output = site.write("output", "");
    let ran = script(site, "action/run", "", &[&unset[..], &runner, inputs].concat());
    let output = fs::read_to_string(output).unwrap();
    (ran, output.lines().find_map(|line| line.strip_prefix("run=")).unwrap_or_default().into())
}

#[test]
fn the_action_merges_shards_and_fails_as_the_gate_does() {
    let site = Site::new();
    site.write("sandrill.yaml", CONFIG);
    fs::create_dir(site.path("shards")).unwrap();
    let (ran, run) = action(&site, &[("ARGUMENTS", ONLY), ("SHARD", "1/1")]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    fs::rename(site.path(&run), site.path("shards/1")).unwrap();
    let merging = [("MERGE", "shards"), ("BASELINE", "baseline.json")];
    let (ran, run) = action(&site, &merging);
    assert_eq!([ran.status, site.run(&format!("gate {run} --baseline baseline.json --update")).status], [2, 0]);
    assert_eq!(action(&site, &merging).0.status, 0);

    site.write("sandrill.yaml", CONFIG.replace("jail", "none"));
    let (ran, run) = action(&site, &[("ARGUMENTS", ONLY), ("BASELINE", "baseline.json")]);
    assert!(
        ran.status == 1 && ran.stdout.starts_with("::stop-commands::") && site.path(&run).join("report.html").exists()
    );
    assert!(fs::read_to_string(site.path("summary")).unwrap().contains("    FAIL  box: new finding (2)"));
    for bad in
        [("ARGUMENTS", "--only '$(touch made)' `touch made`"), ("ARGUMENTS", "'open"), ("GATE_ARGUMENTS", "--update")]
    {
        assert_eq!(action(&site, &[bad, ("BASELINE", "baseline.json")]).0.status, 2, "{bad:?}");
    }
    assert!(!site.path("made").exists());
}

#[test]
fn the_cronjobs_first_pod_gates_what_the_others_drilled() {
    let site = Site::new();
    site.write("sandrill.yaml", CONFIG.replace("jail", "none"));
    let search = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let pod = |index| {
        let variables =
            [("PATH", &*search), ("RUNS", "runs"), ("JOB", "job"), ("SHARDS", "2"), ("JOB_COMPLETION_INDEX", index)];
        script(&site, "kubernetes/pod.sh", ONLY, &variables).status
    };
    assert_eq!([pod("2"), pod("1")], [0, 0]);
    assert_eq!(pod("0"), 2, "there is no baseline yet");
    assert_eq!([site.run("gate runs/job/run --baseline sandrill-baseline.json --update").status, pod("0")], [0, 0]);
    let known = fs::read_to_string(site.path("sandrill-baseline.json")).unwrap();
    site.write("sandrill-baseline.json", known.replacen("escaped", "blocked", 1));
    assert_eq!(pod("0"), 1);
    assert!(site.path("runs/job/report.html").exists() && site.path("runs/history.db").exists());
}

/// GitHub gives a workflow that a fork's pull request has started no secrets and no variables.
#[test]
fn the_gate_needs_nothing_that_a_fork_is_denied() {
    let workflow = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../ci/github/gate.yml")).unwrap();
    let contexts = workflow.split("${{").skip(1).map(|rest| rest.trim_start().split('.').next().unwrap());
    assert_eq!(contexts.collect::<Vec<_>>(), ["env", "env"]);
}
