//! An execution holds one of a drill's jobs while it computes, and lets go of it once it only waits.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::{Notify, Semaphore};

tokio::task_local! {
    static WAITS: Arc<Notify>;
}

/// Holds one of `turns` until `work` ends or begins to wait.
pub async fn in_turn<T>(turns: &Semaphore, work: impl Future<Output = T>) -> T {
    let (turn, waits) = (turns.acquire().await, Arc::new(Notify::new()));
    let mut work = pin!(WAITS.scope(waits.clone(), work));
    tokio::select! {
        done = &mut work => return done,
        () = waits.notified() => drop(turn),
    }
    work.await
}

/// Says that most of what is left of this execution is waiting.
pub(super) fn begin_waiting() {
    _ = WAITS.try_with(|waits| waits.notify_one());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_turn_is_free_from_when_its_holder_begins_to_wait() {
        let turns = Semaphore::new(1);
        let work = async {
            tokio::task::yield_now().await;
            let while_computing = turns.available_permits();
            begin_waiting();
            (while_computing, turns.acquire().await.is_ok())
        };
        assert_eq!(in_turn(&turns, work).await, (0, true));
    }
}
