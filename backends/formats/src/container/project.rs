//! The rest of a Compose project, which only a real engine starts: its networks, its other services, and how each
//! service is launched.

use sandrill_config::{Problem, diagnostic};

use super::compose::{self, Service};
use super::field::Field;
use super::model::{Container, ImageName, Network, Project};
use super::values::Context;
use super::{Error, env_file};
use crate::secrets::{WITHHELD, is_secret};

/// The keys that only `read_launch` carries out.
const LAUNCH_KEYS: &str = "build command container_name depends_on dns entrypoint extra_hosts group_add image profiles \
    working_dir";
const MAX_SERVICES: usize = 16;

/// The service that is drilled. For an engine, it comes with the rest of its project.
pub(super) fn read(file: &Field, wanted: Option<&str>, context: &mut Context) -> Result<Container, Problem> {
    let services = file.need("services")?;
    let named = services.entries()?.into_iter().map(|(name, service)| (name.to_owned(), service.unnamed()));
    // A provider's service is no container of the engine's, so it is drilled only when it is named.
    let named = named.filter(|(_, service)| wanted.is_some() || !service.has("provider"));
    let (name, service) = services.check(super::choose(named.collect(), wanted))?;
    if context.engine.is_none() {
        return compose::read_service(file, &name, &service, context);
    }
    read_values(file, context)?;
    let mut container = compose::read_service(file, &name, &service, context)?;
    container.launch.project = read_project(file, &name, context)?;
    Ok(container)
}

/// Takes the values of the `.env` beside the file, below those that the user has set. No secret's value is kept.
fn read_values(file: &Field, context: &mut Context) -> Result<(), Problem> {
    let path = context.folder.join(".env");
    let entries = if path.is_file() { file.check(env_file::read(&path, true))? } else { Vec::new() };
    for (name, value) in entries.iter().filter_map(|entry| entry.split_once('=')).rev() {
        context.values.entry(name.into()).or_insert_with(|| value.into());
    }
    let secrets = context.values.iter_mut().filter(|(name, value)| !value.is_empty() && is_secret(name, Some(value)));
    secrets.for_each(|(_, value)| *value = WITHHELD.into());
    Ok(())
}

/// All that `docker compose up` would start beside the service `drilled`.
fn read_project(file: &Field, drilled: &str, context: &mut Context) -> Result<Project, Problem> {
    let services = file.need("services")?;
    let folder = crate::project::holding(&crate::paths::real_path(&context.folder));
    let mut project = Project { folder, ..Project::default() };
    let is_always_up = |(_, service): &(&str, Field)| !service.has("profiles") && !service.has("provider");
    let (mut order, mut seen) = (Vec::new(), Vec::new());
    for name in services.entries()?.into_iter().filter(is_always_up).map(|(name, _)| name).chain([drilled]) {
        add_in_order(&services, name, &mut seen, &mut order)?;
    }
    for name in order.iter().filter(|name| *name != drilled) {
        let service = services.get(name)?.expect("only names of services are put in order");
        project.sidecars.push(compose::read_service(file, name, &service.unnamed(), context)?);
    }
    let declared = file.get("networks")?.map_or(Ok(Vec::new()), |networks| networks.all_entries())?;
    project.networks.insert("default".into(), Vec::new());
    for (name, network) in declared {
        project.networks.insert(name.into(), network_flags(&network, context)?);
    }
    Ok(project)
}

fn add_in_order(services: &Field, name: &str, seen: &mut Vec<String>, order: &mut Vec<String>) -> Result<(), Problem> {
    if seen.iter().any(|own| own == name) {
        return Ok(());
    }
    seen.push(name.into());
    if seen.len() > MAX_SERVICES {
        let hint = "each arena starts them all, so keep only those that the drilled one uses";
        return Err(services.problem(diagnostic!("the project has more than {MAX_SERVICES} services", "{hint}")));
    }
    let missing = || services.problem(diagnostic!("there is no service `{name}`", "another one depends on it"));
    let service = services.get(name)?.ok_or_else(missing)?;
    let mut needed = service.get("depends_on")?.map_or(Ok(Vec::new()), |field| field.names())?;
    for key in ["network_mode", "pid", "ipc"] {
        needed.extend(service.text_at(key)?.strip_prefix("service:").map(String::from));
    }
    needed.iter().try_for_each(|other| add_in_order(services, other, seen, order))?;
    order.push(name.into());
    Ok(())
}

fn network_flags(network: &Field, context: &mut Context) -> Result<Vec<String>, Problem> {
    let mut filled = |field: &Field| field.check(context.fill(field.text()?));
    let mut flags = Vec::new();
    for (key, flag) in [("internal", "internal"), ("enable_ipv6", "ipv6")] {
        if let Some(field) = network.get(key)? {
            let value = filled(&field)?;
            let truth = super::values::truth(&value).ok_or(Error::NotABoolean { field: key.into(), value });
            flags.extend(field.check(truth)?.then(|| format!("--{flag}")));
        }
    }
    for (key, field) in network.get("driver_opts")?.map_or(Ok(Vec::new()), |options| options.entries())? {
        flags.push(format!("--opt={key}={}", filled(&field)?));
    }
    for pool in network.items_at("ipam.config")? {
        for key in ["subnet", "gateway", "ip_range"] {
            let value = pool.get(key)?.map(|field| filled(&field)).transpose()?;
            flags.extend(value.map(|value| format!("--{}={value}", key.replace('_', "-"))));
        }
    }
    Ok(flags)
}

