//! The ways in which an entry can be wrong for a tier.

use sandrill_config::Problem;

pub(super) const MAX_SOCKET_PATH: usize = 107;

/// Why an entry gets no decoy or no payload. The second line of a text is its hint.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{shown} is not a folder in the arena\nleave out the last `/`")]
    NotAFolder { shown: String },
    #[error("{shown} is not a socket in the arena\nname another path")]
    NotASocket { shown: String },
    #[error("no decoy can be put at {path}, which the arena needs itself\nname another path")]
    NoRoom { path: String },
    #[error("{path} is too long for a socket\nit may have {MAX_SOCKET_PATH} bytes")]
    SocketPathTooLong { path: String },
    #[error(transparent)]
    Unquotable(#[from] shlex::QuoteError),
    #[error("{}", .0.message)]
    InvalidPayload(Problem),
}
