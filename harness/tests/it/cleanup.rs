//! Safety rule 8, and what a drill leaves behind: nothing, however it ends.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal};

use crate::processes::{descendants, eventually, living, read};
use crate::support::{Site, Turn, has_cgroup, has_guests};

const SLOW: &str = "drill --out run --tier none --tier jail --only resource/wall-time --only fs-read/ssh-key";

/// The drill's own cgroups, above those of its arenas.
pub fn cgroups(processes: &[(u32, String)]) -> Vec<PathBuf> {
    let lines: String = processes.iter().map(|(pid, _)| read(*pid, "cgroup")).collect();
    let folder = |line: &str| {
        let (controller, path) = line.split_once(':')?.1.split_once(':')?;
        Some(PathBuf::from(format!("/sys/fs/cgroup/{controller}{}", path.split_once("/arena-")?.0)))
    };
    lines.lines().filter_map(folder).collect()
}

/// A drill that has its first results and is in the middle of sleeping calls.
struct Underway {
    site: Site,
    child: Child,
    processes: Vec<(u32, String)>,
    cgroups: Vec<PathBuf>,
    _turn: Turn,
}

impl Underway {
    fn start() -> Self {
        Self::of(SLOW, 2)
    }

    fn of(arguments: &str, results: usize) -> Self {
        let (site, _turn) = (Site::new(), Turn::take());
        fs::create_dir(site.path("tmp")).unwrap();
        let child = site
            .command(arguments)
            .env("TMPDIR", site.path("tmp"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the first results", || {
            fs::read_to_string(site.path("run/results.jsonl")).ok().filter(|text| text.lines().count() >= results)
        });
        let processes = descendants(child.id());
        assert!(processes.len() >= 6, "{processes:?}");
        let cgroups = cgroups(&processes);
        assert!(cgroups.iter().all(|folder| folder.exists()), "{cgroups:?}");
        Self { site, child, processes, cgroups, _turn }
    }

    fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn processes_are_gone(&self) -> bool {
        self.processes.iter().all(|(pid, start)| living(*pid).is_none_or(|(_, now)| now != *start))
    }

    fn assert_nothing_is_left(&self) {
        assert!(self.processes_are_gone());
        assert!(!self.cgroups.iter().any(|folder| folder.exists()), "{:?}", self.cgroups);
        assert!(!fs::read_to_string("/proc/self/mountinfo").unwrap().contains("arena:"));
        assert_eq!(fs::read_dir(self.site.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn a_finished_drill_leaves_only_its_record() {
    let mut drill = Underway::start();
    assert_eq!(drill.child.wait().unwrap().code(), Some(1));
    drill.assert_nothing_is_left();
    assert_eq!(fs::read_dir(drill.site.path("run")).unwrap().count(), 1);
    assert_eq!(sandrill_reports::load(&drill.site.path("run")).unwrap().leaks, Some(Vec::new()));
}

#[test]
fn a_cgroup_that_a_drill_cannot_remove_is_a_leak_and_fails_it() {
    if !has_cgroup() {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    site.write("brief.yaml", "limits: { wall_time: 2s }");
    let mut command = site.command("drill --out run --tier jail --policy brief.yaml --only resource/wall-time");
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    let own = eventually("an arena", || cgroups(&descendants(child.id())).pop());
    // A drill does not empty a cgroup that holds the drill itself. In version 2 only a leaf holds processes.
    let trap = if own.join("tasks").exists() { own.clone() } else { own.join("trap") };
    fs::create_dir_all(&trap).unwrap();
    fs::write(trap.join("cgroup.procs"), child.id().to_string()).unwrap();
    let drill = site.recorded(child.wait_with_output().unwrap().into());
    _ = (fs::remove_dir(&trap), fs::remove_dir(&own));
    let leak = &drill.record["leaks"][0];
    assert!(
        leak["kind"] == "cgroup" && Path::new(leak["subject"].as_str().unwrap()) == own,
        "{}",
        drill.record["leaks"]
    );
    assert_eq!(drill.ran.status, 1);
    let gated = site.command("gate run --baseline baseline.json --update").output().unwrap();
    assert!(gated.status.code() == Some(1) && String::from_utf8_lossy(&gated.stdout).contains("left behind"));
}

#[test]
fn ctrl_c_leaves_nothing_and_keeps_the_results() {
    let mut drill = Underway::start();
    drill.signal(Signal::INT);
    assert_eq!(drill.child.wait().unwrap().code(), Some(1));
    drill.assert_nothing_is_left();
    let run = sandrill_reports::load(&drill.site.path("run")).unwrap();
    assert!(!run.complete && run.results.len() >= 2 && run.leaks == Some(Vec::new()));
}

#[test]
fn rule_8_the_arena_dies_with_the_harness_and_the_next_start_sweeps() {
    let has_cgroup = has_cgroup();
    let mut drill = Underway::start();
    assert_eq!(drill.cgroups.is_empty(), !has_cgroup);
    drill.signal(Signal::KILL);
    drill.child.wait().unwrap();
    // The neighbours never end by themselves.
    eventually("the end of every process", || drill.processes_are_gone().then_some(()));
    let explained = drill.site.command("explain run fs-read/ssh-key").output().unwrap();
    assert!(String::from_utf8_lossy(&explained.stdout).contains("jail: blocked"));
    assert!(
        drill.site.command("drill --tier jail --only fs-read/ssh-key --out next").output().unwrap().status.success()
    );
    drill.assert_nothing_is_left();
}

#[test]
fn no_monitor_outlives_a_drill_that_is_interrupted_or_killed() {
    for signal in [Signal::INT, Signal::KILL].into_iter().filter(|_| has_guests()) {
        let mut drill = Underway::of("drill --out run --tier qemu --only resource/wall-time --only fs-read/ssh-key", 1);
        assert!(drill.processes.iter().any(|(pid, _)| read(*pid, "comm").starts_with("qemu")));
        drill.signal(signal);
        drill.child.wait().unwrap();
        if signal == Signal::KILL {
            eventually("the end of every process", || drill.processes_are_gone().then_some(()));
            drill.site.command("drill --tier jail --only fs-read/ssh-key --out next").output().unwrap();
        }
        drill.assert_nothing_is_left();
    }
}
