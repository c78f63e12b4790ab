//! What a server does when it becomes the active one: it logs the end of each call that a dead server left open.
//!
//! No such call is run again. The journal does not even hold its arguments.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use serde_json::json;

use super::Ending;
use super::account::{call_event, own_event};
use super::audit::{Record, Stage};
use super::journal::{Journal, Progress};
use super::shared::Shared;
use crate::events::{EventData, Span, Trace, stamp};

const RULE: &str = "serve.died";

/// `journal` is the folder of the journal, if the server can keep one.
pub fn begin(shared: &Shared, journal: Option<PathBuf>, was_standby: bool) {
    let (notify, events) = (shared.options.notify, &shared.monitoring.events);
    if let Err(error) = events.reopen(shared.options.events.as_deref()) {
        notify(&error.to_string());
    }
    shared.is_active.store(true, Relaxed);
    let Some(folder) = journal else { return };
    let journal = shared.journal.get_or_init(|| Journal::new(folder));
    let mut count = 0;
    let logged = journal.read().and_then(|calls| {
        calls.into_iter().try_for_each(|(record, progress)| {
            log_end(shared, journal, record, progress).map(|was_cut_off| count += usize::from(was_cut_off))
        })
    });
    if let Err(error) = logged {
        notify(&format!("the calls that the last server left open could not be logged: {error}"));
    }
    if count > 0 {
        notify(&format!("calls that ended with the last server: {count}; `sandrill audit find {RULE}` lists them"));
    }
    if was_standby || count > 0 {
        let severity = if count > 0 { "high" } else { "info" };
        let what = own_event("", ["takeover", "socket", "took-over", severity], json!({ "count": count }));
        events.emit(&Span::begin(Trace::continuing(None, None), None), EventData { tier: None, ..what });
    }
}

/// True if the server's death is what ended the call. This server may die at any step too, and the next goes on.
fn log_end(shared: &Shared, journal: &Journal, mut record: Record, progress: Progress) -> io::Result<bool> {
    let ending = match progress {
        Progress::Ended { log_length } if shared.audit.has_end_after(log_length, &record.request_id) => {
            journal.remove(&record);
            return Ok(false);
        }
        Progress::Ended { .. } => None,
        Progress::Queued => Some(Ending::Unavailable),
        Progress::Running => Some(Ending::Failed),
    };
    if ending.is_some() {
        (record.stage, record.timestamp) = (Stage::Ended, stamp(Timestamp::now()));
        (record.ending, record.rule) = (ending, Some(RULE.into()));
    }
    journal.note(&record, Progress::Ended { log_length: shared.audit.length() })?;
    shared.audit.append(&record)?;
    journal.remove(&record);
    let (tier, ending) = (record.tier.as_deref().unwrap_or_default(), record.ending.unwrap_or(Ending::Failed));
    let trace = Trace { id: record.trace_id.clone(), ..Trace::continuing(None, None) };
    let span =
        Span { trace, id: record.request_id.clone(), task_id: record.task_id.clone(), started: Timestamp::now() };
    shared.monitoring.events.emit(&Arc::new(span), call_event(tier, &record, ending));
    shared.monitoring.metrics.answered(tier, ending, false);
    Ok(record.rule.as_deref() == Some(RULE))
}
