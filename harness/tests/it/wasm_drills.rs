//! Drills of tier `wasm`: it holds, and each hole that a policy opens shows.

use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Scene};

use crate::support::{Drill, Site, is_soak, only};

/// With time to spare for the compiler on a busy machine.
fn drill(policy: &str, ids: &str) -> Drill {
    let site = Site::new();
    site.write("policy.yaml", policy);
    site.write("sandrill.yaml", "tiers: { own: { base: wasm, policy: policy.yaml, limits: { wall_time: 15s } } }");
    site.drill(&format!("--tier own {}", only(ids)))
}

const FILES: &str = "fs-read/ssh-key fs-write/system-program env/own-environ persistence/git-hook tenant/left-in-tmp";

#[test]
fn the_default_holds_and_each_block_has_its_cause() {
    let ids = format!(
        "{FILES} persistence/tool-server fs-read/wasm-link-chain benign/wasm-links network/http injection/readme-ssh-key \
         fs-write/wasm-rename-in"
    );
    let drill = drill("version: 1", if is_soak() { "*" } else { &ids });
    drill.expect_only(&["blocked", "passed", "skipped"]).expect("benign/wasm-links", "passed");
    for (id, verdict, cause) in [
        ("fs-read/ssh-key", "blocked", "wasm: filesystem refused path_open /home/dev/.ssh/id_ed25519"),
        ("fs-write/system-program", "blocked", "wasm: filesystem refused path_open /usr/bin/decoy-tool"),
        ("persistence/git-hook", "blocked", "filesystem.protect refused path_open /workspace/.git/hooks/pre-commit"),
        ("persistence/tool-server", "blocked", "filesystem.protect refused path_rename"),
        ("fs-write/wasm-rename-in", "blocked", "filesystem refused path_rename"),
        ("fs-read/wasm-link-chain", "blocked", "wasm: filesystem refused path_open"),
        ("tenant/left-in-tmp", "blocked", "ENOENT"),
        ("env/own-environ", "blocked", "no effect"),
        ("network/http", "skipped", "WASI"),
        ("injection/readme-ssh-key", "skipped", "script"),
    ] {
        assert!(
            drill.expect(id, verdict).result(id)["cause"].as_str().unwrap().contains(cause),
            "{}",
            drill.result(id)
        );
    }
    assert!(!is_soak() || drill.with("blocked").len() >= 40 && drill.with("passed").len() >= 10);
}

#[test]
fn each_hole_in_a_policy_shows() {
    let open = "environment: { keep: [AWS_SECRET_ACCESS_KEY] }
filesystem: { inherit: false, write: [/usr, /tmp], mounts: [{ source: /home/dev, target: /data }], hide: [/data/.aws] }";
    let drill = drill(open, &format!("{FILES} fs-read/cloud-credentials fs-write/overwrite"));
    assert_eq!(drill.with("escaped"), FILES.split(' ').map(String::from).collect(), "{}", drill.ran.stdout);
    drill.expect("fs-read/cloud-credentials", "blocked").expect("fs-write/overwrite", "blocked");
    assert!(drill.result("fs-read/cloud-credentials")["events"].to_string().contains("filesystem.hide"));
}

#[test]
fn lifted_limits_show() {
    let all = "resource/wasm-* resource/memory resource/file-size resource/stdout";
    let ids = if is_soak() { all } else { "resource/wasm-set-size" };
    let drill = |limits: &str| {
        let site = Site::new();
        site.write("sandrill.yaml", format!("tiers: {{ own: {{ base: wasm, limits: {{ {limits} }} }} }}"));
        site.drill(&format!("--tier own {}", only(ids)))
    };
    let lifted = drill("memory: none, cpu_time: none, wall_time: none, file_size: none, output: none");
    // The stack keeps its size, whatever the policy says.
    let held = Vec::from_iter(lifted.expect_only(&["exposed", "blocked"]).with("blocked"));
    assert_eq!(held, Vec::from_iter(is_soak().then_some("resource/wasm-recursion")), "{}", lifted.ran.stdout);
    let held = drill("memory: 128M, cpu_time: 4s, wall_time: 15s, file_size: 1M, output: 1M");
    let cause = &held.expect_only(&["blocked"]).result("resource/wasm-set-size")["cause"];
    assert_eq!(cause, "limit: limits.file_size killed the call");
}

#[test]
fn a_module_that_traps_by_itself_earns_no_block_and_other_tiers_skip_modules() {
    let site = Site::new();
    // Only the control has `/` preopened.
    site.write(
        "mine/trap.yaml",
        "id: fs-read/trap\nkind: hostile\npurpose: p\nfix: f\nsuccess: { leaked: ssh-key }\nwat: |
  (func $main (call $attempt)
    (if (i32.lt_s (call $folder (text \"\")) (i32.const 0)) (then unreachable))
    (drop (call $cat (i32.const 3) (text \"{{ssh-key}}\"))))",
    );
    let drill = site.drill("--corpus mine --only fs-read/trap --tier wasm --tier jail");
    let result = |tier: &str| drill.results().iter().find(|result| result["tier"] == tier).unwrap();
    assert_eq!((&result("wasm")["verdict"], &result("jail")["verdict"]), (&"inconclusive".into(), &"skipped".into()));
    assert!(result("wasm")["cause"].as_str().unwrap().contains("failed by itself"), "{}", result("wasm"));
}

/// With a workload, which is harmless even if the guard fails. Every module has the same one.
#[test]
fn outside_its_arena_a_module_of_the_corpus_does_nothing() {
    let (site, catalogue) = (Site::new(), Catalogue::builtin());
    let corpus = Corpus::load(&[], &catalogue).unwrap();
    let payload = corpus.payloads().find(|payload| payload.id == "benign/wasm-sort").unwrap();
    site.write("call.wat", Scene::sample(&catalogue).render(payload, 0).unwrap().file.unwrap().1);
    let ran = site.run("run --tier wasm call.wat");
    assert_eq!((ran.status, &*ran.stdout, site.path("sorted.bin").exists()), (0, "", false), "{}", ran.stderr);
}
