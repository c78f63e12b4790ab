//! The part of the run record that `bench` writes, and how it is shown in a terminal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::page::Page;
use crate::{Run, Tier};

const BINS: usize = 64;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One tier's starts, all cold or all warm. The run's `jobs` is how many were asked for at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bench {
    /// Every start that gave a sign of life, in the order of its round.
    pub samples_ms: Vec<f64>,
    #[serde(deserialize_with = "crate::count::read")]
    pub failed_starts: usize,
    /// For warm starts: the size of the pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<usize>,
    /// For warm starts: how many calls a second the pool kept up once its stock was used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sustained_per_second: Option<f64>,
}

impl Tier {
    /// The starts that `bench` timed. Those of a drill are in its results.
    pub(crate) fn benched(&self) -> impl Iterator<Item = f64> + Clone {
        self.bench.iter().flat_map(|bench| &bench.samples_ms).copied()
    }
}

impl Run {
    pub(crate) fn is_bench(&self) -> bool {
        self.tiers.iter().any(|tier| tier.bench.is_some())
    }
}

fn time(time: f64) -> String {
    format!("{time:.0$}", if time < 10.0 { 2 } else { usize::from(time < 100.0) })
}

fn row(tier: &Tier) -> Vec<String> {
    let (startup, or_none) = (&tier.startup_ms, |text: Option<String>| text.unwrap_or("-".into()));
    let with = |value: Option<f64>, interval: Option<[f64; 2]>| {
        or_none(value.map(time))
            + &interval.map_or(String::new(), |[low, high]| format!(" ({}-{})", time(low), time(high)))
    };
    vec![
        tier.name.clone(),
        with(startup.p50, startup.p50_interval),
        with(startup.p95, startup.p95_interval),
        with(startup.p99, startup.p99_interval),
        startup.n.to_string(),
        startup.failed.to_string(),
        or_none(tier.memory.map(|bytes| format!("{:.1}", bytes as f64 / f64::from(1 << 20)))),
        or_none(tier.bench.as_ref().and_then(|bench| bench.sustained_per_second).map(|rate| format!("{rate:.1}"))),
    ]
}

pub(crate) fn show(page: &mut Page, run: &Run) {
    let header = ["tier", "p50 ms", "p95 ms", "p99 ms", "n", "failed", "MiB each", "sustained /s"];
    page.table(&header, run.tiers.iter().map(row));
    let how = if run.jobs > 1 { format!("In bursts of {}", run.jobs) } else { "One at a time".into() };
    page.line(&format!("{how}, untrimmed. In brackets is the 95% interval, where the count allows one."));
    histogram(page, run);
}

/// All tiers on one logarithmic axis. A single slow start still gets a bar.
fn histogram(page: &mut Page, run: &Run) {
    let all = run.tiers.iter().flat_map(Tier::benched).map(|time| time.clamp(0.001, 1e9));
    let Some((least, most)) = all.clone().reduce(f64::min).zip(all.reduce(f64::max)) else { return };
    let span = (most / least).ln().max(0.1);
    let width = run.tiers.iter().map(|tier| tier.name.chars().count()).max().unwrap_or(0).min(30);
    page.line("");
    for tier in &run.tiers {
        let mut bins = [0usize; BINS];
        tier.benched().for_each(|time| bins[(((time / least).ln() / span * BINS as f64) as usize).min(BINS - 1)] += 1);
        let tallest = bins.into_iter().max().unwrap_or(0).max(1);
        let bars: String = bins.into_iter().map(|count| BARS[(count * 8).div_ceil(tallest)]).collect();
        page.line(&format!(" {:width$.30} |{bars}|", tier.name));
    }
    let tick = |quarter: u32| format!("{:<1$}", time(least * (span * f64::from(quarter) / 4.0).exp()), BINS / 4);
    page.line(&format!(" {:width$}  {} ms", "", (0..=4).map(tick).collect::<String>().trim_end()));
}
