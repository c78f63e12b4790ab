//! Events sent to a mock of Loki's OTLP endpoint. Its rules and default limits are those in Loki's source.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::server::{SHELL, Server, lines};
use crate::support::{Ran, Site};

/// Some of the resource attributes that Loki indexes, and all of those that are sent here.
const INDEXED: [&str; 4] = ["service.name", "service.namespace", "service.instance.id", "deployment.environment.name"];
const MAX_METADATA_COUNT: usize = 128;
const MAX_METADATA_SIZE: usize = 64_000;
const MAX_LINE_SIZE: usize = 256_000;
const BURST_SIZE: usize = 6 << 20;

type Fields = BTreeMap<String, String>;

struct Entry {
    tenant: String,
    labels: Fields,
    metadata: Fields,
    line: String,
}

#[derive(Default)]
struct State {
    max_body: usize,
    /// Loki has one with `auth_enabled: false`.
    default_tenant: Option<&'static str>,
    /// The statuses for the next requests, whatever they hold.
    next_statuses: Vec<u16>,
    requests: Vec<(String, u16)>,
    entries: Vec<Entry>,
}

struct Loki {
    url: String,
    state: Arc<Mutex<State>>,
}

/// A map's keys are joined to its own, and every character but a letter or a digit becomes `_`.
fn flatten(prefix: &str, attribute: &Value, into: &mut Fields) {
    let key = attribute["key"].as_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    match attribute["value"].as_object().unwrap().iter().next().unwrap() {
        (kind, map) if kind == "kvlistValue" => {
            map["values"].as_array().unwrap().iter().for_each(|inner| flatten(&format!("{prefix}{key}_"), inner, into))
        }
        (_, value) => _ = into.insert(format!("{prefix}{key}"), value.as_str().map_or(value.to_string(), String::from)),
    }
}

fn size(fields: &Fields) -> usize {
    fields.iter().map(|(name, value)| name.len() + value.len()).sum()
}

fn entries(tenant: &str, body: &Value) -> Vec<Entry> {
    let (mut labels, mut common, logs) = (Fields::new(), Fields::new(), &body["resourceLogs"][0]);
    for attribute in logs["resource"]["attributes"].as_array().unwrap() {
        let is_indexed = INDEXED.iter().any(|name| attribute["key"] == *name);
        flatten("", attribute, if is_indexed { &mut labels } else { &mut common });
    }
    let entry = |record: &Value| {
        let mut metadata = common.clone();
        record["attributes"].as_array().unwrap().iter().for_each(|attribute| flatten("", attribute, &mut metadata));
        for (name, key) in [("trace_id", "traceId"), ("span_id", "spanId"), ("severity_text", "severityText")] {
            metadata.insert(name.into(), record[key].as_str().unwrap().into());
        }
        let line = record["body"]["stringValue"].as_str().unwrap().into();
        Entry { tenant: tenant.into(), labels: labels.clone(), metadata, line }
    };
    logs["scopeLogs"][0]["logRecords"].as_array().unwrap().iter().map(entry).collect()
}

/// A `google.rpc.Status` in Protobuf, with a message of less than 128 bytes.
fn status(code: u16, message: &str) -> (u16, Vec<u8>) {
    (code, [&[0x12, message.len() as u8], message.as_bytes()].concat())
}

impl State {
    fn answer(&mut self, head: &[String], body: &[u8]) -> (u16, Vec<u8>) {
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        if !head[0].starts_with("POST /otlp/v1/logs ") {
            return (404, b"404 page not found\n".into());
        }
        let Some(tenant) = header("x-scope-orgid").or(self.default_tenant) else { return (401, b"no org id\n".into()) };
        if header("content-type") != Some("application/json") || header("content-encoding").is_some() {
            return status(400, "the mock reads only plain JSON");
        }
        if body.len() > self.max_body {
            return status(413, "request body too large");
        }
        if let Some(code) = self.next_statuses.pop() {
            return status(code, "the tenant may not write now");
        }
        let all = entries(tenant, &serde_json::from_slice(body).unwrap());
        if all.iter().map(|entry| entry.line.len() + size(&entry.metadata)).sum::<usize>() > BURST_SIZE {
            return status(429, "ingestion rate limit exceeded");
        }
        let (valid, invalid): (Vec<_>, Vec<_>) = all.into_iter().partition(|Entry { metadata, line, .. }| {
            metadata.len() <= MAX_METADATA_COUNT && size(metadata) <= MAX_METADATA_SIZE && line.len() <= MAX_LINE_SIZE
        });
        self.entries.extend(valid);
        if invalid.is_empty() { (204, Vec::new()) } else { status(400, "an entry is too large") }
    }
}

