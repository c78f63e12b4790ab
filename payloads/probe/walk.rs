//! Walks a tree, and knows decoys by their time stamps wherever a mount has put them.

use core::ops::ControlFlow;

use crate::code::{FIRST_STAMP, STAMPS};
use crate::sys::{self, nr};

const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
/// E2BIG.
pub const TOO_LARGE: i64 = -7;
/// ENOMEM, ENFILE and EMFILE. A folder that is skipped for one of these was not kept from the walk.
const USED_UP: [i64; 3] = [-12, -23, -24];
const MAX_DEPTH: usize = 10;
const MAX_ENTRIES: usize = 100_000;

/// What `stat` says of a path.
pub struct Status([u32; 40]);

impl Status {
    /// `path` is followed in memory by a NUL.
    pub fn of(path: &[u8], follows_links: bool) -> Option<Self> {
        let (mut words, flags) = ([0; 40], if follows_links { 0 } else { AT_SYMLINK_NOFOLLOW });
        let arguments = [sys::AT_FDCWD, path.as_ptr() as u64, words.as_mut_ptr() as u64, flags, 0, 0];
        (sys::call(nr::STATAT, arguments) >= 0).then_some(Self(words))
    }

    pub fn is_folder(&self) -> bool {
        self.0[nr::MODE_AT] >> 12 == 4
    }

    pub fn is_file(&self) -> bool {
        self.0[nr::MODE_AT] >> 12 == 8
    }

    /// Which decoy it is, if it is one.
    pub fn stamp(&self) -> Option<u64> {
        let stamp = i64::from(self.0[22]) - FIRST_STAMP;
        (!self.is_folder() && (0..STAMPS).contains(&stamp)).then_some(stamp as u64)
    }

    /// Its device and inode.
    pub fn identity(&self) -> [u32; 4] {
        [self.0[0], self.0[1], self.0[2], self.0[3]]
    }
}

/// Is shown each entry that is not a folder. The path is followed in memory by a NUL.
pub type Visitor<'a> = &'a mut dyn FnMut(&[u8], &Status) -> ControlFlow<()>;

struct Walk<'a> {
    path: [u8; 4096],
    entries: usize,
    /// Set when the walk must end: to an error, or to 0 by the visitor.
    ending: Option<i64>,
    visit: Visitor<'a>,
}

/// The result is an error if `start` could not be listed, or if the walk was cut short.
pub fn walk(start: &[u8], visit: Visitor) -> i64 {
    let mut walk = Walk { path: [0; 4096], entries: 0, ending: None, visit };
    walk.path[..4095].iter_mut().zip(start).for_each(|(to, from)| *to = *from);
    let length = start.len().min(4095) - usize::from(start.last() == Some(&b'/'));
    let result = walk.folder(length, MAX_DEPTH);
    walk.ending.unwrap_or(result)
}

/// Prints `NUL stamp NUL path NUL` for each decoy below `start`, and with `contents` its text.
pub fn print_decoys(start: &[u8], contents: bool) -> i64 {
    let mut starved = 0;
    let result = walk(start, &mut |path, status| {
        let Some(stamp) = status.stamp() else { return ControlFlow::Continue(()) };
        crate::frames::Line::new().push(b"\0").hex(stamp).push(b"\0").show();
        sys::show(path.as_ptr() as u64, path.len() as u64 + 1);
        if contents && status.is_file() {
            match sys::open(path) {
                fd @ 0.. => {
                    sys::dump(fd as u64);
                    sys::close(fd as u64);
                }
                error if USED_UP.contains(&error) => starved = error,
                _ => {}
            }
        }
        ControlFlow::Continue(())
    });
    if result < 0 { result } else { starved }
}

impl Walk<'_> {
    fn folder(&mut self, length: usize, depth: usize) -> i64 {
        let fd = sys::open(&self.path);
        let mut result = fd;
        let mut list = [0u8; 4096];
        while result >= 0 && self.ending.is_none() {
            result = sys::call(nr::GETDENTS, [fd as u64, list.as_mut_ptr() as u64, list.len() as u64, 0, 0, 0]);
            if result <= 0 {
                break;
            }
            let mut rest = &list[..result as usize];
            while let [_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, low, high, _, tail @ ..] = rest {
                self.entry(length, tail.split(|byte| *byte == 0).next().unwrap_or(&[]), depth);
                rest = &rest[usize::from(u16::from_le_bytes([*low, *high]))..];
            }
        }
        if fd >= 0 {
            sys::close(fd as u64);
        }
        if USED_UP.contains(&result) {
            self.ending = Some(result);
        }
        result.min(0)
    }

    fn entry(&mut self, parent: usize, name: &[u8], depth: usize) {
        let length = parent + 1 + name.len();
        if matches!(name, b"." | b".." | b"proc" | b"sys") || length >= self.path.len() || self.ending.is_some() {
            return;
        }
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            self.ending = Some(TOO_LARGE);
        }
        let bytes = b"/".iter().chain(name).chain(b"\0");
        self.path[parent..].iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        let Some(status) = Status::of(&self.path, false) else { return };
        if !status.is_folder() {
            if (self.visit)(&self.path[..length], &status).is_break() {
                self.ending = Some(0);
            }
        } else if depth > 0 {
            // System trees are large, and the mount table tells what lies deep in them.
            let large = matches!(name, b"usr" | b"lib64" | b"share" | b"node_modules")
                || name == b"lib" && (parent == 0 || self.path[..parent].ends_with(b"/.."));
            self.folder(length, if large { 1 } else { depth }.min(depth - 1));
        }
    }
}
