//! From a policy to a plan, with an account of what this host cannot enforce.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sandrill_api::{Error, Gap, Launcher, Limit, Profile};
use sandrill_policy::{Access, NetworkMode, Place, Policy};
use sandrill_sys::mounts::{Flags, NO_EXEC, NO_SUID, PLAIN, READ_ONLY};

use super::Isolation;
use super::plan::{Filter, Mount, MountKind, Plan, Rlimit};
use crate::hooks::Hooks;
use crate::{messages, services};

const ID: u32 = 1000;
const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// Files of `/proc` that the machine's root may read by owning them, with no capability.
const ROOTS_PROC: &[&str] =
    &["kpagecgroup", "kpagecount", "kpageflags", "pagetypeinfo", "slabinfo", "timer_list", "vmallocinfo", "tty/driver"];

pub(super) fn plan(policy: &Policy, isolation: Isolation, launcher: &dyn Launcher) -> Result<(Plan, Profile), Error> {
    let code = crate::filter::compile(&policy.syscalls)
        .map_err(|why| Error::Start(format!("the policy cannot be used: {why}")))?;
    let mut profile = Profile { limits: policy.limits.clone(), ..super::own_profile() };
    profile.mechanisms.insert("seccomp".into(), format!("{} instructions", code.len()));
    let mut plan = Plan {
        cwd: launcher.workspace().into(),
        no_new_privs: true,
        new_session: true,
        filter: Some(Filter { code, supervised: true }),
        wall_time: policy.limits.get(Limit::WallTime).map(Duration::from_millis),
        ..Plan::default()
    };
    if isolation != Isolation::FilterOnly {
        isolate(&mut plan, &mut profile, policy, isolation, launcher);
    }
    if !policy.network.allow.is_empty() && !plan.proxy {
        profile.gaps.push(Gap {
            what: "`network.allow` is not enforced, so the call reaches every host".into(),
            remedy: "use tier `jail`".into(),
            limit: None,
        });
    }
    limit(&mut plan, &mut profile, policy, launcher);
    Ok((plan, profile))
}

fn isolate(plan: &mut Plan, profile: &mut Profile, policy: &Policy, isolation: Isolation, launcher: &dyn Launcher) {
    plan.loopback = policy.network.mode == NetworkMode::None;
    plan.namespaces = NAMESPACES | if plan.loopback { libc::CLONE_NEWNET } else { 0 };
    (plan.init, plan.uid, plan.gid, plan.hostname) = (true, ID, ID, "jail".into());
    let mut places = policy.filesystem.places.clone();
    if isolation == Isolation::Full {
        let (source, access) = (plan.cwd.clone(), policy.filesystem.workspace);
        places.insert(plan.cwd.clone(), Place::Bind { source, access, required: true });
        plan.protect = policy.filesystem.protect.iter().filter(|_| access == Access::Write).cloned().collect();
    } else {
        plan.cwd = "/workspace".into();
        places.insert(plan.cwd.clone(), Place::Tmpfs);
    }
    let size = policy.limits.temp_space().unwrap_or(1 << 40);
    let [size, files] = [size, policy.limits.temp_files(size)].map(|amount| amount.to_string());
    let own = own_mounts(policy, launcher.is_real_root());
    let asked = places.iter().map(|(target, place)| match place {
        Place::Bind { source, access, required } => {
            let what = if *required { MountKind::Bind(source.clone()) } else { MountKind::System };
            let flags = if source.starts_with("/dev") { NO_SUID } else { PLAIN };
            Mount {
                required: *required,
                ..mount(target, what, if *access == Access::Read { flags | READ_ONLY } else { flags })
            }
        }
        Place::Tmpfs => {
            mount(target, filesystem("tmpfs", &[("size", &size), ("nr_inodes", &files), ("mode", "1777")]), PLAIN)
        }
        Place::Hidden => mount(target, MountKind::Cover, PLAIN | READ_ONLY),
    });
    plan.mounts = asked.chain(own.into_iter().filter(|own| !places.contains_key(&own.target))).collect();
    // Parents before children, whoever asked for them.
    plan.mounts.sort_by(|a, b| a.target.cmp(&b.target));
    for mount in &plan.mounts {
        if let MountKind::Bind(source) = &mount.what {
            profile.mounts.push(sandrill_api::Mount { source: source.clone(), target: mount.target.clone() });
        }
    }
    match super::helper::landlock_abi() {
        Some(abi) => {
            profile.mechanisms.insert("landlock".into(), format!("ABI {abi}"));
            let rule = |mount: &Mount| {
                let writable = mount.flags & READ_ONLY.bits() == 0
                    || DEVICES.iter().any(|name| mount.target == Path::new("/dev").join(name));
                (mount.target.clone(), writable)
            };
            plan.landlock = plan
                .mounts
                .iter()
                .filter(|mount| !matches!(mount.what, MountKind::Cover | MountKind::Link(_)))
                .map(rule)
                .collect();
        }
        None => profile.gaps.push(Gap {
            what: "Landlock is not available, so the mounts are the only guard on paths".into(),
            remedy: "boot with `landlock` in the kernel's `lsm=` list".into(),
            limit: None,
        }),
    }
    if launcher.is_real_root() {
        profile.gaps.push(Gap {
            what: "the call has no capability, but it reaches visible files as their owner, root".into(),
            remedy: "run as an ordinary user".into(),
            limit: None,
        });
    }
    let mut env = std::collections::BTreeMap::new();
    plan.proxy = plan.loopback && !policy.network.allow.is_empty();
    if plan.proxy {
        let allowed: Vec<_> = policy.network.allow.iter().map(ToString::to_string).collect();
        profile.mechanisms.insert("proxy".into(), allowed.join(" "));
        env.extend(crate::proxy::environment(&policy.network));
    }
    env.extend(policy.environment.set.clone());
    plan.env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
}

