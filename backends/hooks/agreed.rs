//! What the hooks and the evaluator say to each other. Both the library and the harness are compiled from this file.
//!
//! A connection carries one question: fields that each have a tag, a value and a NUL, and then one more NUL. The first
//! field is its heading. The answer is one line.

/// Where the evaluator listens.
pub const SOCKET: &str = "/.sandrill/rules.sock";
/// Where the hooks are. Python looks for modules there.
pub const FOLDER: &str = "/.sandrill/hooks";

/// A heading, with the name of a runtime call. The library asks in this way.
pub const ASK: u8 = b'?';
/// A heading, with a name that was looked up. Its addresses follow as hosts.
pub const FOUND: u8 = b'=';

/// One for each word of the arguments.
pub const WORD: u8 = b'a';
/// The working directory.
pub const DIRECTORY: u8 = b'd';
/// As the program gave it.
pub const PATH: u8 = b'p';
/// The same, with every link followed.
pub const REAL_PATH: u8 = b'r';
/// A name or an address.
pub const HOST: u8 = b'h';
pub const PORT: u8 = b'n';

/// The answer that allows. Any other says why not.
pub const ALLOWED: &[u8] = b"+\n";
/// With its line end.
pub const MAX_ANSWER: usize = 512;
