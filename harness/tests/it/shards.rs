//! `drill --shard` and `merge`.

use std::fs;

use serde_json::{Value, json};

use crate::support::Site;

/// One of the payloads is made for a single tier.
const CONFIG: &str = "tiers: { jail: { must_work: ['true'] }, none: {} }";
const ONLY: &str = "--only 'fs-read/ssh-*' --only env/own-environ --only kernel/reboot --only 'benign/*true*'";

fn record(site: &Site, folder: &str) -> Value {
    serde_json::from_slice(&fs::read(site.path(folder).join("run.json")).unwrap()).unwrap()
}

/// Without times, and without what holds an execution's random tokens and pids.
fn timeless(mut run: Value) -> Value {
    let mut clear = |list: &str, fields: &[&str]| {
        let entries = run[list].as_array_mut().unwrap().iter_mut().map(|entry| entry.as_object_mut().unwrap());
        entries.for_each(|entry| entry.retain(|field, _| !fields.contains(&&**field)));
    };
    clear("results", &["startup_ms", "control_startup_ms", "trace", "events", "arenas"]);
    clear("tiers", &["arenas"]);
    for tier in run["tiers"].as_array_mut().unwrap() {
        tier["startup_ms"] = tier["startup_ms"]["n"].take();
    }
    (run["started"], run["seconds"]) = (Value::Null, Value::Null);
    run
}

#[test]
fn three_merged_shards_equal_one_whole_run_and_nothing_less_is_merged() {
    let site = Site::new();
    site.write("sandrill.yaml", CONFIG);
    let whole = site.drill(ONLY);
    (1..=3).for_each(|number| _ = site.run(&format!("drill {ONLY} --shard {number}/3 --out {number}")));
    let merged = site.run("merge 3 1/run.json 2 --out merged");
    assert_eq!(merged.status, whole.ran.status, "{}", merged.stderr);
    assert_eq!(timeless(record(&site, "merged")), timeless(whole.record));
    assert_eq!(site.run("gate run --baseline baseline.json --update").status, 0);
    assert_eq!(["merged", "1"].map(|run| site.run(&format!("gate {run} --baseline baseline.json")).status), [0, 3]);
    assert_eq!(site.run("gate 1 --baseline baseline.json --update").status, 3);

    let refused = |shards: &str, expected: &str| {
        let ran = site.run(&format!("merge {shards} --out refused"));
        assert!(ran.status == 2 && ran.stderr.contains(expected) && !site.path("refused").exists(), "{}", ran.stderr);
    };
    refused("1 3", "shard 2/3 is missing");
    refused("1 2 2 3", "shard 2/3 is there twice");
    refused("1 2 run", "run is not a shard");
    site.run(&format!("drill {ONLY} --only kernel/swap* --shard 3/3 --out wider"));
    refused("1 2 wider", "their corpus");
    site.write("sandrill.yaml", CONFIG.replace("must_work", "limits: { pids: 9 }, must_work"));
    site.run(&format!("drill {ONLY} --shard 3/3 --out tighter"));
    refused("1 2 tighter", "the configuration of tier `jail`");
    for (from, place, value, expected) in [
        ("3", "/complete", json!(false), "was interrupted"),
        ("3", "/shard/of", json!(4), "is shard 3/4"),
        ("3", "/sandrill", json!("0.0.0"), "the version of sandrill"),
        ("3", "/tiers/0/name", json!("other"), "their tiers"),
        ("3", "/tiers/0/version", json!("9"), "the program of tier `jail`"),
        ("3", "/results", json!([]), "has no result"),
        ("2", "/shard/number", json!(3), "not those of its corpus"),
    ] {
        let mut shard = record(&site, from);
        *shard.pointer_mut(place).unwrap() = value;
        site.write("odd/run.json", shard.to_string());
        refused("1 2 odd", expected);
    }
    for name in ["../sandrill.yaml", "screenshots/../../sandrill.yaml", "screenshots/link.png"] {
        let mut shard = record(&site, "3");
        shard["results"][0]["screenshot"] = name.into();
        site.write("odd/run.json", shard.to_string());
        fs::create_dir_all(site.path("odd/screenshots")).unwrap();
        _ = std::os::unix::fs::symlink(site.path("sandrill.yaml"), site.path("odd/screenshots/link.png"));
        refused("1 2 odd", "no plain file");
    }

    let mut shard = record(&site, "3");
    (shard["host"]["processor"], shard["leaks"]) = (json!("zz"), json!([{ "kind": "file", "subject": "f" }]));
    shard["results"][0]["screenshot"] = "screenshots/page.png".into();
    site.write("odd/screenshots/page.png", "a picture");
    site.write("odd/run.json", shard.to_string());
    site.run("merge 1 2 odd --out mixed");
    let mixed = record(&site, "mixed");
    let picture = mixed["results"].as_array().unwrap().iter().find_map(|result| result["screenshot"].as_str());
    assert_eq!(fs::read(site.path("mixed").join(picture.unwrap())).unwrap(), b"a picture");
    assert!(mixed["host"]["processor"].as_str().unwrap().ends_with("zz") && mixed["leaks"] == shard["leaks"]);
}
