//! Times startup. Each round asks every lane, in an order of its own, for one sandbox or for a burst of them.
//!
//! A lane is one tier, cold or warm, in an arena that lasts for the whole bench. `start` is one sandbox's way.

mod lane;
mod start;

pub use lane::{Lane, Load};
use sandrill_payloads::{Category, Kind, Payload, Severity};
pub use start::{Supply, equip};

/// What every sandbox is given to do. The record has one result of it for each lane.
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

/// A sandbox that is ending slows the next one's start, so no lane may always follow the same other.
pub fn order(round: u32, lanes: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..lanes).collect();
    order.sort_by_cached_key(|lane| *blake3::hash(format!("{round} {lane}").as_bytes()).as_bytes());
    order
}
