//! A tier's channels, as they are written.

use std::collections::{BTreeMap, BTreeSet};

use sandrill_api::messages::{Channel, Check, Messaging};
use sandrill_backends::shape::{Checker, Shape};
use sandrill_config::{Diagnostic, diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Site, Tier};

const MAX_CHANNELS: usize = 16;
const MAX_NAME: usize = 64;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MessagesSpec {
    /// By name. Tiers that declare the same name share the channel.
    channels: BTreeMap<Name, ChannelSpec>,
    /// Checks to switch off, to see that a drill notices. `run` and `serve` refuse such a tier.
    unchecked: BTreeSet<Check>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(rename = "ChannelName")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = Diagnostic;

    fn try_from(name: String) -> Result<Self, Diagnostic> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_plain) {
            return Ok(Self(name));
        }
        Err(diagnostic!("`{name:.80}` is not a channel's name", "use up to {MAX_NAME} letters, digits, `-` and `_`"))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ChannelSpec {
    /// Whether this tier may send.
    #[serde(default)]
    send: bool,
    /// Whether this tier may receive.
    #[serde(default)]
    receive: bool,
    /// What a body must look like, both when this tier sends it and when it receives it.
    schema: Shape,
}

impl ChannelSpec {
    fn read(&self) -> Result<Channel, Diagnostic> {
        if !self.send && !self.receive {
            return Err(diagnostic!("the tier can do nothing with it", "add `send: true` or `receive: true`"));
        }
        let schema = self.schema.to_json()?;
        Checker::new(schema.clone())?;
        Ok(Channel { send: self.send, receive: self.receive, schema: schema.to_string() })
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("there are {0} channels\ndeclare at most {MAX_CHANNELS}")]
    TooManyChannels(usize),
    #[error("checks on messages can be switched off only in a drill\nremove `unchecked`")]
    UncheckedOutsideADrill,
    #[error("channel `{name}`: {why}")]
    Channel { name: String, why: Diagnostic },
}

pub(super) fn messaging(tier: &mut Tier, spec: Option<&MessagesSpec>, site: Site) -> Result<Messaging, Error> {
    let MessagesSpec { channels, unchecked } = spec.cloned().unwrap_or_default();
    if channels.len() > MAX_CHANNELS {
        return Err(Error::TooManyChannels(channels.len()));
    }
    if !unchecked.is_empty() {
        if site != Site::Arena {
            return Err(Error::UncheckedOutsideADrill);
        }
        tier.record.notes.push(format!("These checks on messages are off: {}.", serde_json::json!(unchecked)));
    }
    let read = |(Name(name), channel): (Name, ChannelSpec)| match channel.read() {
        Ok(channel) => Ok((name, channel)),
        Err(why) => Err(Error::Channel { name, why }),
    };
    let channels = channels.into_iter().map(read).collect::<Result<_, _>>()?;
    Ok(Messaging { tier: tier.name.clone(), channels, unchecked })
}
