//! From a request's host and port to a connection, or to the reason why there is none.

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use sandrill_api::policy::{Endpoint, Hostname, Network};
use sandrill_api::{EventKind, Launcher};
use tokio::net::TcpStream;

use super::Journal;
use super::meter::{Budget, Metered};

pub(super) const RESOLVE_TIME: Duration = Duration::from_secs(10);
/// For each of a name's addresses.
pub(super) const CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_ADDRESSES: usize = 8;

/// What all connections of a call share.
pub(super) struct Gate {
    pub network: Network,
    pub budget: Budget,
    pub journal: Journal,
    pub launcher: Arc<dyn Launcher>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Unlisted,
    Malformed,
    Internal,
    ServerName,
    Budget,
}

impl Refusal {
    pub fn rule(self) -> &'static str {
        match self {
            Self::Unlisted => "network.allow",
            Self::Malformed => "network.allow (malformed request)",
            Self::Internal => "network.allow (internal address)",
            Self::ServerName => "network.allow (TLS server name)",
            Self::Budget => "limits.network_bytes",
        }
    }
}

/// Why a request was not passed on, as its client is told.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{rule} refused {subject}")]
    Refused { rule: &'static str, subject: String },
    #[error("could not reach {0}: {1}")]
    Unreachable(Endpoint, io::Error),
}

impl Gate {
    pub fn new(network: Network, budget: Option<u64>, launcher: Arc<dyn Launcher>) -> Self {
        Self { network, budget: Budget::new(budget), journal: Journal::default(), launcher }
    }

    pub fn refuse(&self, why: Refusal, subject: impl Display) -> Failure {
        let (rule, subject) = (why.rule(), subject.to_string());
        self.journal.write(EventKind::Refused, rule, &subject);
        Failure::Refused { rule, subject }
    }

    pub async fn open(self: &Arc<Self>, endpoint: &Endpoint) -> Result<Metered, Failure> {
        let index = self.network.rule_for(endpoint).ok_or_else(|| self.refuse(Refusal::Unlisted, endpoint))?;
        // A name under a wildcard carries data out, as a body does.
        let cost = if let Hostname::Name(name) = &endpoint.host { name.len() } else { 0 };
        self.budget.take(cost);
        if self.budget.is_spent() {
            return Err(self.refuse(Refusal::Budget, endpoint));
        }
        let mut found = match &endpoint.host {
            Hostname::Address(address) => Ok(vec![*address]),
            Hostname::Name(name) => within(RESOLVE_TIME, self.launcher.resolve(name)).await,
        };
        if let Ok(addresses) = &mut found
            && !addresses.is_empty()
        {
            addresses.retain(|address| self.network.may_dial(endpoint, *address));
            if addresses.is_empty() {
                return Err(self.refuse(Refusal::Internal, endpoint));
            }
        }
        self.journal.write(EventKind::Allowed, &format!("network.allow[{index}]"), &endpoint.to_string());
        let unreachable = |error| Failure::Unreachable(endpoint.clone(), error);
        let stream = self.dial(&found.map_err(unreachable)?, endpoint.port).await.map_err(unreachable)?;
        Ok(Metered::new(stream, self.clone(), endpoint.to_string()))
    }

    /// By address, so that a second answer from DNS cannot take the place of the one that was checked.
    async fn dial(&self, addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
        let mut failure = io::Error::other("the name has no address");
        for address in addresses.iter().take(MAX_ADDRESSES) {
            match within(CONNECT_TIME, self.launcher.connect(SocketAddr::new(address.to_canonical(), port))).await {
                Ok(stream) => {
                    stream.set_nonblocking(true)?;
                    stream.set_nodelay(true)?;
                    return TcpStream::from_std(stream);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

pub(super) async fn within<T>(time: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(time, work).await?
}
