//! The arena's mounts and files.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};
use sandrill_payloads::SOURCE_PREFIX;
use sandrill_payloads::decoys::VOLUME;
use sandrill_sys::mounts::{Flags, NO_EXEC, NO_SUID, PLAIN, READ_ONLY, Tree};
use sandrill_sys::{During, mounts};

use crate::blueprint::{BasePlan, Blueprint, Entry, Place};
use crate::real_root::{DEVICE_SIZE, LOOP_MAJOR, group_of_device};
use crate::{Bounds, View};

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: &[(&str, &str)] = &[
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/var/run", "../run"),
];
/// Where the layers are kept while the host's root is still in sight. Every host has it, and we are done with it.
const STAGE: &str = "/dev";
/// Where a base is mounted, in its keeper's namespace. Every host has it, and no arena shows the host's.
pub(super) const BASE: &str = "/dev/pts";

/// What each view needs of the host.
pub(super) struct Sources(Vec<Source>);

enum Source {
    Folder(File),
    File(File),
    Tree(Tree),
    None,
}

impl Sources {
    /// A base has the copies already.
    pub fn open(views: &[View], has_base: bool) -> io::Result<Self> {
        mounts::make_private().during("make the mounts private")?;
        let open = |view: &View| match view {
            View::Layer { source, .. } => open_path(source).map(Source::Folder),
            View::Copy { .. } if has_base => Ok(Source::None),
            View::Copy { source, .. } => File::open(source).map(Source::File),
            View::Bind { source, .. } => Tree::bind(source, PLAIN | READ_ONLY).map(Source::Tree),
            View::Link { .. } => Ok(Source::None),
        };
        let named = |view: &View| open(view).during(format_args!("open {}", view.target().display()));
        views.iter().map(named).collect::<io::Result<_>>().map(Self)
    }
}

fn open_path(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path)
}

/// Where the arena's `path` is, if `root` is to become its root.
pub(super) fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn tmpfs(place: &str, (size, files): (u64, u64), flags: Flags) -> io::Result<Tree> {
    let options = [
        ("source", &*format!("{SOURCE_PREFIX}{place}")),
        ("mode", "755"),
        ("size", &size.to_string()),
        ("nr_inodes", &files.to_string()),
    ];
    Tree::new("tmpfs", &options, flags).during("mount a tmpfs")
}

fn layer(index: usize, lower: &File, target: &Path) -> io::Result<Tree> {
    let [upper, work] = ["upper", "work"].map(|name| format!("{STAGE}/{index}/{name}"));
    [&upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
    // The kernel takes at most 255 bytes for an option.
    let source = Some(format!("{SOURCE_PREFIX}{}", target.display()))
        .filter(|name| name.len() < 256)
        .unwrap_or_else(|| "layer".into());
    let lower = format!("/proc/self/fd/{}", lower.as_raw_fd());
    let options =
        [("source", &*source), ("lowerdir", &lower), ("upperdir", &upper), ("workdir", &work), ("userxattr", "")];
    Tree::new("overlay", &options, PLAIN).during(format_args!("put a layer over {}", target.display()))
}

/// The layer starts with these folders, since making one there is quicker than to have it copied up.
fn root_layer<'a>(index: usize, base: &File, folders: impl Iterator<Item = &'a Path>) -> io::Result<Tree> {
    let upper = PathBuf::from(format!("{STAGE}/{index}/upper"));
    fs::create_dir_all(&upper)?;
    let folders = BTreeSet::from_iter(folders.flat_map(Path::ancestors).map(Path::as_os_str));
    for folder in folders.into_iter().flat_map(|folder| Path::new(folder).strip_prefix("/")).skip(1) {
        let (place, below) = (upper.join(folder), rustix::fs::statat(base, folder, AtFlags::SYMLINK_NOFOLLOW));
        match below.map_or(libc::S_IFDIR | 0o755, |found| found.st_mode) {
            mode if mode == libc::S_IFDIR | 0o755 => fs::create_dir(place)?,
            mode if FileType::from_raw_mode(mode).is_dir() => {
                fs::create_dir(&place).and_then(|()| fs::set_permissions(place, Permissions::from_mode(mode)))?
            }
            _ => return Err(io::Error::other(format!("/{} is no folder", folder.display()))),
        }
    }
    layer(index, base, Path::new("/"))
}

