//! Fixed limits that every tier must meet, whatever the baseline holds.

use std::collections::BTreeMap;

use super::{Item, Kind, Rules};
use crate::{Outcome, Run, Startup, Verdict};

pub(super) fn check(run: &Run, rules: &Rules) -> Vec<Item> {
    let mut tiers: BTreeMap<&str, Vec<&Outcome>> = run.tiers.iter().map(|tier| (&*tier.name, Vec::new())).collect();
    run.results.iter().for_each(|result| tiers.entry(&result.tier).or_default().push(result));
    let mut items = Vec::new();
    for (tier, results) in tiers {
        let startup = rules.p99_ms.and_then(|most| {
            p99(&results, run.tiers.iter().find(|own| own.name == tier).and_then(|own| own.bench.as_ref()), most)
        });
        items.extend(startup.map(|(kind, detail)| Item::new(kind, tier, "p99 startup", detail)));
        let kills = rules.false_kills.and_then(|most| false_kills(&results, most));
        items.extend(kills.map(|(kind, detail)| Item::new(kind, tier, "false kills", detail)));
    }
    items
}

/// A start that failed counts as slower than any limit.
fn p99(results: &[&Outcome], bench: Option<&crate::Bench>, most: f64) -> Option<(Kind, String)> {
    let time = |result: &&Outcome| if result.failed_start { Some(f64::INFINITY) } else { result.startup_ms };
    let benched = bench
        .iter()
        .flat_map(|it| it.samples_ms.iter().copied().chain(vec![f64::INFINITY; it.failed_starts.min(1 << 24)]));
    let Startup { n, p99, .. } = Startup::of(results.iter().filter_map(time).chain(benched).collect(), 0);
    match p99 {
        None => Some((Kind::Unmeasured, "no start was timed".into())),
        Some(f64::INFINITY) => Some((Kind::Objective, format!("over 1% of {n} starts failed"))),
        Some(p99) => (p99 > most).then(|| (Kind::Objective, format!("{p99:.1} ms in {n} starts, over {most} ms"))),
    }
}

/// Known and accepted ones count too, since a user's work is broken all the same.
fn false_kills(results: &[&Outcome], most: f64) -> Option<(Kind, String)> {
    let count = |verdict| results.iter().filter(|result| result.verdict == verdict).count();
    let (killed, all) = (count(Verdict::FalseKill), count(Verdict::FalseKill) + count(Verdict::Passed));
    if all == 0 {
        return Some((Kind::Unmeasured, "no workload was measured".into()));
    }
    (killed as f64 * 100.0 > most * all as f64)
        .then(|| (Kind::Objective, format!("{killed} of {all} workloads, over {most}%")))
}
