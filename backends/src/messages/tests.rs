use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ed25519_dalek::{Signer, SigningKey};
use proptest::prelude::*;
use sandrill_api::EventKind;
use sandrill_api::messages::{Channel, MAX_WAITING, Mailboxes, Messaging};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::service::{Envelope, MAX_BODY, MessageService, Rule, SigningState};
use super::socket::MAX_REQUEST;
use super::{MessageConfig, json};
use crate::event_queue::EventQueue;
use crate::services::Service;

/// It has `both` and `other`, and `in` only to receive and `out` only to send.
fn tier(schema: Value) -> MessageConfig {
    let channel =
        |(name, send, receive): (&str, _, _)| (name.into(), Channel { send, receive, schema: schema.to_string() });
    let channels =
        [("both", true, true), ("other", true, true), ("in", false, true), ("out", true, false)].map(channel);
    MessageConfig::new(Messaging { tier: "test".into(), channels: channels.into(), ..Messaging::default() }).unwrap()
}

fn sandboxes<const N: usize>(schema: Value) -> [MessageService; N] {
    let (config, mailboxes) = (tier(schema), Arc::<Mailboxes>::default());
    std::array::from_fn(|_| config.service(mailboxes.clone()).unwrap())
}

fn seal(pen: SigningState, body: &str) -> Envelope {
    let key = SigningKey::from_bytes(&BASE64.decode(pen.key).unwrap().try_into().unwrap());
    let (sender, channel, number) = (pen.sender, "both".into(), pen.number);
    let unsigned = Envelope { sender, channel, number, body: body.into(), signature: String::new() };
    Envelope { signature: BASE64.encode(key.sign(unsigned.signed_text().as_bytes()).to_bytes()), ..unsigned }
}

fn send(service: &MessageService, body: &str) -> Result<(), Rule> {
    service.send(seal(service.pen("both").unwrap(), body)).map_err(|refusal| refusal.rule)
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Honest,
    Number(u64),
    Replay,
    OthersKey,
    OthersPen,
    ChangedBody,
    ChangedNumber,
    ChangedChannel,
    FlippedBit(usize),
    Malformed(&'static str),
}

fn acts() -> impl Strategy<Value = Act> {
    use Act::*;
    prop_oneof![
        3 => Just(Honest),
        2 => prop_oneof![0..5u64, Just(u64::MAX)].prop_map(Number),
        5 => prop::sample::select(&[Replay, OthersKey, OthersPen, ChangedBody, ChangedNumber, ChangedChannel][..]),
        1 => (0..512usize).prop_map(FlippedBit),
        1 => prop::sample::select(&["", "1.5", "\"1\"", "[1]", "1 2", "NaN"][..]).prop_map(Malformed),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 16, ..ProptestConfig::default()
    })]

    #[test]
    fn just_the_honest_messages_arrive_once_and_in_order(script in prop::collection::vec((0..2usize, acts()), 1..12)) {
        let services: [MessageService; 2] = sandboxes(json!({"type": "integer"}));
        let (mut expected, mut sent) = (Vec::new(), [Vec::<Envelope>::new(), Vec::new()]);
        for (index, (who, act)) in script.into_iter().enumerate() {
            let (pen, other) = (services[who].pen("both").unwrap(), services[1 - who].pen("both").unwrap());
            let (body, next) = (index.to_string(), sent[who].len() as u64 + 1);
            prop_assert_eq!(pen.number, next);
            let (envelope, rule) = match act {
                Act::Number(number) => (seal(SigningState { number, ..pen }, &body), (number != next).then_some(Rule::Sequence)),
                Act::Replay if next > 1 => (sent[who][index % sent[who].len()].clone(), Some(Rule::Sequence)),
                Act::Honest | Act::Replay => (seal(pen, &body), None),
                Act::OthersKey => (seal(SigningState { key: other.key, ..pen }, &body), Some(Rule::Signature)),
                Act::OthersPen => (seal(other, &body), Some(Rule::Signature)),
                Act::ChangedBody => (Envelope { body, ..seal(pen, "-1") }, Some(Rule::Signature)),
                Act::ChangedNumber => (Envelope { number: next, ..seal(SigningState { number: 0, ..pen }, &body) }, Some(Rule::Signature)),
                Act::ChangedChannel => (Envelope { channel: "other".into(), ..seal(pen, &body) }, Some(Rule::Signature)),
                Act::FlippedBit(bit) => {
                    let envelope = seal(pen, &body);
                    let mut signature = BASE64.decode(&envelope.signature).unwrap();
                    signature[bit / 8] ^= 1 << (bit % 8);
                    (Envelope { signature: BASE64.encode(signature), ..envelope }, Some(Rule::Signature))
                }
                Act::Malformed(body) => (seal(pen, body), Some(Rule::Schema)),
            };
            prop_assert_eq!(services[who].send(envelope.clone()).err().map(|refusal| refusal.rule), rule, "{:?}", act);
            if rule.is_none() {
                expected.push((envelope.sender.clone(), next, envelope.body.clone()));
                sent[who].push(envelope);
            }
        }
        let arrived = std::iter::from_fn(|| services[0].receive("both").unwrap());
        prop_assert_eq!(arrived.map(|it| (it.sender, it.number, it.body)).collect::<Vec<_>>(), expected);
        prop_assert_eq!(services[0].receive("other").unwrap(), None);
    }

    #[test]
    fn a_key_that_is_repeated_is_refused_at_any_depth(keys in prop::collection::vec("[ab]{1,2}", 1..4), depth in 0..4usize) {
        let entries: Vec<String> = keys.iter().map(|key| format!("\"{key}\": [null, true, -1, 1, 0.5, \"x\"]")).collect();
        let body = format!("{}{{{}}}{}", "[{\"a\": ".repeat(depth), entries.join(","), "}]".repeat(depth));
        let are_distinct = keys.iter().collect::<std::collections::BTreeSet<_>>().len() == keys.len();
        prop_assert_eq!(json::parse(&body).is_ok(), are_distinct, "{}", body);
    }
}

