//! Starts `sandrill serve` and talks to it, line by line. It also stands in for a collector.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::processes::eventually;
use crate::support::Site;

/// A tool that runs a script. What follows may add keys to it.
pub const SHELL: &str = "\
tools:
  shell:
    arguments: { properties: { script: { type: string } }, required: [script] }
    command: [sh, -c, '{script}']
";

/// Dropping it kills it.
pub struct Server<'a> {
    site: &'a Site,
    pub child: Child,
    stderr: PathBuf,
}

impl<'a> Server<'a> {
    /// It listens at `tools.sock`, and writes `events.jsonl`.
    pub fn start(site: &'a Site, flags: &str) -> Self {
        let command = site.command(&format!("serve --socket tools.sock --events events.jsonl {flags}"));
        Self::spawn(site, command, "said").saying("serving")
    }

    /// Its standard error goes to the file `name`.
    pub fn spawn(site: &'a Site, mut command: Command, name: &str) -> Self {
        let stderr = site.path(name);
        let child = command.stdout(Stdio::null()).stderr(File::create(&stderr).unwrap()).spawn().unwrap();
        Self { site, child, stderr }
    }

    /// Waits until it has said this.
    pub fn saying(mut self, text: &str) -> Self {
        eventually(text, || {
            let (has_ended, said) = (self.child.try_wait().unwrap().is_some(), self.said());
            assert!(!has_ended || said.contains(text), "{said}");
            said.contains(text).then_some(())
        });
        self
    }

    pub fn said(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub fn connect(&self) -> Peer {
        let to = UnixStream::connect(self.site.path("tools.sock")).unwrap();
        to.set_read_timeout(Some(std::time::Duration::from_secs(240))).unwrap();
        let mut peer = Peer { from: BufReader::new(to.try_clone().unwrap()), to, sent: 0, early: HashMap::new() };
        let client = json!({ "name": "test", "version": "1" });
        let id = peer
            .ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }));
        peer.result(id);
        peer.tell(json!({ "method": "notifications/initialized" }));
        peer
    }

    /// With `--metrics 0`.
    pub fn metrics_address(&self) -> String {
        self.said().split_once("http://").unwrap().1.split('/').next().unwrap().into()
    }

    pub fn metrics(&self) -> String {
        get(&self.metrics_address(), "/metrics").unwrap()
    }

    #[track_caller]
    pub fn expect_metric(&self, line: &str) {
        let metrics = self.metrics();
        assert!(metrics.contains(&format!("\nsandrill_serve_{line}\n")), "no {line} in {metrics}");
    }

    /// Another program, which is killed in the same way.
    pub fn beside(&self, child: Child) -> Self {
        Self { site: self.site, child, stderr: self.stderr.clone() }
    }

    /// As systemd would.
    pub fn stop(mut self) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success(), "{}", self.said());
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Peer {
    from: BufReader<UnixStream>,
    pub to: UnixStream,
    sent: u64,
    early: HashMap<u64, Value>,
}

impl Peer {
    pub fn tell(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.to.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn ask(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        self.tell(json!({ "id": self.sent, "method": method, "params": params }));
        self.sent
    }

    pub fn next(&mut self) -> Value {
        let mut line = String::new();
        assert_ne!(self.from.read_line(&mut line).unwrap(), 0, "the server hung up");
        serde_json::from_str(&line).unwrap()
    }

    /// The whole response. Notifications are passed over.
    pub fn response(&mut self, id: u64) -> Value {
        while !self.early.contains_key(&id) {
            let message = self.next();
            self.early.extend(message["id"].as_u64().map(|id| (id, message)));
        }
        self.early.remove(&id).unwrap()
    }

    pub fn result(&mut self, id: u64) -> Value {
        self.response(id)["result"].take()
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn reply(&mut self, id: u64) -> Value {
        self.result(id)["structuredContent"].clone()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.reply(id)
    }

    pub fn shell(&mut self, script: &str) -> Value {
        self.call("shell", json!({ "script": script }))
    }
}

/// Fails unless `value` has each of these fields.
#[track_caller]
pub fn expect(value: &Value, fields: Value) {
    for (key, wanted) in fields.as_object().unwrap() {
        assert_eq!(&value[key], wanted, "`{key}` of {:.3000}", value.to_string());
    }
}

/// The whole lines of a file of JSON lines.
pub fn lines(site: &Site, name: &str) -> Vec<Value> {
    let text = fs::read_to_string(site.path(name)).unwrap_or_default();
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn get(address: &str, path: &str) -> Option<String> {
    let (mut stream, mut answer) = (std::net::TcpStream::connect(address).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok()?;
    Some(answer.split_once("\r\n\r\n")?.1.into())
}

/// It answers its first request with 503, as a collector that is starting does.
pub struct Collector {
    pub url: String,
    bodies: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Collector {
    pub fn start() -> Self {
        Self::answering(|number, _| (if number > 0 { 200 } else { 503 }, ""))
    }

    /// `answer` gives the status and the body, from a request's number and its first line.
    pub fn answering(answer: fn(usize, &str) -> (u16, &'static str)) -> Self {
        let (listener, bodies) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (url, kept) = (format!("http://{}", listener.local_addr().unwrap()), bodies.clone());
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                let mut stream = BufReader::new(stream);
                let head: Vec<String> =
                    stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                if stream.read_exact(&mut body).is_ok() && !head.is_empty() {
                    let (status, text) = answer(number, &head[0]);
                    kept.lock().unwrap().extend((status == 200).then_some(body));
                    _ = write!(stream.get_mut(), "HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n{text}", text.len());
                }
            }
        });
        Self { url, bodies }
    }

    /// A line for each request.
    pub fn text(&self) -> String {
        String::from_utf8(self.bodies.lock().unwrap().join(&b'\n')).unwrap()
    }

    /// The log records and the spans.
    pub fn items(&self) -> [Vec<Value>; 2] {
        let mut bodies: Vec<Value> = self.text().lines().map(|body| serde_json::from_str(body).unwrap()).collect();
        ["/resourceLogs/0/scopeLogs/0/logRecords", "/resourceSpans/0/scopeSpans/0/spans"].map(|path| {
            bodies
                .iter_mut()
                .flat_map(|body| Some(std::mem::take(body.pointer_mut(path)?.as_array_mut()?)))
                .flatten()
                .collect()
        })
    }
}
