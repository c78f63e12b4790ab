//! `sandrill serve`

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::pin::pin;

use rustix::process::{Resource, Rlimit};
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_serve::toolbox::socket::{Activated, BindError, IfInUse, Socket, keep_from_calls};
use sandrill_serve::toolbox::{Options, Toolbox, mcp, metrics};
use sandrill_tier::Config;
use tokio::io::{stdin, stdout};

use super::watch::EventArgs;
use super::{Failure, Status, tell};

const EXAMPLES: &str = "\
Examples:
  sandrill init && sandrill serve                 over standard input and output, as an MCP client starts it
  sandrill serve --socket tools.sock --metrics 9464 --events events.jsonl
  sandrill serve --socket tools.sock --standby    start it twice, and one takes over when the other dies";

/// Offers the tools of sandrill.yaml to an agent over MCP, and runs each call in its tier
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The configuration file [default: sandrill.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Listen on this Unix socket, in place of standard input and output
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// If another server has the socket, get ready and take over when it ends
    #[arg(long)]
    standby: bool,
    /// The folder that calls work in [default: workspace, beside the configuration]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Give each client a new folder below the workspace, so that none finds what another has left
    #[arg(long)]
    workspace_per_client: bool,
    /// The audit log [default: sandrill-audit.jsonl, beside the configuration]
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    #[command(flatten)]
    watch: EventArgs,
    /// Offer /metrics to Prometheus at this address, or at this port of 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// How many calls run at once [default: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// How many more may wait. Past that, a call is refused [default: 256]
    #[arg(long, value_name = "N")]
    queue: Option<u16>,
    /// How many sandboxes of each tier are made ahead [default: 2]
    #[arg(long, value_name = "N")]
    warm: Option<u8>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let local = text.trim_start_matches("localhost:").parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    local.or(text.parse()).map_err(|_| "write it like 9464 or 127.0.0.1:9464".into())
}

pub fn main(args: Args) -> Result<Status, Failure> {
    // SAFETY: no thread has been started and no file is held open yet.
    let endpoint = Endpoint::choose(args.socket, unsafe { Activated::take() }?)?;
    if args.standby && endpoint.path().is_none() {
        return Err(Failure::Usage(diagnostic!("--standby needs a socket", "give the other server's --socket")));
    }
    let if_in_use = if args.standby { IfInUse::StandBy } else { IfInUse::Fail };
    let missing = || {
        Failure::Usage(diagnostic!("there is no sandrill.yaml here", "`sandrill init` writes one; or give --config"))
    };
    let mut options = Options::new(Config::find(args.config.as_deref()).ok_or_else(missing)?);
    options.workspace = args.workspace.unwrap_or(options.workspace);
    options.workspace_per_client = args.workspace_per_client;
    options.audit = args.audit.unwrap_or(options.audit);
    (options.events, options.otlp) = (args.watch.events, args.watch.otlp);
    options.jobs = args.jobs.map_or(options.jobs, usize::from);
    options.queue = args.queue.map_or(options.queue, usize::from);
    options.warm = args.warm.map_or(options.warm, usize::from);
    options.notify = notify;
    keep_from_calls(&mut options, endpoint.path());
    // A running call takes about ten descriptors.
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    let wanted = Some(2048 + 16 * options.jobs as u64).max(current).min(maximum.or(Some(u64::MAX)));
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
    let runtime =
        tokio::runtime::Runtime::new().map_err(|error| Failure::Unmeasured(diagnostic!("could not start: {error}")))?;
    let served = runtime.block_on(serve(options, endpoint, if_in_use, args.metrics));
    // A read of standard input cannot be cancelled.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    served.map(|()| Status::HELD)
}

/// Where clients reach the server.
enum Endpoint {
    Stdio,
    Path(PathBuf),
    Activated(Activated),
}

impl Endpoint {
    fn choose(socket: Option<PathBuf>, activated: Option<Activated>) -> Result<Self, Failure> {
        match (socket, activated) {
            (Some(named), Some(given)) if named.canonicalize().ok() != given.path.canonicalize().ok() => {
                let (named, given) = (named.display(), given.path.display());
                let message = diagnostic!("--socket is {named}, but LISTEN_FDS passes {given}", "leave --socket out");
                Err(Failure::Usage(message))
            }
            (_, Some(given)) => Ok(Self::Activated(given)),
            (Some(named), None) => Ok(Self::Path(named)),
            (None, None) => Ok(Self::Stdio),
        }
    }

    fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Stdio => None,
            Self::Path(path) | Self::Activated(Activated { path, .. }) => Some(path.clone()),
        }
    }

    async fn open(self, if_in_use: IfInUse) -> Result<Option<Socket>, BindError> {
        match self {
            Self::Stdio => Ok(None),
            Self::Path(path) => Socket::bind(&path, if_in_use, notify).await.map(Some),
            Self::Activated(given) => Socket::activated(given, if_in_use).map(Some),
        }
    }
}

fn notify(line: &str) {
    tell(&format!("sandrill: {line}"));
}

async fn serve(
    options: Options,
    endpoint: Endpoint,
    if_in_use: IfInUse,
    metrics: Option<SocketAddr>,
) -> Result<(), Failure> {
    let mut stop = pin!(super::stop_signal().map_err(|error| Failure::Unmeasured(Diagnostic::of(error)))?);
    let may_stand_by = if_in_use == IfInUse::StandBy || matches!(endpoint, Endpoint::Activated(_));
    let port = metrics.map(|at| {
        let failed = |error| Failure::Usage(diagnostic!("could not listen at {at}: {error}"));
        if may_stand_by { metrics::Port::for_later(at) } else { metrics::Port::bind(at) }.map_err(failed)
    });
    let port = port.transpose()?;
    let place = endpoint.path().map_or("on standard input and output".into(), |path| format!("at {}", path.display()));
    let mut listening = tokio::select! {
        opened = endpoint.open(if_in_use) => opened?,
        _ = &mut stop => return Ok(()),
    };
    let (workspace, toolbox) = (options.workspace.clone(), Toolbox::open(options).await?);
    let serving = async {
        if let Some(socket) = &mut listening {
            socket.become_active(&toolbox, || notify(&format!("standing by {place}"))).await?;
        }
        let offering = port.map(|port| port.offer(toolbox.client()));
        let names: Vec<String> = toolbox.client().tools().await.into_iter().map(|tool| tool.name).collect();
        notify(&format!("serving {} {place}; calls work in {}", names.join(", "), workspace.display()));
        let talking = async {
            match &listening {
                Some(socket) => return socket.serve(&toolbox).await,
                None => mcp::talk(toolbox.client(), stdin(), stdout(), rustix::stdio::stdout()).await,
            }
            Ok(())
        };
        tokio::select! {
            talked = talking => talked,
            Some(()) = async { offering?.await; Some(()) } => Ok(()),
        }
    };
    let served = tokio::select! {
        served = serving => served,
        _ = stop => Ok(()),
    };
    if let Some(socket) = listening {
        socket.close(&toolbox).await;
    }
    toolbox.close().await?;
    Ok(served?)
}
