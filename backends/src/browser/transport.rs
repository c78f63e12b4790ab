//! CDP messages to and from a browser: over a pair of pipes, or over a WebSocket that the launcher dials.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use futures_util::{Sink, SinkExt, Stream, StreamExt, future, sink, stream};
use hyper::Request;
use hyper::header::HOST;
use sandrill_api::Launcher;
use sandrill_config::{Diagnostic, diagnostic};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::http;

/// Of one message. A page decides how large its own tree is.
const MAX_MESSAGE: usize = 64 << 20;
const ANNOUNCEMENT: &str = "DevTools listening on ";

/// Where a browser's CDP endpoint is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// On its descriptors 3 and 4.
    Pipe,
    /// At the address that it prints.
    Printed,
    /// At this port of loopback.
    Port(u16),
}

impl FromStr for Endpoint {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match &*text.trim().to_ascii_lowercase() {
            "pipe" => Ok(Self::Pipe),
            "printed" => Ok(Self::Printed),
            other => other.parse().ok().filter(|port| *port != 0).map(Self::Port).ok_or_else(|| {
                diagnostic!(
                    "`{text}` does not say where a CDP endpoint is",
                    "write `pipe`, `printed`, or a port such as 9222"
                )
            }),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pipe => f.write_str("pipe"),
            Self::Printed => f.write_str("printed"),
            Self::Port(port) => port.fmt(f),
        }
    }
}

pub(super) struct Transport {
    /// It ends with the connection, or at a message that is too large.
    pub from: Pin<Box<dyn Stream<Item = Vec<u8>> + Send>>,
    pub to: Pin<Box<dyn Sink<String, Error = io::Error> + Send>>,
}

/// Also gives the browser's two descriptors.
pub(super) fn pipes() -> io::Result<(Transport, Vec<OwnedFd>)> {
    let (commands, answers) = (io::pipe()?, io::pipe()?);
    let from = stream::unfold(BufReader::new(Receiver::from_owned_fd(answers.0.into())?), async |mut pipe| {
        let mut message = Vec::new();
        (&mut pipe).take(MAX_MESSAGE as u64).read_until(0, &mut message).await.ok()?;
        message.pop_if(|last| *last == 0).map(|_| (message, pipe))
    });
    let to = sink::unfold(Sender::from_owned_fd(commands.1.into())?, async |mut pipe, message: String| {
        pipe.write_all((message + "\0").as_bytes()).await.map(|()| pipe)
    });
    Ok((Transport { from: Box::pin(from), to: Box::pin(to) }, vec![commands.0.into(), answers.1.into()]))
}

/// Waits until the endpoint is there. `said` is the browser's output, and closes when the browser has gone.
pub(super) async fn dial(
    port: Option<u16>,
    mut said: watch::Receiver<String>,
    launcher: &dyn Launcher,
) -> io::Result<Transport> {
    let gone = || io::Error::from(io::ErrorKind::UnexpectedEof);
    let (address, url) = match port {
        None => {
            announced(&said.wait_for(|said| announced(said).is_some()).await.map_err(|_| gone())?).ok_or_else(gone)?
        }
        Some(port) => loop {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            match ask(address, launcher).await {
                // The port may be forwarded, so of its own address only the path is taken.
                Ok(path) => break (address, format!("ws://{address}{path}")),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
                Err(_) => _ = said.has_changed().map_err(|_| gone())?,
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        },
    };
    let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
    let opened =
        tokio_tungstenite::client_async_with_config(url, connect(address, launcher).await?, Some(config)).await;
    let (to, from) = opened.map_err(io::Error::other)?.0.split();
    let from = from.take_while(|message| future::ready(message.is_ok()));
    let from = from
        .filter_map(|message| future::ready(message.ok().filter(Message::is_text).map(|text| text.into_data().into())));
    let to = to.sink_map_err(io::Error::other).with(|message: String| future::ok(Message::text(message)));
    Ok(Transport { from: Box::pin(from), to: Box::pin(to) })
}

async fn connect(address: SocketAddr, launcher: &dyn Launcher) -> io::Result<TcpStream> {
    let stream = launcher.connect(address).await?;
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    TcpStream::from_std(stream)
}

/// The address and the URL in a whole line that announces them.
fn announced(said: &str) -> Option<(SocketAddr, String)> {
    let url = said.split_once(ANNOUNCEMENT)?.1.split_once('\n')?.0.trim();
    let authority = url.strip_prefix("ws://")?.split('/').next()?.replace("localhost", "127.0.0.1");
    authority.parse().ok().map(|address| (address, url.into()))
}

/// The path of the browser's WebSocket.
async fn ask(address: SocketAddr, launcher: &dyn Launcher) -> io::Result<String> {
    let request = Request::get("/json/version").header(HOST, address.to_string());
    let no_endpoint = || {
        io::Error::new(
            io::ErrorKind::InvalidData,
            format!("what listens on port {} is no CDP endpoint", address.port()),
        )
    };
    let reply = http::exchange(connect(address, launcher).await?, request, Vec::new(), 64 << 10).await;
    let reply =
        reply.map_err(|error| if error.kind() == io::ErrorKind::InvalidData { no_endpoint() } else { error })?;
    let body: serde_json::Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let rest = body["webSocketDebuggerUrl"].as_str().and_then(|url| url.strip_prefix("ws://"));
    rest.and_then(|rest| Some(rest[rest.find('/')?..].into())).ok_or_else(no_endpoint)
}
