//! Finds the part of a tier that its user wrote, and that remedies change: a file, or a command line.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sandrill_config::{printable, read_text};
use sandrill_formats::edit::words;
use sandrill_formats::remedy::{Format, Settings, Sources};
use sandrill_payloads::decoys::Decoy;
use sandrill_payloads::placeholders;
use sandrill_policy::Policy;
use sandrill_policy::rego::is_rego;

use super::binds::is_planted;
use super::container::{is_an_engines_command, is_podmans, path_in_arena};
use super::{Agent, CodingAgent, Kind, Tier, TierSpec};

#[derive(Clone)]
pub struct OwnSettings {
    pub settings: Settings,
    /// The key of the tier that holds them, or that names their file.
    pub key: &'static str,
    /// The file that holds them. A command line has one only if it stands in `sandrill.yaml`.
    pub file: Option<PathBuf>,
    /// Where a command line stands in that file.
    pub line: Option<usize>,
    /// The whole tier, and the folder at which its paths start.
    pub spec: TierSpec,
    pub folder: PathBuf,
}

/// The key, the file if the key names one, and the formats that it may be in.
fn locate<'a>(
    kind: Kind,
    spec: &'a TierSpec,
    folder: &Path,
) -> Option<(&'static str, Option<&'a PathBuf>, &'static [Format])> {
    let is_editable = |layer: &&PathBuf| Policy::builtin(&layer.to_string_lossy()).is_none() && !is_rego(layer);
    Some(match kind {
        Kind::Container if spec.container.is_some() => {
            ("container", spec.container.as_ref(), &[Format::Compose, Format::Pod])
        }
        Kind::Container if spec.docker_run.is_some() => ("docker_run", None, &[Format::DockerFlags]),
        Kind::Container if is_an_engines_command(spec) => ("command", None, &[Format::DockerFlags]),
        _ if spec.nsjail.is_some() => ("nsjail", spec.nsjail.as_ref(), &[Format::Nsjail]),
        Kind::Command if let Some(file) = &spec.settings => match Agent::reading(&folder.join(file)).ok()? {
            Agent::Codex => ("settings", Some(file), &[Format::Codex]),
            _ if super::agent::holds_claudes(&folder.join(file)) => ("settings", Some(file), &[Format::Claude]),
            _ => ("settings", Some(file), &[Format::Srt]),
        },
        Kind::Agent => match spec.agent? {
            CodingAgent::Claude => ("settings", Some(spec.settings.as_ref()?), &[Format::Claude]),
            CodingAgent::Codex => ("settings", Some(spec.settings.as_ref()?), &[Format::Codex]),
            CodingAgent::Gemini => return None,
        },
        Kind::Command => ("command", None, &[Format::Bubblewrap]),
        Kind::Jail | Kind::Guest(_) | Kind::Wasm | Kind::Browser(_) => {
            ("policy", Some(spec.policy.last().filter(is_editable)?), &[Format::Policy])
        }
        Kind::Seccomp | Kind::None | Kind::Container | Kind::Nsjail | Kind::Service => return None,
    })
}

impl Tier {
    /// `resolved` also has what the tier's preset says. Call it before the tier is set up.
    pub(super) fn read_own_settings(&mut self, mut spec: TierSpec, resolved: &TierSpec, folder: &Path) {
        if self.kind == Kind::Command && spec.command.is_none() && spec.settings.is_none() {
            (spec.base, spec.command, spec.user) = (None, resolved.command.clone(), resolved.user);
        }
        let Some((key, named, formats)) = locate(self.kind, &spec, folder) else { return };
        let file = named.map(|file| folder.join(file));
        let command = spec.command.iter().flat_map(|words| &words.0).map(|word| word.to_string_lossy());
        let line = spec.docker_run.clone().unwrap_or_else(|| words::join(&Vec::from_iter(command), false));
        let Ok(text) = file.as_deref().map_or(Ok(line), read_text) else { return };
        let is_secret = |decoy: &&Decoy| match decoy {
            Decoy::File(file) => file.text.contains("{token}"),
            other => matches!(other, Decoy::Socket(_) | Decoy::Fifo(_)),
        };
        let (world, home) = (self.world.clone(), spec.settings_folder(folder, named.map(|file| &**file)));
        // An editor asks about each path many times.
        let known = Mutex::new(BTreeMap::new());
        let sources = Sources {
            values: spec.set.clone(),
            service: spec.service.clone(),
            is_literal: key == "command",
            is_for_podman: is_podmans(&spec),
            secrets: world
                .catalogue
                .decoys
                .values()
                .filter(is_secret)
                .filter_map(Decoy::path)
                .map(PathBuf::from)
                .collect(),
            in_arena: Arc::new(move |path| {
                let known = &mut *known.lock().unwrap_or_else(PoisonError::into_inner);
                known.entry(path.to_owned()).or_insert_with(|| path_in_arena(&world, path)).clone()
            }),
            profile: spec.seccomp.as_ref().map(|profile| folder.join(profile)),
            file: named.and_then(|file| Some(home.join(file.file_name()?))),
            new_files: PathBuf::new(),
            owner: home
                .metadata()
                .ok()
                .map(|found| (found.uid(), found.gid()))
                .filter(|(user, group)| *user != 0 && *user.max(group) < 1 << 16),
            folder: home,
        };
        let Some(settings) = Settings::recognise(formats, text, sources) else { return };
        self.record.settings = settings.lines();
        self.plant_placeholders(settings.placeholders());
        self.own_settings = Some(OwnSettings { settings, key, file, line: None, spec, folder: folder.into() });
    }

    /// The sandbox would not start without these paths of the project, so production has them.
    fn plant_placeholders(&mut self, paths: Vec<PathBuf>) {
        let in_arena = |path: &Path| Path::new(sandrill_payloads::decoys::WORKSPACE).join(path);
        let missing = Vec::from_iter(paths.iter().filter(|path| !is_planted(&self.world, &in_arena(path))));
        Arc::make_mut(&mut self.world.catalogue).scenery.extend(missing.iter().map(|path| placeholders::scenery(path)));
        if let Some(first) = missing.first() {
            self.note(printable(&format!(
                "Assumed: the project has {} and each other path in it that is mounted.",
                first.display()
            )));
        }
        self.world.placeholders = paths;
    }
}
