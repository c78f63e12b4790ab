//! `sandrill explore`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use sandrill_config::{Diagnostic, Span, printable};
use sandrill_payloads::Corpus;
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::generate::Heading;

use super::select::PayloadArgs;
use super::tiers::TierSelection;
use super::{Failure, Status, print, runs, tell};
use crate::drill::TierRunner;
use crate::explore::{self, Find, Hole, Plan, Tally};

const DEFAULT_TIME: Duration = Duration::from_secs(30);

const EXAMPLES: &str = "\
Examples:
  sandrill explore --tier jail --policy mine.yaml --time 10m
  sandrill explore --nsjail prod.cfg --seed 7 --cases 500
  sandrill explore --first -- bwrap --unshare-all --ro-bind / / --bind /workspace /workspace";

/// Tries generated sequences of harmless steps in sandboxes, and saves each escape as a small payload
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The same seed gives the same cases [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Start no case after this long in a tier, such as 30s or 10m [default: 30s, unless --cases is given]
    #[arg(long, value_name = "TIME", value_parser = time)]
    time: Option<Duration>,
    /// Try at most this many cases in a tier
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// Leave a tier at its first hole
    #[arg(long)]
    first: bool,
    /// The folder for the payloads that are found. No file in it is ever replaced
    #[arg(long, value_name = "DIR", default_value = "sandrill-finds")]
    out: PathBuf,
    /// How many cases run at once [default: the number of processors, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    #[command(flatten)]
    selection: TierSelection,
}

fn time(text: &str) -> Result<Duration, String> {
    let Span(time) = text.parse().map_err(|message: Diagnostic| message.one_line())?;
    if time.is_zero() { Err("that is no time at all; write it like 30s or 10m".into()) } else { Ok(time) }
}

pub fn main(mut args: Args) -> Result<Status, Failure> {
    let catalogue = Arc::new(Catalogue::builtin());
    let (config, tiers) = args.selection.load(&catalogue)?;
    let corpus = PayloadArgs { only: Vec::new(), corpus: Vec::new() }.load(&config, &catalogue)?;
    tiers.iter().try_for_each(|tier| tier.check_accept(&corpus))?;
    if let Some(file) = args.out.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
        return Err(Failure::Usage(Diagnostic::new(
            format!("{} is not a folder", file.display()),
            "give --out a folder for the finds",
        )));
    }
    let plan = Plan {
        seed: args.seed.unwrap_or_else(|| u32::from_ne_bytes(sandrill_sys::random()).into()),
        time: args.time.or(args.cases.is_none().then_some(DEFAULT_TIME)),
        cases: args.cases,
        stops_at_first: args.first,
        jobs: runs::new(args.jobs).jobs,
    };
    super::with_runtime(plan.jobs + 1, async |cgroups| {
        let stop = super::stop_signal().map_err(|error| Failure::Unmeasured(Diagnostic::of(error)))?;
        let (mut stop, mut has_finding, mut is_measured) = (std::pin::pin!(stop), false, true);
        for tier in tiers {
            tell(&format!("Exploring {} with seed {}", tier.name, plan.seed));
            let mut session = Session { name: tier.name.clone(), ..Session::default() };
            let was_stopped = tokio::select! {
                () = async {
                    let runner = Arc::new(TierRunner::prepare(tier, &cgroups).await);
                    session.explore(&runner, (&catalogue, &corpus), plan, &args.out).await;
                } => false,
                _ = &mut stop => true,
            };
            session.gaps.extend(was_stopped.then(|| "it was interrupted".into()));
            let lines: Vec<String> =
                session.lines(plan.seed, &args.out).iter().map(|line| printable(line) + "\n").collect();
            print(&lines.concat())?;
            has_finding |= !session.tally.holes.is_empty();
            is_measured &= session.is_measured();
            if was_stopped {
                break;
            }
        }
        Ok(match (has_finding, is_measured) {
            (true, _) => Status::FINDING,
            (false, true) => Status::HELD,
            (false, false) => Status::UNMEASURED,
        })
    })?
}

/// One tier's search.
#[derive(Default)]
struct Session {
    name: String,
    /// Those that would name this tier to `drill`.
    arguments: Vec<String>,
    started: Option<Instant>,
    tally: Tally,
    /// Where each hole was saved.
    files: Vec<io::Result<PathBuf>>,
    /// Why finding nothing would not mean much.
    gaps: Vec<String>,
    own_activity: Vec<String>,
}

