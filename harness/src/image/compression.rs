//! Reads files, and the formats in which kernels and modules are packed, up to a limit. An error is one line.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use super::tool;

pub const LZ4_MAGIC: &[u8] = b"\x02\x21\x4c\x18";
const LZ4_BLOCK: usize = 8 << 20;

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

    pub fn unpack(self, packed: &[u8], limit: usize) -> Result<Vec<u8>, String> {
        match self {
            Self::Gzip => through("gzip", packed, limit),
            Self::Lz4 => lz4(packed, limit),
            Self::Xz => through("xz", packed, limit),
            Self::Zstd => through("zstd", packed, limit),
        }
    }
}

pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, String> {
    // Opening a pipe would wait for ever.
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a file".into());
    }
    read(File::open(path).map_err(|error| error.to_string())?, limit)
}

fn read(source: impl Read, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: usize) -> String {
    format!("it holds more than {} MiB", limit >> 20)
}

fn lz4(mut packed: &[u8], limit: usize) -> Result<Vec<u8>, String> {
    const CUT_SHORT: &str = "its LZ4 data is cut short";
    let (mut whole, mut buffer) = (Vec::new(), vec![0; LZ4_BLOCK]);
    while !packed.is_empty() {
        let (length, rest) = packed.split_first_chunk().ok_or(CUT_SHORT)?;
        packed = rest;
        if length == LZ4_MAGIC {
            continue;
        }
        let (block, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(CUT_SHORT)?;
        packed = rest;
        let size = lz4_flex::block::decompress_into(block, &mut buffer)
            .map_err(|error| format!("its LZ4 data is damaged: {error}"))?;
        if whole.len() + size > limit {
            return Err(too_large(limit));
        }
        whole.extend_from_slice(&buffer[..size]);
    }
    Ok(whole)
}

fn through(program: &str, packed: &[u8], limit: usize) -> Result<Vec<u8>, String> {
    let mut command =
        tool::command(program, program).map_err(|_| format!("it takes {program} to unpack, which is not installed"))?;
    command.arg("-dc").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("{program}: {error}"))?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    // Past the limit the output is closed, which ends the program and so the writer.
    let unpacked = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(packed));
        read(output, limit)
    });
    let ended = child.wait_with_output().map_err(|error| format!("{program}: {error}"))?;
    unpacked.and_then(|bytes| if ended.status.success() { Ok(bytes) } else { Err(tool::complaint(&ended)) })
}
