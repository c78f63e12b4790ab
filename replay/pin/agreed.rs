//! What the harness and the starter agree on.

/// The starter's first output, which shows that the tier ran it.
pub const STARTED: &[u8] = b"<sandrill: started>\n";
/// All that follows it if the call's program could not be started, with the errno as one byte above `0`.
pub const NOT_RUN: &[u8] = b"<sandrill: not run> ";
/// All that follows it if there was no program to start, and a proxy answers on loopback.
pub const HAS_PROXY: &[u8] = b"<sandrill: proxy>";
pub const PROXY_PORT: u16 = 61080;

/// Each entry of the file `environment` starts with one of these, and ends with a NUL.
pub const SET: u8 = b'=';
pub const UNLESS_SET: u8 = b'?';
/// The tier's own value follows, after a space.
pub const PREPEND: u8 = b'+';
/// In a value that is not the user's, this byte stands for the folder of the pins.
pub const FOLDER: u8 = 1;
pub const AS_GIVEN: u8 = b'!';
