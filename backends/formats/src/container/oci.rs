//! `config.json` of the OCI runtime specification.

use sandrill_config::{Problem, diagnostic};
use sandrill_judge::Reach;
use sandrill_payloads::{Category, Use};

use super::field::Field;
use super::model::{Container, Mount, Namespace, Network, Seccomp, Source, Users, capability};
use super::values::{Context, limit};
use crate::paths::tidy;

const SETS: [&str; 5] = ["bounding", "effective", "permitted", "inheritable", "ambient"];
const INERT_PROCESS: &str =
    "consoleSize commandLine apparmorProfile selinuxLabel oomScoreAdj scheduler ioPriority execCPUAffinity";
const LINUX: &str =
    "sysctl namespaces uidMappings gidMappings devices netDevices resources seccomp maskedPaths readonlyPaths";
const INERT_LINUX: &str = "cgroupsPath rootfsPropagation mountLabel intelRdt personality timeOffsets memoryPolicy";

pub(super) fn read(root: &Field, name: &str, text: &str, context: &Context) -> Result<Container, Problem> {
    let json: serde_json::Value = serde_json::from_str(text)
        .map_err(|error| Problem::new(name, diagnostic!("not valid JSON: {error}", "a runtime reads only JSON")))?;
    let mut container = Container::default();
    let (process, linux) = (root.need("process")?, root.need("linux")?);
    let read = "ociVersion root mounts process hostname hooks annotations linux";
    for (key, field) in root.sort(read, "domainname", &mut container)? {
        match key {
            "root" => read_root(&field, context, &mut container)?,
            "hostname" => container.hostname = Some(field.text()?.into()),
            "mounts" => {
                for mount in field.items()? {
                    let mount = read_mount(&mount, context, &mut container)?;
                    container.mounts.push(mount);
                }
            }
            "hooks" => {
                for (stage, hooks) in field.entries()?.into_iter().filter(|(_, hooks)| !hooks.is_zero()) {
                    container.leave_out(&hooks.name);
                    if stage != "poststop" {
                        container.network = Network::Unknown(format!("`{}` may give it a network", hooks.name));
                        container.doubt(Reach::Uses(Use::Files), &hooks.name, "may add mounts and devices");
                    }
                }
            }
            "annotations" => {
                for (key, value) in field.entries()? {
                    if ["run.oci.", "dev.gvisor.", "module.wasm."].iter().any(|own| key.starts_with(own)) {
                        container.doubt(Reach::Everything, &value.name, "gives the runtime an order");
                    }
                    container.leave_out(&field.name);
                }
            }
            _ => {}
        }
    }
    let uid = read_process(&process, &mut container)?;
    read_linux(&linux, uid, &mut container)?;
    // Docker wires the namespace once the runtime has made it, and its file shows no more of that than this.
    if container.network == Network::None && container.mounts.iter().any(|it| it.target.ends_with("etc/resolv.conf")) {
        container.network = Network::Unknown("it mounts a resolv.conf, so its engine may give it a network".into());
    } else if container.network == Network::None && !container.shared.contains_key(&Namespace::Network) {
        container.assume("nothing connects its network namespace once it is made");
    }
    if let Some(profile) = json.pointer("/linux/seccomp").filter(|profile| !profile.is_null()) {
        container.seccomp = Seccomp::Text { name: format!("`linux.seccomp` of {name}"), text: format!("{profile:#}") };
    }
    Ok(container)
}

fn read_root(root: &Field, context: &Context, container: &mut Container) -> Result<(), Problem> {
    root.sort("readonly", "path", container)?;
    container.has_read_only_root = root.truth_at("readonly")?;
    let path = root.need("path")?;
    if tidy(path.text()?).parent().is_none() && path.text()?.starts_with('/') {
        return Err(path.problem(diagnostic!(
            "its root is the host's, for which no image can stand in",
            "bind / at a folder instead"
        )));
    }
    container.launch.image = Some(super::ImageName::Folder(context.folder.join(path.text()?)));
    if !container.has_read_only_root {
        container.reused = Some("its root is a writable folder, which the next container may get too".into());
    }
    Ok(())
}

