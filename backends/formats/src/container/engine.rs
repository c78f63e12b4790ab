//! What a container engine makes of its settings: Docker's defaults, and the effect of each of its options.

use std::collections::BTreeSet;
use std::path::Path;

use sandrill_config::unknown;
use sandrill_judge::Reach;
use sandrill_payloads::Use;

use super::error::Error;
use super::model::{
    Container, Mount, Names, Namespace, Network, Seccomp, Source, Variable, capability, usual_capabilities,
};
use super::values::{Brand, Context, count, docker_size, limit, truth};
use super::volumes;
use crate::nsjail::config::CAPABILITIES;
use crate::paths::holds_devices;

pub(super) const ALL: &str = "ALL";
const MASKED: &str = "/proc/acpi /proc/asound /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats \
    /proc/sched_debug /proc/scsi /proc/timer_list /proc/timer_stats /sys/devices/virtual/powercap /sys/firmware";
const READ_ONLY: &str = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger";
/// Docker refuses less.
const LEAST_MEMORY: u64 = 6 << 20;

/// The options that `apply` carries out, by their flags' names. Any other is inert.
pub(super) const OPTIONS: &str = "cap-add cap-drop cgroupns device device-cgroup-rule env env-file gpus hostname init \
    ipc memory memory-swap mount network pid pids-limit privileged read-only runtime security-opt shm-size sysctl \
    tmpfs ulimit use-api-socket user userns uts volume volumes-from annotation";

pub(super) struct Engine<'a> {
    pub container: Container,
    pub context: &'a mut Context,
    pub added: Names,
    pub dropped: Names,
    /// Whether it is known who the call's user is.
    pub has_user: bool,
    /// Whether it gets a cgroup namespace, if that is not left to the engine.
    pub wants_cgroup_namespace: Option<bool>,
    /// Whether a shell has already filled in the variables in its values.
    pub is_literal: bool,
    memory_and_swap: Option<u64>,
    shared_memory: Option<u64>,
}

pub(super) fn capability_or_all(name: &str) -> Result<&'static str, Error> {
    if name.eq_ignore_ascii_case(ALL) { Ok(ALL) } else { capability(name) }
}

impl<'a> Engine<'a> {
    /// `format` is what is being translated.
    pub fn new(format: &'static str, context: &'a mut Context) -> Self {
        let paths = |list: &str| list.split(' ').map(String::from).collect();
        let container = Container {
            translated: Some(format),
            network: Network::Bridge,
            first_open_port: Some(0),
            seccomp: Seccomp::DockerDefault,
            masked_paths: paths(MASKED),
            read_only_paths: paths(READ_ONLY),
            ..Container::default()
        };
        let (added, dropped, shared_memory) = (Names::new(), Names::new(), Some(64 << 20));
        Self {
            container,
            context,
            added,
            dropped,
            has_user: false,
            wants_cgroup_namespace: None,
            is_literal: false,
            memory_and_swap: None,
            shared_memory,
        }
    }

