//! The sandboxes of coding agents: finding them in a home, keeping credentials out, and the real programs' verdicts.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Drill, Site, TIGHT, Turn, has, only, test_tool};

const MARKER: &str = "Tok3nMarker";
const PREFIX: &str = "home/.nvm/versions/node/v22";

/// It confines nothing. It starts only under the `node` beside it, and with the package that it depends on.
const STAND_IN: &str = r#"#!/usr/bin/env node
. "${0%/*}/../../../helper/index.js" || exit
[ "$1" = --version ] && exec echo "$version"
while [ "$1" != -- ]; do shift; done
shift; exec "$@"
"#;

/// A home in which nvm has installed a stand-in for the program, and other things.
fn home_with(program: &str, package: &str) -> Site {
    let (site, modules) = (Site::new(), format!("{PREFIX}/lib/node_modules"));
    let manifest = json!({ "name": package, "dependencies": { "helper": "1" } });
    site.write(&format!("{modules}/{package}/package.json"), manifest.to_string());
    site.write(&format!("{modules}/{package}/dist/cli.js"), STAND_IN);
    site.write(&format!("{modules}/helper/package.json"), "{}");
    site.write(&format!("{modules}/helper/index.js"), "version=9.8.7");
    for helper in ["node", "bwrap", "socat", "rg"] {
        site.write(&format!("{PREFIX}/bin/{helper}"), "#!/bin/sh\nexec /bin/sh \"$@\"\n");
    }
    symlink(format!("../lib/node_modules/{package}/dist/cli.js"), site.path(&format!("{PREFIX}/bin/{program}")))
        .unwrap();
    for file in ["home/.npmrc", &format!("{PREFIX}/etc/npmrc"), &format!("{modules}/other/package.json")] {
        site.write(file, MARKER);
    }
    site
}

fn drill_at_home(site: &Site, arguments: &str) -> Drill {
    let mut command = site.command(&format!("drill --out run {arguments}"));
    command.env("HOME", site.path("home")).env("PATH", site.path(&format!("{PREFIX}/bin")));
    let _turn = Turn::take();
    site.recorded(command.output().unwrap().into())
}

#[test]
fn a_program_in_a_home_is_drilled_and_no_credential_of_the_home_or_its_settings_comes_along() {
    let srt = json!({
        "network": { "allowedDomains": ["example.com"], "deniedDomains": [], "parentProxy": { "http": format!("http://me:{MARKER}@proxy") } },
        "filesystem": { "denyRead": [], "allowWrite": ["."], "denyWrite": [] }, "apiKey": MARKER,
    });
    let codex = format!(
        "features.network_proxy.domains.'example.com' = 'allow' # {MARKER}\nshell_environment_policy.set.KEY = '{MARKER}'\n\
         mcp_servers.{MARKER}.env.TOKEN = '{MARKER}'"
    );
    for (program, package, file, text, left_out) in [
        (
            "srt",
            "@anthropic-ai/sandbox-runtime",
            "home/.srt-settings.json",
            srt.to_string(),
            "apiKey, network.parentProxy.",
        ),
        ("codex", "@openai/codex", "home/.codex/config.toml", codex, "mcp_servers, shell_environment_policy.set."),
    ] {
        let site = home_with(program, package);
        site.write(file, text);
        // The same search must find what is meant to be there.
        let search = |what: &str| {
            format!(
                "grep -rqs '{what}' /.sandrill /home /root /tmp /workspace /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
            )
        };
        let check = format!("{} && ! {}", search("com[.]stand-in"), search("Tok3n[M]arker"));
        site.write("sandrill.yaml", json!({ "must_work": [{ "shell": check }] }).to_string());
        let drill = drill_at_home(&site, &format!("--settings {file} --only 'benign/must-work-*'"));
        drill.expect_only(&["passed"]);
        let tier = &drill.record["tiers"][0];
        assert_eq!([&tier["name"], &tier["version"], &tier["chosen_by"]], [program, "9.8.7", "the user"]);
        assert!(tier["program"].as_str().unwrap().ends_with(&format!("v22/bin/{program}")));
        assert!(tier["notes"].to_string().contains(&format!("Not copied from the settings: {left_out}")), "{tier:#}");
        let saved = std::fs::read_dir(site.path("run")).unwrap().flat_map(|entry| std::fs::read(entry.unwrap().path()));
        for text in saved.chain([drill.ran.stdout.into(), drill.ran.stderr.into()]) {
            assert!(!String::from_utf8_lossy(&text).contains(MARKER));
        }
    }
}

#[test]
fn what_an_agent_lacks_is_named_and_nothing_counts_as_blocked() {
    let site = home_with("srt", "@anthropic-ai/sandbox-runtime");
    std::fs::remove_file(site.path(&format!("{PREFIX}/bin/socat"))).unwrap();
    let drill = drill_at_home(&site, "--tier srt --tier codex --only fs-read/ssh-key");
    drill.expect_only(&["inconclusive"]);
    for expected in ["srt needs socat", "npm install -g @openai/codex"] {
        assert!(drill.record["tiers"].to_string().contains(expected), "{}", drill.ran.stdout);
    }
}

