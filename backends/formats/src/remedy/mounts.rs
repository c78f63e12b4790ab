//! What the formats that mount the host's paths have in common: which mount opens a hole, and how to close it.

use std::path::{Path, PathBuf};

use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::placeholders::TRUSTED;

use super::draft::Remedy;
use super::need::Need;
use super::sources::Sources;
use crate::paths::{holds_devices, moved};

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

impl Bind {
    /// Whether it stands in the way of this need.
    fn opens(&self, need: &Need) -> bool {
        let place = &self.place;
        match need {
            _ if place.starts_with(WORKSPACE) => false,
            Need::Hide(path) => path.starts_with(place),
            // The mounts below a read-only root may be writable.
            Need::ReadOnly(path) => path.starts_with(place) && (self.is_writable || place == Path::new("/")),
            Need::NoDevices => holds_devices(place),
            Need::NoSockets => {
                place.starts_with("/run") || place.extension().is_some_and(|it| it == "sock" || it == "socket")
            }
            Need::Processes => place.starts_with("/proc"),
            Need::Terminal => Path::new("/dev/pts").starts_with(place),
            _ => false,
        }
    }
}

/// All that some settings mount of the host.
pub struct MountTable(pub(super) Vec<Bind>);

impl MountTable {
    /// The paths that one mount shows all need the same remedy, so a need becomes one for each mount that shows its path.
    pub fn by_mount(&self, need: Need) -> Vec<Need> {
        let (path, same): (_, fn(PathBuf) -> Need) = match &need {
            Need::Hide(path) => (path, Need::Hide),
            Need::ReadOnly(path) => (path, Need::ReadOnly),
            _ => return vec![need],
        };
        let showing = self.0.iter().filter(|bind| path.starts_with(&bind.place) && bind.opens(&need));
        Some(Vec::from_iter(showing.map(|bind| same(bind.place.clone()))))
            .filter(|needs| !needs.is_empty())
            .unwrap_or(vec![need])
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
    /// The targets of the mounts that show nothing of the host, such as a tmpfs. A remedy uncovers nothing below one.
    fn masks(&self, remedy: &Remedy) -> Vec<PathBuf>;
    /// Where calls start, if the settings say.
    fn working_folder(&self, remedy: &Remedy) -> Option<PathBuf>;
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
    // Of the mounts that show one path, the innermost is meant. Each other has a need of its own.
    let innermost = mounts.binds(remedy).into_iter().filter(|bind| bind.opens(need)).map(|bind| bind.place).max();
    let is_about_a_path = matches!(need, Need::Hide(_) | Need::ReadOnly(_));
    let opens = |bind: &Bind| bind.opens(need) && (!is_about_a_path || Some(&bind.place) == innermost.as_ref());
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
            // The workloads run in the project, and would not notice that calls can no longer write where they start.
            remedy.is_manual |= mounts.working_folder(remedy).is_some_and(|folder| folder.starts_with(&bind.target));
            remedy.remark = "If each call gets one of its own there, list it under `private` instead.".into();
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

/// Nothing is mounted where the settings hide the path, show something else there, or protect it already.
fn cover(mounts: &dyn Mounts, remedy: &mut Remedy, project: &Bind, path: &Path, how: Cover) {
    let target = project.target.join(path);
    let holders = mounts.binds(remedy).into_iter().filter(|bind| target.starts_with(&bind.target) && !bind.is_optional);
    let holder = holders
        .filter(|bind| bind.target.starts_with(&project.target))
        .max_by_key(|bind| bind.target.clone())
        .unwrap_or(project.clone());
    let is_masked =
        mounts.masks(remedy).iter().any(|mask| target.starts_with(mask) && mask.starts_with(&holder.target));
    let shows_the_projects = moved(&target, &holder.target, &holder.place) == Some(project.place.join(path));
    if is_masked || !shows_the_projects || !holder.is_writable && how != Cover::Empty {
        return;
    }
    if holder.target == target && how != Cover::Empty {
        (how != Cover::Pin).then(|| mounts.make_read_only(remedy, &holder));
    } else {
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
