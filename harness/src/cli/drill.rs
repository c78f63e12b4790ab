//! `sandrill drill`

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use sandrill_api::{CgroupHome, NoCgroup};
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Payload};
use sandrill_reports::{CorpusInfo, Outcome, RemedyKind, Run, Shard, Store, StoreError, Verdict};
use sandrill_serve::events::{Events, Trace};
use sandrill_tier::Tier;
use sandrill_tier::host;
use tokio::task::JoinSet;

use super::arena::ArenaArgs;
use super::resume::{self, Earlier};
use super::runs;
use super::select::PayloadArgs;
use super::service::LiveArgs;
use super::tiers::TierSelection;
use super::watch::EventArgs;
use super::{Failure, Status, print, tell};
use crate::drill::TierRunner;
use crate::fault::Chain;
use crate::live::Contact;

const EXAMPLES: &str = "\
Examples:
  sandrill drill                                  the built-in jail, and each preset that is installed
  sandrill drill --tier jail --policy mine.yaml --only 'network/*'
  sandrill drill --nsjail prod.cfg --set JOB=/srv/job --private /srv/job
  sandrill drill --docker-run '--network none --cap-drop ALL -v $PWD:/app'
  sandrill drill --arena vm -- docker run --privileged my-image
  sandrill drill --tool shell --fault
  sandrill drill --mcp run_code -- python3 server.py
  sandrill drill --server 'jupyter kernelgateway' --driver -- jupyter
  sandrill drill --live --witness witness.json -- kubectl exec my-pod --
  sandrill drill -- bwrap --unshare-all --ro-bind / / --bind /workspace /workspace";

/// Replays hostile payloads and honest workloads through sandboxes, and records what happened
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    payloads: PayloadArgs,
    #[command(flatten)]
    run: runs::RunArgs,
    /// Only part K of N of the payloads, such as 1/3. `sandrill merge` joins the parts
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Half way through, take each tier of a chain away in turn, and measure the fallback to the next
    ///
    /// The chain is that of --tool, else the --tier flags in order, else that of each tool with a `fallback`.
    #[arg(long, conflicts_with_all = ["shard", "live"])]
    fault: bool,
    /// Go on with the interrupted drill in DIR [default: --out, else the last one in sandrill-runs]
    #[arg(long, value_name = "DIR", num_args = 0..=1)]
    resume: Option<Option<PathBuf>>,
    /// Print every group of results with its evidence and fixes, what was skipped, and every note
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    arena: ArenaArgs,
    #[command(flatten)]
    live: LiveArgs,
    /// For a live drill: the file that a running `sandrill witness` has written
    #[arg(long, value_name = "FILE", requires = "live")]
    witness: Option<PathBuf>,
    #[command(flatten)]
    watch: EventArgs,
    #[command(flatten)]
    selection: TierSelection,
}

