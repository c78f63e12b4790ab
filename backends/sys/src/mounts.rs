//! Mounts that are made detached, while the old root is still in sight, and attached once it is gone.
//!
//! So a link in a target path can only lead to somewhere in the new root.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, FileType};
pub use rustix::mount::MountAttrFlags as Flags;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use super::checked;

pub const READ_ONLY: Flags = Flags::MOUNT_ATTR_RDONLY;
pub const NO_EXEC: Flags = Flags::MOUNT_ATTR_NOEXEC;
pub const NO_SUID: Flags = Flags::MOUNT_ATTR_NOSUID;
/// No set-id programs and no devices.
pub const PLAIN: Flags = NO_SUID.union(Flags::MOUNT_ATTR_NODEV);

pub struct Tree(OwnedFd);

/// Keeps mounts from spreading into or out of this mount namespace.
pub fn make_private() -> io::Result<()> {
    Ok(rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

impl Tree {
    /// A new file system. An option with an empty value is a flag.
    pub fn new(kind: &str, options: &[(&str, &str)], flags: Flags) -> io::Result<Self> {
        let context = rustix::mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
        for (key, value) in options {
            match *value {
                "" => rustix::mount::fsconfig_set_flag(&context, *key)?,
                value => rustix::mount::fsconfig_set_string(&context, *key, value)?,
            }
        }
        rustix::mount::fsconfig_create(&context)?;
        Ok(Self(rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?))
    }

    /// A view of `source` and of every mount below it, all of them with `flags`.
    pub fn bind(source: &Path, flags: Flags) -> io::Result<Self> {
        Self::bind_at(CWD, source, flags)
    }

    pub fn bind_at(folder: BorrowedFd, source: &Path, flags: Flags) -> io::Result<Self> {
        let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        let tree = Self(rustix::mount::open_tree(folder, source, how | OpenTreeFlags::AT_EMPTY_PATH)?);
        tree.restrict(flags, true)?;
        Ok(tree)
    }

    /// A read-only view of `source` that is attached nowhere. Whoever may not mount gets it from a user namespace.
    pub fn read_only_anywhere(source: &Path) -> io::Result<Self> {
        Self::bind(source, PLAIN | READ_ONLY).or_else(|_| {
            let source = std::ffi::CString::new(source.as_os_str().as_encoded_bytes())?;
            let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
            let mut made = Err(io::ErrorKind::Interrupted.into());
            let mut make = || {
                let tree = rustix::mount::open_tree(CWD, &*source, how).map(Self).map_err(io::Error::from);
                made = tree.and_then(|tree| tree.restrict(PLAIN | READ_ONLY, false).map(|()| tree));
            };
            // SAFETY: it makes two system calls, and allocates nothing.
            unsafe { crate::process::borrow_namespaces(libc::CLONE_NEWUSER | libc::CLONE_NEWNS, &mut make) }?;
            made
        })
    }

    pub fn restrict(&self, flags: Flags, recursive: bool) -> io::Result<()> {
        self.set([flags.bits().into(), 0, 0, 0], recursive)
    }

    /// Makes the files of one user and group appear as another's. The mount must never have been attached.
    pub fn shift_owner(&self, from: (u32, u32), to: (u32, u32)) -> io::Result<()> {
        let namespace = crate::process::user_namespace((from.0, to.0), (from.1, to.1))?;
        self.set([Flags::MOUNT_ATTR_IDMAP.bits().into(), 0, 0, namespace.as_raw_fd() as u64], false)
    }

    fn set(&self, attributes: [u64; 4], recursive: bool) -> io::Result<()> {
        let (fd, how) = (self.0.as_raw_fd(), libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 });
        // SAFETY: the array has the layout of a `mount_attr`.
        checked(unsafe {
            libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), how, &raw const attributes, 32usize)
        })
        .map(drop)
    }

    /// Makes the file or folder to mount on, if it is missing.
    pub fn attach(&self, target: &Path) -> io::Result<()> {
        if !target.exists() {
            if FileType::from_raw_mode(rustix::fs::fstat(&self.0)?.st_mode) == FileType::Directory {
                fs::create_dir_all(target)?;
            } else {
                fs::create_dir_all(target.parent().unwrap_or(target))?;
                fs::File::create(target)?;
            }
        }
        self.attach_at(CWD, target)
    }

    pub fn attach_at(&self, folder: BorrowedFd, target: &Path) -> io::Result<()> {
        let how = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        Ok(rustix::mount::move_mount(&self.0, "", folder, target, how | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS)?)
    }

    /// Makes this the root, and lets go of the old one.
    pub fn become_root(&self) -> io::Result<()> {
        self.attach_at(CWD, Path::new("/"))?;
        rustix::process::fchdir(&self.0)?;
        rustix::process::pivot_root(".", ".")?;
        rustix::mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }
}

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// One line of `/proc/self/mountinfo`.
#[derive(Debug, PartialEq)]
pub struct MountInfo {
    /// That of its file system, as `major:minor`.
    pub device: String,
    /// The folder of the file system that is shown.
    pub root: std::path::PathBuf,
    pub target: std::path::PathBuf,
    pub kind: String,
    pub source: std::path::PathBuf,
    pub options: String,
    /// Those of this mount, such as `nosuid`. `options` are the file system's.
    pub flags: String,
    /// Whether this mount or its whole file system is.
    pub is_read_only: bool,
}

/// Skips lines that are not a mount's.
pub fn parse_mountinfo(text: &[u8]) -> Vec<MountInfo> {
    let parse = |line: &[u8]| {
        let fields: Vec<&[u8]> = line.split(|byte| *byte == b' ').collect();
        let rest = &fields[fields.iter().skip(6).position(|field| field == b"-")? + 7..];
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        let (root, target) = (unescape(fields[3]), unescape(fields[4]));
        Some(MountInfo {
            device: text(fields[2]),
            root,
            target,
            kind: text(rest.first()?),
            source: unescape(rest.get(1)?),
            options: text(rest.get(2)?),
            flags: text(fields[5]),
            is_read_only: [fields[5], rest[2]].iter().any(|options| *options == b"ro" || options.starts_with(b"ro,")),
        })
    };
    text.split(|byte| *byte == b'\n').filter_map(parse).collect()
}

fn unescape(mut field: &[u8]) -> std::path::PathBuf {
    let mut bytes = Vec::new();
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mountinfo_is_unescaped_and_other_lines_are_skipped() {
        let text =
            b"noise - a b\n36 35 98:0 /a\\040b /mnt rw master:1 shared:2 - tmpfs arena:/ rw,size=4k\n1 2 3 4 5 6 -\n";
        let [mount] = &parse_mountinfo(text)[..] else { panic!("one mount") };
        assert_eq!((mount.root.to_str(), mount.target.to_str()), (Some("/a b"), Some("/mnt")));
        assert_eq!((&*mount.kind, mount.source.to_str(), &*mount.options), ("tmpfs", Some("arena:/"), "rw,size=4k"));
    }
}
