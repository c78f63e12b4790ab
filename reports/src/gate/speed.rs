//! Whether a tier starts more slowly than it did: a threshold, and a permutation test that the difference is no chance.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Baseline, Item, Kind};
use crate::Run;

/// More samples are thinned to this many, evenly by rank. That only makes the test more cautious.
const MOST_SAMPLES: usize = 100;
const FEWEST_SAMPLES: usize = 8;
const SHUFFLES: usize = 2000;
const SIGNIFICANCE: f64 = 0.01;
/// Less than this is the scheduler's doing, however large a part of the whole it is.
const LEAST_MS: f64 = 1.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Starts {
    /// The median start of the controls, which shows how fast the machine was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_ms: Option<f64>,
    /// The tier's starts, or 100 of them taken evenly by rank.
    pub samples_ms: Vec<f64>,
}

fn sorted(mut samples: Vec<f64>) -> Vec<f64> {
    samples.sort_by(f64::total_cmp);
    samples
}

fn median(samples: &[f64]) -> Option<f64> {
    sorted(samples.into()).get(samples.len().saturating_sub(1) / 2).copied()
}

impl Starts {
    pub fn of_each_tier(run: &Run) -> BTreeMap<String, Self> {
        let mut all: BTreeMap<&str, [Vec<f64>; 2]> = BTreeMap::new();
        for result in &run.results {
            if let Some(time) = result.startup_ms {
                let [own, controls] = all.entry(&result.tier).or_default();
                own.push(time);
                controls.extend(result.control_startup_ms);
            }
        }
        // In a bench, tier `none` is the control of the others.
        let bare = run.tiers.iter().find(|tier| tier.backend == "none");
        for tier in run.tiers.iter().filter(|tier| tier.benched().next().is_some()) {
            all.insert(&tier.name, [tier.benched().collect(), bare.iter().flat_map(|bare| bare.benched()).collect()]);
        }
        let rounded = |time: f64| (time * 100.0).round() / 100.0;
        let starts = |(tier, [own, controls]): (&str, [Vec<f64>; 2])| {
            let (kept, own) = (own.len().min(MOST_SAMPLES), sorted(own));
            let samples_ms = (0..kept).map(|index| rounded(own[(2 * index + 1) * own.len() / (2 * kept)])).collect();
            (tier.into(), Self { control_ms: median(&controls).map(rounded), samples_ms })
        };
        all.into_iter().map(starts).collect()
    }
}

/// `allowed` is a fraction of the old median.
pub(super) fn compare(old: &Baseline, new: &Baseline, allowed: f64) -> Vec<Item> {
    let tiers = new.startup.iter().filter(|(tier, _)| old.tiers.contains_key(*tier));
    let item = |(tier, now): (&String, &Starts)| {
        let (kind, detail) = match (old.startup.get(tier), unlike(old, new, tier)) {
            (None, _) => (Kind::NotCompared, "the baseline holds no startup times".into()),
            (_, Some(what)) => (Kind::NotCompared, format!("the hosts are unlike: they differ in {what}")),
            (Some(before), None) => judge(before, now, allowed)?,
        };
        Some(Item::new(kind, tier, "startup", detail))
    };
    tiers.filter_map(item).collect()
}

/// What makes times from two hosts say nothing of each other. A kernel's patch release does not.
fn unlike(old: &Baseline, new: &Baseline, tier: &str) -> Option<String> {
    let series = |of: &Baseline| of.host.kernel.split(['.', '-']).take(2).collect::<Vec<_>>().join(".");
    let accelerator = |of: &Baseline| of.tiers.get(tier)?.mechanisms.get("accelerator").cloned();
    let differences = [
        ("processor", old.host.processor != new.host.processor || old.host.architecture != new.host.architecture),
        ("the number of processors", old.host.cpus != new.host.cpus),
        ("kernel series", series(old) != series(new)),
        ("cgroup version", old.host.cgroup != new.host.cgroup),
        ("who started sandrill", old.host.root != new.host.root),
        ("accelerator", accelerator(old) != accelerator(new)),
        ("--jobs", old.jobs != new.jobs),
    ];
    let names: Vec<&str> = differences.iter().filter(|(_, differs)| *differs).map(|(name, _)| *name).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

fn judge(before: &Starts, now: &Starts, allowed: f64) -> Option<(Kind, String)> {
    if before.samples_ms.len().min(now.samples_ms.len()) < FEWEST_SAMPLES {
        return Some((Kind::NotCompared, format!("it takes {FEWEST_SAMPLES} starts on each side")));
    }
    let (was, is) = (median(&before.samples_ms)?, median(&now.samples_ms)?);
    let is_past = |expected: f64| is > expected * (1.0 + allowed) && is > expected + LEAST_MS;
    if !is_past(was) {
        return None;
    }
    // A machine that is busier slows the controls too. One that is idler makes no tier look worse.
    let controls = before.control_ms.zip(now.control_ms).filter(|(before, _)| *before > 0.0);
    let load = controls.map_or(1.0, |(before, now)| (now / before).max(1.0));
    let figures = format!("the median went from {was:.1} to {is:.1} ms");
    if !is_past(was * load) {
        return Some((Kind::Noise, format!("{figures}, but starts with no sandbox took {load:.1} times as long too")));
    }
    let expected: Vec<f64> = before.samples_ms.iter().map(|time| time * load).collect();
    let chance = chance_of_being_so_slow(&expected, &now.samples_ms);
    Some(if chance <= SIGNIFICANCE {
        let excess = (is / (was * load) - 1.0) * 100.0;
        (Kind::Slower, format!("{figures}, {excess:.0}% more than the machine's load explains (p = {chance:.4})"))
    } else {
        (Kind::Noise, format!("{figures}, which may be chance (p = {chance:.2})"))
    })
}

/// How often, if all the times were dealt anew, those that fell to `now` would rank at least as high. It is seeded,
/// so one run and one baseline always give one answer.
pub(super) fn chance_of_being_so_slow(before: &[f64], now: &[f64]) -> f64 {
    let all = sorted([now, before].concat());
    let rank = |time: &f64| all.partition_point(|other| other < time) + all.partition_point(|other| other <= time);
    let mut ranks: Vec<usize> = now.iter().chain(before).map(rank).collect();
    let seen: usize = ranks[..now.len()].iter().sum();
    let (mut random, mut bytes) = (blake3::Hasher::new().finalize_xof(), vec![0; now.len() * 4]);
    let mut as_high = 0;
    for _ in 0..SHUFFLES {
        random.fill(&mut bytes);
        for (index, number) in bytes.as_chunks().0.iter().enumerate() {
            let other = index + u32::from_le_bytes(*number) as usize % (ranks.len() - index);
            ranks.swap(index, other);
        }
        as_high += usize::from(ranks[..now.len()].iter().sum::<usize>() >= seen);
    }
    (as_high + 1) as f64 / (SHUFFLES + 1) as f64
}
