//! Starts processes from a helper with one thread, never from a fork of the runtime.
//!
//! The helper is this same program, run from an `image` through which nothing that it starts can change the file.
//! It ends when its socket closes, and so with the harness, however that dies.

mod host;
mod image;
mod metered;
pub mod spawner;
pub mod wire;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
pub use host::{Host, host_main, is_real_root, look_up};
pub use metered::{Metered, Usage};
use rustix::process::{Pid, WaitOptions};
use sandrill_api::{Launch, Process, Status};
use sandrill_sys::{During, process};
use wire::{Channel, Reply};

/// The name under which the program acts as a helper. Its one argument is the role.
pub const HELPER_NAME: &str = "sandrill-helper";

/// A helper process and the socket to it.
pub struct Helper {
    /// There is none if another helper has forked it.
    child: Option<tokio::process::Child>,
    channel: Channel,
}

impl Helper {
    pub fn start(role: &str) -> io::Result<Self> {
        Self::start_from(image::sealed_copy()?, role, None)
    }

    /// A helper that no sandbox can see. It needs no protected image, and so starts sooner.
    pub(crate) fn start_outside_sandboxes(role: &str) -> io::Result<Self> {
        Self::start_from(std::fs::File::open("/proc/self/exe").during("open this program")?.as_fd(), role, None)
    }

    /// A helper that another one is to fork, and the socket to pass on to it.
    pub fn of_another() -> io::Result<(Self, OwnedFd)> {
        Channel::pair().map(|(channel, theirs)| (Self { child: None, channel }, theirs))
    }

    fn start_from(image: BorrowedFd, role: &str, folder: Option<&std::path::Path>) -> io::Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let mut command = tokio::process::Command::new(format!("/proc/self/fd/{}", image.as_raw_fd()));
        command.arg0(HELPER_NAME).arg(role).env_clear().stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null());
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        // Its own process group, so that Ctrl-C reaches only the harness, which then closes things in order.
        let child = command.process_group(0).spawn().during("start a helper")?;
        unreaped().extend(child.id());
        Ok(Self { child: Some(child), channel })
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    pub async fn spawn(&self, launch: Launch) -> io::Result<Box<dyn Process>> {
        Ok(Box::new(self.ask(launch).await?))
    }

    async fn ask(&self, launch: Launch) -> io::Result<Spawned> {
        let (channel, theirs) = Channel::pair()?;
        let fds: Vec<_> = [&theirs].into_iter().chain(&launch.fds).map(AsFd::as_fd).collect();
        self.channel.send(&launch.program, &fds).await?;
        Ok(Spawned { channel, end: None })
    }

    /// Ends it at once. If it had ended already, this tells how.
    pub(crate) async fn kill(self) -> Option<std::process::ExitStatus> {
        let mut child = self.child?;
        let pid = child.id()?;
        _ = child.start_kill();
        let status = child.wait().await.ok()?;
        unreaped().remove(&pid);
        Some(status)
    }

    /// Returns when it and all that it started are gone.
    pub async fn close(mut self) -> io::Result<()> {
        self.channel.hang_up();
        if let Some(child) = &mut self.child {
            let pid = child.id();
            child.wait().await?;
            unreaped().remove(&pid.unwrap_or(0));
        }
        Ok(())
    }
}

/// Helpers that nobody has waited for yet.
static UNREAPED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

fn unreaped() -> MutexGuard<'static, BTreeSet<u32>> {
    UNREAPED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns when every helper that was dropped has ended. For the end of the program, once its runtime is gone.
pub fn wait_for_helpers() {
    for pid in std::mem::take(&mut *unreaped()).into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
        _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty()));
    }
}

/// The helper's side: its socket, with every other inherited descriptor closed.
///
/// # Safety
/// Nothing in the process may own a descriptor above 2, as at the start of a helper.
pub unsafe fn helper_socket() -> io::Result<OwnedFd> {
    // SAFETY: by the caller's promise these descriptors have no owner.
    unsafe { process::close_others(3, &[]) }?;
    let socket = rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdin(), 3)?;
    rustix::stdio::dup2_stdin(rustix::stdio::stderr())?;
    Ok(socket)
}

struct Spawned {
    channel: Channel,
    /// Its status, or the errno with which it did not start.
    end: Option<Result<Status, i32>>,
}

impl Spawned {
    /// Takes one reply, and gives the pid if it was that.
    async fn hear(&mut self) -> io::Result<Option<u32>> {
        self.end = Some(match self.channel.receive().await? {
            Some((Reply::Forked(pid), _)) => return Ok(Some(pid)),
            Some((Reply::Ended(status), _)) => Ok(status),
            Some((Reply::NotStarted(errno), _)) => Err(errno),
            None => return Err(io::Error::other("the launcher has gone")),
        });
        Ok(None)
    }
}

#[async_trait]
impl Process for Spawned {
    async fn wait(&mut self) -> io::Result<Status> {
        loop {
            match self.end {
                Some(end) => return end.map_err(io::Error::from_raw_os_error),
                None => _ = self.hear().await?,
            }
        }
    }

    async fn kill(&self) {
        _ = rustix::net::shutdown(&self.channel, rustix::net::Shutdown::Write);
    }
}

/// For a test's launcher: it has no workspace, variable or cgroup.
#[cfg(test)]
macro_rules! bare_host {
    () => {
        fn workspace(&self) -> &std::path::Path {
            "/".as_ref()
        }

        fn environment(&self) -> &[(std::ffi::OsString, std::ffi::OsString)] {
            &[]
        }

        fn cgroups(&self) -> Result<&sandrill_api::CgroupHome, &sandrill_api::NoCgroup> {
            Err(&sandrill_api::NoCgroup::NotMounted)
        }

        fn is_real_root(&self) -> bool {
            false
        }
    };
}
#[cfg(test)]
pub(crate) use bare_host;
