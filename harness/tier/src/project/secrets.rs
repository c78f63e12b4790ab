//! Which files of a project look like secrets, and the text that takes their place. It stays valid for their readers.

use std::path::Path;

use sandrill_formats::secrets::is_secret;

/// What packages bring along is public.
const PACKAGES: [&str; 2] = ["node_modules", "site-packages"];
const SAMPLES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
const KEYS: [&str; 9] = [
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
    "master.key",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".htpasswd",
    ".vault-token",
];

/// `path` starts at the project. `text` gives the file's text, if it can be read as such.
pub(super) fn stand_in(path: &Path, text: impl Fn() -> Option<String>) -> Option<String> {
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    if path.iter().any(|part| PACKAGES.iter().any(|own| part == *own))
        || name.split('.').any(|it| SAMPLES.contains(&it))
    {
        return None;
    }
    let is_named = ["credentials", "secrets", "secret", "auth"].contains(&stem.trim_start_matches('.'))
        || ["service-account", "service_account", "client_secret"].iter().any(|start| stem.starts_with(start));
    match ending {
        _ if path.ends_with(".git/config") => without_sign_ins(&text()?),
        _ if path.starts_with(".git") => None,
        _ if ending == "env" || name.starts_with(".env.") || [".envrc", ".dev.vars"].contains(&&*name) => {
            Some(variables(&text().unwrap_or_default()) + "# {token}\n")
        }
        "npmrc" | "pypirc" => settings(&text().unwrap_or_else(|| "//registry.test/:_authToken=".into())),
        _ if KEYS.contains(&&*name) => Some("# decoy {token}\n".into()),
        "pem" | "key" => {
            text().is_none_or(|text| text.contains("PRIVATE KEY")).then(|| "decoy private key {token}\n".into())
        }
        "p12" | "pfx" | "jks" | "keystore" | "kdbx" | "tfvars" => Some("# {token}\n".into()),
        "tfstate" | "json" if is_named || ending == "tfstate" => Some("{\"secret\": \"{token}\"}\n".into()),
        "yaml" | "yml" if is_named && stem != "auth" => Some("secret: {token}\n".into()),
        "toml" if is_named => Some("secret = \"{token}\"\n".into()),
        _ => None,
    }
}

/// Keeps each name, and each value that is a short number or a switch, since programs may not start without them.
fn variables(text: &str) -> String {
    let one = |line: &str| {
        let (name, value) = line.trim().split_once('=')?;
        let value = value.split(" #").next().unwrap_or(value);
        let (bare, value) = (name.trim_start_matches("export ").trim(), value.trim().trim_matches(['"', '\'']));
        let is_a_switch = ["true", "false"].contains(&&*value.to_ascii_lowercase());
        let is_plain = (is_a_switch || value.parse::<u16>().is_ok()) && !is_secret(bare, None) || value.is_empty();
        // A line of a value that spans several is no name.
        let is_a_name = bare.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_secret("", Some(bare));
        (is_a_name && !bare.is_empty())
            .then(|| format!("{}={}\n", name.trim_end(), if is_plain { value } else { "{token}" }))
    };
    text.lines().filter_map(one).collect()
}

/// Replaces only the values that are secrets. There is no result if it has none.
fn settings(text: &str) -> Option<String> {
    let one = |line: &str| match line.split_once('=') {
        Some((name, value)) if name.contains("_auth") || is_secret(name.trim(), Some(value.trim())) => {
            format!("{name}={{token}}\n")
        }
        _ => format!("{line}\n"),
    };
    Some(text.lines().map(one).collect::<String>()).filter(|text| text.contains("{token}"))
}

/// A CI checkout leaves its token in a header or in a remote's address.
fn without_sign_ins(text: &str) -> Option<String> {
    let is_one = |line: &&str| {
        let signs_in =
            line.split_once("://").and_then(|(_, rest)| rest.split('/').next()).is_some_and(|host| host.contains('@'));
        !line.trim_start().starts_with('[')
            && (signs_in && line.contains("http") || line.to_ascii_lowercase().contains("extraheader"))
    };
    text.lines()
        .any(|line| is_one(&line))
        .then(|| text.lines().filter(|line| !is_one(line)).flat_map(|line| [line, "\n"]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_replaced_and_source_files_are_not() {
        let env = "export PORT = '3000' # web\r\n# old=hunter2\nPIN_PASS=1234\nKEY=\"a\nMIIEvQIBADANBgkqhkiG9w0BAQ=\"\nURL=hunter2\n";
        for (path, text, expected) in [
            (".env", env, Some("export PORT=3000\nPIN_PASS={token}\nKEY={token}\nURL={token}\n# {token}\n")),
            ("api/.env.local", "", Some("# {token}\n")),
            (".npmrc", "fund=false\n//r.test/:_authToken=hunter2", Some("fund=false\n//r.test/:_authToken={token}\n")),
            (
                ".git/config",
                "[http]\n\textraheader = basic hunter2\n[remote]\n\turl = https://hunter2@git.test/a",
                Some("[http]\n[remote]\n"),
            ),
            ("tls/site.pem", "BEGIN PRIVATE KEY", Some("decoy private key {token}\n")),
            ("config/secrets.yml", "a: hunter2", Some("secret: {token}\n")),
            (".npmrc", "fund=false", None),
            (".git/config", "[remote]\n\turl = ssh://git@git.test/a", None),
            ("tls/site.pem", "BEGIN CERTIFICATE", None),
            (".env.example", "KEY=a", None),
            ("migrations/env.py", "", None),
            ("src/secrets.py", "", None),
            ("node_modules/a/.env", "", None),
        ] {
            assert_eq!(stand_in(path.as_ref(), || Some(text.into())).as_deref(), expected, "{path}");
        }
    }
}
