//! The egress proxy: the one way out of a sandbox whose own network has only loopback.
//!
//! It serves one call, on a listener that was bound inside the sandbox or on streams from a guest, and looks up and
//! dials only through the launcher. `gate` decides and dials, `http` reads requests, `tunnel` carries a CONNECT, and
//! `meter` counts bytes.

mod gate;
mod hello;
mod http;
mod meter;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod timeout_tests;
mod tunnel;

use std::io;
use std::net::{Ipv4Addr, TcpListener as StdListener};
use std::sync::Arc;
use std::time::Duration;

use gate::Gate;
use sandrill_api::{Event, Launcher};
use sandrill_policy::Network;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::hooks::RuleService;
pub use crate::services::PROXY_PORT as PORT;

/// Further connections wait in the listener's queue.
const MAX_CONNECTIONS: usize = 128;
/// Of a request's or a response's first line and headers.
const MAX_HEAD: usize = 32 << 10;
/// For a request's headers, or the rest of a TLS greeting.
const HEAD_TIME: Duration = Duration::from_secs(30);

/// Binds the proxy's port. For a process that is in the sandbox's network namespace.
pub fn listen() -> io::Result<StdListener> {
    let listener = StdListener::bind((Ipv4Addr::LOCALHOST, PORT))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The variables that lead a call's programs to the proxy.
pub fn environment(network: &Network) -> Vec<(String, String)> {
    // Where the allowlist names loopback it means the launcher's, which only the proxy can reach.
    let is_listed =
        |host: &str| host.parse().is_ok_and(|host| network.allow.iter().any(|entry| entry.host.matches(&host)));
    let own = ["localhost", "127.0.0.1", "[::1]"].into_iter().filter(|host| !is_listed(host));
    let own = own.map(|host| host.trim_matches(['[', ']'])).collect::<Vec<_>>().join(",");
    let url = format!("http://127.0.0.1:{PORT}");
    [("http_proxy", &url), ("https_proxy", &url), ("all_proxy", &url), ("no_proxy", &own)]
        .into_iter()
        .flat_map(|(name, value)| [(name.to_owned(), value.clone()), (name.to_uppercase(), value.clone())])
        .chain([("NODE_USE_ENV_PROXY".into(), "1".into())])
        .collect()
}

/// The proxy of one call. Dropping it ends its connections too, but does not wait.
pub struct Proxy {
    listener: Option<TcpListener>,
    gate: Arc<Gate>,
    connections: JoinSet<()>,
}

impl Proxy {
    /// `budget` is in bytes, for both directions of all connections together.
    pub fn new(network: Network, budget: Option<u64>, launcher: Arc<dyn Launcher>) -> Self {
        Self { listener: None, gate: Arc::new(Gate::new(network, budget, launcher)), connections: JoinSet::new() }
    }

    /// Has the policy's rules decide each look-up and connection that the allowlist lets through.
    pub(crate) fn with_rules(self, rule_service: Option<&Arc<RuleService>>) -> Self {
        rule_service.into_iter().for_each(|rule_service| _ = self.gate.rule_service.set(rule_service.clone()));
        self
    }

    pub fn listening(self, listener: StdListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { listener: Some(TcpListener::from_std(listener)?), ..self })
    }

    /// Serves a client that came some other way than through a listener, or hangs up on it if there are too many.
    pub fn serve(&mut self, client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        while self.connections.try_join_next().is_some() {}
        // Those that the client has closed may still be waiting for the outside.
        if self.connections.len() < 2 * MAX_CONNECTIONS {
            self.connections.spawn(http::serve(client, self.gate.clone()));
        }
    }

    /// Takes connections until there is something to tell. Safe to cancel.
    pub async fn next_event(&mut self) -> Event {
        loop {
            // A call that connects in a loop must not keep the runtime from its other work.
            tokio::task::coop::consume_budget().await;
            let listener = self.listener.as_ref().filter(|_| self.connections.len() < MAX_CONNECTIONS);
            tokio::select! {
                event = self.gate.queue.next() => return event,
                Some(_) = self.connections.join_next() => {}
                Some(accepted) = async { Some(listener?.accept().await) } => match accepted {
                    Ok((client, _)) => {
                        _ = client.set_nodelay(true);
                        self.serve(client);
                    }
                    // Out of descriptors, most likely, which passes as connections end.
                    Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
                },
            }
        }
    }

    /// Returns when every connection is closed, with the events that were not yet collected.
    pub async fn stop(mut self) -> Vec<Event> {
        self.connections.shutdown().await;
        self.gate.queue.rest()
    }
}
