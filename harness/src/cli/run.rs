//! `sandrill run`: one command of the user's in a tier, on the real host.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sandrill_api::{Action, Backend, Call, Error, Event, EventKind, Execution, Exit, Layer, Profile, Stream, Watcher};
use sandrill_backends::jail::Protected;
use sandrill_backends::launcher::Host;
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_payloads::decoys::Catalogue;
use sandrill_tier::{Config, Kind, Site};
use tokio::sync::Notify;

use super::select::TierArgs;
use super::{Failure, Status, print, tell};

/// With --json, output is held in memory.
const MAX_KEPT: usize = 256 << 20;

const EXAMPLES: &str = "\
It exits with the command's status, with 124 at a limit, and with 125 if the command could not be started or
its output could not be written.

Examples:
  sandrill run -- python3 -c 'print(6 * 7)'
  sandrill run --policy mine.yaml --json -- make test
  sandrill run --tier wasm tool.wasm input.csv
  sandrill run --tier rbi --policy sites.yaml -- https://docs.example.com";

/// Runs one command in a tier, with the working directory as its workspace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(long, value_name = "NAME", default_value = "jail")]
    tier: String,
    #[command(flatten)]
    tiers: TierArgs,
    /// Print one JSON object with the exit reason, the output and the events
    #[arg(long)]
    json: bool,
    /// A program and its arguments. In tier `wasm`, the program is a .wasm or .wat file
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

/// Passes output on as it comes, or keeps it for the JSON.
#[derive(Default)]
struct Console {
    kept: Option<Mutex<[Vec<u8>; 2]>>,
    /// Nobody can take more output.
    closed: Notify,
    /// Why output was lost, unless its reader had gone.
    lost: OnceLock<io::Error>,
}

impl Console {
    fn was_written(&self, written: io::Result<()>) -> bool {
        written.map_err(|error| (error.kind() != io::ErrorKind::BrokenPipe).then(|| self.lost.set(error))).is_ok()
    }
}

impl Watcher for Console {
    fn output(&self, stream: Stream, bytes: &[u8]) {
        let is_taken = match (&self.kept, stream) {
            (Some(kept), _) => {
                let kept =
                    &mut kept.lock().unwrap_or_else(PoisonError::into_inner)[usize::from(stream == Stream::Stderr)];
                kept.extend(bytes);
                kept.len() <= MAX_KEPT
            }
            (None, Stream::Stdout) => {
                self.was_written(io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()))
            }
            (None, Stream::Stderr) => self.was_written(io::stderr().write_all(bytes)),
        };
        if !is_taken {
            self.closed.notify_one();
        }
    }

    fn event(&self, event: &Event) {
        if self.kept.is_none() && !matches!(event.kind, EventKind::Absent | EventKind::Allowed) {
            tell(&format!("sandrill: {event}"));
        }
    }
}

pub fn main(args: Args) -> Result<Status, Failure> {
    // The default jail has no proxy or service, so one thread does all.
    let threads = usize::from(!args.is_plain_jail() || !args.tiers.policy.is_empty());
    // A user's command stays under the limits of the unit that started it.
    super::with_runtime_in(sandrill_sys::cgroup::Claim::take(), threads, async |cgroups| {
        // Its helper starts while the policy is read.
        run(args, Host::new(cgroups)).await
    })?
}

impl Args {
    fn is_plain_jail(&self) -> bool {
        self.tier == "jail" && self.tiers.config.is_none() && self.tiers.declared.tier().is_none()
    }
}

