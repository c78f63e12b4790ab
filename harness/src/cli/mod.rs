//! The command line. Results go to standard output and progress to standard error.

mod ablate;
mod arena;
#[cfg(feature = "serve")]
mod audit;
mod bench;
mod chains;
mod check_driver;
mod declare;
mod detections;
mod doctor;
mod drill;
mod exit;
mod explore;
mod gate;
mod generate;
mod harden;
mod help;
mod history;
#[cfg(feature = "microvm")]
mod image;
mod import;
mod init;
mod inputs;
mod inspect;
mod invocation;
mod merge;
mod policy;
mod record;
mod replay;
mod report;
mod resume;
mod run;
mod runs;
mod select;
#[cfg(feature = "serve")]
mod serve;
mod service;
mod snapshots;
mod tiers;
mod watch;
mod witness;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use exit::{Failure, Status};
use sandrill_api::NoCgroup;
use sandrill_backends::service::live;
use sandrill_config::diagnostic;
use sandrill_reports::{Leak, LeakKind};
use sandrill_sys::cgroup::Claim;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

/// Drills the sandboxes that run AI agents' tools: does it hold, what does it break, and how fast does it start?
#[derive(Parser)]
#[command(name = "sandrill", version, max_term_width = 110, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Ablate(ablate::Args),
    #[cfg(feature = "serve")]
    Audit(audit::Args),
    Bench(bench::Args),
    CheckDriver(check_driver::Args),
    Detections(detections::Args),
    Drill(drill::Args),
    Explain(inspect::ExplainArgs),
    Explore(explore::Args),
    Gate(gate::Args),
    Generate(generate::Args),
    Harden(harden::Args),
    History(history::Args),
    #[cfg(feature = "microvm")]
    Image(image::Args),
    Import(import::Args),
    /// Writes a sandrill.yaml in the working directory, with a tier for each sandbox that it finds there
    ///
    /// It looks for a Compose file, a dev container, a coding agent's settings and nsjail files. With none of those,
    /// the tier is the built-in jail.
    #[command(after_help = "Example:\n  sandrill init && sandrill drill")]
    Init,
    List(inspect::ListArgs),
    Merge(merge::Args),
    Policy(policy::Args),
    Report(report::Args),
    Record(record::Args),
    Replay(replay::Args),
    Run(run::Args),
    /// Says what this host supports, and how to mend what it lacks
    #[command(after_help = "Example:\n  sandrill doctor")]
    Doctor,
    Schema(inspect::SchemaArgs),
    #[cfg(feature = "serve")]
    Serve(serve::Args),
    Witness(witness::Args),
}

// An agent starts `run` for each of its calls, and should not wait for the options of every command to be set up.
#[derive(Parser)]
#[command(name = "sandrill", max_term_width = 110)]
enum OnlyRun {
    Run(run::Args),
}

fn parse<T: CommandFactory + FromArgMatches>() -> T {
    T::from_arg_matches(&help::by_job(T::command()).get_matches()).unwrap_or_else(|error| error.exit())
}

pub fn main() -> ExitCode {
    let command = match std::env::args_os().nth(1).is_some_and(|word| word == "run").then(parse) {
        Some(OnlyRun::Run(args)) => Command::Run(args),
        None => parse::<Cli>().command,
    };
    let status = match command {
        Command::Ablate(args) => ablate::main(args),
        #[cfg(feature = "serve")]
        Command::Audit(args) => audit::main(args),
        Command::Bench(args) => bench::main(args),
        Command::CheckDriver(args) => check_driver::main(args),
        Command::Witness(args) => witness::main(&args),
        Command::Detections(args) => detections::main(&args),
        Command::Drill(args) => drill::main(args),
        Command::Explain(args) => inspect::explain(&args),
        Command::Explore(args) => explore::main(args),
        Command::Gate(args) => gate::main(&args),
        Command::Generate(args) => generate::main(&args),
        Command::Harden(args) => harden::main(args),
        Command::History(args) => history::main(&args),
        #[cfg(feature = "microvm")]
        Command::Image(args) => image::main(&args),
        Command::Import(args) => import::main(&args),
        Command::Init => init::main(),
        Command::List(args) => inspect::list(&args),
        Command::Merge(args) => merge::main(args),
        Command::Policy(args) => policy::main(args),
        Command::Report(args) => report::main(&args),
        Command::Record(args) => record::main(args),
        Command::Replay(args) => replay::main(args),
        Command::Run(args) => run::main(args),
        Command::Doctor => doctor::main(),
        Command::Schema(args) => inspect::schema(&args),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::main(args),
    };
    status.unwrap_or_else(Failure::report).into()
}

/// Runs `work` on a runtime with a cgroup of its own, and returns only when every helper is gone and the cgroup is removed.
fn with_runtime<T>(
    threads: usize,
    work: impl AsyncFnOnce(Result<sandrill_api::CgroupHome, NoCgroup>) -> T,
) -> Result<T, Failure> {
    with_runtime_in(Claim::take_in_any_scope(), threads, work)
}

/// With no `threads`, all runs on the calling one.
fn with_runtime_in<T>(
    claim: Result<Claim, NoCgroup>,
    threads: usize,
    work: impl AsyncFnOnce(Result<sandrill_api::CgroupHome, NoCgroup>) -> T,
) -> Result<T, Failure> {
    let runtime = match threads {
        0 => Builder::new_current_thread().enable_all().build(),
        _ => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    };
    let runtime = runtime.map_err(|error| Failure::Unmeasured(diagnostic!("could not start: {error}")))?;
    let result = runtime.block_on(work(claim.as_ref().map(|claim| claim.home().clone()).map_err(NoCgroup::clone)));
    if live::running() > 0 {
        tell("Stopping the live sandboxes");
        runtime.block_on(live::all_stopped());
    }
    drop(runtime);
    sandrill_backends::launcher::wait_for_helpers();
    Ok(result)
}

/// As [`with_runtime`], and also gives what `work` left on the host, for `Run::leaks`.
///
/// `kept` are the folders that it is meant to write. A file that is to stay open must be opened before.
fn with_leak_audit<T>(
    threads: usize,
    kept: &[&std::path::Path],
    work: impl AsyncFnOnce(Result<sandrill_api::CgroupHome, NoCgroup>) -> T,
) -> Result<(T, Vec<Leak>), Failure> {
    let mut audit = crate::leaks::Audit::begin(kept);
    let result = with_runtime(threads, async |cgroups| {
        cgroups.iter().for_each(|home| audit.owns(home));
        work(cgroups).await
    })?;
    let left = live::left_behind().into_iter().map(|subject| Leak { kind: LeakKind::Sandbox, subject });
    Ok((result, audit.end(crate::leaks::GRACE).into_iter().chain(left).collect()))
}

/// Listens from now on. The future gives the number of the signal that asks us to stop.
fn stop_signal() -> std::io::Result<impl Future<Output = i32>> {
    let (mut int, mut term, mut hup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = int.recv() => libc::SIGINT,
            _ = term.recv() => libc::SIGTERM,
            _ = hup.recv() => libc::SIGHUP,
        }
    })
}

/// A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> Result<(), Failure> {
    match std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Failure::Unmeasured(diagnostic!("could not print: {error}")))
        }
        _ => Ok(()),
    }
}

/// One line on standard error.
fn tell(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", sandrill_config::printable(line));
}

fn warn(problems: &[sandrill_config::Problem]) {
    problems.iter().for_each(|problem| format!("warning: {problem}").lines().for_each(tell));
}

fn held(result: Result<(), Failure>) -> Result<Status, Failure> {
    result.map(|()| Status::HELD)
}
