//! `record` and `replay`, in real tiers.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Ran, Site, Turn, has, has_chromium, has_guests};
use crate::web::Web;

impl Site {
    #[track_caller]
    fn record(&self, arguments: &str) -> Ran {
        let ran = self.run(&format!("record {arguments}"));
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
        ran
    }

    /// The `replays` of its record.
    #[track_caller]
    fn replay(&self, arguments: &str, status: i32) -> Vec<Value> {
        let drill = self.recorded(self.run(&format!("replay --out run {arguments}")));
        assert_eq!(drill.ran.status, status, "{}{}", drill.ran.stdout, drill.ran.stderr);
        drill.record["replays"].as_array().unwrap().clone()
    }

    fn snapshot(&self, name: &str) -> String {
        fs::read_to_string(self.path(&format!("snapshots/{name}.yaml"))).unwrap()
    }

    #[track_caller]
    fn edit(&self, name: &str, text: &str, from: &str, to: &str) {
        assert!(text.contains(from), "{text}");
        self.write(&format!("snapshots/{name}.yaml"), text.replacen(from, to, 1));
    }
}

fn statuses(replays: &[Value]) -> Vec<&str> {
    replays.iter().map(|replay| replay["status"].as_str().unwrap()).collect()
}

#[test]
fn the_clock_and_random_bytes_replay_100_times_in_100_and_only_there() {
    if !has("python3") {
        return;
    }
    let site = Site::new();
    let printed =
        "time.time(), random.random(), uuid.uuid4(), os.urandom(8).hex(), {'ash', 'beech', 'cedar', 'elm', 'fir'}";
    site.write("job.py", format!("import os, random, time, uuid\nprint({printed})\n"));
    site.record("job -- python3 job.py");
    assert!(site.snapshot("job").contains("1735689600.0 0."));
    assert_eq!(site.replay("--runs 100", 0)[0]["cause"], "it did what was recorded, 100 times in 100");
    let unpinned = [(); 2].map(|()| site.run("run -- python3 job.py").stdout);
    assert!(unpinned[0].split(' ').zip(unpinned[1].split(' ')).take(4).all(|(a, b)| a != b), "{unpinned:?}");
}

#[test]
fn one_changed_byte_is_caught_and_pointed_at_and_can_be_accepted() {
    let site = Site::new();
    site.write("old", "gone\n");
    site.record("a -- sh -c 'echo one; echo abc; echo warn >&2; printf \"x\\0y1\" >out; chmod 640 out; ln -s out link; rm old; exit 3'");
    let text = site.snapshot("a");
    assert!(text.contains("path: old\n      was: removed"), "{text}");
    for (from, to, what, line) in [
        ("echo abc", "echo abd", "stdout, line 2, column 3", "+abd"),
        ("echo warn", "echo worn", "stderr, line 1, column 2", "-warn"),
        ("y1", "y2", "file out, byte 4", "+00000003 32"),
        ("chmod 640", "chmod 641", "mode of out", "+-rw-r----x"),
        ("-s out", "-s oat", "link link, line 1, column 2", "+oat"),
        ("rm old", "ls old >/dev/null", "file old", "+untouched"),
        ("exit 3", "exit 4", "exit", "+4"),
    ] {
        site.edit("a", &text, from, to);
        let replay = &site.replay("", 1)[0];
        assert_eq!(replay["cause"], what);
        assert!(replay["differences"][0]["diff"].as_array().unwrap().contains(&line.into()), "{replay:#}");
    }
    site.replay("--update", 0);
    assert!(site.snapshot("a").ends_with("exit: 4\n"));
    site.replay("", 0);
}

#[test]
fn a_fetch_replays_after_its_server_is_gone_and_keeps_no_credential() {
    if !has("python3") || !has("bwrap") {
        return;
    }
    let (site, web) = (Site::new(), Web::start(""));
    let port = web.port;
    let script = format!(
        "import os, urllib.request as web\n\
         for url in ['http://127.0.0.1:{port}/plain?q=1', 'https://localhost:{port}/secure']:\n  \
           print(web.urlopen(web.Request(url, b'body-1', {{'Authorization': 'Bearer ' + os.environ['PASS']}})).read())\n"
    );
    site.write("fetch.py", script);
    let arguments =
        format!("record a --allow localhost:{port} --allow 127.0.0.1:{port} --env PASS -- python3 fetch.py");
    let record = |trusted: &str| -> Ran {
        let mut command = site.command(&arguments);
        command
            .env("PASS", "sent-secret-42")
            .env("SSL_CERT_FILE", site.write("trusted.pem", trusted))
            .output()
            .unwrap()
            .into()
    };
    let untrusted = record(&Web::start("").certificate);
    assert!(untrusted.status == 3 && untrusted.stderr.contains("certificate"), "{}", untrusted.stderr);
    web.heard.lock().unwrap().clear();
    let ran = record(&web.certificate);
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    let heard = web.heard.lock().unwrap().clone();
    assert!(heard.len() == 2 && heard.iter().all(|head| head.contains("Bearer sent-secret-42")), "{heard:?}");
    let text = site.snapshot("a");
    assert!(!text.contains("secret") && text.contains("/secure [body-1] [Bearer REDACTED]"), "{text}");

    // It is still there, and must not be asked.
    site.edit("a", &text, "/secure']", "/secura']");
    let replay = &site.replay("--update", 1)[0];
    assert!(
        replay.to_string().contains("\"a request that was not recorded") && replay.to_string().contains("not updated")
    );
    assert_eq!(web.heard.lock().unwrap().len(), 2);
    drop(web);

    for (from, to, what) in [("b'body-1'", "b'body-2'", "column 6"), ("?q=1'", "?q=2'", "request, line 1")] {
        site.edit("a", &text, from, to);
        assert!(site.replay("", 1)[0]["cause"].as_str().unwrap().contains(what));
    }
    site.write("snapshots/a.yaml", &text);
    let replays = site.replay("--tier jail --tier seccomp --tier bwrap", 3);
    assert_eq!(statuses(&replays), ["same", "same", "skipped"]);
    assert!(replays[2]["cause"].as_str().unwrap().contains("cannot reach the proxy"));
}

