//! `sandrill merge`

use std::path::PathBuf;

use sandrill_reports::Store;

use super::{Failure, Status, drill, print, tell};

const EXAMPLES: &str = "\
Example:
  sandrill drill --shard 1/2 --out shard-1      on one machine
  sandrill drill --shard 2/2 --out shard-2      on another
  sandrill merge shard-1 shard-2 --out run";

/// Joins the shards of a drill into one run. It exits as that drill would have
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder of each shard
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// The run's folder [default: sandrill-runs/DATE-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<Status, Failure> {
    let mut shards = Vec::new();
    for path in &args.shards {
        let mut shard = sandrill_reports::load(path)?;
        sandrill_reports::load_pictures(path, &mut shard)?;
        shards.push((path.display().to_string(), shard));
    }
    let had_detections = shards.iter().any(|(_, shard)| shard.detections.is_some());
    let mut run = sandrill_reports::merge(shards)?;
    if had_detections {
        tell(
            "The shards' detections are not merged. Run `sandrill detections` on the new run, with every host's alerts.",
        );
    }

    let folder = super::runs::folder(args.out);
    let mut store = Store::create(&folder)?;
    run.results.iter_mut().filter(|result| result.picture.is_some()).try_for_each(|result| store.append(result))?;
    store.finish(&run)?;
    print(&(sandrill_reports::summary(&run) + &drill::footer(&run, &folder)))?;
    Ok(run.standing().into())
}
