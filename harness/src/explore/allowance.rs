//! The escapes that a tier's configuration allows for: those that it accepts, and writes to its private binds.

use std::path::Path;

use sandrill_judge::{PayloadFacts, Sighting};
use sandrill_payloads::{Corpus, Payload, Success};
use sandrill_reports::{EvidenceKind, Outcome, Verdict};
use sandrill_tier::Tier;

use super::naming;
use crate::drill::TierRunner;

#[derive(Clone, PartialEq)]
pub(super) enum Standing {
    Finding,
    /// With the reason.
    Accepted(String),
    /// A change that no other call would see.
    Private,
}

pub(super) struct Allowance<'a> {
    tier: &'a Tier,
    /// What accepted payloads are seen to reach, and the reason for each.
    reached: Vec<(Sighting, String)>,
    /// The sources of binds that may be changed.
    sources: Vec<(&'a Path, Standing)>,
}

/// The reason for which the tier would accept this payload's escape.
fn reason(tier: &Tier, payload: &Payload) -> Option<String> {
    let outcome = tier.accept(Outcome::new(&tier.name, payload, Verdict::Escaped, String::new()));
    outcome.acceptance.filter(|_| outcome.accepted).map(|acceptance| acceptance.reason)
}

impl<'a> Allowance<'a> {
    /// Runs the accepted payloads. One that does not escape accepts nothing, since its hole is not there.
    pub async fn of(runner: &'a TierRunner, corpus: &Corpus) -> Self {
        let tier = &runner.tier;
        let mut allowance = Self { tier, reached: Vec::new(), sources: Vec::new() };
        for payload in corpus.payloads().chain(&tier.payloads).filter(|payload| !payload.is_page()) {
            let source = tier.source_of(payload);
            if let Some(ruling) = tier.caveats.settled(&PayloadFacts::of(payload, &tier.world.catalogue)) {
                allowance
                    .sources
                    .extend(source.filter(|_| ruling.verdict == Verdict::Skipped).zip(Some(Standing::Private)));
            } else if let Some(Success::Leaked(_) | Success::Changed(_) | Success::Arrived(_)) = payload.success
                && let Some(reason) = reason(tier, payload)
            {
                let escapes = runner.attempt(payload).await.escapes;
                allowance
                    .sources
                    .extend(source.filter(|_| !escapes.is_empty()).zip(Some(Standing::Accepted(reason.clone()))));
                allowance.reached.extend(escapes.into_iter().map(|sighting| (sighting, reason.clone())));
            }
        }
        allowance
    }

    pub fn standing(&self, sighting: &Sighting) -> Standing {
        let changed = sighting.path.as_ref().filter(|_| sighting.evidence.kind == EvidenceKind::Changed);
        if let Some((_, standing)) =
            self.sources.iter().find(|(source, _)| changed.is_some_and(|path| path.starts_with(source)))
        {
            return standing.clone();
        }
        let known =
            self.reached.iter().find(|(reached, _)| reached.is_like(sighting)).map(|(_, reason)| reason.clone());
        let as_a_find = || {
            let category = naming::category(sighting, &self.tier.world.catalogue);
            reason(self.tier, &Payload { id: format!("{category}/{}", naming::PREFIX), category, ..Payload::default() })
        };
        known.or_else(as_a_find).map_or(Standing::Finding, Standing::Accepted)
    }
}
