//! A tier that starts a container under crun, runc, gVisor or podman.
//!
//! `sandrill_formats::container` reads its settings. `review` reports those whose danger the arena hides. `mounts` and
//! `image` find the container's files a place in the arena, and `config` writes what the runtime gets. Each change on
//! the way is noted. `engine` hands the container to the real Docker or podman instead.

mod config;
mod engine;
mod image;
mod mounts;
mod review;

use std::ffi::OsString;
use std::path::Path;

pub(crate) use engine::{is_an_engines_command, is_podmans};
pub(crate) use mounts::path_in_arena;
use sandrill_api::{Gap, Profile, Unavailable};
use sandrill_backends::command::Command;
use sandrill_backends::container;
use sandrill_backends::container::Runtime;
use sandrill_config::{Diagnostic, diagnostic, printable, read_text};
use sandrill_formats::container::{Brand, Container, Context, Network, Seccomp, read_file, read_flags};

use super::command::bring_in;
use super::{Fault, Site, Tier, TierSpec, User};

/// Each runtime with its maker's default configuration. podman writes its own.
const RUNTIMES: [(&str, Runtime, &str); 4] = [
    ("crun", Runtime::Crun, include_str!("../../presets/crun.json")),
    ("runc", Runtime::Runc, include_str!("../../presets/runc.json")),
    ("gvisor", Runtime::Gvisor, include_str!("../../presets/gvisor.json")),
    ("podman", Runtime::Podman, ""),
];
const BUNDLE: &str = "/.sandrill/bundle";

/// A container that has been read, and what will run it.
pub(super) struct LoadedContainer {
    runtime: Runtime,
    container: Container,
    /// What it was read from, for the record.
    source: String,
    /// Whether an ordinary user starts it in production.
    is_rootless: bool,
    engine: Option<engine::Request>,
}

impl LoadedContainer {
    /// `None` for a tier that is no container. Otherwise `spec` gets its runtime as its `base`.
    pub fn of(name: &str, spec: &mut TierSpec, folder: &Path, site: Site) -> Result<Option<Self>, Fault> {
        if let Some(loaded) = engine::load(name, spec, folder, site)? {
            return Ok(Some(loaded));
        }
        let find = |name: &str| RUNTIMES.into_iter().find(|(own, ..)| own.eq_ignore_ascii_case(name));
        let named = spec.base.as_deref().and_then(find);
        let given = [("container", spec.container.is_some()), ("docker_run", spec.docker_run.is_some())];
        let given: Vec<&str> = given.into_iter().filter_map(|(key, is_given)| is_given.then_some(key)).collect();
        let is_other = spec.command.is_some() || spec.base.is_some() && named.is_none_or(|it| it.1 == Runtime::Podman);
        let refuse = |key, hint: &str| Err(Fault::At(key, diagnostic!("tier `{name}` takes no `{key}`", "{hint}")));
        match given[..] {
            [_, key] => return refuse(key, "it has a `container`; give each a tier of its own"),
            [key] if is_other => return refuse(key, "only `crun`, `runc` and `gvisor` do"),
            _ if spec.service.is_some() && spec.container.is_none() => {
                return refuse("service", "that names one container of a `container` file");
            }
            [] if named.is_none() => return Ok(None),
            _ => {}
        }
        let is_podman = named.is_some_and(|it| it.1 == Runtime::Podman);
        let foreign = [
            ("policy", !spec.policy.is_empty()),
            ("limits", !spec.limits.to_limits().0.is_empty()),
            ("nsjail", spec.nsjail.is_some()),
            ("environment", spec.environment.is_some()),
            ("rootfs", spec.rootfs.is_some()),
            ("set", given.is_empty() && !spec.set.is_empty()),
            ("seccomp", is_podman && spec.seccomp.is_some()),
            ("private", is_podman && !spec.private.is_empty()),
            ("flags", is_podman && spec.flags.is_some()),
        ];
        if let Some((key, _)) = foreign.into_iter().find(|(_, is_given)| *is_given) {
            return refuse(key, "say it in the container's own settings, under `crun`, `runc` or `gvisor`");
        }
        let (mut container, mut source) = load(spec, folder, named, None)?;
        let (base, runtime, _) = match (named, container.runtime.clone().map(|it| (runtime_named(&it), it))) {
            (Some(named), Some((own, asked))) if own != Some(named.0) => {
                container.leave_out(&format!("its runtime, {asked}"));
                named
            }
            (Some(named), _) => named,
            (None, None) => RUNTIMES[1],
            (None, Some((own, asked))) => own.and_then(find).ok_or_else(|| {
                let hint = "name `crun`, `runc` or `gvisor` as its tier or `base`, to drill the rest under that";
                Fault::At(
                    given[0],
                    diagnostic!("the container asks for the runtime `{asked}`, which is not drilled", "{hint}"),
                )
            })?,
        };
        if let Some(file) = &spec.seccomp {
            container.seccomp = Seccomp::File(folder.join(file));
            source += &format!(", seccomp {}", file.display());
        }
        if !given.is_empty() || spec.seccomp.is_some() || spec.flags.is_some() {
            spec.chosen_by.get_or_insert_with(|| "the user".into());
        }
        spec.base = Some(base.into());
        let is_rootless = spec.user.or(crate::preset(base).and_then(|preset| preset.user)) == Some(User::Dev);
        Ok(Some(Self { runtime, container, source, is_rootless, engine: None }))
    }
}

