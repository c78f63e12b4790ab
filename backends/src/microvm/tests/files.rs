//! What a guest sends back, applied with no Landlock behind it.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use proptest::prelude::*;

use super::{entry, file, seeded};
use crate::microvm::copier::unpack::Unpacker;
use crate::microvm::copier::{FromCopier, MAX_BYTES, Tree};
use crate::microvm::wire::tree::{self, FILE, FOLDER, LINK};
use crate::microvm::wire::{Entry, Item};

/// A workspace, and a folder beside it that must never change.
struct Scene(tempfile::TempDir, Tree);

impl Scene {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        for folder in ["outside", "work/.git", "work/scripts/hooks", "work/hidden"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for path in ["outside/key", "work/.git/config", "work/notes", "work/hidden/key"] {
            fs::write(at(path), "old").unwrap();
        }
        symlink("../outside", at("work/out")).unwrap();
        symlink("../scripts/hooks", at("work/.git/hooks")).unwrap();
        fs::hard_link(at("outside/key"), at("work/twin")).unwrap();
        let protect = [".git/hooks", ".git/config", ".envrc", "ci/deploy"].map(PathBuf::from).into();
        let tree = Tree { source: at("work"), writable: true, covered: vec!["hidden".into()], protect };
        Self(top, tree)
    }

    fn apply(&self, items: impl IntoIterator<Item = Vec<Item>>) -> io::Result<Vec<FromCopier>> {
        let mut unpacker = Unpacker::new(std::slice::from_ref(&self.1));
        items.into_iter().flatten().try_for_each(|item| unpacker.take(item))?;
        unpacker.finish()
    }

    fn picture(&self, path: &str) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let root = self.0.path().join(path);
        let listed = tree::list(&root, &[]).into_iter().flatten();
        let content = |path: &Path, found: &fs::Metadata| match found.is_symlink() {
            true => fs::read_link(path).unwrap().into_os_string().into_encoded_bytes(),
            false => found.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default(),
        };
        listed
            .map(|(path, found)| (path.clone(), (found.mode(), content(&tree::locate(&root, &path), &found))))
            .collect()
    }

    fn guarded(&self) -> Vec<BTreeMap<PathBuf, (u32, Vec<u8>)>> {
        let paths = ["outside", "work/.git/config", "work/.git/hooks/", "work/hidden", "work/.envrc", "work/ci/deploy"];
        paths.map(|path| self.picture(path)).into()
    }
}

#[test]
fn a_tree_comes_back_as_it_was_sent() {
    let (from, mut to) = (Scene::new(), Scene::new());
    to.1 = Tree { source: to.0.path().join("new"), writable: true, ..Tree::default() };
    fs::create_dir(&to.1.source).unwrap();
    fs::write(from.1.source.join("large"), (0..200_000u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
    fs::write(from.1.source.join("empty"), "").unwrap();
    let mut items = Vec::new();
    for entry in &tree::list(&from.1.source, &[]).unwrap() {
        let mut send = |item| {
            items.push(item);
            Ok(())
        };
        tree::pack(0, &from.1.source, entry, &mut send).unwrap();
    }
    assert_eq!(to.apply([items]).unwrap(), []);
    assert_eq!(to.picture("new"), from.picture("work"));
    let time = |root: &Path| fs::metadata(root.join("scripts")).unwrap().modified().unwrap();
    assert_eq!(time(&to.1.source), time(&from.1.source));
}

#[test]
fn a_path_that_leads_out_is_refused() {
    let link = entry("new", LINK, "../outside");
    for items in [
        vec![file("../outside/key", "x")],
        vec![file("/etc/x", "x")],
        vec![file("a//b", "x")],
        vec![file("out/key", "x")],
        vec![entry("out/key", 0, "")],
        vec![link, file("new/key", "x")],
        vec![entry("device", 0o060_666, "")],
        vec![vec![Item::Content("x".into())]],
    ] {
        let scene = Scene::new();
        let before = scene.guarded();
        assert_eq!(scene.apply(items.clone()).unwrap_err().kind(), io::ErrorKind::InvalidData, "{items:?}");
        assert_eq!(scene.guarded(), before);
    }
}

#[test]
fn protected_paths_are_kept_and_new_ones_set_aside() {
    let scene = Scene::new();
    let before = scene.guarded();
    let refused = [".git/config", ".GIT/Config", "scripts/hooks/pre-commit", "hidden/key"];
    let mut items: Vec<_> = refused.iter().map(|path| file(path, "new")).collect();
    items.extend([entry(".git", 0, ""), file(".envrc", "new"), entry("ci", LINK, "scripts"), file("twin", "new")]);
    items.push(entry("tool", FILE | 0o6755, "new"));
    let notes = refused.iter().chain(&[".git"]).map(|path| FromCopier::Refused((*path).into()));
    let notes = notes.chain([".envrc", "ci"].map(|path| FromCopier::SetAside(path.into())));
    assert_eq!(scene.apply(items).unwrap(), notes.collect::<Vec<_>>());
    assert_eq!(scene.guarded(), before);
    let work = scene.picture("work");
    assert_eq!(work[Path::new("tool")], (FILE as u32 | 0o755, "new".into()));
    assert_eq!(work[Path::new("twin")].1, b"new");
    assert!(
        work.iter().any(|(path, (_, text))| path.to_str().unwrap().starts_with(".envrc.set-aside") && text == b"new")
    );
}

#[test]
fn a_file_that_is_cut_off_or_too_large_leaves_the_old_one() {
    for (size, kind) in [(10, io::ErrorKind::InvalidData), (MAX_BYTES + 1, io::ErrorKind::QuotaExceeded)] {
        let scene = Scene::new();
        let before = scene.picture("work");
        let entry = Entry { tree: 0, path: "notes".into(), mode: FILE | 0o644, time: 0, size };
        assert_eq!(scene.apply([vec![Item::Entry(entry), Item::Content("half".into())]]).unwrap_err().kind(), kind);
        assert_eq!(scene.picture("work"), before);
    }
}

#[test]
fn nothing_comes_back_to_a_read_only_tree() {
    let mut scene = Scene::new();
    scene.1.writable = false;
    let before = scene.picture("work");
    assert_eq!(scene.apply([file("notes", "new"), entry("twin", 0, "")]).unwrap().len(), 2);
    assert_eq!(scene.picture("work"), before);
}

fn any_entry() -> impl Strategy<Value = Vec<Item>> {
    let names =
        ["..", "out", "outside", "key", ".git", "hooks", "config", "scripts", "hidden", "ci", "deploy", ".envrc", "a"];
    let path =
        move || prop::collection::vec(prop::sample::select(names.to_vec()), 1..3).prop_map(|names| names.join("/"));
    (path(), path(), 0..4).prop_map(|(path, other, kind)| match kind {
        0 => entry(&path, 0, ""),
        1 => entry(&path, FOLDER | 0o700, ""),
        2 => entry(&path, LINK, &other),
        _ => file(&path, "new"),
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_sequence_of_changes_touches_what_is_guarded(entries in prop::collection::vec(any_entry(), 1..60)) {
        let scene = Scene::new();
        let before = scene.guarded();
        // A real guest is ended at its first error. Going on tries more states.
        let mut unpacker = Unpacker::new(std::slice::from_ref(&scene.1));
        entries.into_iter().flatten().for_each(|item| _ = unpacker.take(item));
        _ = unpacker.finish();
        prop_assert_eq!(scene.guarded(), before);
        prop_assert_eq!(fs::read_dir(scene.0.path()).unwrap().count(), 2);
    }
}