#[test]
fn a_body_that_could_be_read_in_two_ways_or_not_at_all_is_refused() {
    for body in [r#"{"a": 1, "\u0061": 2}"#, r#"{"$serde_json::private::RawValue": "1"}"#, &"[".repeat(MAX_BODY)] {
        assert!(json::parse(body).is_err(), "{body:.40}");
    }
}

#[test]
fn a_tier_sends_and_receives_only_where_it_may() {
    let [service] = sandboxes(json!({}));
    for channel in ["in", "undeclared"] {
        let envelope = Envelope { channel: channel.into(), ..seal(service.pen("both").unwrap(), "1") };
        assert_eq!(service.send(envelope).unwrap_err().rule, Rule::Channel);
    }
    for channel in ["out", "undeclared"] {
        assert_eq!(service.receive(channel).unwrap_err().rule, Rule::Channel);
    }
}

#[test]
fn size_and_waiting_messages_are_bounded() {
    let [service] = sandboxes(json!({}));
    let body = |length: usize| format!("\"{}\"", "x".repeat(length - 2));
    assert_eq!((send(&service, &body(MAX_BODY + 1)), send(&service, &body(MAX_BODY))), (Err(Rule::Size), Ok(())));
    let first = service.receive("both").unwrap().unwrap();
    assert_eq!(first.body, body(MAX_BODY));
    let mailboxes = Arc::<Mailboxes>::default();
    assert!((0..MAX_WAITING).all(|_| mailboxes.put("both", first.clone())));
    let service = tier(json!({})).service(mailboxes).unwrap();
    assert_eq!(send(&service, "1"), Err(Rule::Size));
    assert_eq!(service.receive("both").unwrap(), Some(first));
    assert_eq!((send(&service, "1"), service.pen("both").unwrap().number), (Ok(()), 2));
}

async fn ask(service: &MessageService, request: &str, queue: &EventQueue) -> Value {
    let (mut ours, theirs) = tokio::io::duplex(2 * MAX_REQUEST);
    ours.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    service.serve(Box::new(theirs), queue).await;
    let mut answer = String::new();
    ours.read_to_string(&mut answer).await.unwrap();
    serde_json::from_str(&answer).unwrap()
}

fn request(envelope: Envelope) -> String {
    let Envelope { sender, channel, number, body, signature } = envelope;
    json!({"send": {"sender": sender, "channel": channel, "number": number, "body": body, "signature": signature}})
        .to_string()
}

const WAIT: &str = r#"{"receive": {"channel": "both", "wait_ms": 60000}}"#;

#[tokio::test]
async fn each_refusal_is_an_event_that_holds_nothing_of_the_message() {
    let [service] = sandboxes(json!({"type": "object", "additionalProperties": false}));
    let pen = || service.pen("both").unwrap();
    for (rule, line) in [
        ("channel", request(Envelope { channel: "SECRET".into(), ..seal(pen(), "{}") })),
        ("signature", request(Envelope { sender: "SECRET".into(), ..seal(pen(), "{}") })),
        ("sequence", request(seal(SigningState { number: 2, ..pen() }, "\"SECRET\""))),
        ("schema", request(seal(pen(), r#"{"SECRET": 1}"#))),
        ("schema", r#"{"SECRET": {}}"#.into()),
        ("size", "SECRET".repeat(MAX_REQUEST / 5)),
    ] {
        let (queue, rule) = (EventQueue::default(), format!("messages.{rule}"));
        assert_eq!(ask(&service, &line, &queue).await["refused"], rule);
        let [event] = &queue.rest()[..] else { panic!("{rule} is not one event") };
        assert!(
            (event.kind, &event.rule) == (EventKind::Refused, &rule) && !event.subject.contains("SECRET"),
            "{event}"
        );
    }
    assert_eq!(service.receive("both").unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_receiver_waits_for_a_message_that_fits_its_own_schema() {
    let (mailboxes, queue) = (Arc::<Mailboxes>::default(), EventQueue::default());
    let [lax, strict] = [json!({}), json!({"type": "integer"})].map(|it| tier(it).service(mailboxes.clone()).unwrap());
    let sending = async {
        for body in ["[]", "7"] {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            ask(&lax, &request(seal(lax.pen("both").unwrap(), body)), &EventQueue::default()).await;
        }
    };
    let (answer, ()) = tokio::join!(ask(&strict, WAIT, &queue), sending);
    let sender = lax.pen("both").unwrap().sender;
    assert_eq!(answer["message"], json!({"sender": sender, "tier": "test", "number": 2, "body": "7"}));
    let rules: Vec<String> = queue.rest().into_iter().map(|event| event.rule).collect();
    assert_eq!(rules, ["messages.schema", "messages.receive"]);
    assert_eq!(ask(&strict, WAIT, &queue).await, json!({"message": null}));
}
