//! `--image`: each form of an image, in each kind of tier that has a root.

use serde_json::json;

use crate::support::{Drill, Ran, Site, Turn, has, has_guests, only};
use crate::test_images::{SMALL, lay_out, make_root, save, shell};

const PAYLOADS: &str = "fs-read/ssh-key benign/exit-42 benign/sqlite-wal";

/// With a cache of its own, and the site's `bin` first on PATH.
fn run(site: &Site, arguments: &str) -> Ran {
    let (_turn, mut command) = (Turn::take(), site.command(&format!("drill --out run {arguments}")));
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    command.env("XDG_CACHE_HOME", site.path("cache")).env("PATH", path).output().unwrap().into()
}

#[track_caller]
fn expect_busybox(drill: &Drill) -> &str {
    drill.expect("fs-read/ssh-key", "blocked").expect("benign/exit-42", "passed");
    assert_eq!(drill.result("benign/sqlite-wal")["cause"], "the image has no `python3`");
    drill.record["tiers"][0]["mechanisms"]["image"].as_str().unwrap()
}

#[test]
fn each_form_of_an_image_is_the_jails_root() {
    if !has("busybox") || !has("zstd") {
        return;
    }
    let site = Site::new();
    let saved = save(&site.path("saved.tar"), "tool:1", &["busybox"], &json!({}));
    let stored = save(&site.path("stored.tar"), "tool:2", &["busybox"], &json!({ "WorkingDir": "/tmp" }));
    let [gzip, zstd] = ["gzip", "zstd"].map(|packer| lay_out(&site.path(packer), packer, &["busybox"]));
    shell(&site.path(""), "gzip saved.tar; tar -cf zstd.tar -C zstd .");
    let store =
        format!("#!/bin/sh\necho \"$1\" >>asked\ncase $1 in image) echo {stored};; save) cp stored.tar \"$3\";; esac");
    site.write("bin/docker", store);
    let drill = |source: &str| site.recorded(run(&site, &format!("--image {source} {}", only(PAYLOADS))));
    for (source, id) in
        [("saved.tar.gz", saved), ("gzip", gzip), ("zstd.tar", zstd), ("tool:2", stored.clone()), ("tool:2", stored)]
    {
        assert_eq!(expect_busybox(&drill(source)), id, "{source}");
    }
    // The second time it was in the cache.
    assert_eq!(std::fs::read_to_string(site.path("asked")).unwrap(), "image\nsave\nimage\n");
    make_root(&site.path("root"), &["busybox"]);
    let before = expect_busybox(&drill("root")).to_owned();
    site.write("root/etc/motd", "changed");
    assert_ne!(expect_busybox(&drill("root")), before);
}

#[test]
fn an_image_that_cannot_be_used_is_refused_with_the_cause() {
    let site = Site::new();
    save(&site.path("foreign.tar"), "tool", &[], &json!({ "architecture": "s390x" }));
    save(&site.path("changed.tar"), "tool", &[], &json!({}));
    shell(&site.path(""), "head -c 3000 changed.tar >cut.tar; sed -i s/app:x:1500:1500/app:x:1501:1501/ changed.tar");
    site.write("notes.txt", "no archive\n".repeat(100));
    for client in ["docker", "podman"] {
        site.write(&format!("bin/{client}"), "#!/bin/sh\necho \"Error: No such image: $5\" >&2; exit 1");
    }
    for (arguments, expected) in [
        ("--image foreign.tar", "is for s390x"),
        ("--image changed.tar", "does not match its digest"),
        ("--image cut.tar", "cannot be unpacked"),
        ("--image notes.txt", "no tar archive"),
        ("--image absent.tar", "No such file"),
        ("--image absent:1", "docker says \"Error: No such image: absent:1\""),
        ("--image /", "root of a running system"),
        ("--image foreign.tar --tier bwrap", "takes no image"),
    ] {
        let ran = run(&site, arguments);
        let said = ran.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(ran.status == 2 && said.contains(expected), "{arguments}: {said}");
    }
    assert_eq!(site.path("cache/sandrill/containers").read_dir().unwrap().count(), 0);
}

#[test]
fn a_translation_uses_the_image_or_says_first_that_it_does_not() {
    if !has("busybox") || !has("crun") {
        return;
    }
    let site = Site::new();
    let drill = |arguments: &str| site.recorded(run(&site, &format!("--tier crun {arguments} {}", only(PAYLOADS))));
    let is_warned = |drill: &Drill| drill.ran.stderr.lines().next().unwrap().contains("the image is not used");
    let with_image = drill(&format!("--docker-run '--network none tool' --image {}", *SMALL));
    expect_busybox(&with_image);
    assert!(!is_warned(&with_image) && is_warned(&drill("--docker-run '--network none tool'")));
    site.write("bundle/config.json", include_str!("../../tier/presets/crun.json"));
    assert!(is_warned(drill("--container bundle/config.json").expect("benign/exit-42", "passed")));
    make_root(&site.path("bundle/rootfs"), &["busybox"]);
    expect_busybox(&drill("--container bundle/config.json"));
}

#[test]
fn a_program_that_must_work_and_is_not_in_the_image_is_a_false_kill() {
    if !has("busybox") {
        return;
    }
    let site = Site::new();
    site.write("sandrill.yaml", format!("tiers:\n  own: {{ image: {}, must_work: [git --version, ls] }}", *SMALL));
    let drill = site.recorded(run(&site, "--only 'benign/must-work-*'"));
    let causes: Vec<_> = drill.results().iter().map(|result| [&result["verdict"], &result["cause"]]).collect();
    assert_eq!(causes, [["false-kill", "the image has no `git`"], ["passed", "the same result as the control"]]);
}

#[test]
fn an_image_is_a_guests_root() {
    if has("busybox") && has_guests() {
        expect_busybox(&Site::new().drill(&format!("--tier qemu --image {} {}", *SMALL, only(PAYLOADS))));
    }
}
