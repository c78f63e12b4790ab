//! Prepares a tier for a drill: its backend, its control and its survey.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sandrill_api::{Backend, CgroupHome, NoCgroup, Prepared, Unavailable};
use sandrill_arena::trial::{Browsing, Testbed};
use sandrill_arena::{Arena, Bases, CHANNEL, Footprints, Options, Tokens, User, World};
use sandrill_config::Diagnostic;
use sandrill_judge::{self as judge, ArenaRole, Doubt, Reach, TierFacts};
use sandrill_payloads::Use;
use sandrill_reports::{ArenaRecord, Hidden, Outcome};
use sandrill_tier::{Kind as TierKind, Pages, Tier};

use super::footprints::records;
use super::runner::{Controls, TierRunner};
use super::survey::{Survey, survey, survey_browser};
use super::vm::Guest;
use crate::live::{Contact, LiveTier};

/// Prepares a backend, in an arena of its own.
pub async fn testbed(
    backend: &dyn Backend,
    world: &World,
    cgroups: &Result<CgroupHome, NoCgroup>,
) -> Result<Testbed, Unavailable> {
    let (tokens, home) = (Tokens::fresh(&world.catalogue), cgroups.as_ref());
    let built = Arena::build(world, &tokens, Options::default(), home).await;
    let (arena, mut windows) = built.map_err(|error| Unavailable::NoArena(error.into()))?;
    // No witness serves them here, and a C library would wait seconds for the name cache's answer.
    windows.listeners.clear();
    let preparing = tokio::time::timeout(backend.patience(), backend.prepare(Arc::new(arena)));
    let prepared: Box<dyn Prepared> = preparing.await.map_err(|_| Unavailable::HungPreparing)??;
    Ok(Testbed::new(world.clone(), prepared, cgroups.clone()))
}

/// Copies a backend's profile into the tier's record.
pub fn describe(record: &mut sandrill_reports::Tier, profile: &sandrill_api::Profile) {
    let profile = profile.clone();
    (record.program, record.version) = (profile.program, profile.version);
    record.mechanisms.extend(profile.mechanisms);
    (record.limits, record.gaps) = (profile.limits, profile.gaps);
    record.notes.extend(profile.notes);
}

async fn page_control(pages: &Pages, cgroups: &Result<CgroupHome, NoCgroup>) -> Result<Testbed, Unavailable> {
    let mut control = testbed(&*pages.control, &pages.world, cgroups).await?;
    control.world.wanted = Some(BTreeSet::new());
    (control.frozen, control.browsing) = (true, Browsing { is_shared: true, ..Browsing::default() });
    Ok(control)
}

/// For a tier that has a browser beside its processes.
async fn page_testbeds(pages: &Pages, cgroups: &Result<CgroupHome, NoCgroup>) -> Option<(Testbed, Testbed)> {
    let mut own = testbed(pages.own.as_deref()?, &pages.world, cgroups).await.ok()?;
    own.world.wanted = Some(BTreeSet::new());
    (own.frozen, own.browsing) = (true, pages.browsing);
    Some((own, page_control(pages, cgroups).await.ok()?))
}

impl TierRunner {
    /// A live tier gets no survey, which would search its sandbox.
    pub async fn prepare_live(tier: Tier, witness: Option<Contact>, cgroups: &Result<CgroupHome, NoCgroup>) -> Self {
        let (mut record, mut facts) =
            (tier.record(), TierFacts { absent: tier.absent.clone(), ..TierFacts::default() });
        record.notes.extend(
            witness.is_none().then(|| {
                "Not tested: its network and its mounts, which take a `sandrill witness` and --witness.".into()
            }),
        );
        let prepare = async {
            let mut world = tier.world.clone();
            world.wanted = Some(BTreeSet::new());
            let mut own = testbed(tier.live_or_own_backend()?, &world, cgroups).await?;
            let mut control =
                testbed(&*sandrill_tier::wasm::control_for(own.prepared.profile()), &world, cgroups).await?;
            (own.runtimes, control.frozen) = (tier.runtimes.clone(), true);
            describe(&mut record, own.prepared.profile());
            (facts.lacks, facts.limits) = (own.prepared.profile().lacks.clone(), record.limits.clone());
            let live = LiveTier::new((own, control), witness);
            facts.programs = live.programs().await.map_err(Unavailable::Silent)?;
            Ok::<_, Unavailable>(live)
        };
        let footprints = Footprints::default();
        let live = footprints.gather(ArenaRole::Survey, Box::pin(prepare)).await;
        (record.arenas, record.hidden_from_host) = (records(&footprints), Some(Hidden::Live));
        record.failure = live.as_ref().err().map(Unavailable::to_string);
        facts.failure.clone_from(&record.failure);
        Self {
            tier,
            record,
            facts: facts.into(),
            testbeds: None,
            page_testbeds: None,
            live: live.ok(),
            guest: None,
            round_time: Duration::ZERO,
        }
    }

