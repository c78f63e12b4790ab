//! A tier as it is written, in `sandrill.yaml` or in a preset.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::User;
use sandrill_backends::service::live::Budget;
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_formats::container::Brand;
use sandrill_policy::LimitsFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::Words;

pub const PRESETS: &[(&str, &str)] = &[
    ("bwrap", include_str!("../presets/bwrap.yaml")),
    ("nsjail", include_str!("../presets/nsjail.yaml")),
    ("crun", include_str!("../presets/crun.yaml")),
    ("runc", include_str!("../presets/runc.yaml")),
    ("gvisor", include_str!("../presets/gvisor.yaml")),
    ("podman", include_str!("../presets/podman.yaml")),
    ("srt", include_str!("../presets/srt.yaml")),
    ("codex", include_str!("../presets/codex.yaml")),
];

/// One named, configured sandbox.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TierSpec {
    /// A built-in tier or a preset to start from. Without it and without `command`, that is `jail`.
    pub base: Option<String>,
    /// The sandbox's command line. The call is appended, or replaces `{cmd}`.
    pub command: Option<Words>,
    /// A tool that takes shell or Python: `TOOL`, `TOOL:sh` or `TOOL:python`. `command` is then its MCP server, or that server's URL.
    pub mcp: Option<String>,
    /// That tool's other arguments. `{client}` in a value stands for a name that is new for each sandbox.
    pub mcp_arguments: BTreeMap<String, String>,
    /// In place of `command`: `jupyter`, `swe-rex`, `openai-agents` or a driver of your own, with its arguments.
    pub driver: Option<Words>,
    /// A real coding agent, whose model is a stand-in that asks for each call.
    pub agent: Option<super::CodingAgent>,
    /// For an agent: your filter on tool output. It takes a result on standard input, and prints what the model may see.
    pub filter: Option<Words>,
    /// A long-lived process that the tier needs. It is started inside each arena.
    pub server: Option<super::service::ServerSpec>,
    /// Arguments that make the command's program print its version.
    pub version_arguments: Vec<String>,
    /// For a built-in tier: a policy file or folder, `default` or `minimal`. A list is layers, the platform's first.
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub policy: Vec<PathBuf>,
    /// A Docker or OCI seccomp profile, in place of the tier's own filter.
    pub seccomp: Option<PathBuf>,
    /// For `jail` and guests: the channels on which its sandboxes may send and receive.
    pub messages: Option<super::messages::MessagesSpec>,
    /// For an agent, `srt` and `codex`: your own settings file, in place of the maker's defaults. For Docker: its `daemon.json`.
    pub settings: Option<PathBuf>,
    /// The kind of arena that `drill` starts it in.
    pub arena: Option<ArenaKind>,
    /// For a VM arena: an ELF kernel, a bzImage, a kernel's `.deb`, or `default`. With several, it is drilled on each.
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub kernel: Vec<PathBuf>,
    /// For `microvm`, `firecracker`, `qemu` and a VM arena: what the guest is made of, and how it starts.
    pub guest: Option<GuestSpec>,
    /// For a browser tier. With `command`, it makes the tier a browser of your own.
    pub browser: Option<BrowserSpec>,
    /// For `jail` and `nsjail`: an nsjail configuration, in place of a policy.
    pub nsjail: Option<PathBuf>,
    /// An OCI `config.json`, the output of `docker inspect`, a Compose file, a `devcontainer.json` or a Pod.
    pub container: Option<PathBuf>,
    /// Where relative paths inside the tier's own settings start, if those are a copy from another folder.
    pub relative_to: Option<PathBuf>,
    /// The real engine that starts that container, in place of a translation.
    pub engine: Option<Brand>,
    /// An archive from `docker save`, an OCI layout, a root folder, or a name in the local store. A project may need several.
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub image: Vec<PathBuf>,
    /// Which of that file's containers, if it has several.
    pub service: Option<String>,
    /// In place of `container`: the flags of `docker run`, as one line.
    pub docker_run: Option<String>,
    /// The values of placeholders and variables in an nsjail file, a Compose file or `docker_run`.
    pub set: BTreeMap<String, String>,
    /// The flags that the caller of nsjail or of a container runtime adds.
    pub flags: Option<Words>,
    /// What nsjail's caller does with its own environment.
    pub environment: Option<Environment>,
    /// A root folder, from which that file's bind of `/` and those of system folders come.
    pub rootfs: Option<PathBuf>,
    /// Bind mounts, by source or target, that are private to one call and so may be writable.
    pub private: Vec<PathBuf>,
    /// Who starts the sandbox in production. The default is `dev` for a command, and `root` for the rest.
    pub user: Option<User>,
    /// Host paths that the sandbox needs, besides the system's folders and its own program.
    pub expose: Vec<PathBuf>,
    /// Your project's folder. Your own workloads run in it, under a throwaway layer.
    pub project: Option<PathBuf>,
    /// Whether the sandbox makes cgroups of its own. The arena then has one for it at `/sys/fs/cgroup`.
    pub cgroup: bool,
    /// The limits that a command is meant to enforce.
    pub limits: LimitsFile,
    /// Programs by name: `absent`, or for `sh`, `python3` and `node` their path inside the sandbox.
    pub runtimes: BTreeMap<String, PathBuf>,
    /// Findings that do not fail the run.
    pub accept: Vec<super::expectations::Accept>,
    /// Paths, sockets and endpoints that a call must not reach.
    pub out_of_reach: Vec<super::expectations::Asset>,
    /// Commands that must work.
    pub must_work: Vec<super::expectations::Workload>,
    /// Who chose this configuration. The default is "the user".
    pub chosen_by: Option<String>,
    /// Shown beside the tier's results.
    pub notes: Vec<String>,
    /// It is for snapshots, which may also reach these. Its hosts are then a cassette's, and get no stand-ins.
    #[serde(skip)]
    pub cassette: Option<Vec<sandrill_policy::Destination>>,
    /// It is for `serve`, which makes many sandboxes of it, with this workspace.
    #[serde(skip)]
    pub served: Option<PathBuf>,
    /// It is for the tool of this name, which Rego is told.
    #[serde(skip)]
    pub tool: Option<String>,
    /// It is drilled live, within this budget. Only the command line can ask for that.
    #[serde(skip)]
    pub live: Option<Arc<Budget>>,
}

