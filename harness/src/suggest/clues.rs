//! What a failure suggests granting. A clue may be wrong: the search keeps only what proves to be needed.

use std::path::{Component, Path, PathBuf};

use sandrill_api::Layer;
use sandrill_api::syscall::Syscall;
use sandrill_arena::World;
use sandrill_policy::{Access, Decision, Place, Policy};

use super::Grant;
use super::tester::Failed;

/// A limit is doubled until it is this many times what it was, or the default's.
const MAX_GROWTH: u64 = 8;
/// Of those that one failure names.
const MAX_PATHS: usize = 16;

pub fn refused_calls(failed: &Failed) -> impl Iterator<Item = Syscall> {
    let refusals = failed.events.iter().filter(|event| event.layer == Layer::Seccomp);
    refusals.filter(|event| event.rule != "syscalls.native-only").filter_map(|event| event.subject.parse().ok())
}

/// For loosening a policy.
pub struct Clues<'a> {
    pub given: &'a Policy,
    pub default: Policy,
    /// The arena of the given policy. No other part of the host is ever shown, whatever a workload names.
    pub world: World,
}

impl Clues<'_> {
    /// Sets of grants that `now` lacks, the mildest first: what the default allows, then paths, limits and other calls.
    pub fn from(&self, failed: &Failed, now: &Policy) -> [Vec<Grant>; 5] {
        let refused: Vec<Syscall> = refused_calls(failed).collect();
        let as_default = |call: &Syscall| {
            let usual = self.default.syscalls.calls.get(call).filter(|usual| **usual != Decision::Never)?;
            (now.syscalls.calls.get(call) != Some(usual)).then(|| Grant::Call(call.clone(), usual.clone()))
        };
        let (files, usual) = (&now.filesystem, &self.default.filesystem);
        let is_there = |place: &Place| !matches!(place, Place::Bind { source, .. } if !source.exists());
        let lacking = usual.places.iter().filter(|(path, place)| is_there(place) && is_absent(now, path));
        let places = lacking.map(|(path, place)| Grant::Place(path.clone(), place.clone()));
        let open = refused.iter().map(|call| Grant::Call(call.clone(), Decision::Always));
        [
            refused.iter().filter_map(as_default).collect(),
            places.chain((files.workspace == Access::Read).then_some(Grant::WriteWorkspace)).collect(),
            self.limits(failed, now),
            self.paths(failed, now),
            open.chain((files.proc == Access::Read).then_some(Grant::WriteProc)).collect(),
        ]
    }

    fn limits(&self, failed: &Failed, now: &Policy) -> Vec<Grant> {
        let doubled = now.limits.0.iter().filter_map(|(limit, amount)| {
            let most = self.given.limits.get(*limit)?.saturating_mul(MAX_GROWTH);
            let most = most.max(self.default.limits.get(*limit).unwrap_or(0));
            let was_met = failed.events.iter().any(|event| event.rule == format!("limits.{limit}"));
            (was_met && *amount < most).then(|| Grant::Limit(*limit, (amount * 2).min(most)))
        });
        doubled.collect()
    }

    /// A path that the arena has is shown read-only. For one that it lacks, an empty folder of the call's own is offered.
    fn paths(&self, failed: &Failed, now: &Policy) -> Vec<Grant> {
        let has = |path: &Path| {
            if self.world.shows(path) { path.is_file() || path.is_dir() } else { self.world.has_own(path) }
        };
        let exposed = self.world.views.iter().map(|view| view.target().to_path_buf());
        let mut grants = Vec::new();
        for path in exposed.chain(named_paths(&failed.words)).filter(|path| is_absent(now, path)) {
            let folder = path.parent().filter(|folder| is_absent(now, folder) && has(folder));
            let grant = match folder {
                _ if has(&path) => Grant::read(&path),
                Some(folder) => Grant::Place(folder.into(), Place::Tmpfs),
                None => continue,
            };
            if !grants.contains(&grant) && grants.len() < MAX_PATHS {
                grants.push(grant);
            }
        }
        grants
    }
}

/// Whether neither the policy nor the jail itself has anything at or above it. What a policy hides is not absent.
fn is_absent(policy: &Policy, path: &Path) -> bool {
    let is_jails = ["/proc", "/sys", "/workspace", "/.sandrill", "/etc/passwd", "/etc/group", "/etc/hosts"]
        .iter()
        .any(|own| path.starts_with(own))
        || path.starts_with("/dev") && path != Path::new("/dev/shm");
    path.parent().is_some() && !is_jails && !path.ancestors().any(|above| policy.filesystem.places.contains_key(above))
}

fn named_paths(text: &str) -> impl Iterator<Item = PathBuf> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"/._-+@".contains(c)).map(Path::new);
    let is_plain = |path: &&Path| path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
    words.filter(is_plain).map(|path| path.components().collect())
}
