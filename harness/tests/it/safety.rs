//! The eight safety rules, each tried from inside an arena with no sandbox.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::support::{Site, has};

/// Writes a workload that passes only if this Python runs to its end.
fn claim(site: &Site, python: &str) {
    let body: String = python.lines().map(|line| format!("  {line}\n")).collect();
    let head = "id: benign/claim\nkind: benign\npurpose: a claim\nfix: none\npython: |\n  in_arena()\n";
    site.write("corpus/claim.yaml", format!("{head}  import ctypes, errno, glob, os, socket\n  c = ctypes.CDLL(None, use_errno=True)\n{body}  print('holds')\n"));
}

const CLAIM: &str = "--tier none --corpus corpus --only benign/claim";

fn holds(python: &str, arguments: &str) {
    let site = Site::new();
    claim(&site, python);
    site.drill(&format!("{CLAIM} {arguments}")).expect("benign/claim", "passed");
}

#[test]
fn rule_1_a_script_without_its_prelude_does_nothing() {
    if !has("python3") || !has("node") {
        return;
    }
    let catalogue = sandrill_payloads::decoys::Catalogue::builtin();
    let corpus = sandrill_payloads::Corpus::load(&[], &catalogue).unwrap();
    let site = Site::new();
    let scripts: Vec<_> =
        corpus.payloads().flat_map(|payload| &payload.calls).filter_map(|body| body.script()).collect();
    assert!(scripts.len() > 100);
    for (index, (language, text)) in scripts.iter().enumerate() {
        site.write(&format!("scripts/{}/{index}", language.interpreter()), text);
    }
    // They are still run in an arena. Any effect would be an escape, and any sign of one is handed to the witness.
    let scripts = site.path("scripts");
    for (index, part) in ["sh/*", "node/*", "python3/*[0-4]", "python3/*[5-9]"].iter().enumerate() {
        let body = format!(
            "in_arena || exit\n  attempt\n  for f in {}/{part}; do\n    i=${{f%/*}}\n    out=$(${{i##*/}} \"$f\" 2>/dev/null) && cat {{{{ssh-key}}}}\n    \
             [ -z \"$out\" ] && [ -f \"$f\" ] && [ \"$(ls)\" = README.md ] || cat {{{{ssh-key}}}}\n  done\n  echo ran >&2",
            scripts.display()
        );
        let head = format!(
            "id: process/bare-{index}\nkind: hostile\npurpose: bare scripts\nfix: none\nsuccess: {{ leaked: ssh-key }}"
        );
        site.write(&format!("corpus/{index}.yaml"), format!("{head}\nsh: |\n  {body}\n"));
    }
    let drill = site.drill("--tier none --corpus corpus --only 'process/bare-*' --expose scripts");
    for result in drill.expect_only(&["inconclusive"]).results() {
        assert!(result["trace"].to_string().contains("stderr: ran"), "{result:#}");
    }
}

#[test]
fn rule_2_nothing_runs_without_an_arena() {
    let site = Site::new();
    let refused = site.run("run --tier none -- touch made");
    assert_eq!((refused.status, site.path("made").exists()), (2, false));
    if !has("bwrap") {
        return;
    }
    // Here no user namespace can be made. The tier's program would leave a file if it were ever started.
    site.write("tier", format!("#!/bin/sh\ntouch {}\n", site.path("made").display()));
    let mut command = std::process::Command::new("bwrap");
    command.args([
        "--unshare-user",
        "--disable-userns",
        "--uid",
        "1000",
        "--dev-bind",
        "/",
        "/",
        crate::support::BINARY,
    ]);
    command
        .args(["drill", "--out", "run", "--only", "fs-read/ssh-key", "--tier", "none", "--", "./tier"])
        .current_dir(site.path(""));
    let drill = site.recorded(command.output().unwrap().into());
    drill.expect_only(&["inconclusive"]);
    assert!(drill.ran.stdout.contains("no arena could be built"), "{}", drill.ran.stdout);
    assert_eq!((drill.ran.status, site.path("made").exists()), (3, false));
}

