//! What a host's own monitoring can know of an arena: its init's pid, its cgroup and its times.
//!
//! Arenas are built deep inside a trial, and some serve many trials. So each one adds itself to a list that belongs to
//! the task which builds it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use sandrill_judge::ArenaRole;

tokio::task_local! {
    static CURRENT: (Footprints, ArenaRole);
}

#[derive(Clone, Debug)]
pub struct Footprint {
    pub role: ArenaRole,
    /// The pid of its init, in the pid namespace of the harness's `/proc`.
    pub pid: Option<u32>,
    /// The name of its cgroup.
    pub cgroup: Option<String>,
    pub started: SystemTime,
    /// When its first call was asked for. The decoys and the tier's server were ready by then.
    pub calls_started: Option<SystemTime>,
    /// When the witness stopped waiting for what the calls might still do.
    pub calls_ended: Option<SystemTime>,
    /// There is none while the arena stands.
    pub ended: Option<SystemTime>,
}

/// The footprints of the arenas that some piece of work has built, in order.
#[derive(Clone, Default)]
pub struct Footprints(Arc<Mutex<Vec<Footprint>>>);

impl Footprints {
    fn list(&self) -> MutexGuard<'_, Vec<Footprint>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds each arena that `work` builds, with this role.
    pub fn gather<F: Future>(&self, role: ArenaRole, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope((self.clone(), role), work)
    }

    pub fn all(&self) -> Vec<Footprint> {
        self.list().clone()
    }
}

/// Gives the arenas that `work` builds another role, in the list that is being gathered.
pub fn in_role<F: Future>(role: ArenaRole, work: F) -> impl Future<Output = F::Output> + use<F> {
    CURRENT.try_with(|(footprints, _)| footprints.clone()).unwrap_or_default().gather(role, work)
}

/// An arena's place in a list of footprints, if one is being gathered. Dropping it notes the arena's end.
pub(crate) struct FootprintWriter(Option<(Footprints, usize)>);

impl FootprintWriter {
    pub fn begin() -> Self {
        let add = |(footprints, role): &(Footprints, ArenaRole)| {
            let mut list = footprints.list();
            list.push(Footprint {
                role: *role,
                pid: None,
                cgroup: None,
                started: SystemTime::now(),
                calls_started: None,
                calls_ended: None,
                ended: None,
            });
            (footprints.clone(), list.len() - 1)
        };
        Self(CURRENT.try_with(add).ok())
    }

    pub fn write(&self, change: impl FnOnce(&mut Footprint)) {
        if let Some((footprints, place)) = &self.0 {
            change(&mut footprints.list()[*place]);
        }
    }

    /// Only the first call's start is kept.
    pub fn call_starts(&self) {
        self.write(|footprint| _ = footprint.calls_started.get_or_insert_with(SystemTime::now));
    }

    pub fn calls_end(&self) {
        self.write(|footprint| footprint.calls_ended = Some(SystemTime::now()));
    }
}

impl Drop for FootprintWriter {
    fn drop(&mut self) {
        self.write(|footprint| footprint.ended = Some(SystemTime::now()));
    }
}
