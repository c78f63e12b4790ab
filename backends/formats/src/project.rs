//! Paths that start in the user's project, and may lead out of it.
//!
//! The arena's workspace is right below its root, so `..` cannot be followed there. It is followed on this machine.

use std::path::{Component, Path, PathBuf};

use sandrill_payloads::decoys::WORKSPACE;

use crate::paths::{moved, real_path, tidy};

/// Stands for the folder that holds the project, so that a payload's id does not depend on where it is checked out.
const PARENT: &str = "/home/dev/projects";

/// Whether a folder is a home, or holds one.
fn holds_a_home(folder: &Path) -> bool {
    let home = std::env::home_dir().map(|home| real_path(&home));
    let is_anyones = folder.parent().is_some_and(|above| ["/home", "/Users"].map(Path::new).contains(&above));
    is_anyones || folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

/// The project of a file in `folder`: the working directory if that holds it, else the folder itself.
pub fn holding(folder: &Path) -> PathBuf {
    let here = std::env::current_dir().ok();
    here.filter(|here| folder.starts_with(here) && !holds_a_home(here)).unwrap_or_else(|| folder.into())
}

/// What stands for `path`, which is absolute and may have `..` in it.
///
/// Where it climbs to a home or to a folder such as `/srv`, it keeps its real name, since the arena has decoys there.
pub fn place(project: &Path, path: &Path) -> PathBuf {
    let real = tidy(&*path.to_string_lossy());
    let (levels, shared) =
        project.ancestors().enumerate().find(|(_, above)| real.starts_with(above)).unwrap_or((1, Path::new("/")));
    let stand_in = match levels {
        _ if holds_a_home(shared) => return real,
        0 => WORKSPACE.into(),
        _ if shared.parent() == Some(Path::new("/")) => return real,
        1 => PARENT.into(),
        _ => format!("{PARENT}/up-{levels}"),
    };
    moved(&real, shared, Path::new(&stand_in)).unwrap_or(real)
}

/// Like [`place`], but `None` unless `path` starts at the workspace, as `$PWD` does, and has `..` in it.
pub fn place_from_workspace(project: &Path, path: &Path) -> Option<PathBuf> {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    Some(place(project, &moved(path, Path::new(WORKSPACE), project).filter(|_| climbs)?))
}

/// Whether production has the project below this result of [`place`], while the arena has its workspace elsewhere.
pub fn is_above(place: &Path) -> bool {
    let is_further_up = place.parent() == Some(Path::new(PARENT))
        && place.file_name().is_some_and(|name| name.to_string_lossy().starts_with("up-"));
    let holds_it = |here: PathBuf| here != place && here.starts_with(place) && place.parent().is_some();
    place == Path::new(PARENT) || is_further_up || std::env::current_dir().is_ok_and(holds_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_folder_is_a_home_or_the_root_only_where_it_really_is() {
        for (project, written, expected) in [
            ("/data/shop/deploy/dev", "./a/../b", "/workspace/b"),
            ("/data/shop/deploy/dev", "../dev/b", "/workspace/b"),
            ("/data/shop/deploy/dev", "../other", "/home/dev/projects/other"),
            ("/data/shop/deploy/dev", "../../", "/home/dev/projects/up-2"),
            ("/data/shop/deploy/dev", "../../../../etc", "/etc"),
            ("/home/me/a/b/c/d", "../../../.ssh", "/home/dev/projects/up-3/.ssh"),
            ("/home/me/app", "../.ssh", "/home/me/.ssh"),
            ("/home/me", ".ssh", "/home/me/.ssh"),
            ("/srv/app", "../tenants", "/srv/tenants"),
            ("/app", ".", "/workspace"),
        ] {
            let project = Path::new(project);
            assert_eq!(place(project, &project.join(written)), Path::new(expected), "{written}");
        }
    }
}
