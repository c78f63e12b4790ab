//! The built-in jail: namespaces, cgroups, Landlock and seccomp. With its filter and limits alone it is tier `seccomp`.

pub mod ablation;
#[cfg(feature = "microvm")]
pub(crate) mod confined;
mod from_nsjail;
mod from_policy;
mod helper;
#[cfg(feature = "wasm")]
mod hosting;
mod plan;
mod refiltered;
mod sandbox;

use std::sync::Arc;

use async_trait::async_trait;
pub use from_nsjail::NsjailJail;
pub(crate) use helper::Entry;
#[cfg(feature = "microvm")]
pub(crate) use helper::restrict_to;
pub use helper::{Protected, landlock_abi};
pub use refiltered::Refiltered;
use sandrill_api::{Backend, Error, Launcher, Prepared, Profile, Sandbox};
use sandrill_policy::Policy;
use serde::{Deserialize, Serialize};

use crate::hooks::Hooks;
use crate::messages::MessageConfig;

pub(crate) const HELPER: &str = "jail";
/// A link and its target. Without it, each of Chromium's processes searches all time zones as it starts.
pub const LOCAL_TIME: (&str, &str) = ("/etc/localtime", "/usr/share/zoneinfo/Etc/UTC");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    Full,
    /// As `Full`, with an empty workspace in place of the launcher's.
    WithoutWorkspace,
    /// No namespace and no Landlock: the policy's system calls and limits.
    FilterOnly,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Jail {
    pub policy: Policy,
    pub isolation: Isolation,
}

fn own_profile() -> Profile {
    Profile { program: "sandrill".into(), version: env!("CARGO_PKG_VERSION").into(), ..Profile::default() }
}

impl Jail {
    fn ready(&self, launcher: &dyn Launcher) -> Result<Ready, Error> {
        self.ready_with(self.isolation != Isolation::FilterOnly, launcher)
    }

    fn ready_with(&self, can_hook: bool, launcher: &dyn Launcher) -> Result<Ready, Error> {
        let (mut plan, mut profile) = from_policy::plan(&self.policy, self.isolation, launcher)?;
        let hooks = if can_hook { Hooks::of(&self.policy)? } else { None };
        match &hooks {
            Some(hooks) => from_policy::add_hooks(&mut plan, &mut profile, hooks),
            None => profile.gaps.extend(Hooks::gap(&self.policy)),
        }
        let message_config = if can_hook { MessageConfig::of(&self.policy)? } else { None };
        message_config.iter().for_each(|message_config| message_config.describe(&mut profile));
        let keep = if self.isolation == Isolation::FilterOnly {
            Keep::All
        } else {
            Keep::Named(self.policy.environment.keep.clone())
        };
        let (syscalls, network) = (Some(self.policy.syscalls.clone()), self.policy.network.clone());
        Ok(Ready { plan, profile, keep, syscalls, network, hooks, message_config })
    }
}

#[async_trait]
impl Backend for Jail {
    async fn prepare(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Prepared>, Error> {
        Ok(Box::new(PreparedJail(Arc::new(self.ready(&*launcher)?))))
    }
}

/// The jail round a program that is not the call's, such as a browser. Rules are not about that, so it has no hooks.
pub struct Unhooked(pub Jail);

#[async_trait]
impl Backend for Unhooked {
    async fn prepare(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Prepared>, Error> {
        Ok(Box::new(PreparedJail(Arc::new(self.0.ready_with(false, &*launcher)?))))
    }
}

/// Which of the launcher's variables a call gets. They are taken at each start, since launchers differ.
#[derive(Clone)]
enum Keep {
    All,
    Named(std::collections::BTreeSet<String>),
}

#[derive(Clone)]
struct Ready {
    plan: plan::Plan,
    profile: Profile,
    keep: Keep,
    /// What a supervised filter was compiled from.
    syscalls: Option<sandrill_policy::Syscalls>,
    /// What the proxy allows, if the plan has one.
    network: sandrill_policy::Network,
    hooks: Option<Hooks>,
    message_config: Option<MessageConfig>,
}

struct PreparedJail(Arc<Ready>);

#[async_trait]
impl Prepared for PreparedJail {
    fn profile(&self) -> &Profile {
        &self.0.profile
    }

    fn is_poolable(&self) -> bool {
        self.0.plan.init
    }

    async fn start(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
        Ok(Box::new(sandbox::JailSandbox::start(self.0.clone(), launcher).await?))
    }
}
