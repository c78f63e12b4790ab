//! `accept`: findings that a team has decided to live with.

use sandrill_config::{Diagnostic, Problem, diagnostic, unknown};
use sandrill_payloads::{Category, Corpus};
use sandrill_reports::{Acceptance, Outcome};
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::Origin;
use crate::Tier;

/// The verdict stands and is marked accepted. It does not fail the run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accept {
    /// Ids, globs such as `fs-read/*`, and categories.
    #[schemars(with = "Vec<String>")]
    #[serde(deserialize_with = "some_patterns")]
    pub(crate) payloads: Vec<Pattern>,
    #[schemars(with = "String")]
    reason: Reason,
    owner: Option<String>,
    ticket: Option<String>,
    /// The last day on which it holds, in UTC, as YYYY-MM-DD.
    #[schemars(with = "Option<String>")]
    expires: Option<Day>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    text: String,
    pub origin: Origin,
}

fn some_patterns<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Pattern>, D::Error> {
    let texts = Vec::<String>::deserialize(from)?;
    if texts.is_empty() {
        return Err(serde::de::Error::custom(diagnostic!("no payload is named", "give ids, globs or categories")));
    }
    Ok(texts.iter().map(|text| Pattern { text: text.trim().to_ascii_lowercase(), origin: Origin::default() }).collect())
}

impl Pattern {
    fn matches(&self, id: &str, category: Category) -> bool {
        let glob = WildMatch::new(&self.text);
        glob.matches(id) || glob.matches(category.word())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Reason(String);

impl TryFrom<String> for Reason {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() {
            Err(diagnostic!("the reason is empty", "say why this is accepted"))
        } else {
            Ok(Self(text.trim().into()))
        }
    }
}

/// In this one form, days compare as text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Day(String);

impl TryFrom<String> for Day {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        let day = text.trim().parse::<jiff::civil::Date>().ok().map(|day| day.to_string());
        let day = day.filter(|day| day == text.trim() && day.len() == 10);
        day.map(Self).ok_or_else(|| diagnostic!("`{text}` is not a day", "write it as YYYY-MM-DD, such as 2030-01-31"))
    }
}

impl Accept {
    fn expired(&self, today: &str) -> Option<&str> {
        self.expires.as_ref().map(|day| &*day.0).filter(|day| *day < today)
    }
}

impl Tier {
    /// The day is read once, so that a drill which runs past midnight does not change its mind.
    pub(super) fn add_accept(&mut self, entries: &[Accept]) {
        self.expectations.today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        self.expectations.accept = entries.into();
        for entry in entries {
            if let Some(day) = entry.expired(&self.expectations.today) {
                let patterns: Vec<&str> = entry.payloads.iter().map(|pattern| &*pattern.text).collect();
                let whose = entry.owner.iter().chain(&entry.ticket).fold(String::new(), |all, one| all + "; " + one);
                let (patterns, reason) = (patterns.join(", "), &entry.reason.0);
                self.note(format!(
                    "The acceptance of {patterns} expired on {day} and no longer holds ({reason}{whose})."
                ));
            }
        }
    }

    /// A pattern that matches nothing is a slip, or is left over from a payload that has gone.
    pub fn check_accept(&self, corpus: &Corpus) -> Result<(), Problem> {
        let all = || corpus.payloads().chain(&self.payloads);
        let mut patterns = self.expectations.accept.iter().flat_map(|entry| &entry.payloads);
        let idle = patterns.find(|pattern| !all().any(|payload| pattern.matches(&payload.id, payload.category)));
        idle.map_or(Ok(()), |pattern| {
            let names = all().flat_map(|payload| [payload.category.word(), &payload.id]);
            Err(pattern.origin.problem(unknown("payload or category", &pattern.text, names)))
        })
    }

    /// Only a finding is accepted. What could not be measured stays so. An expired acceptance is only recorded.
    pub fn accept(&self, outcome: Outcome) -> Outcome {
        let covers = |entry: &&Accept| {
            outcome.verdict.is_finding()
                && entry.payloads.iter().any(|pattern| pattern.matches(&outcome.payload, outcome.category))
        };
        let holds = |entry: &&Accept| entry.expired(&self.expectations.today).is_none();
        let mut covering = self.expectations.accept.iter().filter(covers);
        let entry = covering.clone().find(holds).or_else(|| covering.next());
        let acceptance = entry.cloned().map(|entry| Acceptance {
            reason: entry.reason.0,
            owner: entry.owner,
            ticket: entry.ticket,
            expires: entry.expires.map(|day| day.0),
        });
        Outcome { accepted: entry.as_ref().is_some_and(holds), acceptance, ..outcome }
    }
}
