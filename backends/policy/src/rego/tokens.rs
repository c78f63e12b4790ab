//! Checks on a file's tokens: that it is safe to parse, and that it names only what exists.

use std::collections::BTreeSet;

use regorus::unstable::{BUILTINS, Lexer, Source, Token, TokenKind};
use sandrill_config::{Diagnostic, Problem, diagnostic, unknown};

use super::RegoFile;
use super::input::FIELDS;
use super::interpreter::syntax_error;

const MAX_DEPTH: usize = 24;
/// Of one expression, without what is inside its brackets. The parser's tree is as deep as a chain of operators is long.
const MAX_CHAIN: usize = 512;
/// Of a layer's tokens, each counted as often as the parser may read it.
const MAX_READS: usize = 1_000_000;

/// These may stand before a parenthesis, and are not in the table of builtins.
const NOT_BUILTINS: [&str; 9] = ["as", "else", "every", "if", "in", "not", "print", "set", "some"];

pub(super) fn tokens(file: &RegoFile) -> Result<Vec<Token>, Problem> {
    let fail = |error| syntax_error(std::slice::from_ref(file), error);
    let source = Source::from_contents(file.path.clone(), file.text.clone()).map_err(fail)?;
    let (mut lexer, mut tokens) = (Lexer::new(&source), Vec::new());
    loop {
        match lexer.next_token().map_err(fail)? {
            Token(TokenKind::Eof, _) => return Ok(tokens),
            token => tokens.push(token),
        }
    }
}

fn text_if(token: Option<&Token>, kind: TokenKind) -> &str {
    token.filter(|token| token.0 == kind).map_or("", |token| token.1.text())
}

fn symbol(token: Option<&Token>) -> &str {
    text_if(token, TokenKind::Symbol)
}

/// The inside of a pair of brackets, or the top of a file.
#[derive(Clone, Copy)]
struct Level {
    /// How often the parser may read the first item, which it tries as a comprehension too.
    first_reads: usize,
    later_reads: usize,
    is_at_first: bool,
    chain: usize,
}

/// Refuses a file that would overflow the parser's stack, or keep it busy for long. `reads` counts for a whole layer.
pub(super) fn check_size(file: &RegoFile, tokens: &[Token], reads: &mut usize) -> Result<(), Problem> {
    let (mut level, mut outer) = (Level { first_reads: 1, later_reads: 1, is_at_first: false, chain: 0 }, Vec::new());
    let is_operator = |token: &Token| match symbol(Some(token)) {
        "" => token.1.text() == "in" || token.0 == TokenKind::Number && token.1.text().starts_with('-'),
        text => !"()[]{},;".contains(text),
    };
    for (index, token) in tokens.iter().enumerate() {
        let previous = &tokens[index.saturating_sub(1)];
        if previous.1.line != token.1.line && !is_operator(previous) && !is_operator(token) {
            level.chain = 0;
        }
        level.chain += 1;
        let own_reads = if level.is_at_first { level.first_reads } else { level.later_reads };
        *reads += own_reads;
        match symbol(Some(token)) {
            bracket @ ("(" | "[" | "{") => {
                outer.push(level);
                let first_reads = if bracket == "(" { own_reads } else { 2 * own_reads };
                level = Level { first_reads, later_reads: own_reads, is_at_first: true, chain: 0 };
            }
            ")" | "]" | "}" => level = outer.pop().unwrap_or(level),
            "," => (level.is_at_first, level.chain) = (false, 0),
            ";" => level.chain = 0,
            _ => {}
        }
        let message = if outer.len() > MAX_DEPTH {
            diagnostic!("brackets are nested more than {MAX_DEPTH} deep", "give the inner parts names of their own")
        } else if level.chain > MAX_CHAIN {
            diagnostic!("this expression has more than {MAX_CHAIN} parts", "split it into several")
        } else if *reads > MAX_READS {
            diagnostic!("this layer's Rego would take too long to parse", "shorten it, or nest its brackets less")
        } else {
            continue;
        };
        return Err(file.problem(token.1.line as usize, message));
    }
    Ok(())
}

/// Refuses a function or a field of the input that does not exist. regorus would notice the first only when it is
/// called, and the second never. `functions` are the layer's own, by their full names.
pub(super) fn check_names(
    file: &RegoFile,
    tokens: &[Token],
    package: &str,
    functions: &BTreeSet<String>,
) -> Result<(), Problem> {
    let word = |index: usize| text_if(tokens.get(index), TokenKind::Ident);
    let mut next = 0;
    while next < tokens.len() {
        let (start, mut parts) = (next, vec![word(next)]);
        next += 1;
        if parts[0].is_empty() || start > 0 && symbol(tokens.get(start - 1)) == "." {
            continue;
        }
        while symbol(tokens.get(next)) == "." && !word(next + 1).is_empty() {
            parts.push(word(next + 1));
            next += 2;
        }
        let is_called = symbol(tokens.get(next)) == "(" && tokens[next].1.start == tokens[next - 1].1.end;
        let objection = match parts[..] {
            _ if is_called => unknown_function(&parts.join("."), package, functions),
            ["input", field, ..] if !FIELDS.contains(&field) => Some(unknown("field of `input`", field, FIELDS)),
            ["input", "task", field, ..] if field != "argv" => Some(unknown("field of `input.task`", field, ["argv"])),
            _ => None,
        };
        if let Some(message) = objection {
            return Err(file.problem(tokens[start].1.line as usize, message));
        }
    }
    Ok(())
}

fn unknown_function(name: &str, package: &str, functions: &BTreeSet<String>) -> Option<Diagnostic> {
    if functions.contains(name) || functions.contains(&format!("{package}.{name}")) || NOT_BUILTINS.contains(&name) {
        return None;
    }
    if ["http.send", "net.lookup_ip_addr", "opa.runtime", "rand.intn", "time.now_ns", "uuid.rfc4122"].contains(&name) {
        let hint = "a rule decides from its input alone, with no network, files, environment, clock or chance";
        return Some(diagnostic!("`{name}` is not allowed", "{hint}"));
    }
    if BUILTINS.contains_key(name) {
        return None;
    }
    let ending = format!(".{}", name.rsplit('.').next().unwrap_or(name));
    let hint = match functions.iter().find(|full| full.ends_with(&ending)) {
        Some(full) => format!("call another package's function by its full name, `{full}`"),
        None => "docs/rules.md lists the builtins that exist".into(),
    };
    Some(diagnostic!("there is no function `{name}`", "{hint}"))
}