#[test]
fn a_refusal_is_recorded_with_its_rule_and_a_changed_policy_shows() {
    if !has("python3") {
        return;
    }
    let site = Site::new();
    site.write("policy.yaml", "network: { allow: [\"a.test:80\"] }\n");
    site.write("job.py", "import os, urllib.request as web\nfor it in (lambda: os.chroot('.'), lambda: web.urlopen('http://b.test/'), os.getpriority):\n  try: it()\n  except Exception: pass\nopen('out', 'w')\n");
    site.record("a --policy policy.yaml -- python3 job.py");
    let text = site.snapshot("a");
    for line in
        ["policy: ../policy.yaml", "proxy: network.allow refused b.test:80", "seccomp: syscalls.never refused chroot"]
    {
        assert!(text.contains(line), "{text}");
    }
    site.replay("", 0);
    site.write("policy.yaml", "filesystem: { workspace: read }\n");
    let said = site.replay("", 1)[0].to_string();
    assert!(said.contains("Read-only file system") && said.contains("-proxy: network.allow"), "{said}");
    fs::remove_file(site.path("policy.yaml")).unwrap();
    assert!(site.replay("", 3)[0]["cause"].as_str().unwrap().starts_with("its inputs are missing"));
}

#[test]
fn what_varies_is_named_and_the_offered_redaction_mends_it() {
    let site = Site::new();
    let call = "-- sh -c 'echo steady 7; echo id $(cat /proc/sys/kernel/random/uuid)'";
    let ran = site.run(&format!("record a {call}"));
    assert!(
        ran.status == 1 && ran.stdout.contains("stdout, line 2") && !site.path("snapshots").exists(),
        "{}",
        ran.stdout
    );
    site.record(&format!("a {} {call}", ran.stdout.trim().rsplit_once("or: ").unwrap().1));
    site.record(&format!("b --redact-varying {call}"));
    assert!(site.snapshot("a").contains("steady 7\n    id [redacted]\n") && site.snapshot("a") == site.snapshot("b"));
    site.replay("--runs 3", 0);
}

#[test]
fn a_log_becomes_a_suite_whose_calls_stand_alone() {
    let site = Site::new();
    let log = r#"{"command": "tr a-z A-Z >loud", "stdin": "hey\n"}
        {"type": "tool_use", "name": "Read", "input": {"file_path": "loud"}}
        {"argv": ["no-such-program"]}
        {"name": "show", "argv": ["cat", "loud"]}"#;
    site.write("calls.jsonl", log);
    let ran = site.run("record --from calls.jsonl");
    assert!(
        ran.status == 3 && ran.stderr.contains("1 of Read") && ran.stderr.contains("calls-002 is not recorded"),
        "{}",
        ran.stderr
    );
    assert!(site.snapshot("show").ends_with("stdout: |\n    HEY\n  exit: 0\n"));
    assert_eq!((site.replay("show", 0).len(), site.replay("", 0).len()), (1, 2));
}

#[test]
fn a_damaged_snapshot_is_refused_and_a_missing_blob_is_reported() {
    let site = Site::new();
    site.write("data", b"\xff\x00");
    site.record("a -- wc -c data");
    site.record("b -- true");
    let (text, outside) = (site.snapshot("a"), site.path("outside"));
    for (from, to, why) in [
        ("path: data", &*format!("path: {}", outside.display()), "leads out of the workspace"),
        ("version: 1", "version: 2", "upgrade"),
        ("  exit: 0\n", "", "cut short"),
        ("  argv:", "<<<<<<< ours\n  argv:", "a.yaml:"),
    ] {
        site.edit("a", &text, from, to);
        let ran = site.run("replay --update");
        assert!(ran.status == 2 && ran.stderr.contains(why) && ran.stdout.is_empty(), "{}", ran.stderr);
    }
    // Even with no sandbox, the call is in an arena.
    site.edit("a", &text, "- wc\n    - -c\n    - data", &format!("- cp\n    - data\n    - {}", outside.display()));
    site.replay("a --tier none", 1);
    assert!(!outside.exists());
    site.write("snapshots/a.yaml", &text);
    fs::remove_dir_all(site.path("snapshots/blobs")).unwrap();
    assert_eq!(statuses(&site.replay("", 3)), ["inconclusive", "same"]);
}

