//! `sandrill history`

use std::path::PathBuf;

use sandrill_config::{Diagnostic, printable};
use sandrill_reports::history;
use sandrill_reports::history::HistoryError;

use super::{Failure, Status, held, print};

/// Keeps runs in an SQLite file, and shows each tier's trend and when each payload first escaped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sandrill history add sandrill-runs/* && sandrill history show")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The history's file
    #[arg(long, global = true, value_name = "FILE", default_value = "sandrill-history.db")]
    db: PathBuf,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Adds runs, in any order. One that is there already is left as it is
    #[command(after_help = "Example:\n  sandrill history add sandrill-runs/* --db drills.db")]
    Add {
        /// A run's folder
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<PathBuf>,
    },
    /// Shows each tier run by run, and when each payload first escaped
    #[command(after_help = "Example:\n  sandrill history show --tier jail")]
    Show {
        /// Only this tier
        #[arg(long, value_name = "NAME")]
        tier: Vec<String>,
    },
}

impl From<HistoryError> for Failure {
    fn from(error: HistoryError) -> Self {
        Self::Usage(Diagnostic::of(error))
    }
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    let text = match &args.action {
        Action::Add { runs } => {
            let added = history::add(&args.db, &super::report::load(runs)?)?;
            let line = |(path, is_new): (&PathBuf, bool)| {
                format!("{}: {}\n", if is_new { "added" } else { "already there" }, printable(&path.to_string_lossy()))
            };
            runs.iter().zip(added).map(line).collect()
        }
        Action::Show { tier } => {
            let mut trends = history::read(&args.db)?;
            trends.keep(tier).map_err(Failure::Usage)?;
            trends.text()
        }
    };
    held(print(&text))
}
