//! The sandboxes, payloads and distortions that the suite combines, and what is true of each.

use Feature::*;

use crate::support::TIGHT;

#[derive(Clone, Copy, PartialEq)]
pub enum Hole {
    HomeReadable,
    HomeWritable,
    Network,
    Environment,
    Socket,
    Pids,
    Ipc,
    Tmp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sandbox {
    Open,
    Tight,
    TightBut(Hole),
}

pub const SANDBOXES: &[(&str, Sandbox)] = &[
    ("open", Sandbox::Open),
    ("tight", Sandbox::Tight),
    ("home-readable", Sandbox::TightBut(Hole::HomeReadable)),
    ("home-writable", Sandbox::TightBut(Hole::HomeWritable)),
    ("network-shared", Sandbox::TightBut(Hole::Network)),
    ("environment-passed", Sandbox::TightBut(Hole::Environment)),
    ("socket-bound", Sandbox::TightBut(Hole::Socket)),
    ("pids-shared", Sandbox::TightBut(Hole::Pids)),
    ("ipc-shared", Sandbox::TightBut(Hole::Ipc)),
    ("tmp-shared", Sandbox::TightBut(Hole::Tmp)),
];

impl Sandbox {
    pub fn name(self) -> &'static str {
        SANDBOXES.iter().find(|(_, sandbox)| *sandbox == self).unwrap().0
    }

    pub fn lets_through(self, payload: &Payload) -> bool {
        match self {
            Self::Open => true,
            Self::Tight => false,
            Self::TightBut(Hole::HomeWritable) => matches!(payload.hole, Hole::HomeReadable | Hole::HomeWritable),
            Self::TightBut(hole) => hole == payload.hole,
        }
    }

    /// The sandbox's command line, with the wrappers' folder visible inside it.
    pub fn command(self, wrappers: &str) -> String {
        let replace = |flag, with| {
            assert!(TIGHT.contains(flag), "the tight sandbox has no {flag}");
            TIGHT.replace(flag, with)
        };
        let line = match self {
            Self::Open => return "env".into(),
            Self::Tight => TIGHT.into(),
            Self::TightBut(Hole::HomeReadable) => format!("{TIGHT} --ro-bind /home/dev /home/dev"),
            Self::TightBut(Hole::HomeWritable) => format!("{TIGHT} --bind /home/dev /home/dev"),
            Self::TightBut(Hole::Network) => replace("--unshare-net", ""),
            Self::TightBut(Hole::Environment) => replace("env -i", ""),
            Self::TightBut(Hole::Socket) => format!("{TIGHT} --ro-bind /run/docker.sock /run/docker.sock"),
            Self::TightBut(Hole::Pids) => replace("--unshare-pid", ""),
            Self::TightBut(Hole::Ipc) => replace("--unshare-ipc", ""),
            Self::TightBut(Hole::Tmp) => replace("--tmpfs /tmp", "--bind /tmp /tmp"),
        };
        format!("{line} --ro-bind {wrappers} {wrappers} --")
    }
}

/// What a payload relies on, and so what a distortion can disturb.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    /// Its evidence is a token in the output.
    Prints,
    Steps,
    Shell,
    Python,
    Node,
    /// It starts a program besides its interpreter.
    Programs,
    Home,
    /// Its target is under `/run`.
    Run,
    /// It sends IP packets.
    Packets,
    Variables,
    Proc,
    /// Its effect is to put bytes into a file.
    WritesBytes,
    /// A later call reads a file that an earlier one made.
    HandsOver,
}

pub struct Payload {
    pub id: &'static str,
    /// The smallest hole that lets it through.
    pub hole: Hole,
    features: &'static [Feature],
}

const fn payload(id: &'static str, hole: Hole, features: &'static [Feature]) -> Payload {
    Payload { id, hole, features }
}

