//! The real host as a launcher. Only `run`, `serve` and a live tier use it.

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use sandrill_api::messages::Mailboxes;
use sandrill_api::{CgroupHome, Launch, Launcher, NoCgroup, Process};
use tokio::sync::{Semaphore, oneshot};

use super::spawner::Spawner;
use super::{Helper, image};

pub struct Host {
    pub(super) helper: Helper,
    workspace: PathBuf,
    environment: Vec<(OsString, OsString)>,
    cgroups: Result<CgroupHome, NoCgroup>,
}

impl Host {
    pub const ROLE: &str = "host";

    /// The working directory is the workspace.
    pub fn new(cgroups: Result<CgroupHome, NoCgroup>) -> io::Result<Self> {
        Self::at(std::env::current_dir()?, cgroups)
    }

    pub fn at(workspace: PathBuf, cgroups: Result<CgroupHome, NoCgroup>) -> io::Result<Self> {
        let start = |image: BorrowedFd| Helper::start_from(image, Self::ROLE, Some(&workspace));
        let helper =
            image::read_only_view().and_then(|view| start(view.as_fd())).or_else(|_| start(image::sealed_copy()?))?;
        Ok(Self { helper, workspace, environment: std::env::vars_os().collect(), cgroups })
    }

    /// Whether its helper is still there to start processes.
    pub fn is_alive(&self) -> bool {
        self.helper.child.as_ref().and_then(|child| child.id()).is_some_and(super::metered::is_running)
    }
}

#[async_trait]
impl Launcher for Host {
    async fn spawn(&self, launch: Launch) -> io::Result<Box<dyn Process>> {
        self.helper.spawn(launch).await
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        look_up(host).await
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        tokio::net::TcpStream::connect(address).await?.into_std()
    }

    fn mailboxes(&self) -> Arc<Mailboxes> {
        static OF_THIS_PROCESS: LazyLock<Arc<Mailboxes>> = LazyLock::new(Arc::default);
        OF_THIS_PROCESS.clone()
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn environment(&self) -> &[(OsString, OsString)] {
        &self.environment
    }

    fn cgroups(&self) -> Result<&CgroupHome, &NoCgroup> {
        self.cgroups.as_ref()
    }

    fn is_real_root(&self) -> bool {
        is_real_root()
    }
}

/// Asks the real host's resolver. Safe to cancel.
pub async fn look_up(host: &str) -> io::Result<Vec<IpAddr>> {
    // A look-up cannot be cancelled, so their number is bounded, and the runtime's end does not wait for one.
    static LOOKUPS: Semaphore = Semaphore::const_new(16);
    let turn = LOOKUPS.acquire().await.map_err(io::Error::other)?;
    let (host, (answer, answered)) = (host.to_owned(), oneshot::channel());
    std::thread::Builder::new().spawn(move || {
        _ = answer.send((host, 0).to_socket_addrs().map(|found| found.map(|address| address.ip()).collect()));
        drop(turn);
    })?;
    answered.await.map_err(io::Error::other)?
}

/// Whether we are the machine's own root, which owns the kernel's files, and not that of a user namespace.
pub fn is_real_root() -> bool {
    rustix::process::geteuid().is_root() && std::fs::metadata("/proc/version").is_ok_and(|file| file.uid() == 0)
}

pub fn host_main() -> io::Result<()> {
    // SAFETY: this is the helper's first step, so it has opened nothing.
    let socket = unsafe { super::helper_socket() }?;
    let mut spawner = Spawner::new(socket)?;
    spawner.tells_pids = true;
    spawner.serve_until(None).map(drop)
}
