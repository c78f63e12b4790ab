//! OTLP over HTTP, in its JSON form: each event is a log record, and each call or result a span.
//!
//! The queue is ours, since the SDK's batching drops records once it is full and does not tell its caller of it.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HOST, HeaderName, HeaderValue};
use hyper::{HeaderMap, Request, Response, Uri};
use jiff::Timestamp;
use sandrill_backends::http::exchange;
use sandrill_backends::tls;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::{EventData, Losses, OpenError, Span};

/// Twenty seconds of 10,000 events a second.
const MAX_WAITING: usize = 200_000;
const BATCH: usize = 2000;
const GATHERING: Duration = Duration::from_millis(100);
const POST_TIME: Duration = Duration::from_secs(10);
/// At the end, for a collector that has stopped taking batches.
const CLOSE_TIME: Duration = Duration::from_secs(5);
/// The limit that the protocol recommends.
const MAX_ANSWER: usize = 4 << 20;
pub const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";

pub struct Exporter {
    queue: Arc<Queue>,
    /// It holds the runtime's descriptors open, so closing lets go of it.
    sending: Mutex<Option<AbortHandle>>,
}

struct Queue {
    collector: Collector,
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

struct Collector {
    host: String,
    port: u16,
    is_tls: bool,
    path: String,
    headers: HeaderMap,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn percent_decoded(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let first = pieces.next().unwrap_or_default().bytes();
    let decode = |piece: &str| match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
        Some(byte) => [&[byte], &piece.as_bytes()[2..]].concat(),
        None => [b"%", piece.as_bytes()].concat(),
    };
    first.chain(pieces.flat_map(decode)).collect()
}

impl Collector {
    fn new(address: &str) -> Result<Self, OpenError> {
        let uri: Uri = address.parse().map_err(|_| OpenError::Address)?;
        let is_tls = [("http", false), ("https", true)].into_iter().find(|(name, _)| uri.scheme_str() == Some(name));
        let (authority, (_, is_tls)) =
            uri.authority().filter(|it| !it.as_str().contains('@')).zip(is_tls).ok_or(OpenError::Address)?;
        let mut headers = HeaderMap::new();
        for pair in std::env::var(HEADERS).unwrap_or_default().split(',').filter(|pair| !pair.trim().is_empty()) {
            let header = pair.split_once('=').and_then(|(name, value)| {
                HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_bytes(&percent_decoded(value.trim())).ok())
            });
            let (name, value) = header.ok_or(OpenError::Headers)?;
            headers.append(name, value);
        }
        headers.insert(HOST, authority.as_str().parse().map_err(|_| OpenError::Address)?);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let (host, port) = (authority.host().trim_matches(['[', ']']).into(), uri.port_u16());
        let path = uri.path().trim_end_matches('/').trim_end_matches("/v1/logs").trim_end_matches("/v1/traces").into();
        Ok(Self { host, port: port.unwrap_or(if is_tls { 443 } else { 80 }), is_tls, path, headers })
    }

    async fn post(&self, signal: &str, body: Bytes) -> io::Result<Response<Bytes>> {
        let mut request = Request::post(format!("{}/v1/{signal}", self.path));
        request.headers_mut().into_iter().for_each(|headers| headers.clone_from(&self.headers));
        let stream = TcpStream::connect((&*self.host, self.port)).await?;
        match self.is_tls {
            true => exchange(tls::connect(stream, &self.host).await?, request, body, MAX_ANSWER).await,
            false => exchange(stream, request, body, MAX_ANSWER).await,
        }
    }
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

impl Item {
    fn to_json(&self) -> Value {
        let (span, what, nanos) = (&self.span, &self.what, |time: Timestamp| time.as_nanosecond().to_string());
        let mut fields = json!(what);
        fields["task_id"] = span.task_id.as_str().into();
        let mut item = match self.has_failed {
            Some(has_failed) => json!({
                "parentSpanId": span.trace.parent.as_deref().unwrap_or(""),
                "traceState": span.trace.state.as_deref().unwrap_or(""),
                "name": format!("{} {}", what.event_type, what.syscall_or_api), "kind": 2,
                "startTimeUnixNano": nanos(span.started), "endTimeUnixNano": nanos(self.time),
                "status": { "code": if has_failed { 2 } else { 0 } },
            }),
            None => {
                let numbers = [("low", 10), ("medium", 13), ("high", 17), ("critical", 21)];
                let number = numbers.iter().find(|(name, _)| *name == what.severity).map_or(9, |(_, number)| *number);
                json!({
                    "timeUnixNano": nanos(self.time), "severityNumber": number, "severityText": what.severity,
                    "body": { "stringValue": format!("{} {} {}", what.event_type, what.syscall_or_api, what.verdict) },
                })
            }
        };
        (item["traceId"], item["spanId"]) = (span.trace.id.as_str().into(), span.id.as_str().into());
        (item["flags"], item["attributes"]) = (span.trace.flags.into(), attributes(&fields));
        item
    }
}

fn body(items: &[Arc<Item>], [resources, scopes, list]: [&str; 3]) -> Bytes {
    let service = attributes(&json!({ "service.name": "sandrill", "service.version": env!("CARGO_PKG_VERSION") }));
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
            self.deliver("logs", logs, ["resourceLogs", "scopeLogs", "logRecords"]).await;
            self.deliver("traces", spans, ["resourceSpans", "scopeSpans", "spans"]).await;
            lock(&self.waiting).drain(..count);
            self.delivered.notify_one();
        }
    }

    /// Tries again for as long as the protocol says that it may help.
    async fn deliver(&self, signal: &str, items: Vec<Arc<Item>>, keys: [&'static str; 3]) {
        let count = items.len();
        if count == 0 {
            return;
        }
        let Ok(body) = tokio::task::spawn_blocking(move || body(&items, keys)).await else { return };
        for tries in 0.. {
            let answer = timeout(POST_TIME, self.collector.post(signal, body.clone())).await;
            *lock(&self.last_failure) = match answer.map(|answer| answer.map(|answer| answer.status())) {
                Ok(Ok(status)) if status.is_success() => return,
                Ok(Ok(status)) if matches!(status.as_u16(), 429 | 502..=504) => format!("it answered {status}"),
                Ok(Ok(status)) => return self.lost.add(count, format!("the collector answered {status} for {signal}")),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it did not answer".into(),
            };
            sleep(GATHERING * (1 << tries.min(4))).await;
        }
    }

    fn lose(&self, count: usize) {
        let why = lock(&self.last_failure).clone();
        self.lost.add(count, format!("the collector did not take them{}{why}", if why.is_empty() { "" } else { ": " }));
    }
}

impl Exporter {
    pub fn new(address: &str, lost: Arc<Losses>) -> Result<Self, OpenError> {
        let (collector, waiting, last_failure) = (Collector::new(address)?, Mutex::default(), Mutex::default());
        let queue = Queue { collector, waiting, last_failure, filled: Notify::new(), delivered: Notify::new(), lost };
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
            if timeout(CLOSE_TIME, self.queue.delivered.notified()).await.is_err() {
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
