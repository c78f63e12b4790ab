//! Recorded exchanges, and which of them answers a request.

use crate::{Data, Exchange, Response};

/// A header's name and value, if both are fit to send.
pub fn header(line: &[u8]) -> Option<(&str, &[u8])> {
    let at = line.iter().position(|byte| *byte == b':').filter(|at| *at > 0)?;
    let (name, value) = (&line[..at], line[at + 1..].trim_ascii());
    let is_fit = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte))
        && value.iter().all(|byte| *byte == b'\t' || !byte.is_ascii_control());
    Some((str::from_utf8(name).ok().filter(|_| is_fit)?, value))
}

pub fn header_line(name: &str, value: &[u8]) -> Data {
    [name.as_bytes(), b": ", value].concat().into()
}

/// Each exchange answers once.
#[derive(Default)]
pub struct Cassette {
    recorded: Vec<Exchange>,
    /// By the recorded exchange that answered it.
    asked: Vec<Option<Exchange>>,
    unrecorded: Vec<Exchange>,
}

impl Cassette {
    pub fn new(recorded: Vec<Exchange>) -> Self {
        Self { asked: vec![None; recorded.len()], recorded, unrecorded: Vec::new() }
    }

    /// `masked` is the request as a snapshot would have it.
    ///
    /// A request that is only like a recorded one is answered too. It still differs, and the call goes on as before, so
    /// the difference is the changed byte and not all that a failed request brings about.
    pub fn answer(&mut self, request: Exchange, masked: &Exchange) -> Option<Response> {
        let without_query =
            |exchange: &Exchange| exchange.request.split(|byte| *byte == b'?').next().map(<[u8]>::to_vec);
        let likeness = |other: &Exchange| match other.request == masked.request {
            true => Some(1 + u8::from(other.body == masked.body) * 2 + u8::from(other.headers == masked.headers)),
            false => (without_query(other) == without_query(masked)).then_some(0),
        };
        let unused = self.recorded.iter().enumerate().filter(|(index, _)| self.asked[*index].is_none());
        let best = unused.filter_map(|(index, other)| Some((likeness(other)?, std::cmp::Reverse(index)))).max();
        let Some((_, std::cmp::Reverse(index))) = best else {
            self.unrecorded.push(request);
            return None;
        };
        let response = self.recorded[index].response.clone();
        self.asked[index] = Some(Exchange { response: response.clone(), ..request });
        response
    }

    /// Notes an exchange with the real server.
    pub fn add(&mut self, exchange: Exchange) {
        self.unrecorded.push(exchange);
    }

    /// In the recorded order, since requests that overlap have none of their own. New ones come last.
    pub fn played(self) -> Vec<Exchange> {
        self.asked.into_iter().flatten().chain(self.unrecorded).collect()
    }
}