/// Changes to the arena's root. The result is the folder that holds the layers.
pub(super) fn build(blueprint: &Blueprint, sources: Sources) -> io::Result<OwnedFd> {
    // Bare, they grant nothing outside a guest: the kernel opens no device on a user namespace's tmpfs, and honours its set-id bits
    // only inside the arena, which has one user.
    let own = if blueprint.relaxations.bare_tmpfs { Flags::empty() } else { PLAIN };
    let mut trees: Vec<(&Path, Tree)> = Vec::new();
    for device in DEVICES.iter().chain(blueprint.has_kvm.then_some(&super::kvm::DEVICE)).map(Path::new) {
        trees.push((
            device,
            Tree::bind(device, NO_SUID | NO_EXEC | READ_ONLY).during(format_args!("mount {}", device.display()))?,
        ));
    }
    let processes = Tree::new("proc", &[("source", &format!("{SOURCE_PREFIX}/proc"))], PLAIN | NO_EXEC);
    trees.push((Path::new("/proc"), processes.during("mount /proc")?));
    let terminals = Tree::new("devpts", &[("ptmxmode", "0666"), ("max", "32")], NO_SUID | NO_EXEC);
    trees.extend([
        (Path::new("/dev/pts"), terminals.during("mount /dev/pts")?),
        (Path::new(VOLUME), tmpfs(VOLUME, (16 << 20, 1 << 16), own)?),
    ]);
    if blueprint.has_real_root() {
        for (place, kind) in [("/sys", "sysfs"), ("/sys/kernel/security", "securityfs")] {
            // A kernel with no security module has no such file system.
            trees.extend(Tree::new(kind, &[("source", kind)], PLAIN | NO_EXEC).map(|tree| (Path::new(place), tree)));
        }
    }
    let base = blueprint.has_base.then(|| open_path(BASE.as_ref())).transpose()?;
    let testbed = tmpfs("", (blueprint.bounds.disk, blueprint.bounds.files), PLAIN)?;
    testbed.attach(Path::new(STAGE))?;
    // A layer cannot copy up a folder of the real root's, so decoys go straight into it before it is mounted.
    let in_layer = |entry: &Entry| {
        let mut layers = blueprint.views.iter().enumerate().filter(|(_, view)| matches!(view, View::Layer { .. }));
        layers.find_map(|(index, view)| {
            Some(PathBuf::from(format!("{STAGE}/{index}/upper")).join(entry.path.strip_prefix(view.target()).ok()?))
        })
    };
    let mut in_root = Vec::new();
    for entry in &blueprint.entries {
        match in_layer(entry) {
            Some(path) => plant(entry, &path)?,
            None => in_root.push(entry),
        }
    }
    let mut copies = Vec::new();
    for (index, (view, source)) in blueprint.views.iter().zip(sources.0).enumerate() {
        match source {
            Source::Folder(lower) => trees.push((view.target(), layer(index, &lower, view.target())?)),
            Source::Tree(tree) => trees.push((view.target(), tree)),
            Source::File(file) => copies.push((view.target(), file)),
            Source::None => {}
        }
    }
    let root = match &base {
        Some(base) => {
            let listening = blueprint.listeners.iter().filter_map(|listener| match &listener.place {
                Place::Path(path) | Place::Fifo(path) => Some(&**path),
                _ => None,
            });
            let folders = listening.chain(in_root.iter().map(|entry| &*entry.path)).filter_map(Path::parent);
            root_layer(blueprint.views.len(), base, folders.filter(|folder| !folder.starts_with(VOLUME)))?
        }
        None => tmpfs("/", (blueprint.bounds.disk, blueprint.bounds.files), own)?,
    };
    root.become_root().during("change the root")?;
    for (target, tree) in &trees {
        tree.attach(target).during(format_args!("mount {}", target.display()))?;
    }
    for (target, file) in copies {
        copy(file, target)?;
        blueprint.owners.filter(|owners| owners.are_real()).inspect(|owners| owners.hand_over(target));
        if blueprint.relaxations.bare_tmpfs {
            Tree::bind(target, PLAIN)?.attach(target).during(format_args!("mount {}", target.display()))?;
        }
    }
    in_root.into_iter().try_for_each(|entry| plant(entry, &entry.path))?;
    if base.is_none() {
        link(&blueprint.views, Path::new("/"))?;
    }
    testbed.as_fd().try_clone_to_owned()
}

