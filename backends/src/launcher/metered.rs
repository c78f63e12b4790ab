//! The real host as the launcher of one sandbox, which it measures from outside: so it suits every backend.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use rustix::process::{Pid, PidfdFlags, Signal};
use sandrill_api::messages::Mailboxes;
use sandrill_api::{CgroupHome, Launch, Launcher, Process};

use super::Host;

/// A sandbox with no limit on pids must not make a reading take for ever.
const MAX_PROCESSES: usize = 4096;

pub struct Metered {
    host: Arc<Host>,
    /// The processes that were there at the last reading, and those started since.
    known: Mutex<BTreeSet<Identity>>,
    network: AtomicU64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Of the processes that are there, and those that they have waited for.
    pub cpu: Duration,
    /// Resident bytes. A page that several processes share is counted for each.
    pub memory: u64,
    /// Bytes through the proxy, so far.
    pub network: u64,
}

/// A pid and the time at which it was given, since pids are used again.
type Identity = (u32, u64);

struct Stat {
    identity: Identity,
    is_zombie: bool,
    ticks: u64,
    pages: u64,
}

fn stat(pid: u32) -> Option<Stat> {
    let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes before these, and is the process's own to choose.
    let fields = str::from_utf8(text.rsplit(|byte| *byte == b')').next()?).ok()?;
    let fields: Vec<&str> = fields.split_whitespace().collect();
    let number = |place: usize| fields.get(place - 3)?.parse::<u64>().ok();
    Some(Stat {
        identity: (pid, number(22)?),
        // A leader that has ended shows as a zombie while its other threads run.
        is_zombie: matches!(fields[0], "Z" | "X") && number(20)? <= 1,
        ticks: (14..=17).filter_map(number).sum(),
        pages: number(24)?,
    })
}

pub(super) fn is_running(pid: u32) -> bool {
    stat(pid).is_some_and(|stat| !stat.is_zombie)
}

fn is_there(identity: &Identity) -> bool {
    stat(identity.0).is_some_and(|stat| stat.identity == *identity && !stat.is_zombie)
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<String> = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).flat_map(str::parse).collect()
}

impl Metered {
    pub fn new(host: Arc<Host>) -> Self {
        Self { host, known: Mutex::default(), network: AtomicU64::new(0) }
    }

    fn known(&self) -> MutexGuard<'_, BTreeSet<Identity>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn usage(&self) -> Usage {
        let mut known = self.known();
        let same = |identity: Identity| stat(identity.0).filter(|stat| stat.identity == identity);
        let mut due: Vec<Stat> = std::mem::take(&mut *known).into_iter().filter_map(same).collect();
        known.extend(due.iter().map(|stat| stat.identity));
        let (mut ticks, mut pages) = (0, 0);
        while let Some(process) = due.pop() {
            (ticks, pages) = (ticks + process.ticks, pages + process.pages);
            let below = children(process.identity.0).into_iter().filter_map(stat);
            due.extend(below.filter(|child| known.len() < MAX_PROCESSES && known.insert(child.identity)));
        }
        Usage {
            cpu: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
            memory: pages * rustix::param::page_size() as u64,
            network: self.network.load(Ordering::Relaxed),
        }
    }

    /// How many of the processes that it has seen are still running.
    pub fn running(&self) -> usize {
        self.known().iter().filter(|identity| is_there(identity)).count()
    }

    /// Kills them, and their children.
    pub fn end_all(&self) {
        self.usage();
        for identity in self.known().iter() {
            let handle =
                Pid::from_raw(identity.0 as i32).map(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()));
            // Checked once the handle is held, so that the signal cannot reach another process.
            if let Some(Ok(handle)) = handle.filter(|_| is_there(identity)) {
                _ = rustix::process::pidfd_send_signal(handle, Signal::KILL);
            }
        }
    }
}

#[async_trait]
impl Launcher for Metered {
    async fn spawn(&self, launch: Launch) -> io::Result<Box<dyn Process>> {
        let mut process = self.host.helper.ask(launch).await?;
        let pid = process.hear().await?;
        self.known().extend(pid.and_then(stat).map(|stat| stat.identity));
        Ok(Box::new(process))
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        self.host.resolve(host).await
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.host.connect(address).await
    }

    fn carried(&self, bytes: usize) {
        self.network.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    fn mailboxes(&self) -> Arc<Mailboxes> {
        self.host.mailboxes()
    }

    fn workspace(&self) -> &Path {
        self.host.workspace()
    }

    fn environment(&self) -> &[(OsString, OsString)] {
        self.host.environment()
    }

    fn cgroups(&self) -> Result<&CgroupHome, &str> {
        self.host.cgroups()
    }

    fn is_real_root(&self) -> bool {
        self.host.is_real_root()
    }
}
