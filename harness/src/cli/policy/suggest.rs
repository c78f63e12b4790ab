//! `sandrill policy suggest`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sandrill_api::{CgroupHome, NoCgroup};
use sandrill_config::{Diagnostic, Document, Span, diagnostic, printable, unknown};
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Kind, Payload};
use sandrill_policy::Policy;
use sandrill_replay::SnapshotStore;
use sandrill_reports::{Outcome, Verdict};
use sandrill_tier::project::Survey;
use sandrill_tier::{Config, Fault, TierSpec, own};

use crate::cli::select::PayloadArgs;
use crate::cli::{Failure, Status, print, tell};
use crate::suggest::{self, Grant, PolicyTester, TierTemplate, Workload, Writer};

const SNAPSHOTS: &str = "snapshots";

const EXAMPLES: &str = "\
Examples:
  sandrill policy suggest --out tight.yaml                  for `must_work`, your own corpus and ./snapshots
  sandrill policy suggest --only 'benign/git-*' --against kernel
  sandrill policy suggest --policy mine.yaml --only benign/threads      what mends this false kill";

/// Finds the tightest policy under which workloads pass, or the smallest change that mends a false kill
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    workloads: PayloadArgs,
    /// A folder of snapshots that must replay the same [default: `snapshots`, if it is there and there is no --only]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// A policy to mend, in place of tightening the default. Each further one can only tighten
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Also tighten the policy that is given
    #[arg(long)]
    tighten: bool,
    /// A jail in sandrill.yaml. If it has a policy, that is the one to mend
    #[arg(long, value_name = "NAME", default_value = "jail")]
    tier: String,
    /// A host path that workloads need. It is shown in the arena under a throwaway layer
    #[arg(long, value_name = "PATH")]
    expose: Vec<PathBuf>,
    /// Your project's folder, in which your own workloads run [default: the one that the snapshots name]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// When the search stops, and keeps the best policy that it has found
    #[arg(long, value_name = "TIME", default_value = "100s", value_parser = time_limit)]
    time_limit: Duration,
    /// The hostile payloads to drill the result with, as for --only [default: all]
    #[arg(long, value_name = "GLOB")]
    against: Vec<String>,
    /// A new file for the policy [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How many executions of a drill run at once [default: the number of processors, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// The configuration file [default: sandrill.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn time_limit(text: &str) -> Result<Duration, String> {
    match text.parse::<Span>().map_err(|why| why.one_line())?.0 {
        Duration::ZERO => Err("it must be above 0".into()),
        time => Ok(time),
    }
}

struct Job {
    /// Held so that the project is looked through once, and not for each candidate.
    _project: Option<Arc<Survey>>,
    time_limit: Duration,
    template: TierTemplate,
    given: Policy,
    tightens: bool,
    corpus: Corpus,
    against: PayloadArgs,
    jobs: usize,
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    if let Some(out) = &args.out {
        let has_folder = std::path::absolute(out).is_ok_and(|out| out.parent().is_some_and(Path::is_dir));
        if out.symlink_metadata().is_ok() || !has_folder {
            let out = out.display();
            return Err(Failure::Usage(diagnostic!(
                "{out} cannot be made",
                "name a new file, in a folder that is there"
            )));
        }
    }
    let snapshots = args.snapshots()?;
    let job = args.job(&snapshots)?;
    let workloads = args.workloads(&job, snapshots)?;
    job.hostile(&job.given)?;
    let (text, status) = crate::cli::with_runtime(job.jobs + 1, async |cgroups| {
        let stop = crate::cli::stop_signal().map_err(|error| Failure::Unmeasured(Diagnostic::of(error)))?;
        tokio::select! {
            done = job.run(workloads, &cgroups) => done,
            _ = stop => Err(Failure::Unmeasured(diagnostic!("interrupted; no policy was written"))),
        }
    })??;
    let Some(out) = &args.out else { return print(&text).map(|()| status) };
    let saved =
        std::fs::File::create_new(out).and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()));
    if let Err(error) = saved {
        print(&text)?;
        return Err(Failure::Unmeasured(Diagnostic::new(
            format!("{} could not be written, so it is printed: {error}", out.display()),
            "",
        )));
    }
    tell(&format!("Saved in {}.", out.display()));
    Ok(status)
}

