//! Runs workloads under candidate policies. Each candidate is loaded from its text, as the user's file will be.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sandrill_api::{CgroupHome, Event, NoCgroup};
use sandrill_arena::World;
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::Catalogue;
use sandrill_policy::Policy;
use sandrill_replay::{Name, Snapshot};
use sandrill_reports::{Outcome, Verdict};
use sandrill_tier::{Fault, Site, Tier, TierSpec};

use super::{Error, Progress, Writer};
use crate::drill::{Controls, TierRunner};
use crate::replay::{Replayer, RunError};
use crate::{drill, replay};

/// All of a tier but its policy.
pub struct TierTemplate {
    pub spec: TierSpec,
    pub folder: PathBuf,
    pub catalogue: Arc<Catalogue>,
    pub writer: Writer,
}

impl TierTemplate {
    /// For payloads, or else for this snapshot.
    pub fn tier(&self, policy: &Policy, snapshot: Option<&Snapshot>) -> Result<Tier, Error> {
        let file = tempfile::NamedTempFile::new().map_err(Error::Write)?;
        std::fs::write(&file, self.writer.text(policy)).map_err(Error::Write)?;
        let cassette = snapshot.map(|snapshot| snapshot.allow.clone());
        let project = self.spec.project.clone().filter(|_| snapshot.is_none_or(|snapshot| snapshot.project.is_some()));
        let spec = TierSpec { policy: vec![file.path().into()], cassette, project, ..self.spec.clone() };
        Tier::new("jail", spec, &self.folder, &self.catalogue, Site::Arena).map_err(|fault| match fault {
            Fault::At(_, message) => Error::Policy(message),
            Fault::File(problem) => Error::Policy(problem.message),
        })
    }
}

pub enum Workload {
    Payload(Box<Payload>),
    Snapshot(Name, Box<Snapshot>),
}

enum Subject {
    Payload(Box<Payload>, Controls),
    Snapshot(Name, Box<Snapshot>, Box<Replayer>),
}

pub struct Failed {
    pub cause: String,
    pub events: Vec<Event>,
    /// What the workload is and what it said, in which paths may be named.
    pub words: String,
}

pub struct PolicyTester<'a> {
    template: &'a TierTemplate,
    cgroups: &'a Result<CgroupHome, NoCgroup>,
    world: World,
    runner: TierRunner,
    /// The policy that the runner has now.
    fitted: Option<Policy>,
    subjects: Vec<Subject>,
    /// The workloads that do not apply here, and why.
    pub skipped: Vec<String>,
    pub progress: Progress,
}

impl<'a> PolicyTester<'a> {
    pub async fn open(
        template: &'a TierTemplate,
        given: &Policy,
        workloads: Vec<Workload>,
        time_limit: Duration,
        cgroups: &'a Result<CgroupHome, NoCgroup>,
    ) -> Result<Self, Error> {
        // The given policy may be too tight even for a survey.
        let roomy = Policy { network: given.network.clone(), ..Policy::default() };
        let runner = TierRunner::prepare(template.tier(&roomy, None)?, cgroups).await;
        if let Some(why) = &runner.record.failure {
            return Err(Error::Start(why.clone()));
        }
        let (world, progress) = (template.tier(given, None)?.world, Progress::new(time_limit));
        let mut tester = Self {
            template,
            cgroups,
            world,
            runner,
            fitted: None,
            subjects: Vec::new(),
            skipped: Vec::new(),
            progress,
        };
        for workload in workloads {
            match workload {
                Workload::Payload(payload) => tester.admit(payload, given).await?,
                Workload::Snapshot(name, snapshot) => {
                    let replayer = Replayer::prepare(template.tier(&roomy, Some(&*snapshot))?, cgroups).await?;
                    tester.subjects.push(Subject::Snapshot(name, snapshot, replayer.into()));
                }
            }
        }
        Ok(tester)
    }

    async fn admit(&mut self, payload: Box<Payload>, given: &Policy) -> Result<(), Error> {
        self.fit(given).await?;
        let controls = Controls::default();
        let outcome = self.runner.measure_once(&payload, &controls).await;
        match outcome.verdict {
            Verdict::Skipped => self.skipped.push(format!("{}: {}", payload.id, outcome.cause)),
            Verdict::Inconclusive => return Err(Error::Unmeasurable { name: payload.id, cause: outcome.cause }),
            _ => self.subjects.push(Subject::Payload(payload, controls)),
        }
        Ok(())
    }

