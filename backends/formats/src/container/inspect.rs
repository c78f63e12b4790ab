//! What `docker inspect` prints for a container.

use sandrill_config::{Problem, diagnostic};

use super::engine::Engine;
use super::field::Field;
use super::model::{Container, Network};
use super::values::Context;
use super::volumes::MountSpec;
use crate::paths::tidy;

/// The fields of `HostConfig` that hold the value of a flag, or a list of them.
const AS_FLAGS: &str = "Binds:volume CapAdd:cap-add CapDrop:cap-drop CgroupnsMode:cgroupns Init:init IpcMode:ipc \
    DeviceCgroupRules:device-cgroup-rule Memory:memory MemorySwap:memory-swap NetworkMode:network PidMode:pid \
    PidsLimit:pids-limit Privileged:privileged ReadonlyRootfs:read-only Runtime:runtime SecurityOpt:security-opt \
    ShmSize:shm-size UsernsMode:userns UTSMode:uts VolumesFrom:volumes-from";
const OTHERS: &str = "Annotations AutoRemove DeviceRequests Devices MaskedPaths Mounts ReadonlyPaths Sysctls \
    Tmpfs Ulimits";
const INERT: &str = "BlkioDeviceReadBps BlkioDeviceReadIOps BlkioDeviceWriteBps BlkioDeviceWriteIOps BlkioWeight \
    BlkioWeightDevice Cgroup CgroupParent ConsoleSize ContainerIDFile CpuCount CpuPercent CpuPeriod CpuQuota \
    CpuRealtimePeriod CpuRealtimeRuntime CpuShares CpusetCpus CpusetMems DiskQuota Dns DnsOptions DnsSearch ExtraHosts \
    GroupAdd IOMaximumBandwidth IOMaximumIOps Isolation KernelMemory KernelMemoryTCP Links LogConfig MemoryReservation \
    MemorySwappiness NanoCpus OomKillDisable OomScoreAdj PortBindings PublishAllPorts RestartPolicy StorageOpt \
    VolumeDriver";

pub(super) fn read(all: &[Field], wanted: Option<&str>, context: &mut Context) -> Result<Container, Problem> {
    let named = all.iter().map(|one| Ok((one.text_at("Name")?.trim_start_matches('/').to_owned(), one)));
    let (_, root) = all[0].check(super::choose(named.collect::<Result<_, Problem>>()?, wanted))?;
    if root.has("OCIRuntime") {
        return Err(root.problem(diagnostic!(
            "this is podman's, whose defaults are not Docker's",
            "give the file at its OCIConfigPath"
        )));
    }
    let (mut engine, host) = (Engine::new("the output of `docker inspect`", context), root.need("HostConfig")?);
    for (key, field) in host.entries()? {
        read_host_field(key, &field, &mut engine)?;
    }
    for (key, field) in root.need("Config")?.entries()?.into_iter().filter(|(_, field)| !field.is_zero()) {
        match key {
            "User" => apply("user", &field, &mut engine)?,
            "Env" => apply("env", &field, &mut engine)?,
            "Hostname" => apply("hostname", &field, &mut engine)?,
            // The daemon keeps all that isolates in `HostConfig`.
            _ => engine.container.leave_out(&field.name),
        }
    }
    // The image's user is in there too.
    engine.has_user = true;
    // Only this list has the image's volumes and another container's.
    for mount in root.items_at("Mounts")? {
        let (kind, target, name) = (mount.text_at("Type")?, mount.text_at("Destination")?, mount.text_at("Name")?);
        if engine.container.mounts.iter().all(|known| known.target != tidy(target)) {
            let is_anonymous = name.len() == 64 && name.chars().all(|c| c.is_ascii_hexdigit());
            let source = if kind != "volume" {
                mount.text_at("Source")?
            } else if is_anonymous {
                ""
            } else {
                name
            };
            let is_read_only = mount.has("RW") && !mount.truth_at("RW")?;
            let long =
                MountSpec { kind: kind.into(), source: source.into(), target: target.into(), ..MountSpec::default() };
            mount.check(MountSpec { is_read_only, ..long }.add_to(
                &mut engine.container,
                engine.context,
                &mount.name,
            ))?;
        }
    }
    // A container can be connected to more of them once it exists.
    for (name, _) in root.find("NetworkSettings.Networks")?.map_or(Ok(Vec::new()), |all| all.all_entries())? {
        if name != "none" && !matches!(engine.container.network, Network::Unknown(_)) {
            root.check(engine.apply("network", name, "NetworkSettings.Networks"))?;
        }
    }
    if !root.text_at("AppArmorProfile")?.is_empty() {
        engine.container.leave_out("AppArmorProfile");
    }
    if !host.truth_at("AutoRemove")? {
        engine.container.reused = Some("the container is not removed when it ends, and may serve many calls".into());
    }
    Ok(engine.finish())
}

