//! What each runtime must find at `/sys/fs/cgroup` before it will start, in the mount namespace of its bundle.
//!
//! Only the memory and pids limits are set by the runtime for real.

use std::path::Path;
use std::{fs, io};

use sandrill_api::CgroupHome;
use sandrill_sys::cgroup::{Layout, OPTIONAL, ROOT, hierarchy};
use sandrill_sys::mounts::{Flags, NO_EXEC, PLAIN, READ_ONLY, Tree};
use sandrill_sys::process;

use super::Runtime;

/// runsc joins one cgroup of each of these, in version 1.
const OTHERS: &str = "blkio cpu cpuacct cpuset devices freezer net_cls net_prio perf_event systemd";

/// In version 2 runsc sets no limit without these controllers, and systemd gives an ordinary user only `cpu`.
pub(super) fn is_too_poor_for_gvisor(home: &CgroupHome) -> bool {
    let CgroupHome::V2(folder) = home else { return false };
    let controllers = fs::read_to_string(folder.join("cgroup.subtree_control")).unwrap_or_default();
    !OPTIONAL.iter().all(|wanted| controllers.split_whitespace().any(|own| own == *wanted))
}

/// A read-only mount of this process's cgroup, which takes a new cgroup namespace.
///
/// A thread makes it. If the runtime started in that namespace, it would hide a cgroup's name that the container shows.
fn view(kind: &str, options: &[(&str, &str)]) -> io::Result<Tree> {
    let mount =
        || process::unshare(libc::CLONE_NEWCGROUP).and_then(|()| Tree::new(kind, options, PLAIN | NO_EXEC | READ_ONLY));
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .spawn_scoped(scope, mount)?
            .join()
            .map_err(|_| io::Error::other("a thread failed"))?
    })
}

/// `layout` is that of the delegated cgroup, if the container `name` is to have one.
pub(crate) fn arrange(runtime: Runtime, layout: Option<Layout>, name: &str) -> io::Result<()> {
    let root = Path::new(ROOT);
    match (runtime, layout) {
        // It wants to see one even where it makes none.
        (Runtime::Runc, None) => return view("cgroup2", &[])?.attach(root),
        (Runtime::Crun, _) | (_, None | Some(Layout::V2)) => return Ok(()),
        (_, Some(Layout::V1)) => {}
    }
    let points = Layout::V1.mount_points();
    let delegated: Vec<Tree> =
        points.iter().map(|point| Tree::bind(point, Flags::empty())).collect::<Result<_, _>>()?;
    Tree::new("tmpfs", &[("mode", "755"), ("size", "1m")], PLAIN | NO_EXEC)?.attach(root)?;
    delegated.iter().zip(&points).try_for_each(|(tree, point)| tree.attach(point))?;
    match runtime {
        Runtime::Runc => {
            let own = fs::read_to_string("/proc/self/cgroup")?;
            view("cgroup", &hierarchy(&own, "devices"))?.attach(&root.join("devices"))
        }
        // Its rules for devices land in plain files. There is no device that they could deny.
        Runtime::Podman => fs::create_dir(root.join("devices")),
        _ => {
            // It sets nothing in a cgroup that is there already.
            for folder in OTHERS.split(' ').map(|controller| root.join(controller)) {
                fs::create_dir_all(folder.join(name))?;
                [folder.join(name), folder].iter().try_for_each(|folder| fs::write(folder.join("cgroup.procs"), ""))?;
            }
            let count = std::thread::available_parallelism().map_or(1, usize::from);
            fs::write(root.join("cpuset").join(name).join("cpuset.cpus"), format!("0-{}", count - 1))
        }
    }
}
