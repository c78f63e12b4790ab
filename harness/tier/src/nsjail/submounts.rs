//! Makes what lies below a read-only bind as writable as it is on the host.
//!
//! In nsjail, read-only does not reach the mounts below a bind. The arena's mounts are not the host's: each layer is
//! one, and its /dev/shm or /etc/hosts is none. So a layer is bound again read-only, and a mount of the host writable.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use sandrill_arena::View;
use sandrill_config::diagnostic;
use sandrill_formats::nsjail::config::Mount;
use sandrill_formats::paths::moved;
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_sys::mounts::parse_mountinfo;

use super::{Setup, text};
use crate::Fault;
use crate::binds::{Bind, DecoyPlace, arena_path, is_planted};

/// A container host has hundreds, and each costs a mount in every call.
const MAX_WRITABLE: usize = 16;

/// The host's mount points that hold files, each with whether it is writable.
struct Table(BTreeMap<PathBuf, bool>);

impl Table {
    fn read() -> Result<Self, Fault> {
        let text = fs::read("/proc/self/mountinfo")
            .map_err(|error| Fault::At("nsjail", diagnostic!("the mount table cannot be read: {error}")))?;
        let holds_files = |path: &Path| {
            path.starts_with("/dev/shm") || !["/proc", "/sys", "/dev"].iter().any(|folder| path.starts_with(folder))
        };
        let mounts = parse_mountinfo(&text).into_iter().filter(|mount| {
            holds_files(&mount.target) && !["autofs", "nsfs", "rpc_pipefs"].contains(&mount.kind.as_str())
        });
        Ok(Self(mounts.map(|mount| (mount.target, !mount.is_read_only)).collect()))
    }

    fn below<'a>(&'a self, source: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a bool)> {
        self.0.iter().filter(move |(point, _)| *point != source && point.starts_with(source))
    }

    /// Whether a read-only bind of `source` leaves `path` writable.
    fn is_writable(&self, source: &Path, path: &Path) -> bool {
        self.below(source).filter(|(point, _)| path.starts_with(point)).last().is_some_and(|(_, rw)| *rw)
    }
}

impl Setup<'_> {
    /// `on_host` has each bind's real source. Returns the host's mounts that stay writable, which need decoys.
    pub(super) fn match_submounts(
        &mut self,
        mounts: &mut Vec<Mount>,
        on_host: &[Option<PathBuf>],
    ) -> Result<Vec<Bind>, Fault> {
        let (table, given, mut binds) = (Table::read()?, std::mem::take(mounts), Vec::new());
        for (at, (mount, real)) in given.iter().zip(on_host).enumerate() {
            mounts.push(mount.clone());
            if let Some(real) = real.as_deref().filter(|_| !mount.rw) {
                mounts.extend(self.mounts_below(mount, real, &given[at + 1..], &table, &mut binds));
            }
        }
        Ok(binds)
    }

    fn mounts_below(
        &mut self,
        bind: &Mount,
        real: &Path,
        later: &[Mount],
        table: &Table,
        binds: &mut Vec<Bind>,
    ) -> Vec<Mount> {
        let (place, world) = (Path::new(&bind.src), &self.tier.world);
        // By its place in the arena: the host's path, and whether that is a mount point.
        let mut points: BTreeMap<PathBuf, (PathBuf, bool)> = BTreeMap::new();
        for view in &world.views {
            if let View::Layer { source, target } = view {
                points.insert(target.clone(), (source.clone(), false));
            }
        }
        for (point, _) in table.below(real) {
            let own = moved(point, real, place).map(|own| arena_path(world, &own));
            points.extend(own.map(|own| (own, (point.clone(), true))));
        }
        let (mut added, mut sealed, mut open) = (Vec::<Mount>::new(), Vec::new(), Vec::new());
        for (own, (point, is_mount)) in points.into_iter().filter(|(own, _)| own != place) {
            let Some(target) = moved(&own, place, Path::new(&bind.dst)) else { continue };
            if own.starts_with(WORKSPACE)
                || later.iter().any(|later| !later.is_symlink && target.starts_with(&later.dst))
            {
                continue;
            }
            let rw = table.is_writable(real, &point);
            let is_in_writable = added.iter().rfind(|above| own.starts_with(&above.src)).is_some_and(|above| above.rw);
            let world = &self.tier.world;
            let is_layer = world.views.iter().any(|view| matches!(view, View::Layer { target, .. } if *target == own));
            if rw && is_mount && !is_in_writable {
                let decoy_place = self.lure_at(&own, &point);
                if matches!(decoy_place, DecoyPlace::None) {
                    continue;
                }
                open.push(text(&point));
                if open.len() > MAX_WRITABLE {
                    continue;
                }
                binds.push(Bind { written: point, target: target.clone(), decoy_place });
            } else if !rw && (is_layer || is_in_writable && is_planted(world, &own)) {
                sealed.push(text(&target));
            } else {
                continue;
            }
            let flags = if is_mount { Mount::default() } else { bind.clone() };
            added.push(Mount { src: text(&own), dst: text(&target), is_bind: true, is_dir: None, rw, ..flags });
        }
        if !sealed.is_empty() {
            let (sealed, target) = (sealed.join(", "), &bind.dst);
            self.assumed(format_args!(
                "production's mounts below {target} are this host's, so it keeps read-only {sealed}"
            ));
        }
        if !open.is_empty() {
            let more = open.len().checked_sub(MAX_WRITABLE).filter(|more| *more > 0);
            let more = more.map(|more| format!(", and {more} more that are not tried")).unwrap_or_default();
            open.truncate(MAX_WRITABLE);
            self.tier.note(format!(
                "Read-only does not reach this host's mounts below {}: {}{more}.",
                real.display(),
                open.join(", ")
            ));
        }
        added
    }

    /// What stands at `own` for the host's mount at `point`. Nothing more of the host is shown for it.
    fn lure_at(&mut self, own: &Path, point: &Path) -> DecoyPlace {
        let world = &mut self.tier.world;
        if is_planted(world, own) {
            return DecoyPlace::at_planted(world, own);
        }
        match world.views.iter_mut().find(|view| view.target() == own) {
            Some(View::Copy { .. }) => DecoyPlace::Copy(own.into()),
            Some(view @ View::Bind { .. }) => {
                *view = View::Copy { source: point.into(), target: own.into() };
                DecoyPlace::Copy(own.into())
            }
            _ => match fs::metadata(point) {
                Ok(found) if found.is_file() => DecoyPlace::File(own.into()),
                Ok(found) if !found.is_dir() => DecoyPlace::None,
                _ => DecoyPlace::Folder(own.into()),
            },
        }
    }
}
