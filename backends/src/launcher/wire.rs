//! Messages with descriptors, between the harness and its helpers. The runtime's side waits; a helper's side blocks.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
};
use sandrill_sys::checked;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;

/// What a helper says of a process that it was asked to start.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    NotStarted(i32),
    Ended(sandrill_api::Status),
    /// Only from the host, whose pids are the harness's too.
    Forked(u32),
}
use tokio::io::unix::AsyncFd;

/// A longer message travels in a file in memory, as the last descriptor.
const MAX_INLINE: usize = 16 << 10;
const INLINE: u8 = 0;
const IN_FILE: u8 = 1;
const FD_SPACE: usize = rustix::cmsg_space!(ScmRights(253));

pub type Received<T> = Option<(T, Vec<OwnedFd>)>;

pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn send(socket: impl AsFd, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
    send_with(socket.as_fd(), message, fds, SendFlags::empty())
}

/// There is no message once the other side has gone.
pub fn receive<T: DeserializeOwned>(socket: impl AsFd) -> io::Result<Received<T>> {
    receive_with(socket.as_fd(), RecvFlags::empty())
}

fn send_with(socket: BorrowedFd, message: &impl Serialize, fds: &[BorrowedFd], flags: SendFlags) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![INLINE]).map_err(io::Error::other)?;
    let mut file = None;
    if bytes.len() > MAX_INLINE {
        file.insert(File::from(rustix::fs::memfd_create("message", rustix::fs::MemfdFlags::CLOEXEC)?))
            .write_all(&bytes[1..])?;
        bytes = vec![IN_FILE];
    }
    let fds: Vec<BorrowedFd> = fds.iter().copied().chain(file.as_ref().map(AsFd::as_fd)).collect();
    let mut space = [MaybeUninit::uninit(); FD_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(&fds)) {
        return Err(io::Error::other("too many descriptors for one message"));
    }
    let send = || rustix::net::sendmsg(socket, &[IoSlice::new(&bytes)], &mut control, flags | SendFlags::NOSIGNAL);
    Ok(rustix::io::retry_on_intr(send).map(drop)?)
}

fn receive_with<T: DeserializeOwned>(socket: BorrowedFd, flags: RecvFlags) -> io::Result<Received<T>> {
    let (mut bytes, mut space) = (vec![0u8; MAX_INLINE], [MaybeUninit::uninit(); FD_SPACE]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = loop {
        match rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut bytes)],
            &mut control,
            flags | RecvFlags::CMSG_CLOEXEC,
        ) {
            // A reset comes once, ahead of the last words of a peer that left something unread.
            Err(Errno::INTR | Errno::CONNRESET) => {}
            other => break other?,
        }
    };
    let rights = |message| if let RecvAncillaryMessage::ScmRights(fds) = message { Some(fds) } else { None };
    let mut fds: Vec<OwnedFd> = control.drain().filter_map(rights).flatten().collect();
    if received.flags.contains(ReturnFlags::CTRUNC) {
        return Err(Errno::MFILE.into());
    }
    bytes.truncate(received.bytes);
    match bytes.first() {
        None => return Ok(None),
        Some(&INLINE) => {}
        Some(_) => {
            let mut file = File::from(fds.pop().ok_or(io::ErrorKind::InvalidData)?);
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
        }
    }
    Ok(Some((postcard::from_bytes(&bytes[1..]).map_err(io::Error::other)?, fds)))
}

/// Sends a short message with one `sendmsg` and no allocation. `pass` is for a filter that is already loaded.
pub fn send_past_filter(
    socket: BorrowedFd,
    message: &impl Serialize,
    fd: Option<BorrowedFd>,
    pass: u64,
) -> io::Result<()> {
    let mut bytes = [INLINE; 32];
    let length = 1 + postcard::to_slice(message, &mut bytes[1..]).map_err(|_| io::ErrorKind::InvalidInput)?.len();
    let data = [bytes.as_ptr() as usize, length];
    // A `cmsghdr` that holds one descriptor, and a `msghdr`, as both are laid out on 64-bit little-endian machines.
    let rights = (libc::SCM_RIGHTS as usize) << 32 | libc::SOL_SOCKET as usize;
    let control = [20, rights, fd.map_or(0, |fd| fd.as_raw_fd() as usize)];
    let header = [0, 0, data.as_ptr() as usize, 1, control.as_ptr() as usize, fd.map_or(0, |_| 24), 0];
    // SAFETY: the header points only at the locals above.
    let sent = unsafe {
        libc::syscall(
            libc::SYS_sendmsg,
            socket.as_raw_fd(),
            &raw const header,
            libc::MSG_NOSIGNAL,
            0usize,
            0usize,
            pass,
        )
    };
    checked(sent).map(drop)
}

/// The runtime's end of a socket.
pub struct Channel(AsyncFd<OwnedFd>);

impl Channel {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        sandrill_sys::watch(socket, Interest::READABLE | Interest::WRITABLE).map(Self)
    }

    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = pair()?;
        Ok((Self::new(ours)?, theirs))
    }

    pub async fn send(&self, message: &(impl Serialize + Sync), fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let send = |socket: &OwnedFd| send_with(socket.as_fd(), message, fds, SendFlags::DONTWAIT);
        match send(self.0.get_ref()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.0.async_io(Interest::WRITABLE, send).await,
            sent => sent,
        }
    }

    /// Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&self) -> io::Result<Received<T>> {
        self.0.async_io(Interest::READABLE, |socket| receive_with(socket.as_fd(), RecvFlags::DONTWAIT)).await
    }

    pub fn hang_up(&self) {
        _ = rustix::net::shutdown(self, Shutdown::Both);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
