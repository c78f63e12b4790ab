//! The frames of one call: its files go in, it runs, and what it changed comes back. Each stage has a deadline.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sandrill_api::{Call, Error, Event, EventKind, Execution, Exit, Launcher, Layer, Limit, Status, Stream, Watcher};
use sandrill_sys::cgroup::Counts;
use sandrill_sys::seccomp::notify::{Answer, Notification};
use tokio::net::unix::pipe::Receiver;
use tokio::time::Instant;

use crate::account::Log;
use crate::hooks::RuleService;
use crate::microvm::copier::{Copier, FromCopier};
use crate::microvm::link::Link;
use crate::microvm::monitor::excerpt;
use crate::microvm::plan::Plan;
use crate::microvm::relay::{Relay, protocol_error};
use crate::microvm::stop::Stop;
use crate::microvm::wire::{Dialled, Ended, FromGuest, MAX_TO_GUEST, Refused, ToGuest, Wake, codec};
use crate::proxy::Proxy;
use crate::services::{Dispatcher, Service};

/// For the files to go in, and again for them to come back. It grows with the time factor, as the next does.
const COPY_TIME: Duration = Duration::from_secs(30);
/// For the guest to end a call that is past its time, or that it was told to end.
const GRACE: Duration = Duration::from_secs(3);

pub struct Exchange<'a> {
    link: &'a mut Link,
    plan: &'a Plan,
    launcher: &'a Arc<dyn Launcher>,
    watcher: &'a dyn Watcher,
    relay: Relay,
    log: Log<'a>,
    /// How much more output may be passed on.
    room: u64,
    /// Why the host has asked for the call's end.
    ended_by: Option<Exit>,
    not_started: Option<io::Error>,
    execution: Execution,
}

async fn by<T>(deadline: Instant, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
    tokio::time::timeout_at(deadline, work).await.unwrap_or(Err(Stop::Silent))
}

pub fn wake() -> ToGuest {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    ToGuest::Wake(Wake { seed: sandrill_sys::random::<64>().into(), time })
}

fn failed(why: &[u8]) -> Stop {
    Stop::Failed(Error::Start(format!("in the guest: {}", excerpt(why))))
}

impl<'a> Exchange<'a> {
    pub fn new(
        link: &'a mut Link,
        plan: &'a Plan,
        launcher: &'a Arc<dyn Launcher>,
        rule_service: Option<&Arc<RuleService>>,
        message_service: Option<Arc<dyn Service>>,
        watcher: &'a dyn Watcher,
    ) -> Self {
        let limit = |limit| plan.policy.limits.get(limit);
        let proxy = |_| Proxy::new(plan.policy.network.clone(), limit(Limit::NetworkBytes), launcher.clone());
        let proxy = plan.setup.proxy_port.map(proxy).map(|proxy| proxy.with_rules(rule_service));
        let services = Dispatcher::new(
            message_service.into_iter().chain(rule_service.map(|rule_service| rule_service.clone() as _)),
        );
        let relay = Relay::new(link.outbox.clone(), proxy, services);
        let execution = Execution { exit: Exit::Code(0), events: Vec::new(), cpu_time: Duration::ZERO, peak_memory: 0 };
        let (log, room) = (Log::new(watcher), limit(Limit::Output).unwrap_or(u64::MAX));
        Self { link, plan, launcher, watcher, relay, log, room, ended_by: None, not_started: None, execution }
    }

    pub async fn run(&mut self, call: &Call, mut copier: Copier) -> Result<(), Stop> {
        let copy_time = COPY_TIME * self.plan.factor;
        let outcome = async {
            by(Instant::now() + copy_time, self.begin(call, &mut copier)).await?;
            let ended = self.attend().await?;
            self.account(&ended).await;
            by(Instant::now() + copy_time, self.collect(&mut copier)).await
        };
        let outcome = outcome.await;
        copier.stop().await;
        outcome.and_then(|()| self.not_started.take().map_or(Ok(()), |error| Err(Stop::NotStarted(error))))
    }

    /// The execution's exit holds only if the call was seen through.
    pub async fn close(mut self) -> (Execution, Log<'a>) {
        self.relay.stop().await.into_iter().for_each(|event| self.log.add(event));
        (self.execution, self.log)
    }

    async fn begin(&mut self, call: &Call, copier: &mut Copier) -> Result<(), Stop> {
        let launch = ToGuest::Call(self.plan.launch(&call.argv, self.launcher.environment(), self.plan.hooks.as_ref()));
        if codec::frame(&launch).len() > MAX_TO_GUEST {
            return Err(Stop::NotStarted(io::Error::from_raw_os_error(libc::E2BIG)));
        }
        let Link { inbox, outbox, .. } = &mut *self.link;
        let copy = async {
            while let FromCopier::Item(item) = copier.next().await? {
                _ = outbox.send(ToGuest::Files(item)).await;
            }
            _ = outbox.send(wake()).await;
            _ = outbox.send(launch).await;
            Ok::<_, Stop>(())
        };
        tokio::select! {
            biased;
            copied = copy => copied?,
            said = inbox.next() => return Err(match said? {
                FromGuest::Failed(why) => failed(&why),
                _ => protocol_error("a frame before its call").into(),
            }),
        }
        let stdin = crate::streams::feed(call).and_then(Receiver::from_owned_fd);
        self.relay.feed(stdin.map_err(|error| Stop::Failed(Error::during("make a pipe")(error)))?);
        Ok(())
    }

