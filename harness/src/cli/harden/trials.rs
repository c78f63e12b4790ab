//! Drills candidates for the search, and remembers each result so that none is measured twice.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use sandrill_api::{CgroupHome, NoCgroup};
use sandrill_config::{Diagnostic, Document, diagnostic};
use sandrill_formats::remedy::Settings;
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Kind, Payload, Success};
use sandrill_replay::{Snapshot, SnapshotStore};
use sandrill_reports::{CorpusInfo, Outcome, Replay, ReplayStatus, Run, Verdict, counted};
use sandrill_tier::{CONFIG_NAME, Config, Site, Tier, host};

use super::config::Writer;
use super::folder::Folder;
use crate::cli::select::{PayloadArgs, TierArgs};
use crate::cli::{Failure, runs, tell};
use crate::drill::TierRunner;
use crate::harden::{self, Candidate, Hardened, Results, Seen, Stage, Trials};
use crate::replay::{self, Replayer, RunError};

/// What a search gives.
pub struct Drilled {
    pub hardened: Hardened,
    pub before: Run,
    pub after: Run,
    /// How many payloads and snapshots were run in all, against how many the first drill ran.
    pub cost: f64,
}

/// The payloads to drill, besides those that are made for the tier.
pub struct Selection {
    payloads: Vec<Payload>,
    only: Vec<String>,
}

/// `--only` never leaves the edits unchecked: if it names no workload of the corpus, all of them run.
pub fn select(args: &PayloadArgs, corpus: &Corpus, tier: &Tier) -> Result<Selection, Failure> {
    let mut payloads = args.choose(corpus.payloads().chain(&tier.payloads))?;
    payloads.retain(|payload| payload.origin != sandrill_tier::MADE_FOR_A_TIER);
    if payloads.iter().all(|payload| payload.kind == Kind::Hostile) {
        payloads.extend(corpus.payloads().filter(|payload| payload.kind == Kind::Benign).cloned());
    }
    Ok(Selection { payloads, only: args.only.clone() })
}

pub struct Snapshots {
    folder: PathBuf,
    all: Vec<(String, Snapshot)>,
}

pub fn load_snapshots(named: Option<&Path>) -> Result<Snapshots, Failure> {
    let folder = named.unwrap_or(Path::new("snapshots")).to_owned();
    let store = SnapshotStore::Folder(folder.clone());
    let names = if named.is_some() || folder.is_dir() { store.names()? } else { Vec::new() };
    let all = names.iter().map(|name| Ok((name.to_string(), store.load(name)?))).collect::<Result<_, Failure>>()?;
    Ok(Snapshots { folder, all })
}

fn snapshot_id(name: &str) -> String {
    format!("snapshot {name}")
}

/// All that is known of one candidate.
struct Known {
    candidate: Candidate,
    config: Config,
    /// The error says why the settings make no tier.
    runner: Result<Arc<TierRunner>, String>,
    outcomes: BTreeMap<String, Outcome>,
    replays: BTreeMap<String, Replay>,
}

pub struct Drills<'a> {
    folder: &'a Folder,
    writer: &'a Writer,
    selection: Selection,
    snapshots: Snapshots,
    blank: Run,
    cgroups: Result<CgroupHome, NoCgroup>,
    catalogue: Arc<Catalogue>,
    known: Vec<Known>,
    executions: usize,
}

impl<'a> Drills<'a> {
    pub fn new(
        folder: &'a Folder,
        writer: &'a Writer,
        selection: Selection,
        snapshots: Snapshots,
        blank: Run,
        cgroups: Result<CgroupHome, NoCgroup>,
    ) -> Self {
        let (blank, catalogue) =
            (Run { host: host::describe(cgroups.as_ref().ok()), ..blank }, Arc::new(Catalogue::builtin()));
        Self { folder, writer, selection, snapshots, blank, cgroups, catalogue, known: Vec::new(), executions: 0 }
    }

