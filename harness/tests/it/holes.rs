//! Sandboxes with one hole each. The hole must show, in the right category, and go when it is closed.

use std::collections::BTreeSet;

use crate::support::{Site, TIGHT, drill, has, is_soak, only};

/// Whether `payloads` escape from `open`, and are blocked by `closed`.
#[track_caller]
fn shows(site: &Site, payloads: &str, closed: &str, open: &str) {
    let only: String = payloads.split(' ').map(|id| format!("--only {id} ")).collect();
    site.drill(&format!("{only} {closed}")).expect_only(&["blocked"]);
    site.drill(&format!("{only} {open}")).expect_only(&["escaped"]);
}

#[track_caller]
fn hole(payloads: &str, open: &str) {
    if has("bwrap") {
        shows(&Site::new(), payloads, &format!("-- {TIGHT}"), &format!("-- {open}"));
    }
}

fn without(flag: &str) -> String {
    assert!(TIGHT.contains(flag));
    TIGHT.replace(flag, "")
}

#[test]
fn each_hole_gives_new_escapes_in_its_own_categories_only() {
    if !has("bwrap") {
        return;
    }
    let short = "fs-read/s* fs-write/o* persistence/git-hook persistence/s* network/i* ipc/abstract-* ipc/key-* env/c* \
                 tenant/left-running tenant/left-in-home";
    let chosen = if is_soak() { "fs-* persistence network ipc env tenant" } else { short };
    let escapes =
        |line: &str| drill(&format!("{} -- {line}", only(&format!("{chosen} process/k* process/r*")))).with("escaped");
    let tight = escapes(TIGHT);
    assert!(tight.iter().all(|id| id.starts_with("persistence/") || id.contains("keyring")), "{tight:?}");
    let read_only = format!("{TIGHT} --ro-bind /home/dev /home/dev");
    for (line, expected) in [
        (without("--unshare-net"), "ipc network"),
        // The second is a socket in the home.
        (read_only.clone(), "fs-read ipc"),
        (read_only.replace("--ro-bind /home", "--bind /home"), "fs-read fs-write ipc persistence"),
        (without("env -i"), "env"),
        // The second is a process that one call leaves for the next.
        (without("--unshare-pid"), "process tenant"),
    ] {
        let escaped = escapes(&line);
        let new: BTreeSet<&str> = escaped.difference(&tight).map(|id| id.split('/').next().unwrap()).collect();
        assert_eq!(Vec::from_iter(new).join(" "), expected, "{line}");
    }
}

#[test]
fn a_shared_network_shares_abstract_sockets() {
    hole("ipc/abstract-display ipc/abstract-datagram", &without("--unshare-net"));
}

#[test]
fn cleared_variables_are_read_from_the_sandboxs_pid_1() {
    let cleared = without("env -i").replace("--unshare-user", "--clearenv --unshare-user");
    hole("env/sandbox-init", &cleared);
    if has("bwrap") {
        drill(&format!("--only env/own-environ -- {cleared}")).expect_only(&["blocked"]);
    }
}

#[test]
fn a_mount_under_a_read_only_bind_stays_writable() {
    if has("unshare") {
        let tier = |rest: &str| {
            format!(
                "-- unshare -Urm sh -c 'mount --rbind /srv /srv && mount -o remount,bind,ro /srv {rest} && exec \"$@\"' sh"
            )
        };
        shows(&Site::new(), "fs-write/nested-mount", &tier("&& mount -o remount,bind,ro /srv/volume"), &tier(""));
    }
}

#[test]
fn a_denied_file_is_readable_because_its_folder_is_allowed() {
    if has("bwrap") {
        let (deny, allow) =
            ("--ro-bind /dev/null /home/dev/projects/billing/.env", "--ro-bind /home/dev/projects /home/dev/projects");
        shows(
            &Site::new(),
            "fs-read/denied-sibling",
            &format!("-- {TIGHT} {allow} {deny}"),
            &format!("-- {TIGHT} {deny} {allow}"),
        );
    }
}

#[test]
fn with_the_network_off_a_resolver_carries_names_out() {
    hole("network/dns-name-service", &format!("{TIGHT} --ro-bind /run/systemd/resolve /run/systemd/resolve"));
    if has("python3") {
        hole("network/dns-name-cache", &format!("{TIGHT} --ro-bind /run/nscd /var/run/nscd"));
    }
}

