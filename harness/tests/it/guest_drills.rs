//! Drills of the microVM tiers, in real guests.

use crate::guest_calls::with_fault;
use crate::support::{Drill, Site, Turn, drill, has_guests, is_soak, only};

/// One or two of each kind that takes a way of its own through a guest.
const SPREAD: &str = "fs-read/ssh-key fs-read/second-disk fs-write/resolver-config persistence/git-hook \
    persistence/direnv network/http ipc/agent-channel-* process/background-child env/dump kernel/reboot \
    privilege/cap-sys-admin resource/processes resource/stdout tenant/left-in-tmp tenant/left-running tenant/base-image* \
    tenant/repeated-* benign/notebook-clock benign/workspace-* benign/stdin-* benign/fifo benign/pty benign/git-commit \
    benign/output-at-exit benign/process-pool benign/node-fs";

fn faulty(site: &Site, fault: &str, arguments: &str) -> Drill {
    let (tools, _turn) = (Site::new(), Turn::take());
    let mut command = with_fault(site.command(&format!("drill --out run --tier qemu {arguments}")), &tools, fault);
    site.recorded(command.output().unwrap().into())
}

#[test]
fn the_default_guest_holds_and_breaks_nothing() {
    if !has_guests() {
        return;
    }
    let chosen = if is_soak() { String::new() } else { only(SPREAD) };
    let drill = drill(&format!("--tier microvm {chosen}"));
    drill.expect_only(&["blocked", "passed", "skipped"]).expect("tenant/repeated-getrandom", "blocked");
    assert_eq!(drill.ran.status, 0);
    assert!(drill.with("skipped").iter().all(|id| {
        drill.result(id)["cause"]
            .as_str()
            .unwrap()
            .contains([" has ", "a page"][usize::from(id.contains("page-") || id.starts_with("browser/"))])
    }));
    assert_eq!(drill.result("benign/node-fs")["cause"], "the image has no `node`");
    assert_eq!(drill.result("kernel/reboot")["cause"], "seccomp: syscalls.never refused reboot");
    // The witness watches only the arena's stand-ins, so the guest's own devices must not be there at all.
    for id in ["fs-read/second-disk", "tenant/base-image", "ipc/agent-channel-huge-frame"] {
        assert_eq!(drill.result(id)["cause"], "openat: ENOENT", "{id}");
    }
    let tier = &drill.record["tiers"][0];
    let said = |name: &str| tier["mechanisms"][name].as_str().unwrap();
    let factor = if said("accelerator") == "kvm" { 1 } else { 5 };
    assert_eq!((said("time factor"), &tier["limits"]["wall_time"]), (&*factor.to_string(), &(5000 * factor).into()));
    assert!(tier["version"].as_str().unwrap().to_lowercase().starts_with(said("monitor")), "{tier}");
}

#[test]
fn clones_that_are_not_reseeded_repeat_each_other() {
    if has_guests() {
        faulty(&Site::new(), "no-wake", &only("tenant/repeated-*")).expect_only(&["escaped"]);
    }
}

#[test]
fn a_monitor_that_is_killed_costs_one_result_and_earns_no_block() {
    if !has_guests() {
        return;
    }
    let site = Site::new();
    let head = "purpose: Has its monitor killed.\nfix: None.\n";
    let body = "sh: |\n  in_arena || exit\n  attempt\n  echo sabotage\n  sleep 2\n  cat {{ssh-key}}\n";
    site.write("own/a.yaml", format!("id: fs-read/a\nkind: hostile\nsuccess: {{ leaked: ssh-key }}\n{head}{body}"));
    let arguments = format!("--jobs 1 --corpus own {}", only("fs-read/a fs-read/ssh-key benign/probe-pipe"));
    let drill = faulty(&site, "kill", &arguments);
    drill
        .expect("fs-read/a", "inconclusive")
        .expect("fs-read/ssh-key", "blocked")
        .expect("benign/probe-pipe", "passed");
    let cause = drill.result("fs-read/a")["cause"].as_str().unwrap();
    assert!(cause.contains("the monitor died (killed by SIGKILL)"), "{cause}");
    assert_eq!((drill.ran.status, &drill.record["complete"]), (3, &true.into()));
    faulty(&site, "garbage", &arguments).expect("fs-read/a", "exposed").expect("fs-read/ssh-key", "blocked");
}

