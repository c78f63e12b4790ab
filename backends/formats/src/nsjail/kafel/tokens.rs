//! Tokens, where each came from, and a cursor over them.

use std::rc::Rc;

use sandrill_config as document;
use sandrill_config::{Diagnostic, Problem, diagnostic};

pub const ACTIONS: [&str; 10] =
    ["ALLOW", "LOG", "KILL", "KILL_THREAD", "KILL_PROCESS", "DENY", "USER_NOTIF", "ERRNO", "TRAP", "TRACE"];
pub const KEYWORDS: [&str; 6] = ["POLICY", "USE", "DEFAULT", "SYSCALL", "ON", "define"];
/// The longer ones come first, so that `<=` is not read as `<`.
pub const SYMBOLS: [&str; 19] =
    ["==", "!=", "<=", ">=", "||", "&&", "<", ">", "|", "&", "[", "]", "(", ")", "{", "}", ",", "!", "#"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    /// An action, a keyword or a symbol.
    Fixed(&'static str),
    Name(String),
    Number(u64),
    End,
}

pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Clone)]
pub struct Place {
    pub source: Rc<Source>,
    pub line: usize,
}

impl Place {
    pub fn problem(&self, message: Diagnostic) -> Problem {
        Problem::at(&self.source.name, &self.source.text, Some(self.line), message)
    }
}

pub struct Tokens {
    rest: std::vec::IntoIter<(Token, Place)>,
    next: (Token, Place),
}

impl Tokens {
    /// `start` is the place of the end if there are no tokens. Otherwise the end is where the last one is.
    pub fn new(tokens: Vec<(Token, Place)>, start: Place) -> Self {
        let mut tokens = Self { rest: tokens.into_iter(), next: (Token::End, start) };
        tokens.advance();
        tokens
    }

    pub fn peek(&self) -> &Token {
        &self.next.0
    }

    pub fn place(&self) -> Place {
        self.next.1.clone()
    }

    pub fn advance(&mut self) {
        self.next = self.rest.next().unwrap_or_else(|| (Token::End, self.place()));
    }

    /// Takes the next token if it is `fixed`.
    pub fn take(&mut self, fixed: &'static str) -> bool {
        let found = *self.peek() == Token::Fixed(fixed);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, fixed: &'static str, hint: &str) -> Result<(), Problem> {
        if self.take(fixed) { Ok(()) } else { Err(self.expected(&format!("`{fixed}`"), hint)) }
    }

    pub fn name(&mut self, what: &str, hint: &str) -> Result<(String, Place), Problem> {
        let (Token::Name(name), place) = self.next.clone() else { return Err(self.expected(what, hint)) };
        self.advance();
        Ok((name, place))
    }

    pub fn number(&mut self, hint: &str) -> Result<u64, Problem> {
        let Token::Number(number) = *self.peek() else { return Err(self.expected("a number", hint)) };
        self.advance();
        Ok(number)
    }

    pub fn expected(&self, what: &str, hint: &str) -> Problem {
        let found = match self.peek() {
            Token::Fixed(fixed) => format!("`{fixed}`"),
            Token::Name(name) => format!("`{name:.80}`"),
            Token::Number(number) => format!("the number {number}"),
            Token::End => "the end of the policy".into(),
        };
        self.next.1.problem(diagnostic!("expected {what}, found {found}", "{hint}"))
    }
}

/// The message for an unknown name. The policy supplies the candidates, so the search for the nearest is bounded.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    document::unknown(what, word, known.into_iter().filter(|name| name.len() <= 80).take(2000))
}
