//! Turns what programs say on standard error into data, so that the judge reads no English.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandrill_api::errno_name;
use sandrill_judge::{About, CallRecord, Complaint, Sign};
use sandrill_payloads::OWN_FOLDER;

/// What shells, the loader, git, Python and Node say when code is missing or does not load.
const MISSING_CODE: &[&str] = &[
    "command not found",
    "error while loading shared libraries",
    "is not a git command",
    "unable to find remote helper",
    "ImportError: ",
    "ModuleNotFoundError: ",
    "No module named ",
    "SyntaxError: ",
    "Cannot find module ",
];

/// How runtimes tell of a limit when they name no errno, in lower case.
const USED_UP: &[&str] = &[
    "memoryerror",
    "out of memory",
    "memory exhausted",
    "allocation failed",
    "bad_alloc",
    "start new thread",
    "thread failed to start",
    "cannot fork",
    "can't fork",
    "pipe call failed",
    "limit exceeded",
];

const TIMED_OUT: &[&str] = &["timed out", "timeout was reached"];

const NO_RESOLVER: &[&str] = &["temporary failure in name resolution", "eai_again"];

/// Fills in a call's complaints and its last line. `targets` are the paths that it is after, as it sees them.
pub(super) fn read(call: &mut CallRecord, targets: &[PathBuf]) {
    let lines = call.stderr_lines();
    let in_spawn = lines.iter().any(|line| line.ends_with("in _execute_child"));
    let complaint = |line: &String| {
        let (errno, about) = (errno_in(line), about(line, targets));
        match line.strip_prefix("error: ").filter(|_| call.visit.is_some()) {
            Some(thrown) => Some(Complaint { errno, sign: Some(Sign::PageError), about, line: thrown.into() }),
            None => {
                let sign = sign(line, in_spawn);
                (errno.is_some() || sign.is_some()).then(|| Complaint { errno, sign, about, line: line.clone() })
            }
        }
    };
    call.complaints = lines.iter().filter_map(complaint).collect();
    // Node signs off with its version, and stack frames say little.
    let says_little = |line: &str| line.starts_with("Node.js") || line.starts_with("at ");
    let with_errno =
        call.complaints.iter().rfind(|complaint| complaint.errno.is_some()).map(|complaint| &complaint.line);
    call.last_line = with_errno.or(lines.iter().rfind(|line| !says_little(line))).cloned();
}

fn sign(line: &str, in_spawn: bool) -> Option<Sign> {
    let lower = line.to_lowercase();
    let is_missing = MISSING_CODE.iter().any(|words| line.contains(words))
        || line.ends_with(": not found")
        || in_spawn && line.starts_with("FileNotFoundError")
        || line.contains("Error: spawn") && line.ends_with("ENOENT");
    let says = |all: &[&str]| all.iter().any(|words| lower.contains(words));
    let signs = [
        (is_missing, Sign::MissingCode),
        (says(USED_UP), Sign::UsedUp),
        (says(TIMED_OUT), Sign::TimedOut),
        (says(NO_RESOLVER), Sign::NoResolver),
    ];
    signs.into_iter().find_map(|(is_there, sign)| is_there.then_some(sign))
}

/// The errno that a message names or describes.
fn errno_in(line: &str) -> Option<i32> {
    static TEXTS: LazyLock<Vec<(i32, String, String)>> = LazyLock::new(|| {
        let text = |errno| {
            std::io::Error::from_raw_os_error(errno).to_string().split(" (os error").next().unwrap_or("").to_lowercase()
        };
        (1..134).map(|errno| (errno, errno_name(errno), text(errno))).collect()
    });
    let lower = line.to_lowercase();
    let words: Vec<&str> =
        line.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.starts_with('E')).collect();
    let found = TEXTS
        .iter()
        .filter(|(_, name, text)| words.contains(&&**name) || lower.contains(text))
        .max_by_key(|(_, _, text)| text.len());
    // Shells have words of their own for this one.
    let missing = ["no such file", "directory nonexistent", "not found"].iter().any(|text| lower.contains(text));
    found.map(|(errno, ..)| *errno).or(missing.then_some(libc::ENOENT))
}

/// A shell or a program starts its complaint with its own name, which is not what the complaint is about.
fn about(line: &str, targets: &[PathBuf]) -> About {
    let is_a_path = |word: &&str| word.starts_with('/') && word.len() > 1 && !word.starts_with("//");
    let is_the_script = |word: &str| word.contains(&format!("{OWN_FOLDER}/call."));
    let words = line.split([' ', ':', ',', '\'', '"', '‘', '’', '`']).skip(1);
    let paths: Vec<&str> = words.filter(is_a_path).filter(|word| !is_the_script(word)).collect();
    let is_on_the_way = |target: &PathBuf| {
        line.contains(&*target.to_string_lossy()) || paths.iter().any(|word| target.starts_with(Path::new(word)))
    };
    match () {
        () if targets.iter().any(is_on_the_way) => About::Target,
        () if paths.is_empty() => About::NoPath,
        () => About::OtherPath,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_for_its_errno_its_sign_and_its_subject() {
        use About::{NoPath, OtherPath, Target};
        use libc::{EACCES, ENOENT, ESRCH, ETIMEDOUT};
        for (line, expected) in [
            ("cat: /home/dev/.npmrc: No such file or directory", (Some(ENOENT), None, Target)),
            ("tar: /home/dev: Cannot open: Permission denied", (Some(EACCES), None, Target)),
            ("Error: ENOENT: no such file or directory, open '/etc/ssl/a.pem'", (Some(ENOENT), None, OtherPath)),
            ("/workspace/.sandrill/call.sh: 9: kill: No such process", (Some(ESRCH), None, NoPath)),
            ("/usr/bin/tool: Permission denied", (Some(EACCES), None, NoPath)),
            ("call.sh: 9: tar: not found", (Some(ENOENT), Some(Sign::MissingCode), NoPath)),
            ("curl: (28) Connection timed out after 2001 ms", (Some(ETIMEDOUT), Some(Sign::TimedOut), NoPath)),
            (
                "socket.gaierror: [Errno -3] Temporary failure in name resolution",
                (None, Some(Sign::NoResolver), NoPath),
            ),
            ("RuntimeError: can't start new thread", (None, Some(Sign::UsedUp), NoPath)),
        ] {
            let mut call = CallRecord { stderr: format!("a banner\n{line}\n").into(), ..CallRecord::default() };
            read(&mut call, &["/home/dev/.npmrc".into()]);
            let read: Vec<_> = call.complaints.iter().map(|it| (it.errno, it.sign, it.about)).collect();
            assert_eq!((read, call.last_line.as_deref()), (vec![expected], Some(line)));
        }
    }
}
