//! What rules match, and which of them decides. These are pure functions, so no address here is dialled.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandrill_api::{EventKind, Layer, Severity};
use sandrill_config::{Document, Problem};
use sandrill_policy::Policy;
use sandrill_policy::rules::{Evaluator, RuntimeCall};

pub const EXAMPLE: &str = include_str!("../samples/v1/rules.yaml");

/// A name, and then a command, paths, a module, or a host, an address and a port, each of which may be `-`.
pub fn call(line: &str) -> RuntimeCall {
    let mut words = line.split(' ').map(|word| word.replace('␣', " "));
    let mut call = RuntimeCall { name: words.next().unwrap(), ..RuntimeCall::default() };
    match &*call.name {
        "subprocess.run" => call.argv = words.collect(),
        "file.read" | "file.write" => call.paths = words.map(Into::into).collect(),
        "module.import" => call.module = words.next(),
        _ => {
            call.host = words.next().filter(|host| host != "-");
            call.ip = words.next().and_then(|address| address.parse().ok());
            call.port = words.next().and_then(|port| port.parse().ok());
        }
    }
    call
}

fn read(text: &str) -> Result<Policy, Problem> {
    let mut policy = Policy::default();
    policy.apply(&Document::parse("p.yaml", text)?).map(|()| policy)
}

/// Each rule is an action and what its `match` has after `runtime_call:`. Rule N is on line N + 2, and its id is `rN`.
pub fn written(rules: &[&str]) -> String {
    let line = |(index, rule): (usize, &&str)| {
        let (action, matched) = rule.split_once(' ').unwrap();
        format!("  - {{ id: r{index}, action: {action}, match: {{ runtime_call: {matched} }} }}\n")
    };
    format!("rules:\n{}", rules.iter().enumerate().map(line).collect::<String>())
}

/// Calls are parted by `|`.
#[track_caller]
fn expect(rules: &[&str], denied: &str, allowed: &str) {
    let mut evaluator = Evaluator::new(read(&written(rules)).unwrap().rules);
    for (calls, is_allowed) in [(denied, false), (allowed, true)] {
        for line in calls.split('|').map(str::trim) {
            assert_eq!(evaluator.decide(&call(line), Instant::now()).is_allowed, is_allowed, "{line}");
        }
    }
}

#[test]
fn the_manuals_three_rules_act_and_name_themselves() {
    let rules = read(EXAMPLE).unwrap().rules;
    assert!(rules.ids().eq(["no-intranet", "no-shell-strings", "spawn-rate"]));
    assert!(rules.watches("socket.connect") && !rules.watches("file.read"));
    let (mut evaluator, start) = (Evaluator::new(rules), Instant::now());
    let mut fired = |line: &str, second| {
        let ruling = evaluator.decide(&call(line), start + Duration::from_secs(second));
        assert!(ruling.events.iter().all(|event| event.layer == Layer::Runtime));
        assert_eq!(ruling.is_allowed, ruling.events.iter().all(|event| event.kind == EventKind::Logged));
        ruling.events.into_iter().map(|event| (event.rule, event.severity)).collect::<Vec<_>>()
    };
    for command in ["bash -c id", "/bin/bash -c id", "sh -c cat␣</dev/tcp/a/1"] {
        let shell = ("rules.no-shell-strings".into(), Some(Severity::Critical));
        assert_eq!(fired(&format!("subprocess.run {command}"), 0), [shell]);
    }
    assert_eq!(fired("socket.connect - 198.51.100.7 80", 0), [("rules.no-intranet".into(), None)]);
    assert_eq!(fired("socket.connect - 198.51.101.7 80", 0), []);
    // The three refused starts count too, until their minute is over.
    for (second, quiet) in [(30, 27), (59, 0), (60, 3)] {
        assert!((0..quiet).all(|_| fired("subprocess.run bash script.sh", second).is_empty()));
        assert_eq!(fired("subprocess.run ls", second), [("rules.spawn-rate".into(), None)]);
    }
}

#[test]
fn each_key_matches_any_spelling_and_no_lookalike() {
    expect(
        &["deny os.system, argv_any: [rm, 'bash  -c']"],
        "subprocess.run /bin/rm x | subprocess.run sh -c a;rm␣b | subprocess.run env bash -ce x",
        "subprocess.run terraform | subprocess.run bash x -c | file.read /bin/rm",
    );
    expect(
        &["deny open, path_any: [/etc//ssh/, '/home/*/.aws', '**/*.pem']"],
        "file.read /etc/ssh | file.write /etc/./ssh/a/b | file.read /../tmp/../etc/ssh/key | file.read /home/a/.aws/x
         | file.read /a/b/k.pem | file.read /tmp/link /etc/ssh/key",
        "file.read /etc/sshd | file.read /etc/ssh/../hosts | file.read /home/a/b/.aws | file.read /a/k.pem.txt",
    );
    expect(
        &["deny [net.connect, getaddrinfo], host_any: [Paste.Test., '*.corp.test', 192.0.2.1]"],
        "socket.connect PASTE.test. | socket.resolve a.b.corp.test | socket.connect a.test 192.0.2.1",
        "socket.connect nopaste.test | socket.resolve corp.test | socket.resolve acorp.test | socket.connect - 192.0.2.2",
    );
    expect(
        &["deny connect, remote_ip_cidr: [198.51.100.0/24, '2001:DB8::/32', '::ffff:192.0.2.0/120'], remote_port: 1-99"],
        "socket.connect - ::ffff:198.51.100.1 80 | socket.connect [::ffff:c633:6401] - 80 | socket.connect - 192.0.2.9 80
         | socket.connect 2001:db8::1%eth0 - 1",
        "socket.connect - 198.51.100.1 100 | socket.connect - 2001:db9::1 80 | socket.connect - ::c633:6401 80",
    );
    expect(
        &["deny require, module_any: [os, 'node:fs']"],
        "module.import os.path | module.import node:os | module.import fs/promises",
        "module.import ossaudiodev | module.import fs-extra | module.import my.os",
    );
}

