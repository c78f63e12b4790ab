//! A CONNECT tunnel. If the client opens with TLS, the server that it names must be allowed too.

use std::io;

use sandrill_policy::Endpoint;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::HEAD_TIME;
use super::gate::{Gate, Refusal, within};
use super::hello::{self, Opening};
use super::meter::Metered;

const BUFFER: usize = 32 << 10;

pub(super) async fn carry(
    inside: impl AsyncRead + AsyncWrite,
    outside: Metered,
    endpoint: &Endpoint,
    gate: &Gate,
) -> io::Result<()> {
    let ((mut from_inside, to_inside), (from_outside, to_outside)) =
        (tokio::io::split(inside), tokio::io::split(outside));
    let outward = async {
        let first = vet(&mut from_inside, endpoint, gate).await?;
        pour(first.as_slice().chain(from_inside), to_outside).await
    };
    // Inward bytes flow from the start, since in some protocols the server speaks first.
    tokio::try_join!(outward, pour(from_outside, to_inside)).map(drop)
}

async fn pour(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER, from), &mut to).await?;
    to.shutdown().await
}

/// Holds the client's first bytes back until it is known what they ask for.
async fn vet(client: &mut (impl AsyncRead + Unpin), endpoint: &Endpoint, gate: &Gate) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4 << 10);
    if client.read_buf(&mut bytes).await? == 0 {
        return Ok(bytes);
    }
    let opening = within(HEAD_TIME, async {
        loop {
            match hello::read(&bytes) {
                Opening::Partial if client.read_buf(&mut bytes).await? > 0 => {}
                opening => return Ok(opening),
            }
        }
    });
    let is_allowed = |name: &str| {
        name.parse().is_ok_and(|host| gate.network.rule_for(&Endpoint { host, port: endpoint.port }).is_some())
    };
    let subject = match opening.await? {
        Opening::Other => return Ok(bytes),
        Opening::Hello(names) => match names.iter().find(|name| !is_allowed(name)).map(|name| name.parse()) {
            None => return Ok(bytes),
            Some(Ok(host)) => Endpoint { host, port: endpoint.port },
            Some(Err(_)) => endpoint.clone(),
        },
        Opening::Partial | Opening::Malformed => endpoint.clone(),
    };
    Err(io::Error::other(gate.refuse(Refusal::ServerName, subject)))
}
