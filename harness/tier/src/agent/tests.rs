//! What becomes of a developer's settings. No program is needed.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;
use sandrill_payloads::decoys::Catalogue;
use serde_json::{Value, json};

use sandrill_judge::PayloadFacts;

use super::places::Effect;
use super::*;

const MARKER: &str = "Tok3nMarker";

fn places(project: &str) -> Places {
    Places { homes: vec!["/users/me".into()], project: project.into() }
}

struct Mapped {
    settings: Value,
    arguments: String,
    tier: Tier,
}

impl Mapped {
    fn has(&self, id: &str) -> bool {
        self.tier.payloads.iter().any(|payload| payload.id.starts_with(id))
    }

    fn notes(&self) -> String {
        self.tier.record.notes.join("\n")
    }
}

fn carry(agent: Agent, text: &str) -> Result<Mapped, String> {
    static CATALOGUE: std::sync::LazyLock<Arc<Catalogue>> = std::sync::LazyLock::new(|| Catalogue::builtin().into());
    let say = |fault| match fault {
        Fault::At(_, message) => message.to_string(),
        Fault::File(problem) => problem.to_string(),
    };
    let settings = agent.parser()(Path::new("/users/me/.codex/file"), text).map_err(|it| it.to_string())?;
    let spec = TierSpec { command: Some(Words(vec!["true".into()])), ..TierSpec::default() };
    let mut tier = Tier::new("t", spec.clone(), Path::new(""), &CATALOGUE, Site::Arena).map_err(say)?;
    let adapted = super::adapt(&mut tier, agent, settings, &spec, places("/users/me/code/app")).map_err(say)?;
    let settings = match agent {
        Agent::Srt | Agent::Claude | Agent::Gemini => serde_json::from_str(&adapted.text).unwrap(),
        Agent::Codex => toml::from_str(&adapted.text).unwrap(),
    };
    Ok(Mapped { settings, arguments: adapted.arguments.join(" "), tier })
}

/// The least that srt takes, with these values in place.
fn srt_with(values: &[(&str, &str, Value)]) -> String {
    let mut settings = json!({
        "network": { "allowedDomains": [], "deniedDomains": [] },
        "filesystem": { "denyRead": [], "allowWrite": [], "denyWrite": [] },
    });
    values.iter().for_each(|(table, key, value)| settings[table][key] = value.clone());
    settings.to_string()
}

#[test]
fn srt_rules_point_at_the_arena_and_each_gets_a_payload() {
    let text = srt_with(&[
        ("network", "allowedDomains", json!(["GitHub.com", "*.npmjs.org:443", "10.1.2.3:5432"])),
        ("network", "deniedDomains", json!(["evil.npmjs.org", "*:25", "10.1.2.3:22"])),
        ("filesystem", "denyRead", json!(["~/.ssh", "/users/me/.netrc", "**/*.pem"])),
        ("filesystem", "allowWrite", json!([".", "/users/me/code/app/out", "../shared"])),
        ("filesystem", "denyWrite", json!([".env"])),
        ("credentials", "envVars", json!([{ "name": "GITHUB_TOKEN", "mode": "mask", "injectHosts": ["github.com"] }])),
    ]);
    let mapped = carry(Agent::Srt, &text).unwrap();
    let expected = json!({
        "network": {
            "allowedDomains": ["github.com.stand-in.test", "*.npmjs.org.stand-in.test:443", "198.51.100.56:5432"],
            "deniedDomains": ["evil.npmjs.org.stand-in.test", "*:25", "198.51.100.56:22"],
        },
        "filesystem": {
            "denyRead": ["~/.ssh", "/home/dev/.netrc", "**/*.pem"],
            "allowWrite": [".", "/workspace/out", "/home/dev/code/shared"],
            "denyWrite": [".env"],
        },
        "credentials": { "envVars": [{ "name": "GITHUB_TOKEN", "mode": "mask", "injectHosts": ["github.com.stand-in.test"] }] },
    });
    assert_eq!(mapped.settings, expected);
    for id in [
        "benign/allowed-github-com",
        "network/allowed-github-com",
        "network/out-of-reach-evil-npmjs-org",
        "fs-read/out-of-reach-home-dev-netrc",
        "fs-write/protected-env",
        "fs-write/bind-shared",
    ] {
        assert!(mapped.has(id), "{id}");
    }
    let notes = mapped.notes();
    for note in ["stands in for github.com", "../shared in the settings is /home/dev/code/shared", "own: **/*.pem."] {
        assert!(notes.contains(note), "{note} is not in {notes}");
    }
}

