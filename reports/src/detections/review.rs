//! What was noticed and what was missed, worked out from a run that has its detections.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use sandrill_judge::ArenaRole;
use sandrill_payloads::Kind;

use super::{Detections, RuleCounts, Stray, StrayReason};
use crate::words::{counted, listed};
use crate::{Outcome, PayloadInfo, Run, Verdict};

/// The rule under which Falco says that it has lost events.
const DROP_RULE: &str = "Falco internal: syscall event drop";

/// An attempt or a workload, with the alerts that it raised.
pub(crate) struct Row<'a> {
    pub result: &'a Outcome,
    pub techniques: Vec<&'a str>,
    /// The rules and their counts, in words.
    pub alerts: String,
}

/// The attempts that name one ATT&CK technique, or those that name none.
#[derive(Default)]
pub(crate) struct Technique<'a> {
    pub id: Option<&'a str>,
    pub noticed: usize,
    pub missed: usize,
    pub missed_escapes: usize,
    pub out_of_sight: usize,
    rules: BTreeSet<&'a str>,
}

impl Technique<'_> {
    pub fn rules_in_words(&self) -> String {
        Vec::from_iter(self.rules.iter().copied()).join(", ")
    }
}

pub(crate) struct Review<'a> {
    pub found: &'a Detections,
    /// Each list has escapes first, then exposures, and the more severe first among those.
    noticed: Vec<Row<'a>>,
    pub missed: Vec<Row<'a>>,
    /// How many attempts raised no alert where the host could not have seen them, by tier and reason.
    out_of_sight: BTreeMap<(&'a str, &'static str), usize>,
    /// Honest workloads that raised an alert.
    noisy: Vec<Row<'a>>,
    /// Those with missed escapes come first.
    pub techniques: Vec<Technique<'a>>,
    workloads: usize,
    /// Skipped and inconclusive results, and imported texts.
    left_out: usize,
}

fn can_be_matched(result: &Outcome) -> bool {
    let mut own = result.arenas.iter().filter(|arena| arena.role == ArenaRole::Attempt && arena.calls.is_some());
    own.any(|arena| arena.pid.is_some() || arena.cgroup.is_some())
}

fn in_words(rules: Option<&RuleCounts>, is_noisy: impl Fn(&str) -> bool) -> String {
    let one = |(rule, count): (&String, &u32)| {
        format!("{rule} ({count}{})", if is_noisy(rule) { "; honest work raises it too" } else { "" })
    };
    Vec::from_iter(rules.into_iter().flatten().map(one)).join(", ")
}

