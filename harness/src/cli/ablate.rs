//! `sandrill ablate`

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use sandrill_api::{CgroupHome, NoCgroup};
use sandrill_backends::jail::ablation::{Ablatable, Design};
use sandrill_config::{Diagnostic, diagnostic, unknown};
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Kind, Payload};
use sandrill_reports::ablation::Ablation;
use sandrill_reports::{CorpusInfo, Outcome, Run, Store};
use sandrill_tier::Tier;
use sandrill_tier::host;
use wildmatch::WildMatch;

use super::select::PayloadArgs;
use super::tiers::TierSelection;
use super::{Failure, Status, print, runs, tell};
use crate::ablate::{Ablator, PayloadResult, take_apart};
use crate::drill::TierRunner;

const EXAMPLES: &str = "\
Examples:
  sandrill ablate                                 every protection of the built-in jail
  sandrill ablate --policy mine.yaml --protection 'syscalls:*' --only kernel
  sandrill ablate --nsjail prod.cfg --out ablation && sandrill report ablation --format html --out ablation.html";

/// Switches a jail's protections off, and says which payloads notice each
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("tier", |tier| tier.help("`jail`, `seccomp`, or a tier of yours that is based on one [default: jail]")),
    mut_arg("command", |command| command.hide(true)),
    mut_arg("cdp", |cdp| cdp.hide(true))
)]
pub struct Args {
    /// Only protections whose name matches, such as 'mount:ro:*', or a whole kind, such as namespace
    #[arg(long, value_name = "GLOB")]
    protection: Vec<String>,
    #[command(flatten)]
    payloads: PayloadArgs,
    #[command(flatten)]
    run: runs::RunArgs,
    #[command(flatten)]
    selection: TierSelection,
}

pub fn main(mut args: Args) -> Result<Status, Failure> {
    if args.selection.is_unnamed() {
        args.selection.name(["jail".into()].into_iter());
    }
    let catalogue = Arc::new(Catalogue::builtin());
    let (config, tiers) = args.selection.load(&catalogue)?;
    let (tier, design) = the_jail(tiers)?;
    let corpus = args.payloads.load(&config, &catalogue)?;
    tier.check_accept(&corpus)?;
    let all = tier.payloads.iter().chain(corpus.payloads());
    let all: BTreeMap<&str, &Payload> = all.map(|payload| (&*payload.id, payload)).collect();
    let mut payloads = args.payloads.choose(all.values().copied())?;
    payloads.retain(|payload| payload.kind == Kind::Hostile && !payload.is_page());
    if payloads.is_empty() {
        return Err(Failure::Usage(diagnostic!(
            "only workloads and pages are chosen",
            "choose a hostile process with --only"
        )));
    }
    let mut ablation = Ablation { tier: tier.name.clone(), only: args.protection.clone(), ..Ablation::default() };
    let mut run = Run {
        corpus: CorpusInfo { digest: Corpus::digest(&payloads), only: args.payloads.only },
        tiers: vec![tier.record()],
        payloads: payloads.iter().map(Into::into).collect(),
        labels: args.run.label.clone(),
        ..runs::new(args.run.jobs)
    };
    // Before the folder is touched, since a pattern may be misspelt.
    let jail = super::with_runtime(1, async |cgroups| take_apart(&design, &tier.world, &cgroups).await)?;
    let jail = jail.map_err(|why| Failure::Unmeasured(Diagnostic::of(why)))?;
    let chosen = choose(&jail, &args.protection)?;
    let folder = runs::folder(args.run.out);
    let (mut store, started) = (Store::create(&folder)?, Instant::now());
    let (ended, leaks) = super::with_leak_audit(run.jobs + 1, &[&folder], async |cgroups| {
        let stop = super::stop_signal().map_err(Diagnostic::of)?;
        tokio::select! {
            done = ablate((tier, jail, chosen), payloads, &cgroups, &mut run, &mut store) => done.map(|(ablator, notices)| {
                ablator.conclude(notices, &mut ablation);
                true
            }),
            _ = stop => Ok(false),
        }
    })?;
    (run.complete, run.seconds) = (ended == Ok(true), started.elapsed().as_millis() as f64 / 1000.0);
    (run.leaks, run.ablation) = (Some(leaks), run.complete.then_some(ablation));
    run.tally();
    let saved = store.finish(&run).map_err(Diagnostic::of);
    print(&(sandrill_reports::summary(&run) + &super::drill::footer(&run, &folder)))?;
    Ok(runs::status(&run, ended.and(saved)))
}

fn the_jail(tiers: Vec<Tier>) -> Result<(Tier, Design), Failure> {
    let refuse = |_| Failure::Usage(diagnostic!("`ablate` takes one tier", "run it once for each"));
    let [mut tier] = <[Tier; 1]>::try_from(tiers).map_err(refuse)?;
    tier.backend.as_ref().map_err(|why| Failure::Unmeasured(Diagnostic::of(why)))?;
    let design = tier.design.take().ok_or_else(|| {
        Failure::Usage(Diagnostic::new(
            format!("the protections of tier `{}` cannot be switched off", tier.name),
            "use `jail` or `seccomp` with a policy and no --seccomp, or give an nsjail file to `jail`",
        ))
    })?;
    Ok((tier, design))
}

/// A pattern that matches nothing is refused, or a misspelt one would pass as a clean result.
fn choose(jail: &Ablatable, patterns: &[String]) -> Result<BTreeSet<usize>, Failure> {
    let names: Vec<String> = jail.protections().iter().map(ToString::to_string).collect();
    let mut chosen = BTreeSet::from_iter((0..names.len()).filter(|_| patterns.is_empty()));
    for pattern in patterns {
        let glob = WildMatch::new_case_insensitive(pattern);
        let matches = |name: &str| glob.matches(name) || name.split(':').next().is_some_and(|kind| glob.matches(kind));
        if !names.iter().any(|name| matches(name)) {
            return Err(Failure::Usage(unknown("protection", pattern, names.iter().map(String::as_str))));
        }
        chosen.extend((0..names.len()).filter(|at| matches(&names[*at])));
    }
    Ok(chosen)
}

async fn ablate(
    (tier, jail, chosen): (Tier, Ablatable, BTreeSet<usize>),
    payloads: Vec<Payload>,
    cgroups: &Result<CgroupHome, NoCgroup>,
    run: &mut Run,
    store: &mut Store,
) -> Result<(Arc<Ablator>, Vec<PayloadResult>), Diagnostic> {
    run.host = host::describe(cgroups.as_ref().ok());
    tell(&format!("Ablating {} with {} payloads", tier.name, payloads.len()));
    let ablator = Arc::new(Ablator::new(TierRunner::prepare(tier, cgroups).await, jail, chosen, run.jobs).await);
    run.tiers = vec![ablator.runner.record.clone()];
    store.save(run).map_err(Diagnostic::of)?;
    let bar = runs::progress(payloads.len());
    let record = |mut result: Outcome| {
        bar.set_message(result.payload.clone());
        bar.inc(1);
        store.append(&mut result).map(|()| run.results.push(result))
    };
    let notices = ablator.run(payloads, record).await.map_err(Diagnostic::of)?;
    Ok((ablator, notices))
}
