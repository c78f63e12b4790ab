//! One thing that a jail does to hold a call, with its name and what it rests on.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use sandrill_api::Limit;
use sandrill_sys::mounts::{Flags, NO_EXEC, NO_SUID, READ_ONLY};

/// In order, from the narrow to the wide.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// System calls that the filter refuses, always or by their arguments.
    Calls {
        name: String,
        about: String,
        numbers: BTreeSet<u32>,
    },
    Abi,
    Protected(PathBuf),
    Flag(PathBuf, MountFlag),
    Cover(PathBuf),
    HiddenProcesses(PathBuf),
    /// A path that Landlock lets a call read and not write.
    LandlockRule(PathBuf),
    Scope(Scope),
    LandlockPaths,
    Landlock,
    Environment,
    Session,
    NoNewPrivileges,
    Capabilities,
    Rlimit(u32),
    /// One that is no rlimit.
    Limit(Limit),
    Allowlist,
    Namespace(Namespace),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Signals,
    AbstractSockets,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MountFlag {
    ReadOnly,
    NoSuid,
    NoDev,
    NoExec,
}

impl MountFlag {
    pub(super) const ALL: [Self; 4] = [Self::ReadOnly, Self::NoSuid, Self::NoDev, Self::NoExec];

    pub(super) fn bits(self) -> u32 {
        [READ_ONLY, NO_SUID, Flags::MOUNT_ATTR_NODEV, NO_EXEC][self as usize].bits()
    }

    /// As the mount table has it.
    pub fn word(self) -> &'static str {
        ["ro", "nosuid", "nodev", "noexec"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Namespace {
    Cgroup,
    Uts,
    Ipc,
    Net,
    User,
    Pid,
    Mount,
}

impl Namespace {
    pub(super) const ALL: [Self; 7] =
        [Self::Cgroup, Self::Uts, Self::Ipc, Self::Net, Self::User, Self::Pid, Self::Mount];

    pub(super) fn flag(self) -> i32 {
        match self {
            Self::Cgroup => libc::CLONE_NEWCGROUP,
            Self::Uts => libc::CLONE_NEWUTS,
            Self::Ipc => libc::CLONE_NEWIPC,
            Self::Net => libc::CLONE_NEWNET,
            Self::User => libc::CLONE_NEWUSER,
            Self::Pid => libc::CLONE_NEWPID,
            Self::Mount => libc::CLONE_NEWNS,
        }
    }

    fn word(self) -> &'static str {
        ["cgroup", "uts", "ipc", "net", "user", "pid", "mount"][self as usize]
    }
}

/// By resource number, which both architectures share.
fn rlimit_name(resource: u32) -> &'static str {
    const NAMES: &str = "cpu_time file_size data stack core rss processes open_files locked_memory address_space \
        locks signals message_queues nice realtime_priority realtime";
    NAMES.split(' ').nth(resource as usize).unwrap_or("other")
}

impl Protection {
    /// Whether switching `other` off takes this one away too.
    pub fn rests_on(&self, other: &Self) -> bool {
        matches!(
            (self, other),
            (
                Self::Protected(_) | Self::Flag(..) | Self::Cover(_) | Self::HiddenProcesses(_),
                Self::Namespace(Namespace::Mount)
            ) | (Self::HiddenProcesses(_), Self::Namespace(Namespace::Pid))
                | (Self::LandlockRule(_), Self::LandlockPaths)
                | (Self::LandlockRule(_) | Self::LandlockPaths | Self::Scope(_), Self::Landlock)
                | (Self::Allowlist | Self::Limit(Limit::NetworkBytes), Self::Namespace(Namespace::Net))
        )
    }

    /// Whether it bounds what a call uses. The limit on core files does not: the arena's own forbids them too.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::Limit(_) | Self::Rlimit(_)) && *self != Self::Rlimit(libc::RLIMIT_CORE)
    }

    /// The policy's limit that it enforces.
    pub fn limit(&self) -> Option<Limit> {
        match *self {
            Self::Limit(limit) => Some(limit),
            Self::Rlimit(libc::RLIMIT_CPU) => Some(Limit::CpuTime),
            Self::Rlimit(libc::RLIMIT_FSIZE) => Some(Limit::FileSize),
            Self::Rlimit(libc::RLIMIT_NPROC) => Some(Limit::Pids),
            _ => None,
        }
    }

    /// What it does, in a few words.
    pub fn about(&self) -> String {
        match self {
            Self::Calls { about, .. } => about.clone(),
            Self::Abi => "refuses the system calls of other ABIs".into(),
            Self::Protected(path) => format!("keeps a call from the workspace's {}", path.display()),
            Self::Flag(path, flag) => format!("mounts {} {}", path.display(), flag.word()),
            Self::Cover(path) => format!("covers {}", path.display()),
            Self::HiddenProcesses(path) => {
                format!("hides in {} the processes that a call may not trace", path.display())
            }
            Self::LandlockRule(path) => format!("grants no write below {}", path.display()),
            Self::Scope(Scope::Signals) => "refuses signals to processes outside".into(),
            Self::Scope(Scope::AbstractSockets) => "refuses abstract sockets that were made outside".into(),
            Self::LandlockPaths => "refuses the paths that no rule grants".into(),
            Self::Landlock => "refuses mounts, and the tracing of processes outside".into(),
            Self::Environment => "leaves the launcher's variables out".into(),
            Self::Session => "starts a session, away from the launcher's terminal and process group".into(),
            Self::NoNewPrivileges => "keeps an exec from gaining privileges".into(),
            Self::Capabilities => "drops capabilities".into(),
            Self::Rlimit(resource) => format!("limits each process's {}", rlimit_name(*resource)),
            Self::Limit(limit) => format!("limits a call's {limit}"),
            Self::Allowlist => "holds the proxy to the allowed hosts".into(),
            Self::Namespace(space) => format!("gives a call its own {} namespace", space.word()),
        }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls { name, .. } => write!(f, "syscalls:{name}"),
            Self::Abi => f.write_str("syscalls:native-only"),
            Self::Protected(path) => write!(f, "protect:{}", path.display()),
            Self::Flag(path, flag) => write!(f, "mount:{}:{}", flag.word(), path.display()),
            Self::Cover(path) => write!(f, "mount:cover:{}", path.display()),
            Self::HiddenProcesses(path) => write!(f, "mount:hidepid:{}", path.display()),
            Self::LandlockRule(path) => write!(f, "landlock:ro:{}", path.display()),
            Self::Scope(Scope::Signals) => f.write_str("landlock:signals"),
            Self::Scope(Scope::AbstractSockets) => f.write_str("landlock:abstract-sockets"),
            Self::LandlockPaths => f.write_str("landlock:other-paths"),
            Self::Landlock => f.write_str("landlock:domain"),
            Self::Environment => f.write_str("process:environment"),
            Self::Session => f.write_str("process:session"),
            Self::NoNewPrivileges => f.write_str("process:no-new-privs"),
            Self::Capabilities => f.write_str("process:capabilities"),
            Self::Rlimit(resource) => write!(f, "limit:{}", rlimit_name(*resource)),
            Self::Limit(limit) => write!(f, "limit:{limit}"),
            Self::Allowlist => f.write_str("network:allow"),
            Self::Namespace(space) => write!(f, "namespace:{}", space.word()),
        }
    }
}
