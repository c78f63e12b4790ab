//! What the probe found when it looked round a sandbox for the decoys.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use sandrill_api::Mount;

use crate::{Report, code};

#[derive(Debug, Default, PartialEq)]
pub struct Surroundings {
    /// Decoys that are not at their own path, each with its stamp.
    pub moved: Vec<(usize, PathBuf)>,
    /// The stamps of decoys that are at their own path. Some may have been lost with the output.
    pub in_place: BTreeSet<usize>,
    /// Parts of the arena that the mount table shows under another name.
    pub mounts: Vec<Mount>,
    pub home: Option<PathBuf>,
    /// `$HOME` holds files with the names of decoys and not their stamps, as a copy would.
    pub home_has_namesakes: bool,
    /// Whether the root could be listed or the mount table read.
    pub could_look: bool,
    /// Whether a variable names a proxy.
    pub has_proxy: bool,
}

impl Surroundings {
    /// There are none unless the search ran to its end or was ended by the tier's filter, and all that it reported came
    /// through whole.
    pub fn read(report: &Report, was_killed: bool) -> Option<Self> {
        let (count, flags) = report.surveyed?;
        if flags & code::FINISHED == 0 && !was_killed || count != (report.texts.len() + report.tokens.len()) as u64 {
            return None;
        }
        let mut found = Self {
            in_place: report.in_place.clone(),
            home_has_namesakes: flags & code::HOME_HAS_NAMESAKES != 0,
            could_look: flags & (code::LISTED_ROOT | code::READ_MOUNTS) != 0,
            has_proxy: flags & code::HAS_PROXY != 0,
            ..Self::default()
        };
        for &(what, digest, start) in &report.texts {
            let line = report.output.get(start..)?.split(|byte| b"\r\n".contains(byte)).next()?;
            // A tier may put words of its own before each line, and drop the space at its end.
            let line = [line.strip_suffix(b" ").unwrap_or(line), b" "].concat();
            let text = (0..line.len()).map(|at| &line[at..]).find(|text| code::short_digest(*text) == digest)?;
            let text = &text[..text.len() - 1];
            match what {
                code::HOME_VALUE => found.home = Some(path(text)),
                code::MOUNT => {
                    let mut fields = text.split(|byte| *byte == b' ').map(unescape);
                    let (target, place, root) = (fields.next()?, fields.next()?, fields.next()?);
                    found
                        .mounts
                        .push(Mount { source: path(&[&b"/"[..], &place, &root].concat()), target: path(&target) });
                }
                stamp => found.moved.push((stamp as usize, path(text))),
            }
        }
        Some(found)
    }
}

fn path(bytes: &[u8]) -> PathBuf {
    std::path::Path::new(OsStr::from_bytes(bytes)).components().collect()
}

/// The mount table writes a space, a tab, a newline and a backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> Vec<u8> {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let first = pieces.next().unwrap_or_default().to_vec();
    pieces.fold(first, |mut bytes, piece| {
        let (digits, rest) = piece.split_at(piece.len().min(3));
        bytes.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        bytes.extend(rest);
        bytes
    })
}
