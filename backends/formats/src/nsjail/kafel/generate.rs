//! From rules to BPF: a search on the call's number, then that call's conditions in order.

use std::collections::{BTreeMap, HashMap};

use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::{Assembler, Instruction, Label, Test};

use super::calls::Arch;
use super::rules::{Action, Bits, Comparison, Condition, Policy, Value};

/// Leaves room for what a sandbox puts before the policy.
pub const MAX_INSTRUCTIONS: usize = bpf::MAX_LENGTH - 32;
/// A return further back than this is repeated, as a conditional jump reaches only 255 instructions.
const NEAR: usize = 128;

const AND: u16 = 0x54;
const OR: u16 = 0x44;
const STORE: u16 = 0x02;
const COPY_TO_X: u16 = 0x07;
const FETCH_TO_X: u16 = 0x61;
/// Makes an operation or a test use the X register in place of a constant.
const WITH_X: u16 = 0x08;

pub struct TooLong;

/// The rules of one call that can be reached.
#[derive(Default)]
struct Chain<'a> {
    conditions: Vec<(&'a Condition, Action)>,
    otherwise: Option<Action>,
}

pub fn filter(policy: &Policy, arch: Arch) -> Result<Vec<Instruction>, TooLong> {
    let mut chains = BTreeMap::<u32, Chain>::new();
    for rule in &policy.rules {
        let chain = chains.entry(rule.number).or_default();
        match &rule.condition {
            _ if chain.otherwise.is_some() => {}
            Some(condition) => chain.conditions.push((condition, rule.action)),
            None => chain.otherwise = Some(rule.action),
        }
    }

    let mut generator = Generator::default();
    // The plain calls come last, so that neighbours with one action share a return and merge into a range.
    let (plain, conditional): (Vec<_>, Vec<_>) = chains.iter().partition(|(_, chain)| chain.conditions.is_empty());
    let mut cases = BTreeMap::new();
    for (number, chain) in conditional.into_iter().chain(plain) {
        let mut next = generator.answer(chain.otherwise.unwrap_or(policy.default));
        for (condition, action) in chain.conditions.iter().rev() {
            let matched = generator.answer(*action);
            next = generator.condition(condition, matched, next)?;
        }
        cases.insert(*number, next);
    }

    let (default, foreign) = (generator.answer(policy.default), generator.answer(Action::KILL));
    let mut code = generator.code;
    let search = code.switch(cases, default);
    let native = code.load(bpf::NUMBER, search);
    let check = code.branch(Test::Equal, arch.audit(), native, foreign);
    let start = code.load(bpf::ARCH, check);
    Some(code.finish(start)).filter(|filter| filter.len() <= MAX_INSTRUCTIONS).ok_or(TooLong)
}

#[derive(Clone, Copy)]
enum Half {
    Low = 0,
    High = 1,
}

/// One half of a value, since BPF has only 32 bits.
enum Word {
    Constant(u32),
    Computed(Computed),
}

enum Computed {
    /// From this offset into `seccomp_data`.
    Load(u32),
    WithConstant(Bits, Box<Self>, u32),
    /// The one with fewer loads is first.
    Pair(Bits, Box<Self>, Box<Self>),
}

impl Word {
    fn of(value: &Value, half: Half) -> Self {
        match value {
            Value::Number(number) => Self::Constant((number >> (32 * half as u32)) as u32),
            Value::Argument(index, _) => Self::Computed(Computed::Load(bpf::argument(*index) + 4 * half as u32)),
            Value::Bits(bits, left, right) => Self::combine(*bits, Self::of(left, half), Self::of(right, half)),
        }
    }

    fn combine(bits: Bits, left: Self, right: Self) -> Self {
        let neutral = bits.neutral() as u32;
        match (left, right) {
            (Self::Constant(left), Self::Constant(right)) => {
                Self::Constant(bits.apply(left.into(), right.into()) as u32)
            }
            (Self::Constant(mask), Self::Computed(other)) | (Self::Computed(other), Self::Constant(mask)) => match mask
            {
                _ if mask == neutral => Self::Computed(other),
                _ if mask == !neutral => Self::Constant(mask),
                _ => Self::Computed(Computed::WithConstant(bits, other.into(), mask)),
            },
            (Self::Computed(left), Self::Computed(right)) => {
                let (small, large) = if left.loads() <= right.loads() { (left, right) } else { (right, left) };
                Self::Computed(Computed::Pair(bits, small.into(), large.into()))
            }
        }
    }
}

impl Computed {
    fn loads(&self) -> usize {
        match self {
            Self::Load(_) => 1,
            Self::WithConstant(_, inner, _) => inner.loads(),
            Self::Pair(_, left, right) => left.loads() + right.loads(),
        }
    }
}