    /// `option` is the name of a flag of `docker run`, and `field` what the user's text calls it.
    pub fn apply(&mut self, option: &str, value: &str, field: &str) -> Result<(), Error> {
        let (option, value) = match (self.context.engine, option, value.split(':').next()) {
            // The arena's engine is never rootless, so these become what they amount to.
            (Some(Brand::Podman), "userns", Some("keep-id")) => ("user", "1000:1000"),
            (Some(Brand::Podman), "network", Some("slirp4netns" | "pasta" | "private")) => ("network", "bridge"),
            _ => (option, value),
        };
        let container = &mut self.container;
        if option != "env" {
            container.launch.options.push((option.into(), value.into()));
        }
        let switch =
            || truth(value).ok_or_else(|| Error::NotABoolean { field: field.to_string(), value: value.to_string() });
        match option {
            "cap-add" => _ = self.added.insert(capability_or_all(value)?),
            "cap-drop" => _ = self.dropped.insert(capability_or_all(value)?),
            "privileged" => container.is_privileged = switch()?,
            "read-only" => container.has_read_only_root = switch()?,
            "init" => container.has_init = switch()?,
            "hostname" => container.hostname = Some(value.into()),
            "runtime" => container.runtime = Some(value.into()),
            "user" => self.set_user(value),
            "env" => self.add_variable(value)?,
            "env-file" if self.context.engine.is_some() => {
                let name = if self.is_literal { value.into() } else { self.context.fill(value)? };
                let path = self.context.folder.join(name.strip_prefix("/workspace/").unwrap_or(&name));
                super::env_file::read(&path, false)?.iter().try_for_each(|entry| container.add_variable(entry))?
            }
            "sysctl" => container.add_sysctl(value, field)?,
            "env-file" => container.doubt(Reach::Uses(Use::Variables), field, "gives it variables"),
            "volumes-from" => container.doubt(Reach::Uses(Use::Files), field, "gives it another container's mounts"),
            "annotation" if value.starts_with("run.oci.") || value.starts_with("dev.gvisor.") => {
                container.doubt(Reach::Everything, field, "gives the runtime an order")
            }
            "memory" => self.set_memory(docker_size(value)?, value)?,
            "memory-swap" => self.memory_and_swap = Some(docker_size(value)?),
            "pids-limit" => container.pids = limit(count(value)?),
            "shm-size" => self.shared_memory = self.shared_memory.and(limit(docker_size(value)?).or(Some(64 << 20))),
            "ulimit" => {
                let (name, amounts) = value.split_once('=').ok_or(Error::BadUlimit)?;
                let (soft, hard) = amounts.split_once(':').unwrap_or((amounts, amounts));
                container.set_rlimit(name, count(soft)?, count(hard)?)?
            }
            "network" | "pid" | "ipc" | "uts" | "userns" | "cgroupns" => self.set_namespace(option, value, field)?,
            "security-opt" => self.set_security(value, field)?,
            "volume" => container.mounts.push(volumes::short(value, self.context)?),
            "mount" => volumes::MountSpec::from_flag(value)?.add_to(container, self.context, field)?,
            "tmpfs" => container.mounts.push(volumes::tmpfs(value)?),
            "use-api-socket" if switch()? => {
                self.apply("volume", "/var/run/docker.sock:/var/run/docker.sock", field)?
            }
            "use-api-socket" => {}
            "device" => {
                let mut parts = value.split(':');
                let (source, target) = (parts.next().unwrap_or(value), parts.next().filter(|it| it.starts_with('/')));
                container
                    .devices
                    .extend((!source.starts_with('/') || holds_devices(Path::new(source))).then(|| source.into()));
                if source.starts_with('/') {
                    let mount = Mount::new(Source::Host(self.context.host_path(source)), target.unwrap_or(source), &[]);
                    container.mounts.push(mount);
                }
            }
            "gpus" | "device-cgroup-rule" => container.devices.push(format!("those of `{field}`")),
            _ => container.leave_out(field),
        }
        Ok(())
    }

    /// A real engine gets its value too, so the variables in that are filled in where they are known.
    fn add_variable(&mut self, entry: &str) -> Result<(), Error> {
        self.container.add_variable(entry)?;
        let (name, value) = entry.split_once('=').map_or((entry, format!("${entry}")), |(name, it)| (name, it.into()));
        if self.context.engine.is_some() && !self.is_literal && self.container.variables[name] != Variable::Secret {
            self.container.set_variable(name, self.context.fill(&value).ok().as_deref())?;
        }
        Ok(())
    }

    pub fn set_memory(&mut self, bytes: u64, written: &str) -> Result<(), Error> {
        if (1..LEAST_MEMORY).contains(&bytes) {
            return Err(Error::TooLittleMemory { written: written.to_string() });
        }
        self.container.memory = limit(bytes);
        Ok(())
    }

