//! Remedies for Docker, in terms of the options of `docker run`. `flags` and `compose` each spell those in their own way.

use std::path::Path;

use sandrill_api::Limit;

use super::draft::Remedy;
use super::filter::{self, PROFILE};
use super::mounts::{Mounts, NewBind, workspace_in_place};
use super::need::{Need, level};
use super::sources::Sources;
use crate::seccomp::Profile;

/// An option is called by its flag's long name. The value of a switch is `true`.
pub(super) trait Options: Mounts {
    fn values(&self, remedy: &Remedy, option: &str) -> Vec<String>;
    /// Replaces the value of an option that has one.
    fn set(&self, remedy: &mut Remedy, option: &str, value: &str);
    /// Adds a value to an option that may have many.
    fn push(&self, remedy: &mut Remedy, option: &str, value: &str);
    fn discard(&self, remedy: &mut Remedy, option: &str, unwanted: &dyn Fn(&str) -> bool);
    fn close_network(&self, remedy: &mut Remedy);
}

pub(super) fn key_of(value: &str) -> &str {
    value.split(['=', ':']).next().unwrap_or(value)
}

/// For an option whose values are `KEY=…` or `PATH:…`: replaces the one with the same key.
fn put(options: &dyn Options, remedy: &mut Remedy, option: &str, value: &str) {
    options.discard(remedy, option, &|own| key_of(own) == key_of(value) && own != value);
    options.push(remedy, option, value);
}

/// A private folder of bounded size at `target`. One that is there keeps the options that it has.
pub(super) fn add_tmpfs(options: &dyn Options, remedy: &mut Remedy, target: &str, sources: &Sources) {
    let old = options.values(remedy, "tmpfs").into_iter().find(|value| key_of(value) == target);
    let own = old.as_ref().map_or("exec,mode=1777", |old| old.split_once(':').map_or("", |(_, own)| own));
    let mut all = Vec::from_iter(own.split(',').filter(|option| !option.is_empty()).map(String::from));
    let mut bounds = vec![format!("size={}m", level(Limit::TempSpace) >> 20)];
    // podman does not start with this option.
    bounds.extend((!sources.is_for_podman).then(|| format!("nr_inodes={}", level(Limit::TempFiles))));
    all.extend(bounds.into_iter().filter(|bound| own.split(',').all(|option| key_of(option) != key_of(bound))));
    let new = format!("{target}:{}", all.join(","));
    let others = options.binds(remedy).into_iter().map(|bind| bind.target).chain(options.masks(remedy));
    match old.is_none() && others.into_iter().any(|own| own == Path::new(target)) {
        true => remedy.advise(format!("replace the mount at {target} with the tmpfs `{new}`")),
        false => put(options, remedy, "tmpfs", &new),
    }
}

