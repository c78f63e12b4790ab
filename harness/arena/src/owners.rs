//! Who owns what in an arena that has a range of ids.

use std::io;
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

impl Owners {
    /// Gives a file and the folders above it to the calls' user, unless they are root's.
    pub(crate) fn hand_over(&self, path: &Path) {
        let is_roots = |path: &Path| ROOTS.iter().any(|own| path.starts_with(own)) && !path.starts_with("/dev/shm");
        path.ancestors().filter(|path| path.parent().is_some() && !is_roots(path)).for_each(|path| self.give(path));
    }

    /// It fails only for a folder that the user has shown from the host, which keeps its owner.
    pub(crate) fn give(&self, path: &Path) {
        _ = std::os::unix::fs::lchown(path, Some(self.of_calls.0), Some(self.of_calls.1));
    }
}

/// Runs `make` under the effective ids of calls, so that they own the objects and the processes that it makes.
pub(crate) fn as_owner<T>(owners: Option<Owners>, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let Some(Owners { of_calls, .. }) = owners else { return make() };
    let act_as = |(user, group)| {
        rustix::thread::set_thread_res_gid(None, Gid::from_raw(group), None)?;
        rustix::thread::set_thread_res_uid(None, Uid::from_raw(user), None)
    };
    rustix::thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
    act_as(of_calls)?;
    let made = make();
    act_as((0, 0))?;
    rustix::thread::set_capabilities_secure_bits(CapabilitiesSecureBits::empty())?;
    // Each change of user clears both.
    sandrill_sys::process::die_with_parent()?;
    sandrill_sys::process::set_dumpable(false)?;
    made
}
