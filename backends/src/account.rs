//! A built-in tier's account of one call: its events, and why it ended.

use sandrill_api::{Event, EventKind, Exit, Layer, Limit, Limits, Status, Watcher};
use sandrill_sys::cgroup::Counts;

use crate::streams::exit_of;

/// A call can be refused without end, so repeats are counted and only so many kinds are kept.
const MAX_EVENTS: usize = 512;

pub(crate) struct Log<'a> {
    pub events: Vec<Event>,
    watcher: &'a dyn Watcher,
}

impl<'a> Log<'a> {
    pub fn new(watcher: &'a dyn Watcher) -> Self {
        Self { events: Vec::new(), watcher }
    }

    pub fn add(&mut self, event: Event) {
        // Allowed requests must not crowd out a refusal, nor refusals a kill.
        let most = match event.kind {
            EventKind::Allowed | EventKind::Logged => MAX_EVENTS / 2,
            EventKind::Killed => MAX_EVENTS * 2,
            _ => MAX_EVENTS,
        };
        let (room, same) = (self.events.len() < most, |other: &&mut Event| {
            other.kind == event.kind && other.rule == event.rule && other.subject == event.subject
        });
        match self.events.iter_mut().find(same) {
            Some(earlier) => {
                earlier.count = earlier.count.saturating_add(event.count);
                self.watcher.further_event(&event);
            }
            None if room => {
                self.watcher.event(&event);
                self.events.push(event);
            }
            None => {
                self.watcher.further_event(&event);
                self.fold(event);
            }
        }
    }

    /// Keeps the count of a rule whose event has no room, or a report would say that it never fired.
    fn fold(&mut self, event: Event) {
        const REST: &str = "further calls";
        let is_rest = |other: &&mut Event| other.rule == event.rule && other.subject == REST;
        match self.events.iter_mut().find(is_rest) {
            Some(rest) => rest.count = rest.count.saturating_add(event.count),
            None if event.layer == Layer::Runtime => self.events.push(Event { subject: REST.into(), ..event }),
            None => {}
        }
    }

    pub fn killed_at(&mut self, limit: Limit) -> Exit {
        self.add(Event::new(EventKind::Killed, Layer::Limit, format!("limits.{limit}"), "the call"));
        Exit::Limit(limit)
    }

    /// Why a call ended with this status, given how often its cgroup acted.
    pub fn explain(&mut self, status: Status, counts: Counts, limits: &Limits) -> Exit {
        for (count, kind, rule, subject) in [
            (counts.refused_forks, EventKind::Refused, "limits.pids", "a new process"),
            (counts.memory_kills, EventKind::Killed, "limits.memory", "a process"),
        ] {
            if count > 0 {
                self.add(Event { count, ..Event::new(kind, Layer::Limit, rule, subject) });
            }
        }
        let cpu_limit = limits.get(Limit::CpuTime);
        // The kernel counts ticks towards the limit, and under load those run well ahead of the time that it reports.
        let spent = cpu_limit.is_some_and(|millis| status.cpu_time.as_millis() * 4 >= u128::from(millis) * 3);
        match exit_of(status.raw) {
            Exit::Signal(libc::SIGKILL) if counts.memory_kills > 0 => Exit::Limit(Limit::Memory),
            Exit::Signal(libc::SIGKILL | libc::SIGXCPU) if spent => self.killed_at(Limit::CpuTime),
            Exit::Signal(libc::SIGXFSZ) => self.killed_at(Limit::FileSize),
            exit => exit,
        }
    }
}
