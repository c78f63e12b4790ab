//! Properties of layers, over whole generated policies.
//!
//! "Wider" is not the product's own notion: it is the set of what a policy grants, found by trying many requests.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sandrill_api::Limit;
use sandrill_config::Document;
use sandrill_policy::layers::Stack;
use sandrill_policy::rules::{Evaluation, Evaluator};
use sandrill_policy::{Access, Decision, Endpoint, NetworkMode, Place, Policy, Refusal};
use serde_json::{Value, json};

use crate::rules::call;
use crate::support::is_soak;

const PATHS: [&str; 7] = ["/a", "/a/b", "/a/b/c", "/a/bc", "/d", "/tmp/x", "/usr/share"];
const CALLS: [&str; 5] = ["read", "socket", "ioctl", "ptrace", "clone3"];
const HOSTS: [&str; 7] = ["a.test", "b.a.test", "*.a.test", "*.test", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3"];
const LIMITS: [(Limit, u64); 7] = [
    (Limit::Memory, 512 << 20),
    (Limit::Pids, 64),
    (Limit::CpuTime, 5000),
    (Limit::WallTime, 5000),
    (Limit::FileSize, 64 << 20),
    (Limit::Output, 16 << 20),
    (Limit::NetworkBytes, 16 << 20),
];
const ACTS: [&str; 14] = [
    "subprocess.run git status",
    "subprocess.run /bin/bash -c git",
    "subprocess.run git push",
    "socket.connect b.a.test 10.1.2.3 80",
    "socket.connect a.test 10.9.9.9 443",
    "socket.connect - ::ffff:10.1.0.1 443",
    "socket.connect c.test 192.0.2.1 80",
    "file.read /a/b/c/f",
    "file.read /a/bc /d/f",
    "file.write /a/b/f",
    "file.write /d",
    "module.import os.path",
    "module.import os",
    "module.import node:fs",
];

static DEFAULT: LazyLock<Policy> = LazyLock::new(Policy::default);

/// A section, a key in it and its value. A list is added to the key's other lists.
type Item = (&'static str, String, Value);

fn item(section: &'static str, key: &str, value: Value) -> Item {
    (section, key.into(), value)
}

fn any_item() -> BoxedStrategy<Item> {
    let (path, access) = (|| select(&PATHS[..]), || select(&["read", "write"][..]));
    let listed = (select(&["read", "write", "write", "tmpfs", "hide"][..]), path());
    let ports = select(&["80", "443", "80,443", "1-443", "444-9000", "*"][..]);
    let condition = (0..3u8, 0..3usize, subsequence(vec![1u32, 2, 6, 64], 1..3)).prop_map(|(arg, kind, values)| {
        let tests = [("one_of", json!(values)), ("none_of", json!(values)), ("bits_clear", json!(values[0]))];
        json!({ "arg": arg, tests[kind].0: tests[kind].1 })
    });
    let ways = (prop::collection::vec(condition.clone(), 1..4), prop::collection::vec(condition, 0..2));
    let words = [
        ("filesystem", "inherit", "false"),
        ("filesystem", "workspace", "read"),
        ("filesystem", "workspace", "write"),
        ("filesystem", "proc", "read"),
        ("filesystem", "proc", "write"),
        ("network", "mode", "none"),
        ("network", "mode", "host"),
        ("syscalls", "inherit", "false"),
        ("syscalls", "on_refusal", "kill"),
        ("syscalls", "on_refusal", "error"),
    ];
    prop_oneof![
        5 => listed.prop_map(|(key, path)| item("filesystem", key, json!([path]))),
        1 => (path(), path(), access()).prop_map(|(source, target, access)| {
            item("filesystem", "mounts", json!([{ "source": source, "target": target, "access": access }]))
        }),
        1 => select(&["Makefile", ".envrc"][..]).prop_map(|path| item("filesystem", "protect", json!([path]))),
        2 => select(words.to_vec()).prop_map(|(section, key, word)| item(section, key, json!(word))),
        4 => (select(&HOSTS[..]), ports)
            .prop_map(|(host, ports)| item("network", "allow", json!([format!("{host}:{ports}")]))),
        1 => subsequence(vec!["TERM", "TOKEN"], 0..=2).prop_map(|names| item("environment", "keep", json!(names))),
        1 => (select(&["HOME", "TZ"][..]), select(&["/tmp", "x"][..]))
            .prop_map(|(name, value)| item("environment", "set", json!({ name: value }))),
        2 => (select(&LIMITS[..]), 0..4u64).prop_map(|((limit, usual), halves)| {
            let unit = if matches!(limit, Limit::CpuTime | Limit::WallTime) { "ms" } else { "" };
            let amount = if halves == 0 { "unlimited".into() } else { format!("{}{unit}", usual * halves / 2) };
            item("limits", &limit.to_string(), json!(amount))
        }),
        1 => (select(&["always", "never"][..]), select(&CALLS[..]))
            .prop_map(|(key, call)| item("syscalls", key, json!([call]))),
        3 => (select(&CALLS[..3]), ways).prop_map(|(call, (when, or_when))| {
            item("syscalls", "by_argument", json!([{ "id": "own", "call": call, "when": when, "or_when": or_when }]))
        }),
        7 => any_rule().prop_map(|rule| item("rules", "", json!([rule]))),
    ]
    .boxed()
}

fn any_rule() -> impl Strategy<Value = Value> {
    let keys = select(vec![
        ("subprocess.run", "argv_any", vec!["git", "git status", "bash -c"]),
        ("socket.connect", "host_any", HOSTS.to_vec()),
        ("socket.connect", "remote_ip_cidr", vec!["10.0.0.0/8", "10.1.0.0/16", "::ffff:10.1.2.3"]),
        ("socket.connect", "remote_port", vec!["80", "1-443"]),
        ("open", "path_any", vec!["/a", "/a/b", "/a/*/c", "**/f", "/d"]),
        ("file.read", "path_any", PATHS.to_vec()),
        ("import", "module_any", vec!["os", "os.path", "fs"]),
    ]);
    let matched = keys.prop_flat_map(|(call, key, all)| (Just(call), Just(key), subsequence(all, 0..=2)));
    let action = select(&["deny", "deny", "allow", "allow", "log"][..]);
    (0..200, matched, action, 0..8).prop_map(|(id, (call, key, entries), action, quota)| {
        let mut matched = json!({ "runtime_call": call });
        if !entries.is_empty() {
            matched[key] = json!(entries);
        }
        if action != "allow" && (1..3).contains(&quota) {
            matched["quota"] = json!({ "count_per_minute": quota });
        }
        json!({ "id": format!("r{id}"), "match": matched, "action": action })
    })
}

fn any_file(most: usize) -> impl Strategy<Value = Vec<Item>> {
    prop::collection::vec(any_item(), 0..=most)
}

fn document(items: &[Item]) -> Document {
    let mut file = json!({});
    for (section, key, value) in items {
        match (if key.is_empty() { &mut file[section] } else { &mut file[section][key] }, value) {
            (Value::Array(list), Value::Array(more)) => list.extend_from_slice(more),
            (place, _) => *place = value.clone(),
        }
    }
    Document::parse("generated", file.to_string()).unwrap()
}

/// What the rules make of the same acts three times over, in a little more than a minute.
fn evaluations(policy: &Policy) -> Vec<Evaluation> {
    let (mut evaluator, start) = (Evaluator::new(policy.rules.clone()), Instant::now());
    let acts = ACTS.iter().cycle().take(ACTS.len() * 3).zip(0..);
    acts.map(|(act, step)| evaluator.decide(&call(act), start + Duration::from_secs(2 * step))).collect()
}

/// Each request that the policy lets through.
fn grants(policy: &Policy) -> BTreeSet<String> {
    let Policy { filesystem, network, environment, syscalls, limits, .. } = policy;
    let mut granted = BTreeSet::new();
    let mut grant = |is_granted: bool, what: std::fmt::Arguments| granted.extend(is_granted.then(|| what.to_string()));
    for path in PATHS.iter().chain(&["/usr", "/tmp"]).map(|folder| Path::new(folder).join("file")) {
        let mounts = filesystem.places.iter().filter(|(target, _)| path.starts_with(target));
        match mounts.max_by_key(|(target, _)| target.as_os_str().len()) {
            Some((target, Place::Bind { source, access, .. })) => {
                let host = source.join(path.strip_prefix(target).unwrap());
                grant(true, format_args!("read {host:?} at {path:?}"));
                grant(*access == Access::Write, format_args!("change {host:?} at {path:?}"));
                grant(*access == Access::Write, format_args!("write at {path:?}"));
            }
            Some((_, Place::Tmpfs)) => grant(true, format_args!("write at {path:?}")),
            Some((_, Place::Hidden)) | None => {}
        }
    }
    for path in ["Makefile", ".envrc", "other"] {
        let is_open = filesystem.workspace == Access::Write && !filesystem.protect.contains(Path::new(path));
        grant(is_open, format_args!("change {path}"));
    }
    grant(filesystem.proc == Access::Write, format_args!("write /proc"));
    for host in ["a.test", "b.a.test", "c.b.a.test", "c.test", "10.1.2.3", "10.1.0.1", "10.9.9.9", "192.0.2.1"] {
        for port in [22, 80, 443, 444, 9001] {
            let endpoint = Endpoint { host: host.parse().unwrap(), port };
            for address in ["192.0.2.1", "10.1.2.3", host].iter().filter_map(|address| address.parse().ok()) {
                let is_open = network.mode == NetworkMode::Host || network.may_dial(&endpoint, address);
                grant(is_open, format_args!("reach {endpoint} at {address}"));
            }
        }
    }
    environment.keep.iter().for_each(|name| grant(true, format_args!("keep {name}")));
    environment.set.iter().for_each(|(name, value)| grant(true, format_args!("set {name}={value}")));
    for ((limit, usual), halves) in LIMITS.into_iter().flat_map(|limit| [1, 2, 3, 100].map(|halves| (limit, halves))) {
        let amount = usual * halves / 2;
        grant(limits.get(limit).is_none_or(|most| amount <= most), format_args!("use {amount} of {limit}"));
    }
    grant(syscalls.on_refusal == Refusal::Error, format_args!("outlive a refusal"));
    for name in CALLS {
        let (decision, values) = (syscalls.calls.get(&name.parse().unwrap()), [0, 1, 2, 6, 64, 0x5412]);
        for at in 0..216 {
            let args = [values[at % 6], values[at / 6 % 6], values[at / 36], 0, 0, 0];
            let is_allowed = match decision {
                Some(Decision::ByArgument(rule)) => rule.ways().any(|way| way.iter().all(|test| test.holds(&args))),
                decision => decision == Some(&Decision::Always),
            };
            grant(is_allowed, format_args!("{name} {at}"));
        }
    }
    for (step, evaluation) in evaluations(policy).iter().enumerate() {
        grant(evaluation.is_allowed, format_args!("act {step}"));
    }
    granted
}

/// Gives the number of cases.
fn for_all<S: Strategy>(inputs: S, test: impl Fn(S::Value) -> Result<(), TestCaseError>) -> u32 {
    let cases = if is_soak() { 20_000 } else { 300 };
    let config = Config { cases, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&inputs, test).unwrap_or_else(|error| panic!("{error}"));
    cases
}

#[test]
fn no_tenant_or_user_layer_widens_the_platforms() {
    let (tightened, refused) = (Cell::new(0), Cell::new(0));
    let cases = for_all((any_file(30), any_file(5), any_file(5)), |(platform, tenant, user)| {
        let mut stack = Stack::new(DEFAULT.clone());
        stack.push(vec![document(&platform)]).unwrap();
        let mut before = grants(&stack.policy);
        for layer in [tenant, user] {
            // As the platform's own file it would have its way.
            let (mut unchecked, conflicts) = (stack.policy.clone(), stack.conflicts.len());
            let is_added = |grant: &String| !grant.starts_with("act") && !before.contains(grant);
            let would_widen = unchecked.apply(&document(&layer)).is_ok() && grants(&unchecked).iter().any(is_added);
            stack.push(vec![document(&layer)]).unwrap();
            let after = grants(&stack.policy);
            prop_assert!(after.is_subset(&before), "it gains {:?}", after.difference(&before).collect::<Vec<_>>());
            prop_assert!(!would_widen || stack.conflicts.len() > conflicts, "an attempt to widen is no error");
            tightened.set(tightened.get() + u32::from(after != before));
            refused.set(refused.get() + u32::from(would_widen));
            before = after;
        }
        Ok(())
    });
    assert!(tightened.get() > cases / 4 && refused.get() > cases / 4, "{tightened:?} {refused:?}");
}

#[test]
fn the_order_of_a_layers_files_and_entries_changes_no_decision() {
    let files = prop::collection::vec(any_file(4), 2..5);
    let orders = files.prop_flat_map(|files| (Just(files.clone()), Just(files).prop_shuffle()));
    let compared = Cell::new(0);
    let cases = for_all((prop::option::of(any_file(30)), orders), |(platform, (files, mut shuffled))| {
        // Within a file only the rules are turned round, since here a repeated key keeps its last value.
        for file in &mut shuffled {
            let (rules, rest): (Vec<_>, Vec<_>) = file.drain(..).partition(|item| item.0 == "rules");
            *file = rules.into_iter().rev().chain(rest).collect();
        }
        let [one, other] = [files, shuffled].map(|files| {
            let mut stack = Stack::new(DEFAULT.clone());
            platform.iter().for_each(|items| stack.push(vec![document(items)]).unwrap());
            stack.conflicts.clear();
            stack.push(files.iter().map(|items| document(items)).collect()).unwrap();
            let disagrees =
                stack.conflicts.iter().any(|conflict| conflict.message.to_string().contains("two meanings"));
            (!disagrees).then(|| (stack.conflicts.len(), grants(&stack.policy), evaluations(&stack.policy)))
        });
        prop_assert_eq!(&one, &other);
        compared.set(compared.get() + u32::from(one.is_some()));
        Ok(())
    });
    assert!(compared.get() > cases / 2, "{compared:?}");
}
