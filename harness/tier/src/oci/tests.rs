use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use proptest::prelude::*;
use tar::EntryType::{self, Directory, Link, Regular, Symlink};

use super::layer::Unpacker;
use super::*;

/// The names are written as they are, whatever they hold. The text is a file's content or a link's target.
fn layer(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, name, text) in entries {
        let (mut header, content) = (tar::Header::new_old(), if *kind == Regular { *text } else { "" });
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if *kind != Regular {
            header.as_old_mut().linkname[..text.len()].copy_from_slice(text.as_bytes());
        }
        header.set_entry_type(*kind);
        header.set_mode(0o4755);
        header.set_uid(7);
        header.set_gid(8);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn listing(root: &Path) -> Vec<String> {
    let mut found = Vec::new();
    sandrill_sys::tree::walk(rustix::fs::CWD, root, sandrill_sys::tree::Denied::Fail, |entry| {
        found.push(entry.path.display().to_string());
        Ok(true)
    })
    .unwrap();
    found.sort();
    found
}

#[test]
fn a_later_layer_replaces_and_hides_what_lies_lower() {
    let folder = tempfile::tempdir().unwrap();
    let (root, owners) = (folder.path().join("root"), Range::available());
    let mut unpacker = Unpacker::new(&root, owners).unwrap();
    let lower = [(Regular, "a/gone", ""), (Regular, "b/old", ""), (Regular, "b/c/old", ""), (Regular, "d/file", "")];
    unpacker.apply(&*layer(&lower)).unwrap();
    let upper = [
        (Regular, "a/.wh.gone", ""),
        (Regular, "b/c/new", "new"),
        (Regular, "b/.wh..wh..opq", ""),
        (Symlink, "d", "/b/c"),
        (Link, "d/same", "b/c/new"),
    ];
    unpacker.apply(&*layer(&upper)).unwrap();
    assert_eq!(listing(&root), ["a", "b", "b/c", "b/c/new", "b/c/same", "d"]);
    let file = root.join("b/c/same").metadata().unwrap();
    assert_eq!((file.len(), file.permissions().mode() & 0o7777), (3, 0o755));
    assert_eq!(file.uid(), owners.map_or(rustix::process::geteuid().as_raw(), |range| range.0 + 7));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(300) })]

    #[test]
    fn no_entry_reaches_outside_the_root(picks in prop::collection::vec((0..4usize, 0..10usize, 0..10usize), 1..8)) {
        let folder = tempfile::tempdir().unwrap();
        let (outside, kept) = (folder.path().join("out"), folder.path().join("out/kept"));
        fs::create_dir(&outside).unwrap();
        fs::write(&kept, "kept").unwrap();
        let before = [&outside, &kept].map(|path| path.metadata().unwrap());
        let (outside_name, kept_name) = (outside.to_str().unwrap(), kept.to_str().unwrap());
        let names = [
            "a", "a/kept", "a/new", "a/.wh.kept", "a/.wh..wh..opq", ".wh...", "../out", "../out/kept", outside_name, kept_name,
        ];
        let mut unpacker = Unpacker::new(&folder.path().join("root"), Range::available()).unwrap();
        for (kind, name, text) in picks {
            _ = unpacker.apply(&*layer(&[([Regular, Directory, Symlink, Link][kind], names[name], names[text])]));
        }
        prop_assert_eq!(listing(&outside), ["kept"]);
        prop_assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
        let facts = |found: &fs::Metadata| (found.mode(), found.uid(), found.len(), found.nlink());
        prop_assert_eq!([&outside, &kept].map(|path| facts(&path.metadata().unwrap())), before.each_ref().map(facts));
    }
}

#[test]
fn a_name_means_the_same_with_the_parts_that_engines_fill_in() {
    assert_eq!(short_name("docker.io/library/python:latest"), short_name("python"));
    assert_ne!(short_name("python:3"), short_name("python"));
}
