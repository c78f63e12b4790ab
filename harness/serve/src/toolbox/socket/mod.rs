//! The Unix socket that only its owner can use. Several servers can hold it, and one of them serves at a time.

mod activation;
mod group;
mod handover;

use std::future::pending;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use activation::{Activated, ActivationError};
use group::{ActiveLock, Group};
use rustix::fs::Mode;
use serde::{Deserialize, Serialize};
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::task::JoinSet;

use super::{Toolbox, mcp, takeover};

const MAX_CLIENTS: usize = 1024;
/// A standby that has not got the socket by then says why, and asks less often.
const JOIN_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("could not listen at {}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("{} is not a socket", .0.display())]
    NotASocket(PathBuf),
    #[error("a server is listening at {}", .0.display())]
    InUse(PathBuf),
    #[error("the folder {}, which a standby needs, cannot be used: {error}", group::folder_of(socket).display())]
    Folder { socket: PathBuf, error: io::Error },
}

impl BindError {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Io { .. } => None,
            Self::NotASocket(_) => Some("name another path"),
            Self::InUse(_) => Some("stop it, name another path, or add --standby to take over when it ends"),
            Self::Folder { .. } => Some("put the socket in a folder of your own"),
        }
    }
}

/// Who made the socket's file, and so who removes it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Maker {
    Sandrill,
    ServiceManager,
}

/// What a server does if another one is active at its socket.
#[derive(Clone, Copy, PartialEq)]
pub enum IfInUse {
    Fail,
    StandBy,
}

/// The last server to drop it removes its file, unless a service manager made that.
pub struct Socket {
    listener: net::UnixListener,
    path: PathBuf,
    /// The file that was at `path` when this server got the socket.
    file: Option<FileId>,
    maker: Maker,
    lock: Option<ActiveLock>,
    /// A server that cannot use the folder beside the socket serves alone.
    group: Result<Group, BindError>,
}

/// A device and an inode.
type FileId = (u64, u64);

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Replaces a socket that a killed server left behind, and no other file.
async fn listen(path: &Path) -> Result<net::UnixListener, BindError> {
    let fail = |error| BindError::Io { path: path.into(), error };
    if let Ok(there) = path.symlink_metadata() {
        match UnixStream::connect(path).await {
            _ if !there.file_type().is_socket() => return Err(BindError::NotASocket(path.into())),
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                std::fs::remove_file(path).map_err(fail)?
            }
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(fail(error)),
            _ => return Err(BindError::InUse(path.into())),
        }
    }
    let socket = UnixSocket::new_stream().map_err(fail)?;
    // Before the bind, so that the file never has another mode.
    rustix::fs::fchmod(&socket, Mode::RUSR | Mode::WUSR).map_err(|errno| fail(errno.into()))?;
    socket.bind(path).map_err(fail)?;
    socket.listen(MAX_CLIENTS as u32).and_then(UnixListener::into_std).map_err(fail)
}

/// The next connection from this process's own user, whatever has become of the file's mode.
async fn accept_owner(listener: &UnixListener) -> UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.peer_cred().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw()) => {
                return stream;
            }
            Ok(_) => {}
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// The outer error ends the server. With the inner one it serves alone.
fn join(socket: &Path, if_in_use: IfInUse) -> Result<Result<Group, BindError>, BindError> {
    match Group::join(socket).map_err(|error| BindError::Folder { socket: socket.into(), error }) {
        Err(error) if if_in_use == IfInUse::StandBy => Err(error),
        joined => Ok(joined),
    }
}

impl Socket {
    /// A server that was given its socket stands by whenever another is active.
    pub fn activated(Activated { listener, path }: Activated, if_in_use: IfInUse) -> Result<Self, BindError> {
        let (file, group) = (file_id(&path), join(&path, if_in_use)?);
        Ok(Self { listener, path, file, maker: Maker::ServiceManager, lock: None, group })
    }

