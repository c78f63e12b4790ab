//! Generated policies against a direct reading of them, and edited ones against panics.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const NUMBERS: &[u64] = &[0, 1, 2, 6, 0xffff_ffff, 1 << 32, 1 << 32 | 2, 0xffff_ffff << 32, u64::MAX - 1, u64::MAX];
/// Each has `fd` of 32 bits, then two arguments of 64.
const CALLS: [(&str, u32); 4] = [("read", 0), ("write", 1), ("pread64", 17), ("pwrite64", 18)];
const ARGUMENTS: [&str; 3] = ["fd", "buf", "count"];

#[derive(Clone, Debug)]
enum Expression {
    Number(u64),
    Argument(usize),
    Not(Box<Self>),
    Binary(Box<Self>, &'static str, Box<Self>),
}

impl Expression {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => format!("{number:#x}"),
            Self::Argument(index) => ARGUMENTS[*index].into(),
            Self::Not(inner) => format!("!{}", inner.text()),
            Self::Binary(left, operator, right) => format!("({} {operator} {})", left.text(), right.text()),
        }
    }

    /// The value, if numbers alone settle it.
    fn constant(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Binary(left, operator, right) => match (left.constant(), *operator, right.constant()) {
                (Some(_), _, Some(_)) => Some(self.value(&[0; 3])),
                (Some(0), "&", _) | (_, "&", Some(0)) => Some(0),
                (Some(u64::MAX), "|", _) | (_, "|", Some(u64::MAX)) => Some(u64::MAX),
                _ => None,
            },
            _ => None,
        }
    }

    fn is_wide(&self) -> bool {
        match (self.constant(), self) {
            (Some(number), _) => number >> 32 != 0,
            (_, Self::Binary(left, operator, right)) => {
                [left, right].iter().any(|side| side.is_wide() && (*operator, side.constant()) != ("&", Some(u64::MAX)))
            }
            _ => !matches!(self, Self::Argument(0)),
        }
    }

    fn value(&self, args: &[u64; 3]) -> u64 {
        match self {
            Self::Number(number) => *number,
            Self::Argument(index) => args[*index],
            Self::Not(inner) => inner.value(args) ^ 1,
            Self::Binary(left, "&" | "&&", right) => left.value(args) & right.value(args),
            Self::Binary(left, "|" | "||" | ",", right) => left.value(args) | right.value(args),
            Self::Binary(left, operator, right) => {
                let mask = if left.is_wide() || right.is_wide() { u64::MAX } else { 0xffff_ffff };
                let order = (left.value(args) & mask).cmp(&(right.value(args) & mask));
                u64::from(match *operator {
                    "==" => order.is_eq(),
                    "!=" => order.is_ne(),
                    "<" => order.is_lt(),
                    "<=" => order.is_le(),
                    ">" => order.is_gt(),
                    _ => order.is_ge(),
                })
            }
        }
    }
}

fn binary(side: BoxedStrategy<Expression>, operators: &'static [&'static str]) -> BoxedStrategy<Expression> {
    (side.clone(), select(operators), side)
        .prop_map(|(left, operator, right)| Expression::Binary(left.into(), operator, right.into()))
        .boxed()
}

fn condition() -> impl Strategy<Value = Expression> {
    let operand = prop_oneof![
        select(NUMBERS).prop_map(Expression::Number),
        select(&[0, 0, 1, 2][..]).prop_map(Expression::Argument)
    ];
    let value = operand.prop_recursive(3, 6, 2, |inner| binary(inner, &["&", "|"]));
    binary(value.boxed(), &["==", "!=", "<", "<=", ">", ">="]).prop_recursive(3, 6, 2, |inner| {
        prop_oneof![binary(inner.clone(), &["&&", "||", ","]), inner.prop_map(|inner| Expression::Not(inner.into()))]
    })
}

const VALID: &str = "#include \"a\"\n#define N 0x10 // note\nPOLICY p { ERRNO(1) { read { !(fd & 03 | N) <= -1, \
    buf != 0b1 && count > fd } }, USE q } /* note */ USE p, TRAP(2) { SYSCALL[9](a, b) ON { amd64, arm } { a == b } } \
    DEFAULT LOG";
const PIECES: &[&str] =
    &["", "(", ")", "{", "}", ",", "!", "&", "\"", "/*", "*", "#include ", "\n", "-", "0x", "9", "é", "\0", " USE "];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_filter_decides_as_the_policy_reads(
        rules in prop::collection::vec(
            (select(&CALLS[..]), prop::option::weighted(0.9, condition()), any::<bool>()), 0..16,
        ),
        calls in prop::collection::vec(prop::array::uniform3(select(NUMBERS)), 24),
    ) {
        let mut text = String::from("DEFAULT ALLOW\n");
        for (index, ((name, _), condition, named)) in rules.iter().enumerate() {
            let condition = condition.as_ref().map(Expression::text).unwrap_or_default();
            let block = format!("ERRNO({index}) {{ {name} {{ {condition} }} }}\n");
            text += &if *named { format!("POLICY p{index} {{ {block} }} USE p{index}\n") } else { block };
        }
        let filter = with_files(&text, &[]).unwrap();
        for args in &calls {
            for number in [0, 1, 2, 16, 17, 18, 19, u32::MAX] {
                let first = rules.iter().position(|(call, condition, _)| {
                    call.1 == number && condition.as_ref().is_none_or(|condition| condition.value(args) == 1)
                });
                let expected = first.map_or(ALLOW, |index| ERRNO | index as u32);
                prop_assert_eq!(run(&filter, number, args), expected, "{}", text);
            }
        }
    }

    #[test]
    fn no_edit_of_a_valid_text_panics(
        edits in prop::collection::vec((any::<Index>(), 0..6usize, select(PIECES), prop::option::of(any::<char>())), 8),
    ) {
        let files = [("a", "POLICY q { ALLOW { write } }")];
        prop_assert!(with_files(VALID, &files).is_ok());
        // Each edit is tried alone too, since the first mistake in a text hides the later ones.
        let mut together: Vec<char> = VALID.chars().collect();
        for (at, length, piece, other) in edits {
            for text in [&mut VALID.chars().collect(), &mut together] {
                let start = at.index(text.len());
                text.splice(start..text.len().min(start + length), piece.chars().chain(other.filter(|_| length == 0)));
                match with_files(&text.iter().collect::<String>(), &files) {
                    Ok(filter) => drop(run(&filter, READ, &[1, 2, 3])),
                    Err(problem) => prop_assert!(problem.to_string().contains("hint: ")),
                }
            }
        }
    }
}
