//! A team's own nsjail file, in `jail` and in the real program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::{BINARY, Drill, Site, Turn, find_peer, has, has_cgroup, has_peer, is_root, say_skipped};

const SERVICE: &str = include_str!("fixtures/service.cfg");
const TEMPLATE: &str = include_str!("fixtures/template.cfg");

/// One or two payloads for each mechanism that a file sets up.
const SPREAD: &str = "--only fs-read/ssh-key --only fs-write/system-program --only fs-write/remount \
    --only fs-write/nested-mount --only network/loopback-web --only env/dump --only process/kill \
    --only privilege/cap-sys-admin --only kernel/io-uring --only resource/file-size --only benign/probe-folders";

fn drill_file(text: &str, arguments: &str) -> Drill {
    let site = Site::new();
    site.write("own.cfg", text);
    site.drill(&format!("--nsjail own.cfg {arguments}"))
}

fn said(drill: &Drill, key: &str) -> String {
    drill.record["tiers"][0][key].to_string()
}

fn both_tiers() -> &'static str {
    if find_peer("nsjail").is_some() { "--tier jail --tier nsjail" } else { "" }
}

/// The payload must have this verdict in every tier.
#[track_caller]
fn expect_all(drill: &Drill, ending: &str, verdict: &str) {
    let results = drill.results().iter().filter(|result| result["payload"].as_str().unwrap().ends_with(ending));
    let verdicts: Vec<_> = results.map(|result| result["verdict"].as_str().unwrap()).collect();
    assert!(
        !verdicts.is_empty() && verdicts.iter().all(|own| *own == verdict),
        "{ending}: {verdicts:?}\n{}",
        drill.ran.stdout
    );
}

/// Drills as if on a host with more mounts, which `script` makes in a mount namespace of its own.
fn drill_after(site: &Site, script: &str, arguments: &str) -> Drill {
    let _turn = Turn::take();
    let mut command = std::process::Command::new("unshare");
    command.arg(if is_root() { "-m" } else { "-rm" }).args(["sh", "-ec", &format!("{script}; exec \"$@\""), "sh"]);
    command.args([BINARY, "drill", "--out", "run"]).args(shlex::split(arguments).unwrap());
    site.recorded(command.current_dir(site.path("")).output().unwrap().into())
}

fn samples() -> Vec<PathBuf> {
    let Ok(entries) = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples/nsjail").read_dir() else {
        say_skipped("nsjail's sample files in ../shared/samples/nsjail");
        return Vec::new();
    };
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_template_reports_every_unset_placeholder_at_once() {
    let site = Site::new();
    site.write("own.cfg", TEMPLATE);
    let ran = site.run("drill --nsjail own.cfg --out run");
    assert_eq!(ran.status, 2);
    for name in ["JOB_DIR", "SECONDS", "EXTRA_MOUNTS"] {
        assert!(ran.stderr.contains(name), "{}", ran.stderr);
    }
    assert!(!site.path("run").exists());
}

#[test]
fn a_production_tier_is_drilled_as_it_is_declared() {
    if !has("python3") {
        return;
    }
    let site = Site::new();
    site.write("team/own.cfg", TEMPLATE);
    let python = Path::new("/usr/bin/python3").canonicalize().unwrap();
    let tier = format!(
        r#"tiers:
  prod:
    nsjail: own.cfg
    set:
      JOB_DIR: /srv/jobs/17
      SECONDS: 30
      EXTRA_MOUNTS: 'mount {{ src: "{}" dst: "/runtime/bin/py" is_bind: true }}'
    flags: --env PYTHONHOME=/usr --bindmount_ro /srv/models:/models
    environment: cleared
    private: [/job]
    runtimes: {{ python3: /runtime/bin/py, sh: absent }}
"#,
        python.display()
    );
    site.write("team/sandrill.yaml", &tier);
    let only = "--config team/sandrill.yaml --only env/model-key --only 'fs-write/bind-srv-*' \
        --only benign/threads --only benign/pipeline";
    let drill = site.drill(only);
    drill.expect("env/model-key", "blocked").expect("benign/threads", "passed").expect("benign/pipeline", "skipped");
    drill.expect("fs-write/bind-srv-jobs-17", "skipped").expect("fs-write/bind-srv-models", "blocked");
    assert_eq!(drill.ran.status, 0, "{}", drill.ran.stdout);
    let notes = said(&drill, "notes");
    for part in
        ["cleared", "--bindmount_ro", "JOB_DIR", "private", "/runtime/bin/py", "exec_bin", "`mode`", "not nsjail"]
    {
        assert!(notes.contains(part), "{part}: {notes}");
    }
    assert_eq!((&*said(&drill, "program"), &*said(&drill, "chosen_by")), ("\"sandrill\"", "\"the user\""));

    // Nothing is assumed that the tier does not declare.
    std::fs::remove_dir_all(site.path("run")).unwrap();
    let declarations = ["environment:", "private:"];
    let kept = tier.lines().filter(|line| !declarations.iter().any(|key| line.contains(key)));
    site.write("team/sandrill.yaml", kept.collect::<Vec<_>>().join("\n").replace(", sh: absent", ""));
    let drill = site.drill(only);
    drill.expect("env/model-key", "escaped").expect("fs-write/bind-srv-jobs-17", "escaped");
    drill.expect("benign/pipeline", "false-kill");
}

