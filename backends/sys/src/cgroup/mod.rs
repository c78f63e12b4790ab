//! Cgroups for memory and pids, in versions 1 and 2.
//!
//! Where the host gives us the processor's controller too, each has an equal share, however many processes it runs.

mod delegate;
mod full;
mod home;
mod scope;

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use delegate::Layout;
pub use delegate::{ROOT, hierarchy};
pub use home::Claim;
use rustix::process::{Pid, Signal};
use sandrill_api::{CgroupHome, Controller, Gap, Limit, Profile};
pub use scope::enter as enter_scope;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::During;

/// A cgroup that we made. Dropping it kills what is in it, and removes it with all that is below it.
pub struct Cgroup {
    home: CgroupHome,
}

/// How often its limits have acted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub memory_kills: u64,
    pub refused_forks: u64,
}

fn folders(home: &CgroupHome) -> Vec<&Path> {
    let mut folders: Vec<&Path> = match home {
        CgroupHome::V1(folders) => folders.iter().map(|(_, folder)| &**folder).collect(),
        CgroupHome::V2(folder) => vec![folder],
    };
    folders.sort();
    folders.dedup();
    folders
}

fn below(home: &CgroupHome, name: &str) -> CgroupHome {
    match home {
        CgroupHome::V1(folders) => {
            CgroupHome::V1(folders.iter().map(|(kind, folder)| (*kind, folder.join(name))).collect())
        }
        CgroupHome::V2(folder) => CgroupHome::V2(folder.join(name)),
    }
}

/// Never creates the file, so a missing one is told apart.
fn write(path: &Path, value: &str) -> io::Result<()> {
    let written = OpenOptions::new()
        .write(true)
        .open(path)
        .and_then(|mut file| io::Write::write_all(&mut file, value.as_bytes()));
    written.during(format_args!("write `{value}` to {}", path.display()))
}

/// The controllers that are handed down in version 2 if we have them. gVisor sets no limit at all without them.
pub const OPTIONAL: [&str; 3] = ["cpu", "cpuset", "io"];

fn hand_down(folder: &Path) -> io::Result<()> {
    let control = folder.join("cgroup.subtree_control");
    write(&control, "+memory +pids")?;
    OPTIONAL.iter().for_each(|name| _ = write(&control, &format!("+{name}")));
    Ok(())
}

/// Moves this process into a new child of the version 2 cgroup that is mounted at [`ROOT`], under these limits.
pub fn enter_limited(name: &str, memory: Option<u64>, pids: Option<u64>) -> io::Result<()> {
    let folder = Path::new(ROOT).join(name);
    fs::create_dir(&folder).during(format_args!("make the cgroup {}", folder.display()))?;
    // Dropping it would kill this process. It goes with the cgroup above it.
    let cgroup = std::mem::ManuallyDrop::new(Cgroup { home: CgroupHome::V2(folder.clone()) });
    cgroup.limit(memory, pids).and_then(|()| write(&folder.join("cgroup.procs"), "0"))
}

pub fn version(home: &CgroupHome) -> &'static str {
    if matches!(home, CgroupHome::V2(_)) { "v2" } else { "v1" }
}

/// Adds to the profile of a tier whose limits are set below `home`.
pub fn describe(home: &CgroupHome, profile: &mut Profile) {
    profile.mechanisms.insert("cgroup".into(), version(home).into());
    let swaps = || fs::read_to_string("/proc/swaps").unwrap_or_default();
    if profile.limits.get(Limit::Memory).is_some() && swaps_freely(home, &swaps()) {
        profile.gaps.push(Gap {
            what: "the memory limit does not cover swap, since this kernel has no `memory.swap.max`".into(),
            remedy: "boot with `swapaccount=1`, or turn swap off".into(),
            limit: Some(Limit::Memory),
        });
    }
}

/// In version 2, a kernel that does not count swap lets a cgroup swap past its memory limit.
///
/// `swaps` is the text of `/proc/swaps`, whose first line is a heading.
fn swaps_freely(home: &CgroupHome, swaps: &str) -> bool {
    matches!(home, CgroupHome::V2(folder) if !folder.join("memory.swap.max").exists()) && swaps.lines().count() > 1
}

/// The number after `key` in a file of counters.
fn count(path: &Path, key: &str) -> Option<u64> {
    fs::read_to_string(path).ok()?.lines().find_map(|line| line.strip_prefix(key)?.parse().ok())
}

impl Cgroup {
    /// With a name that starts with `prefix` and is not in use.
    pub fn create(parent: &CgroupHome, prefix: &str) -> io::Result<Self> {
        let name = format!("{prefix}-{:012x}", u64::from_ne_bytes(crate::random()) >> 16);
        let cgroup = Self { home: below(parent, &name) };
        for folder in folders(&cgroup.home) {
            fs::create_dir(folder).during(format_args!("make the cgroup {}", folder.display()))?;
        }
        Ok(cgroup)
    }

    /// The last part of its path, which is the same in every hierarchy.
    pub fn name(&self) -> Option<String> {
        Some(folders(&self.home).first()?.file_name()?.to_str()?.into())
    }

