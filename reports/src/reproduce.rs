//! The command that runs one payload or snapshot again, from the folder in which the run was started.

use sandrill_config::printable;

use crate::{Replay, Tier};

const VARIABLE: &str = "${SANDRILL_";

/// What a tier's `arguments` hold in place of a value that may be a secret.
pub fn withheld(what: &str) -> String {
    format!("{VARIABLE}{}}}", what.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

pub(crate) fn drill(tier: &Tier, payload: &str) -> String {
    if tier.bench.is_some() {
        return line(&["sandrill", "bench"], tier);
    }
    let command = line(&["sandrill", "drill", "--only", payload], tier);
    // Without its arguments the command may name another sandbox, so it must not pass for whole.
    if tier.arguments.is_empty() { command + "  # add the options that the drill was given" } else { command }
}

pub(crate) fn replay(tier: &Tier, replay: &Replay) -> String {
    let mut words = vec!["sandrill", "replay", &replay.snapshot];
    match &replay.folder {
        Some(folder) => words.extend(["--dir", folder]),
        None => words.push("--built-in"),
    }
    line(&words, tier)
}

/// The tier's arguments come last, since they may end in a sandbox's command line.
fn line(start: &[&str], tier: &Tier) -> String {
    let by_name = tier.arguments.is_empty().then_some(["--tier", &tier.name]);
    let words =
        start.iter().copied().chain(tier.arguments.iter().map(String::as_str)).chain(by_name.into_iter().flatten());
    words.map(argument).collect::<Vec<_>>().join(" ")
}

/// A withheld value is read from the reader's shell, which stops if it is not set.
fn argument(word: &str) -> String {
    let variable = word.strip_suffix('}').and_then(|word| word.rsplit_once(VARIABLE));
    match variable.filter(|(_, name)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')) {
        Some(("", name)) => format!("\"{VARIABLE}{name}:?}}\""),
        Some((start, name)) => format!("{}\"{VARIABLE}{name}:?}}\"", quoted(start)),
        None => quoted(word),
    }
}

/// One word for a shell, which is also safe to show: what cannot be shown is written as bytes, in `$'…'`.
fn quoted(word: &str) -> String {
    let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+=/.,:@%".contains(&byte);
    if !word.is_empty() && !word.starts_with('=') && word.bytes().all(is_bare) {
        word.into()
    } else if printable(word) == word && !word.contains(['\u{fffe}', '\u{ffff}']) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        let spell = |byte: u8| if is_bare(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") };
        format!("$'{}'", word.bytes().map(spell).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_shell_reads_quoted_words_back_whole(
            words in prop::collection::vec("[ -~]{0,8}|[ -~\t\n\x1b\u{9b}\u{202e}é]{1,8}", 200)
        ) {
            let line = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
            prop_assert_eq!(&printable(&line), &line);
            // A fault in the quoting must find no program to start, and no folder to write in.
            let script = format!("PATH=/nonexistent; set -r; printf '%s\\0' {line}");
            let read = std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(read).unwrap(), words.join("\0") + "\0");
        }
    }
}
