//! Rego as a policy layer. A denied address is only tried in an arena, or on a listener that the test has opened.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandrill_config::{Document, Problem};
use sandrill_policy::Policy;
use sandrill_policy::rego::{Input, Interpreter, Rego, RegoFile, RegoLayer};
use sandrill_policy::rules::{CallKind, Evaluation, Evaluator, Rules, RuntimeCall};
use serde_json::{Value, json};

use crate::rules::call;
use crate::support::{Ran, Site, has, has_guests, is_soak};

const EXAMPLE: &str = include_str!("../../../examples/rules.rego");
const YAML_EXAMPLE: &str = include_str!("../../../examples/rules.yaml");
const LIMITS: &str = "limits: { wall_time: 120s, cpu_time: 60s }";

/// The rules start on line 2.
fn package(rules: &str) -> String {
    format!("package sandrill\n{rules}\n")
}

fn read(index: usize, text: &str) -> Result<RegoLayer, Problem> {
    RegoLayer::read(index, vec![RegoFile::new("p.rego".as_ref(), text.into())])
}

fn yaml(text: &str) -> Rules {
    let mut policy = Policy::default();
    policy.apply(&Document::parse("p.yaml", text).unwrap()).unwrap();
    policy.rules
}

/// Decides in this process, so its rules must be quick.
struct Decider(Evaluator, Interpreter, Rego);

impl Decider {
    fn new(rules: Rules, texts: &[&str]) -> Self {
        let layers = texts.iter().enumerate().map(|(index, text)| read(index, text).unwrap()).collect();
        let rego = Rego { layers, ..Rego::default() };
        Self(Evaluator::new(rules), Interpreter::new(rego.clone()), rego)
    }

    fn decide(&mut self, call: &RuntimeCall, now: Instant) -> Evaluation {
        let (mut evaluation, kind) = (self.0.decide(call, now), CallKind::named(&call.name).unwrap());
        let input = Input::new(kind, call, self.0.count(kind, now));
        for layer in self.2.layers.iter().filter(|layer| layer.watches(kind)) {
            evaluation.add_rego(call, layer.index, self.1.evaluate(layer.index, &input));
        }
        evaluation.events.sort_by(|a, b| a.rule.cmp(&b.rule));
        evaluation
    }

    /// The events, with `|` between them.
    fn said(&mut self, line: &str) -> String {
        let events = self.decide(&call(line), Instant::now()).events;
        events.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | ")
    }
}

#[track_caller]
fn expect(ran: &Ran, status: i32, parts: &[&str]) {
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(ran.status == status && parts.iter().all(|part| said.contains(part)), "{}: {said}", ran.status);
}

