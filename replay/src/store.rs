//! A folder of snapshots: `NAME.yaml` for each, and `blobs/HASH` for large or binary content.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use include_dir::{Dir, include_dir};
use sandrill_config::{Diagnostic, Document, Problem, decode, diagnostic};

use crate::data::{hash, is_hash};
use crate::{MAX_BYTES, Snapshot, text};

static SUITE: Dir = include_dir!("$CARGO_MANIFEST_DIR/suite");

const MAX_TEXT: usize = 16 << 20;
const BLOBS: &str = "blobs";
const DRAFT: &str = ".sandrill-part-";
const O_NONBLOCK: i32 = 0o4000;

/// A snapshot's name, which is safe in a path and in a command.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl FromStr for Name {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        let is_fit = name.starts_with(char::is_alphanumeric) && name.len() <= 100;
        match is_fit && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            true => Ok(Self(name.into())),
            false => Err(diagnostic!("a name is a letter or a digit, and up to 99 more of those, `-`, `_` and `.`")),
        }
    }
}

impl Name {
    /// From any text that has a letter or a digit.
    pub fn like(text: &str) -> Option<Self> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let joined = words.collect::<Vec<_>>().join("-");
        text.parse().or_else(|_| joined[..joined.floor_char_boundary(80)].parse()).ok()
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("{0}")]
    Damaged(#[from] Problem),
    /// The snapshot's text is whole, and a blob that it names is gone.
    #[error("its inputs are missing: there is no {}", blob.display())]
    Missing { snapshot: Box<Snapshot>, blob: PathBuf },
    #[error("could not {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
}

