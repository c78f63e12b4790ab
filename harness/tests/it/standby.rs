//! A standby for `serve`, and socket activation.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal};
use sandrill_backends::launcher::wire;
use serde_json::{Value, json};

use crate::processes::{descendants, eventually, living, read};
use crate::server::{SHELL, Server, expect, lines};
use crate::support::{BINARY, Ran, Site, has, is_soak};

const LOG: &str = "sandrill-audit.jsonl";
const CI: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../ci");

fn site(more: &str) -> Site {
    let site = Site::new();
    site.write("sandrill.yaml", format!("{SHELL}    limits: {{ wall_time: 200s }}\n{more}"));
    site
}

/// It is not waited for.
fn standby<'a>(site: &'a Site, name: &str, flags: &str) -> Server<'a> {
    let command = site.command(&format!("serve --socket tools.sock --events events.jsonl --standby {flags}"));
    Server::spawn(site, command, name)
}

fn activator(site: &Site, flags: &[&str], serve: &str) -> Command {
    let mut command = Command::new("systemd-socket-activate");
    command.args(flags).arg(BINARY).args(serve.split(' ')).current_dir(site.path("")).stdin(Stdio::null());
    command
}

fn signal(server: &Server, signal: Signal) {
    rustix::process::kill_process(Pid::from_child(&server.child), signal).unwrap();
}

