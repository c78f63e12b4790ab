//! Version 1 of the driver protocol, as docs/services.md gives it: one JSON object on a line, and one line in answer.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandrill_api::{Ability, Error, Launcher};
use sandrill_config::{Span, printable};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::Instant;

use crate::service::child::{Child, Invocation, Tail};
use crate::service::folder::PATIENCE;

const VERSION: u64 = 1;
const MAX_LINE: usize = 256 << 20;
/// How long after its start a sandbox is to expire.
const LIFETIME: Duration = Duration::from_secs(600);
/// A driver gets this much longer than a command does, to say that it ran out of time.
const GRACE: Duration = Duration::from_secs(10);

/// The first line of a driver.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Hello {
    protocol: u64,
    pub name: String,
    pub version: String,
    pub lacks: BTreeSet<Ability>,
    pub expires: bool,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Ran {
    /// Negative for a signal.
    pub status: i32,
    #[serde(deserialize_with = "decoded")]
    pub stdout: Vec<u8>,
    #[serde(default, deserialize_with = "decoded")]
    pub stderr: Vec<u8>,
}

fn decoded<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(from)?).map_err(|_| serde::de::Error::custom("bytes are not in base64"))
}

/// A driver's answer, or the error that it gave.
pub(super) type Answer<T> = Result<T, String>;

/// The error says why the line is no answer at all.
pub(crate) fn read_answer<T: DeserializeOwned>(line: &[u8]) -> Result<Answer<T>, String> {
    let nonsense = |why: &dyn std::fmt::Display| {
        let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
        printable(&format!(
            "answered `{}`, which is not the protocol ({:.200}; other output belongs on standard error)",
            start.trim(),
            why.to_string()
        ))
    };
    let fields: Map<String, Value> = serde_json::from_slice(line).map_err(|error| nonsense(&error))?;
    match fields.get("error").filter(|error| !error.is_null()) {
        Some(error) => {
            Ok(Err(printable(&format!("{:.600}", error.as_str().map_or_else(|| error.to_string(), String::from)))))
        }
        None => T::deserialize(Value::Object(fields)).map(Ok).map_err(|error| nonsense(&error)),
    }
}

/// One process of a driver. It holds at most one sandbox at a time.
pub(super) struct Connection {
    child: Child,
    to: Sender,
    from: BufReader<Receiver>,
    /// What is left to write of a request, and what has been read of an answer. Both outlast a cancelled request.
    unsent: Vec<u8>,
    line: Vec<u8>,
    /// When the answer that it owes is due.
    due: Option<Instant>,
    /// What it did that leaves its answers out of step.
    fault: Option<String>,
    pub hello: Hello,
}

impl Connection {
    pub async fn open(how: &Invocation, launcher: &dyn Launcher, tail: &Tail) -> Result<Self, Error> {
        let (child, to, from) = Child::talking("the driver", how, launcher, tail.clone()).await?;
        let (from, due, hello) = (BufReader::new(from), Some(Instant::now() + PATIENCE / 2), Hello::default());
        let mut connection = Self { child, to, from, unsent: Vec::new(), line: Vec::new(), due, fault: None, hello };
        connection.hello =
            connection.answer().await?.map_err(|why| Error::Service(format!("the driver failed: {why}")))?;
        match connection.hello.protocol {
            VERSION => Ok(connection),
            0 => Err(Error::Service(format!("the driver's first line does not give `\"protocol\": {VERSION}`"))),
            other => {
                Err(Error::Service(format!("the driver speaks protocol {other}, and this sandrill speaks {VERSION}")))
            }
        }
    }

    /// Safe to cancel.
    async fn answer<T: DeserializeOwned>(&mut self) -> Result<Answer<T>, Error> {
        let due = self.due.unwrap_or_else(Instant::now);
        let exchange = async {
            while !self.unsent.is_empty() {
                let written = self.to.write(&self.unsent).await?;
                self.unsent.drain(..written);
            }
            let room = MAX_LINE.saturating_sub(self.line.len()) as u64;
            (&mut self.from).take(room).read_until(b'\n', &mut self.line).await
        };
        let what = match tokio::time::timeout_at(due, exchange).await {
            Err(_) => "gave no answer in time".into(),
            Ok(Ok(_)) if self.line.ends_with(b"\n") => {
                self.due = None;
                let answer = read_answer(&std::mem::take(&mut self.line));
                let told = |what| format!("the driver {what}, and {}", self.child.tail.last_words());
                return answer.map_err(told).map_err(|fault| Error::Service(self.fault.insert(fault).clone()));
            }
            Ok(_) if self.line.len() >= MAX_LINE => format!("answered with more than {} MiB", MAX_LINE >> 20),
            Ok(_) => "closed its output".into(),
        };
        // The fault is set at once, in case the wait for its details is cancelled.
        (self.due, self.fault) = (None, Some(format!("the driver {what}")));
        Err(Error::Service(self.fault.insert(self.child.fault(&what).await).clone()))
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: Value, patience: Duration) -> Result<Answer<T>, Error> {
        if self.due.is_some() {
            _ = self.answer::<IgnoredAny>().await?;
        }
        if let Some(fault) = &self.fault {
            return Err(Error::Service(fault.clone()));
        }
        (self.unsent, self.due) = (format!("{request}\n").into_bytes(), Some(Instant::now() + patience));
        self.answer().await
    }

    async fn require<T: DeserializeOwned>(&mut self, request: Value, patience: Duration) -> Result<T, Error> {
        let op = request["op"].as_str().unwrap_or_default().to_owned();
        self.ask(request, patience).await?.map_err(|why| Error::Service(format!("the driver failed at `{op}`: {why}")))
    }

    /// Returns the sandbox's id.
    pub async fn start(&mut self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Started {
            id: String,
        }
        let started: Started =
            self.require(json!({ "op": "start", "seconds": LIFETIME.as_secs() }), 2 * PATIENCE).await?;
        Ok(started.id)
    }

    pub async fn put(&mut self, path: &str, data: &[u8]) -> Result<(), Error> {
        let request = json!({ "op": "put", "path": path, "data": BASE64_STANDARD.encode(data) });
        self.require::<IgnoredAny>(request, PATIENCE).await.map(drop)
    }

    pub async fn exec(&mut self, argv: &[&str], stdin: &[u8], patience: Duration) -> Result<Ran, Error> {
        let (stdin, timeout) = (BASE64_STANDARD.encode(stdin), patience.as_secs());
        let request = json!({ "op": "exec", "argv": argv, "stdin": stdin, "timeout": timeout });
        self.require(request, patience + GRACE).await
    }

    pub async fn get(&mut self, path: &str) -> Result<Vec<u8>, Error> {
        #[derive(Deserialize)]
        struct Got {
            #[serde(deserialize_with = "decoded")]
            data: Vec<u8>,
        }
        self.require(json!({ "op": "get", "path": path }), PATIENCE).await.map(|got: Got| got.data)
    }

    pub async fn stop(&mut self, id: &str) -> Result<(), Error> {
        self.require::<IgnoredAny>(json!({ "op": "stop", "id": id }), PATIENCE).await.map(drop)
    }

    pub fn is_sound(&self) -> bool {
        self.fault.is_none()
    }

    /// Ends its input, at which a driver stops its sandbox and ends.
    pub async fn close(self) -> Result<(), Error> {
        let Self { mut child, to, .. } = self;
        drop(to);
        let late = || Error::Service(format!("the driver did not end within {} of the end of its input", Span(GRACE)));
        child.ending(GRACE).await.map(drop).ok_or_else(late)
    }
}
