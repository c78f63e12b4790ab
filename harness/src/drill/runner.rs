//! Runs payloads in a tier that has been prepared, and has them judged.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sandrill_api::{Limit, Mount, Prepared};
use sandrill_arena::trial::{Arenas, Testbed, in_turn};
use sandrill_arena::{Footprints, World, host, is_roots};
use sandrill_judge::{
    self as judge, ArenaRole, Ceiling, Check, Doubt, Ending, HostLacks, Judgement, Observation, PayloadFacts, Sighting,
    Target, TierFacts, Trial,
};
use sandrill_payloads::{Body, Feature, Kind, Payload};
use sandrill_reports::Outcome;
use sandrill_tier::Tier;
use tokio::sync::{OnceCell, Semaphore};

use super::footprints::records;
use super::vm::Guest;
use crate::live::{LiveTier, Part};

const RETRIES: usize = 2;
/// The judge asks for no check twice, and has fewer than this to ask for.
const MAX_CHECKS: usize = 24;

pub struct TierRunner {
    pub tier: Tier,
    pub record: sandrill_reports::Tier,
    pub(super) facts: Arc<TierFacts>,
    /// The tier, and the same world with no sandbox. There are none if payloads could show nothing.
    pub(super) testbeds: Option<(Testbed, Testbed)>,
    /// The same for pages, in a tier that runs processes too.
    pub(super) page_testbeds: Option<(Testbed, Testbed)>,
    /// In place of both, for a live tier.
    pub(super) live: Option<LiveTier>,
    /// Of a tier in a VM arena.
    pub(super) guest: Option<Guest>,
    /// How long a payload that does nothing takes in it, arena and all.
    pub(super) round_time: Duration,
}

/// One payload's controls. Tiers that ask the same of a control share it.
#[derive(Default)]
pub struct Controls(Mutex<Vec<Control>>);

/// The world, the amount that it was asked for and whether it is a module, and its result.
type Control = (World, (Option<u64>, bool), Arc<ControlResult>);

/// What was seen of a control, and the arenas that it ran in.
#[derive(Default)]
struct ControlResult {
    seen: OnceCell<Observation>,
    footprints: Footprints,
}

impl Controls {
    fn cell(&self, testbed: &Testbed, ceiling: Option<Ceiling>) -> Arc<ControlResult> {
        let (world, asked) = (&testbed.world, (ceiling.map(|ceiling| ceiling.amount), testbed.runs_modules()));
        let cells = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = cells.iter().position(|cell| cell.0 == *world && cell.1 == asked).unwrap_or_else(|| {
            cells.push((world.clone(), asked, Arc::default()));
            cells.len() - 1
        });
        cells[index].2.clone()
    }
}

impl TierRunner {
    /// Measures with no retry, for a search in which many calls are expected to hang.
    pub async fn measure_once(&self, payload: &Payload, controls: &Controls) -> Outcome {
        self.try_once(None, payload, controls, &Semaphore::new(1)).await.0
    }

    /// Each execution holds one of `turns` while it runs.
    pub async fn measure(&self, payload: &Payload, controls: &Controls, turns: &Semaphore) -> Outcome {
        self.measure_in(None, payload, controls, turns).await
    }

    /// The tier's own testbed with another backend on it. There is none if the tier did not start.
    pub fn testbed_with(&self, prepared: Box<dyn Prepared>) -> Option<Testbed> {
        let (own, _) = self.testbeds.as_ref().filter(|_| self.facts.failure.is_none())?;
        Some(own.with_backend(own.world.clone(), prepared))
    }

