//! The parts of a build that need neither apt nor a network, on inputs that are made here.

use std::io::{Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tar::EntryType;
use tempfile::{TempDir, tempdir};

use super::apt::Package;
use super::compression::LZ4_MAGIC;
use super::*;

const LIMIT: usize = 1 << 20;

/// The formats that this host can write. gzip and the two that need no program are always among them.
fn formats() -> Vec<&'static str> {
    let programs = ["xz", "zstd"].into_iter().filter(|program| {
        let is_there = tool::find(program).is_some();
        assert!(is_there || std::env::var_os("SANDRILL_TEST_ALL").is_none(), "this test needs {program}");
        is_there
    });
    ["none", "lz4", "gzip"].into_iter().chain(programs).collect()
}

fn pack(format: &str, bytes: &[u8]) -> Vec<u8> {
    let block = |part| {
        let packed = lz4_flex::block::compress(part);
        [&(packed.len() as u32).to_le_bytes()[..], &packed].concat()
    };
    match format {
        "none" => bytes.to_vec(),
        "lz4" => LZ4_MAGIC.iter().copied().chain(bytes.chunks(1000).flat_map(block)).collect(),
        program => {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
            tool::run(tool::command(program, program).unwrap().arg("-1c").stdin(file)).unwrap().stdout
        }
    }
}

/// What the kernel's build makes of a `vmlinux`.
fn payload(format: &str, kernel: &[u8]) -> Vec<u8> {
    let size = (kernel.len() as u32).to_le_bytes();
    [&pack(format, kernel)[..], if matches!(format, "none" | "gzip") { &[] } else { &size }].concat()
}

fn bz_image(payload: &[u8], sectors: u8, offset: u32) -> Vec<u8> {
    let setup = if sectors == 0 { 4 } else { usize::from(sectors) };
    let mut image = vec![0; (setup + 1) * 512 + offset as usize];
    image[0x1f1] = sectors;
    image[0x202..0x208].copy_from_slice(b"HdrS\x0f\x02");
    image[0x248..0x24c].copy_from_slice(&offset.to_le_bytes());
    image[0x24c..0x250].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    [&image, payload].concat()
}

fn vmlinux(body: &[u8]) -> Vec<u8> {
    [b"\x7fELF", body].concat()
}

/// An ELF file with the null section, the sections' names and `.modinfo`.
fn module(depends: &str) -> Vec<u8> {
    let (names, info) = (b"\0.shstrtab\0.modinfo\0", format!("softdepends=other\0depends={depends}\0"));
    let mut file = vec![0; 4 * 64];
    file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    let header = [(40, 64), (58, 64), (60, 3), (62, 1)];
    let section = |at, name, kind, start, size| [(at, name), (at + 4, kind), (at + 24, start), (at + 32, size)];
    let sections = [section(128, 1, 3, 256, names.len()), section(192, 11, 1, 256 + names.len(), info.len())];
    for &(at, value) in header.iter().chain(sections.as_flattened()) {
        file[at..at + 2].copy_from_slice(&(value as u16).to_le_bytes());
    }
    [&file[..], names, info.as_bytes()].concat()
}

