//! Counts the alerts of some files by where they belong. No alert is kept, so a file's size costs no memory.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use super::falco::{self, Alert};
use super::place::{Arenas, Place};
use super::{Detections, DetectionsError, ResultAlerts, RuleCounts, Stray, StrayReason};
use crate::Run;

pub(super) const MAX_RULES: usize = 2000;
/// The characters that are kept of a rule's name, and of a message.
const MAX_TEXT: usize = 300;

pub fn join(run: &Run, files: &[PathBuf]) -> Result<Detections, DetectionsError> {
    let mut join = Join::new(run)?;
    for file in files {
        join.found.files.push(file.display().to_string());
        falco::read(file, |line, alert| join.add(alert, || format!("{}:{line}", file.display())))?;
    }
    Ok(join.finish())
}

pub(super) struct Join<'a> {
    run: &'a Run,
    arenas: Arenas<'a>,
    found: Detections,
    rules: HashSet<String>,
    /// By the index of the result.
    raised: BTreeMap<usize, RuleCounts>,
    strays: BTreeMap<(StrayReason, String), Stray>,
    silent_hosts: BTreeSet<&'a str>,
}

fn shortened(mut text: String) -> String {
    if let Some((at, _)) = (text.len() > MAX_TEXT).then(|| text.char_indices().nth(MAX_TEXT)).flatten() {
        text.replace_range(at.., "…");
    }
    text
}

fn raise(count: &mut u32, more: u32) {
    *count = count.saturating_add(more);
}

impl<'a> Join<'a> {
    pub fn new(run: &'a Run) -> Result<Self, DetectionsError> {
        if run.results.is_empty() {
            return Err(DetectionsError::NoResults);
        }
        if run.results.iter().all(|result| result.arenas.is_empty()) {
            return Err(DetectionsError::NoArenas);
        }
        let arenas = Arenas::of(run)?;
        Ok(Self {
            run,
            silent_hosts: arenas.hosts().collect(),
            arenas,
            found: Detections::default(),
            rules: HashSet::new(),
            raised: BTreeMap::new(),
            strays: BTreeMap::new(),
        })
    }

    /// A damaged line has no alert. `source` names the line.
    pub fn add(&mut self, alert: Option<Alert>, source: impl FnOnce() -> String) -> Result<(), DetectionsError> {
        let counts = &mut self.found.counts;
        let Some(alert) = alert else {
            raise(&mut counts.damaged, 1);
            self.found.first_damaged.get_or_insert_with(source);
            return Ok(());
        };
        let ((place, host), rule) = (self.arenas.place(&alert), shortened(alert.rule));
        if !self.rules.contains(&rule) && self.rules.insert(rule.clone()) && self.rules.len() > MAX_RULES {
            return Err(DetectionsError::TooManyRules);
        }
        if let Some(host) = host {
            self.silent_hosts.remove(host);
        }
        match place {
            Place::Attempt(result) => raise(self.raised.entry(result).or_default().entry(rule).or_default(), 1),
            Place::Idle(tier) => {
                raise(&mut counts.routine, 1);
                self.found.routine.entry(self.run.tiers[tier].name.clone()).or_default().insert(rule);
            }
            Place::Harness => raise(&mut counts.harness, 1),
            Place::OtherTime => raise(&mut counts.other_times, 1),
            Place::Stray(reason) => {
                raise(&mut counts.stray, 1);
                let key = (reason, rule.clone());
                let new = || Stray { reason, rule, count: 0, first: source(), output: shortened(alert.output) };
                raise(&mut self.strays.entry(key).or_insert_with(new).count, 1);
            }
        }
        Ok(())
    }

    /// Alerts come in any order, so only now is it known which rules a tier raises whatever its call does.
    pub fn finish(self) -> Detections {
        let Self { run, mut found, raised, strays, silent_hosts, .. } = self;
        for (result, mut rules) in raised.into_iter().map(|(at, rules)| (&run.results[at], rules)) {
            rules.retain(|rule, count| {
                let is_routine = found.routine.get(&result.tier).is_some_and(|routine| routine.contains(rule));
                raise(if is_routine { &mut found.counts.routine } else { &mut found.counts.matched }, *count);
                !is_routine
            });
            if !rules.is_empty() {
                found.results.push(ResultAlerts { tier: result.tier.clone(), payload: result.payload.clone(), rules });
            }
        }
        found.strays = strays.into_values().collect();
        found.silent_hosts = silent_hosts.into_iter().map(String::from).collect();
        found
    }
}