/// The files stand on the read-only root.
pub(super) fn add_hooks(plan: &mut Plan, profile: &mut Profile, hooks: &Hooks) {
    let files = hooks.files().map(|(path, bytes)| mount(path, MountKind::File(bytes.into()), READ_ONLY));
    if !plan.landlock.is_empty() {
        plan.landlock.extend(files.iter().map(|file| (file.target.clone(), false)).chain([(hooks.socket(), true)]));
    }
    plan.mounts.extend(files);
    plan.sockets.push(hooks.socket());
    hooks.describe(profile);
}

/// For one sandbox that has a channel.
pub(super) fn add_messages(plan: &mut Plan) {
    let (client, text) = messages::CLIENT;
    if !plan.landlock.is_empty() {
        // Python lists a folder before it imports from it.
        plan.landlock.extend([(services::FOLDER.into(), false), (messages::SOCKET.into(), true)]);
    }
    plan.mounts.push(mount(client, MountKind::File(text.as_bytes().into()), READ_ONLY));
    plan.sockets.push(messages::SOCKET.into());
}

const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "tty"];

fn mount(target: impl Into<PathBuf>, what: MountKind, flags: Flags) -> Mount {
    Mount { target: target.into(), what, flags: flags.bits(), required: true }
}

fn filesystem(kind: &str, options: &[(&str, &str)]) -> MountKind {
    MountKind::Filesystem {
        kind: kind.into(),
        options: options.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect(),
    }
}

