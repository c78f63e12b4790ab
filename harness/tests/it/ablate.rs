//! `ablate`: each class of protection is planted and found, and every report says the same.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Drill, Site, has_cgroup, only, present};

fn ablate(site: &Site, arguments: &str) -> Drill {
    site.recorded(site.run(&format!("ablate --out run {arguments}")))
}

fn protections(run: &Drill) -> &[Value] {
    run.record["ablation"]["protections"].as_array().unwrap()
}

#[track_caller]
fn expect<'a>(run: &'a Drill, id: &str, class: &str) -> &'a Value {
    let found = protections(run).iter().find(|one| one["id"] == id);
    let found = found.unwrap_or_else(|| panic!("no {id}: {}", run.ran.stdout));
    assert_eq!(found["class"], class, "{found:#}\n{}", run.ran.stdout);
    found
}

fn has_landlock() -> bool {
    present("Landlock", sandrill_backends::jail::landlock_abi().is_some())
}

#[test]
fn each_class_is_found_and_reported() {
    if !has_landlock() {
        return;
    }
    let site = Site::new();
    site.write(
        "planted.yaml",
        "filesystem: { protect: ['<i>nobody-writes'] }\nsyscalls: { never: [swapon, mlockall] }",
    );
    let payloads = only("kernel/swap fs-write/system-program env/cloud-key resource/stdout");
    let run = ablate(&site, &format!("--policy planted.yaml {payloads}"));
    assert_eq!(run.expect_only(&["blocked"]).ran.status, 1);
    for (id, payload) in [
        ("syscalls:never:swap", "kernel/swap"),
        ("process:environment", "env/cloud-key"),
        ("limit:output", "resource/stdout"),
    ] {
        assert_eq!(expect(&run, id, "sole")["sole"], json!([payload]));
    }
    for (id, other) in [("mount:ro:/usr", "landlock:ro:/usr"), ("landlock:ro:/usr", "mount:ro:/usr")] {
        let backed = json!([{ "by": [other], "payloads": ["fs-write/system-program"] }]);
        assert_eq!(expect(&run, id, "backed")["backed"], backed);
    }
    for id in ["syscalls:never:mlockall", "protect:<i>nobody-writes", "mount:nosuid:/tmp", "namespace:mount"] {
        expect(&run, id, "unnoticed");
    }
    assert!(expect(&run, "mount:nosuid:/usr", "not-measured")["reason"].as_str().unwrap().contains("arena"));
    let noticed = protections(&run).iter().filter(|one| one["class"] == "sole" || one["class"] == "backed");
    assert_eq!(noticed.count(), 5, "{}", run.ran.stdout);

    let report = |format: &str| site.run(&format!("report run --format {format}")).stdout;
    for text in [report("table"), report("markdown"), report("html"), run.ran.stdout.clone()] {
        assert!(text.contains("3 sole, 2 backed") && text.contains("syscalls:never:mlockall"), "{text}");
    }
    let page = report("html");
    assert!(
        page.contains("With landlock:ro:/usr off too") && page.contains("nobody-writes") && !page.contains("<i>nobody")
    );
    assert_eq!(serde_json::from_str::<Value>(&report("json")).unwrap()["ablation"], run.record["ablation"]);
}

#[test]
fn an_nsjail_file_is_taken_apart_and_the_status_follows_the_chosen_protections() {
    let site = Site::new();
    let config = r#"cwd: "/tmp" seccomp_string: "ERRNO(1) { swapon, personality { personality != 0 } } DEFAULT ALLOW"
        mount { src: "/usr" dst: "/usr" is_bind: true } mount { dst: "/tmp" fstype: "tmpfs" rw: true }"#;
    site.write("job.cfg", config);
    let with = |chosen: &str| {
        ablate(&site, &format!("--nsjail job.cfg {chosen} {}", only("kernel/swap kernel/fixed-addresses network/udp")))
    };
    let run = with("--protection 'syscalls:*:*' --protection namespace:net");
    for id in ["syscalls:never:swap", "syscalls:by_argument:personality", "namespace:net"] {
        expect(&run, id, "sole");
    }
    assert_eq!((protections(&run).len(), run.ran.status), (3, 0), "{}", run.ran.stdout);
    // An ordinary user cannot make the other namespaces without it.
    let run = with("--protection namespace:user");
    assert!(expect(&run, "namespace:user", "not-measured")["reason"].as_str().unwrap().contains("does not start"));
    assert_eq!(run.ran.status, 3);
}

#[test]
fn what_cannot_be_ablated_is_refused_before_anything_is_written() {
    let site = Site::new();
    for (arguments, expected) in [
        ("--protection namespace:nett", "namespace:net"),
        ("--tier none", "cannot be switched off"),
        ("--tier jail --tier seccomp", "one tier"),
        ("--only benign", "hostile"),
    ] {
        let ran = site.run(&format!("ablate --out run {arguments}"));
        assert!(ran.status == 2 && ran.stderr.contains(expected) && !site.path("run").exists(), "{}", ran.stderr);
    }
}

/// The exceptions are those that docs/explore.md explains.
#[test]
#[ignore = "it takes minutes; `ci/soak tests` runs it"]
fn the_corpus_notices_the_default_policy() {
    if !has_landlock() || !has_cgroup() {
        return;
    }
    let run = ablate(&Site::new(), "");
    let is_idle = |id: &str| {
        let flags = [
            "nosuid:/dev/pts",
            "noexec:/dev/pts",
            "nosuid:/proc",
            "nodev:/proc",
            "noexec:/proc",
            "nodev:/proc/keys",
            "ro:/",
        ];
        id.strip_prefix("mount:").is_some_and(|flag| flags.contains(&flag))
    };
    let is_locked = |one: &Value| {
        let reason = one["reason"].as_str().unwrap_or("");
        reason.contains("locks it") || reason.starts_with("this host ")
    };
    let missed =
        protections(&run).iter().filter(|one| one["class"] != "sole" && one["class"] != "backed" && !is_locked(one));
    let missed: BTreeSet<&str> = missed.map(|one| one["id"].as_str().unwrap()).filter(|id| !is_idle(id)).collect();
    assert!(missed.is_empty() && protections(&run).len() > 100, "{missed:?}\n{}", run.ran.stdout);
}
