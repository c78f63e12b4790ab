//! Everything that the jail's helper does, as data, and the messages that it exchanges with the harness.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use sandrill_api::Status;
use sandrill_sys::seccomp::bpf::Instruction;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// `CLONE_NEW*` flags.
    pub namespaces: i32,
    /// Whether the helper is the sandbox's pid 1 and keeps it between calls. If not, each call is.
    pub init: bool,
    pub uid: u32,
    pub gid: u32,
    pub hostname: String,
    pub loopback: bool,
    /// Whether the egress proxy listens on that loopback. Needs `init`.
    pub proxy: bool,
    /// The sockets of services, which are made on the root itself. Needs `init`.
    pub sockets: Vec<PathBuf>,
    /// In order, on an empty root.
    pub mounts: Vec<Mount>,
    pub root_writable: bool,
    pub cwd: PathBuf,
    /// Whether the harness is sent that folder. Needs `init`.
    pub shows_cwd: bool,
    /// Paths below `cwd`. Needs `init`.
    pub protect: Vec<PathBuf>,
    /// Paths, and whether each may be written. With none, Landlock is not used.
    pub landlock: Vec<(PathBuf, bool)>,
    pub rlimits: Vec<Rlimit>,
    pub capabilities: u64,
    pub no_new_privs: bool,
    pub new_session: bool,
    pub filter: Option<Filter>,
    pub env: Vec<(OsString, OsString)>,
    pub wall_time: Option<Duration>,
    pub quirks: NsjailQuirks,
    /// With this set-up, a call names a module, and its process runs wasmtime instead of a program.
    pub wasm: Option<Vec<u8>>,
    pub disabled: Disabled,
}

/// Protections that are switched off. Only an ablation sets these.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Disabled {
    /// Landlock's two scopes.
    pub signals: bool,
    pub abstract_sockets: bool,
    /// The init's own session.
    pub session: bool,
    /// Without `no_new_privs` it takes a capability to load a filter, so they are kept until the exec.
    pub new_privileges: bool,
}

/// Where nsjail does a thing differently from a policy's jail. The default is the policy's way.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NsjailQuirks {
    /// A mount's flags are set last, and not on the mounts below it.
    pub shallow_mounts: bool,
    /// The program is not looked for on PATH.
    pub exact_program: bool,
    /// The program is started with `execveat`.
    pub by_descriptor: bool,
    /// Only the call's first process is ended, so without a pid namespace the others live on.
    pub spares_group: bool,
    pub discards_stderr: bool,
    /// Resources whose hard limit comes down to the launcher's soft one.
    pub soft_rlimits: Vec<u32>,
    pub personality: u64,
    pub nice: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mount {
    pub target: PathBuf,
    pub what: MountKind,
    /// `MOUNT_ATTR_*` flags.
    pub flags: u32,
    /// If not, it is left out when its source is missing.
    pub required: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum MountKind {
    Bind(PathBuf),
    /// The host's own path: a link if it is one into `/usr`, else a bind.
    System,
    Filesystem {
        kind: String,
        options: Vec<(String, String)>,
    },
    Link(PathBuf),
    /// Made only where the root itself shows, so never in a host's folder.
    File(Vec<u8>),
    /// A file of the sandbox's own, mounted over whatever is there. Needs `shallow_mounts`.
    Content(Vec<u8>),
    /// Something empty over whatever is there.
    Cover,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rlimit {
    pub resource: u32,
    pub value: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Filter {
    pub code: Vec<Instruction>,
    /// It has a supervisor, and lets the first exec through whatever it says of others.
    pub supervised: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// With the three standard streams, and any further descriptors that the program is to have.
    Call(Vec<OsString>),
    Kill,
    /// With the open membership files of the cgroup that each call is to join.
    Join,
    /// Has the next call's process made and confined now. Needs `init`.
    Park,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    Failed(String),
    /// With the filter's listener.
    Listener,
    /// With the listener on which the proxy is to serve this call.
    Proxy,
    /// With the listener of this socket, on which its service is to serve this call.
    Service(PathBuf),
    /// With the working directory.
    Folder,
    /// The next call's process waits.
    Parked,
    ExecFailed(i32),
    SetAside(PathBuf),
    Ended {
        status: Status,
        timed_out: bool,
    },
}