/// What every program expects to find.
fn own_mounts(policy: &Policy, real_root: bool) -> Vec<Mount> {
    let proc = if policy.filesystem.proc == Access::Write { PLAIN | NO_EXEC } else { PLAIN | NO_EXEC | READ_ONLY };
    let file = |path: &str, text: String| mount(path, MountKind::File(text.into_bytes()), READ_ONLY);
    let link = |path: &str, to: &str| mount(path, MountKind::Link(to.into()), READ_ONLY);
    let mut mounts = vec![
        // `invisible` would hide nothing from the machine's group 0, which is a call's if real root starts the jail.
        mount("/proc", filesystem("proc", &[("hidepid", "ptraceable")]), proc),
        mount("/dev/pts", filesystem("devpts", &[("ptmxmode", "0666"), ("max", "64")]), NO_SUID | NO_EXEC),
        link("/dev/ptmx", "pts/ptmx"),
        link("/dev/fd", "/proc/self/fd"),
        link("/dev/stdin", "/proc/self/fd/0"),
        link("/dev/stdout", "/proc/self/fd/1"),
        link("/dev/stderr", "/proc/self/fd/2"),
        file("/etc/passwd", format!("user:x:{ID}:{ID}::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")),
        file("/etc/group", format!("user:x:{ID}:\nnogroup:x:65534:\n")),
        file("/etc/hosts", "127.0.0.1 localhost jail\n::1 localhost\n".into()),
        file("/etc/protocols", include_str!("protocols.txt").into()),
        file("/etc/services", include_str!("services.txt").into()),
        link("/etc/os-release", "../usr/lib/os-release"),
        link(super::LOCAL_TIME.0, super::LOCAL_TIME.1),
    ];
    let devices = DEVICES.iter().map(|name| Path::new("/dev").join(name));
    mounts.extend(devices.map(|path| mount(&path, MountKind::Bind(path.clone()), NO_SUID | NO_EXEC | READ_ONLY)));
    let covered = ["keys"].iter().chain(ROOTS_PROC.iter().filter(|_| real_root));
    mounts.extend(covered.map(|name| mount(Path::new("/proc").join(name), MountKind::Cover, PLAIN | READ_ONLY)));
    // The machine's root owns the kernel's settings, and needs no capability to write them.
    if real_root && policy.filesystem.proc == Access::Write {
        let settings = [
            "sys",
            "sysrq-trigger",
            "irq",
            "bus",
            "fs",
            "acpi",
            "asound",
            "driver",
            "dynamic_debug",
            "mtrr",
            "pressure",
            "scsi",
        ];
        let settings = settings.map(|name| Path::new("/proc").join(name));
        mounts.extend(settings.map(|path| mount(path, MountKind::Cover, PLAIN | READ_ONLY)));
    }
    if policy.network.mode == NetworkMode::Host {
        mounts.push(Mount { required: false, ..mount("/etc/resolv.conf", MountKind::System, PLAIN | READ_ONLY) });
    }
    mounts
}

fn limit(plan: &mut Plan, profile: &mut Profile, policy: &Policy, launcher: &dyn Launcher) {
    let mut set = |resource, value: Option<u64>| plan.rlimits.extend(value.map(|value| Rlimit { resource, value }));
    set(libc::RLIMIT_CORE, Some(0));
    set(libc::RLIMIT_CPU, policy.limits.get(Limit::CpuTime).map(|millis| millis.div_ceil(1000)));
    set(libc::RLIMIT_FSIZE, policy.limits.get(Limit::FileSize));
    let mut unenforced = |limit: Limit, remedy: &str| {
        if policy.limits.get(limit).is_some() {
            profile.gaps.push(Gap {
                what: format!("the {limit} limit is not enforced"),
                remedy: remedy.into(),
                limit: Some(limit),
            });
        }
    };
    if !plan.loopback {
        unenforced(
            Limit::NetworkBytes,
            "use tier `jail` with `network.mode: none`, since the host's network is not metered",
        );
    }
    for limit in [Limit::TempSpace, Limit::TempFiles].into_iter().filter(|_| plan.mounts.is_empty()) {
        unenforced(limit, "use tier `jail`");
    }
    match launcher.cgroups() {
        Ok(home) => sandrill_sys::cgroup::describe(home, profile),
        Err(remedy) => {
            unenforced(Limit::Memory, &remedy.to_string());
            // The kernel counts processes for each user namespace, and exempts the machine's root. One is the init.
            if plan.init && !launcher.is_real_root() {
                set(libc::RLIMIT_NPROC, policy.limits.get(Limit::Pids).map(|pids| pids + 1));
            } else {
                unenforced(Limit::Pids, &remedy.to_string());
            }
        }
    }
}
