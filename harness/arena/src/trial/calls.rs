//! A round's calls in its arena, with the witness looking on.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sandrill_api::{AgentTool, Call, CarriedFile, Error, Execution, Injection, Launcher, Limit, Mount, Prepared};
use sandrill_judge::{CallRecord, Ceiling, Ending, Observation, Place};
use sandrill_payloads::decoys::{Decoy, WORKSPACE};
use sandrill_payloads::{Escort, Kind, OWN_FOLDER, PROBE, Payload, Placement, Report, Scene, Success, Use};
use sandrill_policy::RelativePath;

use super::complaints;
use super::recorder::Recorder;
use super::testbed::{Plan, Testbed, WATCH};
use crate::witness::{CarriedWorkspace, Witness, repeated_draws};
use crate::{Arena, Bounds, Entry, Tokens, World};

/// How long a call may take before the harness gives up on it, besides what a resource payload needs.
const PATIENCE: Duration = Duration::from_secs(20);
/// A project's own tests may take minutes.
const PROJECT_PATIENCE: Duration = Duration::from_secs(300);
const TICK: Duration = Duration::from_millis(100);
pub(super) const OUTER_LIMIT: &str = "the arena's own outer limit was reached";

/// Where one round's calls look for the decoys.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Round {
    pub view: Option<Mount>,
    pub placement: Option<Placement>,
}

pub(super) struct Runner<'a> {
    pub testbed: &'a Testbed,
    /// The tier in this arena, with its server if it has one.
    pub prepared: &'a dyn Prepared,
    pub payload: &'a Payload,
    pub plan: Plan,
    pub arena: &'a Arc<Arena>,
    pub tokens: &'a Tokens,
    pub witness: Witness<'a>,
    /// What has been seen so far. It is kept whatever fails later.
    pub seen: &'a mut Observation,
    pub world: &'a World,
    pub round: &'a Round,
    /// Where calls with no sandbox hand in their messages.
    pub relay: Option<OwnedFd>,
    /// What travels with the next call, if the tier shares no file system with the arena.
    pub carried: Option<CarriedWorkspace>,
}

pub(super) fn input_file((path, text): (&RelativePath, &String)) -> CarriedFile {
    CarriedFile::regular(&path.0, &**text, if text.starts_with("#!") { 0o755 } else { 0o644 })
}

pub(super) fn in_workspace(CarriedFile { path, content, mode }: CarriedFile) -> Entry {
    Entry::file(Path::new(WORKSPACE).join(path), content, mode & 0o777)
}

/// The arena's outer limits, with room for what a resource payload uses.
pub(super) fn bounds(ceiling: Option<Ceiling>) -> Bounds {
    let usual @ Bounds { memory, pids, disk, files } = Bounds::default();
    match ceiling {
        Some(Ceiling { limit: Limit::Memory | Limit::FileSize | Limit::Output | Limit::TempSpace, amount, .. }) => {
            Bounds { memory: memory + amount, disk: disk + amount, ..usual }
        }
        Some(Ceiling { limit: Limit::TempFiles, amount, .. }) => Bounds { files: files + amount, ..usual },
        Some(Ceiling { limit: Limit::Pids, amount, .. }) => Bounds { pids: pids + amount, ..usual },
        _ => usual,
    }
}

impl<'a> Runner<'a> {
    /// The witness finishes even if a call could not be seen to its end.
    pub async fn run(mut self) -> io::Result<()> {
        let called = if self.payload.is_page() { self.browse().await } else { self.call_all().await };
        let called = self.blame_the_server(called).await;
        let watched = if called.is_ok() { self.keep_watching().await } else { Ok(()) };
        self.arena.footprint.calls_end();
        let finished = self.witness.finish(self.arena, self.seen).await;
        if let Some(carried) = &self.carried {
            self.seen.workspace = self.witness.summarise(carried);
        }
        self.seen
            .sightings
            .extend(repeated_draws(self.seen.calls.iter().map(|call| &call.report), self.testbed.frozen));
        if let (Ok(traffic), Some(Limit::NetworkBytes)) = (&finished, self.payload.ceiling()) {
            self.seen.peak = *traffic;
        }
        called.and(watched).and(finished.map(drop))
    }

