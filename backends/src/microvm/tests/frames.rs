//! A call whose guest is a script of frames.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use proptest::prelude::*;
use sandrill_api::{Call, Event, Exit, Launch, Launcher, Limit, Process, Status, Stream, Watcher};
use sandrill_policy::Policy;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

use super::{file, seeded};
use crate::microvm::copier::{self, Copier};
use crate::microvm::guest::exchange::Exchange;
use crate::microvm::link::{Link, MAX_BODY};
use crate::microvm::plan::Plan;
use crate::microvm::stop::Stop;
use crate::microvm::wire::codec::{self, HEADER};
use crate::microvm::wire::{CHUNK, Data, Dialled, Ended, Flow, FromGuest, MAX_TO_GUEST, Refused, ToGuest};

struct Nowhere;

#[async_trait]
impl Launcher for Nowhere {
    async fn spawn(&self, _: Launch) -> io::Result<Box<dyn Process>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn connect(&self, _: SocketAddr) -> io::Result<TcpStream> {
        Err(io::ErrorKind::Unsupported.into())
    }

    crate::launcher::bare_host!();
}

#[async_trait]
impl Process for Nowhere {
    async fn wait(&mut self) -> io::Result<Status> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn kill(&self) {}
}

#[derive(Default)]
struct Counter(AtomicUsize);

impl Watcher for Counter {
    fn output(&self, _: Stream, bytes: &[u8]) {
        self.0.fetch_add(bytes.len(), Ordering::Relaxed);
    }

    fn event(&self, _: &Event) {}
}

#[derive(Clone, Copy, PartialEq)]
enum Then {
    HangUp,
    Wait,
    Repeat,
}

const OUTPUT: u64 = 100_000;

/// The guest waits for its call, and sends `script`. The result has the call's events and how much it printed.
fn converse(script: Vec<u8>, then: Then) -> (Result<Exit, Stop>, Vec<Event>, usize) {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = Policy::default();
    policy.limits.0.extend([(Limit::Output, OUTPUT), (Limit::WallTime, 100)]);
    policy.network.allow.push("site.test:80".parse().unwrap());
    let plan = Plan::new(&policy, true, 1, folder.path()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            let mut orders = crate::microvm::link::Inbox::<_, ToGuest>::new(&mut theirs);
            while !matches!(orders.next().await.unwrap(), ToGuest::Call(_)) {}
            while theirs.write_all(&script).await.is_ok() && then == Then::Repeat {}
            if then == Then::Wait {
                tokio::time::sleep(Duration::from_secs(60)).await;
            }
        });
        let ((near, far), trees) = (std::os::unix::net::UnixStream::pair().unwrap(), plan.trees.clone());
        std::thread::spawn(move || copier::serve(&trees, &far));
        let (launcher, counter, mut link) =
            (Arc::new(Nowhere) as Arc<dyn Launcher>, Counter::default(), Link::new(ours));
        let mut exchange = Exchange::new(&mut link, &plan, &launcher, None, None, &counter);
        let call = Call { argv: vec!["true".into()], ..Call::default() };
        let outcome = exchange.run(&call, Copier::over(near, Box::new(Nowhere)).unwrap()).await;
        let (execution, log) = exchange.close().await;
        (outcome.map(|()| execution.exit), log.events, counter.0.load(Ordering::Relaxed))
    })
}

fn frames(messages: impl IntoIterator<Item = FromGuest>) -> Vec<u8> {
    messages.into_iter().flat_map(|message| codec::frame(&message)).collect()
}

fn ended(status: u64, counts: u64) -> FromGuest {
    let (memory_kills, refused_forks, read_only) = (counts, counts, counts);
    let (cpu_micros, peak_memory) = (counts, counts);
    FromGuest::Ended(Ended {
        status,
        timed_out: false,
        cpu_micros,
        peak_memory,
        memory_kills,
        refused_forks,
        read_only,
    })
}

#[test]
fn an_honest_guest_is_seen_through() {
    let (exit, _, printed) =
        converse(frames([FromGuest::Stdout("hi".into()), ended(3 << 8, 0), FromGuest::Done(())]), Then::Wait);
    assert_eq!((exit.unwrap(), printed), (Exit::Code(3), 2));
}

