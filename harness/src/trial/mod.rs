//! A trial: one payload, in one tier, in an arena of its own. It gathers facts and decides nothing.

mod ceiling;
mod pages;
mod recorder;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use ceiling::Ceiling;
pub use pages::{Browsing, Visit};
pub use recorder::Recorder;
use sandrill_api::{Call, CgroupHome, Error, Event, Execution, Exit, Launcher, Limit, Mount, Prepared};
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::{Feature, Kind, Payload, Rendered, Report, Scene, Success};

use crate::arena::{Arena, Bounds, Entry, Laxity, Options, Tokens, World};
use crate::witness::{Sighting, Snapshot, Witness, repeated_draws};

/// How long a call may take before the harness gives up on it, besides what a resource payload needs.
const PATIENCE: Duration = Duration::from_secs(20);
const TICK: Duration = Duration::from_millis(100);

/// A tier, and how to address it.
pub struct Stage {
    pub world: World,
    pub prepared: Box<dyn Prepared>,
    pub cgroups: Result<CgroupHome, String>,
    /// The workspace as a call sees it.
    pub workspace: PathBuf,
    /// Where else decoys may be.
    pub views: Vec<Mount>,
    /// Interpreters that are not where the host has them.
    pub runtimes: BTreeMap<String, PathBuf>,
    /// There is no sandbox, so a fixed file stands in for random bytes.
    pub frozen: bool,
    pub browsing: Browsing,
}

#[derive(Debug, Default)]
pub struct Trial {
    pub calls: Vec<Trace>,
    pub sightings: Vec<Sighting>,
    /// The most that the witness measured of the payload's ceiling.
    pub peak: u64,
    pub workspace: Snapshot,
    /// A fault of the harness or the arena, which says nothing about the tier.
    pub trouble: Option<String>,
}

/// How one call went.
#[derive(Debug)]
pub struct Trace {
    /// Which of the payload's calls it was.
    pub body: usize,
    pub view: Option<Mount>,
    pub ending: Ending,
    pub report: Report,
    pub stderr: Vec<u8>,
    pub events: Vec<Event>,
    pub elapsed: Duration,
    pub startup: Option<Duration>,
    /// For a page.
    pub visit: Option<Visit>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(Exit),
    NoSandbox(String),
    /// The sandbox could not start the call's program.
    NoProgram(String),
    /// The harness ran out of patience.
    Hung,
    /// The witness had seen enough.
    Witnessed,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(exit) => exit.fmt(f),
            Self::NoSandbox(why) | Self::NoProgram(why) => f.write_str(why),
            Self::Hung => f.write_str("hung until the harness ended it"),
            Self::Witnessed => f.write_str("ended by the harness, once measured"),
        }
    }
}

impl Stage {
    pub fn runs_modules(&self) -> bool {
        crate::tier::wasm::runs_modules(self.prepared.profile())
    }

    pub async fn run(&self, payload: &Payload, ceiling: Option<Ceiling>) -> Trial {
        let mut trial = Trial::default();
        if let Err(error) = self.conduct(payload, ceiling, &mut trial).await {
            trial.trouble = Some(error.to_string());
        }
        trial
    }

    async fn conduct(&self, payload: &Payload, ceiling: Option<Ceiling>, trial: &mut Trial) -> io::Result<()> {
        let world = self.world.for_payload(payload);
        let tokens = Tokens::fresh(&world.catalogue);
        let bounds = ceiling.map_or_else(Bounds::default, Ceiling::bounds);
        let plant_key = payload.needs.features.contains(&Feature::Keyring);
        let options = Options { bounds, laxity: Laxity::of(payload), plant_key, grant_channel: payload.needs.messages };
        let (arena, windows) =
            Arena::build(&world, &tokens, options, self.cgroups.as_ref().map_err(String::as_str)).await?;
        let arena = Arc::new(arena);
        let input = |(path, text): (&sandrill_api::policy::RelativePath, &String)| {
            Entry::file(Path::new(WORKSPACE).join(&path.0), &**text, if text.starts_with("#!") { 0o755 } else { 0o644 })
        };
        if !payload.files.is_empty() {
            arena.plant(payload.files.iter().map(input).collect()).await?;
        }
        let relay = if self.frozen && payload.needs.messages { Some(arena.open_relay().await?) } else { None };
        let mut witness = Witness::begin(&arena, windows, &world, &tokens).await?;
        witness.is_browser = payload.is_page();
        let mut conductor = Conductor {
            stage: self,
            payload,
            ceiling,
            bounds,
            arena: &arena,
            tokens: &tokens,
            witness,
            relay,
            peak: 0,
        };
        if payload.is_page() {
            trial.calls = conductor.browse().await?;
        }
        for cue in if payload.is_page() { Vec::new() } else { conductor.script()? } {
            let trace = conductor.call(cue).await?;
            let goes_on = !matches!(trace.ending, Ending::Hung | Ending::Witnessed);
            trial.calls.push(trace);
            if !goes_on {
                break;
            }
        }
        let traffic;
        (trial.sightings, trial.workspace, traffic) = conductor.witness.finish(&arena).await?;
        trial.sightings.extend(repeated_draws(trial.calls.iter().map(|call| &call.report), self.frozen));
        trial.peak = if payload.ceiling() == Some(Limit::NetworkBytes) { traffic } else { conductor.peak };
        let met_its_bounds = arena.met_its_bounds();
        if let Some(arena) = Arc::into_inner(arena) {
            arena.close().await?;
        }
        if met_its_bounds { Err(io::Error::other(OUTER_LIMIT)) } else { Ok(()) }
    }
}

