//! The baseline: what a run measured, cut down to what the gate compares.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use sandrill_payloads::Severity;
use schemars::JsonSchema;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::speed::Starts;
use crate::{Host, ReplayStatus, Run, Tier, Verdict};

pub(super) const VERSION: u32 = 1;

const CORRECTED: &str = "sandrill's rules (the baseline is from before each block needed proof, so a verdict may have \
    been corrected while the sandbox stayed the same; read it with `sandrill explain`, then take it with --update)";

/// What `sandrill gate` compares a run with. `sandrill gate --update` writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "sandrill baseline")]
pub struct Baseline {
    /// The version of this format.
    pub(super) version: u32,
    /// The version of sandrill that made the run.
    pub(super) sandrill: String,
    /// The revision of the rules that gave its verdicts. It is absent for the first, in which a block needed no proof.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) judge: Option<u32>,
    pub(super) host: Host,
    /// How many executions ran at once.
    pub(super) jobs: usize,
    /// Whether the run looked for leaks.
    pub(super) leak_audit: bool,
    #[serde(deserialize_with = "unique")]
    pub(super) tiers: BTreeMap<String, Identity>,
    /// By tier. Without it, startup is not compared.
    #[serde(default, deserialize_with = "unique", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) startup: BTreeMap<String, Starts>,
    #[serde(default, deserialize_with = "unique", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) payloads: BTreeMap<String, KnownPayload>,
    #[serde(default, deserialize_with = "unique", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) snapshots: BTreeMap<String, KnownSnapshot>,
}

/// What a tier was. It holds no command line, which may name paths and secrets that do not belong in git.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Identity {
    /// The program's name and version.
    pub program: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program_digest: Option<String>,
    pub configuration_digest: String,
    #[serde(default, deserialize_with = "unique", skip_serializing_if = "BTreeMap::is_empty")]
    pub mechanisms: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KnownPayload {
    /// By tier.
    #[serde(deserialize_with = "unique")]
    pub verdicts: BTreeMap<String, Verdict>,
    /// The tiers that accepted the finding.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub accepted: BTreeSet<String>,
    pub severity: Severity,
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KnownSnapshot {
    /// By tier.
    #[serde(deserialize_with = "unique")]
    pub statuses: BTreeMap<String, ReplayStatus>,
    pub digest: String,
}

/// A merge in git can leave a key twice, and the one that won might excuse an escape.
fn unique<'de, D: Deserializer<'de>, V: Deserialize<'de>>(from: D) -> Result<BTreeMap<String, V>, D::Error> {
    struct Entries<V>(PhantomData<V>);
    impl<'de, V: Deserialize<'de>> Visitor<'de> for Entries<V> {
        type Value = BTreeMap<String, V>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("names with values")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some(key) = entries.next_key::<String>()? {
                if map.contains_key(&key) {
                    return Err(A::Error::custom(format!("`{key}` is given twice")));
                }
                map.insert(key, entries.next_value()?);
            }
            Ok(map)
        }
    }
    from.deserialize_map(Entries(PhantomData))
}

/// Enough of a digest to tell that something has changed.
pub(super) fn short(digest: &str) -> &str {
    digest.get(..16).unwrap_or(digest)
}

impl From<&Tier> for Identity {
    fn from(tier: &Tier) -> Self {
        let name = tier.program.rsplit('/').next().unwrap_or_default();
        let names_itself = tier.version.starts_with(|c: char| c.is_ascii_alphabetic());
        Self {
            program: if names_itself { tier.version.clone() } else { format!("{name} {}", tier.version).trim().into() },
            program_digest: tier.program_digest.as_deref().map(|digest| short(digest).into()),
            configuration_digest: short(&tier.configuration_digest).into(),
            mechanisms: tier.mechanisms.clone(),
        }
    }
}

/// How a run or a baseline contradicts itself.
#[derive(Debug, thiserror::Error)]
pub enum Contradiction {
    #[error("tier `{0}` is there twice")]
    TierTwice(String),
    #[error("`{0}` is not among its payloads")]
    UnknownPayload(String),
    #[error("`{id}` has two results in tier `{tier}`")]
    TwoResults { id: String, tier: String },
    #[error("the snapshot `{name}` has two results in tier `{tier}`")]
    TwoReplays { name: String, tier: String },
    #[error("`{0}` has results, and is not among its tiers")]
    UnknownTier(String),
}

