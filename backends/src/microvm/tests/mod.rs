//! The host's side against stand-ins that misbehave. Real guests are booted by the harness's tests.

mod api;
mod files;
mod frames;

use proptest::prelude::ProptestConfig;
use sandrill_api::Breakdown;

use super::monitor::diagnose;
use super::wire::{Entry, Item, tree};

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(4);
    ProptestConfig { rng_seed, failure_persistence: None, cases, ..ProptestConfig::default() }
}

fn entry(path: &str, mode: u64, content: &str) -> Vec<Item> {
    let entry = Entry { tree: 0, path: path.into(), mode, time: 1 << 60, size: content.len() as u64 };
    [Item::Entry(entry)].into_iter().chain((!content.is_empty()).then(|| Item::Content(content.into()))).collect()
}

fn file(path: &str, content: &str) -> Vec<Item> {
    entry(path, tree::FILE | 0o644, content)
}

#[test]
fn a_console_tells_a_panic_from_a_dead_monitor_and_stays_text() {
    let panic = b"[ 2.1] Kernel panic - not syncing: \x1b[2Jout of memory\n[ 2.2] Call Trace:\n";
    let (breakdown, words) = diagnose(panic, "exit 0");
    assert_eq!(breakdown, Breakdown::GuestPanic);
    assert!(words.ends_with("out of memory") && !words.contains('\x1b'), "{words}");
    assert_eq!(diagnose(b"", "killed by SIGKILL"), (Breakdown::MonitorDied, "killed by SIGKILL".into()));
    assert_eq!(diagnose(b"no such device\n\n", "exit 1"), (Breakdown::MonitorDied, "exit 1: no such device".into()));
}
