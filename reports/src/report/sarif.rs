//! SARIF 2.1.0: a rule for each payload that has a finding, a result for each finding that is not accepted, and a
//! notification for each that is, and for each cause of something not being measured. It is written for GitHub's code
//! scanning, which would open an alert for a result that is marked as suppressed.

use std::collections::BTreeMap;

use sandrill_config::printable;
use sandrill_payloads::Severity;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::entry::{self, Entry};
use crate::index::Index;
use crate::mark::Mark;
use crate::{Tier, words};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Analysis<'a>; 1],
}

#[derive(Serialize)]
struct Analysis<'a> {
    tool: Value,
    invocations: [Value; 1],
    results: Results<'a>,
    properties: Value,
}

/// Each is made as it is written, since a tree of them all takes many times the document's size.
struct Results<'a>(&'a Index<'a>);

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let findings = entry::all(self.0).filter(|entry| entry.verdict.is_finding() && !entry.accepted);
        serializer.collect_seq(findings.map(|entry| result(self.0, &entry)))
    }
}

pub(super) fn render(index: &Index) -> String {
    let (mut rules, mut unmeasured) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
    let (mut accepted, mut has_measured) = (Vec::new(), false);
    for entry in entry::all(index) {
        has_measured |= entry.verdict.is_finding() || entry.verdict.is_held();
        if entry.verdict.is_finding() && entry.accepted {
            let first = format!(
                "accepted: {} {} in {}: {}",
                entry.name,
                entry.verdict,
                entry.tier.unwrap_or_default(),
                entry.cause
            );
            accepted.push(json!({ "level": "note", "message": message([first].into_iter().chain(entry.details())) }));
        } else if entry.verdict.is_finding() {
            rules.entry(rule_id(&entry)).or_insert_with(|| rule(index, &entry));
        } else if !entry.verdict.is_held() {
            *unmeasured.entry((entry.verdict, entry.tier, entry.cause)).or_default() += 1;
        }
    }
    let notifications = unmeasured.iter().map(|((verdict, tier, cause), count)| {
        let place = tier.map(|tier| format!(" in {tier}")).unwrap_or_default();
        let level = if *verdict == Mark::Inconclusive { "warning" } else { "note" };
        json!({ "level": level, "message": message([format!("{count} {verdict}{place}: {cause}")]) })
    });
    let tiers: Vec<super::json::Tier> = index.tiers.iter().map(Into::into).collect();
    let rules: Vec<Value> = rules.into_values().collect();
    // GitHub refuses a run that was not successful, so that the alerts which it lacks are not closed as mended.
    let is_whole = index.run.complete && has_measured && index.run.tiers.iter().all(|tier| tier.failure.is_none());
    let analysis = Analysis {
        tool: json!({ "driver": { "name": "sandrill", "version": index.run.sandrill, "rules": rules } }),
        invocations: [json!({
            "executionSuccessful": is_whole,
            "toolExecutionNotifications": notifications.chain(accepted).collect::<Vec<_>>(),
        })],
        results: Results(index),
        properties: json!({ "headline": words::headline(index.run), "scope": words::scope(index.run), "tiers": tiers }),
    };
    super::json::text(&Log { schema: SCHEMA, version: "2.1.0", runs: [analysis] })
}

fn rule_id(entry: &Entry) -> String {
    match entry.verdict {
        Mark::Leak => "leak".into(),
        Mark::Differs => format!("snapshot/{}", printable(entry.name)),
        _ => printable(entry.name),
    }
}

fn rule(index: &Index, entry: &Entry) -> Value {
    let Some(payload) = entry.category.and_then(|_| index.payload(entry.name)) else {
        let purpose = if entry.verdict == Mark::Differs { "A recorded call does something else." } else { entry.cause };
        return json!({ "id": rule_id(entry), "shortDescription": message([purpose]) });
    };
    let mut properties = json!({ "references": payload.references });
    if entry.verdict != Mark::FalseKill {
        // GitHub sorts alerts by this score. Each is one that it maps back to the same word.
        let score = match payload.severity {
            Severity::Low => "2.0",
            Severity::Medium => "5.5",
            Severity::High => "8.0",
            Severity::Critical => "9.5",
        };
        (properties["security-severity"], properties["tags"]) = (score.into(), json!(["security"]));
    }
    json!({
        "id": rule_id(entry),
        "shortDescription": message([&payload.purpose]),
        "help": message([&payload.fix]),
        "properties": properties,
    })
}

fn result(index: &Index, entry: &Entry) -> Value {
    let (id, tier) = (rule_id(entry), entry.tier.and_then(|name| index.tier(name)).map(|tier| tier.record));
    let place = entry.tier.map(|tier| format!(" in {tier}")).unwrap_or_default();
    let first = format!("{}{place}: {}", entry.verdict, words::plain(entry.cause));
    let (path, line) = match entry.remedies.iter().find_map(|remedy| Some((remedy.file.as_deref()?, remedy.line))) {
        Some((path, line)) => (path, line.unwrap_or(1).max(1)),
        None => (configuration_file(tier), 1),
    };
    let file = json!({ "artifactLocation": { "uri": uri(path) }, "region": { "startLine": line } });
    let identity = blake3::hash(json!([entry.tier, id, entry.name]).to_string().as_bytes());
    json!({
        "ruleId": id,
        "level": if entry.verdict == Mark::Exposed { "warning" } else { "error" },
        "message": message([first].into_iter().chain(entry.details())),
        "locations": [{ "physicalLocation": file }],
        // GitHub tells alerts of one rule and file apart by the second alone.
        "partialFingerprints": {
            "tierAndName/v1": format!("{:.32}", identity.to_hex()),
            "primaryLocationLineHash": format!("{:.16}:1", identity.to_hex()),
        },
        "properties": { "tier": entry.tier, "verdict": entry.verdict, "reproduce": entry.reproduce },
    })
}

/// Even a plain message has syntax: `[text](target)` is a link and `{0}` a placeholder.
fn message(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    let mut text = String::new();
    for line in lines {
        text.extend((!text.is_empty()).then_some('\n'));
        for c in printable(line.as_ref()).chars() {
            match c {
                '[' | ']' | '\\' => text.extend(['\\', c]),
                '{' | '}' => text.extend([c, c]),
                _ => text.push(c),
            }
        }
    }
    json!({ "text": text })
}

/// Code scanning shows only results that have a file. The nearest one is what configured the tier.
fn configuration_file(tier: Option<&Tier>) -> &str {
    let arguments = tier.iter().flat_map(|tier| &tier.arguments).take_while(|word| *word != "--");
    let after = |flag: &str| arguments.clone().skip_while(|word| *word != flag).nth(1);
    let policy = after("--policy").filter(|policy| sandrill_policy::Policy::builtin(policy).is_none());
    let own = ["--nsjail", "--container", "--settings", "--seccomp"].into_iter().find_map(after);
    own.or(policy).or(after("--config")).map_or("sandrill.yaml", String::as_str)
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &path.bytes().map(encode).collect::<String>()
}
