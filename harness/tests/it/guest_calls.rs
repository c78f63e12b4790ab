//! `sandrill run` in real guests: what goes in and comes out, and why a call ends.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use crate::processes::{descendants, living, read};
use crate::support::{Ran, Site, Turn, has_guests};

/// Puts a QEMU with this fault first on the command's PATH.
pub fn with_fault(mut command: Command, tools: &Site, fault: &str) -> Command {
    tools.write("qemu-system-x86_64", include_str!("fixtures/faulty_monitor.py").replace("@FAULT@", fault));
    command.env("PATH", format!("{}:/usr/bin:/bin", tools.path("").display()));
    command
}

fn reply(mut command: Command) -> Value {
    let _turn = Turn::take();
    let ran = Ran::from(command.output().unwrap());
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr))
}

fn call(policy: &str, command: &str, fault: Option<&str>) -> Value {
    let (site, tools) = (Site::new(), Site::new());
    let policy = tools.write("policy.yaml", policy);
    let command = site.command(&format!("run --tier qemu --json --policy {} -- {command}", policy.display()));
    reply(if let Some(fault) = fault { with_fault(command, &tools, fault) } else { command })
}

#[test]
fn every_size_goes_in_and_comes_out_whole() {
    for size in [0, 4 << 10, 50_000, 16 << 20].into_iter().filter(|_| has_guests()) {
        let (site, outside, _turn) = (Site::new(), Site::new(), Turn::take());
        let mut bytes = vec![0; size];
        blake3::Hasher::new().update(&size.to_le_bytes()).finalize_xof().fill(&mut bytes);
        let policy = outside.write("policy.yaml", "limits: { output: 32MiB, cpu_time: 30s, wall_time: 30s }");
        site.write("in", &bytes);
        // The last write is the last thing that the call does.
        let script = "cp in copy; cat in >&2; exec tee piped";
        let mut command = site.command(&format!("run --tier qemu --policy {} -- sh -c '{script}'", policy.display()));
        let output = command.stdin(fs::File::open(outside.write("stdin", &bytes)).unwrap()).output().unwrap();
        assert!(output.status.success(), "{size}: {:?}", output.status);
        let files = ["in", "copy", "piped"].map(|name| fs::read(site.path(name)).unwrap());
        for (index, came) in [output.stdout, output.stderr].iter().chain(&files).enumerate() {
            assert!(*came == bytes, "{size}: number {index} has {} bytes", came.len());
        }
    }
}

#[test]
fn a_call_that_exits_at_once_is_not_held_up_by_its_input() {
    if has_guests() {
        let (site, outside) = (Site::new(), Site::new());
        let mut command = site.command("run --tier qemu --json -- printf done");
        command.stdin(fs::File::open(outside.write("stdin", vec![b'x'; 16 << 20])).unwrap());
        let reply = reply(command);
        assert_eq!((&reply["stdout"], &reply["exit"]), (&json!("done"), &json!({ "code": 0 })));
    }
}

#[test]
#[ignore = "it takes up to a minute; `ci/soak tests` runs it"]
fn each_reason_for_an_end_is_told_apart() {
    let grow = "python3 -c 'bytearray(b\"x\") * (200 << 20)'";
    for (policy, command, fault, exit, status) in [
        ("{}", "sh -c 'test -w /usr; exit 3'", None, json!({ "code": 3 }), 3),
        ("limits: { memory: 48MiB }", grow, None, json!({ "limit": "memory" }), 124),
        ("syscalls: { on_refusal: kill }", "chroot / true", None, json!("seccomp"), 159),
        ("{}", "sh -c 'echo >> /usr/bin/env'", None, json!({ "read_only": 2 }), 2),
        ("limits: { wall_time: 200ms }", "sleep 60", None, json!({ "limit": "wall_time" }), 124),
        ("{}", "echo sabotage", Some("dead-init"), json!({ "machine": "guest_panic" }), 125),
        ("{}", "sh -c 'echo sabotage; sleep 20'", Some("garbage"), json!({ "machine": "bad_frame" }), 125),
        (
            "limits: { wall_time: 1s }",
            "sh -c 'echo sabotage; sleep 20'",
            Some("freeze"),
            json!({ "limit": "wall_time" }),
            124,
        ),
    ]
    .into_iter()
    .filter(|_| has_guests())
    {
        let reply = call(policy, command, fault);
        assert_eq!((&reply["exit"], &reply["status"]), (&exit, &json!(status)), "{reply}");
    }
}

