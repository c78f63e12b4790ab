//! Paths as settings files write them.

use std::path::{Component, Path, PathBuf};

/// The path with its links followed, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
    found.map_or(path.into(), |(real, rest)| real.components().chain(rest.components()).collect())
}

/// Where `path` is once the folder `from` is at `to`.
pub fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
}

/// The path made absolute, with `.` and `..` resolved as text.
pub fn tidy(path: &(impl AsRef<Path> + ?Sized)) -> PathBuf {
    path.as_ref().components().fold(PathBuf::from("/"), |mut done, part| {
        match part {
            Component::Normal(name) => done.push(name),
            Component::ParentDir => _ = done.pop(),
            _ => {}
        }
        done
    })
}

/// Whether binding this path gives a sandbox more of the host's devices than every program needs.
pub fn holds_devices(source: &Path) -> bool {
    const HARMLESS: &[&str] = &[
        "null", "zero", "full", "random", "urandom", "tty", "shm", "mqueue", "log", "fd", "stdin", "stdout", "stderr",
        "ptmx",
    ];
    source == Path::new("/")
        || source.strip_prefix("/dev").is_ok_and(|rest| !HARMLESS.iter().any(|name| rest.starts_with(name)))
}
