//! `socket.connect` and `socket.resolve`. A datagram that names its peer counts as a connection.

use core::ffi::c_int;

use crate::agreed::{ASK, FOUND, HOST, MAX_ANSWER, PORT};
use crate::ask::Question;
use crate::{EACCES, ENOSYS, Text, bytes, decimal, fail, fail_with_null, function, guard, peek};

/// A `sockaddr`, or null.
type Address = *const u8;

const NUMERIC_HOST: c_int = 4;
const EAI_SYSTEM: c_int = -11;
const MAX_FOUND: usize = 64;

unsafe extern "C" {
    fn inet_ntop(family: c_int, address: *const u8, room: *mut u8, length: u32) -> Text;
}

/// A `mmsghdr`, which starts with a `msghdr`.
#[repr(C)]
struct Message {
    peer: Address,
    length: u32,
    rest: [usize; 6],
}

/// An `addrinfo`.
#[repr(C)]
struct Found {
    flags: c_int,
    kinds: [c_int; 3],
    length: u32,
    address: Address,
    name: Text,
    next: *const Found,
}

/// An internet address as text. No rule is about other families.
fn host_of(address: Address, length: u32, room: &mut [u8; 46]) -> Option<&[u8]> {
    let family: u16 = (!address.is_null() && length >= 16).then(|| peek(address.cast()))?;
    let offset = match family {
        2 => 4,
        10 if length >= 24 => 8,
        _ => return None,
    };
    // SAFETY: the address is as long as its family needs, and the room fits any.
    Some(bytes(unsafe { inet_ntop(family.into(), address.wrapping_add(offset), room.as_mut_ptr(), 46) }))
}

fn may_reach(address: Address, length: u32) -> bool {
    host_of(address, length, &mut [0; 46]).is_none_or(|host| {
        let (port, mut digits) = (u16::from_be(peek(address.wrapping_add(2).cast())), [0; 10]);
        let port = decimal(port.into(), &mut digits);
        Question::new().field(ASK, b"socket.connect").field(HOST, host).field(PORT, port).is_allowed()
    })
}

fn may_send(messages: *const Message, count: u32) -> bool {
    let peer = |message: *const Message| (peek(message.cast()), peek(message.cast::<u32>().wrapping_add(2)));
    let mut peers = (0..count as usize).map(|index| peer(messages.wrapping_add(index)));
    messages.is_null() || peers.all(|(address, length)| may_reach(address, length))
}

fn may_resolve(name: Text) -> bool {
    name.is_null() || Question::new().field(ASK, b"socket.resolve").field(HOST, bytes(name)).is_allowed()
}

/// For the `_r` functions, whose callers may look at the entry alone.
fn may_resolve_into(name: Text, entry: *mut usize) -> bool {
    // SAFETY: the C library's own function writes there too.
    unsafe { entry.write(0) };
    may_resolve(name)
}

guard! {
    connect(socket: c_int, peer: Address, length: u32) -> c_int, if may_reach(peer, length), else fail;
    sendto(socket: c_int, data: usize, size: usize, flags: c_int, peer: Address, length: u32) -> isize,
        if may_reach(peer, length), else fail;
    sendmsg(socket: c_int, message: *const Message, flags: c_int) -> isize, if may_send(message, 1), else fail;
    sendmmsg(socket: c_int, messages: *const Message, count: u32, flags: c_int) -> c_int,
        if may_send(messages, count), else fail;
    gethostbyname(name: Text) -> usize, if may_resolve(name), else fail_with_null;
    gethostbyname2(name: Text, family: c_int) -> usize, if may_resolve(name), else fail_with_null;
    gethostbyname_r(name: Text, own: usize, room: usize, length: usize, entry: *mut usize, error: usize) -> c_int,
        if may_resolve_into(name, entry), else c_int::from;
}

/// It also tells the evaluator what it found, so that a connection to an address is known by its name too.
#[unsafe(no_mangle)]
extern "C" fn getaddrinfo(name: Text, service: Text, hints: *const Found, list: *mut *const Found) -> c_int {
    let is_numeric = name.is_null() || !hints.is_null() && peek(hints.cast::<c_int>()) & NUMERIC_HOST != 0;
    let real = function!(Next, getaddrinfo(Text, Text, *const Found, *mut *const Found) -> c_int);
    let Some(real) = real.filter(|_| is_numeric || may_resolve(name)) else {
        fail::<c_int>(if real.is_some() { EACCES } else { ENOSYS });
        return EAI_SYSTEM;
    };
    let result = real(name, service, hints, list);
    if result == 0 && !is_numeric {
        let (mut notice, mut room) = (Question::new(), [0; 46]);
        notice.field(FOUND, bytes(name));
        let entry = |pointer: *const Found| (!pointer.is_null()).then(|| peek(pointer));
        for found in core::iter::successors(entry(peek(list)), |found| entry(found.next)).take(MAX_FOUND) {
            notice.field(HOST, host_of(found.address, found.length, &mut room).unwrap_or_default());
        }
        notice.refusal(&mut [0; MAX_ANSWER]);
    }
    result
}
