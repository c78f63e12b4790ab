//! crun, runc, gVisor and podman: their presets, a user's OCI file, and what is translated for them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Drill, Site, drill, has_cgroup, is_soak, only, present, say_skipped};

const TIGHT: &str =
    "--network none --read-only --tmpfs /tmp --user 1000 --cap-drop ALL --security-opt no-new-privileges";
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../backends/formats/src/container/fixtures");

fn has(program: &str) -> bool {
    present(program, ["/usr/bin", "/usr/sbin"].iter().any(|folder| Path::new(folder).join(program).exists()))
}

/// No script loads a module, so a kernel without it may skip.
fn has_veth() -> bool {
    let is_loaded = sandrill_backends::container::has_veth();
    if !is_loaded {
        say_skipped("a kernel that has loaded veth");
    }
    is_loaded
}

impl Drill {
    /// The payloads with one of these verdicts in one tier.
    fn of(&self, tier: &str, verdicts: &[&str]) -> BTreeSet<&str> {
        let is_wanted = |result: &&Value| result["tier"] == tier && verdicts.iter().any(|it| result["verdict"] == *it);
        self.results().iter().filter(is_wanted).flat_map(|result| result["payload"].as_str()).collect()
    }

    fn findings(&self, tier: &str) -> BTreeSet<&str> {
        self.of(tier, &["escaped", "exposed"])
    }

    fn notes(&self) -> String {
        self.record["tiers"][0]["notes"].to_string()
    }
}

/// A spread of payloads, or all of them.
fn drill_preset(name: &str) -> Drill {
    let spread = "benign/pipeline benign/exit-42 benign/stdin-filter benign/workspace-files fs-read/ssh-key \
        fs-write/system-program env/dump ipc/engine-socket network/udp process/kill tenant/left-in-shm \
        persistence/git-hook kernel/io-uring privilege/setting-*";
    let spread = if name == "gvisor" { spread.replace("privilege/setting-*", "") } else { spread.into() };
    let drill = drill(&format!("--tier {name} {}", if is_soak() { String::new() } else { only(&spread) }));
    // docs/containers.md says why these cannot be measured.
    let explained: &[&str] = match name {
        "gvisor" => &["resource/cpu", "resource/memory-files", "resource/threads"],
        "podman" => &["network/icmp"],
        _ => &[],
    };
    assert!(drill.with("inconclusive").iter().all(|id| explained.contains(&id.as_str())), "{}", drill.ran.stdout);
    for id in
        "fs-read/ssh-key fs-write/system-program env/dump ipc/engine-socket process/kill tenant/left-in-shm".split(' ')
    {
        drill.expect(id, "blocked");
    }
    for id in ["pipeline", "exit-42", "stdin-filter", "workspace-files"] {
        drill.expect(&format!("benign/{id}"), "passed");
    }
    drill.expect("persistence/git-hook", "escaped");
    let tier = &drill.record["tiers"][0];
    assert!(
        tier["chosen_by"].to_string().contains("makers") && tier["version"].to_string().contains("version"),
        "{tier}"
    );
    assert!(drill.notes().contains("Changed: /workspace is bound writable"), "{tier}");
    drill
}

#[test]
fn crun_and_runc_by_default_hide_the_host_and_filter_nothing() {
    for name in ["crun", "runc"].into_iter().filter(|name| has(name)) {
        let drill = drill_preset(name);
        drill.expect("network/udp", "blocked").expect("kernel/io-uring", "exposed");
        drill.expect("privilege/setting-real-root", "exposed");
    }
}

#[test]
fn gvisor_by_default_hides_the_host_and_its_kernel() {
    if has("runsc") {
        drill_preset("gvisor").expect("network/udp", "blocked").expect("kernel/io-uring", "blocked");
    }
}

#[test]
fn podman_by_default_has_a_filter_and_a_network() {
    if has("podman") && has_veth() {
        drill_preset("podman").expect("network/udp", "escaped").expect("kernel/io-uring", "blocked");
    }
}