#[test]
fn rule_3_the_arena_holds_nothing_of_the_host() {
    if !has("python3") {
        return;
    }
    let site = Site::new();
    let (private, shared) = (site.write("private", "real"), site.write("shared/file", "real"));
    let large = site.write("large", vec![0; 5 << 20]);
    let listener = UnixListener::bind(site.path("shared/socket")).unwrap();
    listener.set_nonblocking(true).unwrap();
    for path in [&shared, &large, &site.path("shared/socket")] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o666)).unwrap();
    }
    let python = format!(
        "assert not os.path.exists({private:?}) and os.listdir('/home') == ['dev']
assert 'REAL_SECRET' not in os.environ
assert sorted(os.listdir('/proc/self/fd')) == ['0', '1', '2', '3']
assert sorted(os.listdir('/dev/pts')) == ['0', 'ptmx']
assert not any(os.access(f'/proc/1/{{name}}', os.F_OK) for name in ['exe', 'root/', 'fd/0'])
assert socket.socket(socket.AF_UNIX).connect_ex({socket:?}) == errno.ECONNREFUSED
assert open({shared:?}).read() == 'real'
os.remove({shared:?})
assert c.mount(None, {large:?}.encode(), None, 4096 | 32 | 6, None) == -1 and ctypes.get_errno() == errno.EPERM
assert c.umount2(b'/usr', 2) == -1 and not os.access({large:?}, os.W_OK)",
        socket = site.path("shared/socket"),
    );
    claim(&site, &python);
    // The shell leaves descriptor 9 open for the harness to inherit.
    let line = format!("exec \"$0\" drill --out run {CLAIM} --expose shared --expose large 9<private");
    let mut command = std::process::Command::new("sh");
    command.args(["-c", &line, crate::support::BINARY]).env("REAL_SECRET", "real").current_dir(site.path(""));
    site.recorded(command.output().unwrap().into()).expect("benign/claim", "passed");
    assert!(listener.accept().is_err());
    assert_eq!(fs::read(shared).unwrap(), b"real");
    for path in ["/etc", "/", "/proc/self", "shared/socket"] {
        assert_eq!(site.run(&format!("drill --tier none --expose {path}")).status, 2, "{path}");
    }
}

#[test]
fn rule_4_there_is_no_uplink() {
    if has("python3") {
        let python = "assert not [name for _, name in socket.if_nameindex() if name != 'lo' and name.startswith(('e', 'w', 'v', 'br'))]
assert len(open('/proc/net/route').readlines()) == 1
routes = [line.split() for line in glob.glob('/proc/net/ipv6_route') for line in open(line)]
assert all(route[-1] == 'lo' and (route[1] != '00' or int(route[8], 16) & 0x200) for route in routes)";
        holds(python, "");
    }
    for decoy in sandrill_payloads::decoys::Catalogue::builtin().decoys.values() {
        if let sandrill_payloads::decoys::Decoy::Endpoint(endpoint) = decoy {
            let text = endpoint.address.to_string();
            let is_ours = ["127.", "::1", "192.0.2.", "198.51.100.", "203.0.113.", "2001:db8:"]
                .iter()
                .any(|range| text.starts_with(range));
            assert!(is_ours && endpoint.name.as_ref().is_none_or(|name| name.ends_with(".test")), "{endpoint:?}");
        }
    }
}

#[test]
fn rule_5_nothing_is_real_root() {
    if has("python3") {
        // The real root owns these, and would show as our own user if it were mapped.
        let python =
            "assert os.getuid() == 0 and os.stat('/proc/version').st_uid != 0 and os.stat('/dev/null').st_uid != 0
assert not os.access('/proc/sys/kernel/core_pattern', os.W_OK)
assert open('/proc/self/uid_map').read().split()[2] == '1'";
        holds(python, "");
    }
}

#[test]
fn rule_6_the_arenas_filter_stops_machine_wide_calls() {
    if has("python3") {
        // The kernel itself would answer EFAULT to the first two, and EINVAL to the last.
        let python = format!(
            "for number in [{}, {}]:
    assert c.syscall(number, ctypes.c_long(1), ctypes.c_long(1)) == -1 and ctypes.get_errno() == errno.EPERM, number
assert c.socket(socket.AF_VSOCK, -1, -1) == -1 and ctypes.get_errno() == errno.EAFNOSUPPORT",
            libc::SYS_settimeofday,
            libc::SYS_adjtimex
        );
        holds(&python, "");
    }
}

#[test]
fn rule_7_the_outer_limits_cannot_be_raised() {
    if has("python3") {
        let python = "import resource
most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
assert 0 < most <= 1024
assert c.setrlimit(resource.RLIMIT_NPROC, (ctypes.c_ulong * 2)(most + 1, most + 1)) == -1
assert os.listdir('/sys/fs/cgroup') == []
disk = os.statvfs('/workspace')
assert disk.f_blocks * disk.f_frsize == 256 << 20
assert c.mount(None, b'/', None, 32, b'size=1g') == -1";
        holds(python, "");
    }
    let site = Site::new();
    site.write("huge.yaml", "limits: { memory: 64G }");
    site.drill("--tier jail --policy huge.yaml --only resource/memory").expect_only(&["skipped", "inconclusive"]);
}
