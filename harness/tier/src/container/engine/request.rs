//! Finds out whether a tier asks for a real engine, and reads its container.

use std::path::Path;

use sandrill_backends::container::Runtime;
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_formats::container::{Brand, Context, Seccomp, read_daemon_settings, read_words};
use serde_json::{Map, Value};

use crate::container::LoadedContainer;
use crate::{Fault, Kind, Site, TierSpec, User};

pub(crate) struct Request {
    pub brand: Brand,
    pub daemon_settings: Map<String, Value>,
    /// The words after the image, if `{cmd}` among them says where the call goes.
    pub call_words: Vec<String>,
}

/// A command line that is `docker run` or `podman run`.
struct Typed {
    brand: Brand,
    has_sudo: bool,
    /// Those after `run`.
    words: Vec<String>,
}

/// Whether the tier's command is `docker run` or `podman run`.
pub(crate) fn is_an_engines_command(spec: &TierSpec) -> bool {
    typed(spec).is_some()
}

/// Whether podman starts the tier's container.
pub(crate) fn is_podmans(spec: &TierSpec) -> bool {
    typed(spec).map(|typed| typed.brand).or(spec.engine) == Some(Brand::Podman)
        || spec.base.as_deref() == Some("podman")
}

fn typed(spec: &TierSpec) -> Option<Typed> {
    let words: Vec<String> = spec.command.as_ref()?.0.iter().map(|word| word.to_string_lossy().into()).collect();
    let mut words = words.into_iter().peekable();
    let has_sudo = words.next_if_eq("sudo").is_some();
    let brand = match words.next()?.rsplit('/').next()? {
        "docker" => Brand::Docker,
        "podman" => Brand::Podman,
        _ => return None,
    };
    words.next_if_eq("container");
    let words: Vec<String> = words.next_if_eq("run").map(|_| words.collect())?;
    // With a root folder podman needs no image, and is drilled as any other command.
    let is_plain = words.iter().any(|word| ["--rootfs", "--remote"].iter().any(|flag| word.starts_with(flag)));
    (!is_plain && spec.browser.is_none()).then_some(Typed { brand, has_sudo, words })
}

/// `None` for a tier that has no engine. Otherwise `spec` loses the keys that have been read.
pub(crate) fn load(
    name: &str,
    spec: &mut TierSpec,
    folder: &Path,
    site: Site,
) -> Result<Option<LoadedContainer>, Fault> {
    let typed = typed(spec).filter(|_| site == Site::Arena);
    let Some(brand) = typed.as_ref().map(|typed| typed.brand).or(spec.engine) else { return Ok(None) };
    let has_file = spec.container.is_some() || spec.docker_run.is_some();
    let foreign = [
        ("base", spec.base.is_some()),
        ("command", spec.command.is_some() && typed.is_none()),
        ("container", has_file && typed.is_some()),
        ("engine", spec.engine.is_some_and(|own| own != brand)),
        ("policy", !spec.policy.is_empty()),
        ("nsjail", spec.nsjail.is_some()),
        ("rootfs", spec.rootfs.is_some()),
        ("flags", spec.flags.is_some()),
        ("settings", spec.settings.is_some() && brand == Brand::Podman),
    ];
    if let Some((key, _)) = foreign.into_iter().find(|(_, is_given)| *is_given) {
        let hint = "an engine takes `docker run` as its `command`, or a `container` file";
        return Err(Fault::At(key, diagnostic!("tier `{name}` has an engine, and takes no such `{key}`", "{hint}")));
    }
    let refuse = |what: &str, hint: &str| Err(Fault::At("engine", Diagnostic::new(what, hint)));
    let (mut container, mut source) = match &typed {
        Some(Typed { words, .. }) => {
            let mut context =
                Context { folder: spec.settings_folder(folder, None), engine: Some(brand), ..Context::default() };
            let container = read_words(words, &mut context).map_err(|it| Fault::At("command", Diagnostic::of(it)))?;
            (container, crate::command::shown(Kind::Container, spec.command.iter().flat_map(|words| &words.0)))
        }
        None if has_file => super::super::load(spec, folder, None, Some(brand))?,
        None => {
            return refuse(
                "the engine is given no container",
                "give a Compose file or a devcontainer.json to --container",
            );
        }
    };
    if !container.launch.suits_an_engine {
        let hint = "leave out --engine to drill its translation, with --image for its image";
        return refuse("an engine starts only `docker run`, a Compose file or a devcontainer.json", hint);
    } else if brand == Brand::Podman && container.launch.service.is_some() {
        return refuse("only Docker starts a Compose project", "write --engine docker");
    }
    if let Some(file) = &spec.seccomp {
        container.seccomp = Seccomp::File(folder.join(file));
        source += &format!(", seccomp {}", file.display());
    }
    let settings = spec.settings.take().map(|file| read_daemon_settings(&folder.join(file), &mut container));
    let mut call_words = std::mem::take(&mut container.launch.command);
    if !call_words.iter().any(|word| word.contains("{cmd}")) {
        call_words.clear();
    }
    let is_a_users_podman = brand == Brand::Podman && !typed.is_some_and(|typed| typed.has_sudo);
    let is_rootless = spec.user.map_or(is_a_users_podman, |user| user == User::Dev);
    spec.command = None;
    let engine = Some(Request { brand, daemon_settings: settings.transpose()?.unwrap_or_default(), call_words });
    Ok(Some(LoadedContainer { runtime: Runtime::Runc, container, source, is_rootless, engine }))
}
