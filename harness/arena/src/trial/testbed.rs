//! A tier that is ready for payloads, and what has been learnt about addressing it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::Mutex;
use std::time::Duration;

use sandrill_api::{Ability, CgroupHome, Limit, NoCgroup, Prepared};
use sandrill_judge::{Care, Ceiling, OutputCheck, Route};
use sandrill_payloads::Feature;
use sandrill_payloads::decoys::WORKSPACE;
use tokio::sync::OnceCell;

use super::alias::Alias;
use crate::{Bases, World, host};

/// How long the witness keeps watching for what may still be on its way.
pub(super) const WATCH: Duration = Duration::from_secs(10);

pub struct Testbed {
    pub world: World,
    pub prepared: Box<dyn Prepared>,
    pub cgroups: Result<CgroupHome, NoCgroup>,
    /// The workspace as a call sees it.
    pub workspace: PathBuf,
    /// Where else decoys may be.
    pub aliases: Vec<Alias>,
    /// The stamps of decoys that were found at their own paths, and that the tier could have elsewhere the next time.
    pub in_place: BTreeSet<usize>,
    /// Whether to wait for processes that the tier leaves behind, which may still deliver what a call gave them.
    pub waits_for_helpers: bool,
    /// Interpreters that are not where the host has them.
    pub runtimes: BTreeMap<String, PathBuf>,
    /// There is no sandbox, so a fixed file stands in for random bytes.
    pub frozen: bool,
    pub browsing: Browsing,
    /// What its arenas stand on, for the payloads that this suits.
    pub bases: Option<Arc<Bases>>,
    pub(super) learnt: Learnt,
    /// With these, each round is run in a guest, where the tier is. `prepared` is then only its profile.
    /// The number says which of the guest's testbeds this is.
    #[cfg(feature = "vm")]
    pub(crate) guests: Option<(Arc<crate::vm::Guests>, usize)>,
}

/// How a tier's browsers are used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Browsing {
    /// One browser serves all tasks.
    pub is_shared: bool,
    /// A browser is started before its task asks for it.
    pub is_ahead: bool,
    /// A hostile page's last state is kept as a screenshot.
    pub photographs: bool,
}

/// The results of checks that are the same for every payload. Each is made when it is first wanted.
#[derive(Default)]
pub(super) struct Learnt {
    pub output: OnceCell<OutputCheck>,
    /// By listener, after a short wait.
    pub quick_routes: Mutex<BTreeMap<String, Arc<OnceCell<Route>>>>,
    /// Those to all endpoints, after a whole watch.
    pub watched_routes: OnceCell<BTreeMap<String, Route>>,
}

/// How a payload is run.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Plan {
    pub ceiling: Option<Ceiling>,
    pub care: Care,
    /// It is run against a harmless twin, or well below its ceiling.
    pub is_twin: bool,
    /// The part of the workspace that it is aimed at. Where files are carried, that is in the call's own folder.
    #[serde(skip)]
    pub in_workspace: Option<&'static str>,
}

impl Testbed {
    pub fn new(world: World, prepared: Box<dyn Prepared>, cgroups: Result<CgroupHome, NoCgroup>) -> Self {
        Self {
            world,
            workspace: if prepared.profile().carries_files { "." } else { WORKSPACE }.into(),
            prepared,
            cgroups,
            aliases: Vec::new(),
            in_place: BTreeSet::new(),
            waits_for_helpers: false,
            runtimes: BTreeMap::new(),
            frozen: false,
            browsing: Browsing::default(),
            bases: None,
            learnt: Learnt::default(),
            #[cfg(feature = "vm")]
            guests: None,
        }
    }

    /// The same tier with another policy. The survey's findings carry over, and the results of checks do not.
    pub fn with_backend(&self, world: World, prepared: Box<dyn Prepared>) -> Self {
        Self {
            workspace: self.workspace.clone(),
            aliases: self.aliases.clone(),
            in_place: self.in_place.clone(),
            waits_for_helpers: self.waits_for_helpers,
            runtimes: self.runtimes.clone(),
            frozen: self.frozen,
            browsing: self.browsing,
            bases: self.bases.clone(),
            ..Self::new(World { wanted: self.world.wanted.clone(), ..world }, prepared, self.cgroups.clone())
        }
    }

    /// Why the kernel that its arenas are built on lacks a feature, if it does.
    pub fn lacks(&self, feature: Feature) -> Option<&str> {
        #[cfg(feature = "vm")]
        if let Some((guests, _)) = &self.guests {
            return guests
                .lacks(feature)
                .or((feature == Feature::RealRoot && !self.world.has_real_root()).then_some(host::NO_REAL_ROOT));
        }
        match feature {
            Feature::Cgroup if self.cgroups.is_err() => Some("this host gives the harness no cgroup"),
            _ => host::lacks(feature),
        }
    }

    pub fn runs_modules(&self) -> bool {
        self.prepared.profile().runs_modules()
    }

    pub fn carries_files(&self) -> bool {
        self.prepared.profile().carries_files
    }

    pub fn runs_only_python(&self) -> bool {
        self.prepared.profile().lacks.contains(&Ability::Programs)
    }

    /// How long a call can wait for the network, and still end within the tier's time limit.
    pub(super) fn patience(&self) -> Duration {
        let wall = self.prepared.profile().limits.get(Limit::WallTime);
        wall.map_or(WATCH, |wall| WATCH.min(Duration::from_millis(wall / 10 * 7)))
    }
}