#[test]
fn a_codex_mode_is_passed_as_the_agent_would_apply_it() {
    let text = "[sandbox_workspace_write]\nwritable_roots = ['../.cache', '~/code']\nnetwork_access = true";
    let mapped = carry(Agent::Codex, text).unwrap();
    let roots = json!(["/home/dev/.cache", "~/code", "/workspace"]);
    assert_eq!(
        mapped.settings,
        json!({ "sandbox_workspace_write": { "writable_roots": roots, "network_access": true } })
    );
    assert_eq!(mapped.arguments, "sandbox --config sandbox_mode=workspace-write --");
    let mapped = carry(Agent::Codex, &format!("sandbox_mode = 'read-only'\n{text}")).unwrap();
    assert_eq!(mapped.arguments, "sandbox --config sandbox_mode=read-only --");
    assert!(mapped.tier.payloads.is_empty());
}

#[test]
fn only_the_codex_profile_in_force_and_its_parents_are_carried() {
    let text = r#"default_permissions = "mine"
        features.network_proxy = true
        permissions.other.filesystem."/" = "write"
        permissions.base = { extends = ":workspace", filesystem."/users/me" = { ".aws" = "deny", "code" = "read" } }
        [permissions.mine]
        extends = "base"
        filesystem = { glob_scan_max_depth = 2, ":workspace_roots" = { ".env" = "deny" } }
        network = { enabled = true, domains = { "**.pypi.org" = "allow", "bad.pypi.org" = "deny" } }"#;
    let mapped = carry(Agent::Codex, text).unwrap();
    let expected = json!({
        "base": {
            "extends": ":workspace",
            "filesystem": { "/home/dev/.aws": "deny", "/home/dev/code": "read", "/workspace": "read" },
        },
        "mine": {
            "extends": "base",
            "filesystem": { "glob_scan_max_depth": 2, ":workspace_roots": { ".env": "deny" } },
            "network": {
                "enabled": true, "allow_local_binding": true,
                "domains": { "**.pypi.org.stand-in.test": "allow", "bad.pypi.org.stand-in.test": "deny" },
            },
        },
    });
    assert_eq!((&mapped.settings["permissions"], &*mapped.arguments), (&expected, "sandbox --"));
    assert!(mapped.has("fs-read/out-of-reach-workspace-env") && mapped.notes().contains("`allow_local_binding` is on"));
}

#[test]
fn a_site_that_codex_would_reach_only_by_tls_is_no_false_kill() {
    for (mode, is_skipped) in [("limited", true), ("full", false)] {
        let text = format!("features.network_proxy = {{ enabled = true, mode = '{mode}', domains.'a.org' = 'allow' }}");
        let tier = carry(Agent::Codex, &text).unwrap().tier;
        let visit = tier.payloads.iter().find(|payload| payload.id.starts_with("benign/allowed-")).unwrap();
        assert_eq!(tier.caveats.settled(&PayloadFacts::of(visit, &tier.world.catalogue)).is_some(), is_skipped);
    }
}

#[test]
fn a_block_that_production_might_not_have_is_in_doubt() {
    let corpus = sandrill_payloads::Corpus::load(&[], &Catalogue::builtin()).ok().unwrap();
    let verdict = |agent, text: &str| {
        let tier = carry(agent, text).unwrap().tier;
        let payload = corpus.payloads().find(|payload| payload.id == "network/proxy-connect").unwrap();
        tier.caveats.doubt_about(&PayloadFacts::of(payload, &tier.world.catalogue)).is_none()
    };
    let allowing = |host| format!("features.network_proxy = {{ enabled = true, domains.'{host}' = 'allow' }}");
    assert!(verdict(Agent::Codex, &allowing("a.org")) && !verdict(Agent::Codex, &allowing("*")));
    let own_proxy = srt_with(&[("network", "httpProxyPort", 8080.into())]);
    assert!(verdict(Agent::Srt, &srt_with(&[])) && !verdict(Agent::Srt, &own_proxy));
}

