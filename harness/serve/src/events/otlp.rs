//! OTLP over HTTP, in its JSON form: each event is a log record, and each call or result a span.
//!
//! The queue is ours, since the SDK's batching drops records once it is full and does not tell its caller of it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::collector::{Answer, Collector, SettingError, describe, resource};
use super::{EventData, Losses, Span};

/// Twenty seconds of 10,000 events a second.
const MAX_WAITING: usize = 200_000;
const BATCH: usize = 2000;
/// Loki answers 429 for ever to a request above its burst size, and passes at most 4 MiB on to its ingesters.
const MAX_BODY: usize = 2 << 20;
/// Loki drops a record whose attributes pass 64 KB. In one that comes near that, each long text is cut.
const MAX_ATTRIBUTES: usize = 48_000;
const MAX_CUT_TEXT: usize = 4096;
const GATHERING: Duration = Duration::from_millis(100);
/// At the end, for a collector that has stopped taking batches.
const CLOSE_TIME: Duration = Duration::from_secs(5);

pub struct Exporter {
    queue: Arc<Queue>,
    /// It holds the runtime's descriptors open, so closing lets go of it.
    sending: Mutex<Option<AbortHandle>>,
}

#[derive(Default)]
struct Queue {
    logs: Option<Collector>,
    traces: Option<Collector>,
    resource: Value,
    /// Set once the collector has said that it takes no spans.
    takes_only_logs: AtomicBool,
    /// When the pause that the collector has last asked for ends.
    paused_until: Mutex<Option<Instant>>,
    /// A batch stays here until it is delivered.
    waiting: Mutex<VecDeque<Arc<Item>>>,
    last_failure: Mutex<String>,
    filled: Notify,
    delivered: Notify,
    lost: Arc<Losses>,
}

struct Item {
    span: Arc<Span>,
    time: Timestamp,
    what: EventData,
    /// For a span.
    has_failed: Option<bool>,
}

/// The collector wants fewer items in a request.
struct TooLarge;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn any_value(value: &Value) -> Value {
    match value {
        Value::String(text) => json!({ "stringValue": text }),
        Value::Bool(truth) => json!({ "boolValue": truth }),
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": number }),
        Value::Number(number) => json!({ "intValue": number.to_string() }),
        Value::Array(items) => json!({ "arrayValue": { "values": items.iter().map(any_value).collect::<Value>() } }),
        Value::Object(_) => json!({ "kvlistValue": { "values": attributes(value) } }),
        Value::Null => json!({}),
    }
}

fn attributes(object: &Value) -> Value {
    let given = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let pair =
        |(key, value): (&String, _)| Value::from_iter([("key", key.as_str().into()), ("value", any_value(value))]);
    given.map(pair).collect()
}

fn text_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_size).sum(),
        Value::Object(fields) => fields.values().map(text_size).sum(),
        _ => 0,
    }
}

fn cut_long_texts(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_CUT_TEXT => {
            text.truncate(text.floor_char_boundary(MAX_CUT_TEXT));
            text.push('…');
        }
        Value::Array(items) => items.iter_mut().for_each(cut_long_texts),
        Value::Object(fields) => fields.values_mut().for_each(cut_long_texts),
        _ => {}
    }
}

impl Item {
    fn to_json(&self) -> Value {
        let (span, what, nanos) = (&self.span, &self.what, |time: Timestamp| time.as_nanosecond().to_string());
        let mut fields = json!(what);
        fields["task_id"] = span.task_id.as_str().into();
        if text_size(&fields) > MAX_ATTRIBUTES {
            cut_long_texts(&mut fields);
        }
        let subject = fields["syscall_or_api"].as_str().unwrap_or_default();
        let mut item = match self.has_failed {
            Some(has_failed) => json!({
                "parentSpanId": span.trace.parent.as_deref().unwrap_or(""),
                "traceState": span.trace.state.as_deref().unwrap_or(""),
                "name": format!("{} {subject}", what.event_type), "kind": 2,
                "startTimeUnixNano": nanos(span.started), "endTimeUnixNano": nanos(self.time),
                "status": { "code": if has_failed { 2 } else { 0 } },
            }),
            None => {
                let numbers = [("low", 10), ("medium", 13), ("high", 17), ("critical", 21)];
                let number = numbers.iter().find(|(name, _)| *name == what.severity).map_or(9, |(_, number)| *number);
                json!({
                    "timeUnixNano": nanos(self.time), "severityNumber": number, "severityText": what.severity,
                    "body": { "stringValue": format!("{} {subject} {}", what.event_type, what.verdict) },
                })
            }
        };
        (item["traceId"], item["spanId"]) = (span.trace.id.as_str().into(), span.id.as_str().into());
        (item["flags"], item["attributes"]) = (span.trace.flags.into(), attributes(&fields));
        item
    }
}

fn body(resource: &Value, items: &[Arc<Item>], [resources, scopes, list]: [&str; 3]) -> Bytes {
    let service = attributes(resource);
    let mut all = json!({ resources: [{ "resource": { "attributes": service }, scopes: [{ "scope": { "name": "sandrill" } }] }] });
    all[resources][0][scopes][0][list] = items.iter().map(|item| item.to_json()).collect();
    all.to_string().into()
}

