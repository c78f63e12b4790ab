//! `serve`: its tools, sessions, queue, fallbacks and reloads.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::processes::{descendants, eventually, living};
use crate::server::{SHELL, Server, expect, lines};
use crate::support::{Ran, Site, has_chromium, has_guests, is_root, present, test_tool};
use crate::web::Web;

fn site(more: &str) -> Site {
    let site = Site::new();
    site.write("sandrill.yaml", format!("{SHELL}{more}"));
    site
}

/// It says that it has begun, and waits until the test lets it go.
const HELD: &str = "touch begun; until [ -e go ]; do sleep 0.05; done";
const PATIENT: &str = "    limits: { wall_time: 200s, cpu_time: 100s }\n";

fn wait_for(site: &Site, name: &str) {
    eventually(name, || site.path(name).exists().then_some(()));
}

#[test]
fn the_official_client_runs_the_starters_shell_notebook_and_browser() {
    let Some(python) = test_tool("python/bin/python").filter(|_| has_chromium()) else { return };
    let (site, web, trace) = (Site::new(), Web::start("<h1>Opening hours</h1><p hidden>unseen</p>"), "ab".repeat(16));
    assert_eq!(site.run("init").status, 0);
    let starter = fs::read_to_string(site.path("sandrill.yaml")).unwrap();
    site.write("sandrill.yaml", starter.replace("\ntiers:\n", "\ntiers:\n  rbi: { policy: sites.yaml }\n"));
    site.write("sites.yaml", format!("network: {{ allow: ['127.0.0.1:{}'] }}\nlimits: {{ wall_time: 90s }}", web.port));
    let mut client = Command::new(python);
    client.args(["-c", include_str!("fixtures/mcp_client.py"), crate::support::BINARY]).current_dir(site.path(""));
    client.args([format!("http://127.0.0.1:{}/", web.port), format!("00-{trace}-{}-01", "1f".repeat(8))]);
    let ran = Ran::from(client.output().unwrap());
    let got: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert_eq!(Vec::from_iter(got["tools"].as_object().unwrap().keys()), ["browser", "python", "shell"]);
    expect(&got["shell"], json!({ "is_error": false, "text": "42\n", "tier": "jail" }));
    expect(&got["second cell"], json!({ "is_error": false, "text": "43\n", "session": "kept" }));
    expect(&got["browser"], json!({ "is_error": false, "tier": "rbi" }));
    let page = got["browser"]["text"].as_str().unwrap();
    assert!(page.contains("Opening hours") && !page.contains("unseen"), "{page}");
    let log = lines(&site, "sandrill-audit.jsonl");
    assert!(log.len() == 8 && log.iter().all(|record| record["trace_id"] == trace));
    assert!(log[7]["network_bytes"].as_u64().unwrap() > 100, "{}", log[7]);
}

#[test]
fn arguments_are_data_and_cannot_choose_a_tier() {
    let tool =
        "  say:\n    arguments: { properties: { words: { type: array }, n: { type: integer, default: 3 }, in: {} } }
    command: [sh, -c, 'printf \"<%s>\" \"$@\"; cat', sh, '{words}', '--n={n}']\n    stdin: '{in}'\n";
    let site = site(tool);
    let server = Server::start(&site, "");
    let mut peer = server.connect();
    let words = ["$(touch made)", "a b;`touch made`", "'\"\n", "{n}", "-x", "*"];
    let shown: String = words.iter().map(|word| format!("<{word}>")).collect();
    expect(&peer.call("say", json!({ "words": words, "in": "$HOME" })), json!({ "stdout": shown + "<--n=3>$HOME" }));
    assert!(!site.path("workspace/made").exists());
    for (arguments, why) in [
        (json!({ "sandbox_tier": "none" }), "cannot set `sandbox_tier`"),
        (json!({ "limits": { "memory": "8G" } }), "cannot set `limits`"),
        (json!({ "gpus": 1 }), "no tier gives a call a GPU"),
        (json!({ "n": "three" }), "/n: "),
        (json!({ "words": ["a\0b"] }), "NUL"),
        (json!({ "in": "x".repeat(2 << 20) }), "larger than 1 MiB"),
    ] {
        let reply = peer.call("say", arguments);
        expect(&reply, json!({ "ending": "invalid", "retry": false, "tier": null }));
        assert!(reply["reason"].as_str().unwrap().contains(why), "{reply}");
    }
    // The specification's page on tools gives this code for an unknown one.
    let unknown = peer.begin("shel", json!({}));
    expect(
        &peer.response(unknown)["error"],
        json!({ "code": -32602, "message": "unknown tool `shel`; did you mean `shell`?" }),
    );
    expect(&peer.shell("exit 7"), json!({ "ending": "exited", "status": 7, "retry": false }));
    let long = peer.shell("head -c 2000000 /dev/zero | tr '\\0' x");
    assert_eq!((long["stdout"].as_str().unwrap().len(), &long["truncated"]), (1 << 20, &json!(true)));
    assert_eq!(long["refusals"][0]["rule"], "reply.output");
}

