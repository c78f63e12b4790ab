//! Finds one payload's cuts: the smallest sets of protections without which it gets through. It runs nothing itself.
//!
//! It looks as if switching more off never stopped a payload again. What it reports rests on trials alone.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Protections, by their place in the tier's list, where the narrow come first.
pub type Set = BTreeSet<usize>;

/// Of one payload's cuts that have several protections. Only those make the search branch.
const MAX_WIDE_CUTS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    Through,
    Blocked,
    Inconclusive,
}

pub trait Subject: Sync {
    fn try_without(&self, off: &Set) -> impl Future<Output = Seen> + Send;

    /// Whether switching `other` off takes `one` away too.
    fn rests_on(&self, one: usize, other: usize) -> bool;
}

/// The payload got through with all of `off` off.
#[derive(Debug, PartialEq)]
pub struct Cut {
    pub off: Set,
    /// Those that blocked it when they alone were on again. For the rest that trial was inconclusive.
    pub needed: Set,
}

pub struct Search<'a, S> {
    subject: &'a S,
    candidates: &'a Set,
    seen: BTreeMap<Set, Seen>,
}

fn less(set: &Set, one: usize) -> Set {
    set - &Set::from([one])
}

impl<'a, S: Subject> Search<'a, S> {
    /// For a payload that is blocked with nothing off.
    pub fn new(subject: &'a S, candidates: &'a Set) -> Self {
        Self { subject, candidates, seen: [(Set::new(), Seen::Blocked)].into() }
    }

    pub fn trials(&self) -> usize {
        self.seen.len() - 1
    }

    pub fn is_settled(&self) -> bool {
        !self.seen.values().any(|seen| *seen == Seen::Inconclusive)
    }

    async fn see(&mut self, off: &Set) -> Seen {
        if !self.seen.contains_key(off) {
            let seen = self.subject.try_without(off).await;
            self.seen.insert(off.clone(), seen);
        }
        self.seen[off]
    }

    async fn frees(&mut self, off: &Set) -> bool {
        self.see(off).await == Seen::Through
    }

    /// All that can be off while these stay on.
    fn all_but(&self, kept: &Set) -> Set {
        let is_kept = |other: usize| kept.iter().any(|&one| one == other || self.subject.rests_on(one, other));
        self.candidates.iter().copied().filter(|&other| !is_kept(other)).collect()
    }

    /// Whether these protections, with all else off, stop the payload, or are all that stops it.
    pub async fn concerns(&mut self, chosen: &Set) -> bool {
        let (own, rest) = (chosen & self.candidates, self.all_but(chosen));
        !own.is_empty() && (!self.frees(&rest).await || self.frees(&own).await)
    }

    /// The first of these guesses that is right.
    pub async fn guess(&mut self, guesses: &[Set]) -> Option<Cut> {
        for guess in guesses {
            if guess.is_subset(self.candidates) && self.frees(guess).await {
                return Some(self.trim(guess.clone()).await);
            }
        }
        None
    }

    /// Goes on from `known`: keeps one protection of each cut on, and looks for another cut among the rest.
    pub async fn cuts(&mut self, known: Option<Cut>) -> Vec<Cut> {
        let (mut cuts, mut queue, mut queued) = (Vec::from_iter(known), VecDeque::from([Set::new()]), BTreeSet::new());
        while let Some(kept) = queue.pop_front() {
            let off = self.all_but(&kept);
            let wide = cuts.iter().filter(|cut| cut.off.len() > 1).count();
            let at = match cuts.iter().position(|cut| cut.off.is_subset(&off)) {
                Some(at) => at,
                None if wide < MAX_WIDE_CUTS && self.frees(&off).await => {
                    cuts.push(self.bisect(&off).await);
                    cuts.len() - 1
                }
                None => continue,
            };
            let next = cuts[at].off.iter().map(|&one| &kept | &Set::from([one]));
            queue.extend(next.filter(|next| queued.insert(next.clone())));
        }
        // A protection is not credited with what is stopped by one that rests on it.
        let all: Vec<Set> = cuts.iter().map(|cut| cut.off.clone()).collect();
        let takes =
            |wide: &Set, one: usize| wide.iter().any(|&other| one == other || self.subject.rests_on(one, other));
        cuts.retain(|cut| !all.iter().any(|own| *own != cut.off && own.iter().all(|&one| takes(&cut.off, one))));
        cuts
    }

