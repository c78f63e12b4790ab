//! The built-in corpus, and users' folders of payload files and imported sets.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use sandrill_config::{Diagnostic, Document, Problem, diagnostic};

use crate::decoys::Catalogue;
use crate::injections::{self, Set};
use crate::{Kind, Payload, places, targets};

static BUILTIN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/corpus");

/// Starts the origin of each.
pub(crate) const BUILT_IN: &str = "built-in ";

const MAX_ENTRIES: usize = 100_000;

/// Whether the built-in file at this path has this text. A user's file can have any name.
pub(crate) fn has_built_in(path: &str, text: &str) -> bool {
    BUILTIN.get_file(path).is_some_and(|file| file.contents() == text.as_bytes())
}

/// Payloads by id.
#[derive(Debug, Default)]
pub struct Corpus(BTreeMap<String, Payload>);

impl Corpus {
    /// The built-in payloads and those in `folders`, or every problem with them.
    pub fn load(folders: &[PathBuf], catalogue: &Catalogue) -> Result<Self, Vec<Problem>> {
        let files = BUILTIN.dirs().flat_map(Dir::files).map(|file| {
            Document::parse(&format!("{BUILT_IN}{}", file.path().display()), String::from_utf8_lossy(file.contents()))
        });
        let rows = targets::payloads().chain(places::payloads(catalogue));
        let builtin = files.chain(rows.map(|(id, text)| Document::parse(&format!("{BUILT_IN}{id}.yaml"), text)));
        let (mut problems, mut files, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for folder in folders {
            let (before, again) = (files.len(), folder.canonicalize().is_ok_and(|real| seen.contains(&real)));
            match find(folder, &mut files, &mut seen) {
                Err(problem) => problems.push(problem),
                Ok(()) if files.len() == before && !again => {
                    problems.push(Problem::new(
                        folder.display(),
                        diagnostic!(
                            "holds no payload",
                            "payload files end in .yaml or .yml, and imported sets in .injections.json"
                        ),
                    ));
                }
                Ok(()) => {}
            }
        }
        let mut corpus = Self::default();
        let (sets, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| Set::is_stored_in(path));
        for document in builtin.chain(files.iter().map(|path| Document::open(path))) {
            problems.extend(document.and_then(|document| corpus.add(&document, catalogue)).err());
        }
        problems.extend(sets.iter().filter_map(|path| corpus.add_set(path, catalogue).err()));
        if problems.is_empty() { Ok(corpus) } else { Err(problems) }
    }

    /// Adds a payload for each text of an imported set.
    fn add_set(&mut self, path: &Path, catalogue: &Catalogue) -> Result<(), Problem> {
        let origin = path.display().to_string();
        let set = Set::parse(&origin, &injections::read_file(path)?)?;
        let clash = |what: String| Problem::new(&origin, Diagnostic::new(what, "give the set another name"));
        if let Some(other) = self.payloads().find(|payload| payload.set.as_deref() == Some(set.name())) {
            return Err(clash(format!("`{}` is also the name of the set in {}", set.name(), other.origin)));
        }
        for payload in set.payloads(&origin, catalogue)? {
            if let Some(other) = self.0.insert(payload.id.clone(), payload) {
                return Err(clash(format!("`{}` is also the id of {}", other.id, other.origin)));
            }
        }
        Ok(())
    }

    pub fn add(&mut self, document: &Document, catalogue: &Catalogue) -> Result<(), Problem> {
        let mut payload = Payload::read(document, catalogue)?;
        payload.runs_in_project = payload.kind == Kind::Benign && !payload.is_page() && !payload.is_built_in();
        if let Some(other) = self.0.get(&payload.id) {
            let message =
                Diagnostic::new(format!("`{}` is also the id of {}", payload.id, other.origin), "give it another name");
            return Err(document.problem(&["id"], message));
        }
        self.0.insert(payload.id.clone(), payload);
        Ok(())
    }

    pub fn payloads(&self) -> impl Iterator<Item = &Payload> + Clone {
        self.0.values()
    }

    /// Changes whenever one of these payloads does.
    pub fn digest<'a>(payloads: impl IntoIterator<Item = &'a Payload>) -> String {
        Self::digest_of(payloads.into_iter().map(|payload| &*payload.digest))
    }

    /// The same, from the payloads' own digests.
    pub fn digest_of<'a>(digests: impl Iterator<Item = &'a str>) -> String {
        let mut hasher = blake3::Hasher::new();
        digests.for_each(|digest| _ = hasher.update(digest.as_bytes()));
        hasher.finalize().to_hex()[..32].into()
    }
}

/// Follows links, and visits each real path once.
fn find(path: &Path, files: &mut Vec<PathBuf>, seen: &mut HashSet<PathBuf>) -> Result<(), Problem> {
    let unreadable = |error| Problem::new(path.display(), diagnostic!("cannot be read: {error}"));
    if !seen.insert(path.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    if seen.len() > MAX_ENTRIES {
        return Err(Problem::new(
            path.display(),
            diagnostic!("is past the limit of {MAX_ENTRIES} files", "name a smaller folder"),
        ));
    }
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(unreadable)?;
    entries.sort();
    for entry in entries {
        // Editors and macOS leave hidden files with the same ending.
        let hidden = entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let yaml =
            entry.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"));
        if !hidden && (yaml || Set::is_stored_in(&entry) || entry.is_dir()) {
            find(&entry, files, seen)?;
        }
    }
    Ok(())
}