/// Each entry is its kind, path, link's target and mode. Paths go in unchecked, and a file holds "new".
fn archive(entries: &[(EntryType, &str, &str, u32)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, path, target, mode) in entries {
        let content: &[u8] = if kind.is_file() { b"new" } else { b"" };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}

/// A tree with a file `kept` beside it. It lies deep, so that a `..` which got out would still land in the scratch folder.
struct Staging {
    scratch: TempDir,
    beside: PathBuf,
    tree: Tree,
}

impl Staging {
    fn new() -> Self {
        // An absolute path must fit a tar header.
        let scratch = TempDir::new_in("/tmp").unwrap();
        let beside = scratch.path().join("d/".repeat(20));
        let tree = Tree::new(beside.join("top")).unwrap();
        fs::write(beside.join("kept"), "as it was").unwrap();
        Self { scratch, beside, tree }
    }

    /// Each path outside the tree with its mode, and for a file its size and count of links.
    fn outside(&self) -> Vec<(PathBuf, u32, Option<[u64; 2]>)> {
        let all = tree::walk(self.scratch.path()).unwrap().into_iter();
        all.filter(|(path, _)| !path.starts_with(self.tree.top()))
            .map(|(path, found)| (path, found.mode(), found.is_file().then(|| [found.len(), found.nlink()])))
            .collect()
    }
}

fn request(names: &[&str]) -> Result<Request, Error> {
    Request::new(&names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 48, ..ProptestConfig::default()
    })]

    #[test]
    fn a_bzimage_gives_its_kernel_whole_or_not_at_all(
        format in select(formats()), body in vec(any::<u8>(), 0..3000), sectors in 0..40u8, offset in 0..999u32,
        cut in any::<Index>(),
    ) {
        let kernel = vmlinux(&body);
        let image = bz_image(&payload(format, &kernel), sectors, offset);
        prop_assert!(kernel::extract(image[..cut.index(image.len())].to_vec(), LIMIT).is_err());
        prop_assert_eq!(kernel::extract([&image[..], b"a signature"].concat(), LIMIT).unwrap(), kernel);
    }

    #[test]
    fn a_bzimage_with_a_damaged_header_gives_a_kernel_or_one_line(
        format in select(formats()), at in prop_oneof![Just(0x1f1), 0x202..0x208usize, 0x248..0x250usize, 1024..1040usize],
        byte in prop_oneof![0..8u8, any::<u8>()],
    ) {
        let mut image = bz_image(&payload(format, &vmlinux(&[7; 2000])), 1, 0);
        image[at] = byte;
        match kernel::extract(image, LIMIT) {
            Ok(kernel) => prop_assert!(kernel.starts_with(b"\x7fELF")),
            Err(why) => prop_assert_eq!(why.to_string().lines().count(), 1),
        }
    }

    #[test]
    fn modules_come_once_each_after_what_they_need(
        needs in vec(vec(any::<Index>(), 0..3), 1..8), wanted in vec(any::<Index>(), 1..4),
    ) {
        // Each needs only those with lower numbers, so there is no cycle.
        let needs_of = |number: usize| needs[number].iter().filter(move |_| number > 0).map(move |at| at.index(number));
        let folder = tempdir().unwrap();
        for number in 0..needs.len() {
            let depends: Vec<_> = needs_of(number).map(|needed| format!("m-{needed}")).collect();
            fs::write(folder.path().join(format!("m-{number}.ko")), module(&depends.join(","))).unwrap();
        }
        let wanted: Vec<_> = wanted.iter().map(|at| at.index(needs.len())).collect();
        let names: Vec<_> = wanted.iter().map(|number| format!("m_{number}")).collect();
        let read = read_modules(folder.path(), &names.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        let order: Vec<usize> = read.iter().map(|(name, _)| name.strip_prefix("m_").unwrap().parse().unwrap()).collect();
        prop_assert!(wanted.iter().all(|number| order.contains(number)));
        for (at, number) in order.iter().enumerate() {
            let (before, after) = order.split_at(at);
            prop_assert!(!before.contains(number) && needs_of(*number).all(|needed| before.contains(&needed)));
            prop_assert!(wanted.contains(number) || after.iter().any(|&later| needs_of(later).any(|n| n == *number)));
        }
    }

    #[test]
    fn a_line_of_apt_reads_back(
        uri in "[ -~]{0,30}", name in "[a-z0-9][a-z0-9+.-]{1,12}", version in "([1-9]:)?[0-9][a-z0-9+.~-]{0,12}",
        size in any::<u64>(), checksum in "SHA256:[0-9a-f]{64}",
    ) {
        let file = format!("{name}_{}_amd64.deb", version.replace(':', "%3a"));
        let line = format!("'{uri}' {file} {size} {checksum}");
        prop_assert_eq!(Package::parse(&line), Some(Package { name, version, file, size, checksum }));
    }

    #[test]
    fn one_foreign_character_spoils_a_name(start in "[a-z0-9][a-z0-9+.-]{0,9}", end in "[a-z0-9+.]", odd in "[^a-z0-9+.-]") {
        let (good, bad) = (format!("{start}{end}"), format!("{start}{odd}{end}"));
        prop_assert!(request(&[&good]).is_ok() && request(&[&good, &bad]).is_err());
    }

    #[test]
    fn unpacking_changes_nothing_outside_the_staging_folder(
        entries in vec((
            select(vec![EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link]),
            [(); 2].map(|()| "(@/)?((a|b|\\.\\.)/){0,2}(a|b|kept|\\.\\.)"),
        ), 1..24),
    ) {
        let staging = Staging::new();
        let before = staging.outside();
        for (kind, paths) in entries {
            let [path, target] = paths.map(|path| path.replace("@/", staging.beside.to_str().unwrap()));
            // One at a time, so that an entry that is refused does not hide the rest.
            _ = staging.tree.unpack(&archive(&[(kind, &path, &target, 0o777)])[..]);
            prop_assert_eq!(&staging.outside(), &before);
        }
    }
}

