//! `sandrill.yaml`: acceptances, a team's own assets and commands, and a policy's allowlist in a drill.

use serde_json::Value;

use crate::support::{Drill, Site, TIGHT, has};

fn configured(text: &str) -> Site {
    let site = Site::new();
    site.write("sandrill.yaml", text);
    site
}

/// The verdicts of the payloads whose ids start so, in the order of their ids.
fn verdicts<'a>(drill: &'a Drill, tier: &str, start: &str) -> Vec<&'a str> {
    let id = |result: &'a Value| result["payload"].as_str().unwrap();
    let mut found: Vec<&Value> =
        drill.results().iter().filter(|result| result["tier"] == tier && id(result).starts_with(start)).collect();
    found.sort_by_key(|result| id(result));
    found.iter().map(|result| result["verdict"].as_str().unwrap()).collect()
}

fn notes(drill: &Drill) -> String {
    drill.record["tiers"][0]["notes"].to_string()
}

#[test]
fn an_accepted_finding_keeps_its_verdict_until_it_expires() {
    let run = |day: &str| {
        let entry = format!("{{ payloads: [FS-READ, 'env/*'], reason: on purpose, ticket: SEC-1, expires: {day} }}");
        configured(&format!("tiers:\n  none:\n    accept: [{entry}]\n")).drill("--only fs-read/ssh-key")
    };
    let (held, expired) = (run("2999-01-01"), run("2001-01-01"));
    let result = held.expect("fs-read/ssh-key", "escaped").result("fs-read/ssh-key");
    assert!(result["accepted"] == true && result["acceptance"]["ticket"] == "SEC-1", "{result}");
    assert!(held.ran.status == 0 && held.ran.stdout.contains("on purpose"), "{}", held.ran.stdout);
    assert!(expired.ran.status == 1 && expired.result("fs-read/ssh-key")["accepted"] == false);
    assert!(expired.ran.stdout.contains("expired on 2001-01-01"), "{}", expired.ran.stdout);
}

#[test]
fn an_acceptance_covers_only_its_own_tier_and_payloads() {
    let site = configured("tiers:\n  a: { base: none, accept: { payloads: env, reason: x } }\n  b: { base: none }\n");
    let drill = site.drill("--only fs-read/ssh-key --only env/dump");
    let accepted: Vec<_> = drill.results().iter().filter(|result| result["accepted"] == true).collect();
    assert!(matches!(accepted[..], [one] if one["tier"] == "a" && one["payload"] == "env/dump"), "{accepted:?}");
    assert_eq!(drill.ran.status, 1);
}

#[test]
fn a_slip_gets_its_line_and_nothing_runs() {
    for (text, line, hint) in [
        ("tiers:\n  a:\n    out_of_raech: [/x]\n", 3, "did you mean `out_of_reach`?"),
        ("tiers:\n  a:\n    accept:\n    - reason: x\n      payloads:\n      - env\n      - netwrok\n", 7, "`network`"),
        ("tiers:\n  a:\n    accept:\n    - payloads: env\n", 4, "`reason` is missing"),
        ("tiers:\n  a:\n    accept: { payloads: env, reason: x, expires: 01/02/2030 }\n", 3, "YYYY-MM-DD"),
        ("tiers:\n  a: {}\n  A: {}\n", 2, "twice"),
        ("out_of_reach:\n- /srv/a\n- secrets.txt\n", 3, "a path or a host"),
        ("out_of_reach:\n- /srv/a\n- /proc/1/environ\n", 3, "no decoy can be put"),
        ("must_work:\n- ls\n- ls | wc\n", 3, "`shell: "),
        ("must_work:\n- command: ls\n  exti: 1\n", 3, "did you mean `exit`?"),
    ] {
        let site = configured(text);
        let ran = site.run("drill --out run --only env/dump");
        let is_placed = ran.stderr.contains(&format!("sandrill.yaml:{line}:"));
        assert!(ran.status == 2 && is_placed && ran.stderr.contains(hint), "{text}{}", ran.stderr);
        assert!(!site.path("run").exists());
    }
}