fn read_mount(mount: &Field, context: &Context, container: &mut Container) -> Result<Mount, Problem> {
    mount.sort("destination source type options", "uidMappings gidMappings", container)?;
    let options = mount.get("options")?.map_or(Ok(Vec::new()), |options| options.texts())?;
    let (kind, written) = (mount.text_at("type")?, mount.text_at("source")?);
    let source = if kind == "bind" || options.iter().any(|option| option == "bind" || option == "rbind") {
        mount.need("source")?;
        // A relative source starts at the bundle, which is not the project.
        Source::Host(if written.starts_with('/') { context.host_path(written) } else { in_bundle(written, context) })
    } else {
        Source::New(kind.into())
    };
    Ok(Mount { options, ..Mount::new(source, mount.need("destination")?.text()?, &[]) })
}

fn in_bundle(path: &str, context: &Context) -> std::path::PathBuf {
    let folder = context.folder.join(".").canonicalize().unwrap_or_default();
    tidy(&*folder.join(path).to_string_lossy())
}

/// The result is the call's user.
fn read_process(process: &Field, container: &mut Container) -> Result<u64, Problem> {
    // `terminal`, `args` and `cwd` give way to the call, as the tier's notes say.
    let read = "terminal args cwd user env capabilities rlimits noNewPrivileges";
    let mut uid = 0;
    for (key, field) in process.sort(read, INERT_PROCESS, container)? {
        match key {
            "user" => {
                field.sort("uid gid", "umask additionalGids username", container)?;
                uid = field.get("uid")?.map_or(Ok(0), |uid| uid.number())?;
            }
            "env" => field.items()?.iter().try_for_each(|entry| entry.check(container.add_variable(entry.text()?)))?,
            "noNewPrivileges" => container.no_new_privileges = field.truth()?,
            "capabilities" => {
                for (set, names) in field.sort(&SETS.join(" "), "", container)? {
                    let names = names.items()?.into_iter().map(|name| name.check(capability(name.text()?)));
                    let set = SETS.into_iter().find(|own| *own == set).unwrap_or_default();
                    container.capabilities.insert(set, names.collect::<Result<_, _>>()?);
                }
            }
            "rlimits" => {
                for entry in field.items()? {
                    entry.sort("type soft hard", "", container)?;
                    let (soft, hard) = (entry.need("soft")?.number()?, entry.need("hard")?.number()?);
                    entry.check(container.set_rlimit(entry.need("type")?.text()?, soft, hard))?;
                }
            }
            _ => {}
        }
    }
    container.is_ordinary_user = uid != 0;
    Ok(uid)
}

fn read_linux(linux: &Field, uid: u64, container: &mut Container) -> Result<(), Problem> {
    container.shared = Namespace::ALL.map(|(namespace, _)| (namespace, "linux.namespaces".into())).into();
    for (key, field) in linux.sort(LINUX, INERT_LINUX, container)? {
        match key {
            "namespaces" => field.items()?.iter().try_for_each(|namespace| read_namespace(namespace, container))?,
            "sysctl" => {
                for (name, value) in field.entries()? {
                    value.check(container.add_sysctl(&format!("{name}={}", value.text()?), &field.name))?;
                }
            }
            "maskedPaths" => container.masked_paths = field.texts()?,
            "readonlyPaths" => container.read_only_paths = field.texts()?,
            "resources" => read_resources(&field, container)?,
            "netDevices" => container.network = Network::Unknown("`linux.netDevices` gives it an interface".into()),
            "devices" => {
                for device in field.items()? {
                    let path = device.need("path")?.text()?;
                    if !is_harmless(&device)? {
                        container.devices.push(path.into());
                        container.mounts.push(Mount::new(Source::Host(tidy(path)), path, &[]));
                    }
                }
            }
            _ => {}
        }
    }
    for map in linux.items_at("uidMappings")? {
        let id = |key: &str| map.get(key)?.map_or(Ok(0), |id| id.number());
        if container.users == Users::Mapped && id("hostID")? == 0 && id("containerID")? == uid {
            container.users = Users::MappedToRoot;
        }
    }
    // Real root can make a node for any device that the rules do not deny.
    let mut open = vec!["any, since no rule denies them".to_owned()];
    for rule in linux.items_at("resources.devices")? {
        let number = |key: &str| rule.text_at(key).map(|text| if ["", "-1"].contains(&text) { "*" } else { text });
        let (kind, access) = (rule.text_at("type")?, rule.text_at("access")?);
        match (rule.truth_at("allow")?, number("major")?) {
            (false, "*") if ["", "a"].contains(&kind) && ["", "rwm"].contains(&access) => open.clear(),
            (true, major) if access != "m" && !is_harmless(&rule)? => {
                open.push(format!("{major}:{}", number("minor")?))
            }
            _ => {}
        }
    }
    if container.users == Users::Hosts && container.bounding().contains("CAP_MKNOD") {
        container.devices.extend(open.into_iter().map(|which| format!("with CAP_MKNOD, {which}")));
    }
    Ok(())
}

