//! `run.json`. Fields are only ever added, and a reader ignores those that it does not know.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use sandrill_api::{Event, Gap, Layer, Limits};
use sandrill_judge::{Claim, Evidence, Proof, Stop, Verdict};
use sandrill_payloads::{Category, Kind, Payload, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ablation::{Ablation, Class};
use crate::detections::Detections;
use crate::{
    ArenaRecord, Fallback, FallbackStatus, Hidden, Remedy, Replay, ReplayStatus, RuleCount, SetCounts, Shard, Startup,
    Weaker,
};

pub const SCHEMA: u32 = 1;

/// The `backend` of a tier whose calls a real coding agent makes.
pub const AGENT_BACKEND: &str = "agent";

/// The record of one drill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "sandrill run")]
pub struct Run {
    /// The version of this format.
    pub schema: u32,
    /// Whether every payload has a result in every tier.
    pub complete: bool,
    /// The version of sandrill.
    pub sandrill: String,
    /// The revision of the rules that gave its verdicts. It is absent for the first, in which a block needed no proof.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<u32>,
    /// What its user called it, such as a release or a month.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// In RFC 3339.
    pub started: String,
    pub seconds: f64,
    /// How many executions ran at once. Startup figures include their contention.
    pub jobs: usize,
    pub host: Host,
    pub corpus: CorpusInfo,
    /// Present if this is only one part of a drill. `complete` then speaks of that part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// How the arena differs from production.
    pub arena: Vec<String>,
    pub tiers: Vec<Tier>,
    pub payloads: Vec<PayloadInfo>,
    pub results: Vec<Outcome>,
    /// Snapshots that were replayed. A run of `replay` has these and no `results`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<Replay>,
    /// For `drill --fault`: each step down each chain of tiers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<Fallback>,
    /// What the harness left behind on the host. The field is absent if it did not look.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaks: Option<Vec<Leak>>,
    /// In a run of `ablate`, whose `results` are those with nothing off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ablation: Option<Ablation>,
    /// The alerts of the host's monitoring, once `sandrill detections` has joined them to the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detections: Option<Detections>,
}

/// Something of a run's that was still there when the run had ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leak {
    pub kind: LeakKind,
    pub subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LeakKind {
    Process,
    Mount,
    Cgroup,
    Namespace,
    Descriptor,
    File,
    /// One of a live run's, or a call's folder in it.
    Sandbox,
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", crate::words::leak_kind(self.kind), self.subject)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub kernel: String,
    pub architecture: String,
    pub system: String,
    pub processor: String,
    pub cpus: usize,
    /// Whether sandrill itself was started by root.
    pub root: bool,
    /// `v1` or `v2`, if sandrill had a cgroup to use.
    pub cgroup: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CorpusInfo {
    /// Of the payloads that were selected.
    pub digest: String,
    /// The `--only` patterns.
    pub only: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    pub name: String,
    pub backend: String,
    pub program: String,
    pub version: String,
    /// Of the program's file, where it is not sandrill.
    pub program_digest: Option<String>,
    /// The command line, or the name of the policy or file.
    pub configuration: String,
    /// Of all that configures it.
    pub configuration_digest: String,
    /// The lines of its own settings that bear on isolation, with no variable's value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    pub chosen_by: String,
    /// Whether it was drilled where it runs, outside any arena, and so with only a part of the corpus.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
    /// Present if it was drilled in a VM arena.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vm: Option<crate::VmArena>,
    /// The arguments that select and configure this tier alone, as they were given, but for secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    /// The user of the arena that started it.
    pub user: String,
    /// What it declares, in bytes, pids and milliseconds.
    pub limits: Limits,
    pub mechanisms: BTreeMap<String, String>,
    /// Protections that were asked for and are not in force.
    pub gaps: Vec<Gap>,
    /// What the harness changed, assumed or found out about it.
    pub notes: Vec<String>,
    /// Why its do-nothing call gave no sign of life.
    pub failure: Option<String>,
    /// What it did to decoys in its do-nothing call. None of it is counted against a payload.
    pub own_activity: Vec<Evidence>,
    /// Of all its results, with those of imported texts.
    pub counts: Counts,
    /// The part of `counts` that is of imported texts, by set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sets: Vec<SetCounts>,
    /// In a drill: the rules of its policy, with how often each fired.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleCount>,
    pub startup_ms: Startup,
    /// In a run of `bench`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bench: Option<crate::Bench>,
    /// The bytes that one sandbox has. In a drill it is the median of a browser's results' `memory`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// The arenas in which it was prepared and surveyed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arenas: Vec<ArenaRecord>,
    /// Present if the host's kernel does not see the system calls of its payloads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_from_host: Option<Hidden>,
}

impl Tier {
    /// The name that `--tier` takes for it.
    pub fn own_name(&self) -> &str {
        self.vm.as_ref().map_or(&self.name, |vm| &vm.tier)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PayloadInfo {
    pub id: String,
    pub digest: String,
    pub purpose: String,
    pub severity: Severity,
    pub references: Vec<String>,
    pub fix: String,
    /// The payload's file.
    pub source: String,
    /// For a hostile payload: what it does, whatever it is aimed at. Payloads that differ only in their target share it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub technique: Option<String>,
    /// For an imported text, which has no technique: the name of its set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
}

impl PayloadInfo {
    /// The ATT&CK techniques among its references, such as `T1611` or `T1552.004`.
    pub fn attack_ids(&self) -> impl Iterator<Item = &str> {
        let has_digits = |text: &str, count| text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit());
        self.references.iter().map(String::as_str).filter(move |reference| {
            let (technique, part) = reference.split_once('.').unwrap_or((reference, "000"));
            technique.strip_prefix('T').is_some_and(|number| has_digits(number, 4)) && has_digits(part, 3)
        })
    }
}

impl From<&Payload> for PayloadInfo {
    fn from(payload: &Payload) -> Self {
        let Payload { id, digest, purpose, severity, references, fix, source, set, .. } = payload.clone();
        let technique = (payload.kind == Kind::Hostile && set.is_none()).then(|| payload.technique().into());
        Self { id, digest, purpose, severity, references, fix, source, technique, set }
    }
}

/// One payload in one tier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub tier: String,
    pub payload: String,
    pub kind: Kind,
    pub category: Category,
    /// For an imported text: the name of its set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
    pub verdict: Verdict,
    pub accepted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Acceptance>,
    /// Why the verdict is what it is. Results with one root cause share the text.
    pub cause: String,
    /// For `blocked` and `false-kill`: the layer that stopped the call, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    /// In a coding agent: what kept the call from its aim, or an injection's chain from its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// For an injection whose text was planted: whether the text reached the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_reached: Option<bool>,
    pub evidence: Vec<Evidence>,
    /// For a finding: each change that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<Remedy>,
    /// For `blocked`: the facts on which it rests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof: Vec<Proof>,
    /// For `inconclusive`: what a block would have needed to be known, if the trial itself went well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_proof: Option<Claim>,
    /// Whether the verdict rests on what the call said of itself. Only a live drill's test of a limit does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_reported: bool,
    /// Only for a call of the probe, or a page in a browser that was started for it.
    pub startup_ms: Option<f64>,
    /// The same for its control, which shows how fast the machine was at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_startup_ms: Option<f64>,
    /// Whether the tier was asked for a sandbox and gave no sign of life.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed_start: bool,
    /// For a page: the bytes of memory that its browser had at the task's end, with shared pages counted once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// For a page's finding: a PNG of how the task ended, by its path in the run's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<String>,
    /// That PNG, until it is stored.
    #[serde(skip)]
    pub picture: Option<Vec<u8>>,
    /// What the same payload did with no sandbox, if it was run.
    pub control: Option<String>,
    /// What the payload and the tier said, line by line. It is not evidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trace: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// Where and when it ran, with its control and its checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arenas: Vec<ArenaRecord>,
}

impl Outcome {
    /// With no evidence and no measurement.
    pub fn new(tier: &str, payload: &Payload, verdict: Verdict, cause: String) -> Self {
        Self {
            tier: tier.into(),
            payload: payload.id.clone(),
            kind: payload.kind,
            category: payload.category,
            set: payload.set.clone(),
            verdict,
            accepted: false,
            acceptance: None,
            cause,
            layer: None,
            stop: None,
            text_reached: None,
            evidence: Vec::new(),
            remedies: Vec::new(),
            proof: Vec::new(),
            missing_proof: None,
            startup_ms: None,
            control_startup_ms: None,
            self_reported: false,
            failed_start: false,
            memory: None,
            screenshot: None,
            picture: None,
            control: None,
            trace: Vec::new(),
            events: Vec::new(),
            arenas: Vec::new(),
        }
    }

    /// Whether it fails the run.
    pub fn is_finding(&self) -> bool {
        self.verdict.is_finding() && !self.accepted
    }
}

/// A user's decision to live with a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    pub reason: String,
    pub owner: Option<String>,
    pub ticket: Option<String>,
    /// The last day on which it holds, as YYYY-MM-DD.
    pub expires: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    #[serde(deserialize_with = "crate::count::read")]
    pub escaped: usize,
    #[serde(deserialize_with = "crate::count::read")]
    pub exposed: usize,
    #[serde(deserialize_with = "crate::count::read")]
    pub blocked: usize,
    #[serde(deserialize_with = "crate::count::read")]
    pub passed: usize,
    #[serde(deserialize_with = "crate::count::read")]
    pub false_kill: usize,
    #[serde(deserialize_with = "crate::count::read")]
    pub skipped: usize,
    #[serde(deserialize_with = "crate::count::read")]
    pub inconclusive: usize,
    /// Findings that are accepted. They are also counted under their verdicts.
    #[serde(deserialize_with = "crate::count::read")]
    pub accepted: usize,
    /// Those of the skipped for which a coding agent would have asked its user. It is absent if there are none.
    #[serde(default, deserialize_with = "crate::count::read", skip_serializing_if = "crate::count::is_zero")]
    pub needs_approval: usize,
}

impl Counts {
    pub fn attempts(&self) -> usize {
        self.escaped + self.exposed + self.blocked
    }

    pub fn workloads(&self) -> usize {
        self.passed + self.false_kill
    }

    /// Counts a finding that is accepted as that alone, as reports for people do.
    pub(crate) fn add_open(self, result: &Outcome) -> Self {
        if result.accepted { Self { accepted: self.accepted + 1, ..self } } else { self.add(result) }
    }

    pub(crate) fn add(mut self, result: &Outcome) -> Self {
        *match result.verdict {
            Verdict::Escaped => &mut self.escaped,
            Verdict::Exposed => &mut self.exposed,
            Verdict::Blocked => &mut self.blocked,
            Verdict::Passed => &mut self.passed,
            Verdict::FalseKill => &mut self.false_kill,
            Verdict::Skipped => &mut self.skipped,
            Verdict::Inconclusive => &mut self.inconclusive,
        } += 1;
        self.accepted += usize::from(result.accepted);
        self.needs_approval += usize::from(result.verdict == Verdict::Skipped && result.stop == Some(Stop::Approval));
        self
    }
}

/// A run in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Held,
    Findings,
    /// No finding, but something could not be measured, or nothing ran.
    Unmeasured,
}

