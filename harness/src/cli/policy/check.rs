//! `sandrill policy check`: conflicts, and rules that can never fire.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandrill_config::{Diagnostic, Problem, diagnostic};
use sandrill_policy::layers::Stack;
use sandrill_policy::rego::RegoLayer;
use sandrill_policy::rules::{Action, CallKind, Key, Outcome, Pattern, Rule, Rules, RuntimeCall};

use super::{open, origin_of, place};
use crate::cli::{Failure, Status, print};

/// Finds conflicts, attempts to widen an earlier layer, and rules that can never fire
#[derive(clap::Args)]
#[command(after_help = "Exit status:
  0  nothing was found, or only notes
  1  a conflict, or a rule that can never fire
  2  a file cannot be read

Example:
  sandrill policy check --policy platform.yaml --policy tenant.d --policy user.yaml")]
pub struct Args {
    /// A layer: a file, a folder, `default`, `minimal` or `browser`. The first is the platform's
    #[arg(long, value_name = "FILE", required = true)]
    policy: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Conflict,
    NeverFires,
    /// It does no harm, and fails no check.
    Note,
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    let stack = open(&args.policy)?;
    crate::cli::warn(&sandrill_policy::layers::warnings(&args.policy, "".as_ref()));
    let rules = stack.policy.rules.all();
    let mut found: Vec<(Kind, Problem)> = stack.conflicts.iter().map(|one| (Kind::Conflict, one.clone())).collect();
    for rule in rules {
        let remark = impossible(rule).or_else(|| overruled(rule, &stack)).or_else(|| redundant(rule, &stack));
        found.extend(remark.and_then(|(kind, message)| Some((kind, origin_of(&stack, rule)?.problem(message)))));
    }
    let mut text = String::new();
    for (kind, problem) in &found {
        let label = match kind {
            Kind::Conflict => "conflict",
            Kind::NeverFires => "never fires",
            Kind::Note => "note",
        };
        text += &format!("{label}: {problem}\n");
    }
    let findings = found.iter().filter(|(kind, _)| *kind != Kind::Note).count();
    let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let in_rego = |layer: &RegoLayer| layer.rules.iter().map(|rule| &rule.id).collect::<BTreeSet<_>>().len();
    let rule_count = rules.len() + stack.policy.rego.layers.iter().map(in_rego).sum::<usize>();
    let totals = [counted(args.policy.len(), "layer"), counted(rule_count, "rule"), counted(findings, "finding")];
    print(&format!("{text}{}\n", totals.join(", ")))?;
    Ok(if findings == 0 { Status::HELD } else { Status::FINDING })
}

/// Whether it asks for what one of its calls cannot have.
fn impossible(rule: &Rule) -> Option<(Kind, Diagnostic)> {
    let lacked = |call: &CallKind| rule.patterns.keys().find(|key| !call.keys().contains(key)).map(|key| (*call, *key));
    let lacks: Vec<_> = rule.calls.iter().filter_map(lacked).collect();
    if let Some((call, key)) = lacks.first() {
        let which = if lacks.len() == rule.calls.len() { String::new() } else { format!(" for {}", call.name()) };
        let keys: Vec<_> = call.keys().iter().map(|key| format!("`{}`", key.word())).collect();
        let (id, call, key, keys) = (&rule.id, call.name(), key.word(), keys.join(", "));
        let message =
            diagnostic!("rule `{id}` can never fire{which}: `{key}` does not apply to {call}", "match it by {keys}");
        return Some((Kind::NeverFires, message));
    }
    let (hosts, ranges) = (rule.patterns.get(&Key::Host)?, rule.patterns.get(&Key::Address)?);
    let is_apart = |host: &Pattern| {
        matches!(host, Pattern::Range(_)) && ranges.iter().all(|range| !range.covers(host) && !host.covers(range))
    };
    let message = Diagnostic::new(
        format!("rule `{}` can never fire: no address is in both `host_any` and `remote_ip_cidr`", rule.id),
        "every key must hold; for either one, write two rules",
    );
    hosts.iter().all(is_apart).then_some((Kind::NeverFires, message))
}

