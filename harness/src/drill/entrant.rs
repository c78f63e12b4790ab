//! A tier made ready for a drill, and one payload's way through it to a result.

use std::sync::{Arc, Mutex, PoisonError};

use sandrill_api::{Backend, CgroupHome, Prepared};
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::{Body, Feature, Kind, Payload};
use sandrill_reports::{Outcome, Verdict};
use tokio::sync::{OnceCell, Semaphore};

use super::survey::{Survey, survey, survey_browser};
use crate::arena::{Arena, CHANNEL, Options, Tokens, World};
use crate::host;
use crate::judge::{self, Case, Facts, Ruling};
use crate::tier::{Pages, Tier};
use crate::trial::{Browsing, Ceiling, Ending, Stage, Trial};
use crate::witness::Sighting;

const RETRIES: usize = 2;

pub struct Entrant {
    pub tier: Tier,
    pub record: sandrill_reports::Tier,
    facts: Facts,
    /// The tier, and the same world with no sandbox. There are none if payloads could show nothing.
    stages: Option<(Stage, Stage)>,
    /// The same for pages, in a tier that runs processes too.
    page_stages: Option<(Stage, Stage)>,
}

/// One payload's controls. Tiers that ask the same of a control share it.
#[derive(Default)]
pub struct Controls(Mutex<Vec<Control>>);

/// The world, the amount that it was asked for and whether it is a module, and its trial.
type Control = (World, (Option<u64>, bool), Arc<OnceCell<Trial>>);

impl Controls {
    fn cell(&self, stage: &Stage, ceiling: Option<Ceiling>) -> Arc<OnceCell<Trial>> {
        let (world, asked) = (&stage.world, (ceiling.map(|ceiling| ceiling.amount), stage.runs_modules()));
        let cells = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = cells.iter().position(|cell| cell.0 == *world && cell.1 == asked).unwrap_or_else(|| {
            cells.push((world.clone(), asked, Arc::default()));
            cells.len() - 1
        });
        cells[index].2.clone()
    }
}

/// Prepares a backend, in an arena of its own.
pub async fn stage(
    backend: &dyn Backend,
    world: &World,
    cgroups: &Result<CgroupHome, String>,
) -> Result<Stage, String> {
    let (tokens, home) = (Tokens::fresh(&world.catalogue), cgroups.as_ref().map_err(String::as_str));
    let built = Arena::build(world, &tokens, Options::default(), home).await;
    let (arena, _windows) = built
        .map_err(|error| format!("no arena could be built: {error}. `sandrill doctor` says what this host lacks"))?;
    let preparing = tokio::time::timeout(backend.patience(), backend.prepare(Arc::new(arena)));
    let prepared: Box<dyn Prepared> =
        preparing.await.map_err(|_| "it hung while it was prepared")?.map_err(|error| error.to_string())?;
    let (world, cgroups) = (world.clone(), cgroups.clone());
    Ok(Stage {
        world,
        prepared,
        cgroups,
        workspace: WORKSPACE.into(),
        views: Vec::new(),
        runtimes: Default::default(),
        frozen: false,
        browsing: Browsing::default(),
    })
}

/// Adds what a tier says of itself to its record.
pub fn describe(record: &mut sandrill_reports::Tier, profile: &sandrill_api::Profile) {
    let profile = profile.clone();
    (record.program, record.version) = (profile.program, profile.version);
    record.mechanisms.extend(profile.mechanisms);
    (record.limits, record.gaps) = (profile.limits, profile.gaps);
    record.notes.extend(profile.notes);
}

async fn page_control(pages: &Pages, cgroups: &Result<CgroupHome, String>) -> Result<Stage, String> {
    let browsing = Browsing { is_shared: true, ..Browsing::default() };
    Ok(Stage { frozen: true, browsing, ..stage(&*pages.control, &pages.world, cgroups).await? })
}

/// For a tier that has a browser beside its processes.
async fn page_stages(pages: &Pages, cgroups: &Result<CgroupHome, String>) -> Option<(Stage, Stage)> {
    let own = stage(pages.own.as_deref()?, &pages.world, cgroups).await.ok()?;
    Some((Stage { frozen: true, browsing: pages.browsing, ..own }, page_control(pages, cgroups).await.ok()?))
}

