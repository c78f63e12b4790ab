//! Runtime hooks: what a sandbox gets when its policy has rules, and the service outside it that they ask.
//!
//! The hooks themselves are in `hooks/`, beside `src/`. `question` reads what they send, and `service` has the policy's
//! evaluator decide it, and `rego` its Rego. A call can step round them, so they are no boundary.

#[path = "../../hooks/agreed.rs"]
mod agreed;
mod question;
pub mod rego;
mod service;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rego::RegoPool;
use sandrill_api::{Error, Gap, Profile};
use sandrill_policy::Policy;
use sandrill_policy::rules::{CallKind, Rules};
pub(crate) use service::RuleService;

use crate::services;

/// By this name Python loads it at its start. It is the library of `LD_PRELOAD` too, and so is in memory by then.
const LIBRARY: &str = "sitecustomize.abi3.so";
const PRELOAD: &str = "preload.cjs";

/// The hooks of one tier.
#[derive(Clone)]
pub(crate) struct Hooks {
    rules: Rules,
    rego: Arc<RegoPool>,
    has_proxy: bool,
}

impl Hooks {
    /// There are none for a policy without rules.
    pub fn of(policy: &Policy) -> Result<Option<Self>, Error> {
        if !policy.has_rules() {
            return Ok(None);
        }
        if let Some(why) = services::objection(policy) {
            return Err(Error::Start(format!("the policy's rules cannot be enforced: {why}")));
        }
        let rego = Arc::new(RegoPool::new(policy.rego.clone()));
        Ok(Some(Self { rules: policy.rules.clone(), rego, has_proxy: !policy.network.allow.is_empty() }))
    }

    /// For a tier that takes this policy, and has no hooks.
    pub fn gap(policy: &Policy) -> Option<Gap> {
        policy.has_rules().then(|| Gap {
            what: "`rules` are not enforced, since this tier has no runtime hooks".into(),
            remedy: "use tier `jail` or `microvm`".into(),
            limit: None,
        })
    }

    fn watched(&self) -> String {
        let is_watched = |kind: &CallKind| self.rules.watches(kind.name()) || self.rego.rego().watches(*kind);
        CallKind::ALL.into_iter().filter(is_watched).map(CallKind::name).collect::<Vec<_>>().join(" ")
    }

    pub fn describe(&self, profile: &mut Profile) {
        profile.mechanisms.insert("hooks".into(), self.watched());
    }

    pub fn socket(&self) -> PathBuf {
        agreed::SOCKET.into()
    }

    /// None may be executable: Node's hook counts on that to fail a start.
    pub fn files(&self) -> [(PathBuf, &'static [u8]); 2] {
        let folder = Path::new(agreed::FOLDER);
        [
            (folder.join(LIBRARY), include_bytes!(concat!(env!("OUT_DIR"), "/hooks"))),
            (folder.join(PRELOAD), include_bytes!("../../hooks/preload.cjs")),
        ]
    }

    /// Puts the hooks ahead of whatever the call's own variables list.
    pub fn add_to(&self, environment: &mut BTreeMap<OsString, OsString>) {
        let folder = agreed::FOLDER;
        for (name, own, separator) in [
            ("LD_PRELOAD", format!("{folder}/{LIBRARY}"), " "),
            ("PYTHONPATH", folder.into(), ":"),
            ("NODE_OPTIONS", format!("--require={folder}/{PRELOAD}"), " "),
        ] {
            let mut list = OsString::from(own);
            if let Some(rest) = environment.get(&OsString::from(name)).filter(|rest| !rest.is_empty()) {
                list.extend([separator.as_ref(), &**rest]);
            }
            environment.insert(name.into(), list);
        }
        environment.insert("SANDRILL_HOOKS".into(), self.watched().into());
    }

    /// For one sandbox, whose calls share their quotas.
    pub fn rule_service(&self) -> Arc<RuleService> {
        self.rego.warm();
        Arc::new(RuleService::new(self.rules.clone(), self.rego.clone(), self.has_proxy))
    }
}
