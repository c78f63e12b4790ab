//! Applies a guest's changes to the launcher's trees. A file appears whole or not at all.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs as at;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::Errno;
use sandrill_config::Bytes;

use super::guard::{Decision, Guard, plain};
use super::{FromCopier, MAX_BYTES, Tree};
use crate::microvm::relay::protocol_error;
use crate::microvm::wire::tree::{FILE, FOLDER, LINK, MAX_ENTRIES, TYPE};
use crate::microvm::wire::{Entry, Item};

const MAX_NOTES: usize = 64;
const MAX_TARGET: u64 = 4095;
/// Of the paths of all entries together, which bounds what is remembered of folders.
const MAX_NAMES: usize = 32 << 20;
const PIPE: u64 = libc::S_IFIFO as u64;
const SOCKET: u64 = libc::S_IFSOCK as u64;

pub struct Unpacker<'a> {
    trees: Vec<(&'a Tree, Guard)>,
    /// Tells this call's temporary and set-aside names from any other's.
    tag: String,
    bytes: u64,
    entries: usize,
    names: usize,
    /// The entry whose content is coming, with how much is still to come.
    open: Option<(Entry, Sink)>,
    /// The permissions and times that folders get last, since filling one needs the first and changes the second.
    folders: BTreeMap<(u64, PathBuf), (Mode, Option<u64>)>,
    notes: Vec<FromCopier>,
}

enum Sink {
    Nowhere,
    /// The tree is one file, which is mounted in its place elsewhere, so it is written in place once it is whole.
    Whole(Vec<u8>),
    File(Draft, File),
    Link(Draft, Vec<u8>),
}

/// Something under a temporary name, which is removed unless it is put in place.
struct Draft {
    folder: OwnedFd,
    temporary: String,
    name: OsString,
}

