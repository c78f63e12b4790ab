//! One guest as a sandbox: booted or restored, called any number of times, and ended.

pub(super) mod exchange;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use exchange::Exchange;
use sandrill_api::{
    Breakdown, Call, Error, Event, EventKind, Execution, Exit, Launcher, Layer, Limit, Sandbox, Watcher,
};

use super::copier::Copier;
use super::link::Link;
use super::media::Snapshot;
use super::monitor::{Control, Machine, Monitor, Running, excerpt};
use super::plan::Plan;
use super::relay::protocol_error;
use super::stop::Stop;
use super::wire::{self, FromGuest, Launch, ToGuest};
use super::{Engine, firecracker, qemu};
use crate::hooks::{Hooks, RuleService};
use crate::services::Service;

const MAX_PROGRAMS: usize = 20_000;

/// What a guest says that it has.
pub(super) struct Abilities {
    pub ready: wire::Ready,
    pub programs: BTreeSet<String>,
}

pub(super) struct Guest {
    monitor: Monitor,
    control: Box<dyn Control>,
    link: Link,
    plan: Arc<Plan>,
    launcher: Arc<dyn Launcher>,
    rule_service: Option<Arc<RuleService>>,
    message_service: Option<Arc<dyn Service>>,
    /// Whether it can take a call. One that failed, or was given up half-way, leaves it unable to.
    is_idle: bool,
}

impl Guest {
    async fn start(
        machine: &Machine,
        from: Option<&Snapshot>,
        plan: &Arc<Plan>,
        launcher: &Arc<dyn Launcher>,
    ) -> Result<Self, Error> {
        let Running { monitor, channel, control } = match machine.engine {
            Engine::Firecracker => firecracker::start(machine, from, &**launcher).await?,
            Engine::QemuWithKvm | Engine::QemuEmulated => qemu::start(machine, from, &**launcher).await?,
        };
        let (plan, launcher, rule_service) =
            (plan.clone(), launcher.clone(), plan.hooks.as_ref().map(Hooks::rule_service));
        let message_service = plan
            .message_config
            .as_ref()
            .map_or(Ok(None), |message_config| message_config.open(launcher.mailboxes()))?;
        Ok(Self {
            monitor,
            control,
            link: Link::new(channel),
            plan,
            launcher,
            rule_service,
            message_service,
            is_idle: true,
        })
    }

    pub async fn restore(
        machine: &Machine,
        from: &Snapshot,
        plan: &Arc<Plan>,
        launcher: &Arc<dyn Launcher>,
    ) -> Result<Self, Error> {
        Self::start(machine, Some(from), plan, launcher).await
    }

    pub async fn boot(
        machine: &Machine,
        plan: &Arc<Plan>,
        launcher: &Arc<dyn Launcher>,
    ) -> Result<(Self, Abilities), Error> {
        let mut guest = Self::start(machine, None, plan, launcher).await?;
        let set_up = async {
            _ = guest.link.outbox.send(ToGuest::Setup(plan.setup.clone())).await;
            let mut programs = BTreeSet::new();
            loop {
                match guest.link.inbox.next().await? {
                    FromGuest::Programs(names) => {
                        let names = names.into_iter().filter(|name| name.len() < 256).flat_map(String::from_utf8);
                        programs.extend(names.take(MAX_PROGRAMS.saturating_sub(programs.len())));
                    }
                    FromGuest::Ready(ready) => return Ok(Abilities { ready, programs }),
                    FromGuest::Failed(why) => return Err(io::Error::other(excerpt(&why))),
                    _ => return Err(protocol_error("the guest answered out of turn")),
                }
            }
        };
        let abilities = guest.monitor.attend("boot a guest", machine.patience, set_up).await?;
        Ok((guest, abilities))
    }

    pub fn version(&self) -> &str {
        self.control.version()
    }

