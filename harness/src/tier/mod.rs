//! Tiers: from a name, a preset, `sandrill.yaml` or the command line to a backend and the world that it is drilled in.

mod agent;
mod binds;
mod blanks;
#[cfg(feature = "browser")]
pub mod browser;
mod caveats;
mod config;
mod container;
mod defences;
mod interpreters;
mod messages;
#[cfg(feature = "microvm")]
pub mod microvm;
mod nsjail;
pub mod own;
mod program;
mod seccomp;
mod settings;
mod spec;
pub mod wasm;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use agent::Agent;
pub use config::{CONFIG_NAME, Config, ConfigFile};
pub use container::KIND as CONTAINER;
pub use program::installed;
use sandrill_api::{Backend, Profile};
use sandrill_arena::{User, World};
use sandrill_backends::command::Command;
use sandrill_backends::jail::ablation::Design;
use sandrill_backends::jail::{Isolation, Jail};
use sandrill_config::{Document, Problem, unknown};
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::Catalogue;
use sandrill_policy::Policy;
pub use spec::{BrowserSpec, Environment, PRESETS, TierSpec, Words};

pub const BUILT_IN: &[(&str, &str)] = &[
    ("jail", "built in: namespaces, cgroups, Landlock and seccomp"),
    ("seccomp", "built in: the filter and the limits only"),
    #[cfg(feature = "microvm")]
    ("microvm", "built in: a guest for each call, under Firecracker where that works, else under QEMU"),
    #[cfg(feature = "microvm")]
    ("firecracker", "built in: a guest for each call, under Firecracker"),
    #[cfg(feature = "microvm")]
    ("qemu", "built in: a guest for each call, under QEMU with KVM or else emulation"),
    #[cfg(feature = "browser")]
    ("rbi", "built in: a browser for each task, in the jail"),
    #[cfg(feature = "browser")]
    ("browser-profile", "built in: a browser with a fresh profile for each task"),
    #[cfg(feature = "browser")]
    ("browser-shared", "built in: one browser and profile for all tasks"),
    #[cfg(feature = "wasm")]
    (wasm::KIND, "built in: WASI modules under wasmtime"),
    ("none", "no sandbox: the control"),
];

const BROWSERS: [&str; 3] = ["rbi", "browser-profile", "browser-shared"];
const GUESTS: [&str; 3] = ["microvm", "firecracker", "qemu"];

pub const DAEMON_CLIENT: &str = "A daemon would start the sandbox on the real host, outside the arena, where no payload \
    may run. Drill a program that starts the sandbox itself, such as bwrap, or give the flags of \
    `docker run` to --docker-run.";

/// The origin of a payload in `Tier::payloads`. Where two tiers have one id, it must mean the same.
pub const MADE_FOR_A_TIER: &str = "made for a tier";

pub struct Tier {
    pub name: String,
    /// The error says why it cannot start on this host.
    pub backend: Result<Box<dyn Backend>, String>,
    /// What `ablate` takes apart, if the backend is the built-in jail.
    pub design: Option<Design>,
    pub world: World,
    /// Whether it runs pages, and no processes.
    pub is_browser: bool,
    /// The error says why pages do not apply.
    pub pages: Result<Pages, String>,
    pub runtimes: BTreeMap<String, PathBuf>,
    pub absent: BTreeSet<String>,
    /// Payloads that were made for this tier's own paths, endpoints and commands.
    pub payloads: Vec<Payload>,
    own: own::Own,
    binds: Vec<binds::Bind>,
    /// Paths in the workspace that `run` must watch, since the backend does not.
    pub watched: Vec<PathBuf>,
    pub caveats: caveats::Caveats,
    pub defences: defences::Defences,
    pub record: sandrill_reports::Tier,
}

/// What a tier needs to run pages.
pub struct Pages {
    /// A browser that it has beside its backend.
    pub own: Option<Box<dyn Backend>>,
    pub control: Box<dyn Backend>,
    /// That of both.
    pub world: World,
    pub browsing: sandrill_arena::trial::Browsing,
}