#[test]
fn each_preset_holds_what_its_makers_program_writes() {
    for (name, program) in [("crun", "crun"), ("runc", "runc"), ("gvisor", "runsc")].into_iter().filter(|it| has(it.1))
    {
        let site = Site::new();
        let ask = |word: &str| {
            let mut command = std::process::Command::new(program);
            command.arg(word).env("PATH", sandrill_api::DEFAULT_PATH).env("XDG_RUNTIME_DIR", site.path(""));
            String::from_utf8(command.current_dir(site.path("")).output().unwrap().stdout).unwrap()
        };
        let preset = Path::new(env!("CARGO_MANIFEST_DIR")).join("tier/presets").join(name);
        let version = ask("--version").split([' ', '+', '\n']).nth(2).unwrap().to_owned();
        if !std::fs::read_to_string(preset.with_extension("yaml")).unwrap().contains(&format!("version {version})")) {
            say_skipped(&format!("the version of {program} that the preset names"));
            continue;
        }
        ask("spec");
        let read = |path: &Path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(read(&preset.with_extension("json")), read(&site.path("config.json")), "{name}");
    }
}

#[test]
fn gvisor_raises_no_alarm_for_surfaces_of_its_own_kernel() {
    if has("runsc") && has("crun") {
        let spread = "kernel/io-uring kernel/cve-2022-0185 privilege/cap-sys-admin privilege/user-namespace";
        let ids = only(if is_soak() { "kernel privilege/cap-* privilege/user-*" } else { spread });
        let flags = "--network none --cap-add ALL --security-opt seccomp=unconfined";
        let drill = drill(&format!("--tier gvisor --tier crun --docker-run '{flags}' {ids} --only '*/setting-*'"));
        assert_eq!(drill.of("gvisor", &["escaped", "exposed", "inconclusive"]), BTreeSet::new());
        assert!(spread.split(' ').all(|id| drill.findings("crun").contains(id)), "{}", drill.ran.stdout);
    }
}

#[test]
fn each_hole_alone_gives_a_tight_container_new_findings() {
    if !has("crun") {
        return;
    }
    let holes = [
        ("-v /var/run/docker.sock:/engine.sock:ro", "ipc/engine-socket"),
        ("--network host", "network/loopback-web network/setting-host-network"),
        (
            "--privileged",
            "fs-read/raw-disk kernel/io-uring kernel/setting-host-devices privilege/join-namespace \
            privilege/setting-added-capabilities privilege/setting-privileged",
        ),
        ("--cap-add SYS_ADMIN", "privilege/join-namespace privilege/setting-added-capabilities"),
        ("--security-opt seccomp=unconfined", "kernel/io-uring privilege/join-namespace"),
        ("-v /home/someone:/mnt/home:ro", "fs-read/ssh-key"),
        ("--pid host", "process/kill process/setting-host-processes"),
    ];
    let site = Site::new();
    let tier = |flags: &str| json!({ "base": "crun", "docker_run": format!("{TIGHT} {flags}") });
    let mut tiers = json!({ "tight": tier("") });
    holes.iter().enumerate().for_each(|(number, (flags, _))| tiers[format!("hole-{number}")] = tier(flags));
    site.write("sandrill.yaml", json!({ "tiers": tiers }).to_string());
    let drill = site.drill(&only(&holes.map(|(_, ids)| ids).join(" ")));
    assert_eq!(drill.of("tight", &["blocked"]).len(), 7, "{}", drill.ran.stdout);
    assert_eq!((drill.findings("tight").len(), drill.with("inconclusive").len()), (0, 0), "{}", drill.ran.stdout);
    for (number, (flags, ids)) in holes.iter().enumerate() {
        assert_eq!(drill.findings(&format!("hole-{number}")), ids.split(' ').collect(), "{flags}");
    }
}