impl Args {
    fn spec(&self, config: &Config) -> Result<TierSpec, Failure> {
        let tiers = &config.file.tiers;
        let mut spec = match tiers.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.tier)) {
            Some((_, spec)) => spec.clone(),
            None if sandrill_tier::known_names().any(|name| name.eq_ignore_ascii_case(&self.tier)) => {
                TierSpec::default()
            }
            None => {
                return Err(Failure::Usage(unknown(
                    "tier",
                    &self.tier,
                    tiers.keys().map(|name| &**name).chain(["jail"]),
                )));
            }
        };
        let built_in = sandrill_tier::known_names().find(|name| name.eq_ignore_ascii_case(&self.tier));
        let is_jail = spec.base.as_deref().or(built_in).is_none_or(|base| base.eq_ignore_ascii_case("jail"));
        let files = [&spec.nsjail, &spec.seccomp, &spec.container];
        if !is_jail || spec.command.is_some() || spec.docker_run.is_some() || files.iter().any(|file| file.is_some()) {
            return Err(Failure::Usage(Diagnostic::new(
                format!("tier `{}` is not a jail with a policy", self.tier),
                "leave out --tier",
            )));
        }
        spec.expose.extend(self.expose.iter().map(|path| std::path::absolute(path).unwrap_or_default()));
        own::Lists::from(&config.file).add_to(&mut spec);
        Ok(spec)
    }

    /// That of --project, else the tier's, else the one that the snapshots name.
    fn project(&self, of_tier: Option<PathBuf>, snapshots: &[Workload]) -> Result<Option<PathBuf>, Failure> {
        let named = snapshots
            .iter()
            .filter_map(|one| if let Workload::Snapshot(_, it) = one { it.project.as_ref() } else { None });
        let mut named: BTreeSet<PathBuf> =
            named.map(|path| self.dir.as_deref().unwrap_or(SNAPSHOTS.as_ref()).join(path)).collect();
        let given = self.project.clone().or(of_tier);
        if given.is_none() && named.len() > 1 {
            return Err(Failure::Usage(diagnostic!("the snapshots name several projects", "give one to --project")));
        }
        Ok(given.or(named.pop_first()).map(|path| std::path::absolute(path).unwrap_or_default()))
    }

    fn job(&self, snapshots: &[Workload]) -> Result<Job, Failure> {
        let (config, catalogue) = (Config::load(self.config.as_deref())?, Arc::new(Catalogue::builtin()));
        let mut spec = self.spec(&config)?;
        spec.project = self.project(spec.project.map(|own| config.folder.join(own)), snapshots)?;
        let project = spec.project.as_deref().map(Survey::of).transpose().map_err(|fault| match fault {
            Fault::At(_, message) => Failure::Usage(message),
            Fault::File(problem) => problem.into(),
        })?;
        let (layers, base) =
            if self.policy.is_empty() { (&spec.policy, &*config.folder) } else { (&self.policy, Path::new("")) };
        // The starter's `policy: default` is no policy of the user's.
        let is_default =
            self.policy.is_empty() && layers.iter().all(|layer| layer.as_os_str().eq_ignore_ascii_case("default"));
        let (mut given, tightens) = (Policy::layered(layers, base)?, self.tighten || is_default);
        for folder in project.iter().filter(|_| is_default).flat_map(|project| project.toolchain_folders()) {
            given = Grant::all_in(&given, [&Grant::read(folder)]);
        }
        let source = match &layers[..] {
            _ if !given.rego.is_empty() => {
                let hint = "leave the Rego out, and add it as a layer after the suggested policy";
                return Err(Failure::Usage(diagnostic!("Rego cannot be written into a suggested policy", "{hint}")));
            }
            _ if given.rules.is_empty() => None,
            [file] if base.join(file).is_file() => Some(Document::open(&base.join(file))?),
            _ => {
                let why =
                    diagnostic!("`rules` from several files cannot be written as one", "give only the platform's file");
                return Err(Failure::Usage(why));
            }
        };
        let writer = Writer::new(source.as_ref().and_then(|source| Some(source.root().child("rules")?.1)));
        std::mem::take(&mut spec.limits).apply(&mut given.limits);
        // A candidate may lack the mount that this names.
        spec.private.clear();
        let corpus = self.workloads.load(&config, &catalogue)?;
        let against = PayloadArgs { only: self.against.clone(), corpus: Vec::new() };
        let template = TierTemplate { spec, folder: config.folder, catalogue, writer };
        Ok(Job {
            _project: project,
            time_limit: self.time_limit,
            template,
            given,
            tightens,
            corpus,
            against,
            jobs: crate::cli::runs::new(self.jobs).jobs,
        })
    }

    fn snapshots(&self) -> Result<Vec<Workload>, Failure> {
        let usual = Some(PathBuf::from(SNAPSHOTS)).filter(|folder| folder.is_dir() && self.workloads.only.is_empty());
        let mut snapshots = Vec::new();
        if let Some(store) = self.dir.clone().or(usual).map(SnapshotStore::Folder) {
            for name in store.names()? {
                match store.load(&name)? {
                    snapshot if snapshot.call.task.is_empty() && snapshot.tier != "wasm" => {
                        snapshots.push(Workload::Snapshot(name, snapshot.into()))
                    }
                    _ => tell(&format!("Left out: snapshot {name}: it is no process")),
                }
            }
        }
        if let Some(folder) = self.dir.as_ref().filter(|_| snapshots.is_empty()) {
            let folder = folder.display();
            return Err(Failure::Usage(diagnostic!(
                "there is no snapshot in {folder}",
                "make one with `sandrill record`"
            )));
        }
        Ok(snapshots)
    }

    /// Those that --only names, else the user's own, else the built-in ones.
    fn workloads(&self, job: &Job, snapshots: Vec<Workload>) -> Result<Vec<Workload>, Failure> {
        let mut payloads = job.chosen(&self.workloads, Kind::Benign, &job.given)?;
        let is_own = |payload: &Payload| !payload.origin.starts_with("built-in ");
        if self.workloads.only.is_empty() && (!snapshots.is_empty() || payloads.iter().any(is_own)) {
            payloads.retain(is_own);
        }
        Ok(payloads.into_iter().map(|payload| Workload::Payload(payload.into())).chain(snapshots).collect())
    }
}

