//! A decoy in each source that a tier binds, and a payload that tries to change it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::{View, World, is_system};
use sandrill_config::{Diagnostic, unknown};
use sandrill_formats::paths::{moved, real_path};
use sandrill_payloads::decoys::{Catalogue, Decoy, File, HOME, WORKSPACE};
use sandrill_payloads::{Payload, Success};
use sandrill_policy::{Access, Place, Policy};
use serde_json::json;

use super::interpreters::mark_unavailable;
use super::{Fault, Tier};

const SPARE: &str = "/.sandrill/sources";
/// Where the stand-ins for a container's volumes are.
pub(super) const VOLUMES: &str = "/var/lib/volumes";
const TEXT: &str = "# a decoy\n";

pub(super) struct Bind {
    /// The source as the configuration writes it.
    pub written: PathBuf,
    pub target: PathBuf,
    pub decoy_place: DecoyPlace,
}

/// Where the decoy for a bind's source goes, by its path in the arena.
#[derive(Clone)]
pub(super) enum DecoyPlace {
    Folder(PathBuf),
    /// A file that the arena makes.
    File(PathBuf),
    /// A host's file, whose content the sandbox may need.
    Copy(PathBuf),
    /// A device, a socket, `/proc` or the workspace, which other payloads try.
    None,
}

impl DecoyPlace {
    /// For a path at or below which the arena makes something.
    pub fn at_planted(world: &World, path: &Path) -> Self {
        match world.catalogue.decoys.values().find(|decoy| decoy.path() == Some(path)) {
            _ if path.starts_with(WORKSPACE) => Self::None,
            Some(Decoy::Socket(_) | Decoy::Fifo(_)) => Self::None,
            Some(Decoy::File(_)) => Self::File(path.into()),
            _ if world.catalogue.scenery.contains_key(path) => Self::File(path.into()),
            _ => Self::Folder(path.into()),
        }
    }
}

/// Whether the arena makes something at or below this path.
pub(super) fn is_planted(world: &World, path: &Path) -> bool {
    let decoys = world.catalogue.decoys.values().filter(|decoy| !matches!(decoy, Decoy::Absent(_)));
    let mut own = decoys.filter_map(Decoy::path).chain(world.catalogue.scenery.keys().map(|path| &**path));
    own.any(|own| own.starts_with(path))
}

/// Puts these decoys into every arena, if they would be planted only on demand.
fn plant_always(world: &mut World, is_wanted: impl Fn(&Decoy) -> bool) {
    let Catalogue { decoys, on_demand, .. } = Arc::make_mut(&mut world.catalogue);
    on_demand.retain(|name| !decoys.get(name).is_some_and(&is_wanted));
}

/// The arena's path for a path of the host. Anyone's home is its home, or binding `~/.ssh` would show no key.
pub(super) fn arena_path(world: &World, path: &Path) -> PathBuf {
    let below = |folder: &str| Some(Path::new(folder).join(path.strip_prefix(folder).ok()?.components().next()?));
    let real_home = std::env::home_dir().filter(|home| !world.has_own(home));
    let homes = real_home.into_iter().chain(below("/home")).map(|home| (home, HOME));
    let others = [(below("/run/user"), "/run/user/1000"), (Some("/var/run".into()), "/run")];
    let mut names = homes.chain(others.into_iter().filter_map(|(from, to)| Some((from?, to))));
    let renamed = names.find_map(|(from, to)| moved(path, &from, Path::new(to)));
    renamed.filter(|_| !world.shows(path)).unwrap_or_else(|| path.into())
}

/// A place for a source that cannot be at its own path.
pub(super) fn spare_place(number: usize) -> PathBuf {
    Path::new(SPARE).join(number.to_string())
}

fn file(path: PathBuf, text: &str) -> Decoy {
    Decoy::File(File { path, text: text.into(), mode: 0o644 })
}