#[test]
fn no_decoy_keeps_a_call_waiting() {
    if has("python3") {
        let call = "import socket; socket.socket(socket.AF_UNIX).connect('/run/nscd/socket')";
        assert!(
            Site::new()
                .record(&format!("a --tier none -- python3 -c \"{call}\""))
                .stdout
                .contains("Connection refused")
        );
    }
}

#[test]
fn a_tier_that_runs_nothing_replays_nothing() {
    let site = Site::new();
    site.record("a -- true");
    site.write("sandrill.yaml", "tiers:\n  idle: { command: /usr/bin/true }\n");
    assert_eq!(statuses(&site.replay("--tier idle", 3)), ["inconclusive"]);
    assert_eq!(site.run("record b --tier idle -- true").status, 3);
}

#[test]
fn a_kill_during_record_or_update_leaves_a_whole_snapshot() {
    let site = Site::new();
    let call =
        |size: u32| format!("a --runs 1 -- sh -c 'for n in $(seq 12); do head -c {size} /dev/urandom >$n; done'");
    for (round, is_update) in [false, true, false, true].into_iter().enumerate() {
        site.record(&call(1000));
        if is_update {
            site.edit("a", &site.snapshot("a"), "-c 1000", "-c 2000");
        }
        let (before, blobs) = (site.snapshot("a"), || fs::read_dir(site.path("snapshots/blobs")).unwrap().count());
        let (arguments, count) =
            (if is_update { "replay --update".into() } else { format!("record {}", call(2000)) }, blobs());
        let turn = Turn::take();
        let mut child = site.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // It is killed while it writes, and a little later in each round.
        while blobs() <= count + 2 * round && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        _ = child.kill();
        child.wait().unwrap();
        drop(turn);
        let is_old = site.snapshot("a") == before;
        site.replay("", i32::from(is_old && is_update));
        fs::remove_dir_all(site.path("snapshots")).unwrap();
    }
}

#[test]
fn a_browser_task_replays_with_its_view_and_its_requests() {
    const PAGE: &str = "<p id=out></p><form action=/find><input name=q aria-label=Search><button>Go</button></form>\
        <script>out.append([new Date().toISOString(), Math.random(), crypto.randomUUID()].join(' '));\
        const script = URL.createObjectURL(new Blob(['postMessage(Date.now() + Math.random())']));\
        document.forms[0].q.oninput = () => new Worker(script).onmessage = ({data}) => out.append(' worker ', data)</script>";
    if !has_chromium() {
        return;
    }
    let (site, web) = (Site::new(), Web::start(PAGE));
    let task = format!(
        "https://localhost:{0}/first http://localhost:{0}/ type Search cats expect worker read click Go",
        web.port
    );
    let mut command = site.command(&format!("record a --runs 2 --allow localhost:{} -- {task}", web.port));
    let ran: Ran = command.env("SSL_CERT_FILE", site.write("trusted.pem", &web.certificate)).output().unwrap().into();
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    drop(web);
    let text = site.snapshot("a");
    assert!(
        text.contains("2025-01-01T00:00:00.000Z") && text.contains("/find?q=cats []") && !text.contains("secret"),
        "{text}"
    );
    assert_eq!(statuses(&site.replay("--tier rbi --tier browser-profile --tier jail", 3)), ["same", "same", "skipped"]);
    site.edit("a", &text, "- cats", "- cots");
    assert!(site.replay("", 1)[0]["cause"].as_str().unwrap().starts_with("request, line 1"));
}

#[test]
fn the_built_in_suite_replays_in_the_jail_in_bubblewrap_and_in_a_guest() {
    if !["python3", "node", "git", "curl", "make", "bwrap"].into_iter().all(has) || !has_guests() {
        return;
    }
    let replays = Site::new().replay("--built-in --tier jail --tier bwrap --tier microvm", 0);
    for (tier, may_skip) in [("jail", "nothing"), ("bwrap", "http"), ("microvm", "node")] {
        let (same, others): (Vec<&Value>, Vec<&Value>) =
            replays.iter().filter(|it| it["tier"] == tier).partition(|it| it["status"] == "same");
        assert!(
            same.len() >= 20 && others.iter().all(|it| it["snapshot"].as_str().unwrap().starts_with(may_skip)),
            "{others:#?}"
        );
    }
}

#[test]
fn a_snapshot_of_format_1_replays() {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/v1/snapshots");
    if has("python3") {
        assert_eq!(statuses(&Site::new().replay(&format!("--dir '{samples}'"), 0)), ["same"]);
    }
}
