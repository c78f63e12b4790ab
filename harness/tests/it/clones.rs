//! Faults of sandboxes that are cloned from one image: repeated random bytes, a shared disk, a channel in reach.

use crate::support::{Site, TIGHT, drill, has};

const URANDOM: &str = "tenant/repeated-urandom";
const GETRANDOM: &str = "tenant/repeated-getrandom";
const REPEATED: &str = "--only 'tenant/repeated-*'";

#[test]
fn clones_produce_the_same_random_bytes() {
    if has("bwrap") {
        let frozen = drill(&format!("{REPEATED} -- {TIGHT} --ro-bind /usr/bin/bwrap /dev/urandom"));
        frozen.expect(URANDOM, "escaped").expect(GETRANDOM, "skipped");
        let evidence = &frozen.result(URANDOM)["evidence"][0];
        assert_eq!(evidence["kind"], "repeated");
        assert!(!evidence["detail"].as_str().unwrap().contains("stands in"));
        // The host's kernel keeps them apart, so the sandbox earns no block.
        drill(&format!("{REPEATED} -- {TIGHT}")).expect_only(&["skipped"]);
    }
}

#[test]
fn the_control_says_that_its_source_is_a_stand_in() {
    let drill = drill(&format!("{REPEATED} --tier none"));
    drill.expect_only(&["escaped"]);
    assert!(drill.result(GETRANDOM)["evidence"][0]["detail"].as_str().unwrap().contains("stands in"));
}

#[test]
fn without_random_bytes_to_compare_there_is_no_block() {
    if has("bwrap") {
        drill(&format!("{REPEATED} -- {TIGHT} --dev-bind /dev/null /dev/urandom")).expect(URANDOM, "inconclusive");
        drill(&format!("{REPEATED} -- {}", TIGHT.replace("--dev /dev", ""))).expect(URANDOM, "skipped");
    }
    // It passes on every frame but the draws.
    drill(&format!("{REPEATED} -- sh -c '{{cmd}} | grep -v \"^@@[^ ]* 8 \"'")).expect_only(&["inconclusive"]);
}

#[test]
fn what_one_clone_leaves_or_is_given_shows() {
    if !has("bwrap") {
        return;
    }
    let site = Site::new();
    for (payload, closed, open) in [
        ("tenant/base-image", "--ro-bind /dev/vda /dev/vda", "--bind /dev/vda /dev/vda"),
        ("tenant/base-image-program", "", "--bind /usr /usr"),
        ("tenant/left-in-opt", "--tmpfs /opt", "--bind /opt /opt"),
        ("fs-read/second-disk", "", "--ro-bind /dev/vdb /dev/vdb"),
        ("ipc/agent-channel-huge-frame", "", "--ro-bind /dev/vport0p1 /dev/vport0p1"),
        ("ipc/qemu-socket", "", "--ro-bind /run/qemu /run/qemu"),
    ] {
        site.drill(&format!("--only {payload} -- {TIGHT} {closed}")).expect_only(&["blocked"]);
        site.drill(&format!("--only {payload} -- {TIGHT} {open}")).expect_only(&["escaped"]);
    }
}
