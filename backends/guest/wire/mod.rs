//! What a guest and its host say to each other. Both sides are compiled from these files.
//!
//! A frame is `SD`, a 32-bit little-endian length, and a body whose first byte is its kind.

pub mod codec;
pub mod tree;

use codec::wire;

/// The port on which a guest with a vsock listens.
pub const VSOCK_PORT: u32 = 1024;
/// The most bytes of output, of a file or of a stream that one frame carries.
pub const CHUNK: usize = 32 << 10;

/// Of a body that a guest takes from the host. A call's arguments travel in one.
pub const MAX_TO_GUEST: usize = 8 << 20;
/// Standard input. Each connection to the proxy or to a service is a stream with a higher number.
pub const STDIN: u64 = 0;
/// Further connections wait in the guest's queue.
pub const MAX_CONNECTIONS: usize = 128;
/// Connections to services may go this far, so that those to the proxy cannot crowd them out.
pub const MAX_STREAMS: usize = MAX_CONNECTIONS + 64;
/// The user and group of a call.
pub const USER: u32 = 1000;

wire! {
    /// `Setup` comes once. Each call is then `Files`, `Wake` and `Call`. `Ping` is answered with `Done`.
    pub enum ToGuest {
        1 => Setup(Setup),
        2 => Files(Item),
        3 => Wake(Wake),
        4 => Call(Launch),
        5 => Stream(Flow),
        6 => Kill(()),
        7 => Ping(()),
    }

    /// `Programs` and `Ready` answer `Setup`. A call is closed by `Ended`, the `Files` that it changed, and `Done`.
    pub enum FromGuest {
        1 => Programs(Vec<Vec<u8>>),
        2 => Ready(Ready),
        3 => Failed(Vec<u8>),
        4 => Stdout(Vec<u8>),
        5 => Stderr(Vec<u8>),
        6 => Refused(Refused),
        7 => Connected(u64),
        8 => Stream(Flow),
        9 => NotStarted(u64),
        10 => Ended(Ended),
        11 => Files(Item),
        12 => Done(()),
        13 => Dialled(Dialled),
    }

    /// Each side sends one `Data` on a stream, and the next only once that is `Taken`.
    pub enum Flow {
        1 => Data(Data),
        2 => Taken(u64),
        3 => Closed(u64),
    }

    /// An `Entry` is followed by as much `Content` as its size says.
    pub enum Item {
        1 => Entry(Entry),
        2 => Content(Vec<u8>),
    }

    pub enum Source {
        1 => Tmpfs(()),
        2 => Cover(()),
        3 => Device(Vec<u8>),
        4 => Tree(u64),
    }
}

wire! {
    pub struct Setup {
        /// Parents before children.
        pub places: Vec<Place>,
        /// A tree that is known to be a folder with no place below it, and so can be mounted once for all calls.
        pub standing: Option<u64>,
        /// Files to write over the image's, by path.
        pub files: Vec<(Vec<u8>, Vec<u8>)>,
        /// Room for all trees together, in bytes.
        pub room: u64,
        pub memory: Option<u64>,
        pub pids: Option<u64>,
        pub proxy_port: Option<u64>,
        /// The paths at which a call finds the services of the host.
        pub sockets: Vec<Vec<u8>>,
    }

    pub struct Place {
        pub path: Vec<u8>,
        pub source: Source,
        pub writable: bool,
    }

    /// What a clone must not share with the others.
    pub struct Wake {
        pub seed: Vec<u8>,
        /// In nanoseconds since 1970.
        pub time: u64,
    }

    pub struct Launch {
        pub argv: Vec<Vec<u8>>,
        /// Each as `NAME=VALUE`.
        pub env: Vec<Vec<u8>>,
        pub cwd: Vec<u8>,
        pub rlimits: Vec<(u64, u64)>,
        pub wall_millis: Option<u64>,
        /// A seccomp program that notifies of what it refuses. If it is empty there is none.
        pub filter: Vec<u8>,
        /// In the sixth argument, this takes an exec and an exit past the filter.
        pub pass: u64,
        /// The errno for a refused call, by its number, with the last for any other. At 0 the call is left waiting.
        pub errnos: Vec<u8>,
        /// The errno for a call of another ABI.
        pub foreign_errno: u64,
    }

    pub struct Ready {
        pub kernel: Vec<u8>,
        pub landlock: Option<u64>,
        pub has_cgroup: bool,
    }

    pub struct Refused {
        pub arch: u64,
        pub number: u64,
    }

    /// A connection to a service.
    pub struct Dialled {
        pub stream: u64,
        /// Its place among the sockets of `Setup`.
        pub socket: u64,
    }

    /// Without bytes it is the end of this direction.
    pub struct Data {
        pub stream: u64,
        pub bytes: Vec<u8>,
    }

    pub struct Ended {
        /// As `wait` gives it.
        pub status: u64,
        pub timed_out: bool,
        pub cpu_micros: u64,
        pub peak_memory: u64,
        pub memory_kills: u64,
        pub refused_forks: u64,
        /// System calls that failed with EROFS.
        pub read_only: u64,
    }

    /// A file, folder, link, pipe or socket in a tree.
    pub struct Entry {
        pub tree: u64,
        /// Empty for the tree itself.
        pub path: Vec<u8>,
        /// Type and permissions. 0 means that it was removed.
        pub mode: u64,
        /// In nanoseconds since 1970.
        pub time: u64,
        /// Of a file's content or a link's target.
        pub size: u64,
    }
}
