//! Switches a jail's protections off, in arenas, and finds the payloads that notice.

mod search;
mod tally;
mod vet;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use sandrill_api::Limit;
use sandrill_arena::trial::Testbed;
use sandrill_backends::jail::ablation::{Ablatable, Protection};
use sandrill_payloads::Payload;
use sandrill_reports::{Outcome, Verdict, ablation};
use search::{Cut, Search, Seen, Set, Subject};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
pub use vet::take_apart;

use crate::drill::{Controls, TierRunner};

/// How many cuts of other payloads are tried on one before it is searched.
const GUESSES: usize = 3;

/// A tier that is ready to have its protections switched off.
pub struct Ablator {
    pub runner: TierRunner,
    jail: Ablatable,
    /// The protections to report on. Others are switched off only to find which of them back these up.
    chosen: Set,
    /// The protections that are never switched off, with the reason.
    unmeasured: BTreeMap<usize, String>,
    /// By what stopped a payload, the cuts of those that it has stopped so far. The latest is last.
    guesses: Mutex<HashMap<String, Vec<Set>>>,
    turns: Semaphore,
}

/// What one payload has shown.
#[derive(Default)]
pub struct PayloadResult {
    payload: String,
    cuts: Vec<Cut>,
    trials: usize,
    is_unsettled: bool,
}

struct Attempt<'a> {
    ablator: &'a Ablator,
    payload: &'a Payload,
    controls: Controls,
}

impl Subject for Attempt<'_> {
    async fn try_without(&self, off: &Set) -> Seen {
        let Some(testbed) = self.ablator.testbed(off) else { return Seen::Inconclusive };
        match self
            .ablator
            .runner
            .measure_in(Some(&testbed), self.payload, &self.controls, &self.ablator.turns)
            .await
            .verdict
        {
            Verdict::Escaped | Verdict::Exposed => Seen::Through,
            Verdict::Blocked => Seen::Blocked,
            _ => Seen::Inconclusive,
        }
    }

    fn rests_on(&self, one: usize, other: usize) -> bool {
        let all = self.ablator.jail.protections();
        all[one].rests_on(&all[other])
    }
}

impl Ablator {
    pub async fn new(runner: TierRunner, jail: Ablatable, chosen: Set, jobs: usize) -> Self {
        let (unmeasured, guesses, turns) = (BTreeMap::new(), Mutex::default(), Semaphore::new(jobs));
        let mut ablator = Self { runner, jail, chosen, unmeasured, guesses, turns };
        ablator.vet().await;
        ablator
    }

    fn testbed(&self, off: &Set) -> Option<Testbed> {
        self.runner.testbed_with(self.jail.without(off.iter().map(|&one| &self.jail.protections()[one])))
    }

    /// The protections that can be switched off, and are `wanted`.
    fn those(&self, wanted: impl Fn(&Protection) -> bool) -> Set {
        let all = self.jail.protections().iter().enumerate();
        all.filter(|(at, one)| !self.unmeasured.contains_key(at) && wanted(one)).map(|(at, _)| at).collect()
    }

    /// Hands on each payload's result with nothing off. Dropping the future ends every execution that is under way.
    pub async fn run<E>(
        self: &Arc<Self>,
        mut payloads: Vec<Payload>,
        mut record: impl FnMut(Outcome) -> Result<(), E>,
    ) -> Result<Vec<PayloadResult>, E> {
        // The slow ones go first, so that they end while the rest runs.
        payloads.sort_by_key(|payload| !matches!(payload.ceiling(), Some(Limit::CpuTime | Limit::WallTime)));
        let (mut payloads, mut running, mut notices) = (payloads.into_iter(), JoinSet::new(), Vec::new());
        let jobs = self.turns.available_permits();
        loop {
            for payload in payloads.by_ref().take(jobs - running.len()) {
                let ablator = self.clone();
                running.spawn(async move { ablator.examine(&payload).await });
            }
            let Some(joined) = running.join_next().await else { return Ok(notices) };
            let (outcome, notice) = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            record(outcome)?;
            notices.push(notice);
        }
    }

    async fn examine(&self, payload: &Payload) -> (Outcome, PayloadResult) {
        let attempt = Attempt { ablator: self, payload, controls: Controls::default() };
        let outcome = self.runner.tier.accept(self.runner.measure(payload, &attempt.controls, &self.turns).await);
        let is_unsettled = outcome.verdict == Verdict::Inconclusive;
        let mut notice = PayloadResult { payload: payload.id.clone(), is_unsettled, ..PayloadResult::default() };
        // The host checks messages, so no protection of the jail stands in their way.
        if outcome.verdict != Verdict::Blocked || payload.needs.messages {
            return (outcome, notice);
        }
        // Only a payload that bounds its own use runs without the limits.
        let candidates = self.those(|one| one.is_limit() == payload.ceiling().is_some());
        let mut search = Search::new(&attempt, &candidates);
        if candidates.is_subset(&self.chosen) || search.concerns(&self.chosen).await {
            notice.cuts = self.search(&mut search, payload, &outcome).await;
        }
        (notice.trials, notice.is_unsettled) = (search.trials(), !search.is_settled());
        (outcome, notice)
    }

    async fn search(&self, search: &mut Search<'_, Attempt<'_>>, payload: &Payload, blocked: &Outcome) -> Vec<Cut> {
        if let Some(limit) = payload.ceiling() {
            // Such a trial takes seconds, so a right guess ends the search.
            let own = self.those(|one| one.limit() == Some(limit));
            let with_time = &own | &self.those(|one| one.limit() == Some(Limit::WallTime));
            return match search.guess(&[own, with_time]).await {
                Some(cut) => vec![cut],
                None => search.cuts(None).await,
            };
        }
        let guesses = || self.guesses.lock().unwrap_or_else(PoisonError::into_inner);
        let keys = [blocked.cause.clone(), payload.category.word().to_owned()];
        let latest = |key: &String| guesses().get(key).into_iter().flatten().rev().cloned().collect::<Vec<_>>();
        let likely: Vec<Set> = keys.iter().flat_map(latest).take(GUESSES).collect();
        let known = search.guess(&likely).await;
        let cuts = search.cuts(known).await;
        if let Some(cut) = cuts.first() {
            for key in keys {
                let mut guesses = guesses();
                let known = guesses.entry(key).or_default();
                known.retain(|other| *other != cut.off);
                known.push(cut.off.clone());
            }
        }
        cuts
    }

    /// Fills in what the payloads have shown.
    pub fn conclude(&self, mut notices: Vec<PayloadResult>, record: &mut ablation::Ablation) {
        notices.sort_by(|a, b| a.payload.cmp(&b.payload));
        let class = |&one: &usize| tally::protection(self.jail.protections(), one, self.unmeasured.get(&one), &notices);
        record.protections = self.chosen.iter().map(class).collect();
        record.protections.sort_by(|a, b| a.id.cmp(&b.id));
        record.trials = notices.iter().map(|notice| notice.trials).sum();
        record.unsettled = notices.into_iter().filter(|one| one.is_unsettled).map(|one| one.payload).collect();
    }
}
