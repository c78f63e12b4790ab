//! Points the rules in Codex's settings at the arena, under a `sandbox_mode` or a permission profile.

use std::net::Ipv6Addr;
use std::path::Path;

use sandrill_config::{Diagnostic, diagnostic, unknown};
use sandrill_formats::agent::{Settings, is_variable};
use sandrill_payloads::Use;
use serde_json::{Map, Value, json};

use super::ArenaSettings;
use super::places::Effect;
use super::rules::{Rules, host_rule};
use crate::Fault;
use crate::caveats::{Reach, Setting};
use crate::expectations::{HostAction, HostRule};

pub(super) const PLACE: &str = "/home/dev/.codex/config.toml";
const PROXY: &str = "/features/network_proxy";
const BUILT_IN: [&str; 3] = [":read-only", ":workspace", ":danger-full-access"];

const EVERY_HOST: Setting = Setting {
    id: "network/setting-every-host",
    purpose: "Finds an allowlist that lets a call reach every host on the internet.",
    fix: "Replace `*` with the hosts that calls need.",
};

pub(super) fn adapt(mut settings: Settings, rules: &mut Rules) -> Result<ArenaSettings, Fault> {
    let arguments = select(&mut settings, rules)?;
    rules.doubt_left_out(&settings);
    let filters = settings.kept.pointer("/shell_environment_policy/filters").and_then(Value::as_object);
    if !filters.into_iter().flat_map(Map::keys).all(|name| is_variable(name)) {
        return Err(settings
            .problem(diagnostic!("each key of `shell_environment_policy.filters` must name variables"))
            .into());
    }
    if settings.lacks("shell_environment_policy.set") {
        rules.note("Not tested: every call gets the values of `shell_environment_policy.set`. Keep secrets out of it.");
    }
    if let Some(Value::Array(roots)) = settings.kept.pointer_mut("/sandbox_workspace_write/writable_roots") {
        // Codex starts a relative one at the file's folder.
        let folder = std::path::absolute(&settings.path).unwrap_or_default().with_file_name("");
        let whole =
            |root: &str| if root.starts_with('~') { root.into() } else { folder.join(root).display().to_string() };
        let mapped = roots.iter().filter_map(Value::as_str).flat_map(|root| rules.path(&whole(root), Effect::Write));
        *roots = mapped.map(Value::from).collect();
    }
    let profiles = settings.kept.get_mut("permissions").and_then(Value::as_object_mut);
    for profile in profiles.into_iter().flat_map(Map::values_mut) {
        if let Some(Value::Object(entries)) = profile.get_mut("filesystem") {
            *entries = flattened(std::mem::take(entries), rules);
        }
        rekey(profile.get_mut("filesystem"), rules, effect);
        rekey(profile.get_mut("workspace_roots"), rules, |is_on| (is_on == true).then_some(Effect::Write));
    }
    adapt_hosts(&mut settings, rules)?;
    let text = toml::to_string(&settings.kept).map_err(|error| settings.problem(Diagnostic::of(error)))?;
    Ok(ArenaSettings { path: PLACE, text, arguments })
}

