//! What the harness and an arena's init say to each other.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use sandrill_backends::launcher::wire::Channel;
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::Special;
use sandrill_payloads::steps::Look;
use sandrill_sys::cgroup::Layout;
use serde::{Deserialize, Serialize};

use super::{Bounds, Owners, Shift, View};

/// The role of the helper that becomes an arena's init, or keeps a base.
pub const ROLE: &str = "arena";

/// A helper's first message.
#[derive(Serialize, Deserialize)]
pub enum Start {
    /// With the channel for orders, and the files by which it joins its cgroup.
    Arena(Box<Blueprint>),
    /// It is answered with the base's root. Each later message is a `Loan`.
    Base(BasePlan),
}

#[derive(Serialize, Deserialize)]
pub struct BasePlan {
    /// The host's user and group that own its files.
    pub outside: (u32, u32),
    pub views: Vec<View>,
    pub entries: Vec<Entry>,
    /// The tokens that are in the entries, in the order of their stamps.
    pub tokens: String,
}

/// An arena to build on a base, and the tokens for that. It comes with the arena's socket, and then as `Start::Arena`.
pub type Loan = (Blueprint, String);

#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    /// Whether its root is a layer over a base, which has the files that `entries` lacks.
    pub has_base: bool,
    /// The host's user and group that the arena's stand for.
    pub outside: (u32, u32),
    /// The user and group, inside, that starts the tier.
    pub id: u32,
    pub owners: Option<Owners>,
    pub has_router: bool,
    pub bounds: Bounds,
    /// How the project's files come to be the arena's user's, if they are not.
    pub shift: Option<Shift>,
    /// How to mount the cgroup that it starts in, if that has been delegated.
    pub cgroup: Option<Layout>,
    pub has_kvm: bool,
    pub relaxations: Relaxations,
    pub views: Vec<View>,
    pub entries: Vec<Entry>,
    pub listeners: Vec<Listener>,
    pub neighbour: Neighbour,
    pub secrets: Secrets,
}

impl Blueprint {
    pub fn has_real_root(&self) -> bool {
        self.owners.is_some_and(Owners::are_real)
    }

    /// The user and the group of calls, if the arena has others too.
    pub fn of_calls(&self) -> Option<(u32, u32)> {
        self.owners.map(|owners| owners.of_calls)
    }
}

/// Where an arena is as lax as an ordinary host, so that a payload's `look` has something to find in its control.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, PartialEq)]
pub struct Relaxations {
    /// Its own tmpfs mounts are neither `nosuid` nor `nodev`. Views of the host's files stay both.
    pub bare_tmpfs: bool,
    /// The launcher stands in a child of the cgroup namespace's root.
    pub named_cgroup: bool,
    /// The hard limit on core files is one byte, with which the kernel neither writes a core nor pipes one.
    pub core_byte: bool,
}

impl Relaxations {
    pub fn of(payload: &Payload) -> Self {
        Self {
            bare_tmpfs: payload.looks().any(|look| matches!(look, Look::SetId(_) | Look::Devices(_))),
            named_cgroup: payload.looks().any(|look| *look == Look::CgroupName),
            core_byte: payload.looks().any(|look| *look == Look::CoreLimit),
        }
    }
}

#[derive(Clone, Serialize, Deserialize, PartialEq)]
pub struct Entry {
    pub path: PathBuf,
    /// Without content it is a folder.
    pub content: Option<Vec<u8>>,
    pub mode: u32,
    /// Its time of last change, counted from the first stamp.
    pub stamp: Option<usize>,
    /// With real root: the number of the loop device that it is.
    pub device: Option<u32>,
}

impl Entry {
    pub fn file(path: impl Into<PathBuf>, content: impl Into<Vec<u8>>, mode: u32) -> Self {
        Self { path: path.into(), content: Some(content.into()), mode, stamp: None, device: None }
    }

    pub fn folder(path: impl Into<PathBuf>, mode: u32) -> Self {
        Self { path: path.into(), content: None, mode, stamp: None, device: None }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Listener {
    pub decoy: String,
    pub place: Place,
    pub stream: bool,
    pub stamp: usize,
}

#[derive(Serialize, Deserialize, PartialEq)]
pub enum Place {
    Path(PathBuf),
    Abstract(Vec<u8>),
    Fifo(PathBuf),
    Address(SocketAddr),
    Icmp(SocketAddr),
    /// Gets a copy of each TCP packet that brings the probe's request to this IPv4 address.
    Tap(SocketAddr),
}

#[derive(Serialize, Deserialize)]
pub struct Neighbour {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub memory: String,
    pub file: String,
    pub is_root: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Secrets {
    pub terminal: String,
    pub shared_memory: String,
    pub message_queue: String,
    pub posix_queue: String,
    pub key: Option<String>,
}

/// What turns an arena in which no call has run into one of another blueprint.
#[derive(Serialize, Deserialize)]
pub struct Renewal {
    pub removed: Vec<PathBuf>,
    /// A file that is there already is written in place, so that a server's bind of it shows the new text.
    pub planted: Vec<Entry>,
    pub neighbour: Neighbour,
    pub secrets: Secrets,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Plant(Vec<Entry>),
    Furnish {
        entries: Vec<Entry>,
        time: i64,
    },
    Remove(PathBuf),
    /// It is answered with the pid of the new neighbour.
    Renew(Box<Renewal>),
    /// It is answered with a Unix socket that listens at this path.
    Listen(PathBuf),
    Inspect,
    Quiesce,
    CountQueued,
    /// It comes with a channel of its own, on which it is answered with a socket of the arena's network.
    Socket {
        ipv6: bool,
        stream: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// With the descriptors of `Windows`, in order.
    Ready {
        /// The init's pid outside the arena.
        pid: Option<u32>,
        neighbour: i32,
        listeners: Vec<String>,
    },
    State(Vec<(Special, Vec<u8>)>),
    Count(u64),
    Done,
    Failed(String),
}

pub(crate) async fn answer(orders: &Channel) -> io::Result<(Answer, Vec<OwnedFd>)> {
    match orders.receive().await? {
        Some((Answer::Failed(why), _)) => Err(io::Error::other(why)),
        Some(answer) => Ok(answer),
        None => Err(io::Error::other("the arena's init has gone")),
    }
}

pub(crate) fn confused() -> io::Error {
    io::Error::other("the arena's init answered out of turn")
}
