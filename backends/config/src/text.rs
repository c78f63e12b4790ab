//! From bytes on disk to clean text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Problem;
use crate::{Diagnostic, diagnostic};

/// The largest file that a user may give us.
pub const MAX_BYTES: u64 = 1 << 20;

pub fn read_text(path: &Path) -> Result<String, Problem> {
    let problem = |message| Problem::new(path.display(), message);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| problem(diagnostic!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(problem(diagnostic!(
            "is larger than the limit of 1 MiB",
            "split it, or check that it is the right file"
        )));
    }
    decode(&path.display().to_string(), &bytes)
}

/// Takes UTF-8, or UTF-16 with a byte-order mark, and any kind of line ending.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n");
    let problem = |at: usize, message| Problem::at(name, &text, Some(1 + text[..at].matches('\n').count()), message);
    if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
        return Err(problem(
            at,
            Diagnostic::new(format!("this line is not {}", encoding.name()), "save the file as UTF-8"),
        ));
    }
    match text.find('\0') {
        // A parser would take this for the end of the file.
        Some(at) => Err(problem(
            at,
            diagnostic!("this line holds a NUL byte", "check that it is a text file, and save it as UTF-8"),
        )),
        None => Ok(text),
    }
}

/// True if the file can be read, and holds nothing but white space and comments.
pub fn is_blank(path: &Path) -> bool {
    let says_nothing = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    path.is_file() && read_text(path).is_ok_and(|text| text.lines().all(says_nothing))
}
