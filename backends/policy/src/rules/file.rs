//! A rule as it is written.

use std::collections::BTreeMap;

use sandrill_api::Severity;
use sandrill_config::{Diagnostic, Document, Problem, diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, CallName, Key, Rule};
use crate::given;

const MAX_ID: usize = 64;
const MAX_QUOTA: u32 = 100_000;

/// What to do when a program asks this of its runtime.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleFile {
    /// Names the rule in events and reports.
    id: String,
    r#match: MatchFile,
    action: Action,
    severity: Option<Severity>,
}

/// Every key must hold. Of a key's entries, one is enough.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MatchFile {
    #[schemars(schema_with = "one_or_more")]
    runtime_call: Vec<CallName>,
    /// Words in the command line. For `allow`, its first whole arguments.
    #[serde(default, deserialize_with = "given")]
    argv_any: Option<Vec<String>>,
    /// A file or program, or a folder above it. `*` stands for part of a name, and `**` for any folders.
    #[serde(default, deserialize_with = "given")]
    path_any: Option<Vec<String>>,
    /// A name, `*.name` or an address.
    #[serde(default, deserialize_with = "given")]
    host_any: Option<Vec<String>>,
    /// An address, or a range such as 198.51.100.0/24 or 2001:db8::/32.
    #[serde(default, deserialize_with = "given")]
    remote_ip_cidr: Option<Vec<String>>,
    /// A port, or a range such as 8000-8100.
    #[serde(default, deserialize_with = "given")]
    #[schemars(extend("items" = { "type": ["string", "integer"] }))]
    remote_port: Option<Vec<String>>,
    /// A module, with its submodules.
    #[serde(default, deserialize_with = "given")]
    module_any: Option<Vec<String>>,
    #[serde(default, deserialize_with = "given")]
    quota: Option<Quota>,
}

/// The rule fires only for the matching calls beyond this number.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Quota {
    count_per_minute: u32,
}

fn one_or_more(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let name = generator.subschema_for::<CallName>();
    schemars::json_schema!({ "anyOf": [name, { "type": "array", "items": name }] })
}

pub(crate) fn check_id(id: &str) -> Result<(), Diagnostic> {
    if (1..=MAX_ID).contains(&id.len()) && id.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c)) {
        return Ok(());
    }
    Err(diagnostic!("this is not a rule's id", "use 1 to {MAX_ID} letters, digits, `-`, `_` and `.`"))
}

impl RuleFile {
    /// `index` is its place in the list.
    pub(crate) fn read(self, index: &str, layer: usize, document: &Document) -> Result<Rule, Problem> {
        let fault = |path: &[&str], message: Diagnostic| {
            // One rule needs no list round it.
            let is_listed = document.root().child("rules").is_some_and(|(_, rules)| rules.child(index).is_some());
            let rule: &[&str] = if is_listed { &["rules", index] } else { &["rules"] };
            document.problem(&[rule, path].concat(), message)
        };
        let Self { id, r#match: written, action, severity } = self;
        check_id(&id).map_err(|message| fault(&["id"], message))?;
        if written.runtime_call.is_empty() {
            return Err(fault(
                &["match", "runtime_call"],
                diagnostic!("no call is named", "name one, such as `subprocess.run`"),
            ));
        }
        let quota = written.quota.map(|quota| quota.count_per_minute);
        if quota.is_some_and(|count| !(1..=MAX_QUOTA).contains(&count)) {
            let message =
                diagnostic!("this quota is out of range", "write 1 to {MAX_QUOTA}, or none to match every call");
            return Err(fault(&["match", "quota"], message));
        }
        if quota.is_some() && action == Action::Allow {
            let message =
                diagnostic!("a rule with a quota fires beyond it, so it cannot allow", "write `action: deny` or `log`");
            return Err(fault(&["action"], message));
        }
        let mut patterns = BTreeMap::new();
        for (key, entries) in [
            (Key::Argv, written.argv_any),
            (Key::Path, written.path_any),
            (Key::Host, written.host_any),
            (Key::Address, written.remote_ip_cidr),
            (Key::Port, written.remote_port),
            (Key::Module, written.module_any),
        ] {
            if entries.as_ref().is_some_and(Vec::is_empty) {
                let message = Diagnostic::new(
                    format!("`{}` lists nothing", key.word()),
                    "add an entry, or remove it to match all",
                );
                return Err(fault(&["match", key.word()], message));
            }
            for (index, entry) in entries.iter().flatten().enumerate() {
                let read = key.parse(entry).map_err(|why| fault(&["match", key.word(), &index.to_string()], why))?;
                patterns.entry(key).or_insert_with(Vec::new).extend(read);
            }
        }
        let calls = written.runtime_call.into_iter().flat_map(|name| name.0).collect();
        Ok(Rule { layer, id, calls, patterns, quota, action, severity })
    }
}
