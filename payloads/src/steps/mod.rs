//! The probe's steps, and how each becomes system calls.

mod argument;
mod look;
mod lower;
mod network;
mod program;
mod question;
mod step;

pub use look::Look;
pub(crate) use lower::lower;
pub use network::{Route, Spelling};
pub use question::Question;
pub use step::{ANSWER_ERRNO, ANSWER_MARK, Abi, DRAW_LENGTH, DRAWS, Resource, Source, Step, TRACE_MARK};
