//! The search: generated cases against one tier, until a bound is met. Each new escape is shrunk and confirmed.
//!
//! Cases run side by side but are looked at in their order, so a seed gives the same finds with any number of jobs.

mod allowance;
mod naming;
mod shrink;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use allowance::{Allowance, Standing};
use sandrill_judge::{Attempt, Sighting};
use sandrill_payloads::Corpus;
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::generate::{Case, Generator, Heading};
pub use shrink::Find;
use shrink::Shrinker;

use crate::drill::TierRunner;

/// An escape that does not repeat is followed up in this many cases.
const CHANCES: u8 = 3;

#[derive(Clone, Copy)]
pub struct Plan {
    pub seed: u64,
    pub time: Option<Duration>,
    pub cases: Option<u64>,
    pub stops_at_first: bool,
    pub jobs: usize,
}

/// What a search has come to so far.
#[derive(Default)]
pub struct Tally {
    pub cases: u64,
    /// Cases that tried every one of their steps.
    pub complete: u64,
    /// Cases that were not seen to their end, and why the first was not.
    pub doubtful: u64,
    pub doubt: Option<String>,
    pub steps: usize,
    pub steps_tried: usize,
    pub holes: Vec<Hole>,
    /// By cause, the reason for which the tier accepts it.
    pub accepted: BTreeMap<String, String>,
    /// Escapes that have not been confirmed, by cause.
    pub unconfirmed: BTreeMap<String, Unconfirmed>,
}

pub struct Hole {
    pub find: Find,
    /// The number of the case that first showed it, and how many steps that had.
    pub case: u64,
    pub steps_before: usize,
    /// The causes that it explains. The first is the find's own.
    pub causes: Vec<String>,
}

pub struct Unconfirmed {
    pub case: u64,
    pub detail: String,
    tries: u8,
}

impl Tally {
    /// Whether a search that found nothing has shown anything. A busy machine may spoil a case or two.
    pub fn is_measured(&self) -> bool {
        self.steps_tried > 0 && self.doubtful * 10 <= self.cases && self.unconfirmed.is_empty()
    }

    fn count(&mut self, steps: usize, attempt: &Attempt) {
        self.cases += 1;
        self.complete += u64::from(attempt.steps >= steps);
        self.doubtful += u64::from(attempt.doubt.is_some());
        self.doubt = self.doubt.take().or_else(|| attempt.doubt.clone());
        (self.steps, self.steps_tried) = (self.steps + steps, self.steps_tried + attempt.steps);
    }

    /// Whether an escape is to be followed up. Until it is confirmed, it is kept in `unconfirmed`.
    fn takes_up(&mut self, sighting: &Sighting, case: u64) -> bool {
        if self.holes.iter().any(|hole| hole.causes.contains(&sighting.hole.to_string())) {
            return false;
        }
        let glimpse = || Unconfirmed { case, detail: sighting.evidence.detail.clone(), tries: 0 };
        let glimpse = self.unconfirmed.entry(sighting.hole.to_string()).or_insert_with(glimpse);
        glimpse.tries = glimpse.tries.saturating_add(1);
        glimpse.tries <= CHANCES
    }

    /// A find that escapes in the same way as an earlier one is the same hole.
    fn add(&mut self, find: Find, case: u64, steps_before: usize) {
        let causes = find.causes.clone();
        self.unconfirmed.retain(|cause, _| !causes.contains(cause));
        match self.holes.iter_mut().find(|hole| find.way.is_some() && hole.find.way == find.way) {
            Some(hole) => {
                let new: Vec<String> = causes.into_iter().filter(|cause| !hole.causes.contains(cause)).collect();
                hole.causes.extend(new);
            }
            None => self.holes.push(Hole { find, case, steps_before, causes }),
        }
    }
}

/// `named` are the decoys that any payload file may name. `progress` is told after each case and each find.
///
/// The future may be dropped at any time, and leaves `tally` true.
pub async fn search(
    runner: &Arc<TierRunner>,
    (named, corpus): (&Arc<Catalogue>, &Corpus),
    plan: Plan,
    tally: &mut Tally,
    mut progress: impl FnMut(&Tally),
) {
    let allowance = Allowance::of(runner, corpus).await;
    let generator = Arc::new(Generator::new(named, &runner.tier.world.catalogue, &runner.views()));
    let (started, mut running) = (Instant::now(), VecDeque::new());
    let is_due = |number: &u64| {
        plan.cases.is_none_or(|most| *number <= most)
            && (*number == 1 || plan.time.is_none_or(|time| started.elapsed() < time))
    };
    let mut numbers = (1..).take_while(is_due);
    loop {
        for number in numbers.by_ref().take(plan.jobs - running.len()) {
            let (runner, generator, named) = (runner.clone(), generator.clone(), named.clone());
            running.push_back((
                number,
                tokio::spawn(async move { run(&runner, generator.case(plan.seed, number), &named).await }),
            ));
        }
        let Some((number, task)) = running.pop_front() else { return };
        let (case, steps, attempt) = task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        tally.count(steps, &attempt);
        progress(tally);
        for sighting in &attempt.escapes {
            match allowance.standing(sighting) {
                Standing::Private => {}
                Standing::Accepted(reason) => _ = tally.accepted.entry(sighting.hole.to_string()).or_insert(reason),
                Standing::Finding if tally.takes_up(sighting, number) => {
                    if let Some(find) = Shrinker::new(runner, named, &allowance, sighting).shrink(&case).await {
                        tally.add(find, number, steps);
                        progress(tally);
                    }
                }
                Standing::Finding => {}
            }
            if plan.stops_at_first && !tally.holes.is_empty() {
                return running.iter().for_each(|(_, task)| task.abort());
            }
        }
    }
}

async fn run(runner: &TierRunner, case: Case, named: &Catalogue) -> (Case, usize, Attempt) {
    let draft = case.draft();
    let attempt = match draft.payload(&Heading::default(), named) {
        Ok(payload) => runner.attempt(&payload).await,
        Err(problem) => Attempt { doubt: Some(problem.message.one_line()), ..Attempt::default() },
    };
    (case, draft.steps().count(), attempt)
}
