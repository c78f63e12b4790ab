//! `sandrill record`

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sandrill_api::{CgroupHome, NoCgroup};
use sandrill_config::{Diagnostic, Problem, diagnostic, printable};
use sandrill_policy::Destination;
use sandrill_replay::redact::{Pattern, Redactions};
use sandrill_replay::{Call, Data, File, Name, Snapshot, SnapshotStore, calls, credentials, task, tree};
use sandrill_tier::{Config, Tier};

use super::snapshots::{self, Options, Setting};
use super::{Failure, Status, inputs, print, tell};
use crate::replay::{self, RecordError, Replayer, RunError};

const RUNS: u32 = 3;

const EXAMPLES: &str = "\
The call runs in an arena, several times. It exits with 0 once the snapshot is saved, whatever the call's own status, and
with 1 if the runs differ.

Examples:
  sandrill record report -- python3 report.py data.csv
  sandrill record fetch --allow api.example.com:443 -- curl -sS https://api.example.com/status
  sandrill record search --allow example.com:443 -- https://example.com type Search sandbox press enter
  sandrill record tests --project . -- pytest -q
  sandrill record --from calls.jsonl";

/// Runs a tool call, and saves it with what it did as a snapshot
#[derive(Default, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The snapshot's name. With --from, the start of each name [default there: the log's]
    #[arg(required_unless_present = "from")]
    name: Option<Name>,
    /// The tier to run it in [default: jail, and rbi for a browser task]
    #[arg(long, value_name = "NAME")]
    tier: Option<String>,
    #[command(flatten)]
    options: Options,
    /// A file or folder to put into the workspace, besides the files that the command names
    #[arg(long, value_name = "PATH")]
    input: Vec<PathBuf>,
    /// A variable for the call: NAME=value, or the NAME of one of your own
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// A host that the call may reach, besides those of the policy
    #[arg(long, value_name = "HOST:PORT", value_parser = one_line::<Destination>)]
    allow: Vec<Destination>,
    /// Text that varies, as a regular expression. Of one with groups, only the first group is left out
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = one_line::<Pattern>)]
    redact: Vec<Pattern>,
    /// A file or folder in the workspace whose changes are not compared
    #[arg(long, value_name = "PATH")]
    ignore: Vec<PathBuf>,
    /// Take the redactions that are offered for what varies
    #[arg(long)]
    redact_varying: bool,
    /// How often the call is run
    #[arg(long, value_name = "N", default_value_t = RUNS, value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// A log of an agent's tool calls, one JSON object on each line. Each call becomes a snapshot
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    from: Option<PathBuf>,
    /// A program and its arguments, or an address and a browser's actions
    #[arg(last = true, required_unless_present = "from")]
    command: Vec<OsString>,
}

fn one_line<T: std::str::FromStr<Err = Diagnostic>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|message: Diagnostic| message.one_line())
}

impl Args {
    /// That of --project, else the tier's own.
    fn project(&self, config: &Config) -> Option<PathBuf> {
        let own = || config.tier(self.tier.as_deref().unwrap_or("jail")).ok()?.1.project;
        self.options.project.clone().or_else(|| Some(config.folder.join(own()?)))
    }

    fn own_call(&self, name: &Name, has_project: bool) -> Result<(Name, Call), Failure> {
        let words: Vec<Data> = self.command.iter().map(|word| word.as_bytes().into()).collect();
        // A project has its files already.
        let (mut named, mut folders) = if has_project { Default::default() } else { inputs::named_by(&self.command) };
        let is_given = |path: &PathBuf| {
            self.input.iter().any(|given| Path::new(".").join(path).starts_with(Path::new(".").join(given)))
        };
        named.retain(|path| !is_given(path));
        folders.retain(|path| !is_given(path));
        named.iter().for_each(|path| tell(&format!("Input: {}", path.display())));
        folders
            .iter()
            .for_each(|path| tell(&format!("Not an input: the folder {0}. To add it: --input {0}", path.display())));
        let files = inputs::files(&named, &self.options.dir)?;
        let call = match task::is_address(&words[0]) {
            true => Call { task: words, files, ..Call::default() },
            false => Call { argv: words, stdin: inputs::stdin()?, files, ..Call::default() },
        };
        Ok((name.clone(), call))
    }

    fn logged_calls(&self, path: &Path) -> Result<Vec<(Name, Call)>, Failure> {
        let log = calls::read(path)?;
        for (tool, count) in &log.passed_over {
            tell(&format!("Passed over, with no command, code or address: {count} of {tool}"));
        }
        let stem = self.name.clone().or_else(|| Name::like(&path.file_stem()?.to_string_lossy()));
        let (stem, mut taken) = (stem.as_deref().unwrap_or("call"), BTreeSet::new());
        let named = |(index, logged): (usize, calls::Logged)| {
            let problem = |why| Problem::new(format!("{}:{}", path.display(), logged.line), why);
            let name =
                logged.name.map_or_else(|| format!("{stem:.80}-{:03}", index + 1).parse(), Ok).map_err(problem)?;
            match taken.insert(name.clone()) {
                true => Ok((name, logged.call)),
                false => Err(problem(diagnostic!(
                    "a second call is named `{name}`",
                    "rename it, or give the tool's name as `tool`"
                ))
                .into()),
            }
        };
        log.calls.into_iter().enumerate().map(named).collect()
    }

