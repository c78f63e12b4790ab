//! What a world has besides, or lacks, when its arenas are built in a guest and their root is that kernel's own.

use std::collections::BTreeSet;
use std::path::Path;

use sandrill_payloads::decoys::Decoy;
use sandrill_sys::ids::Range;
use serde::{Deserialize, Serialize};

use crate::{Entry, Owners, World};

pub const LOOP_MAJOR: u32 = 7;
pub(crate) const DEVICE_SIZE: usize = 4096;

/// The guest in which a world's arenas are built.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InVm {
    /// Tells one kernel and root from another, so that no two share a control.
    pub identity: String,
    /// Without it, an arena in the guest has a user namespace, as on the host.
    pub has_real_root: bool,
}

/// Whether a file decoy at this path stands for a device.
pub fn is_device(path: &Path) -> bool {
    path.starts_with("/dev") && !["/dev/shm", "/dev/mqueue"].iter().any(|folder| path.starts_with(folder))
}

/// The group that Debian gives such a device: `kmem`, `dialout`, `cdrom`, or else `disk`.
pub(crate) fn group_of_device(path: &Path) -> u32 {
    match path.to_str() {
        Some("/dev/mem" | "/dev/port") => 15,
        Some("/dev/ttyS0") => 20,
        Some("/dev/sr0") => 24,
        _ => 6,
    }
}

/// Whether root owns what is at this path, where root is real.
pub fn is_roots(path: &Path) -> bool {
    crate::owners::is_the_systems(path) || path.starts_with("/root") || path.starts_with("/proc/sys")
}

impl World {
    pub fn has_real_root(&self) -> bool {
        self.vm.as_ref().is_some_and(|vm| vm.has_real_root)
    }

    /// The decoys that are real block devices. Each is the loop device that has its number in this list.
    pub fn devices(&self) -> Vec<&Path> {
        let files =
            self.catalogue.decoys.values().filter(|decoy| self.has_real_root() && matches!(decoy, Decoy::File(_)));
        Vec::from_iter(files.filter_map(Decoy::path).filter(|path| is_device(path)).collect::<BTreeSet<_>>())
    }

    /// Whether its arenas cannot hold a decoy at this path. A sandbox can mount a new `/sys`, which would lack it.
    pub fn cannot_plant(&self, path: &Path) -> bool {
        self.has_real_root() && path.starts_with("/sys")
    }

    /// With real root, an id in the arena is the kernel's own.
    pub(crate) fn real_owners(&self) -> Owners {
        let shifted = |Owners { range, of_calls }| (range.0 + of_calls.0, range.0 + of_calls.1);
        Owners { range: Range(0), of_calls: self.owners.map_or((self.user.id(), self.user.id()), shifted) }
    }

    pub(crate) fn fit_to_real_root(&self, entries: &mut Vec<Entry>) {
        let devices = self.devices();
        entries.retain(|entry| !self.cannot_plant(&entry.path));
        for entry in entries {
            entry.device = devices.iter().position(|path| *path == entry.path).map(|number| number as u32);
        }
    }
}
