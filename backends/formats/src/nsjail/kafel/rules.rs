//! A policy with every name resolved and every `USE` expanded.

use super::calls::Width;

pub struct Policy {
    /// The first that matches decides.
    pub rules: Vec<Rule>,
    pub default: Action,
}

/// A filter's return value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Action(pub u32);

impl Action {
    pub const KILL: Self = Self(libc::SECCOMP_RET_KILL_THREAD);
}

pub struct Rule {
    pub number: u32,
    pub condition: Option<Condition>,
    pub action: Action,
}

pub enum Condition {
    Compare(Comparison, Value, Value),
    Not(Box<Self>),
    And(Box<Self>, Box<Self>),
    Or(Box<Self>, Box<Self>),
}

/// All are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Greater,
    AtLeast,
    Less,
    AtMost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bits {
    And,
    Or,
}

impl Bits {
    pub fn apply(self, left: u64, right: u64) -> u64 {
        match self {
            Self::And => left & right,
            Self::Or => left | right,
        }
    }

    /// The operand that changes nothing. Its complement decides the result alone.
    pub fn neutral(self) -> u64 {
        match self {
            Self::And => u64::MAX,
            Self::Or => 0,
        }
    }
}

pub enum Value {
    Number(u64),
    Argument(u32, Width),
    Bits(Bits, Box<Self>, Box<Self>),
}

impl Value {
    /// Folds just what Kafel folds, no more, since the operands that remain set the width of a comparison.
    pub fn combine(bits: Bits, left: Self, right: Self) -> Self {
        match (left, right) {
            (Self::Number(left), Self::Number(right)) => Self::Number(bits.apply(left, right)),
            (Self::Number(number), other) | (other, Self::Number(number)) if number == bits.neutral() => other,
            (Self::Number(number), _) | (_, Self::Number(number)) if number == !bits.neutral() => Self::Number(number),
            (left, right) => Self::Bits(bits, left.into(), right.into()),
        }
    }

    /// One wide operand makes a comparison read all 64 bits of every argument in it, the narrow ones too.
    pub fn is_wide(&self) -> bool {
        match self {
            Self::Number(number) => *number > u32::MAX.into(),
            Self::Argument(_, width) => *width == Width::Wide,
            Self::Bits(_, left, right) => left.is_wide() || right.is_wide(),
        }
    }
}
