//! Parses the condition in a call's braces.
//!
//! A `(` may open a value or a condition, so both are read by one precedence table and told apart when joined.

use std::collections::BTreeMap;

use sandrill_config::{Problem, diagnostic};

use super::calls::{Argument, Width};
use super::rules::{Bits, Comparison, Condition, Value};
use super::tokens::{Place, Token, Tokens, unknown};

/// Kafel's own limit on the height of an expression's tree. It also bounds every later walk of that tree.
const MAX_HEIGHT: usize = 200;
/// Brackets add nothing to the height, so the parser's own recursion needs a limit too.
const MAX_NESTING: usize = 2 * MAX_HEIGHT + 16;
/// Unlike in C, `&` and `|` bind tighter than a comparison, and `!` looser.
const COMPARISON: u8 = 3;

pub struct Scope<'a> {
    pub constants: &'a BTreeMap<String, u64>,
    /// Nothing in a rule for another architecture, whose names go unchecked.
    pub arguments: Option<&'a [Argument]>,
}

pub fn condition(tokens: &mut Tokens, scope: Scope) -> Result<Condition, Problem> {
    let place = tokens.place();
    Reader { tokens, scope }.expression(0, 0)?.condition(&place)
}

#[derive(Clone, Copy)]
enum Operator {
    Or,
    And,
    Compare(Comparison),
    Bits(Bits),
}

/// The operator that a token stands for, and how tightly it binds.
fn operator(token: &Token) -> Option<(Operator, u8)> {
    let Token::Fixed(symbol) = token else { return None };
    let compare = |comparison| (Operator::Compare(comparison), COMPARISON);
    Some(match *symbol {
        "," => (Operator::Or, 0),
        "||" => (Operator::Or, 1),
        "&&" => (Operator::And, 2),
        "==" => compare(Comparison::Equal),
        "!=" => compare(Comparison::Unequal),
        ">" => compare(Comparison::Greater),
        ">=" => compare(Comparison::AtLeast),
        "<" => compare(Comparison::Less),
        "<=" => compare(Comparison::AtMost),
        "|" => (Operator::Bits(Bits::Or), 4),
        "&" => (Operator::Bits(Bits::And), 5),
        _ => return None,
    })
}

enum Kind {
    Value(Value),
    Condition(Condition),
}

struct Tree {
    kind: Kind,
    height: usize,
}

impl Tree {
    fn above(height: usize, kind: Kind, place: &Place) -> Result<Self, Problem> {
        if height < MAX_HEIGHT { Ok(Self { kind, height: height + 1 }) } else { Err(too_deep(place)) }
    }

    fn join(self, operator: Operator, right: Self, at: &Place) -> Result<Self, Problem> {
        let height = self.height.max(right.height);
        let kind = match operator {
            Operator::Or => Kind::Condition(Condition::Or(self.condition(at)?.into(), right.condition(at)?.into())),
            Operator::And => Kind::Condition(Condition::And(self.condition(at)?.into(), right.condition(at)?.into())),
            Operator::Compare(how) => Kind::Condition(Condition::Compare(how, self.value(at)?, right.value(at)?)),
            Operator::Bits(bits) => Kind::Value(Value::combine(bits, self.value(at)?, right.value(at)?)),
        };
        Self::above(height, kind, at)
    }

    fn negate(self, at: &Place) -> Result<Self, Problem> {
        Self::above(self.height, Kind::Condition(Condition::Not(self.condition(at)?.into())), at)
    }

    fn condition(self, place: &Place) -> Result<Condition, Problem> {
        let Kind::Condition(condition) = self.kind else {
            return Err(place
                .problem(diagnostic!("expected a comparison, found a value", "compare it, as in `flags & 1 != 0`")));
        };
        Ok(condition)
    }

    fn value(self, place: &Place) -> Result<Value, Problem> {
        let Kind::Value(value) = self.kind else {
            return Err(place
                .problem(diagnostic!("expected a value, found a comparison", "join comparisons with `&&` or `||`")));
        };
        Ok(value)
    }
}

fn too_deep(place: &Place) -> Problem {
    place.problem(diagnostic!("this condition is more than {MAX_HEIGHT} levels deep", "split it into several rules"))
}

struct Reader<'a> {
    tokens: &'a mut Tokens,
    scope: Scope<'a>,
}

impl Reader<'_> {
    /// Reads up to the first operator that binds less tightly than `loosest`.
    fn expression(&mut self, loosest: u8, nesting: usize) -> Result<Tree, Problem> {
        let place = self.tokens.place();
        let mut left = if nesting > MAX_NESTING {
            Err(too_deep(&place))
        } else if self.tokens.take("!") {
            self.expression(COMPARISON, nesting + 1).and_then(|inner| inner.negate(&place))
        } else if self.tokens.take("(") {
            self.expression(0, nesting + 1).and_then(|inner| self.tokens.expect(")", "close each `(`").map(|()| inner))
        } else {
            self.operand().map(|value| Tree { kind: Kind::Value(value), height: 0 })
        }?;
        while let Some((operator, binding)) = operator(self.tokens.peek()).filter(|found| found.1 >= loosest) {
            let place = self.tokens.place();
            self.tokens.advance();
            left = self.expression(binding + 1, nesting + 1).and_then(|right| left.join(operator, right, &place))?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value, Problem> {
        if let Token::Number(number) = *self.tokens.peek() {
            self.tokens.advance();
            return Ok(Value::Number(number));
        }
        let (name, place) = self.tokens.name("an argument, a constant or a number", "compare two, as in `fd == 1`")?;
        if let Some(number) = self.scope.constants.get(&name) {
            return Ok(Value::Number(*number));
        }
        let Some(arguments) = self.scope.arguments else { return Ok(Value::Argument(0, Width::Wide)) };
        if let Some((index, argument)) = (0..).zip(arguments).find(|(_, argument)| argument.name == name) {
            return Ok(Value::Argument(index, argument.width));
        }
        let known = arguments.iter().map(|argument| &argument.name).chain(self.scope.constants.keys());
        Err(place.problem(unknown("argument or constant", &name, known.map(String::as_str))))
    }
}
