//! Remedies in a service of a Compose file.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Editor;
use super::docker::{self, Options, add_tmpfs, key_of, short_mount, short_read_only};
use super::draft::Remedy;
use super::mounts::{Bind, Mounts, NewBind, TEMPORARY};
use super::need::Need;
use super::sources::Sources;
use crate::container::COMPOSE_KEYS;
use crate::edit::yaml::{self, Change};
use crate::paths::tidy;

/// Besides those that hold a flag's value as it is.
const OTHER_KEYS: &str = "environment:env env_file:env-file ulimits:ulimit devices:device gpus:gpus secrets:secrets \
    extra_hosts:add-host volumes:volume networks:networks deploy:deploy image:image";

pub(super) struct Compose<'a> {
    sources: &'a Sources,
    document: String,
    service: String,
}

fn keys() -> impl Iterator<Item = (&'static str, &'static str)> {
    COMPOSE_KEYS.split_whitespace().chain(OTHER_KEYS.split_whitespace()).filter_map(|pair| pair.split_once(':'))
}

fn typed(value: &str) -> Value {
    value.parse::<Value>().ok().filter(|it| it.is_boolean() || it.is_u64()).unwrap_or_else(|| value.into())
}

/// The items of a list, or each entry of a map as `KEY=VALUE`.
fn entries(value: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| format!("{key}={}", text(value))).collect(),
        scalar => vec![text(scalar)],
    }
}

impl<'a> Compose<'a> {
    pub fn find(text: &str, sources: &'a Sources) -> Option<Self> {
        let documents = yaml::read(text);
        let (document, services) =
            documents.as_array()?.iter().enumerate().find_map(|(at, it)| Some((at, it["services"].as_object()?)))?;
        let first = services
            .iter()
            .find(|(_, service)| service.is_object() && service["provider"].is_null())
            .map(|(name, _)| name);
        Some(Self { sources, document: document.to_string(), service: sources.service.as_ref().or(first)?.clone() })
    }

    fn path<'p>(&'p self, keys: &[&'p str]) -> Vec<&'p str> {
        [&[&*self.document, "services", &self.service], keys].concat()
    }

    fn change(&self, remedy: &mut Remedy, keys: &[&str], change: Change) {
        remedy.change(&self.path(keys), 3, change);
    }

    fn key(option: &str) -> &'static str {
        keys().find(|(_, flag)| *flag == option).map_or("", |(key, _)| key)
    }
}

impl Options for Compose<'_> {
    fn values(&self, remedy: &Remedy, option: &str) -> Vec<String> {
        entries(&remedy.get(&self.path(&[Self::key(option)])))
    }

    fn set(&self, remedy: &mut Remedy, option: &str, value: &str) {
        // Compose refuses a limit that `deploy` gives another value.
        let in_deploy = ["deploy", "resources", "limits", option.trim_end_matches("-limit")];
        let has_limits =
            ["memory", "pids-limit"].contains(&option) && remedy.get(&self.path(&in_deploy[..3])).is_object();
        self.change(remedy, &[Self::key(option)], Change::Set(typed(value)));
        has_limits.then(|| self.change(remedy, &in_deploy, Change::Set(typed(value))));
    }

    fn push(&self, remedy: &mut Remedy, option: &str, value: &str) {
        let key = Self::key(option);
        match value.split_once(['=', ':']).filter(|_| option == "ulimit" || remedy.get(&self.path(&[key])).is_object())
        {
            Some((name, value)) => self.change(remedy, &[key, name], Change::Set(typed(value))),
            None => self.change(remedy, &[key], Change::Push(value.into())),
        }
    }

    fn discard(&self, remedy: &mut Remedy, option: &str, unwanted: &dyn Fn(&str) -> bool) {
        let key = Self::key(option);
        let old = remedy.get(&self.path(&[key]));
        match &old {
            Value::Array(_) => remedy.remove_items(&self.path(&[key]), 3, |item| unwanted(&entries(&json!([item]))[0])),
            Value::Object(map) => {
                let names = map.keys().zip(entries(&old)).filter(|(_, entry)| unwanted(entry));
                for (name, _) in names.filter(|(name, _)| map[*name] != "") {
                    // A variable that comes from a merge cannot be removed, but it can be emptied.
                    let is_merged = option == "env"
                        && yaml::apply(&remedy.text, &self.path(&[key, name]), &Change::Remove).is_none();
                    self.change(remedy, &[key, name], if is_merged { Change::Set("".into()) } else { Change::Remove });
                }
            }
            // This also undoes a value that comes from a merge.
            Value::String(text) if text == "true" && unwanted(text) => {
                self.change(remedy, &[key], Change::Set(false.into()))
            }
            Value::String(text) if text != "false" && unwanted(text) => self.change(remedy, &[key], Change::Remove),
            _ => {}
        }
    }

    /// A service that is on an internal network keeps that, since its proxy may be there.
    fn close_network(&self, remedy: &mut Remedy) {
        let declared = remedy.get(&[&self.document, "networks"]);
        let is_internal = |entry: &str| declared[entry.split('=').next().unwrap_or(entry)]["internal"] == "true";
        if self.values(remedy, "networks").iter().any(|entry| is_internal(entry)) {
            return self.discard(remedy, "networks", &|entry| !is_internal(entry));
        }
        self.change(remedy, &["networks"], Change::Remove);
        self.set(remedy, "network", "none");
        let has_others = remedy.get(&[&self.document, "services"]).as_object().is_some_and(|all| all.len() > 1);
        if has_others || !remedy.get(&self.path(&["ports"])).is_null() {
            remedy.remark = "It then reaches no other service, and its ports are closed.".into();
        }
    }
}

