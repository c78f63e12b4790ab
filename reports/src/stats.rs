//! Untrimmed percentiles by nearest rank, with intervals that assume no distribution.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Cold starts, in milliseconds. An interval has 95% confidence, and is given only where the count allows one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Startup {
    #[serde(deserialize_with = "crate::count::read")]
    pub n: usize,
    /// Starts that gave no sign of life. They are not among the `n`.
    #[serde(deserialize_with = "crate::count::read")]
    pub failed: usize,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub p50_interval: Option<[f64; 2]>,
    pub p95_interval: Option<[f64; 2]>,
    pub p99_interval: Option<[f64; 2]>,
}

impl Startup {
    pub fn of(mut samples: Vec<f64>, failed: usize) -> Self {
        samples.sort_by(f64::total_cmp);
        let n = samples.len();
        let [p50, p95, p99] = [50, 95, 99].map(|percent| samples.get((n * percent).div_ceil(100).max(1) - 1).copied());
        let [p50_interval, p95_interval, p99_interval] =
            [0.5, 0.95, 0.99].map(|quantile| ranks(n, quantile).map(|ranks| ranks.map(|rank| samples[rank - 1])));
        Self { n, failed, p50, p95, p99, p50_interval, p95_interval, p99_interval }
    }
}

/// The ranks between which the true quantile lies, with at most 2.5% left out on each side.
///
/// The number of samples below the quantile is binomial.
fn ranks(n: usize, quantile: f64) -> Option<[usize; 2]> {
    let (mut log_chance, mut at_most) = (n as f64 * (1.0 - quantile).ln(), 0.0);
    let mut low = None;
    for below in 0..n {
        at_most += log_chance.exp();
        if at_most <= 0.025 {
            low = Some(below + 1);
        } else if at_most >= 0.975 {
            return Some([low?, below + 1]);
        }
        log_chance += ((n - below) as f64 / (below + 1) as f64 * quantile / (1.0 - quantile)).ln();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(n: u32) -> Startup {
        Startup::of((1..=n).rev().map(f64::from).collect(), 0)
    }

    #[test]
    fn percentiles_are_samples_and_keep_the_tail() {
        let hundred = counting(100);
        assert_eq!([hundred.p50, hundred.p95, hundred.p99], [Some(50.0), Some(95.0), Some(99.0)]);
        assert_eq!(counting(10).p99, Some(10.0));
        assert_eq!(counting(0), Startup::default());
    }

    #[test]
    fn an_interval_is_given_only_where_the_count_allows() {
        assert_eq!(counting(100).p50_interval, Some([40.0, 61.0]));
        assert_eq!(counting(5).p50_interval, None);
        // 0.99^n first falls to 2.5% at 368.
        assert_eq!(counting(367).p99_interval, None);
        assert_eq!(counting(368).p99_interval.map(|[_, high]| high), Some(368.0));
        assert!(
            counting(100_000)
                .p99_interval
                .is_some_and(|[low, high]| low < 99_000.0 && (99_000.0..99_100.0).contains(&high))
        );
    }
}