    /// One for processes and one for pages, as far as they are needed. In a log, --tier is for the kind that it runs.
    fn tiers(&self, calls: &[(Name, Call)], config: &Config) -> Result<BTreeMap<bool, Tier>, Failure> {
        let project = self.project(config);
        let build = |tier: &str, policy| {
            Setting { tier: tier.into(), policy, allow: self.allow.clone(), project: project.clone() }.build(config)
        };
        let (kinds, policy): (BTreeSet<bool>, _) =
            (calls.iter().map(|(_, call)| !call.task.is_empty()).collect(), &self.options.policy);
        let mut tiers = BTreeMap::new();
        if let Some(tier) = self.tier.as_ref().map(|name| build(name, policy.clone())).transpose()? {
            if !kinds.contains(&tier.is_browser) {
                let why = if tier.is_browser {
                    diagnostic!("is a browser", "start the task with an address")
                } else {
                    diagnostic!("opens no pages", "use --tier rbi")
                };
                return Err(Failure::Usage(Diagnostic::of(format!("tier `{}` {why}", tier.name))));
            }
            tiers.insert(tier.is_browser, tier);
        }
        for is_task in kinds {
            if let std::collections::btree_map::Entry::Vacant(place) = tiers.entry(is_task) {
                place.insert(build(if is_task { "rbi" } else { "jail" }, policy.clone())?);
            }
        }
        Ok(tiers)
    }

    fn draft(&self, replayer: &Replayer, call: Call) -> Snapshot {
        let plain = |path: &PathBuf| {
            path.components().filter(|part| *part != std::path::Component::CurDir).collect::<PathBuf>()
        };
        Snapshot {
            tier: replayer.record.name.clone(),
            policy: self.options.recorded_policy(),
            project: replayer.project().map(|project| snapshots::path_from(&self.options.dir, project)),
            allow: self.allow.clone(),
            redact: self.redact.clone(),
            ignore: self.ignore.iter().map(|path| plain(path).as_os_str().as_bytes().into()).collect(),
            call,
            ..Snapshot::default()
        }
    }
}

pub fn main(args: Args) -> Result<Status, Failure> {
    let config = Config::load(args.options.config.as_deref())?;
    let mut calls = match (&args.from, &args.name) {
        (Some(path), _) => args.logged_calls(path)?,
        (None, name) => {
            name.iter().map(|name| args.own_call(name, args.project(&config).is_some())).collect::<Result<_, _>>()?
        }
    };
    let env: Vec<Data> = args.env.iter().map(|given| inputs::variable(given)).collect::<Result<_, _>>()?;
    let files = inputs::files(&args.input, &args.options.dir)?;
    for (_, call) in &mut calls {
        if call.task.is_empty() || args.from.is_none() {
            call.env.splice(0..0, env.clone());
        }
        call.check().map_err(Failure::Usage)?;
    }
    Call { argv: vec!["true".into()], files: files.clone(), ..Call::default() }.check().map_err(Failure::Usage)?;
    save(&args, &config, calls, files)
}

/// Records a call that did not come from the command line. Its varying text is redacted, since it cannot be edited.
#[cfg(feature = "serve")]
pub fn one(name: Name, call: Call, tier: Option<String>, options: Options) -> Result<Status, Failure> {
    call.check().map_err(Failure::Usage)?;
    let config = Config::load(options.config.as_deref())?;
    let args = Args { tier, options, runs: RUNS, redact_varying: true, ..Args::default() };
    save(&args, &config, vec![(name, call)], Vec::new())
}

fn save(args: &Args, config: &Config, calls: Vec<(Name, Call)>, files: Vec<File>) -> Result<Status, Failure> {
    let tiers = args.tiers(&calls, config)?;
    super::with_runtime(2, async |cgroups| {
        let stop = super::stop_signal().map_err(|error| Failure::Unmeasured(Diagnostic::of(error)))?;
        tokio::select! {
            status = record_all(args, calls, files, tiers, &cgroups) => status,
            _ = stop => Err(Failure::Unmeasured(diagnostic!("interrupted; no snapshot is half written"))),
        }
    })?
}