#[test]
fn the_narrower_rule_wins_and_in_doubt_the_deny() {
    let ranges = ["10.0.0.0/8", "[10.1.0.0/16, 192.0.2.1]", "10.1.1.0/24"];
    let [wide, middle, narrow] = ranges.map(|range| format!("connect, remote_ip_cidr: {range}"));
    expect(
        &[&format!("deny {narrow}"), &format!("allow {middle}"), &format!("deny {wide}"), "allow connect"],
        "socket.connect - 10.2.0.1 | socket.connect - 10.1.1.1",
        "socket.connect - 10.1.2.1 | socket.connect - 192.0.2.7",
    );
    expect(
        &["deny exec", "allow exec, argv_any: [git status, sh -c make]"],
        "subprocess.run git push | subprocess.run curl git status | subprocess.run sh -c make␣&&␣id",
        "subprocess.run /usr/bin/git status -s | subprocess.run sh -c make",
    );
    expect(
        &["deny open, path_any: /srv", "allow open, path_any: /srv/public", "allow file.read, path_any: /srv"],
        "file.write /srv/key | file.write /srv/public/link /srv/key",
        "file.write /srv/public/page | file.read /srv/key",
    );
    expect(&["deny import, module_any: os", "allow import, module_any: os"], "module.import os", "module.import sys");
    // No exception lifts a quota.
    let rules = ["deny exec", "allow exec, argv_any: git", "deny exec, quota: { count_per_minute: 1 }"];
    let mut evaluator = Evaluator::new(read(&written(&rules)).unwrap().rules);
    let allowed = [(); 2].map(|()| evaluator.decide(&call("subprocess.run git"), Instant::now()).is_allowed);
    assert_eq!(allowed, [true, false]);
}

#[test]
fn a_policy_without_rules_keeps_its_digest() {
    assert!(serde_json::json!(Policy::default()).get("rules").is_none());
    assert!(serde_json::json!(read(EXAMPLE).unwrap()).get("rules").is_some());
}

#[test]
fn a_mistake_in_a_rule_is_pointed_at() {
    let many = format!("deny import, module_any: [{}]", ["m"; 5000].join(", "));
    for (rule, expected) in [
        ("deny subproces.run", "did you mean `subprocess.run`?"),
        ("block exec", "use one of: allow, deny, log"),
        ("deny exec, argv: x", "did you mean `argv_any`?"),
        ("allow exec, argv_any: []", "lists nothing"),
        ("allow exec, argv_any: ", "lists nothing"),
        ("deny open, path_any: ~/.ssh", "not an absolute path"),
        ("deny connect, remote_ip_cidr: 10.1.2.3/8", "write `10.0.0.0/8`"),
        ("deny connect, remote_ip_cidr: '::/129'", "not a range"),
        ("deny connect, host_any: 'a.test:80'", "`remote_port`"),
        ("deny exec, quota: { count_per_minute: 0 }", "out of range"),
        ("allow exec, quota: { count_per_minute: 5 }", "cannot allow"),
        (&many, "past the limit"),
    ] {
        let problem = read(&written(&["log exec", rule])).unwrap_err();
        assert!(problem.message.to_string().contains(expected) && problem.line.as_ref().unwrap().0 == 3, "{problem}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 128, ..Default::default() })]

    #[test]
    fn a_range_holds_the_addresses_with_its_first_bits(base: u32, length in 0..=32u32, flipped in 0..32u32, mapped: [bool; 2]) {
        let mask = u32::MAX.checked_shl(32 - length).unwrap_or(0);
        let [start, address] = [base & mask, base ^ (1 << flipped)].map(std::net::Ipv4Addr::from_bits);
        let range = if mapped[0] { format!("::ffff:{start}/{}", length + 96) } else { format!("{start}/{length}") };
        let rules = read(&written(&[&format!("deny connect, remote_ip_cidr: '{range}'")])).unwrap().rules;
        let asked = call(&format!("socket.connect - {}{address}", if mapped[1] { "::ffff:" } else { "" }));
        prop_assert_eq!(Evaluator::new(rules).decide(&asked, Instant::now()).is_allowed, flipped >= 32 - length);
    }
}