impl Mounts for Compose<'_> {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind> {
        let bind = |(entry, volume): (usize, &Value)| {
            let long = || Some((volume["source"].as_str()?, volume["target"].as_str()?, volume["read_only"] != "true"));
            let (source, target, is_writable) = volume.as_str().map_or_else(long, short_mount)?;
            Some(Bind {
                entry,
                source: source.into(),
                place: self.sources.place(source),
                target: tidy(target),
                is_writable,
                is_optional: false,
            })
        };
        remedy.get(&self.path(&["volumes"])).as_array().into_iter().flatten().enumerate().filter_map(bind).collect()
    }

    fn masks(&self, remedy: &Remedy) -> Vec<PathBuf> {
        let (binds, volumes) = (self.binds(remedy), remedy.get(&self.path(&["volumes"])));
        let others = volumes
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(at, _)| binds.iter().all(|bind| bind.entry != *at));
        let targets = others.filter_map(|(_, volume)| volume.as_str().or(volume["target"].as_str())).map(tidy);
        targets.chain(self.values(remedy, "tmpfs").iter().map(|value| tidy(key_of(value)))).collect()
    }

    fn working_folder(&self, remedy: &Remedy) -> Option<PathBuf> {
        remedy.get(&self.path(&["working_dir"])).as_str().map(tidy)
    }

    fn remove(&self, remedy: &mut Remedy, bind: &Bind) {
        self.change(remedy, &["volumes", &bind.entry.to_string()], Change::Remove);
        TEMPORARY[..2]
            .iter()
            .filter(|own| bind.target == tidy(own))
            .for_each(|own| add_tmpfs(self, remedy, own, self.sources));
    }

    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind) {
        let entry = bind.entry.to_string();
        match remedy.get(&self.path(&["volumes", &entry])).as_str() {
            Some(short) => self.change(remedy, &["volumes", &entry], Change::Set(short_read_only(short).into())),
            None => self.change(remedy, &["volumes", &entry, "read_only"], Change::Set(true.into())),
        }
    }

    /// The long form refuses a source that is missing, where the short one would make a folder of that name.
    fn add(&self, remedy: &mut Remedy, new: &NewBind, _: &Bind) {
        let volume =
            json!({ "type": "bind", "source": new.source, "target": new.target, "read_only": !new.is_writable });
        self.change(remedy, &["volumes"], Change::Push(volume));
    }
}

impl Editor for Compose<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        docker::mend(self, remedy, need, self.sources)
    }

    fn mounts(&self) -> Option<&dyn Mounts> {
        Some(self)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        let mut service = yaml::get(&yaml::read(text), &self.path(&[])).clone();
        let names = entries(&service["environment"]).into_iter().map(|entry| entry.split('=').next().map(String::from));
        service = keys().map(|(key, _)| (key, service[key].clone())).collect();
        service["environment"] = Some(names.collect::<Value>()).filter(|names| !names[0].is_null()).into();
        service["deploy"] = json!({ "resources": service["deploy"]["resources"] });
        yaml::flatten("", &service)
    }
}