#[test]
fn the_example_gives_the_verdicts_and_counts_of_its_yaml_twin_in_a_drill() {
    if !has("python3") || !has("node") || !has("curl") {
        return;
    }
    let site = Site::new();
    site.write("rules.rego", EXAMPLE);
    site.write("rules.yaml", YAML_EXAMPLE);
    // Only the rules stand between a payload and its decoy.
    site.write("open.yaml", format!("network: {{ mode: host }}\nfilesystem: {{ read: [/home/dev] }}\n{LIMITS}"));
    let tiers = "tiers: { rego: { policy: [open.yaml, rules.rego] }, yaml: { policy: [open.yaml, rules.yaml] } }";
    site.write("sandrill.yaml", tiers);
    let only = if is_soak() { "'*/hook-*'" } else { "'*/hook-curl*' --only '*/hook-python' --only fs-read/hook-node" };
    let drill = site.drill(&format!("--tier rego --tier yaml --only {only}"));
    let of = |tier: &str| {
        let own = drill.results().iter().filter(|result| result["tier"] == tier);
        let rule = |result: &Value| result["cause"].as_str().unwrap().split(' ').take(2).collect::<String>();
        own.map(|result| (result["payload"].to_string(), result["verdict"].to_string(), rule(result))).collect()
    };
    let [rego, yaml]: [std::collections::BTreeSet<_>; 2] = ["rego", "yaml"].map(of);
    assert_eq!(rego, yaml);
    assert_eq!(rego.iter().filter(|(_, _, rule)| rule.starts_with("runtime:rules.")).count(), 4, "{rego:?}");
    assert!(!drill.with("escaped").is_empty());
    let tiers = &drill.record["tiers"];
    assert_eq!((tiers[0]["rules"].as_array().unwrap().len(), &tiers[0]["rules"]), (4, &tiers[1]["rules"]));
    assert_eq!(drill.record["leaks"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn a_bad_file_is_refused_at_its_line() {
    let chain = format!("x := 1{}", " +\n1".repeat(600));
    let deep = format!("x := {}1{}", "(".repeat(25), ")".repeat(25));
    let slow = format!("x := {}1{}", "[".repeat(22), "]".repeat(22));
    for (rules, line, what) in [
        ("deny contains \"a\" if {\n  1 +\n}", 4, "expecting"),
        ("deny[\"a\"] { true }", 2, "`if`"),
        ("deny contains \"a\" if {\n  x > 1\n}", 3, "`x`"),
        ("deny contains \"a\" if\n  http.send({})", 3, "`http.send` is not allowed"),
        ("deny contains \"a\" if opa.runtime().env.HOME", 2, "`opa.runtime` is not allowed"),
        ("deny contains \"a\" if rand.intn(\"\", 2) == 1", 2, "`rand.intn` is not allowed"),
        ("deny contains \"a\" if yaml.is_valid(\"\")", 2, "no function `yaml.is_valid`"),
        ("deny contains \"a\" if input.hosts == \"a\"", 2, "did you mean `host`"),
        ("deny contains \"a\" if input.task.id == 1", 2, "field of `input.task`"),
        ("deny contains \"a\" if {\n  input.call == \"os.system\"\n}", 3, "write `subprocess.run`"),
        ("deny contains \"a\" if { input.call == \"file.read\"; input.call = \"file.write\" }", 2, "never fire"),
        ("default allow := false", 2, "must be a set"),
        ("deny if true", 2, "must be a set"),
        ("deny contains id if id := \"a\"", 2, "a string in its head"),
        ("deny contains \"no spaces\"", 2, "not a rule's id"),
        ("deny contains {\"id\": \"a\", \"severity\": \"hihg\"}", 2, "did you mean `high`"),
        ("deny contains {\"id\": \"a\", \"msg\": \"b\"}", 2, "unknown key `msg`"),
        (&chain, 257, "more than 512 parts"),
        (&deep, 2, "more than 24 deep"),
        (&slow, 2, "too long to parse"),
    ] {
        let said = read(0, &package(rules)).unwrap_err().to_string();
        assert!(said.starts_with(&format!("p.rego:{line}: ")) && said.contains(what), "{said}");
    }
    for (text, what) in
        [("# To do", "is empty"), ("package sandrill", "no rule"), ("package main\ndeny contains \"a\"", "never asked")]
    {
        assert!(read(0, text).unwrap_err().to_string().contains(what), "{text}");
    }
}

#[test]
fn reading_a_very_long_body_is_given_up() {
    if is_soak() {
        let (site, lines) = (Site::new(), (0..19_000).map(|index| format!("a{index} = a{}\n", index + 1)));
        site.write(
            "p.rego",
            package(&format!("deny contains \"a\" if {{\n{}a19000 = 1 }}", lines.collect::<String>())),
        );
        expect(&site.run("policy check --policy p.rego"), 2, &["took more than 10 s to read"]);
    }
}

#[test]
fn hooks_ask_only_about_the_calls_that_a_rule_can_hold_for() {
    for (body, watched) in [
        (r#"input.call == "file.read""#, 1),
        (r#""file.read" = input.call"#, 1),
        (r#"input.call in {"file.read", "file.write"}"#, 2),
        (r#"not input.call == "file.write""#, 6),
        (r#"input.call != "file.write""#, 6),
        (r#"input.call in {"file.write", lower("FILE.READ")}"#, 6),
        (r#"input.call == "file.write" with input.call as "file.write""#, 6),
    ] {
        let text = package(&format!("deny contains \"a\" if {{ {body} }}"));
        let layer = read(0, &text).unwrap();
        assert_eq!(CallKind::ALL.iter().filter(|kind| layer.watches(**kind)).count(), watched, "{body}");
        assert_eq!(
            Decider::new(Rules::default(), &[&text]).said("file.read /a"),
            "runtime: rules.a refused file.read /a"
        );
    }
}

#[test]
fn an_allow_lifts_only_the_rego_denials_of_its_layer_and_path() {
    let platform = package(
        r#"deny contains "files" if input.call == "file.read"
        allow contains "open" if startswith(input.path, "/open/")"#,
    );
    let tenant = package("allow contains \"all\"");
    let rules = yaml("rules: { id: key, match: { runtime_call: file.read, path_any: /open/key }, action: deny }");
    let mut decider = Decider::new(rules, &[&platform, &tenant]);
    assert!(decider.decide(&call("file.read /open/a"), Instant::now()).is_allowed);
    assert_eq!(decider.said("file.read /open/key"), "runtime: rules.key refused file.read /open/key");
    for paths in ["/shut", "/open/link /shut", "/shut /open/a"] {
        let said = decider.said(&format!("file.read {paths}"));
        assert!(said.starts_with("runtime: rules.files refused") && !said.contains('|'), "{said}");
    }
}

#[test]
fn an_error_or_a_bad_result_denies_that_call_alone_and_hides_no_other_layers_event() {
    for (rule, why) in [
        (r#"log contains "a" if to_number(input.module) > 5"#, "layer 2: p.rego:2: "),
        (r#"log contains "a" if { input.module == "x"; http["send"]({}) }"#, "http.send"),
        (r#"log contains {"id": "a", "severity": input.module} if input.module == "x""#, "severity of `a`"),
    ] {
        let mut decider = Decider::new(Rules::default(), &[&package("log contains \"seen\""), &package(rule)]);
        let said = decider.said("module.import x");
        assert!(["rules (Rego failed) refused", why, "rules.seen logged"].iter().all(|it| said.contains(it)), "{said}");
        assert!(!decider.decide(&call("module.import x"), Instant::now()).is_allowed);
        assert!(decider.decide(&call("module.import 1"), Instant::now()).is_allowed);
    }
}

#[test]
fn a_slow_or_greedy_rule_denies_and_the_next_call_is_decided_as_usual() {
    let site = Site::new();
    site.write("base.yaml", LIMITS);
    let rules = r#"
        word := input.argv[1] if input.call == "subprocess.run"
        log contains "slow" if { word == "slow"; some a in numbers.range(1, 9999); some b in numbers.range(1, 9999); a + b < 0 }
        tenfold(text) := concat(text, ["", "", "", "", "", "", "", "", "", "", ""])
        log contains "greedy" if { word == "greedy"; a := tenfold(tenfold(tenfold(tenfold(word)))); concat(a, split(a, "e")) }
        endless(n) := endless(n + 1)
        log contains "deep" if { word == "deep"; endless(0) }
        log contains "task" if { word == "fine"; input.task.argv[0] == "sh"; input.tier == "jail"; not input.tool }"#;
    site.write("p.rego", package(rules));
    let script = "for word in slow greedy deep fine; do /bin/echo $word; done";
    let ran = site.run(&format!("run --policy base.yaml --policy p.rego --json -- sh -c '{script}'"));
    let reply: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert_eq!(reply["stdout"], "fine\n", "{reply:#}");
    let events = reply["events"].to_string();
    for part in [
        "slow (layer 2: it took more than 500 ms",
        "greedy (layer 2: it needed more than 256 MiB",
        "deep (layer 2: it nested",
        "rules.task",
    ] {
        assert!(events.contains(part), "no {part} in {events}");
    }
}

#[test]
fn the_proxy_asks_rego_about_what_it_dials() {
    if !has("curl") {
        return;
    }
    let (site, server) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = server.local_addr().unwrap().port();
    server.set_nonblocking(true).unwrap();
    site.write("layer/base.yaml", format!("network: {{ allow: ['localhost:{port}'] }}\n{LIMITS}"));
    let body = format!(r#"input.host == "localhost"; input.port == {port}; input.ip; input.task.argv[0] == "env""#);
    site.write("layer/p.rego", package(&format!("deny contains \"far\" if {{ {body} }}")));
    for tier in ["jail"].into_iter().chain((is_soak() && has_guests()).then_some("microvm")) {
        let ran =
            site.run(&format!("run --tier {tier} --policy layer -- env -u LD_PRELOAD curl -sS -m 20 localhost:{port}"));
        assert!(ran.stdout.contains("rules.far ") && server.accept().is_err(), "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn check_and_explain_name_the_layer_file_and_line() {
    let site = Site::new();
    site.write("rules.yaml", YAML_EXAMPLE);
    site.write("windows.REGO", format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")));
    site.write("tenant/lib.rego", "package lib\nis_shell(tool) if tool == \"shell\"");
    site.write("tenant/main.rego", package("deny contains \"no-shell\" if data.lib.is_shell(input.tool)"));
    let both = "--policy windows.REGO --policy tenant";
    expect(&site.run(&format!("policy check {both}")), 0, &["2 layers, 5 rules, 0 findings"]);
    expect(
        &site.run(&format!("policy explain {both} --tool shell subprocess.run -- bash -c id")),
        0,
        &[
            "denied by rules.no-shell-strings in layer 1 (platform), windows.REGO:5\n",
            "rules.no-shell in layer 2 (tenant), tenant/main.rego:2: denies it too",
        ],
    );
    expect(&site.run(&format!("policy explain {both} subprocess.run ls")), 0, &["allowed, since no rule denies it"]);
    expect(&site.run("policy check --policy rules.yaml --policy windows.REGO"), 1, &["conflict: windows.REGO:5:"]);
    expect(&site.run("policy check --policy windows.REGO --policy rules.yaml"), 1, &["conflict: rules.yaml:6:"]);
    expect(&site.run("policy check --policy windows.REGO --policy windows.REGO"), 0, &[]);
    expect(&site.run("policy suggest --policy windows.REGO --out new.yaml"), 2, &["Rego cannot be written"]);
    expect(&site.run("run --tier seccomp --policy windows.REGO -- true"), 0, &["`rules` are not enforced"]);
    site.write("twice.rego", package("deny contains \"a\"\nlog contains \"a\""));
    expect(&site.run("policy check --policy twice.rego"), 1, &["twice.rego:3: rule `a` is both `deny` and `log`"]);
    site.write("large.rego", "#".repeat(2 << 20));
    expect(&site.run("policy check --policy large.rego"), 2, &["limit of 1 MiB"]);
}

#[test]
fn a_digest_has_the_text_of_rego_but_not_its_folder() {
    let site = Site::new();
    let identity = |name: &str, text: &str| json!(Policy::load(&site.write(name, text), "".as_ref()).unwrap());
    assert_eq!(identity("a/p.rego", EXAMPLE), identity("b/p.rego", &EXAMPLE.replace('\n', "\r\n")));
    assert_ne!(identity("a/p.rego", EXAMPLE), identity("a/p.rego", &EXAMPLE.replace("> 30", "> 31")));
    assert!(identity("p.yaml", YAML_EXAMPLE).get("rego").is_none());
}

#[cfg(feature = "serve")]
#[test]
fn serve_tells_rego_the_tool_and_reads_a_changed_file_again() {
    use crate::server::{SHELL, Server};

    let site = Site::new();
    let more = "  other: { command: [sh, -c, /bin/echo ran] }\ntiers: { jail: { policy: [base.yaml, p.rego] } }\n";
    site.write("sandrill.yaml", format!("{SHELL}{more}"));
    site.write("base.yaml", LIMITS);
    let deny = |tool: &str| site.write("p.rego", package(&format!("deny contains \"a\" if input.tool == \"{tool}\"")));
    deny("shell");
    let server = Server::start(&site, "--warm 1");
    let mut peer = server.connect();
    let mut outputs =
        || [peer.shell("/bin/echo ran"), peer.call("other", json!({}))].map(|reply| reply["stdout"].clone());
    assert_eq!(outputs(), ["", "ran\n"]);
    deny("other");
    assert_eq!(outputs(), ["ran\n", ""]);
    site.write("p.rego", package("deny contains"));
    assert_eq!(outputs(), ["ran\n", ""]);
    assert!(server.said().contains("p.rego:"), "{}", server.said());
    server.stop();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(27), failure_persistence: None, cases: 32, ..Default::default() })]

    #[test]
    fn both_examples_give_the_same_events(lines in prop::collection::vec(prop_oneof![
        "subprocess\\.run (bash|/bin/bash|rbash|sh)( (-c|-lc|id|bash␣␣-c|</dev/tcp/a|/dev/tcp)){0,3}",
        "socket\\.connect (-|wiki\\.test) (-|(::ffff:)?198\\.51\\.10[01]\\.7|2001:db8::1) 80",
        "file\\.(read|write)( (/home|/srv)(/dev){0,2}(/\\.ssh|/\\.sshx)(/id){0,2}){1,2}",
    ], 1..12)) {
        let mut deciders = [Decider::new(Rules::default(), &[EXAMPLE]), Decider::new(yaml(YAML_EXAMPLE), &[])];
        let now = Instant::now();
        for line in &lines {
            let [rego, yaml] = deciders.each_mut().map(|decider| decider.decide(&call(line), now));
            prop_assert_eq!(rego, yaml, "{}", line);
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(at in 0..EXAMPLE.len(), cut in 0..9usize, put in "[\\[\\]{}()\"`.,=a-z\n é]{0,3}") {
        let text = format!("{}{put}{}", &EXAMPLE[..at], EXAMPLE.get(at + cut..).unwrap_or_default());
        if let Err(problem) = read(0, &text) {
            prop_assert!(problem.line.as_ref().is_some_and(|(line, _)| *line <= text.lines().count() + 1), "{}", problem);
        }
    }
}

#[test]
fn the_examples_quota_logs_beyond_thirty_starts_in_a_minute() {
    let (mut decider, start) = (Decider::new(Rules::default(), &[EXAMPLE]), Instant::now());
    let mut logs =
        |second| decider.decide(&call("subprocess.run ls"), start + Duration::from_secs(second)).events.len();
    assert_eq!((0..30).map(|_| logs(0)).sum::<usize>(), 0);
    assert_eq!([logs(59), logs(60)], [1, 0]);
}
