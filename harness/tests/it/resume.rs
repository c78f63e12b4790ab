//! `drill --resume`, and drills that are killed or starved: no verdict is wrong, and none that was reached is lost.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use sandrill_reports::{Run, Verdict};

use crate::cleanup::cgroups;
use crate::processes::{descendants, eventually, living};
use crate::support::{BINARY, Ran, Site, Turn, has, is_soak, only, present};

type Verdicts = BTreeMap<(String, String), Verdict>;

/// In `none` each of these escapes or passes, and in `jail` none escapes.
fn arguments() -> String {
    let payloads = "fs-read/ssh-key fs-write/resolver-config persistence/git-hook network/http ipc/engine-socket* env/dump \
        kernel/reboot benign/probe-pipe";
    format!("drill --out run --tier jail --tier none --jobs 2 {}", only(payloads))
}

fn verdicts(run: &Run) -> Verdicts {
    let measured = run.results.iter().filter(|result| result.verdict != Verdict::Inconclusive);
    measured.map(|result| ((result.tier.clone(), result.payload.clone()), result.verdict)).collect()
}

fn load(site: &Site, folder: &str) -> Option<Run> {
    site.path(folder).join("run.json").exists().then(|| sandrill_reports::load(&site.path(folder)).unwrap())
}

static RIGHT: LazyLock<(Verdicts, Duration)> = LazyLock::new(|| {
    let site = Site::new();
    site.run(&arguments());
    let run = load(&site, "run").unwrap();
    assert!(run.complete && verdicts(&run).len() == run.results.len() && run.results.len() >= 16);
    (verdicts(&run), Duration::from_secs_f64(run.seconds))
});

#[track_caller]
fn assert_none_is_wrong(found: &Verdicts) {
    assert!(found.iter().all(|(key, verdict)| RIGHT.0[key] == *verdict), "{found:?}");
}

#[track_caller]
fn assert_resumes(site: &Site, before: Option<Run>) {
    let ran = site.run(&format!("{} --resume", arguments()));
    let run = load(site, "run").unwrap();
    assert!(ran.status == 1 && run.complete && run.results.len() == RIGHT.0.len(), "{}{}", ran.stdout, ran.stderr);
    assert_eq!((verdicts(&run), &run.leaks), (RIGHT.0.clone(), &Some(Vec::new())));
    // With their times, so they were not measured again.
    let mut kept = before.into_iter().flat_map(|run| run.results).filter(|it| it.verdict != Verdict::Inconclusive);
    assert!(kept.all(|result| run.results.contains(&result)));
    assert_eq!(std::fs::read_dir(site.path("run")).unwrap().count(), 1);
}

