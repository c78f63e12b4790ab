//! The browser tiers: Chromium inside any process sandbox, driven as an agent would drive it.
//!
//! `process` starts it, `transport` and `cdp` talk to it, `tabs` follows its pages, `agent` carries out actions, and
//! `view` is what the agent reads. No CDP crate is used: their clients can only dial a TCP port from the host, while a
//! browser here is on a pipe or in an arena, and their generated types take longer to build than all of this crate.

mod agent;
mod cdp;
mod input;
mod process;
mod session;
mod tabs;
mod transport;
mod view;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{Backend, Error, Launcher, Limits, Prepared, Profile, Sandbox};
use session::Session;
pub use transport::Endpoint;
pub use view::Sight;

/// What starts the browser.
#[derive(Clone, Debug)]
pub enum Start {
    /// This Chromium, with our flags, a fresh profile and a pipe.
    Chromium(PathBuf),
    /// The sandbox's own command line, to which only `Settings::flags` are added.
    Own(Endpoint),
}

/// What becomes of a download that the agent did not ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Downloads {
    /// Whatever the browser does by itself.
    Untouched,
    /// Saved in the user's `Downloads`, as on a desktop.
    Saved,
    Refused,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub start: Start,
    pub flags: Vec<OsString>,
    pub sight: Sight,
    pub downloads: Downloads,
    /// Whether every permission is granted ahead.
    pub grants_all: bool,
    /// Whether the sandbox throws its files away. If not, the profile is removed afterwards.
    pub is_jailed: bool,
    /// Of these, `wall_time` is kept here, for each task. The rest are the sandbox's.
    pub limits: Limits,
    /// Runs in each page and worker before their own scripts.
    pub script: Option<&'static str>,
}

pub struct Browser {
    /// The sandbox in which Chromium is the one call.
    pub around: Box<dyn Backend>,
    pub settings: Settings,
    /// Whether `prepare` starts it once, to learn its version.
    pub asks_version: bool,
}

#[async_trait]
impl Backend for Browser {
    async fn prepare(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Prepared>, Error> {
        let around = self.around.prepare(launcher.clone()).await?;
        let mut profile = Profile { limits: self.settings.limits.clone(), ..around.profile().clone() };
        if let Start::Chromium(program) = &self.settings.start {
            profile.program = program.to_string_lossy().into();
        }
        profile.mechanisms.insert("view".into(), self.settings.sight.to_string());
        let settings = Arc::new(self.settings.clone());
        if self.asks_version {
            let session = Session::start(&*around, settings.clone(), launcher).await?;
            profile.version.clone_from(&session.version);
            Box::new(session).stop().await?;
        }
        Ok(Box::new(Ready { around, settings, profile }))
    }
}

struct Ready {
    around: Box<dyn Prepared>,
    settings: Arc<Settings>,
    profile: Profile,
}

#[async_trait]
impl Prepared for Ready {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn is_poolable(&self) -> bool {
        true
    }

    /// Returns when the browser has a blank tab ready.
    async fn start(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
        Ok(Box::new(Session::start(&*self.around, self.settings.clone(), launcher).await?))
    }
}