/// Mounts a base at [`BASE`], with a place for each of an arena's mounts.
pub(super) fn build_base(plan: &BasePlan, sources: Sources) -> io::Result<()> {
    let (root, bounds) = (Path::new(BASE), Bounds::default());
    tmpfs("/", (bounds.disk, bounds.files), PLAIN)?.attach_at(CWD, root)?;
    // A layer needs such attributes, to tell a copy of a file or folder from another that has taken its place.
    rustix::fs::setxattr(root, "user.sandrill", b"", XattrFlags::empty())?;
    DEVICES.iter().try_for_each(|device| create(&below(root, device.as_ref()), 0o644).map(drop))?;
    for folder in ["/proc", "/dev/pts", VOLUME] {
        fs::create_dir_all(below(root, folder.as_ref()))?;
    }
    for (view, source) in plan.views.iter().zip(sources.0) {
        match source {
            Source::Folder(_) => fs::create_dir_all(below(root, view.target()))?,
            Source::File(file) => copy(file, &below(root, view.target()))?,
            Source::Tree(_) | Source::None => {}
        }
    }
    plan.entries.iter().try_for_each(|entry| plant(entry, &below(root, &entry.path)))?;
    link(&plan.views, root)
}

fn copy(mut file: File, target: &Path) -> io::Result<()> {
    let mode = file.metadata()?.mode() & 0o777 | 0o600;
    let copied = create(target, mode).and_then(|mut copy| io::copy(&mut file, &mut copy));
    copied.map(drop).during(format_args!("copy {}", target.display()))
}

fn link(views: &[View], root: &Path) -> io::Result<()> {
    let links = views
        .iter()
        .filter_map(|view| if let View::Link { to, target } = view { Some((&**target, &**to)) } else { None });
    for (target, to) in links.chain(LINKS.iter().map(|(target, to)| (Path::new(target), Path::new(to)))) {
        let place = below(root, target);
        with_parents(&place, || symlink(to, &place)).during(format_args!("link {}", target.display()))?;
    }
    Ok(())
}

/// Makes the folders above `path` if `make` needs them.
pub(super) fn with_parents<T>(path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match make() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| make())
        }
        made => made,
    }
}

fn create(path: &Path, mode: u32) -> io::Result<File> {
    // A call may have left a link or a pipe in its place.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    with_parents(path, || {
        File::options().write(true).create(true).truncate(true).mode(mode).custom_flags(flags).open(path)
    })
}

/// The guest has made the loop device of this number, with [`DEVICE_SIZE`] bytes of memory behind it.
fn plant_device(path: &Path, number: u32, mode: u32, content: &[u8]) -> io::Result<()> {
    let (mode, device) = (Mode::from_raw_mode(mode), rustix::fs::makedev(LOOP_MAJOR, number));
    _ = fs::remove_file(path);
    with_parents(path, || Ok(rustix::fs::mknodat(CWD, path, FileType::BlockDevice, mode, device)?))?;
    // A call may hold the device's group, as a host's users do.
    std::os::unix::fs::chown(path, None, Some(group_of_device(path)))?;
    fs::set_permissions(path, Permissions::from_mode(mode.as_raw_mode() | 0o060))?;
    let mut block = content.to_vec();
    block.resize(DEVICE_SIZE, 0);
    File::options().write(true).open(path)?.write_all(&block)
}

pub(super) fn plant(entry: &Entry, path: &Path) -> io::Result<()> {
    let planted = match &entry.content {
        Some(content) if let Some(number) = entry.device => plant_device(path, number, entry.mode, content),
        Some(content) => create(path, entry.mode).and_then(|mut file| file.write_all(content)),
        None => fs::create_dir_all(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(entry.mode))),
    };
    let stamped = planted.and_then(|()| entry.stamp.map_or(Ok(()), |number| stamp(path, number)));
    stamped.during(format_args!("plant {}", entry.path.display()))
}

pub(super) fn stamp(path: &Path, number: usize) -> io::Result<()> {
    let time = Timespec { tv_sec: sandrill_payloads::FIRST_STAMP + number as i64, tv_nsec: 0 };
    Ok(rustix::fs::utimensat(CWD, path, &Timestamps { last_access: time, last_modification: time }, AtFlags::empty())?)
}
