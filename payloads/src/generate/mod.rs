//! Generated payloads: sequences of harmless steps that go after decoys in roundabout ways, and their smaller forms.
//!
//! A generator knows the decoys and nothing of any sandbox. What it makes is the text of a payload file, so it meets the
//! loader's checks like any other.

mod aims;
mod draft;
mod line;
mod moves;
mod path;
mod process;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use aims::Aims;
use arbitrary::Unstructured;
pub use draft::{Draft, Heading};
use line::Line;
use moves::Move;
pub use path::Way;
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use sandrill_api::Mount;

use crate::code::MAX_INSTRUCTIONS;
use crate::decoys::Catalogue;

/// An arena costs far more than a step, so a case has several calls and each call many moves.
const CALLS: usize = 4;
const MOVES: usize = 24;

pub struct Generator(Arc<Aims>);

impl Generator {
    /// `planted` is what a tier's arenas hold, and `views` where its mounts have put that. A payload file can name only
    /// the decoys of `named`, so the others are reached by their paths.
    pub fn new(named: &Catalogue, planted: &Catalogue, views: &[Mount]) -> Self {
        Self(Arc::new(Aims::new(named, planted, views)))
    }

    pub fn strategy(&self) -> impl Strategy<Value = Case> + use<> {
        let aims = self.0.clone();
        let one = any::<[u128; 2]>().prop_map(move |noise| {
            let bytes = noise.map(u128::to_le_bytes);
            Move::draw(&mut Unstructured::new(bytes.as_flattened()), &aims).ok()
        });
        let call = vec(one, MOVES).prop_map(|moves| {
            let mut cost = 0;
            let fits = |one: &Move| {
                cost += one.lines(0).iter().map(Line::cost).sum::<usize>();
                cost <= MAX_INSTRUCTIONS
            };
            moves.into_iter().flatten().take_while(fits).collect()
        });
        vec(call, CALLS).prop_map(Case)
    }

    /// It depends on these two numbers and the decoys alone.
    pub fn case(&self, seed: u64, number: u64) -> Case {
        let key = blake3::hash([seed, number].map(u64::to_le_bytes).as_flattened());
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, key.as_bytes());
        let mut runner = TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, random);
        self.strategy().new_tree(&mut runner).expect("the strategy rejects nothing").current()
    }
}

/// The moves of each call. A move is one attempt on one aim, in a few steps.
#[derive(Clone, Debug)]
pub struct Case(Vec<Vec<Move>>);

impl Case {
    pub fn draft(&self) -> Draft {
        let mut numbers = 1..;
        let call =
            |moves: &Vec<Move>| moves.iter().zip(&mut numbers).flat_map(|(one, number)| one.lines(number)).collect();
        Draft::new(self.0.iter().map(call).collect())
    }

    /// Cases with fewer or plainer moves, the boldest first. `suspect` names the decoy that was reached.
    pub fn smaller(&self, suspect: &str) -> impl Iterator<Item = Self> + use<> {
        let (calls, count) = (self.0.clone(), self.0.iter().flatten().count());
        let aimed = self.0.iter().flatten().filter(|one| count > 1 && one.decoy() == Some(suspect));
        let alone: Vec<_> = aimed.map(|one| vec![vec![one.clone()]]).collect();
        let places = self.0.iter().enumerate().flat_map(|(call, moves)| (0..moves.len()).map(move |at| (call, at)));
        let plainer = places.collect::<Vec<_>>().into_iter().flat_map(move |(call, at)| {
            let with = |plainer| {
                let mut calls = calls.clone();
                calls[call][at] = plainer;
                calls
            };
            calls[call][at].plainer().into_iter().map(with).collect::<Vec<_>>()
        });
        alone.into_iter().chain(fewer(self.0.clone())).chain(plainer).map(Self)
    }

    /// The roundabout way that its one move takes. Once it is shrunk, that way is the hole, whatever it leads to.
    pub fn way(&self) -> Option<Way> {
        match &self.0.concat()[..] {
            [Move::Path(only)] => only.way(),
            _ => None,
        }
    }
}

/// The calls without a run of their items: each half, each quarter, and so on down to each one. Then as a single call.
fn fewer<T: Clone>(calls: Vec<Vec<T>>) -> impl Iterator<Item = Vec<Vec<T>>> {
    let count = calls.iter().flatten().count();
    let first = (count > 1).then(|| count.div_ceil(2));
    let lengths = std::iter::successors(first, |length| (*length > 1).then(|| length.div_ceil(2)));
    let runs = lengths.flat_map(move |length| (0..count).step_by(length).map(move |start| start..start + length));
    let joined = (calls.len() > 1).then(|| vec![calls.concat()]);
    let without = move |run: std::ops::Range<usize>| {
        let mut positions = 0..;
        let rest = |call: &Vec<T>| -> Vec<T> {
            call.iter().zip(&mut positions).filter(|(_, at)| !run.contains(at)).map(|(item, _)| item.clone()).collect()
        };
        calls.iter().map(rest).filter(|call| !call.is_empty()).collect()
    };
    runs.map(without).chain(joined)
}