/// `null`, `zero`, `random` and their like, and terminals.
fn is_harmless(device: &Field) -> Result<bool, Problem> {
    let numbers = (device.text_at("type")?, device.text_at("major")?, device.text_at("minor")?);
    Ok(matches!(
        numbers,
        ("c", "1", "3" | "5" | "7" | "8" | "9") | ("c", "5", "0" | "1" | "2") | ("c", "136", _) | ("p", ..)
    ))
}

fn read_namespace(entry: &Field, container: &mut Container) -> Result<(), Problem> {
    entry.sort("type path", "", container)?;
    let (kind, path) = (entry.need("type")?.text()?, entry.text_at("path")?);
    let is_the_hosts = ["/proc/1/ns/", "/proc/self/ns/"].iter().any(|folder| path.starts_with(folder));
    match (Namespace::ALL.into_iter().find(|(_, name)| *name == kind), kind) {
        _ if is_the_hosts => {}
        (Some((namespace, _)), _) => {
            container.shared.remove(&namespace);
            if !path.is_empty() {
                container.join(namespace, "linux.namespaces.path");
            }
        }
        (_, "user") => {
            container.users = Users::Mapped;
            if !path.is_empty() {
                container.assume("the user namespace that it joins does not map the call to the host's root");
                let reach = Reach::categories(&[Category::Privilege]);
                container.doubt(reach, "linux.namespaces.path", "joins another container's user namespace");
            }
        }
        (_, "cgroup") => container.has_cgroup_namespace = true,
        (_, "time") => container.leave_out("linux.namespaces (time)"),
        _ => {
            let known = "pid network ipc uts mount user cgroup time".split(' ');
            return Err(entry.problem(sandrill_config::unknown("namespace", kind, known)));
        }
    }
    Ok(())
}

fn read_resources(resources: &Field, container: &mut Container) -> Result<(), Problem> {
    const INERT_MEMORY: &str =
        "reservation kernel kernelTCP swappiness disableOOMKiller useHierarchy checkBeforeUpdate";
    let amount = |field: &Field, key: &str| field.get(key)?.map_or(Ok(None), |amount| amount.number().map(limit));
    let inert = "cpu blockIO hugepageLimits network rdma";
    for (key, field) in resources.sort("memory pids devices unified", inert, container)? {
        match key {
            "memory" => {
                field.sort("limit swap", INERT_MEMORY, container)?;
                container.memory = amount(&field, "limit")?;
                container.may_swap = amount(&field, "swap")? != container.memory;
            }
            "pids" => {
                field.sort("limit", "", container)?;
                container.pids = amount(&field, "limit")?;
            }
            _ => {}
        }
    }
    // These are written last, and win.
    for (file, value) in resources.get("unified")?.map_or(Ok(Vec::new()), |files| files.entries())? {
        let amount = || if value.text()? == "max" { Ok(None) } else { value.number().map(limit) };
        match file {
            "memory.max" => (container.memory, container.may_swap) = (amount()?, true),
            "pids.max" => container.pids = amount()?,
            _ => container.leave_out(&value.name),
        }
    }
    Ok(())
}
