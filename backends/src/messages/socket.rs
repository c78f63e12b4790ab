//! The socket's side of the service. A connection carries one request and one answer, each a line of JSON.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use sandrill_api::messages::Message;
use sandrill_api::{Event, EventKind, Layer};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::service::{Envelope, MAX_BODY, MessageService, Refusal, Rule};
use crate::event_queue::EventQueue;
use crate::services::{Client, Service};

/// A byte of the body may take six in a request.
pub(super) const MAX_REQUEST: usize = 6 * MAX_BODY + 1024;
/// For a client to write its request, and again to read the answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// In an event, in place of a name that the call chose.
const UNKNOWN: &str = "a message for no declared channel";

/// Wakes all who wait, and each looks in its own mailbox.
static POSTED: Notify = Notify::const_new();

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Request {
    Pen { channel: String },
    Send(Envelope),
    Receive { channel: String, wait_ms: u32 },
}

impl MessageService {
    fn event(&self, kind: EventKind, rule: &str, channel: &str) -> Event {
        let subject = if self.knows(channel) { format!("a message on {channel}") } else { UNKNOWN.into() };
        Event::new(kind, Layer::Messages, rule, subject)
    }

    /// A message leaves its mailbox only while the client is still there.
    async fn wait_for(
        &self,
        channel: &str,
        wait: Duration,
        client: &mut impl Client,
        queue: &EventQueue,
    ) -> Result<Option<Message>, Refusal> {
        let mut deadline = std::pin::pin!(tokio::time::sleep(wait));
        loop {
            tokio::task::coop::consume_budget().await;
            let posted = POSTED.notified();
            match self.receive(channel) {
                Ok(None) => tokio::select! {
                    biased;
                    _ = client.read_u8() => return Ok(None),
                    () = &mut deadline => return Ok(None),
                    () = posted => {}
                },
                Err(Refusal { rule: rule @ Rule::Schema, .. }) => {
                    queue.add(self.event(EventKind::Refused, rule.name(), channel));
                }
                outcome => return outcome,
            }
        }
    }

    /// The error has the channel that was named.
    async fn answer(
        &self,
        line: &[u8],
        client: &mut impl Client,
        queue: &EventQueue,
    ) -> Result<Value, (String, Refusal)> {
        if line.len() > MAX_REQUEST {
            return Err((String::new(), Rule::Size.because(format!("the body is longer than {MAX_BODY} bytes"))));
        }
        let unreadable = |error| (String::new(), Rule::Schema.because(format!("this is no request: {error}")));
        let note = |rule, channel: &str| queue.add(self.event(EventKind::Allowed, rule, channel));
        match serde_json::from_slice(line).map_err(unreadable)? {
            Request::Pen { channel } => self.pen(&channel).map(|pen| json!(pen)).map_err(|refusal| (channel, refusal)),
            Request::Send(envelope) => {
                let channel = envelope.channel.clone();
                self.send(envelope).map_err(|refusal| (channel.clone(), refusal))?;
                note("messages.send", &channel);
                POSTED.notify_waiters();
                Ok(json!({}))
            }
            Request::Receive { channel, wait_ms } => {
                let message = self.wait_for(&channel, Duration::from_millis(wait_ms.into()), client, queue).await;
                let message = message.map_err(|refusal| (channel.clone(), refusal))?;
                message.iter().for_each(|_| note("messages.receive", &channel));
                Ok(json!({ "message": message }))
            }
        }
    }
}

#[async_trait]
impl Service for MessageService {
    fn socket(&self) -> &Path {
        Path::new(super::SOCKET)
    }

    async fn serve(&self, mut client: Box<dyn Client>, queue: &EventQueue) {
        let (mut line, mut reader) = (Vec::new(), BufReader::new((&mut client).take(MAX_REQUEST as u64 + 1)));
        let Ok(Ok(1..)) = timeout(PATIENCE, reader.read_until(b'\n', &mut line)).await else { return };
        let answer = self.answer(&line, &mut client, queue).await.unwrap_or_else(|(channel, Refusal { rule, why })| {
            queue.add(self.event(EventKind::Refused, rule.name(), &channel));
            json!({ "refused": rule.name(), "why": format!("{why:.500}") })
        });
        _ = timeout(PATIENCE, client.write_all(format!("{answer}\n").as_bytes())).await;
    }
}
