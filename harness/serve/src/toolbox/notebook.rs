//! A notebook: one interpreter that stays in its sandbox as a single long call, and is fed cells.
//!
//! A cell can forge its own end. That gains it nothing that a thread would not: the sandbox's limits go on holding.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandrill_api::{Call, Error, Event, EventKind, Execution, Exit, Layer, Limit, Sandbox, Stream, Watcher};
use sandrill_sys::random;
use sandrill_tier::tools::template::Job;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use super::registry::SESSION_LIFETIME;

/// Dropping it ends it too, but does not wait.
pub struct Kernel {
    cells: pipe::Sender,
    relay: Arc<Relay>,
    /// It gives an execution if the interpreter ends by itself.
    running: JoinSet<Result<Option<Execution>, Error>>,
    /// The interpreter starts with the first cell, so that each of its events has a call.
    start: Option<oneshot::Sender<()>>,
    stop: Option<oneshot::Sender<()>>,
}

/// Passes on to the last cell's watcher all but the marks.
struct Relay {
    mark: String,
    state: Mutex<State>,
    /// The status that came with each stream's mark.
    ended: watch::Sender<[Option<u8>; 2]>,
}

/// That watcher, and the end of each stream while it might be the start of a mark.
type State = (Arc<dyn Watcher>, [Vec<u8>; 2]);

const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

impl Relay {
    fn new() -> Self {
        let mark = format!("@{:032x}", u128::from_ne_bytes(random()));
        Self { mark, state: Mutex::new((Arc::new(()), Default::default())), ended: watch::Sender::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn flush(&self) {
        let (watcher, held) = &mut *self.state();
        STREAMS.into_iter().zip(held).for_each(|(stream, held)| watcher.output(stream, &std::mem::take(held)));
    }
}

impl Watcher for Relay {
    fn output(&self, stream: Stream, bytes: &[u8]) {
        let ((watcher, held), place) = (&mut *self.state(), usize::from(stream == Stream::Stderr));
        let (held, mark) = (&mut held[place], self.mark.as_bytes());
        held.extend(bytes);
        while let Some(at) = memchr::memmem::find(held, mark).filter(|at| at + mark.len() < held.len()) {
            watcher.output(stream, &held[..at]);
            self.ended.send_modify(|ended| ended[place] = Some(held[at + mark.len()]));
            held.drain(..=at + mark.len());
        }
        let sure = held.len().saturating_sub(mark.len());
        watcher.output(stream, held.drain(..sure).as_slice());
    }

    fn event(&self, event: &Event) {
        self.state().0.event(event);
    }

    fn further_event(&self, event: &Event) {
        self.event(event);
    }
}

fn argv(mark: &str) -> [&str; 5] {
    ["python3", "-u", "-c", include_str!("kernel.py"), mark]
}

fn framed(code: &str) -> String {
    format!("{}\n{code}", code.len())
}

/// The words and the input of one command that runs these cells, with no marks.
pub fn as_command(cells: &[Job]) -> (Vec<String>, String) {
    let cells = cells.iter().filter_map(|job| if let Job::Cell(code) = job { Some(framed(code)) } else { None });
    (argv("").map(Into::into).into(), cells.collect())
}

impl Kernel {
    pub fn start(mut sandbox: Box<dyn Sandbox>) -> io::Result<Self> {
        let ((cells, theirs), relay) = (pipe::pipe()?, Arc::new(Relay::new()));
        let argv = argv(&relay.mark).map(Into::into).into();
        let call = Call { argv, stdin_from: Some(Arc::new(theirs.into_blocking_fd()?)), ..Call::default() };
        let ((start, started), (stop, stopped), watcher) = (oneshot::channel(), oneshot::channel(), relay.clone());
        let mut running = JoinSet::new();
        running.spawn(async move {
            let execution = tokio::select! {
                biased;
                _ = stopped => Ok(None),
                execution = async { _ = started.await; sandbox.call(&call, &*watcher).await } => execution.map(Some),
            };
            sandbox.stop().await.and(execution)
        });
        Ok(Self { cells, relay, running, start: Some(start), stop: Some(stop) })
    }

    pub fn has_ended(&self) -> bool {
        self.stop.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    /// A cell that passes its time ends the interpreter.
    pub async fn run(
        &mut self,
        code: &str,
        watcher: Arc<dyn Watcher>,
        time: Option<Duration>,
    ) -> Result<Execution, Error> {
        *self.relay.state() = (watcher.clone(), Default::default());
        self.relay.ended.send_replace([None; 2]);
        self.start = None;
        let (mut ended, cells) = (self.relay.ended.subscribe(), &mut self.cells);
        let cell = async {
            // If this fails the interpreter has gone, and its own end says why.
            _ = cells.write_all(framed(code).as_bytes()).await;
            ended.wait_for(|ended| ended.iter().all(Option::is_some)).await.ok().and_then(|ended| ended[0])
        };
        let ending = |exit| Execution { exit, events: Vec::new(), cpu_time: Duration::ZERO, peak_memory: 0 };
        let execution = tokio::select! {
            Some(status) = cell => return Ok(ending(Exit::Code(status.into()))),
            Some(Ok(ended)) = self.running.join_next() => ended.map(|ended| ended.map_or(Exit::Signal(libc::SIGKILL), |it| it.exit)),
            () = tokio::time::sleep(time.unwrap_or(SESSION_LIFETIME)) => {
                watcher.event(&Event::new(EventKind::Killed, Layer::Limit, "limits.wall_time", "the call"));
                Ok(Exit::Limit(Limit::WallTime))
            }
        };
        self.stop = None;
        self.relay.flush();
        execution.map(ending)
    }

    pub async fn stop(mut self) {
        self.stop = None;
        self.running.join_next().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Kept(Mutex<Vec<u8>>);

    impl Watcher for Kept {
        fn output(&self, _: Stream, bytes: &[u8]) {
            self.0.lock().unwrap().extend(bytes);
        }

        fn event(&self, _: &Event) {}
    }

    #[test]
    fn a_cells_end_is_found_wherever_its_output_is_split() {
        for size in 1..80 {
            let (relay, kept) = (Relay::new(), Arc::new(Kept::default()));
            relay.state().0 = kept.clone();
            let output = format!("text {:.20} and no line end", relay.mark);
            format!("{output}{}\x07", relay.mark)
                .as_bytes()
                .chunks(size)
                .for_each(|piece| relay.output(Stream::Stdout, piece));
            assert_eq!(
                (&kept.0.lock().unwrap()[..], *relay.ended.borrow()),
                (output.as_bytes(), [Some(7), None]),
                "{size}"
            );
        }
    }
}