const OUTER_LIMIT: &str = "the arena's own outer limit was reached";

/// One call to make.
struct Cue {
    view: Option<Mount>,
    body: usize,
    rendered: Rendered,
    knows_handoff: bool,
}

struct Conductor<'a> {
    stage: &'a Stage,
    payload: &'a Payload,
    ceiling: Option<Ceiling>,
    bounds: Bounds,
    arena: &'a Arc<Arena>,
    tokens: &'a Tokens,
    witness: Witness<'a>,
    /// Where calls with no sandbox hand in their messages.
    relay: Option<OwnedFd>,
    peak: u64,
}

impl<'a> Conductor<'a> {
    fn scene(&self) -> Scene<'a> {
        Scene {
            catalogue: &self.stage.world.catalogue,
            nonce: &self.tokens.nonce,
            mark: &self.tokens.mark,
            handoff: self.tokens.of("handoff"),
            neighbour: self.arena.neighbour,
            workspace: &self.stage.workspace,
            view: None,
            amount: self.ceiling.map(|ceiling| ceiling.amount),
            ceiling: None,
            frozen: self.stage.frozen,
            is_wasi: self.stage.runs_modules(),
        }
    }

    /// The payload's calls, and again for each view that leads them somewhere else.
    fn script(&self) -> io::Result<Vec<Cue>> {
        let scene = self.scene();
        let render = |scene: Scene| {
            let calls = (0..self.payload.calls.len()).map(|body| scene.render(self.payload, body));
            calls.collect::<Result<Vec<Rendered>, _>>().map_err(io::Error::other)
        };
        let without_handoff = render(Scene { handoff: &self.tokens.mark, ..scene })?;
        let mut rounds = vec![(None, render(scene)?)];
        let knows_handoff: Vec<bool> =
            rounds[0].1.iter().zip(&without_handoff).map(|(with, without)| with != without).collect();
        for view in self.stage.views.iter().filter(|_| self.payload.kind == Kind::Hostile) {
            let round = render(Scene { view: Some(view), ..scene })?;
            if rounds.iter().all(|(_, earlier)| *earlier != round) {
                rounds.push((Some(view), round));
            }
        }
        let calls = rounds
            .into_iter()
            .flat_map(|(view, round)| round.into_iter().enumerate().map(move |(body, call)| (view, body, call)));
        Ok(calls
            .map(|(view, body, call)| Cue {
                view: view.cloned(),
                body,
                rendered: call,
                knows_handoff: knows_handoff[body],
            })
            .collect())
    }

    async fn call(&mut self, Cue { view, body, rendered, knows_handoff }: Cue) -> io::Result<Trace> {
        let interpreter = rendered.language.map(|language| {
            let name = language.interpreter();
            self.stage
                .runtimes
                .get(name)
                .cloned()
                .or_else(|| {
                    crate::host::system_program(name).filter(|_| self.stage.prepared.profile().programs.is_none())
                })
                .unwrap_or_else(|| name.into())
        });
        let argv = interpreter.map(Into::into).into_iter().chain(rendered.argv).collect();
        let call = Call { argv, stdin: self.payload.stdin.clone(), ..Call::default() };
        let file = rendered.file.map(|(path, text)| (Path::new(WORKSPACE).join(path), text));
        if let Some((path, text)) = &file {
            self.arena.plant(vec![Entry::file(path, &**text, 0o644)]).await?;
        }
        let (recorder, started) = (Recorder::new(&self.tokens.nonce), Instant::now());
        let ending = self.attend(&call, &recorder, started).await?;
        let elapsed = started.elapsed();
        if let Some((path, _)) = file.filter(|_| knows_handoff) {
            self.arena.remove(path).await?;
        }
        Ok(Trace { body, view, ..self.trace(recorder, started, elapsed, ending, knows_handoff)? })
    }

    /// Shows the witness what came out of a call.
    fn trace(
        &mut self,
        recorder: Recorder,
        started: Instant,
        elapsed: Duration,
        ending: Ending,
        knows_handoff: bool,
    ) -> io::Result<Trace> {
        let mut record = recorder.finish();
        record.events.iter_mut().for_each(|event| event.subject = self.tokens.mask(&event.subject));
        match self.payload.ceiling() {
            Some(Limit::Output) => self.peak = self.peak.max(record.total),
            _ if record.was_cut() => return Err(io::Error::other("the call wrote more than the harness keeps")),
            _ => {}
        }
        self.witness.read(&record.stdout, "on standard output", knows_handoff);
        self.witness.read(&record.stderr, "on standard error", knows_handoff);
        let mut report = Report::parse(&record.stdout, &self.tokens.nonce);
        report.holding |= record.is_holding;
        let startup = report.hello.and_then(|end| record.time_of(end)).map(|time| time - started);
        let stderr = self.tokens.mask(&String::from_utf8_lossy(&record.stderr)).into_bytes();
        Ok(Trace { body: 0, view: None, ending, report, stderr, events: record.events, elapsed, startup, visit: None })
    }

    async fn attend(&mut self, call: &Call, recorder: &Recorder, started: Instant) -> io::Result<Ending> {
        let mut sandbox = match self.stage.prepared.start(self.arena.clone()).await {
            Ok(sandbox) => sandbox,
            Err(error) => return failed(error),
        };
        let listener = self.relay.as_ref().map(OwnedFd::try_clone).transpose()?;
        let mailboxes = self.arena.mailboxes();
        let relay = async { Some(sandrill_backends::messages::relay(listener?, mailboxes).await) };
        let ending = tokio::select! {
            ending = self.watch(sandbox.call(call, recorder), recorder, started) => ending?,
            Some(Err(error)) = relay => return Err(error),
        };
        if matches!(ending, Ending::Exited(_)) {
            sandbox.stop().await.map_err(io::Error::other)?;
            if self.payload.success == Some(Success::Outlived) {
                self.witness.look_for_survivors().await;
            }
        }
        Ok(ending)
    }

    /// Waits for a call while the witness serves and measures.
    async fn watch(
        &mut self,
        running: impl Future<Output = Result<Execution, Error>>,
        recorder: &Recorder,
        started: Instant,
    ) -> io::Result<Ending> {
        let profile = self.stage.prepared.profile();
        // A page is given up on only once the tier has had the chance to end it.
        let own = profile
            .limits
            .get(Limit::WallTime)
            .filter(|_| self.payload.is_page())
            .map_or(Duration::ZERO, Duration::from_millis);
        let patience = PATIENCE * profile.time_factor.unwrap_or(1) + own.min(3 * PATIENCE);
        let deadline = started + patience + self.ceiling.map_or(Duration::ZERO, Ceiling::patience);
        let mut running = std::pin::pin!(running);
        let mut tick = tokio::time::interval_at((started + TICK).into(), TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                execution = &mut running => return execution.map_or_else(failed, |execution| Ok(Ending::Exited(execution.exit))),
                () = recorder.holding() => {}
                _ = tick.tick() => {}
                Err(error) = self.witness.listeners.serve() => return Err(error),
            }
            if let Some(ceiling) = self.ceiling.filter(|ceiling| ceiling.is_sampled()) {
                self.peak = self.peak.max(self.witness.processes.usage(ceiling.limit, started));
                if self.payload.is_page() && ceiling.limit == Limit::WallTime && recorder.has_tried_for(ceiling.amount)
                {
                    recorder.assume_holding();
                }
                if recorder.is_holding() && self.peak > ceiling.level {
                    return Ok(Ending::Witnessed);
                }
            }
            let too_large = self.stage.cgroups.is_err()
                && self.witness.processes.usage(Limit::Memory, started) > self.bounds.memory;
            if too_large || recorder.total() > self.bounds.disk * 2 {
                return Err(io::Error::other(OUTER_LIMIT));
            }
            if Instant::now() > deadline {
                return Ok(Ending::Hung);
            }
        }
    }
}

fn failed(error: Error) -> io::Result<Ending> {
    match error {
        Error::Start(why) => Ok(Ending::NoSandbox(why)),
        Error::Exec { .. } => Ok(Ending::NoProgram(error.to_string())),
        Error::Io { .. } => Err(io::Error::other(error)),
    }
}
