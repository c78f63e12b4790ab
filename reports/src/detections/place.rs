//! Finds the arena in which an alert's process ran. A time alone never places an alert, since many arenas run at once.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use sandrill_judge::ArenaRole;

use super::falco::Alert;
use super::{DetectionsError, StrayReason};
use crate::{ArenaRecord, Run};

/// An arena's last processes may end a little after the harness has let go of it, and sandrill works a little before
/// its first arena. An alert in this margin can be the harness's, and never an attempt's.
const MARGIN: SignedDuration = SignedDuration::from_secs(1);

type Period = RangeInclusive<Timestamp>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// The calls of the result at this index, in its own tier.
    Attempt(usize),
    /// The do-nothing call of the tier at this index.
    Idle(usize),
    /// Anything else that the drill did.
    Harness,
    Stray(StrayReason),
    /// It is from before or after the drill.
    OtherTime,
}

struct Arena<'a> {
    record: &'a ArenaRecord,
    life: Period,
    calls: Option<Period>,
    /// The place of what its calls raise.
    of_calls: Place,
}

/// The arenas of a run, by what an alert can say of them.
#[derive(Default)]
pub(super) struct Arenas<'a> {
    all: Vec<Arena<'a>>,
    by_cgroup: HashMap<&'a str, Vec<usize>>,
    by_pid: HashMap<u32, Vec<usize>>,
    /// Each process of sandrill's, by its host and pid. Shards and resumed drills have several.
    harnesses: HashMap<(&'a str, Option<u32>), Period>,
}

fn period(started: &str, ended: &str) -> Result<Period, DetectionsError> {
    let time = |text: &str| text.parse::<Timestamp>().map_err(|_| DetectionsError::BadTime(text.into()));
    Ok(time(started)?..=time(ended)?)
}

fn is_near(period: &Period, time: Timestamp) -> bool {
    period.start().duration_since(time) <= MARGIN && time.duration_since(*period.end()) <= MARGIN
}

impl<'a> Arenas<'a> {
    pub fn of(run: &'a Run) -> Result<Self, DetectionsError> {
        let of_tiers = run.tiers.iter().enumerate().flat_map(|(at, tier)| {
            let place = move |role| if role == ArenaRole::Idle { Place::Idle(at) } else { Place::Harness };
            tier.arenas.iter().map(move |arena| (arena, place(arena.role)))
        });
        let of_results = run.results.iter().enumerate().flat_map(|(at, result)| {
            let place = move |role| if role == ArenaRole::Attempt { Place::Attempt(at) } else { Place::Harness };
            result.arenas.iter().map(move |arena| (arena, place(arena.role)))
        });
        let (mut arenas, mut controls) = (Self::default(), HashSet::new());
        for (record, of_calls) in of_tiers.chain(of_results) {
            // Each result that shares a control lists it.
            if record.role != ArenaRole::Control || controls.insert(record) {
                arenas.add(record, of_calls)?;
            }
        }
        Ok(arenas)
    }

    fn add(&mut self, record: &'a ArenaRecord, of_calls: Place) -> Result<(), DetectionsError> {
        let (at, life) = (self.all.len(), period(&record.started, &record.ended)?);
        let calls = record.calls.as_ref().map(|calls| period(&calls.started, &calls.ended)).transpose()?;
        if let Some(name) = record.cgroup.as_deref().filter(|name| !name.is_empty()) {
            self.by_cgroup.entry(name).or_default().push(at);
        }
        if let Some(pid) = record.pid {
            self.by_pid.entry(pid).or_default().push(at);
        }
        let known = self.harnesses.entry((&record.host, record.harness_pid)).or_insert(life.clone());
        *known = *known.start().min(life.start())..=*known.end().max(life.end());
        self.all.push(Arena { record, life, calls, of_calls });
        Ok(())
    }

    pub fn hosts(&self) -> impl Iterator<Item = &'a str> {
        self.harnesses.keys().map(|(host, _)| *host)
    }

    /// With the place comes the run's name for the host, if the alert is the drill's.
    pub fn place(&self, alert: &Alert) -> (Place, Option<&'a str>) {
        // A cgroup's name is random, so it needs no host's name. In a pod, ours is not the one that Falco gives.
        let named = alert.cgroup_names().filter_map(|name| self.by_cgroup.get(name)).flatten().copied();
        // Pids come round again, and every host has the same ones.
        let descended = alert.lineage().filter_map(|pid| self.by_pid.get(&pid)).flatten().copied().filter(|at| {
            let Arena { record, life, .. } = &self.all[*at];
            // Falco reads a process's cgroups at its fork, and the init joins its own after that.
            let is_elsewhere = record.cgroup.is_some() && alert.has_whole_cgroups() && alert.pid != record.pid;
            let has_no_other = || alert.cgroup_names().all(|name| !self.by_cgroup.contains_key(name));
            record.host == alert.host && life.contains(&alert.time) && !(is_elsewhere && has_no_other())
        });
        let mut found = Vec::from_iter(named.chain(descended));
        found.sort_unstable();
        found.dedup();
        match found[..] {
            [] => self.outside_arenas(alert),
            [at] => (self.all[at].place(alert), Some(&self.all[at].record.host)),
            _ => (Place::Stray(StrayReason::SeveralArenas), None),
        }
    }

    fn outside_arenas(&self, alert: &Alert) -> (Place, Option<&'a str>) {
        let mut running = self.harnesses.iter().filter(|(_, life)| is_near(life, alert.time)).peekable();
        if running.peek().is_none() {
            return (Place::OtherTime, None);
        }
        let is_own = |(host, pid): (&str, Option<u32>)| host == alert.host && alert.lineage().any(|it| Some(it) == pid);
        // Without one of these, an attempt's alert would look the same. Pid 1 is the last of a process's ancestors.
        let has_cgroups = alert.has_whole_cgroups() && !self.by_cgroup.is_empty();
        let has_ancestors = alert.lineage().any(|pid| pid == 1) && !self.by_pid.is_empty();
        let is_known = !alert.is_system_call || has_cgroups || has_ancestors;
        match running.find(|(harness, _)| is_own(**harness)) {
            Some(((host, _), _)) => (Place::Harness, Some(host)),
            None if is_known => (Place::Stray(StrayReason::NoArena), None),
            None => (Place::Stray(StrayReason::TooFewFields), None),
        }
    }
}

impl Arena<'_> {
    fn place(&self, alert: &Alert) -> Place {
        // The init plants files and opens sockets for the harness, while calls run too.
        let is_init = alert.pid.is_some() && alert.pid == self.record.pid;
        if !is_init && self.calls.as_ref().is_some_and(|calls| calls.contains(&alert.time)) {
            self.of_calls
        } else if is_near(&self.life, alert.time) {
            Place::Harness
        } else {
            Place::Stray(StrayReason::WrongTime)
        }
    }
}