impl Service<'_> {
    pub(super) fn read_launch(&mut self, name: &str, service: &Field) -> Result<(), Problem> {
        let image = match self.filled_at(service, "image")? {
            image if image.is_empty() => format!("{}-{name}", self.project_name()?),
            image => image,
        };
        let (entrypoint, command) = (self.words(service, "entrypoint")?, self.words(service, "command")?);
        for (key, option) in [("group_add", "group-add"), ("dns", "dns"), ("working_dir", "workdir")] {
            service.get(key)?.map(|field| self.apply(option, &field)).transpose()?;
        }
        if let Some(hosts) = service.get("extra_hosts")? {
            let pairs =
                || hosts.entries()?.into_iter().map(|(host, to)| Ok(format!("{host}:{}", to.text()?))).collect();
            for host in if hosts.is_map() { pairs() } else { hosts.texts() }? {
                let host = hosts.check(self.engine.context.fill(&host))?;
                self.engine.container.launch.options.push(("add-host".into(), host.replacen('=', ":", 1)));
            }
        }
        if !service.has("network_mode") {
            self.join_networks(name, service)?;
        }
        let container = &mut self.engine.container;
        container.untested.retain(|field| !LAUNCH_KEYS.split_whitespace().any(|key| key == field));
        let launch = &mut container.launch;
        launch.image = Some(if service.has("build") { ImageName::Built(image) } else { ImageName::Named(image) });
        (launch.entrypoint, launch.command) = (entrypoint, command.unwrap_or_default());
        launch.service = Some(name.into());
        Ok(())
    }

    /// It must come before `environment`, whose values win.
    pub(super) fn read_variable_files(&mut self, service: &Field) -> Result<(), Problem> {
        let Some(field) = service.get("env_file")? else { return Ok(()) };
        for entry in if field.is_list() { field.items()? } else { vec![field] } {
            let name = self.filled(&if entry.is_map() { entry.need("path")? } else { entry.clone() })?;
            let path = self.engine.context.folder.join(name);
            if path.exists() || !entry.has("required") || entry.truth_at("required")? {
                for variable in entry.check(env_file::read(&path, true))? {
                    entry.check(self.engine.apply("env", &variable, "env_file"))?;
                }
            }
        }
        Ok(())
    }

    /// The start of the names that Compose gives to the images which it builds.
    fn project_name(&mut self) -> Result<String, Problem> {
        let folder = crate::paths::real_path(&self.engine.context.folder);
        let name = Some(self.filled_at(self.file, "name")?).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase());
        Ok(name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c), ""))
    }

    fn words(&mut self, service: &Field, key: &str) -> Result<Option<Vec<String>>, Problem> {
        let Some(field) = service.get(key)? else { return Ok(None) };
        match field.is_list() {
            true => field.items()?.iter().map(|word| self.filled(word)).collect::<Result<_, _>>().map(Some),
            false => field.check(shlex::split(&self.filled(&field)?).ok_or(Error::OpenQuote)).map(Some),
        }
    }

    fn join_networks(&mut self, name: &str, service: &Field) -> Result<(), Problem> {
        let given = service.get("networks")?;
        let mut networks = given.as_ref().map_or(Ok(Vec::new()), Field::names)?;
        networks.extend(networks.is_empty().then(|| "default".into()));
        for network in networks {
            let declared = self.declared("networks", &network)?;
            let is_foreign = |it: &Field| it.get("external").is_ok_and(|it| it.is_some_and(|it| !it.is_zero()));
            let is_bridge = |it: &Field| it.text_at("driver").is_ok_and(|driver| ["", "bridge"].contains(&driver));
            if declared.is_some_and(|it| is_foreign(&it) || !is_bridge(&it)) || self.file.has("include") {
                let why = format!("what the network `{network}` reaches is set elsewhere");
                self.engine.container.network = Network::Unknown(why);
                continue;
            }
            let (mut aliases, mut flags) = (vec![name.into(), self.filled_at(service, "container_name")?], Vec::new());
            if let Some(own) = given.iter().find(|it| it.is_map()).map_or(Ok(None), |map| map.get(&network))? {
                aliases
                    .extend(own.items_at("aliases")?.iter().map(|it| self.filled(it)).collect::<Result<Vec<_>, _>>()?);
                let address = self.filled_at(&own, "ipv4_address")?;
                flags.extend((!address.is_empty()).then(|| format!("--ip={address}")));
            }
            flags.extend(aliases.iter().filter(|alias| !alias.is_empty()).map(|alias| format!("--alias={alias}")));
            self.engine.container.launch.networks.push((network, flags));
        }
        Ok(())
    }
}