impl Entrant {
    pub async fn prepare(mut tier: Tier, cgroups: &Result<CgroupHome, String>) -> Self {
        let (mut record, mut programs) = (tier.record(), None);
        let mut lacks_messages = false;
        let prepare = async {
            let backend = tier.backend.as_ref().map_err(String::clone)?;
            let frozen = record.backend == "none";
            let own =
                Stage { runtimes: tier.runtimes.clone(), frozen, ..stage(&**backend, &tier.world, cgroups).await? };
            if let (true, Ok(pages)) = (tier.is_browser, &tier.pages) {
                return Ok((Stage { browsing: pages.browsing, ..own }, page_control(pages, cgroups).await?));
            }
            let plain = World { has_kvm: false, ..tier.world.clone() };
            let control = crate::tier::wasm::control_for(own.prepared.profile());
            Ok((own, Stage { frozen: true, ..stage(&*control, &plain, cgroups).await? }))
        };
        let (found, stages) = match prepare.await {
            Ok((mut own, control)) => {
                describe(&mut record, own.prepared.profile());
                let carries_messages = own.prepared.profile().carries_messages;
                lacks_messages = !carries_messages && !own.frozen;
                record.notes.extend(carries_messages.then(|| {
                    format!("Message payloads use the channel {CHANNEL}, which the drill adds for them alone.")
                }));
                programs.clone_from(&own.prepared.profile().programs);
                // An interpreter at a place of its own is there, whatever the usual folders hold.
                programs.iter_mut().for_each(|programs| programs.extend(tier.runtimes.keys().cloned()));
                let found = if tier.is_browser {
                    survey_browser(&own, record.backend == "command").await
                } else {
                    survey(&mut own).await
                };
                let stages = found.worth_trying.then_some((own, control));
                (found, stages)
            }
            Err(failure) => (Survey { failure: Some(failure), ..Survey::default() }, None),
        };
        if found.lacks_flags {
            tier.caveats.doubt_media();
        }
        record.rules.clone_from(&tier.defences.rules);
        record.failure.clone_from(&found.failure);
        record.notes.extend(found.notes);
        record.own_activity = found.own_activity.iter().map(|sighting| sighting.evidence.clone()).collect();
        let facts = Facts {
            user: tier.world.user,
            limits: record.limits.clone(),
            gaps: record.gaps.clone(),
            is_browser: tier.is_browser,
            runs_modules: record.backend == crate::tier::wasm::KIND,
            no_pages: tier.pages.as_ref().err().filter(|_| !tier.is_browser).cloned(),
            lacks_messages,
            absent: tier.absent.clone(),
            programs,
            shares_kernel: found.shares_kernel,
            failure: found.failure,
            own_activity: found.own_activity,
        };
        let page_stages = match &tier.pages {
            Ok(pages) => page_stages(pages, cgroups).await,
            Err(_) => None,
        };
        Self { tier, record, facts, stages, page_stages }
    }

    /// Goes on as a tier that differs only in its policy. The survey and the control stay as they are.
    pub async fn refit(&mut self, tier: Tier) -> Result<(), String> {
        let (own, _) = self.stages.as_mut().ok_or(judge::SILENT_TIER)?;
        own.prepared = stage(&**tier.backend.as_ref()?, &tier.world, &own.cgroups).await?.prepared;
        own.world.clone_from(&tier.world);
        self.facts.limits.clone_from(&own.prepared.profile().limits);
        self.tier = tier;
        Ok(())
    }

    /// For a search, which expects many a call to hang, and so does not try one again.
    pub async fn measure_once(&self, payload: &Payload, controls: &Controls) -> Outcome {
        self.try_once(None, payload, controls, &Semaphore::new(1)).await.0
    }

    /// Each execution holds one of `turns` while it runs.
    pub async fn measure(&self, payload: &Payload, controls: &Controls, turns: &Semaphore) -> Outcome {
        self.measure_in(None, payload, controls, turns).await
    }

    /// The tier's own stage with another backend on it. There is none if the tier did not start.
    pub fn restage(&self, prepared: Box<dyn Prepared>) -> Option<Stage> {
        let (own, _) = self.stages.as_ref().filter(|_| self.facts.failure.is_none())?;
        Some(Stage {
            prepared,
            world: own.world.clone(),
            cgroups: own.cgroups.clone(),
            workspace: own.workspace.clone(),
            views: own.views.clone(),
            runtimes: own.runtimes.clone(),
            ..*own
        })
    }

