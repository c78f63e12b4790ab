//! Reads files, and the formats in which kernels and modules are packed, up to a limit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;

use super::tool;

pub const LZ4_MAGIC: &[u8] = b"\x02\x21\x4c\x18";
const LZ4_BLOCK: usize = 8 << 20;

/// Why a file cannot be used as a kernel or as a module.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is not a file")]
    NotAFile,
    #[error("it holds more than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("it takes {0} to unpack, which is not installed")]
    NoProgram(&'static str),
    #[error("its LZ4 data is damaged: {0}")]
    Lz4(#[from] lz4_flex::block::DecompressError),
    #[error(transparent)]
    Elf(#[from] elf::ParseError),
    /// Says what it is instead.
    #[error("{0}")]
    Malformed(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Gzip,
    /// The legacy framing, which is the kernel's.
    Lz4,
    Xz,
    Zstd,
}

impl Format {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let magics: [(&[u8], _); _] = [
            (b"\x1f\x8b", Self::Gzip),
            (LZ4_MAGIC, Self::Lz4),
            (b"\xfd7zXZ\0", Self::Xz),
            (b"\x28\xb5\x2f\xfd", Self::Zstd),
        ];
        magics.into_iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, format)| format)
    }

    pub fn unpack(self, packed: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
        match self {
            Self::Gzip => through("gzip", packed, limit),
            Self::Lz4 => lz4(packed, limit),
            Self::Xz => through("xz", packed, limit),
            Self::Zstd => through("zstd", packed, limit),
        }
    }
}

pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(Error::NotAFile);
    }
    read(File::open(path)?, limit)
}

fn read(source: impl Read, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(Error::TooLarge(limit)) } else { Ok(bytes) }
}

fn lz4(mut packed: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
    const CUT_SHORT: Error = Error::Malformed("its LZ4 data is cut short");
    let (mut whole, mut buffer) = (Vec::new(), vec![0; LZ4_BLOCK]);
    while !packed.is_empty() {
        let (length, rest) = packed.split_first_chunk().ok_or(CUT_SHORT)?;
        packed = rest;
        if length == LZ4_MAGIC {
            continue;
        }
        let (block, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(CUT_SHORT)?;
        packed = rest;
        let size = lz4_flex::block::decompress_into(block, &mut buffer)?;
        if whole.len() + size > limit {
            return Err(Error::TooLarge(limit));
        }
        whole.extend_from_slice(&buffer[..size]);
    }
    Ok(whole)
}

fn through(program: &'static str, packed: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
    let mut command = tool::command(program, program).map_err(|_| Error::NoProgram(program))?;
    command.arg("-dc").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    // Past the limit the output is closed, which ends the program and so the writer.
    let unpacked = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(packed));
        read(output, limit)
    });
    let ended = child.wait_with_output()?;
    unpacked.and_then(|bytes| if ended.status.success() { Ok(bytes) } else { Err(tool::complaint(&ended).into()) })
}
