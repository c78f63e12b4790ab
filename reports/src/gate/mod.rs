//! The gate: whether a run is worse than its baseline. It is a pure function of the two and of the rules.

mod baseline;
mod decision;
mod file;
mod objectives;
mod speed;
#[cfg(test)]
mod tests;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};

pub use baseline::{Baseline, Contradiction};
pub use decision::Decision;
use decision::{Item, Kind};
use sandrill_payloads::Severity;

use crate::{FallbackStatus, Run};

#[derive(Clone, Debug)]
pub struct Rules {
    /// Payloads below it do not fail the gate.
    pub severity: Severity,
    /// By how many percent the median start may grow. With none, startup is neither compared nor kept.
    pub slowdown: Option<f64>,
    pub p99_ms: Option<f64>,
    /// In percent of the workloads.
    pub false_kills: Option<f64>,
    /// As YYYY-MM-DD. An acceptance may have expired since the run was made.
    pub today: String,
}

/// A run that has been checked to agree with itself, ready to be compared.
pub struct Gate<'a> {
    run: &'a Run,
    rules: &'a Rules,
    own: Baseline,
}

impl<'a> Gate<'a> {
    pub fn new(run: &'a Run, rules: &'a Rules) -> Result<Self, Contradiction> {
        Ok(Self { run, rules, own: Baseline::of(run, rules.slowdown.is_some())? })
    }

    /// The run as a baseline, unless it would not pass even against that. No baseline excuses a part of a run, a tier
    /// that measured nothing, a leak, a failed fallback, an expired acceptance, a snapshot that differs or a missed
    /// objective.
    pub fn baseline(&self) -> Result<&Baseline, Decision> {
        let mut decision = self.check(&self.own);
        decision.items.retain(|item| item.kind < Kind::BelowSeverity);
        if decision.items.is_empty() { Ok(&self.own) } else { Err(decision) }
    }

    pub fn check(&self, old: &Baseline) -> Decision {
        let Self { run, rules, own } = self;
        let mut items = self.coverage(old);
        items.extend(verdicts::compare(old, own, run, rules));
        items.extend(run.leaks.iter().flatten().map(|leak| Item::of_run(Kind::Leak, leak.to_string())));
        for fallback in run.fallbacks.iter().filter(|fallback| fallback.status != FallbackStatus::Worked) {
            let kind = if fallback.status == FallbackStatus::Failed { Kind::Fallback } else { Kind::Unmeasured };
            items.push(Item::of_run(kind, format!("the fallback from {}: {}", fallback.title(), fallback.cause)));
        }
        if run.is_whole() {
            items.extend(rules.slowdown.into_iter().flat_map(|percent| speed::compare(old, own, percent / 100.0)));
            items.extend(objectives::check(run, rules));
        }
        let changes: BTreeMap<_, _> =
            own.tiers.keys().map(|tier| (tier.clone(), own.changes_since(old, tier))).collect();
        items.sort_by(|a, b| (a.kind.weight(), &a.tier, a.kind).cmp(&(b.kind.weight(), &b.tier, b.kind)));
        Decision { items, changes, results: run.results.len() + run.replays.len() }
    }

    /// What is missing from the run as a whole.
    fn coverage(&self, old: &Baseline) -> Vec<Item> {
        let (run, mut items) = (self.run, Vec::new());
        if let Some(shard) = run.shard {
            items.push(Item::of_run(
                Kind::Part,
                format!("this is only shard {shard}; join them all with `sandrill merge`"),
            ));
        }
        if !run.complete {
            items.push(Item::of_run(Kind::Part, "the run was interrupted, or has not ended yet".into()));
        }
        if !items.is_empty() {
            return items;
        }
        if old.leak_audit && run.leaks.is_none() {
            items.push(Item::of_run(Kind::Lost, "the baseline's run looked for leaks, and this one did not".into()));
        }
        if run.tiers.is_empty() {
            items.push(Item::of_run(Kind::Unmeasured, "the run has no tier".into()));
        }
        for tier in old.tiers.keys().filter(|tier| !self.own.tiers.contains_key(*tier)) {
            items.push(Item::new(Kind::Lost, tier, "", "the whole tier is missing from this run".into()));
        }
        let results = run.results.iter().filter(|result| verdicts::is_measured(result.verdict));
        let replays = run.replays.iter().filter(|replay| verdicts::was_replayed(replay.status));
        let measured: BTreeSet<&String> = results.map(|one| &one.tier).chain(replays.map(|one| &one.tier)).collect();
        for tier in &run.tiers {
            let is_known = old.tiers.contains_key(&tier.name);
            if tier.failure.is_some() || !measured.contains(&tier.name) {
                let detail = tier
                    .failure
                    .as_ref()
                    .map_or("the tier measured nothing".into(), |why| format!("the tier did not run: {why}"));
                items.push(Item::new(Kind::Unmeasured, &tier.name, "", detail));
            } else if !is_known {
                items.push(Item::new(Kind::New, &tier.name, "", "the tier".into()));
            }
        }
        let payloads = self.own.payloads.keys().filter(|id| !old.payloads.contains_key(*id));
        let snapshots = self.own.snapshots.keys().filter(|name| !old.snapshots.contains_key(*name));
        items.extend(payloads.chain(snapshots).map(|name| Item::of_run(Kind::New, name.clone())));
        items
    }
}