impl Draft {
    fn commit(self, time: u64) -> io::Result<()> {
        at::utimensat(&self.folder, &self.temporary, &times(time), AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(at::renameat(&self.folder, &self.temporary, &self.folder, &self.name)?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = at::unlinkat(&self.folder, &self.temporary, AtFlags::empty());
    }
}

fn times(nanos: u64) -> Timestamps {
    let time = Timespec { tv_sec: (nanos / 1_000_000_000) as i64, tv_nsec: (nanos % 1_000_000_000) as i64 };
    Timestamps { last_access: time, last_modification: time }
}

/// Never a set-id bit.
fn permissions(entry: &Entry) -> Mode {
    Mode::from_raw_mode(entry.mode as u32 & 0o777)
}

fn open_folder(tree: &Tree, path: &Path) -> io::Result<OwnedFd> {
    let (flags, how) = (OFlags::DIRECTORY | OFlags::CLOEXEC, ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS);
    let root = at::openat(CWD, &tree.source, flags, Mode::empty())?;
    match at::openat2(root, Path::new(".").join(path), flags, Mode::empty(), how) {
        Err(Errno::LOOP | Errno::NOTDIR) => Err(protocol_error("a path that leads through a link or a file")),
        opened => Ok(opened?),
    }
}

impl<'a> Unpacker<'a> {
    /// Before the call runs.
    pub fn new(trees: &'a [Tree]) -> Self {
        let trees = trees.iter().map(|tree| (tree, Guard::new(tree))).collect();
        let tag = format!("{:08x}", u32::from_ne_bytes(sandrill_sys::random()));
        Self { trees, tag, bytes: 0, entries: 0, names: 0, open: None, folders: BTreeMap::new(), notes: Vec::new() }
    }

    pub fn take(&mut self, item: Item) -> io::Result<()> {
        let taken = match (item, &mut self.open) {
            (Item::Entry(entry), None) => {
                self.count(&entry)?;
                let sink = self.begin(&entry).map_err(|error| about(&entry, error))?;
                self.open = Some((entry, sink));
                Ok(())
            }
            (Item::Content(bytes), Some((entry, sink))) if (1..=entry.size).contains(&(bytes.len() as u64)) => {
                entry.size -= bytes.len() as u64;
                match sink {
                    Sink::Nowhere => Ok(()),
                    Sink::File(_, file) => file.write_all(&bytes),
                    Sink::Whole(held) | Sink::Link(_, held) => held.write_all(&bytes),
                }
                .map_err(|error| about(entry, error))
            }
            _ => Err(protocol_error("content that no entry announced")),
        };
        taken?;
        let Some((entry, sink)) = self.open.take_if(|(entry, _)| entry.size == 0) else { return Ok(()) };
        self.end(&entry, sink).map_err(|error| about(&entry, error))
    }

    fn count(&mut self, entry: &Entry) -> io::Result<()> {
        let fits = match entry.mode & TYPE {
            FILE => true,
            LINK => (1..=MAX_TARGET).contains(&entry.size),
            FOLDER | PIPE | SOCKET => entry.size == 0,
            _ => entry.mode == 0 && entry.size == 0,
        };
        if !fits || entry.tree >= self.trees.len() as u64 {
            return Err(protocol_error("an entry of an impossible kind or size"));
        }
        (self.bytes, self.entries) = (self.bytes.saturating_add(entry.size), self.entries + 1);
        self.names += entry.path.len();
        // Each entry may be removed and made again.
        let why = match (self.bytes > MAX_BYTES, self.entries > 2 * MAX_ENTRIES || self.names > MAX_NAMES) {
            (true, _) => format!("it wrote more than {} of files", Bytes(MAX_BYTES)),
            (_, true) => "it made too many files".into(),
            _ => return Ok(()),
        };
        Err(io::Error::new(io::ErrorKind::QuotaExceeded, why))
    }

    fn note(&mut self, note: FromCopier) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Where the entry is to go, if anywhere.
    fn place(&mut self, entry: &Entry) -> io::Result<Option<PathBuf>> {
        let path = plain(&entry.path).ok_or_else(|| protocol_error("a path that is not plain"))?;
        let (tree, guard) = &self.trees[entry.tree as usize];
        let is_folder = entry.mode & TYPE == FOLDER;
        match guard.rule(path, is_folder, entry.mode == 0) {
            Decision::Take if tree.writable => return Ok(Some(path.into())),
            Decision::SetAside(names) if tree.writable => {
                let first: PathBuf = path.iter().take(names).collect();
                self.note(FromCopier::SetAside(first.as_os_str().as_bytes().into()));
                let mut renamed = first.into_os_string();
                renamed.push(format!(".set-aside-{}", self.tag));
                return Ok(Some(Path::new(&renamed).iter().chain(path.iter().skip(names)).collect()));
            }
            // A folder is sent whenever something in it changed, and that is what is worth telling.
            _ if is_folder => {}
            _ => self.note(FromCopier::Refused(entry.path.clone())),
        }
        Ok(None)
    }

    fn begin(&mut self, entry: &Entry) -> io::Result<Sink> {
        let Some(path) = self.place(entry)? else { return Ok(Sink::Nowhere) };
        let tree = self.trees[entry.tree as usize].0;
        let (Some(above), Some(name)) = (path.parent(), path.file_name()) else {
            // A folder that is a tree keeps its own permissions.
            return Ok(if entry.mode & TYPE == FILE && tree.source.is_file() {
                Sink::Whole(Vec::new())
            } else {
                Sink::Nowhere
            });
        };
        let folder = match open_folder(tree, above) {
            Err(error) if entry.mode == 0 && error.kind() == io::ErrorKind::NotFound => return Ok(Sink::Nowhere),
            folder => folder?,
        };
        let own = Mode::from_raw_mode(at::fstat(&folder)?.st_mode);
        if !own.contains(Mode::RWXU) && at::fchmod(&folder, own | Mode::RWXU).is_ok() {
            self.folders.entry((entry.tree, above.into())).or_insert((own, None));
        }
        let draft = |folder| Draft { folder, temporary: format!(".sandrill-{}", self.tag), name: name.into() };
        match entry.mode & TYPE {
            0 => remove(&folder, name)?,
            FOLDER => {
                match at::mkdirat(&folder, name, Mode::RWXU) {
                    Err(Errno::EXIST) => {}
                    made => made?,
                }
                self.folders.insert((entry.tree, path.clone()), (permissions(entry), Some(entry.time)));
            }
            FILE => {
                let (draft, flags) = (draft(folder), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC);
                let file = at::openat(&draft.folder, &draft.temporary, flags, Mode::empty())?;
                at::fchmod(&file, permissions(entry))?;
                return Ok(Sink::File(draft, file.into()));
            }
            LINK => return Ok(Sink::Link(draft(folder), Vec::new())),
            kind => {
                let draft = draft(folder);
                at::mknodat(
                    &draft.folder,
                    &draft.temporary,
                    FileType::from_raw_mode(kind as u32),
                    permissions(entry),
                    0,
                )?;
                draft.commit(entry.time)?;
            }
        }
        Ok(Sink::Nowhere)
    }

    fn end(&self, entry: &Entry, sink: Sink) -> io::Result<()> {
        match sink {
            Sink::Nowhere => Ok(()),
            Sink::Whole(bytes) => std::fs::write(&self.trees[entry.tree as usize].0.source, bytes),
            Sink::File(draft, _) => draft.commit(entry.time),
            Sink::Link(_, target) if target.contains(&0) => Err(protocol_error("a link with a NUL in its target")),
            Sink::Link(draft, target) => {
                at::symlinkat(OsStr::from_bytes(&target), &draft.folder, &draft.temporary)?;
                draft.commit(entry.time)
            }
        }
    }

    /// The result tells of what was refused or set aside.
    pub fn finish(self) -> io::Result<Vec<FromCopier>> {
        if self.open.is_some() {
            return Err(protocol_error("a file that was cut off"));
        }
        // Children first, while their parents can still be entered. One may have been removed, or be another user's.
        for ((tree, path), (mode, time)) in self.folders.iter().rev() {
            if let Ok(folder) = open_folder(self.trees[*tree as usize].0, path) {
                _ = (time.map(|time| at::futimens(&folder, &times(time))), at::fchmod(&folder, *mode));
            }
        }
        Ok(self.notes)
    }
}

fn remove(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    let removed = match at::unlinkat(folder, name, AtFlags::empty()) {
        Err(Errno::ISDIR) => at::unlinkat(folder, name, AtFlags::REMOVEDIR),
        removed => removed,
    };
    match removed {
        // A folder may hold what the guest never had.
        Err(Errno::NOENT | Errno::NOTEMPTY) => Ok(()),
        removed => Ok(removed?),
    }
}

fn about(entry: &Entry, error: io::Error) -> io::Error {
    let path = String::from_utf8_lossy(&entry.path[..entry.path.len().min(200)]);
    match error.kind() {
        io::ErrorKind::InvalidData => protocol_error(&format!("{error}: {path}")),
        _ => io::Error::other(format!("could not bring {path} back from the guest: {error}")),
    }
}