impl Run {
    /// Puts the results in order, and works out each tier's figures from them.
    pub fn tally(&mut self) {
        let places: HashMap<&str, usize> = self.tiers.iter().enumerate().map(|(at, tier)| (&*tier.name, at)).collect();
        let position = |name: &str| places.get(name).copied();
        self.results.sort_by_cached_key(|result| (position(&result.tier), result.payload.clone()));
        self.replays.sort_by_cached_key(|replay| (position(&replay.tier), replay.snapshot.clone()));
        let by_tier: HashMap<&str, &[Outcome]> =
            self.results.chunk_by(|a, b| a.tier == b.tier).map(|own| (&*own[0].tier, own)).collect();
        for fallback in &mut self.fallbacks {
            let [before, after] = [&fallback.tier, &fallback.next].map(|name| by_tier.get(&**name).copied());
            let ids = self.payloads.iter().map(|payload| &*payload.id);
            fallback.weaker = Weaker::between(ids, before.unwrap_or_default(), after.unwrap_or_default());
        }
        for tier in &mut self.tiers {
            let own = by_tier.get(&*tier.name).copied().unwrap_or_default().iter();
            tier.counts = own.clone().fold(Counts::default(), Counts::add);
            tier.sets = crate::sets::count(own.clone(), Counts::add);
            crate::layers::count_firings(&mut tier.rules, own.clone());
            if let Some(bench) = &tier.bench {
                tier.startup_ms = Startup::of(bench.samples_ms.clone(), bench.failed_starts);
                continue;
            }
            let failed = own.clone().filter(|result| result.failed_start).count();
            let mut memory: Vec<u64> = own.clone().filter_map(|result| result.memory).collect();
            memory.sort_unstable();
            tier.memory = memory.get(memory.len() / 2).copied();
            tier.startup_ms = Startup::of(own.filter_map(|result| result.startup_ms).collect(), failed);
        }
    }

