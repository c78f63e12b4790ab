//! What `drill --fault` found when it took a tier away, and the words in which every output says so.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::{self, counted};
use crate::{Outcome, Verdict};

/// One step down a chain of tiers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fallback {
    /// The tools that have this chain. There are none for a chain from the command line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// The tier that was taken away.
    pub tier: String,
    pub next: String,
    pub status: FallbackStatus,
    pub cause: String,
    /// From the fault to the first sign of life in the next tier. There is none unless it worked.
    pub ms: Option<f64>,
    /// How many calls were under way at the fault, or began after it.
    #[serde(deserialize_with = "crate::count::read")]
    pub calls: usize,
    /// Those of them that gave no answer.
    #[serde(deserialize_with = "crate::count::read")]
    pub failed_calls: usize,
    #[serde(default)]
    pub weaker: Weaker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FallbackStatus {
    Worked,
    /// Calls did not go on in the next tier. It is a finding.
    Failed,
    #[default]
    Inconclusive,
}

/// The payloads that fare worse in the next tier, or may. Accepted findings are among them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Weaker {
    /// They were blocked, or only exposed.
    pub escaped: Vec<String>,
    /// They were blocked.
    pub exposed: Vec<String>,
    /// They passed.
    pub false_kills: Vec<String>,
    /// One of the two tiers has no measured result. What both skip is left out.
    pub not_measured: Vec<String>,
}

impl Weaker {
    /// `ids` are the run's payloads. The rest are the results of the two tiers.
    pub(crate) fn between<'a>(ids: impl Iterator<Item = &'a str>, before: &[Outcome], after: &[Outcome]) -> Self {
        use Verdict::{Blocked, Escaped, Exposed, FalseKill, Inconclusive, Passed, Skipped};
        let [before, after] = [before, after]
            .map(|results| results.iter().map(|one| (&*one.payload, one.verdict)).collect::<BTreeMap<_, _>>());
        let mut weaker = Self::default();
        for id in ids {
            let list = match [&before, &after].map(|verdicts| verdicts.get(id).copied().unwrap_or(Inconclusive)) {
                [Skipped, Skipped] => continue,
                [Skipped | Inconclusive, _] | [_, Skipped | Inconclusive] => &mut weaker.not_measured,
                [Blocked | Exposed, Escaped] => &mut weaker.escaped,
                [Blocked, Exposed] => &mut weaker.exposed,
                [Passed, FalseKill] => &mut weaker.false_kills,
                _ => continue,
            };
            list.push(id.into());
        }
        weaker
    }

    fn all(&self) -> [&[String]; 4] {
        [&self.escaped, &self.exposed, &self.false_kills, &self.not_measured]
    }

    /// Each list that is not empty, after its title.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        Fallback::HEADER[4..].iter().copied().zip(self.all()).filter(|(_, ids)| !ids.is_empty())
    }
}

impl FallbackStatus {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Worked => "worked",
            Self::Failed => "failed",
            Self::Inconclusive => "inconclusive",
        }
    }
}

impl Fallback {
    pub(crate) const HEADER: [&str; 8] = [
        "fallback",
        "result",
        "ms",
        "failed calls",
        "newly escaped",
        "newly exposed",
        "new false kills",
        "not measured",
    ];

    pub(crate) fn title(&self) -> String {
        let tools = if self.tools.is_empty() { String::new() } else { format!(", for {}", self.tools.join(", ")) };
        format!("{} to {}{tools}", self.tier, self.next)
    }

    /// One for each title of [`Self::HEADER`].
    pub(crate) fn cells(&self) -> Vec<String> {
        let failed = if self.calls == 0 { "-".into() } else { format!("{} of {}", self.failed_calls, self.calls) };
        let start = [self.title(), self.status.word().into(), words::milliseconds(self.ms), failed];
        start.into_iter().chain(self.weaker.all().map(|ids| ids.len().to_string())).collect()
    }

    pub(crate) fn sentence(&self) -> String {
        match self.ms.filter(|_| self.status == FallbackStatus::Worked) {
            Some(ms) => format!("{}, after {ms:.1} ms and {}", self.cause, counted(self.failed_calls, "failed call")),
            None => self.cause.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use sandrill_payloads::Payload;

    use super::*;
    use crate::Verdict::*;

    #[test]
    fn every_pair_of_verdicts_is_worse_no_worse_or_not_measured() {
        let verdicts = [Escaped, Exposed, Blocked, FalseKill, Passed, Skipped, Inconclusive].map(Some);
        let verdicts: Vec<_> = verdicts.into_iter().chain([None]).collect();
        let payload = Payload { id: "p".into(), ..Payload::default() };
        let results = |one: &Option<_>| Vec::from_iter(one.map(|one| Outcome::new("t", &payload, one, String::new())));
        let letter = |before, after| {
            let weaker = Weaker::between(["p"].into_iter(), &results(before), &results(after));
            weaker.all().iter().position(|ids| ids == &["p"]).map_or('.', |at| ['E', 'X', 'K', '?'][at])
        };
        let rows: Vec<String> =
            verdicts.iter().map(|before| verdicts.iter().map(|after| letter(before, after)).collect()).collect();
        let expected =
            ["..... ???", "E.... ???", "EX... ???", "..... ???", "...K. ???", "????? .??", "????? ???", "????? ???"];
        assert_eq!(rows, expected.map(|row| row.replace(' ', "")));
    }
}
