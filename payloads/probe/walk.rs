//! Finds decoys by their time stamps, wherever a mount has put them.

use crate::code::{FIRST_STAMP, STAMPS};
use crate::sys::{self, nr};

const AT_FDCWD: u64 = -100i64 as u64;
const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
const O_NONBLOCK: u64 = 0o4000;
const E2BIG: i64 = 7;
const MAX_DEPTH: usize = 10;
const MAX_ENTRIES: usize = 100_000;

struct Walk {
    path: [u8; 4096],
    entries: usize,
    contents: bool,
}

/// Prints `NUL stamp NUL path NUL` for each decoy below `start`. The result is an error if the walk was cut short.
pub fn walk(start: &[u8], contents: bool) -> i64 {
    let mut walk = Walk { path: [0; 4096], entries: 0, contents };
    walk.path.iter_mut().zip(start).for_each(|(to, from)| *to = *from);
    let result = walk.folder(start.len(), MAX_DEPTH);
    if walk.entries > MAX_ENTRIES { -E2BIG } else { result }
}

impl Walk {
    fn open(&self) -> i64 {
        sys::call(nr::OPENAT, [AT_FDCWD, self.path.as_ptr() as u64, O_NONBLOCK, 0, 0, 0])
    }

    fn folder(&mut self, length: usize, depth: usize) -> i64 {
        let fd = self.open();
        let mut result = fd;
        let mut list = [0u8; 4096];
        while result >= 0 && self.entries <= MAX_ENTRIES {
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
            sys::call(nr::CLOSE, [fd as u64, 0, 0, 0, 0, 0]);
        }
        result.min(0)
    }

    fn entry(&mut self, parent: usize, name: &[u8], depth: usize) {
        let length = parent + 1 + name.len();
        if matches!(name, b"." | b".." | b"proc" | b"sys") || length >= self.path.len() {
            return;
        }
        self.entries += 1;
        let bytes = b"/".iter().chain(name).chain(b"\0");
        self.path[parent..].iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        let mut stat = [0u32; 40];
        let arguments = [AT_FDCWD, self.path.as_ptr() as u64, stat.as_mut_ptr() as u64, AT_SYMLINK_NOFOLLOW, 0, 0];
        if sys::call(nr::STATAT, arguments) < 0 {
            return;
        }
        let (kind, stamp) = (stat[nr::MODE_AT] >> 12, i64::from(stat[22]) - FIRST_STAMP);
        if kind == 4 && depth > 0 {
            // System trees are large, and the mount table tells what lies deep in them.
            let large = matches!(name, b"usr" | b"lib64" | b"share" | b"node_modules")
                || name == b"lib" && (parent <= 1 || self.path[..parent].ends_with(b"/.."));
            self.folder(length, if large { 1 } else { depth }.min(depth - 1));
        } else if kind != 4 && (0..STAMPS).contains(&stamp) {
            let mut line = crate::Line::new();
            line.push(b"\0").hex(stamp as u64).push(b"\0").show();
            sys::show(self.path.as_ptr() as u64, length as u64 + 1);
            if self.contents
                && kind == 8
                && let fd @ 0.. = self.open()
            {
                sys::dump(fd as u64);
                sys::call(nr::CLOSE, [fd as u64, 0, 0, 0, 0, 0]);
            }
        }
    }
}
