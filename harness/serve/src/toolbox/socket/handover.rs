//! Passes the listening socket from the active server to a standby.
//!
//! This has a socket of its own, since a client that was given only the tools' socket must not be able to accept
//! other clients' connections.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net;
use std::time::Duration;

use sandrill_backends::launcher::wire::Channel;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;

use super::group::Group;
use super::{Maker, accept_owner};

/// For one exchange.
const PATIENCE: Duration = Duration::from_secs(1);

/// Only the active server may call this, since it replaces the socket of the one before.
pub fn listen(group: &Group) -> io::Result<UnixListener> {
    _ = std::fs::remove_file(group.handover_socket());
    UnixListener::bind(group.handover_socket())
}

/// Gives `socket` to each member of the group that asks, for ever.
pub async fn offer(handover: &UnixListener, group: &Group, socket: BorrowedFd<'_>, maker: Maker) {
    loop {
        let stream = accept_owner(handover).await;
        let exchange = async {
            let channel = Channel::new(stream.into_std()?.into())?;
            match channel.receive::<()>().await? {
                Some(((), fds)) if fds.first().is_some_and(|fd| group.is_proof_of_membership(fd.as_fd())) => {
                    channel.send(&maker, &[socket]).await
                }
                _ => Ok(()),
            }
        };
        _ = timeout(PATIENCE, exchange).await;
    }
}

/// Fails while the active server is starting or stopping.
pub async fn ask(group: &Group) -> io::Result<(net::UnixListener, Maker)> {
    let exchange = async {
        let channel = Channel::new(UnixStream::connect(group.handover_socket()).await?.into_std()?.into())?;
        channel.send(&(), &[group.proof_of_membership()?.as_fd()]).await?;
        let answer = channel.receive().await?.and_then(|(maker, mut fds)| Some((fds.pop()?.into(), maker)));
        answer.ok_or_else(|| io::Error::other("it hung up"))
    };
    timeout(PATIENCE, exchange).await?
}