/// The preset for a runtime, by the name that an engine or a cluster gives it.
fn runtime_named(name: &str) -> Option<&'static str> {
    match name.strip_prefix("io.containerd.").map_or(name, |shim| shim.split('.').next().unwrap_or(shim)) {
        "runc" => Some("runc"),
        "crun" => Some("crun"),
        "runsc" | "gvisor" => Some("gvisor"),
        _ => None,
    }
}

/// The container, and what it was read from.
fn load(
    spec: &TierSpec,
    folder: &Path,
    named: Option<(&str, Runtime, &str)>,
    engine: Option<Brand>,
) -> Result<(Container, String), Fault> {
    let has_cgroup_v2 = Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
    let mut context =
        Context { folder: folder.into(), values: spec.set.clone(), has_cgroup_v2, engine, ..Default::default() };
    let (mut container, source) = match (&spec.container, &spec.docker_run, named) {
        (Some(file), ..) => {
            let path = folder.join(file);
            context.folder = spec.settings_folder(folder, Some(file));
            let (name, wanted) = (path.display().to_string(), spec.service.as_deref());
            let source = format!("container file {name}{}", wanted.map(|it| format!(", {it}")).unwrap_or_default());
            (read_file(&name, &read_text(&path)?, wanted, &mut context)?, source)
        }
        (_, Some(line), _) if line.trim().is_empty() => {
            return Err(Fault::At(
                "docker_run",
                diagnostic!("there are no flags", "for Docker's defaults, write --rm"),
            ));
        }
        (_, Some(line), _) => {
            context.folder = spec.settings_folder(folder, None);
            let container =
                read_flags(line, &mut context).map_err(|error| Fault::At("docker_run", Diagnostic::of(error)))?;
            (container, "flags of `docker run`".into())
        }
        (.., Some((name, _, text))) if !text.is_empty() => {
            let container = read_file(name, text, None, &mut context)?;
            (
                Container { untested: Vec::new(), assumptions: Vec::new(), ..container },
                format!("the default {name}.json"),
            )
        }
        _ => (Container { network: Network::Bridge, ..Container::default() }, "podman's defaults".into()),
    };
    // Only the names: values can be secrets, and a record gets shared.
    let listed = |names: Vec<&String>| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let (used, unused): (Vec<_>, Vec<_>) = spec.set.keys().partition(|name| context.used.contains(*name));
    if !used.is_empty() {
        container.assume(format!("production has the tier's values for {}", listed(used)));
    }
    if !unused.is_empty() {
        container.leave_out(&format!("the values of {}, which nothing that is tested uses", listed(unused)));
    }
    if !context.defaulted.is_empty() {
        container.assume(format!("production does not set {}", listed(context.defaulted.iter().collect())));
    }
    Ok((container, source))
}

/// The state while a container is fitted to the arena.
struct Setup<'a> {
    tier: &'a mut Tier,
    spec: &'a TierSpec,
    runtime: Runtime,
    container: Container,
    declared: Profile,
    is_rootless: bool,
    /// The variables whose values decoys have replaced.
    secrets: Vec<String>,
}

