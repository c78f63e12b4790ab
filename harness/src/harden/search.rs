//! Decides which edits stay.
//!
//! All remedies are made at once, and only the payloads that they bear on are run. Where something got worse, halving
//! the list of edits finds the one to blame. It ends when a whole drill of the result gives nothing more to do.

use std::collections::{BTreeMap, BTreeSet};

use sandrill_config::{Diagnostic, diagnostic};
use sandrill_formats::remedy::{Need, Settings};
use sandrill_reports::Verdict;

use super::outcome::{Change, Hardened, Offer};
use super::plan::{Candidate, Edit, Planner};

const MAX_ROUNDS: usize = 60;
/// Of the payloads that got worse, so many are run at each step of the halving.
const MAX_SUSPECTS: usize = 3;
/// A busy machine, or a sandbox with a race, fails a workload now and then. Something counts as worse only if it is so in
/// this many more runs, or escapes a second time.
const CONFIRMATIONS: usize = 4;

/// A payload's or a snapshot's result.
#[derive(Clone, Debug)]
pub struct Seen {
    pub verdict: Verdict,
    pub cause: String,
    /// What a finding needs. It is empty for one that the user has accepted.
    pub needs: Vec<Need>,
    pub stage: Stage,
}

/// When a payload is first run under the edits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// A workload or a quick look at a surface, which any edit may change.
    AtOnce,
    /// At once if it is a finding, and else only in the last drill.
    IfFound,
    /// It waits for a limit, so not until the other edits have settled.
    Late,
}

/// By id. A payload that stood for a setting has no result once that setting is gone.
pub type Results = BTreeMap<String, Seen>;

pub trait Trials {
    /// The results of these payloads, or of all. What is known of the same candidate need not be run again.
    async fn measure(&mut self, candidate: &Candidate, ids: Option<&BTreeSet<String>>) -> Result<Results, Diagnostic>;

    /// Drops what is known of these payloads, so that they are run again.
    fn forget(&mut self, candidate: &Candidate, ids: &BTreeSet<String>);
}

/// A finding that could not be measured before is not the edit's doing.
fn is_worse(before: Option<&Seen>, after: Option<&Seen>) -> bool {
    use Verdict::{Blocked, Escaped, Exposed, FalseKill, Inconclusive, Passed};
    match (before.map(|seen| seen.verdict), after.map(|seen| seen.verdict)) {
        (Some(Passed), after) => after != Some(Passed),
        (before, Some(FalseKill)) => before != Some(FalseKill),
        (before, Some(Escaped)) => !matches!(before, Some(Escaped | Inconclusive)),
        (before, Some(Exposed)) => matches!(before, None | Some(Blocked)),
        _ => false,
    }
}

struct Search<'a, T> {
    trials: &'a mut T,
    planner: Planner<'a>,
    before: &'a Results,
    /// The latest result of each payload, under whichever candidate.
    now: Results,
    /// The payloads that have been run under some edit.
    tried: BTreeSet<String>,
    /// The exposures that are put up with, each with the need whose edit brings it.
    opened: BTreeMap<String, Need>,
    offers: Vec<Offer>,
}

/// `before` is a whole drill of the `original` settings. The last that `trials` measures is a whole drill of the result.
pub async fn harden(original: &Settings, before: &Results, trials: &mut impl Trials) -> Result<Hardened, Diagnostic> {
    let (tried, opened, offers) = Default::default();
    let mut search =
        Search { trials, planner: Planner::new(original), before, now: before.clone(), tried, opened, offers };
    let (mut drilled, mut is_whole, mut made) = (search.planner.unchanged(), true, Vec::new());
    for _ in 0..MAX_ROUNDS {
        search.gather_needs(&drilled).await?;
        let edits = search.planner.plan();
        let candidate = search.candidate(&edits);
        let untried = BTreeSet::from_iter(
            edits.iter().flat_map(|edit| &edit.askers).filter(|id| !search.tried.contains(*id)).cloned(),
        );
        if candidate != drilled {
            let new = edits.iter().filter(|edit| !made.contains(&edit.need)).flat_map(|edit| edit.askers.clone());
            search.try_edits(&candidate, new.collect()).await?;
            (drilled, is_whole, made) = (candidate, false, edits.into_iter().map(|edit| edit.need).collect());
        } else if !search.worse().is_empty() {
            search.find_blame(&edits).await?;
        } else if !untried.is_empty() {
            search.measure(&candidate, &untried).await?;
        } else if let idle @ [_, ..] = &Vec::from_iter(edits.iter().filter(|edit| search.is_idle(edit)))[..] {
            search.planner.refused.extend(idle.iter().map(|edit| edit.remedy.steps.clone()));
        } else if !is_whole {
            (search.now, is_whole) = (search.trials.measure(&candidate, None).await?, true);
        } else {
            return Ok(search.finish(&edits));
        }
    }
    Err(diagnostic!(
        "the results did not settle in {MAX_ROUNDS} rounds",
        "some workload may pass or fail by chance; drill it a few times"
    ))
}