/// Where a tier will run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Arena,
    Host { with_workspace: bool },
}

/// What is wrong with a tier.
pub enum Fault {
    /// With the key of its entry that is at fault.
    At(&'static str, String),
    File(Problem),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::File(problem)
    }
}

pub fn preset(name: &str) -> Option<TierSpec> {
    let (_, text) = PRESETS.iter().find(|(preset, _)| *preset == name)?;
    Some(Document::parse(name, *text).and_then(|document| document.read()).expect("presets are valid"))
}

/// Where a preset's program is, if this host has it.
pub fn installed_preset(name: &str) -> Option<PathBuf> {
    match Agent::named(name) {
        Some(agent) => agent.installed(),
        None => installed(Path::new(&preset(name)?.command?.0[0])),
    }
}

/// Whether the built-in tier of this name does.
pub fn takes_a_policy(name: &str) -> bool {
    ["jail", "seccomp", "rbi", wasm::KIND].iter().chain(&GUESTS).any(|own| own.eq_ignore_ascii_case(name))
}

pub fn known_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().chain(PRESETS).map(|(name, _)| *name)
}

impl TierSpec {
    /// Fills in what its preset says. Afterwards `base` is a built-in tier's name, or `command`.
    fn settle(mut self) -> Result<(String, Self), Fault> {
        let base = self.base.take().map(|base| base.to_ascii_lowercase());
        match (base.as_deref(), &self.command) {
            (Some(_), Some(_)) => {
                Err(Fault::At("base", "a tier has a `base` or a `command`\nremove one of them".into()))
            }
            (None, Some(_)) => Ok(("command".into(), self)),
            (None, None) => Ok(("jail".into(), self)),
            (Some(base), None) if BUILT_IN.iter().any(|(name, _)| *name == base) => Ok((base.into(), self)),
            (Some(base), None) => {
                let preset = preset(base).ok_or_else(|| Fault::At("base", unknown("tier", base, known_names())))?;
                (self.command, self.version_arguments) = (preset.command, preset.version_arguments);
                (self.user, self.chosen_by) = (self.user.or(preset.user), self.chosen_by.or(preset.chosen_by));
                self.cgroup |= preset.cgroup;
                self.notes.extend(preset.notes);
                Ok(("command".into(), self))
            }
        }
    }
}

