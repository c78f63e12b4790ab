//! Writes a policy as a file that says only where it differs from the default.

use std::collections::BTreeSet;
use std::path::Path;

use sandrill_api::Limit;
use sandrill_config::{Node, Value};
use sandrill_policy::{Access, ArgumentRule, Condition, Decision, Filesystem, Place, Policy, Syscalls};

const WIDTH: usize = 110;

pub struct Writer {
    default: Policy,
    /// As the user wrote them, since no search changes them.
    rules: Vec<String>,
}

impl Writer {
    pub fn new(rules: Option<&Node>) -> Self {
        let rules = match rules.map(|node| &node.value) {
            Some(Value::List(rules)) => rules.iter().map(flow).collect(),
            _ => rules.into_iter().map(flow).collect(),
        };
        Self { default: Policy::default(), rules }
    }

    pub fn text(&self, policy: &Policy) -> String {
        let (network, environment, usual) = (&policy.network, &policy.environment, &self.default);
        let set = environment.set.iter().filter(|(name, value)| usual.environment.set.get(*name) != Some(value));
        let set: Vec<_> = set.map(|(name, value)| format!("{}: {}", quoted(name), quoted(value))).collect();
        let sections = [
            ("filesystem", self.filesystem(&policy.filesystem)),
            (
                "network",
                changed("mode", &network.mode, &usual.network.mode)
                    + &list("allow", network.allow.iter().map(|destination| quoted(&destination.to_string()))),
            ),
            (
                "environment",
                list("keep", environment.keep.iter().map(|name| quoted(name)))
                    + &if set.is_empty() { String::new() } else { format!("  set: {{ {} }}\n", set.join(", ")) },
            ),
            ("limits", self.limits(policy)),
            ("syscalls", self.syscalls(&policy.syscalls)),
            ("rules", self.rules.iter().map(|rule| format!("  - {rule}\n")).collect()),
        ];
        let filled = sections.iter().filter(|(_, body)| !body.is_empty());
        filled.fold("version: 1\n".into(), |text, (name, body)| format!("{text}\n{name}:\n{body}"))
    }

    fn filesystem(&self, own: &Filesystem) -> String {
        let usual = &self.default.filesystem;
        let inherits =
            usual.places.keys().all(|path| own.places.contains_key(path)) && own.protect.is_superset(&usual.protect);
        let (mut read, mut write, mut mounts, mut tmpfs, mut hide) = (vec![], vec![], vec![], vec![], vec![]);
        for (target, place) in own.places.iter().filter(|(at, place)| !inherits || usual.places.get(*at) != Some(place))
        {
            match place {
                // In a file, every path is required.
                Place::Bind { source, required: false, .. } if !source.exists() => {}
                Place::Bind { source, access, .. } if source != target => mounts.push(format!(
                    "{{ source: {}, target: {}, access: {} }}",
                    path(source),
                    path(target),
                    word(access)
                )),
                Place::Bind { access: Access::Read, .. } => read.push(path(target)),
                Place::Bind { access: Access::Write, .. } => write.push(path(target)),
                Place::Tmpfs => tmpfs.push(path(target)),
                Place::Hidden => hide.push(path(target)),
            }
        }
        let protect = own.protect.iter().filter(|own| !inherits || !usual.protect.contains(*own));
        [
            changed("inherit", &inherits, &true),
            list("read", read),
            list("write", write),
            items("mounts", mounts),
            list("tmpfs", tmpfs),
            list("hide", hide),
            changed("workspace", &own.workspace, &usual.workspace),
            changed("proc", &own.proc, &usual.proc),
            list("protect", protect.map(|own| path(own))),
        ]
        .concat()
    }

    fn limits(&self, policy: &Policy) -> String {
        let (own, usual) = (&policy.limits, &self.default.limits);
        let all: BTreeSet<Limit> = own.0.keys().chain(usual.0.keys()).copied().collect();
        let line = |limit: Limit| match (limit, own.get(limit)) {
            (_, None) => format!("  {limit}: unlimited\n"),
            (Limit::Pids, Some(count)) => format!("  {limit}: {count}\n"),
            (Limit::CpuTime | Limit::WallTime, Some(millis)) if millis % 1000 != 0 => {
                format!("  {limit}: {millis}ms\n")
            }
            (_, Some(amount)) => format!("  {limit}: {}\n", limit.show(amount)),
        };
        all.into_iter().filter(|limit| own.get(*limit) != usual.get(*limit)).map(line).collect()
    }

