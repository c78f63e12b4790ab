//! Metrics for Prometheus. Every label is a name from the configuration, or a word of ours.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use sandrill_api::Event;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::Ending;
use crate::events::word;

const BUCKETS: [f64; 14] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const SEVERITIES: [&str; 4] = ["low", "medium", "high", "critical"];
const MAX_SCRAPES: usize = 32;
const SCRAPE_TIME: Duration = Duration::from_secs(10);

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

pub struct Metrics {
    registry: Registry,
    startup: Family<Labels, Histogram, fn() -> Histogram>,
    calls: Counters,
    endings: Counters,
    refused: Counters,
    refusal_ratio: Family<Labels, Gauge<f64, AtomicU64>>,
    rules: Counters,
    leaks: Counters,
    fallbacks: Counters,
    signature_failures: Counters,
    is_reloaded: Gauge,
    lost: Counter,
}

fn labels(tier: &str, more: Option<(&'static str, &str)>) -> Labels {
    [("tier", tier)].into_iter().chain(more).map(|(name, value)| (name, value.into())).collect()
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("sandrill_serve");
        let mut counters = |name: &str, help: &str| add(&mut registry, name, help, Counters::default());
        let histograms = Family::new_with_constructor((|| Histogram::new(BUCKETS)) as fn() -> _);
        let metrics = Self {
            calls: counters("calls", "Calls that were answered"),
            endings: counters("endings", "The same, by why they ended"),
            refused: counters("refused_calls", "Calls that met a refusal or a limit of the tier, or a full queue"),
            rules: counters("rules_fired", "How often a rule of the policy denied or logged"),
            leaks: counters("leaks", "Processes that outlived their sandbox"),
            fallbacks: counters("fallbacks", "Calls that this tier could not start, and a later one did"),
            signature_failures: counters("signature_failures", "Messages between sandboxes with a wrong signature"),
            startup: add(&mut registry, "startup_seconds", "From asking a tier until a sandbox was ready", histograms),
            refusal_ratio: add(
                &mut registry,
                "refusal_ratio",
                "Refused calls of all, since the start",
                Family::default(),
            ),
            is_reloaded: add(&mut registry, "policy_in_force", "0 while a changed policy is refused", Gauge::default()),
            lost: add(&mut registry, "events_lost", "Events that could not be written or sent", Counter::default()),
            registry,
        };
        metrics.reloaded(true);
        metrics
    }

    /// An alert sees no increase in a series that appears with its first count, so each starts at 0.
    pub fn know(&self, tier: &str) {
        for family in [&self.calls, &self.refused, &self.leaks, &self.fallbacks, &self.signature_failures] {
            drop(family.get_or_create(&labels(tier, None)));
        }
        drop(self.refusal_ratio.get_or_create(&labels(tier, None)));
        SEVERITIES.iter().for_each(|level| drop(self.rules.get_or_create(&labels(tier, Some(("severity", level))))));
        ["cold", "warm"]
            .iter()
            .for_each(|start| drop(self.startup.get_or_create(&labels(tier, Some(("start", start))))));
    }

    pub fn started(&self, tier: &str, is_warm: bool, time: Duration) {
        let start = ("start", if is_warm { "warm" } else { "cold" });
        self.startup.get_or_create(&labels(tier, Some(start))).observe(time.as_secs_f64());
    }

    pub fn heard(&self, tier: &str, event: &Event) {
        if event.rule == "messages.signature" {
            self.signature_failures.get_or_create(&labels(tier, None)).inc_by(event.count);
        }
        if let Some(severity) = event.severity.filter(|_| event.kind != sandrill_api::EventKind::Allowed) {
            self.rules.get_or_create(&labels(tier, Some(("severity", &word(severity))))).inc_by(event.count);
        }
    }

    pub fn answered(&self, tier: &str, ending: Ending, was_refused: bool) {
        self.endings.get_or_create(&labels(tier, Some(("ending", &ending.to_string())))).inc();
        let own = labels(tier, None);
        let refused = self.refused.get_or_create(&own).inc_by(was_refused.into()) + u64::from(was_refused);
        let calls = self.calls.get_or_create(&own).inc() + 1;
        self.refusal_ratio.get_or_create(&own).set((refused as f64 / calls as f64).min(1.0));
    }

    pub fn leaked(&self, tier: &str, count: usize) {
        self.leaks.get_or_create(&labels(tier, None)).inc_by(count as u64);
    }

    pub fn fell_back(&self, tier: &str) {
        self.fallbacks.get_or_create(&labels(tier, None)).inc();
    }

    pub fn reloaded(&self, has_worked: bool) {
        self.is_reloaded.set(has_worked.into());
    }

    pub fn text(&self, lost_events: u64) -> String {
        self.lost.inner().fetch_max(lost_events, std::sync::atomic::Ordering::Relaxed);
        let mut text = String::new();
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

/// The address of the metrics. Only the active server listens there, so a standby binds it when it takes over.
pub struct Port {
    address: SocketAddr,
    listener: Option<TcpListener>,
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

impl Port {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Ok(Self { address, listener: Some(listen(address)?) })
    }

    /// Checks the address now. It may be in use, as it is while another server is active.
    pub fn for_later(address: SocketAddr) -> io::Result<Self> {
        match listen(address) {
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => Err(error),
            _ => Ok(Self { address, listener: None }),
        }
    }

    /// Says at once where the metrics are, if the port is free. The future waits for the port and answers for ever.
    pub fn offer(self, client: super::Client) -> impl Future<Output = ()> {
        let (address, notify) = (self.address, client.shared.options.notify);
        let announce = move |listener: &TcpListener| {
            notify(&format!("metrics are at http://{}/metrics", listener.local_addr().unwrap_or(address)));
        };
        let mut bound = self.listener.map_or_else(|| listen(address), Ok).inspect(announce);
        async move {
            // A dying server may give up its port a moment after its socket.
            for tries in 0u64.. {
                match bound {
                    Ok(listener) => return answer_scrapes(listener, client).await,
                    Err(error) if tries == 20 => notify(&format!("no metrics until {address} is free: {error}")),
                    Err(_) => {}
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
                bound = listen(address).inspect(announce);
            }
        }
    }
}

/// Answers each request for `/metrics`, for ever.
async fn answer_scrapes(listener: TcpListener, client: super::Client) {
    let (mut scrapes, shared) = (JoinSet::new(), client.shared);
    loop {
        while scrapes.try_join_next().is_some() || scrapes.len() >= MAX_SCRAPES && scrapes.join_next().await.is_some() {
        }
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let shared = Arc::clone(&shared);
        let answer = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (status, kind, text) = match request.uri().path() {
                "/metrics" => (
                    200,
                    "application/openmetrics-text; version=1.0.0; charset=utf-8",
                    shared.monitoring.metrics.text(shared.monitoring.events.lost().count),
                ),
                _ => (404, "text/plain", "See /metrics\n".into()),
            };
            let response =
                Response::builder().status(status).header("content-type", kind).body(Full::new(Bytes::from(text)));
            async { Ok::<_, Infallible>(response.expect("its parts are valid")) }
        });
        let connection =
            hyper::server::conn::http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), answer);
        scrapes.spawn(tokio::time::timeout(SCRAPE_TIME, connection));
    }
}