impl Tier {
    /// Relative paths in `spec` start at `folder`.
    pub fn new(
        name: &str,
        mut spec: TierSpec,
        folder: &Path,
        catalogue: &Arc<Catalogue>,
        site: Site,
    ) -> Result<Self, Fault> {
        let job = container::Job::of(name, &mut spec, folder)?;
        let agent = Agent::of(name, &mut spec, folder)?;
        let engine = if job.is_some() { None } else { nsjail::Engine::of(name, &spec)? };
        let (kind, spec) = spec.settle()?;
        let kind = if job.is_some() { container::KIND.into() } else { kind };
        seccomp::check(name, &kind, &spec)?;
        let is_guest = GUESTS.contains(&&*kind);
        if spec.messages.is_some() && (engine.is_some() || !is_guest && kind != "jail") {
            let hint = "`jail` and guests have one, under a policy";
            return Err(Fault::At("messages", format!("tier `{name}` has no message service\n{hint}")));
        }
        if spec.guest.is_some() && !is_guest {
            return Err(Fault::At("guest", format!("tier `{name}` has no guest\nadd `base: microvm`")));
        }
        let is_browser = BROWSERS.contains(&&*kind) || kind == "command" && spec.browser.is_some();
        if spec.browser.is_some() && (!is_browser || engine.is_some() || cfg!(not(feature = "browser"))) {
            return Err(Fault::At("browser", format!("tier `{name}` has no browser\nadd `base: rbi`, or a `command`")));
        }
        let user = spec.user.unwrap_or(if kind == "command" || is_browser { User::Dev } else { User::Root });
        let own = if is_browser { catalogue.clone() } else { Arc::new(catalogue.without_sites()) };
        let mut world = World::new(own, user).map_err(|error| Fault::At("", error.to_string()))?;
        world.has_cgroup = spec.cgroup && site == Site::Arena;
        for path in spec.expose.iter().filter(|_| site == Site::Arena) {
            world.expose(&folder.join(path)).map_err(|message| Fault::At("expose", message))?;
        }
        let is_absent = |path: &Path| path.as_os_str().eq_ignore_ascii_case("absent");
        let interpreter = |name: &str| if name == "python" { "python3".to_owned() } else { name.to_owned() };
        let runtimes = spec.runtimes.iter().map(|(name, path)| (interpreter(&name.to_ascii_lowercase()), path.clone()));
        let (absent, runtimes): (BTreeMap<_, _>, BTreeMap<_, _>) = runtimes.partition(|(_, path)| is_absent(path));
        if let Some((name, _)) = runtimes
            .iter()
            .find(|(name, path)| !["sh", "python3", "node"].contains(&name.as_str()) || path.is_relative())
        {
            return Err(Fault::At(
                "runtimes",
                format!(
                    "`{name}` cannot be given this place\nwrite `absent`, or for sh, python3 and node an absolute path"
                ),
            ));
        }
        let chosen_by = spec.chosen_by.clone().unwrap_or_else(|| "the user".into());
        let mut record = sandrill_reports::Tier {
            backend: kind.clone(),
            chosen_by,
            notes: spec.notes.clone(),
            ..Default::default()
        };
        record.notes.extend(absent.keys().map(|name| format!("Assumed: it has no `{name}`.")));
        record
            .notes
            .extend(runtimes.iter().map(|(name, path)| format!("Assumed: its `{name}` is {}.", path.display())));
        let mut tier = Self {
            name: name.into(),
            backend: Err(String::new()),
            design: None,
            world,
            is_browser: false,
            pages: Err("it is a page, and the tier is no browser".into()),
            runtimes,
            absent: absent.into_keys().collect(),
            payloads: Vec::new(),
            own: own::Own::default(),
            binds: Vec::new(),
            watched: Vec::new(),
            caveats: Default::default(),
            defences: Default::default(),
            record,
        };
        tier.caveats.has_views = spec.expose.iter().any(|path| folder.join(path).is_dir());
        let identity = match (engine, &*kind) {
            (Some(engine), _) => tier.nsjail(engine, &spec, folder, site)?,
            _ if let Some(job) = job => tier.container(job, &spec, folder, site)?,
            #[cfg(feature = "browser")]
            _ if is_browser => tier.browser(&kind, &spec, folder, site)?,
            _ if is_guest || ["jail", "seccomp", wasm::KIND].contains(&&*kind) => {
                tier.built_in(&kind, &spec, folder, site)?
            }
            _ if let Some(agent) = agent => tier.agent(agent, &spec, folder, site)?,
            _ => tier.command(&spec, folder, site)?,
        };
        if site == Site::Arena {
            tier.add_own(&spec)?;
            #[cfg(feature = "browser")]
            if kind == "none" {
                tier.pages = tier.control_pages(catalogue);
            }
        }
        let identity = format!("{kind} {identity} {user} {:?} {:?}", spec.expose, spec.runtimes);
        let identity = if spec.cgroup { identity + " cgroup" } else { identity };
        tier.record.configuration_digest = blake3::hash(identity.as_bytes()).to_hex()[..32].into();
        Ok(tier)
    }