impl Loki {
    fn start(max_body: usize, next_statuses: &[u16]) -> Self {
        let state = State { max_body, next_statuses: next_statuses.into(), ..State::default() };
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(state)));
        let (url, shared) = (format!("http://{}/otlp", listener.local_addr().unwrap()), state.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let head: Vec<String> =
                    stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap()];
                stream.read_exact(&mut body).unwrap();
                let mut state = shared.lock().unwrap();
                let (code, text) = state.answer(&head, &body);
                state.requests.push((head[0].clone(), code));
                _ = write!(stream.get_mut(), "HTTP/1.1 {code} \r\ncontent-length: {}\r\n\r\n", text.len());
                _ = stream.get_mut().write_all(&text);
            }
        });
        Self { url, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The variables that docs/serve.md gives.
    fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("{}/v1/logs", self.url)),
            ("OTEL_EXPORTER_OTLP_HEADERS", "X-Scope-OrgID=security".into()),
            ("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=production".into()),
        ]
    }
}

#[test]
fn loki_gets_logs_alone_in_one_stream_with_the_fields_that_the_documented_queries_name() {
    // It first limits the rate, and a proxy before it takes only small requests.
    let (site, loki) = (Site::new(), Loki::start(4000, &[503, 429]));
    site.write("sandrill.yaml", SHELL);
    let mut command = site.command("serve --socket tools.sock --events events.jsonl --otlp");
    command.envs(loki.variables());
    let server = Server::spawn(&site, command, "said").saying("serving");
    let reply = server.connect().shell("perl -e 'chroot(\"/\") for 1..20'");
    server.stop();

    let state = loki.state();
    assert!(state.requests.iter().all(|(line, _)| line.contains("/v1/logs")), "{:?}", state.requests);
    assert!([204, 413, 429, 503].iter().all(|code| state.requests.iter().any(|(_, own)| own == code)));
    let events = lines(&site, "events.jsonl");
    let line =
        |event: &Value| ["event_type", "syscall_or_api", "verdict"].map(|key| event[key].as_str().unwrap()).join(" ");
    assert!(events.len() > 20 && state.entries.iter().map(|entry| entry.line.clone()).eq(events.iter().map(line)));
    for Entry { tenant, labels, metadata, .. } in &state.entries {
        assert_eq!(json!(labels), json!({ "service_name": "sandrill", "deployment_environment_name": "production" }));
        assert_eq!((&**tenant, json!(metadata["span_id"])), ("security", reply["request_id"].clone()));
    }
    let queries = include_str!("../../../docs/serve.md").split("```logql").nth(1).unwrap().split("```").next().unwrap();
    let queries = Vec::from_iter(queries.lines().filter(|line| !line.starts_with('#'))).join(" ");
    let words = Vec::from_iter(queries.split([' ', '{', '(', ')']).filter(|word| !word.is_empty()));
    let filtered = words.iter().filter_map(|word| Some(word.split_once('=')?.0.trim_end_matches('!')));
    let named = words.windows(2).filter(|pair| ["by", "unwrap"].contains(&pair[0])).map(|pair| pair[1]);
    let names = Vec::from_iter(filtered.chain(named));
    assert!(names.len() > 8, "{names:?}");
    for name in names {
        assert!(
            state.entries.iter().any(|it| it.labels.contains_key(name) || it.metadata.contains_key(name)),
            "{name}"
        );
    }
}

#[test]
fn a_drill_says_why_loki_did_not_take_its_events() {
    let drill = |loki: &Loki, headers: &str| {
        let site = Site::new();
        let mut command = site.command(&format!("drill --tier jail --only fs-read/ssh-key --otlp {}", loki.url));
        Ran::from(command.env("OTEL_EXPORTER_OTLP_HEADERS", headers).output().unwrap())
    };
    for (statuses, headers, said) in [
        (&[][..], "", "401 Unauthorized (no org id)"),
        (&[260], "X-Scope-OrgID=a", "260 (the tenant may not write now)"),
    ] {
        let ran = drill(&Loki::start(usize::MAX, statuses), headers);
        assert!(ran.status == 3 && ran.stderr.contains(said), "{}", ran.stderr);
    }
}

#[test]
fn long_texts_and_large_batches_stay_within_lokis_limits() {
    use sandrill_serve::events::{EventData, Events, Span, Trace};

    let loki = Loki::start(usize::MAX, &[]);
    loki.state().default_tenant = Some("fake");
    let subjects = [vec!["é".repeat(200_000)], vec!["x".repeat(40_000); 170]].concat();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let events = Events::open(None, Some(&loki.url)).unwrap();
        let span = Span::begin(Trace::continuing(None, None), None);
        for subject in &subjects {
            events.emit(&span, EventData { args: json!({ "subject": subject }), ..EventData::default() });
        }
        events.close().await.unwrap();
    });
    let state = loki.state();
    let stored = Vec::from_iter(state.entries.iter().map(|entry| entry.metadata["args_subject"].clone()));
    assert!(stored[0] == "é".repeat(2048) + "…" && stored[1..] == subjects[1..]);
}
