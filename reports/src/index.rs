//! A run arranged by tier, in one pass, so that no output scans every result for every tier.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use sandrill_payloads::Severity;

use crate::remedy::{self, Action};
use crate::words;
use crate::{Counts, Outcome, PayloadInfo, Replay, ReplayStatus, Run, Tier, Verdict};

pub(crate) struct Index<'a> {
    pub run: &'a Run,
    pub tiers: Vec<TierView<'a>>,
    places: HashMap<&'a str, usize>,
    payloads: HashMap<&'a str, &'a PayloadInfo>,
}

pub(crate) struct TierView<'a> {
    pub record: &'a Tier,
    pub results: Vec<&'a Outcome>,
    pub replays: Vec<&'a Replay>,
    pub snapshots: Snapshots,
    /// Its counts, in which an accepted finding is under `accepted` alone.
    pub open: Counts,
}

/// How many of a tier's replays ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub(crate) struct Snapshots {
    pub same: usize,
    pub differs: usize,
    pub inconclusive: usize,
    pub skipped: usize,
}

/// Results of one tier with one verdict and one cause, the most severe first.
pub(crate) struct Group<'a> {
    pub accepted: bool,
    pub verdict: Verdict,
    pub cause: &'a str,
    pub severity: Severity,
    pub results: Vec<&'a Outcome>,
}

impl Snapshots {
    pub fn add(&mut self, status: ReplayStatus, number: usize) {
        *match status {
            ReplayStatus::Same => &mut self.same,
            ReplayStatus::Differs => &mut self.differs,
            ReplayStatus::Inconclusive => &mut self.inconclusive,
            ReplayStatus::Skipped => &mut self.skipped,
        } += number;
    }

    pub fn compared(&self) -> usize {
        self.same + self.differs
    }
}

impl<'a> TierView<'a> {
    pub fn starts(&self) -> impl Iterator<Item = f64> + Clone {
        self.results.iter().filter_map(|result| result.startup_ms).chain(self.record.benched())
    }

    /// The remedies of its findings that are not accepted.
    pub fn actions(&self) -> Vec<Action<'a>> {
        remedy::actions(self.results.iter().copied().filter(|result| result.is_finding()))
    }

    pub fn measured(&self) -> usize {
        self.record.counts.attempts() + self.record.counts.workloads() + self.snapshots.compared()
    }

    pub fn inconclusive(&self) -> usize {
        self.record.counts.inconclusive + self.snapshots.inconclusive
    }

    pub fn skipped(&self) -> usize {
        self.record.counts.skipped + self.snapshots.skipped
    }

    /// The replays with this status, by their cause.
    pub fn replays_by_cause(&self, status: ReplayStatus) -> BTreeMap<&'a str, Vec<&'a Replay>> {
        let mut causes: BTreeMap<&str, Vec<&Replay>> = BTreeMap::new();
        for &replay in self.replays.iter().filter(|replay| replay.status == status) {
            causes.entry(&replay.cause).or_default().push(replay);
        }
        causes
    }
}

impl<'a> Index<'a> {
    pub fn of(run: &'a Run) -> Self {
        let places: HashMap<&str, usize> = run.tiers.iter().enumerate().map(|(at, tier)| (&*tier.name, at)).collect();
        let view = |record| TierView {
            record,
            results: vec![],
            replays: vec![],
            snapshots: Snapshots::default(),
            open: Counts::default(),
        };
        let mut tiers: Vec<TierView> = run.tiers.iter().map(view).collect();
        for result in &run.results {
            if let Some(&at) = places.get(&*result.tier) {
                tiers[at].results.push(result);
                tiers[at].open = tiers[at].open.add_open(result);
            }
        }
        for replay in &run.replays {
            if let Some(&at) = places.get(&*replay.tier) {
                tiers[at].replays.push(replay);
                tiers[at].snapshots.add(replay.status, 1);
            }
        }
        Self { run, tiers, places, payloads: run.payloads.iter().map(|payload| (&*payload.id, payload)).collect() }
    }

    pub fn tier(&self, name: &str) -> Option<&TierView<'a>> {
        self.places.get(name).map(|&at| &self.tiers[at])
    }

    pub fn payload(&self, id: &str) -> Option<&'a PayloadInfo> {
        self.payloads.get(id).copied()
    }

    pub fn severity(&self, result: &Outcome) -> Severity {
        self.payload(&result.payload).map_or(Severity::Medium, |payload| payload.severity)
    }

    /// What happened to a group, in plain words. For a false kill that is the work that broke.
    pub fn title(&self, group: &Group) -> String {
        let (first, cause) = (&group.results[0].payload, words::plain(group.cause));
        let Some(payload) = self.payload(first).filter(|_| group.verdict == Verdict::FalseKill) else { return cause };
        let work = payload.purpose.split(". ").next().unwrap_or_default().trim_end_matches('.');
        match group.results.len() {
            1 => format!("“{work}” fails: {cause}"),
            count => format!("“{work}” and {} fail: {cause}", words::counted(count - 1, "other workload")),
        }
    }

    /// Each remedy of these findings once, with how many need it if not all do. A record of an earlier release has
    /// only the first payload's own advice.
    pub fn fixes(&self, findings: &[&'a Outcome]) -> Vec<String> {
        let fix = |action: Action| match action.findings.len() {
            count if count < findings.len() => format!("{} (For {count} of them.)", action.remedy.sentence()),
            _ => action.remedy.sentence(),
        };
        let fixes = Vec::from_iter(remedy::actions(findings.iter().copied()).into_iter().map(fix));
        let own = findings.first().filter(|first| fixes.is_empty() && first.verdict.is_finding());
        own.and_then(|first| self.payload(&first.payload)).map_or(fixes, |payload| vec![payload.fix.clone()])
    }

    /// Whether the run has figures of a drill to show. One of `replay` has none.
    pub fn is_drill(&self) -> bool {
        !self.run.results.is_empty() || self.run.replays.is_empty()
    }

    /// What needs attention comes first, and what is accepted last.
    pub fn groups(&self, tier: &TierView<'a>, wanted: impl Fn(&Outcome) -> bool) -> Vec<Group<'a>> {
        let mut causes: BTreeMap<(bool, Verdict, &str), Vec<&Outcome>> = BTreeMap::new();
        for result in tier.results.iter().filter(|result| wanted(result)) {
            causes.entry((result.accepted, result.verdict, &result.cause)).or_default().push(result);
        }
        let mut groups: Vec<Group> = Vec::new();
        for ((accepted, verdict, cause), mut results) in causes {
            results.sort_by_cached_key(|result| Reverse(self.severity(result)));
            groups.push(Group { accepted, verdict, cause, severity: self.severity(results[0]), results });
        }
        groups.sort_by_key(|group| (group.accepted, group.verdict, Reverse((group.severity, group.results.len()))));
        groups
    }
}
