//! What Rego is told about a call.

use std::collections::BTreeMap;

use regorus::Value;
use serde::{Deserialize, Serialize};

use crate::Hostname;
use crate::rules::{CallKind, RuntimeCall, bare_module, hostname};

/// All that may follow `input.`.
pub(super) const FIELDS: [&str; 11] =
    ["call", "argv", "path", "host", "ip", "port", "module", "calls_last_minute", "tier", "tool", "task"];

/// A runtime call, with each of its facts in the one spelling that YAML rules match too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub kind: CallKind,
    argv: Vec<String>,
    pub(super) paths: Vec<String>,
    host: Option<String>,
    ip: Option<String>,
    port: Option<u16>,
    module: Option<String>,
    calls_last_minute: usize,
}

impl Input {
    pub fn new(kind: CallKind, call: &RuntimeCall, calls_last_minute: usize) -> Self {
        let (host, address) = match call.host.as_deref().map(hostname) {
            Some(Hostname::Name(name)) => (Some(name), None),
            Some(Hostname::Address(address)) => (None, Some(address)),
            None => (None, None),
        };
        Self {
            kind,
            argv: call.argv.clone(),
            paths: call.paths.iter().map(|path| path.to_string_lossy().into()).collect(),
            host,
            ip: call.ip.or(address).map(|ip| ip.to_canonical().to_string()),
            port: call.port,
            module: call.module.as_deref().map(|module| bare_module(module).into()),
            calls_last_minute,
        }
    }

    /// Adds the call's fields to those of its sandbox. What the call does not have stays undefined.
    pub(super) fn to_value(&self, path: Option<&str>, mut fields: BTreeMap<Value, Value>) -> Value {
        let own = [
            ("call", Some(self.kind.name().into())),
            ("argv", (self.kind == CallKind::Run).then(|| list(&self.argv))),
            ("path", path.map(Value::from)),
            ("host", self.host.as_deref().map(Value::from)),
            ("ip", self.ip.as_deref().map(Value::from)),
            ("port", self.port.map(|port| u32::from(port).into())),
            ("module", self.module.as_deref().map(Value::from)),
            ("calls_last_minute", Some(self.calls_last_minute.into())),
        ];
        fields.extend(own.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        fields.into()
    }
}

pub(super) fn list(words: &[String]) -> Value {
    words.iter().map(|word| Value::from(&**word)).collect::<Vec<_>>().into()
}
