//! What `harden` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sandrill_reports::{Page, ReplayStatus, Run, Verdict, counted};
use sandrill_tier::{CONFIG_NAME, OwnSettings};

use super::trials::Drilled;
use crate::harden::{Change, Offer};

const MAX_IDS: usize = 4;
/// An agent's settings take a change for each variable, and those would fill the screen.
const MAX_ALIKE: usize = 3;

fn some_of<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
    let ids = Vec::from_iter(ids.into_iter().map(String::as_str));
    let more = ids.len().saturating_sub(MAX_IDS);
    ids[..ids.len() - more].join(", ") + &if more > 0 { format!(", and {more} more") } else { String::new() }
}

fn findings(run: &Run) -> BTreeSet<&String> {
    run.results.iter().filter(|result| result.is_finding()).map(|result| &result.payload).collect()
}

/// `handed` are the files in `out`, and `written` those of the user's, if `--write` was given.
pub fn text(
    drilled: &Drilled,
    own: &OwnSettings,
    out: &Path,
    handed: &[(String, &str)],
    written: Option<&[String]>,
) -> String {
    let (Drilled { hardened, before, after, cost }, mut page) = (drilled, Page::default());
    page.item("", &headline(drilled));
    let (shown, others) = shown_and_others(&hardened.kept);
    section(&mut page, "Made:", shown, |page, change| {
        page.item(&format!("  {:>4}  ", change.removed.len()), &made(change, own))
    });
    for (aim, changes) in others {
        let removed = BTreeSet::from_iter(changes.iter().flat_map(|change| &change.removed));
        let more = counted(changes.len(), "more change");
        page.item(&format!("  {:>4}  ", removed.len()), &format!("{aim}: see changes.diff for {more} of this kind."));
    }
    section(
        &mut page,
        "Not made, for what it costs:",
        (1..).zip(&hardened.offers).collect(),
        |page, (number, offer)| {
            page.item(&format!("  {:>4}  ", offer.change.removed.len()), &offered(number, offer, own));
        },
    );
    let mut left = BTreeMap::<_, Vec<&String>>::new();
    for result in after.results.iter().filter(|result| result.is_finding()) {
        let is_offered = |offer: &Offer| {
            let Change { removed, unproven, remedy, .. } = &offer.change;
            removed.iter().chain(unproven).any(|id| *id == result.payload)
                || result.remedies.iter().any(|own| own.steps == remedy.steps)
        };
        let why = result.remedies.first().map_or(result.cause.clone(), |remedy| remedy.sentence());
        left.entry(if hardened.offers.iter().any(is_offered) { "See what is not made.".into() } else { why })
            .or_default()
            .push(&result.payload);
    }
    section(&mut page, "Left:", left.into_iter().collect(), |page, (why, ids)| {
        page.item(&format!("  {:>4}  ", ids.len()), &format!("{}. {why}", some_of(ids.iter().copied())));
    });
    page.line("");
    let unchecked =
        before.replays.iter().filter(|replay| replay.status != ReplayStatus::Same).map(|replay| &replay.snapshot);
    let broken =
        before.results.iter().filter(|it| it.payload.starts_with("benign/must-work-") && it.verdict != Verdict::Passed);
    let unchecked = Vec::from_iter(unchecked.chain(broken.map(|result| &result.payload)));
    if !unchecked.is_empty() {
        page.item(
            "",
            &format!("These did not work before the edits, so they could not check them: {}.", some_of(unchecked)),
        );
    }
    if !before.corpus.only.is_empty() {
        page.item(
            "",
            &format!("Of the corpus's attempts, only those that match {} were run, and those that are made for this tier's settings.", before.corpus.only.join(", ")),
        );
    }
    page.line(&format!("In {}, at the cost of {cost:.1} drills:", out.display()));
    handed.iter().for_each(|(name, what)| page.item(&format!("  {name:<23}"), what));
    let [config, first, last] = [CONFIG_NAME, "before", "after"]
        .map(|name| sandrill_formats::edit::words::quote(&out.join(name).to_string_lossy(), false));
    page.line(&format!("Drill the result again: sandrill drill --config {config}"));
    page.line(&format!("Compare both drills:    sandrill report {first} {last} --format html --out report.html"));
    match written {
        Some([]) => page.line("None of your files needed a change."),
        Some(files) => page.item("Written: ", &files.join(", ")),
        None if hardened.kept.is_empty() => {}
        None => page.line("Your files are as they were. To have them edited, run this again with --write."),
    }
    page.0
}

