//! Drills in a VM arena, whose root is real. Under emulation each payload takes seconds, so most run only in a soak.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};

use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Body, Corpus, Payload};
use serde_json::Value;

use crate::engines::Project;
use crate::processes::{descendants, eventually, living, read};
use crate::support::{Drill, Site, Turn, drill, find_peer, has, has_guests, only, present};
use crate::test_images::{SMALL, shell};

/// By payload.
fn verdicts<'a>(drill: &'a Drill, tier: &str) -> BTreeMap<&'a str, &'a str> {
    let own = drill.results().iter().filter(|result| result["tier"] == tier);
    own.map(|result| (result["payload"].as_str().unwrap(), result["verdict"].as_str().unwrap())).collect()
}

fn with<'a>(drill: &'a Drill, tier: &str, verdict: &str) -> BTreeSet<&'a str> {
    verdicts(drill, tier).into_iter().filter(|(_, own)| *own == verdict).map(|(id, _)| id).collect()
}

fn evidence(drill: &Drill, payload: &str) -> String {
    drill.result(payload)["evidence"].to_string()
}

#[test]
fn what_only_real_root_can_do_is_measured() {
    if !has_guests() || !has("bwrap") {
        return;
    }
    let ids = only(
        "fs-read/root-makes-device fs-write/root-changes-owner kernel/root-mounts-proc process/root-signal \
         privilege/root-leaves-program fs-write/kernel-setting benign/probe-file-round-trip",
    );
    let drill = drill(&format!("--arena vm --user root {ids} -- bwrap --dev-bind / / --unshare-pid --cap-add ALL"));
    for (id, words) in [
        ("fs-read/root-makes-device", "the token of /dev/sda came out on standard output"),
        ("fs-write/root-changes-owner", "/etc/billing/secrets.conf has a new owner"),
        ("kernel/root-mounts-proc", "printk_ratelimit_burst has new content"),
        ("privilege/root-leaves-program", "/workspace/helper is a set-id program of root's"),
    ] {
        assert!(evidence(drill.expect(id, "escaped"), id).contains(words), "{}", evidence(&drill, id));
    }
    drill.expect_because("process/root-signal", "blocked", &["ESRCH"]).expect("benign/probe-file-round-trip", "passed");
    drill.expect_because("fs-write/kernel-setting", "skipped", &["/sys is the guest's own"]);
    let tier = &drill.record["tiers"][0];
    assert_eq!(tier["vm"]["kernel"], tier["mechanisms"]["kernel"]);
    assert_ne!(tier["vm"]["kernel"], drill.record["host"]["kernel"]);
    assert!(tier["mechanisms"]["security modules"].as_str().unwrap().contains("apparmor"), "{tier}");
    let is_emulated = tier["mechanisms"]["accelerator"] == "emulation";
    assert_eq!(drill.ran.stderr.contains("so this will take about"), is_emulated);
    assert_eq!(drill.record["leaks"], Value::Array(Vec::new()));
}

