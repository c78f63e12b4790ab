//! The harness's side of one jail: its cgroup, its output, its filter's supervisor, and why each call ended.

use std::os::fd::AsFd;
use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{
    Call, Error, Event, EventKind, Execution, Exit, Launch, Launcher, Layer, Limit, Process, Program, Sandbox, Status,
    Watcher,
};
use sandrill_sys::cgroup::{Cgroup, Counts};
use sandrill_sys::seccomp::notify::{Answer, Listener, Notification};

use super::plan::{Notice, Request};
use super::{Keep, Ready};
use crate::account::Log;
use crate::hooks::{Hooks, RuleService};
use crate::launcher::wire::Channel;
use crate::proxy::Proxy;
use crate::services::{Dispatcher, Service};
use crate::streams::{Ending, Streams};

pub(super) struct JailSandbox {
    ready: Arc<Ready>,
    launcher: Arc<dyn Launcher>,
    channel: Channel,
    helper: Box<dyn Process>,
    counted: Counts,
    rule_service: Option<Arc<RuleService>>,
    message_service: Option<Arc<dyn Service>>,
    /// If the next call's process is waiting: its filter's listener, if that has one.
    parked: Option<Option<Listener>>,
    // Last, so that the helper has been told to end before this waits for it.
    cgroup: Option<Cgroup>,
}

impl JailSandbox {
    pub async fn start(ready: Arc<Ready>, launcher: Arc<dyn Launcher>) -> Result<Self, Error> {
        let (channel, theirs) = Channel::pair().map_err(Error::during("make a socket"))?;
        let mut plan = ready.plan.clone();
        let kept = launcher.environment().iter().filter(|(name, _)| match &ready.keep {
            Keep::All => !ready.plan.env.iter().any(|(set, _)| set == name),
            Keep::Named(names) => name.to_str().is_some_and(|name| names.contains(name)),
        });
        for (name, value) in kept {
            plan.env.retain(|(set, _)| set != name);
            plan.env.push((name.clone(), value.clone()));
        }
        if let Some(hooks) = &ready.hooks {
            let mut environment = plan.env.into_iter().collect();
            hooks.add_to(&mut environment);
            plan.env = environment.into_iter().collect();
        }
        let rule_service = ready.hooks.as_ref().map(Hooks::rule_service);
        let message_service = ready
            .message_config
            .as_ref()
            .map_or(Ok(None), |message_config| message_config.open(launcher.mailboxes()))?;
        if message_service.is_some() {
            super::from_policy::add_messages(&mut plan);
        }
        let spec =
            postcard::to_stdvec(&plan).map_err(|error| Error::Start(format!("a path cannot be used: {error}")))?;
        let program = Program::Helper { name: super::HELPER.into(), spec };
        let helper =
            launcher.spawn(Launch { program, fds: vec![theirs] }).await.map_err(Error::during("reach the launcher"))?;
        let mut sandbox = Self {
            ready,
            launcher,
            channel,
            helper,
            counted: Counts::default(),
            rule_service,
            message_service,
            parked: None,
            cgroup: None,
        };
        sandbox.limit().await.map_err(Error::during("start the jail"))?;
        Ok(sandbox)
    }

    /// Makes the cgroup while the helper makes the namespaces. If it cannot be handed over, no call may follow.
    async fn limit(&mut self) -> std::io::Result<()> {
        let [memory, pids] = [Limit::Memory, Limit::Pids].map(|limit| self.ready.profile.limits.get(limit));
        let Some(home) = self.launcher.cgroups().ok().filter(|_| memory.or(pids).is_some()) else { return Ok(()) };
        let cgroup = self.cgroup.insert(Cgroup::create(home, "jail")?);
        let files = cgroup.limit(memory, pids).and_then(|()| cgroup.join_files())?;
        self.request(&Request::Join, &files).await
    }

    /// A helper that has gone says why when it is next read from.
    async fn request(&self, request: &Request, fds: &[std::os::fd::OwnedFd]) -> std::io::Result<()> {
        match self.channel.send(request, &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>()).await {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EPIPE | libc::ECONNRESET)) => Ok(()),
            sent => sent,
        }
    }

    fn proxy(&self, listener: std::os::fd::OwnedFd) -> Result<Proxy, Error> {
        let budget = self.ready.profile.limits.get(Limit::NetworkBytes);
        Proxy::new(self.ready.network.clone(), budget, self.launcher.clone())
            .with_rules(self.rule_service.as_ref())
            .listening(listener.into())
            .map_err(Error::during("start the proxy"))
    }

    /// Why the call ended, where the jail did not end it itself.
    fn explain(&mut self, status: Status, log: &mut Log) -> Exit {
        let counts = self.cgroup.as_ref().map(Cgroup::counts).unwrap_or_default();
        let before = std::mem::replace(&mut self.counted, counts);
        let memory_kills = counts.memory_kills - before.memory_kills;
        let counts = Counts { memory_kills, refused_forks: counts.refused_forks - before.refused_forks };
        log.explain(status, counts, &self.ready.profile.limits)
    }
}

async fn next_refusal(listener: Option<&Listener>) -> Option<(&Listener, std::io::Result<Notification>)> {
    // A call that is refused in a loop must not keep the runtime from its other work.
    tokio::task::coop::consume_budget().await;
    Some((listener?, listener?.next().await))
}