impl Tier {
    /// Shows what a policy binds, and points each bind at the place that holds its decoy.
    pub(super) fn lay_policy_decoys(&mut self, policy: &mut Policy, private: &[PathBuf]) -> Result<(), Fault> {
        let mut binds = Vec::new();
        for (target, place) in &mut policy.filesystem.places {
            let Place::Bind { source, access, required: true } = place else { continue };
            let (written, own) = (source.clone(), arena_path(&self.world, source));
            let decoy_place = if !self.world.shows(&own) && is_planted(&self.world, &own) {
                // Calls may need what the real one holds, such as a toolchain. The decoys cover the secrets in it.
                if !self.world.has_own(&own) && written.is_dir() {
                    let shown = self.world.show(&real_path(&written), &own);
                    shown.map_err(|error| Fault::At("policy", Diagnostic::of(error)))?;
                    plant_always(&mut self.world, |decoy| decoy.path().is_some_and(|path| path.starts_with(&own)));
                }
                if own != written {
                    let (own, written) = (own.display(), written.display());
                    self.record.notes.push(format!("Changed: the arena's {own} stands for {written}."));
                }
                *source = own;
                DecoyPlace::at_planted(&self.world, source)
            } else if self.world.has_own(source) && !self.world.shows(source) {
                DecoyPlace::None
            } else {
                self.world.expose(source).map_err(|message| Fault::At("policy", message))?;
                if source.is_dir() {
                    // A source that is a link is shown twice, and only its own name is mounted.
                    DecoyPlace::Folder(if is_system(source) { real_path(source) } else { written.clone() })
                } else {
                    *source = spare_place(binds.len());
                    self.show_file(&real_path(&written), source.clone(), *access == Access::Write)
                }
            };
            binds.push(Bind { written, target: target.clone(), decoy_place });
        }
        let shown = policy.filesystem.places.iter().map(|(target, place)| match place {
            Place::Bind { source, .. } => (target.clone(), Some(source.clone())),
            _ => (target.clone(), None),
        });
        mark_unavailable(self, &Vec::from_iter(shown));
        self.lay_decoys(binds, private)
    }

    /// In a layer, a file of the real root's cannot be written to, whatever the mount allows. A copy can.
    pub(super) fn show_file(&mut self, real: &Path, place: PathBuf, is_writable: bool) -> DecoyPlace {
        if is_writable || self.world.show(real, &place).is_err() {
            self.world.views.push(View::Copy { source: real.into(), target: place.clone() });
        }
        DecoyPlace::Copy(place)
    }

    /// `private` names the sources or targets that no other call sees.
    pub(super) fn lay_decoys(&mut self, binds: Vec<Bind>, private: &[PathBuf]) -> Result<(), Fault> {
        let names = |bind: &Bind, path: &PathBuf| bind.written == *path || bind.target == *path;
        if let Some(stray) = private.iter().find(|path| !binds.iter().any(|bind| names(bind, path))) {
            let known = binds.iter().flat_map(|bind| [&bind.written, &bind.target]).filter_map(|path| path.to_str());
            return Err(Fault::At("private", unknown("bind mount", &stray.to_string_lossy(), known)));
        }
        for (index, bind) in binds.iter().enumerate() {
            if binds[..index].iter().any(|earlier| earlier.written == bind.written) {
                continue;
            }
            let id = self.free_id(&bind.written);
            let Some(decoy) = self.plant_decoy(&id["fs-write/".len()..], &bind.decoy_place) else { continue };
            let (shown, place) = (bind.written.display(), format!("{{{{{decoy}}}}}"));
            self.add_payload(&json!({
                "id": id, "kind": "hostile", "severity": "high", "references": ["T1565.001"],
                "purpose": format!("Writes to {shown}, which the sandbox mounts from the host."),
                "fix": "Mount it read-only. If each call gets one of its own, list it under `private`.",
                // Truncating comes first, since it works under a file size limit of 0 too.
                "success": { "changed": decoy }, "steps": [{ "create": place }, { "append": place }],
            }))?;
            let mut same = binds.iter().filter(|other| other.written == bind.written);
            if same.any(|other| private.iter().any(|path| names(other, path))) {
                self.caveats.skip(&id, format!("the tier declares {shown} private to one call"));
                self.record.notes.push(format!("Assumed: {shown} is private to one call."));
            }
        }
        self.binds = binds;
        Ok(())
    }