    /// The guest has had no call and no file, so a clone holds nothing of any launcher's.
    pub async fn into_snapshot(mut self, patience: Duration) -> Result<Snapshot, Error> {
        let argv = ["sh", "-c", include_str!("warm.sh")].map(Into::into);
        let (launch, wall_millis) = (self.plan.launch(&argv, &[], None), Some(patience.as_millis() as u64 / 2));
        let launch = Launch { cwd: "/".into(), filter: Vec::new(), rlimits: Vec::new(), wall_millis, ..launch };
        let save = async {
            _ = self.link.outbox.send(ToGuest::Call(launch)).await;
            loop {
                match self.link.inbox.next().await? {
                    FromGuest::Done(()) => return self.control.save().await,
                    FromGuest::Failed(why) => return Err(io::Error::other(excerpt(&why))),
                    _ => {}
                }
            }
        };
        let snapshot = self.monitor.attend("take a snapshot", patience * 2, save).await?;
        self.end().await?;
        snapshot.seal().map(|()| snapshot).map_err(Error::during("seal the snapshot"))
    }

    /// Returns when it is reseeded, has the time, and has said so.
    pub async fn wake(&mut self, patience: Duration) -> Result<(), Error> {
        let wake = async {
            for order in [exchange::wake(), ToGuest::Ping(())] {
                _ = self.link.outbox.send(order).await;
            }
            match self.link.inbox.next().await? {
                FromGuest::Done(()) => Ok(()),
                FromGuest::Failed(why) => Err(io::Error::other(excerpt(&why))),
                _ => Err(protocol_error("the guest answered out of turn")),
            }
        };
        self.monitor.attend("wake a clone", patience, wake).await
    }

    pub async fn end(&mut self) -> Result<(), Error> {
        self.monitor.process.stop().await.map_err(Error::during("stop the monitor"))
    }
}

#[async_trait]
impl Sandbox for Guest {
    /// A call of our own brings in the pages of the snapshot that every call needs, and under emulation their code.
    async fn warm(&mut self) -> Result<(), Error> {
        match self.call(&Call { argv: vec!["true".into()], ..Call::default() }, &()).await {
            Ok(Execution { exit, .. }) if !self.is_idle => {
                Err(Error::Start(format!("a guest failed as it waited: {exit}")))
            }
            Ok(_) | Err(Error::Exec { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        if !std::mem::take(&mut self.is_idle) {
            return Err(Error::Start("an earlier call ended this guest".into()));
        }
        self.rule_service.iter().for_each(|rule_service| rule_service.begin(call));
        let copier =
            Copier::start(&*self.launcher, &self.plan.trees).await.map_err(Error::during("reach the files"))?;
        let mut exchange = Exchange::new(
            &mut self.link,
            &self.plan,
            &self.launcher,
            self.rule_service.as_ref(),
            self.message_service.clone(),
            watcher,
        );
        let stop = exchange.run(call, copier).await.err();
        let (mut execution, mut log) = exchange.close().await;
        self.is_idle = matches!(stop, None | Some(Stop::NotStarted(_)));
        let mut killed = |rule: &str, why: String, exit: Exit| {
            log.add(Event::new(EventKind::Killed, Layer::Vm, rule, format!("the call: {why}")));
            exit
        };
        let mut broke = |breakdown: Breakdown, why: String| {
            let rule = if breakdown == Breakdown::BadFrame { "protocol" } else { "machine" };
            killed(rule, format!("{breakdown} ({why})"), Exit::Machine(breakdown))
        };
        execution.exit = match stop {
            None => execution.exit,
            Some(Stop::NotStarted(source)) => {
                let program = call.argv.first().map(|name| name.to_string_lossy().into()).unwrap_or_default();
                return Err(Error::Exec { program, source });
            }
            Some(Stop::Failed(error)) => return Err(error),
            Some(Stop::Gone) => {
                let (breakdown, why) = self.monitor.postmortem().await;
                broke(breakdown, why)
            }
            Some(Stop::BadFrame(why)) => broke(Breakdown::BadFrame, why),
            Some(Stop::Silent) => killed("deadline", "the guest did not answer".into(), Exit::Limit(Limit::WallTime)),
            Some(Stop::TooMuch(why)) => killed("files", why, Exit::Limit(Limit::FileSize)),
        };
        execution.events = log.events;
        if !self.is_idle {
            self.end().await?;
        }
        Ok(execution)
    }

    async fn stop(mut self: Box<Self>) -> Result<(), Error> {
        self.end().await
    }
}
