//! The user's own file: how a candidate would change it, and `--write`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sandrill_config::{Diagnostic, decode};
use sandrill_formats::edit::yaml::{self, Change};
use sandrill_formats::remedy::{PROFILE, Settings};
use sandrill_tier::OwnSettings;

use super::config::{command, laid_out};
use super::folder::{Folder, PLACEHOLDERS};
use crate::cli::Failure;
use crate::harden::Candidate;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Files {
    tier: String,
    /// The file that holds the settings, and its bytes when `harden` began. A command line may have none.
    own: Option<(PathBuf, Vec<u8>)>,
}

impl Files {
    pub fn read(own: &OwnSettings, tier: &str) -> Result<Self, Failure> {
        let read = |path: &PathBuf| {
            let bytes = fs::read(path).map_err(|error| {
                Failure::Usage(Diagnostic::of(format!("{} cannot be read: {error}", path.display())))
            })?;
            Ok::<_, Failure>((path.clone(), bytes))
        };
        Ok(Self { tier: tier.into(), own: own.file.as_ref().map(read).transpose()? })
    }

    /// The text with the line endings and the byte-order mark of the user's file.
    pub fn as_saved(&self, text: &str) -> String {
        let bytes = self.own.as_ref().map_or(&[][..], |(_, bytes)| bytes);
        let mark = if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
        mark.to_owned()
            + &text.replace('\n', if memchr::memmem::find(bytes, b"\r\n").is_some() { "\r\n" } else { "\n" })
    }

    /// The name of the file that holds the candidate, and all of its text.
    fn whole(&self, candidate: &Candidate, own: &OwnSettings) -> Result<(&Path, String), Diagnostic> {
        let Some((path, bytes)) = &self.own else {
            return Ok((
                Path::new("command.txt"),
                command(&Settings { text: candidate.text.clone(), ..own.settings.clone() }),
            ));
        };
        if !own.settings.format.is_a_line() {
            return Ok((path, self.as_saved(&candidate.text)));
        }
        let mut text = decode("", bytes).map_err(Diagnostic::of)?;
        let document = (yaml::read(&text).as_array().map_or(1, Vec::len) - 1).to_string();
        let line = (candidate.text != own.settings.text).then(|| (own.key, laid_out(&own.settings, &candidate.text)));
        let profile =
            (own.spec.seccomp.is_some() && candidate.files.contains_key(PROFILE)).then(|| ("seccomp", PROFILE.into()));
        for (key, value) in line.into_iter().chain(profile) {
            let edited = yaml::apply(&text, &[&document, "tiers", &self.tier, key], &Change::Set(value.into()));
            text = edited.ok_or_else(|| {
                Diagnostic::of(format!("`{key}` of tier `{}` cannot be edited in {}", self.tier, path.display()))
            })?;
        }
        Ok((path, self.as_saved(&text)))
    }

    /// For `patch -p1` and `git apply`, in the folder where `harden` ran.
    pub fn diff(&self, old: &Candidate, new: &Candidate, own: &OwnSettings) -> Result<String, Diagnostic> {
        let here = std::env::current_dir().unwrap_or_default();
        let one = |old_name: Option<&str>, path: &Path, old: &str, new: &str| {
            let name = path.strip_prefix(&here).or(path.strip_prefix(".")).unwrap_or(path).display();
            let old_name = old_name.map_or_else(|| format!("a/{name}"), String::from);
            similar::TextDiff::from_lines(old, new).unified_diff().header(&old_name, &format!("b/{name}")).to_string()
        };
        let ((path, old_text), (_, new_text)) = (self.whole(old, own)?, self.whole(new, own)?);
        let mut diff = one(None, path, &old_text, &new_text);
        if let Some(profile) = new.files.get(PROFILE).filter(|_| self.own.is_some() && !old.files.contains_key(PROFILE))
        {
            let path = own.settings.sources.folder.join(PROFILE);
            diff +=
                &one(Some("/dev/null"), &path.components().collect::<PathBuf>(), "", &String::from_utf8_lossy(profile));
        }
        Ok(diff)
    }

    /// Each file is replaced in one step, and the settings last, so that they never name what is not there yet.
    /// Returns what was written.
    pub fn install(
        &self,
        candidate: &Candidate,
        own: &OwnSettings,
        folder: &Folder,
    ) -> Result<Vec<String>, Diagnostic> {
        let (home, mut written) = (&own.settings.sources.folder, Vec::new());
        if candidate.text == own.settings.text {
            return Ok(written);
        } else if let Some((path, _)) =
            self.own.as_ref().filter(|(path, bytes)| fs::read(path).ok().as_ref() != Some(bytes))
        {
            let what = format!("{} has changed since `harden` read it, so nothing was written", path.display());
            return Err(Diagnostic::new(what, "run it again, or apply changes.diff"));
        }
        let script = folder.real().join(PLACEHOLDERS);
        if script.exists() {
            let project = own.settings.sources.project();
            let ran = Command::new("sh").arg(&script).current_dir(&project).stdin(Stdio::null()).status();
            ran.ok().filter(|status| status.success()).ok_or_else(|| {
                Diagnostic::of(format!("{} failed, so your settings are as they were", script.display()))
            })?;
            written.push(format!("the placeholders in {} that {PLACEHOLDERS} lists", project.display()));
        }
        let (path, text) = self.whole(candidate, own)?;
        let beside = candidate.files.iter().map(|(name, bytes)| (home.join(name), &bytes[..]));
        for (path, bytes) in beside.chain([(path.into(), text.as_bytes())]).filter(|_| self.own.is_some()) {
            crate::cli::report::write(&path, bytes)
                .map_err(|error| Diagnostic::of(format!("could not write {}: {error}", path.display())))?;
            written.push(path.components().collect::<PathBuf>().display().to_string());
        }
        Ok(written)
    }
}
