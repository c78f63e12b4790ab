//! From a policy to what a guest's init is told, and to the trees of files that are carried in and out.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sandrill_api::{Error, Gap, Limit, Mount, Profile};
use sandrill_config::{Diagnostic, diagnostic, printable};
use sandrill_policy::{Access, Decision, NetworkMode, Place, Policy};
use sandrill_sys::seccomp::bpf::{Instruction, NATIVE_ARCH};
use sandrill_sys::seccomp::notify::{Answer, Notification};

use super::copier::{MAX_BYTES, Tree};
use super::wire;
use super::wire::{Launch, Setup, Source, USER};
use crate::filter::{compile, refuse};
use crate::hooks::Hooks;
use crate::messages;
use crate::messages::MessageConfig;

/// For the guest's kernel and the pages of its image.
const OVERHEAD: u64 = 128 << 20;
/// For a call whose policy has no memory limit.
const DEFAULT_MEMORY: u64 = 1 << 30;
/// What comes from the image, under whatever name a policy asks for it.
const SYSTEM: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc/alternatives", "/etc/ssl", "/proc"];
/// Above every system call's number.
const CALLS: u32 = 1024;

pub(super) struct Plan {
    /// With its time limits scaled.
    pub policy: Policy,
    pub factor: u32,
    pub ram: u64,
    pub setup: Setup,
    pub trees: Vec<Tree>,
    pub hooks: Option<Hooks>,
    /// Only if the tier has channels, since a socket is a part of the snapshot that all its guests share.
    pub message_config: Option<MessageConfig>,
    mounts: Vec<Mount>,
    filter: Vec<Instruction>,
    /// Without the arguments, the launcher's variables and the filter.
    launch: Launch,
}

fn bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().into()
}

/// Why a guest cannot be given this policy, if it cannot.
pub fn objection(policy: &Policy) -> Option<Diagnostic> {
    if policy.network.mode == NetworkMode::Host {
        return Some(diagnostic!(
            "a guest has no network device, so it cannot have `network.mode: host`",
            "use `network.allow`"
        ));
    }
    policy.filesystem.places.iter().find_map(|(target, place)| match place {
        _ if target == Path::new("/") => Some(diagnostic!(
            "a guest's root is its image, so a policy cannot name /",
            "name the folders that a call needs"
        )),
        Place::Bind { source, access: Access::Write, .. } if is_the_images(source, target) => Some(Diagnostic::new(
            format!("{} is the guest's own and is read-only", target.display()),
            "list it under `read`, or a folder below it under `tmpfs`",
        )),
        _ => None,
    })
}

fn is_the_images(source: &Path, target: &Path) -> bool {
    source == target && SYSTEM.iter().any(|folder| source.starts_with(folder))
}

impl Plan {
    pub fn new(policy: &Policy, with_workspace: bool, factor: u32, workspace: &Path) -> Result<Self, Error> {
        let unusable = |why: String| Error::Start(format!("the policy cannot be used: {why}"));

        let mut policy = policy.clone();
        for limit in [Limit::CpuTime, Limit::WallTime] {
            policy.limits.0.entry(limit).and_modify(|millis| *millis *= u64::from(factor));
        }
        let cwd = if with_workspace { workspace } else { Path::new("/workspace") };
        let (places, trees, mounts) = lay_out(&policy, cwd, with_workspace);
        let limit = |limit| policy.limits.get(limit);
        let file = |path: &str, text: String| (path.into(), text.into());
        let is_standing = |(mount, tree): (&Mount, &Tree)| mount.target == cwd && tree.covered.is_empty();
        let hooks = Hooks::of(&policy)?;
        let mut setup = Setup {
            places,
            standing: mounts.iter().zip(&trees).position(is_standing).map(|number| number as u64),
            files: vec![
                file("/etc/passwd", format!("user:x:{USER}:{USER}::/tmp:/bin/sh\nroot:x:0:0::/:/bin/false\n")),
                file("/etc/group", format!("user:x:{USER}:\nroot:x:0:\n")),
                file("/etc/hosts", "127.0.0.1 localhost guest\n::1 localhost\n".into()),
            ],
            room: MAX_BYTES,
            memory: limit(Limit::Memory),
            pids: limit(Limit::Pids),
            proxy_port: (!policy.network.allow.is_empty()).then_some(crate::proxy::PORT.into()),
            sockets: hooks.iter().map(|hooks| bytes(&hooks.socket())).collect(),
        };
        setup.files.extend(hooks.iter().flat_map(Hooks::files).map(|(path, content)| (bytes(&path), content.into())));
        let message_config = MessageConfig::of(&policy)?.filter(MessageConfig::has_channels);
        if message_config.is_some() {
            setup.sockets.push(messages::SOCKET.into());
            setup.files.push(file(messages::CLIENT.0, messages::CLIENT.1.into()));
        }
        let ram = (limit(Limit::Memory).unwrap_or(DEFAULT_MEMORY) + MAX_BYTES + OVERHEAD).next_multiple_of(2 << 20);
        let (filter, launch) =
            (compile(&policy.syscalls).map_err(|error| unusable(error.to_string()))?, template(&policy, cwd));
        Ok(Self { policy, factor, ram, setup, trees, hooks, message_config, mounts, filter, launch })
    }