/// Each call starts with the workspace that the one before it left.
async fn record_all(
    args: &Args,
    calls: Vec<(Name, Call)>,
    mut workspace: Vec<File>,
    tiers: BTreeMap<bool, Tier>,
    cgroups: &Result<CgroupHome, NoCgroup>,
) -> Result<Status, Failure> {
    let (store, mut players, mut statuses) =
        (SnapshotStore::Folder(args.options.dir.clone()), BTreeMap::new(), BTreeSet::new());
    for (is_task, tier) in tiers {
        let failed = format!("tier `{}` did not start", tier.name);
        players.insert(
            is_task,
            Replayer::prepare(tier, cgroups)
                .await
                .map_err(|why| Failure::Unmeasured(diagnostic!("{failed}: {why}")))?,
        );
    }
    for (name, mut call) in calls {
        call.files = tree::completed(workspace.iter().cloned().chain(call.files));
        let replayer = &players[&!call.task.is_empty()];
        let recorded = match call.check() {
            Ok(()) => replay::record(replayer, args.draft(replayer, call), args.runs, args.redact_varying).await,
            Err(why) => Err(RunError::Unmeasured(why.to_string()).into()),
        };
        match recorded {
            Ok(recorded) => {
                store.save(&name, &recorded.snapshot)?;
                print(&saved(&store.path(&name), &recorded.snapshot, recorded.was_scrubbed, args))?;
                workspace = recorded.files;
            }
            Err(unsteady) => _ = statuses.insert(refused(&name, &unsteady, args.from.is_some())?.0),
        }
    }
    Ok(statuses.first().map_or(Status::HELD, |status| Status(*status)))
}

fn saved(path: &Path, snapshot: &Snapshot, was_scrubbed: bool, args: &Args) -> String {
    let did = &snapshot.did;
    let counts = [
        (did.stdout.len() + did.stderr.len(), "byte", " of output"),
        (did.files.len(), "file", ""),
        (did.http.len(), "request", ""),
    ];
    let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
    let counts: String = counts
        .map(|(count, what, more)| format!(", {count} {what}{}{more}", if count == 1 { "" } else { "s" }))
        .collect();
    let exit = if did.exit.parse::<i32>().is_ok() { format!("exit {}", did.exit) } else { did.exit.clone() };
    let mut lines = vec![format!("Recorded {} in {}: {exit}{counts}", path.display(), snapshot.tier)];
    let last_words = did
        .stderr
        .trim_ascii_end()
        .rsplit(|byte| *byte == b'\n')
        .next()
        .filter(|line| !line.is_empty() && did.exit != "0");
    lines.extend(last_words.map(|line| format!("  it said: {:.200}", Data::from(line).to_string())));
    for refusal in did.refusals.iter().take(10).map(ToString::to_string) {
        let host = refusal.strip_prefix("proxy: network.allow refused ");
        lines.push(
            host.map_or(format!("  {refusal}"), |host| format!("  {refusal}; to let it through: --allow {host}")),
        );
    }
    let added = Redactions {
        patterns: snapshot.redact[args.redact.len()..].into(),
        ignored: snapshot.ignore[args.ignore.len()..].into(),
    };
    lines.extend((added != Redactions::default()).then(|| format!("  left out, since it varies: {}", flags(&added))));
    lines.extend(
        was_scrubbed.then(|| format!("  credentials are replaced by {}, in the call too", credentials::PLACEHOLDER)),
    );
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn flags(redactions: &Redactions) -> String {
    let patterns = redactions.patterns.iter().map(|pattern| ("--redact", pattern.to_string()));
    let all = patterns.chain(redactions.ignored.iter().map(|path| ("--ignore", path.to_string())));
    all.map(|(flag, value)| format!("{flag} '{}'", value.replace('\'', r"'\''"))).collect::<Vec<_>>().join(" ")
}

/// A call of a log that cannot be recorded does not stop the others.
fn refused(name: &Name, unsteady: &RecordError, is_one_of_many: bool) -> Result<Status, Failure> {
    let said = format!("{name} is not recorded: {}", snapshots::cause(unsteady));
    let failure = match unsteady {
        RecordError::Varies(differences, offer) => {
            let advice = match offer {
                Some(offer) => format!("To leave that out, add --redact-varying, or: {}", printable(&flags(offer))),
                None => "No redaction was found for it. Give one with --redact or --ignore.".into(),
            };
            return print(&format!("{said}\n{}{advice}\n", snapshots::shown(differences))).map(|()| Status::FINDING);
        }
        // The runtime says in words what is wrong with a module. The starter gives an errno.
        RecordError::NoProgram(why) if !is_one_of_many && !why.contains(": E") => Failure::Usage(Diagnostic::of(said)),
        RecordError::NoProgram(why) if !is_one_of_many && !why.ends_with("ENOENT") => {
            Failure::Usage(Diagnostic::new(said, "a script must be executable, and start with #!"))
        }
        RecordError::NoProgram(_) if !is_one_of_many => Failure::Usage(Diagnostic::new(
            said,
            "a call has the system's programs, the files that it names or that --input gives, and all of a --project",
        )),
        RecordError::NoInterpreter(_) if !is_one_of_many => Failure::Usage(Diagnostic::new(
            said,
            "list its folder under `filesystem.read` in a policy, or mount it in your sandbox",
        )),
        RecordError::OutOfTime(limit) => Failure::Unmeasured(Diagnostic::new(
            said,
            format!("raise `limits.{limit}` in a policy, and give that to --policy"),
        )),
        _ => Failure::Unmeasured(Diagnostic::of(said)),
    };
    Ok(failure.report())
}