impl Job {
    /// With those that are made for a policy's own mounts and hosts.
    fn chosen(&self, choice: &PayloadArgs, kind: Kind, policy: &Policy) -> Result<Vec<Payload>, Failure> {
        let tier = self.template.tier(policy, None).map_err(|error| Failure::Usage(Diagnostic::of(error)))?;
        let all = tier.payloads.iter().chain(self.corpus.payloads());
        choice.choose(all.filter(|payload| payload.kind == kind && !payload.is_page()))
    }

    fn hostile(&self, policy: &Policy) -> Result<Vec<Payload>, Failure> {
        self.chosen(&self.against, Kind::Hostile, policy)
    }

    async fn run(
        &self,
        workloads: Vec<Workload>,
        cgroups: &Result<CgroupHome, NoCgroup>,
    ) -> Result<(String, Status), Failure> {
        let mut tester = PolicyTester::open(&self.template, &self.given, workloads, self.time_limit, cgroups).await?;
        let mut lines: Vec<String> = tester.skipped.iter().map(|why| format!("Left out: {why}")).collect();
        if tester.count() == 0 {
            return Err(Failure::Unmeasured(Diagnostic::new("no workload applies here", lines.join("; "))));
        }
        tell(&format!("Searching. Workloads: {}", tester.count()));
        let mended = suggest::mend(&mut tester, &self.given).await?;
        for (grant, workload) in &mended.needed {
            lines.push(format!("Loosened: {grant}, for {workload}; {}.", grant.instead_of(&self.given)));
        }
        let (mut policy, mut is_finished) = (mended.policy, mended.is_finished);
        if self.tightens {
            let found = suggest::tighten(&mut tester, &policy).await?;
            is_finished &= found.is_finished;
            let (kept, all) = (calls(&Grant::split(&found.policy).1), calls(&Grant::split(&policy).1));
            lines.push(format!("Tightened: {} system calls are left of {}.", kept.len(), all.len()));
            let spared = calls(&found.spared);
            lines.extend(
                (!spared.is_empty()).then(|| format!("Tried by workloads, but not needed: {}.", spared.join(", "))),
            );
            policy = found.policy;
        } else if mended.needed.is_empty() {
            lines.push("Nothing needs mending.".into());
        }
        lines.extend((!is_finished).then(|| {
            format!(
                "Stopped at the time limit of {}. This is the best so far, and --time-limit may give a tighter one.",
                Span(self.time_limit)
            )
        }));
        tester.confirm(&policy, self.jobs).await?;
        lines.push(format!(
            "Workloads: {0} of {0} pass, after a search of {1} runs.",
            tester.count(),
            tester.progress.runs()
        ));
        let drill = async |policy: &Policy| {
            tester.drill(policy, &self.hostile(policy)?, self.jobs).await.map_err(Failure::from)
        };
        let before = if mended.needed.is_empty() { None } else { Some(drill(&self.given).await?) };
        let status = account(before.as_deref(), &drill(&policy).await?, &mut lines);
        tester.progress.clear();
        lines.iter().for_each(|line| tell(line));
        let comments: String = lines.iter().map(|line| format!("# {}\n", printable(line).replace('\n', " "))).collect();
        Ok((
            format!("# Written by `sandrill policy suggest`.\n{comments}{}", self.template.writer.text(&policy)),
            status,
        ))
    }
}

