//! The host's end of a call's streams: its standard input, and its connections to the proxy and to services.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use sandrill_api::Event;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::{Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};

use super::link::Outbox;
use super::wire::{CHUNK, Data, Flow, MAX_CONNECTIONS, MAX_STREAMS, STDIN, ToGuest};
use crate::proxy::Proxy;
use crate::services::Dispatcher;

const UNWANTED: &str = "a connection that it may not make";

pub(super) struct Relay {
    outbox: Outbox,
    proxy: Option<Proxy>,
    services: Dispatcher,
    open: BTreeMap<u64, Stream>,
    last: u64,
    tasks: JoinSet<()>,
}

struct Stream {
    /// Holds the one piece that the guest may have under way.
    inward: mpsc::Sender<Vec<u8>>,
    taken: Arc<Notify>,
    task: AbortHandle,
}

pub(super) fn protocol_error(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl Relay {
    pub fn new(outbox: Outbox, proxy: Option<Proxy>, services: Dispatcher) -> Self {
        Self { outbox, proxy, services, open: BTreeMap::new(), last: STDIN, tasks: JoinSet::new() }
    }

    pub fn feed(&mut self, stdin: impl AsyncRead + Send + Unpin + 'static) {
        self.add(STDIN, stdin, tokio::io::sink());
    }

    pub fn connect(&mut self, number: u64) -> io::Result<()> {
        let client = self.admit(number, MAX_CONNECTIONS)?;
        self.proxy.as_mut().map(|proxy| proxy.serve(client)).ok_or_else(|| protocol_error(UNWANTED))
    }

    /// `socket` is there if it is one that the guest was given.
    pub fn dial(&mut self, number: u64, socket: Option<&Path>) -> io::Result<()> {
        let (socket, client) = (socket.ok_or_else(|| protocol_error(UNWANTED))?, self.admit(number, MAX_STREAMS)?);
        self.services.serve(socket, client);
        Ok(())
    }

    fn admit(&mut self, number: u64, most: usize) -> io::Result<DuplexStream> {
        if number <= self.last || self.open.len() >= most {
            return Err(protocol_error(UNWANTED));
        }
        let (ours, theirs) = tokio::io::duplex(CHUNK);
        let (from, to) = tokio::io::split(ours);
        self.last = number;
        self.add(number, from, to);
        Ok(theirs)
    }

    fn add(
        &mut self,
        number: u64,
        from: impl AsyncRead + Send + Unpin + 'static,
        to: impl AsyncWrite + Send + Unpin + 'static,
    ) {
        while self.tasks.try_join_next().is_some() {}
        let ((inward, pieces), taken) = (mpsc::channel(1), Arc::new(Notify::new()));
        let (outbox, is_taken) = (self.outbox.clone(), taken.clone());
        let task = self.tasks.spawn(async move {
            // What the proxy has said, a refusal perhaps, reaches the call before it is cut off.
            let (_, poured) =
                tokio::join!(pour_out(number, from, &is_taken, &outbox), pour_in(number, pieces, to, &outbox));
            if poured.is_err() {
                say(&outbox, Flow::Closed(number)).await;
            }
        });
        self.open.insert(number, Stream { inward, taken, task });
    }

    pub fn hear(&mut self, flow: Flow) -> io::Result<()> {
        match flow {
            Flow::Data(Data { stream, bytes }) => {
                match self.open.get(&stream).map(|open| open.inward.try_send(bytes)) {
                    None | Some(Err(mpsc::error::TrySendError::Full(_))) => {
                        return Err(protocol_error("data that it was not asked for"));
                    }
                    _ => {}
                }
            }
            Flow::Taken(stream) => self.open.get(&stream).into_iter().for_each(|open| open.taken.notify_one()),
            Flow::Closed(stream) => self.open.remove(&stream).into_iter().for_each(|open| open.task.abort()),
        }
        Ok(())
    }

    /// Safe to cancel.
    pub async fn next_event(&mut self) -> Event {
        tokio::select! {
            Some(event) = async { Some(self.proxy.as_mut()?.next_event().await) } => event,
            event = self.services.next_event() => event,
        }
    }

    /// Returns when every stream is closed, with the last events.
    pub async fn stop(&mut self) -> Vec<Event> {
        self.tasks.shutdown().await;
        let mut events = self.services.stop().await;
        if let Some(proxy) = self.proxy.take() {
            events.extend(proxy.stop().await);
        }
        events
    }
}

async fn say(outbox: &Outbox, flow: Flow) {
    _ = outbox.send(ToGuest::Stream(flow)).await;
}

async fn pour_out(stream: u64, mut from: impl AsyncRead + Unpin, taken: &Notify, outbox: &Outbox) {
    loop {
        let mut bytes = Vec::with_capacity(CHUNK);
        let length = from.read_buf(&mut bytes).await.unwrap_or(0);
        say(outbox, Flow::Data(Data { stream, bytes })).await;
        if length == 0 {
            return;
        }
        taken.notified().await;
    }
}

async fn pour_in(
    stream: u64,
    mut pieces: mpsc::Receiver<Vec<u8>>,
    mut to: impl AsyncWrite + Unpin,
    outbox: &Outbox,
) -> io::Result<()> {
    while let Some(bytes) = pieces.recv().await.filter(|bytes| !bytes.is_empty()) {
        to.write_all(&bytes).await?;
        say(outbox, Flow::Taken(stream)).await;
    }
    to.shutdown().await
}