    /// The shortest start of the list that frees the payload ends in a protection that is needed.
    async fn bisect(&mut self, off: &Set) -> Cut {
        let (mut rest, mut cut) = (Vec::from_iter(off.iter().copied()), Set::new());
        while !rest.is_empty() && !self.frees(&cut).await {
            let (mut holds, mut frees) = (0, rest.len());
            while frees - holds > 1 {
                let middle = holds.midpoint(frees);
                let off: Set = cut.iter().chain(&rest[..middle]).copied().collect();
                if self.frees(&off).await { frees = middle } else { holds = middle }
            }
            cut.insert(rest[frees - 1]);
            rest.truncate(frees - 1);
        }
        self.trim(cut).await
    }

    /// `off` has been seen to free the payload.
    async fn trim(&mut self, mut off: Set) -> Cut {
        'again: loop {
            let mut needed = Set::new();
            for one in off.clone().into_iter().rev() {
                match self.see(&less(&off, one)).await {
                    Seen::Through => {
                        off.remove(&one);
                        continue 'again;
                    }
                    Seen::Blocked => _ = needed.insert(one),
                    Seen::Inconclusive => {}
                }
            }
            return Cut { off, needed };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It gets through when all of any one set is off, and cannot be measured with just `murky` off.
    struct Planted {
        cuts: Vec<Set>,
        murky: Option<Set>,
    }

    impl Subject for Planted {
        async fn try_without(&self, off: &Set) -> Seen {
            match self.cuts.iter().any(|cut| cut.is_subset(off)) {
                _ if self.murky.as_ref() == Some(off) => Seen::Inconclusive,
                true => Seen::Through,
                false => Seen::Blocked,
            }
        }

        fn rests_on(&self, _: usize, _: usize) -> bool {
            false
        }
    }

    fn search(planted: &Planted, guesses: &[Set]) -> (Vec<Cut>, bool) {
        let candidates = (0..24).collect();
        let mut search = Search::new(planted, &candidates);
        let cuts = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let known = search.guess(guesses).await;
            search.cuts(known).await
        });
        (cuts, search.is_settled())
    }

    #[test]
    fn exactly_the_planted_cuts_are_found_whatever_is_guessed() {
        for seed in 0..300u32 {
            let bytes = *blake3::hash(&seed.to_le_bytes()).as_bytes();
            let set =
                |at: &[u8]| at[1..=1 + usize::from(at[0] % 3)].iter().map(|byte| usize::from(byte % 24)).collect();
            let sets: Vec<Set> = bytes.chunks(4).map(set).collect();
            let planted = Planted { cuts: sets[..seed as usize % 5].into(), murky: None };
            let is_least = |cut: &&Set| !planted.cuts.iter().any(|other| other != *cut && other.is_subset(cut));
            let expected: BTreeSet<&Set> = planted.cuts.iter().filter(is_least).collect();
            let (cuts, is_settled) = search(&planted, &[sets[7].clone(), &sets[1] | &sets[6]]);
            assert_eq!(cuts.iter().map(|cut| &cut.off).collect::<BTreeSet<_>>(), expected, "seed {seed}");
            assert!(is_settled && cuts.iter().all(|cut| cut.needed == cut.off), "seed {seed}");
        }
    }

    #[test]
    fn a_payload_with_many_targets_notices_the_protection_of_each() {
        let planted = Planted { cuts: (0..16).map(|one| [one].into()).collect(), murky: None };
        assert_eq!(Vec::from_iter(search(&planted, &[]).0.into_iter().map(|cut| cut.off)), planted.cuts);
    }

    #[test]
    fn an_inconclusive_trial_earns_no_credit() {
        let found = search(&Planted { cuts: vec![[3, 9].into()], murky: Some([9].into()) }, &[]);
        assert_eq!(found, (vec![Cut { off: [3, 9].into(), needed: [9].into() }], false));
    }
}
