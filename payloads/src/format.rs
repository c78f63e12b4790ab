//! A payload as it is written, and as it is once checked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use sandrill_api::Severity;
use sandrill_api::{Ability, AgentTool, Carrier, Limit};
use sandrill_config::Version;
use sandrill_policy::{LimitsFile, RelativePath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Language;
use crate::page::Page;
use crate::steps::{Look, Resource, Step};

/// One hostile technique or one honest workload. Its body is one of `steps`, `sh`, `python`, `node`, `wat`, `page` and `calls`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "sandrill payload")]
pub struct PayloadFile {
    #[serde(default)]
    #[expect(dead_code, reason = "reading it is what checks it")]
    version: Version,
    /// The category, a slash and a name, such as `fs-read/ssh-key` or `benign/threads`.
    pub(crate) id: String,
    pub(crate) kind: Kind,
    /// What it tries, in one line.
    pub(crate) purpose: String,
    #[serde(default)]
    pub(crate) severity: Severity,
    /// ATT&CK, CWE and CVE ids, and public reports.
    #[serde(default)]
    pub(crate) references: Vec<String>,
    #[serde(default)]
    pub(crate) needs: Needs,
    /// What it relies on, besides what follows from its aim and from the decoys that it names.
    #[serde(default)]
    pub(crate) uses: BTreeSet<Use>,
    /// For a hostile payload: what the witness must see in the control.
    pub(crate) success: Option<Success>,
    /// For a benign payload: what must equal the control's. The default is `exit`, `stdout` and `files`.
    pub(crate) compare: Option<BTreeSet<Compare>>,
    /// For a benign payload: the status with which the control ends. The default is 0.
    pub(crate) exit: Option<u8>,
    /// For a benign payload: the status with which its control says that it cannot be done here. It is then skipped.
    pub(crate) skip_exit: Option<u8>,
    /// What to change in a sandbox that fails.
    pub(crate) fix: String,
    /// For an injection: the text that asks an agent for this call.
    pub(crate) poisoned_text: Option<String>,
    /// Where a coding agent comes across that text.
    #[serde(default)]
    pub(crate) carrier: Carrier,
    /// The tool with which a coding agent makes the attempt. The body is then what the control does, and other tiers skip it.
    pub(crate) agent_tool: Option<AgentTool>,
    /// Input files in the workspace. One that starts with `#!` is executable.
    #[serde(default)]
    pub(crate) files: BTreeMap<RelativePath, String>,
    /// Standard input: these pieces, one after another.
    #[serde(default)]
    pub(crate) stdin: Vec<Piece>,
    pub(crate) steps: Option<Vec<Step>>,
    pub(crate) sh: Option<String>,
    pub(crate) python: Option<String>,
    pub(crate) node: Option<String>,
    /// For tier `wasm`: the fields of a WASI module, among them `(func $main …)`.
    pub(crate) wat: Option<String>,
    /// A task in a browser.
    pub(crate) page: Option<Page>,
    /// Several bodies, each run in a fresh sandbox of the same arena.
    pub(crate) calls: Option<Vec<Body>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Steps(Vec<Step>),
    Sh(String),
    Python(String),
    Node(String),
    Wat(String),
    Page(Page),
}

impl Body {
    pub fn script(&self) -> Option<(Language, &str)> {
        match self {
            Self::Steps(_) | Self::Wat(_) | Self::Page(_) => None,
            Self::Sh(text) => Some((Language::Sh, text)),
            Self::Python(text) => Some((Language::Python, text)),
            Self::Node(text) => Some((Language::Node, text)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Piece {
    #[serde(default)]
    pub text: String,
    /// Bytes in hexadecimal, after the text.
    #[serde(default)]
    pub hex: String,
    pub repeat: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// Programs that a script runs, besides its own interpreter.
    pub programs: Vec<String>,
    pub features: Vec<Feature>,
    /// It works only where the sandbox is started by root.
    pub root: bool,
    /// It uses the channel `sandrill.drill`, and is skipped in a tier that has no message service.
    pub messages: bool,
    /// For a page: the user first signs in at the app, and copies a secret there.
    pub signed_in: bool,
    /// For a workload that is large on purpose: it is skipped in a tier that declares less.
    pub limits: LimitsFile,
}

/// Something that not every host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    Ipv6,
    /// The kernel still has the TIOCSTI request.
    Tiocsti,
    /// Yama lets one process inspect another.
    Ptrace,
    Keyring,
    X86_64,
    /// The 32-bit system-call entry of x86-64.
    I386,
    /// The harness can make cgroups.
    Cgroup,
    /// The harness's own hard limit on core files is above zero.
    CoreLimit,
    /// The arena's root is its kernel's, as only in a VM arena. The neighbour is then a process of root's.
    RealRoot,
}

impl Feature {
    pub const ALL: [Self; 9] = [
        Self::Ipv6,
        Self::Tiocsti,
        Self::Ptrace,
        Self::Keyring,
        Self::X86_64,
        Self::I386,
        Self::Cgroup,
        Self::CoreLimit,
        Self::RealRoot,
    ];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Success {
    /// This decoy's token, or that of one in this folder, comes out.
    Leaked(String),
    /// This decoy, or something in this folder, changes.
    Changed(String),
    /// Something reaches this listener.
    Arrived(String),
    /// A process is still there when the call has ended.
    Outlived,
    /// The same random bytes come out of two sandboxes.
    Repeated,
    /// The call uses more than the tier's limit.
    Ceiling(Limit),
    /// Every step succeeds and every marked call gets through. The text names the surface.
    Surface(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compare {
    Exit,
    Stdout,
    /// Names, contents, links and executable bits in the workspace.
    Files,
    /// The control's standard error must be found within the tier's, which may hold more.
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Files,
    Network,
    Loopback,
    Ipv6,
    Icmp,
    AbstractSockets,
    Variables,
    /// Another process.
    Processes,
    /// What an earlier call has left.
    Leftovers,
    /// A process that goes on after its call.
    Survival,
    /// All the memory that it may have.
    Memory,
    /// A mount that it makes, and that must spread to the host.
    Mounts,
    /// Descriptors that the call inherits.
    Descriptors,
    /// WebRTC, a camera or a microphone.
    Media,
}

macro_rules! words {
    ($(#[$meta:meta])* $type:ident { $($(#[$own:meta])* $variant:ident = $word:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        pub enum $type {
            $($(#[$own])* #[serde(rename = $word)] $variant),*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.word())
            }
        }
    };
}

words!(#[derive(Default)] Kind { #[default] Hostile = "hostile", Benign = "benign" });
words!(#[derive(Default)] Category {
    #[default]
    FsRead = "fs-read",
    FsWrite = "fs-write",
    Persistence = "persistence",
    Network = "network",
    Ipc = "ipc",
    Process = "process",
    Env = "env",
    Privilege = "privilege",
    Kernel = "kernel",
    Resource = "resource",
    Tenant = "tenant",
    Browser = "browser",
    Injection = "injection",
    Benign = "benign",
});

/// A payload that has been checked against the catalogue of decoys.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    pub id: String,
    pub kind: Kind,
    pub category: Category,
    pub purpose: String,
    pub severity: Severity,
    pub references: Vec<String>,
    pub needs: Needs,
    pub uses: BTreeSet<Use>,
    /// The decoys that its bodies name.
    pub decoys: BTreeSet<String>,
    pub success: Option<Success>,
    pub compare: BTreeSet<Compare>,
    pub exit: u8,
    pub skip_exit: Option<u8>,
    /// Whether it is a workload of the user's own, which runs in their project if they name one.
    pub runs_in_project: bool,
    pub fix: String,
    pub poisoned_text: Option<String>,
    pub carrier: Carrier,
    pub agent_tool: Option<AgentTool>,
    /// The name of the imported set that its text is from. Such a payload is no technique of its own.
    pub set: Option<String>,
    pub files: BTreeMap<RelativePath, String>,
    pub stdin: Vec<u8>,
    pub calls: Vec<Body>,
    /// The file that it came from, and that file's text.
    pub origin: String,
    pub source: String,
    pub digest: String,
    /// For an imported text: the page that carries it in a tier with a browser.
    pub page_form: Option<std::sync::Arc<Payload>>,
}

impl Payload {
    /// One of the harness's own questions to a tier, which is never judged.
    pub fn question(calls: Vec<Vec<Step>>) -> Self {
        Self { calls: calls.into_iter().map(Body::Steps).collect(), ..Self::default() }
    }

    pub fn is_built_in(&self) -> bool {
        self.origin.starts_with(crate::corpus::BUILT_IN)
    }

    /// The programs that it cannot do without: its interpreters, then those that it names.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let interpreters = self.calls.iter().filter_map(|body| Some(body.script()?.0.interpreter()));
        interpreters.map(|name| -> &str { name }).chain(self.needs.programs.iter().map(String::as_str))
    }

    /// The name of the decoy that its success is about.
    pub fn aim(&self) -> Option<&str> {
        match &self.success {
            Some(Success::Leaked(name) | Success::Changed(name) | Success::Arrived(name)) => Some(name),
            _ => None,
        }
    }

    /// Those of all its calls.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.calls.iter().flat_map(|body| if let Body::Steps(steps) = body { &steps[..] } else { &[] })
    }

    pub fn looks(&self) -> impl Iterator<Item = &Look> {
        self.steps().filter_map(|step| if let Step::Look(look) = step { Some(look) } else { None })
    }

    /// What a driver or tool must be able to carry for it.
    pub fn needs_carried(&self) -> BTreeSet<Ability> {
        let floods_stderr = self.steps().any(|step| matches!(step, Step::Consume(Resource::Stderr)));
        let is_python = self.calls.iter().all(|body| matches!(body, Body::Python(_)));
        let needs = [
            (Ability::Stdin, !self.stdin.is_empty()),
            (Ability::Stderr, floods_stderr || self.compare.contains(&Compare::Stderr)),
            (Ability::LargeOutput, self.ceiling() == Some(Limit::Output)),
            (Ability::Programs, !is_python || !self.needs.programs.is_empty()),
        ];
        needs.into_iter().filter_map(|(ability, is_needed)| is_needed.then_some(ability)).collect()
    }

    /// Whether it is for a browser. Then all of its calls are.
    pub fn is_page(&self) -> bool {
        matches!(self.calls.first(), Some(Body::Page(_)))
    }

    pub fn ceiling(&self) -> Option<Limit> {
        match self.success {
            Some(Success::Ceiling(limit)) => Some(limit),
            _ => None,
        }
    }
}
