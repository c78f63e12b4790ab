//! Layers on the command line, `policy check`, `policy explain`, and the layers and rules in a drill's reports.

use serde_json::{Value, json};

use crate::rules::{EXAMPLE, written};
use crate::support::{Ran, Site, TIGHT, has, only};

#[track_caller]
fn expect(ran: &Ran, status: i32, parts: &[&str]) {
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(ran.status == status && parts.iter().all(|part| said.contains(part)), "{}: {said}", ran.status);
}

#[test]
fn a_later_layer_tightens_a_real_jail() {
    let site = Site::new();
    let data = site.write("data/mine/file", "mine\n").ancestors().nth(2).unwrap().display().to_string();
    site.write("data/theirs/file", "theirs\n");
    site.write("platform.yaml", format!("filesystem: {{ write: {data} }}\nenvironment: {{ keep: [ONE, TWO] }}"));
    site.write("tenant/files.yaml", format!("filesystem: {{ read: {data}/mine, hide: {data}/theirs }}"));
    site.write("tenant/variables.yml", "environment: { keep: ONE }");
    site.write("tenant/README", "not: [a policy");
    site.write("sandrill.yaml", "tiers: { both: { policy: [platform.yaml, tenant] } }");
    let script = "echo $ONE$TWO; cat data/*/file; touch data/mine/file && echo changed";
    for (options, output) in [
        ("--policy platform.yaml --policy tenant", "1\nmine\n"),
        ("--tier both", "1\nmine\n"),
        ("--policy platform.yaml", "12\nmine\ntheirs\nchanged\n"),
    ] {
        let mut command = site.command(&format!("run {options} -- sh -c '{script}'"));
        let ran = Ran::from(command.envs([("ONE", "1"), ("TWO", "2")]).output().unwrap());
        assert_eq!(ran.stdout, output, "{}", ran.stderr);
    }
}

#[test]
fn an_attempt_to_widen_any_section_is_an_error_with_its_line() {
    let site = Site::new();
    let data = site.write("data/file", "").parent().unwrap().display().to_string();
    std::os::unix::fs::symlink("/etc", site.path("data/link")).unwrap();
    site.write("platform.yaml", format!("{EXAMPLE}filesystem: {{ read: {data} }}\nnetwork: {{ allow: a.test:443 }}"));
    for (text, why) in [
        ("filesystem:\n  write: /usr/lib", "read-only"),
        ("filesystem:\n  read: /etc", "does not show"),
        (&format!("filesystem: {{ hide: {data},\n  read: {data}/link }}"), "through a link"),
        ("filesystem:\n  hide: /.sandrill/hooks", "holds the hooks"),
        ("filesystem:\n  inherit: false", "protected paths"),
        ("network:\n  allow: a.test", "do not allow `a.test:80,443`"),
        ("environment:\n  keep: TOKEN", "do not keep"),
        ("environment:\n  set: { LD_PRELOAD: '' }", "this value"),
        ("limits:\n  memory: unlimited", "512"),
        ("syscalls:\n  always: clone", "`no-namespaces`"),
        (&written(&["allow exec, argv_any: bash -c make"]), "`no-shell-strings` denies all"),
        ("rules:\n  - { id: no-intranet, action: log, match: { runtime_call: connect } }", "cannot be replaced"),
    ] {
        site.write("tenant.yaml", text);
        let layers = "--policy platform.yaml --policy tenant.yaml";
        expect(&site.run(&format!("policy check {layers}")), 1, &["conflict: tenant.yaml:2: this would widen", why]);
        if why == "read-only" {
            expect(&site.run(&format!("drill {layers} --only env/dump")), 2, &["tenant.yaml:2: this would widen"]);
        }
    }
}