    pub fn socket(&self, index: u64) -> Option<&Path> {
        self.setup.sockets.get(index as usize).map(|path| Path::new(OsStr::from_bytes(path)))
    }

    /// Without `hooks` where nothing would answer them.
    pub fn launch(&self, argv: &[OsString], environment: &[(OsString, OsString)], hooks: Option<&Hooks>) -> Launch {
        let policy = &self.policy;
        let proxy = self.setup.proxy_port.map(|_| crate::proxy::environment(&policy.network)).unwrap_or_default();
        let set =
            proxy.into_iter().chain(policy.environment.set.clone()).map(|(name, value)| (name.into(), value.into()));
        let is_kept = |name: &OsString| name.to_str().is_some_and(|name| policy.environment.keep.contains(name));
        let mut env: BTreeMap<OsString, OsString> =
            set.chain(environment.iter().filter(|(name, _)| is_kept(name)).cloned()).collect();
        hooks.into_iter().for_each(|hooks| hooks.add_to(&mut env));
        let pass = u64::from_ne_bytes(sandrill_sys::random());
        let flat = |it: &Instruction| {
            [&it.code.to_le_bytes()[..], &[it.if_true, it.if_false], &it.value.to_le_bytes()].concat()
        };
        Launch {
            argv: argv.iter().map(|word| word.as_bytes().into()).collect(),
            env: env.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()).collect(),
            filter: sandrill_sys::seccomp::with_pass(&self.filter, pass, true).iter().flat_map(flat).collect(),
            pass,
            ..self.launch.clone()
        }
    }

    pub fn profile(&self, guest: &wire::Ready) -> Profile {
        let (limits, mounts) = (self.policy.limits.clone(), self.mounts.clone());
        let mut profile = Profile { limits, mounts, time_factor: Some(self.factor), ..Profile::default() };
        let kernel: String = printable(&String::from_utf8_lossy(&guest.kernel)).chars().take(80).collect();
        let allowed: Vec<String> = self.policy.network.allow.iter().map(ToString::to_string).collect();
        let facts = [
            ("guest kernel", Some(kernel)),
            ("time factor", Some(self.factor.to_string())),
            ("seccomp", Some(format!("{} instructions", self.filter.len()))),
            ("landlock", guest.landlock.map(|abi| format!("ABI {abi}"))),
            ("cgroup", guest.has_cgroup.then(|| "v2".into())),
            ("proxy", (!allowed.is_empty()).then(|| allowed.join(" "))),
        ];
        profile.mechanisms.extend(facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        self.hooks.iter().for_each(|hooks| hooks.describe(&mut profile));
        self.message_config.iter().for_each(|message_config| message_config.describe(&mut profile));
        for limit in [Limit::TempSpace, Limit::TempFiles].into_iter().filter(|it| self.policy.limits.get(*it).is_some())
        {
            let what = format!("the {limit} limit is not enforced; only the memory limit bounds a temporary folder");
            profile.gaps.push(Gap { what, remedy: "use tier `jail`".into(), limit: Some(limit) });
        }
        let mut lacks = |what: String, option: &str, limit| {
            profile.gaps.push(Gap { what, remedy: format!("give the guest a kernel with {option}"), limit });
        };
        if guest.landlock.is_none() {
            lacks("the guest has no Landlock, so its mounts are the only guard on paths".into(), "Landlock", None);
        }
        for limit in [Limit::Memory, Limit::Pids] {
            if !guest.has_cgroup && self.policy.limits.get(limit).is_some() {
                lacks(format!("the {limit} limit is not enforced"), "the memory and pids cgroups", Some(limit));
            }
        }
        profile
    }
}

