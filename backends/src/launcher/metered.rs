//! The real host as the launcher of one sandbox, which it measures from outside: so it suits every backend.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use rustix::process::{Pid, PidfdFlags, Signal};
use sandrill_api::messages::Mailboxes;
use sandrill_api::{CgroupHome, Launch, Launcher, NoCgroup, Process};
use sandrill_sys::procfs::{Proc, Stat};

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

fn stat(pid: u32) -> Option<(Identity, Stat)> {
    Proc::own().stat(pid).map(|stat| ((pid, stat.start_time), stat))
}

/// A leader that has ended shows as a zombie while its other threads run.
fn is_alive(stat: &Stat) -> bool {
    !stat.has_exited || stat.threads > 1
}

pub(super) fn is_running(pid: u32) -> bool {
    stat(pid).is_some_and(|(_, stat)| is_alive(&stat))
}

fn is_there(identity: &Identity) -> bool {
    stat(identity.0).is_some_and(|(found, stat)| found == *identity && is_alive(&stat))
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
        let same = |identity: Identity| stat(identity.0).filter(|(found, _)| *found == identity);
        let mut due: Vec<_> = std::mem::take(&mut *known).into_iter().filter_map(same).collect();
        known.extend(due.iter().map(|(identity, _)| *identity));
        let (mut ticks, mut pages) = (0, 0);
        while let Some(((pid, _), process)) = due.pop() {
            ticks += process.cpu_ticks + process.children_cpu_ticks;
            pages += process.resident_pages;
            let below = Proc::own().children(pid).into_iter().filter_map(stat);
            due.extend(below.filter(|(child, _)| known.len() < MAX_PROCESSES && known.insert(*child)));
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
        self.known().extend(pid.and_then(stat).map(|(identity, _)| identity));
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

    fn cgroups(&self) -> Result<&CgroupHome, &NoCgroup> {
        self.host.cgroups()
    }

    fn is_real_root(&self) -> bool {
        self.host.is_real_root()
    }
}