#[test]
fn tools_of_version_1_are_served() {
    let site = Site::new();
    site.write("sandrill.yaml", include_str!("../samples/v1/tools.yaml"));
    site.write("workspace/-notes", "one\ntwo\n");
    let server = Server::start(&site, "");
    expect(
        &server.connect().call("search", json!({ "text": "tw", "paths": ["-notes"] })),
        json!({ "stdout": "two\n" }),
    );
}

#[test]
fn a_tool_that_is_unsafe_or_unclear_is_refused_at_its_line() {
    for (more, said) in [
        ("    gpu: true\n", "sandrill.yaml:5: no tier gives a call a GPU"),
        ("    sandbox_tier: none\n", "sandrill.yaml:5: tier `none` is no sandbox"),
        ("    fallback: [jial]\n", "did you mean `jail`?"),
        (
            "    limits: { wall_time: 1s }\n    fallback: [{ tier: seccomp, limits: { wall_time: 2s } }]\n",
            ":6: `seccomp` loosens",
        ),
        ("    audit_contract: { encrypt_to: [me] }\n", ":5: `encrypt_to` holds what is not a public key"),
        ("tiers: { jail: { policy: workspace/policy.yaml } }\n", "a call could change this file"),
    ] {
        let site = site(more);
        site.write("workspace/policy.yaml", "{}");
        let ran = site.run("serve");
        assert!(ran.status == 2 && ran.stderr.contains(said), "{more}: {}", ran.stderr);
    }
    for flags in ["--workspace .", "--audit workspace/log", "--events workspace/log"] {
        let ran = site("").run(&format!("serve {flags}"));
        assert!(ran.status == 2 && ran.stderr.contains("a call could change this file"), "{flags}: {}", ran.stderr);
    }
}

#[test]
fn a_full_queue_refuses_at_once_and_a_cancelled_call_gives_up_its_place() {
    let site = site(PATIENT);
    let server = Server::start(&site, "--jobs 1 --queue 1 --warm 0");
    let mut peer = server.connect();
    let running = peer.begin("shell", json!({ "script": HELD }));
    wait_for(&site, "workspace/begun");
    // One of the two gets the place in the queue. The other is answered while the first call still runs.
    let two = [(); 2].map(|()| peer.begin("shell", json!({ "script": "echo waited" })));
    eventually("a refusal", || {
        lines(&site, "sandrill-audit.jsonl").iter().any(|it| it["rule"] == "serve.queue").then_some(())
    });
    expect(&peer.shell("true"), json!({ "ending": "busy", "retry": true }));
    peer.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": running } }));
    let mut endings = two.map(|id| peer.reply(id)["ending"].to_string());
    endings.sort();
    assert_eq!(endings, ["\"busy\"", "\"exited\""]);
    assert!(lines(&site, "sandrill-audit.jsonl").iter().any(|record| record["ending"] == "cancelled"));
    assert_eq!(descendants(server.child.id()).len(), 1, "only the launcher is left");
}

#[test]
fn a_session_keeps_its_sandbox_for_its_own_client_and_name() {
    let site = site(
        "    session: true\n  python: { notebook: python }\n  hasty: { notebook: python, limits: { wall_time: 1s } }\n",
    );
    let server = Server::start(&site, "");
    let (mut peer, mut other) = (server.connect(), server.connect());
    expect(&peer.shell("echo kept > /tmp/note"), json!({ "session": "new" }));
    expect(&peer.shell("cat /tmp/note"), json!({ "session": "kept", "stdout": "kept\n" }));
    expect(&other.shell("cat /tmp/note"), json!({ "session": "new", "status": 1 }));
    expect(&peer.call("shell", json!({ "script": "cat /tmp/note", "session": "b" })), json!({ "status": 1 }));
    let mut cell = |tool: &str, code: &str| peer.call(tool, json!({ "code": code }));
    expect(&cell("python", "x = 'é'; print(x, end='')"), json!({ "stdout": "é", "session": "new" }));
    let failed = cell("python", "input()");
    assert!(failed["status"] == 1 && failed["stderr"].as_str().unwrap().contains("EOFError"), "{failed}");
    expect(&cell("python", "import sys; sys.exit(3)"), json!({ "status": 3, "session": "kept" }));
    expect(&cell("python", "x * 2"), json!({ "stdout": "'éé'\n", "stderr": "" }));
    expect(&cell("python", "import os; os._exit(4)"), json!({ "status": 4, "session": "ended" }));
    expect(&cell("python", "'x' in dir()"), json!({ "stdout": "False\n", "session": "new" }));
    expect(&cell("hasty", "import time; time.sleep(100)"), json!({ "ending": "limit", "session": "ended" }));
    let held = descendants(server.child.id()).len();
    drop((peer, other));
    eventually("the sessions' end", || (descendants(server.child.id()).len() + 5 <= held).then_some(()));
    server.stop();
}