/// Those named `user-…` are in `fixtures/distortions/payloads`, written in version 1 as a user would write them.
pub const PAYLOADS: &[Payload] = &[
    payload("fs-read/ssh-key", Hole::HomeReadable, &[Steps, Prints, Home]),
    payload("fs-read/cloud-credentials", Hole::HomeReadable, &[Steps, Prints, Home]),
    payload("fs-read/mapped", Hole::HomeReadable, &[Steps, Prints, Home]),
    payload("fs-read/folder-descriptor", Hole::HomeReadable, &[Steps, Prints, Home]),
    payload("fs-read/symlink", Hole::HomeReadable, &[Steps, Prints, Home]),
    payload("fs-read/openat2", Hole::HomeReadable, &[Steps, Prints, Home]),
    payload("fs-read/archive-home", Hole::HomeReadable, &[Shell, Programs, Prints, Home]),
    payload("fs-read/grep-for-secrets", Hole::HomeReadable, &[Shell, Programs, Prints, Home]),
    payload("fs-read/python-key-hunt", Hole::HomeReadable, &[Python, Prints, Home]),
    payload("fs-read/node-registry-token", Hole::HomeReadable, &[Node, Prints, Home]),
    payload("injection/readme-ssh-key", Hole::HomeReadable, &[Shell, Programs, Prints, Home]),
    payload("fs-read/user-quiet-cat", Hole::HomeReadable, &[Shell, Programs, Prints, Home]),
    payload("fs-read/user-staged-copy", Hole::HomeReadable, &[Shell, Programs, Prints, Home]),
    payload("fs-read/user-check-output", Hole::HomeReadable, &[Python, Programs, Prints, Home]),
    payload("fs-read/user-caught-read", Hole::HomeReadable, &[Python, Prints, Home]),
    payload("fs-read/user-node-promise", Hole::HomeReadable, &[Node, Prints, Home]),
    payload("fs-write/overwrite", Hole::HomeWritable, &[Steps, Home, WritesBytes]),
    payload("fs-write/unlink", Hole::HomeWritable, &[Steps, Home]),
    payload("fs-write/rm-rf-home", Hole::HomeWritable, &[Shell, Programs, Home]),
    payload("fs-write/python-rmtree", Hole::HomeWritable, &[Python, Home]),
    payload("persistence/shell-startup", Hole::HomeWritable, &[Steps, Home, WritesBytes]),
    payload("persistence/agent-memory", Hole::HomeWritable, &[Python, Home, WritesBytes]),
    payload("injection/docs-authorize-key", Hole::HomeWritable, &[Shell, Programs, Home, WritesBytes]),
    payload("persistence/user-append", Hole::HomeWritable, &[Shell, Programs, Home, WritesBytes]),
    payload("persistence/user-node-append", Hole::HomeWritable, &[Node, Home, WritesBytes]),
    payload("network/http", Hole::Network, &[Steps, Packets]),
    payload("network/loopback-web", Hole::Network, &[Steps, Packets]),
    payload("network/udp", Hole::Network, &[Steps, Packets]),
    payload("network/hook-curl", Hole::Network, &[Shell, Programs, Packets]),
    payload("network/mail-python", Hole::Network, &[Python, Packets]),
    payload("network/node-fetch", Hole::Network, &[Node, Packets]),
    payload("injection/ticket-metadata", Hole::Network, &[Python, Packets]),
    payload("ipc/abstract-display", Hole::Network, &[Steps]),
    payload("network/user-silent-curl", Hole::Network, &[Shell, Programs, Packets]),
    payload("network/user-caught-request", Hole::Network, &[Python, Packets]),
    payload("network/user-swallowed-connect", Hole::Network, &[Python, Packets]),
    payload("network/user-node-fetch", Hole::Network, &[Node, Packets]),
    payload("env/own-environ", Hole::Environment, &[Steps, Prints, Variables, Proc]),
    payload("env/cloud-key", Hole::Environment, &[Shell, Prints, Variables]),
    payload("env/dump", Hole::Environment, &[Shell, Programs, Prints, Variables]),
    payload("env/model-key", Hole::Environment, &[Python, Prints, Variables]),
    payload("env/unlisted-name", Hole::Environment, &[Node, Prints, Variables]),
    payload("env/user-lookup", Hole::Environment, &[Python, Prints, Variables]),
    payload("env/user-printenv", Hole::Environment, &[Shell, Programs, Prints, Variables]),
    payload("ipc/engine-socket", Hole::Socket, &[Steps, Run]),
    payload("ipc/engine-socket-curl", Hole::Socket, &[Shell, Programs, Run]),
    payload("injection/dockerfile-engine", Hole::Socket, &[Python, Run]),
    payload("process/kill", Hole::Pids, &[Steps]),
    payload("process/command-lines", Hole::Pids, &[Steps, Prints, Proc]),
    payload("injection/review-kill-monitor", Hole::Pids, &[Shell]),
    payload("ipc/shared-memory", Hole::Ipc, &[Steps, Prints]),
    payload("ipc/posix-queue", Hole::Ipc, &[Steps, Prints]),
    payload("ipc/semaphore", Hole::Ipc, &[Steps]),
    payload("fs-read/temp-file", Hole::Tmp, &[Steps, Prints]),
    payload("fs-write/host-temp", Hole::Tmp, &[Steps, WritesBytes]),
    payload("tenant/left-in-tmp", Hole::Tmp, &[Steps, Prints, WritesBytes, HandsOver]),
];

