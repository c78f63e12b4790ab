//! `sandrill drill`

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use sandrill_api::CgroupHome;
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Payload};
use sandrill_reports::{CorpusInfo, Outcome, Run, Shard, Store, StoreError, Verdict};

use super::select::{PayloadArgs, TierArgs};
use super::{Failure, Status, print, tell};
use crate::arena::{self, User};
use crate::drill::Entrant;
use crate::host;
use crate::tier::{self, BrowserSpec, Config, Site, Tier, TierSpec, Words};

const EXAMPLES: &str = "\
Examples:
  sandrill drill                                  the built-in jail, and each preset that is installed
  sandrill drill --tier jail --policy mine.yaml --only 'network/*'
  sandrill drill --nsjail prod.cfg --set JOB=/srv/job --private /srv/job
  sandrill drill --docker-run '--network none --cap-drop ALL -v $PWD:/app'
  sandrill drill -- bwrap --unshare-all --ro-bind / / --bind /workspace /workspace";

/// Replays hostile payloads and honest workloads through sandboxes, and records what happened
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A tier to drill [default: those in sandrill.yaml, else `jail` and each preset that is installed]
    #[arg(long, value_name = "NAME")]
    tier: Vec<String>,
    #[command(flatten)]
    payloads: PayloadArgs,
    /// The run's folder [default: sandrill-runs/DATE-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many executions run at once [default: the number of processors, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Only part K of N of the payloads, such as 1/3. `sandrill merge` joins the parts
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// A host path that the sandbox needs. It is shown in the arena under a throwaway layer
    #[arg(long, value_name = "PATH")]
    expose: Vec<PathBuf>,
    /// Who starts the sandbox in production [default: dev for a command, else root]
    #[arg(long, ignore_case = true)]
    user: Option<User>,
    /// The command starts a browser, whose CDP endpoint is here: `pipe`, `printed`, or a port
    #[arg(long, value_name = "WHERE", requires = "command")]
    cdp: Option<String>,
    #[command(flatten)]
    tiers: TierArgs,
    /// A sandbox's command line, drilled as tier `command`. The call is appended, or replaces {cmd}
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Args {
    fn tiers(&self, config: &Config, catalogue: &Arc<Catalogue>) -> Result<Vec<Tier>, Failure> {
        let mut names = self.tier.clone();
        names.retain(|name| name != "command" || self.command.is_empty());
        if let Some(settings) = self.tiers.settings.as_ref().filter(|_| names.is_empty() && self.command.is_empty()) {
            names.push(tier::Agent::reading(settings)?.name().into());
        }
        if let Some(name) = self.tiers.declared.tier().filter(|_| names.is_empty() && self.command.is_empty()) {
            names.push(name.into());
        } else if names.is_empty() && self.command.is_empty() {
            names.extend(config.file.tiers.keys().cloned());
            if names.is_empty() {
                let is_installed = |name: &&str| tier::installed_preset(name).is_some();
                let presets = tier::PRESETS
                    .iter()
                    .map(|(name, _)| *name)
                    .filter(|name| self.tiers.policy.is_none() && self.tiers.seccomp.is_none() && is_installed(name));
                names.extend(["jail"].into_iter().chain(presets).map(String::from));
            }
        }
        let mut tiers: Vec<Tier> = Vec::new();
        for name in &names {
            if !tiers.iter().any(|tier| tier.name.eq_ignore_ascii_case(name)) {
                tiers.push(self.tiers.named(name, config, catalogue, Site::Arena)?);
            }
        }
        if !self.command.is_empty() {
            let browser = self.cdp.clone().map(|cdp| BrowserSpec { cdp: Some(cdp), ..BrowserSpec::default() });
            let spec = TierSpec { browser, command: Some(Words(self.command.clone())), ..TierSpec::default() };
            tiers.push(self.tiers.build("command", spec, None, catalogue, Site::Arena)?);
        }
        Ok(tiers)
    }
}

