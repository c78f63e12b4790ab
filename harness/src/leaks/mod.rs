//! The leak audit: what a run has left on the host once all of its own clearing up is done.
//!
//! Other drills may run at the same time, so nothing is found by its name or by comparing the host before and after.
//! Each thing is tied to this process: by descent, by a descriptor that we hold, or by the kernel's word that we made it.

mod descriptors;
mod files;
mod processes;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sandrill_api::CgroupHome;
use sandrill_reports::{Leak, LeakKind};

/// For a thread or a process that is still on its way out. Only a run that has a leak waits for all of it.
pub const GRACE: Duration = Duration::from_secs(20);

pub struct Audit {
    files: Option<files::Watch>,
    family: processes::Family,
    descriptors: descriptors::Open,
    cgroups: Vec<PathBuf>,
}

impl Audit {
    /// `kept` are the folders that the run is meant to write.
    pub fn begin(kept: &[&Path]) -> Self {
        // The first runtime opens a pair of sockets for signals, which tokio keeps for good.
        drop(tokio::runtime::Builder::new_current_thread().enable_all().build());
        let files = files::Watch::start(std::env::temp_dir(), kept).ok();
        Self { files, family: processes::Family::adopt(), descriptors: descriptors::Open::now(), cgroups: Vec::new() }
    }

    /// The run has made this cgroup, and must remove it.
    pub fn owns(&mut self, home: &CgroupHome) {
        match home {
            CgroupHome::V1(folders) => self.cgroups.extend(folders.iter().map(|(_, folder)| folder.clone())),
            CgroupHome::V2(folder) => self.cgroups.push(folder.clone()),
        }
        self.cgroups.dedup();
    }

    pub fn end(self, grace: Duration) -> Vec<Leak> {
        let deadline = Instant::now() + grace;
        let mut leaks = loop {
            let leaks = [self.family.left(), self.descriptors.left()].concat();
            if leaks.is_empty() || Instant::now() >= deadline {
                break leaks;
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        let at = |kind| move |path: PathBuf| Leak { kind, subject: path.display().to_string() };
        leaks.extend(self.cgroups.into_iter().filter(|folder| folder.exists()).map(at(LeakKind::Cgroup)));
        leaks.extend(self.files.into_iter().flat_map(files::Watch::left).map(at(LeakKind::File)));
        leaks.sort_by(|a, b| (a.kind, &a.subject).cmp(&(b.kind, &b.subject)));
        leaks.dedup();
        leaks
    }
}

/// The target of a link in `/proc`. It is empty if that has gone.
fn link(path: impl AsRef<Path>) -> String {
    std::fs::read_link(path).map(|target| target.to_string_lossy().into_owned()).unwrap_or_default()
}

/// The entries of a folder in `/proc` that are numbers.
fn numbers(folder: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

const NAMESPACES: [&str; 8] = ["cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"];
