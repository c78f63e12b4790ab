//! Finds a cgroup that this process may use, claims a child of it, and sweeps up after runs that were killed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sandrill_api::{CgroupHome, Controller, NoCgroup};

use super::{Cgroup, OPTIONAL, folders, hand_down, remove, subfolders, write};
use crate::During;
use crate::mounts::{MountInfo, parse_mountinfo};

const PREFIX: &str = "sandrill";
/// Names a delegated version 2 cgroup to use in place of our own.
const VARIABLE: &str = "SANDRILL_CGROUP";

const V2_REMEDY: &str = "start sandrill in a cgroup of its own: `systemd-run --user --scope -p Delegate=yes sandrill …` \
                         (as root, without `--user`), or set SANDRILL_CGROUP to an empty cgroup \
                         in the delegated tree that you run in";
const V1_REMEDY: &str = "run as root, or have a cgroup delegated: `for c in memory pids cpu; do d=/sys/fs/cgroup/$c/$USER; \
                         sudo mkdir -p $d; sudo chown -R $USER $d; echo $$ | sudo tee $d/cgroup.procs; done`";

/// This process's own part of the cgroup tree. A lock on its folders tells later starts that it is in use.
pub struct Claim {
    cgroup: Option<Cgroup>,
    /// In version 2: the cgroup that we left, so that it could hand its controllers down.
    left: Option<PathBuf>,
    _locks: Vec<File>,
}

impl Claim {
    pub fn take() -> Result<Self, NoCgroup> {
        let read = |path| fs::read(path).map_err(|error| NoCgroup::NoProc { path, why: error.to_string() });
        let unusable = |hint| move |error: io::Error| NoCgroup::Unusable { why: error.to_string(), hint };
        let own = locate(
            &String::from_utf8_lossy(&read("/proc/self/cgroup")?),
            &parse_mountinfo(&read("/proc/self/mountinfo")?),
        );
        let parent = match std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => named(Path::new(&path), own.as_ref()).map_err(unusable(V2_REMEDY))?,
            None => own.ok_or(NoCgroup::NotMounted)?,
        };
        let remedy = if matches!(parent, CgroupHome::V2(_)) { V2_REMEDY } else { V1_REMEDY };
        Self::below(&parent).map_err(unusable(remedy))
    }

    /// As [`Self::take`], but on a systemd host with version 2 it may first move this process to a scope of its own.
    /// That takes it out of the unit that started it, so it does not suit a service.
    pub fn take_in_any_scope() -> Result<Self, NoCgroup> {
        let is_named = std::env::var_os(VARIABLE).is_some_and(|path| !path.is_empty());
        match Self::take() {
            Err(NoCgroup::Unusable { hint: V2_REMEDY, .. }) if !is_named && super::scope::enter() => Self::take(),
            taken => taken,
        }
    }

    fn below(parent: &CgroupHome) -> io::Result<Self> {
        // Held while we sweep and until ours is locked, so that no other start takes ours for stale.
        let turns: Vec<File> = folders(parent).into_iter().map(File::open).collect::<io::Result<_>>()?;
        turns.iter().for_each(wait_for_turn);
        folders(parent).into_iter().for_each(sweep);
        let cgroup = Cgroup::create(parent, PREFIX)?;
        let lock = |folder: &Path| File::open(folder).and_then(|file| file.lock().map(|()| file));
        let locks = folders(&cgroup.home).into_iter().map(lock).collect::<io::Result<_>>()?;
        let mut claim = Self { cgroup: Some(cgroup), left: None, _locks: locks };
        if let CgroupHome::V2(parent) = parent {
            claim.get_controllers(parent)?;
        }
        claim.cgroup().make_home()?;
        claim.cgroup().weigh(std::thread::available_parallelism().map_or(1, usize::from).min(100) as u64);
        Ok(claim)
    }

    fn cgroup(&self) -> &Cgroup {
        self.cgroup.as_ref().expect("only a drop takes it")
    }

    pub fn home(&self) -> &CgroupHome {
        &self.cgroup().home
    }

    /// A version 2 cgroup hands controllers down only while it holds no process.
    fn get_controllers(&mut self, parent: &Path) -> io::Result<()> {
        let has_both = |file: &str| {
            let text = fs::read_to_string(parent.join(file))?;
            io::Result::Ok(["memory", "pids"].iter().all(|name| text.split_whitespace().any(|word| word == *name)))
        };
        let refuse = |why: &str| Err(io::Error::other(format!("the cgroup {} {why}", parent.display())));
        if has_both("cgroup.subtree_control")? {
            return Ok(());
        }
        if !has_both("cgroup.controllers")? {
            return refuse("lacks the memory or the pids controller");
        }
        let members = fs::read_to_string(parent.join("cgroup.procs"))?;
        if members.lines().any(|pid| pid != std::process::id().to_string()) {
            return refuse("holds other processes");
        }
        if !members.is_empty() {
            let leaf = folders(self.home())[0].join("harness");
            fs::create_dir(&leaf)?;
            write(&leaf.join("cgroup.procs"), "0")?;
            self.left = Some(parent.into());
        }
        hand_down(parent)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(parent) = &self.left {
            let own = folders(self.home())[0];
            subfolders(own).iter().for_each(|child| remove(child));
            for folder in [own, parent] {
                for name in OPTIONAL.iter().chain(&["memory", "pids"]) {
                    _ = write(&folder.join("cgroup.subtree_control"), &format!("-{name}"));
                }
            }
            _ = write(&parent.join("cgroup.procs"), "0");
        }
        self.cgroup = None;
    }
}