#[test]
fn each_format_is_unpacked_up_to_the_limit() {
    let kernel = vmlinux(&vec![0; 200_000]);
    assert_eq!(kernel::extract(kernel.clone(), LIMIT).unwrap(), kernel);
    for format in formats().into_iter().filter(|&format| format != "none") {
        let extract = |payload: &[u8], limit| kernel::extract(bz_image(payload, 1, 0), limit);
        let packed = payload(format, &kernel);
        assert!(extract(&packed, kernel.len()).unwrap() == kernel, "{format}");
        for limit in [10, kernel.len() - 1] {
            assert!(extract(&packed, limit).unwrap_err().to_string().contains("more than"), "{format}");
        }
        assert!(extract(&packed[..packed.len() - 6], LIMIT).is_err(), "{format}");
        assert!(extract(&payload(format, b"text"), LIMIT).unwrap_err().to_string().contains("no ELF"), "{format}");
    }
}

#[test]
fn what_is_no_kernel_is_refused_with_its_reason() {
    let folder = tempdir().unwrap();
    let mut old = bz_image(&vmlinux(b""), 1, 0);
    old[0x206] = 7;
    for (bytes, reason) in [(Vec::new(), "neither ELF"), (old, "older than"), (bz_image(b"BZh9", 1, 0), "none of gzip")]
    {
        fs::write(folder.path().join("kernel"), bytes).unwrap();
        assert!(read_kernel(&folder.path().join("kernel")).unwrap_err().to_string().contains(reason), "{reason}");
    }
    assert!(read_kernel(folder.path()).unwrap_err().to_string().contains("not a file"));
}

#[test]
fn modules_may_be_packed_built_in_or_in_a_cycle_but_not_damaged() {
    for (format, ending) in [("gzip", "gz"), ("xz", "xz"), ("zstd", "zst")] {
        if formats().contains(&format) {
            let folder = tempdir().unwrap();
            let (one, two) = (module("built_in,two"), module("one"));
            fs::write(folder.path().join(format!("one.ko.{ending}")), pack(format, &one)).unwrap();
            fs::write(folder.path().join("two.ko"), &two).unwrap();
            fs::write(folder.path().join("bad.ko"), "text").unwrap();
            assert_eq!(read_modules(folder.path(), &["one"]).unwrap(), [("two".into(), two), ("one".into(), one)]);
            assert!(read_modules(folder.path(), &["bad"]).unwrap_err().to_string().contains("bad.ko cannot be used"));
        }
    }
}

#[test]
fn a_line_of_apt_needs_a_plain_file_a_size_and_a_checksum() {
    for rest in
        ["ab_1_all.deb 1", "ab_1_all.deb 1 ", "ab_1_all.deb x S", "ab.deb 1 S", "../ab_1 1 S", "-o_1_all.deb 1 S"]
    {
        assert_eq!(Package::parse(&format!("'uri' {rest}")), None, "{rest}");
    }
}

#[test]
fn a_name_is_nothing_that_apt_reads_as_an_option_pattern_version_or_path() {
    for name in ["", "a", "-y", "gcc-", "gcc=12", "gcc:i386", "gcc/sid", "./a.deb", "?essential", &"a".repeat(129)] {
        assert!(matches!(request(&[name]), Err(Error::Package(_))), "{name}");
    }
}

#[test]
fn a_request_is_a_set_and_a_compiler_brings_its_headers() {
    let key = |names| request(names).unwrap().key();
    assert_eq!(key(&["g++", "jq"]), key(&["jq", "g++", "jq"]));
    assert_ne!(key(&["ab", "cd"]), key(&["abcd"]));
    let has_headers = |name| request(&[name]).unwrap().packages().contains(&"libc6-dev");
    assert!(has_headers("gcc") && !has_headers("jq"));
}

