//! One thing that a policy lets a call do, which a search can give or take away.

use std::fmt;
use std::path::{Path, PathBuf};

use sandrill_api::Limit;
use sandrill_api::syscall::Syscall;
use sandrill_policy::{Access, Decision, Place, Policy};

/// It holds nearly all of a system, so its folders are granted one by one.
const SPLIT: &str = "/usr";

#[derive(Clone, Debug, PartialEq)]
pub enum Grant {
    Call(Syscall, Decision),
    Place(PathBuf, Place),
    WriteWorkspace,
    WriteProc,
    Limit(Limit, u64),
}

impl Grant {
    pub fn read(path: &Path) -> Self {
        Self::Place(path.into(), Place::Bind { source: path.into(), access: Access::Read, required: true })
    }

    /// Where two grants are about one thing, the later holds.
    pub fn all_in<'a>(policy: &Policy, grants: impl IntoIterator<Item = &'a Self>) -> Policy {
        let mut policy = policy.clone();
        for grant in grants {
            match grant.clone() {
                Self::Call(call, decision) => _ = policy.syscalls.calls.insert(call, decision),
                Self::Place(path, place) => _ = policy.filesystem.places.insert(path, place),
                Self::WriteWorkspace => policy.filesystem.workspace = Access::Write,
                Self::WriteProc => policy.filesystem.proc = Access::Write,
                Self::Limit(limit, amount) => _ = policy.limits.0.insert(limit, amount),
            }
        }
        policy
    }

    /// A policy as what is left of it with no call and no path, and the grants that make it whole again.
    pub fn split(policy: &Policy) -> (Policy, Vec<Self>) {
        let (mut floor, mut grants) = (policy.clone(), Vec::new());
        let calls = floor.syscalls.calls.extract_if(.., |_, decision| *decision != Decision::Never);
        grants.extend(calls.map(|(call, decision)| Self::Call(call, decision)));
        // What is hidden stays so, and a tmpfs may be what covers a part of a folder above it.
        let is_above = |path: &Path| policy.filesystem.places.contains_key(path);
        let covers = |path: &Path, place: &Place| match place {
            Place::Hidden => true,
            Place::Tmpfs | Place::Bind { .. } => path.ancestors().skip(1).any(is_above),
        };
        for (path, place) in floor.filesystem.places.extract_if(.., |path, place| !covers(path, place)) {
            match &place {
                Place::Bind { source, required: false, .. } if !source.exists() => {}
                Place::Bind { source, access: Access::Read, .. }
                    if *source == path
                        && path == Path::new(SPLIT)
                        && let Ok(entries) = path.read_dir() =>
                {
                    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
                    folders.retain(|folder| folder.is_dir() && !is_above(folder));
                    folders.sort();
                    grants.extend(folders.iter().map(|folder| Self::read(folder)));
                }
                _ => grants.push(Self::Place(path, place)),
            }
        }
        let files = &mut floor.filesystem;
        for (access, grant) in [(&mut files.workspace, Self::WriteWorkspace), (&mut files.proc, Self::WriteProc)] {
            grants.extend((std::mem::take(access) == Access::Write).then_some(grant));
        }
        (floor, grants)
    }

    /// What `policy` says in its place.
    pub fn instead_of(&self, policy: &Policy) -> String {
        match self {
            Self::Call(call, _) => match policy.syscalls.calls.get(call) {
                Some(Decision::Never) => "it was under `never`".into(),
                Some(Decision::ByArgument(rule)) => format!("it was held to the rule `{}`", rule.id),
                _ => "it was not listed".into(),
            },
            Self::Place(..) => "it was not there".into(),
            Self::WriteWorkspace | Self::WriteProc => "it was read-only".into(),
            Self::Limit(limit, _) => format!("it was {}", limit.show(policy.limits.get(*limit).unwrap_or(0))),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(call, Decision::ByArgument(rule)) => write!(f, "allow {call} under the rule `{}`", rule.id),
            Self::Call(call, _) => write!(f, "allow {call} with any arguments"),
            Self::Place(path, Place::Tmpfs) => write!(f, "mount an empty {}", path.display()),
            Self::Place(path, _) => write!(f, "show {}", path.display()),
            Self::WriteWorkspace => f.write_str("make the workspace writable"),
            Self::WriteProc => f.write_str("make /proc writable"),
            Self::Limit(limit, amount) => write!(f, "raise {limit} to {}", limit.show(*amount)),
        }
    }
}
