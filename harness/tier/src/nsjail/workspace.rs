//! The workspace, which the harness binds if the file does not.
//!
//! In `run` that mount is sandrill's doing, so sandrill protects what the host trusts in it. A drill does not: its
//! verdicts are about the file, which nsjail carries out with no such help.

use std::path::{Path, PathBuf};

use sandrill_backends::jail::Protected;
use sandrill_formats::nsjail::config::Mount;
use sandrill_formats::paths::{moved, real_path};
use sandrill_policy::Policy;

use super::{Setup, text};
use crate::Site;

/// Where a mount of the user's goes that would hide the workspace.
const MOVED: &str = "/workspace.moved";

fn trusted_paths() -> Vec<PathBuf> {
    Policy::default().filesystem.protect.into_iter().collect()
}

fn in_place(path: &Path, rw: bool) -> Mount {
    Mount { src: text(path), dst: text(path), is_bind: true, rw, ..Mount::default() }
}

impl Setup<'_> {
    pub(super) fn add_workspace(&mut self, mounts: &mut Vec<Mount>, workspace: &Path) {
        let shows_it = |mount: &Mount| {
            let is_whole = Path::new(&mount.src) == workspace && [&mount.src, &self.config.cwd].contains(&&mount.dst);
            mount.shows_source()
                && (is_whole || mount.rw && mount.src == mount.dst && workspace.starts_with(&mount.src))
        };
        let above = mounts.iter().rposition(|mount| workspace.starts_with(&mount.dst));
        if mounts[above.unwrap_or(0)..].iter().any(shows_it) {
            return;
        }
        // Covering it would hide whatever it exposes, and leaving its own covers behind would expose more.
        if let Some(at) = above.filter(|at| mounts[*at].shows_source() && Path::new(&mounts[*at].dst) == workspace) {
            let follow = |mount: &Mount| {
                Some(Mount { dst: text(&moved(Path::new(&mount.dst), workspace, Path::new(MOVED))?), ..mount.clone() })
            };
            let below: Vec<Mount> = mounts[at + 1..].iter().filter_map(follow).collect();
            mounts[at].dst = MOVED.into();
            mounts.extend(below);
            self.changed(format_args!("its mount at {} is at {MOVED}", workspace.display()));
        }
        self.changed(format_args!("{} is bound writable, for the call's own files", workspace.display()));
        let mut added = vec![in_place(workspace, true)];
        if self.site == Site::Arena {
            self.tier.note(
                "Only the file's own mounts guard the workspace's hooks here, as under nsjail. `run` protects them."
                    .into(),
            );
        } else {
            added.extend(self.protect(workspace));
        }
        // Before the mounts below it, which may protect parts of it.
        let at = above.map_or(0, |at| at + 1);
        mounts.splice(at..at, added);
    }

    /// The mounts for the trusted paths that exist. `run` sets aside those that the call makes.
    fn protect(&mut self, workspace: &Path) -> Vec<Mount> {
        self.tier.watched = trusted_paths();
        let mut covers: Vec<(PathBuf, bool)> = (Protected::new(&self.tier.watched).watch().into_iter())
            .filter_map(|(path, flags)| Some((path.canonicalize().ok()?, flags.is_empty())))
            // A link may lead to what the file does not show.
            .filter(|(real, _)| real.starts_with(workspace))
            .collect();
        covers.sort();
        covers.dedup_by(|later, first| later.0 == first.0 || !first.1 && later.0.starts_with(&first.0));
        covers.iter().map(|(path, rw)| in_place(path, *rw)).collect()
    }

    /// Says what the file's own settings leave open in `run`. Without `mounts` the call shares the host's.
    pub(super) fn warn_of_trusted_paths(&mut self, mounts: Option<&[Mount]>) {
        let Some(workspace) = self.spec.real_workspace().filter(|_| self.site != Site::Arena) else { return };
        let is_writable = |path: &&PathBuf| {
            let path = workspace.join(path);
            let Some(mounts) = mounts else { return true };
            mounts.iter().enumerate().filter(|(_, mount)| mount.shows_source() && mount.rw).any(|(at, mount)| {
                let inside = moved(&path, &real_path(Path::new(&mount.src)), Path::new(&mount.dst));
                inside.is_some_and(|inside| !mounts[at + 1..].iter().any(|later| inside.starts_with(&later.dst)))
            })
        };
        let is_watched = |path: &PathBuf| !self.tier.watched.is_empty() && (path.is_symlink() || !path.exists());
        let trusted = trusted_paths();
        let mut open: Vec<&PathBuf> = trusted.iter().filter(|path| !is_watched(path)).filter(is_writable).collect();
        open.sort_by_key(|path| (!path.exists(), !path.ends_with("hooks")));
        let can_unmount = self.config.keep_caps || self.config.cap.iter().any(|cap| cap == "CAP_SYS_ADMIN");
        if let Some(first) = open.first() {
            let what =
                format!("the file lets the call write {}, which the host may later run or trust", first.display());
            self.gap(what, "bind it read-only, or leave the working directory for sandrill to mount");
        } else if can_unmount && !self.tier.watched.is_empty() {
            let what = "the call keeps CAP_SYS_ADMIN, so it can undo the protection of .git/hooks and its like";
            self.gap(what.into(), "drop that capability");
        }
    }
}
