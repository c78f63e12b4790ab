//! From bytes on disk to clean text, and from any text to what a terminal may be shown.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Problem;

/// The largest file that a user may give us.
pub const MAX_BYTES: u64 = 1 << 20;

pub fn read_text(path: &Path) -> Result<String, Problem> {
    let problem = |message: String| Problem::new(path.display(), message);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| problem(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(problem("is larger than the limit of 1 MiB\nsplit it, or check that it is the right file".into()));
    }
    decode(&path.display().to_string(), &bytes)
}

/// Takes UTF-8 or UTF-16, with or without a byte-order mark, and any kind of line ending.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        let text = String::from_utf16(&units).ok().filter(|_| rest.is_empty());
        text.ok_or_else(|| Problem::new(name, "is not valid UTF-16\nsave it as UTF-8"))
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, _, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=127, 0, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = 1 + newlines(&bytes[..error.utf8_error().valid_up_to()]);
            Problem::at(
                name,
                &String::from_utf8_lossy(bytes),
                Some(line),
                "this line is not UTF-8\nsave the file as UTF-8",
            )
        })?,
    };
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n");
    match text.find('\0') {
        // A parser would take this for the end of the file.
        Some(at) => {
            let line = 1 + newlines(&text.as_bytes()[..at]);
            Err(Problem::at(name, &text, Some(line), "this line holds a NUL byte\ncheck that it is a text file"))
        }
        None => Ok(text),
    }
}

fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// One line of text in which control characters and direction overrides are spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push(' '),
            '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}' => {
                shown.extend(c.escape_unicode());
            }
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