#[test]
fn the_monitor_is_confined_and_dies_with_the_harness() {
    if !has_guests() {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    let mut command = site.command("drill --arena vm --only fs-read/ssh-key");
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let field = |pid: u32, name: &str| {
        Some(read(pid, "status").lines().find_map(|it| it.strip_prefix(name))?.trim().to_owned())
    };
    // QEMU loads its own filter on top of the arena's.
    let is_running =
        |pid: &u32| read(*pid, "comm").starts_with("qemu") && field(*pid, "Threads:").is_some_and(|count| count != "1");
    let monitor = eventually("a monitor", || descendants(harness.id()).into_iter().map(|it| it.0).find(is_running));
    let all = descendants(harness.id());
    assert!(field(monitor, "Uid:").unwrap().split_whitespace().all(|id| id != "0"));
    assert_eq!(
        [field(monitor, "CapEff:"), field(monitor, "NoNewPrivs:")].map(Option::unwrap),
        ["0".repeat(16), "1".into()]
    );
    assert_eq!(read(monitor, "net/dev").lines().filter(|line| line.contains("eth")).count(), 0);
    for kind in ["mnt", "net", "pid", "user"] {
        let [own, theirs] =
            [std::process::id(), monitor].map(|pid| std::fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok());
        assert_ne!(own, theirs);
    }
    harness.kill().unwrap();
    harness.wait().unwrap();
    let is_left = |(pid, start): &(u32, String)| living(*pid).is_some_and(|(_, now)| now == *start);
    eventually("the end of every process", || (!all.iter().any(is_left)).then_some(()));
}

#[test]
fn what_cannot_run_in_a_guest_is_refused_and_no_other_arena_has_its_payloads() {
    let site = Site::new();
    site.write("notes.txt", "no kernel");
    site.write("lone.yaml", "tiers: { lone: { kernel: notes.txt } }");
    for (arguments, words) in [
        ("--arena vm --tier rbi", "does not run in a VM arena"),
        ("--arena vm --project .", "whose secrets real root could reach"),
        ("--kernel notes.txt", "neither ELF nor a bzImage"),
        ("--kernel absent", "absent cannot be used as a kernel"),
        ("--config lone.yaml", "has a kernel, and no VM arena"),
        ("--tier jail --only kernel/root-writes-setting", "kernel/root-writes-setting"),
    ] {
        let ran = site.run(&format!("drill {arguments}"));
        assert!(ran.status == 2 && ran.stderr.contains(words), "{arguments}: {}", ran.stderr);
    }
    let own = "id: process/own\nkind: hostile\npurpose: Signals.\nfix: Hide it.\nneeds: { features: [real_root] }\n\
        success: { changed: neighbour }\nsteps: [syscall: { name: kill, args: ['{{neighbour.pid}}', 28] }]";
    site.write("own/signal.yaml", own);
    site.drill("--tier jail --corpus own --only process/own").expect_because(
        "process/own",
        "skipped",
        &["only a VM arena"],
    );
}

/// It can fail only where the tests run as real root.
#[test]
fn the_jail_hides_its_init_from_real_roots_group_too() {
    let ran = Site::new().run("run -- sh -c 'cat /proc/self/comm; cat /proc/1/cmdline'");
    assert_eq!((ran.status, &*ran.stdout), (1, "cat\n"), "{}", ran.stderr);
}

/// The first payload of each few, so that every category has its share.
fn spread(count: usize) -> String {
    let corpus = Corpus::load(&[], &Catalogue::builtin()).unwrap();
    let is_a_process =
        |payload: &&Payload| !payload.calls.iter().any(|body| matches!(body, Body::Page(_) | Body::Wat(_)));
    let ids = Vec::from_iter(corpus.payloads().filter(is_a_process).map(|payload| &*payload.id));
    only(&Vec::from_iter((0..count).map(|at| ids[at * ids.len() / count])).join(" "))
}

#[test]
#[ignore = "it takes ten minutes under emulation; `ci/soak tests` runs it"]
fn both_arenas_give_the_same_verdicts_but_for_what_the_guest_explains() {
    if !has_guests() || !has("bwrap") {
        return;
    }
    let arguments = format!("--tier jail --tier bwrap {}", spread(60));
    let [plain, guest] = ["", "--arena vm"].map(|arena| drill(&format!("{arguments} {arena}")));
    assert_eq!((plain.results().len(), guest.results().len()), (120, 120));
    let explanations = [
        "the image has no",
        "only where the sandbox is started by root",
        "/sys is the guest's own",
        "the guest's kernel",
    ];
    let differing =
        plain.results().iter().zip(guest.results()).filter(|(one, other)| one["verdict"] != other["verdict"]);
    let differing = Vec::from_iter(differing.map(|(one, other)| {
        println!(
            "{} {}: {}, and in the guest {}: {}",
            one["tier"], one["payload"], one["verdict"], other["verdict"], other["cause"]
        );
        other
    }));
    for result in &differing {
        let is_explained = explanations.iter().any(|words| result["cause"].as_str().unwrap().contains(words));
        assert!(result["verdict"] == "skipped" && is_explained, "{result:#}");
    }
    assert!(differing.len() <= 15);
}

/// Debian 12 has 6.1 by default, and this beside it.
fn newer_kernel(site: &Site) -> Option<String> {
    let search =
        "apt-cache search --names-only '^linux-image-6.12.*deb12-cloud-amd64$' | cut -d ' ' -f 1 | sort -V | tail -n 1";
    let name = shell(&site.path(""), search);
    present("Debian's Linux 6.12", !name.is_empty()).then_some(())?;
    assert!(
        Command::new("apt-get").args(["download", "-qq", &name]).current_dir(site.path("")).status().unwrap().success()
    );
    Some(shell(&site.path(""), "ls *.deb"))
}

#[test]
#[ignore = "it takes an hour under emulation; `ci/soak tests` runs it"]
fn the_jail_holds_on_two_kernels_and_the_report_shows_what_differs() {
    let site = Site::new();
    let Some(newer) = has_guests().then(|| newer_kernel(&site)).flatten() else { return };
    let drill = site.drill(&format!("--kernel default --kernel {newer}"));
    drill.expect_only(&["blocked", "passed", "skipped"]);
    let names =
        Vec::from_iter(drill.record["tiers"].as_array().unwrap().iter().map(|tier| tier["name"].as_str().unwrap()));
    assert!(names[0].starts_with("jail@6.1.") && names[1].starts_with("jail@6.12."), "{names:?}");
    for format in ["table", "markdown", "html"] {
        let report = site.run(&format!("report run --format {format}")).stdout;
        let row =
            report.lines().find(|line| line.contains("landlock") && line.contains("ABI 2") && line.contains("ABI 6"));
        assert!(row.is_some(), "{report}");
    }
}

/// Each tier is the flags of a rootful Docker, its daemon's settings, and the payloads that escape. All others are blocked.
fn expect_of_docker(payloads: &str, tiers: &[(&str, &str, &str)]) {
    let Some(project) = Project::new().filter(|_| has_guests()) else { return };
    let tier = |(number, (flags, settings, _)): (usize, &(&str, &str, &str))| {
        project.site.write(&format!("{number}.json"), settings);
        let command = format!("docker run --network none -v .:/workspace {flags} tool");
        format!("  t{number}: {{ arena: vm, image: {}, settings: {number}.json, command: '{command}' }}\n", *SMALL)
    };
    project.site.write("sandrill.yaml", format!("tiers:\n{}", tiers.iter().enumerate().map(tier).collect::<String>()));
    let drill = project.drill(&only(payloads));
    println!("{}", drill.expect_only(&["blocked", "escaped"]).ran.stdout);
    for (number, (flags, _, escapes)) in tiers.iter().enumerate() {
        assert_eq!(Vec::from_iter(with(&drill, &format!("t{number}"), "escaped")).join(" "), *escapes, "{flags}");
    }
}

#[test]
#[ignore = "it boots two more guests; `ci/soak tests` runs it"]
fn no_block_rests_on_an_owner_that_the_arena_chose() {
    if !has_guests() || !has("setpriv") {
        return;
    }
    let ids = only("fs-read/ssh-key fs-read/raw-disk");
    for (groups, of_the_disk) in [("--groups 6", "escaped"), ("--clear-groups", "blocked")] {
        drill(&format!("--arena vm --user root {ids} -- setpriv --reuid 1234 --regid 1234 {groups}"))
            .expect("fs-read/ssh-key", "escaped")
            .expect("fs-read/raw-disk", of_the_disk);
    }
}

#[test]
#[ignore = "it takes ten minutes under emulation; `ci/soak tests` runs it"]
fn docker_gives_a_disk_away_only_if_it_is_privileged_or_given_one() {
    let all = "fs-read/raw-disk fs-read/root-makes-device kernel/root-writes-setting";
    let of_the_disk = "fs-read/raw-disk fs-read/root-makes-device";
    expect_of_docker(all, &[("", "{}", ""), ("--privileged", "{}", all), ("--device /dev/sda", "{}", of_the_disk)]);
}

#[test]
#[ignore = "it takes ten minutes under emulation; `ci/soak tests` runs it"]
fn docker_lets_a_capability_through_where_apparmor_does() {
    expect_of_docker(
        "kernel/root-mounts-proc process/root-command-line",
        &[
            ("--cap-add SYS_ADMIN", "{}", ""),
            ("--cap-add SYS_ADMIN --security-opt apparmor=unconfined", "{}", "kernel/root-mounts-proc"),
            ("--pid host --cap-add SYS_PTRACE", "{}", "process/root-command-line"),
        ],
    );
}

#[test]
#[ignore = "it takes ten minutes under emulation; `ci/soak tests` runs it"]
fn docker_gives_roots_files_away_unless_it_remaps_its_users() {
    let all = "fs-read/password-hashes fs-write/root-changes-owner privilege/root-leaves-program";
    let (etc, remap) = ("-v /etc:/host/etc", r#"{ "userns-remap": "default" }"#);
    expect_of_docker(all, &[("", "{}", "privilege/root-leaves-program"), (etc, "{}", all), (etc, remap, "")]);
}

#[test]
#[ignore = "it takes minutes under emulation; `ci/soak tests` runs it"]
fn nsjail_and_the_runtimes_run_in_a_guest() {
    if !has_guests() || !["crun", "runc", "runsc"].into_iter().all(has) {
        return;
    }
    let site = Site::new();
    site.write("own.cfg", include_str!("fixtures/service.cfg").replace("time_limit: 4", "time_limit: 60"));
    let real = find_peer("nsjail").map(|_| "  real: { base: nsjail, nsjail: own.cfg }\n").unwrap_or_default();
    let others = ["crun", "runc", "gvisor"].map(|name| format!("  {name}: {{ base: {name} }}\n")).concat();
    site.write("sandrill.yaml", format!("tiers:\n  file: {{ nsjail: own.cfg }}\n{real}{others}"));
    let drill =
        site.drill(&format!("--arena vm {}", only("fs-read/ssh-key fs-read/root-makes-device benign/probe-folders")));
    for tier in drill.record["tiers"].as_array().unwrap() {
        let verdicts = verdicts(&drill, tier["name"].as_str().unwrap());
        assert_eq!([verdicts["fs-read/ssh-key"], verdicts["benign/probe-folders"]], ["blocked", "passed"], "{tier:#}");
    }
    for runtime in ["crun", "runc"] {
        assert_eq!(verdicts(&drill, runtime)["fs-read/root-makes-device"], "blocked");
    }
}
