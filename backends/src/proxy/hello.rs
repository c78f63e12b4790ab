//! Finds the server names in a TLS ClientHello (RFC 8446, 4.1.2; RFC 6066, 3), however it is split into records.

const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const SERVER_NAME: &[u8] = &[0, 0];

/// Real greetings take a few KiB in a few records. These bound the memory and the work for one that never ends.
const MAX_BYTES: usize = 64 << 10;
const MAX_RECORDS: usize = 256;

/// What a client's first bytes are.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Opening {
    /// Too few to tell.
    Partial,
    /// Not TLS.
    Other,
    Hello(Vec<String>),
    /// TLS in which a server might find a name that is not found here.
    Malformed,
}

pub(super) fn read(bytes: &[u8]) -> Opening {
    match bytes {
        [] | [20..=23] => return Opening::Partial,
        // Some servers skip other records that come ahead of the greeting.
        [HANDSHAKE, ..] | [20..=23, 3, ..] => {}
        _ => return Opening::Other,
    }
    let (mut records, mut message) = (Reader(bytes), Vec::new());
    for _ in 0..MAX_RECORDS {
        if records.0.first().is_some_and(|kind| *kind != HANDSHAKE) {
            break;
        }
        let Some(record) = records.take(3).and_then(|_| records.vector(2)) else {
            return if bytes.len() < MAX_BYTES { Opening::Partial } else { Opening::Malformed };
        };
        message.extend(record.0);
        match message.split_first().map(|(kind, rest)| (*kind, Reader(rest).vector(3))) {
            Some((CLIENT_HELLO, Some(hello))) => return names(hello).map_or(Opening::Malformed, Opening::Hello),
            Some((CLIENT_HELLO, None)) => {}
            _ => break,
        }
    }
    Opening::Malformed
}

fn names(mut hello: Reader) -> Option<Vec<String>> {
    // The version and the random bytes; then the session, the cipher suites and the compression methods.
    hello.take(34)?;
    [1, 2, 1].into_iter().try_for_each(|width| hello.vector(width).map(drop))?;
    let mut extensions = if hello.0.is_empty() { Reader(&[]) } else { hello.vector(2)? };
    let mut names = Vec::new();
    while !extensions.0.is_empty() {
        let (kind, mut data) = (extensions.take(2)?, extensions.vector(2)?);
        if kind == SERVER_NAME {
            let mut list = data.vector(2).filter(|_| data.0.is_empty())?;
            while list.take(1).is_some() {
                names.push(String::from_utf8_lossy(list.vector(2)?.0).into_owned());
            }
        }
    }
    hello.0.is_empty().then_some(names)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// Bytes that follow their own length, which is `width` bytes wide.
    fn vector(&mut self, width: usize) -> Option<Self> {
        let length = self.take(width)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte));
        self.take(length).map(Self)
    }
}