pub(super) fn mend(options: &dyn Options, remedy: &mut Remedy, need: &Need, sources: &Sources) -> bool {
    let discard_all =
        |remedy: &mut Remedy, names: &[&str]| names.iter().for_each(|name| options.discard(remedy, name, &|_| true));
    let unshare = |remedy: &mut Remedy, option| options.discard(remedy, option, &|mode| mode == "host");
    let again = |remedy: &mut Remedy, need| _ = mend(options, remedy, &need, sources);
    let has = |remedy: &Remedy, option, key| options.values(remedy, option).iter().any(|value| key_of(value) == key);
    match need {
        Need::Hide(path) | Need::ReadOnly(path) if remedy.steps.is_empty() => match path {
            _ if path.starts_with("/dev/shm") => again(remedy, Need::Ipc),
            _ if path.starts_with("/dev") => again(remedy, Need::NoDevices),
            _ if path.starts_with("/sys") => {
                again(remedy, Need::Unprivileged);
                again(remedy, Need::OrdinaryUser);
            }
            _ => unshare(remedy, "pid"),
        },
        Need::Hide(_) | Need::ReadOnly(_) | Need::HideInProject(_) | Need::ProtectProject | Need::Terminal => {}
        Need::Network => {
            options.close_network(remedy);
            // With no network, Docker leaves the container's own name out of /etc/hosts.
            if options.values(remedy, "network") == ["none"] && !remedy.steps.is_empty() {
                again(remedy, Need::OwnName);
            }
        }
        Need::OwnName => match options.values(remedy, "hostname").pop() {
            _ if options.values(remedy, "uts") == ["host"] => {}
            Some(name) if name != "localhost" => options.push(remedy, "add-host", &format!("{name}:127.0.0.1")),
            _ => options.set(remedy, "hostname", "localhost"),
        },
        Need::Processes => unshare(remedy, "pid"),
        Need::Ipc => unshare(remedy, "ipc"),
        Need::Hostname => unshare(remedy, "uts"),
        Need::DropVariable(name) => {
            options.discard(remedy, "env", &|entry| entry.split('=').next() == Some(name));
            if remedy.steps.is_empty() && !options.values(remedy, "env-file").is_empty() {
                remedy.advise(format!("remove `{name}` from the file of variables"));
            }
        }
        Need::Unprivileged => {
            discard_all(remedy, &["privileged"]);
            options
                .discard(remedy, "security-opt", &|value| ["systempaths", "writable-cgroups"].contains(&key_of(value)));
        }
        Need::NoDevices => discard_all(remedy, &["privileged", "device", "device-cgroup-rule", "gpus"]),
        Need::NoSockets => discard_all(remedy, &["use-api-socket"]),
        Need::NoSecrets => discard_all(remedy, &["secrets"]),
        Need::NoCapabilities => {
            discard_all(remedy, &["privileged", "cap-add"]);
            options.push(remedy, "cap-drop", "ALL");
        }
        Need::NoNewPrivileges => {
            let is_on = |value: &String| key_of(value) == "no-new-privileges" && !value.ends_with("false");
            if !options.values(remedy, "security-opt").iter().any(is_on) {
                put(options, remedy, "security-opt", "no-new-privileges");
            }
        }
        Need::OrdinaryUser
            if options.values(remedy, "user").iter().all(|user| ["0", "root", ""].contains(&key_of(user))) =>
        {
            let (user, group) = sources.ordinary_user();
            options.set(remedy, "user", &format!("{user}:{group}"));
            // An image has no name and no home for that id.
            again(remedy, Need::SystemFiles);
            again(remedy, Need::Home);
            remedy.remark = sources.remark_on_owner();
        }
        Need::OrdinaryUser => {}
        Need::SystemFiles if options.values(remedy, "user").is_empty() => return false,
        Need::SystemFiles => remedy.as_one_step("mount the host's /etc/passwd and /etc/group read-only", |remedy| {
            for file in ["/etc/passwd", "/etc/group"] {
                if options.binds(remedy).iter().all(|bind| bind.target != Path::new(file)) {
                    let new = NewBind { source: file.into(), target: file.into(), is_writable: false, is_file: true };
                    options.add(remedy, &new, &workspace_in_place());
                }
            }
        }),
        Need::Home => {
            if options.values(remedy, "read-only") == ["true"] && !has(remedy, "tmpfs", "/tmp") {
                add_tmpfs(options, remedy, "/tmp", sources);
            }
            if !has(remedy, "env", "HOME") {
                options.push(remedy, "env", "HOME=/tmp");
            }
        }
        Need::UserNamespace => {
            unshare(remedy, "userns");
            remedy.remark = "Set `userns-remap` in the daemon's own settings, or use a rootless engine.".into();
            return false;
        }
        Need::Filter(_) => add_filter(options, remedy, sources),
        Need::HideKeys => again(remedy, Need::Unprivileged),
        Need::CgroupNamespace => options.set(remedy, "cgroupns", "private"),
        Need::NoCoreFiles => put(options, remedy, "ulimit", "core=0"),
        Need::Limit(Limit::Memory) => {
            let size = format!("{}m", level(Limit::Memory) >> 20);
            ["memory", "memory-swap"].iter().for_each(|option| options.set(remedy, option, &size));
        }
        Need::Limit(Limit::Pids) => options.set(remedy, "pids-limit", &level(Limit::Pids).to_string()),
        Need::Limit(Limit::CpuTime) => put(options, remedy, "ulimit", &format!("cpu={}", level(Limit::CpuTime) / 1000)),
        Need::Limit(Limit::FileSize) => put(options, remedy, "ulimit", &format!("fsize={}", level(Limit::FileSize))),
        Need::Limit(Limit::NetworkBytes) => again(remedy, Need::Network),
        Need::Temp if has(remedy, "tmpfs", "/tmp") => {
            remedy.advise("give the tmpfs at /tmp the option `exec`, and a `size` of some hundred MiB")
        }
        Need::Limit(Limit::TempFiles) if sources.is_for_podman => return false,
        Need::Limit(Limit::TempSpace | Limit::TempFiles) | Need::Temp => add_tmpfs(options, remedy, "/tmp", sources),
        Need::SharedMemory => remedy.loosen(!options.values(remedy, "shm-size").is_empty(), |remedy| {
            options.set(remedy, "shm-size", &format!("{}m", level(Limit::TempSpace) >> 20))
        }),
        Need::Init => options.set(remedy, "init", "true"),
        Need::Descriptors => {
            remedy.loosen(has(remedy, "ulimit", "nofile"), |remedy| put(options, remedy, "ulimit", "nofile=4096"))
        }
        Need::Raise(limit @ (Limit::Memory | Limit::Pids | Limit::CpuTime | Limit::FileSize)) => {
            remedy.loosen(true, |remedy| again(remedy, Need::Limit(*limit)))
        }
        Need::AllowCall(name) => remedy.advise(format!("add `{name}` to the allowed calls of the seccomp profile")),
        Need::Program(name) => remedy.advise(format!("install `{name}` in the image")),
        _ => return false,
    }
    true
}