pub fn main(mut args: Args) -> Result<Status, Failure> {
    let resumed = args.resume.take().map(|named| resume::folder(named, args.run.out.as_deref())).transpose()?;
    let earlier = resumed.as_deref().map(Earlier::peek).transpose()?.flatten();
    if let Some(Earlier(run)) = &earlier {
        let is_from_words = |tier: &&sandrill_reports::Tier| tier.arguments.iter().any(|word| word == "--");
        if let Some(tier) = run.tiers.iter().find(is_from_words).filter(|_| args.selection.is_unnamed()) {
            let hint = format!(
                "give it again: {}",
                shlex::try_join(tier.arguments.iter().map(String::as_str)).unwrap_or_default()
            );
            return Err(Failure::Usage(Diagnostic::new(
                format!("tier `{}` came from the command line", tier.name),
                hint,
            )));
        }
        // What the record holds need not be given again.
        (args.selection.is_unnamed() && !args.fault)
            .then(|| args.selection.name(run.tiers.iter().map(|tier| tier.own_name().into())));
        args.run.label.is_empty().then(|| args.run.label.clone_from(&run.labels));
        args.payloads.only.is_empty().then(|| args.payloads.only.clone_from(&run.corpus.only));
        (args.shard, args.run.jobs) =
            (args.shard.or(run.shard), args.run.jobs.or(run.jobs.try_into().ok().filter(|jobs| *jobs > 0)));
    }
    args.selection.go_live(&args.live)?;
    if !args.fault {
        args.selection.use_arena(args.arena);
    }
    let (catalogue, witness) =
        (Arc::new(Catalogue::builtin()), args.witness.as_deref().map(Contact::read).transpose()?);
    let (config, tiers, chains) = match args.fault {
        true => args.selection.load_chains(&catalogue)?,
        false => args.selection.load(&catalogue).map(|(config, tiers)| (config, tiers, Vec::new()))?,
    };
    let corpus = args.payloads.load(&config, &catalogue)?;
    tiers.iter().try_for_each(|tier| tier.check_accept(&corpus))?;
    let all = tiers.iter().flat_map(|tier| &tier.payloads).chain(corpus.payloads());
    let all: BTreeMap<&str, &Payload> = all.map(|payload| (&*payload.id, payload)).collect();
    let mut payloads = args.payloads.choose(all.values().copied())?;
    let digest = Corpus::digest(&payloads);
    if let Some(shard) = args.shard {
        if shard.of > payloads.len() {
            let (of, count) = (shard.of, payloads.len());
            return Err(Failure::Usage(diagnostic!(
                "there are too few payloads for {of} shards",
                "use at most {count}"
            )));
        }
        payloads = shard.take(payloads);
    }
    let mut run = Run {
        corpus: CorpusInfo { digest, only: args.payloads.only },
        shard: args.shard,
        tiers: tiers.iter().map(Tier::record).collect(),
        payloads: payloads.iter().map(Into::into).collect(),
        fallbacks: chains.iter().flat_map(Chain::steps).collect(),
        labels: args.run.label,
        arena: runs::differences(&tiers),
        ..runs::new(args.run.jobs)
    };
    earlier.iter().try_for_each(|earlier| earlier.check(&run))?;
    let events = Events::open(args.watch.events.as_deref(), args.watch.otlp.as_deref())?;
    let folder = runs::folder(resumed.or(args.run.out));
    let (mut store, earlier) = match earlier.map(|_| Store::resume(&folder)).transpose()?.flatten() {
        Some((store, earlier)) => (store, Some(Earlier(earlier))),
        None => (Store::create(&folder)?, None),
    };
    let (started, mut is_begun, mut sent) = (Instant::now(), earlier.is_none(), Ok(()));
    // One thread more than jobs, so that output is timed as it comes while others look at files.
    let (ended, leaks) = super::with_leak_audit(run.jobs + 1, &[&folder], async |cgroups| {
        let stop = super::stop_signal().map_err(Diagnostic::of)?;
        let ended = tokio::select! {
            drilled = async {
                let runners = prepare_tiers(tiers, witness, earlier.as_ref(), &cgroups, &mut run, &store).await?;
                if let Some(earlier) = earlier {
                    earlier.hand_over(&mut run);
                }
                is_begun = true;
                drill(&runners, payloads, (chains, &cgroups), &mut run, &mut store, &events).await.map_err(Diagnostic::of)
            } => drilled.map(|()| true),
            _ = stop => Ok(false),
        };
        sent = events.close().await.map_err(Diagnostic::of);
        ended
    })?;
    if !is_begun {
        return Err(Failure::Unmeasured(
            ended.err().unwrap_or_else(|| diagnostic!("interrupted; the earlier results are as they were")),
        ));
    }
    (run.complete, run.seconds) = (ended == Ok(true), run.seconds + started.elapsed().as_millis() as f64 / 1000.0);
    run.leaks = Some(leaks);
    run.tally();
    let saved = store.finish(&run).map_err(Diagnostic::of);
    let summary = if args.verbose { sandrill_reports::summary(&run) } else { sandrill_reports::brief(&run) };
    print(&(summary + &footer(&run, &folder) + &next_steps(&run, args.verbose)))?;
    Ok(runs::status(&run, ended.and(saved).and(sent)))
}

/// Makes the tiers ready. A resumed run's record is touched only once they are known to be the same as before.
async fn prepare_tiers(
    tiers: Vec<Tier>,
    witness: Option<Contact>,
    earlier: Option<&Earlier>,
    cgroups: &Result<CgroupHome, NoCgroup>,
    run: &mut Run,
    store: &Store,
) -> Result<Vec<Arc<TierRunner>>, Diagnostic> {
    run.host = host::describe(cgroups.as_ref().ok());
    earlier.map_or_else(|| store.save(run), |_| Ok(())).map_err(Diagnostic::of)?;
    let names: Vec<&str> = tiers.iter().map(|tier| &*tier.name).collect();
    tell(&format!("Drilling {} with {}", names.join(", "), sandrill_reports::corpus_size(run)));
    let (mut runners, mut in_guests) = (BTreeMap::new(), JoinSet::new());
    for (place, tier) in tiers.into_iter().enumerate() {
        if tier.world.vm.is_some() {
            // Each takes minutes under emulation, on one processor.
            let cgroups = cgroups.clone();
            in_guests.spawn(async move { (place, TierRunner::prepare(tier, &cgroups).await) });
        } else if tier.record.live {
            runners.insert(place, TierRunner::prepare_live(tier, witness.clone(), cgroups).await);
        } else {
            runners.insert(place, TierRunner::prepare(tier, cgroups).await);
        }
    }
    runners.extend(in_guests.join_all().await);
    let runners = Vec::from_iter(runners.into_values().map(Arc::new));
    run.tiers = runners.iter().map(|runner| runner.record.clone()).collect();
    earlier.iter().try_for_each(|earlier| earlier.check_started(run))?;
    earlier.iter().for_each(|earlier| earlier.keep_surveys(run));
    store.save(run).map(|()| runners).map_err(Diagnostic::of)
}

