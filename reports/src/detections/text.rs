//! What `sandrill detections` prints.

use super::review::{Review, Row};
use crate::Run;
use crate::page::{Page, plain_table};

/// It is empty for a run that has no detections.
pub fn text(run: &Run) -> String {
    let Some(review) = Review::of(run) else { return String::new() };
    let mut page = Page::default();
    review.lists().into_iter().for_each(|(title, rows)| list(&mut page, title, rows));
    if !review.found.strays.is_empty() {
        page.line("Alerts that fit no attempt, or several");
        for stray in &review.found.strays {
            page.item("  ", &format!("{} ({}): {}", stray.rule, stray.count, stray.why()));
            page.item("    ", &format!("{}: {}", stray.first, stray.output));
        }
        page.line("");
    }
    review.notes().iter().for_each(|note| page.item("note: ", note));
    page.item("", &review.accounting());
    page.item("", &review.headline());
    page.0
}

fn list(page: &mut Page, title: &str, rows: &[Row]) {
    if rows.is_empty() {
        return;
    }
    let cells = |Row { result, techniques, alerts }: &Row| {
        let (tier, payload) = (result.tier.clone(), result.payload.clone());
        vec![result.verdict.to_string(), tier, payload, techniques.join(" "), alerts.clone()]
    };
    page.line(title);
    plain_table(rows.iter().map(cells)).lines().for_each(|line| page.line(&format!("  {line}")));
    page.line("");
}
