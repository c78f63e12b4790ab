//! What a team says of its own assets, commands and network rules, and the decoys and payloads that are made from it.

mod accept;
mod allow;
mod asset;
mod endpoints;
mod paths;
mod rules;
mod workload;

use std::sync::Arc;

pub use accept::Accept;
pub use asset::Asset;
pub(super) use rules::{HostRule, Stance};
use sandrill_config::{Document, Problem};
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::Decoy;
pub use workload::Workload;
#[cfg(feature = "serve")]
pub use workload::literal;

use super::{ConfigFile, MADE_FOR_A_TIER, Tier, TierSpec};

/// An arena passes its listeners out in one message, and its decoys' stamps are numbered.
const MAX_LISTENERS: usize = 48;
const MAX_ASSETS: usize = 100;

#[derive(Default)]
pub(super) struct Own {
    accept: Vec<Accept>,
    today: String,
    stand_ins: endpoints::StandIns,
    /// Whether a command's own rules about hosts have been given the stand-ins.
    maps_its_rules: bool,
}

/// The two lists at the top of the file, which are for every tier.
#[derive(Default)]
pub struct Lists(Vec<Asset>, Vec<Workload>);

impl From<&ConfigFile> for Lists {
    fn from(file: &ConfigFile) -> Self {
        Self(file.out_of_reach.clone(), file.must_work.clone())
    }
}

impl Lists {
    pub fn add_to(&self, spec: &mut TierSpec) {
        spec.out_of_reach.splice(..0, self.0.iter().cloned());
        spec.must_work.splice(..0, self.1.iter().cloned());
    }
}

/// Where an entry was written, for faults that show only once there is a tier.
#[derive(Clone, Debug, Default)]
struct Origin(Option<Problem>);

impl Origin {
    fn problem(&self, message: String) -> Problem {
        Problem { message, ..self.0.clone().unwrap_or_else(|| Problem::new(super::CONFIG_NAME, "")) }
    }
}

/// Tells each entry its line.
pub(super) fn locate(file: &mut ConfigFile, document: &Document) -> Result<(), Problem> {
    let origin = |above: &[&str], key: &str, index: usize| {
        Origin(Some(document.problem(&[above, &[key, &index.to_string()]].concat(), "")))
    };
    let lists = |above: &[&str], assets: &mut [Asset], workloads: &mut [Workload]| {
        assets.iter_mut().enumerate().for_each(|(index, asset)| asset.origin = origin(above, "out_of_reach", index));
        workloads.iter_mut().enumerate().for_each(|(index, work)| work.origin = origin(above, "must_work", index));
    };
    lists(&[], &mut file.out_of_reach, &mut file.must_work);
    let mut names = std::collections::BTreeSet::new();
    for (name, spec) in &mut file.tiers {
        // Tiers are found in any letter case, so the second would never be drilled.
        if !names.insert(name.to_ascii_lowercase()) {
            return Err(document.problem(&["tiers", name], &format!("`{name}` is given twice\nrename one of them")));
        }
        lists(&["tiers", name], &mut spec.out_of_reach, &mut spec.must_work);
        for (index, accept) in spec.accept.iter_mut().enumerate() {
            let (index, patterns) = (index.to_string(), accept.payloads.iter_mut().enumerate());
            patterns
                .for_each(|(at, pattern)| pattern.origin = origin(&["tiers", name, "accept", &index], "payloads", at));
        }
    }
    Ok(())
}

impl Tier {
    /// Comes after all that is exposed, so that a decoy takes the place of a real file and not the other way round.
    pub(super) fn add_own(&mut self, spec: &TierSpec) -> Result<(), Problem> {
        self.guard_endpoints(&spec.out_of_reach)?;
        self.guard_paths(&spec.out_of_reach)?;
        for workload in &spec.must_work {
            self.add_workload(workload).map_err(|message| workload.origin.problem(message))?;
        }
        self.add_accept(&spec.accept);
        Ok(())
    }

    fn plant(&mut self, name: &str, decoy: Decoy) {
        Arc::make_mut(&mut self.world.catalogue).decoys.insert(name.into(), decoy);
    }

    fn note(&mut self, note: String) {
        if !self.record.notes.contains(&note) {
            self.record.notes.push(note);
        }
    }

    /// Adds the payload that a template gives once each `%KEY%` is filled in. A user's text must come `quoted`.
    fn make(&mut self, template: &str, values: &[(&str, &str)]) -> Result<(), String> {
        let helpers = include_str!("templates/ask.py").trim_end().replace('\n', "\n  ");
        let value = |key: &str| values.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
        let fill = |(index, piece)| match (index % 2, piece) {
            (0, _) => piece,
            (_, "HELPERS") => &*helpers,
            _ => value(piece).expect("each key of a template has a value"),
        };
        let text: String = template.split('%').enumerate().map(fill).collect();
        let read = Document::parse(MADE_FOR_A_TIER, text).and_then(|text| Payload::read(&text, &self.world.catalogue));
        let payload = read.map_err(|problem| problem.message)?;
        if self.payloads.iter().all(|other| other.id != payload.id) {
            self.payloads.push(payload);
        }
        Ok(())
    }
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
