//! The audit log, events and metrics.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::processes::eventually;
use crate::server::{Collector, SHELL, Server, expect, get, lines};
use crate::support::{Ran, Site, has, is_soak, test_tool};

const FIELDS: &str = "timestamp task_id trace_id event_type syscall_or_api args verdict severity latency_ms";

fn has_every_field(event: &Value) -> bool {
    FIELDS.split(' ').all(|field| event.get(field).is_some())
}

#[test]
fn calls_at_once_lose_no_event_and_each_keeps_its_trace() {
    let (calls, each, flood) = if is_soak() { (200, 500, 50_000) } else { (200, 10, 11_000) };
    let (site, collector) = (Site::new(), Collector::start());
    // Each waits at the pipe until all have begun, and is then refused a system call again and again.
    let tool = "tools:\n  refused:\n    arguments: { properties: { times: { type: integer } } }
    command: [perl, -e, 'open(F, \">$ARGV[0]-\" . rand); flock(G, 1) if open(G, \"<gate\"); chroot(\"/\") for 1..$ARGV[0]', '{times}']
    limits: { wall_time: 200s, cpu_time: 100s }";
    site.write("sandrill.yaml", tool);
    let gate = fs::File::open(site.write("workspace/gate", "")).unwrap();
    gate.lock().unwrap();
    let server = Server::start(&site, &format!("--jobs {calls} --otlp {}", collector.url));
    let mut peer = server.connect();
    let (trace, times) = (|call: u64| format!("{:032x}", call + 1), |call: u64| if call == 0 { flood } else { each });
    let begin = |call| {
        let meta = json!({ "traceparent": format!("00-{}-{:016x}-01", trace(call), 7), "tracestate": "a=b", "sandrill/task_id": "t" });
        peer.ask("tools/call", json!({ "name": "refused", "arguments": { "times": times(call) }, "_meta": meta }))
    };
    let ids: Vec<u64> = (0..calls).map(begin).collect();
    eventually("all at once", || (fs::read_dir(site.path("workspace")).unwrap().count() as u64 > calls).then_some(()));
    let opened = std::time::Instant::now();
    gate.unlock().unwrap();
    let replies: Vec<Value> = ids.into_iter().map(|id| peer.reply(id)).collect();
    let seconds = opened.elapsed().as_secs_f64();
    server.stop();
    let (events, [logs, spans]) = (lines(&site, "events.jsonl"), collector.items());
    println!("{} events written in {seconds:.2} s, and all sent", events.len());
    let (mut counted, mut sent) = (HashMap::<(&Value, &Value), u64>::new(), HashMap::<(&Value, &Value), i64>::new());
    for event in &events {
        assert!(has_every_field(event) && event["task_id"] == "t", "{event}");
        let key = (&event["trace_id"], &event["span_id"]);
        *counted.entry(key).or_default() +=
            event["args"]["count"].as_u64().filter(|_| event["syscall_or_api"] == "chroot").unwrap_or(0);
        *sent.entry(key).or_default() -= 1;
    }
    logs.iter().for_each(|log| *sent.entry((&log["traceId"], &log["spanId"])).or_default() += 1);
    assert!(sent.values().all(|difference| *difference == 0));
    assert_eq!((counted.len(), spans.len()), (replies.len(), replies.len()));
    for (call, reply) in (0..).zip(&replies) {
        expect(
            reply,
            json!({ "status": 0, "refusals": [{ "rule": "syscalls.never", "subject": "chroot", "count": times(call) }] }),
        );
        assert_eq!(counted[&(&json!(trace(call)), &reply["request_id"])], times(call));
        let span = spans.iter().find(|span| span["spanId"] == reply["request_id"]).unwrap();
        expect(span, json!({ "traceId": trace(call), "parentSpanId": "0000000000000007", "traceState": "a=b" }));
    }
}

