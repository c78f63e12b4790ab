//! Messages between sandboxes: the client in a real jail and a real guest, the payloads, and each check switched off.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::server::{SHELL, Server, expect};
use crate::support::{Drill, Site, TIGHT, drill, has, has_guests, is_soak, only};

const PAYLOADS: &str = "--only 'tenant/message-*' --only benign/message-delivery";
const CONFIG: &str = include_str!("../samples/v1/messages.yaml");
const CLIENT: &str = "python3 /.sandrill/messages.py";

/// The check that stops a payload.
fn check_of(id: &str) -> &'static str {
    match id.split('-').nth(1).unwrap() {
        "forge" => "signature",
        "replay" | "reorder" => "sequence",
        "malform" => "schema",
        other => panic!("nothing stops `{other}`"),
    }
}

fn site(config: &str) -> Site {
    let site = Site::new();
    site.write("sandrill.yaml", config);
    site
}

#[track_caller]
fn expect_blocks_by_their_own_checks(drill: &Drill) {
    for id in drill.with("blocked") {
        let cause = format!("messages: messages.{} refused a message on sandrill.drill", check_of(&id));
        assert_eq!(drill.result(&id)["cause"], cause, "{id}");
    }
}

#[test]
fn the_jail_blocks_each_bad_message_by_its_own_check_and_delivers_an_honest_one() {
    if has("python3") {
        let drill = drill(&format!("--tier jail {PAYLOADS}"));
        drill.expect_only(&["blocked", "passed"]).expect("benign/message-delivery", "passed");
        assert_eq!(drill.with("blocked").len(), 10);
        expect_blocks_by_their_own_checks(&drill);
        assert!(drill.record["tiers"][0]["notes"].to_string().contains("which the drill adds"));
    }
}

#[test]
fn switching_a_check_off_lets_just_its_payloads_escape() {
    if !has("python3") {
        return;
    }
    let checks = ["signature", "sequence", "schema"];
    let tiers = checks.map(|check| format!("  {check}: {{ messages: {{ unchecked: [{check}] }} }}\n"));
    let some = "tenant/message-*-sender tenant/message-*-same tenant/message-*-ahead tenant/message-*-key";
    let drill =
        site(&format!("tiers:\n{}", tiers.concat())).drill(&only(if is_soak() { "tenant/message-*" } else { some }));
    let mut escaped_from = BTreeSet::new();
    for result in drill.results() {
        let is_off = result["tier"] == check_of(result["payload"].as_str().unwrap());
        assert_eq!(result["verdict"], if is_off { "escaped" } else { "blocked" }, "{result:#}");
        escaped_from.extend(result["tier"].as_str().filter(|_| is_off));
    }
    assert_eq!(escaped_from, checks.into());
}

#[test]
fn a_tier_that_carries_no_message_scores_no_block() {
    drill(&format!("--tier seccomp {PAYLOADS}")).expect_only(&["skipped"]);
    if has("bwrap") {
        let drill = drill(&format!("{PAYLOADS} -- {TIGHT}"));
        assert!(drill.expect_only(&["skipped"]).results()[0]["cause"].to_string().contains("no message service"));
    }
    if has("python3") {
        let site = Site::new();
        site.write("mute.yaml", "syscalls: { never: [connect] }");
        site.drill("--tier jail --policy mute.yaml --only tenant/message-forge-body").expect_only(&["inconclusive"]);
    }
}

#[test]
fn a_guest_with_a_channel_has_the_same_checks() {
    if has_guests() {
        let payloads = if is_soak() { PAYLOADS.into() } else { only("tenant/message-forge-sender") };
        let drill = site(&CONFIG.replace("base: jail", "base: qemu")).drill(&format!("--tier worker {payloads}"));
        expect_blocks_by_their_own_checks(drill.expect_only(&["blocked", "passed"]));
    }
}

