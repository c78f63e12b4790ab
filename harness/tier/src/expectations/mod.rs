//! What a team expects of a tier: `out_of_reach`, `must_work`, `accept` and its network rules. Decoys and payloads are
//! made from these.

mod accept;
mod allow;
mod asset;
mod endpoints;
mod error;
mod paths;
mod project;
mod rules;
mod workload;

use std::sync::Arc;

pub use accept::Accept;
pub(super) use allow::{stand_in_for, stand_in_under_real_names};
pub use asset::Asset;
use error::Error;
pub(super) use paths::{check_room, holds_something};
pub(super) use rules::{HostAction, HostRule, hide, protect, stand_in_for_rules};
use sandrill_config::{Diagnostic, Document, Problem};
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::Decoy;
pub use workload::{Workload, literal};

use super::{MADE_FOR_A_TIER, Tier, TierSpec};

/// An arena passes its listeners out in one message, and its decoys' stamps are numbered.
const MAX_LISTENERS: usize = 48;
const MAX_ASSETS: usize = 100;

#[derive(Default)]
pub(super) struct Expectations {
    accept: Vec<Accept>,
    today: String,
    stand_ins: endpoints::StandIns,
    /// Whether a command's own rules about hosts have been given the stand-ins.
    maps_its_rules: bool,
}

/// The two lists at the top of the file, which are for every tier.
#[derive(Default)]
pub struct Lists {
    pub(super) out_of_reach: Vec<Asset>,
    pub(super) must_work: Vec<Workload>,
}

impl Lists {
    pub fn add_to(&self, spec: &mut TierSpec) {
        spec.out_of_reach.splice(..0, self.out_of_reach.iter().cloned());
        spec.must_work.splice(..0, self.must_work.iter().cloned());
    }
}

/// Where an entry was written, for faults that show only once there is a tier.
#[derive(Clone, Debug, Default)]
pub(super) struct Origin(pub Option<Problem>);

impl Origin {
    fn problem(&self, message: impl std::fmt::Display) -> Problem {
        Problem {
            message: Diagnostic::of(message),
            ..self.0.clone().unwrap_or_else(|| Problem::new(super::CONFIG_NAME, Diagnostic::default()))
        }
    }
}

/// Adds the decoys and payloads. Call it after all is exposed,
/// so that a decoy takes the place of a real file and not the other way round.
pub(super) fn add(tier: &mut Tier, spec: &TierSpec) -> Result<(), Problem> {
    endpoints::guard_endpoints(tier, &spec.out_of_reach)?;
    paths::guard_paths(tier, &spec.out_of_reach)?;
    project::guard_secrets(tier)?;
    for workload in &spec.must_work {
        workload::add_workload(tier, workload).map_err(|error| workload.origin.problem(error))?;
    }
    tier.add_accept(&spec.accept);
    Ok(())
}

fn plant(tier: &mut Tier, name: &str, decoy: Decoy) {
    let catalogue = Arc::make_mut(&mut tier.world.catalogue);
    catalogue.on_demand.remove(name);
    catalogue.decoys.insert(name.into(), decoy);
}

/// Adds the payload that a template gives once each `%KEY%` is filled in. A user's text must come `quoted`.
fn add_from_template(tier: &mut Tier, template: &str, values: &[(&str, &str)]) -> Result<(), Error> {
    let helpers = include_str!("templates/ask.py").trim_end().replace('\n', "\n  ");
    let value = |key: &str| values.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
    let fill = |(index, piece)| match (index % 2, piece) {
        (0, _) => piece,
        (_, "HELPERS") => &*helpers,
        _ => value(piece).expect("each key of a template has a value"),
    };
    let text: String = template.split('%').enumerate().map(fill).collect();
    let read = Document::parse(MADE_FOR_A_TIER, text).and_then(|text| Payload::read(&text, &tier.world.catalogue));
    let payload = read.map_err(Error::InvalidPayload)?;
    if tier.payloads.iter().all(|other| other.id != payload.id) {
        tier.payloads.push(payload);
    }
    Ok(())
}

/// As a string of YAML or Python.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A part of an id. It depends on nothing but the text, so it is the same in every tier and after the list is edited.
fn slug(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let start: String = words.join("-").to_ascii_lowercase().chars().take(32).collect();
    format!("{}-{}", start.trim_end_matches('-'), &blake3::hash(text.as_bytes()).to_hex()[..6])
}
