//! The audit log: a line of JSON before each call runs, and one before it is answered. Neither holds its text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Ending, Fallback};
use crate::events::{Span, create_log, open_log, stamp};

pub const DEFAULT_NAME: &str = "sandrill-audit.jsonl";
const VERSION: u32 = 1;
const MAX_LINE: u64 = 64 << 20;

/// One line of the audit log. Fields are only ever added.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "sandrill audit record")]
pub struct Record {
    pub version: u32,
    pub stage: Stage,
    pub timestamp: String,
    pub request_id: String,
    pub task_id: String,
    pub trace_id: String,
    /// None if the call named no tool that there is.
    pub tool: Option<String>,
    /// BLAKE3 of `[tool, arguments]`, as JSON with sorted keys and no spaces.
    pub payload_hash: String,
    /// Only when it begins, and if its tool asks: its arguments and what they ran, encrypted with age, in Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
    pub tier: Option<String>,
    /// Of all that configured that tier.
    pub configuration_digest: Option<String>,
    pub fell_back_from: Vec<Fallback>,
    /// The request that began its session.
    pub session: Option<String>,
    /// Whether its sandbox came from a pool. A session's later calls have neither this nor `startup_ms`.
    pub warm: Option<bool>,
    pub queued_ms: f64,
    /// From asking the tier until the sandbox was ready for the call.
    pub startup_ms: Option<f64>,
    pub ending: Option<Ending>,
    /// The rule behind that ending.
    pub rule: Option<String>,
    pub status: Option<i32>,
    pub duration_ms: f64,
    pub cpu_ms: f64,
    pub peak_memory: u64,
    pub network_bytes: u64,
    pub usage: Vec<Sample>,
    pub events: Vec<Entry>,
    /// Processes that outlived its sandbox, and were killed.
    pub leaked: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Begun,
    Ended,
}

/// CPU and network are totals since the call began.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    /// Since the call was asked for.
    pub at_ms: f64,
    pub cpu_ms: f64,
    pub memory: u64,
    pub network_bytes: u64,
}

/// An event of the tier's.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub kind: String,
    pub layer: String,
    pub rule: String,
    pub syscall_or_api: String,
    /// BLAKE3 of the host, path or command that it acted on.
    pub subject_hash: Option<String>,
    pub count: u64,
}

pub fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

impl Record {
    pub fn new(span: &Span, payload_hash: String) -> Self {
        let (request_id, task_id, trace_id) = (span.id.clone(), span.task_id.clone(), span.trace.id.clone());
        Self {
            version: VERSION,
            timestamp: stamp(span.started),
            request_id,
            task_id,
            trace_id,
            payload_hash,
            ..Self::default()
        }
    }

    /// The rule that ended it, and those of its events.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.rule.iter().chain(self.events.iter().map(|entry| &entry.rule)).map(String::as_str)
    }

    /// By a request, task or trace id, the start of a hash, a rule, or an event's subject.
    pub fn matches(&self, text: &str) -> bool {
        let is_hash = |hash: &str| text.len() >= 8 && hash.starts_with(&text.to_ascii_lowercase());
        let is_under = |rule: &str| {
            rule.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ' ', '[']))
        };
        let subject = hash(text.as_bytes());
        [&self.request_id, &self.task_id, &self.trace_id].iter().any(|id| id.eq_ignore_ascii_case(text))
            || is_hash(&self.payload_hash)
            || self.rules().any(|rule| is_under(rule) || rule.strip_prefix("rules.") == Some(text))
            || self.events.iter().flat_map(|entry| &entry.subject_hash).any(|hash| *hash == subject || is_hash(hash))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("the audit log {} cannot be written: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    #[error("the audit log {} is not a plain file", .0.display())]
    NotAFile(PathBuf),
    #[error("the audit log could not be put on disk: {0}")]
    Sync(io::Error),
    #[error("the audit log {} cannot be read: {error}", path.display())]
    Read { path: PathBuf, error: io::Error },
    #[error("{}:{number}: the line is longer than any of an audit log", path.display())]
    LongLine { path: PathBuf, number: usize },
    #[error("{}:{number}: it is in format version {version}", path.display())]
    Newer { path: PathBuf, number: usize, version: u64 },
}

impl LogError {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Read { .. } => Some("name it with --audit"),
            Self::Newer { .. } => Some("upgrade sandrill"),
            _ => None,
        }
    }
}

/// It is opened for each line, so it can be rotated by renaming. Several servers can share one.
pub struct Log {
    path: PathBuf,
    /// The file that was last written, until that is on disk.
    unsynced: Mutex<Option<File>>,
}

impl Log {
    pub fn open(path: &Path) -> Result<Self, LogError> {
        let file = create_log(path).map_err(|error| LogError::Write { path: path.into(), error })?;
        match file.metadata().is_ok_and(|it| it.is_file()) {
            true => Ok(Self { path: path.into(), unsynced: Mutex::default() }),
            false => Err(LogError::NotAFile(path.into())),
        }
    }

    pub fn append(&self, record: &Record) -> io::Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        let mut unsynced = self.unsynced.lock().unwrap_or_else(PoisonError::into_inner);
        unsynced.insert(open_log(&self.path)?).write_all(line.as_bytes())
    }

    /// The next line will lie after this many bytes.
    pub fn length(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Whether the end of this call lies after the first `length` bytes. Nothing before them is read.
    pub fn has_end_after(&self, length: u64, request_id: &str) -> bool {
        let is_its_end = |line: Vec<u8>| {
            memchr::memmem::find(&line, request_id.as_bytes()).is_some()
                && serde_json::from_slice::<Record>(&line)
                    .is_ok_and(|record| record.stage == Stage::Ended && record.request_id == request_id)
        };
        File::open(&self.path).is_ok_and(|mut file| {
            file.seek(SeekFrom::Start(length)).is_ok()
                && BufReader::new(file).split(b'\n').map_while(Result::ok).any(is_its_end)
        })
    }

    pub fn sync(&self) -> Result<(), LogError> {
        let file = self.unsynced.lock().unwrap_or_else(PoisonError::into_inner).take();
        file.map_or(Ok(()), |file| file.sync_data()).map_err(LogError::Sync)
    }
}

/// Calls `each` with every record in order. Returns the numbers of the lines that are not records.
pub fn read(path: &Path, mut each: impl FnMut(Record)) -> Result<Vec<usize>, LogError> {
    let unreadable = |error| LogError::Read { path: path.into(), error };
    let (mut file, mut damaged) = (BufReader::new(File::open(path).map_err(unreadable)?), Vec::new());
    for number in 1.. {
        let mut line = Vec::new();
        match file.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).map_err(unreadable)? as u64 {
            0 => break,
            MAX_LINE => return Err(LogError::LongLine { path: path.into(), number }),
            _ => {}
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let version = || serde_json::from_slice::<Value>(line).ok()?["version"].as_u64();
        match serde_json::from_slice::<Record>(line) {
            Ok(record) if record.version == VERSION && !record.request_id.is_empty() => each(record),
            _ if line.is_empty() => {}
            _ if let Some(newer) = version().filter(|version| *version > VERSION.into()) => {
                return Err(LogError::Newer { path: path.into(), number, version: newer });
            }
            _ => damaged.push(number),
        }
    }
    Ok(damaged)
}
