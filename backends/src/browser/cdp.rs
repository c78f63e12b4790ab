//! Commands and their answers. Events go to `tabs`, in the order in which they came.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::transport::Transport;

/// The session of the browser itself.
pub(super) const BROWSER: &str = "";
/// Commands that are waiting to be written. A browser that is further behind than this is given up.
const QUEUE: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the browser has gone")]
    Gone,
    /// The action could not be done, and the browser goes on.
    #[error("{0}")]
    Action(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message {
    id: Option<u64>,
    #[serde(default)]
    result: Value,
    error: Option<Value>,
    #[serde(default)]
    pub method: String,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub session_id: String,
}

type Answer = oneshot::Sender<Result<Value, Failure>>;

struct Waiting {
    last: u64,
    /// With each command's session. There are none once the browser has gone.
    answers: Option<HashMap<u64, (String, Answer)>>,
}

#[derive(Clone)]
pub(super) struct Cdp {
    queue: mpsc::Sender<String>,
    waiting: Arc<Mutex<Waiting>>,
}

impl Cdp {
    /// The connection lasts as long as the tasks do. `hear` gets no message when it has ended.
    pub fn open(
        Transport { mut from, mut to }: Transport,
        hear: impl Fn(&Self, Option<Message>) + Send + 'static,
    ) -> (Self, JoinSet<()>) {
        let (queue, mut queued) = mpsc::channel(QUEUE);
        let cdp = Self { queue, waiting: Arc::new(Mutex::new(Waiting { last: 0, answers: Some(HashMap::new()) })) };
        let (mut tasks, own) = (JoinSet::new(), cdp.clone());
        tasks.spawn(async move {
            while let Some(command) = queued.recv().await {
                _ = to.send(command).await;
            }
        });
        tasks.spawn(async move {
            while let Some(bytes) = from.next().await {
                // A page that logs without end must not keep the runtime from its other work.
                tokio::task::coop::consume_budget().await;
                match parse(bytes) {
                    Some(message) if message.id.is_some() => own.answer(message),
                    Some(event) => hear(&own, Some(event)),
                    None => {}
                }
            }
            own.waiting().answers = None;
            hear(&own, None);
        });
        (cdp, tasks)
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, Message { id, result, error, .. }: Message) {
        if let Some((_, answer)) = self.waiting().answers.as_mut().zip(id).and_then(|(all, id)| all.remove(&id)) {
            let why = |error: Value| Failure::Action(error["message"].as_str().unwrap_or("it was refused").into());
            _ = answer.send(error.map_or(Ok(result), |error| Err(why(error))));
        }
    }

    /// A page that has closed or crashed answers nothing more.
    pub fn abandon(&self, session: &str) {
        let mut waiting = self.waiting();
        for (_, (_, answer)) in waiting.answers.iter_mut().flat_map(|all| all.extract_if(|_, (own, _)| own == session))
        {
            _ = answer.send(Err(Failure::Action("the page has gone".into())));
        }
    }

    fn submit(&self, session: &str, method: &str, params: Value, answer: Option<Answer>) {
        let mut waiting = self.waiting();
        waiting.last += 1;
        let (id, mut message) = (waiting.last, json!({ "id": waiting.last, "method": method, "params": params }));
        if session != BROWSER {
            message["sessionId"] = session.into();
        }
        if let (Ok(()), Some(all), Some(answer)) =
            (self.queue.try_send(message.to_string()), &mut waiting.answers, answer)
        {
            all.insert(id, (session.into(), answer));
        }
    }

    /// Sends a command whose answer does not matter.
    pub fn tell(&self, session: &str, method: &str, params: Value) {
        self.submit(session, method, params, None);
    }

    pub async fn ask(&self, session: &str, method: &str, params: Value) -> Result<Value, Failure> {
        self.ask_as(session, method, params).await
    }

    /// Each Chromium adds new words to its answers, so `T` should name only those that it needs.
    pub async fn ask_as<T: DeserializeOwned>(&self, session: &str, method: &str, params: Value) -> Result<T, Failure> {
        let (answer, answered) = oneshot::channel();
        self.submit(session, method, params, Some(answer));
        let result = answered.await.map_err(|_| Failure::Gone)??;
        T::deserialize(result).map_err(|error| Failure::Action(format!("the browser's answer is unreadable: {error}")))
    }
}

/// A page's text may hold half of a surrogate pair, which Chromium passes on and JSON readers refuse.
fn parse(mut bytes: Vec<u8>) -> Option<Message> {
    let half = |bytes: &[u8]| match bytes {
        [b'\\', b'u', b'd' | b'D', digit, _, _, ..] => (*digit as char).to_digit(16).filter(|digit| *digit >= 8),
        _ => None,
    };
    if let Ok(message) = serde_json::from_slice(&bytes) {
        return Some(message);
    }
    let mut at = 0;
    while let Some(rest) = bytes.get(at..).filter(|rest| !rest.is_empty()) {
        at += match (half(rest), rest.get(6..).and_then(half)) {
            (Some(..12), Some(12..)) => 12,
            (Some(_), _) => {
                bytes[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ => 1 + usize::from(rest[0] == b'\\'),
        };
    }
    serde_json::from_str(&String::from_utf8_lossy(&bytes)).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_message() {
        let message = super::parse(br#"{"method":"m","params":"\ud83d \ud83d\ude00 \\ud800 \udc00"}"#.into()).unwrap();
        assert_eq!(message.params, "\u{fffd} \u{1f600} \\ud800 \u{fffd}");
    }
}