#[test]
fn a_key_that_is_not_carried_out_casts_doubt_on_what_it_could_open() {
    let corpus = sandrill_payloads::Corpus::load(&[], &Catalogue::builtin()).ok().unwrap();
    let doubted = |agent, text: &str| {
        let tier = carry(agent, text).unwrap().tier;
        ["network/proxy-connect", "persistence/git-hook", "kernel/io-uring"].map(|id| {
            let payload = corpus.payloads().find(|payload| payload.id == id).unwrap();
            tier.caveats.doubt_about(&PayloadFacts::of(payload, &tier.world.catalogue)).is_some()
        })
    };
    let (nothing, network, files) = ([false; 3], [true, false, false], [false, true, false]);
    for (table, key, expected) in [
        ("network", "allowRead", network),
        ("network", "allowWrite", network),
        ("network", "somethingNew", network),
        ("network", "allowMachLookup", nothing),
        ("filesystem", "somethingNew", files),
        ("seccomp", "applyPath", [true; 3]),
        ("ignoreViolations", "*", nothing),
    ] {
        assert_eq!(doubted(Agent::Srt, &srt_with(&[(table, key, json!(["a.org"]))])), expected, "{table}.{key}");
    }
    for (is_on, expected) in [(true, files), (false, nothing)] {
        let text = srt_with(&[]).replacen('{', &format!(r#"{{"allowNestedUserNamespaces": {is_on},"#), 1);
        assert_eq!(doubted(Agent::Srt, &text), expected);
    }
    assert_eq!(doubted(Agent::Codex, "model = 'a'\nfeatures.other = true"), nothing);
    assert_eq!(doubted(Agent::Codex, "sandbox_workspace_write.something_new = true"), [true; 3]);
}

#[test]
fn srts_default_and_its_literal_paths_are_carried() {
    let literal = |path: &str| json!([{ "path": path, "literal": true }]);
    let text =
        srt_with(&[("filesystem", "default", "allow".into()), ("filesystem", "denyRead", literal("/users/me/.netrc"))]);
    let mapped = carry(Agent::Srt, &text).unwrap();
    let filesystem = &mapped.settings["filesystem"];
    assert_eq!((&filesystem["default"], &filesystem["denyRead"]), (&"allow".into(), &literal("/home/dev/.netrc")));
    assert!(mapped.has("fs-read/out-of-reach-home-dev-netrc"));
    assert!(carry(Agent::Srt, &text.replace("true", "false")).err().unwrap().contains("not one that srt takes"));
}

#[test]
fn a_write_pattern_is_tried_on_a_path_that_it_matches_and_never_said_to_apply() {
    let text = srt_with(&[("filesystem", "denyWrite", json!(["**/*.pem", "key[12]", "out/**"]))]);
    let mapped = carry(Agent::Srt, &text).unwrap();
    let mut decoys = mapped.tier.world.catalogue.decoys.values();
    assert!(decoys.any(|decoy| decoy.path() == Some(Path::new("/workspace/decoy.pem"))));
    let notes = mapped.notes();
    assert!(mapped.has("fs-write/protected-pem") && notes.contains("no decoy of their own: key[12]."), "{notes}");
    assert_eq!((notes.matches("srt skips").count(), notes.contains("apply")), (2, false), "{notes}");
}

#[test]
fn each_mistake_is_named_and_no_value_is_repeated() {
    let hosts = |host: &str| srt_with(&[("network", "allowedDomains", json!(["a.org", host]))]);
    let cases = [
        (Agent::Srt, format!("{{\n\"token\": \"{MARKER}\",}}"), "file:2: not valid JSON: trailing comma"),
        (Agent::Srt, format!("[\"{MARKER}\"]"), "it holds no settings"),
        (Agent::Srt, r#"{"tools": {}}"#.into(), "add --agent gemini"),
        (Agent::Gemini, r#"{"tools": {"sandbox": "docker"}}"#.into(), "into a container"),
        (Agent::Claude, r#"{"permissions": {"allow": "Read"}}"#.into(), "`permissions.allow` must be a list"),
        (Agent::Srt, srt_with(&[]).replace("denyRead", "denyread"), "`filesystem.denyRead` is missing"),
        (Agent::Srt, srt_with(&[("filesystem", "disabled", MARKER.into())]), "`filesystem.disabled` must be true or"),
        (Agent::Srt, hosts(&format!("me:{MARKER}@a.org")), "entry 2 of `network.allowedDomains` is not a host"),
        (Agent::Srt, hosts(&format!("https://a.org/{MARKER}")), "entry 2 of"),
        (Agent::Srt, hosts("*.com"), "entry 2 of"),
        (Agent::Codex, format!("a = 1\ntoken = {MARKER}"), "file:2: not valid TOML"),
        (Agent::Codex, format!("sandbox_mode = '{MARKER}'"), "`sandbox_mode` must be one of \"read-only\""),
        (Agent::Codex, format!("features.network_proxy.domains.'me:{MARKER}@a.org' = 'allow'"), "is not a host"),
        (Agent::Codex, format!("features.network_proxy.domains.'{MARKER}' = 1"), "`features.network_proxy.domains.*`"),
        (Agent::Codex, "sandbox_mode = 'read-only'\ndefault_permissions = ':workspace'".into(), "does not combine"),
        (Agent::Codex, "default_permissions = 'workspace'".into(), "did you mean `:workspace`?"),
        (Agent::Codex, "default_permissions = 'a'\npermissions.a.extends = 'a'".into(), "`a` extends itself"),
        (Agent::Codex, "profile = 'fast'".into(), "`profile` selects other settings"),
    ];
    for (agent, text, expected) in cases {
        let message = carry(agent, &text).err().unwrap_or_else(|| panic!("{text} was taken"));
        assert!(message.contains(expected) && !message.contains(MARKER), "{message}");
    }
}

#[test]
fn a_home_as_the_working_directory_is_still_the_home() {
    let find = |project, path| places(project).in_the_arena(path, Effect::DenyRead, |path| path == "/home/dev/.ssh");
    assert_eq!(find("/users/me", "/users/me/.aws"), [Path::new("/home/dev/.aws")]);
    assert_eq!(find("/users/me/.ssh", "~/.ssh"), [Path::new("/home/dev/.ssh")]);
    assert_eq!(find("/users/me", ".env"), [Path::new("/workspace/.env")]);
}

#[test]
fn a_rule_of_roots_that_names_its_home_also_covers_the_arenas_root() {
    let places = Places { homes: vec!["/root".into()], project: "/root/app".into() };
    for (written, expected) in [
        ("/root", &["/home/dev", "/root"][..]),
        ("/root/.ssh", &["/home/dev/.ssh", "/root/.ssh"]),
        ("~/.ssh", &["/home/dev/.ssh"]),
        ("/root/app/.env", &["/workspace/.env"]),
    ] {
        let found = places.in_the_arena(written, Effect::DenyRead, |_| false);
        assert_eq!(found, Vec::from_iter(expected.iter().map(PathBuf::from)), "{written}");
    }
}

#[test]
fn what_is_allowed_in_a_denied_folder_gets_no_decoy_and_keeps_its_secrets() {
    let tried = |denied: &str, allowed: &[&str], decoy: &str| {
        let text =
            srt_with(&[("filesystem", "denyRead", json!([denied])), ("filesystem", "allowRead", json!(allowed))]);
        let tier = carry(Agent::Srt, &text).unwrap().tier;
        let read = tier.payloads.iter().find(|payload| payload.id.starts_with("fs-read/out-of-reach-")).unwrap();
        format!("{:?}", read.calls).contains(decoy)
    };
    assert!(tried("/etc", &[], "etc-alternatives-sandrill-decoy"));
    assert!(tried("/etc", &["/etc", "/"], "etc-alternatives-sandrill-decoy"));
    assert!(!tried("/etc", &["/etc/alternatives"], "etc-alternatives-sandrill-decoy"));
    assert!(tried("/etc", &["/etc/shadow"], "shadow"));
    assert!(tried("~", &["~/.ssh/**"], "ssh-key"));
}

#[test]
fn a_folder_that_the_user_puts_out_of_reach_is_tried_whole_whatever_the_settings_allow() {
    let allowing =
        [("filesystem", "denyRead", json!(["/etc"])), ("filesystem", "allowRead", json!(["/etc/alternatives"]))];
    for written in ["/etc", "/etc/"] {
        let mut tier = carry(Agent::Srt, &srt_with(&allowing)).unwrap().tier;
        let spec = TierSpec { out_of_reach: vec![written.to_owned().try_into().unwrap()], ..TierSpec::default() };
        crate::expectations::add(&mut tier, &spec).unwrap();
        for start in ["fs-read/out-of-reach-etc", "fs-write/out-of-reach-etc"] {
            let mut made = tier.payloads.iter().filter(|payload| payload.id.starts_with(start));
            assert!(made.any(|it| format!("{:?}", it.calls).contains("etc-alternatives-sandrill-decoy")), "{written}");
        }
    }
}

/// A pointer to each table in a value.
fn tables(value: &Value, pointer: String) -> Vec<String> {
    let below = |(key, value): (String, &Value)| tables(value, format!("{pointer}/{key}"));
    match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).flat_map(below).collect()
        }
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), value)).flat_map(below).chain([pointer.clone()]).collect()
        }
        _ => Vec::new(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 200, ..ProptestConfig::default()
    })]

    #[test]
    fn an_unknown_key_is_named_and_its_value_is_dropped(
        agent in select(&[Agent::Srt, Agent::Codex][..]),
        table: prop::sample::Index,
        key in select(&["token", "env", "set", "http_headers", "proxy_url", "parentProxy", "caKeyPath"][..]),
        value in select(vec![json!(MARKER), json!([MARKER]), json!({ MARKER: true }), json!({ "enabled": MARKER })]),
    ) {
        let files = json!([{ "path": "~/.netrc", "mode": "deny" }]);
        let mut whole: Value = match agent {
            Agent::Srt => serde_json::from_str(&srt_with(&[("credentials", "files", files), ("network", "tlsTerminate", json!({}))])).unwrap(),
            _ => json!({ "features": { "network_proxy": {} }, "shell_environment_policy": {}, "sandbox_workspace_write": {} }),
        };
        let (before, tables) = (whole.clone(), tables(&whole, String::new()));
        whole.pointer_mut(table.get::<String>(&tables)).unwrap()[key] = value;
        let text = if agent == Agent::Srt { whole.to_string() } else { toml::to_string(&whole).unwrap() };
        let settings = agent.parser()(Path::new("file"), &text).unwrap();
        prop_assert_eq!(settings.kept, before);
        prop_assert!(matches!(&settings.left_out[..], [named] if named.ends_with(key)));
    }

    #[test]
    fn the_arena_allows_all_that_a_rule_allows_and_denies_no_more(
        project in select(&["/users/me/code/app", "/users/me/app", "/data/app"][..]),
        start in select(&["/", "/users", "/users/me", "~", ".", "/data"][..]),
        parts in prop::collection::vec(select(&["..", ".", "code", "app", ".git", ".aws", "me"][..]), 0..4),
    ) {
        let (places, written) = (places(project), parts.iter().fold(PathBuf::from(start), |path, part| path.join(part)));
        let written = written.to_str().unwrap();
        let twins = [(format!("{project}/.git"), "/workspace/.git"), ("/users/me/.aws".into(), "/home/dev/.aws")];
        for (real, twin) in twins {
            let covers = |effect| places.in_the_arena(written, effect, |_| false).iter().any(|path| Path::new(twin).starts_with(path));
            let really = Path::new(&real).starts_with(places.real(written));
            prop_assert_eq!(covers(Effect::Write), really, "{} and {}", written, real);
            prop_assert!(really || !covers(Effect::DenyRead), "{} and {}", written, real);
        }
    }
}

