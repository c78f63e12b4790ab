//! Collects a running call's output, events and resource use.
//!
//! An event's subject can repeat an argument, as a host or a path does. So only the reply has it, and logs get its hash.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sandrill_api::{Event, EventKind, Layer, Stream, Watcher};
use sandrill_backends::launcher::Usage;
use sandrill_tier::tools::MAX_REPLY;
use serde_json::{Value, json};

use super::audit::{Entry, Record, Sample, hash};
use super::metrics::Metrics;
use super::{Ending, Refusal};
use crate::events::{EventData, Events, Span, word};

/// Past this many, a call's events are added up, and written at its end with their counts.
const MAX_WRITTEN: usize = 10_000;
/// Past this many, events that differ only in their subject are added up too.
const MAX_DISTINCT: usize = 256;
/// Past this many, every other sample is dropped.
const MAX_SAMPLES: usize = 256;

/// Where a toolbox reports what happens.
pub struct Monitoring {
    pub events: Events,
    pub metrics: Metrics,
}

pub struct Account {
    monitoring: Arc<Monitoring>,
    span: Arc<Span>,
    tier: String,
    since: Instant,
    heard: Mutex<Collected>,
}

#[derive(Default)]
pub struct Collected {
    pub output: [Vec<u8>; 2],
    pub is_truncated: bool,
    tallies: Vec<Tally>,
    /// By kind, rule and subject.
    places: HashMap<(u8, String, String), usize>,
    written: usize,
    pub samples: Vec<Sample>,
    pub peak_memory: u64,
}

struct Tally {
    event: Event,
    unwritten: u64,
}

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// One of the server's own events, by its type, API, verdict and severity.
pub fn own_event(tier: &str, words: [&str; 4], args: Value) -> EventData {
    let [event_type, syscall_or_api, verdict, severity] = words.map(String::from);
    EventData { event_type, syscall_or_api, args, verdict, severity, latency_ms: None, tier: Some(tier.into()) }
}

/// The last event of a call. `tier` is empty if the call has none.
pub fn call_event(tier: &str, record: &Record, ending: Ending) -> EventData {
    let severity = match ending {
        Ending::Exited | Ending::Cancelled => "info",
        Ending::Signalled | Ending::Invalid => "low",
        Ending::Limit | Ending::Forbidden | Ending::Busy => "medium",
        Ending::Unavailable | Ending::Failed => "high",
    };
    let args = json!({ "payload_hash": record.payload_hash, "status": record.status, "rule": record.rule });
    let what = own_event(tier, ["call", record.tool.as_deref().unwrap_or(""), &ending.to_string(), severity], args);
    EventData { tier: what.tier.filter(|tier| !tier.is_empty()), ..what }
}

/// A system call's name and a limit's subject are our own words.
fn subject_hash(event: &Event) -> Option<String> {
    let is_ours = matches!(event.layer, Layer::Seccomp | Layer::Limit) || event.subject.is_empty();
    (!is_ours).then(|| hash(event.subject.as_bytes()))
}

pub fn is_refusal(kind: EventKind) -> bool {
    matches!(kind, EventKind::Refused | EventKind::Killed | EventKind::SetAside | EventKind::Cut)
}

impl Collected {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.tallies.iter().map(|tally| &tally.event)
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        let refusal =
            |event: &Event| Refusal { rule: event.rule.clone(), subject: event.subject.clone(), count: event.count };
        self.events().filter(|event| is_refusal(event.kind)).map(refusal).collect()
    }

    pub fn entries(&self) -> Vec<Entry> {
        let entry = |event: &Event| Entry {
            kind: word(event.kind),
            layer: word(event.layer),
            rule: event.rule.clone(),
            syscall_or_api: EventData::in_tier("", event, Value::Null).syscall_or_api,
            subject_hash: subject_hash(event),
            count: event.count,
        };
        self.events().map(entry).collect()
    }

    fn tally(&mut self, event: &Event) -> &mut Tally {
        let mut key = (event.kind as u8, event.rule.clone(), event.subject.clone());
        if self.tallies.len() >= MAX_DISTINCT && !self.places.contains_key(&key) {
            key.2.clear();
        }
        let place = *self.places.entry(key).or_insert_with_key(|(.., subject)| {
            self.tallies
                .push(Tally { event: Event { subject: subject.clone(), count: 0, ..event.clone() }, unwritten: 0 });
            self.tallies.len() - 1
        });
        &mut self.tallies[place]
    }
}

impl Account {
    pub fn new(monitoring: Arc<Monitoring>, span: Arc<Span>, tier: String, since: Instant) -> Self {
        Self { monitoring, span, tier, since, heard: Mutex::default() }
    }

    pub fn heard(&self) -> MutexGuard<'_, Collected> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, event: &Event) {
        let subject = subject_hash(event).map(|hash| json!({ "subject_hash": hash })).unwrap_or_default();
        let latency_ms = Some(millis(self.since.elapsed()));
        self.monitoring
            .events
            .emit(&self.span, EventData { latency_ms, ..EventData::in_tier(&self.tier, event, subject) });
    }

    /// Writes the events that were only added up.
    pub fn settle(&self) {
        for Tally { event, unwritten } in self.heard().tallies.iter_mut().filter(|tally| tally.unwritten > 0) {
            self.write(&Event { count: std::mem::take(unwritten), ..event.clone() });
        }
    }

    /// `before` is the sandbox's use when the call began. The result says that samples are now kept half as often.
    pub fn sample(&self, before: Usage, now: Usage) -> bool {
        let heard = &mut *self.heard();
        // The time of a process that nobody waited for goes with it.
        let cpu_ms =
            millis(now.cpu.saturating_sub(before.cpu)).max(heard.samples.last().map_or(0.0, |last| last.cpu_ms));
        let (at_ms, network_bytes) = (millis(self.since.elapsed()), now.network - before.network);
        heard.peak_memory = heard.peak_memory.max(now.memory);
        let is_full = heard.samples.len() >= MAX_SAMPLES;
        if is_full {
            heard.samples = heard.samples.iter().step_by(2).cloned().collect();
        }
        heard.samples.push(Sample { at_ms, cpu_ms, memory: now.memory, network_bytes });
        is_full
    }
}

impl Watcher for Account {
    fn output(&self, stream: Stream, bytes: &[u8]) {
        let mut heard = self.heard();
        let kept = &mut heard.output[usize::from(stream == Stream::Stderr)];
        let fits = bytes.len().min(MAX_REPLY - kept.len());
        kept.extend(&bytes[..fits]);
        if fits < bytes.len() && !std::mem::replace(&mut heard.is_truncated, true) {
            drop(heard);
            self.event(&Event::new(EventKind::Cut, Layer::Limit, "reply.output", "output past 1 MiB"));
        }
    }

    fn event(&self, event: &Event) {
        self.monitoring.metrics.heard(&self.tier, event);
        let mut heard = self.heard();
        heard.written += 1;
        let has_room = heard.written <= MAX_WRITTEN;
        let tally = heard.tally(event);
        tally.event.count = tally.event.count.saturating_add(event.count);
        if has_room { self.write(event) } else { tally.unwritten = tally.unwritten.saturating_add(event.count) }
    }

    fn further_event(&self, event: &Event) {
        self.event(event);
    }
}

/// A notebook's threads can go on after its cell has been answered.
impl Drop for Account {
    fn drop(&mut self) {
        self.settle();
    }
}
