//! The jail's namespaces, mounts and Landlock round a program of a backend's own, such as a VM's monitor.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use sandrill_api::{Error, Launch, Launcher, Limit, Process, Program, Status};
use sandrill_policy::{Access, Place, Policy};

pub(crate) use super::plan::{Notice, Request};
use super::{HELPER, Isolation, from_policy};
use crate::launcher::wire::Channel;

/// It has the system's folders, an empty working directory and no network. The program brings its own filter.
pub(crate) struct Confinement {
    pub helper: &'static str,
    spec: Vec<u8>,
}

impl Confinement {
    pub fn new(launcher: &dyn Launcher, more: impl Iterator<Item = (PathBuf, Access)>) -> Result<Self, Error> {
        let mut policy = Policy::default();
        // Only so that the folders that it can write to have a size.
        policy.limits.0 = [(Limit::Memory, 16 << 20)].into();
        let bind = |(source, access): (PathBuf, _)| (source.clone(), Place::Bind { source, access, required: true });
        policy.filesystem.places.extend(more.map(bind));
        let (mut plan, _) = from_policy::plan(&policy, Isolation::WithoutWorkspace, launcher)?;
        (plan.filter, plan.shows_cwd) = (None, true);
        let spec = postcard::to_stdvec(&plan).map_err(|error| Error::Start(format!("a path cannot be used: {error}")));
        Ok(Self::by_helper(HELPER, spec?))
    }

    /// Leaves the confining to a helper that answers as the jail's does.
    pub fn by_helper(helper: &'static str, spec: Vec<u8>) -> Self {
        Self { helper, spec }
    }

    /// `fds` become the program's descriptors 0, 1, 2 and so on.
    pub async fn start(&self, launcher: &dyn Launcher, argv: Vec<OsString>, fds: &[OwnedFd]) -> io::Result<Confined> {
        let (channel, theirs) = Channel::pair()?;
        channel.send(&Request::Call(argv), &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>()).await?;
        let program = Program::Helper { name: self.helper.into(), spec: self.spec.clone() };
        let helper = launcher.spawn(Launch { program, fds: vec![theirs] }).await?;
        match channel.receive().await? {
            Some((Notice::Folder, mut fds)) if !fds.is_empty() => {
                Ok(Confined { folder: fds.remove(0), channel, helper, failure: None })
            }
            Some((Notice::Failed(why), _)) => Err(io::Error::other(why)),
            _ => Err(io::Error::other("the jail's helper has gone")),
        }
    }
}

/// Dropping it kills it.
pub(crate) struct Confined {
    /// Its working directory.
    pub folder: OwnedFd,
    channel: Channel,
    helper: Box<dyn Process>,
    failure: Option<io::Error>,
}

impl Confined {
    /// Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<Status> {
        loop {
            match self.channel.receive().await? {
                Some((Notice::Ended { status, .. }, _)) => return self.failure.take().map_or(Ok(status), Err),
                Some((Notice::Failed(why), _)) => self.failure = Some(io::Error::other(why)),
                Some((Notice::ExecFailed(errno), _)) => self.failure = Some(io::Error::from_raw_os_error(errno)),
                Some(_) => {}
                None => return Err(self.failure.take().unwrap_or_else(|| io::Error::other("its jail was killed"))),
            }
        }
    }

    /// Returns when nothing of it is left.
    pub async fn stop(&mut self) -> io::Result<()> {
        self.channel.hang_up();
        self.helper.wait().await.map(drop)
    }
}