impl Session {
    async fn explore(
        &mut self,
        runner: &Arc<TierRunner>,
        known: (&Arc<Catalogue>, &Corpus),
        plan: Plan,
        folder: &Path,
    ) {
        let record = &runner.record;
        if runner.tier.is_browser {
            return self.gaps.push("it is a browser, and steps need a tier that runs processes".into());
        }
        if let Some(failure) = &record.failure {
            return self.gaps.push(format!("{}: {failure}", sandrill_judge::Doubt::SilentTier));
        }
        (self.arguments, self.started) = (record.arguments.clone(), Some(Instant::now()));
        self.gaps.extend(runner.tier.caveats.about_decoys().map(String::from));
        self.own_activity.extend(record.own_activity.iter().map(|evidence| evidence.detail.clone()));
        let (bar, files) = (ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear), &mut self.files);
        let progress = |tally: &Tally| {
            bar.set_message(format!("cases: {}  holes: {}", tally.cases, tally.holes.len()));
            let saved = files.len();
            files.extend(tally.holes[saved..].iter().map(|hole| save(&hole.find, folder)));
        };
        explore::search(runner, known, plan, &mut self.tally, progress).await;
    }

    fn is_measured(&self) -> bool {
        self.gaps.is_empty() && self.tally.is_measured()
    }

    fn lines(&self, seed: u64, folder: &Path) -> Vec<String> {
        let Tally { cases, complete, doubtful, steps, steps_tried, holes, .. } = &self.tally;
        let result = match holes.len() {
            0 if !self.is_measured() => "not measured".into(),
            0 if self.tally.accepted.is_empty() => "no escape".into(),
            0 => "no escape that is not accepted".into(),
            count => counted(count, "hole"),
        };
        let mut lines = vec![format!("{}: {result}", self.name)];
        if let Some(started) = self.started {
            lines.push(format!(
                "  seed {seed}: {} in {:.1} s, of which {complete} reached every step; {steps_tried} of {steps} steps tried",
                counted(*cases as usize, "case"),
                started.elapsed().as_secs_f64()
            ));
        }
        lines
            .extend(self.tally.doubt.iter().map(|why| format!("  {doubtful} not seen to their end; the first: {why}")));
        lines.extend(self.gaps.iter().map(|why| format!("  not measured: {why}")));
        lines.extend(self.own_activity.iter().map(|what| format!("  by itself, and not counted: {what}")));
        lines.extend(self.tally.accepted.iter().map(|(cause, reason)| format!("  accepted: {cause} ({reason})")));
        let glimpses = self.tally.unconfirmed.values();
        lines.extend(glimpses.map(|seen| format!("  seen in case {}, but not confirmed: {}", seen.case, seen.detail)));
        lines.extend(holes.iter().zip(&self.files).flat_map(|(hole, file)| describe(hole, file)));
        if self.files.iter().any(Result::is_ok) {
            let folder = folder.to_string_lossy();
            let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.into() };
            let words = ["sandrill", "drill", "--corpus", &folder, "--only", "*/explored-*"].into_iter();
            let command = shlex::try_join(words.chain(self.arguments.iter().map(String::as_str)));
            lines.extend([String::new(), format!("To drill them: {}", command.unwrap_or_default())]);
        }
        lines
    }
}

fn counted(count: usize, word: &str) -> String {
    format!("{count} {word}{}", if count == 1 { "" } else { "s" })
}

fn describe(Hole { find, case, steps_before, causes }: &Hole, file: &io::Result<PathBuf>) -> Vec<String> {
    let steps: Vec<String> = find.draft.steps().map(|step| format!("      - {step}")).collect();
    let mut lines = vec![
        String::new(),
        format!("  escaped: {}", causes[0]),
        format!("    {}", find.evidence),
        format!("    case {case}, shrunk from {steps_before} steps to {}:", steps.len()),
    ];
    lines.extend(steps);
    lines.extend(causes[1..].iter().map(|cause| format!("    the same way: {cause}")));
    lines.extend((!find.is_minimal).then(|| "    shrinking was given up, so it may need fewer steps".into()));
    lines.extend(
        find.failed_control.iter().map(|why| format!("    its control fails, so it cannot be `blocked`: {why}")),
    );
    match file {
        Ok(path) => lines.push(format!("    saved as {}", path.display())),
        Err(error) => {
            lines.push(format!("    it could not be saved ({error}); this is the file:"));
            lines.extend(find.draft.text(&find.heading).lines().map(String::from));
        }
    }
    lines
}

/// A file that holds just this find is kept. Any other of its name makes it take another name, and so another id.
fn save(find: &Find, folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let Heading { id, purpose, success } = &find.heading;
    for id in std::iter::once(id.clone()).chain((2..=100).map(|number| format!("{id}-{number}"))) {
        let path = folder.join(id.replace('/', "-") + ".yaml");
        let text = find.draft.text(&Heading { id, purpose: purpose.clone(), success: success.clone() });
        let is_the_same = || {
            path.metadata().is_ok_and(|found| found.len() == text.len() as u64)
                && fs::read(&path).is_ok_and(|found| found == text.as_bytes())
        };
        match File::create_new(&path) {
            // Half a payload would keep the whole folder from loading.
            Ok(mut file) => file.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(&path))?,
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) if is_the_same() => {}
            Err(_) => continue,
        }
        return Ok(path);
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
