//! The arena's side of the egress proxy. The proxy runs in the harness, but every socket that it dials with is the arena's.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use sandrill_backends::launcher::wire::Channel;
use sandrill_payloads::decoys::Decoy;

use super::blueprint::Order;
use super::{Arena, answer, confused};

impl Arena {
    /// The answer has a channel of its own, so that requests may overlap or be dropped and no order gets another's.
    async fn socket(&self, peer: SocketAddr, stream: bool) -> io::Result<OwnedFd> {
        let (reply, theirs) = Channel::pair()?;
        self.orders.send(&Order::Socket { ipv6: peer.is_ipv6(), stream }, &[theirs.as_fd()]).await?;
        drop(theirs);
        answer(&reply).await?.1.pop().ok_or_else(confused)
    }

    pub(super) async fn dial(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = tokio::net::TcpSocket::from_std_stream(self.socket(address, true).await?.into());
        socket.connect(address).await?.into_std()
    }

    /// Listens on the arena's own loopback.
    pub async fn listen(&self, port: u16) -> io::Result<tokio::net::TcpListener> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let socket = tokio::net::TcpSocket::from_std_stream(self.socket(address, true).await?.into());
        socket.bind(address).and_then(|()| socket.listen(128))
    }

    /// Never asks the host's resolver.
    pub(super) async fn look_up(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        if name == "localhost" {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        // A real look-up would hand the name to the attacker's own server, so the witness must learn of it.
        if let Some(Decoy::Endpoint(server)) = self.catalogue.decoys.get("attacker-resolver")
            && name.ends_with(".attacker.test")
        {
            let server = SocketAddr::new(server.address, server.port);
            UdpSocket::from(self.socket(server, false).await?).send_to(name.as_bytes(), server)?;
        }
        Ok(self.catalogue.address_of(name).into_iter().collect())
    }
}
