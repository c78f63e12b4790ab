//! A policy as it is written. Whatever a file does not mention keeps its default, list entries included.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use sandrill_config::{Diagnostic, Document, Problem, Version, diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

use super::layers::{Entry, Section, Written};
use super::network::NetworkFile;
use super::rules::RuleFile;
use super::syscalls::SyscallsFile;
use super::{Access, LimitsFile, Place, given};

/// What a built-in tier lets a call see, reach and use.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "sandrill policy")]
pub struct PolicyFile {
    version: Version,
    filesystem: FilesystemFile,
    network: NetworkFile,
    environment: EnvironmentFile,
    syscalls: SyscallsFile,
    limits: LimitsFile,
    /// What runtime hooks refuse or log. Their order does not matter.
    rules: Vec<RuleFile>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct FilesystemFile {
    /// With `false`, none of the default's paths are kept.
    inherit: Option<bool>,
    /// Host paths that a call may read and execute.
    read: Vec<AbsolutePath>,
    /// Host paths that a call may also change.
    write: Vec<AbsolutePath>,
    /// Host paths shown under another name.
    mounts: Vec<MountFile>,
    /// Folders that start empty and are thrown away.
    tmpfs: Vec<AbsolutePath>,
    /// Paths that are covered, though a folder above them is visible.
    hide: Vec<AbsolutePath>,
    workspace: Option<Access>,
    /// The sandbox's own `/proc`. A program that makes user namespaces must write to it.
    proc: Option<Access>,
    /// Paths in the workspace that a call may neither change nor leave behind.
    protect: Vec<RelativePath>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MountFile {
    source: AbsolutePath,
    target: AbsolutePath,
    #[serde(default)]
    access: Access,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct EnvironmentFile {
    /// Variables that are passed on from whoever starts the sandbox.
    #[serde(deserialize_with = "given")]
    keep: Option<Vec<String>>,
    set: BTreeMap<String, String>,
}

impl PolicyFile {
    /// All that it says, as a file of this layer.
    pub(super) fn entries(self, layer: usize, document: &Document) -> Result<Vec<Written>, Problem> {
        let mut written = Vec::new();
        self.filesystem.list(Section("filesystem", &mut written));
        self.network.list(Section("network", &mut written));
        self.environment.list(Section("environment", &mut written), document)?;
        self.syscalls.list(Section("syscalls", &mut written), document)?;
        for (limit, amount) in self.limits.given() {
            Section("limits", &mut written).set(&limit.to_string(), Some(Entry::Limit(limit, amount)));
        }
        for (index, rule) in self.rules.into_iter().enumerate() {
            let index = index.to_string();
            written.push((Entry::Rule(rule.read(&index, layer, document)?), vec!["rules".into(), index]));
        }
        Ok(written)
    }
}

impl FilesystemFile {
    fn list(self, mut section: Section) {
        let bind = |target: AbsolutePath, source: AbsolutePath, access| {
            Entry::Place(target.0, Place::Bind { source: source.0, access, required: true })
        };
        section.set("inherit", self.inherit.map(Entry::InheritPaths));
        section.add("read", self.read.into_iter().map(|path| bind(path.clone(), path, Access::Read)));
        section.add("write", self.write.into_iter().map(|path| bind(path.clone(), path, Access::Write)));
        section.add("mounts", self.mounts.into_iter().map(|mount| bind(mount.target, mount.source, mount.access)));
        section.add("tmpfs", self.tmpfs.into_iter().map(|path| Entry::Place(path.0, Place::Tmpfs)));
        section.add("hide", self.hide.into_iter().map(|path| Entry::Place(path.0, Place::Hidden)));
        section.set("workspace", self.workspace.map(Entry::Workspace));
        section.set("proc", self.proc.map(Entry::Proc));
        section.add("protect", self.protect.into_iter().map(|path| Entry::Protect(path.0)));
    }
}

impl EnvironmentFile {
    fn list(self, mut section: Section, document: &Document) -> Result<(), Problem> {
        let Self { keep, set } = self;
        let mut names = keep.iter().flatten().chain(set.keys());
        if let Some(name) = names.find(|name| name.is_empty() || name.contains(['=', '\0', '*', ' '])) {
            let message =
                diagnostic!("`{name}` is not the name of a variable", "name each one in full; give values under `set`");
            return Err(document.problem_near(name, message));
        }
        section.set("keep", keep.is_some().then_some(Entry::KeepList));
        section.add("keep", keep.into_iter().flatten().map(Entry::Keep));
        for (name, value) in set {
            section.1.push((Entry::Set(name.clone(), value), vec![section.0.into(), "set".into(), name]));
        }
        Ok(())
    }
}

/// A path from the root, with no `..` in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct AbsolutePath(pub PathBuf);

/// A path that stays inside the folder that it starts from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct RelativePath(pub PathBuf);

fn tidy(text: &str) -> Result<PathBuf, Diagnostic> {
    let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
    if text.contains('\0') || parts.clone().any(|part| part == Component::ParentDir) {
        return Err(diagnostic!("`{text}` is not a plain path", "write it without `..`"));
    }
    Ok(parts.collect())
}

impl FromStr for AbsolutePath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match tidy(text)? {
            path if path.is_absolute() => Ok(Self(path)),
            _ => Err(diagnostic!(
                "`{text}` is not an absolute path",
                "start it with `/`; `~` and variables are not expanded"
            )),
        }
    }
}

impl FromStr for RelativePath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match tidy(text)? {
            path if path.is_relative() && path != Path::new("") => Ok(Self(path)),
            _ => Err(diagnostic!("`{text}` is not a path in the workspace", "write it without a leading `/`")),
        }
    }
}

impl fmt::Display for AbsolutePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl fmt::Display for RelativePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

sandrill_config::text_value!(AbsolutePath, "An absolute path.");
sandrill_config::text_value!(RelativePath, "A path in the workspace.");