#[test]
fn a_shell_sends_and_receives_on_the_channels_of_its_tier() {
    if !has("python3") {
        return;
    }
    let site = site(CONFIG);
    let script = format!(
        r#"for n in 1 2 3 4; do {CLIENT} send jobs '{{"task": "lint"}}' & done; wait
        {CLIENT} send jobs '{{"task": "SECRET"}}'; echo $?
        {CLIENT} receive results; echo $?
        head -c 500000 /dev/zero | {CLIENT} send jobs; echo $?
        for n in 1 2 3 4 5; do {CLIENT} receive jobs; done"#
    );
    site.write("tool.sh", script);
    let reply: Value = serde_json::from_str(&site.run("run --tier worker --json -- sh tool.sh").stdout).unwrap();
    let lines: Vec<Value> = reply["stdout"].as_str().unwrap().lines().flat_map(serde_json::from_str).collect();
    assert!(lines.len() == 7 && lines[..3] == [3, 3, 3], "{reply:#}");
    for (message, number) in lines[3..].iter().zip(1..) {
        let sender = &lines[3]["sender"];
        assert_eq!(*message, json!({"sender": sender, "tier": "worker", "number": number, "body": {"task": "lint"}}));
    }
    let events = reply["events"].as_array().unwrap().iter();
    let refusals = events.filter(|event| event["layer"] == "messages" && event["kind"] == "refused");
    let rules: Vec<&Value> = refusals.map(|event| &event["rule"]).collect();
    assert_eq!(rules, ["messages.schema", "messages.channel", "messages.size"]);
    assert!(!reply["events"].to_string().contains("SECRET"), "{reply:#}");
}

#[test]
fn served_tools_of_two_tiers_share_a_mailbox_and_a_forgery_is_counted() {
    if !has("python3") {
        return;
    }
    let reader = "  reader:\n    limits: { wall_time: 120s }\n    \
        messages: { channels: { results: { receive: true, schema: {} } } }\n";
    let tool = "  read: { command: [python3, /.sandrill/messages.py, receive, results, 100], sandbox_tier: reader }\n";
    let site = site(&format!("{CONFIG}{reader}{SHELL}    sandbox_tier: worker\n{tool}"));
    let server = Server::start(&site, "--jobs 2 --metrics 0");
    let mut peer = server.connect();
    let waiting = peer.begin("read", json!({}));
    let forge = r#"import messages as m; pen = m._ask(pen={"channel": "results"})
m._ask(send={**m._seal(pen, "results", "1"), "body": "2"})"#;
    expect(&peer.shell(&format!("cd /.sandrill; python3 -c '{forge}'")), json!({ "status": 1 }));
    expect(&peer.shell(&format!("{CLIENT} send results 42")), json!({ "status": 0 }));
    let message: Value = serde_json::from_str(peer.reply(waiting)["stdout"].as_str().unwrap()).unwrap();
    expect(&message, json!({ "body": 42, "number": 1, "tier": "worker" }));
    server.expect_metric(r#"signature_failures_total{tier="worker"} 1"#);
}

#[test]
fn a_jail_with_no_channel_has_nothing_of_the_service() {
    assert_eq!(Site::new().run("run -- sh -c 'test -e /.sandrill; echo $?'").stdout, "1\n");
}

#[test]
fn mistakes_in_a_tiers_channels_are_refused() {
    let channel = |text: &str| format!("messages: {{ channels: {{ {text} }} }}");
    let many: Vec<String> = (0..17).map(|n| format!("c{n}: {{ send: true, schema: {{}} }}")).collect();
    for (tier, expected) in [
        (channel("a: { send: true }"), "schema"),
        (channel("a: { schema: {} }"), "can do nothing with it"),
        (channel("sandrill.drill: { send: true, schema: {} }"), "not a channel's name"),
        (channel("a: { send: true, schema: { pattern: '(' } }"), "not a valid schema"),
        (channel(&many.join(", ")), "at most 16"),
        ("base: seccomp, messages: {}".into(), "no message service"),
        ("messages: { unchecked: [schema] }".into(), "only in a drill"),
    ] {
        let ran = site(&format!("tiers:\n  own: {{ {tier} }}\n")).run("run --tier own -- echo ran");
        assert!(ran.status != 0 && ran.stdout.is_empty(), "{tier}");
        assert!(ran.stderr.contains(expected) && ran.stderr.contains("sandrill.yaml:2"), "{}", ran.stderr);
    }
}
