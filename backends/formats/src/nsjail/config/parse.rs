//! From tokens to a tree that knows its lines, but not yet the schema.

use std::iter::Peekable;

use sandrill_config::{Diagnostic, diagnostic};

use super::lex::{Kind, Token};
use super::{Fault, shown};

/// The schema needs five levels. The limit keeps the stack safe from a file of nothing but brackets.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Text,
    Json,
}

impl Syntax {
    /// Whether `key` spells `field`. JSON may use camel case.
    pub fn spells(self, key: &str, field: &str) -> bool {
        let camel = field.split('_').enumerate().flat_map(|(word, letters)| {
            letters.bytes().enumerate().map(move |(at, b)| if word > 0 && at == 0 { b.to_ascii_uppercase() } else { b })
        });
        key == field || (self == Self::Json && key.bytes().eq(camel))
    }

    pub fn is_null(self, node: &Node) -> bool {
        self == Self::Json && matches!(&node.value, Value::Word(word) if word == "null")
    }
}

pub(super) struct Entry {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

pub(super) struct Node {
    pub line: usize,
    pub value: Value,
}

pub(super) enum Value {
    Word(String),
    Text(Vec<u8>),
    List(Vec<Node>),
    Block(Vec<Entry>),
}

pub(super) fn parse(tokens: Vec<Token>) -> Result<(Syntax, Vec<Entry>), Fault> {
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), syntax: Syntax::Text, line: 1 };
    if !parser.eat(b'{') {
        return Ok((Syntax::Text, parser.entries(None, 0)?));
    }
    parser.syntax = Syntax::Json;
    let entries = parser.entries(Some(b'}'), 0)?;
    match parser.next() {
        None => Ok((Syntax::Json, entries)),
        extra => Err(parser.expected("the end of the file", extra, "a JSON file holds one object")),
    }
}

struct Parser {
    tokens: Peekable<std::vec::IntoIter<Token>>,
    syntax: Syntax,
    /// The line of the last token taken.
    line: usize,
}

impl Parser {
    fn next_if(&mut self, wanted: impl Fn(&Kind) -> bool) -> Option<Kind> {
        let token = self.tokens.next_if(|token| wanted(&token.kind))?;
        self.line = token.line;
        Some(token.kind)
    }

    fn next(&mut self) -> Option<Kind> {
        self.next_if(|_| true)
    }

    fn eat(&mut self, mark: u8) -> bool {
        self.next_if(|kind| *kind == Kind::Mark(mark)).is_some()
    }

    fn sees(&mut self, mark: u8) -> bool {
        self.tokens.peek().is_some_and(|token| token.kind == Kind::Mark(mark))
    }

    fn expected(&self, what: &str, found: Option<Kind>, hint: &str) -> Fault {
        let found = match found {
            None => "the end of the file".into(),
            Some(Kind::Word(word)) => format!("`{}`", shown(&word)),
            Some(Kind::Text(_)) => "a string".into(),
            Some(Kind::Mark(mark)) => format!("`{}`", char::from(mark)),
        };
        Fault::at(self.line, diagnostic!("expected {what}, found {found}", "{hint}"))
    }

    /// The entries up to `close`, or up to the end of the file.
    fn entries(&mut self, close: Option<u8>, depth: usize) -> Result<Vec<Entry>, Fault> {
        let (opened, mut entries) = (self.line, Vec::new());
        loop {
            let key = match (self.next(), close) {
                (None, None) => return Ok(entries),
                (None, Some(close)) => {
                    return Err(Fault::at(
                        opened,
                        Diagnostic::new("this block is not closed", format!("add its `{}`", char::from(close))),
                    ));
                }
                (Some(Kind::Mark(mark)), Some(close)) if mark == close => return Ok(entries),
                (Some(Kind::Word(key)), _) => key,
                (Some(Kind::Text(key)), _) if self.syntax == Syntax::Json => String::from_utf8_lossy(&key).into(),
                (found, _) => return Err(self.expected("a field's name", found, "check the brackets and quotes")),
            };
            entries.push(self.entry(key, depth)?);
            if self.syntax == Syntax::Text {
                _ = self.eat(b',') || self.eat(b';');
            } else if !self.eat(b',') && !self.sees(b'}') && self.tokens.peek().is_some() {
                let found = self.next();
                return Err(self.expected("`,` or `}`", found, "JSON needs a comma between fields"));
            }
        }
    }

    fn entry(&mut self, key: String, depth: usize) -> Result<Entry, Fault> {
        let line = self.line;
        let no_colon = || {
            Fault::at(
                line,
                Diagnostic::new(
                    format!("`{0}` has no colon after it", shown(&key)),
                    format!("write `{0}: VALUE`", shown(&key)),
                ),
            )
        };
        let colon = self.eat(b':');
        if !colon && (self.syntax == Syntax::Json || !b"{<[".iter().any(|mark| self.sees(*mark))) {
            return Err(no_colon());
        }
        let node = self.node(depth + 1)?;
        match &node.value {
            Value::List(items) if !colon && items.iter().any(|item| !matches!(item.value, Value::Block(_))) => {
                Err(no_colon())
            }
            // What was taken for the value is the next field's name.
            Value::Word(_) if node.line > line && (self.sees(b':') || self.sees(b'{')) => Err(Fault::at(
                line,
                Diagnostic::new(format!("`{}` has no value", shown(&key)), "give it one, or remove it"),
            )),
            _ => Ok(Entry { key, line, node }),
        }
    }

    fn node(&mut self, depth: usize) -> Result<Node, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::at(
                self.line,
                diagnostic!("nested deeper than the limit of {MAX_DEPTH}", "check the brackets"),
            ));
        }
        let (token, text) = (self.next(), self.syntax == Syntax::Text);
        let line = self.line;
        let value = match token {
            Some(Kind::Word(mut word)) => {
                // The sign is a token of its own in protobuf, so a space may follow it.
                if word == "-"
                    && let Some(Kind::Word(digits)) = self.next_if(|kind| matches!(kind, Kind::Word(_)))
                {
                    word += &digits;
                }
                Value::Word(word)
            }
            Some(Kind::Text(mut bytes)) => {
                while let Some(Kind::Text(more)) = self.next_if(|kind| text && matches!(kind, Kind::Text(_))) {
                    bytes.extend(more);
                }
                Value::Text(bytes)
            }
            Some(Kind::Mark(b'{')) => Value::Block(self.entries(Some(b'}'), depth)?),
            Some(Kind::Mark(b'<')) if text => Value::Block(self.entries(Some(b'>'), depth)?),
            Some(Kind::Mark(b'[')) => Value::List(self.items(depth)?),
            found => return Err(self.expected("a value", found, "give a number, a name, a string or a block")),
        };
        Ok(Node { line, value })
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        let mut items = Vec::new();
        while !self.eat(b']') {
            items.push(self.node(depth + 1)?);
            if !self.eat(b',') && !self.sees(b']') {
                let found = self.next();
                return Err(self.expected("`,` or `]`", found, "a list looks like [1, 2]"));
            }
        }
        Ok(items)
    }
}
