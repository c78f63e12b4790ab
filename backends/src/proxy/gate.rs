//! From a request's host and port to a connection, or to the reason why there is none.

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use sandrill_api::{Event, EventKind, Launcher, Layer};
use sandrill_policy::rules::{CallKind, RuntimeCall};
use sandrill_policy::{Endpoint, Hostname, Network};
use tokio::net::TcpStream;

use crate::event_queue::{EventQueue, lock};
use crate::hooks::RuleService;

pub(super) const RESOLVE_TIME: Duration = Duration::from_secs(10);
/// For each of a name's addresses.
pub(super) const CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_ADDRESSES: usize = 8;

/// What all connections of a call share.
pub(super) struct Gate {
    pub network: Network,
    pub budget: Budget,
    pub queue: EventQueue,
    pub rule_service: OnceLock<Arc<RuleService>>,
    pub launcher: Arc<dyn Launcher>,
}

/// The bytes that a call has left.
pub(super) struct Budget(pub Mutex<usize>);

impl Budget {
    pub fn new(limit: Option<u64>) -> Self {
        Self(Mutex::new(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)))
    }

    pub fn is_spent(&self) -> bool {
        *lock(&self.0) == 0
    }

    /// Gives as much of `wanted` as is left.
    pub fn take(&self, wanted: usize) -> usize {
        let mut left = lock(&self.0);
        let granted = wanted.min(*left);
        *left -= granted;
        granted
    }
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
    /// By one of the policy's `rules`.
    #[error("{0}")]
    Ruled(String),
    #[error("could not reach {0}: {1}")]
    Unreachable(Endpoint, io::Error),
}

impl Gate {
    pub fn new(network: Network, budget: Option<u64>, launcher: Arc<dyn Launcher>) -> Self {
        Self {
            network,
            budget: Budget::new(budget),
            queue: EventQueue::default(),
            rule_service: OnceLock::new(),
            launcher,
        }
    }

    pub fn tell(&self, kind: EventKind, rule: &str, subject: &str) {
        self.queue.add(Event::new(kind, Layer::Proxy, rule, subject));
    }

    /// With an address it is a connection, and without one a look-up.
    async fn ask(&self, endpoint: &Endpoint, ip: Option<IpAddr>) -> Result<(), Failure> {
        let Some(rule_service) = self.rule_service.get() else { return Ok(()) };
        let host = if let Hostname::Name(name) = &endpoint.host { Some(name.clone()) } else { None };
        let (kind, port) =
            if ip.is_some() { (CallKind::Connect, Some(endpoint.port)) } else { (CallKind::Resolve, None) };
        let call = RuntimeCall { name: kind.name().into(), host, ip, port, ..RuntimeCall::default() };
        rule_service
            .decide(&call, Instant::now(), &self.queue)
            .await
            .map_err(|refused| Failure::Ruled(refused.to_string()))
    }

    pub fn refuse(&self, why: Refusal, subject: impl Display) -> Failure {
        let (rule, subject) = (why.rule(), subject.to_string());
        self.tell(EventKind::Refused, rule, &subject);
        Failure::Refused { rule, subject }
    }

    pub async fn open(&self, endpoint: &Endpoint) -> Result<TcpStream, Failure> {
        let index = self.network.rule_for(endpoint).ok_or_else(|| self.refuse(Refusal::Unlisted, endpoint))?;
        // A name under a wildcard carries data out, as a body does.
        let cost = if let Hostname::Name(name) = &endpoint.host { name.len() } else { 0 };
        self.budget.take(cost);
        if self.budget.is_spent() {
            return Err(self.refuse(Refusal::Budget, endpoint));
        }
        let mut found = match &endpoint.host {
            Hostname::Address(address) => Ok(vec![*address]),
            Hostname::Name(name) => {
                self.ask(endpoint, None).await?;
                within(RESOLVE_TIME, self.launcher.resolve(name)).await
            }
        };
        if let Ok(addresses) = &mut found
            && !addresses.is_empty()
        {
            addresses.retain(|address| self.network.may_dial(endpoint, *address));
            if addresses.is_empty() {
                return Err(self.refuse(Refusal::Internal, endpoint));
            }
        }
        let mut allowed = Some(format!("network.allow[{index}]"));
        let mut tell_once = || allowed.take().map(|rule| self.tell(EventKind::Allowed, &rule, &endpoint.to_string()));
        let unreachable = |error| Failure::Unreachable(endpoint.clone(), error);
        let (addresses, error) = match found {
            Ok(addresses) => (addresses, io::Error::other("the name has no address")),
            Err(error) => (Vec::new(), error),
        };
        if addresses.is_empty() {
            tell_once();
        }
        let mut failure = unreachable(error);
        // By address, so that a second answer from DNS cannot take the place of the one that was checked.
        for address in addresses.iter().take(MAX_ADDRESSES).map(IpAddr::to_canonical) {
            if let Err(ruled) = self.ask(endpoint, Some(address)).await {
                failure = ruled;
                continue;
            }
            tell_once();
            match self.dial(SocketAddr::new(address, endpoint.port)).await {
                Ok(stream) => return Ok(stream),
                Err(_) if matches!(failure, Failure::Ruled(_)) => {}
                Err(error) => failure = unreachable(error),
            }
        }
        Err(failure)
    }

    async fn dial(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let stream = within(CONNECT_TIME, self.launcher.connect(address)).await?;
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        TcpStream::from_std(stream)
    }
}

pub(super) async fn within<T>(time: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(time, work).await?
}
