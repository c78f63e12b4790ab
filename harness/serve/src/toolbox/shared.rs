//! What all calls of one toolbox share, and the upkeep between calls.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sandrill_config::{Problem, diagnostic};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::Options;
use super::account::Monitoring;
use super::audit::{Log, Record};
use super::error::ErrorKind;
use super::hosts::Hosts;
use super::journal::{Journal, Progress};
use super::metrics::Metrics;
use super::registry::{Registry, Sources};
use super::session::Sessions;
use crate::events::{EventData, Events, Span, Trace};

const MAX_CALLS: usize = 100_000;

pub struct Shared {
    pub options: Options,
    pub audit: Log,
    /// Only the active server of a socket keeps one.
    pub journal: OnceLock<Journal>,
    is_journal_failing: AtomicBool,
    /// False while the server waits for its socket. It then writes no event, since another server does.
    pub is_active: AtomicBool,
    /// Each call holds a receiver until its end is logged.
    pub open_calls: watch::Sender<()>,
    pub monitoring: Arc<Monitoring>,
    pub sessions: Sessions,
    /// A permit for each call that runs or waits.
    pub admitted: Semaphore,
    /// A permit for each call that runs.
    pub turns: Semaphore,
    pub closing: CancellationToken,
    /// The tools as agents are told of them.
    pub shown: watch::Sender<Vec<(String, String, Value)>>,
    in_force: Mutex<InForce>,
    pub hosts: Arc<Hosts>,
}

#[derive(Default)]
struct InForce {
    registry: Arc<Registry>,
    /// The files as they were last read, whether or not that worked.
    sources: Sources,
    /// The files as they were when `registry` was read from them.
    good: Sources,
    preparing: JoinSet<()>,
}

fn workspace(path: &Path) -> Result<PathBuf, ErrorKind> {
    let made = std::fs::create_dir_all(path).and_then(|()| path.canonicalize());
    let path = made.map_err(|error| ErrorKind::Workspace { path: path.into(), error })?;
    match std::env::home_dir().and_then(|home| home.canonicalize().ok()) {
        Some(home) if home.starts_with(&path) => Err(ErrorKind::WorkspaceHoldsHome(path)),
        _ => Ok(path),
    }
}

impl Shared {
    pub async fn open(mut options: Options) -> Result<Arc<Self>, ErrorKind> {
        if options.jobs == 0 || options.jobs.saturating_add(options.queue) > MAX_CALLS {
            return Err(ErrorKind::Jobs { max: MAX_CALLS });
        }
        // Nothing is made for a file that cannot be read.
        sandrill_tier::Config::load(Some(&options.config))?;
        for path in
            [&mut options.config, &mut options.audit].into_iter().chain(&mut options.events).chain(&mut options.socket)
        {
            *path = std::path::absolute(&*path).map_err(|error| ErrorKind::Path { path: path.clone(), error })?;
        }
        options.workspace = workspace(&options.workspace)?;
        let hosts = Arc::new(Hosts::new(options.workspace.clone()));
        let (sources, registry) = read(&options, &hosts, Arc::default()).await;
        let registry = registry?;
        let is_active = options.socket.is_none();
        let open_events = if is_active { Events::open } else { Events::open_unwritten };
        let events = open_events(options.events.as_deref(), options.otlp.as_deref())?;
        let shared = Arc::new(Self {
            monitoring: Arc::new(Monitoring { events, metrics: Metrics::new() }),
            audit: Log::open(&options.audit)?,
            journal: OnceLock::new(),
            is_journal_failing: AtomicBool::new(false),
            is_active: AtomicBool::new(is_active),
            open_calls: watch::Sender::new(()),
            sessions: Sessions::default(),
            admitted: Semaphore::new(options.jobs + options.queue),
            turns: Semaphore::new(options.jobs),
            closing: CancellationToken::new(),
            shown: watch::Sender::default(),
            in_force: Mutex::new(InForce { good: sources.clone(), sources, ..InForce::default() }),
            hosts,
            options,
        });
        shared.put_in_force(&mut *shared.in_force.lock().await, registry);
        Ok(shared)
    }