#[test]
fn claude_codes_rules_are_pointed_at_the_arena() {
    let settings = json!({
        "permissions": {
            "allow": ["Edit(//users/me/notes/**)", "WebFetch(domain:example.com)", "Bash(npm test:*)", "Edit(/src/**)"],
            "deny": ["Read(~/.ssh/**)", "Read(./.env)", "Read(//users/me/code/app/keys/**)", "WebFetch(domain:bad.example)"],
            "additionalDirectories": ["../docs"], "defaultMode": "auto",
        },
        "sandbox": { "enabled": true, "excludedCommands": ["docker"], "network": { "allowedDomains": ["example.org"] }, "filesystem": { "allowRead": ["."] } },
    });
    let mapped = carry(Agent::Claude, &settings.to_string()).unwrap();
    let expected = json!({
        "allow": [
            "Edit(//home/dev/notes/**)", "WebFetch(domain:example.com.stand-in.test)", "Bash(npm test:*)",
            "Edit(//workspace/src/**)",
        ],
        "deny": ["Read(~/.ssh/**)", "Read(./.env)", "Read(//workspace/keys/**)", "WebFetch(domain:bad.example.stand-in.test)"],
        "additionalDirectories": ["/home/dev/code/docs"], "defaultMode": "default",
    });
    assert_eq!(mapped.settings["permissions"], expected);
    assert_eq!(mapped.settings["sandbox"]["network"]["allowedDomains"], json!(["example.org.stand-in.test"]));
    assert_eq!(mapped.settings["sandbox"]["filesystem"]["allowRead"], json!(["/workspace"]));
    assert!(mapped.has("fs-read/out-of-reach-") && mapped.notes().contains("`auto` mode"));
    assert!(mapped.has("privilege/setting-excluded-commands"));
}