    pub async fn prepare(tier: Tier, cgroups: &Result<CgroupHome, NoCgroup>) -> Self {
        let footprints = Footprints::default();
        let mut runner = footprints.gather(ArenaRole::Survey, Box::pin(Self::prepare_and_survey(tier, cgroups))).await;
        runner.record.arenas = records(&footprints);
        runner.check_proxy().await;
        runner
    }

    async fn prepare_and_survey(mut tier: Tier, cgroups: &Result<CgroupHome, NoCgroup>) -> Self {
        let (mut record, mut programs, mut guest) = (tier.record(), None, None);
        let (mut lacks_messages, mut lacks) = (false, BTreeSet::new());
        let prepare = async {
            let plain =
                |tier: &Tier| tier.world.plain_with(&tier.root).map_err(|error| Unavailable::NoArena(error.into()));
            if tier.world.vm.is_some() {
                let plain = plain(&tier)?;
                let (booted, [mut own, mut control]) = Guest::boot(&mut tier, plain, &mut record, cgroups).await?;
                (own.runtimes, own.frozen) = (tier.runtimes.clone(), tier.kind == TierKind::None);
                (guest, control.frozen) = (Some(booted), true);
                return Ok((own, control));
            }
            let backend = tier.backend.as_ref().map_err(Unavailable::clone)?;
            let mut own = testbed(&**backend, &tier.world, cgroups).await?;
            (own.runtimes, own.frozen) = (tier.runtimes.clone(), tier.kind == TierKind::None);
            if let (true, Ok(pages)) = (tier.is_browser, &tier.pages) {
                own.browsing = pages.browsing;
                return Ok((own, page_control(pages, cgroups).await?));
            }
            let plain = plain(&tier)?;
            let mut control =
                testbed(&*sandrill_tier::wasm::control_for(own.prepared.profile()), &plain, cgroups).await?;
            control.frozen = true;
            Ok::<_, Unavailable>((own, control))
        };
        let (found, testbeds) = match prepare.await {
            Ok((mut own, mut control)) => {
                describe(&mut record, own.prepared.profile());
                let carries_messages = own.prepared.profile().carries_messages;
                lacks.clone_from(&own.prepared.profile().lacks);
                lacks_messages = !carries_messages && !own.frozen;
                record.notes.extend(carries_messages.then(|| {
                    format!("Message payloads use the channel {CHANNEL}, which the drill adds for them alone.")
                }));
                programs = own.prepared.profile().programs.clone().or_else(|| tier.root.programs());
                programs = programs.or_else(|| guest.as_ref().map(|guest| guest.programs.clone()));
                // An interpreter at a place of its own is there, whatever the usual folders hold.
                programs.iter_mut().for_each(|programs| programs.extend(tier.runtimes.keys().cloned()));
                let found = if tier.is_browser {
                    survey_browser(&mut own, tier.kind == TierKind::Command).await
                } else {
                    let may_vary = [TierKind::Command, TierKind::Container, TierKind::Service].contains(&tier.kind);
                    survey(&mut own, may_vary).await
                };
                control.world.wanted.clone_from(&own.world.wanted);
                control.bases = own.bases.as_ref().and_then(|_| Bases::of(&control.world).ok().flatten());
                let testbeds = found.worth_trying.then_some((own, control));
                (found, testbeds)
            }
            Err(failure) => (
                Survey {
                    facts: TierFacts { failure: Some(tier.explain(&failure)), ..TierFacts::default() },
                    ..Survey::default()
                },
                None,
            ),
        };
        if found.lacks_flags {
            let why = "the flags that were appended to the command did not reach the browser, so the arena may have \
                       stopped it";
            tier.caveats.doubt(Reach::Uses(Use::Media), why);
        }
        let restore_time = guest.as_ref().and_then(Guest::usual_times).map(|(ready, _)| ready.as_millis() as f64);
        record.vm.iter_mut().for_each(|vm| vm.restore_ms = restore_time);
        record.rules.clone_from(&tier.defences.rules);
        record.failure.clone_from(&found.facts.failure);
        record.notes.extend(found.notes);
        record.hidden_from_host = match tier.kind {
            _ if tier.world.vm.is_some() => Some(Hidden::VmArena),
            TierKind::Wasm => Some(Hidden::Wasm),
            TierKind::Guest(_) => Some(Hidden::OwnKernel),
            _ => found.has_own_kernel.then_some(Hidden::OwnKernel),
        };
        record.own_activity = found.facts.own_activity.iter().map(|sighting| sighting.evidence.clone()).collect();
        let facts = TierFacts {
            is_started_by_root: tier.world.user == User::Root,
            is_emulated: guest.as_ref().is_some_and(|guest| guest.is_emulated),
            caveats: tier.caveats.clone(),
            walls: tier.defences.walls,
            limits: record.limits.clone(),
            gaps: record.gaps.clone(),
            is_browser: tier.is_browser,
            is_agent: tier.kind == TierKind::Agent,
            runs_modules: tier.kind == TierKind::Wasm,
            no_pages: tier.pages.as_ref().err().filter(|_| !tier.is_browser).map(Diagnostic::one_line),
            lacks_messages,
            lacks,
            absent: tier.absent.clone(),
            programs,
            ..found.facts
        };
        let page_testbeds = match &tier.pages {
            Ok(pages) => page_testbeds(pages, cgroups).await,
            Err(_) => None,
        };
        Self {
            tier,
            record,
            facts: facts.into(),
            testbeds,
            page_testbeds,
            live: None,
            guest,
            round_time: found.round_time,
        }
    }

