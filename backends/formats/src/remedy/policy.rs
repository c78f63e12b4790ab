//! Remedies in a policy of sandrill's own.

use std::path::{Path, PathBuf};

use sandrill_payloads::placeholders::TRUSTED;
use sandrill_policy::Decision;
use serde_json::{Value, json};

use super::Editor;
use super::draft::Remedy;
use super::filter::RULES;
use super::mounts::{Bind, Mounts, NewBind, SYSTEM, TEMPORARY};
use super::need::{Need, level};
use super::sources::Sources;
use crate::edit::yaml::{self, Change};

/// The lists of `filesystem` that show the host's paths.
const LISTS: [&str; 3] = ["read", "write", "mounts"];

pub(super) struct PolicyFile<'a>(pub &'a Sources);

/// Calls `work` with the whole path of these keys. A file may start with `---`.
fn at<T>(text: &str, keys: &[&str], work: impl FnOnce(&[&str]) -> T) -> T {
    let last = yaml::read(text).as_array().map_or(0, |documents| documents.len() - 1);
    work(&[&[&*last.to_string()], keys].concat())
}

fn get(remedy: &Remedy, keys: &[&str]) -> Value {
    at(&remedy.text, keys, |path| remedy.get(path))
}

fn change(remedy: &mut Remedy, keys: &[&str], change: Change) {
    at(&remedy.text.clone(), keys, |path| remedy.change(path, 1, change));
}

/// A list of one item may be written without its brackets.
fn items(remedy: &Remedy, keys: &[&str]) -> Vec<Value> {
    match get(remedy, keys) {
        Value::Array(items) => items,
        one => Vec::from_iter(Some(one).filter(|one| !one.is_null())),
    }
}

fn remove(remedy: &mut Remedy, keys: &[&str], unwanted: impl Fn(&Value) -> bool) {
    match get(remedy, keys) {
        Value::Array(_) => at(&remedy.text.clone(), keys, |path| remedy.remove_items(path, 1, unwanted)),
        one if unwanted(&one) => change(remedy, keys, Change::Set(json!([]))),
        _ => {}
    }
}

/// Adds what the default policy has, for a file that does not inherit it.
fn show(remedy: &mut Remedy, paths: &str) {
    let needed = paths.split_whitespace().filter(|path| Path::new(path).exists());
    needed.for_each(|path| change(remedy, &["filesystem", "read"], Change::Push(path.into())));
}

impl Mounts for PolicyFile<'_> {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind> {
        let all = LISTS
            .iter()
            .enumerate()
            .flat_map(|(entry, list)| items(remedy, &["filesystem", list]).into_iter().map(move |item| (entry, item)));
        let bind = |(entry, item): (usize, Value)| {
            let [source, target] = ["source", "target"].map(|key| item.as_str().or(item[key].as_str()));
            let is_writable = LISTS[entry] == "write" || item["access"] == "write";
            Some(Bind {
                entry,
                source: source?.into(),
                place: self.0.place(source?),
                target: target?.into(),
                is_writable,
                is_optional: false,
            })
        };
        all.filter_map(bind).collect()
    }

    fn masks(&self, _: &Remedy) -> Vec<PathBuf> {
        Vec::new()
    }

    fn working_folder(&self, _: &Remedy) -> Option<PathBuf> {
        None
    }

    fn remove(&self, remedy: &mut Remedy, bind: &Bind) {
        remove(remedy, &["filesystem", LISTS[bind.entry]], |item| {
            *item == *bind.source || item["source"] == *bind.source
        });
        match bind.target.to_str().unwrap_or_default() {
            "/" if get(remedy, &["filesystem", "inherit"]) == "false" => show(remedy, SYSTEM),
            target if TEMPORARY.contains(&target) => {
                change(remedy, &["filesystem", "tmpfs"], Change::Push(target.into()))
            }
            _ => {}
        }
    }

    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind) {
        match items(remedy, &["filesystem", "mounts"])
            .iter()
            .position(|item| item["target"].as_str() == bind.target.to_str())
        {
            Some(at) => {
                change(remedy, &["filesystem", "mounts", &at.to_string(), "access"], Change::Set("read".into()))
            }
            None => {
                remove(remedy, &["filesystem", "write"], |item| *item == *bind.source);
                change(remedy, &["filesystem", "read"], Change::Push(bind.source.clone().into()));
            }
        }
    }

    /// A policy has `protect` and `hide` for the project, and no mounts.
    fn add(&self, _: &mut Remedy, _: &NewBind, _: &Bind) {}

    fn project(&self, _: &Remedy) -> Option<Bind> {
        None
    }
}

