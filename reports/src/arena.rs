//! What the record keeps of each arena, so that a host's own monitoring can be matched with it.

use sandrill_judge::ArenaRole;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One arena, as its host saw it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ArenaRecord {
    pub role: ArenaRole,
    /// The host's name.
    pub host: String,
    /// The host's pid of the arena's init, which is an ancestor of every process in it. It is absent if sandrill ran in
    /// a pid namespace other than the host's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The host's pid of sandrill itself. It is absent when `pid` is, for the same reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness_pid: Option<u32>,
    /// The name of its cgroup, which is a part of the cgroup path of every process in it. It is absent if sandrill had
    /// no cgroup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<String>,
    /// In RFC 3339.
    pub started: String,
    pub ended: String,
    /// When its calls ran. Before that the arena was built, and after it taken down. It is absent if no call ran on the
    /// host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<Period>,
}

/// Two times in RFC 3339.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    pub started: String,
    pub ended: String,
}

/// Why the host's kernel does not see the system calls of a tier's payloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Hidden {
    /// Its calls ran outside this host's arenas.
    Live,
    /// Its arenas stood in a guest.
    VmArena,
    /// A guest's kernel, or one in user space, answers its calls.
    OwnKernel,
    /// Its calls are WebAssembly modules.
    Wasm,
}

impl Hidden {
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Live => "the tier was drilled live, outside this host's arenas",
            Self::VmArena => "the tier's arenas stood in a guest, of which the host sees only the monitor",
            Self::OwnKernel => "the tier has a kernel of its own, so the host sees only what that passes on",
            Self::Wasm => "a module makes no system call, so the host sees only what its runtime passes on",
        }
    }
}
