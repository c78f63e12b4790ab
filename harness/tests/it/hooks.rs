//! The runtime hooks, under real Python, Node and shells. A denied address is only tried in the sandbox's own network.

use std::collections::BTreeMap;
use std::net::TcpListener;

use serde_json::Value;

use crate::support::{Site, has, has_chromium, has_guests};

const EXAMPLE: &str = include_str!("../../../examples/rules.yaml");
const LIMITS: &str = "limits: { wall_time: 120s, cpu_time: 60s }\n";
const MORE_RULES: &str =
    "  - { id: no-v6, match: { runtime_call: socket.connect, remote_ip_cidr: ['2001:db8::/32'] }, action: deny }
  - { id: no-paste, match: { runtime_call: socket.connect, host_any: [paste.test] }, action: deny }
  - { id: no-look-up, match: { runtime_call: socket.resolve, host_any: [hidden.test] }, action: deny }
  - { id: no-reading, match: { runtime_call: file.read, path_any: ['@/secret/key'] }, action: deny }
  - { id: no-writing, match: { runtime_call: file.write, path_any: ['@/secret/*'] }, action: deny }
  - { id: no-module, match: { runtime_call: module.import, module_any: [wave, v8] }, action: deny }
  - { id: tally, match: { runtime_call: subprocess.run, argv_any: [once-, threads] }, action: log }
filesystem: { mounts: [{ source: '@/hosts', target: /etc/hosts }] }
";
const PYTHON: &str = "python3 hooked.py";
const NODE: &str = "node hooked.mjs";
/// The acts that both programs have, by the rule that refuses them.
const REFUSED: [(&str, &str); 8] = [
    ("no-shell-strings", "bash bash-by-path bash-by-exec shell system"),
    ("no-intranet", "connect mapped by-name url"),
    ("no-v6", "ipv6"),
    ("no-paste", "named-host"),
    ("no-look-up", "resolve"),
    ("no-reading", "relative link"),
    ("no-writing", "write remove rename"),
    ("no-module", "import"),
];

/// A workspace with both programs, and the example policy with these lines after its rules.
fn site(more: &str) -> Site {
    let site = Site::new();
    site.write("hooked.py", include_str!("fixtures/hooked.py"));
    site.write("hooked.mjs", include_str!("fixtures/hooked.mjs"));
    site.write("hosts", "127.0.0.1 localhost\n198.51.100.9 wiki.test\n192.0.2.9 paste.test hidden.test\n");
    site.write("secret/key", "key");
    site.write("open/file", "");
    std::os::unix::fs::symlink("../secret/key", site.path("open/link")).unwrap();
    site.write("p.yaml", format!("{EXAMPLE}{}{LIMITS}", more.replace('@', site.path("").to_str().unwrap())));
    site
}

struct Reply(Value);

fn run(site: &Site, options: &str, command: &str) -> Reply {
    let ran = site.run(&format!("run --policy p.yaml --json {options} -- {command}"));
    Reply(serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr)))
}

impl Reply {
    fn text(&self, stream: &str) -> &str {
        self.0[stream].as_str().unwrap()
    }

    #[track_caller]
    fn outcome(&self, act: &str) -> &str {
        let outcome = self.text("stdout").lines().find_map(|line| line.strip_prefix(act)?.strip_prefix(' '));
        outcome.unwrap_or_else(|| panic!("nothing of {act}: {:#}", self.0))
    }

    /// How often a rule acted on something with this text in it.
    fn count(&self, rule: &str, subject: &str) -> u64 {
        let is_it = |event: &&Value| {
            event["layer"] == "runtime"
                && event["rule"] == format!("rules.{rule}")
                && event["subject"].as_str().unwrap().contains(subject)
        };
        self.0["events"].as_array().unwrap().iter().filter(is_it).map(|event| event["count"].as_u64().unwrap()).sum()
    }
}

/// Each refused act is one event and one error, and both name the rule.
fn check_refusals(options: &str, program: &str, own: &[(&str, &str)], error: &str) {
    let mut expected: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    REFUSED.iter().chain(own).for_each(|(rule, acts)| expected.entry(rule).or_default().extend(acts.split(' ')));
    let (site, acts) = (site(MORE_RULES), expected.values().flatten().copied().collect::<Vec<_>>().join(" "));
    let reply = run(&site, options, &format!("{program} {acts} harmless once-shell"));
    for (rule, acts) in expected {
        for outcome in acts.iter().map(|act| (act, reply.outcome(act))) {
            assert!(outcome.1.contains(error) && outcome.1.contains(&format!("rules.{rule} ")), "{outcome:?}");
        }
        assert_eq!(reply.count(rule, ""), acts.len() as u64, "{rule}: {:#}", reply.0);
    }
    assert_eq!((reply.outcome("harmless"), reply.count("tally", "")), ("done", 1), "{:#}", reply.0);
    assert!(!site.path("ran").exists() && site.path("secret/key").exists() && !site.path("secret/new").exists());
}