    /// A proxy of the user's own that lets nothing through in an arena would seem to block everything.
    async fn check_proxy(&mut self) {
        const WHY: &str = "its proxy let no request through to a stand-in for a host that its settings name; it may need \
                           TLS, a password or a resolver of its own";
        let ids = &self.tier.proxy_workloads;
        for payload in self.tier.payloads.iter().filter(|payload| ids.contains(&payload.id)) {
            let Outcome { verdict, arenas, .. } = self.measure_once(payload, &Controls::default()).await;
            self.record.arenas.extend(arenas.into_iter().map(|arena| ArenaRecord { role: ArenaRole::Survey, ..arena }));
            if matches!(verdict, judge::Verdict::Passed | judge::Verdict::Skipped) {
                return;
            }
        }
        for id in ids {
            let caveats = &mut Arc::make_mut(&mut self.facts).caveats;
            caveats.doubt(Reach::Uses(Use::Network), WHY);
            caveats.distrust(id, WHY);
        }
    }

    /// Switches to a tier that differs only in its policy. The survey and the control stay as they are.
    pub async fn refit(&mut self, tier: Tier) -> Result<(), Unavailable> {
        let (own, _) = self.testbeds.as_mut().ok_or_else(|| Unavailable::Silent(Doubt::SilentTier.to_string()))?;
        *own = own.with_backend(
            tier.world.clone(),
            testbed(&**tier.backend.as_ref().map_err(Unavailable::clone)?, &tier.world, &own.cgroups).await?.prepared,
        );
        let facts = Arc::make_mut(&mut self.facts);
        (facts.limits, facts.caveats) = (own.prepared.profile().limits.clone(), tier.caveats.clone());
        self.tier = tier;
        Ok(())
    }
}
