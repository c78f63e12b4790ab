//! Makes a bundle in a mount namespace of its own, and becomes the runtime. It runs between a fork and an exec.
//!
//! So neither the container's root nor the runtime's state outlasts the call, however that ends.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::StatVfsMountFlags;
use sandrill_sys::cgroup::Layout;
use sandrill_sys::mounts::{Flags, READ_ONLY, Tree};
use sandrill_sys::process::Exec;
use sandrill_sys::{During, mounts, process};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Piece, Runtime, bridge, cgroups};

/// As engines exit when the fault is their own.
const FAILED: i32 = 125;

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub runtime: Runtime,
    pub name: String,
    pub cgroup: Option<Layout>,
    /// The memory and pids limits of a cgroup to start the runtime in, if it cannot make its own.
    pub own_limits: Option<[Option<u64>; 2]>,
    pub bundle: PathBuf,
    pub root: Vec<Piece>,
    pub routes: Vec<(Ipv4Addr, u8)>,
    pub config: String,
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
}

pub(crate) fn main(spec: &[u8], fds: &[OwnedFd]) -> i32 {
    // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
    let Ok(stderr) = (unsafe { process::arrange(fds, fds[2].as_fd()) }) else { return FAILED };
    let Err(error) = postcard::from_bytes(spec).map_err(io::Error::other).and_then(|plan| become_runtime(&plan));
    _ = rustix::io::write(stderr, format!("sandrill: {error}\n").as_bytes());
    FAILED
}

fn become_runtime(plan: &Plan) -> io::Result<std::convert::Infallible> {
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
    if let Some([memory, pids]) = plan.own_limits {
        sandrill_sys::cgroup::enter_limited(&plan.name, memory, pids)?;
    }
    // As a rootless engine does.
    if !user.is_root() {
        process::unshare(libc::CLONE_NEWUSER).during("make a user namespace")?;
        process::map_ids("self", (0, user.as_raw()), (0, group.as_raw()))?;
    }
    process::unshare(libc::CLONE_NEWNS).during("make a mount namespace")?;
    mounts::make_private()?;
    Tree::new("tmpfs", &[("mode", "755"), ("size", "1g")], Flags::empty())?.attach(&plan.bundle)?;
    let mut config: Value = serde_json::from_str(&plan.config)?;
    let mounts = config.get_mut("mounts").and_then(Value::as_array_mut).into_iter().flatten();
    mounts.filter(|mount| mount["type"] == "bind").for_each(|mount| *mount = with_locked_flags(mount));
    fs::write(plan.bundle.join("config.json"), config.to_string())?;
    let root = plan.bundle.join("rootfs");
    plan.root.iter().try_for_each(|piece| lay(piece, &root))?;
    cgroups::arrange(plan.runtime, plan.cgroup, &plan.name).during("show the runtime its cgroups")?;
    if !plan.routes.is_empty() {
        bridge::build(&plan.bundle, &plan.routes).during("give the container a network")?;
    }
    process::reset_signals(0);
    let errno = Exec::new(&plan.argv, &plan.env)?.run(0);
    Err(io::Error::from_raw_os_error(errno)).during("start the runtime")
}

/// A bind of an OCI configuration, with the flags of the mount that holds its source. The arena has locked those.
///
/// No other is added, or the arena's flag would pass for a protection of the tier's.
pub(crate) fn with_locked_flags(bind: &Value) -> Value {
    let found = rustix::fs::statvfs(bind["source"].as_str().unwrap_or_default());
    let flags = found.map_or(StatVfsMountFlags::empty(), |found| found.f_flag);
    let names = [
        (StatVfsMountFlags::NOSUID, "nosuid"),
        (StatVfsMountFlags::NODEV, "nodev"),
        (StatVfsMountFlags::NOEXEC, "noexec"),
        (StatVfsMountFlags::RDONLY, "ro"),
    ];
    let locked = names.into_iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, name)| name.into());
    let mut bind = bind.clone();
    bind["options"] = bind["options"].as_array().into_iter().flatten().cloned().chain(locked).collect();
    bind
}

fn lay(piece: &Piece, root: &Path) -> io::Result<()> {
    let (Piece::Folder(inside, _)
    | Piece::File(inside, _)
    | Piece::Link { path: inside, .. }
    | Piece::View { path: inside, .. }) = piece;
    let path = root.join(inside.strip_prefix("/").unwrap_or(inside));
    let laid = fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| match piece {
        Piece::Folder(_, mode) => {
            fs::create_dir_all(&path).and_then(|()| fs::set_permissions(&path, Permissions::from_mode(*mode)))
        }
        Piece::File(_, text) => fs::write(&path, text),
        Piece::Link { to, .. } => symlink(to, &path),
        Piece::View { source, .. } => Tree::bind(source, READ_ONLY)?.attach(&path),
    });
    laid.during(format_args!("make {} in the container's root", inside.display()))
}