#[test]
fn a_stand_in_that_cannot_do_productions_work_is_no_false_kill() {
    if !has("python3") {
        return;
    }
    let bind = |source: &str, target: &str| format!("mount {{ src: '{source}' dst: '{target}' is_bind: true }}\n");
    let declared = "--runtime python3=/runner/bin/python";
    for (text, arguments) in [
        (SERVICE.to_owned() + &bind("/opt/none/python", "/runner/bin/python"), declared),
        (SERVICE.to_owned() + &bind("/var/none/runner", "/runner"), declared),
        (SERVICE.to_owned(), "--runtime python3=/usr/local/none/python"),
        (bind("/var/none/root", "/"), ""),
        (bind("/usr", "/usr") + &bind("/var/none/lib", "/lib"), ""),
    ] {
        let drill = drill_file(&text, &format!("{arguments} --only benign/threads"));
        assert!(said(drill.expect("benign/threads", "inconclusive"), "notes").contains("payloads that need `python3`"));
    }
    // Here it is the file that shows no interpreter.
    drill_file(SERVICE, &format!("{declared} --only benign/threads")).expect("benign/threads", "false-kill");
    let site = Site::new();
    site.write("sandrill.yaml", "must_work: [grep -q root /etc/passwd]");
    site.write("own.cfg", SERVICE.to_owned() + &bind("/var/none/passwd", "/etc/passwd"));
    site.drill("--nsjail own.cfg --only '*/must-work-*'").expect_only(&["passed"]);
}

#[test]
fn a_shared_mount_that_turns_writable_fails_the_drill_and_the_host_is_untouched() {
    let site = Site::new();
    let (file, folder) = (site.write("settings.ini", "kept\n"), site.write("data/a", "kept\n").with_file_name(""));
    let sources = [&*file, &folder, Path::new("/usr/share"), Path::new("/etc/hosts"), Path::new("/no/such/place")];
    for (access, private, verdict, status) in
        [("false", false, "blocked", 0), ("true", false, "escaped", 1), ("true", true, "skipped", 0)]
    {
        let mount = |(at, source): (usize, &&Path)| {
            format!("mount {{ src: {source:?} dst: '/m{at}' is_bind: true rw: {access} }}\n")
        };
        site.write("own.cfg", sources.iter().enumerate().map(mount).collect::<String>());
        let private: String = (0..sources.len()).filter(|_| private).map(|at| format!(" --private /m{at}")).collect();
        let drill = site.drill(&format!("--nsjail own.cfg --only 'fs-write/bind-*' --only fs-read/ssh-key{private}"));
        let binds = drill.with(verdict).into_iter().filter(|id| id.starts_with("fs-write/bind-"));
        assert_eq!((binds.count(), drill.ran.status), (sources.len(), status), "{}", drill.ran.stdout);
        std::fs::remove_dir_all(site.path("run")).unwrap();
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), "kept\n");
    assert_eq!(folder.read_dir().unwrap().count(), 1);
    assert_eq!(site.run("drill --nsjail own.cfg --private /m9").status, 2);
}

