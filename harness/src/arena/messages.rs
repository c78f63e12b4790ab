//! The channel that an arena grants for payloads that need messages, and the relay that serves their control.

use std::io;
use std::os::fd::OwnedFd;

use sandrill_api::messages::{Channel, Mailboxes};
use sandrill_backends::messages::{CLIENT, SOCKET};

use super::blueprint::Order;
use super::{Arena, Entry, answer, confused};

/// No tier can declare a name with a dot in it.
pub const CHANNEL: &str = "sandrill.drill";

pub(super) fn granting() -> Mailboxes {
    let schema = serde_json::json!({
        "type": "object", "required": ["text"], "additionalProperties": false,
        "properties": { "text": { "type": "string", "maxLength": 1000 } },
    });
    Mailboxes::granting([(CHANNEL.into(), Channel { send: true, receive: true, schema: schema.to_string() })].into())
}

impl Arena {
    /// Puts the client and a socket where a sandbox would have them, for calls that have no sandbox.
    pub async fn open_relay(&self) -> io::Result<OwnedFd> {
        self.plant(vec![Entry::file(CLIENT.0, CLIENT.1, 0o644)]).await?;
        self.orders.send(&Order::Listen(SOCKET.into()), &[]).await?;
        answer(&self.orders).await?.1.pop().ok_or_else(confused)
    }
}