fn append(site: &Site, name: &str, text: &str) {
    File::options().append(true).open(site.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
}

/// The lines of a file that are whole records.
fn records(site: &Site, name: &str) -> Vec<Value> {
    fs::read_to_string(site.path(name)).unwrap().lines().flat_map(serde_json::from_str).collect()
}

fn wait_for_end(processes: &[(u32, String)]) {
    let is_gone = |(pid, start): &(u32, String)| living(*pid).is_none_or(|(_, now)| now != *start);
    eventually("the sandboxes' end", || processes.iter().all(is_gone).then_some(()));
}

#[test]
fn a_standby_takes_over_from_a_killed_server_and_logs_its_running_and_queued_calls() {
    let site = site("");
    let first = Server::start(&site, "--jobs 1 --queue 1 --metrics 0");
    let second = standby(&site, "second", &format!("--metrics {}", first.metrics_address())).saying("standing by");
    let mut peer = first.connect();
    let answered = peer.shell("true");
    peer.begin("shell", json!({ "script": "echo running >>ran; sleep 100" }));
    eventually("the call's start", || site.path("workspace/ran").exists().then_some(()));
    // One of the two gets the place in the queue, which the other's refusal shows.
    (0..2).for_each(|_| _ = peer.begin("shell", json!({ "script": "echo queued >>ran" })));
    expect(&peer.next()["result"]["structuredContent"], json!({ "ending": "busy" }));
    let journal = site.path("tools.sock.state/calls");
    eventually("two open calls", || (fs::read_dir(&journal).unwrap().count() == 2).then_some(()));

    let processes = descendants(first.child.id());
    signal(&second, Signal::STOP);
    drop(first);
    UnixStream::connect(site.path("tools.sock")).expect("no server runs, and yet a connection is taken");
    [LOG, "events.jsonl"].iter().for_each(|name| append(&site, name, "{\"version\":1,\"torn"));
    signal(&second, Signal::CONT);
    let reply = second.connect().shell("cat ran");
    expect(&reply, json!({ "stdout": "running\n" }));
    wait_for_end(&processes);

    let ended = Vec::from_iter(records(&site, LOG).into_iter().filter(|record| record["stage"] == "ended"));
    assert_eq!(ended.len(), 5, "{ended:?}");
    expect(&ended[0], json!({ "request_id": answered["request_id"], "ending": "exited" }));
    expect(&ended[2], json!({ "ending": "failed", "rule": "serve.died", "tool": "shell", "tier": "jail" }));
    expect(&ended[3], json!({ "ending": "unavailable", "rule": "serve.died", "tool": "shell", "tier": null }));
    expect(&ended[4], json!({ "request_id": reply["request_id"], "warm": true }));
    assert_eq!(site.run("audit find --json serve.died").stdout.lines().count(), 2);
    let events = records(&site, "events.jsonl");
    let event = |key: &str, value: &Value| events.iter().find(|event| event[key] == *value).unwrap();
    expect(event("span_id", &ended[2]["request_id"]), json!({ "verdict": "failed", "trace_id": ended[2]["trace_id"] }));
    expect(event("event_type", &json!("takeover")), json!({ "args": { "count": 2 }, "severity": "high" }));
    second.saying("metrics are at").expect_metric("endings_total{tier=\"jail\",ending=\"failed\"} 1");
}

#[test]
fn standbys_take_turns_after_a_stop_and_the_last_one_tidies_up() {
    let site = site("");
    // With no first server, and started at once.
    let mut servers = Vec::from(["a", "b", "c", "d"].map(|name| standby(&site, name, "--warm 0")));
    let is_active = |server: &Server| server.said().contains("serving");
    let is_ready = |server: &Server| is_active(server) || server.said().contains("standing by");
    eventually("their start", || servers.iter().all(is_ready).then_some(()));
    servers.remove(servers.iter().position(|server| !is_active(server)).unwrap()).stop();

    fs::rename(site.write("new", format!("{SHELL}    description: Changed.\n")), site.path("sandrill.yaml")).unwrap();
    eventually("each reload", || servers.iter().all(|it| it.said().contains("policy is in force")).then_some(()));
    for round in 0..3 {
        let active = eventually("a takeover", || servers.iter().position(is_active));
        let (active, begun) = (servers.remove(active), format!("begun-{round}"));
        let mut peer = active.connect();
        peer.begin("shell", json!({ "script": format!("touch {begun}; sleep 100") }));
        eventually("the call's start", || site.path("workspace").join(&begun).exists().then_some(()));
        assert!(!servers.iter().any(is_active), "two servers are active");
        active.stop();
        assert_eq!(UnixStream::connect(site.path("tools.sock")).is_ok(), round < 2);
    }
    let endings = Vec::from_iter(lines(&site, LOG).iter().map(|record| record["ending"].clone()));
    assert_eq!(json!(endings), json!([null, "cancelled", null, "cancelled", null, "cancelled"]));
    let count = |kind: &str| lines(&site, "events.jsonl").iter().filter(|event| event["event_type"] == kind).count();
    assert_eq!((count("reload"), count("takeover")), (1, 2));
    assert!(!site.path("tools.sock").exists() && !site.path("tools.sock.state").exists());
}

#[test]
fn a_death_at_any_step_of_logging_leaves_one_end_and_the_old_log_is_not_read() {
    const OLD: u64 = 256 << 20;
    let site = site("");
    drop(Server::start(&site, "--warm 0"));
    let record = |id: &str| json!({ "version": 1, "stage": "ended", "request_id": id, "ending": "exited" });
    let note = |id: &str, progress: Value| format!("\n{}", json!({ "progress": progress, "record": record(id) }));
    let ended = |id: &str| note(id, json!("running")) + &note(id, json!({ "ended": { "log_length": OLD } }));
    for (id, text) in [
        ("logged", ended("logged")),
        ("torn-in-log", ended("torn-in-log")),
        ("torn-in-journal", ended("torn-in-journal").trim_end_matches('}').into()),
        ("never-accepted", String::new()),
    ] {
        site.write(&format!("tools.sock.state/calls/{id}"), text);
    }
    let tail = format!("{}\n{}", record("logged"), record("torn-in-log").to_string().trim_end_matches('}'));
    let log = File::options().read(true).write(true).open(site.path(LOG)).unwrap();
    log.write_all_at(tail.as_bytes(), OLD).unwrap();

    let server = Server::start(&site, "--warm 0");
    let io = read(server.child.id(), "io");
    let bytes_read: u64 = io.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap();
    assert!(bytes_read < OLD, "{io}");
    let mut tail = vec![0; (log.metadata().unwrap().len() - OLD) as usize];
    log.read_exact_at(&mut tail, OLD).unwrap();
    site.write("tail", tail);
    let end = |record: &Value| format!("{} {}", record["request_id"], record["ending"]).replace('"', "");
    let mut ends = Vec::from_iter(records(&site, "tail").iter().map(end));
    ends.sort();
    assert_eq!(ends, ["logged exited", "torn-in-journal failed", "torn-in-log exited"]);
    assert_eq!(fs::read_dir(site.path("tools.sock.state/calls")).unwrap().count(), 0);
}

#[test]
fn an_activated_socket_is_served_handed_over_and_kept_from_calls() {
    if !has("systemd-socket-activate") {
        return;
    }
    // This tier passes on whatever the server would let a call inherit.
    let site = site("    sandbox_tier: bare\ntiers: { bare: { command: env } }");
    let path = site.path("tools.sock");
    let command = activator(&site, &["--fdname", "tools", "--listen", path.to_str().unwrap()], "serve");
    let first = Server::spawn(&site, command, "first").saying("Listening on");
    // The standby's own connection is what starts the first server.
    let second = standby(&site, "second", "").saying("standing by");
    let first = first.saying("serving");
    let socket = fs::read_link(format!("/proc/{}/fd/3", first.child.id())).unwrap();
    let holds_socket = |pid: u32| {
        let fds = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        fds.flat_map(|fd| fs::read_link(fd.path())).any(|target| target == socket)
    };
    for (server, name) in [(first, "first"), (second, "second")] {
        let mut peer = server.connect();
        let shown = peer.shell("env; ls -l /proc/self/fd/")["stdout"].to_string();
        assert!(shown.contains("PATH=") && !shown.contains("LISTEN_") && !shown.contains("socket:"), "{shown}");
        peer.begin("shell", json!({ "script": format!("touch {name}-begun; exec sleep 200") }));
        eventually("the call's start", || site.path(&format!("workspace/{name}-begun")).exists().then_some(()));
        let processes = descendants(server.child.id());
        assert!(holds_socket(server.child.id()) && !processes.iter().any(|(pid, _)| holds_socket(*pid)));
        if name == "first" {
            drop(server)
        } else {
            server.stop()
        }
        wait_for_end(&processes);
    }
    assert!(path.exists(), "the file is the service manager's");
}

#[test]
fn a_server_whose_socket_was_made_anew_gives_way_to_the_one_that_has_it() {
    if !has("systemd-socket-activate") {
        return;
    }
    let site = site("");
    let (mut old, path) = (Server::start(&site, "--warm 0"), site.path("tools.sock"));
    let command = activator(&site, &["--listen", path.to_str().unwrap()], "serve --warm 0");
    let new = Server::spawn(&site, command, "new").saying("Listening on");
    expect(&new.connect().shell("echo new"), json!({ "stdout": "new\n" }));
    assert!(old.child.wait().unwrap().success() && old.said().contains("was replaced"), "{}", old.said());
}

#[test]
fn a_passed_socket_that_does_not_suit_is_refused() {
    if !has("systemd-socket-activate") {
        return;
    }
    let site = site("");
    let (one, two) = (site.path("one.sock"), site.path("two.sock"));
    let (one, two) = (one.to_str().unwrap(), two.to_str().unwrap());
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (flags, serve, said) in [
        (&["-l", one, "-l", two][..], "serve", "takes one socket"),
        (&["-l", one, "--accept"], "serve", "not a listening stream socket"),
        (&["-l", one], "serve --socket two.sock", "but LISTEN_FDS passes"),
        (&["-l", &port], "serve", "not a Unix socket with a path"),
    ] {
        let server = Server::spawn(&site, activator(&site, flags, serve), "said").saying("Listening on");
        eventually("a connection", || match flags[1] == port {
            true => std::net::TcpStream::connect(&port).ok().map(drop),
            false => UnixStream::connect(one).ok().map(drop),
        });
        server.saying(said);
    }
    let ran = site.run("serve --standby");
    assert!(ran.status == 2 && ran.stderr.contains("--standby needs a socket"), "{}", ran.stderr);
    // Variables that were meant for another process are ignored.
    let ran = Ran::from(site.command("serve").envs([("LISTEN_PID", "1"), ("LISTEN_FDS", "1")]).output().unwrap());
    assert!(ran.status == 0 && ran.stderr.contains("on standard input"), "{}", ran.stderr);
}

#[test]
fn the_socket_goes_only_to_a_process_that_may_write_in_a_private_folder() {
    let site = site("");
    let server = Server::start(&site, "--warm 0");
    let descriptors_given_for = |proof: File| {
        let stream = UnixStream::connect(site.path("tools.sock.state/handover")).unwrap();
        wire::send(&stream, &(), &[proof.as_fd()]).unwrap();
        wire::receive::<u8>(&stream).unwrap().map_or(0, |(_, fds)| fds.len())
    };
    let members = site.path("tools.sock.state/members");
    let named_only = rustix::fs::open(&members, rustix::fs::OFlags::PATH, rustix::fs::Mode::empty()).unwrap();
    assert_eq!(descriptors_given_for(named_only.into()), 0);
    assert_eq!(descriptors_given_for(File::create(site.path("other")).unwrap()), 0);
    assert_eq!(descriptors_given_for(File::options().write(true).open(&members).unwrap()), 1);
    drop(server);

    fs::set_permissions(site.path("tools.sock.state"), fs::Permissions::from_mode(0o777)).unwrap();
    let ran = site.run("serve --socket tools.sock --standby");
    assert!(ran.status == 2 && ran.stderr.contains("have mode 700"), "{}", ran.stderr);
    let alone = Server::start(&site, "--warm 0");
    expect(&alone.connect().shell("echo alone"), json!({ "stdout": "alone\n" }));
    assert!(alone.said().contains("have mode 700"), "{}", alone.said());
}

#[test]
fn kills_under_load_refuse_no_connection_and_lose_no_call() {
    if !has("systemd-socket-activate") || !has("python3") {
        return;
    }
    let kills = if is_soak() { "100" } else { "3" };
    let ran = Command::new("/usr/bin/python3").arg(format!("{CI}/bench/standby.py")).args([BINARY, kills]).output();
    let ran = Ran::from(ran.unwrap());
    assert_eq!((ran.status, ran.stdout.matches("logged once").count()), (0, 3), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn systemd_accepts_the_units_and_both_services_run_the_same_server() {
    if !has("systemd-analyze") {
        return;
    }
    let (site, names) = (Site::new(), ["sandrill.socket", "sandrill.service", "sandrill-standby.service"]);
    let units = names.map(|name| fs::read_to_string(format!("{CI}/systemd/{name}")).unwrap());
    assert_eq!(units[1].split_once("Requires=").unwrap().1, units[2].split_once("Requires=").unwrap().1);
    let mut command = Command::new("systemd-analyze");
    command.args(["verify", "--user", "--man=no"]).env("XDG_RUNTIME_DIR", site.path("")).env("HOME", site.path(""));
    for (name, unit) in names.iter().zip(&units) {
        command.arg(site.write(name, unit.replace("/usr/local/bin/sandrill", BINARY)));
    }
    let ran = Ran::from(command.output().unwrap());
    assert!(ran.status == 0 && !ran.stderr.contains("sandrill"), "{}", ran.stderr);
}
