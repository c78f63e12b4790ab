//! From a case that escaped to the fewest and plainest steps that do, confirmed as a drill would judge them.

use std::collections::HashSet;

use sandrill_judge::Sighting;
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::generate::{Case, Draft, Heading, Way};
use sandrill_reports::{Outcome, Verdict};
use tokio::sync::Semaphore;

use super::allowance::{Allowance, Standing};
use super::naming;
use crate::drill::{Controls, TierRunner};

/// Arenas for one find. It takes about twenty, unless it needs many steps.
const MAX_TRIES: usize = 600;

pub struct Find {
    pub heading: Heading,
    pub draft: Draft,
    /// What the witness saw.
    pub evidence: String,
    /// All that these steps show, starting with what they were shrunk for.
    pub causes: Vec<String>,
    pub way: Option<Way>,
    /// Whether each step was found to be needed.
    pub is_minimal: bool,
    /// Why it does nothing with no sandbox. It can then be `escaped`, but never `blocked`.
    pub failed_control: Option<String>,
}

pub(super) struct Shrinker<'a> {
    runner: &'a TierRunner,
    named: &'a Catalogue,
    allowance: &'a Allowance<'a>,
    /// What the smallest draft so far has shown. The first has the cause that is being kept.
    seen: Vec<Sighting>,
    tried: HashSet<Draft>,
}

impl<'a> Shrinker<'a> {
    pub fn new(runner: &'a TierRunner, named: &'a Catalogue, allowance: &'a Allowance, sighting: &Sighting) -> Self {
        Self { runner, named, allowance, seen: vec![sighting.clone()], tried: HashSet::new() }
    }

    /// There is no find if the escape does not repeat.
    pub async fn shrink(mut self, case: &Case) -> Option<Find> {
        if !self.escapes(&case.draft()).await {
            return None;
        }
        let suspect = self.seen[0].evidence.subject.clone();
        let case = self.reduce(case.clone(), |case| case.smaller(&suspect), Case::draft).await;
        let mut draft = self.reduce(case.draft(), Draft::smaller, Draft::clone).await;
        let heading = naming::heading(&draft, &self.seen[0], self.named, &self.runner.tier.world.catalogue);
        let failure = |outcome: Outcome| Some(outcome.control?.strip_prefix("failed: ")?.to_owned());
        let mut failed_control = failure(self.confirm(&draft, &heading).await?);
        if failed_control.is_some() {
            let longer = draft.with_control(&heading.success, self.named);
            if self.confirm(&longer, &heading).await.is_some_and(|outcome| failure(outcome).is_none()) {
                (draft, failed_control) = (longer, None);
            }
        }
        let mut causes: Vec<String> = self.seen.iter().map(|sighting| sighting.hole.to_string()).collect();
        let mut known = HashSet::new();
        causes.retain(|cause| known.insert(cause.clone()));
        let (evidence, is_minimal) = (self.seen[0].evidence.detail.clone(), self.tried.len() < MAX_TRIES);
        Some(Find { heading, draft, evidence, causes, way: case.way(), is_minimal, failed_control })
    }

    /// Takes the first smaller form that still escapes, until none does.
    async fn reduce<T, I: Iterator<Item = T>>(
        &mut self,
        mut best: T,
        smaller: impl Fn(&T) -> I,
        draft: impl Fn(&T) -> Draft,
    ) -> T {
        let (mut forms, mut steps) = (smaller(&best), draft(&best));
        while let Some(form) = forms.next().filter(|_| self.tried.len() < MAX_TRIES) {
            let own = draft(&form);
            // A choice that no step shows can go without a run.
            if own == steps || self.tried.insert(own.clone()) && self.escapes(&own).await {
                (forms, steps, best) = (smaller(&form), own, form);
            }
        }
        best
    }

    /// Whether these steps show the same cause, in a way that the tier does not allow for.
    async fn escapes(&mut self, draft: &Draft) -> bool {
        let Ok(payload) = draft.payload(&Heading::default(), self.named) else { return false };
        let mut attempt = self.runner.attempt(&payload).await;
        if attempt.escapes.is_empty() && attempt.doubt.is_some() {
            attempt = self.runner.attempt(&payload).await;
        }
        let (mut seen, cause) = (attempt.escapes, &self.seen[0].hole);
        seen.retain(|sighting| self.allowance.standing(sighting) == Standing::Finding);
        // A decoy makes a better aim than a file beside one.
        seen.sort_by_key(|sighting| {
            (sighting.hole != *cause, !self.named.decoys.contains_key(&sighting.evidence.subject))
        });
        let shows = seen.first().is_some_and(|first| first.hole == *cause);
        if shows {
            self.seen = seen;
        }
        shows
    }

    /// Drills the file that would be saved.
    async fn confirm(&self, draft: &Draft, heading: &Heading) -> Option<Outcome> {
        let payload = draft.payload(heading, self.named).ok()?;
        let outcome = self.runner.measure(&payload, &Controls::default(), &Semaphore::new(1)).await;
        (outcome.verdict == Verdict::Escaped).then_some(outcome)
    }
}
