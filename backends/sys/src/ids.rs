//! Ranges of user and group ids that this process may give to a user namespace.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::During;

/// The ids from 0 to 65534, which is `nobody`.
pub const COUNT: u32 = 65_535;
/// It lies above what distributions give to users and containers.
const UNUSED: u32 = 0x7001_0000;

/// [`COUNT`] user ids and as many group ids, by the first of them. None is the host's root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range(pub u32);

impl Range {
    /// Root has one. So has the root of a user namespace that holds enough ids besides its own.
    pub fn available() -> Option<Self> {
        let [users, groups] = ["uid_map", "gid_map"].map(|file| fs::read_to_string(format!("/proc/self/{file}")).ok());
        rustix::process::geteuid().is_root().then(|| Self::within(&users?, &groups?))?
    }

    /// Whether these are ids that an ordinary user was given, and that user only passes for root.
    pub fn is_subordinate(self) -> bool {
        self.0 != UNUSED
    }

    fn within(users: &str, groups: &str) -> Option<Self> {
        let holds = |map: &str, first: u32| is_mapped(map, first, COUNT);
        // The machine's own namespace maps every id, and so never comes to the second, which are its accounts'.
        [UNUSED, 1].into_iter().find(|first| holds(users, *first) && holds(groups, *first)).map(Self)
    }

    /// Makes these the ids from 0 upwards of a process in a new user namespace.
    pub fn map(self, process: &str) -> io::Result<()> {
        ["uid_map", "gid_map"].into_iter().try_for_each(|file| {
            fs::write(format!("/proc/{process}/{file}"), format!("0 {} {COUNT}", self.0))
                .during(format!("write {file}"))
        })
    }
}

/// Whether one line of a `uid_map` or `gid_map` holds `count` ids from `first`.
pub fn is_mapped(map: &str, first: u32, count: u32) -> bool {
    map.lines().any(|line| match line.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>()[..] {
        [start, _, length] => start <= first.into() && u64::from(first) + u64::from(count) <= start + length,
        _ => false,
    })
}

/// Starts this program again as the root of a user namespace that holds the user's ids from `/etc/subuid`, as rootless
/// engines do. It returns only if the user has none, or `unshare` and `newuidmap` cannot map them.
pub fn restart_with_subordinate_ids() {
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--map-auto", "--"]);
        command
    };
    let can_map = || {
        let tried = unshare().args(["cat", "/proc/self/uid_map"]).stdin(Stdio::null()).output();
        tried.is_ok_and(|tried| is_mapped(&String::from_utf8_lossy(&tried.stdout), 1, COUNT))
    };
    if let Ok(program) = std::env::current_exe()
        && !rustix::process::geteuid().is_root()
        && can_map()
    {
        // In the namespace we would pass for root, and ask the wrong systemd.
        _ = Path::new("/sys/fs/cgroup/cgroup.controllers").exists() && crate::cgroup::enter_scope();
        _ = unshare().arg(program).args(std::env::args_os().skip(1)).exec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_never_holds_the_namespaces_own_root() {
        for (map, expected) in [
            ("0 0 4294967295", Some(Range(UNUSED))),
            ("0 1000 1\n1 100000 65536", Some(Range(1))),
            ("0 100000 65536", Some(Range(1))),
            ("0 1000 1\n1 100000 1000", None),
            ("0 1000 1", None),
        ] {
            assert_eq!(Range::within(map, map), expected, "{map}");
        }
    }
}
