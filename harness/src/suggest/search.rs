//! Grows a set of grants until every workload passes, then prunes it until each grant is needed.

use sandrill_policy::Policy;

use super::clues::{Clues, refused_calls};
use super::tester::{Failed, PolicyTester};
use super::{Error, Grant};

/// Each round adds a grant, and a policy that kills tells of one call at a time.
const MAX_ROUNDS: usize = 400;

pub struct Found {
    pub policy: Policy,
    /// Each with the workload that fails without it.
    pub needed: Vec<(Grant, String)>,
    /// What was granted on a clue, and proved not to be needed.
    pub spared: Vec<Grant>,
    /// Whether each grant was seen to be needed. If the time ran out first, the workloads pass all the same.
    pub is_finished: bool,
}

struct Search<'a, 'b> {
    tester: &'a mut PolicyTester<'b>,
    floor: Policy,
    /// Each with the workload that is likeliest to need it.
    held: Vec<(Grant, usize)>,
    spared: Vec<Grant>,
}

/// The least that must be added to `given`. The error names a workload that nothing on offer mends.
pub async fn mend(tester: &mut PolicyTester<'_>, given: &Policy) -> Result<Found, Error> {
    let clues = Clues { given, default: Policy::default(), world: tester.world().clone() };
    let search = Search { tester, floor: given.clone(), held: Vec::new(), spared: Vec::new() };
    search.run(|failed, now| clues.from(failed, now).into()).await
}

/// The least that must be kept of the calls and paths of `given`, under which every workload passes.
pub async fn tighten(tester: &mut PolicyTester<'_>, given: &Policy) -> Result<Found, Error> {
    let (floor, all) = Grant::split(given);
    // A C library falls back to `exit`, but that ends one thread only, and the probe could never end.
    let is_exit = |grant: &Grant| matches!(grant, Grant::Call(call, _) if call.name() == "exit_group");
    let (exit, all): (Vec<_>, Vec<_>) = all.into_iter().partition(is_exit);
    let floor = Grant::all_in(&floor, &exit);
    let (calls, places): (Vec<_>, Vec<_>) = all.into_iter().partition(|grant| matches!(grant, Grant::Call(..)));
    let clues = |failed: &Failed, _: &Policy| {
        let refused: Vec<_> = refused_calls(failed).collect();
        let was_refused = |grant: &&Grant| matches!(grant, Grant::Call(call, _) if refused.contains(call));
        // A missing path causes no event, so all are offered.
        vec![places.iter().chain(calls.iter().filter(was_refused)).cloned().collect(), calls.clone()]
    };
    match (Search { tester, floor, held: Vec::new(), spared: Vec::new() }).run(clues).await {
        Err(Error::OutOfTime(_)) => {
            Ok(Found { policy: given.clone(), needed: Vec::new(), spared: Vec::new(), is_finished: false })
        }
        found => found,
    }
}

impl Search<'_, '_> {
    fn policy(&self, without: Option<usize>) -> Policy {
        let held = self.held.iter().enumerate().filter(|(at, _)| Some(*at) != without);
        Grant::all_in(&self.floor, held.map(|(_, (grant, _))| grant))
    }

    fn holds(&self, grant: &Grant) -> bool {
        self.held.iter().any(|(own, _)| own == grant)
    }

    /// `clues` gives sets of grants, of which the first that has a new one is taken.
    async fn run(mut self, clues: impl Fn(&Failed, &Policy) -> Vec<Vec<Grant>>) -> Result<Found, Error> {
        // A grant can take a workload that passed down another path, so the last pass is one that adds nothing.
        let (count, mut passed, mut workload, mut grown) = (self.tester.count(), 0, 0, 0);
        while passed < count {
            let before = self.held.len();
            self.grow(workload, &clues).await?;
            passed += 1;
            if self.held.len() > before {
                self.prune_new(workload, before).await?;
                (passed, grown) = (1, grown + 1);
            }
            if grown > 3 * count {
                return Err(Error::Unsteady(self.tester.name(workload)));
            }
            workload = (workload + 1) % count;
        }
        let is_finished = self.prune().await?;
        let (policy, mut spared) = (self.policy(None), std::mem::take(&mut self.spared));
        spared.retain(|grant| !self.holds(grant));
        let needed = self.held.into_iter().map(|(grant, workload)| (grant, self.tester.name(workload))).collect();
        Ok(Found { policy, needed, spared, is_finished })
    }

    async fn grow(
        &mut self,
        workload: usize,
        clues: &impl Fn(&Failed, &Policy) -> Vec<Vec<Grant>>,
    ) -> Result<(), Error> {
        let mut first_cause = None;
        for _ in 0..MAX_ROUNDS {
            let now = self.policy(None);
            let Some(failed) = self.tester.failure(&now, workload).await? else { return Ok(()) };
            if self.tester.progress.time_used() >= 1.0 {
                return Err(Error::OutOfTime(self.tester.name(workload)));
            }
            let mut offers = clues(&failed, &now);
            first_cause.get_or_insert(failed.cause);
            offers.iter_mut().for_each(|offer| offer.retain(|grant| !self.holds(grant)));
            let Some(offer) = offers.into_iter().find(|offer| !offer.is_empty()) else { break };
            self.held.extend(offer.into_iter().map(|grant| (grant, workload)));
        }
        Err(Error::NeverPasses { name: self.tester.name(workload), cause: first_cause.unwrap_or_default() })
    }

    /// The grants from `from` on are for this workload alone. The boldest came last, and is the first to go.
    async fn prune_new(&mut self, workload: usize, from: usize) -> Result<(), Error> {
        for at in (from..self.held.len()).rev() {
            // Until every workload passes there is no result to keep, so the later ones must have their time.
            if self.tester.progress.time_used() >= 0.5 {
                break;
            }
            if self.tester.failure(&self.policy(Some(at)), workload).await?.is_none() {
                self.spare(at);
            }
        }
        Ok(())
    }

    /// Ends after a pass in which each grant, left out alone, made a workload fail, or else at the time limit.
    async fn prune(&mut self) -> Result<bool, Error> {
        let mut before = usize::MAX;
        while std::mem::replace(&mut before, self.held.len()) > self.held.len() {
            for at in (0..self.held.len()).rev() {
                if self.tester.progress.time_used() >= 1.0 {
                    return Ok(false);
                }
                match self.first_to_fail(&self.policy(Some(at)), self.held[at].1).await? {
                    Some(workload) => self.held[at].1 = workload,
                    None => self.spare(at),
                }
            }
        }
        Ok(true)
    }

    async fn first_to_fail(&mut self, policy: &Policy, likeliest: usize) -> Result<Option<usize>, Error> {
        for workload in (likeliest..self.tester.count()).chain(0..likeliest) {
            if self.tester.failure(policy, workload).await?.is_some() {
                return Ok(Some(workload));
            }
        }
        Ok(None)
    }

    fn spare(&mut self, at: usize) {
        let (grant, _) = self.held.remove(at);
        if !self.spared.contains(&grant) {
            self.spared.push(grant);
        }
    }
}