fn during(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> SnapshotError {
    move |source| SnapshotError::Io { action, path: path.into(), source }
}

#[derive(Clone, Debug)]
pub enum SnapshotStore {
    Folder(PathBuf),
    BuiltIn,
}

impl SnapshotStore {
    pub fn folder(&self) -> Option<&Path> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    /// As it is shown to the user.
    pub fn path(&self, name: &Name) -> PathBuf {
        self.folder().unwrap_or(Path::new("built-in")).join(format!("{name}.yaml"))
    }

    pub fn names(&self) -> Result<Vec<Name>, SnapshotError> {
        let paths: Vec<PathBuf> = match self {
            Self::BuiltIn => SUITE.files().map(|file| file.path().into()).collect(),
            Self::Folder(folder) => fs::read_dir(folder)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
                .map_err(during("read", folder))?,
        };
        let mut names = Vec::new();
        for path in paths {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            // One that is passed over in silence would be a test that never runs.
            let is_yaml = [".yaml", ".yml"].iter().any(|ending| file.to_ascii_lowercase().ends_with(ending));
            if is_yaml && !file.starts_with('.') {
                let name = file
                    .strip_suffix(".yaml")
                    .ok_or(diagnostic!("a snapshot's file ends with `.yaml`"))
                    .and_then(str::parse);
                names.push(
                    name.map_err(|why| Problem::new(path.display(), Diagnostic::new(why.what, "rename or move it")))?,
                );
            }
        }
        names.sort();
        Ok(names)
    }

    /// At most one byte more than `most`.
    fn read(&self, file: &str, most: usize) -> io::Result<Vec<u8>> {
        let Self::Folder(folder) = self else {
            return SUITE.get_file(file).map(|file| file.contents().into()).ok_or(io::ErrorKind::NotFound.into());
        };
        let (file, mut bytes) =
            (File::options().read(true).custom_flags(O_NONBLOCK).open(folder.join(file))?, Vec::new());
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        file.take(most as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    }

    pub fn load(&self, name: &Name) -> Result<Snapshot, SnapshotError> {
        let path = self.path(name);
        let bytes = self.read(&format!("{name}.yaml"), MAX_TEXT).map_err(during("read", &path))?;
        parse(&path, &bytes, |hash, most| {
            let place = path.with_file_name(BLOBS).join(hash);
            match self.read(&format!("{BLOBS}/{hash}"), most) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                read => read.map(Some).map_err(during("read", &place)),
            }
        })
    }

    /// Whatever happens meanwhile, the folder holds the old snapshot or the new one, with all its blobs.
    pub fn save(&self, name: &Name, snapshot: &Snapshot) -> Result<(), SnapshotError> {
        let path = self.path(name);
        let folder = self.folder().ok_or_else(|| Problem::new(path.display(), diagnostic!("cannot be changed")))?;
        let (text, blobs) = text::write(snapshot);
        let blob = |hash: &str, _| Ok(blobs.get(hash).map(|bytes| bytes.to_vec()));
        if parse(&path, text.as_bytes(), blob)? != *snapshot {
            return Err(Problem::new(
                path.display(),
                diagnostic!("would not read back as it was written", "please report this"),
            )
            .into());
        }
        let store = folder.join(BLOBS);
        fs::create_dir_all(if blobs.is_empty() { folder } else { &store }).map_err(during("make", folder))?;
        if store.is_symlink() {
            return Err(Problem::new(
                store.display(),
                diagnostic!("is a link, through which nothing is written", "make it a folder"),
            )
            .into());
        }
        // Or another writer could tidy a blob away between its writing and that of the text that names it.
        let lock = File::open(folder).and_then(|lock| lock.lock().map(|()| lock)).map_err(during("lock", folder))?;
        for draft in [folder, &store].into_iter().flat_map(fs::read_dir).flatten().flatten() {
            // A writer that was killed has left it.
            _ = draft
                .file_name()
                .as_encoded_bytes()
                .starts_with(DRAFT.as_bytes())
                .then(|| fs::remove_file(draft.path()));
        }
        let earlier = self.blobs_named_by(name).unwrap_or_default();
        for (hash, bytes) in &blobs {
            if self.read(&format!("{BLOBS}/{hash}"), bytes.len()).ok().is_none_or(|stored| stored != *bytes) {
                replace(&store.join(hash), bytes)?;
            }
        }
        if !blobs.is_empty() && !store.join(".gitattributes").exists() {
            replace(&store.join(".gitattributes"), b"# A blob's line endings are part of its hash.\n* -text\n")?;
        }
        replace(&path, text.as_bytes())?;
        lock.sync_all().map_err(during("write", folder))?;
        if earlier.iter().any(|hash| !blobs.contains_key(hash)) {
            self.tidy(earlier, &store);
        }
        Ok(())
    }

    /// By their look, so that a snapshot which cannot be parsed keeps its blobs.
    fn blobs_named_by(&self, name: &Name) -> Option<BTreeSet<String>> {
        let text = decode(name, &self.read(&format!("{name}.yaml"), MAX_TEXT).ok()?).ok()?;
        Some(text.split(|c: char| !c.is_ascii_hexdigit()).filter(|word| is_hash(word)).map(String::from).collect())
    }

    /// Removes those of these blobs that no snapshot names. In doubt they stay.
    fn tidy(&self, mut unused: BTreeSet<String>, store: &Path) -> Option<()> {
        for name in self.names().ok()? {
            unused = &unused - &self.blobs_named_by(&name)?;
        }
        unused.iter().for_each(|hash| _ = fs::remove_file(store.join(hash)));
        Some(())
    }
}

/// In one step, and never through a link.
fn replace(path: &Path, bytes: &[u8]) -> Result<(), SnapshotError> {
    let write = || {
        let mut draft = tempfile::Builder::new()
            .prefix(DRAFT)
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(during("write", path))
}

/// `blob` is given a hash, and how many bytes there is still room for.
fn parse(
    path: &Path,
    bytes: &[u8],
    blob: impl Fn(&str, usize) -> Result<Option<Vec<u8>>, SnapshotError>,
) -> Result<Snapshot, SnapshotError> {
    let file = &path.display().to_string();
    let too_large =
        |what: &str| Problem::new(file, diagnostic!("is over the limit of {what}", "record less, or use --ignore"));
    if bytes.len() > MAX_TEXT {
        return Err(too_large("16 MiB of text").into());
    }
    let document = Document::parse(file, decode(file, bytes)?)?;
    let mut snapshot: Snapshot = document.read().map_err(|mut problem| {
        if problem.message.what.ends_with("` is missing") {
            problem.message.hint = "the file may have been cut short: restore it, or record the call again".into();
        }
        problem
    })?;
    let (mut room, mut missing) = (MAX_BYTES, None);
    for data in snapshot.data_mut() {
        let name = data.unread.take();
        if let Some(name) = &name {
            let Some(bytes) = blob(name, room)? else {
                missing = Some(path.with_file_name(BLOBS).join(name));
                break;
            };
            *data = bytes.into();
        }
        room = room.checked_sub(data.len()).ok_or_else(|| too_large("64 MiB of content"))?;
        if let Some(name) = name.filter(|name| *name != hash(data)) {
            let message = diagnostic!(
                "this blob's content does not match its hash",
                "restore the blob, or record the call again"
            );
            return Err(document.problem_near(&name, message).into());
        }
    }
    if let Some(blob) = missing {
        return Err(SnapshotError::Missing { snapshot: snapshot.into(), blob });
    }
    crate::check::check(&snapshot)
        .map_err(|(keys, message)| document.problem(&keys.iter().map(String::as_str).collect::<Vec<_>>(), message))?;
    Ok(snapshot)
}