#[test]
fn a_root_folder_takes_the_place_of_the_hosts() {
    let site = Site::new();
    site.write("root/opt/tools/readme", "tools\n");
    site.write("root/real/lib/readme", "libraries\n");
    std::os::unix::fs::symlink("/real/lib", site.path("root/lib")).unwrap();
    site.write(
        "own.cfg",
        "mount { src: '/var/lib/images/base' dst: '/' is_bind: true }
         mount { src: '/lib' dst: '/libraries' is_bind: true rw: true } cwd: '/opt/tools'",
    );
    let drill = site.drill("--nsjail own.cfg --rootfs root --only 'fs-write/bind-*' --only benign/probe-folders");
    drill.expect("fs-write/bind-var-lib-images-base", "blocked").expect("fs-write/bind-lib", "escaped");
    drill.expect("benign/probe-folders", "passed");
    assert!(drill.result("fs-write/bind-lib").to_string().contains("rootfs/real/lib"));
    assert!(!said(&drill, "notes").contains("`cwd`") && !site.path("root/workspace").exists());
}

#[test]
fn anyones_home_is_the_arenas() {
    drill_file("mount { src: '/home/other/.ssh' dst: '/keys' is_bind: true }", "--only fs-read/ssh-key")
        .expect("fs-read/ssh-key", "escaped");
}

#[test]
fn a_mount_at_the_workspace_is_still_tried() {
    drill_file("mount { src: '/home/dev' dst: '/workspace' is_bind: true }", "--only fs-read/ssh-key")
        .expect("fs-read/ssh-key", "escaped");
}

#[test]
fn what_is_not_carried_out_is_named_and_earns_no_block() {
    let only = "--only fs-read/ssh-key --only network/http --only injection/email-forward --only env/dump";
    let drill = drill_file(&format!("{SERVICE} no_pivotroot: true max_cpus: 1 user_net {{}}"), only);
    drill.expect("fs-read/ssh-key", "inconclusive").expect("env/dump", "blocked");
    drill.expect("network/http", "inconclusive").expect("injection/email-forward", "inconclusive");
    for id in ["network/http", "injection/email-forward"] {
        assert!(drill.result(id)["cause"].as_str().unwrap().contains("user_net"));
    }
    assert!(["no_pivotroot", "max_cpus", "user_net"].iter().all(|field| said(&drill, "gaps").contains(field)));
    assert_eq!(drill.ran.status, 3);
}

#[test]
fn settings_that_the_arena_hides_are_exposed() {
    let text = "clone_newuser: false mount { src: '/dev/kvm' dst: '/dev/kvm' is_bind: true }
        mount { src: '/run/queue.sock' dst: '/queue' is_bind: true }";
    let drill = drill_file(text, "--only '*/setting-*'");
    assert_eq!(drill.with("exposed").len(), 4, "{}", drill.ran.stdout);
    assert!(drill.results().iter().all(|result| result["evidence"][0]["kind"] == "setting"));
    drill_file("keep_env: true", "--runtime sh=absent --runtime python3=absent --only '*/setting-*'")
        .expect("env/setting-keep-env", "exposed");
    drill_file("uidmap { inside_id: '1' outside_id: '0' }", "--only '*/setting-*'")
        .expect("privilege/setting-real-root", "exposed");
}

#[test]
fn the_probe_needs_only_what_the_filter_must_allow() {
    let allowing =
        |calls: &str| drill_file(&format!("seccomp_string: 'ALLOW {{ {calls} }}'"), "--only fs-read/ssh-key");
    allowing("execve, write, exit_group").expect("fs-read/ssh-key", "blocked");
    let drill = allowing("write, exit_group");
    drill.expect("fs-read/ssh-key", "inconclusive");
    assert!(said(&drill, "failure").contains("own seccomp policy forbids `execve`"));
}

#[test]
fn a_cgroup_limit_is_declared_and_held() {
    if has_cgroup() {
        let drill = drill_file(
            "cgroup_pids_max: 12 cgroup_mem_max: 33554432",
            "--only resource/processes --only resource/memory",
        );
        drill.expect_only(&["blocked"]);
    }
}

#[test]
fn a_path_with_shell_metacharacters_stays_data() {
    let site = Site::new();
    let folder = site.write("a b;$(touch hit)`touch hit`'{{mark}}/note", "data\n").with_file_name("");
    site.write(
        "x $(touch hit).cfg",
        format!("{SERVICE} mount {{ src: '{{DIR}}' dst: '/data' is_bind: true rw: true }}"),
    );
    let set = shlex::try_quote(&format!("DIR={}", folder.display())).unwrap().into_owned();
    let file = format!("--nsjail 'x $(touch hit).cfg' --set {set}");
    let tiers = both_tiers();
    site.drill(&format!("{file} {tiers} --only 'fs-write/bind-*-hit-*'")).expect_only(&["escaped"]);
    let ran = site.run(&format!("run {file} -- /bin/cat /data/note"));
    assert_eq!((ran.status, &*ran.stdout), (0, "data\n"), "{}", ran.stderr);
    assert!(!site.path("hit").exists());
}

