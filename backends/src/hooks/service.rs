//! The one evaluator of a sandbox, and what it must remember so that one act is one decision.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use sandrill_api::{Call, Event, EventKind, Layer};
use sandrill_config::printable;
use sandrill_policy::rego::Input;
use sandrill_policy::rules::{CallKind, Evaluator, Rules, RuntimeCall};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use super::agreed::{ALLOWED, MAX_ANSWER, SOCKET};
use super::question::{self, MAX_BYTES, Question, Unreadable};
use super::rego::{RegoPool, Task};
use crate::event_queue::{EventQueue, lock};
use crate::services::{Client, PROXY_PORT, Service};

/// For a question to come and its answer to go.
pub(super) const QUESTION_TIME: Duration = Duration::from_secs(10);
/// For the library to see an act that a runtime's hook has announced. After that it is decided again.
pub(super) const PASS_TIME: Duration = Duration::from_secs(10);
/// Of passes, and of names. The oldest go first.
const MAX_REMEMBERED: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    /// The event names the rule.
    #[error("{0}")]
    By(Event),
    #[error("runtime: the rules refused it")]
    Unexplained,
    #[error("runtime: refused, since the question cannot be read")]
    Malformed,
}

pub(crate) struct RuleService {
    has_proxy: bool,
    hasher: RandomState,
    memory: Mutex<Memory>,
    rego: Arc<RegoPool>,
    /// A sandbox has one evaluation at a time, so that it cannot occupy all of its tier's workers.
    rego_turn: Semaphore,
}

struct Memory {
    evaluator: Evaluator,
    task: Task,
    /// Acts that were announced and allowed, and which the library has not yet seen. Each serves once.
    passes: VecDeque<(u64, Instant)>,
    /// What the sandbox says that it has looked up, the latest first.
    names: VecDeque<(String, Vec<IpAddr>)>,
}

impl Memory {
    /// A program connects to an address or to a name, and a rule may be about the other.
    fn complete(&self, call: &mut RuntimeCall) {
        let mut names = self.names.iter();
        match (&call.host, call.ip) {
            (None, Some(ip)) => call.host = names.find(|(_, found)| found.contains(&ip)).map(|(name, _)| name.clone()),
            (Some(host), None) => {
                call.ip = names.find(|(name, _)| name == host).and_then(|(_, found)| found.first().copied());
            }
            _ => {}
        }
    }

    fn remember_name(&mut self, name: String, addresses: Vec<IpAddr>) {
        if name.parse::<IpAddr>().is_err() {
            self.names.retain(|(other, _)| *other != name);
            self.names.push_front((name, addresses));
            self.names.truncate(MAX_REMEMBERED);
        }
    }

    /// Uses up a pass for this act, if there is one.
    fn take_pass(&mut self, act: u64, now: Instant) -> bool {
        self.passes.retain(|(_, since)| now.saturating_duration_since(*since) < PASS_TIME);
        let index = self.passes.iter().rposition(|(other, _)| *other == act);
        index.and_then(|index| self.passes.remove(index)).is_some()
    }
}

impl RuleService {
    pub(super) fn new(rules: Rules, rego: Arc<RegoPool>, has_proxy: bool) -> Self {
        let (evaluator, task) = (Evaluator::new(rules), Task::default());
        let memory = Mutex::new(Memory { evaluator, task, passes: VecDeque::new(), names: VecDeque::new() });
        Self { has_proxy, hasher: RandomState::new(), memory, rego, rego_turn: Semaphore::new(1) }
    }

    /// Makes this call the task that Rego is told of.
    pub fn begin(&self, call: &Call) {
        if !self.rego.rego().is_empty() {
            lock(&self.memory).task = call.argv.iter().map(|word| word.to_string_lossy().into()).collect();
        }
    }