async fn next_request(proxy: Option<&mut Proxy>) -> Option<Event> {
    Some(proxy?.next_event().await)
}

#[async_trait]
impl Sandbox for JailSandbox {
    async fn warm(&mut self) -> Result<(), Error> {
        if !self.ready.plan.init || self.parked.is_some() {
            return Ok(());
        }
        self.request(&Request::Park, &[]).await.map_err(Error::during("reach the jail"))?;
        let mut listener = None;
        loop {
            match self.channel.receive().await.map_err(Error::during("hear from the jail"))? {
                Some((Notice::Listener, mut fds)) => listener = fds.pop(),
                Some((Notice::Parked, _)) => break,
                Some((Notice::Failed(why), _)) => return Err(Error::Start(why)),
                _ => return Err(Error::Start("the jail's helper has gone".into())),
            }
        }
        self.parked = Some(listener.map(Listener::new).transpose().map_err(Error::during("supervise the filter"))?);
        Ok(())
    }

    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        self.rule_service.iter().for_each(|rule_service| rule_service.begin(call));
        let output_limit = self.ready.profile.limits.get(Limit::Output);
        let (mut streams, fds) = Streams::open(call, output_limit).map_err(Error::during("make pipes"))?;
        self.request(&Request::Call(call.argv.clone()), &fds).await.map_err(Error::during("reach the jail"))?;
        drop(fds);
        let mut log = Log::new(watcher);
        let (mut listener, mut pumping, mut ended_by, mut failure) = (self.parked.take().flatten(), true, None, None);
        let mut proxy = None;
        let mut services = Dispatcher::new(
            self.message_service
                .clone()
                .into_iter()
                .chain(self.rule_service.clone().map(|rule_service| rule_service as _)),
        );
        let (status, timed_out) = loop {
            let mut new_listener = None;
            tokio::select! {
                notice = self.channel.receive() => match notice.map_err(Error::during("hear from the jail"))? {
                    Some((Notice::Ended { status, timed_out }, _)) => break (status, timed_out),
                    Some((Notice::Listener, mut fds)) => new_listener = fds.pop(),
                    Some((Notice::Proxy, mut fds)) => proxy = fds.pop().map(|fd| self.proxy(fd)).transpose()?,
                    Some((Notice::Service(socket), mut fds)) => {
                        fds.pop().map_or(Ok(()), |fd| services.listen(socket, fd)).map_err(Error::during("offer a service"))?;
                    }
                    Some((Notice::Folder | Notice::Parked, _)) => {}
                    Some((Notice::Failed(why), _)) => failure = Some(Error::Start(why)),
                    Some((Notice::ExecFailed(errno), _)) => {
                        let program = call.argv.first().map(|name| name.to_string_lossy().into()).unwrap_or_default();
                        failure = Some(Error::Exec { program, source: std::io::Error::from_raw_os_error(errno) });
                    }
                    Some((Notice::SetAside(path), _)) => {
                        log.add(Event::new(EventKind::SetAside, Layer::Filesystem, "filesystem.protect", path.to_string_lossy()));
                    }
                    None => return Err(failure.unwrap_or_else(|| Error::Start("the jail's helper has gone".into()))),
                },
                ending = streams.pump(watcher), if pumping => {
                    pumping = false;
                    if ending.map_err(Error::during("read output"))? == Ending::Overflowed {
                        ended_by = ended_by.or(Some(log.killed_at(Limit::Output)));
                        self.request(&Request::Kill, &[]).await.map_err(Error::during("reach the jail"))?;
                    }
                }
                Some(event) = next_request(proxy.as_mut()) => log.add(event),
                event = services.next_event() => log.add(event),
                Some((listener, refused)) = next_refusal(listener.as_ref()) => {
                    let refused = refused.map_err(Error::during("supervise the filter"))?;
                    let Some(syscalls) = &self.ready.syscalls else { continue };
                    let (answer, event) = crate::filter::refuse(syscalls, &refused);
                    log.add(event);
                    match answer {
                        Answer::Errno(errno) => listener.refuse(&refused, errno),
                        Answer::Kill => {
                            ended_by = ended_by.or(Some(Exit::Seccomp));
                            self.request(&Request::Kill, &[]).await.map_err(Error::during("reach the jail"))?;
                        }
                    }
                }
            }
            if let Some(fd) = new_listener {
                listener = Some(Listener::new(fd).map_err(Error::during("supervise the filter"))?);
            }
        };
        if let Some(proxy) = proxy {
            proxy.stop().await.into_iter().for_each(|event| log.add(event));
        }
        services.stop().await.into_iter().for_each(|event| log.add(event));
        if let Some(error) = failure {
            return Err(error);
        }
        if pumping && streams.finish(watcher).await.map_err(Error::during("read output"))? == Ending::Overflowed {
            ended_by = ended_by.or(Some(log.killed_at(Limit::Output)));
        }
        if timed_out {
            ended_by = ended_by.or(Some(log.killed_at(Limit::WallTime)));
        }
        let explained = self.explain(status, &mut log);
        let exit = ended_by.unwrap_or(explained);
        Ok(Execution { exit, events: log.events, cpu_time: status.cpu_time, peak_memory: status.peak_memory })
    }

    async fn stop(mut self: Box<Self>) -> Result<(), Error> {
        self.channel.hang_up();
        self.helper.wait().await.map(drop).map_err(Error::during("stop the jail"))
    }
}
