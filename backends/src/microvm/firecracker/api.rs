//! Firecracker's two sockets, both in its working directory. Whoever calls sets the time limit.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use hyper::{Method, Request};
use rustix::fs::{FileType, Mode, OFlags};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::http;
use crate::microvm::monitor::excerpt;
use crate::microvm::wire::VSOCK_PORT;

pub const SOCKET: &str = "api.sock";
pub const VSOCK: &str = "vsock.sock";
const MAX_REPLY: usize = 64 << 10;

pub struct Api {
    folder: OwnedFd,
}

impl Api {
    pub fn new(folder: OwnedFd) -> Self {
        Self { folder }
    }

    /// Waits until something listens there.
    async fn connect(&self, name: &str) -> io::Result<UnixStream> {
        let attempt = async || {
            // A monitor that has been taken over could leave a link to one of the host's sockets.
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let place = rustix::fs::openat(&self.folder, name, flags, Mode::empty())?;
            if FileType::from_raw_mode(rustix::fs::fstat(&place)?.st_mode) != FileType::Socket {
                return Err(io::Error::other(format!("Firecracker's {name} is not a socket")));
            }
            UnixStream::connect(format!("/proc/self/fd/{}", place.as_raw_fd())).await
        };
        loop {
            match attempt().await {
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {}
                connected => return connected,
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// A `body` that is null is not sent. The result is the reply's body, or null.
    pub async fn request(&self, method: Method, path: &str, body: Value) -> io::Result<Value> {
        let what = format!("{method} {path}");
        let request = Request::builder().method(method).uri(path).header("content-type", "application/json");
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = http::exchange(self.connect(SOCKET).await?, request, body, MAX_REPLY).await;
        let reply =
            reply.map_err(|error| io::Error::new(error.kind(), format!("Firecracker's reply to {what}: {error}")))?;
        let (status, said) = (reply.status(), serde_json::from_slice::<Value>(reply.body()).unwrap_or_default());
        if status.is_success() {
            return Ok(said);
        }
        let why = excerpt(said["fault_message"].as_str().map_or(reply.body(), str::as_bytes));
        Err(io::Error::other(format!("Firecracker refused {what} with {}: {why}", status.as_u16())))
    }

    pub async fn put(&self, path: &str, body: Value) -> io::Result<()> {
        self.request(Method::PUT, path, body).await.map(drop)
    }

    /// A connection to the guest's init. Until that listens, Firecracker hangs up.
    pub async fn channel(&self) -> io::Result<UnixStream> {
        loop {
            let mut socket = self.connect(VSOCK).await?;
            let mut line = Vec::new();
            if socket.write_all(format!("CONNECT {VSOCK_PORT}\n").as_bytes()).await.is_ok() {
                // Byte by byte, since what follows the line is the guest's.
                while let (..32, Ok(byte)) = (line.len(), socket.read_u8().await) {
                    match byte {
                        b'\n' if line.starts_with(b"OK ") => return Ok(socket),
                        byte => line.push(byte),
                    }
                }
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
