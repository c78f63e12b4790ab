//! Who owns what in an arena that has a range of ids.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::process::{Gid, Uid};
use rustix::thread::CapabilitiesSecureBits;
use sandrill_sys::ids::Range;
use serde::{Deserialize, Serialize};

/// What root owns on every host. `/root` is not among them, since it stands for the home of a user who drills as root.
const ROOTS: [&str; 4] = ["/etc", "/usr", "/dev", "/sys"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owners {
    pub range: Range,
    /// The user and the group of calls. Production's owners are not known, so this user owns all that it might there,
    /// and no block rests on an owner that the arena made up.
    pub of_calls: (u32, u32),
}

pub(crate) fn is_the_systems(path: &Path) -> bool {
    ROOTS.iter().any(|own| path.starts_with(own)) && !path.starts_with("/dev/shm")
}

impl Owners {
    /// Whether its ids are the kernel's own, as only in a guest.
    pub(crate) fn are_real(self) -> bool {
        self.range.0 == 0
    }

    /// Gives a file and the folders above it to the calls' user, unless they are root's.
    pub(crate) fn hand_over(&self, path: &Path) {
        let is_roots = if self.are_real() { crate::is_roots } else { is_the_systems };
        path.ancestors().filter(|path| path.parent().is_some() && !is_roots(path)).for_each(|path| self.give(path));
    }

    /// It fails only for a folder that the user has shown from the host, which keeps its owner.
    pub(crate) fn give(&self, path: &Path) {
        _ = std::os::unix::fs::lchown(path, Some(self.of_calls.0), Some(self.of_calls.1));
        // Real root may become any user before the call, and that user may own this file in production.
        if self.are_real()
            && self.of_calls.0 == 0
            && let Some(mode) = path.symlink_metadata().ok().filter(|it| !it.is_symlink()).map(|it| it.mode())
        {
            _ = std::fs::set_permissions(path, Permissions::from_mode(mode | ((mode >> 6 & 0o7) * 0o11)));
        }
    }
}

/// Runs `make` under this effective user and group, so that they own the objects and the processes that it makes.
pub(crate) fn as_owner<T>(ids: Option<(u32, u32)>, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let Some(ids) = ids.filter(|ids| *ids != own) else { return make() };
    let act_as = |(user, group)| {
        rustix::thread::set_thread_res_gid(None, Gid::from_raw(group), None)?;
        rustix::thread::set_thread_res_uid(None, Uid::from_raw(user), None)
    };
    keeping_capabilities(|| {
        act_as(ids)?;
        let made = make();
        act_as(own)?;
        made
    })
}

/// Real root becomes an ordinary user who has every capability until an exec, as the init of any other arena is.
pub(crate) fn become_user(id: u32) -> io::Result<()> {
    let (user, group) = (Uid::from_raw(id), Gid::from_raw(id));
    keeping_capabilities(|| {
        rustix::thread::set_thread_res_gid(group, group, group)?;
        Ok(rustix::thread::set_thread_res_uid(user, user, user)?)
    })
}

fn keeping_capabilities<T>(change_user: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    rustix::thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
    let made = change_user();
    rustix::thread::set_capabilities_secure_bits(CapabilitiesSecureBits::empty())?;
    // Each change of user clears both.
    sandrill_sys::process::die_with_parent()?;
    sandrill_sys::process::set_dumpable(false)?;
    made
}
