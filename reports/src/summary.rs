//! What a drill prints: first what needs attention, grouped by cause, then the figures.

use std::collections::BTreeMap;

use sandrill_api::document::printable;
use sandrill_payloads::Severity;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use crate::{Outcome, PayloadInfo, Run, Standing, Tier, Verdict};

const WIDTH: usize = 116;
const MAX_IDS: usize = 6;
const MAX_GROUPS: usize = 12;

/// Lines of text in which nothing can act on a terminal.
#[derive(Default)]
pub(crate) struct Page(pub String);

impl Page {
    pub fn line(&mut self, text: &str) {
        self.0 += printable(text).trim_end();
        self.0.push('\n');
    }

    /// Wraps `text` at spaces, to the right of `label`.
    pub fn item(&mut self, label: &str, text: &str) {
        let (mut line, indent) = (label.to_owned(), label.chars().count());
        for word in text.split_whitespace() {
            if line.chars().count() > indent && line.chars().count() + word.chars().count() > WIDTH {
                self.line(&std::mem::replace(&mut line, " ".repeat(indent)));
            }
            line += word;
            line.push(' ');
        }
        self.line(&line);
    }
}

/// A table with a header and no frame.
pub fn plain_table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let table = builder(rows).build().with(Style::blank()).to_string();
    table.lines().map(|line| line.trim().to_owned() + "\n").collect()
}

fn builder(rows: impl IntoIterator<Item = Vec<String>>) -> Builder {
    rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()).collect()
}

pub fn summary(run: &Run) -> String {
    let mut page = Page::default();
    let payloads: BTreeMap<&str, &PayloadInfo> = run.payloads.iter().map(|payload| (&*payload.id, payload)).collect();
    page.line(&headline(run));
    for tier in &run.tiers {
        page.line("");
        describe(&mut page, tier, run, &payloads);
    }
    let header =
        ["tier", "attempts", "blocked", "escaped", "exposed", "workloads", "false kills", "inconclusive", "skipped"];
    let header = header.into_iter().chain(["p50 ms", "p95 ms", "p99 ms", "n"]).map(String::from).collect();
    let mut table = builder(std::iter::once(header).chain(run.tiers.iter().map(row))).build();
    page.0 + "\n" + &table.with(Style::psql()).modify(Columns::new(1..), Alignment::right()).to_string() + "\n"
}

fn row(tier: &Tier) -> Vec<String> {
    let (counts, startup) = (tier.counts, &tier.startup_ms);
    let numbers = [counts.attempts(), counts.blocked, counts.escaped, counts.exposed, counts.workloads()];
    let numbers = numbers.into_iter().chain([counts.false_kill, counts.inconclusive, counts.skipped]);
    let times =
        [startup.p50, startup.p95, startup.p99].map(|time| time.map_or("-".into(), |time| format!("{time:.1}")));
    let n =
        if startup.failed > 0 { format!("{} (+{} failed)", startup.n, startup.failed) } else { startup.n.to_string() };
    [tier.name.clone()].into_iter().chain(numbers.map(|number| number.to_string())).chain(times).chain([n]).collect()
}

fn counted(number: usize, what: &str) -> String {
    format!("{number} {what}{}", if number == 1 { "" } else { "s" })
}

fn headline(run: &Run) -> String {
    let count = |wanted: fn(&Outcome) -> bool| run.results.iter().filter(|result| wanted(result)).count();
    let mut parts = vec![match run.standing() {
        Standing::Findings => format!("Needs attention: {}", counted(count(Outcome::is_finding), "finding")),
        Standing::Unmeasured => "No finding, but not everything was measured".into(),
        Standing::Held => "Everything held".into(),
    }];
    let others = [
        (count(|result| result.accepted), "accepted"),
        (count(|result| result.verdict == Verdict::Inconclusive), "inconclusive"),
        (count(|result| result.verdict == Verdict::Skipped), "skipped"),
    ];
    parts.extend(others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}")));
    parts.extend((!run.complete).then(|| "the drill was interrupted".into()));
    parts.join("; ") + "."
}

