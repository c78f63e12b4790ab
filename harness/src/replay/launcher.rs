//! Answers outbound connections from recorded HTTP.
//!
//! The tier's proxy still decides what a call may reach, but it connects through this launcher, which serves the other
//! end of each connection itself. Requests go on to a real server only while a call is first recorded.

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use sandrill_api::{CgroupHome, Launch, Launcher, NoCgroup, Process};
use sandrill_arena::Arena;
use sandrill_replay::Exchange;
use sandrill_replay::redact::Redactions;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::traffic::Traffic;

/// What every name resolves to at replay. It is in a documentation range, and is never dialled.
const ANYWHERE: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);

/// Where a call's responses come from.
#[derive(Clone)]
pub enum Source {
    Live,
    Recorded(Vec<Exchange>, Redactions),
}

pub struct CassetteLauncher {
    pub arena: Arena,
    environment: Vec<(OsString, OsString)>,
    traffic: Arc<Traffic>,
    connections: Mutex<JoinSet<()>>,
}

impl CassetteLauncher {
    /// The tier does not inherit the variables for which `is_decoy` holds, since their tokens are new each time.
    pub fn new(arena: Arena, source: Source, is_decoy: impl Fn(&OsString) -> bool) -> Self {
        let environment = arena.environment().iter().filter(|(name, _)| !is_decoy(name)).cloned().collect();
        let traffic = match source {
            Source::Live => Traffic::new(Vec::new(), None),
            Source::Recorded(exchanges, redactions) => Traffic::new(exchanges, Some(redactions)),
        };
        Self { arena, environment, traffic: Arc::new(traffic), connections: Mutex::default() }
    }

    fn connections(&self) -> MutexGuard<'_, JoinSet<()>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends every connection. Returns the requests and their responses, or the first problem with them.
    pub async fn finish(&self) -> io::Result<Vec<Exchange>> {
        let mut connections = std::mem::take(&mut *self.connections());
        connections.shutdown().await;
        let state = std::mem::take(&mut *self.traffic.state());
        state
            .problems
            .into_values()
            .next()
            .map_or(Ok(state.cassette.played()), |problem| Err(io::Error::other(problem)))
    }

    /// Two ends of one connection on the arena's loopback.
    async fn pair(&self) -> io::Result<(std::net::TcpStream, TcpStream)> {
        let listener = self.arena.listen(0).await?;
        let near = self.arena.connect(listener.local_addr()?).await?;
        loop {
            let (far, from) = listener.accept().await?;
            if from == near.local_addr()? {
                return far.set_nodelay(true).map(|()| (near, far));
            }
        }
    }

    /// A call that could not reach its server is not worth keeping. The proxy may give up on `reach` before it ends.
    async fn live<T>(&self, concerns: &str, what: &str, reach: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        self.traffic.add_problem(concerns, format!("could not reach {what}: it did not answer"));
        let reached = reach.await;
        match &reached {
            Ok(_) => _ = self.traffic.state().problems.remove(concerns),
            Err(error) => self.traffic.add_problem(concerns, format!("could not reach {what}: {error}")),
        }
        reached
    }
}

#[async_trait]
impl Launcher for CassetteLauncher {
    async fn spawn(&self, launch: Launch) -> io::Result<Box<dyn Process>> {
        self.arena.spawn(launch).await
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        match self.traffic.redactions {
            None => self.live(host, host, sandrill_backends::launcher::look_up(host)).await,
            Some(_) => Ok(vec![ANYWHERE.into()]),
        }
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<std::net::TcpStream> {
        let server = match self.traffic.redactions {
            // A name's next address makes up for one that failed.
            None => {
                Some(self.live(&address.port().to_string(), &address.to_string(), TcpStream::connect(address)).await?)
            }
            Some(_) => None,
        };
        let (near, far) = self.pair().await?;
        let mut connections = self.connections();
        while connections.try_join_next().is_some() {}
        connections.spawn(super::server::serve(far, address, server, self.traffic.clone()));
        Ok(near)
    }

    fn workspace(&self) -> &Path {
        self.arena.workspace()
    }

    fn environment(&self) -> &[(OsString, OsString)] {
        &self.environment
    }

    fn cgroups(&self) -> Result<&CgroupHome, &NoCgroup> {
        self.arena.cgroups()
    }

    fn is_real_root(&self) -> bool {
        false
    }
}