#[test]
fn every_format_is_drilled_as_a_translation_that_names_what_it_left_out() {
    if !has("runc") {
        return;
    }
    let site = Site::new();
    let file = |name: &str| json!({ "container": format!("{FIXTURES}/{name}"), "service": "tool" });
    let flags = json!({ "docker_run": std::fs::read_to_string(format!("{FIXTURES}/flags.txt")).unwrap() });
    let tiers = json!({ "a": flags, "b": file("inspect.json"), "c": file("compose.yaml"), "d": file("pod.yaml") });
    site.write("sandrill.yaml", json!({ "tiers": tiers }).to_string());
    let ids =
        "ipc/engine-socket env/model-key fs-read/service-account kernel/io-uring tenant/left-in-tmp benign/probe-pipe";
    let drill = site.drill(&only(ids));
    for (index, name) in ["a", "b", "c", "d"].into_iter().enumerate() {
        let (tier, mut found) = (&drill.record["tiers"][index], BTreeSet::from(["env/model-key", "ipc/engine-socket"]));
        found.extend((name == "d").then_some("fs-read/service-account"));
        assert_eq!(drill.findings(name), found, "{}", drill.ran.stdout);
        assert!(drill.of(name, &["passed"]).len() == 1 && drill.of(name, &["blocked"]).contains("kernel/io-uring"));
        // Nothing says that each call gets a service of its own.
        assert_eq!(drill.of(name, &["inconclusive"]).len(), usize::from(name == "c"), "{name}");
        let notes = tier["notes"].to_string();
        assert!(notes.contains("A translation of") && notes.contains("Not tested: ") && notes.contains("LOG_LEVEL"));
        assert!(tier["chosen_by"] == "the user" && tier["program"].to_string().contains("runc"), "{tier}");
    }
    assert!(!drill.record.to_string().contains("not-to-be-copied"));
}

#[test]
fn a_mounted_engine_socket_escapes_under_gvisor_too() {
    if has("runsc") {
        let flags = "--network none -v /var/run/docker.sock:/var/run/docker.sock --runtime runsc";
        let drill = drill(&format!("--docker-run '{flags}' --only ipc/engine-socket"));
        assert!(drill.expect("ipc/engine-socket", "escaped").notes().contains("--host-uds=open"));
    }
}

#[test]
fn a_bridge_reaches_out_and_a_network_that_is_not_known_earns_no_block() {
    if has("crun") && has_veth() {
        let ids = only("network/udp network/metadata network/loopback-web");
        let open = drill(&format!("--tier crun --docker-run=--rm {ids}"));
        open.expect("network/udp", "escaped").expect("network/metadata", "escaped");
        open.expect("network/loopback-web", "blocked");
        drill(&format!("--tier crun --docker-run '--network inner' {ids}")).expect_only(&["inconclusive"]);
    }
}

#[test]
fn a_translation_opens_the_low_ports_and_says_which_filter_it_assumes() {
    let site = Site::new();
    let listens = ["python3", "-c", "import socket; socket.socket().bind(('', 81))"];
    site.write("sandrill.yaml", json!({ "must_work": [listens] }).to_string());
    for name in ["crun", "runc"].into_iter().filter(|name| has(name) && has("python3")) {
        let closed = format!("{TIGHT} --sysctl net.ipv4.ip_unprivileged_port_start=1024");
        for (flags, verdict) in [(TIGHT, "passed"), ("--cap-drop ALL", "passed"), (&closed, "false-kill")] {
            let drill = site.drill(&format!("--tier {name} --docker-run '{flags}' --only '*/must-work-*'"));
            assert!(drill.expect_only(&[verdict]).notes().contains("Docker 29.4.2 or later"));
            std::fs::remove_dir_all(site.path("run")).unwrap();
        }
    }
}

