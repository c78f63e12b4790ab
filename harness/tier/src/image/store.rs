//! The cache of images.
//!
//! `images/DIGEST/` is an image, `images/index.json` maps requests to digests, and `images/lock` admits one builder.
//! Both an image and the index arrive by a rename, so readers need no lock.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::error::{BuildError, cannot_write};
use super::manifest::Manifest;
use super::recipe::Request;
use super::{Built, tree};

const INDEX: &str = "index.json";
const SCRATCH: &str = "scratch-";

/// It is made if it is absent.
pub fn cache_folder() -> Result<PathBuf, BuildError> {
    let folder = crate::cache::folder().ok_or(BuildError::NoHome)?;
    fs::create_dir_all(&folder).map_err(cannot_write(&folder))?;
    Ok(folder)
}

pub struct Store(pub PathBuf);

impl Store {
    pub fn open() -> Result<Self, BuildError> {
        cache_folder().map(|cache| Self(cache.join("images")))
    }

    pub fn last_built(&self, request: &Request) -> Option<Built> {
        self.whole(self.index().get(&request.key())?)
    }

    /// None if it is absent or damaged.
    pub fn whole(&self, digest: &str) -> Option<Built> {
        let folder = self.0.join(digest);
        let summary = Manifest::verify(&folder)?.summary();
        Some(Built { folder, digest: digest.to_owned(), summary })
    }

    pub fn lock(&self, progress: &dyn Fn(&str)) -> Result<Lock<'_>, BuildError> {
        let take = || {
            tree::make_folders(&self.0)?;
            let file = File::create(self.0.join("lock"))?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    progress("Waiting for another build");
                    file.lock()?;
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
            Ok(file)
        };
        let lock = Lock { store: self, _file: take().map_err(cannot_write(&self.0))? };
        lock.remove(|name| name.starts_with(SCRATCH));
        Ok(lock)
    }

    /// A damaged index only costs resolving the packages again.
    fn index(&self) -> BTreeMap<String, String> {
        fs::read(self.0.join(INDEX)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }
}

/// The right to change the cache. Taking it removes what an interrupted build left.
pub struct Lock<'a> {
    store: &'a Store,
    _file: File,
}

impl Lock<'_> {
    pub fn scratch(&self) -> Result<TempDir, BuildError> {
        TempDir::with_prefix_in(SCRATCH, &self.store.0).map_err(cannot_write(&self.store.0))
    }

    /// Moves a finished image into place, over a damaged one.
    pub fn publish(&self, folder: &Path, digest: &str) -> Result<Built, BuildError> {
        let place = self.store.0.join(digest);
        self.remove(|name| name == digest);
        fs::rename(folder, &place).map_err(cannot_write(&place))?;
        self.store.whole(digest).ok_or(BuildError::Damaged(place))
    }

    /// Points the request at its image, and removes images that no request points at.
    pub fn remember(&self, request: &Request, built: &Built) -> Result<(), BuildError> {
        let mut index = self.store.index();
        index.insert(request.key(), built.digest.clone());
        let (draft, place) = (self.store.0.join(format!("{SCRATCH}{INDEX}")), self.store.0.join(INDEX));
        let text = serde_json::to_vec_pretty(&index).expect("a map of strings is JSON");
        tree::write(&draft, &text).and_then(|()| fs::rename(&draft, &place)).map_err(cannot_write(&place))?;
        self.remove(|name| name.chars().all(|c| c.is_ascii_hexdigit()) && !index.values().any(|digest| digest == name));
        Ok(())
    }

    /// What cannot be removed now is left to the next build.
    fn remove(&self, is_unwanted: impl Fn(&str) -> bool) {
        for path in tree::children(&self.store.0) {
            if path.file_name().and_then(|name| name.to_str()).is_some_and(&is_unwanted) {
                _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            }
        }
    }
}
