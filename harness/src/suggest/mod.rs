//! Finds a policy by experiment: each candidate is written as a file, and workloads are run under it in arenas.
//!
//! A candidate is a policy and a set of `grant`s. `search` adds grants until the workloads pass, with `clues` from their
//! failures, then takes out each that is not needed. `tester` runs the workloads, and `text` writes a policy.

mod clues;
mod error;
mod grant;
mod progress;
mod search;
mod tester;
mod text;

pub use error::Error;
pub use grant::Grant;
use progress::Progress;
pub use search::{mend, tighten};
pub use tester::{PolicyTester, TierTemplate, Workload};
pub use text::Writer;