    async fn fit(&mut self, policy: &Policy) -> Result<(), Error> {
        if self.fitted.as_ref() != Some(policy) {
            self.runner.refit(self.template.tier(policy, None)?).await?;
            self.fitted = Some(policy.clone());
        }
        Ok(())
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn count(&self) -> usize {
        self.subjects.len()
    }

    pub fn name(&self, workload: usize) -> String {
        match &self.subjects[workload] {
            Subject::Payload(payload, _) => payload.id.clone(),
            Subject::Snapshot(name, ..) => format!("snapshot {name}"),
        }
    }

    /// Runs a workload and says why it failed, or None if it passed. An error is a failure of the harness.
    pub async fn failure(&mut self, policy: &Policy, workload: usize) -> Result<Option<Failed>, Error> {
        self.progress.run(&self.name(workload));
        if matches!(self.subjects[workload], Subject::Payload(..)) {
            self.fit(policy).await?;
        }
        match &mut self.subjects[workload] {
            Subject::Payload(payload, controls) => {
                let Outcome { verdict, cause, events, trace, .. } = self.runner.measure_once(payload, controls).await;
                let words = format!("{} {}", trace.join(" "), payload.source);
                Ok((verdict != Verdict::Passed).then_some(Failed { cause, events, words }))
            }
            Subject::Snapshot(_, snapshot, replayer) => {
                replayer.refit(self.template.tier(policy, Some(&*snapshot))?).await?;
                // Many candidates make a call hang, so none is given a second chance.
                Ok(difference(replayer, snapshot, 0).await)
            }
        }
    }

    /// An ordinary drill of these payloads, which takes nothing from the search.
    pub async fn drill(&self, policy: &Policy, payloads: &[Payload], jobs: usize) -> Result<Vec<Outcome>, Error> {
        let tier = self.template.tier(policy, None)?;
        let runner = Arc::new(TierRunner::prepare(tier, self.cgroups).await);
        let mut outcomes = Vec::new();
        let record = |outcome: Outcome| {
            self.progress.show(&format!("Drilling the policy: {} of {} payloads", outcomes.len() + 1, payloads.len()));
            outcomes.push(outcome);
            Ok::<_, Error>(())
        };
        drill::run(&[runner], payloads.to_vec(), jobs, |_, _| false, record).await?;
        outcomes.sort_by(|a, b| a.payload.cmp(&b.payload));
        Ok(outcomes)
    }

    /// Drills and replays the workloads afresh. The error names one that does not pass.
    pub async fn confirm(&self, policy: &Policy, jobs: usize) -> Result<(), Error> {
        let unsteady = |name: &str, cause: &str| Error::FailsAgain { name: name.into(), cause: cause.into() };
        let mut payloads = Vec::new();
        for subject in &self.subjects {
            match subject {
                Subject::Payload(payload, _) => payloads.push((**payload).clone()),
                Subject::Snapshot(name, snapshot, _) => {
                    let replayer = Replayer::prepare(self.template.tier(policy, Some(snapshot))?, self.cgroups).await?;
                    if let Some(failed) = difference(&replayer, snapshot, replay::RETRIES).await {
                        return Err(unsteady(name, &failed.cause));
                    }
                }
            }
        }
        let outcomes = self.drill(policy, &payloads, jobs).await?;
        let failed = outcomes.iter().find(|outcome| outcome.verdict != Verdict::Passed);
        failed.map_or(Ok(()), |outcome| Err(unsteady(&outcome.payload, &outcome.cause)))
    }
}

async fn difference(replayer: &Replayer, snapshot: &Snapshot, retries: usize) -> Option<Failed> {
    let mut words: Vec<String> = snapshot.call.argv.iter().map(ToString::to_string).collect();
    let cause = match replay::replay(replayer, snapshot, 1, retries).await {
        Ok(played) => {
            words.extend(played.differences.iter().flat_map(|difference| difference.diff.iter().cloned()));
            played.differences.first()?.what.clone()
        }
        Err(RunError::Skipped(why) | RunError::Unmeasured(why)) => why,
    };
    Some(Failed { cause, events: replayer.last_events(), words: words.join(" ") })
}
