//! The smallest things that a policy file can say.

use std::path::PathBuf;

use sandrill_api::Limit;
use sandrill_api::syscall::Syscall;

use crate::rules::Rule;
use crate::{Access, Decision, Destination, NetworkMode, Place, Policy, Refusal};

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    InheritPaths(bool),
    InheritCalls(bool),
    /// `network.allow` is there, though it may list nothing.
    AllowList,
    /// So is `environment.keep`.
    KeepList,
    Place(PathBuf, Place),
    Workspace(Access),
    Proc(Access),
    Protect(PathBuf),
    Mode(NetworkMode),
    Allow(Destination),
    Keep(String),
    Set(String, String),
    Limit(Limit, Option<u64>),
    Syscall(Syscall, Decision),
    OnRefusal(Refusal),
    Rule(Rule),
}

/// An entry, and the keys and indices that lead to it in its file.
pub(crate) type Written = (Entry, Vec<String>);

/// Collects the entries of one section of a file.
pub(crate) struct Section<'a>(pub &'static str, pub &'a mut Vec<Written>);

impl Section<'_> {
    pub fn set(&mut self, key: &str, entry: Option<Entry>) {
        self.1.extend(entry.map(|entry| (entry, vec![self.0.into(), key.into()])));
    }

    pub fn add(&mut self, key: &str, entries: impl IntoIterator<Item = Entry>) {
        let at = |index: usize| vec![self.0.into(), key.into(), index.to_string()];
        self.1.extend(entries.into_iter().enumerate().map(|(index, entry)| (entry, at(index))));
    }
}

impl Entry {
    /// What it gives a value to, if that can have only one in a layer.
    pub(super) fn setting(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::AllowList | Self::KeepList | Self::Protect(_) | Self::Allow(_) | Self::Keep(_) => return None,
            Self::InheritPaths(_) => ("key", "filesystem.inherit".into()),
            Self::InheritCalls(_) => ("key", "syscalls.inherit".into()),
            Self::Workspace(_) => ("key", "filesystem.workspace".into()),
            Self::Proc(_) => ("key", "filesystem.proc".into()),
            Self::Mode(_) => ("key", "network.mode".into()),
            Self::OnRefusal(_) => ("key", "syscalls.on_refusal".into()),
            Self::Limit(limit, _) => ("key", format!("limits.{limit}")),
            Self::Place(path, _) => ("path", path.display().to_string()),
            Self::Set(name, _) => ("variable", name.clone()),
            Self::Syscall(call, _) => ("system call", call.to_string()),
            Self::Rule(rule) => ("rule", rule.id.clone()),
        })
    }

    /// What empties a list comes before what fills it, a folder before what is in it, and the rest as written.
    pub(super) fn turn(&self) -> usize {
        match self {
            Self::InheritPaths(_) | Self::InheritCalls(_) | Self::AllowList | Self::KeepList => 0,
            Self::Place(path, _) => path.components().count(),
            _ => 1,
        }
    }

    /// In the first layer lists add to the default's. In a later one they choose from the earlier layers'.
    pub(super) fn apply(&self, policy: &mut Policy, is_first: bool) {
        let Policy { filesystem, network, environment, syscalls, limits, rules, rego: _, messages: _ } = policy;
        match self.clone() {
            Self::InheritPaths(false) => {
                filesystem.places.clear();
                filesystem.protect.clear();
            }
            Self::InheritCalls(false) => syscalls.calls.clear(),
            Self::AllowList if !is_first => network.allow.clear(),
            Self::KeepList if !is_first => environment.keep.clear(),
            Self::InheritPaths(true) | Self::InheritCalls(true) | Self::AllowList | Self::KeepList => {}
            // A mount that repeats the one above it could only come to lie over something else.
            Self::Place(path, place) if !is_first && filesystem.already_has(&path, &place) => {}
            Self::Place(path, place) => _ = filesystem.places.insert(path, place),
            Self::Workspace(access) => filesystem.workspace = access,
            Self::Proc(access) => filesystem.proc = access,
            Self::Protect(path) => _ = filesystem.protect.insert(path),
            Self::Mode(mode) => network.mode = mode,
            Self::Allow(destination) => network.allow.push(destination),
            Self::Keep(name) => _ = environment.keep.insert(name),
            Self::Set(name, value) => _ = environment.set.insert(name, value),
            Self::Limit(limit, Some(amount)) => _ = limits.0.insert(limit, amount),
            Self::Limit(limit, None) => _ = limits.0.remove(&limit),
            Self::Syscall(call, decision) => _ = syscalls.calls.insert(call, decision),
            Self::OnRefusal(refusal) => syscalls.on_refusal = refusal,
            Self::Rule(rule) => rules.add(rule),
        }
    }
}
