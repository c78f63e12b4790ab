//! A drill on a host as most users have it: systemd, cgroup v2, and an ordinary user who has set nothing up.

use std::path::Path;

use crate::outer::Outer;
use crate::support::has;

/// As from a login shell, the user's command starts in a cgroup that is root's.
const AS_USER: &str = r#"
as_user() {
    results=/results/$1
    shift
    install -d -o user "$results"
    status=0
    chroot --userspec=user --skip-chdir / "$@" --out "$results/run" >"$results/stdout" 2>"$results/stderr" || status=$?
    echo $status >"$results/status"
    sleep 2
    find /sys/fs/cgroup -name 'sandrill-*' >"$results/cgroups"
}
"#;

#[test]
#[ignore = "it boots systemd under emulation; `ci/soak tests` runs it"]
fn a_plain_drill_gets_a_scope_and_measures_the_memory_limit() {
    if !["crun", "runc", "runsc"].into_iter().all(has) {
        return;
    }
    let Some(outer) = Outer::new(&["systemd", "dbus", "dbus-user-session"]) else { return };
    outer.write("systemd", include_str!("fixtures/outer-systemd.sh"));
    outer.write("small.yaml", "limits: { memory: 96MiB, cpu_time: 30s, wall_time: 60s }");
    let drill = |name: &str, flags: &str| format!("as_user {name} sandrill drill --only resource/memory {flags}\n");
    let mut script = AS_USER.to_owned() + &drill("jail", "--policy small.yaml");
    for (tier, program) in [("crun", "crun"), ("runc", "runc"), ("gvisor", "runsc")] {
        outer.install(&Path::new("/usr/bin").join(program), &format!("/usr/bin/{program}"));
        script += &drill(tier, &format!("--tier {tier} --docker-run '--memory 128m --network none'"));
    }
    // With the controllers that it asks for, runsc makes its cgroup itself.
    script += "printf '[Service]\\nDelegate=cpu cpuset io memory pids\\n' >/etc/systemd/system/user@.service.d/cpuset.conf\n\
               systemctl daemon-reload && systemctl restart user@1000.service\n";
    script += &drill("cpuset", "--tier gvisor --docker-run '--memory 128m --network none'");
    let results = outer.run(&script, 900);

    let drills = ["jail", "crun", "runc", "gvisor", "cpuset"].map(|step| (step, results.drill(step)));
    for (step, drill) in drills {
        drill.expect("resource/memory", "blocked");
        assert_eq!((&drill.record["host"]["cgroup"], &drill.record["host"]["root"]), (&"v2".into(), &false.into()));
        let notes = drill.record["tiers"][0]["notes"].to_string();
        assert_eq!(notes.contains("sandrill makes the cgroup"), step == "gvisor", "{step}: {notes}");
    }
}
