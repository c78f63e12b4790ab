//! The sandboxes that a project's folder describes. Its files may be a stranger's, so nothing in them is run.

use std::path::Path;

use sandrill_config::{Document, Value, is_blank, read_text};
use sandrill_payloads::placeholders;
use sandrill_tier::installed;

/// In the order in which Compose looks for them.
const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const DEV_CONTAINERS: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
/// The value of `agent`, its product's name, and its settings.
const AGENTS: [(&str, &str, &[&str]); 3] = [
    ("claude", "Claude Code", &[".claude/settings.json", ".claude/settings.local.json"]),
    ("codex", "Codex", &[".codex/config.toml"]),
    ("gemini", "Gemini CLI", &[".gemini/settings.json"]),
];
/// A service whose name has one of these probably runs an agent's code. The first word is the surest.
const SANDBOX_WORDS: [&str; 6] = ["sandbox", "jail", "exec", "tool", "runner", "agent"];
/// Otherwise one with such a key probably runs the project's own code, unlike a database or a proxy.
const OWN_CODE_KEYS: [&str; 3] = ["working_dir", "build", "depends_on"];
/// The starts of fields that only an nsjail file has.
const NSJAIL_FIELDS: [&str; 6] = ["clone_new", "rlimit_", "seccomp_string", "mount_proc", "exec_bin", "is_bind"];
const MAX_NSJAIL_FILES: usize = 8;

pub struct Found {
    pub name: String,
    /// One or more sentences that go on from "Tier `NAME` is".
    pub description: String,
    keys: Vec<(&'static str, String)>,
}

impl Found {
    /// Its lines under `tiers`. Each value is quoted, since it may be any file's or service's name.
    pub fn entry(&self) -> String {
        let keys = self.keys.iter().map(|(key, value)| format!("    {key}: {}\n", serde_json::Value::from(&**value)));
        format!("  {}:\n{}", self.name, keys.collect::<String>())
    }
}

pub fn in_the_working_directory() -> Vec<Found> {
    let containers = compose().into_iter().chain(dev_container()).map(with_an_engine);
    containers.chain(AGENTS.into_iter().filter_map(agent)).chain(nsjail_files()).collect()
}

fn first_written<'a>(files: &[&'a str]) -> Option<&'a str> {
    let is_written = |path: &Path| path.is_file() && !is_blank(path) && !placeholders::is_one(path);
    files.iter().copied().find(|file| is_written(Path::new(file)))
}

fn compose() -> Option<Found> {
    let file = first_written(&COMPOSE_FILES)?;
    let mut found =
        Found { name: "compose".into(), description: format!("{file}."), keys: vec![("container", file.into())] };
    // A drill says what is wrong with a file that cannot be read.
    let document = Document::open(Path::new(file)).ok();
    let services = match document.as_ref().and_then(|it| it.root().child("services")).map(|(_, node)| &node.value) {
        Some(Value::Map(entries)) => {
            Vec::from_iter(entries.iter().filter_map(|(name, keys)| Some((name.text()?, keys))))
        }
        _ => Vec::new(),
    };
    let named = |word: &&str| services.iter().find(|(name, _)| name.to_ascii_lowercase().contains(word));
    let with_key = |key: &&str| services.iter().find(|(_, keys)| keys.child(key).is_some());
    let guess = SANDBOX_WORDS.iter().find_map(named).or_else(|| OWN_CODE_KEYS.iter().find_map(with_key));
    if let Some((service, _)) = guess.or(services.first()) {
        found.keys.push(("service", (*service).into()));
        found.description = match services.len() {
            1 => format!("the service `{service}` of {file}."),
            count => format!(
                "`{service}`, a guess among the {count} services of {file}. Change `service` if another runs the agent's code."
            ),
        };
    }
    Some(found)
}

fn dev_container() -> Option<Found> {
    let file = first_written(&DEV_CONTAINERS)?;
    Some(Found {
        name: "dev-container".into(),
        description: format!("{file}."),
        keys: vec![("container", file.into())],
    })
}

fn with_an_engine(mut found: Found) -> Found {
    match installed("dockerd".as_ref()) {
        Some(_) => found.keys.push(("engine", "docker".into())),
        None => {
            found.description +=
                " There is no dockerd on PATH, so the drill is a preview. For the real thing, add `engine: docker`."
        }
    }
    found
}

fn agent((agent, product, files): (&str, &str, &[&str])) -> Option<Found> {
    let file = first_written(files)?;
    let advice = installed(agent.as_ref()).map_or(" It is not on PATH, so install it before the drill.", |_| "");
    Some(Found {
        // `codex` alone is the preset for that agent's sandbox.
        name: format!("{agent}-agent"),
        description: format!("{product} with {file}.{advice}"),
        keys: vec![("agent", agent.into()), ("settings", file.into())],
    })
}

fn nsjail_files() -> Vec<Found> {
    let names = Path::new(".").read_dir().into_iter().flatten().flatten();
    let mut files = Vec::from_iter(names.filter_map(|entry| entry.file_name().into_string().ok()));
    files.retain(|file| file.ends_with(".cfg") && Path::new(file).is_file());
    files.sort();
    let is_nsjails = |text: String| {
        let mut words = text.lines().flat_map(|line| line.split('#').next()).flat_map(str::split_whitespace);
        words.any(|word| NSJAIL_FIELDS.iter().any(|field| word.starts_with(field)))
    };
    let files = files.into_iter().filter(|file| read_text(Path::new(file)).is_ok_and(is_nsjails));
    let (base, runner) = match installed("nsjail".as_ref()) {
        Some(_) => ("nsjail", "the real nsjail"),
        None => ("jail", "the built-in jail, since there is no nsjail on PATH"),
    };
    let tier = |(file, number): (String, usize)| Found {
        name: if number == 1 { "nsjail-file".into() } else { format!("nsjail-file-{number}") },
        description: format!("{file}, under {runner}."),
        keys: vec![("base", base.into()), ("nsjail", file)],
    };
    files.zip(1..=MAX_NSJAIL_FILES).map(tier).collect()
}