#[test]
fn a_marker_in_the_arguments_is_in_no_log_metric_or_trace() {
    const MARKER: &str = "zq7marker";
    if !has("curl") {
        return;
    }
    let (site, collector) = (Site::new(), Collector::start());
    site.write(
        "sandrill.yaml",
        format!("{SHELL}  python: {{ notebook: python }}\ntiers: {{ jail: {{ policy: policy.yaml }} }}"),
    );
    let rule = "{ id: no-echo, match: { runtime_call: subprocess.run, argv_any: [/bin/echo] }, action: deny, severity: critical }";
    site.write(
        "policy.yaml",
        format!("network: {{ allow: ['allowed.test:80'] }}\nrules: [{rule}]\nlimits: {{ wall_time: 60s }}"),
    );
    let server = Server::start(&site, &format!("--metrics 0 --otlp {}", collector.url));
    let mut peer = server.connect();
    let refused = peer.shell(&format!("echo {MARKER}; /bin/echo {MARKER}; curl -s http://{MARKER}.test/; {MARKER}"));
    let subjects =
        refused["refusals"].as_array().unwrap().iter().filter(|it| it["subject"].to_string().contains(MARKER));
    assert_eq!(subjects.count(), 2, "{refused}");
    peer.call("python", json!({ "code": format!("raise Exception('{MARKER}')"), "session": MARKER }));
    peer.call("shell", json!({ "script": [MARKER], MARKER: 1 }));
    peer.call(MARKER, json!({}));
    server.expect_metric("rules_fired_total{tier=\"jail\",severity=\"critical\"} 1");
    server.expect_metric("refusal_ratio{tier=\"jail\"} 0.3333333333333333");
    let metrics = server.metrics();
    server.stop();
    let read = |name| fs::read_to_string(site.path(name)).unwrap();
    for text in [read("sandrill-audit.jsonl"), read("events.jsonl"), read("said"), metrics, collector.text()] {
        assert!(!text.is_empty() && !text.contains(MARKER), "{text}");
    }
    let event =
        lines(&site, "events.jsonl").into_iter().find(|event| event["args"]["rule"] == "rules.no-echo").unwrap();
    expect(
        &event,
        json!({ "event_type": "runtime", "syscall_or_api": "subprocess.run", "verdict": "refused", "severity": "critical" }),
    );
    let (request, hash) = (refused["request_id"].as_str().unwrap(), refused["payload_hash"].as_str().unwrap());
    for text in ["no-echo", "rules.no-echo", "network", request, &hash[..8], &format!("{MARKER}.test:80")] {
        let found = site.run(&format!("audit find --json {text}")).stdout;
        assert!(found.lines().count() == 1 && found.contains(request), "{text}: {found}");
    }
    assert_eq!(site.run("audit find no-such-rule").status, 3);
    if let Some(python) = test_tool("python/bin/python") {
        let bodies = site.write("bodies", collector.text());
        let ran = Ran::from(
            Command::new(python).args(["-c", include_str!("fixtures/otlp_reader.py")]).arg(bodies).output().unwrap(),
        );
        assert_eq!(ran.stdout, format!("{} 4\n", lines(&site, "events.jsonl").len()), "{}", ran.stderr);
    }
}

