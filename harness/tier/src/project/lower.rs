//! What lies under a project's throwaway layer: its own folder wherever that can work, and otherwise a copy.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Access, AtFlags, CWD, FileType, Timespec, Timestamps};
use sandrill_arena::{Lower, Shift};
use sandrill_config::{Bytes, Diagnostic, diagnostic};
use sandrill_sys::During;
use sandrill_sys::mounts::parse_mountinfo;
use sandrill_sys::tree::{Denied, walk};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_COPY: u64 = 4 << 30;

#[derive(Default)]
pub(super) struct Contents {
    owners: BTreeSet<(u32, u32)>,
    bytes: u64,
    pub unreadable: Vec<PathBuf>,
}

impl Contents {
    /// `visit` is shown the path in the project of each file and link.
    pub fn of(folder: &Path, mut visit: impl FnMut(&Path)) -> Result<Self, Diagnostic> {
        let top = fs::read_dir(folder).and_then(|_| folder.metadata()).map_err(Diagnostic::of)?;
        let (mut found, mut count) = (Self { owners: [(top.uid(), top.gid())].into(), ..Self::default() }, 0);
        let walked = walk(CWD, folder, Denied::Skip, |entry| {
            let kind = FileType::from_raw_mode(entry.stat.st_mode);
            found.owners.insert((entry.stat.st_uid, entry.stat.st_gid));
            found.bytes += entry.stat.st_size as u64;
            if kind != FileType::Symlink
                && rustix::fs::accessat(entry.folder, entry.name, Access::READ_OK, AtFlags::empty()).is_err()
            {
                found.unreadable.push(entry.path.into());
            }
            if matches!(kind, FileType::RegularFile | FileType::Symlink) {
                visit(entry.path);
            }
            count += 1;
            if count > MAX_ENTRIES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(true) }
        });
        match walked {
            Err(_) if count > MAX_ENTRIES => {
                Err(diagnostic!("it is past the limit of {MAX_ENTRIES} files", "name a smaller folder"))
            }
            other => other.map(|()| found).map_err(Diagnostic::of),
        }
    }

    /// For a layer of this user and group. A copy lacks what `is_left_out`.
    pub fn lower(&self, folder: &Path, to: (u32, u32), is_left_out: impl Fn(&Path) -> bool) -> io::Result<Lower> {
        let mounts = parse_mountinfo(&fs::read("/proc/self/mountinfo")?);
        let has_mounts = mounts.iter().any(|mount| mount.target != folder && mount.target.starts_with(folder));
        if let Some(&from) = self.owners.first().filter(|_| self.owners.len() == 1 && !has_mounts) {
            let shift = Shift { folder: folder.into(), from, to };
            if from == to {
                return Ok(Lower::AsItIs);
            } else if has_layers_over_shifted_mounts() && shift.tree().is_ok() {
                return Ok(Lower::Shifted(shift));
            }
        }
        if self.bytes > MAX_COPY {
            let why = format!(
                "it would have to be copied, and is past the limit of {}; give all its files one owner",
                Bytes(MAX_COPY)
            );
            return Err(io::Error::other(why));
        }
        let copy = tempfile::Builder::new()
            .prefix("sandrill-project.")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()?;
        walk(CWD, folder, Denied::Skip, |entry| {
            let is_wanted = !is_left_out(entry.path) && !self.unreadable.iter().any(|path| path == entry.path);
            let copied = || copy_one(&folder.join(entry.path), &copy.path().join(entry.path), &entry.stat, to);
            is_wanted.then(copied).transpose().during(format_args!("copy {}", entry.path.display())).map(|_| is_wanted)
        })?;
        lchown(copy.path(), Some(to.0), Some(to.1)).map(|()| Lower::Copied(copy))
    }
}

/// Linux has them from 5.19.
fn has_layers_over_shifted_mounts() -> bool {
    let name = rustix::system::uname();
    let version: Vec<u32> = name.release().to_string_lossy().split('.').take(2).flat_map(str::parse).collect();
    version[..] >= [5, 19][..]
}

/// Times are kept, since builds and caches go by them. Sockets, pipes and devices are left out.
fn copy_one(from: &Path, to: &Path, found: &rustix::fs::Stat, owner: (u32, u32)) -> io::Result<()> {
    let set_mode = |more: u32| fs::set_permissions(to, fs::Permissions::from_mode(found.st_mode & 0o777 | more));
    match FileType::from_raw_mode(found.st_mode) {
        FileType::Directory => fs::create_dir(to).and_then(|()| set_mode(0o700))?,
        FileType::RegularFile => fs::copy(from, to).and_then(|_| set_mode(0))?,
        FileType::Symlink => symlink(fs::read_link(from)?, to)?,
        _ => return Ok(()),
    }
    let time = Timespec { tv_sec: found.st_mtime, tv_nsec: found.st_mtime_nsec as i64 };
    rustix::fs::utimensat(
        CWD,
        to,
        &Timestamps { last_access: time, last_modification: time },
        AtFlags::SYMLINK_NOFOLLOW,
    )?;
    lchown(to, Some(owner.0), Some(owner.1))
}
