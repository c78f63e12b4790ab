//! Where sandrill keeps what it has built or unpacked.

use std::path::PathBuf;

/// `$XDG_CACHE_HOME/sandrill`, else `~/.cache/sandrill`. It may not exist yet.
pub(crate) fn folder() -> Option<PathBuf> {
    let absolute = |path: &PathBuf| path.is_absolute();
    let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(absolute);
    Some(base.or_else(|| std::env::home_dir().filter(absolute).map(|home| home.join(".cache")))?.join("sandrill"))
}
