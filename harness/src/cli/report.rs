//! `sandrill report`

use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use sandrill_config::{Diagnostic, diagnostic};
use sandrill_reports::{Run, history};

use super::{Failure, Status, held, print};

const EXAMPLES: &str = "\
It exits with 0 once the report is written, whatever the runs hold. `sandrill gate` is what fails a build.

Examples:
  sandrill report runs/march --format html --out march.html
  sandrill report runs/february runs/march --format markdown    with what changed
  sandrill report runs/march --format html --history sandrill-history.db --out march.html";

/// Turns saved runs into a report. With several, the last is shown, and compared with the others
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's folder
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[arg(long, ignore_case = true, default_value = "table")]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// For markdown: only the table of tiers, with a row for each tier of each run
    #[arg(long)]
    brief: bool,
    /// For html: a history to plot
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Markdown,
    Html,
    Json,
    Csv,
    Junit,
    Sarif,
    Prometheus,
}

pub fn load(paths: &[PathBuf]) -> Result<Vec<Run>, Failure> {
    Ok(paths.iter().map(|path| sandrill_reports::load(path)).collect::<Result<_, _>>()?)
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    use sandrill_reports::Format as To;
    if args.brief && args.format != Format::Markdown {
        return Err(Failure::Usage(diagnostic!("--brief is for Markdown", "add --format markdown")));
    }
    if args.history.is_some() && args.format != Format::Html {
        return Err(Failure::Usage(diagnostic!(
            "--history is for HTML",
            "add --format html, or use `sandrill history show`"
        )));
    }
    let runs = load(&args.runs)?;
    let history = args.history.as_deref().map(history::read).transpose()?;
    let folder = args.runs.last().and_then(|path| if path.is_dir() { Some(&**path) } else { path.parent() });
    let format = match args.format {
        Format::Table => To::Table,
        Format::Markdown if args.brief => To::Brief,
        Format::Markdown => To::Markdown,
        Format::Html => To::Html { folder, history: history.as_ref() },
        Format::Json => To::Json,
        Format::Csv => To::Csv,
        Format::Junit => To::Junit,
        Format::Sarif => To::Sarif,
        Format::Prometheus => To::Prometheus,
    };
    let text = sandrill_reports::report(&runs, format)?;
    let Some(out) = &args.out else { return held(print(&text)) };
    let records = args.runs.iter().flat_map(|path| [path.clone(), path.join("run.json"), path.join("results.jsonl")]);
    let mut inputs = records.chain(args.history.clone()).filter_map(|path| path.canonicalize().ok());
    if out.is_file() && out.canonicalize().is_ok_and(|out| inputs.any(|input| input == out)) {
        return Err(Failure::Usage(Diagnostic::new(
            format!("{} is what the report is made from", out.display()),
            "give --out another file",
        )));
    }
    held(
        write(out, text.as_bytes()).map_err(|error| {
            Failure::Usage(Diagnostic::new(format!("could not write {}: {error}", out.display()), ""))
        }),
    )
}

/// Replaces a file in one step, so that a collector never reads half of it and a failure leaves the old one.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A pipe or a device is written to, not replaced.
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Some(old) = old {
        // Only root can give a file away, and only root needs to.
        _ = std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    draft.persist(&path).map(drop).map_err(|error| error.error)
}