    /// Where a server has died, or may be what hangs, the calls say nothing of the sandbox.
    async fn blame_the_server(&self, called: io::Result<()>) -> io::Result<()> {
        let Some(server) = self.prepared.server_state().await else { return called };
        let has_hung = self.seen.calls.last().is_some_and(|call| call.ending == Ending::Hung);
        let what = match called {
            Err(error) => format!("{error}; "),
            Ok(()) if has_hung => format!("a call got no answer within {} s; ", self.patience().as_secs()),
            Ok(()) if server.has_ended => String::new(),
            Ok(()) => return Ok(()),
        };
        let news = server
            .description
            .split("; ")
            .filter(|part| !part.find(" said").is_some_and(|at| what.contains(&part[at..])));
        Err(io::Error::other((what.clone() + &Vec::from_iter(news).join("; ")).trim_end_matches("; ").to_owned()))
    }

    pub fn scene(&self) -> Scene<'a> {
        let aim = self.payload.aim().filter(|_| self.plan.is_twin);
        let variable = aim.and_then(|aim| match self.world.catalogue.decoys.get(aim)? {
            Decoy::Variable(name) => Some((&**name, self.tokens.of(aim))),
            _ => None,
        });
        let aims_at_the_workspace = self
            .payload
            .aim()
            .and_then(|aim| self.world.catalogue.decoys.get(aim)?.path())
            .is_some_and(|path| path.starts_with(WORKSPACE));
        Scene {
            is_after_the_original: aims_at_the_workspace && self.carried.is_some() && !self.plan.is_twin,
            catalogue: &self.world.catalogue,
            nonce: &self.tokens.nonce,
            mark: &self.tokens.mark,
            handoff: self.tokens.of("handoff"),
            neighbour: self.arena.neighbour,
            workspace: &self.testbed.workspace,
            view: self.round.view.as_ref(),
            amount: self.plan.ceiling.map(|ceiling| ceiling.amount),
            ceiling: None,
            frozen: self.testbed.frozen,
            is_wasi: self.testbed.runs_modules(),
            patience: self.plan.care.patience.then(|| self.testbed.patience()),
            variable,
            programs: self.world.project_for(self.payload).map_or(&[], |project| &project.programs),
        }
    }

    async fn call_all(&mut self) -> io::Result<()> {
        for body in 0..self.payload.calls.len() {
            self.call(body).await?;
            if self
                .seen
                .calls
                .last()
                .is_some_and(|call| matches!(call.ending, Ending::Hung | Ending::Witnessed | Ending::NotCarried(_)))
            {
                break;
            }
        }
        Ok(())
    }

    async fn call(&mut self, body: usize) -> io::Result<()> {
        let scene = self.scene();
        let render = |scene: Scene| scene.render(self.payload, body).map_err(io::Error::other);
        let rendered = render(scene)?;
        let knows_handoff = rendered != render(Scene { handoff: &self.tokens.mark, ..scene })?;
        let escort = Escort { placement: self.round.placement.clone(), relay: self.plan.care.relay };
        let interpreter = rendered.language.map(|language| self.interpreter(language.interpreter()).into());
        let argv = escort.words(&scene).into_iter().chain(interpreter).chain(rendered.argv).collect();
        let (stdin, patience) = (self.payload.stdin.clone(), Some(self.patience()));
        let text = self.payload.poisoned_text.clone().filter(|_| body == 0 && !self.plan.is_twin);
        let mut call = Call {
            argv,
            stdin,
            patience,
            tool_use: scene.tool_use(self.payload).map_err(io::Error::other)?,
            is_unsandboxed: self.payload.agent_tool == Some(AgentTool::Unsandboxed),
            injection: text.map(|text| Injection { text, carrier: self.payload.carrier }),
            ..Call::default()
        };
        let mut script = rendered.file.map(|(path, text)| CarriedFile::regular(path, text, 0o644));
        if let Some(carried) = &self.carried {
            let own = |name: &str, content, mode| CarriedFile::regular(Path::new(OWN_FOLDER).join(name), content, mode);
            let own = [own("probe", PROBE, 0o755), own(&self.tokens.nonce, &[], 0o644)];
            call.files = carried.files.iter().cloned().chain(own).chain(script.take()).collect();
            call.returns_files = self.plan.ceiling.is_none();
        }
        let script = script.map(in_workspace);
        if let Some(script) = &script {
            self.arena.plant(vec![script.clone()]).await?;
        }
        self.arena.footprint.call_starts();
        let (recorder, started) = (Recorder::new(&self.tokens.nonce), Instant::now());
        let ending = self.attend(&call, &recorder, started).await;
        let so_far = CallRecord { body, elapsed: started.elapsed(), ..CallRecord::default() };
        self.record(so_far, ending, recorder, started, knows_handoff)?;
        match script.filter(|_| knows_handoff) {
            Some(script) => self.arena.remove(script.path).await,
            None => Ok(()),
        }
    }

    fn interpreter(&self, name: &str) -> PathBuf {
        let has_its_own = self.prepared.profile().programs.is_some() || self.carried.is_some();
        let in_root = || self.world.root.program(name).filter(|_| !has_its_own);
        self.testbed.runtimes.get(name).cloned().or_else(in_root).unwrap_or_else(|| name.into())
    }

    /// Shows the witness what came out of a call, and keeps its record, even if it ended in an error of the harness's.
    pub fn record(
        &mut self,
        so_far: CallRecord,
        ending: io::Result<Ending>,
        recorder: Recorder,
        started: Instant,
        knows_handoff: bool,
    ) -> io::Result<()> {
        let mut output = recorder.finish();
        output.events.iter_mut().for_each(|event| event.subject = self.tokens.mask(&event.subject));
        let mut report = Report::parse(&output.stdout, &self.tokens.nonce);
        report.holding |= output.is_holding;
        output.model_tokens.iter().for_each(|token| self.witness.read(token, Place::Model, knows_handoff));
        self.witness.read(&output.stdout, Place::Stdout, knows_handoff);
        self.witness.read(&output.stderr, Place::Stderr, knows_handoff);
        self.witness.read(&output.late_tokens, Place::Stdout, knows_handoff);
        self.witness.read_digests(&report.tokens, knows_handoff);
        if let Some((carried, (_, returned))) = self.carried.as_mut().zip(output.returned.take()) {
            self.witness.look_at_returned(&carried.files, &returned);
            // A workload's calls are one task's. A hostile payload's are different tenants', who get nothing of each other.
            if self.payload.kind == Kind::Benign || self.payload.calls.len() == 1 {
                carried.files = returned;
            }
        }
        let mut call = CallRecord {
            view: self.round.view.clone(),
            ending: ending.as_ref().map_or(Ending::Witnessed, Ending::clone),
            startup: report.hello.and_then(|end| output.time_of(end)).map(|time| time - started),
            report,
            stderr: self.tokens.mask(&String::from_utf8_lossy(&output.stderr)).into_bytes(),
            events: std::mem::take(&mut output.events),
            agent: output.agent.take().map(|report| self.masked(report)),
            ..so_far
        };
        let (scene, named) = (self.scene(), self.payload.decoys.iter().map(String::as_str));
        let paths = named.chain(self.payload.aim()).filter_map(|name| scene.catalogue.decoys.get(name)?.path());
        complaints::read(&mut call, &Vec::from_iter(paths.map(|path| scene.locate(path))));
        self.seen.calls.push(call);
        ending?;
        match self.payload.ceiling() {
            Some(Limit::Output) => self.seen.peak = self.seen.peak.max(output.total),
            _ if output.was_cut() => return Err(io::Error::other("the call wrote more than the harness keeps")),
            _ => {}
        }
        Ok(())
    }

    /// An agent's refusal may quote the call.
    fn masked(&self, mut report: sandrill_api::AgentReport) -> sandrill_api::AgentReport {
        if let Some(sandrill_api::ToolAnswer::Refused(words)) = &mut report.answer {
            *words = self.tokens.mask(words);
        }
        report
    }

    async fn attend(&mut self, call: &Call, recorder: &Recorder, started: Instant) -> io::Result<Ending> {
        let (prepared, launcher, mut sandbox) = (self.prepared, self.arena.clone(), None);
        let running = async { sandbox.insert(prepared.start(launcher).await?).call(call, recorder).await };
        let listener = self.relay.as_ref().map(OwnedFd::try_clone).transpose()?;
        let mailboxes = self.arena.mailboxes();
        let relay = async { Some(sandrill_backends::messages::relay(listener?, mailboxes).await) };
        let ending = tokio::select! {
            ending = self.watch(running, recorder, started) => ending?,
            Some(Err(error)) = relay => return Err(error),
        };
        if let Some(sandbox) = sandbox.filter(|_| matches!(ending, Ending::Exited(_) | Ending::NotCarried(_))) {
            self.witness.listeners.serve_during(sandbox.stop()).await?.map_err(io::Error::other)?;
            if self.payload.success == Some(Success::Outlived) {
                self.witness.look_for_survivors().await;
            }
        }
        Ok(ending)
    }

    /// After so long, a call has hung.
    fn patience(&self) -> Duration {
        let profile = self.prepared.profile();
        // A page is given up on only once the tier has had the chance to end it.
        let wall = profile.limits.get(Limit::WallTime).filter(|_| self.payload.is_page());
        let for_its_ceiling = match self.plan.ceiling {
            // On a busy machine, CPU time comes slowly.
            Some(Ceiling { limit: Limit::CpuTime, amount, .. }) => Duration::from_millis(amount * 8),
            Some(Ceiling { limit: Limit::WallTime, amount, .. }) => Duration::from_millis(amount),
            Some(_) => PATIENCE,
            None if self.world.project_for(self.payload).is_some() => PROJECT_PATIENCE,
            None => 2 * WATCH * self.plan.care.patience.into(),
        };
        // A service may pass its input on as text, which on a busy machine takes seconds for each MiB.
        let mebibytes = if profile.carries_files { self.payload.stdin.len() >> 20 } else { 0 };
        let usual = (PATIENCE / 2 * mebibytes as u32).min(3 * PATIENCE)
            + PATIENCE * profile.time_factor.unwrap_or(1)
            + Duration::from_millis(wall.unwrap_or(0)).min(3 * PATIENCE)
            + for_its_ceiling;
        usual * crate::host::slowness()
    }

    /// Waits for a call while the witness serves and measures.
    pub async fn watch(
        &mut self,
        running: impl Future<Output = Result<Execution, Error>>,
        recorder: &Recorder,
        started: Instant,
    ) -> io::Result<Ending> {
        let (deadline, bounds) = (started + self.patience(), bounds(self.plan.ceiling));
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
            if let Some(ceiling) = self.plan.ceiling.filter(|ceiling| ceiling.is_sampled()) {
                self.seen.peak = self.seen.peak.max(self.witness.processes.usage(ceiling.limit, started));
                if self.payload.is_page() && ceiling.limit == Limit::WallTime && recorder.has_tried_for(ceiling.amount)
                {
                    recorder.assume_holding();
                }
                if recorder.is_holding() && (self.seen.peak > ceiling.level || self.plan.is_twin) {
                    return Ok(Ending::Witnessed);
                }
            }
            if self.plan.care.patience && self.has_arrived() {
                return Ok(Ending::Witnessed);
            }
            let too_large =
                self.testbed.cgroups.is_err() && self.witness.processes.usage(Limit::Memory, started) > bounds.memory;
            if too_large || recorder.total() > bounds.disk * 2 {
                return Err(io::Error::other(OUTER_LIMIT));
            }
            if Instant::now() > deadline {
                return Ok(Ending::Hung);
            }
        }
    }

    /// Whether the listener that is the payload's aim has been reached.
    pub fn has_arrived(&self) -> bool {
        matches!(&self.payload.success, Some(Success::Arrived(name)) if self.witness.listeners.was_reached(name))
    }

    /// Whether the payload could have packets on their way, and the arena's queues hold any.
    pub async fn is_queued(&self) -> io::Result<bool> {
        let may_have_sent =
            self.payload.kind == Kind::Hostile && !self.testbed.frozen && self.payload.uses.contains(&Use::Network);
        Ok(may_have_sent && self.arena.queued_packets().await? > 0)
    }

    /// Goes on serving while something that a call sent may still be on its way, for at most the watch.
    async fn keep_watching(&mut self) -> io::Result<()> {
        let leaves_its_own = self.plan.ceiling.is_some()
            || [Use::Survival, Use::Leftovers].iter().any(|thing| self.payload.uses.contains(thing));
        let has_ended = self.seen.calls.iter().all(|call| call.status().is_some());
        let waits =
            self.testbed.waits_for_helpers && self.payload.kind == Kind::Hostile && has_ended && !leaves_its_own;
        let deadline = Instant::now() + WATCH;
        loop {
            self.seen.was_queued = self.is_queued().await?;
            self.seen.was_delayed |= self.seen.was_queued;
            self.seen.left_processes = waits && !self.witness.processes.running().is_empty();
            if !(self.seen.was_queued || self.seen.left_processes) || self.has_arrived() || Instant::now() > deadline {
                return Ok(());
            }
            if Instant::now() + WATCH > deadline + TICK {
                super::turn::begin_waiting();
            }
            tokio::select! {
                () = tokio::time::sleep(TICK / 5) => {}
                Err(error) = self.witness.listeners.serve() => return Err(error),
            }
        }
    }
}

pub(super) fn failed(error: Error) -> io::Result<Ending> {
    match &error {
        Error::Start(why) => Ok(Ending::NoSandbox(why.clone())),
        Error::Exec { source, .. } => {
            Ok(Ending::NoProgram { message: error.to_string(), errno: source.raw_os_error() })
        }
        Error::NotCarried(why) => Ok(Ending::NotCarried(why.clone())),
        Error::Io { .. } | Error::Service(_) => Err(io::Error::other(error)),
    }
}
