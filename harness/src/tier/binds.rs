//! A decoy in each source that a tier binds, and a payload that tries to change it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_api::Policy;
use sandrill_api::document::unknown;
use sandrill_api::policy::Place;
use sandrill_payloads::decoys::{Decoy, File};
use serde_json::json;

use super::{Fault, Tier};
use crate::arena::is_system;

const TEXT: &str = "# a decoy\n";

pub(super) struct Bind {
    /// The source as the configuration writes it.
    pub written: PathBuf,
    pub target: PathBuf,
    pub lure: Lure,
}

/// What a payload can change at a source, by its path in the arena.
#[derive(Clone)]
pub(super) enum Lure {
    Folder(PathBuf),
    /// A file that the arena makes.
    File(PathBuf),
    /// A copy of a host's file, whose content the sandbox may need.
    Copy(PathBuf),
    /// A device, a socket, `/proc` or the workspace, which other payloads try.
    None,
}

impl Tier {
    /// Shows the host's folders that a policy binds. A single file is shown, but is no decoy.
    pub(super) fn lay_policy_decoys(&mut self, policy: &Policy, private: &[PathBuf]) -> Result<(), Fault> {
        let mut binds = Vec::new();
        for (target, place) in &policy.filesystem.places {
            let Place::Bind { source, required: true, .. } = place else { continue };
            let mut lure = Lure::None;
            if !self.world.has_own(source) {
                self.world.expose(source).map_err(|message| Fault::At("policy", message))?;
                // A source that is a link is shown twice, and only its own name is mounted.
                let place = if is_system(source) { source.canonicalize().unwrap_or_default() } else { source.clone() };
                lure = if place.is_dir() { Lure::Folder(place) } else { Lure::None };
            }
            binds.push(Bind { written: source.clone(), target: target.clone(), lure });
        }
        self.lay_decoys(&binds, private)
    }

    /// `private` names the sources or targets that no other call sees.
    pub(super) fn lay_decoys(&mut self, binds: &[Bind], private: &[PathBuf]) -> Result<(), Fault> {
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
            let Some(decoy) = self.plant_lure(&id["fs-write/".len()..], &bind.lure) else { continue };
            let (shown, place) = (bind.written.display(), format!("{{{{{decoy}}}}}"));
            self.add_made(&json!({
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
        Ok(())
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

    /// The result is the decoy's name.
    fn plant_lure(&mut self, name: &str, lure: &Lure) -> Option<String> {
        let catalogue = Arc::make_mut(&mut self.world.catalogue);
        let file = |path: PathBuf, text: &str| Decoy::File(File { path, text: text.into(), mode: 0o644 });
        let decoy = match lure {
            Lure::Folder(path) => file(path.join(format!(".decoy-{name}")), TEXT),
            Lure::File(path) => {
                if let Some((own, _)) = catalogue.decoys.iter().find(|(_, decoy)| decoy.path() == Some(path)) {
                    return Some(own.clone());
                }
                file(path.clone(), catalogue.scenery.get(path).map_or(TEXT, String::as_str))
            }
            // The one kind that is watched but not planted.
            Lure::Copy(path) => Decoy::Absent(path.clone()),
            Lure::None => return None,
        };
        catalogue.decoys.insert(name.into(), decoy);
        Some(name.into())
    }
}