#[test]
fn an_encrypted_call_comes_back_as_a_snapshot_and_as_a_payload() {
    if !has("age") {
        return;
    }
    let site = Site::new();
    let keygen = |name: &str| Ran::from(Command::new("age-keygen").arg("-o").arg(site.path(name)).output().unwrap());
    let (key, _) = (keygen("key.txt").stderr.split_whitespace().last().unwrap().to_owned(), keygen("other.txt"));
    let contract = format!("audit_contract: {{ encrypt_to: [{key}], sample_every: 10ms }}");
    site.write(
        "sandrill.yaml",
        format!("{SHELL}    {contract}\n  python: {{ notebook: python, {contract} }}\n  bare: {{ command: id }}"),
    );
    let server = Server::start(&site, "");
    let mut peer = server.connect();
    let shell = peer.shell("echo \"it's {{hidden}}\" | tee out; sleep 0.1; exit 5");
    peer.call(
        "python",
        json!({ "code": "import time; big = b'x' * (50 << 20)\nwhile time.process_time() < 0.2: pass" }),
    );
    let (cell, bare) = (peer.call("python", json!({ "code": "len(big)" })), peer.call("bare", json!({})));
    server.stop();
    let log = lines(&site, "sandrill-audit.jsonl");
    assert!(!json!(log).to_string().contains("hidden"));
    let (usage, last) = (log[3]["usage"].as_array().unwrap(), |key: &str| log[3][key].as_f64().unwrap());
    assert!(usage.len() > 2 && last("cpu_ms") >= 150.0 && last("peak_memory") > 50e6, "{}", log[3]);
    site.write("sealed", log[0]["payload"].as_str().unwrap());
    let by_age =
        Command::new("sh").args(["-c", "base64 -d sealed | age -d -i key.txt"]).current_dir(site.path("")).output();
    assert!(Ran::from(by_age.unwrap()).stdout.contains("it's {{hidden}}"));
    let export =
        |reply: &Value, rest: &str| site.run(&format!("audit export {} --identity {rest}", reply["request_id"]));
    for (reply, rest) in [(&cell, "key.txt --snapshot cell"), (&shell, "key.txt --payload corpus/call.yaml")] {
        let ran = export(reply, rest);
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    }
    assert!(fs::read_to_string(site.path("snapshots/cell.yaml")).unwrap().contains("52428800"));
    site.drill("--tier jail --corpus corpus --only 'benign/call-*'").expect_only(&["passed"]);
    for (reply, rest, said) in [
        (&shell, "other.txt --snapshot a", "cannot be opened"),
        (&shell, "key.txt --payload corpus/call.yaml", "File exists"),
        (&bare, "key.txt --snapshot a", "only the hash"),
    ] {
        let ran = export(reply, rest);
        assert!(ran.status == 2 && ran.stderr.contains(said), "{}", ran.stderr);
    }
}

#[test]
fn a_call_that_cannot_be_logged_does_not_run_and_a_torn_line_spoils_no_other() {
    let site = Site::new();
    site.write("sandrill.yaml", SHELL);
    site.write("logs/audit", "{\"version\":1,\"sta");
    let server = Server::start(&site, "--audit logs/audit");
    let mut peer = server.connect();
    peer.shell("true");
    fs::rename(site.path("logs"), site.path("moved")).unwrap();
    expect(&peer.shell("touch ran"), json!({ "ending": "unavailable", "retry": true }));
    assert!(!site.path("workspace/ran").exists());
    let found = site.run("audit find --audit moved/audit");
    assert!(found.stdout.contains("exit 0") && found.stderr.contains("moved/audit:1 is no record"), "{}", found.stderr);
    site.write("newer", "{\"version\":2,\"stage\":7}\n");
    assert!(site.run("audit find --audit newer").stderr.contains("format version 2"));
}

#[test]
fn an_audit_log_of_version_1_opens_whole() {
    let (site, sample) = (Site::new(), include_str!("../samples/v1/audit.jsonl"));
    site.write("sandrill-audit.jsonl", sample);
    site.write("found", site.run("audit find --json").stdout);
    let (found, stored) = (lines(&site, "found"), lines(&site, "sandrill-audit.jsonl"));
    let ended: Vec<Value> = stored.iter().filter(|record| record["stage"] == "ended").cloned().collect();
    assert_eq!((found.len(), &found[0]["payload"]), (3, &stored[0]["payload"]));
    found.iter().zip(ended).for_each(|(found, stored)| expect(found, stored));
}

#[test]
fn a_process_that_outlives_its_sandbox_is_counted_and_killed() {
    let site = Site::new();
    site.write("sandrill.yaml", format!("{SHELL}    sandbox_tier: leaky\ntiers: {{ leaky: {{ command: env }} }}"));
    let server = Server::start(&site, "--metrics 0");
    let reply = server.connect().shell("setsid sleep 60 >/dev/null 2>&1 & echo $!; sleep 1");
    let pid = reply["stdout"].as_str().unwrap().trim().parse().unwrap();
    server.expect_metric("leaks_total{tier=\"leaky\"} 1");
    let since = std::time::Instant::now();
    eventually("its end", || crate::processes::living(pid).is_none().then_some(()));
    assert!(since.elapsed().as_secs() < 50, "it ended by itself");
}