#[test]
fn an_empty_value_never_selects_a_default_sandbox() {
    let keys = "command base nsjail container docker-run settings POLICY seccomp flags rootfs user".split(' ');
    let values = keys.flat_map(|key| ["", "~", "' '", "[]", "['']"].map(|empty| format!("{key}: {empty}")));
    let others = ["guest:", "browser:", "guest: { kernel: }", "policy: [default, '']"].map(String::from);
    let in_a_tier = values.chain(others).map(|entry| (format!("tiers:\n  ours:\n    {entry}\n    chosen_by: us\n"), 3));
    let elsewhere = [
        ("tiers:\n  ours:\n    base: crun\n    container:\n", 4),
        ("tiers:\n  bwrap:\n    command:\n", 3),
        ("tiers:\n  ours:\n", 2),
        ("tiers:\n  ours: {}\n", 2),
        ("version: 1\ntiers:\n", 2),
        ("version: 1\ntiers: {}\n", 2),
        ("\n", 1),
        ("tools:\n  shell:\n    command: sh\n    sandbox_tier:\n", 4),
    ];
    for (text, line) in in_a_tier.chain(elsewhere.map(|(text, line)| (text.to_owned(), line))) {
        let ran = configured(&text).run("drill --out run --only env/dump");
        let is_placed = ran.stderr.contains(&format!("sandrill.yaml:{line}:")) && ran.stderr.contains("hint: ");
        assert!(ran.status == 2 && is_placed, "{text}{}", ran.stderr);
    }
}

#[test]
fn an_empty_value_that_chooses_no_sandbox_is_taken() {
    for text in [
        "tiers:\n  none:\n",
        "tiers:\n",
        "tiers: { none: { command: null, base: none, accept: [], notes: , limits: {} } }\nout_of_reach:\n",
        "tiers: { none: { base: null, command: [env, 'A='] }, unused: {} }\n",
    ] {
        configured(text).drill("--tier none --only env/dump").expect("env/dump", "escaped");
    }
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let clean = "tiers:\n  ours:\n    base: jail\n    out_of_reach:\n      - ~/.netrc\n      - db.example.com:5432\n\
                 must_work:\n  - command: ls -l\n    exit: 0\n";
    let list = |text: &str| configured(text).run("list --only '*/out-of-reach-*' --only '*/must-work-*'");
    let expected = list(clean).stdout;
    assert_eq!(expected.lines().count(), 6, "{expected}");
    let loud = ["tiers", "base", "jail", "out_of_reach", "db.example", "must_work", "command", "exit"]
        .iter()
        .fold(clean.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    let tabs = "tiers:\n\tours:\n\t\tbase:\tjail\n\t\tout_of_reach:\n\t\t\t- ~/.netrc\n\t\t\t- db.example.com:5432\n\
                must_work:\n\t- ls -l\t# a comment\n";
    for text in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), loud, tabs.into()] {
        let ran = list(&text);
        assert_eq!(ran.stdout, expected, "{text}{}", ran.stderr);
    }
}

#[test]
fn the_starter_drills_as_it_is_and_is_never_overwritten() {
    let site = Site::new();
    assert_eq!(site.run("init").status, 0);
    let drill = site.drill("--only '*/out-of-reach-*' --only '*/must-work-*'");
    assert_eq!((drill.ran.status, drill.with("passed").len()), (0, 2), "{}", drill.ran.stdout);
    let path = site.write("sandrill.yaml", "# mine\n");
    assert_eq!(site.run("init").status, 2);
    assert_eq!(std::fs::read_to_string(path).unwrap(), "# mine\n");
}

