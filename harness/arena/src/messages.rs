//! The channel that an arena grants for payloads that need messages.

use sandrill_api::messages::{Channel, Mailboxes};

/// No tier can declare a name with a dot in it.
pub const CHANNEL: &str = "sandrill.drill";

pub(super) fn granting() -> Mailboxes {
    let schema = serde_json::json!({
        "type": "object", "required": ["text"], "additionalProperties": false,
        "properties": { "text": { "type": "string", "maxLength": 1000 } },
    });
    Mailboxes::granting([(CHANNEL.into(), Channel { send: true, receive: true, schema: schema.to_string() })].into())
}
