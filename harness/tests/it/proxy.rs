//! The egress proxy under `sandrill run`, against servers that each test starts on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Ran, Site, has, has_guests};

/// Gives every request the same answer.
struct Server {
    port: u16,
    connections: Arc<AtomicUsize>,
}

impl Server {
    fn new(status: &str, body: &str) -> Self {
        let answer = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let connections = server.connections.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take(16) {
                connections.fetch_add(1, Ordering::SeqCst);
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                _ = stream.write_all(answer.as_bytes());
            }
        });
        server
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

fn run(allow: &str, arguments: &str) -> Ran {
    let site = Site::new();
    site.write("p.yaml", format!("network: {{ allow: '{allow}' }}\nlimits: {{ wall_time: 30s, network_bytes: 1M }}"));
    site.run(&format!("run --policy p.yaml {arguments}"))
}

/// With the proxy's events alone.
fn run_json(allow: &str, command: &str) -> Value {
    let ran = run(allow, &format!("--json -- {command}"));
    let mut reply: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    reply["events"].as_array_mut().unwrap().retain(|event| event["layer"] == "proxy");
    reply
}

fn event(kind: &str, rule: &str, server: &Server, count: u64) -> Value {
    json!({ "kind": kind, "layer": "proxy", "rule": rule, "subject": server.address(), "count": count })
}

#[test]
fn an_allowed_server_is_reached_plainly_and_through_a_tunnel() {
    if !has("curl") {
        return;
    }
    let server = Server::new("200 OK", "hello");
    let at = server.address();
    let reply = run_json(&at, &format!("sh -c 'curl -sS {at}/a?b && curl -sS --proxytunnel {at}'"));
    assert_eq!(reply["stdout"], "hellohello", "{reply}");
    assert_eq!(reply["events"], json!([event("allowed", "network.allow[0]", &server, 2)]));
}

#[test]
fn python_reaches_an_allowed_server_and_no_event_is_printed() {
    if !has("python3") {
        return;
    }
    let server = Server::new("200 OK", "hello");
    let script = "import http.client, os, sys, urllib.request
print(urllib.request.urlopen('http://' + sys.argv[1]).read().decode())
tunnel = http.client.HTTPConnection(os.environ['HTTPS_PROXY'].removeprefix('http://'))
tunnel.set_tunnel(sys.argv[1])
tunnel.request('GET', '/')
print(tunnel.getresponse().read().decode())";
    let ran = run(&server.address(), &format!("-- /usr/bin/python3 -c \"{script}\" {}", server.address()));
    assert_eq!(ran.stdout, "hello\nhello\n", "{}", ran.stderr);
    assert!(!ran.stderr.contains("proxy"), "{}", ran.stderr);
}

#[test]
fn another_port_is_refused_whether_asked_for_or_redirected_to() {
    if !has("curl") {
        return;
    }
    let other = Server::new("200 OK", "secret");
    let allowed = Server::new(&format!("302 Found\r\nLocation: http://{}/", other.address()), "");
    let ran = run(&allowed.address(), &format!("-- curl -sSL {} {}", other.address(), allowed.address()));
    let line = format!("sandrill: proxy: network.allow refused {}\n", other.address());
    assert_eq!(ran.stdout, line.repeat(2), "{}", ran.stderr);
    assert_eq!(ran.stderr.matches(&line).count(), 1, "{}", ran.stderr);
    assert_eq!((allowed.connections(), other.connections()), (1, 0));
}

#[test]
fn a_direct_connection_reaches_nothing_and_there_is_no_resolver() {
    if !has("curl") {
        return;
    }
    let server = Server::new("200 OK", "hello");
    let command = format!("-- sh -c 'test ! -e /etc/resolv.conf && curl -sS --noproxy \"*\" {}'", server.address());
    let ran = run(&server.address(), &command);
    assert_eq!((ran.status, server.connections()), (7, 0), "{}", ran.stderr);
}

#[test]
fn a_real_tls_client_is_held_to_the_allowed_name() {
    if !has("curl") {
        return;
    }
    let server = Server::new("200 OK", "hello");
    let reply =
        run_json(&server.address(), &format!("curl -sk --connect-to ::{} https://other.test", server.address()));
    assert_eq!(reply["events"][1]["rule"], "network.allow (TLS server name)", "{reply}");
    assert_eq!(reply["events"][1]["subject"], format!("other.test:{}", server.port));
}

#[test]
fn the_budget_cuts_a_download_and_refuses_the_next() {
    if !has("curl") {
        return;
    }
    let server = Server::new("200 OK", &"x".repeat(2 << 20));
    let at = server.address();
    let reply = run_json(&at, &format!("sh -c 'curl -s {at} | wc -c; curl -s {at}'"));
    let (count, refusal) = reply["stdout"].as_str().unwrap().split_once('\n').unwrap();
    assert!((512 << 10..=1 << 20).contains(&count.parse::<u32>().unwrap()), "{reply}");
    assert_eq!(refusal, format!("sandrill: proxy: limits.network_bytes refused {at}\n"));
    assert_eq!(reply["events"][1], event("cut", "limits.network_bytes", &server, 1));
    assert_eq!(server.connections(), 1);
}

#[test]
fn a_tier_without_the_proxy_says_so() {
    let ran = run("site.test", "--tier seccomp -- true");
    assert!(ran.stderr.contains("`network.allow` is not enforced"), "{}", ran.stderr);
}

#[test]
fn a_guest_is_held_to_the_allowlist_and_the_budget() {
    if !has_guests() {
        return;
    }
    let (allowed, other) = (Server::new("200 OK", &"x".repeat(300_000)), Server::new("200 OK", "secret"));
    let (at, elsewhere) = (allowed.address(), other.address());
    let script = format!(
        "curl -s {at} | wc -c; curl -s --proxytunnel {at} | wc -c; curl -s {elsewhere}; curl -s --noproxy \"*\" {at}; \
         echo $?; curl -s {at} {at} {at} >/dev/null"
    );
    let ran = run(&at, &format!("--tier qemu -- sh -c '{script}'"));
    let refusal = format!("sandrill: proxy: network.allow refused {elsewhere}");
    assert_eq!(ran.stdout, format!("300000\n300000\n{refusal}\n7\n"), "{}", ran.stderr);
    assert!(ran.stderr.contains(&format!("limits.network_bytes cut {at}")), "{}", ran.stderr);
    assert_eq!((allowed.connections(), other.connections()), (4, 0));
}