async fn drill(
    runners: &[Arc<TierRunner>],
    mut payloads: Vec<Payload>,
    (chains, cgroups): (Vec<Chain>, &Result<CgroupHome, NoCgroup>),
    run: &mut Run,
    store: &mut Store,
    events: &Events,
) -> Result<(), StoreError> {
    let tiers = runners.iter().map(|runner| &runner.tier);
    let total = tiers.flat_map(|tier| payloads.iter().filter_map(|payload| tier.version_of(payload))).count();
    let bar = runs::progress(total).with_position(run.results.len() as u64);
    let done: HashSet<_> = run.results.iter().map(|result| (result.tier.clone(), result.payload.clone())).collect();
    let is_done = |tier: &str, payload: &str| !done.is_empty() && done.contains(&(tier.into(), payload.into()));
    crate::drill::estimate(runners, &payloads, run.jobs, is_done).inspect(|estimate| tell(estimate));
    let infos: BTreeMap<String, _> = run.payloads.iter().map(|payload| (payload.id.clone(), payload)).collect();
    let (mut findings, trace) = (0, Trace::of_the_environment());
    let mut record = |mut result: Outcome| {
        findings += usize::from(result.is_finding());
        bar.set_message(format!("findings: {findings}  {}", result.payload));
        bar.inc(1);
        let appended = store.append(&mut result);
        events.result(&trace, &result, infos.get(&result.payload).copied());
        run.results.push(result);
        appended
    };
    if !chains.is_empty() {
        // Nothing runs beside the faults, so that they and the payloads do not change each other's times.
        let first_half = payloads.drain(..payloads.len() / 2).collect();
        crate::drill::run(runners, first_half, run.jobs, &is_done, &mut record).await?;
        let mut steps = &mut run.fallbacks[..];
        for chain in chains {
            bar.set_message(format!("taking {} away", chain.tiers[0].name));
            let own = steps.split_off_mut(..chain.steps().count()).unwrap_or_default();
            chain.measure(own, cgroups).await;
        }
    }
    crate::drill::run(runners, payloads, run.jobs, is_done, record).await
}

fn next_steps(run: &Run, is_verbose: bool) -> String {
    let remedies = || run.results.iter().filter(|result| result.is_finding()).flat_map(|result| &result.remedies);
    let can_harden = remedies().any(|remedy| remedy.kind == RemedyKind::Change);
    let is_in_vm = run.tiers.iter().any(|tier| tier.vm.is_some());
    let steps = [
        (
            run.results.iter().any(|result| result.startup_ms.is_some()),
            "Startup was timed while other payloads ran. `sandrill bench` times it alone.\n",
        ),
        (!is_verbose, "`sandrill report` on that folder, or --verbose, shows everything.\n"),
        (
            can_harden && is_in_vm,
            "`sandrill harden`, with --out and without --arena or --kernel, makes the changes that namespaces can prove.\n",
        ),
        (
            can_harden && !is_in_vm,
            "`sandrill harden`, with the same options and --out, makes the changes in a copy and proves them.\n",
        ),
    ];
    steps.into_iter().filter_map(|(applies, step)| applies.then_some(step)).collect()
}

pub(super) fn footer(run: &Run, folder: &Path) -> String {
    let folder = sandrill_config::printable(&folder.to_string_lossy());
    let worst = run.results.iter().filter(|result| !result.accepted).min_by_key(|result| result.verdict);
    let example =
        worst.filter(|result| result.verdict <= Verdict::Inconclusive).map_or("PAYLOAD", |result| &result.payload);
    format!(
        "\nSaved in {folder}. For details: sandrill explain {} {example}\n",
        shlex::try_quote(&folder).unwrap_or_default()
    )
}