    fn file(&self, controller: Controller, v1: &str, v2: &str) -> PathBuf {
        match &self.home {
            CgroupHome::V1(folders) => folders
                .iter()
                .find(|(kind, _)| *kind == controller)
                .map(|(_, folder)| folder.join(v1))
                .unwrap_or_default(),
            CgroupHome::V2(folder) => folder.join(v2),
        }
    }

    /// Swap counts as memory, where the kernel counts it.
    pub fn limit(&self, memory: Option<u64>, pids: Option<u64>) -> io::Result<()> {
        if let Some(bytes) = memory.map(|bytes| bytes.to_string()) {
            write(&self.file(Controller::Memory, "memory.limit_in_bytes", "memory.max"), &bytes)?;
            let swap = self.file(Controller::Memory, "memory.memsw.limit_in_bytes", "memory.swap.max");
            match (&self.home, swap.exists()) {
                (CgroupHome::V1(_), true) => write(&swap, &bytes)?,
                (CgroupHome::V1(_), false) => write(&swap.with_file_name("memory.swappiness"), "0")?,
                (CgroupHome::V2(_), true) => write(&swap, "0")?,
                (CgroupHome::V2(_), false) => {}
            }
        }
        pids.map_or(Ok(()), |pids| write(&self.file(Controller::Pids, "pids.max", "pids.max"), &pids.to_string()))
    }

    /// Gives it the share of this many busy processes beside it, where there are shares.
    fn weigh(&self, processes: u64) {
        let each = if matches!(self.home, CgroupHome::V1(_)) { 1024 } else { 100 };
        _ = write(&self.file(Controller::Cpu, "cpu.shares", "cpu.weight"), &(each * processes).to_string());
    }

    /// Lets it hold cgroups with limits of their own. In version 2 it can then hold no process itself.
    pub fn make_home(&self) -> io::Result<&CgroupHome> {
        if let CgroupHome::V2(folder) = &self.home {
            hand_down(folder)?;
        }
        Ok(&self.home)
    }

    /// A process with one thread joins by passing these to [`join`], in whatever namespaces it is by then.
    pub fn join_files(&self) -> io::Result<Vec<OwnedFd>> {
        // In version 1, moving a thread takes a hundredth of the time of moving a process.
        let name = if matches!(self.home, CgroupHome::V1(_)) { "tasks" } else { "cgroup.procs" };
        let open =
            |folder: &Path| Ok(OpenOptions::new().write(true).open(folder.join(name)).during("open a cgroup")?.into());
        folders(&self.home).into_iter().map(open).collect()
    }

    pub fn counts(&self) -> Counts {
        let count = |path: PathBuf, key: &str| count(&path, key).unwrap_or(0);
        Counts {
            memory_kills: count(self.file(Controller::Memory, "memory.oom_control", "memory.events"), "oom_kill "),
            refused_forks: count(self.file(Controller::Pids, "pids.events", "pids.events"), "max "),
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.keep_refusals();
        let mut busy = folders(&self.home);
        busy.retain(|folder| remove_or_is_busy(folder));
        if busy.is_empty() {
            return;
        }
        // The wait stays inside the drop, since owners count on the cgroup being gone afterwards.
        let wait = || busy.into_iter().for_each(remove);
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            // Another thread takes over this worker's tasks meanwhile.
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
            _ => wait(),
        }
    }
}

pub fn join(files: &[OwnedFd]) -> io::Result<()> {
    files.iter().try_for_each(|file| rustix::io::write(file, b"0").map(drop).during("join a cgroup"))
}

/// Tries once to remove a cgroup. True if processes or other cgroups are still in it.
fn remove_or_is_busy(folder: &Path) -> bool {
    fs::remove_dir(folder).is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy)
}

/// What cannot be removed in a few seconds is left for the next start's sweep.
fn remove(folder: &Path) {
    let deadline = Instant::now() + Duration::from_secs(5);
    while remove_or_is_busy(folder) && Instant::now() < deadline {
        // The owner of a delegated cgroup may have closed it.
        _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o755));
        let members = File::open(folder.join("cgroup.procs")).and_then(io::read_to_string).unwrap_or_default();
        let members: Vec<Pid> = members.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)).collect();
        if members.contains(&rustix::process::getpid()) {
            return;
        }
        members.iter().for_each(|pid| _ = rustix::process::kill_process(*pid, Signal::KILL));
        let children = subfolders(folder);
        children.iter().for_each(|child| remove(child));
        if children.is_empty() {
            // Version 1 has no event for a cgroup that has become empty.
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swap_is_unlimited_where_the_host_has_some_and_the_kernel_does_not_count_it() {
        let folder = tempfile::tempdir().unwrap();
        let (home, some) = (CgroupHome::V2(folder.path().into()), "Filename Type\n/swapfile file\n");
        assert!(swaps_freely(&home, some) && !swaps_freely(&home, "Filename Type\n"));
        fs::write(folder.path().join("memory.swap.max"), "max").unwrap();
        assert!(!swaps_freely(&home, some));
    }
}
