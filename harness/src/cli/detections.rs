//! `sandrill detections`

use std::path::PathBuf;

use sandrill_config::diagnostic;
use sandrill_reports::{Amendment, detections};

use super::{Failure, Status, print};

const EXAMPLES: &str = "\
The result is kept in the run, in place of an earlier one, and `sandrill report --format html` shows it by ATT&CK technique.

It exits with 0 whatever was missed, and with 3 if no alert could be placed or the result could not be kept.

Examples:
  sandrill detections runs/march --falco /var/log/falco/alerts.jsonl
  sandrill detections merged --falco host-a.jsonl --falco host-b.jsonl";

/// Says which of a drill's attempts the host's monitoring noticed, and which it missed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A drill's folder
    #[arg(value_name = "RUN")]
    run: PathBuf,
    /// Falco's JSON output from the whole time of the drill, with one alert on each line. It may be given several times
    #[arg(long, required = true, value_name = "FILE")]
    falco: Vec<PathBuf>,
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    let (amendment, mut run) = Amendment::begin(&args.run)?;
    let found = detections::join(&run, &args.falco)?;
    let kept = amendment.keep(&found);
    let status = if found.is_inconclusive() { Status::UNMEASURED } else { Status::HELD };
    run.detections = Some(found);
    print(&detections::text(&run))?;
    kept.map_err(|error| Failure::Unmeasured(diagnostic!("the run is as it was, without this result: {error}")))?;
    Ok(status)
}