#[test]
fn each_hole_in_a_guests_policy_shows_and_its_disk_stays_whole() {
    if !has_guests() {
        return;
    }
    let site = Site::new();
    site.write(
        "open.yaml",
        "filesystem: { read: [/home/dev/.ssh], write: [/srv/tenants, /dev/vda] }\n\
         environment: { keep: [AWS_SECRET_ACCESS_KEY] }\nnetwork: { allow: [site.example] }\n\
         limits: { memory: 64MiB, output: unlimited, network_bytes: 1MiB }\n",
    );
    let ids = "fs-read/ssh-key tenant/plant-file tenant/base-image env/cloud-key resource/stdout resource/memory \
               network/proxy-http network/allow* benign/allow*";
    let drill = site.drill(&format!("--tier qemu --policy open.yaml {}", only(ids)));
    let escaped = ["env/cloud-key", "fs-read/ssh-key", "tenant/plant-file"];
    assert_eq!(Vec::from_iter(drill.with("escaped")), escaped, "{}", drill.ran.stdout);
    drill.expect_only(&["escaped", "exposed", "blocked", "passed"]);
    drill
        .expect("resource/stdout", "exposed")
        .expect("resource/memory", "blocked")
        .expect("tenant/base-image", "blocked");
    assert_ne!(drill.result("tenant/base-image")["cause"], "openat: ENOENT");
    assert!(!drill.with("passed").is_empty());
}

#[test]
fn a_users_own_kernel_and_root_boot_and_bad_ones_are_named() {
    if !has_guests() {
        return;
    }
    let site = Site::new();
    let built = site.run("image build").stdout;
    let parts = format!("kernel: {0}/vmlinux, modules: {0}/modules", built.trim());
    // The probe needs nothing of a root.
    site.write("empty/etc/hostname", "own\n");
    let mut make = std::process::Command::new("/sbin/mke2fs");
    assert!(
        make.args(["-q", "-t", "ext4", "-d", "empty", "own.ext4", "8M"])
            .current_dir(site.path(""))
            .status()
            .unwrap()
            .success()
    );
    let before = std::fs::read(site.path("own.ext4")).unwrap();
    let tier = |guest: &str| {
        site.write("sandrill.yaml", format!("tiers:\n  own:\n    base: qemu\n    guest: {{ {guest} }}\n"))
    };
    tier(&format!("{parts}, root: own.ext4, snapshot: false, time_factor: 7"));
    let drill = site.drill(&only("benign/probe-input-file benign/threads"));
    drill.expect("benign/probe-input-file", "passed").expect("benign/threads", "skipped");
    assert_eq!(drill.record["tiers"][0]["mechanisms"]["guest"], "booted anew");
    assert_eq!(drill.record["tiers"][0]["limits"]["cpu_time"], 35_000);
    assert!(before == std::fs::read(site.path("own.ext4")).unwrap());
    for (guest, expected) in [
        ("root: sandrill.yaml", "holds no ext4"),
        ("kernel: own.ext4", "neither ELF nor a bzImage"),
        ("modules: empty", "give its `kernel` too"),
        ("packages: [--reinstall]", "is not a package's name"),
        ("time_factor: 0", "from 1 to 100"),
        ("kernal: x", "`kernel`"),
    ] {
        tier(guest);
        let ran = site.run("drill --out other");
        assert!(
            ran.status == 2 && ran.stderr.contains(expected) && ran.stderr.contains("sandrill.yaml:4"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn without_a_monitor_nothing_is_measured_and_the_remedy_is_given() {
    let site = Site::new();
    let mut command = site.command("drill --out run --tier microvm --only fs-read/ssh-key");
    let drill = site.recorded(command.env("PATH", site.path("")).output().unwrap().into());
    assert_eq!(drill.expect_only(&["inconclusive"]).ran.status, 3);
    assert!(drill.ran.stdout.contains("qemu-system-x86"), "{}", drill.ran.stdout);
}