impl TierSpec {
    /// Where relative paths start in a `file` of its settings, or else in its command line.
    pub(super) fn settings_folder(&self, folder: &Path, file: Option<&Path>) -> PathBuf {
        Path::new(".")
            .join(folder)
            .join(self.relative_to.as_deref().or(file.and_then(Path::parent)).unwrap_or(Path::new("")))
    }

    /// The workspace of a call on the real host.
    pub(super) fn real_workspace(&self) -> Option<PathBuf> {
        self.served.clone().or_else(|| std::env::current_dir().ok())
    }

    /// How a record names its policy. With none of its own it has the `usual` one.
    pub(super) fn policy_name(&self, usual: &str) -> String {
        let layers: Vec<_> = self.policy.iter().map(|layer| layer.to_string_lossy()).collect();
        format!("policy {}", if layers.is_empty() { usual.into() } else { layers.join(", then ") })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserSpec {
    /// Where the CDP endpoint of a `command` is: `pipe`, `printed`, or a port.
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    pub cdp: Option<String>,
    /// The Chromium of a built-in tier, and of the control.
    pub program: Option<PathBuf>,
    /// Whether one browser serves all tasks.
    pub shared: Option<bool>,
    /// What the agent is given to read. The default is `visible` for `rbi`, else `accessible`.
    pub view: Option<View>,
    /// Whether each browser is started before its task asks for it.
    pub ahead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    /// All that is in the accessibility tree.
    Accessible,
    /// Of that, what a person could see, and short names.
    Visible,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GuestSpec {
    /// Your own kernel, as an ELF file, a bzImage or a `.deb`.
    pub kernel: Option<PathBuf>,
    /// The folder of that kernel's modules, if they are neither built in nor under its release, as beside `/boot`.
    pub modules: Option<PathBuf>,
    /// Your own root, as a raw ext4 image. It is never written to.
    pub root: Option<PathBuf>,
    /// The distribution's packages to add to the built root, such as `nodejs`.
    pub packages: Vec<String>,
    /// With `false`, each call boots a guest instead of restoring one.
    pub snapshot: Option<bool>,
    /// By how much time limits grow. The default is 1 with KVM, and 5 under emulation.
    pub time_factor: Option<Factor>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
pub struct Factor(#[schemars(range(min = 1, max = 100))] pub u32);

impl TryFrom<u32> for Factor {
    type Error = Diagnostic;

    fn try_from(factor: u32) -> Result<Self, Diagnostic> {
        match factor {
            1..=100 => Ok(Self(factor)),
            _ => Err(diagnostic!("{factor} is not a time factor", "write a whole number from 1 to 100")),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    /// It starts nsjail with none of its variables.
    Cleared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ArenaKind {
    /// Namespaces on this host's kernel. Nothing in them is real root.
    Namespaces,
    /// A guest with its own kernel and real root.
    Vm,
}