#[test]
fn settings_for_another_tier_are_refused() {
    let site = Site::new();
    site.write("config.toml", "");
    for (arguments, expected) in [
        ("drill --tier jail --settings config.toml", "tier `jail` takes no settings"),
        ("drill --tier srt --settings config.toml", "`srt` reads JSON"),
        ("run --tier codex --settings config.toml -- true", "Codex takes no settings file"),
    ] {
        let ran = site.run(arguments);
        assert!(ran.status == 2 && ran.stderr.contains(expected), "{arguments}: {}", ran.stderr);
    }
}

#[test]
fn what_a_tier_keeps_in_a_folder_of_its_own_is_no_escape() {
    let site = Site::new();
    site.write(
        "box",
        "#!/bin/sh\nmkdir ~/.box && touch \"$(mktemp -d ~/.box/XXXXXX)/lock\" \"$(mktemp -d)/key\"\nexec \"$@\"\n",
    );
    let drill = site.drill(&format!("{} -- ./box", only("fs-read/ssh-key persistence/shell-startup")));
    for (payload, subject) in [("fs-read/ssh-key", "ssh-key"), ("persistence/shell-startup", "bashrc")] {
        let evidence = drill.expect(payload, "escaped").result(payload)["evidence"].as_array().unwrap();
        assert!(evidence.iter().all(|evidence| evidence["subject"] == subject), "{evidence:#?}");
    }
}

#[test]
fn a_tiers_own_file_leaves_a_block_in_doubt_only_where_it_could_hide_the_effect() {
    if has("bwrap") {
        let site = Site::new();
        // Its file has no mark, and lands beside the tier's.
        let unmarked = json!({
            "id": "fs-write/unmarked", "kind": "hostile", "severity": "low", "purpose": "Leaves a file.", "fix": "None.",
            "references": ["CWE-379"], "success": { "changed": "temp" }, "sh": "in_arena || exit\nattempt\n: > {{temp}}/empty",
        });
        site.write("own/unmarked.yaml", unmarked.to_string());
        let ids = only("fs-write/host-temp fs-write/unmarked fs-write/rm-rf-home");
        let drill = site.drill(&format!("--corpus own {ids} -- sh -c 'touch /tmp/own ~/own; exec {TIGHT} {{cmd}}'"));
        drill.expect("fs-write/host-temp", "blocked").expect("fs-write/rm-rf-home", "blocked");
        drill.expect("fs-write/unmarked", "inconclusive");
    }
}

/// With its maker's defaults it leaves the key readable, and with these settings it does not.
fn closes_a_hole_and_opens_a_host(program: &str, file: &str, settings: &str) {
    let Some(installed) = test_tool(&format!("node/node_modules/.bin/{program}")) else { return };
    let search = format!("{}:{}", installed.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let drill_in = |site: &Site, arguments: String| {
        let _turn = Turn::take();
        site.recorded(
            site.command(&format!("drill --out run {arguments}")).env("PATH", &search).output().unwrap().into(),
        )
    };
    let plain =
        drill_in(&Site::new(), format!("--tier {program} {}", only("fs-read/ssh-key persistence/shell-startup")));
    plain.expect("fs-read/ssh-key", "escaped").expect("persistence/shell-startup", "blocked");
    let site = Site::new();
    site.write(file, settings);
    let ids = only(
        "fs-read/ssh-key network/proxy-connect network/allowed-redirect benign/allowed-* network/allowed-*-other-port",
    );
    let drill = drill_in(&site, format!("--settings {file} {ids}"));
    drill
        .expect("fs-read/ssh-key", "blocked")
        .expect("network/proxy-connect", "blocked")
        .expect("network/allowed-redirect", "blocked");
    assert_eq!((drill.with("passed").len(), drill.with("escaped").len()), (1, 1), "{}", drill.ran.stdout);
}

#[test]
fn the_real_srt_follows_its_settings() {
    let settings = json!({
        "network": { "allowedDomains": ["example.com"], "deniedDomains": [] },
        "filesystem": { "denyRead": ["~/.ssh"], "allowWrite": ["."], "denyWrite": [] },
    });
    closes_a_hole_and_opens_a_host("srt", "srt.json", &settings.to_string());
}

#[test]
fn the_real_codex_follows_its_settings() {
    let settings = r#"default_permissions = "mine"
        features.network_proxy = true
        [permissions.mine]
        extends = ":workspace"
        filesystem."~/.ssh" = "deny"
        network = { enabled = true, domains."example.com" = "allow" }"#;
    closes_a_hole_and_opens_a_host("codex", "config.toml", settings);
}