#[test]
fn links_are_followed_as_the_guest_would_follow_them() {
    use EntryType::{Link, Regular, Symlink};
    let staging = Staging::new();
    let (before, top, beside) = (staging.outside(), staging.tree.top(), staging.beside.to_str().unwrap());
    let entries = [
        (Symlink, "up", "..", 0),
        (Regular, "up/kept", "", 0),
        (Symlink, "absolute", beside, 0),
        (Regular, "absolute/kept", "", 0),
        (Symlink, "replaced", "../kept", 0),
        (Regular, "replaced", "", 0),
        (Link, "bin/hard", "../kept", 0),
        (Symlink, "loop", "loop", 0),
    ];
    staging.tree.unpack(&archive(&entries)[..]).unwrap();
    for path in ["kept", "replaced", "usr/bin/hard", &format!(".{beside}kept")] {
        assert_eq!(fs::read(top.join(path)).unwrap(), b"new", "{path}");
    }
    assert!(staging.tree.unpack(&archive(&[(Regular, "loop/file", "", 0)])[..]).is_err());
    assert_eq!(staging.outside(), before);
}

#[test]
fn special_modes_devices_and_manuals_are_left_out() {
    use EntryType::{Char, Fifo, Link, Regular};
    let staging = Staging::new();
    let entries = [
        (Regular, "./program", "", 0o6700),
        (Regular, "./data", "", 0o600),
        (Char, "./device", "", 0o666),
        (Fifo, "./pipe", "", 0o666),
        (Regular, "./usr/share/man/page", "", 0o644),
        (Link, "./page", "./usr/share/man/page", 0o644),
    ];
    staging.tree.unpack(&archive(&entries)[..]).unwrap();
    let mode = |path| staging.tree.top().join(path).metadata().ok().map(|found| found.mode() & 0o7777);
    assert_eq!(entries.map(|(_, path, ..)| mode(path)), [Some(0o755), Some(0o644), None, None, None, None]);
}

fn publish(store: &Store, request: &Request, digest: &str) -> Built {
    let lock = store.lock(&|_| ()).unwrap();
    let scratch = lock.scratch().unwrap();
    let folder = scratch.path().join("image");
    fs::create_dir_all(folder.join(MODULES)).unwrap();
    for file in [KERNEL, ROOT, "modules/one.ko"] {
        fs::write(folder.join(file), digest).unwrap();
    }
    Manifest::describe(&folder, "Linux".into(), &Selection { kernel: Vec::new(), root: Vec::new() }).unwrap();
    let built = lock.publish(&folder, digest).unwrap();
    lock.remember(request, &built).unwrap();
    built
}

#[test]
fn the_store_sweeps_leftovers_and_images_that_no_request_points_at() {
    let folder = tempdir().unwrap();
    let (store, plain, more) = (Store(folder.path().into()), request(&[]).unwrap(), request(&["jq"]).unwrap());
    for name in ["scratch-killed/root", "notes"] {
        fs::create_dir_all(folder.path().join(name)).unwrap();
    }
    for (request, digest) in [(&plain, "aa"), (&more, "bb"), (&plain, "cc")] {
        publish(&store, request, digest);
    }
    assert_eq!(tree::children(&store.0), ["bb", "cc", "index.json", "lock", "notes"].map(|name| store.0.join(name)));
    assert_eq!([&plain, &more].map(|request| store.last_built(request).unwrap().digest), ["cc", "bb"]);
}

#[test]
fn damage_to_any_part_is_noticed_and_built_over() {
    let folder = tempdir().unwrap();
    let (store, plain) = (Store(folder.path().into()), request(&[]).unwrap());
    for part in [KERNEL, ROOT, "modules/one.ko", "modules/added.ko", "image.json", "../index.json", KERNEL] {
        let built = publish(&store, &plain, "aa");
        assert!(store.last_built(&plain).is_some(), "{part}");
        fs::write(built.folder.join(part), "ab").unwrap();
        assert!(store.last_built(&plain).is_none(), "{part}");
    }
}

#[test]
fn a_second_build_waits_and_leaves_the_first_ones_scratch_alone() {
    let folder = tempdir().unwrap();
    let store = Store(folder.path().into());
    std::thread::scope(|scope| {
        let (first, (tell, told)) = (store.lock(&|_| ()).unwrap(), mpsc::channel());
        let (scratch, store) = (first.scratch().unwrap(), &store);
        let second = scope.spawn(move || store.lock(&|line| tell.send(line.to_owned()).unwrap()).map(drop));
        assert_eq!(told.recv_timeout(Duration::from_secs(30)).unwrap(), "Waiting for another build");
        assert!(scratch.path().exists() && !second.is_finished());
        drop(first);
        second.join().unwrap().unwrap();
        assert!(!scratch.path().exists());
    });
}