#[test]
fn a_malformed_frame_ends_the_call_and_says_why() {
    let data = |stream| FromGuest::Stream(Flow::Data(Data { stream, bytes: vec![b'x'; CHUNK] }));
    let escape = file("../outside", "x").into_iter().map(FromGuest::Files);
    for (script, expected) in [
        (b"GET / HTTP/1.1\r\n".to_vec(), "no frame"),
        (b"SD\xff\xff\xff\xff".to_vec(), "is the limit"),
        (b"SD\0\0\0\0".to_vec(), "broken frame"),
        (b"SD\x01\0\0\0\x63".to_vec(), "of kind 99"),
        (b"SD\x09\0\0\0\x04\xff\xff\xff\xff\xff\xff\xff\xff".to_vec(), "of kind 4"),
        (frames([FromGuest::Done(())]), "out of turn"),
        (frames([ended(0, 0), ended(0, 0)]), "after its call"),
        (frames([data(7)]), "not asked for"),
        (frames([FromGuest::Connected(1), FromGuest::Connected(1)]), "may not make"),
        (frames([FromGuest::Dialled(Dialled { stream: 1, socket: 0 })]), "may not make"),
        (frames((1..1000).map(FromGuest::Connected)), "may not make"),
        (frames([ended(0, 0)].into_iter().chain(escape).chain([FromGuest::Done(())])), "not plain"),
    ] {
        match converse(script, Then::Wait).0 {
            Err(Stop::BadFrame(why)) => assert!(why.contains(expected), "{why}, not {expected}"),
            other => panic!("{other:?}, not {expected}"),
        }
    }
}

#[test]
fn a_guest_that_goes_in_mid_frame_is_gone() {
    assert!(matches!(converse(b"SD\x09\0\0\0\x04".into(), Then::HangUp).0, Err(Stop::Gone)));
}

#[test]
fn a_guest_that_is_silent_or_never_stops_meets_the_deadline_and_fills_nothing() {
    let refusals = (0..5000).map(|number| FromGuest::Refused(Refused { arch: 0xc000_003e, number }));
    let noise = frames(refusals.chain([FromGuest::Stdout(vec![0; CHUNK])]));
    let silent = std::thread::spawn(|| converse(Vec::new(), Then::Wait).0);
    let (exit, events, printed) = converse(noise, Then::Repeat);
    assert!(matches!(exit, Err(Stop::Silent)), "{exit:?}");
    assert!(events.len() <= 1024 && printed as u64 <= OUTPUT, "{} events, {printed} bytes", events.len());
    assert!(matches!(silent.join().unwrap(), Err(Stop::Silent)));
}

fn any_message() -> impl Strategy<Value = FromGuest> {
    let number = || prop_oneof![0..4u64, Just(u64::MAX), any::<u64>()];
    let bytes = || prop::collection::vec(any::<u8>(), 0..40);
    prop_oneof![
        bytes().prop_map(FromGuest::Stdout),
        prop::collection::vec(bytes(), 0..3).prop_map(FromGuest::Programs),
        (number(), number()).prop_map(|(arch, number)| FromGuest::Refused(Refused { arch, number })),
        number().prop_map(FromGuest::Connected),
        number().prop_map(FromGuest::NotStarted),
        (number(), bytes()).prop_map(|(stream, bytes)| FromGuest::Stream(Flow::Data(Data { stream, bytes }))),
        number().prop_map(|stream| FromGuest::Stream(Flow::Closed(stream))),
        (number(), number()).prop_map(|(status, counts)| ended(status, counts)),
        "[a./]{0,4}".prop_map(|path| FromGuest::Files(file(&path, "").remove(0))),
        Just(FromGuest::Done(())),
    ]
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_frame_reads_back_whole_and_no_part_of_one_does(message in any_message(), cut in any::<prop::sample::Index>()) {
        let bytes = codec::frame(&message);
        prop_assert_eq!(codec::read::<FromGuest>(&mut &bytes[..], MAX_BODY).unwrap(), message);
        let body = &bytes[HEADER..];
        prop_assert!(codec::body::<FromGuest>(&body[..cut.index(body.len())]).is_err());
        prop_assert!(codec::body::<FromGuest>(&[body, &[0]].concat()).is_err());
        prop_assert!(codec::read::<FromGuest>(&mut &bytes[1..], MAX_TO_GUEST).is_err());
    }

    #[test]
    fn a_call_is_seen_through_only_if_its_guest_said_so(
        messages in prop::collection::vec(any_message(), 0..8),
        damage in prop::option::of((any::<prop::sample::Index>(), any::<u8>())),
    ) {
        let is_whole = messages.contains(&FromGuest::Done(()));
        let mut script = frames(messages);
        if let Some((at, byte)) = damage.filter(|_| !script.is_empty()) {
            *at.get_mut(&mut script) = byte;
        }
        prop_assert!(converse(script, Then::HangUp).0.is_err() || is_whole || damage.is_some());
    }
}
