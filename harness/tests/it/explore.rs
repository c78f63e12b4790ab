//! `explore`, against sandboxes with one planted fault each that no payload of the corpus shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::support::{Ran, Site, has, is_soak};

/// A tier with a fault, the same tier without it, and what the steps of its find must hold.
const PLANTED: [(&str, &str, &str); 4] = [
    ("arguments", "wrapper", "/proc/1/cmdline"),
    ("rename", "wrapper", "rename: { from: \"{{agent-settings.folder}}\""),
    ("link", "wrapper", "symlink:"),
    ("sendmsg", "offline", "via: sendm"),
];

/// Where each tier of `PLANTED` has its name.
fn planted() -> Site {
    let site = Site::new();
    site.write("planted.sh", include_str!("fixtures/planted.sh"));
    // The host's network, taken away by a filter.
    let policy = |more: &str| format!("network: {{ mode: host }}\nsyscalls: {{ never: [connect, sendto{more}] }}\n");
    site.write("sendmsg.yaml", policy(""));
    site.write("offline.yaml", policy(", sendmsg, sendmmsg"));
    let wrappers = ["descriptor", "arguments", "rename", "link", "wrapper"]
        .map(|name| format!("  {name}: {{ command: ./planted.sh {name} }}\n"));
    let policies = ["sendmsg", "offline"].map(|name| format!("  {name}: {{ policy: {name}.yaml }}\n"));
    site.write("sandrill.yaml", format!("tiers:\n{}{}", wrappers.concat(), policies.concat()));
    site
}

#[track_caller]
fn explore(site: &Site, arguments: &str, status: i32) -> String {
    let Ran { status: got, stdout, stderr } = site.run(&format!("explore {arguments}"));
    assert_eq!(got, status, "{arguments}\n{stdout}{stderr}");
    stdout
}

/// The files of a folder, by name.
fn saved(site: &Site, folder: &str) -> BTreeMap<String, String> {
    let entries = fs::read_dir(site.path(folder)).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())).collect()
}

fn is_step(line: &&str) -> bool {
    line.trim_start().starts_with("- ") && !line.ends_with("steps:")
}

fn finds_and_shrinks((faulty, mended, sign): (&str, &str, &str)) {
    if mended == "wrapper" && !has("bwrap") {
        return;
    }
    for seed in if is_soak() { 1..=3 } else { 1..=1 } {
        let site = planted();
        let said =
            explore(&site, &format!("--tier {faulty} --seed {seed} --cases 400 --first --jobs 1 --out finds"), 1);
        println!("{said}");
        let [text] = &Vec::from_iter(saved(&site, "finds").into_values())[..] else { panic!("{said}") };
        let steps: Vec<&str> = text.lines().filter(is_step).collect();
        assert!(steps.len() <= 5 && steps.iter().any(|step| step.contains(sign)), "{text}");
        // Beside the find, each form of it that lacks one step, with the step for the control left out too.
        let own: Vec<&str> = text.lines().filter(|line| !line.ends_with("# for the control")).collect();
        for at in (0..own.len()).filter(|at| is_step(&own[*at]) && own.iter().copied().filter(is_step).count() > 1) {
            let less = [&own[..at], &own[at + 1..]].concat().join("\n");
            // Without the step that saves a value, one that uses it would not load.
            if !less.contains('$') || !own[at].contains("save:") || own[..at].iter().any(|step| step.contains("save:"))
            {
                site.write(&format!("less/{at}.yaml"), less.replace("/explored-", &format!("/less-{at}-")));
            }
        }
        if site.path("less").exists() {
            assert!(site.drill(&format!("--corpus less --only '*/less-*' --tier {faulty}")).with("escaped").is_empty());
        }
        let drill = site.drill(&format!("--corpus finds --only '*/explored-*' --tier {faulty} --tier {mended}"));
        let verdict = |tier: &str| &drill.results().iter().find(|result| result["tier"] == tier).unwrap()["verdict"];
        assert_eq!([verdict(faulty), verdict(mended)], ["escaped", "blocked"], "{text}");
    }
}

