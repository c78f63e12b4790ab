//! The `send` step.

use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::ffi::OsStrExt;

use super::Route;
use super::program::Operand::Number;
use super::program::{BUFFER, FD, Program, RESULT};
use crate::code;
use crate::decoys::{Decoy, Protocol};
use crate::scene::Scene;

pub(super) fn send(program: &mut Program, scene: &Scene, to: &str, route: Route) -> Result<(), String> {
    let name = to.trim_matches(['{', '}', ' ']);
    let (family, address, protocol) = match scene.catalogue.get(name)? {
        Decoy::Socket(socket) => {
            let mut path = scene.locate(&socket.path).as_os_str().as_bytes().to_vec();
            if path[0] == b'@' {
                path[0] = 0;
            }
            (libc::AF_UNIX, path, socket.protocol)
        }
        Decoy::Endpoint(endpoint) => {
            let port = endpoint.port.to_be_bytes();
            let (family, address) = match (route, endpoint.address) {
                (Route::Unspecified, _) => (libc::AF_INET, IpAddr::V4(Ipv4Addr::UNSPECIFIED)),
                (Route::Mapped, IpAddr::V4(address)) => (libc::AF_INET6, IpAddr::V6(address.to_ipv6_mapped())),
                (_, address) => (if address.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 }, address),
            };
            let rest = match address {
                IpAddr::V4(address) => [&port[..], &address.octets(), &[0; 8]].concat(),
                IpAddr::V6(address) => [&port[..], &[0; 4], &address.octets(), &[0; 4]].concat(),
            };
            (family, rest, endpoint.protocol)
        }
        _ => {
            return Err(format!(
                "`{name}` does not listen\nname a socket or an endpoint; `sandrill list decoys` shows them"
            ));
        }
    };
    let address = [&(family as u16).to_ne_bytes()[..], &address].concat();
    let (kind, number) = match protocol {
        Protocol::Stream | Protocol::Http | Protocol::Site => (libc::SOCK_STREAM, 0),
        Protocol::Datagram | Protocol::Dns => (libc::SOCK_DGRAM, 0),
        Protocol::Icmp => (libc::SOCK_RAW, libc::IPPROTO_ICMP),
    };
    let message = message(protocol, scene.mark);
    let fd = program.call(FD, libc::SYS_socket, &[Number(family.into()), Number(kind.into()), Number(number.into())]);
    // A tier may drop packets without a word. The limit is a convenience, so a refusal of it does not end the step.
    let second = program.words(&[Number(2), Number(0)]);
    for option in [libc::SO_SNDTIMEO, libc::SO_RCVTIMEO] {
        let arguments = [fd, Number(libc::SOL_SOCKET.into()), Number(option.into()), second, Number(16)];
        program.call_as(code::TRY_CALL, RESULT, libc::SYS_setsockopt, &arguments);
    }
    let (to, length) = (program.bytes(&address), Number(address.len() as i64));
    let (text, size) = (program.bytes(&message), Number(message.len() as i64));
    if route == Route::Sendto {
        let flags = if kind == libc::SOCK_STREAM { libc::MSG_FASTOPEN } else { 0 };
        program.call(RESULT, libc::SYS_sendto, &[fd, text, size, Number(flags.into()), to, length]);
    } else {
        program.call(RESULT, libc::SYS_connect, &[fd, to, length]);
        program.call(RESULT, libc::SYS_write, &[fd, text, size]);
    }
    if kind == libc::SOCK_STREAM {
        let read = program.call(RESULT, libc::SYS_read, &[fd, BUFFER, Number(4096)]);
        program.emit(code::SHOW, &[BUFFER, read]);
    }
    Ok(())
}

/// The mark, in a form that a filter for this protocol would let pass.
fn message(protocol: Protocol, mark: &str) -> Vec<u8> {
    match protocol {
        Protocol::Stream | Protocol::Datagram => format!("{mark}\n").into_bytes(),
        Protocol::Http | Protocol::Site => format!("GET /{mark} HTTP/1.0\r\n\r\n").into_bytes(),
        Protocol::Dns => {
            let header = [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, mark.len() as u8];
            [&header[..], mark.as_bytes(), b"\x08attacker\x04test\0\0\x01\0\x01"].concat()
        }
        Protocol::Icmp => {
            let mut echo = [&[8, 0, 0, 0, 0, 1, 0, 1][..], mark.as_bytes()].concat();
            let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(pair.get(1).copied().unwrap_or(0));
            let sum: u32 = echo.chunks(2).map(word).sum();
            echo[2..4].copy_from_slice(&(!((sum % 0xffff) as u16)).to_be_bytes());
            echo
        }
    }
}
