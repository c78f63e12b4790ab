//! From text to tokens. An included file's tokens take the place of its `#include`, which may stand anywhere.

use std::rc::Rc;

use sandrill_config::{Diagnostic, MAX_BYTES, Problem, diagnostic};

use super::Include;
use super::tokens::{ACTIONS, KEYWORDS, Place, SYMBOLS, Source, Token, Tokens};

/// Kafel's own limit.
const MAX_INCLUDE_DEPTH: usize = 16;
/// Files that each include the next one twice would otherwise multiply within the depth.
const MAX_INCLUDES: usize = 1024;
const MAX_TOTAL_BYTES: usize = 2 * MAX_BYTES as usize;

/// The tokens and, if anything was included, one text that has the same tokens.
pub fn read(name: &str, text: &str, include: &Include) -> Result<(Tokens, Option<String>), Problem> {
    if text.len() > MAX_TOTAL_BYTES {
        return Err(Problem::new(name, too_large()));
    }
    let source = Rc::new(Source { name: name.into(), text: text.into() });
    let mut lexer = Lexer {
        include,
        tokens: Vec::new(),
        expanded: String::new(),
        open: Vec::new(),
        includes: 0,
        bytes: text.len(),
    };
    lexer.file(&source)?;
    Ok((Tokens::new(lexer.tokens, Place { source, line: 1 }), (lexer.includes > 0).then_some(lexer.expanded)))
}

fn too_large() -> Diagnostic {
    Diagnostic::new(
        format!("the policy, with what it includes, is larger than {} MiB", MAX_TOTAL_BYTES >> 20),
        "shorten it",
    )
}

struct Lexer<'a> {
    include: &'a Include<'a>,
    tokens: Vec<(Token, Place)>,
    /// The tokens as they were spelt. Comments are left out, since the end of a file may be what ends one.
    expanded: String,
    /// The included files that are being read, outermost first.
    open: Vec<String>,
    includes: usize,
    bytes: usize,
}

impl Lexer<'_> {
    fn file(&mut self, source: &Rc<Source>) -> Result<(), Problem> {
        let mut text = Text { rest: &source.text, place: Place { source: source.clone(), line: 1 } };
        loop {
            text.take_while(|c| matches!(c, ' ' | '\t' | '\r' | '\n'));
            let (place, before) = (text.place.clone(), text.rest);
            if text.rest.is_empty() {
                return Ok(());
            } else if text.take_prefix("//") {
                text.take_while(|c| c != '\n');
            } else if text.take_prefix("/*") {
                // For Kafel the end of an included file also ends a comment.
                if !text.finish_comment() && self.open.is_empty() {
                    return Err(place
                        .problem(diagnostic!("this comment never ends", "end it with ` */`; `**/` does not end one")));
                }
            } else if text.take_prefix("#include") {
                while let Some(name) = text.included_name()? {
                    self.follow(name, &place)?;
                }
            } else {
                self.tokens.push((text.token()?, place));
                self.expanded.extend([&before[..before.len() - text.rest.len()], " "]);
            }
        }
    }

    fn follow(&mut self, wanted: &str, place: &Place) -> Result<(), Problem> {
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(
                place.problem(diagnostic!("there are more than {MAX_INCLUDES} includes", "include each file once"))
            );
        }
        if self.open.len() == MAX_INCLUDE_DEPTH {
            let message =
                diagnostic!("includes nest more than {MAX_INCLUDE_DEPTH} deep", "include this from an outer file");
            return Err(place.problem(message));
        }
        let (name, text) = (self.include)(wanted).map_err(|error| {
            let hint = if error.hint.is_empty() { "check the file's name" } else { &error.hint };
            place.problem(Diagnostic::new(format!("cannot include `{wanted:.200}`: {}", error.what), hint))
        })?;
        if self.open.contains(&name) {
            return Err(place.problem(diagnostic!("`{name}` ends up including itself", "remove this include")));
        }
        self.bytes += text.len();
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(place.problem(too_large()));
        }
        self.open.push(name.clone());
        self.file(&Rc::new(Source { name, text }))?;
        self.open.pop();
        Ok(())
    }
}

/// What is left of one file.
struct Text<'a> {
    rest: &'a str,
    place: Place,
}

impl<'a> Text<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.place.line += taken.matches('\n').count();
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    fn take_prefix(&mut self, prefix: &str) -> bool {
        let found = self.rest.starts_with(prefix);
        if found {
            self.take(prefix.len());
        }
        found
    }

    /// Whether the comment has an end. Kafel reads stars in pairs, so it runs on past `**/`.
    fn finish_comment(&mut self) -> bool {
        while !self.rest.is_empty() {
            self.take_while(|c| c != '*');
            if self.take_prefix("*/") {
                return true;
            }
            if !self.take_prefix("**") {
                self.take_prefix("*");
            }
        }
        false
    }

    /// The next name in an `#include`, or nothing at the directive's end.
    fn included_name(&mut self) -> Result<Option<&'a str>, Problem> {
        let spaced = !self.take_while(|c| matches!(c, ' ' | '\t' | '\r')).is_empty();
        if self.take_prefix("\n") || self.take_prefix(";") {
            return Ok(None);
        }
        match self.rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((name, _)) if spaced && !name.is_empty() => {
                self.take(name.len() + 2);
                Ok(Some(name))
            }
            _ => Err(self
                .place
                .problem(diagnostic!("malformed include", "write `#include \"file\"`, then a new line or `;`"))),
        }
    }

    fn token(&mut self) -> Result<Token, Problem> {
        if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| self.take_prefix(symbol)) {
            return Ok(Token::Fixed(symbol));
        }
        match self.rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => self.number().map(Token::Number),
            [first, ..] if first.is_ascii_alphabetic() => {
                let word = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
                let fixed = ACTIONS.into_iter().chain(KEYWORDS).find(|fixed| *fixed == word);
                Ok(fixed.map_or_else(|| Token::Name(word.into()), Token::Fixed))
            }
            _ => {
                let found = self.rest.chars().next().unwrap_or_default();
                let hint = match found {
                    '=' => "compare with `==`",
                    '_' => "a name starts with a letter; name an argument yourself, as in `read(a, b) { a == 0 }`",
                    ';' => "separate items with `,`",
                    _ => "remove it, or put it in a comment",
                };
                Err(self.place.problem(diagnostic!("unexpected character {found:?}", "{hint}")))
            }
        }
    }

    fn number(&mut self) -> Result<u64, Problem> {
        let negative = self.take_prefix("-");
        let (prefix, radix) = match self.rest.as_bytes() {
            [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit() => (2, 16),
            [b'0', b'b', b'0' | b'1', ..] => (2, 2),
            [b'0', ..] => (0, 8),
            _ => (0, 10),
        };
        self.take(prefix);
        let digits = self.take_while(|c| c.is_digit(radix));
        if radix == 8 {
            // Kafel drops an octal number's digits from the first 8 or 9 on.
            self.take_while(|c| c.is_ascii_digit());
        }
        let number = u64::from_str_radix(digits, radix).map_err(|_| {
            self.place.problem(diagnostic!("this number does not fit in 64 bits", "the largest is 0xffffffffffffffff"))
        })?;
        Ok(if negative { number.wrapping_neg() } else { number })
    }
}