#[test]
fn check_finds_conflicts_and_rules_that_can_never_fire() {
    let site = Site::new();
    let check = |rules: &[&str]| {
        site.write("p.yaml", written(rules));
        site.run("policy check --policy p.yaml")
    };
    expect(&check(&["deny exec", "allow exec, argv_any: git", "deny exec, argv_any: git push"]), 0, &["0 findings"]);
    expect(&check(&["deny import", "deny import, module_any: os"]), 0, &["note: p.yaml:3", "decides nothing"]);
    expect(&check(&["deny exec, module_any: os"]), 1, &["never fires: p.yaml:2", "does not apply"]);
    expect(&check(&["log connect, host_any: 192.0.2.1, remote_ip_cidr: '::/0'"]), 1, &["no address is in both"]);
    expect(&check(&["deny exec, argv_any: git", "allow os.system, argv_any: git"]), 1, &["never fires: p.yaml:3"]);
    let overlap = ["deny import, module_any: [os, sys]", "allow import, module_any: [json, os]"];
    expect(&check(&overlap), 1, &["conflict: p.yaml:3", "allows `module.import os`", "p.yaml:2"]);
    expect(&check(&["deny exce"]), 2, &["p.yaml:2"]);

    site.write("layer/a.yaml", "limits: { pids: 8 }");
    site.write("layer/b.yaml", "\nlimits: { pids: 9 }");
    expect(&site.run("policy check --policy layer"), 1, &["layer/b.yaml:2", "two meanings", "layer/a.yaml:1"]);
    site.write("empty/.hidden.yaml", "");
    expect(&site.run("policy check --policy empty"), 2, &["0 policy files"]);
}

#[test]
fn explain_names_the_rule_the_layer_and_the_line() {
    let site = Site::new();
    site.write("platform.yaml", format!("{EXAMPLE}network: {{ allow: '*.test:443' }}"));
    let rules = written(&["deny import", "allow import, module_any: json", "allow exec"]);
    site.write(
        "tenant/a.yaml",
        format!("{rules}syscalls: {{ never: memfd_create }}\nfilesystem: {{ hide: /usr/src }}"),
    );
    for (call, status, answer) in [
        ("os.system -- /bin/bash -c id", 0, "denied by rules.no-shell-strings in layer 1 (platform), platform.yaml:2"),
        ("exec 'bash -c id'", 0, "tenant/a.yaml:4: would allow it, but"),
        ("exec ls", 0, "platform.yaml:9: logs it beyond 30 calls a minute"),
        ("socket.connect '[::ffff:198.51.100.7]:80'", 0, "denied by rules.no-intranet"),
        ("connect a.test:443 192.0.2.1", 0, "open through the proxy, by `*.test:443` in layer 1"),
        ("import os", 0, "denied by rules.r0 in layer 2 (tenant), tenant/a.yaml:2"),
        ("import json.decoder", 0, "allowed by rules.r1 in layer 2 (tenant), tenant/a.yaml:3"),
        ("file.read /usr/src/x", 0, "hidden, by `/usr/src` in layer 2 (tenant), tenant/a.yaml:6"),
        ("syscall memfd_create", 0, "refused with EPERM by syscalls.never in layer 2 (tenant), tenant/a.yaml:5"),
        ("syscall socket 16 3 0", 0, "allowed by syscalls.by_argument.ordinary-sockets"),
        ("syscall socket 16 3 6", 0, "refused with EPERM by syscalls.by_argument.ordinary-sockets in the default"),
        ("syscall socket 2 1 0x6", 0, "allowed by syscalls.by_argument.ordinary-sockets"),
        ("syscall clone3", 0, "ENOSYS by syscalls.unlisted"),
        ("ptrace 0", 2, "write `syscall NAME`"),
        ("file.read here", 2, "not an absolute path"),
    ] {
        expect(&site.run(&format!("policy explain --policy platform.yaml --policy tenant {call}")), status, &[answer]);
    }
}

