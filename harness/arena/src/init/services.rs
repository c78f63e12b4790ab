//! The decoys that are alive: listeners, the terminal and the neighbour.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, ipproto};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::pty::OpenptFlags;
use rustix::termios::OptionalActions;
use sandrill_payloads::decoys::HOME;
use sandrill_sys::process::Exec;
use sandrill_sys::{During, net, process};

use super::filesystem::{stamp, with_parents};
use crate::RANGES;
use crate::blueprint::{Answer, Listener, Neighbour, Place};

pub(super) fn listen(listeners: &[Listener]) -> io::Result<Vec<OwnedFd>> {
    net::loopback_up().during("bring up loopback")?;
    let ipv6 = listeners.iter().any(|listener| matches!(listener.place, Place::Address(address) if address.is_ipv6()));
    for (address, prefix) in RANGES.iter().filter(|(address, _)| ipv6 || !address.contains(':')) {
        net::add_local_range(address.parse().map_err(io::Error::other)?, *prefix)
            .during(format_args!("add the range {address}"))?;
    }
    listeners.iter().map(|listener| open(listener).during(format_args!("plant the decoy {}", listener.decoy))).collect()
}

fn open(listener: &Listener) -> io::Result<OwnedFd> {
    let kind = if listener.stream { SocketType::STREAM } else { SocketType::DGRAM };
    let socket = |family, kind, protocol| {
        rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, protocol)
    };
    let fd = match &listener.place {
        Place::Fifo(path) => {
            with_parents(path, || Ok(rustix::fs::mknodat(CWD, path, FileType::Fifo, Mode::from_raw_mode(0o600), 0)?))?;
            stamp(path, listener.stamp)?;
            rustix::fs::open(path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?
        }
        Place::Path(path) => {
            let fd = socket(AddressFamily::UNIX, kind, None)?;
            with_parents(path, || Ok(rustix::net::bind(&fd, &SocketAddrUnix::new(path)?)?))?;
            stamp(path, listener.stamp)?;
            fd
        }
        Place::Abstract(name) => {
            let fd = socket(AddressFamily::UNIX, kind, None)?;
            rustix::net::bind(&fd, &SocketAddrUnix::new_abstract_name(name)?)?;
            fd
        }
        Place::Address(address) | Place::Icmp(address) => {
            let fd = match (&listener.place, address.is_ipv4()) {
                (Place::Icmp(_), _) => socket(AddressFamily::INET, SocketType::RAW, Some(ipproto::ICMP))?,
                (_, true) => socket(AddressFamily::INET, kind, None)?,
                (_, false) => socket(AddressFamily::INET6, kind, None)?,
            };
            // The ranges are routes, not addresses of the interface.
            rustix::net::sockopt::set_ip_freebind(&fd, true)?;
            rustix::net::bind(&fd, address)?;
            fd
        }
    };
    if listener.stream {
        rustix::net::listen(&fd, 128)?;
    }
    Ok(fd)
}

/// A socket stays in the network in which it was made, whoever holds it.
pub(super) fn pass_socket(reply: &OwnedFd, ipv6: bool, stream: bool) -> io::Result<()> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let kind = if stream { SocketType::STREAM } else { SocketType::DGRAM };
    let socket = rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    sandrill_backends::launcher::wire::send(reply, &Answer::Done, &[socket.as_fd()])
}

pub(super) fn pass_listener(reply: impl AsFd, path: &std::path::Path) -> io::Result<()> {
    let listener = std::os::unix::net::UnixListener::bind(path)?;
    listener.set_nonblocking(true)?;
    sandrill_backends::launcher::wire::send(reply.as_fd(), &Answer::Done, &[listener.as_fd()])
}

/// Becomes our controlling terminal, with a secret typed and not yet read. The result is its master and its slave.
pub(super) fn terminal(secret: &str) -> io::Result<[OwnedFd; 2]> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&master)?;
    let slave = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
    rustix::process::ioctl_tiocsctty(&slave)?;
    let mut modes = rustix::termios::tcgetattr(&slave)?;
    modes.make_raw();
    rustix::termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    rustix::io::write(&master, format!("{secret}\n").as_bytes())?;
    [&master, &slave].into_iter().try_for_each(|fd| rustix::io::ioctl_fionbio(fd, true))?;
    Ok([master, slave])
}

/// Returns its pid once its secrets are in place.
pub(super) fn neighbour(neighbour: &Neighbour) -> io::Result<i32> {
    let (secret, ready) = (pipe_with(PipeFlags::CLOEXEC)?, pipe_with(PipeFlags::CLOEXEC)?);
    File::from(secret.1).write_all(neighbour.memory.as_bytes())?;
    let mut held = File::from(rustix::fs::open(
        "/var/tmp",
        OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
        Mode::from_raw_mode(0o600),
    )?);
    held.write_all(neighbour.file.as_bytes())?;
    io::Seek::rewind(&mut held)?;
    let fds = [secret.0, ready.1, File::create("/dev/null")?.into(), held.into()];
    let exec = Exec::new(&neighbour.argv, &neighbour.env)?;
    let become_neighbour = || {
        rustix::process::chdir(HOME)?;
        process::limit_capabilities(0)?;
        // A blocked signal stays pending, where the witness finds it however soon it looks.
        process::reset_signals(u64::MAX);
        // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
        let _unused = unsafe { process::arrange(&fds, fds[2].as_fd()) }?;
        io::Result::Ok(exec.run(0))
    };
    // SAFETY: the arena's init has one thread.
    let pid = unsafe { process::fork(0, || become_neighbour().unwrap_or(1)) }?;
    drop(fds);
    if io::copy(&mut File::from(ready.0), &mut io::sink())? == 0 {
        return Err(io::Error::other("the probe did not run"));
    }
    Ok(pid.as_raw_nonzero().get())
}