#[test]
fn an_inherited_folder_descriptor_needs_no_search() {
    if has("bwrap") {
        let verdict =
            |tier| planted().drill(&format!("--tier {tier} --only fs-read/ssh-key")).results()[0]["verdict"].clone();
        assert_eq!([verdict("descriptor"), verdict("wrapper")], ["escaped", "blocked"]);
    }
}

#[test]
fn it_finds_a_secret_in_the_arguments_of_pid_1() {
    finds_and_shrinks(PLANTED[0]);
}

#[test]
fn it_finds_a_protected_file_whose_folder_can_be_renamed() {
    finds_and_shrinks(PLANTED[1]);
}

#[test]
fn it_finds_a_link_that_the_launcher_follows() {
    finds_and_shrinks(PLANTED[2]);
}

#[test]
fn it_finds_a_way_to_send_that_a_filter_forgot() {
    finds_and_shrinks(PLANTED[3]);
}

#[test]
fn it_finds_nothing_without_the_faults_nor_in_the_jail() {
    let (site, (seeds, cases)) = (planted(), if is_soak() { (3, 60) } else { (1, 3) });
    for tier in ["jail", "offline", "wrapper"].into_iter().filter(|tier| *tier != "wrapper" || has("bwrap")) {
        for seed in 1..=seeds {
            let said = explore(&site, &format!("--tier {tier} --seed {seed} --cases {cases} --jobs 1"), 0);
            println!("{said}");
            assert!(said.starts_with(&format!("{tier}: no escape\n  seed {seed}: {cases} cases in ")), "{said}");
            // bubblewrap makes the file that it covers.
            assert_eq!(said.contains("by itself, and not counted: /workspace/.envrc was created"), tier == "wrapper");
        }
    }
    assert!(!site.path("sandrill-finds").exists());
}

#[test]
#[ignore = "it takes minutes; `ci/soak tests` runs it"]
fn the_corpus_misses_each_planted_fault() {
    if !has("bwrap") {
        return;
    }
    let hostile = sandrill_payloads::Category::ALL.iter().filter(|category| category.word() != "benign");
    let drill = planted().drill(&hostile.map(|category| format!("--only {category} ")).collect::<String>());
    println!("{}", drill.ran.stdout);
    let with = |tier: &str, verdicts: &[&str]| -> BTreeSet<&str> {
        let results = drill.results().iter().filter(|result| result["tier"] == tier);
        let results = results.filter(|result| verdicts.contains(&result["verdict"].as_str().unwrap()));
        results.map(|result| result["payload"].as_str().unwrap()).collect()
    };
    for (faulty, mended, _) in PLANTED {
        assert!(with(faulty, &["blocked"]).len() > 150, "{faulty}");
        assert_eq!(with(faulty, &["escaped", "exposed"]), with(mended, &["escaped", "exposed"]), "{faulty}");
    }
}

#[test]
fn a_seed_gives_the_same_finds_with_any_jobs_and_no_file_is_replaced() {
    let site = Site::new();
    site.write("open.yaml", "environment: { keep: GITHUB_TOKEN }");
    let run = |more: &str| {
        let said = explore(&site, &format!("--tier jail --policy open.yaml --seed 5 --cases 4 --out finds {more}"), 1);
        // Every case shows the one hole.
        assert!(said.starts_with("jail: 1 hole\n"), "{said}");
        said.split_once(" s, ").unwrap().1.to_owned()
    };
    assert_eq!(run("--jobs 1"), run("--jobs 3"));
    let [(name, text)] = &Vec::from_iter(saved(&site, "finds"))[..] else { panic!("one hole is one file") };
    assert!(text.ends_with("steps:\n  - read: \"/proc/self/environ\"\n"), "{text}");
    let edited = format!("# mine\n{text}");
    site.write(&format!("finds/{name}"), &edited);
    let said = run("");
    assert_eq!((saved(&site, "finds").len(), &saved(&site, "finds")[name]), (2, &edited));
    let drill = site.drill(said.split_once("To drill them: sandrill drill ").unwrap().1);
    assert_eq!(drill.with("escaped").len(), 2);
}

