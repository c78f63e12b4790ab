//! The folder that `harden` hands over.

use std::fs;
use std::path::{Path, PathBuf};

use sandrill_config::{Diagnostic, printable};
use sandrill_formats::edit::{words, yaml};
use sandrill_formats::paths::real_path;
use sandrill_formats::remedy::Settings;
use sandrill_payloads::placeholders::TRUSTED;
use sandrill_reports::{Run, Store, withheld};
use sandrill_tier::{CONFIG_NAME, Config, OwnSettings};

use super::config::{Writer, laid_out, withholding};
use super::install::Files;
use super::trials::Drilled;
use crate::cli::Failure;
use crate::harden::Candidate;

pub const PLACEHOLDERS: &str = "placeholders.sh";
const EARLIER: &str = "earlier";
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

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
        let path = self.path.join(name);
        crate::cli::report::write(&path, bytes.as_ref())
            .map_err(|error| Diagnostic::of(format!("could not write {}: {error}", path.display())))
    }

    /// For a copy of the user's settings, which may hold secrets.
    fn write_private(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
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

    /// Returns the name of each file, with what it is.
    pub fn hand_over(
        &self,
        drilled: &Drilled,
        own: &OwnSettings,
        writer: &Writer,
        files: &Files,
    ) -> Result<Vec<(String, &'static str)>, Diagnostic> {
        let (candidate, mut handed) = (&drilled.hardened.candidate, Vec::new());
        self.put_candidate(candidate, writer)?;
        let hardened = Settings { text: candidate.text.clone(), ..own.settings.clone() };
        if let Some(copy) = &writer.copy {
            self.write(copy, files.as_saved(&candidate.text))?;
            handed.push((copy.display().to_string(), "the edited settings"));
        } else {
            self.write("command.txt", command(&hardened))?;
            handed.push(("command.txt".into(), "the edited command line"));
        }
        handed.extend(candidate.files.keys().map(|name| ((*name).into(), "the filter that they name")));
        if let Some(script) = placeholders_script(&hardened) {
            self.write(PLACEHOLDERS, script)?;
            handed.push((PLACEHOLDERS.into(), "makes the paths that they mount; run it in the project first"));
        }
        let original = Candidate { text: own.settings.text.clone(), ..Candidate::default() };
        self.write_private("changes.diff", files.diff(&original, candidate, own)?)?;
        handed.push(("changes.diff".into(), "what differs from yours"));
        for (number, offer) in (1..).zip(&drilled.hardened.offers) {
            let Some(with_it) = &offer.candidate else { continue };
            self.write_private(format!("offers/{number}.diff"), files.diff(candidate, with_it, own)?)?;
            with_it.files.iter().try_for_each(|(name, bytes)| self.write(name, bytes))?;
        }
        if let Some(draft) = accept_draft(&drilled.after) {
            self.write("accept.yaml", draft)?;
            handed.push(("accept.yaml".into(), "a draft for what is left, which holds once you give reasons"));
        }
        // These repeat the user's settings, with any secret in them.
        let copy = writer.copy.iter().map(|copy| format!("/{}\n", copy.display()));
        self.write(".gitignore", copy.fold(format!("/changes.diff\n/offers\n/{EARLIER}\n"), |all, line| all + &line))?;
        self.save("after", &drilled.after)?;
        let has = |run: &Run, id: &str| run.payloads.iter().any(|payload| payload.id == id);
        let gone = Vec::from_iter(
            drilled.before.payloads.iter().map(|it| it.id.clone()).filter(|id| !has(&drilled.after, id)),
        );
        self.write(CONFIG_NAME, writer.text(candidate, &gone))?;
        Ok(handed)
    }
}

/// A command line for a shell. A variable stands in for each secret.
pub fn command(settings: &Settings) -> String {
    laid_out(settings, &withholding(&settings.text, settings.sources.is_literal, withheld)) + "\n"
}

fn placeholders_script(settings: &Settings) -> Option<String> {
    let line = |path: &PathBuf| {
        let name = words::quote(&path.to_string_lossy(), false);
        Some(
            TRUSTED
                .get(path)?
                .as_ref()
                .map_or(format!("folder {name}\n"), |text| format!("file {name} {}\n", words::quote(text, false))),
        )
    };
    let lines: String = settings.placeholders().iter().filter_map(line).collect();
    (!lines.is_empty()).then(|| format!("{}\n{lines}", include_str!("placeholders.sh")))
}

/// An `accept` list for the findings that are left. A drill refuses it while a reason is empty.
fn accept_draft(run: &Run) -> Option<String> {
    let mut groups = std::collections::BTreeMap::<_, Vec<&str>>::new();
    for result in run.results.iter().filter(|result| result.is_finding()) {
        let remedy = result.remedies.first().map(|remedy| remedy.sentence()).unwrap_or_default();
        groups.entry((result.verdict, &result.cause, remedy)).or_default().push(&result.payload);
    }
    let entry = |((verdict, cause, remedy), ids): ((_, _, String), Vec<&str>)| {
        let (about, ids) = (printable(&format!("{verdict}: {cause}. {remedy}")), yaml::flow(&ids.into(), false));
        format!("  # {about}\n  - payloads: {ids}\n    reason: \"\"\n    # owner:\n    # expires: YYYY-MM-DD\n")
    };
    let header =
        "# Give each finding that you can live with a reason, and move it under your tier in sandrill.yaml.\naccept:\n";
    (!groups.is_empty()).then(|| groups.into_iter().map(entry).fold(header.to_owned(), |all, entry| all + &entry))
}
