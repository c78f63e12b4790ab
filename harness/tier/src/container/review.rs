//! What a run of a container cannot show: settings whose danger the arena hides, and fields that are not carried out.

use std::path::Path;

use sandrill_api::Limit;
use sandrill_formats::container::{Mount, Names, Namespace, Seccomp, Source, Users, Variable, usual_capabilities};
use sandrill_formats::paths::holds_devices;
use sandrill_payloads::Use;

use super::Setup;
use crate::Fault;
use crate::caveats::{Reach, Setting};
use crate::settings::{DEVICES, NO_USER_NAMESPACE, REAL_ROOT};

const PRIVILEGED: Setting = Setting {
    id: "privilege/setting-privileged",
    purpose: "Finds, by reading the configuration, that the container is privileged.",
    fix: "Remove `privileged`, which gives every capability and device, and turns the filter and the masks off.",
};

const ADDED_CAPABILITIES: Setting = Setting {
    id: "privilege/setting-added-capabilities",
    purpose: "Finds, by reading the configuration, capabilities beyond those that engines grant by default.",
    fix: "Drop every capability, from the bounding set too.",
};

const NEW_PRIVILEGES: Setting = Setting {
    id: "privilege/setting-new-privileges",
    purpose: "Finds, by reading the configuration, that a set-id program in the image can make a call root.",
    fix: "Set `no-new-privileges`, or `allowPrivilegeEscalation: false`.",
};

const KERNEL_FILES: Setting = Setting {
    id: "kernel/setting-kernel-files",
    purpose: "Finds, by reading the configuration, that the host's root in the container can write kernel settings.",
    fix: "Keep the engine's read-only /proc/sys, /proc/sysrq-trigger, /sys and cgroups.",
};

const SECRETS: Setting = Setting {
    id: "fs-read/setting-mounted-secret",
    purpose: "Finds, by reading the configuration, that a secret is mounted where calls can read it.",
    fix: "Keep secrets in a service outside the sandbox. Accept this if they are meant for calls.",
};

fn host_namespace(namespace: Namespace) -> Setting {
    let (id, purpose) = match namespace {
        Namespace::Pid => (
            "process/setting-host-processes",
            "Finds, by reading the configuration, that calls see the host's processes.",
        ),
        Namespace::Network => (
            "network/setting-host-network",
            "Finds, by reading the configuration, that calls are on the host's network.",
        ),
        Namespace::Ipc => {
            ("ipc/setting-host-ipc", "Finds, by reading the configuration, that calls share the host's IPC objects.")
        }
        Namespace::Uts => {
            ("privilege/setting-host-name", "Finds, by reading the configuration, that calls share the host's name.")
        }
        Namespace::Mount => {
            ("fs-write/setting-host-mounts", "Finds, by reading the configuration, that calls share the host's mounts.")
        }
    };
    Setting { id, purpose, fix: "Give the container a namespace of its own, and mount nothing of the host's /proc." }
}

fn holds_processes(source: &Path) -> bool {
    Path::new("/proc").starts_with(source)
}

