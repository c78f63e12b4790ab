//! A service of a Compose file.

use sandrill_config::{Problem, diagnostic};
use sandrill_judge::Reach;
use sandrill_payloads::Use;

use super::engine::Engine;
use super::field::Field;
use super::model::{Container, FIRST_OPEN_PORT, Mount, Network, Source};
use super::values::{Context, truth};
use super::volumes::{self, MountSpec};

/// The keys that hold the value of a flag, or a list of them.
pub(crate) const AS_FLAGS: &str = "cap_add:cap-add cap_drop:cap-drop cgroup:cgroupns device_cgroup_rules:device-cgroup-rule \
    hostname:hostname init:init ipc:ipc mem_limit:memory memswap_limit:memory-swap network_mode:network pid:pid \
    pids_limit:pids-limit privileged:privileged read_only:read-only runtime:runtime security_opt:security-opt \
    shm_size:shm-size tmpfs:tmpfs use_api_socket:use-api-socket user:user userns_mode:userns uts:uts \
    volumes_from:volumes-from";
const OTHERS: &str = "annotations configs deploy devices env_file environment extends gpus networks provider secrets sysctls \
    ulimits volumes";
const INERT: &str = "attach blkio_config build cgroup_parent command container_name cpu_count cpu_percent \
    cpu_period cpu_quota cpu_rt_period cpu_rt_runtime cpu_shares cpus cpuset credential_spec depends_on develop dns \
    dns_opt dns_search domainname entrypoint expose external_links extra_hosts group_add healthcheck image isolation \
    label_file labels links logging mac_address mem_reservation mem_swappiness models oom_kill_disable oom_score_adj \
    platform ports post_start pre_start pre_stop profiles pull_policy pull_refresh_after restart scale stdin_open \
    stop_grace_period stop_signal storage_opt tty volume_driver working_dir";

pub(super) struct Service<'a> {
    pub engine: Engine<'a>,
    pub file: &'a Field<'a>,
}

pub(super) fn read_service(
    file: &Field,
    name: &str,
    service: &Field,
    context: &mut Context,
) -> Result<Container, Problem> {
    let is_for_engine = context.engine.is_some();
    let mut reader = Service { engine: Engine::new("a Compose service", context), file };
    if is_for_engine {
        reader.read_variable_files(service)?;
    }
    let container = &mut reader.engine.container;
    container.launch.suits_an_engine = true;
    file.sort("services networks volumes secrets configs models name version include", "", container)?;
    container.reused = Some("a service is one container, which may serve many calls".into());
    container.assume("no other Compose file overrides this one");
    let pairs = || AS_FLAGS.split(' ').filter_map(|pair| pair.split_once(':'));
    let read: Vec<&str> = pairs().map(|(key, _)| key).chain([OTHERS]).collect();
    for (key, field) in service.sort(&read.join(" "), INERT, container)? {
        match pairs().find(|(known, _)| *known == key) {
            Some((_, option)) => reader.apply(option, &field)?,
            None => reader.read(key, &field)?,
        }
    }
    if is_for_engine {
        reader.read_launch(name, service)?;
    } else if !service.has("network_mode") {
        reader.read_networks(service.get("networks")?)?;
    }
    Ok(reader.engine.finish())
}