    fn syscalls(&self, own: &Syscalls) -> String {
        let usual = &self.default.syscalls;
        let inherits = usual.calls.keys().all(|call| own.calls.contains_key(call));
        let (mut always, mut ruled, mut never) = (vec![], vec![], vec![]);
        for (call, decision) in own.calls.iter().filter(|(call, own)| !inherits || usual.calls.get(*call) != Some(own))
        {
            match decision {
                Decision::Always => always.push(call.to_string()),
                Decision::ByArgument(own) => ruled.push(rule(own)),
                Decision::Never => never.push(call.to_string()),
            }
        }
        let (inherit, refusal) =
            (changed("inherit", &inherits, &true), changed("on_refusal", &own.on_refusal, &usual.on_refusal));
        [inherit, refusal, list("always", always), items("by_argument", ruled), list("never", never)].concat()
    }
}

fn rule(ArgumentRule { id, call, when, or_when }: &ArgumentRule) -> String {
    let condition = |Condition { arg, one_of, none_of, bits_clear }: &Condition| {
        let mut parts = vec![format!("arg: {arg}")];
        let lists = [("one_of", one_of), ("none_of", none_of)].into_iter().filter(|(_, values)| !values.is_empty());
        parts.extend(lists.map(|(key, values)| format!("{key}: {values:?}")));
        parts.extend((*bits_clear != 0).then(|| format!("bits_clear: {bits_clear:#x}")));
        format!("{{ {} }}", parts.join(", "))
    };
    let ways = [("when", when), ("or_when", or_when)].into_iter().filter(|(_, way)| !way.is_empty());
    let ways = ways.map(|(key, way)| format!("{key}: [{}]", way.iter().map(condition).collect::<Vec<_>>().join(", ")));
    format!("{{ id: {}, call: {call}, {} }}", quoted(id), ways.collect::<Vec<_>>().join(", "))
}

fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).to_string().replace('"', "")
}

fn changed<T: PartialEq + serde::Serialize>(key: &str, own: &T, usual: &T) -> String {
    if own == usual { String::new() } else { format!("  {key}: {}\n", word(own)) }
}

fn list(key: &str, entries: impl IntoIterator<Item = String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for entry in entries {
        match lines.last_mut().filter(|line| line.len() + entry.len() < WIDTH) {
            Some(line) => *line += &format!(", {entry}"),
            None => lines.push(entry),
        }
    }
    match &lines[..] {
        [] => String::new(),
        [line] => format!("  {key}: [{line}]\n"),
        _ => format!("  {key}: [\n    {},\n  ]\n", lines.join(",\n    ")),
    }
}

fn items(key: &str, entries: Vec<String>) -> String {
    if entries.is_empty() { String::new() } else { format!("  {key}:\n    - {}\n", entries.join("\n    - ")) }
}

fn path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// Bare only where that cannot be read as anything else.
fn quoted(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "/.".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain && !text.eq_ignore_ascii_case("null") {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => c.into(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn flow(node: &Node) -> String {
    match &node.value {
        Value::Null(word) => word.clone(),
        Value::Text(text) => quoted(text),
        Value::List(entries) => format!("[{}]", entries.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Map(pairs) => {
            let pairs: Vec<_> = pairs.iter().map(|(key, value)| format!("{}: {}", flow(key), flow(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sandrill_config::Document;

    use super::*;

    fn read(text: &str) -> Policy {
        let mut policy = Policy::default();
        policy.apply(&Document::parse("policy", text).unwrap()).unwrap();
        policy
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 48, ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_written_reads_back(
            name in "[^\0/]{1,12}", inherit: [bool; 2], amount in 1..200_000u32, dropped in 0..300usize,
        ) {
            let (folder, name) = (quoted(&format!("/srv/a{name}")), quoted(&name));
            let mut policy = read(&format!(
                "filesystem: {{ inherit: {}, read: [{folder}], write: [/w], tmpfs: [/t], hide: [/w/h], proc: write, \
                   protect: [Makefile], mounts: [{{ source: {folder}, target: /m, access: write }}] }}\n\
                 network: {{ allow: ['*.example.test:443'] }}\n\
                 environment: {{ keep: [TZ], set: {{ HOME: {name} }} }}\n\
                 limits: {{ memory: {amount}, wall_time: {amount}ms, cpu_time: {amount}s, pids: {amount}, output: unlimited }}\n\
                 syscalls: {{ on_refusal: kill, never: [kill], always: [ptrace] }}",
                inherit[0]
            ));
            let call = policy.syscalls.calls.keys().nth(dropped).cloned().unwrap();
            policy.syscalls.calls.retain(|own, _| inherit[1] || *own != call);
            prop_assert_eq!(read(&Writer::new(None).text(&policy)), policy);
        }
    }
}
