//! Whether a cgroup's own limits have acted.
//!
//! `memory.peak` came with Linux 5.19 and `pids.peak` with 6.1. Without them the counters of events tell.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sandrill_api::Controller;

use super::{Cgroup, count, subfolders};

/// The cgroups that have been removed after a refused fork, each with its [`highest_refusal`].
static REMOVED: Mutex<Vec<(PathBuf, u64)>> = Mutex::new(Vec::new());

fn number(path: &Path) -> Option<u64> {
    count(path, "")
}

/// The most processes at which a fork may have been refused in this folder or below it.
///
/// A kernel without `pids.peak` counts a refusal only in the cgroup that forked, whichever limit caused it.
fn highest_refusal(folder: &Path) -> Option<u64> {
    let own = count(&folder.join("pids.events"), "max ").filter(|refusals| *refusals > 0).map(|_| u64::MAX);
    let below = subfolders(folder).iter().filter_map(|child| highest_refusal(child)).max();
    let removed = REMOVED.lock().unwrap();
    let removed = removed.iter().filter(|(path, _)| path.parent() == Some(folder)).map(|(_, level)| *level).max();
    Some(own.max(below).max(removed)?.min(number(&folder.join("pids.max")).unwrap_or(u64::MAX)))
}

impl Cgroup {
    /// Whether its own limits, and not those of a cgroup below it, have been met. It is true if that cannot be read.
    pub fn was_full(&self) -> bool {
        self.met_memory_limit() || self.met_pids_limit()
    }

    fn met_memory_limit(&self) -> bool {
        let file = |v1, v2| self.file(Controller::Memory, v1, v2);
        let Some(limit) = number(&file("memory.limit_in_bytes", "memory.max")) else { return false };
        match number(&file("memory.max_usage_in_bytes", "memory.peak")) {
            Some(peak) => peak >= limit,
            // Version 1 has always had a peak.
            None => count(&file("", "memory.events.local"), "max ").is_none_or(|times| times > 0),
        }
    }

    fn pids_folder(&self) -> PathBuf {
        self.file(Controller::Pids, "", "").components().collect()
    }

    fn met_pids_limit(&self) -> bool {
        let folder = self.pids_folder();
        let Some(limit) = number(&folder.join("pids.max")) else { return false };
        match number(&folder.join("pids.peak")) {
            Some(peak) => peak >= limit,
            None => !folder.join("pids.events").exists() || highest_refusal(&folder) == Some(limit),
        }
    }

    /// Its counters go with it, and the cgroups above may still need them.
    pub(super) fn keep_refusals(&self) {
        let folder = self.pids_folder();
        if !folder.join("pids.peak").exists()
            && let Some(level) = highest_refusal(&folder)
        {
            let mut removed = REMOVED.lock().unwrap();
            removed.retain(|(path, _)| !path.starts_with(&folder));
            removed.push((folder, level));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use sandrill_api::CgroupHome;

    use super::*;

    /// As Linux 5.14 shows one that has met no limit, with these files in place.
    fn old_cgroup(folder: &Path, files: &[(&str, &str)]) -> Cgroup {
        let usual =
            [("memory.max", "4096"), ("memory.events.local", "max 0"), ("pids.max", "100"), ("pids.events", "max 0")];
        for (name, text) in usual.iter().chain(files) {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), format!("{text}\n")).unwrap();
        }
        Cgroup { home: CgroupHome::V2(folder.into()) }
    }

    #[test]
    fn without_peaks_the_events_tell_whether_its_own_limit_was_met() {
        let cases: [(&[_], _); 8] = [
            (&[], false),
            (&[("memory.events.local", "high 0\nmax 3")], true),
            (&[("memory.events.local", "")], true),
            (&[("memory.events.local", ""), ("memory.peak", "1024")], false),
            (&[("pids.peak", "100")], true),
            (&[("a/b/pids.events", "max 1"), ("a/b/pids.max", "max")], true),
            (&[("a/b/pids.events", "max 1"), ("a/pids.max", "200")], true),
            (&[("a/b/pids.events", "max 1"), ("a/pids.max", "64")], false),
        ];
        for (files, expected) in cases {
            let folder = tempfile::tempdir().unwrap();
            assert_eq!(old_cgroup(folder.path(), files).was_full(), expected, "{files:?}");
        }
    }

    #[test]
    fn a_refused_fork_still_counts_once_its_cgroup_is_gone() {
        for (own_limit, expected) in [("max", true), ("64", false)] {
            let folder = tempfile::tempdir().unwrap();
            let (outer, inner) = (old_cgroup(folder.path(), &[]), folder.path().join("jail"));
            drop(old_cgroup(&inner, &[("pids.events", "max 2"), ("pids.max", own_limit)]));
            fs::remove_dir_all(inner).unwrap();
            assert_eq!(outer.was_full(), expected);
        }
    }
}
