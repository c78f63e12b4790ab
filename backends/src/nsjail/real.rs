//! The real nsjail: a command line, with what its configuration declares.

use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{Backend, Error, Gap, Launcher, Mount, Prepared, Profile, Sandbox};

use crate::command::Command;

pub struct Nsjail {
    pub command: Command,
    pub gaps: Vec<Gap>,
    pub mounts: Vec<Mount>,
}

#[async_trait]
impl Backend for Nsjail {
    async fn prepare(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Prepared>, Error> {
        let command = self.command.prepare(launcher).await?;
        let profile = Profile { gaps: self.gaps.clone(), mounts: self.mounts.clone(), ..command.profile().clone() };
        Ok(Box::new(Ready { command, profile }))
    }
}

struct Ready {
    command: Box<dyn Prepared>,
    profile: Profile,
}

#[async_trait]
impl Prepared for Ready {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn start(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
        self.command.start(launcher).await
    }
}
