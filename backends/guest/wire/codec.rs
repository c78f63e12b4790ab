//! Values to bytes and back. The guest's init is built with no crate but `std`, so this is not serde.

use std::io::{self, Read};

const MAGIC: [u8; 2] = *b"SD";
pub const HEADER: usize = 6;

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// Never allocates more than a small multiple of what it has read.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

pub fn frame(message: &impl Wire) -> Vec<u8> {
    let mut bytes = vec![MAGIC[0], MAGIC[1], 0, 0, 0, 0];
    message.put(&mut bytes);
    let length = u32::try_from(bytes.len() - HEADER).unwrap_or(u32::MAX);
    bytes[2..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes
}

fn malformed(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// The length of the body that follows.
pub fn length(header: [u8; HEADER], most: usize) -> io::Result<usize> {
    let [s, d, length @ ..] = header;
    match u32::from_le_bytes(length) as usize {
        _ if [s, d] != MAGIC => Err(malformed("bytes that are no frame".into())),
        length if length > most => Err(malformed(format!("a frame of {length} bytes, where {most} is the limit"))),
        length => Ok(length),
    }
}

pub fn body<T: Wire>(mut bytes: &[u8]) -> io::Result<T> {
    let kind = bytes.first().copied().unwrap_or(0);
    T::take(&mut bytes).filter(|_| bytes.is_empty()).ok_or_else(|| malformed(format!("a broken frame of kind {kind}")))
}

/// Reads exactly one frame, so that the next can be polled for.
pub fn read<T: Wire>(from: &mut impl Read, most: usize) -> io::Result<T> {
    let mut header = [0; HEADER];
    from.read_exact(&mut header)?;
    let mut bytes = vec![0; length(header, most)?];
    from.read_exact(&mut bytes)?;
    body(&bytes)
}

impl Wire for () {
    fn put(&self, _: &mut Vec<u8>) {}

    fn take(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().filter(|byte| **byte <= 1).map(|byte| *byte == 1)
    }
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..8)?.try_into().ok().map(Self::from_le_bytes)
    }
}

impl Wire for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = u64::take(input)?.try_into().ok()?;
        input.split_off(..length).map(<[u8]>::to_vec)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let count = u64::take(input).filter(|count| *count <= input.len() as u64)?;
        (0..count).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

/// Declares types, and their form on the wire: a structure's fields in order, or a variant's number and its value.
macro_rules! wire {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$own:meta])* pub $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($(#[$own])* pub $field: $type,)* }

        impl codec::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(codec::Wire::put(&self.$field, out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: codec::Wire::take(input)?,)* })
            }
        }
    )*};
    ($($(#[$meta:meta])* pub enum $name:ident { $($kind:literal => $variant:ident($type:ty),)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($variant($type),)* }

        impl codec::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant(value) => {
                        out.push($kind);
                        codec::Wire::put(value, out);
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($kind => codec::Wire::take(input).map(Self::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

pub(crate) use wire;