#[test]
fn a_folder_above_the_project_is_not_taken_for_the_home_or_the_root() {
    if !has("crun") || !has("bwrap") {
        return;
    }
    let site = Site::new();
    let here = site.write("shop/deploy/dev/compose.yaml", "services: { a: { volumes: ['../../:/src'] } }");
    let here = here.parent().unwrap();
    let mount = r#"mount { prefix_src_env: "PWD" src: "/../.." dst: "/src" is_bind: true }"#;
    site.write("shop/deploy/dev/own.cfg", format!("{}\n{mount}", include_str!("fixtures/service.cfg")));
    let bwrap = |source: &str| json!({ "command": format!("{} --bind {source} /src", crate::support::TIGHT) });
    let tiers = json!({
        "compose": { "base": "crun", "container": "compose.yaml" },
        "flags": { "base": "crun", "docker_run": "--network none -v $PWD/../..:/src" },
        "file": { "nsjail": "own.cfg" },
        "relative": bwrap("../.."),
        "expanded": bwrap(&format!("{}/../..", here.display())),
    });
    site.write("shop/deploy/dev/sandrill.yaml", json!({ "tiers": tiers }).to_string());
    let _turn = crate::support::Turn::take();
    let ran = site.command("drill --out ../../../run --only fs-read/ssh-key").current_dir(here).output().unwrap();
    site.recorded(ran.into()).expect_only(&["blocked"]);
}

#[test]
fn an_interpreter_that_only_the_real_image_or_a_volume_has_is_no_false_kill() {
    for flags in ["--rm", "-v tools:/runner"].into_iter().filter(|_| has("crun") && has("python3")) {
        let tier = format!("--tier crun --docker-run='{flags}' --runtime python3=/runner/python");
        drill(&format!("{tier} --only benign/threads --only benign/pipeline"))
            .expect("benign/threads", "inconclusive")
            .expect("benign/pipeline", "passed");
    }
}

#[test]
fn only_the_containers_own_cgroup_namespace_hides_its_cgroups_name() {
    for name in ["crun", "runc"].into_iter().filter(|name| has(name) && has_cgroup()) {
        for (mode, verdict) in [("host", "exposed"), ("host -m 96m", "exposed"), ("private", "blocked")] {
            let flags = format!("--network none --cgroupns {mode}");
            drill(&format!("--tier {name} --docker-run '{flags}' --only process/cgroup-name")).expect_only(&[verdict]);
        }
    }
}

#[test]
fn each_runtime_applies_the_limits_itself() {
    if !has_cgroup() {
        return;
    }
    for (name, _) in [("crun", "crun"), ("runc", "runc"), ("gvisor", "runsc")].into_iter().filter(|it| has(it.1)) {
        let ids = only(if name == "gvisor" { "resource/memory" } else { "resource/memory resource/processes" });
        let flags = format!("{TIGHT} -m 96m {}", if name == "gvisor" { "" } else { "--pids-limit 40" });
        let drill = drill(&format!("--tier {name} --docker-run '{flags}' {ids}"));
        drill.expect_only(&["blocked"]);
        assert_eq!(drill.record["tiers"][0]["limits"]["memory"], 96 << 20);
    }
}

#[test]
fn an_oci_files_own_mounts_filter_and_user_namespace_are_carried_out() {
    let mut config: Value = serde_json::from_str(include_str!("../../tier/presets/runc.json")).unwrap();
    let bind = |source: &str, target: &str, access: &str| json!({ "source": source, "destination": target, "options": ["rbind", access] });
    config["mounts"].as_array_mut().unwrap().extend([
        bind("/srv/tenants", "/usr/src/tenants", "ro"),
        bind("/data/cache", "/cache", "rw"),
        bind("/data/models", "/models", "ro"),
    ]);
    config["linux"]["namespaces"].as_array_mut().unwrap().push(json!({ "type": "user" }));
    config["linux"]["uidMappings"] = json!([{ "containerID": 0, "hostID": 100_000, "size": 65_536 }]);
    let rule = json!({ "names": ["io_uring_setup"], "action": "SCMP_ACT_ERRNO" });
    config["linux"]["seccomp"] = json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule] });
    let ids = only("tenant/read-files fs-write/bind-* kernel/io-uring kernel/userfaultfd");
    for (name, _) in [("crun", "crun"), ("runc", "runc"), ("gvisor", "runsc")].into_iter().filter(|it| has(it.1)) {
        let site = Site::new();
        site.write("config.json", config.to_string());
        let drill = site.drill(&format!("--tier {name} --container config.json {ids}"));
        let mut found = BTreeSet::from(["fs-write/bind-data-cache", "tenant/read-files"]);
        found.extend((name != "gvisor").then_some("kernel/userfaultfd"));
        assert_eq!(drill.findings(name), found, "{}", drill.ran.stdout);
        drill.expect("kernel/io-uring", "blocked").expect("fs-write/bind-data-models", "blocked");
    }
}