impl Service<'_> {
    pub fn filled(&mut self, field: &Field) -> Result<String, Problem> {
        field.check(self.engine.context.fill(field.text()?))
    }

    /// Empty if it is not there.
    pub fn filled_at(&mut self, field: &Field, path: &str) -> Result<String, Problem> {
        field.find(path)?.map_or(Ok(String::new()), |field| self.filled(&field))
    }

    fn truth_at(&mut self, field: &Field, path: &str) -> Result<bool, Problem> {
        let text = self.filled_at(field, path)?;
        let found = truth(&text).or(text.is_empty().then_some(false));
        found.ok_or_else(|| field.problem(diagnostic!("`{path}` is `{text}`", "write true or false")))
    }

    pub fn apply(&mut self, option: &str, field: &Field) -> Result<(), Problem> {
        for value in if field.is_list() { field.items()? } else { vec![field.clone()] } {
            let text = self.filled(&value)?;
            value.check(self.engine.apply(option, &text, &field.name))?;
        }
        Ok(())
    }

    fn read(&mut self, key: &str, field: &Field) -> Result<(), Problem> {
        let name = &field.name;
        match key {
            "extends" => {
                return Err(field
                    .problem(diagnostic!("`extends` is not followed", "give the output of `docker compose config`")));
            }
            "provider" => self.engine.container.doubt(Reach::Everything, name, "has another program start it"),
            "env_file" if self.engine.context.engine.is_some() => {}
            "env_file" => field.check(self.engine.apply("env-file", "", name))?,
            "gpus" => field.check(self.engine.apply("gpus", "", name))?,
            "environment" | "annotations" | "sysctls" => {
                let option = if key == "environment" { "env" } else { key.trim_end_matches('s') };
                let joined = |(key, value): (&str, Field)| match value.is_null() {
                    true => Ok(key.to_owned()),
                    false => Ok(format!("{key}={}", value.text()?)),
                };
                let entries: Result<Vec<_>, _> =
                    if field.is_map() { field.all_entries()?.into_iter().map(joined).collect() } else { field.texts() };
                for entry in entries? {
                    // Of a sysctl that is not carried out, the value need not be known.
                    let is_needed = key == "sysctls" && entry.starts_with(FIRST_OPEN_PORT);
                    let entry = if is_needed { field.check(self.engine.context.fill(&entry))? } else { entry };
                    field.check(self.engine.apply(option, &entry, name))?;
                }
            }
            "devices" => {
                for device in field.items()? {
                    let text = match device.is_map() {
                        true => {
                            format!("{}:{}", self.filled(&device.need("source")?)?, self.filled_at(&device, "target")?)
                        }
                        false => self.filled(&device)?,
                    };
                    device.check(self.engine.apply("device", &text, name))?;
                }
            }
            "ulimits" => {
                for (which, limit) in field.entries()? {
                    let amounts = match limit.is_map() {
                        true => {
                            format!("{}:{}", self.filled(&limit.need("soft")?)?, self.filled(&limit.need("hard")?)?)
                        }
                        false => self.filled(&limit)?,
                    };
                    limit.check(self.engine.apply("ulimit", &format!("{which}={amounts}"), name))?;
                }
            }
            "secrets" => field.items()?.iter().try_for_each(|secret| self.read_file(key, secret, "/run/secrets"))?,
            "configs" => field.items()?.iter().try_for_each(|config| self.read_file(key, config, ""))?,
            "volumes" => field.items()?.iter().try_for_each(|volume| self.read_volume(volume))?,
            "deploy" => self.read_deploy(field)?,
            _ => {}
        }
        Ok(())
    }

    fn read_volume(&mut self, volume: &Field) -> Result<(), Problem> {
        if volume.is_map() {
            let read = "type source target read_only bind tmpfs volume image";
            volume.sort(read, "consistency", &mut self.engine.container)?;
            let long = MountSpec {
                kind: self.filled(&volume.need("type")?)?,
                source: self.filled_at(volume, "source")?,
                target: self.filled(&volume.need("target")?)?,
                is_read_only: self.truth_at(volume, "read_only")?,
                is_shallow: self.filled_at(volume, "bind.recursive")? == "writable",
                propagation: self.filled_at(volume, "bind.propagation")?,
                size: self.filled_at(volume, "tmpfs.size")?,
                inert: volume.others(&["bind.propagation", "bind.recursive", "tmpfs.size"]),
                ..MountSpec::default()
            };
            volume.check(long.add_to(&mut self.engine.container, self.engine.context, &volume.name))?;
        } else {
            let text = self.filled(volume)?;
            self.engine.container.mounts.push(volume.check(volumes::short(&text, self.engine.context))?);
        }
        // A named volume can be a bind by another name.
        let last = self.engine.container.mounts.last().map(|mount| mount.source.clone());
        if let Some(Source::Volume(name)) = last
            && let Some(declared) = self.declared("volumes", &name)?
            && let device = self.filled_at(&declared, "driver_opts.device")?
            && volumes::is_a_path(&device)
        {
            let source = Source::Host(self.engine.context.host_path(&device));
            self.engine.container.mounts.last_mut().into_iter().for_each(|mount| mount.source = source.clone());
        } else if self.file.has("include") {
            self.engine.container.doubt(Reach::Uses(Use::Files), "include", "may make a volume a bind");
        }
        Ok(())
    }

    /// A secret or a config, which Compose binds if it is a file. Without a target of its own it is in `folder`.
    fn read_file(&mut self, section: &str, entry: &Field, folder: &str) -> Result<(), Problem> {
        let name = self.filled(&if entry.is_map() { entry.need("source")? } else { entry.clone() })?;
        let target = if entry.is_map() { self.filled_at(entry, "target")? } else { String::new() };
        let target = match target.starts_with('/') {
            true => target,
            false => format!("{folder}/{}", if target.is_empty() { &name } else { &target }),
        };
        let file = self.declared(section, &name)?.map_or(Ok(String::new()), |it| self.filled_at(&it, "file"))?;
        let container = &mut self.engine.container;
        match file.is_empty() {
            true => container.leave_out(section),
            false => {
                container.mounts.push(Mount::new(Source::Host(self.engine.context.host_path(&file)), &target, &["ro"]))
            }
        }
        container.mounts.extend((section == "secrets").then(|| Mount::new(Source::Secret(name), &target, &[])));
        Ok(())
    }

    /// An entry at the top of the file.
    pub fn declared<'f>(&self, section: &str, name: &str) -> Result<Option<Field<'f>>, Problem>
    where
        Self: 'f,
    {
        self.file.get(section)?.map_or(Ok(None), |section| section.get(name))
    }

    fn read_deploy(&mut self, deploy: &Field) -> Result<(), Problem> {
        let inert = "mode replicas labels placement restart_policy update_config rollback_config endpoint_mode";
        deploy.sort("resources", inert, &mut self.engine.container)?;
        let Some(resources) = deploy.get("resources")? else { return Ok(()) };
        for (key, field) in resources.sort("limits reservations", "", &mut self.engine.container)? {
            let (read, inert) =
                if key == "limits" { ("memory pids", "cpus") } else { ("devices", "cpus memory generic_resources") };
            for (key, field) in field.sort(read, inert, &mut self.engine.container)? {
                match key {
                    "memory" => self.apply("memory", &field)?,
                    "pids" => self.apply("pids-limit", &field)?,
                    _ => field.check(self.engine.apply("gpus", "", &field.name))?,
                }
            }
        }
        Ok(())
    }

    /// A network that Compose makes, and that the file leaves as it is, is a bridge like Docker's own.
    fn read_networks(&mut self, networks: Option<Field>) -> Result<(), Problem> {
        let mut names = networks.map_or(Ok(Vec::new()), |networks| networks.names())?;
        names.extend(names.is_empty().then(|| "default".into()));
        let mut is_plain = false;
        for name in &names {
            let declared = self.declared("networks", name)?.map_or(Ok(Vec::new()), |network| network.entries())?;
            is_plain |= declared.iter().all(keeps_the_way_out) && !self.file.has("include");
        }
        if !is_plain {
            let why = format!("what the network `{}` reaches is set elsewhere", names.join("`, `"));
            self.engine.container.network = Network::Unknown(why);
        } else if names.len() > 1 {
            self.engine.container.doubt(Reach::Uses(Use::Network), "networks", "gives it a second network");
        }
        Ok(())
    }
}

/// Whether a network with this key reaches what Docker's own bridge does. `false` is not always the default.
fn keeps_the_way_out((key, value): &(&str, Field)) -> bool {
    match key.trim_start_matches("com.docker.network.") {
        "name" | "labels" | "ipam" | "attachable" => true,
        "driver.mtu" | "bridge.name" | "bridge.enable_icc" | "bridge.host_binding_ipv4" => true,
        "driver" => value.is_zero() || value.text() == Ok("bridge"),
        "driver_opts" => value.entries().is_ok_and(|options| options.iter().all(keeps_the_way_out)),
        "enable_ipv4" | "bridge.enable_ip_masquerade" => value.truth() == Ok(true),
        "internal" | "external" | "enable_ipv6" => value.is_zero(),
        _ => key.starts_with("x-"),
    }
}
