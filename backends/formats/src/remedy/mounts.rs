//! What the formats that mount the host's paths have in common: which mount opens a hole, and how to close it.

use std::path::{Path, PathBuf};

use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::placeholders::TRUSTED;

use super::draft::Remedy;
use super::need::Need;
use super::sources::Sources;
use crate::paths::holds_devices;

/// What programs need of a host's root. All but the first may be missing.
pub(super) const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64";
/// What they need of its /etc. None holds a secret.
pub(super) const SYSTEM_FILES: &str = "/etc/alternatives /etc/ld.so.cache /etc/passwd /etc/group /etc/hosts \
    /etc/nsswitch.conf /etc/resolv.conf /etc/localtime /etc/ssl/certs /etc/protocols /etc/services /etc/os-release";
pub(super) const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// A path of the host that the settings show to calls.
#[derive(Clone, Debug)]
pub(super) struct Bind {
    /// Its number among the format's own entries.
    pub entry: usize,
    /// As the settings write it.
    pub source: String,
    /// The source, as the arena names it.
    pub place: PathBuf,
    pub target: PathBuf,
    pub is_writable: bool,
    /// Whether the sandbox does without it if it is missing.
    pub is_optional: bool,
}

/// All that some settings mount of the host.
pub struct MountTable(pub(super) Vec<Bind>);

impl MountTable {
    /// The paths that one mount shows all need the same remedy, so they become one need.
    pub fn widen(&self, need: Need) -> Need {
        let source = |path: PathBuf| {
            self.0.iter().map(|bind| &bind.place).filter(|place| path.starts_with(place)).max().cloned().unwrap_or(path)
        };
        match need {
            Need::Hide(path) => Need::Hide(source(path)),
            Need::ReadOnly(path) => Need::ReadOnly(source(path)),
            other => other,
        }
    }
}

/// A new mount of a file or a folder.
pub(super) struct NewBind {
    pub source: String,
    pub target: String,
    pub is_writable: bool,
    pub is_file: bool,
}

pub(super) trait Mounts {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind>;
    /// Puts in its place what calls needed it for, such as the system's folders or a private /tmp.
    fn remove(&self, remedy: &mut Remedy, bind: &Bind);
    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind);
    /// `project` is the mount that it goes inside.
    fn add(&self, remedy: &mut Remedy, new: &NewBind, project: &Bind);

    /// The mount that calls work in, if the settings have one.
    fn project(&self, remedy: &Remedy) -> Option<Bind> {
        self.binds(remedy).into_iter().rfind(|bind| bind.place == Path::new(WORKSPACE))
    }
}

/// The project of settings that show it only as a part of a folder above it, or leave it to their caller.
pub(super) fn workspace_in_place() -> Bind {
    let path = PathBuf::from(WORKSPACE);
    Bind {
        entry: 0,
        source: WORKSPACE.into(),
        place: path.clone(),
        target: path,
        is_writable: true,
        is_optional: false,
    }
}

/// Writes the remedy for a need that is about mounts.
pub(super) fn mend(mounts: &dyn Mounts, remedy: &mut Remedy, need: &Need, sources: &Sources) {
    let opens = |bind: &Bind| match need {
        _ if bind.place.starts_with(WORKSPACE) => false,
        Need::Hide(path) => path.starts_with(&bind.place),
        // The mounts below a read-only one may be writable.
        Need::ReadOnly(path) => path.starts_with(&bind.place) && (bind.is_writable || bind.place.parent().is_none()),
        Need::NoDevices => holds_devices(&bind.place),
        Need::NoSockets => {
            bind.place.starts_with("/run") || bind.place.extension().is_some_and(|it| it == "sock" || it == "socket")
        }
        Need::Processes => bind.place.starts_with("/proc"),
        Need::Terminal => Path::new("/dev/pts").starts_with(&bind.place) || bind.place == Path::new("/dev/tty"),
        _ => false,
    };
    let mut done = Vec::new();
    while let Some(bind) = mounts
        .binds(remedy)
        .into_iter()
        .rfind(|bind| opens(bind) && !done.contains(&(bind.place.clone(), bind.target.clone())))
    {
        done.push((bind.place.clone(), bind.target.clone()));
        if crate::project::is_above(&bind.place) && mounts.project(remedy).is_none() {
            remedy.advise(format!("mount the project alone, and not all of {}", bind.source));
        } else if matches!(need, Need::ReadOnly(_))
            && !sources.secrets.iter().any(|secret| secret.starts_with(&bind.place))
        {
            mounts.make_read_only(remedy, &bind);
        } else {
            mounts.remove(remedy, &bind);
        }
    }
    let Some(project) = mounts.project(remedy) else { return };
    match need {
        Need::HideInProject(path) => cover(mounts, remedy, &project, path, Cover::Empty),
        Need::ProtectProject => {
            let step = "mount .git/hooks, .git/config, .envrc and the project's other such paths read-only";
            remedy.as_one_step(step, |remedy| {
                // A folder that is a mount cannot be renamed, and so cannot be swapped for another.
                [".git", ".github"]
                    .iter()
                    .for_each(|above| cover(mounts, remedy, &project, Path::new(above), Cover::Pin));
                for (path, text) in TRUSTED.iter() {
                    cover(mounts, remedy, &project, path, if text.is_some() { Cover::File } else { Cover::Folder });
                }
                sources.file.iter().for_each(|file| protect_own_file(mounts, remedy, file, sources));
            });
            remedy.remark = "Each must exist, and `harden` writes a script that sees to that.".into();
        }
        _ => {}
    }
}

/// How a path of the project is mounted again.
#[derive(Clone, Copy, PartialEq)]
enum Cover {
    /// A folder that stays writable.
    Pin,
    Folder,
    File,
    /// With /dev/null in its place.
    Empty,
}

fn cover(mounts: &dyn Mounts, remedy: &mut Remedy, project: &Bind, path: &Path, how: Cover) {
    let target = project.target.join(path);
    if mounts.binds(remedy).iter().all(|bind| bind.target != target || bind.is_optional) {
        let own = format!("{}/{}", project.source.trim_end_matches('/'), path.display());
        let source = if how == Cover::Empty { "/dev/null".into() } else { own };
        let (is_writable, is_file) = (how == Cover::Pin, matches!(how, Cover::File | Cover::Empty));
        mounts.add(remedy, &NewBind { source, target: target.display().to_string(), is_writable, is_file }, project);
    }
}

/// A call that could change the settings, or their seccomp profile, would choose the next call's sandbox.
pub(super) fn protect_own_file(mounts: &dyn Mounts, remedy: &mut Remedy, file: &Path, sources: &Sources) {
    if let Some((project, path)) = mounts.project(remedy).zip(sources.in_project(file)) {
        remedy.as_one_step(&format!("mount {} read-only", path.display()), |remedy| {
            cover(mounts, remedy, &project, &path, Cover::File)
        });
    }
}