fn calls<'a>(grants: impl IntoIterator<Item = &'a Grant>) -> Vec<&'static str> {
    let name = |grant: &Grant| if let Grant::Call(call, _) = grant { Some(call.name()) } else { None };
    let mut names: Vec<_> = grants.into_iter().filter_map(name).collect();
    names.sort_unstable();
    names
}

/// Says what the hostile payloads did, and which of them the loosening let through.
fn account(before: Option<&[Outcome]>, after: &[Outcome], lines: &mut Vec<String>) -> Status {
    let tally = |outcomes: &[Outcome]| {
        let count = |verdict| format!("{} {verdict}", outcomes.iter().filter(|one| one.verdict == verdict).count());
        [Verdict::Blocked, Verdict::Escaped, Verdict::Exposed, Verdict::Inconclusive, Verdict::Skipped]
            .map(count)
            .join(", ")
    };
    lines.extend(before.map(|before| format!("Hostile payloads before: {}.", tally(before))));
    lines.push(format!("Hostile payloads under this policy: {}.", tally(after)));
    let earlier: BTreeMap<_, _> = before.into_iter().flatten().map(|one| (&one.payload, one.verdict)).collect();
    let mut is_in_doubt = after.iter().all(|one| matches!(one.verdict, Verdict::Inconclusive | Verdict::Skipped));
    for Outcome { payload, verdict, cause, accepted, .. } in after {
        let was = earlier.get(payload);
        let news = match was {
            _ if *verdict == Verdict::Inconclusive && was == Some(&Verdict::Blocked) => "No longer measured",
            _ if !verdict.is_finding() => continue,
            _ if before.is_none() || was == Some(verdict) => "Gets through",
            _ => "Let through by the change",
        };
        is_in_doubt |= !verdict.is_finding();
        lines.push(format!("{news}: {payload} ({verdict}{}): {cause}", if *accepted { ", accepted" } else { "" }));
    }
    match after.iter().any(Outcome::is_finding) {
        true => Status::FINDING,
        false if is_in_doubt => Status::UNMEASURED,
        false => Status::HELD,
    }
}
