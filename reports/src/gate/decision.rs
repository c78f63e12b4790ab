//! What the gate found, and how it is printed: first what fails, by tier.

use std::collections::BTreeMap;

use sandrill_config::printable;

use crate::Standing;

const MOST_FAILURES: usize = 100;
const MOST_NOTES: usize = 5;

/// In three runs: those that fail the gate, those that leave it undecided, and notes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Finding,
    Expired,
    Withdrawn,
    Snapshot,
    Leak,
    Fallback,
    Lost,
    Slower,
    Objective,

    Part,
    Unmeasured,

    BelowSeverity,
    Accepted,
    Mended,
    New,
    NotCompared,
    Noise,
    StillUnmeasured,
    Known,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Fails,
    Undecided,
    Note,
}

impl Kind {
    pub fn weight(self) -> Weight {
        match self {
            _ if self < Self::Part => Weight::Fails,
            _ if self < Self::BelowSeverity => Weight::Undecided,
            _ => Weight::Note,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Finding => "new finding",
            Self::Expired => "acceptance expired",
            Self::Withdrawn => "no longer accepted",
            Self::Snapshot => "snapshot changed",
            Self::Leak => "left behind on the host",
            Self::Fallback => "fallback failed",
            Self::Lost => "measured before, and not now",
            Self::Slower => "slower",
            Self::Objective => "objective missed",
            Self::Part => "not a whole run",
            Self::Unmeasured => "not measured",
            Self::BelowSeverity => "below --severity, so let through",
            Self::Accepted => "newly accepted",
            Self::Mended => "better than the baseline; keep it so with --update",
            Self::New => "not in the baseline; add it with --update",
            Self::NotCompared => "not compared",
            Self::Noise => "slower, but not shown to be the tier's doing",
            Self::StillUnmeasured => "inconclusive, as in the baseline",
            Self::Known => "finding that the baseline knows",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub kind: Kind,
    /// Empty for the run as a whole.
    pub tier: String,
    /// A payload, a snapshot or a figure. Empty for the tier as a whole.
    pub subject: String,
    pub detail: String,
    /// Whether the baseline has another verdict for it.
    pub flipped: bool,
    pub payload_changed: bool,
}

impl Item {
    pub fn new(kind: Kind, tier: &str, subject: &str, detail: String) -> Self {
        let flipped = kind == Kind::Slower;
        Self { kind, tier: tier.into(), subject: subject.into(), detail, flipped, payload_changed: false }
    }

    pub fn of_run(kind: Kind, detail: String) -> Self {
        Self::new(kind, "", "", detail)
    }
}

#[derive(Debug)]
pub struct Decision {
    /// By weight, tier and kind.
    pub(super) items: Vec<Item>,
    /// What has changed under each tier since the baseline.
    pub(super) changes: BTreeMap<String, Vec<String>>,
    pub(super) results: usize,
}

impl Decision {
    pub fn standing(&self) -> Standing {
        match self.items.iter().map(|item| item.kind.weight()).min() {
            Some(Weight::Fails) => Standing::Findings,
            Some(Weight::Undecided) => Standing::Unmeasured,
            Some(Weight::Note) | None => Standing::Held,
        }
    }

    pub fn headline(&self) -> String {
        let failures = self.items.iter().filter(|item| item.kind.weight() == Weight::Fails).count();
        match self.standing() {
            Standing::Findings if failures == 1 => "The gate fails: 1 regression.\n".into(),
            Standing::Findings => format!("The gate fails: {failures} regressions.\n"),
            Standing::Unmeasured => "The gate cannot pass: no regression, but not everything was measured.\n".into(),
            Standing::Held => format!("The gate passes. Results compared with the baseline: {}.\n", self.results),
        }
    }

    /// The first payload with a new finding, with its tier.
    pub fn first_finding(&self) -> Option<(&str, &str)> {
        self.items.iter().find(|item| item.kind == Kind::Finding).map(|item| (&*item.subject, &*item.tier))
    }

    pub fn details(&self) -> String {
        self.list(["FAIL", "OPEN"])
    }

    /// For an update: what the new baseline knows and the old one did not, and what both do.
    pub fn taken(mut self) -> String {
        self.items.retain(|item| ![Kind::Mended, Kind::New, Kind::NotCompared, Kind::Noise].contains(&item.kind));
        self.list(["TOOK"; 2])
    }

    fn list(&self, [fails, undecided]: [&str; 2]) -> String {
        let mut lines = Vec::new();
        for group in self.items.chunk_by(|a, b| (a.kind, &a.tier) == (b.kind, &b.tier)) {
            let Item { kind, tier, .. } = &group[0];
            let (mark, most) = match kind.weight() {
                Weight::Fails => (fails, MOST_FAILURES),
                Weight::Undecided => (undecided, MOST_FAILURES),
                Weight::Note if *kind == Kind::Known => ("note", 0),
                Weight::Note => ("note", MOST_NOTES),
            };
            let place = if tier.is_empty() { String::new() } else { format!("{tier}: ") };
            lines.extend([String::new(), format!("{mark}  {place}{} ({})", kind.title(), group.len())]);
            lines.extend(self.changed(group).map(|what| format!("      changed since the baseline: {what}")));
            for item in group.iter().take(most) {
                let gap = if item.subject.is_empty() { "" } else { "  " };
                lines.push(format!("      {}{gap}{}", item.subject, item.detail));
            }
            lines.extend((most > 0 && group.len() > most).then(|| format!("      and {} more", group.len() - most)));
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    /// What may have flipped a group's verdicts.
    fn changed(&self, group: &[Item]) -> Option<String> {
        let mut changes = self.changes.get(&group[0].tier).filter(|_| group.iter().any(|item| item.flipped))?.clone();
        changes.extend(group.iter().any(|item| item.flipped && item.payload_changed).then(|| "payload".into()));
        Some(if changes.is_empty() {
            "not the kernel, program, configuration or payload; look at what they call, such as a script".into()
        } else {
            changes.join(", ")
        })
    }
}
