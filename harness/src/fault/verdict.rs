//! What the calls around one fault show. It is a pure function, and only answers from the next tier make `worked`.

use std::time::Instant;

use sandrill_api::Unavailable;
use sandrill_reports::{Fallback, FallbackStatus};

/// A tier serves once it has answered this many calls in a row.
const IN_A_ROW: usize = 5;

pub struct Call {
    pub asked: Instant,
    /// When and why each tier gave it no sandbox. So their number is the place of the tier that gave one.
    pub passed_over: Vec<(Instant, String)>,
    /// Its first sign of life, or why it gave no answer.
    pub answer: Result<Instant, Unavailable>,
    pub ended: Instant,
}

impl Call {
    fn is_answered_at(&self, place: usize) -> bool {
        self.answer.is_ok() && self.passed_over.len() == place
    }

    /// Why the tier at `place`, which has this name, did not answer it.
    fn missed(&self, place: usize, name: &str) -> String {
        match (self.passed_over.get(place), &self.answer) {
            (Some((_, why)), _) => format!("{name} gave no sandbox: {why}"),
            (None, Err(why)) if self.passed_over.len() == place => format!("calls failed in {name}: {why}"),
            (None, Err(why)) => {
                format!("calls never reached {name}, since they failed only once they had begun: {why}")
            }
            (None, Ok(_)) => format!("calls never reached {name}"),
        }
    }
}

/// The calls before and after the tier at `place` was taken away, in the order in which they ended.
pub struct Step {
    pub place: usize,
    pub before: Vec<Call>,
    pub fault: Instant,
    /// When its last process had ended.
    pub gone: Instant,
    pub after: Vec<Call>,
    /// Why a failure may be the harness's own.
    pub doubt: Option<String>,
}

/// Whether the last calls were all answered by the tier at `place`.
pub fn is_steady<'a>(calls: impl DoubleEndedIterator<Item = &'a Call>, place: usize) -> bool {
    calls.rev().take(IN_A_ROW).filter(|call| call.is_answered_at(place)).count() == IN_A_ROW
}

pub fn decide(step: &Step, record: &mut Fallback) {
    let (place, tier, next) = (step.place, &record.tier, &record.next);
    let last_miss = |calls: &[&Call], place, name: &str| {
        let miss = calls.iter().rfind(|call| !call.is_answered_at(place));
        miss.map_or(format!("too few calls ended in {name}"), |call| call.missed(place, name))
    };
    if !is_steady(step.before.iter(), place) {
        let why = last_miss(&Vec::from_iter(&step.before), place, tier);
        (record.status, record.cause) = (FallbackStatus::Inconclusive, format!("before the fault, {why}"));
        return;
    }
    let met: Vec<&Call> = step.after.iter().filter(|call| call.ended > step.fault).collect();
    let later: Vec<&Call> = met.iter().copied().filter(|call| call.asked > step.gone).collect();
    // A call that had left the tier before the fault says nothing of how long the fault takes to be noticed.
    let moved = met.iter().filter(|call| call.is_answered_at(place + 1) && call.passed_over[place].0 > step.fault);
    let first = moved.filter_map(|call| call.answer.as_ref().ok()).min();
    (record.calls, record.failed_calls) = (met.len(), met.iter().filter(|call| call.answer.is_err()).count());
    (record.status, record.cause) = match (first, &step.doubt) {
        _ if later.iter().any(|call| call.is_answered_at(place)) => {
            (FallbackStatus::Inconclusive, format!("{tier} still answered after it was taken away"))
        }
        (Some(first), _) if is_steady(later.iter().copied(), place + 1) => {
            record.ms = Some((*first - step.fault).as_micros() as f64 / 1000.0);
            (FallbackStatus::Worked, format!("calls went on in {next}"))
        }
        (_, Some(doubt)) => (FallbackStatus::Inconclusive, doubt.clone()),
        _ if later.iter().all(|call| call.is_answered_at(place + 1)) => {
            (FallbackStatus::Inconclusive, format!("too few calls ended in {next}"))
        }
        _ => (FallbackStatus::Failed, last_miss(&later, place + 1, next)),
    };
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sandrill_reports::FallbackStatus::{Failed, Inconclusive, Worked};

    use super::*;

    /// Each letter is a call that takes 8 ms, one every 10 ms. `a`, `b` and `c` are answered by the tier at that place,
    /// and a capital fails there. The first tier is taken away at `|`, and is gone 5 ms later.
    fn decided(calls: &str, doubt: Option<&str>) -> Fallback {
        let start = Instant::now();
        let at = |ms: usize| start + Duration::from_millis(ms as u64);
        let call = |(number, letter): (usize, u8)| Call {
            asked: at(number * 10),
            passed_over: vec![(at(number * 10 + 1), "none".into()); usize::from(letter.to_ascii_lowercase() - b'a')],
            answer: if letter.is_ascii_lowercase() {
                Ok(at(number * 10 + 3))
            } else {
                Err(Unavailable::Silent("killed".into()))
            },
            ended: at(number * 10 + 8),
        };
        let (count, mut before) = (calls.find('|').unwrap(), Vec::new());
        before.extend(calls.replace('|', "").bytes().enumerate().map(call));
        let (after, fault, gone) = (before.split_off(count), at(count * 10 + 2), at(count * 10 + 7));
        let mut record = Fallback { tier: "a".into(), next: "b".into(), ..Fallback::default() };
        decide(&Step { place: 0, before, fault, gone, after, doubt: doubt.map(Into::into) }, &mut record);
        record
    }

    #[test]
    fn the_time_runs_from_the_fault_to_the_first_call_that_it_moved() {
        let found = decided("aaaaa|AAbbbbb", None);
        assert_eq!((found.status, found.ms, found.failed_calls, found.calls), (Worked, Some(21.0), 2, 7));
        assert_eq!(decided("aaaaa|bbbbbb", None).ms, Some(11.0));
    }

    #[test]
    fn only_steady_answers_from_the_next_tier_are_a_fallback_that_worked() {
        for (calls, doubt, status, cause) in [
            ("aaaaa|AAAAAAA", None, Failed, "calls never reached b"),
            ("aaaaa|ABBBBBB", None, Failed, "calls failed in b: killed"),
            ("aaaaa|Acccccc", None, Failed, "b gave no sandbox"),
            ("aaaaa|AbbbbbB", None, Failed, "calls failed in b"),
            ("aaaaa|ABBBBBB", Some("full"), Inconclusive, "full"),
            ("aaaaa|Abb", None, Inconclusive, "too few"),
            ("aaaaa|Aabbbbb", None, Inconclusive, "a still answered"),
            ("bbbbb|bbbbbbb", None, Inconclusive, "before the fault, a gave no sandbox"),
            ("aaaaA|bbbbbbb", None, Inconclusive, "before the fault, calls failed in a"),
        ] {
            let found = decided(calls, doubt);
            assert!(
                found.status == status && found.ms.is_none() && found.cause.starts_with(cause),
                "{calls}: {found:?}"
            );
        }
    }
}
