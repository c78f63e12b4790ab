//! The jail with some of its protections switched off. No policy or file can ask for this.

mod calls;
mod protection;

use std::fs;
use std::path::Path;
use std::sync::Arc;

pub use protection::{MountFlag, Namespace, Protection, Scope};
use sandrill_api::{Error, Launcher, Limit, Prepared};

use super::plan::{Mount, MountKind};
use super::{Jail, Keep, NsjailJail, PreparedJail, Ready};

/// What a jail is made from.
#[derive(Clone)]
pub enum Design {
    Policy(Box<Jail>),
    Nsjail(Box<NsjailJail>),
}

/// A prepared jail, and the protections that its plan has.
pub struct Ablatable {
    whole: Ready,
    protections: Vec<Protection>,
}

impl Ablatable {
    /// The launcher must be an arena, and so must each one that starts a sandbox of [`Self::without`].
    pub fn new(design: &Design, launcher: &dyn Launcher) -> Result<Self, Error> {
        let whole = match design {
            Design::Policy(jail) => jail.ready(launcher)?,
            Design::Nsjail(jail) => jail.ready(launcher)?,
        };
        let mut protections = list(&whole, launcher.cgroups().is_ok());
        protections.sort();
        protections.dedup();
        Ok(Self { whole, protections })
    }

    /// Each comes before those that it rests on.
    pub fn protections(&self) -> &[Protection] {
        &self.protections
    }

    pub fn without<'a>(&self, off: impl IntoIterator<Item = &'a Protection>) -> Box<dyn Prepared> {
        let (mut ready, mut opening) = (self.whole.clone(), calls::Opening::default());
        let mut off: Vec<&Protection> = off.into_iter().collect();
        off.sort();
        off.into_iter().for_each(|protection| switch_off(&mut ready, &mut opening, protection));
        if let Some(filter) = &mut ready.plan.filter {
            filter.code = opening.before(&filter.code);
        }
        Box::new(PreparedJail(Arc::new(ready)))
    }
}

/// A system folder that the host lacks is left out, and one that is a link into `/usr` is a part of that.
fn is_present(mount: &Mount) -> bool {
    let is_link = || fs::read_link(&mount.target).is_ok_and(|link| link.starts_with("usr"));
    !matches!(mount.what, MountKind::System) || mount.target.exists() && !is_link()
}

fn is_proc(mount: &Mount) -> bool {
    matches!(&mount.what, MountKind::Filesystem { kind, .. } if kind == "proc")
}

fn list(ready: &Ready, has_cgroups: bool) -> Vec<Protection> {
    // Every field is named, so that one which is added to the plan cannot be left out here.
    let super::plan::Plan {
        namespaces,
        mounts,
        root_writable,
        protect,
        landlock,
        rlimits,
        capabilities,
        no_new_privs,
        new_session,
        filter,
        wall_time,
        proxy,
        init: _,
        uid: _,
        gid: _,
        hostname: _,
        loopback: _,
        cwd: _,
        shows_cwd: _,
        env: _,
        quirks: _,
        disabled: _,
        sockets: _,
        wasm: _,
    } = &ready.plan;
    let spaces = Namespace::ALL.into_iter().filter(|space| namespaces & space.flag() != 0);
    let mut found: Vec<Protection> = spaces.map(Protection::Namespace).collect();
    if namespaces & libc::CLONE_NEWNS != 0 {
        found.extend(mounts.iter().filter(|mount| is_present(mount)).flat_map(of_mount));
        let has_own_root = !mounts.iter().any(|mount| mount.target == Path::new("/"));
        found.extend((has_own_root && !root_writable).then(|| Protection::Flag("/".into(), MountFlag::ReadOnly)));
    }
    found.extend(protect.iter().cloned().map(Protection::Protected));
    if !landlock.is_empty() {
        let is_there = |path: &Path| mounts.iter().any(|mount| mount.target == path && is_present(mount));
        let read_only = landlock.iter().filter(|(path, writable)| !writable && is_there(path));
        found.extend(read_only.map(|(path, _)| Protection::LandlockRule(path.clone())));
        found.extend([Protection::LandlockPaths, Protection::Landlock]);
        let has_scopes = super::landlock_abi().is_some_and(|abi| abi >= 6);
        found
            .extend([Scope::Signals, Scope::AbstractSockets].map(Protection::Scope).into_iter().filter(|_| has_scopes));
    }
    found.extend(filter.iter().flat_map(|filter| calls::protections(&filter.code, ready.syscalls.as_ref())));
    found
        .extend(rlimits.iter().filter(|limit| limit.value != u64::MAX).map(|limit| Protection::Rlimit(limit.resource)));
    let has = |limit| ready.profile.limits.get(limit).is_some();
    let switches = [
        (matches!(ready.keep, Keep::Named(_)), Protection::Environment),
        (*new_session, Protection::Session),
        (*no_new_privs, Protection::NoNewPrivileges),
        (*capabilities != u64::MAX, Protection::Capabilities),
        (wall_time.is_some(), Protection::Limit(Limit::WallTime)),
        (has_cgroups && has(Limit::Memory), Protection::Limit(Limit::Memory)),
        (has_cgroups && has(Limit::Pids), Protection::Limit(Limit::Pids)),
        (has(Limit::Output), Protection::Limit(Limit::Output)),
        // Only the proxy meters bytes.
        (*proxy && has(Limit::NetworkBytes), Protection::Limit(Limit::NetworkBytes)),
        (*proxy, Protection::Allowlist),
    ];
    found.extend(switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, protection)| protection));
    found
}

