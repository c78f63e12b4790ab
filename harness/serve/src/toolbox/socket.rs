//! The Unix socket that only its owner can use.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::Mode;
use tokio::net::{UnixListener, UnixSocket, UnixStream};
use tokio::task::JoinSet;

use super::{Toolbox, mcp};

const MAX_CLIENTS: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("could not listen at {}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("{} is not a socket", .0.display())]
    NotASocket(PathBuf),
    #[error("a server is listening at {}", .0.display())]
    InUse(PathBuf),
}

impl BindError {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Io { .. } => None,
            Self::NotASocket(_) => Some("name another path"),
            Self::InUse(_) => Some("stop it, or name another path"),
        }
    }
}

/// Dropping it removes its file.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// Replaces a socket that a killed server left behind, and no other file.
    pub async fn bind(path: &Path) -> Result<Self, BindError> {
        let fail = |error| BindError::Io { path: path.into(), error };
        if let Ok(there) = path.symlink_metadata() {
            match UnixStream::connect(path).await {
                _ if !there.file_type().is_socket() => return Err(BindError::NotASocket(path.into())),
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    std::fs::remove_file(path).map_err(fail)?
                }
                Err(error) => return Err(fail(error)),
                Ok(_) => return Err(BindError::InUse(path.into())),
            }
        }
        let socket = UnixSocket::new_stream().map_err(fail)?;
        // Before the bind, so that the file never has another mode.
        rustix::fs::fchmod(&socket, Mode::RUSR | Mode::WUSR).map_err(|errno| fail(errno.into()))?;
        socket.bind(path).map_err(fail)?;
        Ok(Self { listener: socket.listen(MAX_CLIENTS as u32).map_err(fail)?, path: path.into() })
    }

    /// Serves for ever. Each connection is a client, with sessions of its own.
    pub async fn serve(&self, toolbox: &Toolbox) {
        let mut clients = JoinSet::new();
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            while clients.try_join_next().is_some() {}
            // Whatever has become of the file's mode.
            let is_owner = stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw());
            if is_owner && clients.len() < MAX_CLIENTS {
                let (client, (from, to)) = (toolbox.client(), stream.into_split());
                let Ok(fd) = to.as_ref().as_fd().try_clone_to_owned() else { continue };
                clients.spawn(async move { mcp::talk(client, from, to, fd.as_fd()).await });
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

/// Has the toolbox refuse a configuration under which a call could reach the socket at this path.
pub fn keep_from_calls(options: &mut super::Options, path: Option<PathBuf>) {
    options.socket = path;
}