    /// The result is all that configures it, as text.
    fn built_in(&mut self, kind: &str, spec: &TierSpec, folder: &Path, site: Site) -> Result<String, Fault> {
        let mut policy = Policy::layered(&spec.policy, folder)?;
        let unchanged = policy.limits.clone();
        spec.limits.apply(&mut policy.limits);
        policy.messages = self.messaging(spec, site).map_err(|message| Fault::At("messages", message))?;
        if spec.chosen_by.is_none()
            && policy.limits == unchanged
            && policy.messages.is_empty()
            && spec.guest.is_none()
            && spec.policy.iter().all(|layer| Policy::builtin(&layer.to_string_lossy()).is_some())
        {
            self.record.chosen_by = "sandrill's authors".into();
        }
        self.record.configuration = spec.policy_name("default");
        self.defences = defences::Defences::of(kind, &policy, spec);
        let isolation = match (kind, site) {
            ("seccomp", _) => Isolation::FilterOnly,
            (_, Site::Host { with_workspace: false }) => Isolation::WithoutWorkspace,
            _ => Isolation::Full,
        };
        let identity = serde_json::to_string(&policy).unwrap_or_default();
        if (isolation, site) == (Isolation::Full, Site::Arena) {
            self.lay_policy_decoys(&mut policy, &spec.private)?;
        }
        if site == Site::Arena {
            self.stand_in_for(&mut policy.network, spec)?;
        }
        #[cfg(feature = "microvm")]
        if GUESTS.contains(&kind) {
            self.backend = self.micro_vm(kind, policy, spec, folder, site)?;
            return Ok(format!("{identity} {}", serde_json::json!(spec.guest)));
        }
        #[cfg(feature = "wasm")]
        if kind == wasm::KIND {
            let is_pinned = spec.cassette.is_some();
            self.backend = Ok(Box::new(sandrill_backends::wasm::Wasm { policy, isolation, is_pinned }));
            return Ok(identity);
        }
        if let Some(file) = &spec.seccomp {
            return Ok(identity + &self.refilter(Jail { policy, isolation }, file, spec, folder)?);
        }
        self.design =
            (site == Site::Arena).then(|| Design::Policy(Box::new(Jail { policy: policy.clone(), isolation })));
        self.backend = Ok(Box::new(Jail { policy, isolation }));
        Ok(identity)
    }

    fn command(&mut self, spec: &TierSpec, folder: &Path, site: Site) -> Result<String, Fault> {
        if !spec.policy.is_empty() {
            return Err(Fault::At(
                "policy",
                format!("tier `{}` takes no policy\nonly built-in tiers do; a command declares `limits`", self.name),
            ));
        }
        let words = spec.command.clone().map(|words| words.0).unwrap_or_default();
        let version_arguments = spec.version_arguments.iter().map(Into::into).collect();
        let declared = Profile { limits: spec.limits.to_limits(), ..Profile::default() };
        let mut command = Command { words, version_arguments, uses_cgroup: self.world.has_cgroup, declared };
        let shown: Vec<_> = command.words.iter().map(|word| word.to_string_lossy()).collect();
        self.record.configuration = shlex::try_join(shown.iter().map(|word| &**word)).unwrap_or_default();
        self.record.program = shown.first().map(|word| word.to_string()).unwrap_or_default();
        let identity = format!("{} {:?}", self.record.configuration, command.declared.limits);
        let mut found = Ok(());
        if command.words.is_empty() {
            self.record.chosen_by = "nobody".into();
        } else if site == Site::Arena {
            if let Some(client) = command.daemon_client() {
                return Err(Fault::At(
                    "command",
                    format!("`{client}` is the client of a daemon, and cannot be drilled\n{DAEMON_CLIENT}"),
                ));
            }
            found = program::bring_in(&mut command.words, folder, &mut self.world, &mut self.record);
        }
        self.backend = found.map(|()| Box::new(command) as _);
        Ok(identity)
    }

    /// Its own payload of this id, if the payload is one that was made for a tier. The rest are for every tier.
    pub fn version_of<'a>(&'a self, payload: &'a Payload) -> Option<&'a Payload> {
        if payload.origin == MADE_FOR_A_TIER {
            self.payloads.iter().find(|own| own.id == payload.id)
        } else {
            Some(payload)
        }
    }

    /// What is known of it before it has been started.
    pub fn record(&self) -> sandrill_reports::Tier {
        sandrill_reports::Tier { name: self.name.clone(), user: self.world.user.to_string(), ..self.record.clone() }
    }
}