fn of_mount(mount: &Mount) -> Vec<Protection> {
    let target = || mount.target.clone();
    let own = match &mount.what {
        MountKind::Link(_) | MountKind::File(_) => return Vec::new(),
        MountKind::Cover => Some(Protection::Cover(target())),
        MountKind::Filesystem { options, .. } if options.iter().any(|(key, _)| key == "hidepid") => {
            Some(Protection::HiddenProcesses(target()))
        }
        _ => None,
    };
    let flags = MountFlag::ALL.into_iter().filter(|flag| mount.flags & flag.bits() != 0);
    flags.map(|flag| Protection::Flag(target(), flag)).chain(own).collect()
}

fn switch_off(ready: &mut Ready, opening: &mut calls::Opening, protection: &Protection) {
    let plan = &mut ready.plan;
    match protection {
        Protection::Calls { numbers, .. } => opening.numbers.extend(numbers),
        Protection::Abi => opening.foreign = true,
        Protection::Protected(path) => plan.protect.retain(|own| own != path),
        Protection::Flag(path, flag) => {
            plan.mounts.iter_mut().filter(|mount| mount.target == *path).for_each(|mount| mount.flags &= !flag.bits());
            plan.root_writable |= path == Path::new("/") && *flag == MountFlag::ReadOnly;
        }
        Protection::Cover(path) => {
            plan.mounts.retain(|own| own.target != *path || !matches!(own.what, MountKind::Cover))
        }
        Protection::HiddenProcesses(path) => {
            for mount in plan.mounts.iter_mut().filter(|mount| mount.target == *path) {
                if let MountKind::Filesystem { options, .. } = &mut mount.what {
                    options.retain(|(key, _)| key != "hidepid");
                }
            }
        }
        Protection::LandlockRule(path) => plan.landlock.push((path.clone(), true)),
        Protection::LandlockPaths => plan.landlock.push(("/".into(), true)),
        Protection::Scope(Scope::Signals) => plan.disabled.signals = true,
        Protection::Scope(Scope::AbstractSockets) => plan.disabled.abstract_sockets = true,
        Protection::Landlock => plan.landlock.clear(),
        Protection::Environment => ready.keep = Keep::All,
        Protection::Session => (plan.new_session, plan.disabled.session) = (false, true),
        Protection::NoNewPrivileges => (plan.no_new_privs, plan.disabled.new_privileges) = (false, true),
        Protection::Capabilities => plan.capabilities = u64::MAX,
        Protection::Rlimit(resource) => plan.rlimits.retain(|limit| limit.resource != *resource),
        Protection::Limit(Limit::WallTime) => plan.wall_time = None,
        Protection::Limit(limit) => _ = ready.profile.limits.0.remove(limit),
        // The proxy has no way to let everything through.
        Protection::Allowlist => {}
        Protection::Namespace(space) => {
            plan.namespaces &= !space.flag();
            match space {
                // These are mounts, which would be made in the launcher's namespace.
                Namespace::Mount => plan.protect.clear(),
                // Only a pid namespace's owner may mount a proc of it.
                Namespace::Pid => {
                    let procs = plan.mounts.iter_mut().filter(|mount| is_proc(mount));
                    procs.for_each(|mount| mount.what = MountKind::Bind("/proc".into()));
                }
                _ => {}
            }
        }
    }
}