fn apply(option: &str, field: &Field, engine: &mut Engine) -> Result<(), Problem> {
    let values = if field.is_list() { field.items()? } else { vec![field.clone()] };
    values.iter().try_for_each(|value| value.check(engine.apply(option, value.text()?, &field.name)))
}

fn read_host_field(key: &str, field: &Field, engine: &mut Engine) -> Result<(), Problem> {
    let pairs = || AS_FLAGS.split(' ').filter_map(|pair| pair.split_once(':'));
    let mut set = |option: &str, value: String| field.check(engine.apply(option, &value, &field.name));
    match key {
        // An empty list means that nothing is covered, and null that the default is.
        "MaskedPaths" => engine.container.masked_paths = field.texts()?,
        "ReadonlyPaths" => engine.container.read_only_paths = field.texts()?,
        "Tmpfs" => {
            for (target, options) in field.entries()? {
                set("tmpfs", format!("{target}:{}", options.text()?))?;
            }
        }
        "Sysctls" => {
            for (name, value) in field.entries()? {
                set("sysctl", format!("{name}={}", value.text()?))?;
            }
        }
        _ if field.is_zero() => {}
        "AutoRemove" => {}
        "DeviceRequests" => set("gpus", String::new())?,
        "Annotations" => field.entries()?.into_iter().try_for_each(|(key, _)| set("annotation", key.into()))?,
        "Devices" => {
            for device in field.items()? {
                set(
                    "device",
                    format!("{}:{}", device.need("PathOnHost")?.text()?, device.text_at("PathInContainer")?),
                )?;
            }
        }
        "Ulimits" => {
            for limit in field.items()? {
                let part = |key: &str| limit.need(key)?.text();
                set("ulimit", format!("{}={}:{}", part("Name")?, part("Soft")?, part("Hard")?))?;
            }
        }
        "Mounts" => {
            for mount in field.items()? {
                let text = |path: &str| mount.text_at(path).map(String::from);
                let long = MountSpec {
                    kind: text("Type")?,
                    source: text("Source")?,
                    target: text("Target")?,
                    is_read_only: mount.truth_at("ReadOnly")?,
                    is_shallow: mount.truth_at("BindOptions.ReadOnlyNonRecursive")?,
                    propagation: text("BindOptions.Propagation")?,
                    device: text("VolumeOptions.DriverConfig.Options.device")?,
                    size: text("TmpfsOptions.SizeBytes")?,
                    inert: mount.others(&[
                        "BindOptions.ReadOnlyNonRecursive",
                        "BindOptions.Propagation",
                        "TmpfsOptions.SizeBytes",
                    ]),
                };
                mount.check(long.add_to(&mut engine.container, engine.context, &field.name))?;
            }
        }
        _ if INERT.split(' ').any(|known| known == key) => engine.container.leave_out(&field.name),
        _ => match pairs().find(|(known, _)| *known == key) {
            Some((_, option)) => apply(option, field, engine)?,
            None => {
                let known: Vec<&str> = pairs().map(|(known, _)| known).chain([OTHERS, INERT]).collect();
                return Err(field.unknown(key, &known.join(" ")));
            }
        },
    }
    Ok(())
}