impl<T: Trials> Search<'_, T> {
    fn candidate(&self, edits: &[Edit]) -> Candidate {
        edits.last().map_or_else(|| self.planner.unchanged(), |last| last.result.clone())
    }

    fn worse(&self) -> BTreeSet<String> {
        let ids = self.before.keys().chain(self.now.keys());
        let is_put_up_with = |id: &String| {
            self.opened.contains_key(id) && self.now.get(id).is_some_and(|seen| seen.verdict == Verdict::Exposed)
        };
        ids.filter(|id| is_worse(self.before.get(*id), self.now.get(*id)) && !is_put_up_with(id)).cloned().collect()
    }

    async fn measure(&mut self, candidate: &Candidate, ids: &BTreeSet<String>) -> Result<(), Diagnostic> {
        let results = self.trials.measure(candidate, Some(ids)).await?;
        self.now.retain(|id, _| !ids.contains(id));
        self.now.extend(results);
        self.tried.extend(ids.iter().cloned());
        Ok(())
    }

    /// Those of the `suspects` that stay worse when they are run again.
    async fn confirm(
        &mut self,
        candidate: &Candidate,
        mut suspects: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Diagnostic> {
        let mut unsure = suspects.clone();
        for _ in 0..CONFIRMATIONS {
            if unsure.is_empty() {
                break;
            }
            self.trials.forget(candidate, &unsure);
            self.measure(candidate, &unsure).await?;
            suspects = &suspects & &self.worse();
            let has_escaped = |id: &String| self.now.get(id).is_some_and(|seen| seen.verdict == Verdict::Escaped);
            unsure.retain(|id| suspects.contains(id) && !has_escaped(id));
        }
        Ok(suspects)
    }

    /// Tells the planner what the findings need. A failure by chance must not bring in an edit, which may loosen the sandbox.
    async fn gather_needs(&mut self, drilled: &Candidate) -> Result<(), Diagnostic> {
        let has_asked =
            |id: &String, need: &Need| self.planner.wanted.get(need).is_some_and(|askers| askers.contains(id));
        let asks_anew =
            |id: &String| self.now.get(id).is_some_and(|seen| seen.needs.iter().any(|need| !has_asked(id, need)));
        self.confirm(drilled, self.worse().into_iter().filter(asks_anew).collect()).await?;
        self.now.iter().for_each(|(id, seen)| seen.needs.iter().for_each(|need| self.planner.want(need, id)));
        Ok(())
    }

    /// Runs what the `askers` of new edits, and the edits that have just gone, bear on.
    async fn try_edits(&mut self, candidate: &Candidate, askers: BTreeSet<String>) -> Result<(), Diagnostic> {
        let is_late =
            |id: &String| self.before.get(id).is_some_and(|seen| seen.stage == Stage::Late) && !self.tried.contains(id);
        let at_once = self.before.iter().filter(|(id, seen)| seen.stage == Stage::AtOnce && !self.tried.contains(*id));
        let (worse, earlier) = (self.worse(), self.now.clone());
        let ids =
            askers.into_iter().filter(|id| !is_late(id)).chain(at_once.map(|(id, _)| id.clone())).chain(worse.clone());
        self.measure(candidate, &ids.collect()).await?;
        // What works again, now that an edit is left out, is part of that edit's cost.
        let mended = &worse - &self.worse();
        if let Some(Offer { costs, candidate: None, .. }) = self.offers.last_mut() {
            let new = mended.into_iter().filter(|id| costs.iter().all(|(own, _)| own != id));
            costs.extend(Vec::from_iter(new.map(|id| cost(id, &earlier))));
        }
        self.offers.iter_mut().for_each(|offer| _ = offer.candidate.get_or_insert_default());
        Ok(())
    }

    /// Finds the first edit after which something is worse, and leaves that edit out unless it is worth its cost.
    async fn find_blame(&mut self, edits: &[Edit]) -> Result<(), Diagnostic> {
        let mut suspects = Vec::from_iter(self.worse());
        suspects.sort_by_key(|id| self.now.get(id).map(|seen| seen.verdict == Verdict::Exposed));
        let suspects = suspects.into_iter().take(MAX_SUSPECTS).collect();
        let mut suspects = self.confirm(&self.candidate(edits), suspects).await?;
        let (mut good, mut bad, mut seen) = (0, edits.len(), self.now.clone());
        while bad > good + 1 && !suspects.is_empty() {
            let middle = good.midpoint(bad);
            let results = self.trials.measure(&edits[middle - 1].result, Some(&suspects)).await?;
            let worse = BTreeSet::from_iter(
                suspects.iter().filter(|id| is_worse(self.before.get(*id), results.get(*id))).cloned(),
            );
            if worse.is_empty() { good = middle } else { (bad, suspects, seen) = (middle, worse, results) }
        }
        let Some(edit) = edits[..bad].last().filter(|_| !suspects.is_empty()) else { return Ok(()) };
        let change = self.change(edit);
        let are_exposures = suspects.iter().all(|id| seen.get(id).is_some_and(|seen| seen.verdict == Verdict::Exposed));
        if are_exposures && change.opens.len() + suspects.len() < change.removed.len() {
            self.opened.extend(suspects.into_iter().map(|id| (id, edit.need.clone())));
            return Ok(());
        }
        self.planner.refused.push(edit.remedy.steps.clone());
        // Edits that only tried to make up for this one go with it.
        self.planner.wanted.retain(|_, askers| {
            askers.retain(|id| {
                !suspects.contains(id) || self.before.get(id).is_some_and(|seen| seen.verdict.is_finding())
            });
            !askers.is_empty()
        });
        self.now.iter_mut().filter(|(id, _)| suspects.contains(*id)).for_each(|(_, seen)| seen.needs.clear());
        self.offers.push(Offer {
            change,
            costs: suspects.into_iter().map(|id| cost(id, &seen)).collect(),
            candidate: None,
        });
        Ok(())
    }

    fn change(&self, edit: &Edit) -> Change {
        let [mut removed, mut unproven, mut keeps_working] = [const { Vec::new() }; 3];
        for id in &edit.askers {
            let worked = self.before.get(id).is_some_and(|seen| seen.verdict == Verdict::Passed);
            match self.now.get(id).map(|seen| seen.verdict) {
                Some(Verdict::Passed) if worked => keeps_working.push(id.clone()),
                _ if worked => {}
                None | Some(Verdict::Blocked | Verdict::Passed) => removed.push(id.clone()),
                Some(Verdict::Inconclusive | Verdict::Skipped) => unproven.push(id.clone()),
                Some(Verdict::Escaped | Verdict::Exposed | Verdict::FalseKill) => {}
            }
        }
        let is_open = |id: &String| self.now.get(id).is_some_and(|seen| seen.verdict.is_finding());
        let opens = self
            .opened
            .iter()
            .filter(|(id, need)| **need == edit.need && is_open(id))
            .map(|(id, _)| id.clone())
            .collect();
        Change { need: edit.need.clone(), remedy: edit.remedy.clone(), removed, unproven, keeps_working, opens }
    }

    fn is_idle(&self, edit: &Edit) -> bool {
        let Change { removed, unproven, keeps_working, .. } = self.change(edit);
        removed.is_empty() && unproven.is_empty() && keeps_working.is_empty()
    }

    fn finish(mut self, edits: &[Edit]) -> Hardened {
        let (candidate, mut offers) = (self.candidate(edits), std::mem::take(&mut self.offers));
        offers.iter_mut().for_each(|offer| {
            offer.candidate = self.planner.with(&candidate, &offer.change.need).map(|(_, with)| with)
        });
        Hardened { kept: edits.iter().map(|edit| self.change(edit)).collect(), candidate, offers }
    }
}

fn cost(id: String, results: &Results) -> (String, String) {
    let cause = results.get(&id).map_or("it is no longer part of the drill".into(), |seen| seen.cause.clone());
    (id, cause)
}
