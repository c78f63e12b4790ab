//! From a layer's Rego files to its rules: their ids, their places, and the calls that each is about.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use regorus::Engine;
use regorus::unstable::{BoolOp, Expr, Literal, Query, Rule, RuleHead};
use sandrill_config::{Diagnostic, MAX_BYTES, Problem, diagnostic, unknown};

use super::interpreter::{severity, syntax_error};
use super::{PACKAGE, RegoFile, RegoLayer, RegoRule, tokens};
use crate::rules::{Action, CallKind, CallName, check_id};

/// Enough for the deepest tree that `tokens` lets through. Only what is used takes memory.
const STACK_BYTES: usize = 128 << 20;
/// Ordering the lines of a body takes time that grows with the square of their number.
const READ_TIME: Duration = Duration::from_secs(10);
const MAX_RULES: usize = 1024;

impl RegoLayer {
    /// There must be at least one file. None of it is evaluated.
    pub fn read(index: usize, files: Vec<RegoFile>) -> Result<Self, Problem> {
        let fail = |message| Problem::new(&files[0].path, message);
        let ((send, result), copy) = (mpsc::channel(), files.clone());
        let reader = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = send.send(rules(&copy)));
        let reader = reader.map_err(|error| fail(diagnostic!("cannot be read: {error}")))?;
        let rules = result.recv_timeout(READ_TIME).map_err(|error| match error {
            // The thread cannot be stopped, and is left to finish by itself.
            RecvTimeoutError::Timeout => fail(Diagnostic::new(
                format!("this layer's Rego took more than {} s to read", READ_TIME.as_secs()),
                "shorten its longest bodies, or nest its brackets less",
            )),
            RecvTimeoutError::Disconnected => fail(diagnostic!("the Rego parser crashed on this layer")),
        })?;
        _ = reader.join();
        Ok(Self { index, files, rules: rules? })
    }
}

fn rules(files: &[RegoFile]) -> Result<Vec<RegoRule>, Problem> {
    let (mut engine, mut parsed, mut bytes, mut reads) = (Engine::new(), Vec::new(), 0, 0);
    for file in files {
        bytes += file.text.len() as u64;
        if bytes > MAX_BYTES {
            return Err(Problem::new(&file.path, diagnostic!("this layer's Rego is larger than the limit of 1 MiB")));
        }
        let tokens = tokens::tokens(file)?;
        if tokens.is_empty() {
            return Err(Problem::new(&file.path, diagnostic!("it is empty", "start it with `package sandrill`")));
        }
        tokens::check_size(file, &tokens, &mut reads)?;
        let package = engine.add_policy(file.path.clone(), file.text.clone());
        parsed.push((package.map_err(|error| syntax_error(files, error))?, tokens));
    }
    let (mut rules, mut functions) = (Vec::new(), BTreeSet::new());
    for (index, (module, (package, _))) in engine.get_modules().iter().zip(&parsed).enumerate() {
        for rule in &module.policy {
            let line = rule.span().line as usize;
            let fail = |message| files[index].problem(line, message);
            let (name, is_function) = name_of(rule);
            functions.extend(is_function.then(|| format!("{package}.{name}")));
            if matches!(&**rule, Rule::Spec { head: RuleHead::Set { .. }, bodies, .. } if bodies.len() > 1) {
                return Err(fail(diagnostic!("this rule has several bodies", "repeat its head before each")));
            }
            let root = name.split(['.', '[']).next().unwrap_or_default();
            match [Action::Deny, Action::Allow, Action::Log].into_iter().find(|action| action.to_string() == root) {
                Some(action) if package == PACKAGE => {
                    let (id, calls) = definition(rule, action, &files[index])?;
                    rules.push(RegoRule { id, action, calls, file: index, line });
                }
                Some(Action::Deny) => {
                    return Err(fail(diagnostic!("this `deny` is never asked", "put it in `package sandrill`")));
                }
                _ => {}
            }
            if rules.len() > MAX_RULES {
                return Err(fail(diagnostic!("a layer has at most {MAX_RULES} Rego rules", "match a set of values")));
            }
        }
    }
    for (file, (package, tokens)) in files.iter().zip(&parsed) {
        tokens::check_names(file, tokens, package, &functions)?;
    }
    let Some(first) = rules.first() else {
        let hint = "in `package sandrill`, write `deny contains \"ID\" if { … }`";
        return Err(Problem::new(&files[0].path, Diagnostic::new("this layer's Rego has no rule", hint)));
    };
    let compiled = engine.compile_with_entrypoint(&format!("{PACKAGE}.{}", first.action).into());
    compiled.map_err(|error| syntax_error(files, error))?;
    Ok(rules)
}

