//! The way from a sandbox to the harness: services, each behind a Unix socket in [`FOLDER`].
//!
//! A jail's init binds the sockets and hands them out. A guest's init binds them, and relays each connection over its
//! channel. Either way a [`Dispatcher`] takes the connections of one call and gives each to its [`Service`], which
//! lives as long as the sandbox. A service must take its clients for hostile, and bound what it reads and how long.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener as StdListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use sandrill_api::Event;
use sandrill_policy::Policy;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use crate::event_queue::EventQueue;

/// In the sandbox, on its read-only root.
pub(crate) const FOLDER: &str = "/.sandrill";
/// The egress proxy's port on the sandbox's 127.0.0.1. It is above the ephemeral range, and no common server uses it.
pub const PROXY_PORT: u16 = 61080;
/// Of all services together. As many again wait in each listener's queue, and further clients wait to connect.
pub(crate) const MAX_CONNECTIONS: usize = 64;

pub(crate) trait Client: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Client for T {}

#[async_trait]
pub(crate) trait Service: Send + Sync {
    /// Below [`FOLDER`].
    fn socket(&self) -> &Path;

    /// Serves one connection. It is dropped when the call ends.
    async fn serve(&self, client: Box<dyn Client>, queue: &EventQueue);
}

/// Why a sandbox with this policy has no place for [`FOLDER`], if it has none.
pub(crate) fn objection(policy: &Policy) -> Option<String> {
    let is_in_the_way = |path: &&PathBuf| path.starts_with(FOLDER) || Path::new(FOLDER).starts_with(path);
    let path = policy.filesystem.places.keys().find(is_in_the_way)?;
    Some(format!(
        "it names {}, which covers sandrill's own {FOLDER}; name the folders that a call needs",
        path.display()
    ))
}

/// Binds a service's socket. For a process that has the sandbox's root.
pub(crate) fn listen(socket: &Path) -> io::Result<StdListener> {
    const PASS_RIGHTS: i32 = 83;
    std::fs::create_dir_all(FOLDER)?;
    let listener = StdListener::bind(socket)?;
    rustix::net::listen(&listener, MAX_CONNECTIONS as i32)?;
    // No service takes descriptors, and closing one can block. Kernels before 6.16 cannot refuse them.
    // SAFETY: the pointer is to an `int` that outlives the call.
    unsafe {
        libc::setsockopt(listener.as_raw_fd(), libc::SOL_SOCKET, PASS_RIGHTS, std::ptr::from_ref(&0i32).cast(), 4)
    };
    listener.set_nonblocking(true).map(|()| listener)
}

/// The connections of one call. Dropping it ends them too, but does not wait.
pub(crate) struct Dispatcher {
    services: Vec<Arc<dyn Service>>,
    listeners: Vec<(PathBuf, UnixListener)>,
    /// The listener to look at first, so that a busy one cannot starve another.
    turn: usize,
    queue: Arc<EventQueue>,
    connections: JoinSet<()>,
}

impl Dispatcher {
    pub fn new(services: impl IntoIterator<Item = Arc<dyn Service>>) -> Self {
        let services = services.into_iter().collect();
        Self { services, listeners: Vec::new(), turn: 0, queue: Arc::default(), connections: JoinSet::new() }
    }

    pub fn listen(&mut self, socket: PathBuf, listener: OwnedFd) -> io::Result<()> {
        self.listeners.push((socket, UnixListener::from_std(listener.into())?));
        Ok(())
    }

    /// Serves a client of this socket, or hangs up on it if there are too many.
    pub fn serve(&mut self, socket: &Path, client: impl Client) {
        while self.connections.try_join_next().is_some() {}
        let service = self.services.iter().find(|service| service.socket() == socket).cloned();
        // A guest keeps its own count, of its connections to the proxy and to services together.
        if let Some(service) = service.filter(|_| self.connections.len() < 4 * MAX_CONNECTIONS) {
            let queue = self.queue.clone();
            self.connections.spawn(async move { service.serve(Box::new(client), &queue).await });
        }
    }

    /// Takes connections until there is something to tell. Safe to cancel.
    pub async fn next_event(&mut self) -> Event {
        loop {
            tokio::task::coop::consume_budget().await;
            let (listeners, count) = (&self.listeners, self.listeners.len());
            let mut order = (0..count).cycle().skip(self.turn);
            let accept = std::future::poll_fn(move |context| {
                let mut polled =
                    order.by_ref().take(count).map(|index| (index, listeners[index].1.poll_accept(context)));
                let ready = polled.find(|(_, accepted)| accepted.is_ready());
                ready.map_or(Poll::Pending, |(index, accepted)| accepted.map(|accepted| (index, accepted)))
            });
            tokio::select! {
                event = self.queue.next() => return event,
                Some(_) = self.connections.join_next() => {}
                (index, accepted) = accept, if self.connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((client, _)) => {
                        self.turn = index + 1;
                        self.serve(&self.listeners[index].0.clone(), client);
                    }
                    // Out of descriptors, most likely, which passes as connections end.
                    Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
                },
            }
        }
    }

    /// Returns when every connection is closed, with the events that were not yet collected.
    pub async fn stop(&mut self) -> Vec<Event> {
        self.connections.shutdown().await;
        self.queue.rest()
    }
}