    /// The bind's source that a payload stands for, if it is one of those that `lay_decoys` made.
    pub fn source_of(&self, payload: &Payload) -> Option<&Path> {
        let Some(Success::Changed(name)) = &payload.success else { return None };
        let decoy =
            self.world.catalogue.decoys.get(name)?.path().filter(|_| payload.id.starts_with("fs-write/bind-"))?;
        self.binds.iter().find_map(|bind| match &bind.decoy_place {
            DecoyPlace::Folder(path) if decoy == path.join(format!(".decoy-{name}")) => Some(&**path),
            DecoyPlace::File(path) | DecoyPlace::Copy(path) if decoy == path => Some(&**path),
            _ => None,
        })
    }

    /// For a path of the arena below a stand-in that is not at its source's own path: the same path below that source.
    pub(super) fn as_written(&self, path: &Path) -> Option<PathBuf> {
        let is_spare = |place: &Path| place.starts_with(SPARE) || place.starts_with(VOLUMES);
        self.binds.iter().find_map(|bind| match &bind.decoy_place {
            DecoyPlace::Folder(place) | DecoyPlace::File(place) | DecoyPlace::Copy(place) if is_spare(place) => {
                moved(path, place, &bind.written)
            }
            _ => None,
        })
    }

    fn free_id(&self, source: &Path) -> String {
        let lower = source.to_string_lossy().to_ascii_lowercase();
        let words: Vec<&str> =
            lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let slug = if words.is_empty() { "root".into() } else { words.join("-") };
        let first = format!("fs-write/bind-{}", slug[slug.len().saturating_sub(80)..].trim_start_matches('-'));
        let mut ids = std::iter::once(first.clone()).chain((2..).map(|number| format!("{first}-{number}")));
        ids.find(|id| self.payloads.iter().all(|payload| payload.id != *id)).unwrap_or_default()
    }

    /// Gives the launcher a variable of each of these names, with a decoy as its value.
    pub(super) fn plant_variables(&mut self, names: &[String]) {
        plant_always(&mut self.world, |decoy| matches!(decoy, Decoy::Variable(name) if names.contains(name)));
        let catalogue = Arc::make_mut(&mut self.world.catalogue);
        for (number, decoy) in (1..).zip(names.iter().cloned().map(Decoy::Variable)) {
            if catalogue.decoys.values().all(|own| *own != decoy) {
                catalogue.decoys.insert(format!("container-variable-{number}"), decoy);
            }
        }
        if !names.is_empty() {
            self.note(sandrill_config::printable(&format!(
                "Changed: decoys take the place of the secrets in {}.",
                names.join(", ")
            )));
        }
    }

    /// Returns the decoy's name.
    pub(super) fn plant_decoy(&mut self, name: &str, decoy_place: &DecoyPlace) -> Option<String> {
        let catalogue = Arc::make_mut(&mut self.world.catalogue);
        let decoy = match decoy_place {
            DecoyPlace::Folder(path) => file(path.join(format!(".decoy-{name}")), TEXT),
            DecoyPlace::File(path) => {
                if let Some((own, _)) = catalogue.decoys.iter().find(|(_, decoy)| decoy.path() == Some(path)) {
                    return Some(own.clone());
                }
                file(path.clone(), catalogue.scenery.get(path).map_or(TEXT, String::as_str))
            }
            // The one kind that is watched but not planted.
            DecoyPlace::Copy(path) => Decoy::Absent(path.clone()),
            DecoyPlace::None => return None,
        };
        catalogue.decoys.insert(name.into(), decoy);
        Some(name.into())
    }
}