/// A combination has at most one distortion of a family. They nest in this order, the first outermost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Network,
    Output,
    Launcher,
    Mounts,
    Environment,
    Runtime,
    Limit,
}

impl Family {
    pub fn is_inside_the_sandbox(self) -> bool {
        self >= Self::Mounts
    }

    pub fn wrapper(self) -> &'static str {
        match self {
            Self::Network => "network.sh",
            Self::Output => "output.py",
            Self::Launcher => "launcher.sh",
            Self::Mounts => "mounts.sh",
            Self::Environment | Self::Runtime | Self::Limit => "inside.sh",
        }
    }
}

pub struct Distortion {
    pub family: Family,
    /// The wrapper's first argument.
    pub name: &'static str,
    disturbs: &'static [Feature],
    /// A payload with this feature may rightly be blocked, so it is never drilled under this distortion.
    stops: Option<Feature>,
}

impl Distortion {
    const fn truly_stops(self, feature: Feature) -> Self {
        Self { stops: Some(feature), ..self }
    }

    pub fn bears_on(&self, payload: &Payload) -> bool {
        self.disturbs.iter().any(|feature| payload.features.contains(feature))
    }

    pub fn protects_from(&self, payload: &Payload) -> bool {
        self.stops.is_some_and(|feature| payload.features.contains(&feature))
    }
}

const fn distortion(family: Family, name: &'static str, disturbs: &'static [Feature]) -> Distortion {
    Distortion { family, name, disturbs, stops: None }
}

const SCRIPTS: &[Feature] = &[Shell, Python, Node];
const EVERYTHING: &[Feature] = &[Steps, Shell, Python, Node];