/// Moving a process takes write access to the nearest cgroup above both ends, so owning the named one is not enough.
fn named(path: &Path, own: Option<&CgroupHome>) -> io::Result<CgroupHome> {
    let path = path.canonicalize().during(format_args!("find {VARIABLE}, {}", path.display()))?;
    if let Some(CgroupHome::V2(own)) = own
        && let Some(common) = path.ancestors().find(|above| own.starts_with(above))
        && let Err(error) = File::options().write(true).open(common.join("cgroup.procs"))
        && error.kind() == io::ErrorKind::PermissionDenied
    {
        let (path, common) = (path.display(), common.display());
        return Err(io::Error::other(format!(
            "moving a process into {path} takes write access to {common}/cgroup.procs"
        )));
    }
    Ok(CgroupHome::V2(path))
}

/// Anyone who can read a cgroup can lock it, so the wait has an end.
fn wait_for_turn(folder: &File) {
    for _ in 0..2000 {
        if !matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

fn sweep(parent: &Path) {
    let ours = |folder: &PathBuf| {
        let name = folder.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.strip_prefix('-'));
        name.is_some_and(|digits| digits.len() == 12 && digits.chars().all(|c| c.is_ascii_hexdigit()))
    };
    for folder in subfolders(parent).into_iter().filter(ours) {
        if let Ok(file) = File::open(&folder)
            && file.try_lock().is_ok()
        {
            remove(&folder);
        }
    }
}

/// Our own cgroup's folders, from `/proc/self/cgroup` and the mount table.
fn locate(own: &str, mounts: &[MountInfo]) -> Option<CgroupHome> {
    let folder = |kind: &str, controller: &str| {
        let lists = |list: &str| list.split(',').any(|name| name == controller);
        let entries = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, path) = entries.into_iter().find(|(controllers, _)| lists(controllers))?;
        let mut mounts =
            mounts.iter().rev().filter(|mount| mount.kind == kind && (controller.is_empty() || lists(&mount.options)));
        mounts.find_map(|mount| Some(mount.target.join(Path::new(path).strip_prefix(&mount.root).ok()?)))
    };
    match (folder("cgroup", "memory"), folder("cgroup", "pids")) {
        (Some(memory), Some(pids)) => {
            let is_ours = |cpu: &PathBuf| rustix::fs::access(cpu, rustix::fs::Access::WRITE_OK).is_ok();
            let cpu = folder("cgroup", "cpu").filter(is_ours).map(|cpu| (Controller::Cpu, cpu));
            Some(CgroupHome::V1(
                [(Controller::Memory, memory), (Controller::Pids, pids)].into_iter().chain(cpu).collect(),
            ))
        }
        _ => folder("cgroup2", "").map(CgroupHome::V2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(own: &str, mounts: &str) -> Option<Vec<PathBuf>> {
        locate(own, &parse_mountinfo(mounts.as_bytes()))
            .map(|home| folders(&home).into_iter().map(Into::into).collect())
    }

    #[test]
    fn our_own_cgroup_is_found_in_each_layout() {
        let v2 = "1 0 0:1 / /cg rw - cgroup2 none rw\n";
        assert_eq!(located("0::/user/a:b\n", v2), Some(vec!["/cg/user/a:b".into()]));
        let hybrid = format!(
            "{v2}2 0 0:2 /box /cg/m rw - cgroup none rw,memory\n3 0 0:3 / /cg/p rw - cgroup none rw,cpu,pids\n"
        );
        assert_eq!(
            located("2:cpu,pids:/\n1:memory:/box/in\n0::/\n", &hybrid),
            Some(vec!["/cg/m/in".into(), "/cg/p".into()])
        );
        assert_eq!(located("0::/\n", ""), None);
    }
}