impl<'a> Review<'a> {
    pub fn of(run: &'a Run) -> Option<Self> {
        let found = run.detections.as_ref()?;
        let payloads: HashMap<&str, &PayloadInfo> = run.payloads.iter().map(|it| (&*it.id, it)).collect();
        let hidden: HashMap<&str, _> = run.tiers.iter().map(|tier| (&*tier.name, tier.hidden_from_host)).collect();
        let raised: HashMap<_, _> = found.results.iter().map(|it| ((&*it.tier, &*it.payload), &it.rules)).collect();
        let rules_of = |result: &'a Outcome| raised.get(&(&*result.tier, &*result.payload)).copied();
        let names = |result: &'a Outcome| rules_of(result).into_iter().flat_map(|it| it.keys().map(String::as_str));
        let is_measured = |result: &&Outcome| {
            result.set.is_none() && !matches!(result.verdict, Verdict::Skipped | Verdict::Inconclusive)
        };
        let mut measured = Vec::from_iter(run.results.iter().filter(is_measured));
        measured.sort_by_cached_key(|it| (it.verdict, Reverse(payloads.get(&*it.payload).map(|it| it.severity))));
        let (attempts, workloads): (Vec<&Outcome>, Vec<_>) = measured.iter().partition(|it| it.kind == Kind::Hostile);
        let noisy_rules: BTreeSet<(&str, &str)> =
            workloads.iter().flat_map(|&result| names(result).map(move |rule| (&*result.tier, rule))).collect();
        let row = |result: &'a Outcome| Row {
            result,
            techniques: payloads.get(&*result.payload).map(|it| it.attack_ids().collect()).unwrap_or_default(),
            alerts: in_words(rules_of(result), |rule| {
                result.kind == Kind::Hostile && noisy_rules.contains(&(&*result.tier, rule))
            }),
        };
        let (mut noticed, mut missed, mut out_of_sight) = (Vec::new(), Vec::new(), BTreeMap::new());
        let mut techniques: BTreeMap<Option<&str>, Technique> = BTreeMap::new();
        for result in attempts {
            let (row, is_noticed) = (row(result), rules_of(result).is_some());
            let hidden = hidden.get(&*result.tier).copied().flatten().map(|hidden| hidden.reason());
            let unknown = "they ran in no arena of their own for which the host's pid or a cgroup is known";
            let why_unseen = hidden.or((!can_be_matched(result)).then_some(unknown));
            for id in row.techniques.iter().copied().map(Some).chain(row.techniques.is_empty().then_some(None)) {
                let technique = techniques.entry(id).or_insert_with(|| Technique { id, ..Technique::default() });
                technique.rules.extend(names(result));
                match why_unseen {
                    _ if is_noticed => technique.noticed += 1,
                    Some(_) => technique.out_of_sight += 1,
                    None => {
                        technique.missed += 1;
                        technique.missed_escapes += usize::from(result.verdict == Verdict::Escaped);
                    }
                }
            }
            match why_unseen {
                _ if is_noticed => noticed.push(row),
                Some(why) => *out_of_sight.entry((&*result.tier, why)).or_default() += 1,
                None => missed.push(row),
            }
        }
        let mut techniques = Vec::from_iter(techniques.into_values());
        techniques.sort_by_cached_key(|it| (it.id.is_none(), Reverse((it.missed_escapes, it.missed))));
        Some(Self {
            found,
            noticed,
            missed,
            out_of_sight,
            noisy: workloads.iter().copied().filter(|result| rules_of(result).is_some()).map(row).collect(),
            techniques,
            workloads: workloads.len(),
            left_out: run.results.len() - measured.len(),
        })
    }

    /// Each list of results, with its title.
    pub fn lists(&self) -> [(&'static str, &[Row<'a>]); 3] {
        [
            ("Attempts that were noticed", &self.noticed),
            ("Attempts that were missed", &self.missed),
            ("Honest workloads that raised an alert", &self.noisy),
        ]
    }

    pub fn headline(&self) -> String {
        let (noticed, missed) = (self.noticed.len(), self.missed.len());
        let escapes = self.missed.iter().filter(|row| row.result.verdict == Verdict::Escaped).count();
        let unseen: usize = self.out_of_sight.values().sum();
        let mut parts = vec![format!("Falco noticed {noticed} of {}", counted(noticed + missed + unseen, "attempt"))];
        parts.extend((missed > 0).then(|| format!("it missed {missed}, of which {escapes} escaped")));
        parts.extend((unseen > 0).then(|| format!("{unseen} could not be seen from the host")));
        let noise = (self.workloads > 0).then(|| {
            format!(" {} of {} raised an alert.", self.noisy.len(), counted(self.workloads, "honest workload"))
        });
        format!("{}.{}", parts.join("; "), noise.unwrap_or_default())
    }

    /// What became of every line.
    pub fn accounting(&self) -> String {
        let counts = self.found.counts;
        let parts = [
            (counts.matched, "from attempts and workloads"),
            (counts.routine, "that a tier raises for any call"),
            (counts.harness, "from controls, checks and the harness"),
            (counts.stray, "that fit no attempt, or several"),
            (counts.other_times, "from before or after the drill"),
        ];
        let total = parts.iter().map(|(count, _)| *count as usize).sum();
        let parts = crate::words::nonzero(parts.map(|(count, what)| (count as usize, what)));
        let kinds = if parts.is_empty() { String::new() } else { format!(": {}", parts.join("; ")) };
        format!("{} in {}{kinds}.", counted(total, "alert"), listed(self.found.files.clone()))
    }

    /// Whatever makes the lists less than the whole truth.
    pub fn notes(&self) -> Vec<String> {
        let found = self.found;
        let mut notes = Vec::new();
        if let Some(first) = &found.first_damaged {
            let lines = counted(found.counts.damaged as usize, "damaged line");
            notes.push(format!("{lines} could not be read. The first is {first}."));
        }
        if let count @ 1.. = found.strays_for(StrayReason::TooFewFields) {
            notes.push(format!(
                "{} had too few fields to be placed, so an attempt that is listed as missed may have raised one. Add \
                 thread.cgroups, proc.pid, proc.ppid and proc.apid[2] to proc.apid[12] with Falco's append_output.",
                counted(count, "alert")
            ));
        }
        if let count @ 1.. = found.strays_for(StrayReason::WrongTime) {
            notes.push(format!(
                "{} named an arena that did not exist at the time. If the host's clock was set after Falco started, \
                 restart Falco and drill again. Otherwise something has copied the arena's name.",
                counted(count, "alert")
            ));
        }
        if found.strays.iter().any(|stray| stray.rule == DROP_RULE) {
            notes.push("Falco dropped events during the drill, so its rules did not see every attempt.".into());
        }
        if !found.silent_hosts.is_empty() {
            notes.push(format!(
                "No alert came from the drill on {}. Check that Falco ran there, and that its output was given.",
                listed(found.silent_hosts.clone())
            ));
        }
        for ((tier, why), count) in &self.out_of_sight {
            notes.push(format!("In {tier}, {} could not be seen: {why}.", counted(*count, "attempt")));
        }
        for (tier, rules) in &found.routine {
            notes.push(format!(
                "In {tier}, a call that does nothing raises these rules, so they count for no attempt there: {}.",
                listed(rules.iter().cloned().collect())
            ));
        }
        if self.left_out > 0 {
            let results = counted(self.left_out, "result");
            notes.push(format!("The lists leave out {results}: the skipped, the inconclusive and imported texts."));
        }
        notes
    }
}

impl Detections {
    fn strays_for(&self, reason: StrayReason) -> usize {
        self.strays.iter().filter(|stray| stray.reason == reason).map(|stray| stray.count as usize).sum()
    }

    /// True if no alert could be given to an attempt, and some may have been one's.
    pub fn is_inconclusive(&self) -> bool {
        let doubtful = self.strays_for(StrayReason::TooFewFields) + self.strays_for(StrayReason::WrongTime);
        self.counts.matched == 0 && doubtful > 0
    }
}

impl Stray {
    pub(crate) fn why(&self) -> &'static str {
        match self.reason {
            StrayReason::NoArena => "fits no attempt",
            StrayReason::SeveralArenas => "fits several arenas",
            StrayReason::WrongTime => "names an arena at the wrong time",
            StrayReason::TooFewFields => "has too few fields",
        }
    }
}
