//! Messages between sandboxes. They go through the host, signed, numbered and checked against a schema.
//!
//! A sandbox gets `client.py` and a socket. `socket` serves that socket, `service` decides on each message, and what is
//! accepted waits in the launcher's mailboxes.

mod json;
mod service;
mod socket;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use sandrill_api::messages::{Channel, Check, Mailboxes, Messaging};
use sandrill_api::{Error, Profile};
use sandrill_config::Diagnostic;
use sandrill_policy::Policy;

use self::service::MessageService;
use crate::services::{self, Dispatcher, Service};
use crate::shape::Checker;

pub const SOCKET: &str = "/.sandrill/messages.sock";
/// Its path in a sandbox, and its text.
pub const CLIENT: (&str, &str) = ("/.sandrill/messages.py", include_str!("client.py"));

/// A channel, with its schema compiled.
struct CompiledChannel {
    send: bool,
    receive: bool,
    checker: Checker,
}

type Channels = BTreeMap<String, Arc<CompiledChannel>>;

fn compile(channels: &BTreeMap<String, Channel>) -> Result<Channels, Error> {
    let line = |(name, channel): (&String, &Channel)| {
        let checker = serde_json::from_str(&channel.schema).map_err(Diagnostic::of).and_then(Checker::new);
        let checker = checker.map_err(|why| Error::Start(format!("channel `{name}`: {why}")))?;
        Ok((name.clone(), Arc::new(CompiledChannel { send: channel.send, receive: channel.receive, checker })))
    };
    channels.iter().map(line).collect()
}

/// The message service of one tier.
#[derive(Clone)]
pub(crate) struct MessageConfig {
    messaging: Messaging,
    lines: Channels,
}

impl MessageConfig {
    fn new(messaging: Messaging) -> Result<Self, Error> {
        Ok(Self { lines: compile(&messaging.channels)?, messaging })
    }

    /// There is none if the policy leaves no place for its socket, which is an error if the tier has channels.
    pub fn of(policy: &Policy) -> Result<Option<Self>, Error> {
        match services::objection(policy) {
            None => Self::new(policy.messages.clone()).map(Some),
            Some(_) if policy.messages.channels.is_empty() => Ok(None),
            Some(why) => Err(Error::Start(format!("the policy leaves no place for messages: {why}"))),
        }
    }

    pub fn has_channels(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn describe(&self, profile: &mut Profile) {
        profile.carries_messages = true;
        if self.has_channels() {
            let names: Vec<&str> = self.lines.keys().map(String::as_str).collect();
            profile.mechanisms.insert("messages".into(), names.join(" "));
        }
    }

    fn service(&self, mailboxes: Arc<Mailboxes>) -> Result<MessageService, Error> {
        let lines = self.lines.clone().into_iter().chain(compile(&mailboxes.granted)?).collect();
        Ok(MessageService::new(&self.messaging, lines, mailboxes))
    }

    /// For one sandbox, with an identity of its own. One that would have no channel gets no service.
    pub fn open(&self, mailboxes: Arc<Mailboxes>) -> Result<Option<Arc<dyn Service>>, Error> {
        let is_wanted = self.has_channels() || !mailboxes.granted.is_empty();
        is_wanted.then(|| Ok(Arc::new(self.service(mailboxes)?) as _)).transpose()
    }
}

/// Serves a call that has no sandbox, on the launcher's own channels and with every check off: a drill's control.
pub async fn relay(listener: OwnedFd, mailboxes: Arc<Mailboxes>) -> io::Result<Infallible> {
    let unchecked = [Check::Signature, Check::Sequence, Check::Schema].into();
    let config = MessageConfig::new(Messaging { tier: "none".into(), unchecked, ..Messaging::default() });
    let mut dispatcher = Dispatcher::new(config.and_then(|config| config.open(mailboxes)).map_err(io::Error::other)?);
    dispatcher.listen(SOCKET.into(), listener)?;
    loop {
        dispatcher.next_event().await;
    }
}
