//! Payloads as WASI modules: bodies that are written in WAT, and steps that are lowered to it.

mod link;
mod lower;
#[cfg(all(test, feature = "wasm"))]
mod tests;

use sandrill_config::{Diagnostic, diagnostic};

use crate::scene::{Fault, Value};
use crate::{Body, Kind, Payload, Scene, Success, code};

pub(crate) const FILE_NAME: &str = "call.wat";

/// A module that only gives signs of life, with the probe's frames. It takes [`idle_argument`].
pub const IDLE: &str = include_str!("../../preludes/idle.wat");

pub fn idle_argument(nonce: &str) -> String {
    [code::HELLO, code::DONE].map(|kind| format!("\n@@{nonce} {kind} 0 0 0\n")).concat()
}

impl Payload {
    /// Whether it is written for a tier that runs modules, and for no other.
    pub fn is_module(&self) -> bool {
        self.calls.iter().any(|body| matches!(body, Body::Wat(_)))
    }

    /// Why no module can make its attempt. Then a tier that runs modules has stopped nothing.
    pub fn beyond_wasi(&self) -> Option<&'static str> {
        let of_body = |body: &Body| match body {
            Body::Wat(_) => None,
            Body::Steps(steps) => steps.iter().find_map(lower::beyond),
            _ => Some("it is a script, and the tier runs only modules"),
        };
        let needs_a_listener = matches!(self.success, Some(Success::Arrived(_))) && !self.is_module();
        self.calls.iter().find_map(of_body).or(needs_a_listener.then_some(lower::NO_STREAMS))
    }
}

/// The whole text of the module for a body.
pub(crate) fn module(body: &Body, kind: Kind, scene: &Scene) -> Result<String, Fault> {
    let fields = match body {
        Body::Steps(steps) => lower::lower(steps, kind, scene)?,
        Body::Wat(text) => scene.expand(text, literal)?,
        _ => return Err(diagnostic!("only steps and WAT become a module").into()),
    };
    Ok(link::link(&fields, scene.nonce)?)
}

/// A text goes between quotes, and none of its bytes can end them.
fn literal(value: Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        Value::Text(text) => link::escaped(text.as_bytes()),
    }
}

/// The error carries a piece of the offending line, where there is one.
pub(crate) fn check(text: &str, kind: Kind) -> Result<(), (Option<&str>, Diagnostic)> {
    let words = || text.lines().flat_map(|line| link::words(line.split(";;").next().unwrap_or(line)));
    let follows = |first: &str, second: &str| words().zip(words().skip(1)).any(|pair| pair == (first, second));
    if !follows("func", "$main") || words().next() == Some("module") {
        return Err((
            None,
            diagnostic!("this is not a module's fields", "write `(func $main …)`, with no `(module` round it"),
        ));
    }
    let is_index = |word: &str| word.starts_with(|c: char| c == '$' || c.is_ascii_digit());
    if words().zip(words().skip(1)).any(|(word, next)| word == "start" && is_index(next)) {
        let message = diagnostic!(
            "a module must do nothing outside an arena",
            "remove `start`, which would run before the guard"
        );
        return Err((text.lines().find(|line| line.contains("(start")).map(str::trim), message));
    }
    if kind == Kind::Hostile && !follows("call", "$attempt") {
        return Err((
            None,
            diagnostic!("the module never says that it is about to try", "put `(call $attempt)` before it"),
        ));
    }
    Ok(())
}

/// Finds mistakes of syntax and unknown names in `text`, of which `module` was made. Those of type show in a run.
#[cfg(feature = "wasm")]
pub(crate) fn assemble<'a>(text: &'a str, module: &str) -> Result<(), (Option<&'a str>, Diagnostic)> {
    let Err(error) = wat::parse_str(module) else { return Ok(()) };
    let said = error.to_string();
    let number = said.split_once("<anon>:").and_then(|(_, place)| place.split(':').next()?.parse::<usize>().ok());
    let line = number.and_then(|number| text.lines().nth(number.checked_sub(link::FIRST_LINE)?)).map(str::trim);
    let why = said.lines().next().unwrap_or_default().split(" at <anon>").next().unwrap_or_default();
    Err((line.filter(|line| !line.is_empty()), diagnostic!("this is not valid WAT: {why}")))
}
