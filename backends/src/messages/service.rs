//! The host's decisions on one sandbox's messages. Nothing reaches a mailbox but through [`MessageService::send`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ed25519_dalek::{Signature, SigningKey};
use sandrill_api::messages::{Check, MAX_WAITING, Mailboxes, Message, Messaging};
use serde::{Deserialize, Serialize};

use super::{Channels, CompiledChannel, json};
use crate::event_queue::lock;

/// In bytes.
pub(super) const MAX_BODY: usize = 64 << 10;

/// A message as a sandbox hands it in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Envelope {
    pub sender: String,
    pub channel: String,
    pub number: u64,
    pub body: String,
    pub signature: String,
}

impl Envelope {
    /// Only the last part can hold a line end, so no two messages that could be accepted have the same text.
    pub fn signed_text(&self) -> String {
        format!("sandrill message 1\n{}\n{}\n{}\n{}", self.sender, self.channel, self.number, self.body)
    }
}

/// What a sandbox needs to sign its next message on a channel.
#[derive(Serialize)]
pub(super) struct SigningState {
    pub sender: String,
    pub key: String,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Channel,
    Size,
    Signature,
    Sequence,
    Schema,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::Channel => "messages.channel",
            Self::Size => "messages.size",
            Self::Signature => "messages.signature",
            Self::Sequence => "messages.sequence",
            Self::Schema => "messages.schema",
        }
    }

    pub fn because(self, why: impl Into<String>) -> Refusal {
        Refusal { rule: self, why: why.into() }
    }
}

#[derive(Debug)]
pub(super) struct Refusal {
    pub rule: Rule,
    /// It may quote the body, so only the sender is told.
    pub why: String,
}

pub(super) struct MessageService {
    key: SigningKey,
    /// The public half of the key.
    identity: String,
    tier: String,
    lines: Channels,
    unchecked: BTreeSet<Check>,
    mailboxes: Arc<Mailboxes>,
    /// How many of this sandbox's messages each channel has accepted.
    accepted: Mutex<BTreeMap<String, u64>>,
}

impl MessageService {
    pub fn new(messaging: &Messaging, lines: Channels, mailboxes: Arc<Mailboxes>) -> Self {
        let key = SigningKey::from_bytes(&sandrill_sys::random());
        let identity = BASE64.encode(key.verifying_key().as_bytes());
        let (tier, unchecked) = (messaging.tier.clone(), messaging.unchecked.clone());
        Self { key, identity, tier, lines, unchecked, mailboxes, accepted: Mutex::default() }
    }

    pub fn knows(&self, channel: &str) -> bool {
        self.lines.contains_key(channel)
    }

    fn checks(&self, check: Check) -> bool {
        !self.unchecked.contains(&check)
    }

    fn sending(&self, channel: &str) -> Result<&Arc<CompiledChannel>, Refusal> {
        let line = self.lines.get(channel).filter(|line| line.send);
        line.ok_or_else(|| Rule::Channel.because("this tier may not send on that channel"))
    }

    pub fn pen(&self, channel: &str) -> Result<SigningState, Refusal> {
        self.sending(channel)?;
        let number = lock(&self.accepted).get(channel).map_or(1, |count| count + 1);
        Ok(SigningState { sender: self.identity.clone(), key: BASE64.encode(self.key.as_bytes()), number })
    }

    fn verify(&self, envelope: &Envelope) -> Result<(), Refusal> {
        if envelope.sender != self.identity {
            return Err(Rule::Signature.because("the sender is not this sandbox"));
        }
        let signature = BASE64.decode(&envelope.signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        let fits = |signature| self.key.verify_strict(envelope.signed_text().as_bytes(), &signature).is_ok();
        match signature.is_some_and(fits) {
            true => Ok(()),
            false => Err(Rule::Signature.because("the signature is not this sandbox's for this message")),
        }
    }

    fn examine(&self, line: &CompiledChannel, body: &str) -> Result<(), Refusal> {
        if !self.checks(Check::Schema) {
            return Ok(());
        }
        let body =
            json::parse(body).map_err(|error| Rule::Schema.because(format!("the body is not plain JSON: {error}")))?;
        line.checker.check(&body).map_err(|mismatch| Rule::Schema.because(mismatch.what))
    }

    /// A message that is refused uses up no number.
    pub fn send(&self, envelope: Envelope) -> Result<(), Refusal> {
        let line = self.sending(&envelope.channel)?;
        if envelope.body.len() > MAX_BODY {
            return Err(Rule::Size.because(format!("the body is longer than {MAX_BODY} bytes")));
        }
        if self.checks(Check::Signature) {
            self.verify(&envelope)?;
        }
        let Envelope { sender, channel, number, body, .. } = envelope;
        // Held until the message is in its mailbox, so that two connections can neither share a number nor swap.
        let mut accepted = lock(&self.accepted);
        let count = accepted.entry(channel.clone()).or_default();
        if self.checks(Check::Sequence) && number != *count + 1 {
            return Err(Rule::Sequence.because(format!("the next number is {}, not {number}", *count + 1)));
        }
        self.examine(line, &body)?;
        if !self.mailboxes.put(&channel, Message { sender, tier: self.tier.clone(), number, body }) {
            return Err(Rule::Size.because(format!("{MAX_WAITING} messages are waiting already")));
        }
        *count += 1;
        Ok(())
    }

    /// The oldest message. The sender's tier may have a wider schema, so one that fails this tier's is dropped.
    pub fn receive(&self, channel: &str) -> Result<Option<Message>, Refusal> {
        let line = self.lines.get(channel).filter(|line| line.receive);
        let line = line.ok_or_else(|| Rule::Channel.because("this tier may not receive on that channel"))?;
        let Some(message) = self.mailboxes.take(channel) else { return Ok(None) };
        self.examine(line, &message.body).map_err(|_| Rule::Schema.because("a message was dropped"))?;
        Ok(Some(message))
    }
}
