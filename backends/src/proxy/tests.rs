//! The proxy against a launcher whose DNS is a table, and whose every connection goes to the test's own server.

use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;

use async_trait::async_trait;
use sandrill_api::{Launch, Process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use super::hello::Opening;
use super::*;
use crate::event_queue::lock;

const NAMES: &[(&str, &str)] = &[
    ("site.test", "192.0.2.1"),
    ("inner.test", "198.51.100.1"),
    ("mixed.test", "198.51.100.1"),
    ("mixed.test", "192.0.2.2"),
];
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nKeep-Alive: 5\r\nProxy-Authenticate: x\r\n\r\nok";

struct Mock {
    server: SocketAddr,
    asked: Mutex<Vec<String>>,
}

#[async_trait]
impl Launcher for Mock {
    async fn spawn(&self, _: Launch) -> io::Result<Box<dyn Process>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        lock(&self.asked).push(host.into());
        Ok(NAMES.iter().filter(|(name, _)| *name == host).map(|(_, address)| address.parse().unwrap()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<std::net::TcpStream> {
        lock(&self.asked).push(address.to_string());
        TcpStream::connect(self.server).await?.into_std()
    }

    crate::launcher::bare_host!();
}

struct Rig {
    address: SocketAddr,
    server: TcpListener,
    launcher: Arc<Mock>,
    stop: oneshot::Sender<()>,
    events: tokio::task::JoinHandle<Vec<Event>>,
}

pub(super) fn network(allow: &[&str]) -> Network {
    Network { allow: allow.iter().map(|entry| entry.parse().unwrap()).collect(), ..Network::default() }
}

impl Rig {
    async fn new(allow: &[&str], budget: Option<u64>) -> Self {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launcher = Arc::new(Mock { server: server.local_addr().unwrap(), asked: Mutex::default() });
        let listener = StdListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut proxy = Proxy::new(network(allow), budget, launcher.clone()).listening(listener).unwrap();
        let (stop, mut stopped) = oneshot::channel();
        let events = tokio::spawn(async move {
            let mut events = Vec::new();
            loop {
                tokio::select! {
                    event = proxy.next_event() => events.push(event),
                    _ = &mut stopped => return [events, proxy.stop().await].concat(),
                }
            }
        });
        Self { address, server, launcher, stop, events }
    }

    async fn send(&self, request: &str) -> Peer {
        let mut client = Peer(TcpStream::connect(self.address).await.unwrap());
        client.write(request).await;
        client
    }

    async fn accept(&self) -> Peer {
        Peer(soon(self.server.accept()).await.unwrap().0)
    }

    /// The client's end and the server's.
    async fn tunnel(&self, authority: &str) -> (Peer, Peer) {
        let mut client = self.send(&format!("CONNECT {authority} HTTP/1.1\r\n\r\n")).await;
        assert!(client.until("\r\n\r\n").await.starts_with("HTTP/1.1 200"));
        (client, self.accept().await)
    }

    fn asked(&self) -> Vec<String> {
        lock(&self.launcher.asked).clone()
    }

    async fn events(self) -> Vec<String> {
        drop(self.stop);
        let events = self.events.await.unwrap();
        events.iter().flat_map(|event| vec![event.to_string().replace("proxy: ", ""); event.count as usize]).collect()
    }
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(10), work).await.expect("it hung")
}

struct Peer(TcpStream);

impl Peer {
    async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
    }

    async fn until(&mut self, end: &str) -> String {
        let mut text = String::new();
        while !text.ends_with(end) {
            text.push(soon(self.0.read_u8()).await.unwrap_or_else(|error| panic!("{error} after {text:?}")).into());
        }
        text
    }

    async fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        _ = soon(self.0.read_to_end(&mut bytes)).await;
        bytes
    }

    async fn refusal(&mut self) -> String {
        let head = self.until("\r\n\r\n").await;
        assert!(head.starts_with("HTTP/1.1 403"), "{head}");
        self.until("\n").await
    }
}

/// A ClientHello in records of at most `size` bytes.
pub(super) fn greeting(names: &[&str], size: usize) -> Vec<u8> {
    let vector = |width: usize, bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes()[4 - width..], bytes].concat();
    let list: Vec<u8> = names.iter().flat_map(|name| [vec![0], vector(2, name.as_bytes())].concat()).collect();
    let extensions = [&[0, 23, 0, 0, 0, 0][..], &vector(2, &vector(2, &list))].concat();
    let hello = [&[3; 34][..], &[0, 0, 2, 0x13, 1, 1, 0], &vector(2, &extensions)].concat();
    let message = [vec![1], vector(3, &hello)].concat();
    message.chunks(size).flat_map(|part| [vec![22, 3, 1], vector(2, part)].concat()).collect()
}