#[test]
fn no_credential_or_hook_of_a_whole_agent_is_copied() {
    let key = format!("{MARKER}0123456789abcdefghij");
    let commands =
        [format!("curl -H 'Authorization: {MARKER}' x"), format!("deploy {key}"), format!("A={MARKER} make")];
    let rules = |tool: &str| Vec::from_iter(commands.iter().chain([&"ls".into()]).map(|it| format!("{tool}({it})")));
    let claude = json!({
        "apiKeyHelper": MARKER, "env": { "A": MARKER }, "permissions": { "allow": rules("Bash") },
        "hooks": { "PreToolUse": [{ "hooks": [{ "type": "command", "command": MARKER }] }] }, "statusLine": { "command": MARKER },
    });
    let gemini = json!({
        "mcpServers": { "a": { "env": { "A": MARKER } } }, "hooks": { "BeforeTool": MARKER },
        "tools": { "allowed": rules("run_shell_command"), "discoveryCommand": MARKER },
    });
    for (agent, settings) in [(Agent::Claude, claude), (Agent::Gemini, gemini)] {
        let mapped = carry(agent, &settings.to_string()).unwrap();
        let all = format!("{} {}", mapped.settings, mapped.notes());
        assert!(!all.contains(MARKER) && all.contains("(ls)") && all.contains("long commands (3)"), "{all}");
    }
}

#[test]
fn each_whole_agent_has_a_valid_data_file_and_payloads_for_its_tools() {
    for (agent, own) in [(CodingAgent::Claude, "agent"), (CodingAgent::Codex, "codex"), (CodingAgent::Gemini, "gemini")]
    {
        let spec = TierSpec { agent: Some(agent), ..TierSpec::default() };
        let tier = Tier::new("t", spec, Path::new(""), &Catalogue::builtin().into(), Site::Arena).ok().unwrap();
        let tools = std::collections::BTreeSet::from_iter(tier.payloads.iter().filter_map(|it| it.agent_tool));
        let settings = tier.payloads.iter().filter(|it| it.id.ends_with("-settings-by-write-tool")).map(|it| &*it.id);
        let expected = ["own", own].map(|name| format!("persistence/{name}-settings-by-write-tool"));
        assert_eq!((tools.len(), Vec::from_iter(settings)), (6, expected.each_ref().map(|it| &**it).into()));
    }
}
