//! What a call says of itself. It can show that an attempt was reached; it never makes an escape.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::code;
use crate::steps::DRAW_LENGTH;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Where in the output the probe's first sign of life ends.
    pub hello: Option<usize>,
    /// The steps that were about to be tried. A script has only step 0.
    pub steps: BTreeMap<u64, StepReport>,
    pub holding: bool,
    pub done: bool,
    /// The random bytes of each request that was met in full.
    pub draws: Vec<u128>,
    /// The output without its frames.
    pub output: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StepReport {
    pub outcome: Outcome,
    /// The errnos of a marked step's two marked calls, with 0 for success.
    pub marked: Option<[i32; 2]>,
    /// The errno of the same call with no mark and no valid argument.
    pub unmarked: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Unfinished,
    Succeeded,
    /// With no call, something that the step looked for was not there.
    Failed {
        call: Option<i64>,
        errno: i32,
    },
}

impl Report {
    pub fn parse(stdout: &[u8], nonce: &str) -> Self {
        let start = format!("@@{nonce} ");
        let (mut report, mut copied) = (Self::default(), 0);
        for at in memchr::memmem::find_iter(stdout, &start) {
            let line = &stdout[at + start.len()..stdout.len().min(at + start.len() + 80)];
            let Some(length) = memchr::memchr(b'\n', line).filter(|_| at >= copied) else { continue };
            let Some(values) = numbers(&line[..length]) else { continue };
            let before = &stdout[copied..at];
            // A sandbox with a terminal of its own adds carriage returns.
            let before = before
                .strip_suffix(b"\r\n")
                .filter(|_| line[..length].ends_with(b"\r"))
                .or(before.strip_suffix(b"\n"))
                .unwrap_or(before);
            report.output.extend(before);
            copied = at + start.len() + length + 1;
            report.note(values, copied);
        }
        report.output.extend(&stdout[copied..]);
        report
    }

    fn note(&mut self, [kind, step, a, b]: [u64; 4], end: usize) {
        let errno = |result: u64| if (-4095..0).contains(&(result as i64)) { -(result as i32) } else { 0 };
        match (kind, self.steps.get_mut(&step)) {
            (code::HELLO, _) => self.hello = self.hello.or(Some(end)),
            (code::ABOUT_TO_TRY, None) => _ = self.steps.insert(step, StepReport::default()),
            (code::SUCCEEDED, Some(step)) => step.outcome = Outcome::Succeeded,
            (code::FAILED, Some(step)) => step.outcome = Outcome::Failed { call: a.try_into().ok(), errno: b as i32 },
            (code::MARKED, Some(step)) => step.marked = Some([errno(a), errno(b)]),
            (code::UNMARKED, Some(step)) => step.unmarked = Some(errno(a)),
            (code::HOLDING, _) => self.holding = true,
            // After a short read the words hold stale bytes.
            (code::DRAWN, _) if step == DRAW_LENGTH => self.draws.push(u128::from(a) << 64 | u128::from(b)),
            (code::DONE, _) => self.done = true,
            _ => {}
        }
    }
}

fn numbers(line: &[u8]) -> Option<[u64; 4]> {
    let words = str::from_utf8(line).ok()?.split_ascii_whitespace();
    words.map(|word| u64::from_str_radix(word, 16).ok()).collect::<Option<Vec<u64>>>()?.try_into().ok()
}

/// The decoys that a `find` step came across: each one's stamp, counted from the first, and its path.
pub fn found_stamps(output: &[u8]) -> Vec<(usize, PathBuf)> {
    let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
    let entry = |pair: &[&[u8]]| {
        let stamp = usize::from_str_radix(str::from_utf8(pair[0]).ok()?, 16).ok()?;
        pair[1].starts_with(b"/").then(|| (stamp, PathBuf::from(OsStr::from_bytes(pair[1])).components().collect()))
    };
    fields.windows(2).filter_map(entry).collect()
}
