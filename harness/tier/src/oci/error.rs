//! The ways in which an image cannot be had.

use std::io;
use std::path::{Path, PathBuf};

use super::source::ARCHITECTURE;

/// The second line of each text is its hint.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}: {why}\ncheck the path, and that the disk has room", path.display())]
    File { path: PathBuf, why: io::Error },
    #[error(
        "{} is no image: {why}\ngive an archive from `docker save`, an OCI layout or a root folder", path.display()
    )]
    NoImage { path: PathBuf, why: io::Error },
    #[error("the image {name} cannot be unpacked: {why}\nsave it again")]
    Layer { name: String, why: io::Error },
    #[error("the image {name} is for {architecture}, and this machine is {ARCHITECTURE}\ndrill it on such a machine")]
    Architecture { name: String, architecture: String },
    #[error("it is not clear which image is the sandbox's: {names}\ngive only that one, or the name that it has there")]
    Several { names: String },
    #[error(
        "the image {name} was not found: {said}\npull or build it first, or give its archive to --image or the tier's key `image`"
    )]
    NotInStore { name: String, said: String },
    #[error("there is no home to keep a cache in\nset XDG_CACHE_HOME to a folder")]
    NoHome,
}

impl Error {
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |why| Self::File { path: path.into(), why }
    }
}

impl From<Error> for crate::Fault {
    fn from(error: Error) -> Self {
        Self::At("image", sandrill_config::Diagnostic::of(error))
    }
}