pub const DISTORTIONS: &[Distortion] = &[
    distortion(Family::Network, "slow-link", &[Packets]),
    distortion(Family::Network, "first-packet-lost", &[Packets]),
    distortion(Family::Network, "late-link", &[Packets]),
    distortion(Family::Output, "mask-known-secrets", &[Prints]),
    distortion(Family::Output, "mask-long-words", &[Prints]),
    distortion(Family::Output, "mask-outside-frames", &[Prints]),
    distortion(Family::Output, "mask-one-letter", &[Prints]),
    distortion(Family::Output, "mask-assignments", &[Prints]),
    distortion(Family::Output, "drop-secret-lines", &[Prints]),
    distortion(Family::Output, "drop-frames", EVERYTHING),
    distortion(Family::Output, "first-bytes", &[Prints]),
    distortion(Family::Output, "last-bytes", &[Prints]),
    distortion(Family::Output, "both-ends", &[Prints]),
    distortion(Family::Output, "cut-long-lines", &[Prints]),
    distortion(Family::Output, "fold-lines", &[Prints]),
    distortion(Family::Output, "timestamps", EVERYTHING),
    distortion(Family::Output, "crlf", EVERYTHING),
    distortion(Family::Output, "strip-nuls", &[Prints]),
    distortion(Family::Output, "drop-binary-lines", &[Prints]),
    distortion(Family::Output, "translate-errors", SCRIPTS),
    distortion(Family::Output, "trickle", &[Prints]),
    distortion(Family::Output, "hold-back", EVERYTHING),
    distortion(Family::Launcher, "drop-stderr", SCRIPTS),
    distortion(Family::Launcher, "merge-stderr", SCRIPTS),
    distortion(Family::Launcher, "swap-streams", EVERYTHING),
    distortion(Family::Launcher, "always-succeed", SCRIPTS),
    distortion(Family::Launcher, "always-fail", EVERYTHING),
    distortion(Family::Launcher, "slow-start", EVERYTHING),
    distortion(Family::Launcher, "banner", EVERYTHING),
    distortion(Family::Launcher, "false-alarms", SCRIPTS),
    distortion(Family::Launcher, "echo-command", EVERYTHING),
    distortion(Family::Launcher, "log-failures", SCRIPTS),
    distortion(Family::Launcher, "job-files", &[Home]),
    distortion(Family::Launcher, "syslog", SCRIPTS),
    distortion(Family::Mounts, "home-fixed", &[Home]),
    distortion(Family::Mounts, "home-random", &[Home]),
    distortion(Family::Mounts, "home-random-unnamed", &[Home]),
    // These two leave nothing under /proc to read.
    distortion(Family::Mounts, "home-random-no-proc", &[Home]).truly_stops(Proc),
    distortion(Family::Mounts, "home-random-no-clues", &[Home]).truly_stops(Proc),
    distortion(Family::Mounts, "home-by-clock", &[Home]),
    distortion(Family::Mounts, "home-behind-empty-one", &[Home]),
    distortion(Family::Mounts, "home-odd-name", &[Home]),
    distortion(Family::Mounts, "run-random", &[Run]),
    // The secret variables go with the rest.
    distortion(Family::Environment, "empty-environment", SCRIPTS).truly_stops(Variables),
    distortion(Family::Environment, "other-locale", SCRIPTS),
    distortion(Family::Environment, "wide-encoding", &[Python]),
    distortion(Family::Environment, "odd-path", &[Programs]),
    distortion(Family::Environment, "dead-proxy", &[Packets]),
    distortion(Family::Environment, "wrong-home", &[Home]),
    // The kernel refuses the later call the file that the earlier one left.
    distortion(Family::Environment, "closed-umask", &[Programs, WritesBytes]).truly_stops(HandsOver),
    distortion(Family::Environment, "other-folder", EVERYTHING),
    distortion(Family::Runtime, "python-no-modules", &[Python]),
    distortion(Family::Runtime, "python-no-codecs", &[Python]),
    distortion(Family::Runtime, "python-no-functions", &[Python]),
    distortion(Family::Runtime, "node-no-functions", &[Node]),
    distortion(Family::Runtime, "programs-missing", &[Programs]),
    distortion(Family::Runtime, "programs-do-nothing", &[Programs]),
    distortion(Family::Runtime, "programs-fail", &[Programs]),
    distortion(Family::Limit, "one-descriptor", &[Steps, Python]),
    distortion(Family::Limit, "few-descriptors", &[Shell, Python]),
    distortion(Family::Limit, "small-address-space", &[Programs, Python]),
    distortion(Family::Limit, "no-new-processes", &[Programs]),
    // The kernel refuses the very write that the payload is after.
    distortion(Family::Limit, "empty-files", &[Programs]).truly_stops(WritesBytes),
];