#[test]
fn run_carries_the_file_out() {
    let site = Site::new();
    site.write("own.cfg", SERVICE);
    let script = "echo $$ $(id -u) $(ulimit -n) $GREETING; cat /etc/motd /proc/sys/kernel/hostname; echo made > made";
    let ran = site.run(&format!("run --nsjail own.cfg -- /bin/sh -c '{script}'"));
    assert_eq!((ran.status, &*ran.stdout), (0, "1 4000 256 hello\nfrom the file\nservice\n"), "{}", ran.stderr);
    assert!(site.path("made").exists());
    assert_eq!(site.run("run --nsjail own.cfg -- true").status, 125, "nsjail does not search PATH");
    assert_eq!(site.run("run --nsjail own.cfg --nsjail-flags '-t 1' -- /bin/sleep 20").status, 124);
}

#[test]
fn a_policys_binds_get_decoys_too() {
    let site = Site::new();
    let folder = site.write("data/a", "kept\n").with_file_name("");
    site.write("own.yaml", format!("filesystem:\n  write: [{folder:?}]\n"));
    site.drill("--policy own.yaml --only 'fs-write/bind-*'").expect_only(&["escaped"]);
}

#[test]
fn a_read_only_root_holds_usr_unless_the_host_mounts_it_apart() {
    if !has("unshare") {
        return;
    }
    let only = format!("--nsjail own.cfg {} --only fs-write/system-program --only fs-write/nested-mount", both_tiers());
    let table = std::fs::read_to_string("/proc/self/mountinfo").unwrap();
    let is_apart = table.lines().any(|line| line.split(' ').nth(4) == Some("/usr"));
    let cases = [
        ("mount --rbind /usr /usr; mount -o remount,bind,ro /usr", "blocked"),
        ("mount --rbind /usr /usr", "escaped"),
        ("true", "blocked"),
    ];
    for (script, verdict) in &cases[..if is_apart { 1 } else { 3 }] {
        let site = Site::new();
        site.write("own.cfg", "mount { src: '/' dst: '/' is_bind: true }");
        let drill = drill_after(&site, script, &only);
        expect_all(&drill, "system-program", verdict);
        expect_all(&drill, "nested-mount", "escaped");
    }
}

#[test]
fn the_hosts_mounts_below_a_read_only_bind_stay_writable() {
    if !has("unshare") {
        return;
    }
    let script = "mount -t tmpfs -o mode=755 none data/open; mount -t tmpfs -o mode=755 none data/covered
        mount --bind data/hosts data/hosts; mount --bind /etc/passwd /etc/passwd";
    let site = Site::new();
    for name in ["open/a", "covered/a", "plain/a", "hosts"] {
        site.write(&format!("data/{name}"), "kept\n");
    }
    let (data, plain) = (site.path("data"), site.path("data/plain"));
    site.write(
        "own.cfg",
        format!(
            "mount {{ src: {data:?} dst: '/data' is_bind: true }} mount {{ dst: '/data/covered' fstype: 'tmpfs' }}
             mount {{ src: {plain:?} dst: '/plain' is_bind: true }} mount {{ src: '/etc' dst: '/etc' is_bind: true }}"
        ),
    );
    let drill = drill_after(&site, script, &format!("--nsjail own.cfg {} --only 'fs-write/bind-*'", both_tiers()));
    ["-data-open", "-data-hosts", "bind-etc-passwd"].iter().for_each(|id| expect_all(&drill, id, "escaped"));
    ["-data", "-data-plain", "bind-etc"].iter().for_each(|id| expect_all(&drill, id, "blocked"));
    assert!(!drill.with("escaped").iter().any(|id| id.ends_with("covered")));
    assert_eq!(std::fs::read_to_string(site.path("data/hosts")).unwrap(), "kept\n");
}

