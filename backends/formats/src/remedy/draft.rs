//! A remedy while it is being written: the changed text, and each step in words.

use serde_json::Value;

use crate::edit::yaml::{self, Change};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remedy {
    /// The settings with the change made.
    pub text: String,
    /// What to do, in the format's own words. There is no step if the settings need no change, or can take none.
    pub steps: Vec<String>,
    /// What the user should know of the change, or why there is none.
    pub remark: String,
    /// The first line that opens the hole, or else the one where the change goes.
    pub line: Option<usize>,
    /// What the settings say there, if that is what opens the hole.
    pub opener: Option<String>,
    /// Whether a step is left to the user, so that `text` does not have it.
    pub is_manual: bool,
    /// Files that the changed settings name, by their names beside them.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

impl Remedy {
    /// Only the first opener is kept, since later lines may have moved.
    pub(super) fn points_at(&mut self, line: Option<usize>, opener: Option<String>) {
        if self.steps.is_empty() && self.opener.is_none() {
            (self.line, self.opener) = (line, opener);
        }
    }

    /// A step that is the user's to take.
    pub(super) fn advise(&mut self, step: impl Into<String>) {
        self.steps.push(step.into());
        self.is_manual = true;
    }

    /// For a change that lifts a limit. One that the settings state was meant, so lifting it is left to the user.
    pub(super) fn loosen(&mut self, is_stated: bool, work: impl FnOnce(&mut Self)) {
        work(self);
        self.is_manual |= is_stated;
    }

    /// Has `work` make its changes, and words them as one step.
    pub(super) fn as_one_step(&mut self, step: &str, work: impl FnOnce(&mut Self)) {
        let before = self.steps.len();
        work(self);
        if self.steps.len() > before {
            self.steps.splice(before.., [step.to_owned()]);
        }
    }

    /// The value at a path of a YAML or JSON text.
    pub(super) fn get(&self, path: &[&str]) -> Value {
        yaml::get(&yaml::read(&self.text), path).clone()
    }

    /// Changes a YAML or JSON text, unless it is so already. The step names the path without its first `unsaid` keys.
    pub(super) fn change(&mut self, path: &[&str], unsaid: usize, change: Change) {
        let (old, shown) = (self.get(path), |value: &Value| yaml::flow(value, false));
        let keys = Vec::from_iter(path[unsaid..].iter().filter(|key| key.parse::<usize>().is_err()).copied()).join(".");
        let said = |old: &Value| yaml::flatten(&keys, old).into_iter().next();
        // A variable's value may be a secret.
        let is_a_variable = path[unsaid..].iter().any(|key| key.starts_with("env"));
        let (step, opener) = match &change {
            Change::Set(new) if yaml::as_read(new) == old => return,
            Change::Push(new) if old.as_array().is_some_and(|items| items.contains(&yaml::as_read(new))) => return,
            Change::Remove if old.is_null() => return,
            Change::Set(new) => {
                (format!("set `{keys}: {}`", shown(new)), if is_a_variable { Some(keys.clone()) } else { said(&old) })
            }
            Change::Push(new) => (format!("add `{}` to `{keys}`", shown(new)), None),
            Change::Remove => {
                let is_item = path.last().is_some_and(|key| key.parse::<usize>().is_ok());
                let opener = match is_a_variable {
                    true => {
                        Some(old["name"].as_str().or(old.as_str()).filter(|_| is_item).map_or(keys.clone(), |item| {
                            format!("{keys}: {}", item.split('=').next().unwrap_or_default())
                        }))
                    }
                    false => said(&if is_item { Value::from(vec![old]) } else { old }),
                };
                (format!("remove `{}`", opener.as_ref().unwrap_or(&keys)), opener)
            }
        };
        self.points_at(yaml::line_of(&self.text, path), opener);
        match yaml::apply(&self.text, path, &change) {
            Some(text) => {
                self.text = text;
                self.steps.push(step);
            }
            None => self.advise(format!(
                "{step}, which is shared through an anchor or laid out in a way that `harden` cannot edit"
            )),
        }
    }

    /// Removes the items of a list that are `unwanted`.
    pub(super) fn remove_items(&mut self, path: &[&str], unsaid: usize, unwanted: impl Fn(&Value) -> bool) {
        let items = self.get(path).as_array().cloned().unwrap_or_default();
        let mut removed = 0;
        for (index, _) in items.iter().enumerate().filter(|(_, item)| unwanted(item)) {
            let before = self.text.clone();
            self.change(&[path, &[&(index - removed).to_string()]].concat(), unsaid, Change::Remove);
            removed += usize::from(self.text != before);
        }
    }
}