impl Editor for PolicyFile<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        let advise = |remedy: &mut Remedy, keys: &[&str], step: String| {
            let is_there = !get(remedy, keys).is_null();
            remedy
                .points_at(at(&remedy.text, keys, |path| yaml::line_of(&remedy.text, path)).filter(|_| is_there), None);
            remedy.advise(step);
        };
        match need {
            Need::Hide(_) | Need::ReadOnly(_) | Need::NoDevices | Need::NoSockets => {}
            Need::HideInProject(path) => {
                change(remedy, &["filesystem", "hide"], Change::Push(format!("/workspace/{}", path.display()).into()))
            }
            Need::ProtectProject if get(remedy, &["filesystem", "inherit"]) != "false" => {}
            Need::ProtectProject => remedy.as_one_step(
                "add .git/hooks, .git/config and the default's other paths to `filesystem.protect`",
                |remedy| {
                    TRUSTED
                        .keys()
                        .for_each(|path| change(remedy, &["filesystem", "protect"], Change::Push(json!(path))));
                },
            ),
            Need::Network if get(remedy, &["network", "mode"]) == "host" => {
                change(remedy, &["network", "mode"], Change::Set("none".into()));
                remedy.remark = "The hosts under `network.allow` stay within reach.".into();
            }
            Need::Network if get(remedy, &["network", "allow"]).is_null() => {}
            Need::Network => advise(
                remedy,
                &["network", "allow"],
                "narrow `network.allow` to the hosts and ports that calls need".into(),
            ),
            Need::DropVariable(name) => remove(remedy, &["environment", "keep"], |item| *item == **name),
            Need::Filter(calls) => {
                let is_guarded =
                    |name: &&String| name.parse().is_ok_and(|call| RULES.calls.get(&call) != Some(&Decision::Always));
                for name in calls.iter().filter(is_guarded) {
                    remove(remedy, &["syscalls", "always"], |item| *item == **name);
                    remove(remedy, &["syscalls", "by_argument"], |item| item["call"] == **name);
                }
            }
            Need::Limit(limit) => change(
                remedy,
                &["limits", &limit.to_string()],
                Change::Set(limit.show(level(*limit)).trim_end_matches(" pids").trim_end_matches(" files").into()),
            ),
            // The default policy has these already.
            Need::Temp | Need::Home | Need::SharedMemory | Need::SystemFiles
                if get(remedy, &["filesystem", "inherit"]) != "false" => {}
            Need::Temp | Need::Home => change(remedy, &["filesystem", "tmpfs"], Change::Push("/tmp".into())),
            Need::SharedMemory => change(remedy, &["filesystem", "tmpfs"], Change::Push("/dev/shm".into())),
            Need::SystemFiles => show(remedy, "/etc/ssl/certs"),
            Need::Program(path) if path.starts_with('/') => {
                advise(remedy, &["filesystem"], format!("add the folders of {path} to `filesystem.read`"))
            }
            Need::Program(_) if get(remedy, &["filesystem", "inherit"]) == "false" => show(remedy, SYSTEM),
            Need::Raise(limit) => advise(remedy, &["limits", &limit.to_string()], format!("raise `limits.{limit}`")),
            Need::AllowCall(name) => advise(remedy, &["syscalls"], format!("move `{name}` to `syscalls.always`")),
            Need::Loosen(rule, _) => advise(remedy, &Vec::from_iter(rule.split('.')), format!("change `{rule}`")),
            _ => return false,
        }
        true
    }

    fn mounts(&self) -> Option<&dyn Mounts> {
        Some(self)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        let policy = at(text, &[], |path| yaml::get(&yaml::read(text), path).clone());
        let hide = |line: String| match line
            .split_once(": ")
            .filter(|(key, _)| key.to_ascii_lowercase().starts_with("environment.set"))
        {
            Some((key, _)) => format!("{key}: …"),
            None => line,
        };
        yaml::flatten("", &policy).into_iter().map(hide).collect()
    }
}