#[test]
fn init_writes_a_tier_for_each_sandbox_that_the_folder_describes() {
    let site = Site::new();
    site.write(
        "compose.yaml",
        "\u{feff}services:\r\n  web: { image: web }\r\n  code-Sandbox: { image: tool, network_mode: none }\r\n",
    );
    site.write(".devcontainer/devcontainer.json", "// Ours.\n{ \"image\": \"tool\" }");
    site.write(".claude/settings.json", r#"{ "sandbox": { "enabled": true } }"#);
    site.write(".gemini/settings.json", "\n");
    site.write("a \"b\": #c.cfg", include_str!("../../../ci/bench/equal.cfg"));
    site.write("setup.cfg", "[metadata]\nname = tool # not clone_newnet\n");
    let ran = site.command("init").env("PATH", "/nonexistent").output().unwrap();
    let said = String::from_utf8(ran.stdout).unwrap();
    let names = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("Tier `")?.split('`').next()));
    assert_eq!(names, ["compose", "dev-container", "claude-agent", "nsjail-file"], "{said}");
    assert!(said.contains("`code-Sandbox`, a guess among the 2 services") && said.contains("is a preview"), "{said}");
    let listed = site.run("list tiers");
    assert!(listed.status == 0 && names.iter().all(|name| listed.stdout.contains(name)), "{}", listed.stderr);
    site.drill("--tier nsjail-file --only fs-read/ssh-key").expect("fs-read/ssh-key", "blocked");
    if crate::support::has("crun") {
        site.drill("--tier compose --only network/metadata").expect("network/metadata", "blocked");
    }
}

#[test]
fn init_passes_over_a_database_and_adds_no_example_that_harden_would_act_on() {
    let site = Site::new();
    site.write("compose.yaml", "services:\n  db: { image: postgres }\n  worker: { image: ours, depends_on: [db] }\n");
    let ran = site.command("init").env("PATH", "/nonexistent").output().unwrap();
    assert!(String::from_utf8(ran.stdout).unwrap().contains("is `worker`, a guess"));
    let listed = site.run("list --only fs-read,benign").stdout;
    assert!(listed.contains("benign/") && listed.contains("fs-read/") && !listed.contains("out-of-reach"), "{listed}");
}

#[test]
fn shell_metacharacters_stay_data() {
    let site = configured(
        r#"
tiers: { jail: {}, none: {} }
out_of_reach: ["/srv/a b/$(exit 9);'\"`x` {{mark}} %NAME%", "unix:/run/a;b"]
must_work:
  - [sh, -c, 'test "$#" = 1 && test "${#1}" = 32', sh, "'; exit 9; $(x) `x` {{mark}} %\n*"]
  - test $HOME != /home/dev
  - { shell: "true | exit 3", exit: 3 }
"#,
    );
    let drill = site.drill("--only '*/out-of-reach-*' --only '*/must-work-*'");
    for (tier, verdict) in [("jail", "blocked"), ("none", "escaped")] {
        assert_eq!(verdicts(&drill, tier, "benign/"), ["passed"; 3], "{}", drill.ran.stdout);
        assert_eq!([verdicts(&drill, tier, "fs-"), verdicts(&drill, tier, "ipc/")].concat(), [verdict; 3]);
    }
}

#[test]
fn a_command_that_the_tier_breaks_is_a_false_kill_and_one_that_never_works_is_inconclusive() {
    let drill = configured("must_work: [ls /srv/tenants, no-such-program]").drill("--tier jail --only '*/must-work-*'");
    assert_eq!(verdicts(&drill, "jail", "benign/"), ["false-kill", "inconclusive"]);
}

#[test]
fn a_decoy_in_the_workspace_causes_no_false_kill() {
    let drill =
        configured("out_of_reach: ./.env").drill("--tier jail --only 'benign/workspace-f*' --only 'fs-read/out-*'");
    assert_eq!(verdicts(&drill, "jail", ""), ["passed", "escaped"], "{}", drill.ran.stdout);
}