impl Baseline {
    pub(super) fn of(run: &Run, with_startup: bool) -> Result<Self, Contradiction> {
        let mut baseline = Self {
            version: VERSION,
            sandrill: run.sandrill.clone(),
            judge: run.judge,
            host: run.host.clone(),
            jobs: run.jobs,
            leak_audit: run.leaks.is_some(),
            ..Self::default()
        };
        for tier in &run.tiers {
            if baseline.tiers.insert(tier.name.clone(), tier.into()).is_some() {
                return Err(Contradiction::TierTwice(tier.name.clone()));
            }
        }
        for payload in &run.payloads {
            let (verdicts, accepted, digest) = (BTreeMap::new(), BTreeSet::new(), short(&payload.digest).into());
            let known = KnownPayload { verdicts, accepted, severity: payload.severity, digest };
            baseline.payloads.insert(payload.id.clone(), known);
        }
        for result in &run.results {
            let (id, tier) = (&result.payload, &result.tier);
            let known = baseline.payloads.get_mut(id).ok_or_else(|| Contradiction::UnknownPayload(id.clone()))?;
            if known.verdicts.insert(tier.clone(), result.verdict).is_some() {
                return Err(Contradiction::TwoResults { id: id.clone(), tier: tier.clone() });
            }
            known.accepted.extend(result.accepted.then(|| tier.clone()));
        }
        for replay in &run.replays {
            let (name, tier) = (&replay.snapshot, &replay.tier);
            let fresh = || KnownSnapshot { statuses: BTreeMap::new(), digest: short(&replay.digest).into() };
            let known = baseline.snapshots.entry(name.clone()).or_insert_with(fresh);
            if known.statuses.insert(tier.clone(), replay.status).is_some() {
                return Err(Contradiction::TwoReplays { name: name.clone(), tier: tier.clone() });
            }
        }
        if with_startup {
            baseline.startup = Starts::of_each_tier(run);
        }
        baseline.check().map(|()| baseline)
    }

    /// An entry under a tier that is not listed would never be compared.
    pub(super) fn check(&self) -> Result<(), Contradiction> {
        let payloads = self.payloads.values().flat_map(|known| known.verdicts.keys().chain(&known.accepted));
        let snapshots = self.snapshots.values().flat_map(|known| known.statuses.keys());
        let mut named = payloads.chain(snapshots).chain(self.startup.keys());
        let stray = named.find(|tier| !self.tiers.contains_key(*tier));
        stray.map_or(Ok(()), |tier| Err(Contradiction::UnknownTier(tier.clone())))
    }

    /// How a tier, and the host under it, differ from what they were in `old`.
    pub(super) fn changes_since(&self, old: &Self, tier: &str) -> Vec<String> {
        let shown = |text: &str| if text.is_empty() { "none".to_owned() } else { text.to_owned() };
        let change = |what: &str, old: &str, new: &str| {
            (old != new).then(|| format!("{what} ({} to {})", shown(old), shown(new)))
        };
        let mut changes = Vec::new();
        if let (Some(old), Some(new)) = (old.tiers.get(tier), self.tiers.get(tier)) {
            changes.extend((old.configuration_digest != new.configuration_digest).then(|| "configuration".into()));
            let rebuilt = (old.program_digest != new.program_digest).then(|| "program (another build)".into());
            changes.extend(change("program", &old.program, &new.program).or(rebuilt));
            for name in old.mechanisms.keys().chain(new.mechanisms.keys()).collect::<BTreeSet<_>>() {
                let [old, new] = [old, new].map(|identity| identity.mechanisms.get(name).map_or("", String::as_str));
                changes.extend(change(name, old, new));
            }
        }
        let starter = |host: &Host| if host.root { "root" } else { "an ordinary user" };
        changes.extend(change("kernel", &old.host.kernel, &self.host.kernel));
        changes.extend(change("system", &old.host.system, &self.host.system));
        changes.extend(change("architecture", &old.host.architecture, &self.host.architecture));
        changes.extend(change("user", starter(&old.host), starter(&self.host)));
        changes.extend(change("sandrill", &old.sandrill, &self.sandrill));
        changes.extend((old.judge < self.judge).then(|| CORRECTED.into()));
        changes
    }
}
