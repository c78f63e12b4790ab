//! A sandbox while it is held, for one call or for a session of calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use sandrill_api::{Action, Call, Error, Execution, Sandbox};
use sandrill_backends::launcher::Metered;
use sandrill_tier::tools::template::Job;
use serde_json::json;

use super::account::{Account, Monitoring, own_event};
use super::hosts::Hosts;
use super::notebook::Kernel;
use super::registry::{Registry, SESSION_LIFETIME, Tool};
use crate::events::Span;
use crate::route::{Lane, Taken};

pub const MAX_SESSIONS: usize = 32;
const IDLE: Duration = Duration::from_secs(15 * 60);
/// For a stopped sandbox's processes to go. Its call's reply waits meanwhile.
const GRACE: Duration = Duration::from_secs(3);

/// A client. Its address is its identity.
#[derive(Default)]
pub struct Owner;

pub struct HeldSandbox {
    inside: Inside,
    pub meter: Arc<Metered>,
    pub lane: Arc<Lane<Hosts>>,
    /// The span of the first call in this sandbox.
    pub first: Arc<Span>,
    time_factor: u32,
    began: Instant,
    used: Instant,
}

enum Inside {
    Sandbox(Box<dyn Sandbox>),
    Kernel(Kernel),
}

impl HeldSandbox {
    pub fn new(tool: &Tool, place: usize, taken: Taken<Metered>, job: &Job, first: Arc<Span>) -> Result<Self, Error> {
        let inside = match job {
            Job::Cell(_) => Inside::Kernel(Kernel::start(taken.sandbox).map_err(Error::during("start a notebook"))?),
            _ => Inside::Sandbox(taken.sandbox),
        };
        let (time_factor, now) = (taken.time_factor, Instant::now());
        Ok(Self {
            inside,
            meter: taken.launcher,
            lane: tool.chain[place].clone(),
            first,
            time_factor,
            began: now,
            used: now,
        })
    }

    /// Its place in the tool's chain, unless a reload has changed its tier or it has lasted too long.
    pub fn place_in(&self, tool: &Tool) -> Option<usize> {
        let is_fresh = self.used.elapsed() < IDLE && self.began.elapsed() < SESSION_LIFETIME;
        let place = tool.chain.iter().position(|lane| Arc::ptr_eq(lane, &self.lane));
        place.filter(|_| is_fresh && self.can_go_on())
    }

    /// A reload can turn a tool into one of another kind.
    pub fn suits(&self, job: &Job) -> bool {
        matches!(job, Job::Cell(_)) == matches!(self.inside, Inside::Kernel(_))
    }

    /// `cell_time` is for a notebook. Any other call's time is kept by its tier.
    pub async fn run(
        &mut self,
        job: Job,
        cell_time: Option<Duration>,
        account: &Arc<Account>,
    ) -> Result<Execution, Error> {
        let execution = match (&mut self.inside, job) {
            (Inside::Kernel(kernel), Job::Cell(code)) => {
                kernel.run(&code, account.clone(), cell_time.map(|time| time * self.time_factor)).await
            }
            (Inside::Sandbox(sandbox), Job::Command { argv, stdin }) => {
                let argv = argv.into_iter().map(Into::into).collect();
                sandbox.call(&Call { argv, stdin: stdin.into(), ..Call::default() }, &**account).await
            }
            (Inside::Sandbox(sandbox), Job::Page(address)) => {
                let actions = vec![Action::Open(address), Action::Read, Action::Close];
                sandbox.call(&Call { actions, ..Call::default() }, &**account).await
            }
            _ => Err(Error::Start("the session is of another kind".into())),
        };
        self.used = Instant::now();
        execution
    }

    pub fn can_go_on(&self) -> bool {
        !matches!(&self.inside, Inside::Kernel(kernel) if kernel.has_ended())
    }

    /// Returns when it is gone. Processes that outlive it are a leak: they are killed, reported and counted.
    pub async fn end(self, monitoring: &Monitoring) -> usize {
        self.meter.usage();
        let stopping = async {
            match self.inside {
                Inside::Sandbox(sandbox) => _ = sandbox.stop().await,
                Inside::Kernel(kernel) => kernel.stop().await,
            }
        };
        _ = tokio::time::timeout(Duration::from_secs(10), stopping).await;
        let since = Instant::now();
        while self.meter.running() > 0 && since.elapsed() < GRACE {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let leaked = self.meter.running();
        if leaked > 0 {
            self.meter.end_all();
            monitoring.metrics.leaked(&self.lane.name, leaked);
            let what =
                own_event(&self.lane.name, ["leak", "process", "killed", "critical"], json!({ "count": leaked }));
            monitoring.events.emit(&self.first, what);
        }
        leaked
    }
}

/// Holds a session's sandbox. Its lock makes the session's calls run one at a time.
pub type Slot = Arc<tokio::sync::Mutex<Option<HeldSandbox>>>;

/// By client, tool and name. The weak pointer keeps a client's address from being used again.
#[derive(Default)]
pub struct Sessions(Mutex<Table>);

type Table = HashMap<(usize, String, String), (Weak<Owner>, Slot)>;

impl Sessions {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns None if the table is full.
    pub fn slot(&self, owner: &Arc<Owner>, tool: &str, name: String) -> Option<Slot> {
        let (mut table, key) = (self.table(), (Arc::as_ptr(owner).addr(), tool.into(), name));
        table.retain(|_, (_, slot)| Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|held| held.is_some()));
        let has_room = table.len() < MAX_SESSIONS || table.contains_key(&key);
        has_room.then(|| table.entry(key).or_insert_with(|| (Arc::downgrade(owner), Slot::default())).1.clone())
    }

    /// Ends the idle sessions that no later call could use.
    pub async fn end_stale(&self, monitoring: &Monitoring, registry: &Registry) {
        let stale = |((_, tool, _), (owner, slot)): (&(usize, String, String), &(Weak<Owner>, Slot))| {
            let tool = registry.tools.get(tool).filter(|_| owner.strong_count() > 0);
            slot.try_lock().ok()?.take_if(|held| tool.and_then(|tool| held.place_in(tool)).is_none())
        };
        let stale: Vec<HeldSandbox> = self.table().iter().filter_map(stale).collect();
        for held in stale {
            held.end(monitoring).await;
        }
    }
}
