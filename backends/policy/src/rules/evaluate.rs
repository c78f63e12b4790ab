//! From a runtime call to a decision.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::path::{Component, Path};
use std::time::{Duration, Instant};

use sandrill_api::{Event, EventKind, Layer};

use super::pattern::{bare_module, has_words, hostname, is_in_module, is_subdomain, leads_to, spaced};
use super::{Action, CallKind, Key, Pattern, Rule, Rules, RuntimeCall};
use crate::Hostname;
use crate::rego::Firing;

const MINUTE: Duration = Duration::from_secs(60);
/// Of the calls of one kind in a minute.
const MAX_COUNTED: u32 = 100_000;

/// Decides the calls of one sandbox, and keeps its quotas.
#[derive(Clone, Debug)]
pub struct Evaluator {
    rules: Rules,
    /// For each rule, when the calls of the last minute that were within its quota came.
    counted: Vec<VecDeque<Instant>>,
    /// For each kind of call that Rego is about, when those of the last minute came.
    recent: BTreeMap<CallKind, VecDeque<Instant>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evaluation {
    pub is_allowed: bool,
    /// One for each rule that fired. Refusals come first, and of those the earliest layer's.
    pub events: Vec<Event>,
}

/// What a rule that matches a call does to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome<'a> {
    Denies,
    /// It is a `deny`, and this `allow` is an exception to it.
    LiftedBy(&'a Rule),
    /// It is an `allow`, which holds unless another rule denies.
    Allows,
    Logs,
    /// It acts only once its quota is used up.
    Counts,
}

impl Evaluator {
    pub fn new(rules: Rules) -> Self {
        Self { counted: vec![VecDeque::new(); rules.0.len()], recent: BTreeMap::new(), rules }
    }

    /// Counts a call for Rego. Returns how many of its kind came in the last minute, with this one.
    pub fn count(&mut self, kind: CallKind, now: Instant) -> usize {
        let recent = self.recent.entry(kind).or_default();
        if !is_within(recent, Some(MAX_COUNTED), now) {
            recent.pop_front();
            recent.push_back(now);
        }
        recent.len()
    }

    pub fn decide(&mut self, call: &RuntimeCall, now: Instant) -> Evaluation {
        let mut fired = Vec::new();
        for (index, outcome) in self.rules.outcomes(call) {
            let rule = &self.rules.0[index];
            let kind = match outcome {
                Outcome::LiftedBy(_) => continue,
                // What other rules make of the call does not matter, or a later layer could stretch this quota.
                Outcome::Counts if is_within(&mut self.counted[index], rule.quota, now) => continue,
                Outcome::Allows => EventKind::Allowed,
                _ if rule.action == Action::Log => EventKind::Logged,
                _ => EventKind::Refused,
            };
            fired.push((rule, kind));
        }
        let is_allowed = fired.iter().all(|(_, kind)| *kind != EventKind::Refused);
        fired.retain(|(_, kind)| is_allowed || *kind != EventKind::Allowed);
        fired.sort_by_key(|(_, kind)| *kind != EventKind::Refused);
        let mut events: Vec<Event> = Vec::new();
        for (rule, kind) in fired {
            let event = Event::new(kind, Layer::Runtime, rule.name(), call.to_string());
            // A later layer may repeat a rule.
            if events.iter().all(|earlier| earlier.rule != event.rule) {
                events.push(Event { severity: rule.severity, ..event });
            }
        }
        Evaluation { is_allowed, events }
    }
}

impl Evaluation {
    /// Adds what the Rego of the layer with this index made of the call. It can refuse more, and never less.
    pub fn add_rego(&mut self, call: &RuntimeCall, layer: usize, result: Result<Vec<Firing>, String>) {
        let firings = result.unwrap_or_else(|why| {
            let subject = format!("{call} (layer {}: {why})", layer + 1);
            self.events.push(Event::new(EventKind::Refused, Layer::Runtime, "rules (Rego failed)", subject));
            Vec::new()
        });
        for Firing { id, action, severity, .. } in firings.into_iter().filter(|firing| !firing.is_lifted) {
            let kind = match action {
                Action::Allow => EventKind::Allowed,
                Action::Deny => EventKind::Refused,
                Action::Log => EventKind::Logged,
            };
            let event = Event::new(kind, Layer::Runtime, format!("rules.{id}"), call.to_string());
            if self.events.iter().all(|earlier| earlier.rule != event.rule) {
                self.events.push(Event { severity, ..event });
            }
        }
        self.is_allowed &= self.events.iter().all(|event| event.kind != EventKind::Refused);
        self.events.retain(|event| self.is_allowed || event.kind != EventKind::Allowed);
        self.events.sort_by_key(|event| event.kind != EventKind::Refused);
    }
}

/// Counts the call if there is room for it.
fn is_within(counted: &mut VecDeque<Instant>, quota: Option<u32>, now: Instant) -> bool {
    while counted.front().is_some_and(|then| now.saturating_duration_since(*then) >= MINUTE) {
        counted.pop_front();
    }
    let has_room = quota.is_some_and(|quota| counted.len() < quota as usize);
    counted.extend(has_room.then_some(now));
    has_room
}

impl Rules {
    /// The rules that match this call, by layer and id.
    pub fn weigh(&self, call: &RuntimeCall) -> Vec<(&Rule, Outcome<'_>)> {
        self.outcomes(call).into_iter().map(|(index, outcome)| (&self.0[index], outcome)).collect()
    }