/// Its name as it is written, and whether it is a function.
fn name_of(rule: &Rule) -> (String, bool) {
    let (name, is_function) = match rule {
        Rule::Spec { head: RuleHead::Func { refr, .. }, .. } => (refr, true),
        Rule::Spec { head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. }, .. } => (refr, false),
        Rule::Default { refr, args, .. } => (refr, !args.is_empty()),
    };
    (dotted(name), is_function)
}

/// The names in a reference, with `[]` for each index.
fn dotted(expr: &Expr) -> String {
    match expr {
        Expr::Var { span, .. } => span.text().into(),
        Expr::RefDot { refr, field, .. } => format!("{}.{}", dotted(refr), field.0.text()),
        Expr::RefBrack { refr, .. } => dotted(refr) + "[]",
        _ => "()".into(),
    }
}

fn literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::String { value, .. } | Expr::RawString { value, .. } => value.as_string().ok().map(|text| &**text),
        _ => None,
    }
}

/// The id of a `deny`, `allow` or `log`, and the calls that it is about.
fn definition(rule: &Rule, action: Action, file: &RegoFile) -> Result<(String, BTreeSet<CallKind>), Problem> {
    let fail = |message| file.problem(rule.span().line as usize, message);
    let hint = format!("write `{action} contains \"ID\" if {{ … }}`");
    let (member, bodies) = match rule {
        Rule::Spec { head: RuleHead::Set { refr, key: Some(key), .. }, bodies, .. }
            if matches!(**refr, Expr::Var { .. }) =>
        {
            (&**key, bodies)
        }
        _ => return Err(fail(diagnostic!("`{action}` must be a set of rule ids", "{hint}"))),
    };
    let mut id = literal(member);
    if let Expr::Object { fields, .. } = member {
        for (_, key, value) in fields {
            match (literal(key).unwrap_or(key.span().text()), literal(value)) {
                ("id", text) => id = text,
                ("severity", Some(word)) if severity(&word.into()).is_none() => {
                    return Err(fail(unknown("severity", word, ["low", "medium", "high", "critical"])));
                }
                ("severity", _) => {}
                (other, _) => return Err(fail(unknown("key", other, ["id", "severity"]))),
            }
        }
    }
    // A record lists the rules that never fired, and a computed id could pass for another layer's.
    let id = id.ok_or_else(|| fail(diagnostic!("a rule's id must be a string in its head", "{hint}")))?;
    check_id(id).map_err(fail)?;
    let calls = bodies.first().map_or(Ok(CallKind::ALL.into()), |body| calls_of(&body.query, file))?;
    Ok((id.into(), calls))
}

/// The calls for which a body can hold. Those are all, unless it compares `input.call` with strings.
fn calls_of(query: &Query, file: &RegoFile) -> Result<BTreeSet<CallKind>, Problem> {
    let mut calls = BTreeSet::from(CallKind::ALL);
    for statement in query.stmts.iter().filter(|statement| statement.with_mods.is_empty()) {
        let Literal::Expr { expr, .. } = &statement.literal else { continue };
        let Some(names) = compared_names(expr) else { continue };
        let fail = |message| file.problem(statement.span.line as usize, message);
        let named = names.into_iter().map(kind_named).collect::<Result<BTreeSet<_>, _>>().map_err(fail)?;
        calls.retain(|kind| named.contains(kind));
        if calls.is_empty() {
            let hint = "every line of a body must hold; for several calls write `input.call in {…}`";
            return Err(fail(Diagnostic::new("this rule can never fire", hint)));
        }
    }
    Ok(calls)
}

fn compared_names(expr: &Expr) -> Option<Vec<&str>> {
    let is_the_call = |expr: &Expr| dotted(expr) == "input.call";
    match expr {
        Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } | Expr::AssignExpr { lhs, rhs, .. } => {
            let (_, name) = [(lhs, rhs), (rhs, lhs)].into_iter().find(|(call, _)| is_the_call(call))?;
            Some(vec![literal(name)?])
        }
        Expr::Membership { key: None, value, collection, .. } if is_the_call(value) => match &**collection {
            Expr::Set { items, .. } | Expr::Array { items, .. } => items.iter().map(|item| literal(item)).collect(),
            _ => None,
        },
        _ => None,
    }
}

fn kind_named(name: &str) -> Result<CallKind, Diagnostic> {
    CallKind::named(name).ok_or_else(|| match name.parse::<CallName>() {
        Ok(CallName(kinds)) => {
            let meant = kinds.iter().map(|kind| format!("`{}`", kind.name())).collect::<Vec<_>>().join(" or ");
            diagnostic!("`input.call` is never `{name}`", "Rego has no aliases; write {meant}")
        }
        Err(_) => unknown("runtime call", name, CallKind::ALL.map(CallKind::name)),
    })
}