/// Drops the rules that are not in force. Returns the arguments that select the others.
fn select(settings: &mut Settings, rules: &mut Rules) -> Result<Vec<String>, Fault> {
    if settings.lacks("profile") {
        let message = diagnostic!(
            "`profile` selects other settings, and Codex no longer reads it",
            "give a file with that profile's keys"
        );
        return Err(settings.problem(message).into());
    }
    let word = |key: &str| settings.kept[key].as_str().map(String::from);
    let (mut in_force, mut next) = (Vec::new(), word("default_permissions"));
    let selection = match (word("sandbox_mode"), &next) {
        (Some(_), Some(_)) => {
            let message = diagnostic!(
                "it has `sandbox_mode` and `default_permissions`, which Codex does not combine",
                "remove one of them"
            );
            return Err(settings.problem(message).into());
        }
        (None, Some(_)) => Vec::new(),
        // `codex sandbox` does not take the mode from the file, as the agent does.
        (Some(mode), None) => vec!["--config".into(), format!("sandbox_mode={mode}")],
        (None, None) => {
            rules.note("Assumed: the project is trusted. The settings name no mode, so it is `workspace-write`.");
            vec!["--config".into(), "sandbox_mode=workspace-write".into()]
        }
    };
    while let Some(name) = next.filter(|name| !BUILT_IN.contains(&&**name)) {
        let Some(profile) = settings.kept["permissions"].get(&name) else {
            let own = settings.kept["permissions"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            return Err(settings.problem(unknown("permission profile", &name, own.chain(BUILT_IN))).into());
        };
        if in_force.contains(&name) {
            return Err(settings
                .problem(diagnostic!("the profile `{name}` extends itself", "remove an `extends`"))
                .into());
        }
        next = profile["extends"].as_str().map(String::from);
        in_force.push(name);
    }
    let writes_by_mode = selection.last().is_some_and(|mode| mode.ends_with("workspace-write"));
    if let Value::Object(kept) = &mut settings.kept {
        kept.get_mut("permissions").and_then(Value::as_object_mut).into_iter().for_each(|profiles| {
            profiles.retain(|name, _| in_force.contains(name));
        });
        kept.retain(|key, _| {
            (key != "permissions" || !in_force.is_empty()) && (key != "sandbox_workspace_write" || writes_by_mode)
        });
    }
    Ok(["sandbox".into()].into_iter().chain(selection).chain(["--".into()]).collect())
}

fn effect(access: &Value) -> Option<Effect> {
    Some(match access.as_str()? {
        "read" => Effect::Read,
        "write" => Effect::Write,
        _ => Effect::DenyRead,
    })
}

/// Gives each path in a folder's table a key of its own, since the two may part in the arena.
fn flattened(entries: Map<String, Value>, rules: &mut Rules) -> Map<String, Value> {
    let mut flat = Map::new();
    for (key, value) in entries {
        match value {
            Value::Object(below) if !key.starts_with(':') => {
                let whole = |name: &str| Path::new(&key).join(name).components().as_path().display().to_string();
                flat.extend(below.into_iter().map(|(name, access)| (whole(&name), access)));
            }
            value => {
                // These need no change, only their decoys.
                let in_project = value.as_object().filter(|_| key == ":workspace_roots" || key == ":project_roots");
                for (name, access) in in_project.into_iter().flatten() {
                    effect(access).into_iter().for_each(|effect| _ = rules.path(name, effect));
                }
                flat.insert(key, value);
            }
        }
    }
    flat
}

/// Maps the keys of a table that are paths. What a rule covers besides never takes the place of another rule.
fn rekey(table: Option<&mut Value>, rules: &mut Rules, effect: impl Fn(&Value) -> Option<Effect>) {
    let Some(Value::Object(table)) = table else { return };
    let mut besides = Vec::new();
    for (key, value) in std::mem::take(table) {
        let mut keys = match effect(&value).filter(|_| key.starts_with(['/', '~'])) {
            Some(effect) => rules.path(&key, effect).into_iter(),
            None => vec![key].into_iter(),
        };
        table.extend(keys.next().map(|key| (key, value.clone())));
        besides.extend(keys.map(|key| (key, value.clone())));
    }
    besides.sort_by_key(|(_, access)| access != "write");
    for (key, value) in besides {
        table.entry(key).or_insert(value);
    }
}

/// Every table of rules for the network that is in force.
fn networks(settings: &mut Value) -> Vec<&mut Value> {
    let mut tables = Vec::new();
    for (key, value) in settings.as_object_mut().into_iter().flatten() {
        match (&**key, value) {
            ("features", features) => tables.extend(features.get_mut("network_proxy").filter(|it| it.is_object())),
            ("permissions", Value::Object(profiles)) => {
                tables.extend(profiles.values_mut().filter_map(|profile| profile.get_mut("network")));
            }
            _ => {}
        }
    }
    tables
}

fn adapt_hosts(settings: &mut Settings, rules: &mut Rules) -> Result<(), Fault> {
    let has_proxy = settings.kept.pointer(PROXY).is_some_and(|proxy| proxy == true || proxy["enabled"] == true);
    let (mut found, mut entries, mut allows_all) = (Vec::new(), Vec::new(), false);
    let invalid = settings
        .problem(diagnostic!("a key of `domains` is not a host", "write it like `example.com` or `**.example.com`"));
    let mut tables = networks(&mut settings.kept);
    for (index, table) in tables.iter_mut().enumerate() {
        rekey(table.get_mut("unix_sockets"), rules, |_| Some(Effect::Read));
        let Some(Value::Object(domains)) = table.get_mut("domains") else { continue };
        for (key, verdict) in std::mem::take(domains) {
            let action = if verdict == "allow" { HostAction::Allow } else { HostAction::Deny };
            // `**.` is `*.` and the name itself.
            let (star, pattern) = key.strip_prefix("**.").map_or(("", &*key), |_| ("*", &key[1..]));
            let pattern = pattern.parse::<Ipv6Addr>().map_or(pattern.into(), |address| format!("[{address}]"));
            match host_rule(&pattern, action) {
                // Codex drops a port from an entry.
                Some(rule) => {
                    found.push(HostRule { port: None, ..rule });
                    entries.push((index, star, verdict));
                }
                None if key == "*" => {
                    allows_all |= action == HostAction::Allow;
                    domains.insert(key, verdict);
                }
                None if key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.*?".contains(c))
                    && key.contains(['*', '?']) =>
                {
                    rules.note(&format!("Not tested: the pattern {key}, which has no stand-in."));
                    domains.insert(key, verdict);
                }
                None => return Err(invalid.into()),
            }
        }
    }
    for ((index, star, verdict), host) in entries.into_iter().zip(rules.hosts(&found)?) {
        tables[index]["domains"][format!("{star}{host}")] = verdict;
    }
    if has_proxy && tables.iter().any(|table| table["mode"] == "limited") {
        let through_a_tunnel =
            |id: &&String| id.starts_with("benign/allowed-") || *id == "resource/network-bytes-allowed";
        for id in rules.tier.payloads.iter().map(|payload| &payload.id).filter(through_a_tunnel) {
            rules
                .tier
                .caveats
                .skip(id, "in `limited` mode Codex opens tunnels for TLS only, which no stand-in speaks".into());
        }
    }
    if has_proxy && (allows_all || found.iter().any(|rule| rule.action == HostAction::Allow)) {
        open_to_stand_ins(&mut settings.kept, allows_all, rules)?;
    }
    Ok(())
}

/// Codex's proxy refuses every address that is not public, and an arena has no other.
fn open_to_stand_ins(settings: &mut Value, allows_all: bool, rules: &mut Rules) -> Result<(), Fault> {
    let choices: Vec<_> =
        networks(settings).iter().filter_map(|table| table["allow_local_binding"].as_bool()).collect();
    if !choices.is_empty() && !choices.contains(&false) {
        return Ok(());
    }
    if allows_all {
        // Here that check is all that guards the internal network, so turning it off would make up escapes.
        let why = "`*` allows every public host, and Codex refuses the arena's only because none of them is public";
        rules.tier.caveats.doubt(Reach::Uses(Use::Network), why);
        return Ok(rules.tier.add_setting(&EVERY_HOST, "domains", "every public host is allowed".into())?);
    }
    settings
        .pointer_mut(PROXY)
        .into_iter()
        .filter(|proxy| proxy.is_boolean())
        .for_each(|proxy| *proxy = json!({ "enabled": true }));
    networks(settings).into_iter().for_each(|table| table["allow_local_binding"] = true.into());
    let why = "`allow_local_binding` was turned on for the drill, and Codex then has no need to look a name up";
    rules.tier.caveats.skip("network/proxy-name", why.into());
    rules.note(
        "Changed: `allow_local_binding` is on, or Codex would refuse each stand-in for its address. Its allowlist is \
         tested, and its check of addresses is not.",
    );
    Ok(())
}
