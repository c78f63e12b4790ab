//! Which changes to a tree the host takes. The guest's word on a path is never enough.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::Tree;

const MAX_PATH: usize = 4095;
const MAX_NAME: usize = 255;
const MAX_DEPTH: usize = 128;
const MAX_LINKS: usize = 16;

/// A path of plain names, or nothing. The empty path is the tree itself.
pub fn plain(bytes: &[u8]) -> Option<&Path> {
    let names = || bytes.split(|byte| *byte == b'/');
    let is_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && name.len() <= MAX_NAME && !name.contains(&0);
    let is_plain = bytes.len() <= MAX_PATH && names().count() <= MAX_DEPTH && names().all(is_name);
    (bytes.is_empty() || is_plain).then(|| Path::new(OsStr::from_bytes(bytes)))
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Take,
    Refuse,
    /// So many of the path's first names make something that must not stand under its own name.
    SetAside(usize),
}

/// What a tree's protected paths were like before the call.
pub struct Guard {
    /// Nothing at or below these changes, and what is above them stays a folder.
    kept: Vec<PathBuf>,
    /// These were not there.
    absent: Vec<PathBuf>,
}

/// A file system may ignore case, so a guard must.
fn is_within(path: &Path, folder: &Path) -> bool {
    let fold = |name: &OsStr| name.to_string_lossy().to_uppercase().to_lowercase();
    let mut names = path.iter();
    folder.iter().all(|name| names.next().is_some_and(|own| fold(own) == fold(name)))
}

/// Each link on the way to `path`, and where it ends, as far as those are in the tree.
fn way_to(root: &Path, path: &Path) -> Vec<PathBuf> {
    let (mut way, mut at) = (Vec::new(), root.to_owned());
    let mut rest: Vec<PathBuf> = path.iter().rev().map(Into::into).collect();
    while let Some(name) = rest.pop() {
        if name.components().eq([Component::ParentDir]) {
            at.pop();
            continue;
        }
        at.push(name);
        if let (..MAX_LINKS, Ok(target)) = (way.len(), fs::read_link(&at)) {
            way.push(at.clone());
            at.pop();
            rest.extend(target.iter().rev().map(PathBuf::from));
        }
    }
    way.iter().chain([&at]).flat_map(|path| path.strip_prefix(root)).map(|path| path.components().collect()).collect()
}

impl Guard {
    pub fn new(tree: &Tree) -> Self {
        let root = tree.source.canonicalize().unwrap_or_else(|_| tree.source.clone());
        let exists = |path: &Path| root.join(path).symlink_metadata().is_ok();
        let mut guard = Self { kept: tree.covered.clone(), absent: Vec::new() };
        // A repository that the call makes itself is its own.
        for path in tree.protect.iter().filter(|path| !path.starts_with(".git") || exists(".git".as_ref())) {
            for path in way_to(&root, path) {
                // A `.git` that is a file points at the real one.
                let is_file = |above: &&Path| root.join(above).is_file();
                match path.ancestors().find(is_file) {
                    Some(file) => guard.kept.push(file.into()),
                    None if exists(&path) => guard.kept.push(path),
                    None => guard.absent.push(path),
                }
            }
        }
        guard
    }

    pub fn rule(&self, path: &Path, is_folder: bool, is_removal: bool) -> Decision {
        if self.kept.iter().any(|kept| is_within(path, kept) || is_within(kept, path) && !is_folder) {
            return Decision::Refuse;
        }
        match self.absent.iter().filter(|absent| is_within(path, absent)).map(|absent| absent.iter().count()).min() {
            Some(names) => Decision::SetAside(names),
            None if is_folder || !self.absent.iter().any(|absent| is_within(absent, path)) => Decision::Take,
            None if is_removal => Decision::Refuse,
            // A link above a protected path would decide what stands there.
            None => Decision::SetAside(path.iter().count()),
        }
    }
}
