//! A policy as it is written. Whatever a file does not mention keeps its default, list entries included.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::network::NetworkFile;
use super::syscalls::SyscallsFile;
use super::{Access, LimitsFile, Place, Policy};
use crate::document::{Document, Problem, Version};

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
    keep: Vec<String>,
    set: BTreeMap<String, String>,
}

impl PolicyFile {
    pub(super) fn apply(self, policy: &mut Policy, document: &Document) -> Result<(), Problem> {
        self.filesystem.apply(policy, document)?;
        self.network.apply(&mut policy.network, document)?;
        let EnvironmentFile { keep, set } = self.environment;
        let bad_name =
            keep.iter().chain(set.keys()).find(|name| name.is_empty() || name.contains(['=', '\0', '*', ' ']));
        if let Some(name) = bad_name {
            let message =
                format!("`{name}` is not the name of a variable\nname each one in full; give values under `set`");
            return Err(document.problem_near(name, &message));
        }
        policy.environment.keep.extend(keep);
        policy.environment.set.extend(set);
        self.limits.apply(&mut policy.limits);
        self.syscalls.apply(&mut policy.syscalls, document)
    }
}

impl FilesystemFile {
    fn apply(self, policy: &mut Policy, document: &Document) -> Result<(), Problem> {
        let filesystem = &mut policy.filesystem;
        if self.inherit == Some(false) {
            filesystem.places.clear();
            filesystem.protect.clear();
        }
        let bind = |source: &AbsolutePath, access| Place::Bind { source: source.0.clone(), access, required: true };
        let places = (self.read.iter().map(|path| ("read", path, bind(path, Access::Read))))
            .chain(self.write.iter().map(|path| ("write", path, bind(path, Access::Write))))
            .chain(self.mounts.iter().map(|mount| ("mounts", &mount.target, bind(&mount.source, mount.access))))
            .chain(self.tmpfs.iter().map(|path| ("tmpfs", path, Place::Tmpfs)))
            .chain(self.hide.iter().map(|path| ("hide", path, Place::Hidden)));
        let mut seen = BTreeSet::new();
        for (key, path, place) in places {
            let before = filesystem.places.insert(path.0.clone(), place.clone());
            if !seen.insert(path) && before != Some(place) {
                return Err(document.problem(&["filesystem", key], &format!("`{path}` has two meanings\nlist it once")));
            }
        }
        filesystem.workspace = self.workspace.unwrap_or(filesystem.workspace);
        filesystem.proc = self.proc.unwrap_or(filesystem.proc);
        filesystem.protect.extend(self.protect.into_iter().map(|path| path.0));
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

fn tidy(text: &str) -> Result<PathBuf, String> {
    let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
    if text.contains('\0') || parts.clone().any(|part| part == Component::ParentDir) {
        return Err(format!("`{text}` is not a plain path\nwrite it without `..`"));
    }
    Ok(parts.collect())
}

impl FromStr for AbsolutePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match tidy(text)? {
            path if path.is_absolute() => Ok(Self(path)),
            _ => {
                Err(format!("`{text}` is not an absolute path\nstart it with `/`; `~` and variables are not expanded"))
            }
        }
    }
}

impl FromStr for RelativePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match tidy(text)? {
            path if path.is_relative() && path != Path::new("") => Ok(Self(path)),
            _ => Err(format!("`{text}` is not a path in the workspace\nwrite it without a leading `/`")),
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

crate::text_value!(AbsolutePath, "An absolute path.");
crate::text_value!(RelativePath, "A path in the workspace.");
