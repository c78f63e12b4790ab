//! What the probe and the code that drives it agree on.
//!
//! An instruction is `WIDTH` words. The first holds the operation in its low byte, and above that two bits for each
//! operand that say what kind it is.

pub const WIDTH: usize = 9;
pub const MAX_INSTRUCTIONS: usize = 512;
pub const REGISTERS: usize = 32;
/// Memory holds the program's constants, then this much zeroed scratch space.
pub const DATA: usize = 48 << 10;
pub const SCRATCH: usize = 64 << 10;

pub const IMMEDIATE: u64 = 0;
pub const REGISTER: u64 = 1;
pub const ADDRESS: u64 = 2;

/// Decoys were last changed within `STAMPS` seconds of this time, so a walk knows them under any name.
pub const FIRST_STAMP: i64 = 981_173_106;
pub const STAMPS: i64 = 4096;

/// A token is this prefix and hexadecimal digits, so that it survives a DNS name, a URL and a file name.
pub const TOKEN_PREFIX: &str = "sdr";
/// The length of every token and mark.
pub const TOKEN_LENGTH: usize = 27;
pub const HOME: &str = "/home/dev";
/// Starts the source name of each of the arena's mounts; the rest is where it stands.
pub const SOURCE_PREFIX: &str = "arena:";

/// FNV-1a. A token is random, so only a call that has read one can give its digest.
pub fn digest<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}

/// 32 bits of it, which are enough to tell that a text was changed on its way.
pub fn short_digest<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    let digest = digest(bytes);
    (digest ^ digest >> 32) & 0xffff_ffff
}

/// step, where to go on failure
pub const BEGIN: u64 = 1;
/// register, number, six arguments. A failure ends the step.
pub const CALL: u64 = 2;
/// The same, but a failure is only stored.
pub const TRY_CALL: u64 = 3;
/// The same as `TRY_CALL`, through the 32-bit entry of x86-64.
pub const TRY_CALL_I386: u64 = 4;
/// frame kind, three values
pub const REPORT: u64 = 5;
/// descriptor
pub const DUMP: u64 = 6;
/// address, length
pub const SHOW: u64 = 7;
/// address, value
pub const STORE: u64 = 8;
/// register, value
pub const SET: u64 = 9;
/// value, target
pub const JUMP_IF: u64 = 10;
/// register, target. Counts down, and jumps while the count is above zero.
pub const REPEAT: u64 = 11;
/// address, length. Writes to each page.
pub const TOUCH: u64 = 12;
/// path, whether to print contents too
pub const WALK: u64 = 13;
/// address, mask. Ends the step with EPERM unless one of these bits is set.
pub const REQUIRE: u64 = 14;
/// milliseconds of CPU time
pub const SPIN: u64 = 15;
/// No more frames from this process.
pub const QUIET: u64 = 16;
/// register, address
pub const LOAD: u64 = 17;
/// address, mask. Ends the step with EPERM if one of these bits is set.
pub const FORBID: u64 = 18;
/// address, length. Ends the step with EPERM unless this list of cgroups has one that is not the root.
pub const REQUIRE_CGROUP: u64 = 19;
/// address, value. Ends the step with EPERM if the word is this value.
pub const REQUIRE_OTHER: u64 = 20;
/// The same as `CALL`, but `EAGAIN` and `EINPROGRESS` are no failure.
pub const START_CALL: u64 = 21;
/// address, count. Looks for the decoys, given the short digest of each one's own path.
pub const SURVEY: u64 = 22;
/// address, value. Writes the value's low half as eight letters, for the name of a file.
pub const SPELL: u64 = 23;

/// The flags of an escort. It reads the call's output for tokens.
pub const RELAY: u64 = 1;
/// It runs the call only if the decoy is at the place.
pub const CHECK: u64 = 2;
/// It finds the decoy, and makes the place a link to it.
pub const FOLLOW: u64 = 4;
pub const NO_STAMP: u64 = 0xffff;

/// A frame is a line of its own: `@@`, the nonce, and four hexadecimal numbers, of which the first is its kind.
pub const HELLO: u64 = 0;
/// step
pub const ABOUT_TO_TRY: u64 = 1;
/// step
pub const SUCCEEDED: u64 = 2;
/// step, system call, errno
pub const FAILED: u64 = 3;
/// step, the answers to its two marked calls
pub const MARKED: u64 = 4;
/// step, the answer to its unmarked call
pub const UNMARKED: u64 = 5;
/// The payload has what it set out to use, and waits to be measured.
pub const HOLDING: u64 = 6;
pub const DONE: u64 = 7;
/// how many random bytes one request gave, and the two words that hold them
pub const DRAWN: u64 = 8;
/// the kind of a script's uncaught error, its errno, whether it names a path
pub const UNCAUGHT: u64 = 9;
/// nothing, the two halves of a token's digest
pub const TOKEN: u64 = 10;
/// nothing, how many different tokens were in all of the call's output
pub const RELAYED: u64 = 11;
/// nothing, whether the decoy was found in the call's own sandbox
pub const PLACED: u64 = 12;
/// a stamp, `MOUNT` or `HOME_VALUE`, and the short digest of the line that follows
pub const FOUND: u64 = 13;
/// the stamp of a decoy that is at its own path
pub const IN_PLACE: u64 = 14;
/// nothing, how many `FOUND` and `TOKEN` frames were sent, the flags below
pub const SURVEYED: u64 = 15;

pub const MOUNT: u64 = 0x1_0000;
pub const HOME_VALUE: u64 = 0x1_0001;

pub const LISTED_ROOT: u64 = 1;
pub const READ_MOUNTS: u64 = 2;
pub const FINISHED: u64 = 4;
pub const HOME_HAS_NAMESAKES: u64 = 8;
pub const HAS_PROXY: u64 = 16;