fn lay_out(policy: &Policy, cwd: &Path, with_workspace: bool) -> (Vec<wire::Place>, Vec<Tree>, Vec<Mount>) {
    let mut asked = policy.filesystem.places.clone();
    asked.retain(|target, place| {
        !matches!(place, Place::Bind { source, required, .. } if !*required || is_the_images(source, target))
    });
    let workspace = Place::Bind { source: cwd.into(), access: policy.filesystem.workspace, required: true };
    asked.insert(cwd.into(), if with_workspace { workspace } else { Place::Tmpfs });
    let (mut places, mut trees, mut mounts) = (Vec::new(), Vec::new(), Vec::new());
    for (target, place) in &asked {
        let writable = matches!(place, Place::Tmpfs | Place::Bind { access: Access::Write, .. });
        let source = match place {
            Place::Tmpfs => Source::Tmpfs(()),
            Place::Hidden => Source::Cover(()),
            Place::Bind { source, .. } if source.starts_with("/dev") && !source.starts_with("/dev/shm") => {
                Source::Device(bytes(source))
            }
            Place::Bind { source, .. } => {
                let below = asked.keys().filter(|other| *other != target);
                let covered: Vec<PathBuf> =
                    below.flat_map(|other| other.strip_prefix(target)).map(Into::into).collect();
                let protect = policy.filesystem.protect.iter().filter(|_| target == cwd).cloned().collect();
                trees.push(Tree { source: source.clone(), writable, covered, protect });
                mounts.push(Mount { source: source.clone(), target: target.clone() });
                Source::Tree(trees.len() as u64 - 1)
            }
        };
        places.push(wire::Place { path: bytes(target), source, writable });
    }
    (places, trees, mounts)
}

fn template(policy: &Policy, cwd: &Path) -> Launch {
    let errno = |arch, number| match refuse(&policy.syscalls, &Notification::elsewhere(arch, number)).0 {
        Answer::Errno(errno) => errno as u8,
        Answer::Kill => 0,
    };
    let mut errnos = vec![errno(NATIVE_ARCH, CALLS); CALLS as usize + 1];
    let refusable = policy.syscalls.calls.iter().filter(|(_, decision)| **decision != Decision::Always);
    for number in refusable.filter_map(|(call, _)| call.number()) {
        errnos[number as usize] = errno(NATIVE_ARCH, number as u32);
    }
    let limit = |limit| policy.limits.get(limit);
    let rlimits = [
        (libc::RLIMIT_CORE, Some(0)),
        (libc::RLIMIT_NOFILE, Some(65_536)),
        (libc::RLIMIT_CPU, limit(Limit::CpuTime).map(|millis| millis.div_ceil(1000))),
        (libc::RLIMIT_FSIZE, limit(Limit::FileSize)),
    ];
    Launch {
        argv: Vec::new(),
        env: Vec::new(),
        cwd: bytes(cwd),
        rlimits: rlimits.into_iter().filter_map(|(resource, value)| Some((resource.into(), value?))).collect(),
        wall_millis: limit(Limit::WallTime),
        filter: Vec::new(),
        pass: 0,
        errnos,
        foreign_errno: errno(0, 0).into(),
    }
}
