//! The browser's process, which is the one call of the sandbox around it.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sandrill_api::{Call, Error, Event, EventKind, Execution, Launch, Launcher, Prepared, Program, Stream, Watcher};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use super::tabs::{Note, Notes};
use super::{Settings, Start};

/// How much of its output is kept: the start says where its endpoint is, and the end why it ended.
const KEPT: usize = 32 << 10;
/// For a browser that has been asked to close.
const CLOSE_TIME: Duration = Duration::from_secs(5);

/// Dropping it kills it.
pub(super) struct Process {
    /// Its standard output and error together.
    pub said: watch::Receiver<String>,
    running: JoinSet<Result<Option<Execution>, Error>>,
    kill: Option<oneshot::Sender<()>>,
    /// To remove afterwards.
    profile: Option<PathBuf>,
    launcher: Arc<dyn Launcher>,
}

struct Listener {
    said: watch::Sender<String>,
    notes: Notes,
}

impl Watcher for Listener {
    fn output(&self, _: Stream, bytes: &[u8]) {
        self.said.send_modify(|said| {
            if said.len() > KEPT {
                said.drain(..said.ceil_char_boundary(KEPT / 2));
            }
            said.push_str(&String::from_utf8_lossy(bytes));
        });
    }

    fn event(&self, event: &Event) {
        if event.kind != EventKind::Absent {
            self.notes.add(Note::Event(event.clone()));
        }
    }
}

impl Process {
    pub async fn start(
        around: &dyn Prepared,
        settings: &Settings,
        launcher: Arc<dyn Launcher>,
        fds: Vec<OwnedFd>,
        notes: Notes,
    ) -> Result<Self, Error> {
        let (mut argv, mut profile): (Vec<OsString>, _) = (Vec::new(), None);
        if let Start::Chromium(program) = &settings.start {
            let folder = format!("/tmp/browser-{:016x}", u64::from_ne_bytes(sandrill_sys::random()));
            let flags = include_str!("flags.txt").lines().filter(|line| line.starts_with("--"));
            argv.push(program.into());
            argv.extend(flags.chain(["--remote-debugging-pipe", &format!("--user-data-dir={folder}")]).map(Into::into));
            profile = (!settings.is_jailed).then(|| folder.into());
        }
        argv.extend(settings.flags.iter().cloned());
        let call = Call { argv, more_fds: fds.into_iter().map(Arc::new).collect(), ..Call::default() };
        let mut sandbox = around.start(launcher.clone()).await?;
        let ((say, said), (kill, killed), mut running) =
            (watch::channel(String::new()), oneshot::channel(), JoinSet::new());
        running.spawn(async move {
            let listener = Listener { said: say, notes };
            let execution = tokio::select! {
                execution = sandbox.call(&call, &listener) => execution.map(Some),
                _ = killed => Ok(None),
            };
            // This closes our copies of its pipes, which is how the other ends learn that it has gone.
            drop((call, listener));
            sandbox.stop().await.and(execution)
        });
        Ok(Self { said, running, kill: Some(kill), profile, launcher })
    }

    /// Its last line, made fit to show.
    pub fn last_words(&self) -> String {
        let said = self.said.borrow();
        let line =
            said.lines().rfind(|line| line.contains("FATAL")).or(said.lines().rfind(|line| !line.trim().is_empty()));
        sandrill_config::printable(&line.unwrap_or("").chars().take(300).collect::<String>())
    }

    /// Gives it a moment to end by itself, and then kills it. There is an execution only if it ended by itself.
    pub async fn end(&mut self) -> Result<Option<Execution>, Error> {
        let ended = match tokio::time::timeout(CLOSE_TIME, self.running.join_next()).await {
            Ok(ended) => ended,
            Err(_) => {
                self.kill();
                self.running.join_next().await
            }
        };
        if let Some(folder) = self.profile.take() {
            let argv = vec!["rm".into(), "-rf".into(), folder.into()];
            let launch = Launch { program: Program::Exec { argv, env: Vec::new() }, fds: Vec::new() };
            let removed = async { self.launcher.spawn(launch).await?.wait().await };
            removed.await.map_err(Error::during("remove the profile"))?;
        }
        ended.map_or(Ok(None), |ended| ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    }

    pub fn kill(&mut self) {
        self.kill = None;
    }
}
