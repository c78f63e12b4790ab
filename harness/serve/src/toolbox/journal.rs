//! The journal of open calls, from which the next server learns what a dead one had accepted.
//!
//! It has a file for each call that waits or runs, so reading it takes no longer as the audit log grows. A line is
//! added before each step of the call, and the last whole line counts. No line holds a call's arguments.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::audit::Record;

/// How far a call has got.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Queued,
    Running,
    /// Its record is final. If that has reached the audit log, it lies after this many bytes.
    Ended {
        log_length: u64,
    },
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    progress: Progress,
    record: Cow<'a, Record>,
}

pub struct Journal {
    folder: PathBuf,
}

impl Journal {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn note(&self, record: &Record, progress: Progress) -> io::Result<()> {
        // The newline comes first, to end a line that a dead server left torn.
        let line = format!("\n{}", serde_json::to_string(&Line { progress, record: Cow::Borrowed(record) })?);
        let mut file = File::options().append(true).create(true).mode(0o600).open(self.path_of(record))?;
        file.write_all(line.as_bytes())
    }

    /// Forgets a call whose end is in the audit log.
    pub fn remove(&self, record: &Record) {
        _ = fs::remove_file(self.path_of(record));
    }

    fn path_of(&self, record: &Record) -> PathBuf {
        self.folder.join(&record.request_id)
    }

    /// The open calls, oldest first. A file with no whole line is removed, since its call was never accepted.
    pub fn read(&self) -> io::Result<Vec<(Record, Progress)>> {
        let mut calls = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            match last_line(&path)?.filter(|line| self.path_of(&line.record) == path) {
                Some(Line { progress, record }) => calls.push((record.into_owned(), progress)),
                None => fs::remove_file(&path)?,
            }
        }
        calls.sort_by(|(one, _), (other, _)| one.timestamp.cmp(&other.timestamp));
        Ok(calls)
    }
}

fn last_line(path: &Path) -> io::Result<Option<Line<'static>>> {
    Ok(fs::read(path)?.rsplit(|byte| *byte == b'\n').find_map(|line| serde_json::from_slice(line).ok()))
}
