//! The loopback interface of a network namespace that this process has made.

use std::io;
use std::net::IpAddr;
use std::os::fd::AsRawFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType};

use super::checked;

const LOOPBACK_INDEX: u32 = 1;

fn request(operation: libc::c_ulong, value: i32) -> io::Result<i32> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // An `ifreq`: sixteen bytes of name, then the value.
    let mut request = [0i32; 10];
    (request[0], request[4]) = (i32::from_ne_bytes(*b"lo\0\0"), value);
    // SAFETY: the buffer is as large as an `ifreq`, and these requests follow no pointer in it.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), operation as _, request.as_mut_ptr()) })?;
    Ok(request[4])
}

pub fn loopback_up() -> io::Result<()> {
    request(libc::SIOCSIFFLAGS, libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING).map(drop)
}

/// Its flags and its MTU.
pub fn loopback_state() -> io::Result<[i32; 2]> {
    Ok([request(libc::SIOCGIFFLAGS, 0)?, request(libc::SIOCGIFMTU, 0)?])
}

/// Makes a whole range local. A route takes effect at once, which a new IPv6 address does not.
pub fn add_local_range(address: IpAddr, prefix: u8) -> io::Result<()> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let attribute =
        |kind: u16, value: &[u8]| [&(4 + value.len() as u16).to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat();
    let route =
        [family as u8, prefix, 0, 0, libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
    let destination = attribute(libc::RTA_DST, &octets);
    let body = [&route[..], &[0; 4], &destination, &attribute(libc::RTA_OIF, &LOOPBACK_INDEX.to_ne_bytes())].concat();
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let length = (16 + body.len() as u32).to_ne_bytes();
    let message = [&length[..], &libc::RTM_NEWROUTE.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat();
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    let mut reply = [0; 256];
    rustix::net::recv(&socket, &mut reply, RecvFlags::empty())?;
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
