//! Tokens of protobuf text and of JSON, which are alike enough to share a lexer.
//!
//! Placeholders are filled here. A value goes into a string as bytes, so it cannot end the string, and the tokens of
//! any other value take the placeholder's line, so errors still point into the user's file.

use sandrill_config::{Diagnostic, diagnostic};

use super::template::{Placeholder, Reading, Template};
use super::{Fault, shown};

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    /// A name or a number.
    Word(String),
    Text(Vec<u8>),
    Mark(u8),
}

pub(super) struct Token {
    pub kind: Kind,
    pub line: usize,
}

pub(super) fn tokens(text: &str, template: &mut Template) -> Result<Vec<Token>, Fault> {
    let fresh = template.clone();
    let mut lexer = Lexer::new(text, 1, Some(template));
    match lexer.run() {
        Ok(End::DoubledBraces) => {
            *template = fresh;
            let mut lexer = Lexer { doubled: true, ..Lexer::new(text, 1, Some(template)) };
            lexer.run().map(|_| lexer.tokens)
        }
        end => end.map(|_| lexer.tokens),
    }
}

enum End {
    Text,
    /// Neither syntax allows `{{`, so this is a template for Python's or Rust's `format`, where it stands for `{`.
    DoubledBraces,
}

struct Lexer<'a, 'v> {
    rest: &'a [u8],
    line: usize,
    /// Absent within a placeholder's value, which is not searched for further placeholders.
    template: Option<&'a mut Template<'v>>,
    doubled: bool,
    /// The last name before a colon: the field that a string belongs to.
    key: String,
    tokens: Vec<Token>,
}

impl<'a, 'v> Lexer<'a, 'v> {
    fn new(text: &'a str, line: usize, template: Option<&'a mut Template<'v>>) -> Self {
        Self { rest: text.as_bytes(), line, template, doubled: false, key: String::new(), tokens: Vec::new() }
    }

