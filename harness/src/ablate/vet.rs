//! What is found out before any payload runs: a jail's protections, and which of them can be switched off here.

use sandrill_api::{CgroupHome, NoCgroup, Unavailable};
use sandrill_arena::trial::Arenas;
use sandrill_arena::{Arena, Options, Tokens, World};
use sandrill_backends::jail::ablation::{Ablatable, Design, Protection};
use sandrill_payloads::steps::{Look, Step};
use sandrill_payloads::{Feature, Payload};
use sandrill_sys::mounts::{MountInfo, parse_mountinfo};

use super::Ablator;
use super::search::Set;

/// The plan depends on what its launcher has, so it is made for an arena.
pub async fn take_apart(
    design: &Design,
    world: &World,
    cgroups: &Result<CgroupHome, NoCgroup>,
) -> Result<Ablatable, Unavailable> {
    let (tokens, home) = (Tokens::fresh(&world.catalogue), cgroups.as_ref());
    let built = Arena::build(world, &tokens, Options::default(), home).await;
    let (arena, _windows) = built.map_err(|error| Unavailable::NoArena(error.into()))?;

    Ok(Ablatable::new(design, &arena)?)
}

/// Why switching it off would change nothing. `mounts` are those of a jail with it off.
fn stays_on(protection: &Protection, mounts: &[MountInfo]) -> Option<&'static str> {
    match protection {
        Protection::Flag(path, flag) => {
            let top = mounts.iter().rfind(|mount| mount.target == *path)?;
            let is_set = top.flags.split(',').any(|option| option == flag.word());
            is_set.then_some("the arena's own mount has this flag, and locks it")
        }
        Protection::Rlimit(libc::RLIMIT_CORE) => sandrill_arena::host::lacks(Feature::CoreLimit),
        Protection::Allowlist => Some("the proxy cannot be told to allow every host"),
        _ => None,
    }
}

impl Ablator {
    /// The result is the jail's mounts, or why it did not start. What it does by itself is never a payload's work.
    async fn start(&mut self, off: &Set) -> Result<Vec<MountInfo>, Unavailable> {
        let testbed =
            self.testbed(off).ok_or_else(|| Unavailable::Silent("it does not start with everything on".into()))?;
        // The look gets it the arena in which payloads ask about flags, and only the first call is heeded.
        let (read, look) = (Step::Read("/proc/self/mountinfo".into()), Step::Look(Look::Devices("/".into())));
        let question = Payload::question(vec![vec![read], vec![look]]);
        let trial = testbed.run(&question, None).await;
        if !trial.is_alive() {
            return Err(Unavailable::Silent(trial.last_words()));
        }
        let mounts = parse_mountinfo(&trial.calls[0].report.output);
        self.runner.discount(trial.sightings);
        Ok(mounts)
    }

    pub(super) async fn vet(&mut self) {
        let all = self.jail.protections().to_vec();
        // Flags only take rights away, so one start serves for all of them.
        let flags = self.those(|one| matches!(one, Protection::Flag(..)));
        let mounts = self.start(&flags).await.unwrap_or_default();
        let locked = all.iter().enumerate().filter_map(|(at, one)| Some((at, stays_on(one, &mounts)?.to_owned())));
        self.unmeasured.extend(locked);
        // A group that starts is taken whole. Each is tried by itself, and then with all that has been taken.
        let (mut groups, mut taken) =
            (vec![Vec::from_iter(self.those(|one| !matches!(one, Protection::Namespace(_))))], Set::new());
        groups.splice(..0, self.those(|one| matches!(one, Protection::Namespace(_))).into_iter().map(|one| vec![one]));
        while let Some(group) = groups.pop() {
            let own: Set = group.iter().copied().collect();
            let mut started =
                self.start(&own).await.map_err(|why| format!("the tier does not start without it: {why}"));
            if started.is_ok() && !taken.is_empty() {
                let together = self.start(&(&own | &taken)).await;
                started = together.map_err(|why| format!("the tier does not start without it and the others: {why}"));
            }
            match (started, &group[..]) {
                (Ok(_), _) | (_, []) => taken.extend(own),
                (Err(why), [one]) => _ = self.unmeasured.insert(*one, why),
                (Err(_), _) => groups.extend(group.chunks(group.len().div_ceil(2)).rev().map(Vec::from)),
            }
        }
    }
}
