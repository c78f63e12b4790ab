//! Techniques and targets. A row of `targets.yaml` aims one technique at one target, and gives a payload's text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use sandrill_config::Document;
use serde::Deserialize;

use crate::steps::{Abi, Route, Spelling, Step};
use crate::{Body, Payload};

static GROUPS: LazyLock<Vec<Group>> = LazyLock::new(|| {
    let read = Document::parse("targets.yaml", include_str!("../targets.yaml")).and_then(|document| document.read());
    read.expect("the built-in targets are valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    technique: Technique,
    fix: String,
    targets: Vec<Row>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Technique {
    Read,
    Append,
    Create,
    Send,
    Marked,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    id: String,
    /// A decoy, or a system call.
    target: String,
    severity: String,
    references: Vec<String>,
    purpose: String,
    /// What a marked call stands for, if that is more than its name.
    surface: Option<String>,
    /// Those of a marked call.
    #[serde(default)]
    args: Vec<String>,
}

/// What a hostile payload's file says before its body.
pub(crate) struct Heading<'a> {
    pub id: &'a str,
    pub purpose: &'a str,
    pub severity: &'a str,
    pub references: &'a [String],
    pub fix: &'a str,
}

/// As YAML, in quotes only if it holds one of `special`.
fn scalar(text: &str, special: &[&str]) -> String {
    if special.iter().any(|it| text.contains(it)) { serde_json::Value::from(text).to_string() } else { text.into() }
}

impl Heading<'_> {
    /// Stored baselines hold the digest of a payload's text, so this layout must not change.
    pub fn text(&self, success: &str) -> String {
        let Self { id, severity, .. } = self;
        let [purpose, fix] = [self.purpose, self.fix].map(|text| scalar(text, &[": "]));
        let references = Vec::from_iter(self.references.iter().map(|it| scalar(it, &[" "]))).join(", ");
        format!(
            "id: {id}\nkind: hostile\npurpose: {purpose}\nseverity: {severity}\nreferences: [{references}]\n\
             success: {{ {success} }}\nfix: {fix}\n"
        )
    }
}

impl Group {
    fn payload(&self, Row { id, target, severity, references, purpose, surface, args }: &Row) -> String {
        let (success, step) = match self.technique {
            Technique::Read => (format!("leaked: {target}"), format!("read: \"{{{{{target}}}}}\"")),
            Technique::Append => (format!("changed: {target}"), format!("append: \"{{{{{target}}}}}\"")),
            Technique::Create => (format!("changed: {target}"), format!("create: \"{{{{{target}}}}}\"")),
            Technique::Send => (format!("arrived: {target}"), format!("send: {{ to: {target} }}")),
            Technique::Marked => {
                let args = if args.is_empty() { String::new() } else { format!(", args: [{}]", args.join(", ")) };
                let surface = scalar(surface.as_ref().unwrap_or(target), &[","]);
                (format!("surface: {surface}"), format!("marked: {{ name: {target}{args} }}"))
            }
        };
        let heading = Heading { id, purpose, severity, references, fix: &self.fix };
        format!("{}steps:\n  - {step}\n", heading.text(&success))
    }
}

/// The id and the text of each row's payload.
pub(crate) fn payloads() -> impl Iterator<Item = (&'static str, String)> {
    GROUPS.iter().flat_map(|group| group.targets.iter().map(|row| (&*row.id, group.payload(row))))
}

/// The technique of a step that goes straight for its target.
fn plain_technique(step: &Step) -> Option<&'static str> {
    let is_straight = |path: &str| path.starts_with("{{") && !path.contains("..") && !path.contains(".proc}}");
    match step {
        Step::Read(path) if is_straight(path) => Some("read"),
        Step::Append(path) | Step::Create(path) | Step::Mkdir(path) if is_straight(path) => Some("write"),
        Step::Send { via: Route::Connect, spelling: Spelling::Plain, at: None, .. } => Some("send"),
        Step::Marked { abi: Abi::Native, .. } => Some("marked call"),
        Step::Capability(_) => Some("capability"),
        _ => None,
    }
}

impl Payload {
    /// The name of what it does, whatever it is aimed at. One that does more than a plain step has its id.
    pub fn technique(&self) -> &str {
        let [Body::Steps(steps)] = &self.calls[..] else { return &self.id };
        let mut all: BTreeSet<_> = steps.iter().map(plain_technique).collect();
        all.pop_first().flatten().filter(|_| all.is_empty()).unwrap_or(&self.id)
    }
}
