//! Safety rule 8, and what a drill leaves behind: nothing, however it ends.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::support::{Site, Turn, has_cgroup};

const SLOW: &str = "drill --out run --tier none --tier jail --only resource/wall-time --only fs-read/ssh-key";

fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(started.elapsed() < Duration::from_secs(60), "{what} never happened"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// The parent and the start time of a process that has not ended.
fn living(pid: u32) -> Option<(u32, String)> {
    let stat = read(pid, "stat");
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    (fields[0] != "Z").then(|| (fields[1].parse().unwrap(), fields[19].to_owned()))
}

fn descendants(root: u32) -> Vec<(u32, String)> {
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all: Vec<(u32, (u32, String))> = pids.filter_map(|pid| Some((pid, living(pid)?))).collect();
    let (mut found, mut parents) = (Vec::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        for (pid, (_, start)) in all.iter().filter(|(_, (own, _))| *own == parent) {
            parents.push(*pid);
            found.push((*pid, start.clone()));
        }
    }
    found
}

/// A drill that has two results and is in the middle of three sleeping calls.
struct Underway {
    site: Site,
    child: Child,
    processes: Vec<(u32, String)>,
    cgroups: Vec<PathBuf>,
    _turn: Turn,
}

impl Underway {
    fn start() -> Self {
        let (site, _turn) = (Site::new(), Turn::take());
        fs::create_dir(site.path("tmp")).unwrap();
        let child = site
            .command(SLOW)
            .env("TMPDIR", site.path("tmp"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("two results", || {
            fs::read_to_string(site.path("run/results.jsonl")).ok().filter(|text| text.lines().count() >= 2)
        });
        let processes = descendants(child.id());
        assert!(processes.len() >= 6, "{processes:?}");
        let lines: String = processes.iter().map(|(pid, _)| read(*pid, "cgroup")).collect();
        let folder = |line: &str| {
            let (controller, path) = line.split_once(':')?.1.split_once(':')?;
            Some(PathBuf::from(format!("/sys/fs/cgroup/{controller}{}", path.split_once("/arena-")?.0)))
        };
        let cgroups: Vec<PathBuf> = lines.lines().filter_map(folder).collect();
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
}

#[test]
fn ctrl_c_leaves_nothing_and_keeps_the_results() {
    let mut drill = Underway::start();
    drill.signal(Signal::INT);
    assert_eq!(drill.child.wait().unwrap().code(), Some(1));
    drill.assert_nothing_is_left();
    let run = sandrill_reports::load(&drill.site.path("run")).unwrap();
    assert!(!run.complete && run.results.len() >= 2);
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
