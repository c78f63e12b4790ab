//! Events for a team's own monitoring, as JSON lines and over OTLP. Both `serve` and drills write them.

mod collector;
mod otlp;
mod trace;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use collector::SettingError;
use jiff::Timestamp;
use otlp::Exporter;
use sandrill_api::{Event, EventKind, Layer};
use sandrill_reports::{Outcome, PayloadInfo, Verdict};
use serde::Serialize;
use serde_json::{Value, json};
pub use trace::{Span, Trace};

const VERSION: u32 = 1;

static HOST: LazyLock<String> = LazyLock::new(sandrill_tier::host::name);

/// What happened, apart from when and to whom.
#[derive(Clone, Debug, Default, Serialize)]
pub struct EventData {
    pub event_type: String,
    pub syscall_or_api: String,
    pub args: Value,
    pub verdict: String,
    pub severity: String,
    pub latency_ms: Option<f64>,
    pub tier: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    timestamp: String,
    host: &'a str,
    task_id: &'a str,
    trace_id: &'a str,
    span_id: &'a str,
    #[serde(flatten)]
    what: &'a EventData,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Collector(#[from] SettingError),

    #[error("{} cannot be written: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
}

impl OpenError {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Collector(error) => Some(error.hint()),
            Self::File { .. } => None,
        }
    }
}

/// How many events could not be written or sent, and why the last one could not.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{count} events were lost: {why}")]
pub struct Lost {
    pub count: u64,
    why: String,
}

/// Where events go. By default, nowhere.
#[derive(Default)]
pub struct Events {
    file: Option<Mutex<File>>,
    exporter: Option<Exporter>,
    lost: Arc<Losses>,
}

#[derive(Default)]
struct Losses(Mutex<Lost>);

impl Losses {
    fn add(&self, count: usize, why: String) {
        let mut losses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *losses = Lost { count: losses.count + count as u64, why };
    }
}

/// A value's name in JSON.
pub fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

pub fn stamp(time: Timestamp) -> String {
    format!("{time:.6}")
}

/// Opens a file of lines that only its owner can read, and writes nothing to it.
pub fn create_log(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).mode(0o600).open(path)
}

/// As [`create_log`], and a last line that was cut short is ended, so that it spoils no other.
pub fn open_log(path: &Path) -> io::Result<File> {
    let mut file = create_log(path)?;
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

impl EventData {
    /// `subject` is as much of the event's own as may be shown.
    pub fn in_tier(tier: &str, event: &Event, subject: Value) -> Self {
        let by_kind = match event.kind {
            EventKind::Killed => "high",
            EventKind::Refused | EventKind::SetAside => "medium",
            EventKind::Cut => "low",
            _ => "info",
        };
        let syscall_or_api = match event.layer {
            Layer::Seccomp => event.subject.clone(),
            Layer::Runtime => event.subject.split([' ', ':', '(']).next().unwrap_or_default().into(),
            Layer::Proxy => "connect".into(),
            _ => event.rule.clone(),
        };
        let mut args = json!({ "rule": event.rule, "count": event.count });
        args.as_object_mut().into_iter().for_each(|args| args.extend(subject.as_object().cloned().unwrap_or_default()));
        let severity = event.severity.map_or_else(|| by_kind.into(), word);
        let (event_type, verdict) = (word(event.layer), word(event.kind));
        Self { event_type, syscall_or_api, args, verdict, severity, latency_ms: None, tier: Some(tier.into()) }
    }
}

impl Events {
    pub fn open(file: Option<&Path>, otlp: Option<&str>) -> Result<Self, OpenError> {
        let events = Self::open_unwritten(file, otlp)?;
        events.reopen(file).map(|()| events)
    }

    /// Opens the file again, which another server may have left with a torn line or which may have been renamed.
    pub fn reopen(&self, path: Option<&Path>) -> Result<(), OpenError> {
        if let Some((file, path)) = self.file.as_ref().zip(path) {
            let opened = open_log(path).map_err(|error| OpenError::File { path: path.into(), error })?;
            *file.lock().unwrap_or_else(PoisonError::into_inner) = opened;
        }
        Ok(())
    }

    /// For a standby, whose file another server is writing. It must [`reopen`](Self::reopen) before its first event.
    pub fn open_unwritten(file: Option<&Path>, otlp: Option<&str>) -> Result<Self, OpenError> {
        let lost = Arc::<Losses>::default();
        let exporter = otlp.map(|address| Exporter::new(address, lost.clone())).transpose()?;
        let open = |path: &Path| create_log(path).map_err(|error| OpenError::File { path: path.into(), error });
        Ok(Self { file: file.map(open).transpose()?.map(Mutex::new), exporter, lost })
    }

    /// It writes before it returns, so a flood slows its own source down. It needs a runtime.
    pub fn emit(&self, span: &Arc<Span>, what: EventData) {
        let now = Timestamp::now();
        if let Some(file) = &self.file {
            let (task_id, trace_id, span_id) = (&span.task_id, &span.trace.id, &span.id);
            let line =
                Line { version: VERSION, timestamp: stamp(now), host: &HOST, task_id, trace_id, span_id, what: &what };
            let line = serde_json::to_string(&line).unwrap_or_default() + "\n";
            if let Err(error) = file.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes()) {
                self.lost.add(1, format!("their file cannot be written: {error}"));
            }
        }
        self.exporter.iter().for_each(|exporter| exporter.log(span, now, what.clone()));
    }

    /// The last event of a span. Over OTLP it is the span too.
    pub fn end(&self, span: &Arc<Span>, what: EventData, has_failed: bool) {
        self.exporter.iter().for_each(|exporter| exporter.span(span, what.clone(), has_failed));
        self.emit(span, what);
    }

    /// A drill's result, after its events.
    pub fn result(&self, trace: &Trace, result: &Outcome, payload: Option<&PayloadInfo>) {
        if self.file.is_none() && self.exporter.is_none() {
            return;
        }
        let span = Span::begin(trace.clone(), Some(result.payload.clone()));
        for event in &result.events {
            self.emit(&span, EventData::in_tier(&result.tier, event, json!({ "subject": event.subject })));
        }
        let what = EventData {
            event_type: "result".into(),
            syscall_or_api: result.payload.clone(),
            args: json!({
                "cause": result.cause,
                "accepted": result.accepted,
                "attack": Vec::from_iter(payload.into_iter().flat_map(PayloadInfo::attack_ids)),
                "arenas": result.arenas,
            }),
            verdict: result.verdict.to_string(),
            severity: if result.is_finding() { word(payload.map(|payload| payload.severity)) } else { "info".into() },
            latency_ms: result.startup_ms,
            tier: Some(result.tier.clone()),
        };
        self.end(&span, what, result.is_finding() || result.verdict == Verdict::Inconclusive);
    }

    pub fn lost(&self) -> Lost {
        self.lost.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Sends what is still waiting.
    pub async fn close(&self) -> Result<(), Lost> {
        if let Some(exporter) = &self.exporter {
            exporter.close().await;
        }
        match self.lost() {
            Lost { count: 0, .. } => Ok(()),
            lost => Err(lost),
        }
    }
}
