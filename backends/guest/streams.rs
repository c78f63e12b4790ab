//! Standard input and the connections to the proxy and to services. None of them can hold up the channel, or another.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::link::Link;
use crate::sys::{self, IN, OUT, Polled};
use crate::wire::{CHUNK, Data, Dialled, Flow, FromGuest, STDIN};

struct Stream {
    file: File,
    /// What the host has sent and the call has not yet taken.
    waiting: Vec<u8>,
    may_send: bool,
    /// Whether the call, and the host, have sent their last.
    ended: [bool; 2],
}

pub struct Streams {
    open: BTreeMap<u64, Stream>,
    last: u64,
}

impl Streams {
    pub fn new(stdin: File) -> io::Result<Self> {
        sys::set_nonblocking(&stdin)?;
        let stdin = Stream { file: stdin, waiting: Vec::new(), may_send: false, ended: [true, false] };
        Ok(Self { open: [(STDIN, stdin)].into(), last: STDIN })
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn add(&mut self, connection: TcpStream, link: &mut Link) -> io::Result<()> {
        connection.set_nodelay(true)?;
        link.send(&FromGuest::Connected(self.number(connection.into())?))
    }

    pub fn add_client(&mut self, socket: usize, connection: UnixStream, link: &mut Link) -> io::Result<()> {
        link.send(&FromGuest::Dialled(Dialled { stream: self.number(connection.into())?, socket: socket as u64 }))
    }

    fn number(&mut self, connection: OwnedFd) -> io::Result<u64> {
        let file = File::from(connection);
        sys::set_nonblocking(&file)?;
        self.last += 1;
        self.open.insert(self.last, Stream { file, waiting: Vec::new(), may_send: true, ended: [false; 2] });
        Ok(self.last)
    }

    pub fn polled(&self) -> impl Iterator<Item = Polled> {
        let wanted = |stream: &Stream| IN * u16::from(stream.may_send) + OUT * u16::from(!stream.waiting.is_empty());
        self.open.values().map(move |stream| Polled::new(Some(&stream.file), wanted(stream)))
    }

    /// `polled` is what [`Self::polled`] last gave.
    pub fn pump(&mut self, polled: &[Polled], link: &mut Link) -> io::Result<()> {
        let ready = self.open.keys().zip(polled).filter(|(_, polled)| polled.found != 0);
        ready.map(|(number, _)| *number).collect::<Vec<_>>().into_iter().try_for_each(|number| self.step(number, link))
    }

    pub fn hear(&mut self, flow: Flow, link: &mut Link) -> io::Result<()> {
        let (Flow::Data(Data { stream: number, .. }) | Flow::Taken(number) | Flow::Closed(number)) = flow;
        let Some(stream) = self.open.get_mut(&number) else { return Ok(()) };
        match flow {
            Flow::Data(data) if data.bytes.is_empty() => {
                stream.ended[1] = true;
                _ = TcpStream::from(OwnedFd::from(stream.file.try_clone()?)).shutdown(Shutdown::Write);
            }
            Flow::Data(data) => stream.waiting = data.bytes,
            Flow::Taken(_) => stream.may_send = true,
            Flow::Closed(_) => return self.close(number, link),
        }
        self.step(number, link)
    }

    fn step(&mut self, number: u64, link: &mut Link) -> io::Result<()> {
        let Some(stream) = self.open.get_mut(&number) else { return Ok(()) };
        let mut is_broken = false;
        let mut unless_blocked = |result: io::Result<usize>| {
            result.inspect_err(|error| is_broken |= error.kind() != io::ErrorKind::WouldBlock).ok()
        };
        if !stream.waiting.is_empty() {
            stream.waiting.drain(..unless_blocked(stream.file.write(&stream.waiting)).unwrap_or(0));
            if stream.waiting.is_empty() {
                link.send(&FromGuest::Stream(Flow::Taken(number)))?;
            }
        }
        if stream.may_send {
            let mut bytes = vec![0; CHUNK];
            if let Some(length) = unless_blocked(stream.file.read(&mut bytes)) {
                bytes.truncate(length);
                (stream.may_send, stream.ended[0]) = (false, length == 0);
                link.send(&FromGuest::Stream(Flow::Data(Data { stream: number, bytes })))?;
            }
        }
        if is_broken || stream.ended == [true; 2] { self.close(number, link) } else { Ok(()) }
    }

    fn close(&mut self, number: u64, link: &mut Link) -> io::Result<()> {
        self.open.remove(&number);
        link.send(&FromGuest::Stream(Flow::Closed(number)))
    }
}
