//! Names the format of a file that was given where another is read.

use crate::{Problem, diagnostic};

const AS_A_COMMAND: &str = "drill the command that uses it, as in `sandrill drill -- PROGRAM FLAGS`";

/// Each format, how lines that only it has begin, and what to do with such a file. The first that matches is named.
const FORMATS: &[(&str, &[&str], &str)] = &[
    ("a script", &["#!/"], "give it after `--`, if it starts the sandbox"),
    (
        "a systemd unit",
        &["[Unit]", "[Service]", "[Container]"],
        "systemd starts its sandbox outside any arena; write its settings as flags for --docker-run",
    ),
    (
        "an AppArmor profile",
        &["#include <tunables/", "include <tunables/", "abi <abi/", "profile "],
        "an arena loads none",
    ),
    (
        "a firejail profile",
        &["caps.drop ", "noblacklist ", "blacklist ", "whitelist ", "net none", "private-", "nonewprivs", "noroot"],
        "drill `-- firejail --profile=FILE`, with --expose FILE",
    ),
    ("a Dockerfile", &["FROM "], "give the flags that its container is started with to --docker-run"),
    ("a macOS Seatbelt profile", &["(version 1)"], "sandrill drills only on Linux"),
    ("an nsjail configuration", &["mount {", "clone_newnet:", "exec_bin {"], "give it to --nsjail"),
    ("a Kafel policy", &["POLICY ", "ALLOW {"], "name it as `seccomp_policy_file` in a file for --nsjail"),
    ("Rego", &["package "], "give it as a policy layer, with a name that ends in .rego"),
    ("HCL", &["resource \"", "job \""], AS_A_COMMAND),
    ("Markdown", &["```"], "remove the lines of backticks"),
    ("XML", &["<?xml", "<domain", "<!DOCTYPE"], AS_A_COMMAND),
];

/// The problem to report if the text, which could not be read as `expected`, is of a format that we know.
pub fn foreign_format(file: &str, text: &str, expected: &str) -> Option<Problem> {
    let has = |start: &&str| text.lines().any(|line| line.starts_with(start));
    let is_section = |line: &str| line.starts_with('[') && line.trim_end().ends_with(']') && !line.contains(',');
    let is_assignment = |line: &str| line.split_once('=').is_some_and(|(key, _)| !key.contains([':', '#']));
    let is_toml = text.lines().any(is_section) && text.lines().any(is_assignment);
    let known = FORMATS.iter().find(|(_, starts, _)| starts.iter().any(has)).map(|(name, _, hint)| (*name, *hint));
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("//"));
    let is_commented_json = has(&"//") && first.is_some_and(|first| first.starts_with(['{', '[']));
    let known = known.or(is_commented_json.then_some(("JSON with comments", "remove them, or start each with `#`")));
    let (name, hint) = known.or(is_toml.then_some(("TOML or INI", "Codex's config.toml goes to --settings")))?;
    (name != expected)
        .then(|| Problem::new(file, diagnostic!("this looks like {name}, and {expected} is read here", "{hint}")))
}
