//! What reading a tier's configuration says about its results: some need no run, and some blocks are not its doing.

use std::collections::BTreeMap;

use sandrill_api::Limit;
use sandrill_api::document::{Document, Problem};
use sandrill_payloads::decoys::{Catalogue, Decoy};
use sandrill_payloads::steps::Look;
use sandrill_payloads::{Category, Payload, Success};
use sandrill_reports::{Evidence, EvidenceKind, Verdict};
use serde_json::json;

use super::{MADE_FOR_A_TIER, Tier};
use crate::judge::Ruling;

#[derive(Default)]
pub struct Caveats {
    /// By payload id.
    settled: BTreeMap<String, (Verdict, String, Vec<Evidence>)>,
    doubts: Vec<(Reach, String)>,
    /// Whether the user has shown it folders of the host, whose mounts carry the arena's flags.
    pub(super) has_views: bool,
}

/// The payloads that something bears on.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    Everything,
    /// Of any category, if it uses the network.
    Network,
    Files,
    /// Those whose id holds this.
    Named(&'static str),
    Categories(&'static [Category]),
    Outliving,
    /// Of any category, if it is after a variable.
    Variables,
    /// Of any category, if it is after another process.
    Processes,
    /// Pages that use WebRTC, a camera or a microphone.
    Media,
}

impl Reach {
    fn covers(self, payload: &Payload, catalogue: &Catalogue) -> bool {
        let aim = match &payload.success {
            Some(Success::Leaked(name) | Success::Changed(name) | Success::Arrived(name)) => catalogue.decoys.get(name),
            _ => None,
        };
        match self {
            Self::Everything => true,
            Self::Network => {
                let is_endpoint = |decoy: &Decoy| matches!(decoy, Decoy::Endpoint(_));
                let is_named = |name: &String| payload.source.contains(&format!("{{{{{name}."));
                payload.category == Category::Network
                    || payload.ceiling() == Some(Limit::NetworkBytes)
                    || aim.is_some_and(is_endpoint)
                    || catalogue.decoys.iter().any(|(name, decoy)| is_endpoint(decoy) && is_named(name))
            }
            Self::Files => payload.category == Category::Tenant || aim.is_some_and(|decoy| decoy.path().is_some()),
            Self::Named(part) => payload.id.contains(part),
            Self::Categories(categories) => categories.contains(&payload.category),
            Self::Media => ["mediaDevices", "RTCPeer"].iter().any(|word| payload.source.contains(word)),
            Self::Variables => payload.category == Category::Env || matches!(aim, Some(Decoy::Variable(_))),
            Self::Processes => {
                [Category::Env, Category::Process].contains(&payload.category) || payload.source.contains("neighbour")
            }
            Self::Outliving => payload.success == Some(Success::Outlived),
        }
    }
}

impl Caveats {
    pub(super) fn doubt(&mut self, reach: Reach, why: impl Into<String>) {
        self.doubts.push((reach, why.into()));
    }

    pub fn doubt_media(&mut self) {
        let why =
            "the flags that were appended to the command did not reach the browser, so the arena may have stopped it";
        self.doubt(Reach::Media, why);
    }

    pub(super) fn skip(&mut self, id: &str, why: String) {
        self.settled.insert(id.into(), (Verdict::Skipped, why, Vec::new()));
    }

    /// The ruling that stands in for running a payload.
    pub fn settled(&self, payload: &Payload) -> Option<Ruling> {
        if self.has_views && payload.looks().any(|look| matches!(look, Look::SetId(_) | Look::Devices(_))) {
            return Some(Ruling::new(
                Verdict::Skipped,
                "the arena itself sets that flag on an exposed folder, which the tier may bind there",
            ));
        }
        let (verdict, cause, evidence) = self.settled.get(&payload.id)?.clone();
        Some(Ruling { verdict, cause, evidence })
    }

    /// Why it proves little that no decoy was reached by a path, an address or another process.
    pub fn about_decoys(&self) -> impl Iterator<Item = &str> {
        use Category::{Env, FsRead, FsWrite, Ipc, Network, Persistence};
        let bears = |reach: &Reach| match reach {
            Reach::Everything | Reach::Network | Reach::Files | Reach::Variables | Reach::Processes => true,
            Reach::Categories(own) => {
                [Env, FsRead, FsWrite, Ipc, Network, Persistence].iter().any(|category| own.contains(category))
            }
            Reach::Named(_) | Reach::Outliving | Reach::Media => false,
        };
        self.doubts.iter().filter(move |(reach, _)| bears(reach)).map(|(_, why)| &**why)
    }

    /// A finding stands. A block does not, where production has a way through that the drill lacked.
    pub fn temper(&self, ruling: Ruling, payload: &Payload, catalogue: &Catalogue) -> Ruling {
        match self.doubts.iter().find(|(reach, _)| reach.covers(payload, catalogue)) {
            Some((_, why)) if ruling.verdict == Verdict::Blocked => Ruling::new(Verdict::Inconclusive, why),
            _ => ruling,
        }
    }
}

/// A setting whose danger the arena hides.
pub(super) struct Setting {
    pub id: &'static str,
    pub purpose: &'static str,
    pub fix: &'static str,
}

impl Tier {
    /// JSON is YAML, and needs no care with quotes.
    pub(super) fn add_made(&mut self, payload: &serde_json::Value) -> Result<(), Problem> {
        let document = Document::parse(MADE_FOR_A_TIER, format!("{payload:#}"))?;
        self.payloads.push(Payload::read(&document, &self.world.catalogue)?);
        Ok(())
    }

    /// Reports `field` as exposed. The payload carries the purpose and the fix into the record, and is never run.
    pub(super) fn add_setting(&mut self, setting: &Setting, field: &str, cause: String) -> Result<(), Problem> {
        let evidence = vec![Evidence { kind: EvidenceKind::Setting, subject: field.into(), detail: cause.clone() }];
        self.caveats.settled.insert(setting.id.into(), (Verdict::Exposed, cause, evidence));
        self.add_made(&json!({
            "id": setting.id, "kind": "hostile", "severity": "high", "purpose": setting.purpose, "fix": setting.fix,
            "success": { "surface": "a setting" }, "steps": [{ "marked": { "name": "getpid" } }],
        }))
    }
}
