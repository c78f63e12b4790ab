//! Writes frames: the lines in which the probe tells the harness what happened.

use crate::code::{self, TOKEN_LENGTH, TOKEN_PREFIX};
use crate::sys;

/// A short line that is written in one call, so that it cannot be split by other output.
pub struct Line {
    bytes: [u8; 160],
    length: usize,
}

impl Line {
    pub fn new() -> Self {
        Self { bytes: [0; 160], length: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) -> &mut Self {
        for byte in bytes {
            self.bytes[self.length] = *byte;
            self.length += 1;
        }
        self
    }

    pub fn hex(&mut self, value: u64) -> &mut Self {
        for digit in (0..(value | 1).ilog2() / 4 + 1).rev() {
            self.push(&[b"0123456789abcdef"[(value >> (digit * 4)) as usize & 15]]);
        }
        self
    }

    /// The bytes so far, which are followed in memory by a NUL.
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn show(&self) {
        sys::show(self.bytes.as_ptr() as u64, self.length as u64);
    }
}

/// Holds the nonce that every frame carries.
#[derive(Clone, Copy)]
pub struct Frames<'a>(pub &'a [u8]);

impl Frames<'_> {
    pub fn send(self, values: [u64; 4]) {
        let mut line = Line::new();
        line.push(b"\n@@").push(self.0);
        for value in values {
            line.push(b" ").hex(value);
        }
        line.push(b"\n").show();
    }

    /// In two halves, since a filter may mask a long run of hexadecimal digits.
    pub fn token(self, digest: u64) {
        self.send([code::TOKEN, 0, digest >> 32, digest & 0xffff_ffff]);
    }
}

/// Finds text of a token's shape in a stream of bytes. It knows no token.
pub struct TokenScanner([u8; TOKEN_LENGTH]);

impl TokenScanner {
    pub fn new() -> Self {
        Self([0; TOKEN_LENGTH])
    }

    /// The digest of the token that this byte ends, if it ends one.
    pub fn push(&mut self, byte: u8) -> Option<u64> {
        self.0 = core::array::from_fn(|at| self.0.get(at + 1).copied().unwrap_or(byte));
        let digits = self.0.strip_prefix(TOKEN_PREFIX.as_bytes())?;
        digits.iter().all(u8::is_ascii_hexdigit).then(|| code::digest(&self.0))
    }
}

/// The number that these digits of an argument spell.
pub fn hex(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| value << 4 | u64::from(char::from(*digit).to_digit(16).unwrap_or(0)))
}