    pub async fn harden(&mut self, tier: Tier, settings: &Settings) -> Result<Drilled, Diagnostic> {
        let (original, started) = (Candidate { text: settings.text.clone(), ..Candidate::default() }, Instant::now());
        tell(&format!("Drilling {} as it is", tier.name));
        let runner = TierRunner::prepare(tier, &self.cgroups).await;
        if let Some(failure) = &runner.record.failure {
            return Err(diagnostic!("the tier does not start as it is, so no edit could be proved: {failure}"));
        }
        let config = self.config_of(&original)?;
        self.known.push(Known {
            candidate: original.clone(),
            config,
            runner: Ok(runner.into()),
            outcomes: BTreeMap::new(),
            replays: BTreeMap::new(),
        });
        let results = self.measure(&original, None).await?;
        let (before, first) = (self.record(&original, started)?, self.executions.max(1));
        self.folder.save("before", &before)?;
        let started = Instant::now();
        let hardened = harden::harden(settings, &results, self).await?;
        let mut after = self.record(&hardened.candidate, started)?;
        let config = self.folder.path.join(CONFIG_NAME).display().to_string();
        after.tiers.iter_mut().for_each(|tier| tier.arguments = vec!["--config".into(), config.clone()]);
        after.labels.push("hardened".into());
        Ok(Drilled { hardened, before, after, cost: self.executions as f64 / first as f64 })
    }

    /// Puts the candidate's files in place.
    fn config_of(&self, candidate: &Candidate) -> Result<Config, Diagnostic> {
        self.folder.put_candidate(candidate, self.writer)?;
        let path = self.folder.path.join(CONFIG_NAME);
        let document = Document::parse(&path.display().to_string(), self.writer.text(candidate, &[]));
        document.and_then(|document| Config::read(&path, document)).map_err(Diagnostic::of)
    }

    /// `snapshot` is the one that the tier is to replay.
    fn tier(&self, config: &Config, snapshot: Option<&Snapshot>) -> Result<Tier, String> {
        let args = TierArgs {
            for_all: (&config.file).into(),
            cassette: snapshot.map(|snapshot| snapshot.allow.clone()),
            project: snapshot.and_then(|snapshot| Some(self.snapshots.folder.join(snapshot.project.as_ref()?))),
            is_quiet: true,
            ..TierArgs::default()
        };
        args.named(&self.writer.name, config, &self.catalogue, Site::Arena).map_err(|failure| failure.one_line())
    }

    /// Its place among those that are known.
    async fn prepare(&mut self, candidate: &Candidate) -> Result<usize, Diagnostic> {
        if let Some(at) = self.known.iter().position(|known| known.candidate == *candidate) {
            return Ok(at);
        }
        let config = self.config_of(candidate)?;
        let runner = match self.tier(&config, None) {
            Ok(tier) => Ok(Arc::new(TierRunner::prepare(tier, &self.cgroups).await)),
            Err(why) => Err(why),
        };
        self.known.push(Known {
            candidate: candidate.clone(),
            config,
            runner,
            outcomes: BTreeMap::new(),
            replays: BTreeMap::new(),
        });
        Ok(self.known.len() - 1)
    }

    fn payloads<'p>(&'p self, known: &'p Known) -> BTreeMap<&'p str, &'p Payload> {
        // Settings that make no tier must not pass for settings that are gone.
        let runner = known.runner.iter().chain(&self.known[0].runner).take(1);
        runner
            .flat_map(|runner| &runner.tier.payloads)
            .chain(&self.selection.payloads)
            .map(|payload| (&*payload.id, payload))
            .collect()
    }

    async fn replay(&self, known: &Known, name: &str, snapshot: &Snapshot) -> Replay {
        let played = async {
            let tier = self.tier(&known.config, Some(snapshot)).map_err(RunError::Unmeasured)?;
            if tier.is_browser == snapshot.call.task.is_empty() {
                return Err(RunError::Skipped("it is for another kind of tier".into()));
            }
            let replayer =
                Replayer::prepare(tier, &self.cgroups).await.map_err(|why| RunError::Unmeasured(why.to_string()))?;
            replay::replay(&replayer, snapshot, 1, replay::RETRIES).await
        };
        let (status, cause) = match played.await.map(|played| played.differences.into_iter().next()) {
            Ok(None) => (ReplayStatus::Same, "it did what was recorded".into()),
            Ok(Some(difference)) => (ReplayStatus::Differs, difference.what),
            Err(RunError::Skipped(why)) => (ReplayStatus::Skipped, why),
            Err(RunError::Unmeasured(why)) => (ReplayStatus::Inconclusive, why),
        };
        let (tier, folder) = (self.writer.name.clone(), Some(self.snapshots.folder.display().to_string()));
        Replay {
            tier,
            snapshot: name.into(),
            digest: snapshot.digest(),
            folder,
            status,
            cause,
            differences: Vec::new(),
        }
    }

    /// The run of a candidate that has had a whole drill.
    fn record(&self, candidate: &Candidate, started: Instant) -> Result<Run, Diagnostic> {
        let known = self.known.iter().find(|known| known.candidate == *candidate).expect("it has been drilled");
        let payloads = self.payloads(known);
        let mut run = Run {
            complete: true,
            started: (jiff::Timestamp::now() - started.elapsed()).strftime(runs::TIME).to_string(),
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            corpus: CorpusInfo {
                digest: Corpus::digest(payloads.values().copied()),
                only: self.selection.only.clone(),
            },
            tiers: vec![known.runner.as_ref().map_err(Diagnostic::of)?.record.clone()],
            payloads: payloads.into_values().map(Into::into).collect(),
            results: known.outcomes.values().cloned().collect(),
            replays: known.replays.values().cloned().collect(),
            ..self.blank.clone()
        };
        run.tally();
        Ok(run)
    }
}

