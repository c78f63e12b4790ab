//! The file system that a call sees.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{chown, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use crate::sys::{self, BIND, Call, NO_SUID, PLAIN, READ_ONLY, REMOUNT, during, mount};
use crate::wire::{Place, Setup, Source, USER};

pub const ROOT: &str = "/root";
pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const LINKS: [(&str, &str); 5] = [
    ("ptmx", "pts/ptmx"),
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

pub struct Root {
    /// Trees and what stands below them, which are mounted anew for each call.
    late: Vec<Place>,
    writable: Vec<PathBuf>,
}

/// Where init finds a path of the call's.
pub fn inside(path: impl AsRef<Path>) -> PathBuf {
    Path::new(ROOT).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

fn mount_new(kind: &str, target: &Path, flags: usize, options: &str) -> io::Result<()> {
    fs::create_dir_all(target)?;
    mount(kind, target, kind, flags, options)
}

fn bind(source: &Path, target: &Path, flags: usize) -> io::Result<()> {
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        File::create(target)?;
    }
    mount(source, target, "", BIND, "")?;
    mount("", target, "", REMOUNT | BIND | flags, "")
}

fn listen(socket: &Path) -> io::Result<UnixListener> {
    fs::create_dir_all(socket.parent().unwrap_or(socket))?;
    let listener = UnixListener::bind(socket)?;
    chown(socket, Some(USER), Some(USER))?;
    listener.set_nonblocking(true).map(|()| listener)
}

/// The result is whether something was mounted.
fn lay(place: &Place) -> io::Result<bool> {
    let (target, access) = (inside(sys::path(&place.path)), if place.writable { 0 } else { READ_ONLY });
    let laid = match &place.source {
        Source::Tmpfs(()) => mount_new("tmpfs", &target, PLAIN, "mode=1777,size=100%"),
        Source::Cover(()) if target.is_dir() => mount_new("tmpfs", &target, PLAIN | READ_ONLY, "mode=0"),
        // Without `nodev` it would read as empty. With it, opening fails.
        Source::Cover(()) if target.exists() => bind(Path::new("/dev/null"), &target, PLAIN | READ_ONLY),
        Source::Device(path) => {
            chown(sys::path(path), Some(USER), None).and_then(|()| bind(sys::path(path), &target, NO_SUID | READ_ONLY))
        }
        Source::Tree(number) if crate::files::tree(*number).exists() => {
            bind(&crate::files::tree(*number), &target, PLAIN | access)
        }
        _ => return Ok(false),
    };
    during(laid, format_args!("provide {}", sys::path(&place.path).display())).map(|()| true)
}

impl Root {
    /// The result has a listener for each of the setup's sockets.
    pub fn build(setup: &Setup) -> io::Result<(Self, Vec<UnixListener>)> {
        fs::create_dir("/image")?;
        let image = mount(crate::boot::device("vda")?, Path::new("/image"), "ext4", READ_ONLY, "");
        during(image, "read the root image as ext4")?;
        mount_new("tmpfs", Path::new("/layer"), PLAIN, "mode=755")?;
        ["/layer/upper", "/layer/work"].into_iter().try_for_each(fs::create_dir)?;
        mount_new("overlay", Path::new(ROOT), PLAIN, "lowerdir=/image,upperdir=/layer/upper,workdir=/layer/work")?;
        for (path, text) in &setup.files {
            let path = inside(sys::path(path));
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            // In the image it may be a link.
            _ = fs::remove_file(&path);
            fs::write(path, text)?;
        }
        let services = setup.sockets.iter().map(|path| listen(&inside(sys::path(path)))).collect::<io::Result<_>>()?;
        let dev = inside("/dev");
        mount_new("proc", &inside("/proc"), PLAIN | READ_ONLY, "hidepid=2")?;
        mount_new("tmpfs", &dev, NO_SUID, "mode=755")?;
        mount_new("devpts", &dev.join("pts"), NO_SUID, "ptmxmode=0666,max=64")?;
        for name in DEVICES {
            bind(&Path::new("/dev").join(name), &dev.join(name), NO_SUID | READ_ONLY)?;
        }
        LINKS.into_iter().try_for_each(|(name, to)| symlink(to, dev.join(name)))?;
        let mut late: Vec<Place> = Vec::new();
        for place in &setup.places {
            let is_below = |other: &Place| sys::path(&place.path).starts_with(sys::path(&other.path));
            if matches!(place.source, Source::Tree(number) if Some(number) != setup.standing)
                || late.iter().any(is_below)
            {
                late.push(place.clone());
            } else {
                lay(place)?;
            }
        }
        let own = DEVICES.into_iter().chain(["pts"]).map(|name| dev.join(name));
        let asked = setup.places.iter().filter(|place| place.writable).map(|place| inside(sys::path(&place.path)));
        set_access(READ_ONLY).map(|()| (Self { late, writable: own.chain(asked).collect() }, services))
    }

    pub fn writable(&self) -> &[PathBuf] {
        &self.writable
    }

    /// The result is what was mounted.
    pub fn mount_trees(&self) -> io::Result<Vec<PathBuf>> {
        let mut mounted = Vec::new();
        if !self.late.is_empty() {
            // The place for a tree may have to be made, and only now is it known to be a file or a folder.
            set_access(0)?;
            for place in &self.late {
                mounted.extend(lay(place)?.then(|| inside(sys::path(&place.path))));
            }
            set_access(READ_ONLY)?;
        }
        Ok(mounted)
    }
}

/// Of the file system and not just the mount, so that a write fails with EROFS whoever owns the file.
fn set_access(flags: usize) -> io::Result<()> {
    mount("", Path::new(ROOT), "", REMOUNT | PLAIN | flags, "")
}

pub fn unmount(mounted: &[PathBuf]) -> io::Result<()> {
    const DETACH: usize = 2;
    mounted.iter().rev().try_for_each(|path| sys::call(Call::Umount, &[&&*sys::text(path)?, &DETACH]).map(drop))
}

/// The names in the image's usual folders for programs.
pub fn programs() -> Vec<Vec<u8>> {
    let folders = PATH.split(':').map(inside).filter(|folder| !folder.is_symlink());
    let entries = folders.flat_map(fs::read_dir).flatten().flatten();
    entries.map(|entry| entry.file_name().into_vec()).collect()
}
