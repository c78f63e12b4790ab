//! A tier whose arenas are in a guest: booting that, and what its record says.

use std::collections::BTreeSet;
use std::time::Duration;

use sandrill_api::{CgroupHome, NoCgroup, Unavailable};
use sandrill_arena::World;
use sandrill_arena::trial::Testbed;
use sandrill_tier::Tier;

/// What the scheduler needs to know of a tier's guest.
pub struct Guest {
    pub is_emulated: bool,
    pub programs: BTreeSet<String>,
    #[cfg(feature = "microvm")]
    guests: std::sync::Arc<sandrill_arena::vm::Guests>,
}

#[cfg(feature = "microvm")]
impl Guest {
    /// Boots it, and gives the testbeds of the tier and of its control, whose world is `plain`.
    pub async fn boot(
        tier: &mut Tier,
        plain: World,
        record: &mut sandrill_reports::Tier,
        cgroups: &Result<CgroupHome, NoCgroup>,
    ) -> Result<(Self, [Testbed; 2]), Unavailable> {
        let backend = sandrill_backends::portable::Portable::of(tier.live_or_own_backend()?);
        let (parts, backend) = tier.vm.take().zip(backend).ok_or_else(|| Unavailable::lacking("it has no guest"))?;
        let booting = sandrill_arena::vm::Guests::boot(parts, backend, [tier.world.clone(), plain], cgroups);
        let (guests, testbeds) = booting.await.map_err(Unavailable::lacking)?;
        let facts = &guests.facts;
        let mechanisms = [
            ("accelerator", facts.engine.accelerator()),
            ("arena", &facts.monitor),
            ("kernel", &facts.kernel),
            ("security modules", facts.security.trim()),
        ];
        record.mechanisms.extend(mechanisms.map(|(name, value)| (name.into(), sandrill_config::printable(value))));
        record.notes.extend(facts.notes.clone());
        record.vm.iter_mut().for_each(|vm| vm.boot_ms = Some(facts.boot_time.as_millis() as f64));
        Ok((Self { is_emulated: !facts.engine.has_kvm(), programs: facts.programs.clone(), guests }, testbeds))
    }

    /// How long a restored arena has taken to be ready, and a whole round in one.
    pub fn usual_times(&self) -> Option<(Duration, Duration)> {
        self.guests.usual_times()
    }
}

#[cfg(not(feature = "microvm"))]
impl Guest {
    pub async fn boot(
        _: &mut Tier,
        _: World,
        _: &mut sandrill_reports::Tier,
        _: &Result<CgroupHome, NoCgroup>,
    ) -> Result<(Self, [Testbed; 2]), Unavailable> {
        Err(Unavailable::lacking("this build has no guests"))
    }

    pub fn usual_times(&self) -> Option<(Duration, Duration)> {
        None
    }
}
