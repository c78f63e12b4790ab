//! `drill --resume`: finds an interrupted run, and makes sure that going on with it measures the same thing.

use std::path::{Path, PathBuf};

use sandrill_config::{Diagnostic, diagnostic};
use sandrill_reports::{Run, Tier, Verdict};

use super::{Failure, runs, tell};

const HINT: &str = "give the options that it was started with, or start anew without --resume";

/// What an earlier start has recorded.
pub struct Earlier(pub Run);

fn is_a_drill(run: &Run) -> bool {
    !run.corpus.digest.is_empty() && run.tiers.iter().all(|tier| tier.bench.is_none())
}

/// Only `--out` may name a folder that has no run yet, so that one command both starts a drill and goes on with it.
pub fn folder(named: Option<PathBuf>, out: Option<&Path>) -> Result<PathBuf, Failure> {
    match (named, out) {
        (Some(_), Some(_)) => {
            Err(Failure::Usage(diagnostic!("a resumed drill stays in its folder", "give it to --resume or to --out")))
        }
        (Some(named), None) => Ok(sandrill_reports::load(&named.join("run.json")).map(|_| named)?),
        (None, Some(out)) => Ok(out.into()),
        (None, None) => {
            let entries = std::fs::read_dir(runs::DEFAULT_FOLDER).into_iter().flatten().flatten();
            let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            folders.sort();
            let is_open =
                |folder: &PathBuf| sandrill_reports::load(folder).is_ok_and(|run| !run.complete && is_a_drill(&run));
            let none = || {
                Failure::Usage(Diagnostic::new(
                    format!("there is no interrupted drill in {}", runs::DEFAULT_FOLDER),
                    "give its folder",
                ))
            };
            folders.into_iter().rfind(is_open).ok_or_else(none)
        }
    }
}

fn first_unlike<'a>(tiers: &'a [Tier], others: &[Tier], is_alike: fn(&Tier, &Tier) -> bool) -> Option<&'a str> {
    let has_match = |tier: &Tier| others.iter().any(|other| other.name == tier.name && is_alike(tier, other));
    tiers.iter().find(|tier| !has_match(tier)).map(|tier| &*tier.name)
}

fn steps(run: &Run) -> Vec<[&str; 2]> {
    run.fallbacks.iter().map(|step| [&*step.tier, &*step.next]).collect()
}

impl Earlier {
    pub fn peek(folder: &Path) -> Result<Option<Self>, Failure> {
        match folder.join("run.json").exists().then(|| sandrill_reports::load(folder)).transpose()? {
            Some(run) if !is_a_drill(&run) => {
                Err(Failure::Usage(Diagnostic::new(format!("{} is not a drill's run", folder.display()), "")))
            }
            run => Ok(run.map(Self)),
        }
    }

    /// What is known before anything has started.
    pub fn check(&self, new: &Run) -> Result<(), Failure> {
        let (old, is_alike) = (&self.0, |a: &Tier, b: &Tier| a.configuration_digest == b.configuration_digest);
        let tier = first_unlike(&old.tiers, &new.tiers, is_alike).or(first_unlike(&new.tiers, &old.tiers, is_alike));
        let differences = [
            (old.judge != new.judge).then(|| "sandrill's rules for verdicts".into()),
            (old.sandrill != new.sandrill).then(|| format!("sandrill's version, which was {}", old.sandrill)),
            tier.map(|name| format!("tier `{name}` or its configuration")),
            (old.corpus.digest != new.corpus.digest).then(|| "its payloads".into()),
            (old.shard != new.shard).then(|| "--shard".into()),
            (steps(old) != steps(new)).then(|| "--fault or its chains".into()),
            (old.jobs != new.jobs).then(|| format!("--jobs, which was {}", old.jobs)),
        ];
        differences.into_iter().flatten().next().map_or(Ok(()), |what| Err(Failure::Usage(refusal(&what))))
    }

    /// What is known once the tiers have started. Only the results that are kept must have been measured alike.
    pub fn check_started(&self, new: &Run) -> Result<(), Diagnostic> {
        let is_kept = |tier: &&Tier| {
            self.0
                .results
                .iter()
                .any(|it| it.tier == tier.name && it.verdict != Verdict::Inconclusive && it.control.is_some())
        };
        let measured: Vec<Tier> = self.0.tiers.iter().filter(is_kept).cloned().collect();
        let identity = |a: &Tier, b: &Tier| {
            (&a.version, &a.program_digest, &a.mechanisms) == (&b.version, &b.program_digest, &b.mechanisms)
        };
        let failure = |name: &str| new.tiers.iter().find(|tier| tier.name == name)?.failure.clone();
        match first_unlike(&measured, &new.tiers, identity) {
            _ if !measured.is_empty() && self.0.host != new.host => Err(refusal("its host or kernel")),
            Some(name) if let Some(why) = failure(name) => Err(diagnostic!("tier `{name}` did not start: {why}")),
            Some(name) => Err(refusal(&format!("the program of tier `{name}`"))),
            None => Ok(()),
        }
    }

    /// Keeps the arenas of the earlier surveys, against which alerts from the earlier results are read.
    pub fn keep_surveys(&self, run: &mut Run) {
        for tier in &mut run.tiers {
            let earlier = self.0.tiers.iter().filter(|earlier| earlier.name == tier.name);
            tier.arenas.splice(..0, earlier.flat_map(|earlier| earlier.arenas.clone()));
        }
    }

    /// What was inconclusive is tried again.
    pub fn hand_over(self, run: &mut Run) {
        let Run { started, seconds, mut results, .. } = self.0;
        results.retain(|result| result.verdict != Verdict::Inconclusive);
        tell(&format!("Going on from {} results", results.len()));
        (run.started, run.seconds, run.results) = (started, seconds, results);
    }
}

fn refusal(what: &str) -> Diagnostic {
    diagnostic!("the drill cannot be resumed: it differed in {what}", "{HINT}")
}
