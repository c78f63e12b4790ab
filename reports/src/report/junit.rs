//! JUnit XML: a suite for each tier. A finding is a failure, and what could not be measured is an error.

use askama::Template;
use sandrill_config::printable;

use super::entry::{self, Entry};
use crate::index::Index;
use crate::mark::Mark;
use crate::words;

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suites<'a> {
    seconds: f64,
    started: &'a str,
    suites: Vec<Suite<'a>>,
}

struct Suite<'a> {
    name: &'a str,
    properties: Vec<(&'static str, String)>,
    cases: Vec<Entry<'a>>,
}

impl Entry<'_> {
    /// The child of its `testcase`. An accepted finding neither passes nor fails.
    fn element(&self) -> Option<&'static str> {
        match self.verdict {
            _ if self.fails() => Some("failure"),
            Mark::Inconclusive => Some("error"),
            verdict if verdict.is_held() => None,
            _ => Some("skipped"),
        }
    }

    fn message(&self) -> String {
        printable(&format!("{}{}: {}", self.verdict, if self.accepted { " (accepted)" } else { "" }, self.cause))
    }

    fn body(&self) -> String {
        self.details().iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    }
}

impl Suite<'_> {
    fn count(&self, element: &str) -> usize {
        self.cases.iter().filter(|case| case.element() == Some(element)).count()
    }
}

impl Suites<'_> {
    fn count(&self, element: &str) -> usize {
        self.suites.iter().map(|suite| suite.count(element)).sum()
    }

    fn tests(&self) -> usize {
        self.suites.iter().map(|suite| suite.cases.len()).sum()
    }
}

pub(super) fn render(index: &Index) -> String {
    let scope = words::scope(index.run).into_iter().map(|limit| ("scope", limit));
    let mut suites = Vec::new();
    for tier in &index.tiers {
        let own = [("program", words::identity(tier.record)), ("chosen_by", tier.record.chosen_by.clone())];
        let properties = own.into_iter().chain(scope.clone()).collect();
        suites.push(Suite { name: &tier.record.name, properties, cases: entry::of_tier(index, tier).collect() });
    }
    suites.push(Suite { name: "sandrill", properties: Vec::new(), cases: entry::of_run(index).collect() });
    suites.retain(|suite| !suite.cases.is_empty());
    super::markup(&Suites { seconds: index.run.seconds.max(0.0), started: &index.run.started, suites })
}