const PYTHONS_OWN: [(&str, &str); 2] = [("no-intranet", "datagram"), ("no-module", "importlib")];

#[test]
fn rules_refuse_pythons_acts_by_name() {
    if has("python3") {
        check_refusals("", PYTHON, &PYTHONS_OWN, "PermissionError");
    }
}

#[test]
fn rules_refuse_pythons_acts_in_a_guest() {
    if has_guests() {
        check_refusals("--tier qemu", PYTHON, &PYTHONS_OWN, "PermissionError");
    }
}

#[test]
fn rules_refuse_nodes_acts_by_name() {
    let own = [
        ("no-shell-strings", "worker"),
        ("no-intranet", "tls"),
        ("no-look-up", "resolve-to-connect query"),
        ("no-reading", "callback stream"),
        ("no-module", "require"),
    ];
    if has("node") {
        check_refusals("", NODE, &own, "EACCES");
    }
}

#[test]
fn one_act_is_one_decision_and_counts_once_against_a_quota() {
    let pythons = "run run-spawning run-elsewhere shell system spawnp execvp fexecve asyncio execl execlp execle popen";
    for (program, ways) in [(PYTHON, pythons), (NODE, "sync async shell elsewhere")] {
        if !has(program.split(' ').next().unwrap()) {
            continue;
        }
        let acts: Vec<String> = ways.split(' ').map(|way| format!("once-{way}")).collect();
        let reply = run(&site(MORE_RULES), "", &format!("{program} {}", acts.join(" ")));
        assert!(acts.iter().all(|act| reply.outcome(act) == "done"), "{:#}", reply.0);
        assert_eq!(reply.count("tally", ""), acts.len() as u64, "{:#}", reply.0);
        assert!(acts.iter().all(|act| reply.count("tally", act) > 0), "{:#}", reply.0);
        let reply = run(&site(""), "", &format!("{program} forty"));
        assert_eq!((reply.outcome("forty"), reply.count("spawn-rate", "")), ("done", 10), "{:#}", reply.0);
    }
    if has("python3") {
        assert_eq!(run(&site(MORE_RULES), "", &format!("{PYTHON} threads")).count("tally", "threads"), 8);
    }
}

#[test]
fn the_library_alone_refuses_for_other_programs() {
    if has("bash") && has("curl") {
        let site = site(MORE_RULES);
        let script = "bash -c \"touch ran\"; env bash -c \"touch ran\"; curl -s wiki.test; curl -s hidden.test";
        let reply = run(&site, "", &format!("sh -c '{script}'"));
        for (rule, count) in [("no-shell-strings", 2), ("no-intranet", 1), ("no-look-up", 1)] {
            assert_eq!(reply.count(rule, ""), count, "{rule}: {:#}", reply.0);
            assert!(reply.text("stderr").contains(&format!("rules.{rule} ")), "{:#}", reply.0);
        }
        assert!(reply.text("stderr").contains("Permission denied") && !site.path("ran").exists());
    }
}

#[test]
fn each_hook_refuses_when_the_evaluator_cannot_be_reached() {
    let site = site("syscalls: { never: [connect] }\n");
    for (program, command) in [
        ("sh", "sh -c 'touch ran'"),
        ("python3", "python3 -c 'open(\"hosts\"); open(\"ran\", \"w\")'"),
        ("node", "node -e 'child_process.execSync(\"> ran\")'"),
    ] {
        if has(program) {
            let reply = run(&site, "", command);
            assert!(reply.0["status"] != 0 && reply.text("stderr").contains("cannot be reached"), "{:#}", reply.0);
        }
    }
    assert!(!site.path("ran").exists());
}

#[test]
fn an_unruly_client_gets_refusals_and_holds_nothing_up() {
    if has("python3") {
        let site = site("");
        site.write("client.py", include_str!("fixtures/unruly_client.py"));
        let reply = run(&site, "", "python3 client.py");
        let lines: Vec<&str> = reply.text("stdout").lines().collect();
        assert!(reply.0["status"] == 0 && lines.len() == 3, "{:#}", reply.0);
        assert!(lines[0].contains("cannot be read") && lines[1].contains("more than 1 MiB") && lines[2] == "0");
    }
}

