//! For a terminal: what the run itself printed, then the layer that stopped each payload, and what changed.

use super::changes::Changes;
use crate::index::Index;
use crate::page::Page;
use crate::{layers, plain_table, summary, words};

const MAX_FLIPS: usize = 200;

pub(super) fn render(last: &Index, runs: &[Index]) -> String {
    let mut page = Page(summary(last.run));
    for limit in words::scope(last.run) {
        page.line("");
        page.item("", &limit);
    }
    for tier in &last.tiers {
        for stop in layers::stops(tier) {
            page.line("");
            page.line(&format!("{}: {} {} ({})", tier.record.name, stop.label(), stop.layer(), stop.payloads.len()));
            page.item("  ", &stop.names());
        }
    }
    let Some(changes) = Changes::between(runs) else { return page.0 };
    page.line("");
    page.line(&format!("What changed: {}", changes.headline()));
    let header =
        |titles: &[&str]| titles.iter().map(|title| (*title).to_owned()).chain(changes.names.clone()).collect();
    for edit in &changes.configurations {
        page.line("");
        page.line(&format!("The configuration of {}, in the run of {}:", edit.tier, edit.run));
        edit.lines.iter().for_each(|line| page.line(&format!("  {line}")));
    }
    if !changes.other_setup().is_empty() {
        let rows = changes.other_setup().into_iter().map(|one| [std::slice::from_ref(&one.what), &one.values].concat());
        page.line("");
        page.0 += &plain_table([header(&["setup"])].into_iter().chain(rows));
    }
    if !changes.verdicts.is_empty() {
        let rows = changes.verdicts.iter().take(MAX_FLIPS).map(|flip| flip.cells());
        page.line("");
        page.0 += &plain_table([header(&["change", "tier", "name"])].into_iter().chain(rows));
    }
    if changes.verdicts.len() > MAX_FLIPS {
        page.line(&format!("and {} more; see --format json", changes.verdicts.len() - MAX_FLIPS));
    }
    page.0
}
