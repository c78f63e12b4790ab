//! Reads processes from a mount of `/proc`: our own, or that of another pid namespace.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Proc(PathBuf);

/// Fields of `/proc/PID/stat`, as proc(5) describes them. Times are in clock ticks.
#[derive(Clone, Debug, Default)]
pub struct Stat {
    pub name: String,
    /// Whether its first thread is a zombie or dead. Its other threads may still run.
    pub has_exited: bool,
    pub parent: u32,
    pub flags: u64,
    pub cpu_ticks: u64,
    /// The CPU time of the children that it has waited for.
    pub children_cpu_ticks: u64,
    pub nice: i64,
    pub threads: u64,
    pub start_time: u64,
    pub resident_pages: u64,
    pub scheduling_policy: u64,
}

impl Proc {
    pub fn own() -> Self {
        Self::at("/proc")
    }

    pub fn at(mount: impl Into<PathBuf>) -> Self {
        Self(mount.into())
    }

    pub fn pids(&self) -> Vec<u32> {
        entries(&self.0).filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
    }

    pub fn path(&self, pid: impl Display, file: &str) -> PathBuf {
        self.0.join(format!("{pid}/{file}"))
    }

    /// Empty if the process has gone.
    pub fn read(&self, pid: impl Display, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(pid, file)).unwrap_or_default()).into()
    }

    pub fn stat(&self, pid: impl Display) -> Option<Stat> {
        let text = self.read(pid, "stat");
        // A process chooses its own name, which may hold spaces and brackets.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let signed = |place: usize| fields.get(place - 3).and_then(|field| field.parse::<i64>().ok()).unwrap_or(0);
        let number = |place| u64::try_from(signed(place)).unwrap_or(0);
        Some(Stat {
            name: name.into(),
            has_exited: rest.starts_with(['Z', 'X']),
            parent: number(4) as u32,
            flags: number(9),
            cpu_ticks: number(14) + number(15),
            children_cpu_ticks: number(16) + number(17),
            nice: signed(19),
            threads: number(20),
            start_time: number(22),
            resident_pages: number(24),
            scheduling_policy: number(41),
        })
    }

    /// The children of all its threads.
    pub fn children(&self, pid: u32) -> Vec<u32> {
        let threads = entries(&self.path(pid, "task"));
        let lists: Vec<String> = threads.flat_map(|thread| fs::read_to_string(thread.join("children"))).collect();
        lists.iter().flat_map(|list| list.split_whitespace()).flat_map(str::parse).collect()
    }

    /// The link of each descriptor that it has open.
    pub fn descriptors(&self, pid: u32) -> Vec<PathBuf> {
        entries(&self.path(pid, "fd")).collect()
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The value of `key` in a file of `Key: value` lines, such as `status`. Empty if it is missing.
pub fn field<'a>(text: &'a str, key: &str) -> &'a str {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap_or("").trim()
}

/// As [`field`], for a count or a size in KiB. Zero if it is missing.
pub fn number(text: &str, key: &str) -> u64 {
    field(text, key).trim_end_matches(" kB").parse().unwrap_or(0)
}
