//! A sandbox that keeps nothing between calls: each call starts one program, which sets up any isolation itself.

use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{Call, Error, Execution, Launch, Launcher, Prepared, Profile, Program, Sandbox, Watcher};

use crate::streams::{Streams, exit_of};

type MakeProgram = dyn Fn(&Call, &dyn Launcher) -> Result<Program, Error> + Send + Sync;

/// `program` gives the program to start for a call.
pub(crate) fn prepared(
    profile: Profile,
    program: impl Fn(&Call, &dyn Launcher) -> Result<Program, Error> + Send + Sync + 'static,
) -> Box<dyn Prepared> {
    Box::new(Ready { profile, program: Arc::new(program) })
}

struct Ready {
    profile: Profile,
    program: Arc<MakeProgram>,
}

#[async_trait]
impl Prepared for Ready {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn start(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
        Ok(Box::new(Started { program: self.program.clone(), launcher }))
    }
}

struct Started {
    program: Arc<MakeProgram>,
    launcher: Arc<dyn Launcher>,
}

#[async_trait]
impl Sandbox for Started {
    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        let program = (self.program)(call, &*self.launcher)?;
        run(&*self.launcher, program, call, watcher).await
    }

    async fn stop(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}

/// Adds no limit and kills nothing, so that whatever stops a call is the program's own doing.
pub(crate) async fn run(
    launcher: &dyn Launcher,
    program: Program,
    call: &Call,
    watcher: &dyn Watcher,
) -> Result<Execution, Error> {
    let name = match &program {
        Program::Exec { argv, .. } => argv.first().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default(),
        Program::Helper { name, .. } => format!("the {name} helper"),
    };
    let (mut streams, fds) = Streams::open(call, None).map_err(Error::during("make pipes"))?;
    let mut process = launcher.spawn(Launch { program, fds }).await.map_err(Error::during("reach the launcher"))?;
    let status = tokio::select! {
        status = process.wait() => status,
        pumped = streams.pump(watcher) => {
            pumped.map_err(Error::during("read output"))?;
            process.wait().await
        }
    };
    let status = status.map_err(|error| Error::Start(format!("could not start {name}: {error}")))?;
    streams.finish(watcher).await.map_err(Error::during("read output"))?;
    Ok(Execution {
        exit: exit_of(status.raw),
        events: Vec::new(),
        cpu_time: status.cpu_time,
        peak_memory: status.peak_memory,
    })
}