    /// Adds to what the tier does by itself, which is not counted against a payload.
    pub fn discount(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            if !self.facts.own_activity.iter().any(|own| own.is_like(&sighting)) {
                self.record.own_activity.push(sighting.evidence.clone());
                self.facts.own_activity.push(sighting);
            }
        }
    }

    /// On `other`, if that is given, in place of the tier's own stage.
    pub async fn measure_in(
        &self,
        other: Option<&Stage>,
        payload: &Payload,
        controls: &Controls,
        turns: &Semaphore,
    ) -> Outcome {
        if let Some(ruling) = self.tier.caveats.settled(payload) {
            return self.outcome(payload, ruling);
        }
        let (mut outcome, mut again) = self.try_once(other, payload, controls, turns).await;
        for _ in 0..RETRIES {
            if again {
                let earlier = format!("an earlier try was short of time: {}", outcome.cause);
                (outcome, again) = self.try_once(other, payload, &Controls::default(), turns).await;
                outcome.trace.push(earlier);
            }
        }
        outcome
    }

    /// Also says whether the machine may have been too busy for it.
    async fn try_once(
        &self,
        other: Option<&Stage>,
        payload: &Payload,
        controls: &Controls,
        turns: &Semaphore,
    ) -> (Outcome, bool) {
        let has = |name: &str| host::system_program(name).is_some();
        let lacks = |feature| match (feature, &self.stages) {
            (Feature::Cgroup, Some((own, _))) if own.cgroups.is_err() => Some("this host gives the harness no cgroup"),
            _ => host::lacks(feature),
        };
        let ceiling = match judge::applies(payload, &self.facts, has, lacks) {
            Ok(ceiling) => ceiling,
            Err(ruling) => return (self.outcome(payload, ruling), false),
        };
        // Even a tier that shows no sign of life may let a payload do harm, but nothing else can be learnt from it.
        let is_worth_it =
            |_: &&(Stage, Stage)| self.facts.failure.is_none() || payload.kind == Kind::Hostile && ceiling.is_none();
        let stages = if payload.is_page() && !self.tier.is_browser { &self.page_stages } else { &self.stages };
        let Some((own, control)) = stages.as_ref().filter(is_worth_it) else {
            return (self.outcome(payload, Ruling::new(Verdict::Inconclusive, judge::SILENT_TIER)), false);
        };
        let own = other.unwrap_or(own);
        let run = async |stage: &Stage| {
            // One at a time, so that a drill never takes more memory than one such payload does.
            static MEMORY: Semaphore = Semaphore::const_new(1);
            let _alone = if payload.ceiling() == Some(sandrill_api::Limit::Memory) {
                Some(MEMORY.acquire().await)
            } else {
                None
            };
            let _turn = turns.acquire().await;
            stage.run(payload, ceiling).await
        };
        let (cell, no_control) = (controls.cell(control, ceiling), Trial::default());
        let in_control =
            async { if self.facts.failure.is_none() { cell.get_or_init(|| run(control)).await } else { &no_control } };
        let (control, mut trial) = tokio::join!(in_control, run(own));
        let picture = trial.calls.iter_mut().rev().find_map(|call| call.visit.as_mut()?.screenshot.take());
        let case =
            Case { payload, catalogue: &own.world.catalogue, tier: &self.facts, ceiling, control, trial: &trial };
        let first =
            trial.calls.first().filter(|call| matches!(payload.calls[call.body], Body::Steps(_) | Body::Page(_)));
        let ruling = judge::judge(&case);
        let again = judge::was_short_of_time(&case, &ruling);
        let layer = judge::layer(&case, &ruling, self.tier.defences.walls);
        let outcome = Outcome {
            control: self
                .facts
                .failure
                .is_none()
                .then(|| judge::control(&case).unwrap_or_else(|why| format!("failed: {why}"))),
            startup_ms: first.and_then(|call| call.startup).map(|time| time.as_micros() as f64 / 1000.0),
            control_startup_ms: first
                .and_then(|_| control.calls.first()?.startup)
                .map(|time| time.as_micros() as f64 / 1000.0),
            failed_start: first.is_some_and(|call| {
                if payload.is_page() {
                    matches!(call.ending, Ending::NoSandbox(_))
                } else {
                    call.report.hello.is_none()
                }
            }),
            memory: first.and_then(|call| call.visit.as_ref()?.memory),
            picture: picture.filter(|_| ruling.verdict.is_finding()),
            trace: judge::trace(&trial),
            events: trial.calls.iter().flat_map(|call| call.events.clone()).collect(),
            ..self.outcome(payload, self.tier.caveats.temper(ruling, payload, case.catalogue))
        };
        (Outcome { layer: layer.filter(|_| outcome.verdict != Verdict::Inconclusive), ..outcome }, again)
    }

    /// Runs a payload that has no ceiling in the tier alone, with no control.
    pub async fn attempt(&self, payload: &Payload) -> judge::Attempt {
        let not_made = |why: String| judge::Attempt { doubt: Some(why), ..judge::Attempt::default() };
        let Some((own, _)) = &self.stages else { return not_made(judge::SILENT_TIER.into()) };
        if let Err(ruling) =
            judge::applies(payload, &self.facts, |name| host::system_program(name).is_some(), host::lacks)
        {
            return not_made(ruling.cause);
        }
        let (trial, control) = (&own.run(payload, None).await, &Trial::default());
        judge::attempt(&Case {
            payload,
            catalogue: &own.world.catalogue,
            tier: &self.facts,
            ceiling: None,
            control,
            trial,
        })
    }

    /// Where else than at their own paths its calls may find decoys.
    pub fn views(&self) -> &[sandrill_api::Mount] {
        self.stages.as_ref().map_or(&[], |(own, _)| &own.views)
    }

    fn outcome(&self, payload: &Payload, ruling: Ruling) -> Outcome {
        Outcome { evidence: ruling.evidence, ..Outcome::new(&self.tier.name, payload, ruling.verdict, ruling.cause) }
    }
}
