//! A warm pool: sandboxes that are made ahead, and each used once.
//!
//! Its size bounds all of its sandboxes, those in use too. So a place is filled again when its sandbox has stopped, and
//! making the next never competes with the start of the last. Whoever finds it empty waits in line.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sandrill_api::{Call, Error, Execution, Launcher, Prepared, Sandbox, Watcher};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::task::JoinSet;

/// For one sandbox, while all the others are being made too.
const PATIENCE: Duration = Duration::from_secs(180);

/// A sandbox, or why there is none. Its place is free once the sender is dropped.
type Made<T> = (Result<(Box<dyn Sandbox>, T), Error>, oneshot::Sender<()>);

/// Each sandbox comes with a `T`. Dropping it ends the sandboxes that wait.
pub struct Pool<T = ()> {
    waiting: Mutex<mpsc::Receiver<Made<T>>>,
    count: watch::Sender<usize>,
    places: JoinSet<()>,
}

/// A sandbox that has done all that it can before its call is known.
pub async fn warm(prepared: &dyn Prepared, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
    let mut sandbox = prepared.start(launcher).await?;
    sandbox.warm().await.map(|()| sandbox)
}

impl Pool {
    pub fn new(prepared: Arc<dyn Prepared>, launcher: Arc<dyn Launcher>, size: usize) -> Self {
        Self::of(size, move || {
            let (prepared, launcher) = (prepared.clone(), launcher.clone());
            async move { Ok((warm(&*prepared, launcher).await?, ())) }
        })
    }

    /// In the order of asking. A sandbox that could not be made fails one taker, so a broken tier is not tried in a loop.
    pub async fn take(&self) -> Result<Box<dyn Sandbox>, Error> {
        let made = self.waiting.lock().await.recv().await;
        Ok(self.lease(made.ok_or_else(|| Error::Start("the pool has ended".into()))?)?.0)
    }
}

impl<T: Send + 'static> Pool<T> {
    pub fn of<F>(size: usize, make: impl Fn() -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = Result<(Box<dyn Sandbox>, T), Error>> + Send,
    {
        let ((made, waiting), count, mut places) = (mpsc::channel(size.max(1)), watch::Sender::new(0), JoinSet::new());
        for _ in 0..size.max(1) {
            let (make, made, count) = (make.clone(), made.clone(), count.clone());
            places.spawn(async move {
                loop {
                    let hung = |_| Err(Error::Start("it hung while it was made".into()));
                    let making = tokio::time::timeout(PATIENCE, make());
                    let (sandbox, (place, freed)) = (making.await, oneshot::channel());
                    count.send_modify(|count| *count += 1);
                    if made.send((sandbox.unwrap_or_else(hung), place)).await.is_err() {
                        break;
                    }
                    _ = freed.await;
                }
            });
        }
        Self { waiting: Mutex::new(waiting), count, places }
    }

    pub fn size(&self) -> usize {
        self.places.len()
    }

    /// One that is waiting now, if there is one.
    pub async fn take_at_once(&self) -> Option<(Box<dyn Sandbox>, T)> {
        let made = self.waiting.lock().await.try_recv();
        self.lease(made.ok()?).ok()
    }

    fn lease(&self, (made, _place): Made<T>) -> Result<(Box<dyn Sandbox>, T), Error> {
        self.count.send_modify(|count| *count -= 1);
        let (sandbox, with) = made?;
        Ok((Box::new(Lease { sandbox, _place }), with))
    }

    /// Returns when no sandbox is in use or being made.
    pub async fn filled(&self) {
        _ = self.count.subscribe().wait_for(|count| *count == self.size()).await;
    }
}

struct Lease {
    sandbox: Box<dyn Sandbox>,
    _place: oneshot::Sender<()>,
}

#[async_trait]
impl Sandbox for Lease {
    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        self.sandbox.call(call, watcher).await
    }

    async fn stop(self: Box<Self>) -> Result<(), Error> {
        let Self { sandbox, _place } = *self;
        sandbox.stop().await
    }
}
