//! Firecracker's two sockets, both in its working directory. Whoever calls sets the time limit.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use firecracker_rs_sdk::events::RequestTrait;
use rustix::fs::{FileType, Mode, OFlags};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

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

    /// The result is the reply's body.
    pub async fn request(&self, request: impl RequestTrait) -> io::Result<Vec<u8>> {
        let (what, bytes) = (format!("{} {}", request.method(), request.path()), request.encode());
        let mut socket = self.connect(SOCKET).await?;
        socket.write_all(&bytes.map_err(io::Error::other)?).await?;
        let mut reply = Vec::with_capacity(1024);
        let (status, body) = loop {
            let unreadable = |why| io::Error::other(format!("Firecracker's reply to {what} {why}"));
            match parse(&reply).map_err(unreadable)? {
                Some((status, body)) => break (status, body.to_vec()),
                None if reply.len() > MAX_REPLY => return Err(unreadable("is too long")),
                None => {}
            }
            if socket.read_buf(&mut reply).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        };
        if (200..300).contains(&status) {
            return Ok(body);
        }
        let fault = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
        let why = excerpt(fault["fault_message"].as_str().map_or(&body, str::as_bytes));
        Err(io::Error::other(format!("Firecracker refused {what} with {status}: {why}")))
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

/// The status and the body, once the reply is whole.
fn parse(bytes: &[u8]) -> Result<Option<(u16, &[u8])>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut reply = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = reply.parse(bytes).map_err(|_| "is not HTTP")? else { return Ok(None) };
    let length = match reply.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length")) {
        Some(header) => str::from_utf8(header.value).ok().and_then(|text| text.trim().parse().ok()),
        None => Some(0),
    };
    let length: usize = length.filter(|length| *length <= MAX_REPLY).ok_or("has an impossible length")?;
    Ok(reply.code.zip(bytes.get(start..start + length)))
}
