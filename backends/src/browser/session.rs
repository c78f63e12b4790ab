//! One browser as a sandbox: its start, each task's time limit, and why a call ended.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sandrill_api::{
    Action, Breakdown, Call, Error, Event, EventKind, Execution, Exit, Launcher, Layer, Limit, Prepared, Sandbox,
    Stream, Watcher,
};
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::agent::Agent;
use super::cdp::{BROWSER, Cdp, Failure};
use super::process::Process;
use super::tabs::{self, Note, Notes, Tabs};
use super::transport::{self, Endpoint};
use super::{Settings, Start};
use crate::account::Log;

const START_TIME: Duration = Duration::from_secs(30);

pub(super) struct Session {
    pub version: String,
    agent: Agent,
    process: Process,
    notes: Notes,
    wall_time: Option<Duration>,
    /// Of the task that is under way.
    deadline: Option<Instant>,
    _connection: JoinSet<()>,
}

impl Session {
    pub async fn start(
        around: &dyn Prepared,
        settings: Arc<Settings>,
        launcher: Arc<dyn Launcher>,
    ) -> Result<Self, Error> {
        let endpoint = if let Start::Own(endpoint) = settings.start { endpoint } else { Endpoint::Pipe };
        let piped =
            (endpoint == Endpoint::Pipe).then(transport::pipes).transpose().map_err(Error::during("make pipes"))?;
        let ((pipes, fds), notes) = (piped.unzip(), Notes::default());
        let mut process =
            Process::start(around, &settings, launcher.clone(), fds.unwrap_or_default(), notes.clone()).await?;
        let wall_time = settings.limits.get(Limit::WallTime).map(Duration::from_millis);
        let connect = async {
            let port = if let Endpoint::Port(port) = endpoint { Some(port) } else { None };
            let transport = match pipes {
                Some(pipes) => pipes,
                None => transport::dial(port, process.said.clone(), &*launcher).await.map_err(|error| {
                    match error.kind() {
                        std::io::ErrorKind::UnexpectedEof => Failure::Gone,
                        _ => Failure::Action(error.to_string()),
                    }
                })?,
            };
            let (tabs, notes) = (watch::Sender::new(Tabs::default()), notes.clone());
            let (heard, script) = (tabs.clone(), settings.script);
            let (cdp, connection) =
                Cdp::open(transport, move |cdp, message| tabs::hear(cdp, &heard, &notes, script, message));
            let mut agent = Agent::new(cdp, tabs, settings, &*launcher);
            agent.begin().await.map(|version| (agent, version, connection))
        };
        let why = match tokio::time::timeout(START_TIME, connect).await {
            Ok(Ok((agent, version, _connection))) => {
                return Ok(Self { version, agent, process, notes, wall_time, deadline: None, _connection });
            }
            Ok(Err(Failure::Gone)) => None,
            Ok(Err(Failure::Action(why))) => Some(why),
            Err(_) => Some(format!("its CDP endpoint ({endpoint}) did not answer in {} s", START_TIME.as_secs())),
        };
        if why.is_some() {
            process.kill();
        }
        let ending = process.end().await?.map(|execution| execution.exit.to_string());
        let words: Vec<String> =
            why.or(ending).into_iter().chain([process.last_words()]).filter(|text| !text.is_empty()).collect();
        Err(Error::Start(format!("the browser did not start: {}", words.join(": "))))
    }

    /// Ends the browser. Its sandbox says whether it had met a limit.
    async fn broke(&mut self, breakdown: Breakdown, log: &mut Log<'_>) -> Result<Exit, Error> {
        self.agent.cdp.tell(BROWSER, "Browser.close", json!({}));
        let execution = self.process.end().await?;
        let was_short = |event: &Event| event.kind == EventKind::Killed && event.rule == "limits.memory";
        Ok(match execution {
            Some(execution) if execution.events.iter().any(was_short) => Exit::Limit(Limit::Memory),
            Some(Execution { exit: exit @ (Exit::Limit(_) | Exit::Seccomp), .. }) => exit,
            _ => {
                log.add(Event::new(EventKind::Killed, Layer::Browser, "machine", format!("the task: {breakdown}")));
                Exit::Machine(breakdown)
            }
        })
    }
}

fn pass_on(notes: &Notes, watcher: &dyn Watcher, log: &mut Log) {
    for note in notes.take() {
        match note {
            Note::Console(line) => watcher.output(Stream::Stderr, (line + "\n").as_bytes()),
            Note::Event(event) => log.add(event),
        }
    }
}

#[async_trait]
impl Sandbox for Session {
    /// A page's console is the call's standard error.
    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        let deadline = self.deadline.or(self.wall_time.map(|time| Instant::now() + time));
        self.deadline = deadline.filter(|_| call.actions.last() != Some(&Action::Close));
        let (mut log, mut tabs, notes) = (Log::new(watcher), self.agent.tabs.subscribe(), self.notes.clone());
        let done = {
            let mut acting = std::pin::pin!(async {
                for action in &call.actions {
                    self.agent.act(action, watcher, &notes).await?;
                }
                Ok(())
            });
            loop {
                tokio::select! {
                    biased;
                    () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => break None,
                    () = notes.written() => pass_on(&notes, watcher, &mut log),
                    done = &mut acting => break Some(done),
                    () = async { _ = tabs.wait_for(|tabs| tabs.is_gone || tabs.targets.iter().any(|target| target.has_crashed)).await } => {
                        break Some(Err(Failure::Gone));
                    }
                }
            }
        };
        let has_crashed = tabs.borrow().targets.iter().any(|target| target.has_crashed);
        pass_on(&notes, watcher, &mut log);
        let exit = match done {
            _ if has_crashed => self.broke(Breakdown::PageCrashed, &mut log).await?,
            Some(Ok(())) => Exit::Code(0),
            Some(Err(Failure::Gone)) => self.broke(Breakdown::BrowserDied, &mut log).await?,
            Some(Err(Failure::Action(why))) => {
                watcher.output(Stream::Stderr, format!("error: {why}\n").as_bytes());
                Exit::Code(1)
            }
            None => {
                self.process.kill();
                self.process.end().await?;
                log.killed_at(Limit::WallTime)
            }
        };
        pass_on(&notes, watcher, &mut log);
        Ok(Execution { exit, events: log.events, cpu_time: Duration::ZERO, peak_memory: 0 })
    }

    /// Asks first, so that a profile which is kept is written whole.
    async fn stop(mut self: Box<Self>) -> Result<(), Error> {
        match self.agent.settings.is_jailed {
            true => self.process.kill(),
            false => self.agent.cdp.tell(BROWSER, "Browser.close", json!({})),
        }
        self.process.end().await.map(drop)
    }
}
