//! Evaluates a layer's Rego for a call, and checks the shape of the result.

use std::collections::BTreeMap;
use std::fmt::Display;

use regorus::{Engine, Value};
use sandrill_api::Severity;
use sandrill_config::{Diagnostic, Problem};
use serde::{Deserialize, Serialize};

use super::input::{Input, list};
use super::{PACKAGE, Rego, RegoFile, RegoLayer};
use crate::rules::Action;

/// Of a message from regorus, which may quote a call's arguments.
const MAX_MESSAGE_CHARS: usize = 200;

/// A Rego rule that holds for a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Firing {
    pub id: String,
    pub action: Action,
    pub severity: Option<Severity>,
    /// True for a `deny` to which an `allow` of its layer is an exception.
    pub is_lifted: bool,
}

pub struct Interpreter {
    layers: Vec<RegoLayer>,
    /// For each layer, from its first evaluation on.
    engines: Vec<Option<Engine>>,
    /// The fields of the input that are about the sandbox.
    context: BTreeMap<Value, Value>,
}

impl Interpreter {
    pub fn new(Rego { layers, tier, tool }: Rego) -> Self {
        let context = [("tier", tier), ("tool", tool)].into_iter();
        let context = context.filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        Self { engines: vec![None; layers.len()], layers, context }
    }

    /// Sets the command that the sandbox was given.
    pub fn set_task(&mut self, argv: &[String]) {
        self.context.insert("task".into(), BTreeMap::from([("argv".into(), list(argv))]).into());
    }

    /// The rules that hold in the layer at this position of [`Rego::layers`], or one line that says what went wrong.
    pub fn evaluate(&mut self, position: usize, input: &Input) -> Result<Vec<Firing>, String> {
        let layer = &self.layers[position];
        // An error can leave an engine in the middle of a rule, so it is kept only after a success.
        let mut engine = self.engines[position].take().map_or_else(|| engine_for(layer), Ok)?;
        let mut firings: Vec<Firing> = Vec::new();
        // Path by path, or a link in an allowed folder would lead out of it.
        for path in input.paths.iter().map(|path| Some(&**path)).chain(input.paths.is_empty().then_some(None)) {
            engine.set_input(input.to_value(path, self.context.clone()));
            let mut is_excepted = false;
            for action in [Action::Allow, Action::Deny, Action::Log] {
                if !layer.rules.iter().any(|rule| rule.action == action && rule.calls.contains(&input.kind)) {
                    continue;
                }
                let result = engine.eval_rule(format!("{PACKAGE}.{action}")).map_err(one_line)?;
                for member in result.as_set().map_err(|_| format!("`{action}` is not a set"))? {
                    let (id, severity) = read_member(layer, action, member)?;
                    is_excepted |= action == Action::Allow;
                    let is_lifted = is_excepted && action == Action::Deny;
                    match firings.iter_mut().find(|earlier| earlier.id == id) {
                        Some(earlier) => {
                            earlier.is_lifted &= is_lifted;
                            earlier.severity = earlier.severity.max(severity);
                        }
                        None => firings.push(Firing { id, action, severity, is_lifted }),
                    }
                }
            }
        }
        self.engines[position] = Some(engine);
        Ok(firings)
    }
}

fn engine_for(layer: &RegoLayer) -> Result<Engine, String> {
    let mut engine = Engine::new();
    // Otherwise a builtin that fails is undefined, and a `deny` that uses it lets the call through.
    engine.set_strict_builtin_errors(true);
    for file in &layer.files {
        engine.add_policy(file.name.clone(), file.text.clone()).map_err(one_line)?;
    }
    Ok(engine)
}

fn read_member(layer: &RegoLayer, action: Action, member: &Value) -> Result<(String, Option<Severity>), String> {
    let id = member.as_string().or_else(|_| member["id"].as_string()).map_or("", |id| id);
    if !layer.rules.iter().any(|rule| (rule.action, &*rule.id) == (action, id)) {
        return Err(format!("`{action}` holds something that is not the id of one of its rules"));
    }
    let severity = match &member["severity"] {
        Value::Undefined => None,
        given => Some(severity(given).ok_or(format!("the severity of `{id}` is not low, medium, high or critical"))?),
    };
    Ok((id.into(), severity))
}

pub(super) fn severity(value: &Value) -> Option<Severity> {
    let word = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(value.as_string().ok()?);
    Severity::deserialize(word).ok()
}

/// Splits an error of regorus into its file and line, if it has them, and its message.
fn split_error(error: impl Display) -> (Option<(String, usize)>, String) {
    let text = error.to_string();
    let place = || {
        let mut parts = text.trim_start().strip_prefix("--> ")?.lines().next()?.rsplitn(3, ':').skip(1);
        let line = parts.next()?.parse().ok()?;
        Some((parts.next()?.to_owned(), line))
    };
    // The lines that quote the policy are left out, since the sandbox is shown this message.
    let message = text.split("\nerror: ").skip(1).filter_map(|rest| rest.lines().next()).find(|line| !line.is_empty());
    let message = message.or(text.trim().lines().next()).unwrap_or_default();
    (place(), message.trim_end_matches(':').chars().take(MAX_MESSAGE_CHARS).collect())
}

pub(super) fn syntax_error(files: &[RegoFile], error: impl Display) -> Problem {
    let (place, what) = split_error(error);
    let message = Diagnostic::new(what, "");
    match place.and_then(|(path, line)| Some((files.iter().find(|file| file.path == path)?, line))) {
        Some((file, line)) => file.problem(line, message),
        None => Problem::new(&files[0].path, message),
    }
}

fn one_line(error: impl Display) -> String {
    match split_error(error) {
        (Some((file, line)), message) => format!("{file}:{line}: {message}"),
        (None, message) => message,
    }
}
