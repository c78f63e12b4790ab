//! Starts processes from a helper with one thread, never from a fork of the runtime.
//!
//! The helper is this same program, run from a sealed copy in memory so that nothing it starts finds a way to the file.
//! It ends when its socket closes, and so with the harness, however that dies.

mod host;
mod metered;
pub mod spawner;
pub mod wire;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use async_trait::async_trait;
pub use host::{Host, host_main, is_real_root, look_up};
pub use metered::{Metered, Usage};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::process::{Pid, WaitOptions};
use sandrill_api::{Launch, Process, Status};
use sandrill_sys::{During, process};
use spawner::Reply;
use wire::Channel;

/// The name under which the program acts as a helper. Its one argument is the role.
pub const HELPER_NAME: &str = "sandrill-helper";

/// A helper process and the socket to it.
pub struct Helper {
    child: tokio::process::Child,
    channel: Channel,
}

impl Helper {
    pub fn start(role: &str) -> io::Result<Self> {
        Self::start_in(role, None)
    }

    fn start_in(role: &str, folder: Option<&std::path::Path>) -> io::Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let mut command = tokio::process::Command::new(format!("/proc/self/fd/{}", image()?.as_raw_fd()));
        command.arg0(HELPER_NAME).arg(role).env_clear().stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null());
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        // Its own process group, so that Ctrl-C reaches only the harness, which then closes things in order.
        let child = command.process_group(0).spawn().during("start a helper")?;
        unreaped().extend(child.id());
        Ok(Self { child, channel })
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

    /// Returns when it and all that it started are gone.
    pub async fn close(mut self) -> io::Result<()> {
        self.channel.hang_up();
        let pid = self.child.id();
        self.child.wait().await?;
        unreaped().remove(&pid.unwrap_or(0));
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

fn image() -> io::Result<&'static File> {
    static IMAGE: OnceLock<File> = OnceLock::new();
    if let Some(image) = IMAGE.get() {
        return Ok(image);
    }
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    // Kernels before 6.3 know neither the flag nor the seal for executable bits.
    let made = rustix::fs::memfd_create(HELPER_NAME, flags | MemfdFlags::EXEC)
        .or_else(|_| rustix::fs::memfd_create(HELPER_NAME, flags));
    let mut image = File::from(made.during("make a file in memory")?);
    io::copy(&mut File::open("/proc/self/exe")?, &mut image).during("copy the program into memory")?;
    _ = rustix::fs::fcntl_add_seals(&image, SealFlags::EXEC);
    rustix::fs::fcntl_add_seals(&image, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(IMAGE.get_or_init(|| image))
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
