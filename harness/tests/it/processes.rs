//! Looks at the processes that a test has started.

use std::fs;
use std::time::{Duration, Instant};

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(started.elapsed() < Duration::from_secs(180), "{what} never happened"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// The parent and the start time of a process that has not ended.
pub fn living(pid: u32) -> Option<(u32, String)> {
    let stat = read(pid, "stat");
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    (fields[0] != "Z").then(|| (fields[1].parse().unwrap(), fields[19].to_owned()))
}

pub fn descendants(root: u32) -> Vec<(u32, String)> {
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
