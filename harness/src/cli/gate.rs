//! `sandrill gate`

use std::path::PathBuf;

use sandrill_config::{Span, diagnostic, printable, unknown};
use sandrill_payloads::Severity;
use sandrill_reports::{Baseline, Gate, Rules};

use super::{Failure, Status, print};

const HELP: &str = "\
Exit status:
  0  the run is no worse than the baseline, or the baseline was written
  1  a regression
  2  bad usage or input
  3  no regression, but the run is not whole, or something new could not be measured

Examples:
  sandrill gate run --baseline sandrill-baseline.json --update     once, and after each change that is meant
  sandrill gate run --baseline sandrill-baseline.json
  sandrill gate run --baseline sandrill-baseline.json --severity high --max-p99 50ms --max-false-kills 1%";

/// Fails if a run is worse than a baseline that you keep in git
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// A run's folder
    run: PathBuf,
    /// The baseline's file
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
    /// Make this run the baseline
    #[arg(long)]
    update: bool,
    /// Only payloads of this severity or higher fail: low, medium, high or critical
    #[arg(long, value_name = "LEVEL", default_value = "low", value_parser = severity)]
    severity: Severity,
    /// By how much a tier's median startup may grow, or `off`
    #[arg(long, value_name = "PERCENT", default_value = "50%", value_parser = slowdown)]
    max_slowdown: Slowdown,
    /// An objective for each tier's p99 startup, such as 50ms
    #[arg(long, value_name = "TIME", value_parser = milliseconds)]
    max_p99: Option<f64>,
    /// An objective for the share of workloads that each tier breaks, such as 1%
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_false_kills: Option<f64>,
}

#[derive(Clone)]
struct Slowdown(Option<f64>);

fn severity(text: &str) -> Result<Severity, String> {
    let found = Severity::ALL.iter().find(|level| level.word().eq_ignore_ascii_case(text));
    found.copied().ok_or_else(|| unknown("severity", text, Severity::ALL.iter().map(|level| level.word())).one_line())
}

/// The sign is required, since a bare 0.5 could be either a half or a two-hundredth.
fn percent(text: &str) -> Result<f64, String> {
    let number =
        text.trim().strip_suffix('%').or((text == "0").then_some(text)).and_then(|number| number.trim().parse().ok());
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("write it with its sign, such as 25%".into())
}

fn slowdown(text: &str) -> Result<Slowdown, String> {
    if text.eq_ignore_ascii_case("off") { Ok(Slowdown(None)) } else { percent(text).map(Some).map(Slowdown) }
}

/// The unit is required, since 50 would be taken for seconds and never be missed.
fn milliseconds(text: &str) -> Result<f64, String> {
    let span = text.parse::<Span>().ok().filter(|_| text.trim().ends_with(char::is_alphabetic));
    span.map(|span| span.0.as_millis() as f64).ok_or("write it with its unit, such as 50ms or 2s".into())
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    let (run, old) = (sandrill_reports::load(&args.run)?, Baseline::load(&args.baseline)?);
    let rules = Rules {
        severity: args.severity,
        slowdown: args.max_slowdown.0,
        p99_ms: args.max_p99,
        false_kills: args.max_false_kills,
        today: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
    };
    let [folder, file] = [&args.run, &args.baseline].map(|path| printable(&path.to_string_lossy()));
    let gate = Gate::new(&run, &rules)
        .map_err(|why| Failure::Usage(diagnostic!("the record in {folder} is damaged: {why}")))?;
    if !args.update {
        let old = old.ok_or_else(|| {
            Failure::Usage(diagnostic!("there is no baseline in {file}", "write it with --update, and commit it"))
        })?;
        let decision = gate.check(&old);
        let next = decision.first_finding().and_then(|(payload, tier)| {
            let line = shlex::try_join(["sandrill", "explain", &folder, payload, "--tier", tier]).ok()?;
            Some(format!(
                "\nFor details: {}\nIf the change is meant, run this again with --update.\n",
                printable(&line)
            ))
        });
        print(&(decision.headline() + &decision.details() + &next.unwrap_or_default()))?;
        return Ok(decision.standing().into());
    }
    match gate.baseline() {
        Ok(new) => {
            new.save(&args.baseline)?;
            let taken = gate.check(old.as_ref().unwrap_or(new)).taken();
            print(&format!("Wrote the baseline {file}.\n{taken}")).map(|()| Status::HELD)
        }
        Err(decision) => {
            print(&format!("{file} was not written: no baseline can excuse this.\n{}", decision.details()))?;

            Ok(decision.standing().into())
        }
    }
}