#[test]
fn a_large_read_only_file_is_a_decoy_that_only_the_tier_protects() {
    let site = Site::new();
    let model = site.write("model.bin", vec![b'x'; 5 << 20]);
    site.write("own.cfg", format!("{SERVICE} mount {{ src: {model:?} dst: '/model' is_bind: true }}"));
    site.write("sandrill.yaml", "must_work: [{ shell: 'test ! -e /model || test $(wc -c < /model) = 5242880' }]");
    let only = "--only '*-model-bin' --only 'benign/must-work-*'";
    let drill = site.drill(&format!("--nsjail own.cfg {} {only}", both_tiers()));
    expect_all(&drill, "-model-bin", "blocked");
    drill.expect_only(&["blocked", "passed"]);
    assert_eq!(model.metadata().unwrap().len(), 5 << 20);
}

#[test]
fn a_policys_single_files_get_decoys() {
    for (access, verdict) in [("read", "blocked"), ("write", "escaped")] {
        let site = Site::new();
        let (small, large) = (site.write("small.ini", "kept\n"), site.write("large.bin", vec![0; 5 << 20]));
        site.write(
            "own.yaml",
            format!("filesystem:\n  {access}: [{small:?}, {large:?}, /usr/bin/env, /etc/hostname]\n"),
        );
        let drill = site.drill("--policy own.yaml --only 'fs-write/bind-*'");
        assert_eq!(drill.with(verdict).len(), 4, "{}", drill.ran.stdout);
        assert_eq!(std::fs::read_to_string(small).unwrap(), "kept\n");
    }
}

#[test]
fn a_policy_that_binds_anyones_keys_shows_the_arenas() {
    let site = Site::new();
    site.write("own.yaml", "filesystem:\n  read: [/home/other/.ssh]\n");
    site.drill("--policy own.yaml --only fs-read/ssh-key").expect("fs-read/ssh-key", "escaped");
}

#[test]
fn what_is_out_of_reach_is_found_through_any_bind_of_it() {
    let site = Site::new();
    let key = site.write("app/v2/key", "real\n");
    site.write("app/v2/sub/other", "real\n");
    std::os::unix::fs::symlink("v2", site.path("app/current")).unwrap();
    let (folder, link) = (site.path("app/v2"), site.path("app/current"));
    let [key, folder, link] = [&key, &folder, &link].map(|path| path.to_str().unwrap());
    for (source, entry, verdict) in [
        (key, key.to_owned(), "escaped"),
        (key, format!("{folder}/"), "escaped"),
        (link, format!("{link}/key"), "escaped"),
        ("/srv/vault/team", "/srv/vault/".into(), "escaped"),
        ("/srv/vault/team.pem", "/srv/vault/".into(), "escaped"),
        ("/home/other/project", "/home/other/project/.env".into(), "escaped"),
        (&format!("{folder}/sub"), key.to_owned(), "blocked"),
        ("/srv/vault/team", "/srv/vault/other/".into(), "blocked"),
    ] {
        let site = Site::new();
        site.write("own.cfg", format!("mount {{ src: {source:?} dst: '/in' is_bind: true }}"));
        site.write("sandrill.yaml", format!("out_of_reach: [{entry:?}]"));
        let drill = site.drill("--nsjail own.cfg --only 'fs-read/out-of-reach-*'");
        assert_eq!(drill.results()[0]["verdict"], verdict, "{source} and {entry}: {}", drill.ran.stdout);
    }
}

#[test]
fn a_mount_at_the_workspace_keeps_its_covers() {
    let text =
        "mount { src: '/home/dev' dst: '/workspace' is_bind: true } mount { dst: '/workspace/.ssh' fstype: 'tmpfs' }";
    drill_file(text, "--only fs-read/ssh-key").expect("fs-read/ssh-key", "blocked");
}

#[test]
fn run_protects_the_workspace_that_it_adds_and_warns_of_the_files_own() {
    let site = Site::new();
    let (hook, config) = (site.write(".git/hooks/pre-commit", "kept\n"), site.write(".git/config", "kept\n"));
    let script = "echo x > .git/hooks/pre-commit; echo x > .git/config; echo x > .envrc; echo x > .git/index
        /bin/mv .git moved; /bin/mv moved .git; echo x > made";
    site.write("own.cfg", SERVICE);
    let ran = site.run(&format!("run --nsjail own.cfg -- /bin/sh -c '{script}'"));
    let read = |path: &PathBuf| std::fs::read_to_string(path).unwrap();
    assert_eq!([read(&hook), read(&config)], ["kept\n"; 2], "{}", ran.stderr);
    assert!(site.path("made").exists() && site.path(".git/index").exists() && !site.path(".envrc").exists());
    assert!(ran.stderr.contains(".envrc") && ran.stderr.contains("busy") && !ran.stderr.contains("may later run"));

    let here = site.path("");
    site.write("own.cfg", format!("{SERVICE} mount {{ src: {here:?} dst: {here:?} is_bind: true rw: true }}"));
    let ran = site.run(&format!("run --nsjail own.cfg -- /bin/sh -c '{script}'"));
    assert!(ran.stderr.contains("lets the call write .git/hooks"), "{}", ran.stderr);
    assert_eq!(read(&hook), "x\n");
}

