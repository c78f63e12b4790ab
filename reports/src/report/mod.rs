//! `sandrill report`: runs in, one document out. Each format has its own module.
//!
//! Every string of a record is untrusted, since a sandbox or a payload may have written it.

mod changes;
mod csv;
mod entry;
mod html;
mod json;
mod junit;
mod markdown;
mod prometheus;
mod sarif;
mod table;

use std::path::Path;

use sandrill_config::printable;

use crate::Run;
use crate::history::Trends;
use crate::index::Index;

#[derive(Clone, Copy)]
pub enum Format<'a> {
    Table,
    Markdown,
    /// The first table of `Markdown` alone, with the tiers of every run.
    Brief,
    Html {
        /// The last run's folder, which has its screenshots.
        folder: Option<&'a Path>,
        history: Option<&'a Trends>,
    },
    Json,
    Csv,
    Junit,
    Sarif,
    Prometheus,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("there is no run to report")]
    NoRun,
    #[error("{format} describes one run, and {count} were given")]
    SeveralRuns { format: &'static str, count: usize },
}

impl ReportError {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NoRun => None,
            Self::SeveralRuns { .. } => Some("name one, or join shards with `sandrill merge`"),
        }
    }
}

/// The last run is the subject, and the others are what it is compared with.
pub fn report(runs: &[Run], format: Format) -> Result<String, ReportError> {
    let runs: Vec<Index> = runs.iter().map(Index::of).collect();
    let last = runs.last().ok_or(ReportError::NoRun)?;
    let alone = |format| match runs.len() {
        1 => Ok(last),
        count => Err(ReportError::SeveralRuns { format, count }),
    };
    Ok(match format {
        Format::Table => table::render(last, &runs),
        Format::Markdown => markdown::render(last, &runs),
        Format::Brief => markdown::brief(&runs),
        Format::Html { folder, history } => html::render(last, &runs, folder, history),
        Format::Json => json::render(last, &runs),
        Format::Csv => csv::render(&runs),
        Format::Junit => junit::render(alone("JUnit")?),
        Format::Sarif => sarif::render(alone("SARIF")?),
        Format::Prometheus => prometheus::render(alone("Prometheus text")?),
    })
}

/// Spells out control characters in a whole document, so that no field of a template can be forgotten.
fn markup(template: &impl askama::Template) -> String {
    let document = template.render().expect("a template fails only if its writer does");
    let mut shown = String::with_capacity(document.len() + 1);
    for line in document.split('\n') {
        if line.is_ascii() && !line.bytes().any(|byte| byte.is_ascii_control()) {
            shown += line;
        } else {
            // XML has no way to hold these two.
            shown += &printable(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        }
        shown.push('\n');
    }
    shown
}
