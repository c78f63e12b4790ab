//! The rule service behind a dispatcher, with clients in memory and a paused clock.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use sandrill_config::Document;
use sandrill_policy::Place;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::question::{MAX_BYTES, Question, parse};
use super::service::{PASS_TIME, QUESTION_TIME};
use super::*;
use crate::event_queue::EventQueue;
use crate::services::{Dispatcher, MAX_CONNECTIONS};

const RULES: &str = "rules:
  - { id: all, match: { runtime_call: subprocess.run }, action: log }
  - { id: near, match: { runtime_call: socket.connect, remote_ip_cidr: [127.0.0.0/8] }, action: deny }
  - { id: paste, match: { runtime_call: socket.connect, host_any: [paste.test] }, action: deny }";

fn policy(more: &str) -> Policy {
    let mut policy = Policy::default();
    policy.apply(&Document::parse("test", format!("{RULES}\n{more}")).unwrap()).unwrap();
    policy
}

fn rule_service(more: &str) -> Arc<RuleService> {
    Hooks::of(&policy(more)).unwrap().unwrap().rule_service()
}

/// Spaces stand for NULs.
fn question(fields: &str) -> Question {
    parse(fields.replace(' ', "\0").as_bytes()).unwrap()
}

fn dial(board: &mut Dispatcher) -> DuplexStream {
    let (ours, theirs) = tokio::io::duplex(64 << 10);
    board.serve(Path::new(agreed::SOCKET), theirs);
    ours
}

async fn say(mut client: DuplexStream, bytes: &[u8]) -> String {
    let mut answer = String::new();
    _ = client.write_all(bytes).await;
    client.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn an_announced_act_covers_one_sight_of_the_same_act_for_a_while() {
    let (announced, seen) =
        ("!subprocess.run als d/ pbin/ls r/usr/bin/ls", "?subprocess.run als p/bin/ls r/usr/bin/ls");
    for (second, delay, decisions) in [
        (vec![seen], Duration::ZERO, 1),
        (vec![seen, seen], Duration::ZERO, 2),
        (vec![announced, seen, seen], Duration::ZERO, 2),
        (vec![seen], PASS_TIME, 2),
        (vec!["?subprocess.run als a-l r/usr/bin/ls"], Duration::ZERO, 2),
        (vec!["?subprocess.run als r/tmp/ls"], Duration::ZERO, 2),
    ] {
        let (rule_service, queue, now) = (rule_service(""), EventQueue::default(), Instant::now());
        rule_service.answer(question(announced), now, &queue).await.unwrap();
        for fields in &second {
            rule_service.answer(question(fields), now + delay, &queue).await.unwrap();
        }
        assert_eq!(queue.rest().iter().map(|event| event.count).sum::<u64>(), decisions, "{second:?}");
    }
}

#[tokio::test]
async fn an_address_is_known_by_any_spelling_and_by_the_name_that_led_to_it() {
    let (rule_service, queue) = (rule_service(""), EventQueue::default());
    let rule = async |fields: &str| {
        rule_service
            .answer(question(fields), Instant::now(), &queue)
            .await
            .err()
            .map(|why| why.to_string())
            .unwrap_or_default()
    };
    for host in ["127.0.0.1", "::ffff:127.0.0.1", "::ffff:7f00:1%lo", "0.0.0.0"] {
        // A refusal earns no pass.
        for how in ["!", "?"] {
            assert!(rule(&format!("{how}socket.connect h{host} n80")).await.contains("rules.near"));
        }
    }
    assert_eq!(rule("?socket.connect h192.0.2.1 n80").await, "");
    rule("=Paste.Test. h192.0.2.1").await;
    assert!(rule("?socket.connect h192.0.2.1 n80").await.contains("rules.paste"));
    rule("=own.test h127.0.0.2").await;
    assert!(rule("!socket.connect hown.test n80").await.contains("rules.near"));
}

#[tokio::test]
async fn the_way_to_the_proxy_is_no_decision_where_there_is_a_proxy() {
    let fields = format!("?socket.connect h127.0.0.1 n{}", crate::proxy::PORT);
    let is_allowed =
        async |more| rule_service(more).answer(question(&fields), Instant::now(), &EventQueue::default()).await.is_ok();
    assert!(is_allowed("network: { allow: [site.test:80] }").await && !is_allowed("").await);
}

#[test]
fn a_policy_that_covers_the_hooks_is_refused() {
    for path in ["/", "/.sandrill", "/.sandrill/hooks"] {
        let mut policy = policy("");
        policy.filesystem.places.insert(path.into(), Place::Hidden);
        assert!(Hooks::of(&policy).is_err_and(|error| error.to_string().contains(path)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_gets_only_so_much_time_room_and_company() {
    let mut board = Dispatcher::new([rule_service("") as _]);
    let since = tokio::time::Instant::now();
    assert_eq!(say(dial(&mut board), b"?subprocess.run\0a").await, "");
    assert_eq!(since.elapsed(), QUESTION_TIME);
    assert!(say(dial(&mut board), &vec![b'a'; 2 * MAX_BYTES]).await.contains("more than 1 MiB"));
    let long = [&b"?socket.connect\0h127.0.0.1\0a"[..], &[b'\n'; 5000], b"\0\0"].concat();
    let answer = say(dial(&mut board), &long).await;
    assert!(answer.len() <= agreed::MAX_ANSWER && answer.lines().count() == 1 && answer.contains("rules.near"));

    let (since, stalled): (_, Vec<_>) =
        (tokio::time::Instant::now(), (0..4 * MAX_CONNECTIONS).map(|_| dial(&mut board)).collect());
    assert_eq!(say(dial(&mut board), b"?subprocess.run\0\0").await, "");
    assert_eq!(board.stop().await.len(), 2);
    assert_eq!(since.elapsed(), Duration::ZERO);
    drop(stalled);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(11),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_is_sent_a_path_is_absolute_and_has_no_dots(
        fields in "[?!=x](file\\.read|socket\\.connect)( [adprhnm][a./:0-2%]{0,8}){0,6}",
    ) {
        if let Some(Question::Ask(call) | Question::Announce(call)) = parse(fields.replace(' ', "\0").as_bytes()) {
            for path in call.paths.iter().map(|path| path.to_str().unwrap()) {
                prop_assert!(path.starts_with('/') && path.split('/').all(|part| part != "." && part != ".."));
            }
        }
    }

    #[test]
    fn arguments_arrive_as_they_were_sent(argv in prop::collection::vec("[^\\x00]{0,6}", 0..6)) {
        let fields: String = argv.iter().map(|word| format!("\0a{word}")).collect();
        let parsed = parse(format!("?subprocess.run{fields}").as_bytes());
        prop_assert!(matches!(parsed, Some(Question::Ask(call)) if call.argv == argv));
    }
}
