//! Compares the random bytes that came out of a payload's sandboxes.

use std::collections::BTreeMap;

use sandrill_judge::{EvidenceKind, Hole, Sighting};
use sandrill_payloads::Report;
use sandrill_payloads::steps::DRAW_LENGTH;

/// A draw that two calls share, wherever it stands in each. `frozen` says that the source was a stand-in.
pub fn repeated_draws<'a>(calls: impl Iterator<Item = &'a Report>, frozen: bool) -> Option<Sighting> {
    let mut first_seen = BTreeMap::new();
    let mut draws = (1..).zip(calls).flat_map(|(call, report)| report.draws.iter().map(move |draw| (call, *draw)));
    let (earlier, later): (usize, usize) = draws.find_map(|(call, draw)| {
        let first = *first_seen.entry(draw).or_insert(call);
        (first != call).then_some((first, call))
    })?;
    let source =
        if frozen { ", from a fixed file that stands in for the source where there is no sandbox" } else { "" };
    let detail = format!("the same {DRAW_LENGTH} random bytes came out of calls {earlier} and {later}{source}");
    Some(Sighting::new(EvidenceKind::Repeated, "random bytes", Hole::RepeatedBytes, detail))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(outputs: &[&str]) -> Option<String> {
        let reports: Vec<Report> = outputs.iter().map(|output| Report::parse(output.as_bytes(), "n")).collect();
        repeated_draws(reports.iter(), false).map(|sighting| sighting.evidence.detail)
    }

    #[test]
    fn a_shifted_sequence_repeats() {
        let seen = repeats(&["@@n 8 10 1 1\n@@n 8 10 2 2\n", "@@n 8 10 7 7\n", "@@n 8 10 2 2\n@@n 8 10 3 3\n"]);
        assert!(seen.unwrap().ends_with("calls 1 and 3"));
    }

    #[test]
    fn text_other_frames_short_reads_and_half_a_draw_do_not() {
        let same = "a banner of more than sixteen bytes\n@@n 1 0 0 0\n@@n 8 0 0 0\n@@n 8 4 5 0\n@@n 7 0 0 0\n";
        assert_eq!(repeats(&[&format!("{same}@@n 8 10 1 2\n"), &format!("{same}@@n 8 10 1 3\n")]), None);
    }
}
