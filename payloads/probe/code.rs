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
