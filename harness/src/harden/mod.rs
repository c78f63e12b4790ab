//! Finds the edits to a tier's own settings that remove findings and break no work.
//!
//! `plan` makes the remedies in a copy of the settings, and `search` has each such candidate drilled and decides which
//! edits stay. `outcome` says what came of it. The command line supplies the drills.

mod outcome;
mod plan;
mod search;
#[cfg(test)]
mod tests;

pub use outcome::{Change, Hardened, Offer};
pub use plan::Candidate;
pub use search::{Results, Seen, Stage, Trials, harden};
