//! The remedies that findings ask for, made one after another in a copy of the settings.

use std::collections::{BTreeMap, BTreeSet};

use sandrill_formats::remedy::{Need, Remedy, Settings};

/// Settings to drill.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidate {
    pub text: String,
    /// The new files that the text names.
    pub files: BTreeMap<&'static str, Vec<u8>>,
}

#[derive(Clone)]
pub(super) struct Edit {
    pub need: Need,
    /// As it reads against the user's own settings, if it applies to those by itself.
    pub remedy: Remedy,
    /// The payloads whose findings asked for it.
    pub askers: BTreeSet<String>,
    /// The settings with this edit and all before it.
    pub result: Candidate,
}

pub(super) struct Planner<'a> {
    pub original: &'a Settings,
    /// With the payloads that asked for each.
    pub wanted: BTreeMap<Need, BTreeSet<String>>,
    /// The steps of the edits that are not to be made.
    pub refused: Vec<Vec<String>>,
    alone: BTreeMap<Need, Remedy>,
}

fn is_an_edit(remedy: &Remedy) -> bool {
    !remedy.steps.is_empty() && !remedy.is_manual
}

impl<'a> Planner<'a> {
    pub fn new(original: &'a Settings) -> Self {
        Self { original, wanted: BTreeMap::new(), refused: Vec::new(), alone: BTreeMap::new() }
    }

    pub fn unchanged(&self) -> Candidate {
        Candidate { text: self.original.text.clone(), files: BTreeMap::new() }
    }

    pub fn want(&mut self, need: &Need, asker: &str) {
        self.wanted.entry(need.clone()).or_default().insert(asker.into());
        self.alone.entry(need.clone()).or_insert_with(|| self.original.remedy(need));
    }

    fn remedy(&self, before: &Candidate, need: &Need) -> Remedy {
        Settings { text: before.text.clone(), ..self.original.clone() }.remedy(need)
    }

    /// The candidate with the remedy for one more need.
    pub fn with(&self, before: &Candidate, need: &Need) -> Option<(Remedy, Candidate)> {
        let remedy = Some(self.remedy(before, need)).filter(is_an_edit)?;
        let files = before.files.clone().into_iter().chain(remedy.files.clone()).collect();
        Some((remedy.clone(), Candidate { text: remedy.text, files }))
    }

    pub fn plan(&self) -> Vec<Edit> {
        let mut edits: Vec<Edit> = Vec::new();
        for (need, askers) in self.wanted.iter().filter(|(need, _)| !self.refused.contains(&self.alone[need].steps)) {
            let (alone, before) =
                (&self.alone[need], edits.last().map_or_else(|| self.unchanged(), |last| last.result.clone()));
            let twin = edits.iter().position(|edit| is_an_edit(alone) && edit.remedy.steps == alone.steps);
            let owner = match twin.is_none().then(|| self.with(&before, need)).flatten() {
                Some((remedy, _)) if self.refused.contains(&remedy.steps) => None,
                Some((remedy, result)) => {
                    let remedy = if is_an_edit(alone) { alone.clone() } else { remedy };
                    edits.push(Edit { need: need.clone(), remedy, askers: BTreeSet::new(), result });
                    Some(edits.len() - 1)
                }
                // An earlier edit has done what it needs.
                None => twin.or_else(|| {
                    edits.iter().position(|edit| is_an_edit(alone) && self.remedy(&edit.result, need).steps.is_empty())
                }),
            };
            let Some(edit) = owner.map(|at| &mut edits[at]) else { continue };
            // Hiding a path may come to another need's edit, which that need names better.
            if twin.is_some() && matches!(edit.need, Need::Hide(_)) && *need == Need::OrdinaryUser {
                edit.need = need.clone();
            }
            edit.askers.extend(askers.iter().cloned());
        }
        edits
    }
}
