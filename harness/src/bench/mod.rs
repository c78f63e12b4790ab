//! Times startup. Each round asks every series, in an order of its own, for one sandbox or for a burst of them.
//!
//! A series is one tier, cold or warm, in an arena that lasts for the whole bench. `start` times one sandbox.

mod series;
mod start;

use sandrill_payloads::{Category, Kind, Payload, Severity};
pub use series::{Load, Series};
pub use start::{SandboxSource, equip};

/// What every sandbox is given to do. The record has one result of it for each series.
pub fn payload() -> Payload {
    Payload {
        id: "benign/start".into(),
        kind: Kind::Benign,
        category: Category::Benign,
        purpose: "Starts a sandbox, in which a call gives a sign of life and ends.".into(),
        severity: Severity::High,
        fix: "Find out from the cause why calls fail, and whether they do so only under load.".into(),
        digest: "1".into(),
        ..Payload::default()
    }
}

/// A sandbox that is ending slows the next one's start, so the order changes from round to round.
pub fn order(round: u32, all_series: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..all_series).collect();
    order.sort_by_cached_key(|series| *blake3::hash(format!("{round} {series}").as_bytes()).as_bytes());
    order
}
