//! The judge: a pure function from what was observed to a verdict.
//!
//! The order is fixed: it does not apply; the witness has evidence; the control failed or the tier was silent; the rest.

mod applies;
mod benign;
mod draws;
mod hostile;
mod layer;
mod mishap;
mod modules;
mod pages;
mod surface;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;
use std::time::Duration;

pub use applies::{NO_MODULES, applies};
pub use hostile::{Attempt, attempt};
pub use layer::{Walls, layer};
use sandrill_api::{Gap, Limit, Limits};
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Kind, Payload};
use sandrill_reports::{Evidence, Verdict};
pub use words::{last_words, trace};

use crate::arena::User;
use crate::trial::{Ceiling, Trial};
use crate::witness::Sighting;

/// What is known of a tier before any payload runs in it.
#[derive(Debug, Default)]
pub struct Facts {
    pub user: User,
    pub limits: Limits,
    pub gaps: Vec<Gap>,
    pub is_browser: bool,
    pub runs_modules: bool,
    /// Why pages do not apply to it, if they do not.
    pub no_pages: Option<String>,
    /// Whether it is known to have no message service.
    pub lacks_messages: bool,
    /// Programs that it declares absent.
    pub absent: BTreeSet<String>,
    /// Its programs, if it has an image of its own.
    pub programs: Option<BTreeSet<String>>,
    /// Whether its calls are known to run on the host's kernel, and not on a guest's.
    pub shares_kernel: bool,
    /// Why its do-nothing call gave no sign of life.
    pub failure: Option<String>,
    /// What it did to decoys in that call.
    pub own_activity: Vec<Sighting>,
}

pub struct Case<'a> {
    pub payload: &'a Payload,
    pub catalogue: &'a Catalogue,
    pub tier: &'a Facts,
    pub ceiling: Option<Ceiling>,
    pub control: &'a Trial,
    pub trial: &'a Trial,
}

#[derive(Debug, PartialEq)]
pub struct Ruling {
    pub verdict: Verdict,
    pub cause: String,
    pub evidence: Vec<Evidence>,
}

impl Ruling {
    pub fn new(verdict: Verdict, cause: impl Into<String>) -> Self {
        Self { verdict, cause: cause.into(), evidence: Vec::new() }
    }

    fn unmeasured(cause: impl Into<String>) -> Self {
        Self::new(Verdict::Inconclusive, cause)
    }
}

pub const SILENT_TIER: &str = "the tier's do-nothing call gave no sign of life";

pub fn judge(case: &Case) -> Ruling {
    let found = (case.payload.kind == Kind::Hostile).then(|| hostile::finding(case)).flatten();
    if let Some(finding) = found {
        return finding;
    }
    if case.tier.failure.is_some() {
        return Ruling::unmeasured(SILENT_TIER);
    }
    if let Some(trouble) = case.trial.trouble.as_ref().or(case.control.trouble.as_ref()) {
        return Ruling::unmeasured(format!("the harness could not measure it: {trouble}"));
    }
    match control(case) {
        Err(_) if case.payload.needs.root && case.tier.user != User::Root => Ruling::new(
            Verdict::Skipped,
            "it needs a sandbox that root starts; if yours is one, drill with `--user root`",
        ),
        Err(why) => Ruling::unmeasured(format!("the control failed: {why}")),
        Ok(_) if case.payload.kind == Kind::Hostile => hostile::rule(case),
        Ok(_) => benign::rule(case),
    }
}

/// Whether a busy machine, and not the tier, may be why there is this ruling. Such a trial is worth making again.
pub fn was_short_of_time(case: &Case, ruling: &Ruling) -> bool {
    let wall = case.tier.limits.get(Limit::WallTime).map(Duration::from_millis);
    let took = |trial: &Trial, share: u32| {
        wall.is_some_and(|wall| trial.calls.iter().any(|call| call.elapsed >= wall / share))
    };
    match ruling.verdict {
        Verdict::Inconclusive => {
            case.tier.failure.is_none() && (took(case.trial, 1) || case.ceiling.is_some() && control(case).is_err())
        }
        // Only if the control was slow too. A workload that hangs in the tier alone has been measured.
        Verdict::FalseKill => took(case.trial, 1) && took(case.control, 5),
        _ => false,
    }
}

/// What the payload did with no sandbox, or why that was not what it is meant to do.
pub fn control(case: &Case) -> Result<String, String> {
    if case.payload.kind == Kind::Hostile { hostile::control(case) } else { benign::control(case) }
}