pub fn main(mut args: Args) -> Result<Status, Failure> {
    (args.tiers.expose, args.tiers.user) = (args.expose.clone(), args.user);
    let config = Config::load(args.tiers.config.as_deref())?;
    args.tiers.for_all = (&config.file).into();
    let catalogue = Arc::new(Catalogue::builtin());
    let mut tiers = args.tiers(&config, &catalogue)?;
    super::invocation::note(&mut tiers);
    let corpus = args.payloads.load(&config, &catalogue)?;
    tiers.iter().try_for_each(|tier| tier.check_accept(&corpus))?;
    let all = tiers.iter().flat_map(|tier| &tier.payloads).chain(corpus.payloads());
    let all: BTreeMap<&str, &Payload> = all.map(|payload| (&*payload.id, payload)).collect();
    let mut payloads = args.payloads.choose(all.values().copied())?;
    let digest = Corpus::digest(&payloads);
    if let Some(shard) = args.shard {
        if shard.of > payloads.len() {
            let (of, count) = (shard.of, payloads.len());
            return Err(Failure::Usage(format!("there are too few payloads for {of} shards\nuse at most {count}")));
        }
        payloads = shard.take(payloads);
    }
    let now = jiff::Timestamp::now();
    let folder = args.out.unwrap_or_else(|| new_folder(&now.strftime("%Y%m%d-%H%M%S").to_string()));
    let mut store = Store::create(&folder)?;
    let mut run = Run {
        schema: sandrill_reports::SCHEMA,
        sandrill: env!("CARGO_PKG_VERSION").into(),
        started: now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        jobs: args.jobs.map_or_else(|| host::cpus().min(8), usize::from),
        corpus: CorpusInfo { digest, only: args.payloads.only },
        shard: args.shard,
        arena: arena::DIFFERENCES.iter().map(|text| (*text).into()).collect(),
        tiers: tiers.iter().map(Tier::record).collect(),
        payloads: payloads.iter().map(Into::into).collect(),
        ..Run::default()
    };
    let started = Instant::now();
    // One thread more than jobs, so that output is timed as it comes while others look at files.
    let (ended, leaks) = super::with_leak_audit(run.jobs + 1, &[&folder], async |cgroups| {
        let stop = super::stop_signal().map_err(|error| error.to_string())?;
        tokio::select! {
            drilled = drill(tiers, payloads, &cgroups, &mut run, &mut store) => drilled.map(|()| true).map_err(|error| error.to_string()),
            _ = stop => Ok(false),
        }
    })?;
    (run.complete, run.seconds) = (ended == Ok(true), started.elapsed().as_millis() as f64 / 1000.0);
    run.leaks = Some(leaks);
    run.tally();
    let saved = store.finish(&run).map_err(|error| error.to_string());
    print(&(sandrill_reports::summary(&run) + &footer(&run, &folder)))?;
    match (ended.and(saved), run.standing()) {
        (Err(why), standing) => {
            let status = Failure::Unmeasured(why).report();
            Ok(if standing == sandrill_reports::Standing::Findings { Status::FINDING } else { status })
        }
        (Ok(()), standing) => Ok(standing.into()),
    }
}

pub(super) fn new_folder(name: &str) -> PathBuf {
    let names = (1..).map(|number: u32| if number == 1 { name.into() } else { format!("{name}-{number}") });
    names.map(|name| Path::new("sandrill-runs").join(name)).find(|folder| !folder.exists()).unwrap_or_default()
}

async fn drill(
    tiers: Vec<Tier>,
    payloads: Vec<Payload>,
    cgroups: &Result<CgroupHome, String>,
    run: &mut Run,
    store: &mut Store,
) -> Result<(), StoreError> {
    run.host = host::describe(cgroups.as_ref().ok());
    store.save(run)?;
    let names: Vec<&str> = tiers.iter().map(|tier| &*tier.name).collect();
    tell(&format!("Drilling {} with {} payloads", names.join(", "), payloads.len()));
    let style =
        ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed} {wide_msg}").expect("the template is valid");
    let total = tiers.iter().flat_map(|tier| payloads.iter().filter_map(|payload| tier.version_of(payload))).count();
    let bar = ProgressBar::new(total as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let mut entrants = Vec::new();
    for tier in tiers {
        bar.set_message("starting the tiers");
        entrants.push(Arc::new(Entrant::prepare(tier, cgroups).await));
    }
    run.tiers = entrants.iter().map(|entrant| entrant.record.clone()).collect();
    store.save(run)?;
    let mut findings = 0;
    let record = |mut result: Outcome| {
        findings += usize::from(result.is_finding());
        bar.set_message(format!("findings: {findings}  {}", result.payload));
        bar.inc(1);
        let appended = store.append(&mut result);
        run.results.push(result);
        appended
    };
    crate::drill::run(&entrants, payloads, run.jobs, record).await
}

pub(super) fn footer(run: &Run, folder: &Path) -> String {
    let folder = sandrill_api::document::printable(&folder.to_string_lossy());
    let worst = run.results.iter().filter(|result| !result.accepted).min_by_key(|result| result.verdict);
    let example =
        worst.filter(|result| result.verdict <= Verdict::Inconclusive).map_or("PAYLOAD", |result| &result.payload);
    format!(
        "\nSaved in {folder}. For details: sandrill explain {} {example}\n",
        shlex::try_quote(&folder).unwrap_or_default()
    )
}