    /// Makes the socket, or as a standby gets it from the active server.
    pub async fn bind(path: &Path, if_in_use: IfInUse, notify: fn(&str)) -> Result<Self, BindError> {
        let made = |listener, maker, lock, group| Self {
            listener,
            path: path.into(),
            file: file_id(path),
            maker,
            lock,
            group,
        };
        let group = match join(path, if_in_use)? {
            Ok(group) => group,
            alone => return Ok(made(listen(path).await?, Maker::Sandrill, None, alone)),
        };
        let (since, mut is_slow) = (Instant::now(), false);
        loop {
            match group.try_lock().map_err(|error| BindError::Folder { socket: path.into(), error })? {
                Some(lock) => match listen(path).await {
                    // The lock is left to whoever holds the socket: a standby, or a server that systemd now starts.
                    Err(BindError::InUse(_)) if if_in_use == IfInUse::StandBy => {}
                    listener => return Ok(made(listener?, Maker::Sandrill, Some(lock), Ok(group))),
                },
                None if if_in_use == IfInUse::Fail => return Err(BindError::InUse(path.into())),
                None => {
                    if let Ok((listener, maker)) = handover::ask(&group).await {
                        return Ok(made(listener, maker, None, Ok(group)));
                    }
                }
            }
            if since.elapsed() > JOIN_TIME && !std::mem::replace(&mut is_slow, true) {
                notify(&format!("what listens at {} has not handed its socket over; still asking", path.display()));
            }
            tokio::time::sleep(Duration::from_millis(if is_slow { 500 } else { 20 })).await;
        }
    }

    /// Returns once this server is the active one and has logged the calls that a dead one left open.
    ///
    /// If it has to wait, it calls `on_ready` when its pools are full.
    pub async fn become_active(&mut self, toolbox: &Toolbox, on_ready: impl FnOnce()) -> Result<(), BindError> {
        let group = match &self.group {
            Ok(group) => group,
            Err(error) => {
                (toolbox.shared.options.notify)(&error.to_string());
                takeover::begin(&toolbox.shared, None, false);
                return Ok(());
            }
        };
        let fail = |error| BindError::Folder { socket: self.path.clone(), error };
        if self.lock.is_none() {
            self.lock = group.try_lock().map_err(fail)?;
        }
        let has_waited = self.lock.is_none();
        if has_waited {
            let preparing = async {
                toolbox.shared.warmed().await;
                on_ready();
                pending().await
            };
            let locked = tokio::select! {
                locked = group.lock() => locked,
                never = preparing => never,
            };
            self.lock = Some(locked.map_err(fail)?);
        }
        takeover::begin(&toolbox.shared, Some(group.calls_folder()), has_waited);
        Ok(())
    }

    fn is_replaced(&self) -> bool {
        file_id(&self.path).is_some_and(|now| self.file != Some(now))
    }

    /// Serves, after [`Self::become_active`]. Each connection is a client, with sessions of its own.
    ///
    /// It returns if systemd makes the socket anew, since the server that was given the new one waits for the lock.
    pub async fn serve(&self, toolbox: &Toolbox) -> Result<(), BindError> {
        let listener = self.listener.set_nonblocking(true).and_then(|()| self.listener.try_clone());
        let listener = listener.and_then(UnixListener::from_std);
        let listener = listener.map_err(|error| BindError::Io { path: self.path.clone(), error })?;
        let offering = async {
            let Ok(group) = &self.group else { return };
            match handover::listen(group) {
                Ok(handover) => handover::offer(&handover, group, self.listener.as_fd(), self.maker).await,
                Err(error) => (toolbox.shared.options.notify)(&format!("no standby can join: {error}")),
            }
        };
        let accepting = async {
            let mut clients = JoinSet::new();
            loop {
                let stream = accept_owner(&listener).await;
                while clients.try_join_next().is_some() {}
                if clients.len() < MAX_CLIENTS {
                    let (client, (from, to)) = (toolbox.client(), stream.into_split());
                    let Ok(fd) = to.as_ref().as_fd().try_clone_to_owned() else { continue };
                    clients.spawn(async move { mcp::talk(client, from, to, fd.as_fd()).await });
                }
            }
        };
        let watching = async {
            while !(self.lock.is_some() && self.is_replaced()) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            (toolbox.shared.options.notify)(&format!("stopping, since {} was replaced", self.path.display()));
        };
        tokio::select! {
            (_, never) = async { tokio::join!(offering, accepting) } => never,
            () = watching => Ok(()),
        }
    }

    /// Cancels the calls. A standby takes over once they are logged, and does not wait for the toolbox to close.
    pub async fn close(self, toolbox: &Toolbox) {
        toolbox.shared.closing.cancel();
        toolbox.shared.open_calls.closed().await;
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.group.as_ref().map_or(true, Group::leave) && self.maker == Maker::Sandrill && !self.is_replaced() {
            _ = std::fs::remove_file(&self.path);
        }
    }
}

/// Has the toolbox refuse a configuration under which a call could reach the socket at this path.
pub fn keep_from_calls(options: &mut super::Options, path: Option<PathBuf>) {
    options.socket = path;
}
