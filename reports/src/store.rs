//! A run's folder. Results are appended to a journal as they come, so an interrupted drill keeps them.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::detections::Detections;
use crate::entries::Entries;
use crate::{Outcome, Run, SCHEMA};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const RECORD: &str = "run.json";
const JOURNAL: &str = "results.jsonl";
const SCREENSHOTS: &str = "screenshots";
const EARLIER: &str = "earlier";
/// Of a record, and of its journal. A drill of every tier writes less than a fiftieth of it.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("could not {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("another drill is writing to {}; give this one its own --out", .0.display())]
    Busy(PathBuf),
    #[error("another sandrill is writing to {}; wait until it has ended", .0.display())]
    InUse(PathBuf),
    #[error("{} is not a whole run record: {}{source}", path.display(), if source.is_eof() { "it is cut off: " } else { "" })]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("{} is larger than the limit of 1 GiB for a run record", .0.display())]
    TooLarge(PathBuf),
    #[error("the run in {} names the screenshot {name}, which is no plain file in its {SCREENSHOTS}/", path.display())]
    NoPicture { path: PathBuf, name: String },
    #[error("{} is in format version {version}, and this sandrill reads version {SCHEMA}; upgrade it", path.display())]
    Newer { path: PathBuf, version: u32 },
}

fn during(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |source| StoreError::Io { action, path: path.into(), source }
}

pub struct Store {
    folder: PathBuf,
    journal: File,
    _lock: File,
}

fn lock(folder: &Path) -> Result<File, StoreError> {
    let lock = File::open(folder).map_err(during("open", folder))?;
    if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        Err(StoreError::Busy(folder.into()))
    } else {
        Ok(lock)
    }
}

/// In one step. A draft that a killed run has left is removed first, and so is a link in its place.
fn replace(path: &Path, write: impl FnOnce(&mut io::BufWriter<File>) -> io::Result<()>) -> Result<File, StoreError> {
    let draft = path.with_file_name(".part");
    let write = || {
        _ = fs::remove_file(&draft);
        let mut file = io::BufWriter::new(File::create_new(&draft)?);
        write(&mut file)?;
        let file = file.into_inner()?;
        file.sync_data()?;
        fs::rename(&draft, path).map(|()| file)
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft)).map_err(during("write", path))
}

impl Store {
    /// A run that is already in the folder moves to `earlier/1`, `earlier/2` and so on.
    pub fn create(folder: &Path) -> Result<Self, StoreError> {
        fs::create_dir_all(folder).map_err(during("make", folder))?;
        let lock = lock(folder)?;
        if !folder.join(RECORD).exists() && folder.join(JOURNAL).metadata().is_ok_and(|journal| journal.len() == 0) {
            // That start ended before it had anything to keep.
            fs::remove_file(folder.join(JOURNAL)).map_err(during("tidy", folder))?;
        }
        let present: Vec<&str> =
            [RECORD, JOURNAL, SCREENSHOTS].into_iter().filter(|name| folder.join(name).exists()).collect();
        let mut places = (1..).map(|number: u32| folder.join(EARLIER).join(number.to_string()));
        if let Some(place) =
            places.find(|place| !place.exists()).filter(|_| present.iter().any(|name| *name != SCREENSHOTS))
        {
            fs::create_dir_all(&place).map_err(during("make", &place))?;
            present
                .iter()
                .try_for_each(|name| fs::rename(folder.join(name), place.join(name)))
                .map_err(during("move a run to", &place))?;
        }
        let journal = File::create_new(folder.join(JOURNAL)).map_err(during("write to", folder))?;
        Ok(Self { folder: folder.into(), journal, _lock: lock })
    }

    /// Goes on with the run in the folder, if there is one. Its results are in the journal again, where they stay until
    /// [`Self::finish`].
    pub fn resume(folder: &Path) -> Result<Option<(Self, Run)>, StoreError> {
        if !folder.join(RECORD).exists() {
            return Ok(None);
        }
        let (_lock, run) = (lock(folder)?, load(folder)?);
        let line = |file: &mut io::BufWriter<File>, result| {
            serde_json::to_writer(&mut *file, result).map_err(io::Error::from).and_then(|()| file.write_all(b"\n"))
        };
        let journal =
            replace(&folder.join(JOURNAL), |file| run.results.iter().try_for_each(|result| line(file, result)))?;
        Ok(Some((Self { folder: folder.into(), journal, _lock }, run)))
    }

    /// Replaces the record in one step.
    pub fn save(&self, run: &Run) -> Result<(), StoreError> {
        let write = |file: &mut io::BufWriter<File>| {
            serde_json::to_writer_pretty(&mut *file, run).map_err(io::Error::from).and_then(|()| file.write_all(b"\n"))
        };
        replace(&self.folder.join(RECORD), write).map(drop)
    }

    /// A picture goes into a file of its own, which the result then names.
    pub fn append(&mut self, result: &mut Outcome) -> Result<(), StoreError> {
        if let Some(png) = result.picture.take() {
            let name = format!("{SCREENSHOTS}/{:.20}.png", blake3::hash(&png).to_hex());
            let (folder, path) = (self.folder.join(SCREENSHOTS), self.folder.join(&name));
            fs::create_dir_all(folder).and_then(|()| fs::write(&path, png)).map_err(during("write", &path))?;
            result.screenshot = Some(name);
        }
        let line = serde_json::to_string(result).map_err(io::Error::other);
        line.and_then(|line| self.journal.write_all((line + "\n").as_bytes())).map_err(during("write to", &self.folder))
    }

