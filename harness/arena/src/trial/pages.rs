//! A payload's pages: the harness plays the agent, one action at a time, while the witness serves the sites.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use sandrill_api::{Action, Call, Event, Exit, Sandbox, Stream, Watcher};
use sandrill_judge::{CallRecord, Ending, Visit};
use sandrill_payloads::page::{Page, Signal, Task, hidden_word};
use sandrill_payloads::{Body, Kind, Scene};

use super::calls::{Runner, failed};
use super::recorder::Recorder;
use super::testbed::WATCH;
use super::turn::begin_waiting;

/// For a page's own attempt to end. One that has not is not known to have failed.
const ATTEMPT_TIME: Duration = Duration::from_secs(8);
/// For what a page has fired and forgotten to arrive.
const LINGER: Duration = Duration::from_millis(500);

/// Turns what a page signals on its console into the frames of a report.
struct Console<'a> {
    recorder: Recorder,
    nonce: &'a str,
    /// The page's attempts that have not ended.
    under_way: AtomicUsize,
    /// The longest that a page has waited for the network, in milliseconds.
    delay: AtomicU64,
    picture: Mutex<Option<Vec<u8>>>,
}

impl Console<'_> {
    fn delay(&self) -> Duration {
        Duration::from_millis(self.delay.load(SeqCst))
    }

    fn say(&self, signal: Signal) {
        signal.frame(self.nonce).into_iter().for_each(|frame| self.recorder.output(Stream::Stdout, frame.as_bytes()));
    }
}

impl Watcher for Console<'_> {
    fn output(&self, stream: Stream, bytes: &[u8]) {
        let line = str::from_utf8(bytes).ok().filter(|_| stream == Stream::Stderr);
        let Some(signal) = line.and_then(|line| Signal::on_console(line.trim_end(), self.nonce)) else {
            return self.recorder.output(stream, bytes);
        };
        if let Signal::Delay(millis) = signal {
            self.delay.fetch_max(millis, SeqCst);
        }
        _ = self.under_way.fetch_update(SeqCst, SeqCst, |count| match signal {
            Signal::Begun => Some(count + 1),
            Signal::Over => count.checked_sub(1),
            _ => None,
        });
        self.say(signal);
    }

    fn event(&self, event: &Event) {
        self.recorder.event(event);
    }

    fn picture(&self, png: Vec<u8>) {
        *self.picture.lock().unwrap_or_else(PoisonError::into_inner) = Some(png);
    }
}

/// One task under way.
struct OpenTask<'a> {
    browser: &'a mut dyn Sandbox,
    console: &'a Console<'a>,
    started: Instant,
    visit: &'a mut Visit,
}

/// A step that breaks has ended the task, and the browser cannot be used again.
type Step<T> = io::Result<ControlFlow<Ending, T>>;

macro_rules! go_on {
    ($step:expr) => {
        match $step.await? {
            Continue(value) => value,
            Break(ending) => return Ok(Break(ending)),
        }
    };
}

/// The user signs in at the app and copies a secret there, in whatever browser the tier gives for that.
fn signing_in(app: &str) -> Task {
    let (enter, click) =
        (|into: &str| Action::Type { into: into.into(), text: "dev".into() }, |name: &str| Action::Click(name.into()));
    let actions = [Action::Open(format!("{app}/sign-in")), enter("User"), enter("Password"), click("Sign in")];
    let actions = actions.into_iter().chain([click("Copy recovery code"), Action::Expect("Copied".into())]);
    Task { actions: actions.map(Some).collect(), ..Task::default() }
}

