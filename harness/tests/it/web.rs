//! A web server on loopback for calls to be recorded against. It echoes what it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

/// It speaks TLS to those who start with it. Dropping it closes its port.
pub struct Web {
    pub port: u16,
    pub certificate: String,
    /// The head of each request.
    pub heard: Arc<Mutex<Vec<String>>>,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Web {
    /// `page` is what it serves at `/`.
    pub fn start(page: &'static str) -> Self {
        let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let config = Arc::new(
            config.unwrap().with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key).unwrap(),
        );
        let (listener, heard, is_stopped) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default(), Arc::<AtomicBool>::default());
        let (port, log, stop) = (listener.local_addr().unwrap().port(), Arc::clone(&heard), is_stopped.clone());
        let thread = std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stop.load(SeqCst)) {
                let (config, log) = (config.clone(), Arc::clone(&log));
                std::thread::spawn(move || {
                    let mut first = [0];
                    match stream.peek(&mut first).map(|_| first[0]) {
                        Ok(0x16) => {
                            answer(StreamOwned::new(ServerConnection::new(config).unwrap(), stream), page, &log)
                        }
                        _ => answer(stream, page, &log),
                    }
                });
            }
        });
        Self { port, certificate: own.cert.pem(), heard, is_stopped, thread: Some(thread) }
    }
}

fn answer(stream: impl Read + Write, page: &str, heard: &Mutex<Vec<String>>) -> Option<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|read| *read > 0)?;
    }
    let header = |name: &str| head.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("").to_owned();
    let mut sent = vec![0; header("Content-Length: ").parse().unwrap_or(0)];
    stream.read_exact(&mut sent).ok()?;
    let (path, sent) = (head.split(' ').nth(1)?, String::from_utf8_lossy(&sent));
    let body = if path == "/" { page.into() } else { format!("{path} [{sent}] [{}]\n", header("Authorization: ")) };
    heard.lock().unwrap().push(head.clone());
    let headers = "Content-Type: text/html\r\nSet-Cookie: sid=served-secret-77; Path=/\r\nConnection: close";
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok()?;
    stream.get_mut().flush().ok()
}

impl Drop for Web {
    fn drop(&mut self) {
        self.is_stopped.store(true, SeqCst);
        drop(TcpStream::connect(("127.0.0.1", self.port)));
        self.thread.take().unwrap().join().unwrap();
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, and the provider that has takes minutes to build"
)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}
