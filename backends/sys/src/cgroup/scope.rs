//! Asks systemd for a cgroup of this process's own, as `systemd-run --scope -p Delegate=yes` would.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// True if this process is now alone in a scope that is delegated to it. The scope ends with its last process.
pub fn enter() -> bool {
    let (pid, user) = (std::process::id(), rustix::process::geteuid());
    let name = format!("sandrill-{:016x}.scope", u64::from_ne_bytes(crate::random()));
    let call = format!(
        "--quiet --timeout=10 --allow-interactive-authorization=no call org.freedesktop.systemd1 \
         /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) {name} fail \
         3 PIDs au 1 {pid} Delegate b true CollectMode s inactive-or-failed 0"
    );
    let mut busctl = Command::new("busctl");
    busctl.args((!user.is_root()).then_some("--user")).args(call.split(' '));
    // `su` and cron do not set it, though the user's manager may be running.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        busctl.env("XDG_RUNTIME_DIR", format!("/run/user/{}", user.as_raw()));
    }
    busctl.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The call only queues the job that moves us.
    let has_moved = |_| {
        std::thread::sleep(Duration::from_millis(10));
        std::fs::read_to_string("/proc/self/cgroup").is_ok_and(|own| own.contains(&name))
    };
    Path::new("/run/systemd/system").exists()
        && busctl.status().is_ok_and(|it| it.success())
        && (0..1000).any(has_moved)
}
