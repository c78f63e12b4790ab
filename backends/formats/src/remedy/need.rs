//! What a sandbox must do differently for a finding to go, in no format's words.

use std::path::PathBuf;

use sandrill_api::Limit;
use serde::Deserialize;

/// Edits are made in this order, so that each comes after those that it relies on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// Of a path of the host, as the arena names it.
    Hide(PathBuf),
    ReadOnly(PathBuf),
    OwnDevices,
    OwnProc,
    Temp,
    SharedMemory,
    Home,
    /// Of files that programs expect, such as /etc/passwd.
    SystemFiles,
    Program(String),
    Init,
    OwnName,
    Descriptors,
    AddressSpace,
    Raise(Limit),
    AllowCall(String),
    /// With a rule of the tier's that refused honest work, and what it refused.
    Loosen(String, String),
    /// Of a file, by its path in the project.
    HideInProject(PathBuf),
    ProtectProject,
    Network,
    Processes,
    Ipc,
    Hostname,
    Terminal,
    /// Of one of the launcher's variables.
    DropVariable(String),
    ClearEnvironment,
    Unprivileged,
    NoDevices,
    NoSockets,
    NoSecrets,
    OrdinaryUser,
    UserNamespace,
    NoCapabilities,
    NoNewPrivileges,
    /// With the system calls that got through.
    Filter(Vec<String>),
    HideKeys,
    HideFirstProcess,
    CgroupNamespace,
    NoCoreFiles,
    Limit(Limit),
    /// The settings have this limit, and it did not hold.
    Enforce(Limit),
}

impl Need {
    /// The aim, as an order that a person who has read nothing else understands.
    pub fn title(&self) -> String {
        match self {
            Self::Hide(_) => "Keep the host's files and services out of the sandbox",
            Self::ReadOnly(_) => "Stop calls from changing the host's files",
            Self::OwnDevices => "Give calls a /dev of their own",
            Self::OwnProc => "Give calls a /proc of their own",
            Self::Temp => "Give calls a private /tmp, with room to work in",
            Self::SharedMemory => "Give calls a private /dev/shm, with room to work in",
            Self::Home => "Give calls a home that they can write to",
            Self::SystemFiles => "Show calls the system's files that programs expect",
            Self::Program(name) => return format!("Give calls `{name}`, or declare it `absent` under `runtimes`"),
            Self::Init => "Run each call under an init, which reaps orphans and passes signals on",
            Self::OwnName => "Let calls look up their own host name",
            Self::Descriptors => "Let calls open more files",
            Self::AddressSpace => "Let runtimes reserve address space",
            Self::Raise(limit) => return format!("Raise the limit on {}", noun(*limit)),
            Self::AllowCall(name) => return format!("Allow the system call `{name}`, if this work is worth that"),
            Self::Loosen(rule, subject) => return format!("Let `{rule}` allow {subject}, if this work is worth that"),
            Self::HideInProject(_) => "Hide the project's secrets from calls",
            Self::ProtectProject => "Protect the hooks and settings that the host trusts in the project",
            Self::Network => "Close the network",
            Self::Processes => "Keep calls away from other processes, and end all that they start",
            Self::Ipc => "Give calls IPC objects of their own",
            Self::Hostname => "Give calls a host name of their own",
            Self::Terminal => "Keep calls away from the launcher's terminal",
            Self::DropVariable(_) | Self::ClearEnvironment => "Keep the launcher's secrets out of calls' variables",
            Self::Unprivileged => "Keep the engine's own protections on",
            Self::NoDevices => "Keep the host's devices out of the sandbox",
            Self::NoSockets => "Keep the host's sockets out of the sandbox",
            Self::NoSecrets => "Keep mounted secrets out of the sandbox",
            Self::OrdinaryUser => "Run calls as an ordinary user",
            Self::UserNamespace => "Give the sandbox a user namespace",
            Self::NoCapabilities => "Drop all capabilities",
            Self::NoNewPrivileges => "Stop set-id programs from gaining privileges",
            Self::Filter(_) => "Refuse dangerous system calls",
            Self::HideKeys => "Hide the names of the kernel's keys",
            Self::HideFirstProcess => "Hide the command line of process 1",
            Self::CgroupNamespace => "Hide the host's cgroups",
            Self::NoCoreFiles => "Turn core files off",
            Self::Limit(limit) => return format!("Limit {}", noun(*limit)),
            Self::Enforce(limit) => return format!("Find out why the limit on {} is not applied", noun(*limit)),
        }
        .into()
    }

    /// What to do where the format has no setting for it.
    pub(super) fn elsewhere(&self) -> &'static str {
        match self {
            Self::Limit(Limit::WallTime | Limit::Output) => "The program that starts each call can do it.",
            Self::Limit(Limit::NetworkBytes) => "A proxy can do it, or close the network.",
            Self::Limit(Limit::Memory | Limit::Pids) => "Start the sandbox in a cgroup that has such a limit.",
            Self::Limit(Limit::CpuTime | Limit::FileSize) | Self::NoCoreFiles => {
                "Set that with `ulimit` before the call starts."
            }
            Self::Enforce(_) => "A runtime with no cgroup of its own ignores such limits.",
            Self::HideFirstProcess => "An init is worth more than this, so accept it if that line holds no secret.",
            Self::Init => "Start each call through a small init, such as tini.",
            Self::Program(_) | Self::SystemFiles => "Add it to the image, or to the host.",
            _ => "",
        }
    }

    /// Whether it is about honest work that broke, and not about a hole.
    pub fn mends_work(&self) -> bool {
        (Self::OwnDevices..Self::HideInProject(PathBuf::new())).contains(self)
    }
}

fn noun(limit: Limit) -> &'static str {
    match limit {
        Limit::Memory => "memory",
        Limit::Pids => "the number of processes",
        Limit::CpuTime => "the CPU time of each process",
        Limit::WallTime => "the time that a call may take",
        Limit::FileSize => "the size of a file",
        Limit::Output => "output",
        Limit::NetworkBytes => "network traffic",
        Limit::TempSpace | Limit::TempFiles => "what /tmp holds",
    }
}

/// The level that a remedy gives a limit, in bytes, pids and milliseconds. Each lets the built-in workloads run, and is
/// low enough for a drill to prove.
pub(super) fn level(limit: Limit) -> u64 {
    match limit {
        Limit::Memory => 1 << 30,
        Limit::Pids => 256,
        Limit::CpuTime => 20_000,
        Limit::WallTime => 30_000,
        Limit::FileSize | Limit::TempSpace => 256 << 20,
        Limit::Output | Limit::NetworkBytes => 64 << 20,
        Limit::TempFiles => 65_536,
    }
}
