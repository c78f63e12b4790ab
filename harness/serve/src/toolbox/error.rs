//! Why a toolbox could not be opened or closed.

use std::path::PathBuf;
use std::{fmt, io};

use super::audit::LogError;
use crate::events::{Lost, OpenError};

/// Why a [`Toolbox`](super::Toolbox) could not be opened, or did not close cleanly.
#[derive(Debug)]
pub struct Error(pub(crate) ErrorKind);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.0.hint().map_or(Ok(()), |hint| write!(f, "\n{hint}"))
    }
}

/// A function and not a method, which would be public with the type.
pub fn kind_of(error: &Error) -> &ErrorKind {
    &error.0
}

impl std::error::Error for Error {}
// These are a part of the public type, and the `io::Error` inside would take them away.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("`sandrill::init` was not called")]
    NotInitialised,
    #[error("`jobs` must be 1 or more, and with `queue` at most {max}")]
    Jobs { max: usize },
    #[error(transparent)]
    File(#[from] sandrill_config::Problem),
    #[error("{}: {error}", path.display())]
    Path { path: PathBuf, error: io::Error },
    #[error("the workspace {} cannot be used: {error}", path.display())]
    Workspace { path: PathBuf, error: io::Error },
    #[error("the workspace {} holds your whole home", .0.display())]
    WorkspaceHoldsHome(PathBuf),
    #[error(transparent)]
    Events(#[from] OpenError),
    #[error(transparent)]
    Audit(#[from] LogError),
    #[error(transparent)]
    Lost(#[from] Lost),
}

impl ErrorKind {
    fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NotInitialised => Some("make it the first line of `main`"),
            Self::WorkspaceHoldsHome(_) => Some("give calls a folder of their own"),
            Self::Events(error) => error.hint(),
            Self::Audit(error) => error.hint(),
            _ => None,
        }
    }
}