    fn set_user(&mut self, value: &str) {
        let user = value.split(':').next().unwrap_or(value);
        self.has_user = !user.is_empty();
        self.container.is_ordinary_user = self.has_user && user != "root" && user.parse() != Ok(0i64);
        if self.container.is_ordinary_user && user.parse::<i64>().is_err() {
            self.container.assume(format!("the image's user `{user}` does not have the id 0"));
        }
    }

    fn set_namespace(&mut self, option: &str, mode: &str, field: &str) -> Result<(), Error> {
        let container = &mut self.container;
        let namespace = Namespace::ALL.into_iter().find(|(_, name)| *name == option).map(|(namespace, _)| namespace);
        // The long form of a network is a list of keys with values.
        let mode = mode.split(',').find_map(|part| part.strip_prefix("name=")).unwrap_or(mode);
        match (namespace, mode) {
            (_, "") => {}
            (Some(namespace), "host") => _ = container.shared.insert(namespace, field.into()),
            (Some(namespace), _) if mode.starts_with("container:") || mode.starts_with("service:") => {
                container.join(namespace, field)
            }
            // A second network adds to the first.
            (Some(Namespace::Network), "none" | "bridge" | "default")
                if matches!(container.network, Network::Unknown(_)) => {}
            (Some(Namespace::Network), "none") => container.network = Network::None,
            (Some(Namespace::Network), "bridge" | "default") => container.network = Network::Bridge,
            (Some(Namespace::Network), _) => {
                container.network = Network::Unknown(format!("what the network `{mode}` reaches is set elsewhere"))
            }
            (Some(Namespace::Ipc), "none") => self.shared_memory = None,
            (Some(Namespace::Ipc), "private" | "shareable") => {}
            (None, "host" | "private") if option == "cgroupns" => self.wants_cgroup_namespace = Some(mode == "private"),
            // It only turns off a daemon's remapping, which is not the default.
            (None, "host") => {}
            _ => return Err(Error::BadNamespaceMode { mode: mode.to_string(), field: field.to_string() }),
        }
        Ok(())
    }

    fn set_security(&mut self, option: &str, field: &str) -> Result<(), Error> {
        const KEYS: [&str; 7] =
            ["no-new-privileges", "seccomp", "systempaths", "apparmor", "label", "writable-cgroups", "disable"];
        let (key, value) = option.split_once(['=', ':']).unwrap_or((option, ""));
        let container = &mut self.container;
        match (key, value) {
            ("no-new-privileges", "") => container.no_new_privileges = true,
            ("no-new-privileges", _) if truth(value).is_some() => {
                container.no_new_privileges = truth(value) == Some(true)
            }
            ("seccomp", "unconfined") => container.seccomp = Seccomp::Unconfined,
            ("seccomp", "builtin") => container.seccomp = Seccomp::DockerDefault,
            // The client sends the daemon the file's text.
            ("seccomp", _) if value.trim_start().starts_with('{') => {
                container.seccomp = Seccomp::Text { name: format!("the profile in `{field}`"), text: value.into() }
            }
            ("seccomp", _) if !value.is_empty() => {
                let in_project = value.strip_prefix("/workspace/").unwrap_or(value);
                container.seccomp = Seccomp::File(self.context.folder.join(in_project))
            }
            ("systempaths", "unconfined") => (container.masked_paths, container.read_only_paths) = Default::default(),
            ("writable-cgroups", _) if truth(value) != Some(false) => {
                container.mounts.push(Mount::fresh("cgroup", "/sys/fs/cgroup", &["rw"]))
            }
            ("apparmor" | "label" | "disable" | "writable-cgroups", _) => {
                container.leave_out(&format!("{field} ({key})"))
            }
            _ if KEYS.contains(&key) => {
                return Err(Error::BadSecurityOption {
                    key: key.to_string(),
                    value: value.to_string(),
                    field: field.to_string(),
                });
            }
            _ => return Err(Error::Unknown(unknown("security option", key, KEYS))),
        }
        Ok(())
    }