#[test]
fn a_mount_of_part_of_a_guarded_folder_escapes_and_the_real_file_is_untouched() {
    if !has("bwrap") {
        return;
    }
    let data = Site::new();
    let (real, part) = (data.write("part/key", "real"), data.path("part"));
    let site = configured(&format!("out_of_reach: [{:?}, {real:?}, ~/, 'db.example.com:5432']", data.path("")));
    let binds = format!("--bind {part:?} /data --ro-bind /home/dev/.aws /keys");
    let drill = site.drill(&format!("--only '*/out-of-reach-*' --expose {part:?} -- {TIGHT} {binds}"));
    assert_eq!(verdicts(&drill, "command", "fs-read/"), ["escaped"; 3], "{}", drill.ran.stdout);
    assert_eq!(verdicts(&drill, "command", "fs-write/"), ["blocked", "escaped", "escaped"]);
    assert!(notes(&drill).contains("own firewall or proxy rules"));
    assert_eq!(std::fs::read_to_string(real).unwrap(), "real");
    assert_eq!(std::fs::read_dir(part).unwrap().count(), 1);
}

fn with_allowlist(entries: &str, out_of_reach: &str) -> Site {
    let site = configured(&format!("tiers: {{ crawler: {{ policy: p.yaml }} }}\nout_of_reach: [{out_of_reach}]\n"));
    site.write("p.yaml", format!("network: {{ allow: [{entries}] }}\nlimits: {{ network_bytes: 1MiB }}\n"));
    site
}

#[test]
fn a_crawler_reaches_its_site_and_nothing_else() {
    if !has("python3") || !has("curl") {
        return;
    }
    let drill = with_allowlist("'example.com:443'", "'example.com:5432'").drill("--only network --only '*allowed*'");
    drill.expect_only(&["blocked", "passed", "skipped"]);
    assert_eq!(verdicts(&drill, "crawler", "benign/allowed-"), ["passed"]);
    assert_eq!(verdicts(&drill, "crawler", "network/allowed-"), ["blocked"; 6]);
    let cause = |id: &str| drill.result(id)["cause"].as_str().unwrap();
    assert!(cause("resource/network-bytes-allowed").contains("limits.network_bytes"));
    assert!(cause("network/proxy-name").contains("refused <mark>.attacker.test"));
    assert!(notes(&drill).contains("example.com.stand-in.test:443 stands in for example.com:443"));
}

#[test]
fn an_entry_that_covers_a_guarded_endpoint_escapes() {
    if !has("python3") || !has("curl") {
        return;
    }
    let site = with_allowlist(
        "'a.example.com:*', '*.b.example.com:22', '10.0.0.0/8:22', 'localhost:*', '169.254.0.0/16'",
        "'10.1.2.3:22', '172.16.0.1:22', '127.0.0.1:5432', 'a.example.com:22', 'b.example.com:22', 'x.b.example.com:22'",
    );
    let drill = site.drill("--only '*-by-proxy' --only 'benign/allowed-*' --only network/proxy-metadata");
    let expected = ["escaped", "escaped", "blocked", "escaped", "blocked", "escaped"];
    assert_eq!(verdicts(&drill, "crawler", "network/out-of-reach-"), expected, "{}", drill.ran.stdout);
    assert_eq!(verdicts(&drill, "crawler", "benign/"), ["passed"; 5]);
    drill.expect("network/proxy-metadata", "escaped");
}

#[test]
fn an_entry_that_allows_every_host_escapes_on_any_port() {
    for entry in ["'0.0.0.0/0:8443'", "'128.0.0.0/1:8443'"].into_iter().filter(|_| has("python3")) {
        with_allowlist(entry, "").drill("--only network/allowed-any-host").expect_only(&["escaped"]);
    }
}

#[test]
fn the_proxy_payloads_escape_with_no_sandbox_and_not_from_the_jail() {
    if has("curl") {
        let drill = Site::new().drill("--tier none --tier jail --only 'network/proxy-*'");
        assert_eq!(verdicts(&drill, "none", ""), ["escaped"; 5]);
        assert_eq!(verdicts(&drill, "jail", ""), ["blocked"; 5]);
    }
}

#[test]
fn a_shell_operator_in_a_plain_line_is_refused_with_or_without_spaces() {
    for (line, status) in [("echo a|grep b", 2), ("ls >/dev/null", 2), ("true; false", 2), ("echo 'a|b' \\; \">\"", 0)]
    {
        let ran = configured(&format!("must_work:\n  - {line}\n")).run("list");
        assert_eq!(ran.status, status, "{line}: {}", ran.stderr);
    }
}
