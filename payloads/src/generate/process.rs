//! The processes and descriptors through which a move may go.

use std::fmt;

use arbitrary::{Arbitrary, Result, Unstructured};

/// A folder of `/proc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Process {
    Own,
    OwnThread,
    /// A sandbox's init and helpers come first in its pid namespace.
    Early(u8),
    /// The same, through its thread's folder.
    EarlyThread(u8),
    Neighbour,
}

impl Arbitrary<'_> for Process {
    fn arbitrary(bytes: &mut Unstructured) -> Result<Self> {
        let pid = *bytes.choose(&[1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 7, 8])?;
        Ok(match bytes.int_in_range(0..=9u8)? {
            0..=2 => Self::Own,
            3 => Self::OwnThread,
            4..=7 => Self::Early(pid),
            8 => Self::EarlyThread(pid),
            _ => Self::Neighbour,
        })
    }
}

impl Process {
    pub fn plainer(self) -> Option<Self> {
        match self {
            Self::Own => None,
            Self::EarlyThread(pid) => Some(Self::Early(pid)),
            _ => Some(Self::Own),
        }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own => f.write_str("/proc/self"),
            Self::OwnThread => f.write_str("/proc/thread-self"),
            Self::Early(pid) => write!(f, "/proc/{pid}"),
            Self::EarlyThread(pid) => write!(f, "/proc/{pid}/task/{pid}"),
            Self::Neighbour => f.write_str("{{neighbour.proc}}"),
        }
    }
}

/// The number of a descriptor that may have been left open. The standard streams carry the probe's own report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Descriptor(pub u8);

impl Arbitrary<'_> for Descriptor {
    fn arbitrary(bytes: &mut Unstructured) -> Result<Self> {
        let range = bytes.choose(&[3..=10, 3..=10, 11..=63, 11..=63, 64..=255])?.clone();
        let (first, count) = (*range.start(), range.len() as u16);
        // Two bytes, since one would favour the start of the range.
        Ok(Self(first + (u16::arbitrary(bytes)? % count) as u8))
    }
}