    /// Once the record holds every result that the journal does, the journal goes.
    pub fn finish(self, run: &Run) -> Result<(), StoreError> {
        self.save(run)?;
        fs::remove_file(self.folder.join(JOURNAL)).map_err(during("tidy", &self.folder))
    }
}

/// A saved run to which detections are being added. No drill can write to its folder meanwhile.
pub struct Amendment {
    record: PathBuf,
    _lock: File,
}

impl Amendment {
    /// `path` is as for [`load`].
    pub fn begin(path: &Path) -> Result<(Self, Run), StoreError> {
        let named = if path.is_dir() { path.join(RECORD) } else { path.into() };
        let record = named.canonicalize().map_err(during("read", &named))?;
        let _lock = lock(record.parent().unwrap_or(&record)).map_err(|error| match error {
            StoreError::Busy(folder) => StoreError::InUse(folder),
            other => other,
        })?;
        Ok((Self { record, _lock }, load(path)?))
    }

    /// Replaces the record in one step. Its other fields stay as they were written, even those of a later sandrill.
    pub fn keep(self, detections: &Detections) -> Result<(), StoreError> {
        const FIELD: &str = "detections";
        let path = &self.record;
        let damaged = |source| StoreError::Damaged { path: path.clone(), source };
        let (mut file, mut bytes) = (open_within_limit(path)?, Vec::new());
        let old = file.read_to_end(&mut bytes).and_then(|_| file.get_ref().metadata()).map_err(during("read", path))?;
        let added = serde_json::to_string_pretty(detections).map_err(damaged)?.replace('\n', "\n  ");
        let mut fields: Entries =
            serde_json::from_slice(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes)).map_err(damaged)?;
        fields.0.retain(|(name, _)| name != FIELD);
        fields.0.push((FIELD.into(), serde_json::from_str(&added).map_err(damaged)?));
        let write = |file: &mut io::BufWriter<File>| {
            // Only root can give a file away, and it may be root who can read the alerts.
            _ = std::os::unix::fs::fchown(file.get_ref(), Some(old.uid()), Some(old.gid()));
            file.get_ref().set_permissions(old.permissions())?;
            serde_json::to_writer_pretty(&mut *file, &fields)?;
            file.write_all(b"\n")
        };
        replace(path, write).map(drop)
    }
}

fn open_within_limit(path: &Path) -> Result<io::Take<File>, StoreError> {
    let file = File::open(path).map_err(during("read", path))?;
    match file.metadata().map_err(during("read", path))?.len() {
        ..=MAX_BYTES => Ok(file.take(MAX_BYTES)),
        _ => Err(StoreError::TooLarge(path.into())),
    }
}

/// Keeps what is read through it, since a pipe cannot be read twice.
struct Keeping {
    file: io::Take<File>,
    kept: Vec<u8>,
}

impl Read for Keeping {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|count| self.kept.extend(&buffer[..*count]))
    }
}

/// Reads a run from its folder or its `run.json`, with the results of a drill that was killed.
pub fn load(path: &Path) -> Result<Run, StoreError> {
    #[derive(serde::Deserialize)]
    struct Header {
        schema: u32,
    }
    let path = if path.is_dir() { path.join(RECORD) } else { path.into() };
    let damaged = |source| StoreError::Damaged { path: path.clone(), source };
    // The header is read as the file is, so that one which is no JSON is refused at its first fault.
    let mut file = Keeping { file: open_within_limit(&path)?, kept: Vec::new() };
    let mut reader = io::BufReader::new(&mut file);
    if reader.fill_buf().map_err(during("read", &path))?.starts_with(BYTE_ORDER_MARK) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    let version = serde_json::from_reader::<_, Header>(reader).map_err(damaged)?.schema;
    let bytes = file.kept.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&file.kept);
    if version > SCHEMA {
        return Err(StoreError::Newer { path, version });
    }
    let mut run: Run = serde_json::from_slice(bytes).map_err(damaged)?;
    let journal = path.with_file_name(JOURNAL);
    if !run.complete && run.results.is_empty() && journal.exists() {
        let mut lines = Vec::new();
        open_within_limit(&journal)?.read_to_end(&mut lines).map_err(during("read", &journal))?;
        // A kill can cut the last line short.
        let whole = lines.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let results: Result<_, _> = whole.map(serde_json::from_slice).collect();
        run.results = results.map_err(|source| StoreError::Damaged { path: journal, source })?;
        // A resumed drill tries again what was inconclusive, so the last result counts.
        let mut seen = std::collections::HashSet::new();
        run.results.reverse();
        run.results.retain(|result| seen.insert((result.tier.clone(), result.payload.clone())));
        run.tally();
    }
    Ok(run)
}

/// Reads the screenshots of the run at `path` back into its results, so that another store can take them.
///
/// A record may come from anywhere, so it cannot name a file outside its own folder, nor a link.
pub fn load_pictures(path: &Path, run: &mut Run) -> Result<(), StoreError> {
    let folder = if path.is_dir() { path.join(SCREENSHOTS) } else { path.with_file_name(SCREENSHOTS) };
    for result in &mut run.results {
        let Some(name) = &result.screenshot else { continue };
        let file = name.split_once('/').filter(|(above, file)| *above == SCREENSHOTS && !file.contains('/'));
        let is_plain = |file: &PathBuf| !folder.is_symlink() && file.symlink_metadata().is_ok_and(|it| it.is_file());
        let file = file.map(|(_, file)| folder.join(file)).filter(is_plain);
        let file = file.ok_or_else(|| StoreError::NoPicture { path: path.into(), name: name.clone() })?;
        result.picture = Some(fs::read(&file).map_err(during("read", &file))?);
    }
    Ok(())
}
