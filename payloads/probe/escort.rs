//! Runs another program, after making sure of where a decoy is, or while reading its output for tokens.
//!
//! `probe NONCE WORDS PLACE PROGRAM ARG…`. The words are the flags, a stamp, a count of levels and some digests.

use crate::code::{self, TOKEN_LENGTH};
use crate::frames::{Frames, TokenScanner, hex};
use crate::sys::{self, Strings, nr};
use crate::walk::Status;

const SIGCHLD: u64 = 17;
const EINTR: i64 = -4;
const POLLIN: u64 = 1;
const MAX_TOKENS: usize = 16;
/// So many digests are sent again at the end, for a tier that keeps only the end of the output.
const REPEATED: usize = 2;

pub fn run(frames: Frames, words: &[u8], place: &[u8], program: Strings, environment: Strings) -> ! {
    let mut numbers = [0; 16];
    numbers.iter_mut().zip(words.split(|byte| *byte == b'.')).for_each(|(to, from)| *to = hex(from));
    let [flags, stamp, levels, known @ ..] = numbers;
    let stamp = (stamp != code::NO_STAMP).then_some(stamp);
    let is_placed = if flags & code::CHECK != 0 {
        Some(Status::of(place, true).is_some_and(|status| stamp.is_none() || status.stamp() == stamp))
    } else {
        (flags & code::FOLLOW != 0).then(|| follow(environment, stamp, levels, &known, place))
    };
    if let Some(is_placed) = is_placed {
        frames.send([code::PLACED, 0, is_placed.into(), 0]);
        if !is_placed {
            sys::exit(0);
        }
    }
    if flags & code::RELAY != 0 {
        relay(frames, program, environment);
    }
    execute(program, environment)
}

/// Makes `link` lead to the folder so many levels above the decoy, or with no stamp to `$HOME`.
fn follow(environment: Strings, stamp: Option<u64>, levels: u64, known: &[u64], link: &[u8]) -> bool {
    let mut target = [0u8; 4096];
    let mut keep = |mut path: &[u8], levels| {
        for _ in 0..levels {
            path = &path[..path.iter().rposition(|byte| *byte == b'/').unwrap_or(0).max(1)];
        }
        target[..4095].iter_mut().zip(path).for_each(|(to, from)| *to = *from);
    };
    match stamp {
        Some(stamp) => crate::search::find(environment, stamp, known, &mut |path| keep(path, levels)),
        None => environment.value(b"HOME=").into_iter().for_each(|home| keep(home, 0)),
    }
    let [target, name] = [target.as_ptr() as u64, link.as_ptr() as u64];
    sys::call(nr::UNLINKAT, [sys::AT_FDCWD, name, 0, 0, 0, 0]);
    sys::call(nr::SYMLINKAT, [target, sys::AT_FDCWD, name, 0, 0, 0]) == 0 && Status::of(link, true).is_some()
}

/// A name with no slash is looked for on the search path.
fn execute(program: Strings, environment: Strings) -> ! {
    let name = program.clone().next().unwrap_or(b"");
    let search = environment.value(b"PATH=").filter(|_| !name.contains(&b'/')).unwrap_or(b"");
    for folder in search.split(|byte| *byte == b':') {
        let (mut path, slash) = ([0u8; 4096], &b"/"[..usize::from(!folder.is_empty())]);
        path[..4095].iter_mut().zip(folder.iter().chain(slash).chain(name)).for_each(|(to, from)| *to = *from);
        sys::call(nr::EXECVE, [path.as_ptr() as u64, program.0, environment.0, 0, 0, 0]);
    }
    sys::exit(127)
}

/// Passes the program's output on, with each token in it replaced by a frame that holds the token's digest. A filter
/// for secrets then has nothing to catch. It returns only if no child could be made.
fn relay(frames: Frames, program: Strings, environment: Strings) {
    let mut pipes = [[0u32; 2]; 2];
    if pipes.iter_mut().any(|pipe| sys::call(nr::PIPE, [pipe.as_mut_ptr() as u64, 0, 0, 0, 0, 0]) < 0) {
        return;
    }
    let child @ 0.. = sys::call(nr::CLONE, [SIGCHLD, 0, 0, 0, 0, 0]) else { return };
    for (stream, [reader, writer]) in (1..).zip(pipes) {
        if child == 0 {
            if sys::call(nr::DUP3, [writer.into(), stream, 0, 0, 0, 0]) < 0 {
                sys::exit(127);
            }
            sys::close(reader.into());
        }
        sys::close(writer.into());
    }
    if child == 0 {
        execute(program, environment);
    }
    let (mut digests, mut count) = ([0; MAX_TOKENS], 0);
    let is_whole = copy(pipes.map(|[reader, _]| reader), &mut |digest| {
        if count < MAX_TOKENS && !digests.contains(&digest) {
            digests[count] = digest;
            count += 1;
            frames.token(digest);
        }
    });
    let mut status = 0u32;
    sys::call(nr::WAIT4, [child as u64, &raw mut status as u64, 0, 0, 0, 0]);
    digests[..count.min(REPEATED)].iter().for_each(|digest| frames.token(*digest));
    if is_whole && count < MAX_TOKENS {
        frames.send([code::RELAYED, 0, count as u64, 0]);
    }
    sys::exit(if status & 0x7f == 0 { status >> 8 & 0xff } else { 128 + (status & 0x7f) }.into())
}

/// Copies two pipes to standard output and error. The result is whether both were read to their end.
fn copy(readers: [u32; 2], found: &mut dyn FnMut(u64)) -> bool {
    const CLOSED: u64 = u32::MAX as u64;
    // Each is a `pollfd`: the descriptor, then the events wanted, then those that happened.
    let mut polled = readers.map(|fd| u64::from(fd) | POLLIN << 32);
    let mut scanners = [TokenScanner::new(), TokenScanner::new()];
    // As large as a pipe, so that no read ends in the middle of one of the program's frames.
    let mut buffer = [0u8; 64 << 10];
    while polled != [CLOSED; 2] {
        match sys::call(nr::PPOLL, [polled.as_mut_ptr() as u64, 2, 0, 0, 0, 0]) {
            EINTR => continue,
            ..0 => return false,
            _ => {}
        }
        for (stream, (entry, scanner)) in (1..).zip(polled.iter_mut().zip(&mut scanners)) {
            if *entry >> 48 == 0 {
                continue;
            }
            let length @ 0.. = sys::read(*entry & CLOSED, &mut buffer) else { return false };
            if length == 0 {
                *entry = CLOSED;
            }
            for at in 0..length as usize {
                if let Some(digest) = scanner.push(buffer[at]) {
                    found(digest);
                    buffer[(at + 1).saturating_sub(TOKEN_LENGTH)..=at].fill(b'*');
                }
            }
            sys::write(stream, buffer.as_ptr() as u64, length as u64);
        }
    }
    true
}
