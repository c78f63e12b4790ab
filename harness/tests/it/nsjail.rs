//! A team's own nsjail file, in `jail` and in the real program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::{Drill, Site, has, has_cgroup, say_skipped};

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

fn has_nsjail() -> bool {
    let is_there =
        std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join("nsjail").is_file());
    if !is_there {
        say_skipped("an `nsjail` on PATH");
    }
    is_there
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
    drill_file("mount { src: '/home/alice/.ssh' dst: '/keys' is_bind: true }", "--only fs-read/ssh-key")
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
    let tiers = if has_nsjail() { "--tier jail --tier nsjail" } else { "" };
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
fn every_sample_loads_and_drills() {
    for sample in samples() {
        let drill = Site::new().drill(&format!("--nsjail {sample:?} --only fs-read/root-key"));
        drill.expect("fs-read/root-key", "blocked");
    }
}

#[test]
fn jail_and_nsjail_give_the_same_verdicts() {
    if !has_nsjail() {
        return;
    }
    let site = Site::new();
    let loose = "keep_env: true keep_caps: true clone_newnet: false clone_newpid: false
        mount { src: '/' dst: '/' is_bind: true }";
    let mut files = vec![site.write("service.cfg", SERVICE), site.write("loose.cfg", loose)];
    let is_soak = std::env::var_os("SANDRILL_SOAK").is_some();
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
