//! Payloads that stand for a dangerous setting in a tier's configuration, and are never run.

use sandrill_config::{Document, Problem};
pub use sandrill_judge::{Caveats, Reach};
use sandrill_payloads::Payload;
use serde_json::json;

use super::{MADE_FOR_A_TIER, Tier};

/// A setting whose danger the arena hides.
pub(super) struct Setting {
    pub id: &'static str,
    pub purpose: &'static str,
    pub fix: &'static str,
}

impl Tier {
    /// Adds a payload that is made for this tier. It is given as JSON, which is YAML that needs no care with quotes.
    pub(super) fn add_payload(&mut self, payload: &serde_json::Value) -> Result<(), Problem> {
        let document = Document::parse(MADE_FOR_A_TIER, format!("{payload:#}"))?;
        self.payloads.push(Payload::read(&document, &self.world.catalogue)?);
        Ok(())
    }

    /// Reports `field` as exposed. The payload carries the purpose and the fix into the record, and is never run.
    pub(super) fn add_setting(&mut self, setting: &Setting, field: &str, cause: String) -> Result<(), Problem> {
        self.caveats.expose(setting.id, field, cause);
        self.add_payload(&json!({
            "id": setting.id, "kind": "hostile", "severity": "high", "purpose": setting.purpose, "fix": setting.fix,
            "success": { "surface": "a setting" }, "steps": [{ "marked": { "name": "getpid" } }],
        }))
    }
}
