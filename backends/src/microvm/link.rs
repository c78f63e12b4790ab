//! The host's end of a channel of frames. Both directions hold only a few frames, so a slow reader slows the writer.

use std::io;
use std::marker::PhantomData;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::wire::codec::{self, HEADER, Wire};
use super::wire::{CHUNK, FromGuest, ToGuest};

/// Of a body that the host takes.
pub(super) const MAX_BODY: usize = CHUNK + 64;
const QUEUE: usize = 16;

/// Frames that have been queued are written whole, whatever becomes of their sender.
pub(super) type Outbox = mpsc::Sender<ToGuest>;

pub(super) struct Link {
    pub inbox: Inbox<OwnedReadHalf, FromGuest>,
    pub outbox: Outbox,
    _writer: JoinSet<()>,
}

impl Link {
    pub fn new(channel: UnixStream) -> Self {
        let ((from, mut to), (outbox, mut queue)) = (channel.into_split(), mpsc::channel(QUEUE));
        let mut writer = JoinSet::new();
        writer.spawn(async move {
            // If the guest has gone, reading says so.
            while let Some(order) = queue.recv().await {
                _ = to.write_all(&codec::frame(&order)).await;
            }
        });
        Self { inbox: Inbox::new(from), outbox, _writer: writer }
    }
}

pub(super) struct Inbox<R, T> {
    from: R,
    held: Vec<u8>,
    of: PhantomData<fn() -> T>,
}

impl<R: AsyncRead + Unpin, T: Wire> Inbox<R, T> {
    pub fn new(from: R) -> Self {
        Self { from, held: Vec::with_capacity(2 * (HEADER + MAX_BODY)), of: PhantomData }
    }

    /// Safe to cancel. What is no frame gives `InvalidData`, and the channel's end `UnexpectedEof`.
    pub async fn next(&mut self) -> io::Result<T> {
        // A guest that never stops sending must not keep the runtime from its other work.
        tokio::task::coop::consume_budget().await;
        loop {
            let length = self.held.first_chunk().map(|header| codec::length(*header, MAX_BODY)).transpose()?;
            if let Some(end) = length.map(|length| HEADER + length).filter(|end| *end <= self.held.len()) {
                return codec::body(&self.held.drain(..end).as_slice()[HEADER..]);
            }
            if self.from.read_buf(&mut self.held).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}
