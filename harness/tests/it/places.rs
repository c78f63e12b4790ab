//! The places where real machines keep secrets, sockets and trusted files, and the limits on totals.

use serde_json::json;

use crate::support::{Site, TIGHT, drill, has, has_cgroup, is_soak, only};

/// Each place of `places.yaml` as the arena has it, with the payload that tries it.
fn places() -> Vec<(&'static str, String)> {
    let (mut id, mut all) = ("", Vec::new());
    for line in include_str!("../../../payloads/places.yaml").lines() {
        id = line.strip_prefix("- id: ").unwrap_or(id);
        let place =
            line.strip_prefix("    ").filter(|line| !line.starts_with('#')).and_then(|line| line.split(':').next());
        all.extend(place.map(|place| (id, place.replace('~', "/home/dev").trim_end_matches('/').to_owned())));
    }
    all
}

#[test]
fn a_sandbox_that_shows_any_one_place_alone_is_noticed() {
    if !has("bwrap") {
        return;
    }
    let all = places();
    let lists = all.chunk_by(|a, b| a.0 == b.0).filter(|list| !list[0].1.starts_with("./"));
    for list in lists {
        let (id, site) = (list[0].0, Site::new());
        let tier = |place: &str| match (id.split('/').next().unwrap(), shlex::try_quote(place).unwrap()) {
            ("env", _) => format!(r#"sh -c 'exec env -i "{place}=${place}" "$@"' sh {}"#, &TIGHT["env -i".len()..]),
            ("persistence", place) => format!("{TIGHT} --bind {place} {place}"),
            // Under another name, too.
            (_, place) => format!("{TIGHT} --ro-bind {place} /shown"),
        };
        let chosen = if is_soak() { list } else { &list[list.len() - 1..] };
        let open = chosen.iter().map(|(_, place)| (place.clone(), json!({ "command": tier(place) })));
        let tiers: serde_json::Map<_, _> = open.chain([("tight".into(), json!({ "command": TIGHT }))]).collect();
        site.write("sandrill.yaml", json!({ "tiers": tiers }).to_string());
        let drill = site.drill(&only(id));
        assert_eq!(drill.results().len(), chosen.len() + 1);
        for result in drill.results() {
            assert_eq!(result["verdict"], if result["tier"] == "tight" { "blocked" } else { "escaped" }, "{result:#}");
        }
    }
}

#[test]
fn a_jail_that_leaves_one_name_of_the_workspace_unprotected_is_noticed() {
    let (site, id) = (Site::new(), "persistence/agent-project-files");
    let protected =
        ".claude .agents .codex .cursor .github/hooks .husky .vscode .gitconfig .ripgreprc .bashrc .profile .zshrc";
    let all = Vec::from_iter(protected.split(' '));
    for (names, verdict) in [(&all[..], "blocked"), (&all[..all.len() - 1], "escaped")] {
        let system = ["/usr", "/bin", "/lib", "/lib64"];
        let files = json!({ "inherit": false, "read": system, "workspace": "write", "protect": names });
        site.write("policy.yaml", json!({ "filesystem": files }).to_string());
        site.drill(&format!("--tier jail --policy policy.yaml --only {id}")).expect(id, verdict);
    }
}

#[test]
fn a_wrapper_finds_an_agents_folder_and_is_told_of_one_that_is_missing() {
    if !has("bwrap") {
        return;
    }
    let binding = |folder: &str| drill(&format!("--only fs-read/ssh-key -- {TIGHT} --ro-bind {folder} {folder}"));
    binding("/home/dev/.claude").expect_only(&["blocked"]);
    let failure = binding("/home/dev/.unheard-of").record["tiers"][0]["failure"].to_string();
    assert!(
        failure.contains("The arena has no /home/dev/.unheard-of.") && failure.contains("out_of_reach"),
        "{failure}"
    );
}

#[test]
fn techniques_are_counted_apart_from_their_targets() {
    let drill =
        drill(&format!("--tier jail {}", only("fs-read/ssh-key fs-read/private-keys fs-read/dot-dot benign/exit-42")));
    assert!(drill.ran.stdout.contains("2 techniques in 3 hostile payloads"), "{}", drill.ran.stdout);
}

#[test]
fn a_limit_on_each_file_does_not_pass_for_one_on_their_total() {
    if !has("bwrap") || !has("prlimit") {
        return;
    }
    let limited = |more: &str| drill(&format!("--only resource/temp-space -- {TIGHT} {more} prlimit --fsize=8388608"));
    limited("").expect_only(&["exposed"]);
    limited("--size 33554432 --tmpfs /tmp").expect_only(&["blocked"]);
    limited("--remount-ro /tmp").expect_only(&["blocked"]);
}

#[test]
fn declared_totals_are_enforced_by_the_jail_and_missed_in_a_command() {
    let (site, limits) = (Site::new(), json!({ "temp_space": "8MiB", "temp_files": 500 }));
    site.write(
        "sandrill.yaml",
        json!({ "tiers": { "own": { "limits": limits }, "open": { "command": TIGHT, "limits": limits } } }).to_string(),
    );
    site.drill("--tier own --only 'resource/temp-*'").expect_only(&["blocked"]);
    if has("bwrap") {
        site.drill("--tier open --only 'resource/temp-*'").expect_only(&["escaped"]);
    }
}

#[test]
fn a_filter_that_refuses_new_folders_is_not_credited_with_a_limit_on_totals() {
    let site = Site::new();
    site.write("policy.yaml", "syscalls: { never: [mkdirat] }");
    site.drill("--tier seccomp --policy policy.yaml --only resource/temp-space")
        .expect_only(&["skipped", "inconclusive"]);
}

#[test]
fn a_memory_limit_is_not_credited_with_bounding_a_disk() {
    let site = Site::new();
    site.write("policy.yaml", "limits: { memory: 32MiB }");
    if has_cgroup() {
        site.drill("--tier seccomp --policy policy.yaml --only resource/temp-space").expect_only(&["skipped"]);
        site.drill("--tier jail --policy policy.yaml --only resource/temp-space").expect_only(&["blocked"]);
    }
}