    fn put_in_force(&self, in_force: &mut InForce, registry: Registry) {
        while in_force.preparing.try_join_next().is_some() {}
        for (_, lane) in registry.lanes.iter().filter(|(key, _)| !in_force.registry.lanes.contains_key(*key)) {
            self.monitoring.metrics.know(&lane.name);
            let (lane, notify) = (lane.clone(), self.options.notify);
            in_force.preparing.spawn(async move {
                match lane.profile().await {
                    Ok(profile) => profile
                        .gaps
                        .iter()
                        .for_each(|gap| notify(&format!("tier `{}`: {}: {}", lane.name, gap.what, gap.remedy))),
                    Err(why) => notify(&format!("tier `{}` cannot start: {why}", lane.name)),
                }
            });
        }
        let tools = registry.tools.values().map(|tool| tool.shown.clone());
        let tools = Vec::from_iter(tools.map(|tool| (tool.name, tool.description, tool.schema)));
        in_force.registry = Arc::new(registry);
        self.shown.send_if_modified(|shown| std::mem::replace(shown, tools) != *shown);
    }

    /// The registry as its files now have it. If they are bad, the last good one.
    pub async fn registry(&self) -> Arc<Registry> {
        let mut in_force = self.in_force.lock().await;
        if !self.closing.is_cancelled() && in_force.sources.have_changed() {
            let (sources, read) = read(&self.options, &self.hosts, in_force.registry.clone()).await;
            let emptied = sources
                .emptied_since(&in_force.good)
                .map(|path| Problem::new(path.display(), diagnostic!("it is empty")));
            let refusal = match emptied.map_or(read, Err) {
                Ok(registry) => {
                    self.put_in_force(&mut in_force, registry);
                    in_force.good = sources.clone();
                    None
                }
                Err(problem) => Some(problem),
            };
            in_force.sources = sources;
            self.tell_of_reload(refusal);
        }
        in_force.registry.clone()
    }

    /// Returns when each tier is prepared and its pool is full, or it has failed.
    pub async fn warmed(&self) {
        for lane in self.registry().await.lanes.values() {
            lane.warmed().await;
        }
    }

    /// Adds a call's next step to the journal. A call goes on without that, since it is still logged before it runs.
    pub fn note(&self, record: &Record, progress: impl FnOnce() -> Progress) {
        let Some(journal) = self.journal.get() else { return };
        let failure = journal.note(record, progress()).err();
        let was_failing = self.is_journal_failing.swap(failure.is_some(), Relaxed);
        if let Some(error) = failure.filter(|_| !was_failing) {
            (self.options.notify)(&format!("open calls cannot be noted for the server that takes over: {error}"));
        }
    }

    fn tell_of_reload(&self, refusal: Option<Problem>) {
        let (verdict, severity) = if refusal.is_some() { ("refused", "high") } else { ("applied", "info") };
        match &refusal {
            Some(problem) => {
                format!("the earlier policy stays in force: {problem}").lines().for_each(self.options.notify)
            }
            None => (self.options.notify)("the changed policy is in force"),
        }
        self.monitoring.metrics.reloaded(refusal.is_none());
        if !self.is_active.load(Relaxed) {
            return;
        }
        let what = EventData {
            event_type: "reload".into(),
            syscall_or_api: "policy".into(),
            args: json!({ "file": refusal.map(|problem| problem.file) }),
            verdict: verdict.into(),
            severity: severity.into(),
            ..EventData::default()
        };
        self.monitoring.events.emit(&Span::begin(Trace::continuing(None, None), None), what);
    }

    pub async fn keep_up(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.sessions.end_stale(&self.monitoring, &*self.registry().await).await;
            let own = self.clone();
            if let Ok(Err(error)) = spawn_blocking(move || own.audit.sync()).await {
                (self.options.notify)(&error.to_string());
            }
        }
    }

    /// Waits for the calls, which the caller has cancelled, and then ends every sandbox.
    pub async fn close(self: &Arc<Self>) -> Result<(), ErrorKind> {
        let _all = self.admitted.acquire_many((self.options.jobs + self.options.queue) as u32).await;
        self.admitted.close();
        self.sessions.end_stale(&self.monitoring, &Registry::default()).await;
        let mut last = std::mem::take(&mut *self.in_force.lock().await);
        last.preparing.shutdown().await;
        drop(last);
        let own = self.clone();
        let synced = spawn_blocking(move || (own.hosts.close(), own.audit.sync()).1).await.unwrap_or(Ok(()));
        self.monitoring.events.close().await?;
        Ok(synced?)
    }
}

/// Off the runtime's threads, since a guest's image may have to be built.
async fn read(options: &Options, hosts: &Arc<Hosts>, earlier: Arc<Registry>) -> (Sources, Result<Registry, Problem>) {
    let (options, hosts) = (options.clone(), hosts.clone());
    let reading = spawn_blocking(move || {
        let mut sources = Sources::default();
        let registry = Registry::read(&options, &hosts, &earlier, &mut sources);
        (sources, registry)
    });
    reading.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
