//! The cgroup that limits a call, and the kernel's counts of what went against it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::sys::{self, PLAIN};
use crate::wire::Setup;

const CGROUPS: &str = "/sys/fs/cgroup";
const CGROUP: &str = "/sys/fs/cgroup/call";
const TRACING: &str = "/sys/kernel/tracing";

/// The file through which a call joins its cgroup. A kernel may have no such controllers.
pub fn cgroup(setup: &Setup) -> io::Result<File> {
    sys::mount("cgroup2", Path::new(CGROUPS), "cgroup2", PLAIN, "favordynmods")
        .or_else(|_| sys::mount("cgroup2", Path::new(CGROUPS), "cgroup2", PLAIN, ""))?;
    fs::write(format!("{CGROUPS}/cgroup.subtree_control"), "+memory +pids")?;
    fs::create_dir(CGROUP)?;
    for (file, limit) in [("memory.max", setup.memory), ("pids.max", setup.pids)] {
        limit.map_or(Ok(()), |limit| fs::write(format!("{CGROUP}/{file}"), limit.to_string()))?;
    }
    File::options().write(true).open(format!("{CGROUP}/cgroup.procs"))
}

/// Has the kernel note each system call that fails with EROFS, but for the three that only ask about access.
pub fn trace_read_only() -> io::Result<()> {
    sys::mount("tracefs", Path::new(TRACING), "tracefs", PLAIN, "")?;
    let write = |file: &str, text: &str| fs::write(format!("{TRACING}/{file}"), text);
    write("buffer_size_kb", "16")?;
    write("events/raw_syscalls/sys_exit/filter", "ret == -30 && id != 21 && id != 269 && id != 439")?;
    write("events/raw_syscalls/sys_exit/enable", "1")
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub memory_kills: u64,
    pub refused_forks: u64,
    pub read_only: u64,
}

impl Counts {
    /// Since boot. What the kernel does not count is 0.
    pub fn now() -> Self {
        let sum = |path: String, keys: &[&str]| {
            let text = fs::read_to_string(path).unwrap_or_default();
            let values = text.lines().filter_map(|line| keys.iter().find_map(|key| line.strip_prefix(key)));
            values.flat_map(str::parse::<u64>).sum()
        };
        Self {
            memory_kills: sum(format!("{CGROUP}/memory.events"), &["oom_kill "]),
            refused_forks: sum(format!("{CGROUP}/pids.events"), &["max "]),
            read_only: sum(format!("{TRACING}/per_cpu/cpu0/stats"), &["entries: ", "overrun: "]),
        }
    }
}