/// Whether an `allow` loses to a `deny`, for all that it matches or for one of its entries.
fn overruled(allow: &Rule, stack: &Stack) -> Option<(Kind, Diagnostic)> {
    let rules = Some(&stack.policy.rules).filter(|_| allow.action == Action::Allow)?;
    let named = |deny: &Rule| format!("`{}` of {}", deny.id, place(origin_of(stack, deny)));
    let hint = "an `allow` lifts only a wider `deny` of its own layer";
    if let Some(deny) = rules.overriding(allow).next() {
        let what = format!("rule `{}` can never fire: {} denies all that it allows", allow.id, named(deny));
        return Some(match deny.layer > allow.layer {
            true => (Kind::Note, diagnostic!("{what}", "a later layer may tighten so")),
            false => (Kind::NeverFires, diagnostic!("{what}", "{hint}")),
        });
    }
    let (call, deny) = examples(allow).find_map(|call| denier(rules, allow, &call).map(|deny| (call, deny)))?;
    let message =
        Diagnostic::new(format!("rule `{}` allows `{call}`, but {} denies it, and wins", allow.id, named(deny)), hint);
    Some((Kind::Conflict, message))
}

/// A `deny` that is narrower than the `allow` is an exception to it, and no conflict.
fn denier<'a>(rules: &'a Rules, allow: &Rule, call: &RuntimeCall) -> Option<&'a Rule> {
    let weighed = rules.weigh(call);
    let is_exception = |deny: &Rule| allow.covers(deny) && !deny.covers(allow);
    let denials = weighed.iter().filter(|(_, outcome)| *outcome == Outcome::Denies).map(|(deny, _)| *deny);
    let deny = denials.filter(|deny| deny.layer <= allow.layer).find(|deny| !is_exception(deny));
    deny.filter(|_| weighed.iter().any(|(rule, _)| *rule == allow))
}

/// For each of its calls and entries, a call that it matches by that entry.
fn examples(rule: &Rule) -> impl Iterator<Item = RuntimeCall> {
    rule.calls.iter().flat_map(|kind| {
        let mut first = RuntimeCall { name: kind.name().into(), ..RuntimeCall::default() };
        rule.patterns.values().for_each(|patterns| first = with(&first, &patterns[0]));
        let others: Vec<_> = rule.patterns.values().flat_map(|all| &all[1..]).map(|one| with(&first, one)).collect();
        std::iter::once(first).chain(others)
    })
}

fn with(call: &RuntimeCall, pattern: &Pattern) -> RuntimeCall {
    let (mut call, text) = (call.clone(), pattern.to_string());
    let instance = text.replace("**", "*").replace('*', "any");
    match pattern {
        Pattern::Words(_) => call.argv = text.split(' ').map(Into::into).collect(),
        Pattern::Path(_) => call.paths = vec![PathBuf::from("/").join(instance)],
        Pattern::Name(_) | Pattern::Subdomains(_) => call.host = Some(instance),
        Pattern::Range(range) => call.ip = Some(range.addr()),
        Pattern::Ports(ports) => call.port = Some(*ports.start()),
        Pattern::Module(_) => call.module = Some(text),
    }
    call
}

/// Whether a `deny` refuses only what another one always does.
fn redundant(rule: &Rule, stack: &Stack) -> Option<(Kind, Diagnostic)> {
    let rules = Some(stack.policy.rules.all()).filter(|_| rule.action == Action::Deny)?;
    let may_be_lifted = |deny: &Rule| {
        let is_exception = |other: &Rule| (other.action, other.layer) == (Action::Allow, deny.layer);
        rules.iter().any(|other| is_exception(other) && !other.calls.is_disjoint(&rule.calls))
    };
    // Of two that are the same, the first stands.
    let is_wider = |other: &&Rule| {
        let is_second = (other.layer, &other.id) < (rule.layer, &rule.id);
        other.always_denies()
            && other.layer <= rule.layer
            && other.covers(rule)
            && (is_second || rule.quota.is_some() || !rule.covers(other))
    };
    let wider = rules.iter().filter(is_wider).find(|wider| !may_be_lifted(wider))?;
    let (id, at) = (&rule.id, place(origin_of(stack, wider)));
    let what = format!("rule `{id}` decides nothing: `{}` of {at} denies all that it does", wider.id);
    Some((Kind::Note, diagnostic!("{what}", "it still fires, with an event of its own")))
}