fn add_filter(options: &dyn Options, remedy: &mut Remedy, sources: &Sources) {
    let values = options.values(remedy, "security-opt");
    let named = values.iter().rfind(|value| key_of(value) == "seccomp").and_then(|value| value.get("seccomp=".len()..));
    if named.is_some_and(|file| file.ends_with(PROFILE)) {
        return;
    }
    let named = named.filter(|file| !["unconfined", "builtin"].contains(file)).map(|file| sources.folder.join(file));
    let own = sources.profile.clone().or(named).map(|file| Profile::open(&file).map(|profile| profile.resolve(&[])));
    let Ok(own) = own.transpose() else { return remedy.advise("refuse them in the seccomp profile") };
    options.discard(remedy, "privileged", &|_| true);
    put(options, remedy, "security-opt", &format!("seccomp={}", sources.new_file(PROFILE)));
    // Without this a runtime loads the filter early, and needs calls that it refuses.
    mend(options, remedy, &Need::NoNewPrivileges, sources);
    remedy.files.push((PROFILE, filter::profile(own.as_ref()).into()));
    remedy.remark = "`harden` writes that profile.".into();
}

/// The source, the target and whether it is writable, of `[SOURCE:]TARGET[:MODES]`. A `${NAME:-default}` stays whole.
pub(super) fn short_mount(text: &str) -> Option<(&str, &str, bool)> {
    let mut depth = 0;
    let mut parts = text.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ':' && depth == 0
    });
    Some((parts.next()?, parts.next()?, !parts.next().is_some_and(|modes| modes.split(',').any(|mode| mode == "ro"))))
}

/// The same mount, read-only.
pub(super) fn short_read_only(text: &str) -> String {
    let (source, target, _) = short_mount(text).unwrap_or_default();
    let modes = text.get(source.len() + target.len() + 2..).unwrap_or_default().split(',');
    let modes = Vec::from_iter(["ro"].into_iter().chain(modes.filter(|mode| !["", "rw"].contains(mode))));
    format!("{source}:{target}:{}", modes.join(","))
}