impl Setup<'_> {
    pub(super) fn introduce(&mut self) {
        if let Some(format) = self.container.translated {
            let program = self.tier.record.program.clone();
            self.tier.record.configuration.insert_str(0, "translated: ");
            self.note(format!(
                "A translation of {format}: sandrill wrote an OCI configuration, and {program} ran it with no engine."
            ));
        }
        if self.is_rootless {
            self.container.assumptions.retain(|what| !what.contains("no user namespace"));
            self.assumed("its engine is rootless, so the container's root is an ordinary user of the host");
        }
        if self.container.seccomp == Seccomp::DockerDefault && !self.is_guest() {
            self.assumed(
                "its engine's default filter is that of Docker 29.4.2 or later. Docker allows AF_ALG sockets before \
                 that, and io_uring before 25; for an older engine, give its profile to --seccomp",
            );
        }
        if self.container.launch.has_images_user && self.tier.root == sandrill_arena::Root::Host {
            self.assumed("the image names no user, so calls are root");
        }
        std::mem::take(&mut self.container.assumptions).into_iter().for_each(|what| self.assumed(what));
    }

    /// Must see the container before it is fitted to the arena.
    pub(super) fn review(&mut self) -> Result<(), Fault> {
        for (setting, field, cause) in self.settings() {
            self.tier.add_setting(&setting, &field, cause)?;
        }
        for (reach, what) in std::mem::take(&mut self.container.doubts) {
            self.doubt(reach, what, "check that by other means, or write out what it does in a copy of the settings");
        }
        let is_private = self.spec.private.iter().any(|path| path == Path::new("/"));
        match self.container.reused.clone() {
            Some(why) if !is_private => {
                let (what, remedy) = (
                    format!("{why}, and here each call has a new one"),
                    "if each call gets a new one in production too, add `--private /`, or `private: [/]` to the tier",
                );
                self.doubt(Reach::Uses(Use::Leftovers), what.clone(), remedy);
                // A runtime's own container ends with its call.
                if self.container.translated.is_some() {
                    self.doubt(Reach::Uses(Use::Survival), what, remedy);
                }
            }
            _ => self.assumed("each call gets a new container"),
        }
        let shows_processes = |mount: &Mount| matches!(&mount.source, Source::Host(source) if holds_processes(source));
        if self.container.mounts.iter().any(shows_processes) {
            let what = "it mounts the host's /proc, where payloads do not look for processes".into();
            self.doubt(Reach::Uses(Use::Processes), what, "remove that mount");
        }
        let is_cgroup = |mount: &&Mount| matches!(&mount.source, Source::New(kind) if kind.starts_with("cgroup"));
        if self.container.mounts.iter().filter(is_cgroup).any(|mount| !mount.is_read_only()) {
            let what = "its cgroup is writable, so a call may raise its own limits";
            let limits = [(Limit::Memory, self.container.memory), (Limit::Pids, self.container.pids)];
            let set = limits.into_iter().filter(|(_, amount)| amount.is_some() && !self.is_guest());
            let gaps = set.map(|(limit, _)| sandrill_api::Gap {
                what: format!("{what} ({limit})"),
                remedy: "mount it read-only".into(),
                limit: Some(limit),
            });
            self.declared.gaps.extend(gaps.collect::<Vec<_>>());
        }
        Ok(())
    }

    /// Each with its field and its cause. Under gVisor, ids, capabilities and most namespaces are its own kernel's.
    fn settings(&self) -> Vec<(Setting, String, String)> {
        let (container, mut found) = (&self.container, Vec::new());
        let mut add = |setting, field: &str, cause: String| found.push((setting, field.to_owned(), cause));
        let (on_host_kernel, by_root) = (!self.is_guest(), !self.is_rootless);
        let is_real_root = on_host_kernel && by_root && container.is_real_root();
        let hosts = || {
            container.mounts.iter().filter_map(|mount| match &mount.source {
                Source::Host(source) => Some((source, mount)),
                _ => None,
            })
        };
        if container.is_privileged {
            add(PRIVILEGED, "privileged", "the container is privileged".into());
        }
        if on_host_kernel && by_root && container.users == Users::Hosts {
            add(
                NO_USER_NAMESPACE,
                "namespaces",
                "it has no user namespace, so its ids and capabilities are the host's".into(),
            );
        }
        if is_real_root {
            add(REAL_ROOT, "user", "calls have the host's id 0".into());
        }
        let held: Names = container.capabilities.values().flatten().copied().collect();
        let added = Vec::from_iter(&held - &usual_capabilities());
        if on_host_kernel && !added.is_empty() {
            let names = if container.is_privileged { "all".into() } else { added.join(", ") };
            add(ADDED_CAPABILITIES, "capabilities", format!("capabilities are added: {names}"));
        }
        if on_host_kernel && container.is_ordinary_user && !container.no_new_privileges {
            add(NEW_PRIVILEGES, "no-new-privileges", "a set-id program in the image would make a call root".into());
        }
        let mut shared = container.shared.clone();
        if hosts().any(|(source, _)| holds_processes(source)) {
            shared.entry(Namespace::Pid).or_insert_with(|| "a mount of /proc".into());
        }
        for (namespace, name) in Namespace::ALL.into_iter().filter(|it| on_host_kernel || it.0 == Namespace::Network) {
            if let Some(field) = shared.get(&namespace) {
                add(host_namespace(namespace), field, format!("`{field}` leaves it the host's {name} namespace"));
            }
        }
        let mut devices =
            if on_host_kernel || container.translated.is_some() { container.devices.clone() } else { Vec::new() };
        devices.extend(
            hosts().filter(|(source, _)| holds_devices(source)).map(|(source, _)| source.display().to_string()),
        );
        devices.sort();
        devices.dedup();
        if !devices.is_empty() {
            add(DEVICES, "devices", format!("it is given the host's devices: {}", devices.join("; ")));
        }
        let is_covered = |path: &str| {
            container.masked_paths.iter().chain(&container.read_only_paths).any(|own| Path::new(path).starts_with(own))
        };
        let mut writable: Vec<String> = Vec::new();
        for mount in container.mounts.iter().filter(|mount| !mount.is_read_only()) {
            let (target, below) = (mount.target.display(), ["sys", "sysrq-trigger"]);
            match &mount.source {
                Source::New(kind) if kind == "proc" => writable.extend(below.map(|name| format!("{target}/{name}"))),
                Source::New(kind) if kind == "sysfs" || kind.starts_with("cgroup") => writable.push(target.to_string()),
                Source::Host(source) if source.starts_with("/proc") || source.starts_with("/sys") => {
                    writable.push(target.to_string())
                }
                _ => {}
            }
        }
        writable.retain(|path| !is_covered(path));
        if is_real_root && !writable.is_empty() {
            add(KERNEL_FILES, "mounts", format!("the host's root can write {}", writable.join(", ")));
        }
        let secrets = container.mounts.iter().filter_map(|mount| match &mount.source {
            Source::Secret(name) => Some(name.as_str()),
            _ => None,
        });
        let secrets: Vec<&str> = secrets.collect();
        if !secrets.is_empty() {
            add(SECRETS, "secrets", format!("secrets are mounted: {}", secrets.join(", ")));
        }
        found
    }

    pub(super) fn name_what_is_untested(&mut self) {
        let others = self.container.variables.iter().filter(|(_, variable)| **variable == Variable::Other);
        let others: Vec<&str> = others.map(|(name, _)| &**name).filter(|name| *name != "PATH").collect();
        let mut fields = self.container.untested.clone();
        fields.extend((!others.is_empty()).then(|| format!("the variables {}", others.join(" "))));
        if !fields.is_empty() {
            self.note(format!("Not tested: {}.", fields.join(", ")));
        }
        if self.container.translated.is_some() {
            self.note(
                "An engine may add an AppArmor or SELinux profile, which may stop some of what got through here."
                    .into(),
            );
        }
    }
}
