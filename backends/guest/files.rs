//! The guest's copies of the host's trees: the workspace, and whatever else the policy binds.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use crate::link::Link;
use crate::sys::{self, Call, PLAIN, during};
use crate::wire::tree::{self, FILE, FOLDER, LINK, Listing, MAX_ENTRIES, TYPE};
use crate::wire::{Entry, FromGuest, Item, Setup, USER};

const TREES: &str = "/trees";

pub fn tree(number: u64) -> PathBuf {
    Path::new(TREES).join(number.to_string())
}

pub struct Trees {
    numbers: Vec<u64>,
standing: Option<u64>,
    /// The entry whose content is coming, with how much is still to come.
    open: Option<(Entry, Option<File>)>,
    /// Folders get their times last, since filling them changes those.
    folders: Vec<Entry>,
}

fn locate(entry: &Entry) -> PathBuf {
    tree::locate(&tree(entry.tree), sys::path(&entry.path))
}

fn stamp(entry: &Entry) -> io::Result<()> {
    const CWD: usize = -100isize as usize;
    const NO_FOLLOW: usize = 0x100;
    let (path, time) = (locate(entry), [entry.time / 1_000_000_000, entry.time % 1_000_000_000]);
    lchown(&path, Some(USER), Some(USER))?;
    if entry.mode & TYPE != LINK {
        fs::set_permissions(&path, Permissions::from_mode(entry.mode as u32 & 0o777))?;
    }
    sys::call(Call::Utimensat, &[&CWD, &&*sys::text(&path)?, &&[time, time], &NO_FOLLOW]).map(drop)
}

impl Trees {
    pub fn new(Setup { room, standing, .. }: &Setup) -> io::Result<Self> {
        fs::create_dir(TREES)?;
        let options = format!("mode=755,size={room},nr_inodes={MAX_ENTRIES}");
        sys::mount("tmpfs", Path::new(TREES), "tmpfs", PLAIN, &options)?;
        standing.map(tree).map_or(Ok(()), fs::create_dir)?;
Ok(Self { numbers: Vec::new(), standing: *standing, open: None, folders: Vec::new() })
    }

    pub fn unpack(&mut self, item: Item) -> io::Result<()> {
        during(self.take(item), "copy the workspace in")
    }

    fn take(&mut self, item: Item) -> io::Result<()> {
        match (item, &mut self.open) {
            (Item::Entry(entry), None) => {
                self.numbers.extend(entry.path.is_empty().then_some(entry.tree));
                let (path, mut file) = (locate(&entry), None);
                match entry.mode & TYPE {
                    FOLDER => return fs::create_dir_all(path).map(|()| self.folders.push(entry)),
                    FILE => file = Some(File::create_new(path)?),
                    LINK => {}
                    kind => _ = sys::call(Call::Mknod, &[&&*sys::text(path)?, &(kind as usize), &0])?,
                }
                self.open = Some((entry, file));
            }
            (Item::Content(bytes), Some((entry, file))) => {
                entry.size -= bytes.len() as u64;
                match file {
                    Some(file) => file.write_all(&bytes)?,
                    None => symlink(sys::path(&bytes), locate(entry))?,
                }
            }
            _ => return Err(io::Error::other("an item came out of turn")),
        }
        self.open.take_if(|(entry, _)| entry.size == 0).map_or(Ok(()), |(entry, _)| stamp(&entry))
    }

    pub fn list(&mut self) -> io::Result<Vec<Listing>> {
        self.folders.drain(..).try_for_each(|folder| stamp(&folder))?;
        self.numbers.iter().map(|number| tree::list(&tree(*number), &[])).collect()
    }

    pub fn send_changes(&mut self, before: &[Listing], link: &mut Link) -> io::Result<()> {
        let identity = |it: &Metadata| (it.ino(), it.mode(), it.len(), it.modified().ok(), it.ctime(), it.ctime_nsec());
        let mut send = |item| link.send(&FromGuest::Files(item));
        let after = during(self.list(), "copy the workspace out")?;
        for ((number, before), after) in self.numbers.iter().copied().zip(before).zip(after) {
            // What a folder held goes before the folder.
            for (path, old) in before.iter().rev() {
                if after.get(path).is_none_or(|new| new.file_type() != old.file_type()) {
                    let path = path.as_os_str().as_bytes().into();
                    send(Item::Entry(Entry { tree: number, path, mode: 0, time: 0, size: 0 }))?;
                }
            }
            for changed in after.iter().filter(|(path, new)| before.get(*path).map(identity) != Some(identity(new))) {
                tree::pack(number, &tree(number), changed, &mut send)?;
            }
        }
        Ok(())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        let remove = |path: PathBuf| fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        for number in self.numbers.drain(..) {
            match Some(number) == self.standing {
                true => fs::read_dir(tree(number))?.try_for_each(|entry| remove(entry?.path()))?,
                false => remove(tree(number))?,
            }
        }
        Ok(())
    }
}
