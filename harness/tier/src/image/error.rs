//! Why a guest's image could not be built.

use std::io;
use std::path::{Path, PathBuf};

use sandrill_config::Diagnostic;

pub const CHECK_SOURCES: &str = "check that `apt-get update` works on this host";
const BRING_YOUR_OWN: &str = "give `guest: { kernel: …, root: … }` in the tier";

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("a guest image can be built on x86-64 only")]
    Architecture,
    #[error("a guest image is built with apt, which this host lacks")]
    NoApt,
    #[error("{program} is not installed")]
    NoProgram { program: String, package: String },
    #[error("there is no home to keep a cache in")]
    NoHome,
    #[error("{} cannot be written: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    #[error("the package lists could not be fetched: {why}")]
    Lists { why: io::Error },
    #[error("apt offers no guest kernel, {name}: {why}")]
    NoKernelPackage { name: &'static str, why: io::Error },
    #[error("the guest's packages could not be downloaded: {why}")]
    Download { why: io::Error },
    #[error("{} cannot be unpacked: {why}", archive.file_name().unwrap_or_default().display())]
    Unpack { archive: PathBuf, why: io::Error },
    #[error("the distribution's kernel packages hold no kernel with modules")]
    NoKernel,
    #[error("the guest's Python could not compile its library: {why}")]
    Python { why: io::Error },
    #[error("the root image could not be made: {why}")]
    FileSystem { why: io::Error },
    #[error("{} was damaged as it was written", .0.display())]
    Damaged(PathBuf),
}

impl BuildError {
    fn hint(&self) -> String {
        match self {
            Self::Architecture | Self::NoApt | Self::NoKernel => BRING_YOUR_OWN.into(),
            Self::NoProgram { package, .. } => format!("install the package {package}"),
            Self::NoHome => "set XDG_CACHE_HOME to a folder".into(),
            Self::Write { .. } => "set XDG_CACHE_HOME to a folder of your own with 1 GiB free".into(),
            Self::Lists { .. } | Self::Download { .. } => CHECK_SOURCES.into(),
            Self::NoKernelPackage { .. } => format!("{CHECK_SOURCES}, or {BRING_YOUR_OWN}"),
            Self::Unpack { .. } | Self::FileSystem { .. } => "check that the cache's disk has 1 GiB free".into(),
            Self::Python { .. } => "set XDG_CACHE_HOME to a disk without noexec".into(),
            Self::Damaged(_) => "check its disk, and build again".into(),
        }
    }
}

impl From<BuildError> for Diagnostic {
    fn from(error: BuildError) -> Self {
        Self::new(&error, error.hint())
    }
}

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> BuildError {
    move |error| BuildError::Write { path: path.into(), error }
}
