//! As much of QEMU's control protocol as a snapshot needs.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;

use crate::microvm::monitor::excerpt;

const MAX_LINE: u64 = 64 << 10;

pub(super) struct Qmp {
    socket: BufReader<UnixStream>,
    pub version: String,
    /// How the migration ended, once it has.
    migration: Option<String>,
}

impl Qmp {
    pub async fn greet(socket: UnixStream) -> io::Result<Self> {
        let mut qmp = Self { socket: BufReader::new(socket), version: String::new(), migration: None };
        let greeting = qmp.next().await?;
        let number = |part: &str| greeting["QMP"]["version"]["qemu"][part].as_u64().unwrap_or(0);
        qmp.version = format!("QEMU {}.{}.{}", number("major"), number("minor"), number("micro"));
        qmp.run("qmp_capabilities", json!({}), None).await.map(|()| qmp)
    }

    async fn next(&mut self) -> io::Result<Value> {
        let mut line = Vec::new();
        if (&mut self.socket).take(MAX_LINE).read_until(b'\n', &mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let message: Value = serde_json::from_slice(&line)?;
        let status = message["data"]["status"].as_str().filter(|_| message["event"] == "MIGRATION");
        if let Some(status @ ("completed" | "failed" | "cancelled")) = status {
            self.migration = Some(status.into());
        }
        Ok(message)
    }

    pub async fn run(&mut self, command: &str, arguments: Value, fd: Option<OwnedFd>) -> io::Result<()> {
        let line = json!({ "execute": command, "arguments": arguments }).to_string().into_bytes();
        let socket = self.socket.get_mut();
        let send = || {
            let (mut space, fds) =
                ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], fd.as_ref().map(AsFd::as_fd));
            let mut control = SendAncillaryBuffer::new(&mut space);
            if fds.is_some() {
                control.push(SendAncillaryMessage::ScmRights(fds.as_slice()));
            }
            Ok(rustix::net::sendmsg(&*socket, &[IoSlice::new(&line)], &mut control, SendFlags::NOSIGNAL)?)
        };
        let sent = socket.async_io(Interest::WRITABLE, send).await?;
        socket.write_all(&line[sent..]).await?;
        loop {
            let reply = self.next().await?;
            if let Some(why) = reply["error"]["desc"].as_str() {
                return Err(io::Error::other(format!("QEMU refused `{command}`: {}", excerpt(why.as_bytes()))));
            }
            if reply.get("return").is_some() {
                return Ok(());
            }
        }
    }

    pub async fn migrated(&mut self) -> io::Result<()> {
        loop {
            match self.migration.as_deref() {
                Some("completed") => return Ok(()),
                // It says why on its console, and a clone then ends.
                Some(_) => return Err(io::ErrorKind::ConnectionReset.into()),
                None => _ = self.next().await?,
            }
        }
    }
}
