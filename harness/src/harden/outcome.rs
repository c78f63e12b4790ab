//! What a search has found.

use sandrill_formats::remedy::{Need, Remedy};

use super::plan::Candidate;

pub struct Hardened {
    pub candidate: Candidate,
    pub kept: Vec<Change>,
    pub offers: Vec<Offer>,
}

/// An edit, and what was seen of it. Each list holds ids.
pub struct Change {
    pub need: Need,
    pub remedy: Remedy,
    /// The findings that asked for it, and are gone.
    pub removed: Vec<String>,
    /// Those that could no longer be measured.
    pub unproven: Vec<String>,
    /// The workloads that another edit would break without it.
    pub keeps_working: Vec<String>,
    /// The exposures that it brings, which are fewer than those it removes.
    pub opens: Vec<String>,
}

/// An edit that is not made, since it has a cost.
pub struct Offer {
    pub change: Change,
    /// What it breaks or opens, each with its cause.
    pub costs: Vec<(String, String)>,
    /// The hardened settings with it.
    pub candidate: Option<Candidate>,
}