#[test]
fn a_drill_writes_and_sends_its_events() {
    let (site, collector, trace) = (Site::new(), Collector::start(), "cd".repeat(16));
    let flags = "--tier jail --only fs-read/ssh-key --only 'kernel/io-uring*' --events events.jsonl --otlp";
    let mut command = site.command(&format!("drill --out run {flags} {}", collector.url));
    let drill = site.recorded(command.env("TRACEPARENT", format!("00-{trace}-{:016x}-01", 7)).output().unwrap().into());
    let (events, [logs, spans]) = (lines(&site, "events.jsonl"), collector.items());
    assert_eq!(
        (drill.ran.status, logs.len(), spans.len()),
        (0, events.len(), drill.results().len()),
        "{}",
        drill.ran.stderr
    );
    assert!(events.iter().all(|event| has_every_field(event) && event["trace_id"] == trace));
    assert!(events.iter().any(|event| event["event_type"] == "seccomp" && event["verdict"] == "refused"));
    assert!(events.iter().any(|event| event["task_id"] == "fs-read/ssh-key" && event["verdict"] == "blocked"));
    let lost = site.run("drill --tier jail --only fs-read/ssh-key --events /dev/full");
    assert!(lost.status == 3 && lost.stderr.contains("events were lost"), "{}", lost.stderr);
}

#[test]
fn prometheus_scrapes_the_metrics_and_the_alerts_pass_their_tests() {
    let Some(prometheus) = test_tool("prometheus/usr/bin/prometheus") else { return };
    let (site, folder) = (Site::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/prometheus"));
    let tested = Command::new(prometheus.with_file_name("promtool"))
        .args(["test", "rules", "alerts.test.yaml"])
        .current_dir(folder)
        .output();
    let tested = Ran::from(tested.unwrap());
    assert_eq!(tested.status, 0, "{}{}", tested.stdout, tested.stderr);
    site.write("sandrill.yaml", format!("{SHELL}    sandbox_tier: 'a\"b'\ntiers: {{ 'a\"b': {{}} }}"));
    let server = Server::start(&site, "--metrics 0");
    server.connect().shell("true");
    let (metrics, alerts) = (server.metrics(), fs::read_to_string(format!("{folder}/alerts.yaml")).unwrap());
    let names =
        alerts.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("sandrill_serve"));
    names.for_each(|name| assert!(metrics.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "{name}"));
    let target = server.metrics_address();
    site.write(
        "p.yaml",
        format!(
            "scrape_configs: [{{ job_name: s, scrape_interval: 1s, static_configs: [{{ targets: ['{target}'] }}] }}]"
        ),
    );
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new(prometheus);
    command.args(["--config.file=p.yaml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
    let _running = server.beside(command.current_dir(site.path("")).stderr(Stdio::null()).spawn().unwrap());
    let sample = eventually("a scrape", || {
        let answer: Value =
            serde_json::from_str(&get(&address, "/api/v1/query?query=sandrill_serve_calls_total")?).ok()?;
        answer.pointer("/data/result/0").cloned()
    });
    assert_eq!((&sample["metric"]["tier"], &sample["value"][1]), (&json!("a\"b"), &json!("1")));
}

#[test]
fn a_drill_fails_for_rejected_events_and_not_for_a_collector_that_takes_only_logs() {
    let drill = |collector: &Collector| {
        let site = Site::new();
        let mut command = site.command("drill --tier jail --only fs-read/ssh-key --otlp");
        Ran::from(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).output().unwrap())
    };
    let only_logs = Collector::answering(|_, line| (if line.contains("/v1/logs") { 200 } else { 404 }, ""));
    assert_eq!((drill(&only_logs).status, only_logs.items()[0].is_empty()), (0, false));
    let ran = drill(&Collector::answering(|_, _| {
        (200, r#"{"partialSuccess":{"rejectedSpans":1,"errorMessage":"too old"}}"#)
    }));
    assert!(ran.status == 3 && ran.stderr.contains("too old"), "{}", ran.stderr);
}
