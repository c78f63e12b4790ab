//! The remedies of a tier's findings, as its record has them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use sandrill_formats::remedy::{MountTable, Need, needs};
use sandrill_formats::secrets::without_secrets;
use sandrill_judge::{Cause, Judgement};
use sandrill_payloads::{Kind, Payload};
use sandrill_reports::{Remedy, RemedyKind};

use super::{OwnSettings, Tier};

#[derive(Default)]
pub(super) struct Remedies {
    mounts: OnceLock<MountTable>,
    written: Mutex<BTreeMap<Need, Remedy>>,
    /// By a payload's id.
    needs: Mutex<BTreeMap<String, Vec<Need>>>,
}

impl OwnSettings {
    /// How a record puts what an editor has written for a need.
    pub fn describe(&self, need: &Need, written: &sandrill_formats::remedy::Remedy) -> Remedy {
        let hide = |text: &String| without_secrets(std::slice::from_ref(text), false, |_| "…".into()).concat();
        let is_a_change = !written.steps.is_empty();
        Remedy {
            kind: if is_a_change { RemedyKind::Change } else { RemedyKind::None },
            aim: need.title(),
            steps: written.steps.iter().map(hide).collect(),
            remark: written.remark.trim().into(),
            file: self.file.as_ref().filter(|_| is_a_change).map(|file| file.display().to_string()),
            line: self.line.or(written.line).filter(|_| is_a_change),
            opener: written.opener.as_ref().map(hide),
        }
    }
}

impl Tier {
    /// What the last finding of this payload needed.
    pub fn needs_of(&self, payload: &str) -> Vec<Need> {
        self.remedies.needs.lock().unwrap_or_else(PoisonError::into_inner).get(payload).cloned().unwrap_or_default()
    }

    /// For a finding. There is at least one, if only to say that none is known.
    pub fn remedies(&self, judgement: &Judgement, payload: &Payload) -> Vec<Remedy> {
        let at_its_source =
            |path: std::path::PathBuf| {
                let source = self.as_written(&path).zip(self.own_settings.as_ref());
                source.map_or(path, |(written, own)| {
                    if written.is_absolute() { (own.settings.sources.in_arena)(&written) } else { written }
                })
            };
        let needs = needs(judgement, payload, &self.world.catalogue).into_iter().map(|need| match need {
            Need::Hide(path) => Need::Hide(at_its_source(path)),
            Need::ReadOnly(path) => Need::ReadOnly(at_its_source(path)),
            other => other,
        });
        let needs = needs.flat_map(|need| match &self.own_settings {
            Some(own) if own.settings.format.always_meets(&need) => Vec::new(),
            Some(own) => self.remedies.mounts.get_or_init(|| own.settings.mounts()).by_mount(need),
            None => vec![need],
        });
        let (needs, mut found) = (Vec::from_iter(BTreeSet::from_iter(needs)), Vec::<Remedy>::new());
        for remedy in needs.iter().filter_map(|need| self.remedy(need, payload)) {
            if found.iter().all(|own| !own.is_the_same_as(&remedy)) {
                found.push(remedy);
            }
        }
        self.remedies.needs.lock().unwrap_or_else(PoisonError::into_inner).insert(payload.id.clone(), needs);
        if found.iter().any(|remedy| remedy.kind == RemedyKind::Change) {
            found.retain(|remedy| remedy.kind == RemedyKind::Change);
        }
        if found.is_empty() {
            // A payload's own advice is about what it tests, and a workload may have failed for any other reason.
            found.push(match judgement.cause {
                Cause::Obstacle(_) => Remedy {
                    remark: format!("What the workload asks of any sandbox is this. {}", payload.fix),
                    ..Remedy::new(RemedyKind::None, "No remedy is known for this cause")
                },
                _ => Remedy::new(RemedyKind::Advice, &payload.fix),
            });
        }
        found
    }

    fn remedy(&self, need: &Need, payload: &Payload) -> Option<Remedy> {
        let Some(own) = &self.own_settings else {
            return (payload.kind == Kind::Benign).then(|| Remedy::new(RemedyKind::Advice, &need.title()));
        };
        let written = &mut *self.remedies.written.lock().unwrap_or_else(PoisonError::into_inner);
        Some(written.entry(need.clone()).or_insert_with(|| own.describe(need, &own.settings.remedy(need))).clone())
    }
}
