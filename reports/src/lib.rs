//! The run record, and everything that is made from it alone.
//!
//! This crate is a part of the `sandrill` program and offers no Rust API to others. The record's fields are public.
#![doc(hidden)]

pub mod ablation;
mod arena;
mod bench;
mod brief;
mod count;
mod delivery;
pub mod detections;
mod entries;
mod explain;
mod fallback;
mod gate;
pub mod history;
mod index;
mod kernels;
mod layers;
mod mark;
mod merge;
mod overview;
mod page;
mod record;
mod remedy;
mod replay;
mod report;
mod reproduce;
mod sets;
mod shard;
mod stats;
mod store;
mod summary;
mod words;

pub use arena::{ArenaRecord, Hidden, Period};
pub use bench::Bench;
pub use brief::brief;
pub use explain::explain;
pub use fallback::{Fallback, FallbackStatus, Weaker};
pub use gate::{Baseline, Contradiction, Decision, Gate, Rules};
pub use kernels::VmArena;
pub use layers::RuleCount;
pub use merge::{MergeError, merge};
pub use page::{Page, plain_table};
pub use record::{
    AGENT_BACKEND, Acceptance, CorpusInfo, Counts, Host, Leak, LeakKind, Outcome, PayloadInfo, Run, SCHEMA, Standing,
    Tier,
};
pub use remedy::{Remedy, RemedyKind};
pub use replay::{Difference, Replay, ReplayStatus};
pub use report::{Format, ReportError, report};
pub use reproduce::withheld;
pub use sandrill_judge::{ArenaRole, Evidence, EvidenceKind, Stop, Verdict};
pub use sets::SetCounts;
pub use shard::Shard;
pub use stats::Startup;
pub use store::{Amendment, Store, StoreError, load, load_pictures};
pub use summary::summary;
pub use words::{corpus_size, counted};
