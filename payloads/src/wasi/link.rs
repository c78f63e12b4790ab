//! From a payload's fields to a whole module: its texts go into memory, and what it calls of the prelude is added.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use sandrill_config::{Diagnostic, diagnostic};

use crate::steps::DRAWS;
use crate::{HOLD_SECONDS, code};

/// The line of the module on which the fields start.
#[cfg(feature = "wasm")]
pub(super) const FIRST_LINE: usize = 2;
/// Leads from any preopened folder to the root, for a host that allows it.
pub(super) const UP: &str = "../../../../../../../..";
const TEXTS: std::ops::Range<usize> = 0x16000..0x30000;
const TEXT: &str = "(text \"";

/// Linux's errno for each of WASI's that a path can meet. The rest are told as EIO.
const ERRNOS: &[(usize, i32)] = &[
    (0, 0),
    (2, libc::EACCES),
    (8, libc::EBADF),
    (10, libc::EBUSY),
    (20, libc::EEXIST),
    (22, libc::EFBIG),
    (28, libc::EINVAL),
    (31, libc::EISDIR),
    (32, libc::ELOOP),
    (37, libc::ENAMETOOLONG),
    (44, libc::ENOENT),
    (48, libc::ENOMEM),
    (51, libc::ENOSPC),
    (54, libc::ENOTDIR),
    (55, libc::ENOTEMPTY),
    (58, libc::ENOTSUP),
    (63, libc::EPERM),
    (64, libc::EPIPE),
    (70, libc::ESPIPE),
];

struct Part {
    text: String,
    names: BTreeSet<&'static str>,
}

/// By the name that each defines.
static PARTS: LazyLock<BTreeMap<&'static str, Part>> = LazyLock::new(|| {
    let mut errnos = [libc::EIO as u8; 77];
    ERRNOS.iter().for_each(|(wasi, linux)| errnos[*wasi] = *linux as u8);
    let values = [
        ("@HOLD@", (HOLD_SECONDS * 1000).to_string()),
        ("@ERRNOS@", escaped(&errnos)),
        ("@UP@", UP.into()),
        ("@DRAWS@", DRAWS.to_string()),
        ("@FIRST_STAMP@", code::FIRST_STAMP.to_string()),
        ("@STAMPS@", code::STAMPS.to_string()),
    ];
    let part = |written: &'static str| {
        let lines = || written.lines().map(str::trim).filter(|line| !line.starts_with(";;"));
        let text = format!("({}", Vec::from_iter(lines()).join(" "));
        let text = values.iter().fold(text, |text, (key, value)| text.replace(key, value));
        Some((names(written).next()?, Part { text, names: lines().flat_map(callees).collect() }))
    };
    let files = [include_str!("../../preludes/prelude.wat"), include_str!("../../preludes/steps.wat")];
    files.into_iter().flat_map(|file| file.split("\n(").skip(1)).filter_map(part).collect()
});

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\t', '\r', '\n', '(', ')']).filter(|word| !word.is_empty())
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| word.starts_with('$'))
}

/// The functions and types that a text uses. A local or a label may have the name of one.
fn callees(text: &str) -> impl Iterator<Item = &str> {
    let uses = |(verb, _): &(&str, &str)| matches!(*verb, "call" | "return_call" | "ref.func" | "type");
    words(text).zip(words(text).skip(1)).filter(uses).map(|(_, name)| name)
}

/// Unused parts are left out, since the tier's time limit covers compiling them.
pub(super) fn link(fields: &str, nonce: &str) -> Result<String, Diagnostic> {
    let own = BTreeSet::from_iter(words(fields).zip(words(fields).skip(1)).filter(|(word, _)| *word == "func"));
    let (mut wanted, mut used) = (Vec::from_iter(callees(fields).chain(["$start"])), BTreeMap::new());
    while let Some(name) = wanted.pop() {
        if let Some(part) = PARTS.get(name)
            && used.insert(name, &part.text).is_none()
        {
            if own.contains(&("func", name)) {
                return Err(diagnostic!("`{name}` is a function of the prelude", "give yours another name"));
            }
            wanted.extend(&part.names);
        }
    }
    let (imports, others): (Vec<&str>, Vec<&str>) =
        used.values().map(|text| text.as_str()).partition(|text| text.starts_with("(import"));
    let others = others.join("\n").replace("@NONCE@", &escaped(nonce.as_bytes()));
    let (mut data, mut at) = (String::new(), TEXTS.start);
    let [fields, others] = [fields, &others].map(|text| place_texts(text, &mut data, &mut at));
    if at > TEXTS.end {
        return Err(Diagnostic::new(
            format!("its texts are past a module's limit of {} KiB", TEXTS.len() >> 10),
            "split the payload",
        ));
    }
    let (imports, fields, others, start) = (imports.join(" "), fields?, others?, TEXTS.start);
    // This memory must be the first, and must also follow any import of the payload's own.
    let memory = "(memory (export \"memory\") 4)";
    let (early, late) = if words(&fields).any(|word| word == "memory") { (memory, "") } else { ("", memory) };
    Ok(format!("(module {imports} {early}\n{fields}\n{late}{others}\n(data (i32.const {start}) \"{data}\"))\n"))
}

/// Replaces each `(text "…")` with an address and a length, and adds the text to `data`.
fn place_texts(mut rest: &str, data: &mut String, at: &mut usize) -> Result<String, Diagnostic> {
    let mut done = String::new();
    while let Some((before, after)) = rest.split_once(TEXT) {
        let (mut end, mut length) = (0, 0);
        loop {
            end += match &after.as_bytes()[end..] {
                [b'"', b')', ..] => break,
                [b'\\', b'n' | b'r' | b't' | b'"' | b'\'' | b'\\', ..] => 2,
                [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => 3,
                [] | [b'"' | b'\\' | b'\n', ..] => {
                    return Err(diagnostic!(
                        "a `text` is malformed",
                        "write (text \"…\") on one line, with \\n or \\0a for a byte"
                    ));
                }
                _ => 1,
            };
            length += 1;
        }
        done += &format!("{before}(i32.const {at}) (i32.const {length})");
        *data += &after[..end];
        (*at, rest) = (*at + length, &after[end + 2..]);
    }
    Ok(done + rest)
}

/// Bytes as they stand between the quotes of a text.
pub(super) fn escaped(bytes: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    bytes.iter().map(|byte| if is_plain(byte) { char::from(*byte).into() } else { format!("\\{byte:02x}") }).collect()
}