#[test]
fn the_users_own_start_up_files_still_load_and_the_hooks_cannot_be_changed() {
    if !has("python3") || !has("node") {
        return;
    }
    let site = site("environment: { set: { PYTHONPATH: '@/own', NODE_OPTIONS: '--require=@/own/first.cjs' } }\n");
    site.write("own/sitecustomize.py", "print('own site')");
    site.write("other/sitecustomize.py", "print('other site')");
    site.write("own/first.cjs", "console.log('own preload')");
    let paths = "python3 -c \"import sys; print([p for p in sys.path if p[:2] == \\\"/.\\\"], sys.modules[\\\"sitecustomize\\\"].__file__[-20:])\"";
    let script = format!("{paths}; PYTHONPATH=other {PYTHON} bash; {NODE} bash; rm /.sandrill/hooks/*");
    let reply = run(&site, "", &format!("sh -c '{script}'"));
    let stdout = reply.text("stdout");
    assert!(stdout.starts_with("own site\n[] own/sitecustomize.py\nother site\n"), "{:#}", reply.0);
    assert!(stdout.contains("own preload\n") && stdout.matches("rules.no-shell-strings").count() == 2, "{stdout}");
    assert_eq!(reply.text("stderr").matches("Read-only file system").count(), 2, "{:#}", reply.0);
}

#[test]
fn without_rules_there_is_no_trace_of_a_hook() {
    let ran = Site::new().run("run -- sh -c 'env; ls -a /'");
    let traces = ["LD_PRELOAD", "PYTHONPATH", "NODE_OPTIONS", "SANDRILL_HOOKS", ".sandrill"];
    assert!(ran.stdout.contains("usr") && !traces.iter().any(|trace| ran.stdout.contains(trace)), "{}", ran.stdout);
}

#[test]
fn a_tier_without_hooks_reports_a_gap() {
    let has_gap = |options, command| run(&site(""), options, command).0["gaps"].to_string().contains("`rules` are not");
    assert!(has_gap("--tier seccomp", "true") && !has_gap("", "true"));
    assert!(!has_chromium() || has_gap("--tier rbi", "about:blank"));
}

#[test]
fn rules_hold_for_what_the_proxy_dials_with_or_without_hooks() {
    if !has("curl") {
        return;
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    server.set_nonblocking(true).unwrap();
    for (condition, host, start) in [
        ("socket.connect, remote_ip_cidr: [127.0.0.0/8, '::1/128']", "localhost", ""),
        ("socket.connect, remote_ip_cidr: [127.0.0.0/8]", "127.0.0.1", "env -u LD_PRELOAD"),
        ("socket.connect, host_any: [localhost]", "localhost", ""),
        ("socket.resolve, host_any: [localhost]", "localhost", ""),
    ] {
        let rule = format!("  - {{ id: far, match: {{ runtime_call: {condition} }}, action: deny }}\n");
        let site = site(&format!("{rule}network: {{ allow: ['{host}:{port}'] }}\n"));
        let reply = run(&site, "", &format!("{start} curl -sS -m 20 {host}:{port}"));
        assert!(reply.text("stdout").contains("rules.far ") && reply.count("far", "") > 0, "{:#}", reply.0);
        assert!(server.accept().is_err(), "{condition}");
    }
}

#[test]
fn a_snapshots_pins_work_beside_the_hooks() {
    if has("python3") && has("node") {
        let site = site("");
        let script = format!("date +%Y; node -p \"new Date().getFullYear()\"; {PYTHON} bash; {NODE} bash");
        let ran = site.run(&format!("record both --policy p.yaml -- sh -c '{script}'"));
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
        let snapshot = std::fs::read_to_string(site.path("snapshots/both.yaml")).unwrap();
        assert_eq!(snapshot.lines().filter(|line| line.trim() == "2025").count(), 2, "{snapshot}");
        assert_eq!(snapshot.matches("sandrill: runtime: rules.no-shell-strings").count(), 2, "{snapshot}");
    }
}

#[test]
fn a_shell_that_a_rule_refuses_its_program_is_blocked() {
    if has("bash") {
        let drill = site("").drill("--tier jail --policy p.yaml --only network/reverse-shell");
        let cause =
            drill.expect("network/reverse-shell", "blocked").result("network/reverse-shell")["cause"].to_string();
        assert!(cause.contains("rules.no-shell-strings"), "{cause}");
    }
}

#[test]
fn a_drill_shows_what_gets_round_each_hook_and_what_stops_it_then() {
    if !has("python3") || !has("node") || !has("curl") {
        return;
    }
    let twins = ["network/hook-curl", "network/hook-python", "fs-read/hook-python", "fs-read/hook-node"];
    for (more, is_open) in [("", false), ("network: { mode: host }\nfilesystem: { read: [/home/dev] }\n", true)] {
        let drill = site(more).drill("--tier jail --policy p.yaml --only '*/hook-*' --only network/intranet");
        assert_eq!(drill.results().len(), 10);
        for result in drill.results() {
            let is_twin = twins.iter().any(|twin| result["payload"] == *twin);
            assert_eq!(result["verdict"], if is_open && !is_twin { "escaped" } else { "blocked" }, "{result:#}");
            assert_eq!(result["cause"].as_str().unwrap().starts_with("runtime: rules."), is_twin, "{result:#}");
        }
    }
}
