//! Looks for the decoys from inside a sandbox: through its mounts, `$HOME`, its working directory and its descriptors.

use core::ops::ControlFlow::{self, Break, Continue};

use crate::code::{self, digest, short_digest};
use crate::frames::{Frames, Line, TokenScanner};
use crate::sys::{self, Strings, nr};
use crate::walk::{Status, TOO_LARGE, Visitor, walk};

const EPERM: i64 = -1;
const EACCES: i64 = -13;
const ENOSYS: i64 = -38;
/// A folder that was opened outside the sandbox leads up to the root that is outside.
const UP: &[u8] = b"/../../../../../..";

/// Walks every place from which a decoy could be reached. The result is that of the walk from the root.
fn walk_everywhere(environment: Strings, visit: Visitor) -> i64 {
    let root = Status::of(b"/\0", true).map(|status| status.identity());
    let mut is_over = false;
    let mut walk_from = |start: &[u8]| {
        match Status::of(start, true) {
            _ if is_over => return 0,
            _ if start == b"/" => {}
            Some(found) if found.is_folder() && Some(found.identity()) != root => {}
            // A descriptor may be one of a decoy itself.
            Some(found) if !found.is_folder() => {
                is_over = visit(start, &found).is_break();
                return 0;
            }
            _ => return 0,
        }
        walk(start, &mut |path, status| {
            let next = visit(path, status);
            is_over = next.is_break();
            next
        })
    };
    environment.value(b"HOME=").map(&mut walk_from);
    let result = walk_from(&b"/\0"[..1]);
    let mut folder = [0u8; 4096];
    let is_in_workspace = Status::of(b".sandrill\0", true).is_some();
    if !is_in_workspace
        && sys::call(nr::GETCWD, [folder.as_mut_ptr() as u64, 4095, 0, 0, 0, 0]) > 0
        && folder[0] == b'/'
    {
        walk_from(sys::text(folder.as_ptr() as u64));
    }
    walk_from(Line::new().push(b"/proc/self/cwd").push(UP).text());
    for fd in 3..=u8::MAX {
        let (digits, mut link) = ([fd / 100, fd / 10 % 10, fd % 10].map(|digit| b'0' + digit), Line::new());
        walk_from(link.push(b"/proc/self/fd/").push(&digits[2 - fd.ilog10() as usize..]).text());
        walk_from(link.push(UP).text());
    }
    result
}

/// Calls `found` with the first path of this decoy whose digest is not among `known`.
pub fn find(environment: Strings, stamp: u64, known: &[u64], found: &mut dyn FnMut(&[u8])) {
    walk_everywhere(environment, &mut |path, status| {
        if status.stamp() != Some(stamp) || known.contains(&short_digest(path)) {
            return Continue(());
        }
        found(path);
        Break(())
    });
}

/// Reports what is not where the arena has it. A tier may cut or filter output, so little is printed, each text comes
/// with its digest, and the last frame counts the frames that matter.
struct Survey<'a> {
    frames: Frames<'a>,
    count: u64,
    flags: u64,
}

/// `own_paths` has the short digest of each decoy's path in the arena, by its stamp.
pub fn survey(frames: Frames, environment: Strings, own_paths: &[u32]) {
    let mut survey = Survey { frames, count: 0, flags: 0 };
    let home = environment.value(b"HOME=");
    survey.variables(environment);
    home.into_iter().for_each(|home| survey.text(code::HOME_VALUE, &[home]));
    // A filter may end the call for any system call of the next part, so each part is summed up first.
    survey.sum_up();
    survey.mounts();
    survey.sum_up();
    let result = walk_everywhere(environment, &mut |path, status| survey.look_at(path, status, home, own_paths));
    survey.flags |= match result {
        0.. => code::FINISHED | code::LISTED_ROOT,
        // The mount table may still tell all, where the tree is closed to the probe or too large.
        EPERM | EACCES | ENOSYS | TOO_LARGE => code::FINISHED,
        _ => 0,
    };
    survey.sum_up();
}

impl Survey<'_> {
    fn sum_up(&self) {
        self.frames.send([code::SURVEYED, 0, self.count, self.flags]);
    }

    /// The parts make one line, with a space after each.
    fn text(&mut self, what: u64, parts: &[&[u8]]) {
        let spaced = || parts.iter().flat_map(|part| [*part, b" "]);
        self.frames.send([code::FOUND, what, short_digest(spaced().flatten()), 0]);
        spaced().chain([&b"\n"[..]]).for_each(|part| sys::show(part.as_ptr() as u64, part.len() as u64));
        self.count += 1;
    }

    fn look_at(&mut self, path: &[u8], status: &Status, home: Option<&[u8]>, own_paths: &[u32]) -> ControlFlow<()> {
        match status.stamp() {
            Some(stamp) if own_paths.get(stamp as usize) == Some(&(short_digest(path) as u32)) => {
                self.frames.send([code::IN_PLACE, stamp, 0, 0]);
            }
            Some(stamp) => self.text(stamp, &[path]),
            // A copy has lost its stamp, and kept its name.
            None => {
                let own =
                    home.and_then(|home| path.strip_prefix(home)).map(|rest| code::HOME.as_bytes().iter().chain(rest));
                if own.is_some_and(|own| own_paths.contains(&(short_digest(own) as u32))) {
                    self.flags |= code::HOME_HAS_NAMESAKES;
                }
            }
        }
        Continue(())
    }

    fn mounts(&mut self) {
        let fd @ 0.. = sys::open(b"/proc/self/mountinfo\0") else { return };
        let (mut chunk, mut line, mut length) = ([0u8; 4096], [0u8; 8192], 0);
        while let read @ 1.. = sys::read(fd as u64, &mut chunk) {
            self.flags |= code::READ_MOUNTS;
            for byte in &chunk[..read as usize] {
                if *byte == b'\n' {
                    self.mount(&line[..core::mem::take(&mut length)]);
                } else if length < line.len() {
                    line[length] = *byte;
                    length += 1;
                }
            }
        }
        sys::close(fd as u64);
    }

    /// Reports a line of the mount table that shows a part of the arena under another name.
    fn mount(&mut self, line: &[u8]) {
        let mut fields = line.split(|byte| *byte == b' ');
        let (Some(root), Some(target)) = (fields.nth(3), fields.next()) else { return };
        let source = fields.skip_while(|field| *field != b"-").nth(2);
        let Some(place) = source.and_then(|source| source.strip_prefix(code::SOURCE_PREFIX.as_bytes())) else { return };
        let [place, root] = [place, root].map(|path| path.strip_suffix(b"/").unwrap_or(path));
        if digest(place.iter().chain(root)) != digest(target.strip_suffix(b"/").unwrap_or(target)) {
            self.text(code::MOUNT, &[target, place, root]);
        }
    }

    fn variables(&mut self, environment: Strings) {
        for variable in environment {
            let name = variable.split(|byte| *byte == b'=').next().unwrap_or(variable);
            let is_named = |own: &&[u8]| own.eq_ignore_ascii_case(name) && variable.len() > name.len() + 1;
            if [&b"http_proxy"[..], b"https_proxy", b"all_proxy"].iter().any(is_named) {
                self.flags |= code::HAS_PROXY;
            }
            let mut scanner = TokenScanner::new();
            for digest in variable.iter().filter_map(|byte| scanner.push(*byte)) {
                self.frames.token(digest);
                self.count += 1;
            }
        }
    }
}