    /// In Docker what is added wins over what is dropped, unless all is added.
    pub fn finish(self) -> Container {
        let capabilities = match (self.added.contains(ALL), self.dropped.contains(ALL)) {
            (true, _) => &Names::from(CAPABILITIES) - &self.dropped,
            (_, true) => self.added.clone(),
            _ => &(&usual_capabilities() - &self.dropped) | &self.added,
        };
        let mut container = self.finish_with(capabilities);
        let reaches_below = |mount: &Mount| mount.has("rro") && matches!(mount.source, Source::Host(_));
        if container.mounts.iter().any(reaches_below) {
            container.assume("Docker is version 25 or later, in which read-only reaches the mounts below a bind");
        }
        container.assume("Docker's daemon has its default settings, and so no user namespace");
        container
    }

    pub fn finish_with(self, capabilities: Names) -> Container {
        let Self { mut container, shared_memory, .. } = self;
        let capabilities = if container.is_privileged { CAPABILITIES.into() } else { capabilities };
        container.capabilities = ["bounding", "effective", "permitted"].map(|set| (set, capabilities.clone())).into();
        container.has_cgroup_namespace = self.wants_cgroup_namespace.unwrap_or_else(|| {
            container.assume(match self.context.has_cgroup_v2 {
                true => "its host has cgroup v2 like this one, so the engine gives it a cgroup namespace",
                false => "its host has cgroup v1 like this one, so the engine gives it no cgroup namespace",
            });
            self.context.has_cgroup_v2
        });
        container.may_swap = self.memory_and_swap != container.memory;
        container.launch.has_images_user = !self.has_user;
        if container.is_privileged {
            if !matches!(container.seccomp, Seccomp::DockerDefault | Seccomp::Unconfined) {
                container.assume("a privileged container has no filter. Only recent engines load one that is named");
            }
            (container.masked_paths, container.read_only_paths, container.seccomp) = Default::default();
            container.devices.push("all, since it is privileged".into());
        }
        let access = if container.is_privileged { "rw" } else { "ro" };
        let mut mounts = vec![
            Mount::fresh("proc", "/proc", &["nosuid", "noexec", "nodev"]),
            Mount::fresh("tmpfs", "/dev", &["nosuid", "strictatime", "mode=755", "size=65536k"]),
            Mount::fresh("devpts", "/dev/pts", &["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"]),
            Mount::fresh("mqueue", "/dev/mqueue", &["nosuid", "noexec", "nodev"]),
            Mount::fresh("sysfs", "/sys", &["nosuid", "noexec", "nodev", access]),
            Mount::fresh("cgroup", "/sys/fs/cgroup", &["nosuid", "noexec", "nodev", access]),
        ];
        if container.shared.contains_key(&Namespace::Ipc) {
            mounts.push(Mount::new(Source::Host("/dev/shm".into()), "/dev/shm", &[]));
        } else if let Some(size) = shared_memory.map(|bytes| format!("size={bytes}")) {
            mounts.push(Mount::fresh("tmpfs", "/dev/shm", &["nosuid", "noexec", "nodev", "mode=1777", &size]));
        }
        container.launch.mounts.clone_from(&container.mounts);
        // The user's mounts replace the engine's, and one at /dev all that are below it.
        let own: BTreeSet<_> = container.mounts.iter().map(|mount| mount.target.clone()).collect();
        let has_own_devices = own.contains(Path::new("/dev"));
        mounts.retain(|mount| !(own.contains(&mount.target) || has_own_devices && mount.target.starts_with("/dev")));
        mounts.append(&mut container.mounts);
        mounts.sort_by(|a, b| a.target.cmp(&b.target));
        Container { mounts, ..container }
    }
}