    fn run(&mut self) -> Result<End, Fault> {
        while let Some(&byte) = self.rest.first() {
            if let Some(brace) = self.doubled_brace() {
                self.push(Kind::Mark(brace));
                continue;
            }
            if self.bare_placeholder()? {
                continue;
            }
            match byte {
                b'\n' | b' ' | b'\t' | b'\r' | 0x0b | 0x0c => {
                    self.line += usize::from(byte == b'\n' && self.template.is_some());
                    self.take(1);
                }
                b'#' => _ = self.take_while(usize::MAX, |byte| byte != b'\n'),
                b'"' | b'\'' => self.string(byte)?,
                b'{' if self.rest.starts_with(b"{{") && self.template.is_some() => return Ok(End::DoubledBraces),
                b'{' | b'}' | b'<' | b'>' | b'[' | b']' | b':' | b',' | b';' => {
                    self.take(1);
                    self.push(Kind::Mark(byte));
                }
                _ => {
                    match self.take_while(usize::MAX, |byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte)) {
                        [] => return Err(self.stray()),
                        word => self.push(Kind::Word(String::from_utf8_lossy(word).into())),
                    }
                }
            }
        }
        Ok(End::Text)
    }

    fn take(&mut self, count: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, most: usize, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().take(most).take_while(|byte| wanted(**byte)).count())
    }

    fn push(&mut self, kind: Kind) {
        match (&kind, self.tokens.last().map(|token| &token.kind)) {
            (Kind::Mark(b':'), Some(Kind::Word(key))) => self.key.clone_from(key),
            (Kind::Mark(b':'), Some(Kind::Text(key))) => self.key = String::from_utf8_lossy(key).into(),
            _ => {}
        }
        self.tokens.push(Token { kind, line: self.line });
    }

    fn doubled_brace(&mut self) -> Option<u8> {
        (self.doubled && matches!(self.rest, [b'{', b'{', ..] | [b'}', b'}', ..])).then(|| self.take(2)[0])
    }

    /// Outside a string a name alone in braces is never valid syntax, so it is always a placeholder.
    fn bare_placeholder(&mut self) -> Result<bool, Fault> {
        let (Some(template), Some(found)) = (&mut self.template, Placeholder::starting(self.rest)) else {
            return Ok(false);
        };
        if let Some(value) = template.value(found.name, Reading::Required, self.line)? {
            self.insert(&shown(found.name), value)?;
        }
        self.take(found.len);
        Ok(true)
    }

    fn insert(&mut self, name: &str, value: &str) -> Result<(), Fault> {
        let after_colon = self.tokens.last().is_some_and(|token| token.kind == Kind::Mark(b':'));
        // For `cwd: {DIR}`, a path can only be meant as a string, and the user's shell has eaten its quotes.
        if after_colon && value.starts_with('/') {
            self.push(Kind::Text(value.into()));
            return Ok(());
        }
        let mut inner = Lexer::new(value, self.line, None);
        inner
            .run()
            .map_err(|fault| Fault { message: fault.message.about(format_args!("in the value of {name}")), ..fault })?;
        if after_colon && inner.tokens.is_empty() {
            let message = Diagnostic::new(
                format!("{name} is empty, but `{}` needs a value", shown(&self.key)),
                format!("use --set {name}=VALUE"),
            );
            return Err(Fault::at(self.line, message));
        }
        inner.tokens.into_iter().for_each(|token| self.push(token.kind));
        Ok(())
    }

    fn string(&mut self, quote: u8) -> Result<(), Fault> {
        self.take(1);
        let mut bytes = Vec::new();
        loop {
            if let Some(brace) = self.doubled_brace() {
                bytes.push(brace);
            } else if let (Some(template), Some(found)) = (&mut self.template, Placeholder::starting(self.rest)) {
                let value = template.value(found.name, found.reading(&self.key, &bytes), self.line)?;
                let written = self.take(found.len);
                bytes.extend(value.map_or(written, str::as_bytes));
            } else {
                match *self.take(1) {
                    [b'\\'] => self.escape(&mut bytes)?,
                    [byte] if byte == quote => break,
                    [byte] if byte != b'\n' => bytes.push(byte),
                    _ => {
                        return Err(Fault::at(
                            self.line,
                            diagnostic!("this string is not closed", "end it on the line where it starts"),
                        ));
                    }
                }
            }
        }
        self.push(Kind::Text(bytes));
        Ok(())
    }

    fn escape(&mut self, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        let start = self.rest;
        self.escaped(bytes).ok_or_else(|| {
            let escape = shown(&String::from_utf8_lossy(&start[..start.len() - self.rest.len()]));
            Fault::at(self.line, diagnostic!("`\\{escape}` is not a valid escape", "write a backslash as `\\\\`"))
        })
    }

    fn escaped(&mut self, bytes: &mut Vec<u8>) -> Option<()> {
        if let Some(octal) = self.digits(8, 1, 3) {
            // Protobuf keeps the low byte of `\400` and above.
            bytes.push(octal as u8);
            return Some(());
        }
        let json = self.tokens.first().is_some_and(|token| token.kind == Kind::Mark(b'{'));
        let byte = match *self.take(1).first()? {
            b'a' => 0x07,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0b,
            b'f' => 0x0c,
            b'r' => b'\r',
            b'/' if json => b'/',
            same @ (b'\\' | b'\'' | b'"' | b'?') => same,
            b'x' | b'X' => self.digits(16, 1, 2)? as u8,
            letter @ (b'u' | b'U') => {
                let c = self.unicode(if letter == b'u' { 4 } else { 8 })?;
                bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
                return Some(());
            }
            _ => return None,
        };
        bytes.push(byte);
        Some(())
    }

    fn unicode(&mut self, digits: usize) -> Option<char> {
        let first = self.digits(16, digits, digits)?;
        if !(0xd800..0xdc00).contains(&first) {
            return char::from_u32(first);
        }
        self.rest = self.rest.strip_prefix(b"\\u")?;
        char::decode_utf16([first as u16, self.digits(16, 4, 4)? as u16]).next()?.ok()
    }

    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Option<u32> {
        let digits = self.take_while(most, |byte| char::from(byte).is_digit(radix));
        u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok().filter(|_| digits.len() >= least)
    }

    fn stray(&self) -> Fault {
        let stray = String::from_utf8_lossy(self.rest).chars().next().unwrap_or_default();
        let invisible = match stray {
            '\u{a0}' | '\u{202f}' | '\u{2007}' => Some("no-break space"),
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some("invisible character"),
            _ => stray.is_whitespace().then_some("kind of space"),
        };
        if let Some(what) = invisible {
            let hint = "nsjail refuses it too; delete it, or type a plain space in its place";
            return Fault::at(
                self.line,
                Diagnostic::new(format!("unexpected {what} (U+{:04X})", u32::from(stray)), hint),
            );
        }
        let hint = match self.rest {
            [b'/', b'/' | b'*', ..] => "a comment starts with `#`",
            [b'`', b'`', b'`', ..] => "remove the Markdown fence round the file",
            [b'=', ..] => "write a field as `name: value`",
            [b'%' | b'$' | b'|' | b'@', ..] => {
                "placeholders are {NAME}, ${NAME} or {{ NAME }}; render any other kind of template first"
            }
            _ => "text goes between straight quotes, as in \"/tmp\"",
        };
        Fault::at(self.line, Diagnostic::new(format!("unexpected `{}`", shown(&stray.to_string())), hint))
    }
}
