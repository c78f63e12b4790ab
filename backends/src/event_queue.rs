//! Events on their way from the tasks that serve a call to that call's log.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sandrill_api::Event;
use tokio::sync::Notify;

/// Kinds of event that may wait to be collected.
const MAX_PENDING: usize = 1024;

/// Writing never waits, so an event is there before its client can react.
#[derive(Default)]
pub(crate) struct EventQueue {
    pending: Mutex<VecDeque<Event>>,
    written: Notify,
}

impl EventQueue {
    pub fn add(&self, new: Event) {
        let mut pending = lock(&self.pending);
        let has_room = pending.len() < MAX_PENDING;
        match pending.iter_mut().find(|old| (old.kind, &old.rule, &old.subject) == (new.kind, &new.rule, &new.subject))
        {
            Some(earlier) => earlier.count += new.count,
            None if has_room => pending.push_back(new),
            None => {}
        }
        self.written.notify_one();
    }

    /// Safe to cancel.
    pub async fn next(&self) -> Event {
        loop {
            // A call that is refused in a loop must not keep the runtime from its other work.
            tokio::task::coop::consume_budget().await;
            if let Some(event) = lock(&self.pending).pop_front() {
                return event;
            }
            self.written.notified().await;
        }
    }

    pub fn rest(&self) -> Vec<Event> {
        lock(&self.pending).drain(..).collect()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
