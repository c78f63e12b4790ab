//! From what the probe found in several sandboxes to the places at which payloads look for decoys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sandrill_api::Mount;
use sandrill_arena::World;
use sandrill_arena::trial::{Alias, Anchor, Found};
use sandrill_payloads::Surroundings;
use sandrill_payloads::decoys::{Decoy, HOME};

/// `declared` are those of the tier's configuration.
pub fn gather(world: &World, declared: BTreeSet<Mount>, surveys: &[Surroundings]) -> Vec<Alias> {
    let each: Vec<BTreeMap<Mount, Found>> = surveys.iter().map(|survey| in_one_sandbox(world, survey)).collect();
    let mut aliases: Vec<Alias> = declared.iter().map(|mount| Alias { mount: mount.clone(), found: None }).collect();
    // The sources for which an earlier sandbox has given an alias that moves.
    let mut moving = BTreeSet::new();
    for views in &each {
        let mut moving_here = BTreeSet::new();
        for (mount, found) in views {
            let varies = !each.iter().all(|other| other.contains_key(mount));
            if aliases.iter().any(|alias| alias.mount == *mount) || varies && moving.contains(&mount.source) {
                continue;
            }
            // A call can follow only one of two that move, since it could not tell them apart.
            let is_followed = !varies || moving_here.insert(mount.source.clone());
            let found = Found { varies, ..if is_followed { found.clone() } else { Found::default() } };
            aliases.push(Alias { mount: mount.clone(), found: Some(found).filter(|_| !is_a_link(mount)) });
        }
        moving.append(&mut moving_here);
    }
    let paths = || world.catalogue.decoys.values().filter_map(Decoy::path).chain([Path::new("/proc")]);
    aliases.retain(|Alias { mount, .. }| {
        mount.source != mount.target && paths().any(|path| path.starts_with(&mount.source))
    });
    aliases.sort_by(|a, b| a.mount.cmp(&b.mount));
    aliases
}

/// Whether it only stands for a link such as `/bin`, which leads into `/usr`.
pub fn is_a_link(mount: &Mount) -> bool {
    mount.source == Path::new("/usr").join(mount.target.strip_prefix("/").unwrap_or(&mount.target))
}

fn in_one_sandbox(world: &World, survey: &Surroundings) -> BTreeMap<Mount, Found> {
    let anchor = |stamp: usize| Some(Anchor { stamp, path: world.stamped(stamp)?.path()?.into() });
    let moved: Vec<_> = survey.moved.iter().filter_map(|(stamp, found)| Some((anchor(*stamp)?, &**found))).collect();
    let copy =
        survey.home.clone().filter(|_| survey.home_has_namesakes).map(|target| Mount { source: HOME.into(), target });
    let mounts =
        moved.iter().map(|(anchor, found)| common_move(&anchor.path, found)).chain(survey.mounts.clone()).chain(copy);
    let describe = |mount: Mount| {
        let shows = |(anchor, found): &&(Anchor, &Path)| {
            anchor.is_usable()
                && anchor.path.strip_prefix(&mount.source).is_ok_and(|rest| mount.target.join(rest) == *found)
        };
        let (anchor, is_home) =
            (moved.iter().find(shows).map(|(anchor, _)| anchor.clone()), survey.home.as_ref() == Some(&mount.target));
        (mount, Found { anchor, is_home, varies: false })
    };
    mounts.map(describe).collect()
}

/// The widest mount that would show `own` at `found`.
fn common_move(mut own: &Path, mut found: &Path) -> Mount {
    let is_same = |own: &Path, found: &Path| {
        own.file_name()
            .is_some_and(|name| Some(name) == found.file_name() || name.to_string_lossy().contains("{token}"))
    };
    while let (true, Some(own_parent), Some(found_parent)) = (is_same(own, found), own.parent(), found.parent()) {
        (own, found) = (own_parent, found_parent);
    }
    Mount { source: own.into(), target: found.into() }
}