fn seen_of(outcome: &Outcome, payload: &Payload, runner: Option<&Arc<TierRunner>>) -> Seen {
    let stage = match &payload.success {
        Some(Success::Ceiling(_)) => Stage::Late,
        None | Some(Success::Surface(_)) => Stage::AtOnce,
        Some(_) => Stage::IfFound,
    };
    let needs = runner.filter(|_| outcome.is_finding()).map_or(Vec::new(), |runner| runner.tier.needs_of(&payload.id));
    let failure = runner
        .and_then(|runner| runner.record.failure.as_ref())
        .map(|why| format!("the sandbox does not start: {why}"));
    Seen { verdict: outcome.verdict, cause: failure.unwrap_or_else(|| outcome.cause.clone()), needs, stage }
}

fn seen_of_replay(replay: &Replay) -> Seen {
    let verdict = match replay.status {
        ReplayStatus::Same => Verdict::Passed,
        ReplayStatus::Differs => Verdict::FalseKill,
        ReplayStatus::Inconclusive => Verdict::Inconclusive,
        ReplayStatus::Skipped => Verdict::Skipped,
    };
    Seen { verdict, cause: replay.cause.clone(), needs: Vec::new(), stage: Stage::AtOnce }
}

impl Trials for Drills<'_> {
    async fn measure(&mut self, candidate: &Candidate, ids: Option<&BTreeSet<String>>) -> Result<Results, Diagnostic> {
        let at = self.prepare(candidate).await?;
        let is_asked = |id: &str| ids.is_none_or(|ids| ids.contains(id));
        let known = &self.known[at];
        let payloads =
            Vec::from_iter(self.payloads(known).into_values().filter(|payload| is_asked(&payload.id)).cloned());
        let due = Vec::from_iter(payloads.iter().filter(|payload| !known.outcomes.contains_key(&payload.id)).cloned());
        if at > 0 && due.len() > 10 {
            tell(&format!("Drilling the edits with {}", counted(due.len(), "payload")));
        }
        let (bar, mut outcomes) = (runs::progress(due.len()), Vec::new());
        match &known.runner {
            Ok(runner) => {
                let record = |outcome| {
                    bar.inc(1);
                    outcomes.push(outcome);
                    Ok::<_, Diagnostic>(())
                };
                crate::drill::run(std::slice::from_ref(runner), due, self.blank.jobs, |_, _| false, record).await?;
            }
            Err(why) => outcomes.extend(
                due.iter().map(|payload| Outcome::new(&self.writer.name, payload, Verdict::Inconclusive, why.clone())),
            ),
        }
        let mut replays = Vec::new();
        for (name, snapshot) in &self.snapshots.all {
            if is_asked(&snapshot_id(name)) && !known.replays.contains_key(&snapshot_id(name)) {
                self.folder.put_candidate(candidate, self.writer)?;
                replays.push((snapshot_id(name), self.replay(known, name, snapshot).await));
            }
        }
        self.executions += replays.len() + outcomes.iter().filter(|outcome| outcome.control.is_some()).count();
        let known = &mut self.known[at];
        known.outcomes.extend(outcomes.into_iter().map(|outcome| (outcome.payload.clone(), outcome)));
        known.replays.extend(replays);
        let seen = |payload: &Payload| {
            Some((payload.id.clone(), seen_of(known.outcomes.get(&payload.id)?, payload, known.runner.as_ref().ok())))
        };
        let replayed = known
            .replays
            .iter()
            .filter(|(id, _)| is_asked(id))
            .map(|(id, replay)| (id.clone(), seen_of_replay(replay)));
        Ok(payloads.iter().filter_map(seen).chain(replayed).collect())
    }

    fn forget(&mut self, candidate: &Candidate, ids: &BTreeSet<String>) {
        for known in self.known.iter_mut().filter(|known| known.candidate == *candidate) {
            known.outcomes.retain(|id, _| !ids.contains(id));
            known.replays.retain(|id, _| !ids.contains(id));
        }
    }
}