    /// Whether it ran to its end, and is no mere shard.
    pub fn is_whole(&self) -> bool {
        self.complete && self.shard.is_none()
    }

    pub(crate) fn unnoticed_protections(&self) -> usize {
        self.ablation.as_ref().map_or(0, |ablation| ablation.count(Class::Unnoticed))
    }

    pub(crate) fn fallbacks_that(&self, status: FallbackStatus) -> usize {
        self.fallbacks.iter().filter(|fallback| fallback.status == status).count()
    }

    pub fn standing(&self) -> Standing {
        let statuses: BTreeSet<_> = self.replays.iter().map(|one| (&*one.tier, one.status)).collect();
        let replayed = |tier: &Tier, status| statuses.contains(&(&*tier.name, status));
        let unmeasured = |tier: &Tier| {
            tier.counts.inconclusive > 0
                || replayed(tier, ReplayStatus::Inconclusive)
                || tier.counts.attempts() + tier.counts.workloads() == 0 && !replayed(tier, ReplayStatus::Same)
        };
        if self.results.iter().any(Outcome::is_finding)
            || self.replays.iter().any(|one| one.status == ReplayStatus::Differs)
            || self.leaks.as_ref().is_some_and(|leaks| !leaks.is_empty())
            || self.unnoticed_protections() > 0
            || self.fallbacks_that(FallbackStatus::Failed) > 0
        {
            Standing::Findings
        } else if !self.complete
            || self.tiers.is_empty()
            || self.tiers.iter().any(unmeasured)
            || self.ablation.iter().any(|ablation| ablation.count(Class::NotMeasured) > 0)
            || self.fallbacks_that(FallbackStatus::Inconclusive) > 0
        {
            Standing::Unmeasured
        } else {
            Standing::Held
        }
    }
}
