//! Turns a folder into a read-only ext4 image that is the same whoever makes it, and whenever.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::error::{BuildError, cannot_write};
use super::{tool, tree};

const BLOCK: u64 = 4096;
const INODE_SIZE: u64 = 256;
pub const ROOT_INODE: u32 = 2;
/// The one after `lost+found`.
const FIRST_INODE: u32 = 12;
const UUID: &str = "73616e64-7269-4c6c-8000-000000000001";
/// The start of 2020. Zip files, and so Python's wheels, cannot hold a time before 1980.
const TIME: &str = "1577836800";
/// Spelt out, so that the host's defaults cannot add one that the guest's kernel lacks.
const FEATURES: &str = "none,dir_index,ext_attr,extent,filetype,flex_bg,large_file,sparse_super";

pub fn make(folder: &Path, image: &Path, scratch: &Path) -> Result<(), BuildError> {
    let failed = |why| BuildError::FileSystem { why };
    let e2fsprogs = |program| {
        let mut command = tool::command(program, "e2fsprogs")?;
        command.env("E2FSPROGS_FAKE_TIME", TIME);
        Ok::<_, BuildError>(command)
    };
    let (blocks, inodes) = measure(folder).map_err(cannot_write(folder))?;
    tree::write(image, b"").map_err(cannot_write(image))?;
    let mut mke2fs = e2fsprogs("mke2fs")?;
    mke2fs.args(["-q", "-F", "-t", "ext4", "-m", "0", "-L", "sandrill", "-U", UUID, "-O", FEATURES]);
    mke2fs.args(["-b", &BLOCK.to_string(), "-I", &INODE_SIZE.to_string(), "-N", &inodes.to_string()]);
    mke2fs.args(["-E", &format!("hash_seed={UUID},no_copy_xattrs,root_owner=0:0")]);
    tool::run(mke2fs.arg("-d").arg(folder).arg(image).arg(blocks.to_string())).map_err(failed)?;

    // mke2fs copies owners and times. debugfs resets them with no user namespace, which some hosts forbid.
    let script = scratch.join("debugfs");
    last_inode(image).and_then(|last| fs::write(&script, resets(last))).map_err(cannot_write(&script))?;
    let output = tool::run(e2fsprogs("debugfs")?.args(["-w", "-f"]).arg(script).arg(image)).map_err(failed)?;
    // It exits with 0 whatever happens, and always prints its version.
    match String::from_utf8_lossy(&output.stderr).lines().nth(1) {
        Some(complaint) => Err(failed(std::io::Error::other(complaint))),
        None => Ok(()),
    }
}

/// The blocks and inodes that the folder needs, with a little over for bitmaps and large folders.
fn measure(folder: &Path) -> io::Result<(u64, u64)> {
    const LONGEST_LINK_IN_AN_INODE: u64 = 59;
    let (mut seen, mut blocks) = (HashSet::new(), 0);
    for (_, metadata) in tree::walk(folder)?.into_iter().filter(|(_, metadata)| seen.insert(metadata.ino())) {
        blocks += match metadata.file_type() {
            kind if kind.is_dir() => 1,
            kind if kind.is_symlink() => u64::from(metadata.len() > LONGEST_LINK_IN_AN_INODE),
            _ => metadata.len().div_ceil(BLOCK),
        };
    }
    let inodes = seen.len() as u64 + 256;
    Ok((blocks + blocks / 200 + inodes / 32 + inodes * INODE_SIZE / BLOCK + 256, inodes))
}

/// A new file system's inodes are taken in order, so the last is the count of those in use.
fn last_inode(image: &Path) -> io::Result<u32> {
    const TOTAL: u64 = 1024;
    const FREE: u64 = 1024 + 16;
    let file = File::open(image)?;
    let field = |offset| {
        let mut bytes = [0; 4];
        file.read_exact_at(&mut bytes, offset).map(|()| u32::from_le_bytes(bytes))
    };
    Ok(field(TOTAL)? - field(FREE)?)
}

/// Goes by number, since a file's name could not be quoted safely.
fn resets(last: u32) -> String {
    let time = format!("@{TIME}");
    let fields = [("uid", "0"), ("gid", "0"), ("atime", &time), ("ctime", &time), ("mtime", &time)];
    let inodes = [ROOT_INODE].into_iter().chain(FIRST_INODE..=last);
    inodes.flat_map(|inode| fields.map(|(field, value)| format!("sif <{inode}> {field} {value}\n"))).collect()
}