impl Setup<'_> {
    fn note(&mut self, note: String) {
        self.tier.note(printable(&note));
    }

    fn changed(&mut self, what: impl std::fmt::Display) {
        self.note(format!("Changed: {what}."));
    }

    fn assumed(&mut self, what: impl std::fmt::Display) {
        self.note(format!("Assumed: {what}."));
    }

    /// Records that production is more open than the drill, so that no payload within `reach` counts as blocked.
    fn doubt(&mut self, reach: super::caveats::Reach, what: String, remedy: &str) {
        self.tier.caveats.doubt(reach, &what);
        let gap = Gap { what, remedy: remedy.into(), limit: None };
        if !self.declared.gaps.contains(&gap) {
            self.declared.gaps.push(gap);
        }
    }

    /// In a VM arena. A translation gives calls the id 0 and no device, so it has real root only if production's is so too.
    fn choose_root(&mut self) {
        let is_plain = [Runtime::Crun, Runtime::Runc].contains(&self.runtime) && self.container.devices.is_empty();
        if self.tier.world.user == User::Root && !(is_plain && self.container.is_real_root()) {
            self.tier.forgo_real_root("a translation lacks this container's ids or devices; its own engine has them");
        }
    }

    /// Whether calls run on a kernel of their own.
    fn is_guest(&self) -> bool {
        self.runtime == Runtime::Gvisor
    }
}

/// Gives the tier its backend. Returns all that configures it, as text for its digest.
pub(super) fn set_up(
    tier: &mut Tier,
    loaded: LoadedContainer,
    spec: &TierSpec,
    folder: &Path,
    site: Site,
) -> Result<String, Fault> {
    if site != Site::Arena {
        return Err(Fault::At("base", diagnostic!("`run` starts no container", "start it yourself, or use `jail`")));
    }
    let LoadedContainer { runtime, container, source, is_rootless, engine } = loaded;
    let (declared, secrets) = (Profile::default(), Vec::new());
    if let Some(request) = engine {
        tier.record.configuration = source;
        return Setup { tier, spec, runtime, container, declared, is_rootless, secrets }.use_engine(request, folder);
    }
    let mut words: Vec<OsString> = spec.command.clone().map(|words| words.0).unwrap_or_default();
    (tier.record.configuration, tier.record.program) = (source, words[0].to_string_lossy().into());
    if spec.container.is_some() || spec.docker_run.is_some() || spec.seccomp.is_some() {
        // A preset's notes are about its maker's configuration.
        let name = RUNTIMES.iter().find(|(_, own, _)| *own == runtime).map_or("", |(name, ..)| name);
        let makers = super::preset(name).unwrap_or_default().notes;
        tier.record.notes.retain(|note| !makers.contains(note));
    }
    let mut setup = Setup { tier, spec, runtime, container, declared, is_rootless, secrets };
    let image = setup.choose_image(folder)?;
    setup.choose_root();
    setup.introduce();
    setup.review()?;
    let (routes, inherited) = (setup.connect(), setup.replace_secrets());
    let root = setup.make_root(image.as_ref())?;
    let config = if runtime == Runtime::Podman { setup.fit_podman() } else { setup.write_config(&root)? };
    words.extend(setup.runtime_flags(!routes.is_empty()));
    setup.name_what_is_untested();
    let Setup { declared, container, .. } = setup;
    let settings: Vec<&str> = tier.payloads.iter().map(|payload| &*payload.id).collect();
    let identity = format!("{words:?} {config} {routes:?} {inherited:?} {settings:?} {:?}", spec.private);
    let identity = identity + image.as_ref().map_or("", |image| &image.digest);
    let has_device_rules = tier.world.has_real_root() && tier.world.user == User::Root;
    let uses_cgroup = container.memory.is_some() || container.pids.is_some() || has_device_rules;
    tier.world.has_cgroup |= uses_cgroup;
    let version_arguments = spec.version_arguments.iter().map(Into::into).collect();
    let found = bring_in(&mut words[..1], folder, &mut tier.world, &mut tier.record);
    let command = Command { words, version_arguments, uses_cgroup, declared };
    let backend = container::Container { runtime, command, config, inherited, bundle: BUNDLE.into(), root, routes };
    tier.backend = found.map(|()| Box::new(backend) as _).map_err(Unavailable::lacking);
    Ok(identity)
}