async fn run(args: Args, host: io::Result<Host>) -> Result<Status, Failure> {
    // The workspace may be a stranger's checkout, whose sandrill.yaml must not get to say what `jail` means.
    let is_known = sandrill_tier::known_names().any(|name| name.eq_ignore_ascii_case(&args.tier));
    let config = if is_known && args.tiers.config.is_none() {
        Config::default()
    } else {
        Config::load(args.tiers.config.as_deref())?
    };
    let here = std::env::current_dir()
        .map_err(|error| Failure::NoSandbox(diagnostic!("the working directory cannot be used: {error}")))?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/home".into());
    let with_workspace = !home.starts_with(&here);
    // Reading the decoys takes longer than starting the jail, which has no use for them here.
    let catalogue = Arc::new(if args.is_plain_jail() { Catalogue::default() } else { Catalogue::builtin() });
    let tier = args.tiers.named(&args.tier, &config, &catalogue, Site::Host { with_workspace })?;
    match (tier.kind, with_workspace) {
        (Kind::None, _) => {
            return Err(Failure::Usage(diagnostic!(
                "`run` refuses tier `none`, which is no sandbox",
                "run the command yourself"
            )));
        }
        (Kind::Jail, false) if tier.record().configuration.starts_with("nsjail") => {
            tell("sandrill: the working directory holds your home, so the call gets only the file's own mounts")
        }
        (Kind::Jail | Kind::Browser(_) | Kind::Guest(_) | Kind::Wasm, false) => {
            tell("sandrill: the working directory holds your home, so the call gets an empty workspace instead")
        }
        (Kind::Command, false) => {
            tell("sandrill: the working directory, which is the workspace, holds your whole home")
        }
        _ => {}
    }
    let more_fds = tier.opened_module(&args.command).map_err(Failure::NoSandbox)?;
    let backend = tier.backend.map_err(|why| Failure::NoSandbox(Diagnostic::of(why)))?;
    let console = Console { kept: args.json.then(Mutex::default), ..Console::default() };
    // A browser's words are addresses, each of which is opened and read.
    let visit = |url: &OsString| [Action::Open(url.to_string_lossy().into()), Action::Read];
    let call = Call {
        actions: args.command.iter().filter(|_| tier.is_browser).flat_map(visit).collect(),
        argv: args.command,
        stdin_from: std::io::stdin().as_fd().try_clone_to_owned().ok().map(Arc::new),
        more_fds,
        ..Call::default()
    };
    let mut protected = Protected::new(&tier.watched);
    protected.watch();
    let ended = execute(&*backend, &call, &console, host).await;
    let set_aside = protected.set_aside().map_err(|error| Failure::NoSandbox(Diagnostic::of(error)))?;
    let (mut execution, Profile { gaps, mechanisms, .. }) =
        ended.map_err(|error| Failure::NoSandbox(Diagnostic::of(error)))?;
    for path in set_aside {
        let event = Event::new(EventKind::SetAside, Layer::Filesystem, "filesystem.protect", path.to_string_lossy());
        console.event(&event);
        execution.events.push(event);
    }
    if let Some(error) = console.lost.get() {
        return Err(Failure::NoSandbox(diagnostic!("the command's output could not be written: {error}")));
    }
    let status = execution.exit.shell_status();
    if let Some(kept) = console.kept {
        let [stdout, stderr] = kept.into_inner().unwrap_or_else(PoisonError::into_inner);
        let reply = serde_json::json!({
            "tier": tier.name, "status": status, "exit": execution.exit, "events": execution.events, "gaps": gaps,
            "stdout": String::from_utf8_lossy(&stdout), "stderr": String::from_utf8_lossy(&stderr),
            "lossy": str::from_utf8(&stdout).is_err() || str::from_utf8(&stderr).is_err(),
            "cpu_ms": execution.cpu_time.as_millis() as u64, "peak_memory": execution.peak_memory,
            "mechanisms": mechanisms,
        });
        print(&format!("{reply}\n"))?;
    }
    Ok(Status(status as u8))
}

async fn execute(
    backend: &dyn Backend,
    call: &Call,
    console: &Console,
    host: io::Result<Host>,
) -> Result<(Execution, Profile), Error> {
    let stop = super::stop_signal().map_err(Error::during("listen for signals"))?;
    let host = Arc::new(host.map_err(Error::during("start"))?);
    let prepared = backend.prepare(host.clone()).await?;
    let gaps = &prepared.profile().gaps;
    gaps.iter()
        .filter(|_| console.kept.is_none())
        .for_each(|gap| tell(&format!("sandrill: {}: {}", gap.what, gap.remedy)));
    let mut sandbox = prepared.start(host.clone()).await?;
    let cut_short = |exit| Ok(Execution { exit, events: Vec::new(), cpu_time: Default::default(), peak_memory: 0 });
    let execution = tokio::select! {
        execution = sandbox.call(call, console) => execution,
        signal = stop => cut_short(Exit::Signal(signal)),
        () = console.closed.notified() => {
            cut_short(if console.kept.is_some() { Exit::Limit(sandrill_api::Limit::Output) } else { Exit::Signal(libc::SIGPIPE) })
        }
    };
    sandbox.stop().await?;
    Ok((execution?, prepared.profile().clone()))
}