#[derive(Default)]
struct Generator {
    code: Assembler,
    /// The latest return of each action, with the program's length at that time.
    answers: HashMap<Action, (Label, usize)>,
}

impl Generator {
    fn answer(&mut self, action: Action) -> Label {
        match self.answers.get(&action) {
            Some((label, length)) if self.code.length() - length < NEAR => *label,
            _ => {
                let label = self.code.answer(action.0);
                self.answers.insert(action, (label, self.code.length()));
                label
            }
        }
    }

    fn condition(&mut self, condition: &Condition, yes: Label, no: Label) -> Result<Label, TooLong> {
        match condition {
            _ if self.code.length() > MAX_INSTRUCTIONS => Err(TooLong),
            Condition::Not(inner) => self.condition(inner, no, yes),
            Condition::And(left, right) => {
                let right = self.condition(right, yes, no)?;
                self.condition(left, right, no)
            }
            Condition::Or(left, right) => {
                let right = self.condition(right, yes, no)?;
                self.condition(left, yes, right)
            }
            Condition::Compare(comparison, left, right) => Ok(match comparison {
                Comparison::Equal => self.compare(Test::Equal, left, right, yes, no),
                Comparison::Unequal => self.compare(Test::Equal, left, right, no, yes),
                Comparison::Greater => self.compare(Test::Greater, left, right, yes, no),
                Comparison::AtMost => self.compare(Test::Greater, left, right, no, yes),
                Comparison::AtLeast => self.compare(Test::AtLeast, left, right, yes, no),
                Comparison::Less => self.compare(Test::AtLeast, left, right, no, yes),
            }),
        }
    }

    /// The high halves decide unless they are equal.
    fn compare(&mut self, test: Test, left: &Value, right: &Value, yes: Label, no: Label) -> Label {
        let low = self.branch(test, &Word::of(left, Half::Low), &Word::of(right, Half::Low), yes, no);
        if !left.is_wide() && !right.is_wide() {
            return low;
        }
        let (left, right) = (Word::of(left, Half::High), Word::of(right, Half::High));
        let unequal = match (test, &left, &right) {
            (Test::Equal, ..) | (_, Word::Constant(0), _) => no,
            (_, _, Word::Constant(0)) => yes,
            _ => self.branch(Test::Greater, &left, &right, yes, no),
        };
        self.branch(Test::Equal, &left, &right, low, unequal)
    }

    fn branch(&mut self, test: Test, left: &Word, right: &Word, yes: Label, no: Label) -> Label {
        match (left, right) {
            _ if yes == no => yes,
            (Word::Constant(left), Word::Constant(right)) => {
                let holds = match test {
                    Test::Equal => left == right,
                    Test::Greater => left > right,
                    Test::AtLeast => left >= right,
                    Test::AnyBit => left & right != 0,
                };
                if holds { yes } else { no }
            }
            (Word::Constant(_), Word::Computed(_)) => match test {
                Test::Equal | Test::AnyBit => self.branch(test, right, left, yes, no),
                Test::Greater => self.branch(Test::AtLeast, right, left, no, yes),
                Test::AtLeast => self.branch(Test::Greater, right, left, no, yes),
            },
            (Word::Computed(left), Word::Constant(right)) => {
                let jump = self.code.branch(test, *right, yes, no);
                self.compute(left, 0, jump)
            }
            (Word::Computed(left), Word::Computed(right)) => {
                let jump = self.code.branch_as(test as u16 | WITH_X, 0, yes, no);
                self.compute_both(left, right, 0, jump)
            }
        }
    }

    /// Leaves the word in the A register, using scratch memory from `slot` up.
    fn compute(&mut self, word: &Computed, slot: u32, next: Label) -> Label {
        let operation = |bits: &Bits| if *bits == Bits::And { AND } else { OR };
        match word {
            Computed::Load(offset) => self.code.load(*offset, next),
            Computed::WithConstant(bits, inner, mask) => {
                let next = self.code.statement(operation(bits), *mask, next);
                self.compute(inner, slot, next)
            }
            Computed::Pair(bits, left, right) => {
                let next = self.code.statement(operation(bits) | WITH_X, 0, next);
                self.compute_both(left, right, slot, next)
            }
        }
    }

    /// Leaves `left` in A and `right` in X.
    ///
    /// Only the smaller side of a pair takes a new slot, so a filter is too long well before it needs BPF's sixteen.
    fn compute_both(&mut self, left: &Computed, right: &Computed, slot: u32, next: Label) -> Label {
        let next = if left.loads() == 1 {
            let next = self.compute(left, slot, next);
            self.code.statement(COPY_TO_X, 0, next)
        } else {
            let next = self.code.statement(FETCH_TO_X, slot, next);
            let next = self.compute(left, slot + 1, next);
            self.code.statement(STORE, slot, next)
        };
        self.compute(right, slot, next)
    }
}
