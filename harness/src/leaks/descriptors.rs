//! Descriptors that the run opened and still holds, and the namespaces and mounts that they keep alive.
//!
//! An arena's mounts are in a namespace of its own user namespace, from where the kernel lets none reach the host's.
//! So one can outlast the run only through a process or a descriptor.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use sandrill_backends::launcher::HELPER_NAME;
use sandrill_reports::{Leak, LeakKind};

use super::{NAMESPACES, link, numbers};

/// Each descriptor's number, and its file's device and inode. A file's name may change while it is open.
pub struct Open(BTreeSet<(u32, u64, u64)>);

impl Open {
    pub fn now() -> Self {
        let identity = |number| {
            let file = fs::metadata(format!("/proc/self/fd/{number}")).ok()?;
            Some((number, file.dev(), file.ino()))
        };
        // The listing's own descriptor is closed by the time that it is looked at.
        Self(numbers("/proc/self/fd").into_iter().filter_map(identity).collect())
    }

    pub fn left(&self) -> Vec<Leak> {
        // The copy of the program from which helpers start is made once, and kept for good.
        let image = format!("/memfd:{HELPER_NAME} (deleted)");
        let leak = |(number, target): (u32, String)| {
            let kind = match target.split_once(":[") {
                Some((kind, _)) if NAMESPACES.contains(&kind) => LeakKind::Namespace,
                _ if is_on_a_foreign_mount(number, &target) => LeakKind::Mount,
                _ => return Leak { kind: LeakKind::Descriptor, subject: format!("{number}, to {target}") },
            };
            Leak { kind, subject: format!("{target}, held by descriptor {number}") }
        };
        let now = Self::now();
        let new = now.0.difference(&self.0).map(|(number, ..)| (*number, link(format!("/proc/self/fd/{number}"))));
        new.filter(|(_, target)| !target.is_empty() && *target != image).map(leak).collect()
    }
}

fn is_on_a_foreign_mount(number: u32, target: &str) -> bool {
    let read = |path: &str| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let (facts, own) = (read(&format!("/proc/self/fdinfo/{number}")), read("/proc/self/mountinfo"));
    let mount = facts.lines().find_map(|line| line.strip_prefix("mnt_id:"));
    let is_foreign = |id: &str| own.lines().all(|line| line.split(' ').next() != Some(id.trim()));
    target.starts_with('/') && !target.starts_with("/memfd:") && mount.is_some_and(is_foreign)
}