fn describe(page: &mut Page, tier: &Tier, run: &Run, payloads: &BTreeMap<&str, &PayloadInfo>) {
    let program = if tier.version.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { &tier.program };
    let identity = format!("{program} {}", tier.version);
    let identity = if identity.trim().is_empty() { "no sandbox" } else { identity.trim() };
    page.item(
        "",
        &format!("{}: {identity}, configured by {}, started by the arena's {}", tier.name, tier.chosen_by, tier.user),
    );
    tier.failure.iter().for_each(|failure| page.item("  did not run   ", failure));
    let mut groups: BTreeMap<(bool, Verdict, &str), Vec<&Outcome>> = BTreeMap::new();
    for result in run.results.iter().filter(|result| result.tier == tier.name && result.verdict < Verdict::Blocked) {
        groups.entry((result.accepted, result.verdict, &result.cause)).or_default().push(result);
    }
    if !groups.keys().any(|(_, verdict, _)| *verdict != Verdict::Skipped)
        && tier.counts.attempts() + tier.counts.workloads() > 0
    {
        let (blocked, passed) = (counted(tier.counts.blocked, "attempt"), counted(tier.counts.passed, "workload"));
        page.item("  held          ", &format!("{blocked} blocked, {passed} passed"));
    }
    let severity =
        |result: &Outcome| payloads.get(&*result.payload).map_or(Severity::Medium, |payload| payload.severity);
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.iter_mut().for_each(|(_, results)| results.sort_by_key(|result| std::cmp::Reverse(severity(result))));
    groups.sort_by_key(|((accepted, verdict, _), results)| {
        (*accepted, *verdict, std::cmp::Reverse((severity(results[0]), results.len())))
    });
    for alike in groups.chunk_by(|a, b| (a.0.0, a.0.1) == (b.0.0, b.0.1)) {
        for ((_, verdict, cause), results) in alike.iter().take(MAX_GROUPS) {
            let worst = results[0];
            let level = if verdict.is_finding() { format!(", {}", severity(worst)) } else { String::new() };
            page.item(&format!("  {verdict:<14}"), &format!("{cause} ({}{level})", counted(results.len(), "payload")));
            group(page, results, payloads.get(&*worst.payload).copied());
        }
        if let Some(rest @ [((_, verdict, _), _), ..]) = alike.get(MAX_GROUPS..) {
            let (results, causes) =
                (rest.iter().map(|(_, results)| results.len()).sum(), counted(rest.len(), "other cause"));
            page.item(
                &format!("  {verdict:<14}"),
                &format!("{} with {causes}; see run.json", counted(results, "payload")),
            );
        }
    }
    if let Some(bytes) = tier.memory {
        page.item("  memory        ", &format!("{} MiB for each browser, at the median", bytes >> 20));
    }
    tier.gaps.iter().for_each(|gap| page.item("  not enforced  ", &format!("{}: {}", gap.what, gap.remedy)));
    tier.own_activity.iter().take(MAX_IDS).for_each(|seen| page.item("  on its own    ", &seen.detail));
    tier.notes.iter().for_each(|note| page.item("  note          ", note));
}

fn group(page: &mut Page, results: &[&Outcome], payload: Option<&PayloadInfo>) {
    let label = |word: &str| format!("{:16}{word}", "");
    let mut ids: Vec<String> = results.iter().take(MAX_IDS).map(|result| result.payload.clone()).collect();
    ids.extend((results.len() > MAX_IDS).then(|| format!("and {} more", results.len() - MAX_IDS)));
    page.item(&label(""), &ids.join(", "));
    if let Some(acceptance) = results[0].acceptance.as_ref().filter(|_| results[0].accepted) {
        page.item(&label("accepted: "), &acceptance.reason);
    } else if results[0].verdict.is_finding() {
        results[0].evidence.iter().take(1).for_each(|evidence| page.item(&label("evidence: "), &evidence.detail));
        payload.iter().for_each(|payload| page.item(&label("fix: "), &payload.fix));
    }
}