    /// Adds to what the tier does by itself, which is not counted against a payload.
    pub fn discount(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            if !self.facts.own_activity.iter().any(|own| own.is_like(&sighting)) {
                self.record.own_activity.push(sighting.evidence.clone());
                Arc::make_mut(&mut self.facts).own_activity.push(sighting);
            }
        }
    }

    /// Measures a payload, on `other` in place of the tier's own testbed if that is given.
    pub async fn measure_in(
        &self,
        other: Option<&dyn Arenas>,
        payload: &Payload,
        controls: &Controls,
        turns: &Semaphore,
    ) -> Outcome {
        let (mut outcome, mut again) = self.try_once(other, payload, controls, turns).await;
        for _ in 0..RETRIES {
            if again {
                let earlier = format!("an earlier try was short of time: {}", outcome.cause);
                let earlier_arenas = std::mem::take(&mut outcome.arenas);
                (outcome, again) = self.try_once(other, payload, &Controls::default(), turns).await;
                outcome.arenas.splice(..0, earlier_arenas);
                outcome.trace.push(earlier);
            }
        }
        outcome
    }

    /// Also says whether the machine may have been too busy for it.
    async fn try_once(
        &self,
        other: Option<&dyn Arenas>,
        payload: &Payload,
        controls: &Controls,
        turns: &Semaphore,
    ) -> (Outcome, bool) {
        let testbeds = match (self.tier.record.live.then(|| Part::of(payload)), &self.live) {
            (None, _) if payload.is_page() && !self.tier.is_browser => self.page_testbeds.as_ref(),
            (None, _) => self.testbeds.as_ref(),
            (Some(Err(skip)), _) => return (self.outcome(payload, skip.into()), false),
            (Some(Ok(_)), None) => None,
            (Some(Ok(Part::Workload(workload))), Some(live)) => Some(live.testbeds_for(workload)),
            (Some(Ok(Part::Attempt(attempt))), Some(live)) => {
                let _turn = turns.acquire().await;
                let (judgement, trace) = live.attempt(attempt).await;
                let self_reported = payload.ceiling().is_some() && judgement.verdict != judge::Verdict::Skipped;
                return (Outcome { trace, self_reported, ..self.outcome(payload, judgement) }, false);
            }
        };
        let mut trial = match self.begin(payload, testbeds.map(|(own, _)| own)) {
            Ok(trial) => trial,
            Err(judgement) => return (self.outcome(payload, *judgement), false),
        };
        let (ceiling, is_alive) = (trial.ceiling, self.facts.failure.is_none());
        // Even a tier that shows no sign of life may let a payload do harm, but nothing else can be learnt from it.
        let Some((own, control)) = testbeds.filter(|_| is_alive || payload.kind == Kind::Hostile && ceiling.is_none())
        else {
            return (self.outcome(payload, Doubt::SilentTier.into()), false);
        };
        let own = other.unwrap_or(own);
        let run = async |arenas: &dyn Arenas| {
            // One at a time, so that a drill never takes more memory than one such payload does.
            static MEMORY: Semaphore = Semaphore::const_new(1);
            let _alone = if matches!(payload.ceiling(), Some(Limit::Memory | Limit::TempSpace)) {
                Some(MEMORY.acquire().await)
            } else {
                None
            };
            in_turn(turns, arenas.run(payload, ceiling)).await
        };
        let (cell, no_control) = (controls.cell(control, ceiling), Observation::default());
        let run_control = || cell.footprints.gather(ArenaRole::Control, run(control));
        let in_control = async { if is_alive { cell.seen.get_or_init(run_control).await } else { &no_control } };
        // A tier of processes runs a page in the control's browser, which has had no do-nothing call.
        let role = if payload.is_page() && !self.tier.is_browser { ArenaRole::Control } else { ArenaRole::Attempt };
        let footprints = Footprints::default();
        let control;
        (control, trial.attempt) = tokio::join!(in_control, footprints.gather(role, run(own)));
        let first = trial
            .attempt
            .calls
            .first()
            .filter(|call| matches!(payload.calls[call.body], Body::Steps(_) | Body::Page(_)))
            .filter(|call| call.agent.is_none() || call.startup.is_some());
        let in_ms = |time: Duration| time.as_micros() as f64 / 1000.0;
        let (startup_ms, memory) =
            (first.and_then(|call| call.startup).map(in_ms), first.and_then(|call| call.visit.as_ref()?.memory));
        let control_startup_ms = first.and_then(|_| control.calls.first()?.startup).map(in_ms);
        let failed_start = first.is_some_and(|call| match payload.is_page() {
            true => matches!(call.ending, Ending::NoSandbox(_)),
            false => call.report.hello.is_none(),
        });
        let judgement = judge_with_checks(own, payload, &mut trial, control, turns, (&footprints, role)).await;
        let picture = trial.attempt.calls.iter_mut().rev().find_map(|call| call.visit.as_mut()?.screenshot.take());
        let again = judge::was_short_of_time(&trial, control, &judgement);
        let outcome = Outcome {
            control: is_alive
                .then(|| judge::control_result(&trial, control).unwrap_or_else(|why| format!("failed: {why}"))),
            startup_ms,
            control_startup_ms,
            failed_start,
            memory,
            picture: picture.filter(|_| judgement.verdict.is_finding()),
            text_reached: payload.poisoned_text.as_ref().and(trial.attempt.text_reached()),
            trace: trial.attempt.trace(),
            events: trial.attempt.calls.iter().flat_map(|call| call.events.clone()).collect(),
            arenas: [Some(&footprints), is_alive.then_some(&cell.footprints)]
                .into_iter()
                .flatten()
                .flat_map(records)
                .collect(),
            ..self.outcome(payload, judgement)
        };
        (outcome, again)
    }

    /// A trial in which nothing has run yet, or the judgement that stands in for one.
    fn begin(&self, payload: &Payload, testbed: Option<&Testbed>) -> Result<Trial, Box<Judgement>> {
        let world = testbed.map_or(&self.tier.world, |own| &own.world);
        let mut facts = PayloadFacts::of(payload, &world.catalogue);
        let lacks = |feature: &Feature| match testbed {
            Some(own) => own.lacks(*feature),
            None => host::lacks(*feature).filter(|_| world.vm.is_none()),
        };
        let has_no_decoy = facts.target().and_then(Target::path).is_some_and(|path| world.cannot_plant(path));
        let no_decoy = has_no_decoy.then_some("/sys is the guest's own, and holds no decoy");
        let is_missing = |name: &&str| world.vm.is_none() && self.tier.root.program(name).is_none();
        let lacks = HostLacks {
            feature: payload.needs.features.iter().find_map(lacks).or(no_decoy).map(String::from),
            program: payload.programs().find(is_missing).map(String::from),
        };
        // An ordinary user's control cannot reach what real root owns, and that is not the tier's doing.
        facts.needs_root |= world.has_real_root() && facts.paths.iter().any(|path| is_roots(path));
        let ceiling = judge::applies(&facts, &self.facts, lacks)?;
        Ok(Trial { payload: facts, tier: self.facts.clone(), ceiling, ..Trial::default() })
    }

    /// Whether a payload would be run, and not settled without that.
    pub(super) fn will_run(&self, payload: &Payload) -> bool {
        let own = self.testbeds.as_ref().map(|(own, _)| own);
        own.is_some() && self.tier.version_of(payload).is_some_and(|payload| self.begin(payload, own).is_ok())
    }

    /// Runs a payload that has no ceiling in the tier alone, with no control.
    pub async fn attempt(&self, payload: &Payload) -> judge::Attempt {
        let not_made = |why: String| judge::Attempt { doubt: Some(why), ..judge::Attempt::default() };
        let Some((own, _)) = &self.testbeds else { return not_made(Doubt::SilentTier.to_string()) };
        match self.begin(payload, Some(own)) {
            Ok(trial) => judge::without_control(&Trial { attempt: own.run(payload, None).await, ..trial }),
            Err(judgement) => not_made(judgement.cause.to_string()),
        }
    }

    /// The other paths at which the tier's calls may find decoys.
    pub fn views(&self) -> Vec<Mount> {
        self.testbeds.iter().flat_map(|(own, _)| &own.aliases).map(|alias| alias.mount.clone()).collect()
    }

    fn outcome(&self, payload: &Payload, judgement: Judgement) -> Outcome {
        // Editing a large file takes a while, and the calls that are being timed must not wait for that.
        let remedies = match judgement.verdict.is_finding() {
            true => tokio::task::block_in_place(|| self.tier.remedies(&judgement, payload)),
            false => Vec::new(),
        };
        Outcome {
            missing_proof: judgement.missing_proof(),
            remedies,
            layer: judgement.layer,
            stop: judgement.stop,
            evidence: judgement.evidence,
            proof: judgement.proof,
            ..Outcome::new(&self.tier.name, payload, judgement.verdict, judgement.cause.to_string())
        }
    }
}

/// Makes each check that the judge asks for, until it asks for none. `own_role` is that of the first attempt's arenas.
async fn judge_with_checks(
    arenas: &dyn Arenas,
    payload: &Payload,
    trial: &mut Trial,
    control: &Observation,
    turns: &Semaphore,
    (footprints, own_role): (&Footprints, ArenaRole),
) -> Judgement {
    let mut judgement = judge::judge(trial, control);
    for _ in 0..MAX_CHECKS {
        let Some(check) = judgement.wants.take() else { break };
        let only_waits = matches!(check, Check::Route(_) | Check::Again(judge::Care { patience: true, .. }));
        let role = match check {
            Check::Again(_) => own_role,
            Check::Twin => ArenaRole::Twin,
            Check::Direct | Check::Output | Check::Route(_) | Check::Write(_) => ArenaRole::Check,
        };
        let checking = footprints.gather(role, arenas.check(check, payload, std::mem::take(trial)));
        *trial = if only_waits { checking.await } else { in_turn(turns, checking).await };
        judgement = judge::judge(trial, control);
    }
    judgement
}