    fn outcomes(&self, call: &RuntimeCall) -> BTreeMap<usize, Outcome<'_>> {
        let mut outcomes = BTreeMap::new();
        let Some(kind) = CallKind::named(&call.name) else { return outcomes };
        // Path by path, or a link in an allowed folder would lead out of it.
        let paths = call.paths.iter().map(|path| Some(&**path)).chain(call.paths.is_empty().then_some(None));
        for facts in paths.map(|path| Facts::of(call, path)) {
            let rules = self.0.iter().enumerate().filter(|(_, rule)| rule.calls.contains(&kind));
            let hits: Vec<_> = rules.filter_map(|(index, rule)| Some((index, facts.hit(rule)?))).collect();
            for (index, hit) in &hits {
                let outcome = match hit.rule.action {
                    _ if hit.rule.quota.is_some() => Outcome::Counts,
                    Action::Allow => Outcome::Allows,
                    Action::Log => Outcome::Logs,
                    Action::Deny => (hits.iter().find(|(_, other)| other.lifts(hit)))
                        .map_or(Outcome::Denies, |(_, other)| Outcome::LiftedBy(other.rule)),
                };
                if outcomes.get(index) != Some(&Outcome::Denies) {
                    outcomes.insert(*index, outcome);
                }
            }
        }
        outcomes
    }
}

/// A rule, and those of its patterns that match a call.
struct Hit<'a> {
    rule: &'a Rule,
    patterns: BTreeMap<Key, Vec<&'a Pattern>>,
}

impl Hit<'_> {
    /// An exception is at least as narrow in each of the denial's keys, and narrower in something.
    fn lifts(&self, denial: &Self) -> bool {
        if (self.rule.action, self.rule.layer) != (Action::Allow, denial.rule.layer) {
            return false;
        }
        let (own_calls, denied_calls) = (&self.rule.calls, &denial.rule.calls);
        let mut is_narrower = self.patterns.len() > denial.patterns.len()
            || own_calls != denied_calls && own_calls.is_subset(denied_calls);
        for (key, denied) in &denial.patterns {
            let own = self.patterns.get(key).into_iter().flatten();
            let within: Vec<_> = own.filter(|own| denied.iter().all(|denied| denied.covers(own))).collect();
            if within.is_empty() {
                return false;
            }
            is_narrower |= within.iter().any(|own| denied.iter().all(|denied| !own.covers(denied)));
        }
        is_narrower
    }
}

/// A call with one of its paths, in the spelling of patterns.
struct Facts<'a> {
    call: &'a RuntimeCall,
    /// The command line, and the same with the program's path in front, since its first word may be anything.
    lines: Vec<String>,
    path: Option<Vec<String>>,
    name: Option<String>,
    address: Option<IpAddr>,
}

impl<'a> Facts<'a> {
    fn of(call: &'a RuntimeCall, path: Option<&Path>) -> Self {
        let (name, address) = match call.host.as_deref().map(hostname) {
            Some(Hostname::Name(name)) => (Some(name), None),
            Some(Hostname::Address(address)) => (None, Some(address)),
            None => (None, None),
        };
        let lines = call.argv.split_first().map_or_else(Vec::new, |(first, rest)| {
            let programs = std::iter::once(&**first).chain(path.and_then(Path::to_str));
            programs.map(|program| spaced(std::iter::once(program).chain(rest.iter().map(|word| &**word)))).collect()
        });
        Self { call, lines, path: path.map(parts), name, address: call.ip.map(|ip| ip.to_canonical()).or(address) }
    }

    fn hit<'r>(&self, rule: &'r Rule) -> Option<Hit<'r>> {
        let matching = |(key, patterns): (&Key, &'r Vec<Pattern>)| {
            let patterns: Vec<_> = patterns.iter().filter(|pattern| self.matches(pattern, rule.action)).collect();
            (!patterns.is_empty()).then_some((*key, patterns))
        };
        Some(Hit { rule, patterns: rule.patterns.iter().map(matching).collect::<Option<_>>()? })
    }

    fn matches(&self, pattern: &Pattern, action: Action) -> bool {
        match pattern {
            Pattern::Words(words) if action == Action::Allow => starts_with(&self.call.argv, words),
            Pattern::Words(words) => self.lines.iter().any(|line| has_words(line, words)),
            Pattern::Path(parts) => self.path.as_ref().is_some_and(|path| leads_to(parts, path, |_| true)),
            Pattern::Name(name) => self.name.as_ref() == Some(name),
            Pattern::Subdomains(parent) => self.name.as_ref().is_some_and(|name| is_subdomain(name, parent)),
            Pattern::Range(range) => self.address.is_some_and(|address| range.contains(&address)),
            Pattern::Ports(ports) => self.call.port.is_some_and(|port| ports.contains(&port)),
            Pattern::Module(module) => {
                self.call.module.as_ref().is_some_and(|name| is_in_module(bare_module(name), module))
            }
        }
    }
}

/// Whether `words` are the command's first whole arguments. Anywhere else, any command could carry them along.
fn starts_with(argv: &[String], words: &str) -> bool {
    let Some((program, arguments)) = argv.split_first() else { return false };
    [program, program.rsplit('/').next().unwrap_or(program)].into_iter().any(|program| {
        let mut rest = words.strip_prefix(program);
        for argument in arguments {
            let Some(left) = rest.filter(|left| !left.is_empty()) else { break };
            rest = left.strip_prefix(' ').and_then(|left| left.strip_prefix(&**argument));
        }
        rest == Some("")
    })
}

/// Without `.` and `..`. The root is a part of its own.
fn parts(path: &Path) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = parts.pop_if(|last| last != "/"),
            part => parts.push(part.as_os_str().to_string_lossy().into()),
        }
    }
    parts
}