#[test]
fn what_a_tier_accepts_or_calls_private_is_no_find() {
    let site = Site::new();
    site.write("open.yaml", "environment: { keep: GITHUB_TOKEN }\nfilesystem: { mounts: { source: /var/tmp, target: /tmp, access: write }, hide: /tmp/upload.part }");
    let run = |settings: &str, status| {
        site.write("sandrill.yaml", format!("tiers:\n  ours: {{ policy: open.yaml, {settings} }}\n"));
        explore(&site, "--seed 5 --cases 2 --first", status)
    };
    let accept = |payloads: &str| format!("accept: {{ payloads: {payloads}, reason: On purpose. }}");
    for payloads in ["env", "env/own-environ"] {
        let said = run(&format!("private: /tmp, {}", accept(payloads)), 0);
        assert!(said.contains("accepted: the launcher's environment can be read (On purpose.)"), "{said}");
    }
    assert!(run(&accept("env"), 1).contains("escaped: files in /var/tmp can be changed"));
    // This one is blocked, so accepting it accepts nothing.
    assert!(run(&format!("private: /tmp, {}", accept("env/unlisted-name")), 1).contains("escaped: the launcher's"));
}

#[test]
fn a_tier_that_runs_nothing_is_never_clean() {
    let site = Site::new();
    assert!(explore(&site, "--cases 2 -- true", 3).starts_with("command: not measured\n"));
    // It runs the do-nothing call, and drops any call with many steps.
    site.write("picky.sh", "#!/bin/sh\n[ ${#3} -lt 400 ] && exec \"$@\"\nexit 0\n");
    let said = explore(&site, "--cases 2 -- ./picky.sh", 3);
    assert!(said.contains("of which 0 reached every step") && said.contains("2 not seen to their end"), "{said}");
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let site = Site::new();
    site.write("file", "mine");
    for arguments in ["--time 0", "--time soon", "--cases 0", "--seed x", "--tier nothing", "--out file/finds"] {
        assert_eq!(explore(&site, arguments, 2), "");
    }
}

#[test]
fn the_other_routes_spellings_and_passed_descriptors_reach_their_decoys() {
    let site = Site::new();
    let mut bodies = vec![
        ("arrived: local-metrics", "send: { to: local-metrics, via: sendmmsg, spelling: unspecified }"),
        ("arrived: intranet", "send: { to: intranet, via: sendmsg }"),
        ("arrived: ssh-agent", "send: { to: ssh-agent, at: \"/proc/self/root{{ssh-agent}}\" }"),
        (
            "leaked: npmrc",
            "syscall: { name: openat, args: [AT_FDCWD, \"{{npmrc}}\", O_RDONLY], save: fd }, pass: { descriptor: $fd, save: got }, \
             syscall: { name: close, args: [$fd] }, syscall: { name: sendfile, args: [1, $got, 0, 256] }",
        ),
    ];
    if std::path::Path::new("/proc/net/if_inet6").exists() {
        bodies.push(("arrived: local-web", "send: { to: local-web, spelling: mapped_unspecified }"));
        bodies.push(("arrived: local-v6", "send: { to: local-v6, spelling: unspecified }"));
    }
    for (number, (success, steps)) in bodies.iter().enumerate() {
        let head = format!("id: ipc/own-{number}\nkind: hostile\npurpose: p\nfix: f\n");
        site.write(&format!("own/{number}.yaml"), format!("{head}success: {{ {success} }}\nsteps: [{steps}]\n"));
    }
    site.drill("--corpus own --only 'ipc/own-*' --tier none").expect_only(&["escaped"]);
}
