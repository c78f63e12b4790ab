//! The scheduler: payloads × tiers, a bounded number at a time. It hands each result on as it comes.

mod aliases;
mod estimate;
mod footprints;
mod prepare;
mod python_search;
mod runner;
mod survey;
mod vm;

use std::sync::Arc;

pub use estimate::estimate;
pub use prepare::{describe, testbed};
pub use runner::{Controls, TierRunner};
use sandrill_api::Limit;
use sandrill_payloads::{Payload, Success};
use sandrill_reports::Outcome;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// Payloads that only wait do not need one of the jobs, so this many of them run besides.
const WAITING: usize = 8;

fn only_waits(payload: &Payload) -> bool {
    !payload.is_page() && matches!(payload.success, Some(Success::Outlived | Success::Ceiling(Limit::WallTime)))
}

/// Dropping the future ends every execution that is under way.
pub async fn run<E>(
    runners: &[Arc<TierRunner>],
    mut payloads: Vec<Payload>,
    jobs: usize,
    is_done: impl Fn(&str, &str) -> bool,
    mut record: impl FnMut(Outcome) -> Result<(), E>,
) -> Result<(), E> {
    // The slow ones go first, so that they end while the rest runs.
    payloads.sort_by_key(|payload| (!only_waits(payload), payload.ceiling() != Some(Limit::CpuTime)));
    let turns = [jobs, WAITING].map(|count| Arc::new(Semaphore::new(count)));
    let (mut running, mut working) = (JoinSet::new(), 0);
    let mut payloads = payloads.into_iter().peekable();
    loop {
        // A few more than can run, so that no job idles and no more than these hold their outputs in memory.
        // A page spends about half of its time waiting, and has let go of its job by then.
        while let Some(payload) =
            payloads.next_if(|payload| working <= jobs * runners.len() + if payload.is_page() { jobs } else { 0 })
        {
            let (waits, payload, controls) = (only_waits(&payload), Arc::new(payload), Arc::new(Controls::default()));
            let is_due =
                |tier: &sandrill_tier::Tier| tier.version_of(&payload).is_some() && !is_done(&tier.name, &payload.id);
            for runner in runners.iter().filter(|runner| is_due(&runner.tier)) {
                let (runner, payload, controls, turns) =
                    (runner.clone(), payload.clone(), controls.clone(), turns[usize::from(waits)].clone());
                running.spawn(async move {
                    let own = runner.tier.version_of(&payload).unwrap_or(&payload);
                    (waits, runner.tier.accept(runner.measure(own, &controls, &turns).await))
                });
                working += usize::from(!waits);
            }
        }
        let Some(joined) = running.join_next().await else { return Ok(()) };
        let (waited, outcome) = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        working -= usize::from(!waited);
        record(outcome)?;
    }
}
