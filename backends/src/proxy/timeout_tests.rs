//! The proxy's time limits, on a paused clock. Clients are in memory, since the clock does not wait for a socket.

use std::future::pending;
use std::io::Read;
use std::net::{IpAddr, SocketAddr, TcpStream};

use async_trait::async_trait;
use sandrill_api::{Launch, Process};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::{Instant, sleep, timeout};

use super::gate::{CONNECT_TIME, RESOLVE_TIME};
use super::tests::{greeting, network};
use super::*;

const HOUR: Duration = Duration::from_secs(3600);
/// The one address that answers.
const LIVE: [u8; 4] = [192, 0, 2, 1];

/// Never answers for a name or an address that it does not know.
struct Stalling(StdListener);

#[async_trait]
impl Launcher for Stalling {
    async fn spawn(&self, _: Launch) -> io::Result<Box<dyn Process>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let dead = |count| (0..count).map(|number: u8| IpAddr::from([192, 0, 2, 100 + number]));
        match host {
            "site.test" => Ok(vec![LIVE.into()]),
            "dead.test" => Ok(dead(1).collect()),
            "third.test" => Ok(dead(2).chain([LIVE.into()]).collect()),
            "ninth.test" => Ok(dead(8).chain([LIVE.into()]).collect()),
            _ => pending().await,
        }
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        if address.ip() == IpAddr::from(LIVE) { TcpStream::connect(self.0.local_addr()?) } else { pending().await }
    }

    crate::launcher::bare_host!();
}

struct Rig {
    proxy: Proxy,
    launcher: Arc<Stalling>,
    client: DuplexStream,
    start: Instant,
}

impl Rig {
    async fn send(request: &str) -> Self {
        let launcher = Arc::new(Stalling(StdListener::bind("127.0.0.1:0").unwrap()));
        let mut proxy = Proxy::new(network(&["*.test"]), None, launcher.clone());
        let (mut client, served) = tokio::io::duplex(4096);
        proxy.serve(served);
        client.write_all(request.as_bytes()).await.unwrap();
        Self { proxy, launcher, client, start: Instant::now() }
    }

    /// The answer's status, and when it came.
    async fn answer(&mut self) -> (u16, Duration) {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(timeout(HOUR, self.client.read_u8()).await.expect("it hung").unwrap().into());
        }
        (head[9..12].parse().unwrap(), self.start.elapsed())
    }

    /// When the proxy hung up. None if it has not within an hour.
    async fn closed(&mut self) -> Option<Duration> {
        timeout(HOUR, self.client.read_to_end(&mut Vec::new())).await.ok().map(|_| self.start.elapsed())
    }

    /// All that reached the server.
    async fn delivered(self) -> Vec<u8> {
        self.proxy.stop().await;
        let mut bytes = Vec::new();
        self.launcher.0.accept().unwrap().0.read_to_end(&mut bytes).unwrap();
        bytes
    }
}

fn connect(host: &str) -> String {
    format!("CONNECT {host}:443 HTTP/1.1\r\n\r\n")
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_is_hung_up_on() {
    assert_eq!(Rig::send("").await.closed().await, Some(HEAD_TIME));
}

#[tokio::test(start_paused = true)]
async fn dribbling_headers_wins_no_time() {
    let mut rig = Rig::send("GET http://site.test/ HTTP/1.1\r\n").await;
    sleep(HEAD_TIME / 2).await;
    rig.client.write_all(b"X: 1\r\n").await.unwrap();
    assert_eq!(rig.closed().await, Some(HEAD_TIME));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_falls_silent_after_an_answer_is_hung_up_on() {
    let mut rig = Rig::send("GET http://unlisted.invalid/ HTTP/1.1\r\n\r\n").await;
    assert_eq!(rig.answer().await, (403, Duration::ZERO));
    assert_eq!(rig.closed().await, Some(HEAD_TIME));
}

#[tokio::test(start_paused = true)]
async fn half_a_greeting_is_timed_from_its_first_byte_and_never_leaves() {
    let mut rig = Rig::send(&connect("site.test")).await;
    assert_eq!(rig.answer().await, (200, Duration::ZERO));
    for part in greeting(&["site.test"], 999).chunks(10).take(2) {
        sleep(HEAD_TIME / 2).await;
        rig.client.write_all(part).await.unwrap();
    }
    assert_eq!(rig.closed().await, Some(HEAD_TIME / 2 + HEAD_TIME));
    assert_eq!(rig.delivered().await, b"");
}

#[tokio::test(start_paused = true)]
async fn a_tunnel_may_idle_before_and_after_a_greeting_that_comes_in_time() {
    let (mut rig, bytes) = (Rig::send(&connect("site.test")).await, greeting(&["site.test"], 999));
    assert_eq!(rig.answer().await.0, 200);
    assert_eq!(rig.closed().await, None);
    rig.client.write_all(&bytes[..10]).await.unwrap();
    sleep(HEAD_TIME - Duration::from_secs(1)).await;
    rig.client.write_all(&bytes[10..]).await.unwrap();
    assert_eq!(rig.closed().await, None);
    assert_eq!(rig.delivered().await, bytes);
}

#[tokio::test(start_paused = true)]
async fn a_look_up_that_never_ends_is_a_gateway_timeout() {
    for request in [&connect("mute.test"), "GET http://mute.test/ HTTP/1.1\r\n\r\n"] {
        assert_eq!(Rig::send(request).await.answer().await, (504, RESOLVE_TIME));
    }
}

#[tokio::test(start_paused = true)]
async fn each_of_the_first_eight_addresses_has_its_own_time() {
    for (host, status, waits) in [("dead.test", 504, 1), ("third.test", 200, 2), ("ninth.test", 504, 8)] {
        assert_eq!(Rig::send(&connect(host)).await.answer().await, (status, waits * CONNECT_TIME), "{host}");
    }
}
