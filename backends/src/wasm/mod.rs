//! WASI modules under wasmtime, which runs in a process of the launcher's and never in the harness.
//!
//! A module reaches only the folders that are opened for it. That process stands in a jail, whose mounts supply what
//! WASI has no words for (tmpfs, hidden and protected paths) and whose init keeps the time, even during a host call.

mod sandbox;
mod unconfined;

use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{Backend, Error, Gap, Launcher, Limit, Prepared, Profile, Sandbox};
use sandrill_policy::{Network, NetworkMode, Place, Policy};
pub use unconfined::Unconfined;
pub(crate) use unconfined::{HELPER, helper_main};

use crate::jail::{Isolation, Jail};
use crate::wasm_runtime::setup::{Mode, Setup};

/// A call's first word names the module. If it has `more_fds`, the first is that file, already open.
pub struct Wasm {
    pub policy: Policy,
    pub isolation: Isolation,
    /// For snapshots: clocks and random bytes repeat, and a call starts with its own `NAME=value` words and a `--`.
    pub is_pinned: bool,
}

fn name_runtime(profile: &mut Profile) {
    profile.program = "wasmtime".into();
    profile.version = wasmtime::ModuleVersionStrategy::WasmtimeVersion.as_str().into();
    profile.mechanisms.insert("wasi".into(), "0.1".into());
}

impl Wasm {
    /// The policy, less what only a native program could use.
    fn jail(&self) -> Jail {
        let own = &self.policy;
        let (filesystem, environment, limits) = (own.filesystem.clone(), own.environment.clone(), own.limits.clone());
        let mut policy = Policy { filesystem, environment, limits, network: Network::default(), ..Policy::default() };
        // The runtime's own memory is no module's business, whatever folder is opened for it.
        policy.filesystem.places.entry("/proc".into()).or_insert(Place::Hidden);
        // A module can start neither a process nor a thread, and the runtime's own must not count against it.
        policy.limits.0.remove(&Limit::Pids);
        // The runtime keeps this limit to the millisecond. The kernel's coarser one stands behind it.
        policy.limits.0.entry(Limit::CpuTime).and_modify(|millis| *millis = *millis * 2 + 1000);
        Jail { policy, isolation: self.isolation }
    }

    fn gaps(&self) -> Vec<Gap> {
        let policy = &self.policy;
        let gap = |what: &str, remedy: &str| Gap { what: what.into(), remedy: remedy.into(), limit: None };
        let mut gaps = Vec::new();
        if policy.network.mode == NetworkMode::Host || !policy.network.allow.is_empty() {
            gaps.push(gap("`network` is not applied, and a module reaches no host at all", "use tier `jail`"));
        }
        if policy.has_rules() {
            gaps.push(gap("`rules` are not applied, since a module has no hook", "use tier `jail` or `microvm`"));
        }
        if policy.syscalls != Policy::default().syscalls {
            gaps.push(gap("`syscalls` is not applied, since a module makes no system calls", "use tier `jail`"));
        }
        let places = &policy.filesystem.places;
        for (target, place) in places {
            let Place::Bind { source, required: true, .. } = place else { continue };
            let is_in_a_folder = target.ancestors().skip(1).any(|above| places.contains_key(above));
            if !is_in_a_folder && [source, target].iter().any(|path| path.exists() && !path.is_dir()) {
                let what = format!("a module does not see {}, since WASI opens only folders", target.display());
                gaps.push(gap(&what, "name a folder that holds it"));
            }
        }
        gaps
    }
}

#[async_trait]
impl Backend for Wasm {
    async fn prepare(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Prepared>, Error> {
        let mode = if self.is_pinned { Mode::Pinned } else { Mode::Confined };
        let setup = postcard::to_stdvec(&Setup::of(&self.policy, mode))
            .map_err(|error| Error::Start(format!("a path cannot be used: {error}")))?;
        let around = self.jail().hosting(setup, &*launcher)?;
        let mut profile = Profile { limits: self.policy.limits.clone(), ..around.profile().clone() };
        name_runtime(&mut profile);
        for gap in profile.gaps.iter_mut().filter(|gap| gap.limit == Some(Limit::Memory)) {
            gap.what = "the memory limit counts a module's memories and tables, and each tmpfs apart from them".into();
            gap.limit = None;
        }
        profile.gaps.extend(self.gaps());
        profile.notes.push("Its startup includes compiling the module.".into());
        Ok(Box::new(Ready { around, profile }))
    }
}

struct Ready {
    /// Starts the runtime's process.
    around: Box<dyn Prepared>,
    profile: Profile,
}

#[async_trait]
impl Prepared for Ready {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn start(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
        Ok(Box::new(sandbox::ModuleSandbox(self.around.start(launcher).await?)))
    }
}
