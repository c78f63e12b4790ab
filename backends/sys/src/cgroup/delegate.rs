//! Handing a cgroup to a program that makes cgroups of its own, such as nsjail or a container runtime.
//!
//! The delegated cgroup is the root of the program's cgroup namespace. Limits that must hold belong on a cgroup above
//! it, to which no path leads from there.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sandrill_api::CgroupHome;
use serde::{Deserialize, Serialize};

use super::{Cgroup, folders, write};
use crate::mounts::{NO_EXEC, PLAIN, Tree};
use crate::{During, process};

pub const ROOT: &str = "/sys/fs/cgroup";

/// How a delegated cgroup is mounted: as a host of that version has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    V1,
    V2,
}

impl Layout {
    pub fn of(home: &CgroupHome) -> Self {
        if matches!(home, CgroupHome::V2(_)) { Self::V2 } else { Self::V1 }
    }

    pub fn mount_point(self, controller: &str) -> PathBuf {
        if self == Self::V1 { Path::new(ROOT).join(controller) } else { ROOT.into() }
    }

    pub fn mount_points(self) -> Vec<PathBuf> {
        let mut points = Vec::from(["memory", "pids"].map(|controller| self.mount_point(controller)));
        points.dedup();
        points
    }

    /// Makes this process's cgroup the root of a new cgroup namespace, and mounts it.
    pub fn mount(self) -> io::Result<()> {
        process::unshare(libc::CLONE_NEWCGROUP).during("make a cgroup namespace")?;
        if self == Self::V2 {
            return Tree::new("cgroup2", &[("source", "cgroup2")], PLAIN | NO_EXEC)?.attach(Path::new(ROOT));
        }
        let own = fs::read_to_string("/proc/self/cgroup")?;
        ["memory", "pids"].into_iter().try_for_each(|controller| {
            let options = [vec![("source", "cgroup")], hierarchy(&own, controller)].concat();
            Tree::new("cgroup", &options, PLAIN | NO_EXEC)?.attach(&self.mount_point(controller))
        })
    }
}

/// The mount options of a version 1 hierarchy. A namespace can mount one only by naming all of its controllers.
pub fn hierarchy<'a>(own: &'a str, controller: &str) -> Vec<(&'a str, &'a str)> {
    let mut lists = own.lines().filter_map(|line| line.split(':').nth(1));
    let list = lists.find(|list| list.split(',').any(|name| name == controller));
    list.into_iter().flat_map(|list| list.split(',')).map(|name| name.split_once('=').unwrap_or((name, ""))).collect()
}

impl Cgroup {
    /// Lets a user make cgroups below this one and move its processes among them.
    pub fn delegate(&self, (user, group): (u32, u32)) -> io::Result<Layout> {
        let layout = Layout::of(&self.home);
        let files: &[&str] = match layout {
            Layout::V1 => &["", "cgroup.procs", "tasks"],
            Layout::V2 => &["", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"],
        };
        for path in folders(&self.home).into_iter().flat_map(|folder| files.iter().map(|file| folder.join(file))) {
            std::os::unix::fs::chown(&path, Some(user), Some(group))
                .during(format_args!("delegate {}", path.display()))?;
        }
        Ok(layout)
    }

    /// For a delegated cgroup, once it is mounted and while its processes are idle.
    ///
    /// In version 2 it hands controllers down only while it holds no process, and it had to hold one to become the
    /// root of a namespace. So its processes move to a child.
    pub fn vacate(&self) -> io::Result<()> {
        let CgroupHome::V2(folder) = &self.home else { return Ok(()) };
        let leaf = folder.join("launcher");
        fs::create_dir(&leaf).during(format_args!("make the cgroup {}", leaf.display()))?;
        let members = fs::read_to_string(folder.join("cgroup.procs"))?;
        members.lines().try_for_each(|pid| write(&leaf.join("cgroup.procs"), pid))?;
        self.make_home().map(drop)
    }

    /// Moves its processes, which must be idle, to a new child. A namespace whose root it is then shows them a name.
    pub fn nest(&self) -> io::Result<Self> {
        let child = Self::create(&self.home, "session")?;
        for (from, to) in folders(&self.home).into_iter().zip(folders(&child.home)) {
            let members = fs::read_to_string(from.join("cgroup.procs"))?;
            members.lines().try_for_each(|pid| write(&to.join("cgroup.procs"), pid))?;
        }
        Ok(child)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hierarchy_is_named_by_all_that_is_mounted_with_it() {
        let own = "3:name=pids:/\n2:cpu,pids,name=x:/memory\n1:memory:/a:b\n0::/\n";
        assert_eq!(hierarchy(own, "memory"), [("memory", "")]);
        assert_eq!(hierarchy(own, "pids"), [("cpu", ""), ("pids", ""), ("name", "x")]);
    }
}
