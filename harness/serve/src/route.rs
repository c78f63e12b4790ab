//! Tool routing: from a chain of tiers to one sandbox, in the first tier that can make it.
//!
//! A tier is passed over only before a call has begun. So no call can get into a weaker tier by breaking its sandbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sandrill_api::{Backend, Error, Launcher, Prepared, Profile, Sandbox, Unavailable};
use tokio::sync::Mutex;

use crate::pool::{self, Pool};

/// For one sandbox, before the tier's time factor.
const START_TIME: Duration = Duration::from_secs(40);
/// A tier that could not be prepared is not tried again before this.
const REST: Duration = Duration::from_secs(30);

/// Gives each sandbox its launcher.
pub trait Source: Send + Sync + 'static {
    type Launcher: Launcher + 'static;

    fn launcher(&self) -> Result<Arc<Self::Launcher>, Error>;
    /// Whether the sandbox that it has started is still there, after its wait in a pool.
    fn is_alive(&self, launcher: &Self::Launcher) -> bool;
}

/// One tier of a chain, with its warm sandboxes.
pub struct Lane<S: Source> {
    pub name: String,
    backend: Result<Arc<dyn Backend>, Unavailable>,
    source: Arc<S>,
    warm: usize,
    state: Mutex<Option<Result<Arc<Open<S>>, Failed>>>,
}

/// Why, and when.
type Failed = (Unavailable, Instant);

struct Open<S: Source> {
    prepared: Arc<dyn Prepared>,
    pool: Option<Pool<Arc<S::Launcher>>>,
}

pub struct Taken<L> {
    pub sandbox: Box<dyn Sandbox>,
    pub launcher: Arc<L>,
    pub is_warm: bool,
    /// From asking its tier until it was ready for a call.
    pub startup: Duration,
    pub time_factor: u32,
}

/// A tier that gave no sandbox.
pub struct PassedOver {
    pub tier: String,
    pub why: String,
    /// How long it took to find that out.
    pub took: Duration,
}

/// For how long a sandbox is wanted. A pool's place is not given away for a whole session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Term {
    Call,
    Session,
}

async fn make<S: Source>(prepared: &dyn Prepared, source: &S) -> Result<(Box<dyn Sandbox>, Arc<S::Launcher>), Error> {
    let launcher = source.launcher()?;
    Ok((pool::warm(prepared, launcher.clone()).await?, launcher))
}

impl<S: Source> Lane<S> {
    pub fn new(name: String, backend: Result<Box<dyn Backend>, Unavailable>, source: Arc<S>, warm: usize) -> Self {
        Self { name, backend: backend.map(Arc::from), source, warm, state: Mutex::default() }
    }

    /// The same tier with other launchers, and with no pool.
    pub fn with_source(&self, source: Arc<S>) -> Self {
        Self { name: self.name.clone(), backend: self.backend.clone(), source, warm: 0, state: Mutex::default() }
    }

    /// Prepares the tier, unless that is done, and starts to fill its pool.
    pub async fn profile(&self) -> Result<Profile, Unavailable> {
        Ok(self.open().await?.prepared.profile().clone())
    }

    /// Returns when its pool is full, or at once if it has none.
    pub async fn warmed(&self) {
        if let Some(pool) = self.open().await.as_ref().ok().and_then(|open| open.pool.as_ref()) {
            pool.filled().await;
        }
    }

    async fn open(&self) -> Result<Arc<Open<S>>, Unavailable> {
        let mut state = self.state.lock().await;
        let opened = match state.take() {
            Some(known) if known.as_ref().err().is_none_or(|(_, when)| when.elapsed() < REST) => known,
            _ => self.prepare().await.map(Arc::new).map_err(|why| (why, Instant::now())),
        };
        state.insert(opened).clone().map_err(|(why, _)| why)
    }

    async fn prepare(&self) -> Result<Open<S>, Unavailable> {
        let backend = self.backend.as_ref().map_err(Unavailable::clone)?;
        let preparing = async { backend.prepare(self.source.launcher()?).await };
        let prepared = tokio::time::timeout(backend.patience(), preparing).await;
        let prepared: Arc<dyn Prepared> = prepared.map_err(|_| Unavailable::HungPreparing)??.into();
        let (own, source) = (prepared.clone(), self.source.clone());
        let fill = move || {
            let (prepared, source) = (own.clone(), source.clone());
            async move { make(&*prepared, &*source).await }
        };
        Ok(Open { pool: (self.warm > 0 && prepared.is_poolable()).then(|| Pool::of(self.warm, fill)), prepared })
    }

    /// A warm one if one is waiting, else a new one.
    pub async fn take(&self, term: Term) -> Result<Taken<S::Launcher>, Unavailable> {
        let (open, since) = (self.open().await?, Instant::now());
        let time_factor = open.prepared.profile().time_factor.unwrap_or(1);
        let waiting = match open.pool.as_ref().filter(|_| term == Term::Call) {
            Some(pool) => pool.take_at_once().await.filter(|(_, launcher)| self.source.is_alive(launcher)),
            None => None,
        };
        let is_warm = waiting.is_some();
        let (sandbox, launcher) = match waiting {
            Some(made) => made,
            None => tokio::time::timeout(START_TIME * time_factor, make(&*open.prepared, &*self.source))
                .await
                .map_err(|_| Unavailable::HungStarting)??,
        };
        Ok(Taken { sandbox, launcher, is_warm, startup: since.elapsed(), time_factor })
    }
}

/// Every call starts at the top of its chain. The result has the place of the tier that gave the sandbox.
pub async fn route<S: Source>(
    chain: &[Arc<Lane<S>>],
    term: Term,
    mut passed_over: impl FnMut(PassedOver),
) -> Option<(usize, Taken<S::Launcher>)> {
    for (place, lane) in chain.iter().enumerate() {
        let since = Instant::now();
        match lane.take(term).await {
            Ok(taken) => return Some((place, taken)),
            Err(why) => {
                passed_over(PassedOver { tier: lane.name.clone(), why: why.to_string(), took: since.elapsed() })
            }
        }
    }
    None
}