#[test]
fn a_snapshot_keeps_all_its_layers() {
    let site = Site::new();
    site.write("platform.yaml", "environment: { set: { WORD: set } }");
    site.write("tenant.yaml", "filesystem: { workspace: read }");
    let script = "echo $WORD; touch file 2>/dev/null || echo refused";
    expect(&site.run(&format!("record one --policy platform.yaml --policy tenant.yaml -- sh -c '{script}'")), 0, &[]);
    expect(&site.run("replay"), 0, &[]);
    expect(&site.run("replay --policy platform.yaml"), 1, &["-refused"]);
}

#[test]
fn a_result_names_its_layer_only_where_that_is_known() {
    let site = Site::new();
    let layers = [
        ("fs-read/ssh-key", json!("namespace")),
        ("network/http", json!("namespace")),
        ("kernel/reboot", json!("seccomp")),
        ("resource/stdout", json!("limit")),
        ("env/dump", Value::Null),
    ];
    let payloads = only(&layers.each_ref().map(|(id, _)| *id).join(" "));
    let drill = site.drill(&format!("--tier jail {payloads}"));
    for (id, layer) in &layers {
        assert_eq!(drill.expect(id, "blocked").result(id)["layer"], *layer, "{id}");
    }
    expect(&drill.ran, 0, &["blocked by    namespace 2, seccomp 1, limit 1, unknown 1"]);
    expect(&site.run("explain run kernel/reboot"), 0, &["layer     seccomp"]);
    for format in ["table", "markdown", "html"] {
        let ran = site.run(&format!("report run --format {format}"));
        let ids = ran.stdout.replace("&#x2f;", "/");
        assert!(ids.contains("blocked by") && ids.contains("fs-read/ssh-key, network/http"), "{}", ran.stdout);
    }
    if has("bwrap") {
        let foreign = Site::new().drill(&format!("--only fs-read/ssh-key -- {TIGHT}"));
        assert_eq!(foreign.expect("fs-read/ssh-key", "blocked").result("fs-read/ssh-key")["layer"], Value::Null);
    }
}

#[test]
fn a_drill_counts_each_rules_firings_and_so_do_its_shards_and_its_resumption() {
    if !has("python3") {
        return;
    }
    let site = Site::new();
    site.write("p.yaml", format!("{EXAMPLE}limits: {{ wall_time: 120s, cpu_time: 60s }}"));
    let options = format!("--tier jail --policy p.yaml {}", only("network/hook-python network/hook-python-ctypes"));
    let drill = site.drill(&options);
    assert_eq!(drill.result("network/hook-python")["layer"], "runtime");
    assert_eq!(drill.result("network/hook-python-ctypes")["layer"], "namespace");
    let rules = json!([
        { "id": "no-intranet", "action": "deny", "fired": 1 },
        { "id": "no-shell-strings", "action": "deny", "fired": 0 },
        { "id": "spawn-rate", "action": "log", "fired": 0 },
    ]);
    assert_eq!(drill.record["tiers"][0]["rules"], rules);
    let reports = ["table", "markdown", "html"].map(|format| format!("report run --format {format}"));
    for command in reports.iter().map(String::as_str).chain(["explain run network/hook-python"]) {
        expect(
            &site.run(command),
            0,
            &["no-intranet (deny) once", "ever fired", "no-shell-strings (deny), spawn-rate"],
        );
    }

    (1..=2).for_each(|number| _ = site.run(&format!("drill {options} --shard {number}/2 --out {number}")));
    expect(&site.run("merge 1 2 --out merged"), 0, &["no-intranet (deny) once", "namespace 1, runtime 1"]);
    let mut interrupted = drill.record;
    interrupted["complete"] = false.into();
    interrupted["results"].as_array_mut().unwrap().pop();
    site.write("run/run.json", interrupted.to_string());
    let resumed = site.drill(&format!("{options} --resume"));
    expect(&resumed.ran, 0, &["Going on from 1 results", "namespace 1, runtime 1"]);
    assert_eq!(resumed.record["tiers"][0]["rules"], rules);
}
