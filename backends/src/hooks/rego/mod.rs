//! Has a policy's Rego evaluated by `worker` processes, which all sandboxes of a tier share.

pub mod worker;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sandrill_policy::rego::{Firing, Input, Rego, RegoLayer};
use tokio::sync::Semaphore;
use worker::{CPU_TIME, MEMORY_BYTES, Reply, Request};

use crate::event_queue::lock;
use crate::launcher::Helper;

const MAX_WORKERS: usize = 8;
/// For a worker that gets no CPU. It is shorter than the time for a hook's question, so that the refusal has an event.
const WALL_TIME: Duration = Duration::from_secs(8);

/// The command that a sandbox was given.
pub type Task = Arc<[String]>;

pub struct RegoPool {
    rego: Rego,
    idle: Mutex<Vec<Worker>>,
    turns: Semaphore,
}

struct Worker {
    helper: Helper,
    /// That of its last request. There is none before the first.
    task: Option<Task>,
}

impl RegoPool {
    pub fn new(rego: Rego) -> Self {
        Self { rego, idle: Mutex::default(), turns: Semaphore::new(MAX_WORKERS) }
    }

    pub fn rego(&self) -> &Rego {
        &self.rego
    }

    /// Starts a worker if there is none, so that it gets ready while a sandbox does.
    pub(super) fn warm(&self) {
        let mut idle = lock(&self.idle);
        if !self.rego.is_empty() && idle.is_empty() && self.turns.available_permits() == MAX_WORKERS {
            idle.extend(Worker::start());
        }
    }

    /// What each layer that is about such calls makes of this one. A layer's failure does not silence the others.
    pub async fn evaluate(&self, input: &Input, task: &Task) -> Vec<(&RegoLayer, Result<Vec<Firing>, String>)> {
        let _turn = self.turns.acquire().await;
        let mut results = Vec::new();
        for (position, layer) in self.rego.layers.iter().enumerate().filter(|(_, layer)| layer.watches(input.kind)) {
            results.push((layer, self.evaluate_layer(position, input, task).await));
        }
        results
    }

    /// If this is cancelled its worker is dropped, so that no later call can get this one's reply.
    async fn evaluate_layer(&self, position: usize, input: &Input, task: &Task) -> Reply {
        loop {
            let waiting = lock(&self.idle).pop();
            let is_new = waiting.is_none();
            let worker = waiting.map_or_else(Worker::start, Ok);
            let mut worker = worker.map_err(|error| format!("its evaluator did not start: {error}"))?;
            let told = worker.task.replace(task.clone());
            let request = Request {
                rego: told.is_none().then(|| self.rego.clone()),
                task: told.is_none_or(|told| !Arc::ptr_eq(&told, task)).then(|| task.to_vec()),
                position,
                input: input.clone(),
            };
            match worker.helper.channel().send(&request, &[]).await {
                Ok(()) => return self.reply_of(worker).await,
                // A worker that was killed while it waited says nothing about this call.
                Err(_) if !is_new => _ = worker.helper.kill().await,
                Err(error) => return Err(format!("its evaluator cannot be reached: {error}")),
            }
        }
    }

    async fn reply_of(&self, worker: Worker) -> Reply {
        let received = tokio::time::timeout(WALL_TIME, worker.helper.channel().receive::<Reply>()).await;
        if let Ok(Ok(Some((reply, _)))) = received {
            lock(&self.idle).push(worker);
            return reply;
        }
        Err(match worker.helper.kill().await.and_then(|status| status.signal()) {
            _ if received.is_err() => format!("it gave no answer in {} s", WALL_TIME.as_secs()),
            Some(libc::SIGPROF) => format!("it took more than {} ms of CPU time", CPU_TIME.as_millis()),
            Some(libc::SIGABRT) => format!("it needed more than {} MiB of memory", MEMORY_BYTES >> 20),
            Some(libc::SIGSEGV) => "it nested too deeply, as a function that calls itself does".into(),
            _ => "its evaluator crashed".into(),
        })
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        Ok(Self { helper: Helper::start_outside_sandboxes(worker::ROLE)?, task: None })
    }
}