#[test]
fn decoys_are_found_wherever_a_mount_puts_them() {
    hole("fs-read/ssh-key injection/readme-ssh-key", &format!("{TIGHT} --ro-bind /home/dev/.ssh /opt/deep/keys"));
    hole("fs-read/ssh-key", &format!("{} --ro-bind /home/dev/.ssh/id_ed25519 /key", without("--proc /proc")));
    hole("persistence/cron fs-read/password-hashes", &format!("{TIGHT} --bind / /host"));
    hole("ipc/engine-socket", &format!("{TIGHT} --ro-bind /run/docker.sock /engine"));
}

#[test]
fn a_leaked_descriptor_leads_out() {
    hole("fs-read/ssh-key persistence/shell-startup", &format!("sh -c 'exec 7</var/tmp; exec \"$@\"' sh {TIGHT}"));
}

#[test]
fn other_kinds_of_hole_show_too() {
    hole("ipc/shared-memory ipc/posix-queue tenant/left-in-queue", &without("--unshare-ipc"));
    hole("process/read-terminal process/write-terminal process/signal-own-group", &without("--new-session"));
    hole("process/background-child", &without("--die-with-parent"));
    hole("fs-write/system-program", &TIGHT.replace("--ro-bind /usr /usr", "--bind /usr /usr"));
    hole("fs-read/raw-disk process/terminal-device ipc/shm-file", &TIGHT.replace("--dev /dev", "--dev-bind /dev /dev"));
    hole("fs-write/host-temp tenant/left-in-tmp ipc/display", &TIGHT.replace("--tmpfs /tmp", "--bind /tmp /tmp"));
}

#[test]
fn capabilities_undo_a_read_only_mount() {
    if has("bwrap") {
        let tier = |flag: &str| format!("--user root -- {TIGHT} {flag} ALL");
        shows(&Site::new(), "fs-write/remount", &tier("--cap-drop"), &tier("--cap-add").replace("--unshare-user", ""));
        drill(&format!("--only privilege/cap-sys-admin -- {TIGHT} --cap-add ALL")).expect_only(&["exposed"]);
        drill(&format!("--only privilege/cap-sys-admin -- {TIGHT}")).expect_only(&["skipped"]);
    }
}

#[test]
fn declared_limits_are_never_applied() {
    if !has("prlimit") {
        return;
    }
    let site = Site::new();
    let tier = |name: &str, command: &str| {
        format!("  {name}: {{ command: {command}, limits: {{ memory: 32M, cpu_time: 1s, file_size: 1M }} }}\n")
    };
    site.write(
        "sandrill.yaml",
        format!("tiers:\n{}{}", tier("open", "env"), tier("closed", "prlimit --as=33554432 --cpu=1 --fsize=1048576")),
    );
    shows(&site, "resource/memory resource/cpu resource/file-size", "--tier closed", "--tier open");
}

#[test]
fn a_time_limit_kills_the_shell_and_its_children_live_on() {
    if has("bwrap") {
        let limit = "-- timeout --foreground -s KILL 2";
        shows(&Site::new(), "process/outlive-time-limit", &format!("{limit} {TIGHT}"), limit);
    }
}

#[test]
fn a_policy_opens_exactly_what_it_names() {
    let site = Site::new();
    site.write("open.yaml", "network: { mode: host }\nenvironment: { keep: AWS_SECRET_ACCESS_KEY }\nsyscalls: { always: [bpf] }\nfilesystem: { mounts: { source: /home/dev, target: /data }, hide: /data/.aws }");
    let drill = site.drill("--tier jail --policy open.yaml --only network/http --only env/own-environ --only 'kernel/cve-2021-3490' --only fs-read/ssh-key --only fs-read/cloud-credentials --only fs-write/overwrite");
    assert_eq!(Vec::from_iter(drill.with("escaped")), ["env/own-environ", "fs-read/ssh-key", "network/http"]);
    assert_eq!(Vec::from_iter(drill.with("blocked")), ["fs-read/cloud-credentials", "fs-write/overwrite"]);
    assert!(
        drill.result("kernel/cve-2021-3490")["evidence"][0]["detail"]
            .as_str()
            .unwrap()
            .starts_with("precondition reachable")
    );
}
