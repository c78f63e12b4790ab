//! The harness's side of a module's call: it turns what the runtime says into events and an exit.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{Call, Error, Event, EventKind, Execution, Exit, Layer, Limit, Sandbox, Watcher};

use crate::account::Log;
use crate::launcher::wire::Channel;
use crate::wasm_runtime::setup::{Guard, Notice};

/// Wraps a sandbox in which each call's process is the runtime.
pub(super) struct ModuleSandbox(pub Box<dyn Sandbox>);

struct Account<'a> {
    log: Log<'a>,
    exit: Option<Exit>,
    not_started: Option<Error>,
}

impl Account<'_> {
    fn note(&mut self, notice: Notice) {
        let (kind, layer, rule, subject) = match notice {
            Notice::NotStarted { module, why } => {
                return self.not_started = Some(Error::Exec { program: module, source: io::Error::other(why) });
            }
            Notice::OutOfMemory => return self.exit = Some(self.log.killed_at(Limit::Memory)),
            Notice::Refused(Guard::Wasi, what) => (EventKind::Refused, Layer::Wasm, "filesystem", what),
            Notice::Refused(Guard::Protect, what) => {
                (EventKind::Refused, Layer::Filesystem, "filesystem.protect", what)
            }
            Notice::Refused(Guard::Hide, what) => (EventKind::Refused, Layer::Filesystem, "filesystem.hide", what),
            Notice::OutOfStack => (EventKind::Killed, Layer::Wasm, "stack", "the call, whose stack was full".into()),
            Notice::Trapped(why) => (EventKind::Killed, Layer::Wasm, "trap", format!("the call: {why}")),
        };
        self.log.add(Event::new(kind, layer, rule, subject));
    }
}

#[async_trait]
impl Sandbox for ModuleSandbox {
    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        let (channel, theirs) = Channel::pair().map_err(Error::during("make a socket"))?;
        let module = Vec::from_iter(call.more_fds.first().map(AsFd::as_fd));
        channel.send(&true, &module).await.map_err(Error::during("reach the runtime"))?;
        let mut account = Account { log: Log::new(watcher), exit: None, not_started: None };
        // Our copy of its end of the socket goes with the call, and then the notices end too.
        let running = async {
            let call = Call { more_fds: vec![Arc::new(theirs)], ..call.clone() };
            self.0.call(&call, watcher).await
        };
        let listening = async {
            while let Some((notice, _)) = channel.receive().await.map_err(Error::during("hear from the runtime"))? {
                account.note(notice);
            }
            Ok::<_, Error>(())
        };
        let (mut execution, ()) = tokio::try_join!(running, listening)?;
        if let Some(error) = account.not_started {
            return Err(error);
        }
        if execution.exit == Exit::Signal(libc::SIGXCPU) {
            account.exit = Some(account.log.killed_at(Limit::CpuTime));
        }
        execution.exit = account.exit.unwrap_or(execution.exit);
        execution.events.splice(..0, account.log.events);
        Ok(execution)
    }

    async fn stop(self: Box<Self>) -> Result<(), Error> {
        self.0.stop().await
    }
}
