//! The channel to the host: a vsock connection, or a virtio serial port.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use crate::sys::{self, CLOEXEC, Call, during};
use crate::wire::{FromGuest, MAX_TO_GUEST, ToGuest, VSOCK_PORT, codec};

pub enum Transport {
    Vsock(File),
    /// It stays open, since closing it drops what the host has sent in the meantime.
    Serial(File),
}

impl Transport {
    /// The kernel's command line says which.
    pub fn open() -> io::Result<Self> {
        const AF_VSOCK: u32 = 40;
        if std::env::var_os("link").is_none_or(|kind| kind != "vsock") {
            return open_port(&crate::boot::device("vport")?).map(Self::Serial);
        }
        let socket = during(sys::open(Call::Socket, &[&(AF_VSOCK as usize), &(1 | CLOEXEC), &0]), "make a vsock")?;
        sys::call(Call::Bind, &[&sys::fd(&socket), &&[AF_VSOCK, VSOCK_PORT, u32::MAX, 0], &16])?;
        sys::call(Call::Listen, &[&sys::fd(&socket), &1])?;
        Ok(Self::Vsock(socket))
    }

    pub fn connect(&self) -> io::Result<Link> {
        match self {
            Self::Vsock(socket) => sys::open(Call::Accept4, &[&sys::fd(socket), &0, &0, &CLOEXEC]),
            // Until the host is there it reads as ended, and the caller comes back.
            Self::Serial(port) => port.try_clone(),
        }
        .map(Link)
    }
}

/// The driver makes a port's node a moment before it can be opened. The host's time limit ends the wait.
fn open_port(path: &Path) -> io::Result<File> {
    const ENXIO: i32 = 6;
    loop {
        match File::options().read(true).write(true).open(path) {
            Err(error) if error.raw_os_error() == Some(ENXIO) => std::thread::sleep(Duration::from_millis(2)),
            opened => return during(opened, "open the serial port"),
        }
    }
}

pub struct Link(pub File);

impl Link {
    /// There is no order once the host has hung up.
    pub fn receive(&mut self) -> io::Result<Option<ToGuest>> {
        match codec::read(&mut self.0, MAX_TO_GUEST) {
            Err(error) if error.kind() != io::ErrorKind::InvalidData => Ok(None),
            order => order.map(Some),
        }
    }

    /// Blocks while the host is not reading, which in turn holds up the call's writes.
    pub fn send(&mut self, message: &FromGuest) -> io::Result<()> {
        self.0.write_all(&codec::frame(message))
    }
}