    async fn attend(&mut self) -> Result<Ended, Stop> {
        let grace = GRACE * self.plan.factor;
        let wall = self.plan.policy.limits.get(Limit::WallTime).map(Duration::from_millis);
        let (mut deadline, mut was_told) = (wall.map(|wall| Instant::now() + wall + grace), false);
        let outbox = self.link.outbox.clone();
        loop {
            let expiry = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now));
            let said = tokio::select! {
                biased;
                () = expiry, if deadline.is_some() => return Err(Stop::Silent),
                _ = outbox.send(ToGuest::Kill(())), if self.ended_by.is_some() && !was_told => {
                    was_told = true;
                    continue;
                }
                event = self.relay.next_event() => {
                    self.log.add(event);
                    continue;
                }
                said = self.link.inbox.next() => said?,
            };
            let was_running = self.ended_by.is_none();
            match said {
                FromGuest::Stdout(bytes) => self.output(Stream::Stdout, &bytes),
                FromGuest::Stderr(bytes) => self.output(Stream::Stderr, &bytes),
                FromGuest::Refused(refused) => self.refused(&refused),
                FromGuest::Connected(number) => self.relay.connect(number)?,
                FromGuest::Dialled(Dialled { stream, socket }) => self.relay.dial(stream, self.plan.socket(socket))?,
                FromGuest::Stream(flow) => self.relay.hear(flow)?,
                FromGuest::NotStarted(errno) => self.not_started = Some(io::Error::from_raw_os_error(errno as i32)),
                FromGuest::Ended(ended) => return Ok(ended),
                FromGuest::Failed(why) => return Err(failed(&why)),
                _ => return Err(protocol_error("a frame out of turn").into()),
            }
            if was_running && self.ended_by.is_some() {
                deadline = deadline.into_iter().chain([Instant::now() + grace]).min();
            }
        }
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let fits = bytes.len().min(usize::try_from(self.room).unwrap_or(usize::MAX));
        self.watcher.output(stream, &bytes[..fits]);
        self.room -= fits as u64;
        if fits < bytes.len() && self.ended_by.is_none() {
            self.ended_by = Some(self.log.killed_at(Limit::Output));
        }
    }

    /// The guest gives only numbers. The words are the host's, from its own policy.
    fn refused(&mut self, Refused { arch, number }: &Refused) {
        let call = Notification::elsewhere(*arch as u32, *number as u32);
        let (answer, event) = crate::filter::refuse(&self.plan.policy.syscalls, &call);
        self.log.add(event);
        if answer == Answer::Kill {
            self.ended_by.get_or_insert(Exit::Seccomp);
        }
    }

    async fn account(&mut self, ended: &Ended) {
        self.relay.stop().await.into_iter().for_each(|event| self.log.add(event));
        if ended.timed_out && self.ended_by.is_none() {
            self.ended_by = Some(self.log.killed_at(Limit::WallTime));
        }
        let (cpu_time, peak_memory) = (Duration::from_micros(ended.cpu_micros), ended.peak_memory);
        let status = Status { raw: (ended.status & 0xffff) as i32, cpu_time, peak_memory };
        let counts = Counts { memory_kills: ended.memory_kills, refused_forks: ended.refused_forks };
        let exit = match self.log.explain(status, counts, &self.plan.policy.limits) {
            Exit::Code(code @ 1..) if ended.read_only > 0 => Exit::ReadOnly(code),
            exit => exit,
        };
        self.execution =
            Execution { exit: self.ended_by.take().unwrap_or(exit), events: Vec::new(), cpu_time, peak_memory };
    }

    async fn collect(&mut self, copier: &mut Copier) -> Result<(), Stop> {
        loop {
            let item = match self.link.inbox.next().await? {
                FromGuest::Files(item) => Some(item),
                FromGuest::Done(()) => None,
                FromGuest::Failed(why) => return Err(Stop::TooMuch(excerpt(&why))),
                _ => return Err(protocol_error("a frame after its call").into()),
            };
            // A copier that has stopped reading says why.
            let is_last = item.is_none();
            if copier.give(item).await.is_err() || is_last {
                break;
            }
        }
        loop {
            let (kind, path) = match copier.next().await? {
                FromCopier::Refused(path) => (EventKind::Refused, path),
                FromCopier::SetAside(path) => (EventKind::SetAside, path),
                _ => return Ok(()),
            };
            self.log.add(Event::new(kind, Layer::Filesystem, "filesystem.protect", excerpt(&path)));
        }
    }
}
