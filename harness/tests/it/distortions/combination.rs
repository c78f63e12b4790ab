//! Draws combinations and their payloads from a seed.

use std::collections::BTreeSet;
use std::fmt;

use super::catalogue::{DISTORTIONS, Distortion, Family, PAYLOADS, Payload, SANDBOXES, Sandbox};

const PAYLOADS_EACH: usize = 5;

/// Each draw is a hash of the seed and a label, so one combination can be repeated without those before it.
#[derive(Clone, Copy)]
pub struct Seed(pub u64);

impl Seed {
    fn draw(self, label: &str) -> u64 {
        let digest = blake3::hash(format!("{} {label}", self.0).as_bytes());
        u64::from_le_bytes(*digest.as_bytes().first_chunk().unwrap())
    }

    fn shuffled<T>(self, label: &str, items: impl IntoIterator<Item = T>) -> std::vec::IntoIter<T> {
        let mut items: Vec<_> = items.into_iter().enumerate().collect();
        items.sort_by_cached_key(|(index, _)| self.draw(&format!("{label} {index}")));
        items.into_iter().map(|(_, item)| item).collect::<Vec<_>>().into_iter()
    }
}

/// Written as `sandbox+distortion+distortion`.
pub struct Combination {
    pub sandbox: Sandbox,
    /// The outermost is first.
    pub distortions: Vec<&'static Distortion>,
}

impl Combination {
    fn new(sandbox: Sandbox, mut distortions: Vec<&'static Distortion>) -> Self {
        distortions.sort_by_key(|distortion| distortion.family);
        Self { sandbox, distortions }
    }

    pub fn parse(text: &str) -> Self {
        let mut names = text.split('+');
        let first = names.next().unwrap();
        let sandbox = SANDBOXES.iter().find(|(name, _)| *name == first);
        let distortion = |name| {
            let found = DISTORTIONS.iter().find(|distortion| distortion.name == name);
            found.unwrap_or_else(|| panic!("there is no distortion called {name}"))
        };
        let (_, sandbox) = sandbox.unwrap_or_else(|| panic!("there is no sandbox called {first}"));
        Self::new(*sandbox, names.map(distortion).collect())
    }

    /// Distinct combinations. Each round of them gives every distortion one turn.
    pub fn plan(seed: Seed, count: usize) -> Vec<Self> {
        let mut seen = BTreeSet::new();
        let turns = (0..count).flat_map(|round| seed.shuffled(&format!("round {round}"), DISTORTIONS));
        let drawn = turns.enumerate().map(|(turn, distortion)| Self::around(distortion, seed, turn));
        drawn.filter(|combination| seen.insert(combination.to_string())).take(count).collect()
    }

    /// A quarter of the sandboxes are open and a quarter tight. Two thirds get a second distortion.
    fn around(first: &'static Distortion, seed: Seed, turn: usize) -> Self {
        let disturbed = || PAYLOADS.iter().filter(|payload| first.bears_on(payload) && !first.protects_from(payload));
        let sandbox = match seed.draw(&format!("sandbox {turn}")) % 4 {
            0 => Sandbox::Open,
            1 => Sandbox::Tight,
            _ => {
                let holes: Vec<_> = disturbed().map(|payload| Sandbox::TightBut(payload.hole)).collect();
                let fitting = SANDBOXES.iter().map(|(_, sandbox)| *sandbox).filter(|sandbox| holes.contains(sandbox));
                seed.shuffled(&format!("hole {turn}"), fitting).next().unwrap()
            }
        };
        let at_stake = |payload: &&Payload| sandbox == Sandbox::Tight || sandbox.lets_through(payload);
        let partners = DISTORTIONS.iter().filter(|other| {
            other.family != first.family
                && disturbed().filter(at_stake).any(|payload| other.bears_on(payload) && !other.protects_from(payload))
        });
        let wanted = seed.draw(&format!("pair {turn}")) % 3;
        let second = seed.shuffled(&format!("partner {turn}"), partners).next().filter(|_| wanted > 0);
        Self::new(sandbox, [first].into_iter().chain(second).collect())
    }

    /// The distortions take turns to pick a payload that they bear on. All but the last go through the hole, if any.
    pub fn payloads(&self, seed: Seed) -> Vec<&'static Payload> {
        let is_fair = |payload: &&Payload| !self.distortions.iter().any(|distortion| distortion.protects_from(payload));
        let mut left: Vec<_> = seed.shuffled(&self.to_string(), PAYLOADS).filter(is_fair).collect();
        let mut pickers = self.distortions.iter().cycle();
        let pick = |slot| {
            let picker = pickers.next();
            let misfit = |payload: &Payload| {
                let is_on_wrong_side = self.sandbox.lets_through(payload) == (slot == PAYLOADS_EACH);
                (is_on_wrong_side, picker.is_some_and(|distortion| !distortion.bears_on(payload)))
            };
            left.remove((0..left.len()).min_by_key(|&index| misfit(left[index])).unwrap())
        };
        (1..=PAYLOADS_EACH).map(pick).collect()
    }

    pub fn changes_the_network(&self) -> bool {
        self.distortions.iter().any(|distortion| distortion.family == Family::Network)
    }

    /// The tier's command line, given the folder that holds the wrappers.
    pub fn command(&self, wrappers: &str) -> String {
        let wrap = |is_inside| -> String {
            let chosen = self.distortions.iter().filter(|each| each.family.is_inside_the_sandbox() == is_inside);
            chosen.map(|each| format!(" {wrappers}/{} {} ", each.family.wrapper(), each.name)).collect()
        };
        format!("{}{}{}", wrap(false), self.sandbox.command(wrappers), wrap(true))
    }
}

impl fmt::Display for Combination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.sandbox.name())?;
        self.distortions.iter().try_for_each(|distortion| write!(out, "+{}", distortion.name))
    }
}