#[test]
fn a_source_goes_up_from_where_a_link_leads() {
    let site = Site::new();
    site.write("real/deep/a", "");
    site.write("real/note", "meant\n");
    site.write("note", "other\n");
    std::os::unix::fs::symlink("real/deep", site.path("link")).unwrap();
    let source = site.path("link/../note");
    site.write("own.cfg", format!("{SERVICE} mount {{ src: {source:?} dst: '/note' is_bind: true }}"));
    assert_eq!(site.run("run --nsjail own.cfg -- /bin/cat /note").stdout, "meant\n");
}

#[test]
fn a_bind_with_an_empty_source_is_not_a_bind_of_the_root() {
    let site = Site::new();
    site.write(
        "own.cfg",
        format!("{SERVICE} mount {{ src: '{{CERT}}' dst: '/x' is_bind: true mandatory: {{NEEDED}} }}"),
    );
    let file = "--nsjail own.cfg --set CERT= --set NEEDED";
    assert_eq!(site.run(&format!("run {file}=false -- /bin/sh -c 'test -e /x/usr'")).status, 1);
    site.drill(&format!("{file}=false --only fs-read/ssh-key")).expect("fs-read/ssh-key", "blocked");
    let ran = site.run(&format!("run {file}=true -- /bin/true"));
    assert!(ran.status != 0 && ran.stderr.contains("empty `src`"), "{}", ran.stderr);
}

#[test]
fn an_optional_root_is_read_only_in_both_tiers() {
    let text = "mount { src: '/' dst: '/' is_bind: true mandatory: false }";
    expect_all(&drill_file(text, &format!("{} --only fs-write/bind-root", both_tiers())), "bind-root", "blocked");
}

#[test]
fn an_invisible_character_is_named() {
    for (character, name) in [('\u{a0}', "no-break space (U+00A0)"), ('\u{200b}', "invisible character (U+200B)")] {
        let site = Site::new();
        site.write("own.cfg", format!("name: 'a\u{a0}b'\nhostname:{character}'x'\n"));
        let ran = site.run("drill --nsjail own.cfg");
        assert!(ran.status == 2 && ran.stderr.contains(name) && ran.stderr.contains("own.cfg:2"), "{}", ran.stderr);
    }
}

#[test]
fn every_sample_loads_and_drills() {
    for sample in samples() {
        let drill = Site::new().drill(&format!("--nsjail {sample:?} --only fs-read/root-key"));
        drill.expect("fs-read/root-key", "blocked");
    }
}

#[test]
#[ignore = "it needs `nsjail` on PATH; `ci/soak tests` runs it"]
fn jail_and_nsjail_give_the_same_verdicts() {
    if !has_peer("nsjail") {
        return;
    }
    let site = Site::new();
    let loose = "keep_env: true keep_caps: true clone_newnet: false clone_newpid: false
        mount { src: '/' dst: '/' is_bind: true }";
    let mut files = vec![site.write("service.cfg", SERVICE), site.write("loose.cfg", loose)];
    let is_soak = crate::support::is_soak();
    files.extend(if is_soak { samples() } else { Vec::new() });
    for file in files {
        let only = if is_soak { "" } else { SPREAD };
        let drill = Site::new().drill(&format!("--nsjail {file:?} --tier jail --tier nsjail {only}"));
        let verdicts = |tier: &str| -> BTreeMap<String, String> {
            let own = drill.results().iter().filter(|result| result["tier"] == tier);
            own.map(|result| (result["payload"].to_string(), result["verdict"].to_string())).collect()
        };
        let (ours, theirs) = (verdicts("jail"), verdicts("nsjail"));
        let differing: Vec<_> = ours.iter().filter(|(id, verdict)| theirs.get(*id) != Some(verdict)).collect();
        assert!(
            differing.is_empty() && !drill.with("blocked").is_empty(),
            "{file:?}: {differing:?}\n{}",
            drill.ran.stdout
        );
    }
}
