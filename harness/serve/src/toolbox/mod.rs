//! The tools of one configuration, ready to be called. What this module itself exports is public, as `sandrill::serve`.

mod account;
pub mod audit;
mod call;
pub mod error;
mod hosts;
mod journal;
mod lines;
pub mod mcp;
pub mod metrics;
pub mod notebook;
mod own_workspace;
mod registry;
mod reply;
pub mod sealed;
mod session;
mod shared;
pub mod socket;
mod takeover;

use std::path::PathBuf;
use std::sync::Arc;

pub use error::Error;
use error::ErrorKind;
pub use reply::{Ending, Fallback, Refusal, Reply, SessionState};
use serde_json::Value;
use shared::Shared;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How a [`Toolbox`] is set up. Each field is a flag of `sandrill serve`, but for `notify`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The file that declares the tools. It and its policies are read again when they change.
    pub config: PathBuf,
    /// The folder that calls work in. It is made if need be.
    pub workspace: PathBuf,
    /// Whether each client works in a new folder below the workspace, which no other client's calls can reach.
    pub workspace_per_client: bool,
    /// The audit log.
    pub audit: PathBuf,
    /// A file to which each event is appended.
    pub events: Option<PathBuf>,
    /// The address of an OTLP collector.
    pub otlp: Option<String>,
    /// How many calls run at once.
    pub jobs: usize,
    /// How many more may wait.
    pub queue: usize,
    /// How many sandboxes of each tier are made ahead.
    pub warm: usize,
    /// Is given each line that an operator should see, such as why a policy was not reloaded.
    pub notify: fn(&str),
    /// Where `sandrill serve` listens, which no call may reach.
    pub(crate) socket: Option<PathBuf>,
}

impl Options {
    /// The defaults. The workspace and the audit log are beside `config`.
    pub fn new(config: impl Into<PathBuf>) -> Self {
        let config: PathBuf = config.into();
        let (workspace, audit) = (config.with_file_name("workspace"), config.with_file_name(audit::DEFAULT_NAME));
        Self {
            config,
            workspace,
            workspace_per_client: false,
            audit,
            events: None,
            otlp: None,
            jobs: 16,
            queue: 256,
            warm: sandrill_tier::tools::WARM,
            notify: |_| {},
            socket: None,
        }
    }
}

/// What an agent is told of a tool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tool {
    /// Its key in the configuration.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub schema: Value,
}

/// One call. Nothing in it can choose or loosen the tool's tier.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The tool's name.
    pub tool: String,
    /// A JSON object.
    pub arguments: Value,
    /// The caller's name for the task that the call is a part of. It is logged as it is.
    pub task_id: Option<String>,
    /// The caller's W3C `traceparent`.
    pub traceparent: Option<String>,
    /// The caller's W3C `tracestate`.
    pub tracestate: Option<String>,
}

impl Request {
    /// A call that starts a trace of its own.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self { tool: tool.into(), arguments, task_id: None, traceparent: None, tracestate: None }
    }
}

/// The tools of one configuration, ready to be called. [`close`](Self::close) it to end them in order.
pub struct Toolbox {
    shared: Arc<Shared>,
    upkeep: JoinSet<()>,
}

impl Toolbox {
    /// Reads the configuration. Its tiers are prepared in the background, and a call waits only for its own.
    ///
    /// The program must have called `sandrill::init`.
    pub async fn open(options: Options) -> Result<Self, Error> {
        if !crate::IS_INITIALISED.load(std::sync::atomic::Ordering::Relaxed) {
            return Err(Error(ErrorKind::NotInitialised));
        }
        let (shared, mut upkeep) = (Shared::open(options).await.map_err(Error)?, JoinSet::new());
        upkeep.spawn(shared.clone().keep_up());
        Ok(Self { shared, upkeep })
    }

    /// A new caller. Its sessions are its own, and end soon after it and its clones are dropped.
    pub fn client(&self) -> Client {
        Client { shared: self.shared.clone(), identity: Arc::default(), workspace: Arc::default() }
    }

    /// The metrics, as OpenMetrics text for Prometheus.
    pub fn metrics(&self) -> String {
        self.shared.monitoring.metrics.text(self.shared.monitoring.events.lost().count)
    }

    /// Cancels every call, ends every sandbox, and sends the last events. It fails if any event was lost.
    pub async fn close(mut self) -> Result<(), Error> {
        self.shared.closing.cancel();
        self.upkeep.shutdown().await;
        self.shared.close().await.map_err(Error)
    }
}

impl Drop for Toolbox {
    fn drop(&mut self) {
        self.shared.closing.cancel();
    }
}

/// One caller of a [`Toolbox`].
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    identity: Arc<session::Owner>,
    workspace: Arc<own_workspace::OwnWorkspace>,
}

impl Client {
    /// The tools as they are now declared.
    pub async fn tools(&self) -> Vec<Tool> {
        self.shared.registry().await.tools.values().map(|tool| tool.shown.clone()).collect()
    }

    /// Runs a call. By the time that it returns, the call is in the audit log.
    ///
    /// Dropping the future cancels the call, which is logged too.
    pub async fn call(&self, request: Request) -> Reply {
        let cancel: CancellationToken = self.shared.closing.child_token();
        let _guard = cancel.clone().drop_guard();
        let (answer, open) = (call::answer(self.clone(), request, cancel), self.shared.open_calls.subscribe());
        let running = tokio::spawn(async move { (answer.await, drop(open)).0 });
        running.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}