    /// The proxy asks here, since it has the facts itself and takes none from the sandbox.
    pub async fn decide(&self, call: &RuntimeCall, now: Instant, queue: &EventQueue) -> Result<(), Refused> {
        let mut ruling = lock(&self.memory).evaluator.decide(call, now);
        if let Some(kind) = CallKind::named(&call.name).filter(|kind| self.rego.rego().watches(*kind)) {
            let (count, task) = {
                let mut memory = lock(&self.memory);
                (memory.evaluator.count(kind, now), memory.task.clone())
            };
            // The YAML rules' events must not be lost if the question is given up while Rego is slow.
            let (certain, rest) = ruling.events.into_iter().partition(|event| event.kind != EventKind::Allowed);
            ruling.events = rest;
            let why = tell(certain, queue);
            let _turn = self.rego_turn.acquire().await;
            for (layer, result) in self.rego.evaluate(&Input::new(kind, call, count), &task).await {
                ruling.add_rego(call, layer.index, result);
            }
            return verdict(ruling.is_allowed, why.or(tell(ruling.events, queue)));
        }
        verdict(ruling.is_allowed, tell(ruling.events, queue))
    }

    pub(super) async fn answer(&self, question: Question, now: Instant, queue: &EventQueue) -> Result<(), Refused> {
        let (mut call, is_announced) = match question {
            Question::Ask(call) => (call, false),
            Question::Announce(call) => (call, true),
            Question::Found(name, addresses) => {
                lock(&self.memory).remember_name(name, addresses);
                return Ok(());
            }
        };
        let to_proxy = (call.ip, call.port) == (Some(Ipv4Addr::LOCALHOST.into()), Some(PROXY_PORT));
        match CallKind::named(&call.name) {
            // The act is the connection that the proxy makes, and the proxy asks about that.
            Some(CallKind::Connect) if to_proxy && self.has_proxy => return Ok(()),
            Some(CallKind::Connect) => lock(&self.memory).complete(&mut call),
            // An address is not looked up.
            Some(CallKind::Resolve) if call.host.is_none() => return Ok(()),
            Some(CallKind::Resolve | CallKind::Run) => {}
            _ => return self.decide(&call, now, queue).await,
        }
        let peer = call.ip.ok_or(&call.host);
        let act = self.hasher.hash_one((&call.name, &call.argv, call.paths.last(), peer, call.port));
        if !is_announced && lock(&self.memory).take_pass(act, now) {
            return Ok(());
        }
        self.decide(&call, now, queue).await?;
        if is_announced {
            let mut memory = lock(&self.memory);
            memory.passes.push_front((act, now));
            memory.passes.truncate(MAX_REMEMBERED);
        }
        Ok(())
    }
}

/// Queues the events, and returns the first refusal among them.
fn tell(events: Vec<Event>, queue: &EventQueue) -> Option<Event> {
    let refusal = events.iter().find(|event| event.kind == EventKind::Refused).cloned();
    events.into_iter().for_each(|event| queue.add(event));
    refusal
}

fn verdict(is_allowed: bool, why: Option<Event>) -> Result<(), Refused> {
    if is_allowed { Ok(()) } else { Err(why.map_or(Refused::Unexplained, Refused::By)) }
}

#[async_trait]
impl Service for RuleService {
    fn socket(&self) -> &Path {
        Path::new(SOCKET)
    }

    async fn serve(&self, mut client: Box<dyn Client>, queue: &EventQueue) {
        let exchange = async {
            let answer = match question::read(&mut client).await {
                Ok(question) => self.answer(question, Instant::now(), queue).await,
                Err(Unreadable::Malformed) => Err(Refused::Malformed),
                Err(Unreadable::TooLong) => {
                    let subject = format!("a call of more than {} MiB", MAX_BYTES >> 20);
                    let event = Event::new(EventKind::Refused, Layer::Runtime, "rules", subject);
                    queue.add(event.clone());
                    Err(Refused::By(event))
                }
            };
            client.write_all(&answer.map_or_else(|why| refusal(&why.to_string()), |()| ALLOWED.into())).await
        };
        _ = tokio::time::timeout(QUESTION_TIME, exchange).await;
    }
}

fn refusal(why: &str) -> Vec<u8> {
    let line = format!("sandrill: {}", printable(why)).replace('\n', " ");
    [&line.as_bytes()[..line.floor_char_boundary(MAX_ANSWER - 1)], b"\n"].concat()
}
