//! Reads one question from a hook. Whoever sent it may be hostile.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use sandrill_policy::rules::{CallKind, RuntimeCall};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::agreed::{ASK, DIRECTORY, FOUND, HOST, PATH, PORT, REAL_PATH, WORD};

pub(super) const MAX_BYTES: usize = 1 << 20;
const MAX_NAME: usize = 1024;
const MAX_ADDRESSES: usize = 64;

/// A heading that only Python's and Node's hooks send, as they do the next field.
const ANNOUNCE: u8 = b'!';
const MODULE: u8 = b'm';

#[derive(Debug)]
pub(super) enum Question {
    /// From the library, which is the last to see an act.
    Ask(RuntimeCall),
    /// From a runtime's hook. The library may see the same act next.
    Announce(RuntimeCall),
    /// The addresses that a name was found to have.
    Found(String, Vec<IpAddr>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Unreadable {
    TooLong,
    Malformed,
}

pub(super) async fn read(client: &mut (impl AsyncRead + Unpin)) -> Result<Question, Unreadable> {
    let mut bytes = Vec::with_capacity(1024);
    // No field is empty, so two NULs stand together only at the end.
    while !bytes.ends_with(b"\0\0") {
        let room = (MAX_BYTES - bytes.len()) as u64;
        match (&mut *client).take(room).read_buf(&mut bytes).await {
            Ok(1..) => {}
            _ if room == 0 => return Err(Unreadable::TooLong),
            _ => return Err(Unreadable::Malformed),
        }
    }
    parse(&bytes[..bytes.len() - 2]).ok_or(Unreadable::Malformed)
}

/// Without the last two NULs.
pub(super) fn parse(bytes: &[u8]) -> Option<Question> {
    let text = |value| String::from_utf8_lossy(value).into_owned();
    let mut fields = bytes.split(|byte| *byte == 0).map(|field| field.split_first().map(|(tag, value)| (*tag, value)));
    let (heading, name) = fields.next()??;
    if heading == FOUND {
        let addresses = fields.flatten().take(MAX_ADDRESSES).filter_map(|(_, host)| address(&text(host)));
        return (name.len() <= MAX_NAME).then(|| Question::Found(host_name(&text(name)), addresses.collect()));
    }
    let name = CallKind::named(&text(name))?.name();
    let mut call = RuntimeCall { name: name.into(), ..RuntimeCall::default() };
    let [mut directory, mut given, mut real] = [Path::new(""); 3];
    for field in fields {
        let (tag, value) = field?;
        let path = Path::new(OsStr::from_bytes(value));
        match tag {
            WORD => call.argv.push(text(value)),
            DIRECTORY => directory = path,
            PATH => given = path,
            REAL_PATH => real = path,
            HOST => match address(&text(value)) {
                Some(address) => call.ip = Some(address),
                None => call.host = Some(host_name(&text(value))),
            },
            PORT => call.port = Some(text(value).parse().ok()?),
            MODULE => call.module = Some(text(value)),
            _ => return None,
        }
    }
    let given = Some(directory.join(given)).filter(|_| given != Path::new(""));
    call.paths = given.iter().map(|path| &**path).chain([real]).filter_map(plain).collect();
    call.paths.dedup();
    match heading {
        ASK => Some(Question::Ask(call)),
        ANNOUNCE => Some(Question::Announce(call)),
        _ => None,
    }
}

/// In its one spelling, if it is an address.
fn address(host: &str) -> Option<IpAddr> {
    let address: IpAddr = host.split('%').next()?.parse().ok()?;
    Some(match address.to_canonical() {
        // The kernel takes these to mean loopback.
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    })
}

fn host_name(host: &str) -> String {
    host.trim_end_matches('.').to_ascii_lowercase()
}

/// Without dots, if it is absolute. It is the sandbox's path, so no file is looked at.
fn plain(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    path.is_absolute().then_some(plain)
}