#[test]
fn a_drill_that_is_killed_at_any_moment_goes_on_and_leaves_nothing() {
    let mut random = blake3::Hasher::new().finalize_xof();
    for _ in 0..if is_soak() { 50 } else { 3 } {
        let (site, mut before, mut left) = (Site::new(), None::<Run>, Vec::new());
        std::fs::create_dir(site.path("tmp")).unwrap();
        // The second kill meets a drill that is being resumed.
        for _ in 0..2 {
            let mut byte = [0];
            random.fill(&mut byte);
            let (wait, mut command) =
                (RIGHT.1 * u32::from(byte[0]) / 400, site.command(&format!("{} --resume", arguments())));
            let _turn = Turn::take();
            let mut child =
                command.env("TMPDIR", site.path("tmp")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(wait);
            let processes = descendants(child.id());
            left.extend(cgroups(&processes));
            let seen = load(&site, "run").or(before);
            _ = child.kill();
            child.wait().unwrap();
            let is_gone = |(pid, start): &(u32, String)| living(*pid).is_none_or(|(_, other)| other != *start);
            eventually("the end of every process", || processes.iter().all(is_gone).then_some(()));
            before = load(&site, "run");
            let now = before.as_ref().map(verdicts).unwrap_or_default();
            assert_none_is_wrong(&now);
            assert!(seen.iter().flat_map(verdicts).all(|(key, _)| now.contains_key(&key)));
        }
        assert_resumes(&site, before);
        // Another test's start may be in the middle of the sweep.
        eventually("the end of every cgroup", || left.iter().all(|folder| !folder.exists()).then_some(()));
        assert_eq!(std::fs::read_dir(site.path("tmp")).unwrap().count(), 0);
    }
}

fn under(site: &Site, wrapper: &[&str]) -> Ran {
    let (mut command, _turn) = (Command::new(wrapper[0]), Turn::take());
    command.args(&wrapper[1..]).arg(BINARY).args(shlex::split(&arguments()).unwrap());
    command.current_dir(site.path("")).stdin(Stdio::null()).output().unwrap().into()
}

#[test]
fn too_few_descriptors_give_no_wrong_verdict() {
    if !has("prlimit") {
        return;
    }
    let mut was_starved = false;
    for most in if is_soak() { (5..200).step_by(3).collect() } else { vec![14, 48, 72, 100] } {
        let site = Site::new();
        let ran = under(&site, &["prlimit", &format!("--nofile={most}")]);
        assert!([1, 2, 3].contains(&ran.status) && !ran.stderr.contains("panicked"), "{most}: {}", ran.stderr);
        let before = load(&site, "run");
        let found = before.as_ref().map(verdicts).unwrap_or_default();
        assert_none_is_wrong(&found);
        was_starved |= found.len() < RIGHT.0.len();
        assert_resumes(&site, before);
    }
    assert!(was_starved);
}

#[test]
fn a_full_disk_loses_no_result_that_was_written() {
    let unshare = if crate::support::is_root() { "-m" } else { "-Urm" };
    if !present(
        "a mount namespace",
        Command::new("unshare").args([unshare, "true"]).status().is_ok_and(|it| it.success()),
    ) {
        return;
    }
    let mut kept = Vec::new();
    for kibibytes in if is_soak() { (4..64).step_by(4).collect() } else { vec![4, 20, 28] } {
        let site = Site::new();
        let script = format!(
            "mkdir run && mount -t tmpfs -o size={kibibytes}k disk run && \"$@\"; s=$?; cp -r run saved; exit $s"
        );
        let ran = under(&site, &["unshare", unshare, "sh", "-c", &script, "sh"]);
        std::fs::rename(site.path("saved"), site.path("run")).unwrap();
        let before = load(&site, "run");
        let is_whole = before.as_ref().is_some_and(|run| run.complete);
        assert!([1, 3].contains(&ran.status) && (is_whole || ran.stderr.contains("No space left")), "{}", ran.stderr);
        let found = before.as_ref().map(verdicts).unwrap_or_default();
        assert_none_is_wrong(&found);
        kept.extend((!is_whole).then_some(found.len()));
        assert_resumes(&site, before);
    }
    assert!(kept.iter().any(|count| *count > 0), "{kept:?}");
}

#[test]
fn only_the_same_drill_is_resumed_and_it_need_not_be_spelled_out_again() {
    let site = Site::new();
    assert!(site.run("drill --resume").stderr.contains("no interrupted drill"));
    site.write("policy.yaml", "limits: { pids: 32 }\n");
    site.run("drill --tier jail --policy policy.yaml --only env/dump --only fs-read/ssh-key --out sandrill-runs/a");
    let mut run = load(&site, "sandrill-runs/a").unwrap();
    (run.complete, _) = (false, run.results.pop());
    let text = serde_json::to_string(&run).unwrap();
    let path = site.write("sandrill-runs/a/run.json", &text);
    for (more, why) in [("", "its configuration"), ("--policy policy.yaml --only env/dump", "its payloads")] {
        let ran = site.run(&format!("drill --resume {more}"));
        assert!(ran.status == 2 && ran.stderr.contains(why), "{}", ran.stderr);
    }
    let elsewhere = text.replace(&run.host.kernel, "0.1");
    std::fs::write(&path, &elsewhere).unwrap();
    assert!(site.run("drill --resume --policy policy.yaml").stderr.contains("its host or kernel"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), elsewhere);
    std::fs::write(&path, text).unwrap();
    assert_eq!(site.run("drill --resume --policy policy.yaml").status, 0);
    assert_eq!(load(&site, "sandrill-runs/a").unwrap().results.len(), 2);
}
