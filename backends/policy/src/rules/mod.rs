//! Rules about what a program asks of its runtime. Nothing here does any I/O.
//!
//! No decision depends on the order of rules. A call is refused if any layer refuses it, and a layer refuses it if a
//! `deny` matches and no narrower `allow` of that same layer does.

mod call;
mod evaluate;
mod file;
mod pattern;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use call::{CallKind, CallName, RuntimeCall};
pub use evaluate::{Evaluation, Evaluator, Outcome};
pub(super) use file::{RuleFile, check_id};
pub use pattern::{Key, Pattern};
pub(super) use pattern::{bare_module, hostname};
use sandrill_api::Severity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Of the calls, patterns and quotas of all rules together. Each act of a program may be held against them all.
pub const MAX_ENTRIES: usize = 4096;

/// The rules of all layers, by layer and id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// 0 is the platform's.
    pub layer: usize,
    pub id: String,
    pub calls: BTreeSet<CallKind>,
    /// For each key, one of its patterns must match.
    pub patterns: BTreeMap<Key, Vec<Pattern>>,
    /// It fires only for calls beyond so many in a minute.
    pub quota: Option<u32>,
    pub action: Action,
    pub severity: Option<Severity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RuleAction")]
pub enum Action {
    /// An exception to the wider `deny` rules of its own layer.
    Allow,
    Deny,
    /// An event, and no say in the decision.
    Log,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::Log => "log",
        })
    }
}

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> &[Rule] {
        &self.0
    }

    /// Each once, in the order of the alphabet.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|rule| &*rule.id).collect::<BTreeSet<_>>().into_iter()
    }

    /// Whether a hook needs to ask about calls of this name.
    pub fn watches(&self, name: &str) -> bool {
        CallKind::named(name).is_some_and(|kind| self.0.iter().any(|rule| rule.calls.contains(&kind)))
    }

    /// A `deny` that is certain to refuse every call that `allow` matches, though `allow` is there.
    pub fn overriding<'a>(&'a self, allow: &'a Rule) -> impl Iterator<Item = &'a Rule> {
        self.0.iter().filter(move |deny| {
            let may_lift = |other: &Rule| {
                (other.action, other.layer) == (Action::Allow, deny.layer)
                    && other.may_meet(allow)
                    && !other.matches_as(deny)
            };
            deny.always_denies() && deny.covers(allow) && !self.0.iter().any(may_lift)
        })
    }

    pub(super) fn add(&mut self, rule: Rule) {
        if let Err(at) = self.0.binary_search_by(|own| (own.layer, &own.id).cmp(&(rule.layer, &rule.id))) {
            self.0.insert(at, rule);
        }
    }
}

impl Rule {
    /// Its name in events.
    pub fn name(&self) -> String {
        format!("rules.{}", self.id)
    }

    /// Whether it is a `deny` with no quota.
    pub fn always_denies(&self) -> bool {
        self.action == Action::Deny && self.quota.is_none()
    }

    /// Whether it is certain to match every call that `other` does, quotas aside.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = |(key, own): (&Key, &Vec<Pattern>)| {
            let is_covered = |pattern| own.iter().any(|own| own.covers(pattern));
            other.patterns.get(key).is_some_and(|patterns| patterns.iter().all(is_covered))
        };
        self.calls.is_superset(&other.calls) && self.patterns.iter().all(holds)
    }

    fn matches_as(&self, other: &Self) -> bool {
        let is_within = |a: &Vec<Pattern>, b: &Vec<Pattern>| a.iter().all(|pattern| b.contains(pattern));
        self.calls == other.calls
            && self.patterns.keys().eq(other.patterns.keys())
            && self.patterns.values().zip(other.patterns.values()).all(|(own, other)| is_within(own, other))
    }

    fn may_meet(&self, other: &Self) -> bool {
        let meets = |(key, own): (&Key, &Vec<Pattern>)| {
            let is_met = |pattern| own.iter().any(|own| own.may_meet(pattern));
            other.patterns.get(key).is_none_or(|patterns| patterns.iter().any(is_met))
        };
        !self.calls.is_disjoint(&other.calls) && self.patterns.iter().all(meets)
    }

    /// What it counts for towards [`MAX_ENTRIES`].
    pub(super) fn entries(&self) -> usize {
        self.calls.len() + self.patterns.values().map(Vec::len).sum::<usize>() + usize::from(self.quota.is_some())
    }
}
