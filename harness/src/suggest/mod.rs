//! Finds a policy by experiment: each candidate is written as a file, and workloads are run under it in arenas.
//!
//! A candidate is a policy and a set of `grant`s. `search` adds grants until the workloads pass, with `clues` from their
//! failures, then takes out each that is not needed. `lab` runs the workloads, and `text` writes a policy.

mod clues;
mod grant;
mod lab;
mod search;
mod text;

pub use grant::Grant;
pub use lab::{Lab, Recipe, Workload};
pub use search::{mend, tighten};
pub use text::Writer;