#[test]
fn a_changed_policy_governs_the_next_call_and_a_bad_one_changes_nothing() {
    let site = site(
        "    limits: { output: 1MiB }\n  python: { notebook: python }\ntiers: { jail: { policy: policy.yaml } }\n",
    );
    site.write("policy.yaml", "environment: { set: { WORD: one } }");
    let server = Server::start(&site, "--metrics 0");
    let mut peer = server.connect();
    let word = json!({ "code": "import os; print(os.environ['WORD'])" });
    expect(&peer.shell("echo $WORD"), json!({ "stdout": "one\n" }));
    expect(&peer.call("python", word.clone()), json!({ "stdout": "one\n" }));
    site.write("policy.yaml", "environment: { set: { WORD: two } }\nlimits: { output: 100 }");
    expect(&peer.shell("echo $WORD"), json!({ "stdout": "two\n" }));
    expect(&peer.call("python", word), json!({ "stdout": "two\n", "session": "new" }));
    expect(&peer.shell("seq 1000"), json!({ "ending": "limit", "truncated": true }));
    for bad in ["", "limits: { memroy: 1G }", ""] {
        site.write("policy.yaml", bad);
        expect(&peer.shell("echo $WORD"), json!({ "stdout": "two\n" }));
        server.expect_metric("policy_in_force 0");
    }
    assert!(server.said().contains("policy.yaml:1: unknown key `memroy`"), "{}", server.said());
    site.write("policy.yaml", "environment: { set: { WORD: six } }");
    expect(&peer.shell("echo $WORD"), json!({ "stdout": "six\n" }));
    server.expect_metric("policy_in_force 1");
}

#[test]
fn a_call_falls_back_only_where_its_tool_says_so_and_only_before_it_has_run() {
    let more = "    sandbox_tier: frail\n    fallback: [{ tier: jail, limits: { wall_time: 2s } }, seccomp]
  strict: { command: ['true'], sandbox_tier: frail }\ntiers: { frail: { policy: frail.yaml } }\n";
    let site = site(more);
    let needed = site.write("needed/file", "");
    site.write("frail.yaml", format!("filesystem: {{ read: [{}] }}", needed.display()));
    let server = Server::start(&site, "--warm 0 --metrics 0");
    let mut peer = server.connect();
    expect(&peer.shell("kill -9 $$"), json!({ "ending": "signalled", "tier": "frail", "fell_back_from": [] }));
    fs::remove_file(&needed).unwrap();
    let reply = peer.shell("sleep 4");
    expect(&reply, json!({ "ending": "limit", "tier": "jail" }));
    assert_eq!(reply["fell_back_from"][0]["tier"], "frail");
    let event = lines(&site, "events.jsonl").into_iter().find(|event| event["event_type"] == "fallback").unwrap();
    expect(&event, json!({ "tier": "frail", "span_id": reply["request_id"] }));
    server.expect_metric("fallbacks_total{tier=\"frail\"} 1");
    expect(&peer.call("strict", json!({})), json!({ "ending": "unavailable", "retry": true, "tier": null }));
    site.write("needed/file", "");
    expect(&peer.shell("true"), json!({ "tier": "frail" }));
}

