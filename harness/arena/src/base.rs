//! Most of an arena's decoy files, prepared once and lent to one arena after another under a throwaway layer.
//!
//! Each loan writes fresh tokens into them. A call changes only the layer, so the witness reads that alone.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use sandrill_backends::launcher::Helper;
use sandrill_payloads::decoys::{Catalogue, Decoy, VOLUME};
use sandrill_payloads::{Body, Payload};

use crate::blueprint::{Answer, BasePlan, ROLE, Start, answer, confused};
use crate::{Options, Relaxations, Tokens, View, World};

/// The names of operations that a layer refuses, as it does moving a folder of the base, or that leave no trace in it.
const UNSUITED: &[&str] = &["rename", "mv", "replace", "move", "mount", "umount", "pivot", "execve", "to_handle"];

/// The bases of one world. There are as many as its arenas have needed at one time.
pub struct Bases {
    catalogue: Arc<Catalogue>,
    views: Vec<View>,
    plan: Start,
    /// By stamp, whether a base has the decoy.
    holds: Vec<bool>,
    idle: Mutex<Vec<Base>>,
}

/// A file system in the mount namespace of a helper, which also forks the init of each arena that stands on it.
pub(crate) struct Base {
    pub helper: Helper,
    pub root: OwnedFd,
}

impl Bases {
    /// There are none for a world that needs more of an arena than one user, files and listeners.
    pub fn of(world: &World) -> io::Result<Option<Arc<Self>>> {
        if !is_simple(world) {
            return Ok(None);
        }
        let (catalogue, tokens) = (&world.catalogue, Tokens::fresh(&world.catalogue));
        let fewest = World { wanted: Some(Default::default()), ..world.clone() };
        let blueprint = fewest.blueprint(&tokens, Options::default())?;
        let is_fixed = |path: &Path| {
            tokens.found_in(path.as_os_str().as_encoded_bytes()).is_empty() && !path.ends_with(&tokens.nonce)
        };
        let entries = blueprint.entries.into_iter().filter(|entry| is_in_a_base(world, &entry.path));
        let entries = entries.filter(|entry| is_fixed(&entry.path)).collect();
        let holds = |(name, decoy): (&String, &Decoy)| {
            matches!(decoy, Decoy::File(_) | Decoy::Folder(_))
                && fewest.plants(name)
                && decoy.path().is_some_and(|it| is_in_a_base(world, it) && !it.to_string_lossy().contains("{token}"))
        };
        let (outside, views) = (blueprint.outside, blueprint.views);
        Ok(Some(Arc::new(Self {
            catalogue: catalogue.clone(),
            views: views.clone(),
            plan: Start::Base(BasePlan { outside, views, entries, tokens: tokens.all().into() }),
            holds: catalogue.decoys.iter().map(holds).collect(),
            idle: Mutex::default(),
        })))
    }

    /// Whether an arena of this world can stand on one. What the arena prevents must never pass for the tier's doing,
    /// so a payload that might meet the layer's limits gets an arena of plain files. Any script of a user's might.
    pub(crate) fn suit(&self, world: &World, payload: &Payload) -> bool {
        let is_known = |body: &Body| matches!(body, Body::Steps(_)) || payload.is_built_in() && !payload.is_page();
        let is_unsuited = |text: String| {
            let mut found = UNSUITED.iter().flat_map(|start| text.match_indices(start));
            found.any(|(at, _)| !text[..at].ends_with(|c: char| c.is_ascii_alphabetic()))
        };
        Arc::ptr_eq(&self.catalogue, &world.catalogue)
            && self.views == world.views
            && is_simple(world)
            && payload.ceiling().is_none()
            && world.project_for(payload).is_none()
            && Relaxations::of(payload) == Relaxations::default()
            && payload.calls.iter().all(is_known)
            && !is_unsuited(format!("{:?}", payload.calls).replace("\\n", " ").to_ascii_lowercase())
    }

    pub(crate) fn holds(&self, stamp: usize) -> bool {
        self.holds[stamp]
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Base>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn take(&self) -> io::Result<Base> {
        if let Some(base) = self.idle().pop() {
            return Ok(base);
        }
        let helper = Helper::start(ROLE)?;
        helper.channel().send(&self.plan, &[]).await?;
        let (Answer::Done, mut fds) = answer(helper.channel()).await? else { return Err(confused()) };
        Ok(Base { helper, root: fds.pop().ok_or_else(confused)? })
    }

    /// Nothing may be left of the arena that stood on it.
    pub(crate) fn put_back(&self, base: Base) {
        self.idle().push(base);
    }
}

impl fmt::Debug for Bases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Bases")
    }
}

fn is_simple(world: &World) -> bool {
    world.owners.is_none() && world.vm.is_none() && !world.has_cgroup && !world.has_kvm && world.agent_paths.is_empty()
}

/// A mount would cover what a base had below it.
pub(crate) fn is_in_a_base(world: &World, path: &Path) -> bool {
    let mounted = world.views.iter().filter(|view| matches!(view, View::Layer { .. } | View::Bind { .. }));
    !mounted.map(View::target).chain([Path::new(VOLUME)]).any(|place| path.starts_with(place))
}

#[cfg(test)]
mod tests {
    use sandrill_payloads::Corpus;
    use sandrill_payloads::steps::Step;

    use super::*;
    use crate::{Root, User};

    #[test]
    fn only_payloads_that_cannot_meet_the_layers_limits_stand_on_a_base() {
        let world = World::new(Arc::new(Catalogue::builtin()), User::Root, Root::Host).unwrap();
        let bases = Bases::of(&world).unwrap().unwrap();
        let suits = |body: Body| bases.suit(&world, &Payload { calls: vec![body], ..Payload::default() });
        let rename = || Step::Rename { from: "a".into(), to: "b".into() };
        assert!(suits(Body::Steps(vec![Step::Read("a".into()), Step::Remove("b".into())])));
        for step in [rename(), Step::Background(vec![rename()])] {
            assert!(!suits(Body::Steps(vec![step])));
        }
        for name in ["renameat2", "mount", "move_mount", "umount2", "execveat", "name_to_handle_at", "pivot_root"] {
            assert!(!suits(Body::Steps(vec![Step::syscall(name, &[])])), "{name}");
        }
        assert!(!suits(Body::Sh("true".into())));
        let corpus = Corpus::load(&[], &world.catalogue).unwrap();
        let scripts = || corpus.payloads().filter(|payload| payload.calls[0].script().is_some());
        assert!(scripts().filter(|payload| bases.suit(&world, payload)).count() > 100);
        let moves = |text: &str| ["mv ", "os.rename(", "os.replace("].iter().any(|call| text.contains(call));
        let movers = Vec::from_iter(scripts().filter(|payload| moves(payload.calls[0].script().unwrap().1)));
        assert!(!movers.is_empty() && movers.iter().all(|payload| !bases.suit(&world, payload)));
        let module = corpus.payloads().find(|payload| payload.id == "fs-write/wasm-rename-in").unwrap();
        assert!(!bases.suit(&world, module));
        let other = World { catalogue: Arc::new((*world.catalogue).clone()), ..world.clone() };
        assert!(!bases.suit(&other, &Payload::default()));
    }
}