/// The changes to spell out, with the most useful first, and the others by their aim. None of those has a side effect.
fn shown_and_others(kept: &[Change]) -> (Vec<&Change>, BTreeMap<String, Vec<&Change>>) {
    let (mut shown, mut others) = (Vec::from_iter(kept), BTreeMap::<_, Vec<_>>::new());
    shown.sort_by_key(|change| std::cmp::Reverse(change.removed.len() + change.unproven.len()));
    let mut seen = BTreeMap::<_, usize>::new();
    shown.retain(|change| {
        let Change { need, remedy, unproven, keeps_working, opens, .. } = change;
        let alike = seen.entry((need.title(), &remedy.remark)).and_modify(|count| *count += 1).or_insert(1);
        let is_shown = *alike <= MAX_ALIKE || [unproven, keeps_working, opens].iter().any(|ids| !ids.is_empty());
        (!is_shown).then(|| others.entry(need.title()).or_default().push(*change));
        is_shown
    });
    (shown, others)
}

fn section<T>(page: &mut Page, title: &str, items: Vec<T>, write: impl Fn(&mut Page, T)) {
    if !items.is_empty() {
        page.line("");
        page.line(title);
        items.into_iter().for_each(|item| write(page, item));
    }
}

/// The first drill's findings are gone, unproven or left, so those three add up.
fn headline(Drilled { hardened, before, after, .. }: &Drilled) -> String {
    let (old, new) = (findings(before), findings(after));
    let is_unmeasured = |verdict| matches!(verdict, Verdict::Inconclusive | Verdict::Skipped);
    let unproven =
        after.results.iter().filter(|result| old.contains(&result.payload) && is_unmeasured(result.verdict)).count();
    let (left, opened) = (old.intersection(&new).count(), new.difference(&old).count());
    let escapes =
        after.results.iter().filter(|result| result.is_finding() && result.verdict == Verdict::Escaped).count();
    let inconclusive = after.tiers.iter().map(|tier| tier.counts.inconclusive).sum();
    let asked = after.tiers.iter().map(|tier| tier.counts.needs_approval).sum();
    let limits = [
        (!after.corpus.only.is_empty()).then(|| "only a part of the corpus".into()),
        (inconclusive > 0).then(|| counted(inconclusive, "inconclusive result")),
        (asked > 0).then(|| format!("{} skipped, since the agent asks for approval", counted(asked, "payload"))),
    ];
    let escapes = match (escapes, Vec::<String>::from_iter(limits.into_iter().flatten()).join("; ")) {
        (0, limits) if limits.is_empty() => "No escape is left.".into(),
        (0, limits) => format!("No escape is left in what was measured ({limits})."),
        _ => format!("Escapes left: {escapes}."),
    };
    if hardened.kept.is_empty() {
        return format!("Nothing to change; {} left. {escapes}", counted(left, "finding"));
    }
    let parts = [(unproven, "unproven"), (left, "left"), (opened, "new")].into_iter().filter(|(count, _)| *count > 0);
    let parts: String = parts.map(|(count, what)| format!("; {count} {what}")).collect();
    let (changes, gone) = (counted(hardened.kept.len(), "change"), old.len() - left - unproven);
    format!("{changes} removed {gone} of {}, and broke no workload{parts}. {escapes}", counted(old.len(), "finding"))
}

fn made(change: &Change, own: &OwnSettings) -> String {
    let remedy = own.describe(&change.need, &change.remedy);

    let lists = [
        ("Unproven, since they could not be measured after it", &change.unproven),
        ("It keeps these working", &change.keeps_working),
        ("It opens", &change.opens),
    ];
    let lists = lists
        .iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(what, ids)| format!("{what} ({}): {}.", ids.len(), some_of(*ids)));
    Vec::from_iter([remedy.order(), remedy.caution()].into_iter().chain(lists)).join(" ")
}

fn offered(number: usize, offer: &Offer, own: &OwnSettings) -> String {
    let cause = offer.costs.first().map_or("", |(_, cause)| cause);
    let (order, costs) =
        (own.describe(&offer.change.need, &offer.change.remedy).order(), some_of(offer.costs.iter().map(|(id, _)| id)));
    let diff = if offer.candidate.is_some() { format!(" See offers/{number}.diff.") } else { String::new() };
    format!("{order} It would cost {costs} ({cause:.300}).{diff}")
}

#[cfg(test)]
mod tests {
    use sandrill_formats::remedy::Need;

    use super::*;

    #[test]
    fn of_many_like_changes_the_first_are_spelt_out_and_each_that_opens_something() {
        let change = |(name, removed, opens): (&str, usize, usize)| Change {
            need: Need::DropVariable(name.into()),
            remedy: Default::default(),
            removed: vec![String::new(); removed],
            unproven: Vec::new(),
            keeps_working: Vec::new(),
            opens: vec![String::new(); opens],
        };
        let kept = [("A", 1, 0), ("B", 2, 0), ("C", 3, 0), ("D", 4, 0), ("E", 1, 1)].map(change);
        let (shown, others) = shown_and_others(&kept);
        let needs = |changes: &[&Change]| Vec::from_iter(changes.iter().map(|change| change.need.clone()));
        assert_eq!(needs(&shown), ["D", "C", "B", "E"].map(|name| Need::DropVariable(name.into())));
        assert_eq!(needs(&others[&kept[0].need.title()]), [kept[0].need.clone()]);
    }
}