impl Queue {
    async fn send_for_ever(self: Arc<Self>) {
        loop {
            if lock(&self.waiting).is_empty() {
                self.filled.notified().await;
                sleep(GATHERING).await;
            }
            let batch: Vec<Arc<Item>> = lock(&self.waiting).iter().take(BATCH).cloned().collect();
            let count = batch.len();
            let (spans, logs) = batch.into_iter().partition(|item| item.has_failed.is_some());
            self.deliver("logs", self.logs.as_ref(), logs, ["resourceLogs", "scopeLogs", "logRecords"]).await;
            let traces = self.traces.as_ref().filter(|_| !self.takes_only_logs.load(Relaxed));
            self.deliver("traces", traces, spans, ["resourceSpans", "scopeSpans", "spans"]).await;
            lock(&self.waiting).drain(..count);
            self.delivered.notify_one();
        }
    }

    /// Sends the items in order, and halves a part that is too large for one request.
    async fn deliver(
        &self,
        signal: &str,
        collector: Option<&Collector>,
        items: Vec<Arc<Item>>,
        keys: [&'static str; 3],
    ) {
        let Some(collector) = collector.filter(|_| !items.is_empty()) else { return };
        let mut parts = vec![items];
        while let Some(part) = parts.pop() {
            let resource = self.resource.clone();
            let encoding = tokio::task::spawn_blocking(move || (body(&resource, &part, keys), part));
            let Ok((body, mut part)) = encoding.await else { return };
            let is_too_large = body.len() > MAX_BODY && part.len() > 1;
            if is_too_large || self.post(signal, collector, body, part.len()).await.is_err() {
                let second = part.split_off(part.len() / 2);
                parts.extend([second, part]);
            }
            self.delivered.notify_one();
        }
    }

    /// Tries again for as long as the protocol says that it may help. A single item is never `TooLarge`, but lost.
    async fn post(&self, signal: &str, collector: &Collector, body: Bytes, count: usize) -> Result<(), TooLarge> {
        for tries in 0.. {
            match collector.post(body.clone()).await {
                Answer::Taken { rejected: 0, .. } => {}
                Answer::Taken { rejected, why } => {
                    self.lost.add(rejected.min(count), format!("the collector rejected them from {signal}: {why}"));
                }
                Answer::Refused { status: StatusCode::PAYLOAD_TOO_LARGE, .. } if count > 1 => return Err(TooLarge),
                // A span says nothing that its last log record does not.
                Answer::Refused { status, .. }
                    if signal == "traces" && self.logs.is_some() && matches!(status.as_u16(), 404 | 405 | 501) =>
                {
                    self.takes_only_logs.store(true, Relaxed);
                }
                Answer::Refused { status, why } => {
                    self.lost.add(count, format!("the collector answered {} for {signal}", describe(status, &why)));
                }
                Answer::Busy { why, pause } => {
                    *lock(&self.last_failure) = why;
                    *lock(&self.paused_until) = pause.map(|pause| Instant::now() + pause);
                    sleep(pause.unwrap_or_default().max(GATHERING * (1 << tries.min(4)))).await;
                    continue;
                }
            }
            break;
        }
        Ok(())
    }

    fn lose(&self, count: usize) {
        let why = lock(&self.last_failure).clone();
        self.lost.add(count, format!("the collector did not take them{}{why}", if why.is_empty() { "" } else { ": " }));
    }
}

impl Exporter {
    pub fn new(address: &str, lost: Arc<Losses>) -> Result<Self, SettingError> {
        let collector = |signal| Collector::new(address, signal, |name| std::env::var(name).ok());
        let resource = resource(&std::env::var("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default())?;
        let queue =
            Queue { logs: collector("logs")?, traces: collector("traces")?, resource, lost, ..Queue::default() };
        if address.is_empty() && queue.logs.is_none() && queue.traces.is_none() {
            return Err(SettingError::NoAddress);
        }
        Ok(Self { queue: Arc::new(queue), sending: Mutex::default() })
    }

    pub fn log(&self, span: &Arc<Span>, time: Timestamp, what: EventData) {
        self.add(Item { span: span.clone(), time, what, has_failed: None });
    }

    pub fn span(&self, span: &Arc<Span>, what: EventData, has_failed: bool) {
        self.add(Item { span: span.clone(), time: Timestamp::now(), what, has_failed: Some(has_failed) });
    }

    fn add(&self, item: Item) {
        lock(&self.sending).get_or_insert_with(|| tokio::spawn(self.queue.clone().send_for_ever()).abort_handle());
        let mut waiting = lock(&self.queue.waiting);
        if waiting.len() < MAX_WAITING {
            waiting.push_back(Arc::new(item))
        } else {
            self.queue.lose(1)
        }
        self.queue.filled.notify_one();
    }

    pub async fn close(&self) {
        while !lock(&self.queue.waiting).is_empty() {
            let mut is_stuck = timeout(CLOSE_TIME, self.queue.delivered.notified()).await.is_err();
            // A batch waits out one pause that the collector has asked for.
            let pause = *lock(&self.queue.paused_until);
            if let Some(until) = pause.filter(|_| is_stuck) {
                is_stuck = timeout_at(until + CLOSE_TIME, self.queue.delivered.notified()).await.is_err();
            }
            if is_stuck {
                let left = lock(&self.queue.waiting).len();
                self.queue.lose(left);
                break;
            }
        }
        self.stop();
    }

    fn stop(&self) {
        lock(&self.sending).take().iter().for_each(AbortHandle::abort);
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.stop();
    }
}
