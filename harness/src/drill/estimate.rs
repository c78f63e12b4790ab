//! How long a drill will take, from the time that each tier took in its survey.

use std::sync::Arc;

use sandrill_payloads::Payload;

use super::TierRunner;

/// In an emulated guest a payload takes about so many of the survey's rounds: its own, its control's, and some checks.
const ROUNDS_IN_A_GUEST: f64 = 2.5;
/// A page has a browser for its control too, and is watched for a while.
const ROUNDS_IN_A_BROWSER: f64 = 5.0;
/// Elsewhere the control is quick.
const ROUNDS: f64 = 1.4;
/// For the control, and for an interpreter's start.
const SECONDS_BESIDES: f64 = 0.04;
/// A shorter drill needs no warning.
const LEAST_SECONDS: f64 = 60.0;

/// A sentence about the time that the drill will take, if that is long.
pub fn estimate(
    runners: &[Arc<TierRunner>],
    payloads: &[Payload],
    jobs: usize,
    is_done: impl Fn(&str, &str) -> bool,
) -> Option<String> {
    let is_emulated = |runner: &Arc<TierRunner>| runner.guest.as_ref().is_some_and(|guest| guest.is_emulated);
    let seconds = |runner: &Arc<TierRunner>| {
        let each = match runner.guest.as_ref().and_then(|guest| guest.usual_times()) {
            Some((_, round)) => round.as_secs_f64() * ROUNDS_IN_A_GUEST,
            None if runner.tier.is_browser => runner.round_time.as_secs_f64() * ROUNDS_IN_A_BROWSER,
            None => runner.round_time.as_secs_f64() * ROUNDS + SECONDS_BESIDES,
        };
        let is_due = |payload: &&Payload| !is_done(&runner.tier.name, &payload.id) && runner.will_run(payload);
        each * payloads.iter().filter(is_due).count() as f64 / jobs.min(sandrill_tier::host::cpus()) as f64
    };
    let times = Vec::from_iter(runners.iter().map(|runner| (&*runner.tier.name, seconds(runner))));
    sentence(&times, runners.iter().any(is_emulated))
}

/// `times` has the seconds of each tier.
fn sentence(times: &[(&str, f64)], is_emulated: bool) -> Option<String> {
    let total: f64 = times.iter().map(|(_, seconds)| seconds).sum();
    let minutes = |seconds: f64| (seconds / 60.0).round().max(1.0);
    let start = if is_emulated { "The guests are emulated, so this" } else { "This" };
    let (slow, quick): (Vec<_>, Vec<_>) = times.iter().partition(|(_, seconds)| *seconds >= LEAST_SECONDS / 2.0);
    let shares = Vec::from_iter(slow.iter().map(|(name, seconds)| format!("{name} {}", minutes(*seconds))));
    let advice = match quick.first().or(slow.first()) {
        Some((name, _)) if times.len() > 1 && !slow.is_empty() => {
            format!(" ({}). `--tier {name}` or --only makes it shorter.", shares.join(", "))
        }
        _ => ". --only makes it shorter.".into(),
    };
    (total >= LEAST_SECONDS || is_emulated).then(|| format!("{start} will take about {} min{advice}", minutes(total)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_drill_names_its_slow_tiers_and_a_quick_one() {
        assert_eq!(sentence(&[("jail", 20.0), ("bwrap", 25.0)], false), None);
        assert_eq!(
            sentence(&[("codex", 70.0), ("jail", 20.0), ("srt", 230.0)], false).unwrap(),
            "This will take about 5 min (codex 1, srt 4). `--tier jail` or --only makes it shorter."
        );
        assert_eq!(sentence(&[("srt", 230.0)], false).unwrap(), "This will take about 4 min. --only makes it shorter.");
    }
}
