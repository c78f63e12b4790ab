//! The ways in which a call in a guest can fail.

use std::io;

use sandrill_api::Error;

/// Why a call did not run to its end.
#[derive(Debug)]
pub enum Stop {
    /// The channel closed.
    Gone,
    BadFrame(String),
    /// A deadline passed.
    Silent,
    /// The guest sent back more files than the host takes.
    TooMuch(String),
    NotStarted(io::Error),
    Failed(Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::InvalidData { Self::BadFrame(error.to_string()) } else { Self::Gone }
    }
}