#[tokio::test]
async fn a_request_goes_to_the_checked_address_with_the_checked_host() {
    let rig = Rig::new(&["other.test", "site.test"], None).await;
    let headers = "Host: other.test\r\nProxy-Authorization: x\r\nConnection: X-Hop\r\nX-Hop: 1\r\nUpgrade: h2c\r\n\
                   X-Kept: 1\r\nContent-Length: 4";
    let mut client = rig.send(&format!("POST HTTP://SITE.test./a?secret HTTP/1.1\r\n{headers}\r\n\r\nbody")).await;
    let mut server = rig.accept().await;
    let request = server.until("body").await;
    let mut lines: Vec<_> = request.lines().collect();
    lines.sort_unstable();
    assert_eq!(
        lines.join("|"),
        "|Connection: close|Content-Length: 4|Host: site.test|POST /a?secret HTTP/1.1|X-Kept: 1|body"
    );
    server.write(OK).await;
    assert_eq!(client.until("ok").await, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
    assert_eq!(rig.asked(), ["site.test", "192.0.2.1:80"]);
    assert_eq!(rig.events().await, ["network.allow[1] allowed site.test:80"]);
}

#[tokio::test]
async fn a_body_goes_on_with_one_kind_of_framing() {
    let rig = Rig::new(&["site.test"], None).await;
    let framing = "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    let _client = rig.send(&format!("GET http://site.test?q HTTP/1.1\r\n{framing}")).await;
    let request = rig.accept().await.until("hi\r\n0\r\n\r\n").await;
    assert!(request.starts_with("GET /?q ") && !request.to_lowercase().contains("content-length"), "{request}");
}

#[tokio::test]
async fn a_redirect_is_handed_back_and_the_next_request_is_checked_anew() {
    let rig = Rig::new(&["site.test"], None).await;
    let mut client = rig.send("GET http://site.test/ HTTP/1.1\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n").await;
    let mut server = rig.accept().await;
    server.until("\r\n\r\n").await;
    server.write("HTTP/1.1 302 Found\r\nLocation: http://other.test/\r\nContent-Length: 0\r\n\r\n").await;
    assert!(client.until("\r\n\r\n").await.starts_with("HTTP/1.1 302"));
    assert_eq!(client.refusal().await, "sandrill: proxy: network.allow refused other.test:80\n");
    assert_eq!(server.rest().await, b"");
    assert_eq!(rig.asked(), ["site.test", "192.0.2.1:80"]);
}

#[tokio::test]
async fn what_is_not_allowed_is_neither_looked_up_nor_dialled() {
    let rig = Rig::new(&["site.test"], None).await;
    let lines = [
        "CONNECT other.test:443",
        "CONNECT site.test:22",
        "CONNECT site.test",
        "CONNECT 192.0.2.1:443",
        "CONNECT [::ffff:192.0.2.1]:443",
        "GET http://0xc0000201/secret",
        "GET http://site.test:secret@other.test/",
        "GET http://site.test.other.test/?secret",
        "GET http://site.test:65616/",
        "GET https://site.test/",
        "GET /secret",
    ];
    for line in lines {
        rig.send(&format!("{line} HTTP/1.1\r\nHost: site.test\r\n\r\n")).await.refusal().await;
    }
    let escaped = rig.send("GET http://%73ite.test/ HTTP/1.1\r\n\r\n").await.until("\r\n").await;
    assert!(escaped.starts_with("HTTP/1.1 40"), "{escaped}");
    assert!(rig.asked().is_empty());
    let events = rig.events().await;
    assert_eq!(events.len(), lines.len() + 1);
    assert!(events.iter().all(|event| event.contains("refused") && !event.contains("secret")), "{events:?}");
}

#[tokio::test]
async fn only_the_public_addresses_of_a_name_are_dialled() {
    let rig = Rig::new(&["*.test"], None).await;
    assert!(rig.send("CONNECT inner.test:443 HTTP/1.1\r\n\r\n").await.refusal().await.contains("internal address"));
    rig.tunnel("mixed.test:443").await;
    assert!(rig.send("CONNECT none.test:443 HTTP/1.1\r\n\r\n").await.until("\r\n").await.contains("502"));
    assert_eq!(rig.asked(), ["inner.test", "mixed.test", "192.0.2.2:443", "none.test"]);
}

#[tokio::test]
async fn a_server_may_speak_first_and_answer_after_the_client_has_finished() {
    let rig = Rig::new(&["site.test:25"], None).await;
    let (mut client, mut server) = rig.tunnel("site.test:25").await;
    server.write("220\n").await;
    client.until("220\n").await;
    client.write("QUIT\n").await;
    client.0.shutdown().await.unwrap();
    assert_eq!(server.rest().await, b"QUIT\n");
    server.write("221\n").await;
    client.until("221\n").await;
}

#[tokio::test]
async fn a_greeting_for_another_server_never_leaves() {
    let rig = Rig::new(&["site.test"], None).await;
    let after_alert = [vec![21, 3, 3, 0, 2, 1, 0], greeting(&["other.test"], 999)].concat();
    for (bytes, is_allowed) in [
        (greeting(&["Site.test"], 7), true),
        (greeting(&[], 999), true),
        (greeting(&["other.test"], 1), false),
        (greeting(&["site.test", "second.test"], 999), false),
        (after_alert, false),
    ] {
        let (mut client, mut server) = rig.tunnel("site.test:443").await;
        client.write(&bytes).await;
        drop(client);
        assert_eq!(server.rest().await, if is_allowed { bytes } else { Vec::new() });
    }
    assert!(rig.events().await.contains(&"network.allow (TLS server name) refused other.test:443".into()));
}

#[test]
fn no_part_of_a_greeting_passes_for_something_else() {
    for size in [1, 5, 999] {
        let bytes = greeting(&["site.test"], size);
        (0..bytes.len()).for_each(|length| assert_eq!(hello::read(&bytes[..length]), Opening::Partial));
        assert_eq!(hello::read(&bytes), Opening::Hello(vec!["site.test".into()]));
    }
    assert_eq!(hello::read(&greeting(&[&"a".repeat(65_000)], 300)[..64 << 10]), Opening::Malformed);
}

#[tokio::test]
async fn the_budget_spans_both_directions_of_all_connections() {
    let rig = Rig::new(&["192.0.2.1"], Some(1000)).await;
    let (mut first, mut first_server) = rig.tunnel("192.0.2.1:80").await;
    first.write(format!("{:599}\n", "")).await;
    first_server.until("\n").await;
    let (mut second, mut second_server) = rig.tunnel("192.0.2.1:443").await;
    second_server.write([0; 5000]).await;
    assert_eq!(second.rest().await.len(), 400);
    first.write("more").await;
    assert_eq!(first_server.rest().await, b"");
    rig.send("GET http://192.0.2.1/ HTTP/1.1\r\n\r\n").await.refusal().await;
    let expected = ["cut 192.0.2.1:443", "cut 192.0.2.1:80", "refused 192.0.2.1:80"];
    assert_eq!(rig.events().await[2..], expected.map(|what| format!("limits.network_bytes {what}")));
}

#[tokio::test]
async fn long_headers_are_refused() {
    let rig = Rig::new(&["site.test"], None).await;
    let mut client = rig.send(&format!("GET http://site.test/ HTTP/1.1\r\nX: {:MAX_HEAD$}\r\n\r\n", 1)).await;
    assert!(client.until("\r\n").await.contains("431"));
    assert!(rig.asked().is_empty());
}

#[tokio::test]
async fn a_connection_past_the_bound_waits_for_its_turn() {
    let rig = Rig::new(&["site.test"], None).await;
    let (request, mut held) = ("GET http://other.test/ HTTP/1.1\r\n\r\n", Vec::new());
    for _ in 0..MAX_CONNECTIONS {
        let mut client = rig.send(request).await;
        client.refusal().await;
        held.push(client);
    }
    let mut late = rig.send(request).await;
    assert!(tokio::time::timeout(Duration::from_millis(100), late.0.read_u8()).await.is_err());
    held.pop();
    late.refusal().await;
}

#[tokio::test]
async fn stopping_closes_every_connection() {
    let rig = Rig::new(&["site.test"], None).await;
    let (_client, mut tunnelled) = rig.tunnel("site.test:443").await;
    let _waiting = rig.send("GET http://site.test/ HTTP/1.1\r\n\r\n").await;
    let mut forwarded = rig.accept().await;
    let launcher = rig.launcher.clone();
    rig.events().await;
    assert_eq!(Arc::strong_count(&launcher), 1);
    tunnelled.rest().await;
    forwarded.rest().await;
}

#[test]
fn loopback_stays_the_calls_own_unless_it_is_listed() {
    let no_proxy = |allow| environment(&network(allow)).into_iter().find(|(name, _)| name == "NO_PROXY").unwrap().1;
    assert_eq!(no_proxy(&["site.test"]), "localhost,127.0.0.1,::1");
    assert_eq!(no_proxy(&["localhost:8080"]), "127.0.0.1,::1");
}