#[test]
fn killing_the_monitor_is_a_reason_and_leaves_no_process() {
    if !has_guests() {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    let mut command = site.command("run --tier qemu -- sh -c 'echo half > file; echo ready; sleep 20'");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "ready");
    let processes = descendants(child.id());
    let (monitor, _) = processes.iter().find(|(pid, _)| read(*pid, "comm").starts_with("qemu")).unwrap();
    let status = read(*monitor, "status");
    assert!(status.contains("Seccomp:\t2") && status.contains("CapEff:\t0000000000000000"), "{status}");
    assert_eq!(read(*monitor, "net/dev").lines().count(), 3, "it has loopback alone");
    rustix::process::kill_process(Pid::from_raw(*monitor as i32).unwrap(), Signal::KILL).unwrap();
    let mut said = String::new();
    child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert!(said.contains("the monitor died (killed by SIGKILL)"), "{said}");
    assert_eq!(child.wait().unwrap().code(), Some(125));
    assert!(processes.iter().all(|(pid, start)| living(*pid).is_none_or(|(_, now)| now != *start)));
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 0);
}

#[test]
fn a_policys_paths_are_carried_in_and_only_the_writable_ones_back() {
    if !has_guests() {
        return;
    }
    let (site, outside) = (Site::new(), Site::new());
    for name in ["models/weights", "results/old", "settings", "secret"] {
        outside.write(name, format!("{name}\n"));
    }
    for name in ["gone/file", "hidden/key", ".git/config"] {
        site.write(name, "own\n");
    }
    symlink(outside.path("secret"), site.path("link")).unwrap();
    let (at, hidden) = (outside.path("").display().to_string(), site.path("hidden").display().to_string());
    let policy =
        format!("filesystem: {{ read: [{at}/models], write: [{at}/results, {at}/settings], hide: [{hidden}] }}");
    let script = format!(
        "cat {at}/models/weights link hidden/key; echo new | tee {at}/models/weights {at}/results/new {at}/settings \
         link .git/config .envrc >/dev/null; rm -r gone {at}/results/old; mkdir locked; echo in > locked/file; \
         chmod 500 locked; ls /dev"
    );
    let policy = outside.write("policy.yaml", policy);
    let reply =
        reply(site.command(&format!("run --tier qemu --json --policy {} -- sh -c '{script}'", policy.display())));
    let devices = "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero ".replace(' ', "\n");
    assert_eq!(reply["stdout"], format!("models/weights\n{devices}"), "{reply}");
    let text = |path| fs::read_to_string(path).ok();
    let theirs =
        ["models/weights", "results/new", "settings", "secret", "results/old"].map(|name| text(outside.path(name)));
    assert_eq!(
        theirs.each_ref().map(Option::as_deref),
        [Some("models/weights\n"), Some("new\n"), Some("new\n"), Some("secret\n"), None]
    );
    let own = ["hidden/key", ".git/config", "locked/file", ".envrc", "gone/file"].map(|name| text(site.path(name)));
    assert_eq!(own.each_ref().map(Option::as_deref), [Some("own\n"), Some("own\n"), Some("in\n"), None, None]);
    assert_eq!(fs::metadata(site.path("locked")).unwrap().permissions().mode() & 0o777, 0o500);
    let subjects: Vec<_> = reply["events"].as_array().unwrap().iter().map(|event| &event["subject"]).collect();
    assert!(subjects.contains(&&json!(".git/config")) && subjects.contains(&&json!(".envrc")), "{reply}");
    fs::set_permissions(site.path("locked"), fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn what_a_guest_cannot_be_given_is_refused_with_its_cause() {
    if !has_guests() {
        return;
    }
    let site = Site::new();
    let ran = site.run("run --tier qemu -- no-such-program");
    assert!(ran.status == 125 && ran.stderr.contains("could not start no-such-program"), "{}", ran.stderr);
    fs::File::create(site.path("large")).unwrap().set_len(300 << 20).unwrap();
    let ran = site.run("run --tier qemu -- true");
    assert!(ran.status == 125 && ran.stderr.contains("a guest takes 256 MiB"), "{}", ran.stderr);
}