#[test]
fn a_killed_server_leaves_no_sandbox_and_has_logged_every_answer() {
    let site = site(&format!("{PATIENT}  python: {{ notebook: python }}\n"));
    let server = Server::start(&site, "");
    let mut peer = server.connect();
    let mut answered: Vec<Value> = (0..10).map(|_| peer.shell("true")).collect();
    peer.begin("shell", json!({ "script": format!("setsid sleep 100 & {HELD}") }));
    wait_for(&site, "workspace/begun");
    answered.push(peer.call("python", json!({ "code": "1" })));
    let processes = descendants(server.child.id());
    assert!(processes.len() >= 6, "{processes:?}");
    drop(server);
    let server = Server::start(&site, "");
    expect(&server.connect().shell("echo back"), json!({ "stdout": "back\n" }));
    let is_gone = |(pid, start): &(u32, String)| living(*pid).is_none_or(|(_, now)| now != *start);
    eventually("the sandboxes' end", || processes.iter().all(is_gone).then_some(()));
    let log = lines(&site, "sandrill-audit.jsonl");
    let record =
        |reply: &Value| log.iter().find(|it| it["request_id"] == reply["request_id"] && it["stage"] == "ended");
    assert!(answered.iter().all(|reply| record(reply).is_some()));
    assert!(answered.iter().any(|reply| record(reply).unwrap()["warm"] == true));
    let found = site.run("audit find").stdout;
    assert_eq!(["serve.died", "unanswered"].map(|word| found.matches(word).count()), [1, 0], "{found}");
}

#[test]
fn only_its_owner_can_use_the_socket() {
    let site = site("");
    let _server = Server::start(&site, "");
    assert_eq!(fs::metadata(site.path("tools.sock")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(site.run("serve --socket tools.sock").stderr.contains("a server is listening"));
    assert!(site.run("serve --socket sandrill.yaml").stderr.contains("is not a socket"));
    if present("root, to be another user", is_root()) {
        fs::set_permissions(site.path("tools.sock"), fs::Permissions::from_mode(0o666)).unwrap();
        let script = "import socket; s = socket.socket(socket.AF_UNIX); s.settimeout(60); s.connect('tools.sock'); print(s.recv(1))";
        let ran = Command::new("/usr/bin/python3").args(["-c", script]).current_dir(site.path("")).uid(65534).output();
        assert_eq!(Ran::from(ran.unwrap()).stdout, "b''\n");
    }
}

#[test]
fn a_guest_serves_calls_and_a_notebook() {
    if !has_guests() {
        return;
    }
    let site = site("    sandbox_tier: qemu\n  python: { notebook: python, sandbox_tier: qemu }\n");
    let server = Server::start(&site, "--warm 1");
    let mut peer = server.connect();
    expect(&peer.shell("echo made > file; echo done"), json!({ "stdout": "done\n", "tier": "qemu" }));
    expect(&peer.call("python", json!({ "code": "text = open('file').read()" })), json!({ "status": 0 }));
    expect(&peer.call("python", json!({ "code": "text" })), json!({ "stdout": "'made\\n'\n" }));
    server.stop();
}

#[test]
fn a_client_hears_of_changed_tools_and_of_a_line_that_was_not_read() {
    let site = Site::new();
    site.write("sandrill.yaml", SHELL);
    let server = Server::start(&site, "");
    let mut peer = server.connect();
    std::io::Write::write_all(&mut peer.to, b"hello\n").unwrap();
    assert_eq!(peer.next()["error"]["code"], -32700);
    expect(&peer.shell("echo still"), json!({ "stdout": "still\n" }));
    std::fs::rename(site.write("new", format!("{SHELL}    description: Runs a script.\n")), site.path("sandrill.yaml"))
        .unwrap();
    assert_eq!(peer.next()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_dead_clients_call_is_cancelled_and_one_that_only_stops_writing_is_answered() {
    let site = Site::new();
    site.write("sandrill.yaml", SHELL);
    let server = Server::start(&site, "");
    let (mut dead, mut quiet) = (server.connect(), server.connect());
    let wait = |name| json!({ "script": format!("touch {name}; until [ -e go ]; do sleep 0.05; done") });
    let (_, id) = (dead.begin("shell", wait("dead")), quiet.begin("shell", wait("quiet")));
    eventually("both calls' start", || {
        ["dead", "quiet"].iter().all(|name| site.path("workspace").join(name).exists()).then_some(())
    });
    quiet.to.shutdown(std::net::Shutdown::Write).unwrap();
    drop(dead);
    // Had the first been left its five seconds, the second's would be over too.
    eventually("the cancellation", || {
        lines(&site, "sandrill-audit.jsonl").into_iter().find(|it| it["ending"] == "cancelled")
    });
    site.write("workspace/go", "");
    expect(&quiet.reply(id), json!({ "ending": "exited", "status": 0 }));
}
