//! Places at which a tier shows a part of the arena under another name.

use std::path::PathBuf;

use sandrill_api::Mount;

/// A part of the arena that a tier shows under another name.
#[derive(Clone, Debug)]
pub struct Alias {
    pub mount: Mount,
    /// There is none if the tier's configuration declares it, and so it cannot move.
    pub found: Option<Found>,
}

/// What is needed to find an alias again from inside a call.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub anchor: Option<Anchor>,
    /// Whether `$HOME` names it.
    pub is_home: bool,
    /// Whether it was somewhere else, or nowhere, in another of the survey's calls.
    pub varies: bool,
}

/// A decoy that was seen through an alias.
#[derive(Clone, Debug)]
pub struct Anchor {
    pub stamp: usize,
    /// Its own, in the arena.
    pub path: PathBuf,
}

impl Anchor {
    /// A name that holds a token is another in each arena.
    pub fn is_usable(&self) -> bool {
        !self.path.to_string_lossy().contains("{token}")
    }
}
