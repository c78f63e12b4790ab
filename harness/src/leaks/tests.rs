//! The audit looks at a whole process, so each test runs in one of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::*;

/// Whether this is that process. If not, it has run the calling test in one.
fn is_alone() -> bool {
    const MARK: &str = "SANDRILL_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let (folder, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output =
        command.args(["--exact", thread.name().unwrap()]).env(MARK, "1").env("TMPDIR", folder.path()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    std::io::Write::write_all(&mut std::io::stderr(), &output.stderr).unwrap();
    false
}

/// A shell whose script prints a line when it is ready, and whose `read`s end when we do.
fn shell(script: &str) -> (Child, String) {
    let mut child =
        Command::new("sh").args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    (child, line.trim().into())
}

fn of(kind: LeakKind, leaks: &[Leak]) -> Vec<&str> {
    leaks.iter().filter(|leak| leak.kind == kind).map(|leak| &*leak.subject).collect()
}

fn present(what: &str, is_there: bool) -> bool {
    assert!(is_there || std::env::var_os("SANDRILL_TEST_ALL").is_none(), "this test needs {what}");
    if !is_there {
        std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: a test needs {what}\n").as_bytes())
            .unwrap();
    }
    is_there
}

#[test]
fn an_orphan_is_seen_with_the_namespaces_and_mounts_that_are_held() {
    if !is_alone()
        || !present("unshare", Command::new("unshare").args(["-Urm", "true"]).status().is_ok_and(|it| it.success()))
    {
        return;
    }
    let audit = Audit::begin(&[]);
    let (mut parent, pid) = shell("exec 3<&0; unshare -Urm sh -c 'echo $$; read _ <&3' &");
    let _input = parent.stdin.take();
    parent.wait().unwrap();
    let _held = ["root/usr", "ns/user"].map(|name| File::open(format!("/proc/{pid}/{name}")).unwrap());
    let leaks = audit.end(Duration::ZERO);
    assert_eq!(of(LeakKind::Process, &leaks), [format!("{pid} (sh)")]);
    let spaces = of(LeakKind::Namespace, &leaks);
    let has = |kind: &str, holder: &str| spaces.iter().any(|space| space.starts_with(kind) && space.contains(holder));
    assert!(spaces.len() == 3 && has("mnt:", &pid) && has("user:", &pid) && has("user:", "descriptor"), "{spaces:?}");
    assert!(matches!(of(LeakKind::Mount, &leaks)[..], [mount] if mount.starts_with("/usr, ")), "{leaks:?}");
    assert!(matches!(of(LeakKind::Descriptor, &leaks)[..], [pipe] if pipe.contains("pipe:")), "{leaks:?}");
}

#[test]
fn only_our_own_temporary_files_are_leaks() {
    let folder = std::env::temp_dir();
    if !is_alone() || !present("fanotify in the temporary folder", files::Watch::start(folder.clone(), &[]).is_ok()) {
        return;
    }
    let audit = Audit::begin(&[&folder.join("meant/run")]);
    ["forgotten", "meant/run"].iter().for_each(|name| fs::create_dir_all(folder.join(name)).unwrap());
    fs::write(folder.join("left"), "").unwrap();
    drop(tempfile::NamedTempFile::new().unwrap());
    assert!(Command::new("touch").arg(folder.join("anothers")).status().unwrap().success());
    let expected = ["forgotten", "left"].map(|name| folder.canonicalize().unwrap().join(name).display().to_string());
    assert_eq!(audit.end(Duration::ZERO), expected.map(|subject| Leak { kind: LeakKind::File, subject }));
}

#[test]
fn what_was_there_before_or_is_on_its_way_out_is_no_leak() {
    if !is_alone() {
        return;
    }
    let (mut stranger, _) = shell("echo; read _");
    let log = std::env::temp_dir().join("log");
    let _log = File::create(&log).unwrap();
    let audit = Audit::begin(&[]);
    fs::rename(&log, log.with_extension("1")).unwrap();
    let late = File::open("/dev/null").unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        drop(late);
    });
    assert_eq!(audit.end(GRACE * 5), []);
    stranger.wait().unwrap();
}