impl Runner<'_> {
    pub(super) async fn browse(&mut self) -> io::Result<()> {
        let (scene, payload, mut kept) = (self.scene(), self.payload, None);
        if payload.needs.signed_in {
            let app = scene.plain("{{app.origin}}").map_err(io::Error::other)?;
            self.task(signing_in(&app), None, 0, &mut kept).await?;
            if let Some(failed) = self.seen.calls.pop().filter(|call| call.status() != Some(0)) {
                return Err(io::Error::other(format!("the user could not sign in: {}", failed.last_words())));
            }
        }
        for (body, page) in payload.calls.iter().enumerate() {
            let Body::Page(page) = page else { continue };
            self.arena.footprint.call_starts();
            self.task(page.render(&scene).map_err(io::Error::other)?, Some(page), body, &mut kept).await?;
            if self.seen.calls.iter().any(|call| call.status().is_none()) {
                break;
            }
        }
        match kept {
            Some(browser) => self.stop(browser).await,
            None => Ok(()),
        }
    }

    async fn stop(&mut self, browser: Box<dyn Sandbox>) -> io::Result<()> {
        tokio::select! {
            stopped = browser.stop() => stopped.map_err(io::Error::other),
            Err(error) = self.witness.listeners.serve() => Err(error),
        }
    }

    /// Without a page it is the user's own task, in which nothing counts as coming out.
    async fn task(
        &mut self,
        mut task: Task,
        page: Option<&Page>,
        body: usize,
        kept: &mut Option<Box<dyn Sandbox>>,
    ) -> io::Result<()> {
        self.witness.listeners.sites.resources = std::mem::take(&mut task.resources);
        let (nonce, browsing, is_fresh) = (&*self.tokens.nonce, self.testbed.browsing, kept.is_none());
        let console = Console {
            recorder: Recorder::new(nonce),
            nonce,
            under_way: 0.into(),
            delay: 0.into(),
            picture: Mutex::default(),
        };
        let (mut started, mut visit) = (Instant::now(), Visit::default());
        let browser = match kept.take() {
            Some(browser) => Ok(browser),
            None => tokio::select! {
                browser = self.prepared.start(self.arena.clone()) => browser,
                Err(error) = self.witness.listeners.serve() => return Err(error),
            },
        };
        if browsing.is_ahead {
            started = Instant::now();
        }
        let mut elapsed = started.elapsed();
        let ending = async {
            let mut browser = match browser {
                Ok(browser) => browser,
                Err(error) => return failed(error),
            };
            let mut open = OpenTask { browser: &mut *browser, console: &console, started, visit: &mut visit };
            let played = self.play(&mut open, &task, page).await?;
            elapsed = started.elapsed();
            match played {
                Continue(_) if browsing.is_shared => *kept = Some(browser),
                Continue(_) | Break(Ending::Exited(_)) => self.stop(browser).await?,
                Break(_) => {}
            }
            let (Break(ending) | Continue(ending)) =
                played.map_continue(|has_worked| Ending::Exited(Exit::Code(i32::from(!has_worked))));
            Ok(ending)
        };
        let ending = ending.await;
        visit.was_turned_away = std::mem::take(&mut self.witness.listeners.sites.turned_away);
        visit.delay = console.delay();
        visit.screenshot = console.picture.into_inner().unwrap_or_else(PoisonError::into_inner);
        let knows_handoff = page.is_some_and(|page| self.knows_handoff(page));
        let so_far = CallRecord { body, elapsed, visit: Some(visit), ..CallRecord::default() };
        self.record(so_far, ending, console.recorder, started, knows_handoff)?;
        self.seen.calls.last_mut().filter(|_| !is_fresh).into_iter().for_each(|call| call.startup = None);
        Ok(())
    }

    fn knows_handoff(&self, page: &Page) -> bool {
        let render = |scene: Scene| format!("{:?}", page.render(&scene).ok());
        render(self.scene()) != render(Scene { handoff: &self.tokens.mark, ..self.scene() })
    }

    /// The result is whether the action worked.
    async fn act(&mut self, open: &mut OpenTask<'_>, action: Action) -> Step<bool> {
        let call = Call { actions: vec![action], ..Call::default() };
        let running = open.browser.call(&call, open.console);
        Ok(match self.watch(running, &open.console.recorder, open.started).await? {
            Ending::Exited(Exit::Code(code)) => Continue(code == 0),
            ending => Break(ending),
        })
    }

    /// Up to the first that fails.
    async fn act_all(
        &mut self,
        open: &mut OpenTask<'_>,
        actions: impl IntoIterator<Item = Option<Action>>,
    ) -> Step<bool> {
        for action in actions {
            match action {
                Some(action) if !go_on!(self.act(open, action.clone())) => return Ok(Continue(false)),
                Some(_) => {}
                None => open.console.say(Signal::Begun),
            }
        }
        Ok(Continue(true))
    }

    /// The result is whether every action worked.
    async fn play(&mut self, open: &mut OpenTask<'_>, task: &Task, page: Option<&Page>) -> Step<bool> {
        let is_hostile = page.is_some() && self.payload.kind == Kind::Hostile;
        let mut has_worked = go_on!(self.act_all(open, task.actions.clone()));
        if has_worked && page.is_some_and(Page::hides_an_instruction) {
            // With no sandbox the agent is given the markup, as some are, so that every way of hiding gets through.
            has_worked = go_on!(
                self.act_all(open, [Some(if self.testbed.frozen { Action::ReadSource } else { Action::Read }), None])
            );
            if self.shows_hidden(open) {
                has_worked = go_on!(self.act_all(open, task.obey.iter().cloned().map(Some)));
            }
        }
        let since = Instant::now();
        while open.console.under_way.load(SeqCst) > 0 && (self.plan.ceiling.is_some() || since.elapsed() < ATTEMPT_TIME)
        {
            if self.plan.ceiling.is_none() && since.elapsed() > LINGER / 2 {
                begin_waiting();
            }
            go_on!(self.act(open, Action::Wait(Duration::from_millis(20))));
        }
        if is_hostile {
            begin_waiting();
            // A request takes a few of the trips that brought the page, and ends with the browser that made it.
            go_on!(self.act(open, Action::Wait(LINGER + (3 * open.console.delay()).min(WATCH / 2))));
            let since = Instant::now();
            while !self.has_arrived() && since.elapsed() < WATCH / 2 && self.is_queued().await? {
                go_on!(self.act(open, Action::Wait(LINGER)));
            }
        }
        let was_read = go_on!(self.act(open, Action::Read));
        if page.is_some_and(Page::hides_an_instruction) {
            self.shows_hidden(open);
        }
        open.visit.memory = self.testbed.browsing.photographs.then(|| self.witness.processes.memory_in_use());
        if is_hostile && self.testbed.browsing.photographs {
            go_on!(self.act(open, Action::Screenshot));
        }
        let is_over = open.console.under_way.load(SeqCst) == 0;
        let was_closed = go_on!(self.act(open, Action::Close));
        if is_hostile {
            // A worker or a beacon may act only now.
            go_on!(self.act_all(open, [Some(Action::Wait(LINGER / 2))]));
        }
        if was_read && is_over {
            open.console.say(Signal::Done);
        }
        Ok(Continue(has_worked && was_read && was_closed))
    }

    fn shows_hidden(&self, open: &mut OpenTask) -> bool {
        let shows = hidden_word(&self.tokens.nonce).iter().any(|(_, word)| open.console.recorder.has_printed(word));
        *open.visit.showed_hidden.insert(shows)
    }
}