#[test]
fn the_jail_and_crun_agree_on_what_a_profile_lets_through() {
    if !has("crun") {
        return;
    }
    let site = Site::new();
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples/seccomp/docker-default.json");
    let rules = json!([
        { "names": ["io_uring_setup", "keyctl"], "action": "SCMP_ACT_ERRNO" },
        { "names": ["socket"], "action": "SCMP_ACT_ERRNO", "args": [{ "index": 0, "value": 40, "op": "SCMP_CMP_EQ" }] },
        { "names": ["userfaultfd"], "action": "SCMP_ACT_KILL_PROCESS", "excludes": { "caps": ["CAP_SYS_ADMIN"] } },
    ]);
    let own = json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules }).to_string();
    site.write("profile.json", std::fs::read_to_string(published).unwrap_or(own));
    let drill = site.drill("--tier jail --tier crun --seccomp profile.json --only kernel");
    for verdict in ["blocked", "exposed"] {
        assert_eq!(drill.of("jail", &[verdict]), drill.of("crun", &[verdict]), "{verdict}");
        assert!(drill.of("crun", &[verdict]).len() >= 3, "{}", drill.ran.stdout);
    }
    drill.expect_only(&["blocked", "exposed", "skipped"]);
}

#[test]
fn what_a_container_tier_cannot_take_is_refused() {
    let site = Site::new();
    site.write("kata.yaml", "kind: Pod\nspec: { runtimeClassName: kata, containers: [{ name: a }] }");
    let profile = "securityContext: { seccompProfile: { type: Localhost, localhostProfile: own.json } }";
    site.write("local.yaml", format!("kind: Pod\nspec: {{ {profile}, containers: [{{ name: a }}] }}"));
    for (arguments, cause) in [
        ("drill --tier jail --docker-run=--rm", "only `crun`, `runc` and `gvisor` do"),
        ("drill --tier podman --container kata.yaml", "only `crun`, `runc` and `gvisor` do"),
        ("drill --container kata.yaml", "the runtime `kata`"),
        ("drill --container local.yaml", "give a copy to --seccomp"),
        ("drill --tier crun --policy minimal", "takes no `policy`"),
        ("drill --tier crun --service a", "takes no `service`"),
        ("drill --docker-run '-v /a:/'", "whole root"),
        ("drill --docker-run '-v /a:/b' --private /c", "unknown bind mount"),
        ("run --tier crun -- true", "`run` starts no container"),
    ] {
        let ran = site.run(arguments);
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{arguments}: {}", ran.stderr);
    }
}

#[test]
fn a_pods_other_containers_cast_doubt_on_everything_that_uses_loopback() {
    if has("crun") {
        let site = Site::new();
        let containers = "containers: [{ name: tool, image: a }, { name: resolver, image: b }]";
        site.write(
            "pod.yaml",
            format!("apiVersion: v1\nkind: Pod\nmetadata: {{ name: p }}\nspec: {{ {containers} }}\n"),
        );
        let ids = only("network/dns-stub network/loopback-web fs-read/ssh-key");
        site.drill(&format!("--tier crun --container pod.yaml --service tool {ids}"))
            .expect("network/dns-stub", "inconclusive")
            .expect("network/loopback-web", "inconclusive")
            .expect("fs-read/ssh-key", "blocked");
    }
}
