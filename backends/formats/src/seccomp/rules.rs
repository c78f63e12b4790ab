//! Which of a profile's rules count, as runtimes and libseccomp decide between them.
//!
//! A rule that only repeats the default is dropped. The first rule without conditions then silences all others of its
//! call, wherever they stand. The order of rules with conditions means nothing.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::abi::Abi;
use super::oci::{Comparison, Condition, Oci};

pub(super) struct Table {
    pub abi: Abi,
    /// By number, with the strictest answer first.
    pub calls: BTreeMap<u32, Vec<Case>>,
}

pub(super) struct Case {
    /// All must hold. No two are about one argument.
    pub conditions: Vec<Condition>,
    pub answer: u32,
    origin: usize,
}

/// Two rules, by their indices in the file, that give one call different answers.
pub(super) struct Clash {
    pub number: u32,
    pub earlier: usize,
    pub later: usize,
}

pub(super) fn table(profile: &Oci, abi: Abi) -> Table {
    let mut calls = BTreeMap::<u32, Vec<Case>>::new();
    for rule in &profile.syscalls {
        let answer = rule.action.answer(rule.errno_ret);
        if answer == profile.default_answer() {
            continue;
        }
        for route in rule.names.iter().flat_map(|name| abi.routes(name)) {
            for mut conditions in alternatives(&rule.args) {
                if let Some(selector) = route.selector {
                    conditions.retain(|condition| condition.index != 0);
                    conditions.push(Condition {
                        index: 0,
                        value: selector.into(),
                        value_two: 0,
                        op: Comparison::Equal,
                    });
                }
                conditions.retain(|condition| (condition.op, condition.value) != (Comparison::MaskedEqual, 0));
                calls.entry(route.number).or_default().push(Case { conditions, answer, origin: rule.origin });
            }
        }
    }
    for cases in calls.values_mut() {
        if let Some(plain) = cases.iter().position(|case| case.conditions.is_empty()) {
            *cases = vec![cases.swap_remove(plain)];
        }
        // The kernel's own order of strictness.
        cases.sort_by_key(|case| case.answer as i32);
    }
    Table { abi, calls }
}

/// libseccomp cannot test one argument twice in a rule, so runtimes then make a rule of each condition.
fn alternatives(conditions: &[Condition]) -> Vec<Vec<Condition>> {
    let repeats = (0..6).any(|index| conditions.iter().filter(|condition| condition.index == index).count() > 1);
    if repeats { conditions.iter().map(|condition| vec![*condition]).collect() } else { vec![conditions.to_vec()] }
}

impl Table {
    pub fn clash(&self) -> Option<Clash> {
        self.calls.iter().find_map(|(number, cases)| {
            let mut pairs = cases.iter().enumerate().flat_map(|(at, a)| cases[..at].iter().map(move |b| (a, b)));
            let (a, b) = pairs.find(|(a, b)| a.answer != b.answer && a.meets(b))?;
            Some(Clash { number: *number, earlier: a.origin.min(b.origin), later: a.origin.max(b.origin) })
        })
    }
}

impl Case {
    /// Whether some arguments match both.
    fn meets(&self, other: &Self) -> bool {
        (0..6).all(|index| {
            let (ours, theirs) = (self.values(index), other.values(index));
            ours.iter().any(|ours| theirs.iter().any(|theirs| ours.meet(theirs)))
        })
    }

    fn values(&self, index: u8) -> Vec<Values> {
        let within = |range| Values { range, mask: 0, bits: 0 };
        let Some(&Condition { value, value_two, op, .. }) = self.conditions.iter().find(|it| it.index == index) else {
            return vec![within(0..=u64::MAX)];
        };
        let below = value.checked_sub(1).map(|last| within(0..=last));
        let above = value.checked_add(1).map(|first| within(first..=u64::MAX));
        match op {
            Comparison::Unequal => below.into_iter().chain(above).collect(),
            Comparison::Less => below.into_iter().collect(),
            Comparison::Greater => above.into_iter().collect(),
            Comparison::AtMost => vec![within(0..=value)],
            Comparison::Equal => vec![within(value..=value)],
            Comparison::AtLeast => vec![within(value..=u64::MAX)],
            Comparison::MaskedEqual => vec![Values { range: 0..=u64::MAX, mask: value, bits: value_two & value }],
        }
    }
}

/// The numbers in a range that have these bits under the mask.
struct Values {
    range: RangeInclusive<u64>,
    mask: u64,
    bits: u64,
}

impl Values {
    fn meet(&self, other: &Self) -> bool {
        let (low, high) = (*self.range.start().max(other.range.start()), *self.range.end().min(other.range.end()));
        let (mask, bits) = (self.mask | other.mask, self.bits | other.bits);
        // The least fitting number above `low` has its upper bits, then a one, then only the bits that it must.
        let raised = (0..64).map(|bit| (low >> bit | 1) << bit | bits & ((1 << bit) - 1));
        (self.bits ^ other.bits) & self.mask & other.mask == 0
            && raised.chain([low]).any(|number| (low..=high).contains(&number) && number & mask == bits)
    }
}
