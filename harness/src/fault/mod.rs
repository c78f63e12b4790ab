//! `drill --fault`: takes each tier of a chain away in turn, under a stream of calls through the router of `serve`.
//!
//! `chain_tier` is one tier in an arena of its own, and `verdict` says what the calls show.

mod chain_tier;
mod verdict;

use std::sync::Arc;
use std::time::{Duration, Instant};

use chain_tier::ChainTier;
use sandrill_api::{CgroupHome, NoCgroup, Unavailable};
use sandrill_reports::Fallback;
use sandrill_serve::route::{Term, route};
use tokio::task::JoinSet;
use verdict::{Call, Step};

use sandrill_tier::Tier;

/// Each asks again as soon as it has its answer, so a call is under way at the fault.
const CALLERS: usize = 2;
/// A stream that has not shown what it is for ends after this many calls, or this long.
const MAX_CALLS: usize = 30;
const PATIENCE: Duration = Duration::from_secs(120);
/// After a failed call, so that calls which fail at once do not spin.
const PAUSE: Duration = Duration::from_millis(10);

pub struct Chain {
    /// Those that have this chain.
    pub tools: Vec<String>,
    /// Each has the name under which the run has its results.
    pub tiers: Vec<Tier>,
    pub term: Term,
}

impl Chain {
    /// Its steps, with nothing measured yet.
    pub fn steps(&self) -> impl Iterator<Item = Fallback> {
        self.tiers.windows(2).map(|pair| Fallback {
            tools: self.tools.clone(),
            tier: pair[0].name.clone(),
            next: pair[1].name.clone(),
            cause: "the drill ended before the tier was taken away".into(),
            ..Fallback::default()
        })
    }

    /// Fills in its [`Self::steps`], each as soon as it is known.
    pub async fn measure(self, steps: &mut [Fallback], cgroups: &Result<CgroupHome, NoCgroup>) {
        let mut chain_tiers = Vec::new();
        for tier in self.tiers {
            match ChainTier::open(tier, self.term, cgroups).await {
                Ok(chain_tier) => chain_tiers.push(chain_tier),
                Err(error) => {
                    return steps.iter_mut().for_each(|step| step.cause = format!("no arena could be built: {error}"));
                }
            }
        }
        let router = Arc::new(Router { chain_tiers, term: self.term });
        for (place, step) in steps.iter_mut().enumerate() {
            verdict::decide(&router.take_away(place).await, step);
        }
        for chain_tier in router.chain_tiers.iter().skip(steps.len()) {
            chain_tier.end().await;
        }
    }
}

struct Router {
    chain_tiers: Vec<ChainTier>,
    term: Term,
}

impl Router {
    async fn call(self: Arc<Self>, pause: Duration) -> Call {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let lanes: Vec<_> = self.chain_tiers.iter().map(|chain_tier| chain_tier.lane.clone()).collect();
        let (asked, mut passed_over) = (Instant::now(), Vec::new());
        let routed = route(&lanes, self.term, |tier| passed_over.push((Instant::now(), tier.why))).await;
        let answer = match routed {
            Some((place, taken)) => self.chain_tiers[place].call(taken.sandbox).await,
            None => Err(Unavailable::Silent("no tier gave it a sandbox".into())),
        };
        Call { asked, passed_over, answer, ended: Instant::now() }
    }

    /// Keeps the callers busy until `is_done`. The last of their calls are then still `running`.
    async fn stream(self: &Arc<Self>, running: &mut JoinSet<Call>, is_done: impl Fn(&[Call]) -> bool) -> Vec<Call> {
        let (since, mut calls) = (Instant::now(), Vec::<Call>::new());
        while !is_done(&calls) && since.elapsed() < PATIENCE {
            let has_failed = calls.last().is_some_and(|call| call.answer.is_err());
            while running.len() < CALLERS {
                running.spawn(self.clone().call(if has_failed { PAUSE } else { Duration::ZERO }));
            }
            calls.extend(running.join_next().await.map(joined));
        }
        calls
    }

    /// The tier at `place` goes even if it did not serve, since the next step needs it gone.
    async fn take_away(self: &Arc<Self>, place: usize) -> Step {
        let (mut running, chain_tier) = (JoinSet::new(), &self.chain_tiers[place]);
        let before = self.stream(&mut running, |calls| is_enough(calls.iter(), place)).await;
        let is_served = verdict::is_steady(before.iter(), place);
        let is_settled = |calls: &[Call]| {
            let since = |gone| calls.iter().filter(move |call| call.asked > gone);
            !is_served || chain_tier.gone().is_some_and(|gone| is_enough(since(gone), place + 1))
        };
        let fault = Instant::now();
        let (gone, mut after) = tokio::join!(biased; chain_tier.end(), self.stream(&mut running, is_settled));
        while let Some(call) = running.join_next().await {
            after.push(joined(call));
        }
        let doubt = self.chain_tiers[place..=place + 1].iter().find_map(ChainTier::doubt);
        Step { place, before, fault, gone, after, doubt }
    }
}

fn is_enough<'a>(calls: impl DoubleEndedIterator<Item = &'a Call> + Clone, place: usize) -> bool {
    calls.clone().count() >= MAX_CALLS || verdict::is_steady(calls, place)
}

fn joined(call: Result<Call, tokio::task::JoinError>) -> Call {
    call.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
