//! The one evaluator of a sandbox, and what it must remember so that one act is one decision.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use sandrill_api::{Event, EventKind, Layer};
use sandrill_config::printable;
use sandrill_policy::rules::{CallKind, Evaluator, Rules, RuntimeCall};
use tokio::io::AsyncWriteExt;

use super::agreed::{ALLOWED, MAX_ANSWER, SOCKET};
use super::question::{self, MAX_BYTES, Question, Unreadable};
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
}

struct Memory {
    evaluator: Evaluator,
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

    fn decide(&mut self, call: &RuntimeCall, now: Instant, queue: &EventQueue) -> Result<(), Refused> {
        let ruling = self.evaluator.decide(call, now);
        let why = ruling.events.iter().find(|event| event.kind == EventKind::Refused).cloned();
        ruling.events.into_iter().for_each(|event| queue.add(event));
        if ruling.is_allowed { Ok(()) } else { Err(why.map_or(Refused::Unexplained, Refused::By)) }
    }
}

impl RuleService {
    pub(super) fn new(rules: Rules, has_proxy: bool) -> Self {
        let memory = Memory { evaluator: Evaluator::new(rules), passes: VecDeque::new(), names: VecDeque::new() };
        Self { has_proxy, hasher: RandomState::new(), memory: Mutex::new(memory) }
    }

    /// For the proxy, which has the facts itself and takes none from the sandbox.
    pub fn decide(&self, call: &RuntimeCall, queue: &EventQueue) -> Result<(), Refused> {
        lock(&self.memory).decide(call, Instant::now(), queue)
    }

    pub(super) fn answer(&self, question: Question, now: Instant, queue: &EventQueue) -> Result<(), Refused> {
        let mut memory = lock(&self.memory);
        let (mut call, is_announced) = match question {
            Question::Ask(call) => (call, false),
            Question::Announce(call) => (call, true),
            Question::Found(name, addresses) => {
                if name.parse::<IpAddr>().is_err() {
                    memory.names.retain(|(other, _)| *other != name);
                    memory.names.push_front((name, addresses));
                    memory.names.truncate(MAX_REMEMBERED);
                }
                return Ok(());
            }
        };
        let to_proxy = (call.ip, call.port) == (Some(Ipv4Addr::LOCALHOST.into()), Some(PROXY_PORT));
        match CallKind::named(&call.name) {
            // The act is the connection that the proxy makes, and the proxy asks about that.
            Some(CallKind::Connect) if to_proxy && self.has_proxy => return Ok(()),
            Some(CallKind::Connect) => memory.complete(&mut call),
            // An address is not looked up.
            Some(CallKind::Resolve) if call.host.is_none() => return Ok(()),
            Some(CallKind::Resolve | CallKind::Run) => {}
            _ => return memory.decide(&call, now, queue),
        }
        let peer = call.ip.ok_or(&call.host);
        let act = self.hasher.hash_one((&call.name, &call.argv, call.paths.last(), peer, call.port));
        memory.passes.retain(|(_, since)| now.saturating_duration_since(*since) < PASS_TIME);
        if !is_announced && let Some(index) = memory.passes.iter().rposition(|(other, _)| *other == act) {
            memory.passes.remove(index);
            return Ok(());
        }
        memory.decide(&call, now, queue)?;
        if is_announced {
            memory.passes.push_front((act, now));
            memory.passes.truncate(MAX_REMEMBERED);
        }
        Ok(())
    }
}

#[async_trait]
impl Service for RuleService {
    fn socket(&self) -> &Path {
        Path::new(SOCKET)
    }

    async fn serve(&self, mut client: Box<dyn Client>, queue: &EventQueue) {
        let exchange = async {
            let answer = match question::read(&mut client).await {
                Ok(question) => self.answer(question, Instant::now(), queue),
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
