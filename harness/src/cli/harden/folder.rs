//! The folder that `harden` writes to.

use std::fs;
use std::path::{Path, PathBuf};

use sandrill_config::Diagnostic;
use sandrill_formats::paths::real_path;
use sandrill_reports::{Run, Store};
use sandrill_tier::{Config, OwnSettings};

use super::config::Writer;
use crate::cli::Failure;
use crate::harden::Candidate;

pub const PLACEHOLDERS: &str = "placeholders.sh";
pub const EARLIER: &str = "earlier";
/// Marks the folder as one that `harden` made.
const FIRST_DRILL: &str = "before";

pub struct Folder {
    pub path: PathBuf,
}

fn real(path: &Path) -> PathBuf {
    real_path(&std::path::absolute(path).unwrap_or_default())
}

impl Folder {
    /// What an earlier `harden` left moves to `earlier/1`, `earlier/2` and so on.
    pub fn prepare(path: PathBuf, own: &OwnSettings, config: &Config) -> Result<Self, Failure> {
        let refuse = |what: &str| {
            Failure::Usage(Diagnostic::new(format!("{} {what}", path.display()), "give --out a new folder"))
        };
        let inputs = own.file.iter().map(|file| &**file).chain(config.document().map(|it| Path::new(it.name())));
        if inputs.into_iter().any(|file| real(file).starts_with(real(&path))) {
            return Err(refuse("holds the settings that are to be edited"));
        }
        let present = Vec::from_iter(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()));
        if !present.is_empty() && !path.join(FIRST_DRILL).is_dir() {
            return Err(refuse("holds files that `harden` did not write"));
        }
        let place = (1..)
            .map(|number: u32| path.join(EARLIER).join(number.to_string()))
            .find(|place| !place.exists())
            .unwrap_or_default();
        let set_aside = |name: &std::ffi::OsString| {
            fs::create_dir_all(&place)?;
            // A command line that is in use may name the filter where it is.
            match name.to_string_lossy().starts_with("sandrill-seccomp.") {
                true => fs::copy(path.join(name), place.join(name)).map(drop),
                false => fs::rename(path.join(name), place.join(name)),
            }
        };
        let made = present
            .iter()
            .filter(|name| *name != EARLIER)
            .try_for_each(set_aside)
            .and_then(|()| fs::create_dir_all(path.join(FIRST_DRILL)));
        made.map_err(|error| refuse(&format!("cannot be written: {error}")))?;
        Ok(Self { path })
    }

    pub fn real(&self) -> PathBuf {
        real(&self.path)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
        let path = self.path.join(name);
        crate::cli::report::write(&path, bytes.as_ref())
            .map_err(|error| Diagnostic::of(format!("could not write {}: {error}", path.display())))
    }

    /// For a copy of the user's settings, which may hold secrets.
    pub fn write_private(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
        use std::os::unix::fs::OpenOptionsExt;
        let path = self.path.join(&name);
        let made = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::File::options().append(true).create(true).mode(0o600).open(&path));
        made.map_err(|error| Diagnostic::of(format!("could not write {}: {error}", path.display())))?;
        self.write(name, bytes)
    }

    pub fn save(&self, name: &str, run: &Run) -> Result<(), Diagnostic> {
        Store::create(&self.path.join(name)).and_then(|store| store.finish(run)).map_err(Diagnostic::of)
    }

    pub fn put_candidate(&self, candidate: &Candidate, writer: &Writer) -> Result<(), Diagnostic> {
        writer.copy.iter().try_for_each(|copy| self.write_private(copy, &candidate.text))?;
        candidate.files.iter().try_for_each(|(name, bytes)| self.write(name, bytes))
    }

    /// Removes the candidate, which has not been proved.
    pub fn discard(&self, writer: &Writer) {
        writer.copy.iter().for_each(|copy| _ = fs::remove_file(self.path.join(copy)));
    }
}
