//! What a report costs as its run grows. It counts memory, since time would depend on the machine.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use sandrill_reports::{Format, Outcome, Run, Tier, report};
use serde_json::json;

thread_local!(static ASKED: Cell<usize> = const { Cell::new(0) });

/// Adds up the bytes that each thread asks for.
struct Counting;

// SAFETY: every request is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ASKED.set(ASKED.get() + layout.size());
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each payload has a cause of its own, which is the worst case for grouping.
fn run(tiers: usize, payloads: usize, verdicts: &[&str]) -> Run {
    let result = |verdict: &&str| -> Outcome {
        serde_json::from_value(json!({
            "tier": "", "payload": "", "kind": "hostile", "category": "fs-read", "verdict": verdict, "accepted": false,
            "cause": "", "evidence": [{ "kind": "leaked", "subject": "key", "detail": "it came out" }], "startup_ms": 4,
        }))
        .unwrap()
    };
    let kinds: Vec<Outcome> = verdicts.iter().map(result).collect();
    let mut run = Run { complete: true, ..Run::default() };
    for tier in (0..tiers).map(|number| format!("tier-{number}")) {
        run.results.extend(kinds.iter().cycle().zip(0..payloads).map(|(kind, number)| Outcome {
            tier: tier.clone(),
            payload: format!("fs-read/{number}"),
            cause: format!("cause {number}"),
            ..kind.clone()
        }));
        run.tiers.push(Tier { name: tier, ..Tier::default() });
    }
    run.tally();
    run
}

const HTML: Format = Format::Html { folder: None, history: None };

#[test]
fn four_times_the_tiers_or_the_payloads_take_four_times_the_memory() {
    let cost = |tiers, payloads| {
        let runs = [["blocked", "escaped", "skipped"], ["escaped", "skipped", "blocked"]]
            .map(|all| run(tiers, payloads, &all));
        let compared =
            [Format::Table, Format::Markdown, HTML, Format::Json, Format::Csv].map(|format| (format, &runs[..]));
        let alone = [Format::Junit, Format::Sarif, Format::Prometheus].map(|format| (format, &runs[1..]));
        let asked = |(format, runs)| {
            let before = ASKED.get();
            report(runs, format).unwrap();
            ASKED.get() - before
        };
        compared.into_iter().chain(alone).map(asked).collect::<Vec<_>>()
    };
    let small = cost(5, 40);
    for large in [cost(20, 40), cost(5, 160)] {
        // Buffers double, so a linear cost can be seen a little above four times. A quadratic one is sixteen.
        assert!(small.iter().zip(&large).all(|(small, large)| *large < small * 6), "{small:?} {large:?}");
    }
}

#[test]
fn a_page_and_a_comment_stay_small_and_say_what_they_leave_out() {
    let mut large = run(3, 4000, &["escaped"]);
    large.results.retain(|result| result.tier != "tier-2" || result.payload == "fs-read/7");
    large.tally();
    let runs = [large];
    let page = report(&runs, HTML).unwrap();
    assert!(page.contains("8001 findings") && page.contains("3001 of these 4000 are not listed"));
    assert_eq!(page.matches("<details class=\"item\"").count(), 999 + 999 + 1);
    let comment = report(&runs, Format::Markdown).unwrap();
    assert!(comment.len() < 65_536 && comment.contains("items did not fit"));
    assert!(comment.contains("--only fs-read/7 --tier tier-2"), "a long tier has pushed out the last");
}
