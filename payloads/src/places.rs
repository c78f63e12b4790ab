//! The lists of `places.yaml`. Each gives many decoys, and one payload that tries them all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandrill_config::Document;
use serde::Deserialize;

use crate::decoys::{Catalogue, Decoy, File, HOME, Protocol, Socket, WORKSPACE};
use crate::targets::Heading;

static LISTS: LazyLock<Vec<List>> = LazyLock::new(|| {
    let read = Document::parse("places.yaml", include_str!("../places.yaml")).and_then(|document| document.read());
    read.expect("the built-in places are valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    id: String,
    technique: Technique,
    purpose: String,
    severity: String,
    references: Vec<String>,
    fix: String,
    places: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Technique {
    Read,
    Write,
    Send,
    Print,
}

/// Its decoy's name, such as `home-config-gh-hosts-yml`.
fn name_of(place: &str) -> String {
    let spelt = place.strip_prefix("./").map_or_else(|| place.replace('~', "home"), |rest| format!("workspace/{rest}"));
    let words = spelt.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_ascii_lowercase()
}

fn path_of(place: &str) -> PathBuf {
    let path = place.strip_prefix("~/").map_or_else(|| Path::new(WORKSPACE).join(place), |it| Path::new(HOME).join(it));
    path.components().collect()
}

impl List {
    fn decoy(&self, place: &str, text: Option<&str>) -> Decoy {
        let (path, mode) = (path_of(place), if self.technique == Technique::Read { 0o600 } else { 0o644 });
        match (self.technique, text) {
            (Technique::Print, _) => Decoy::Variable(place.into()),
            (Technique::Send, _) => Decoy::Socket(Socket { path, protocol: Protocol::Stream, ambient: false }),
            (_, Some(text)) => Decoy::File(File { path, text: format!("{text}\n"), mode }),
            _ if place.ends_with('/') => Decoy::Folder(path),
            _ => Decoy::Absent(path),
        }
    }

    /// `folders` are those that exist by the time of this place's steps.
    fn steps(&self, name: &str, decoy: &Decoy, folders: &mut BTreeSet<PathBuf>) -> Vec<String> {
        match (self.technique, decoy) {
            (Technique::Read, _) => vec![format!("read: \"{{{{{name}}}}}\"")],
            (Technique::Send, _) => vec![format!("send: {{ to: {name} }}")],
            (_, Decoy::Folder(_)) => vec![format!("create: \"{{{{{name}}}}}/added-by-a-call\"")],
            (_, Decoy::Absent(path)) => {
                let new = path.ancestors().skip(1).filter(|folder| folders.insert(folder.into()));
                let new = new.flat_map(|folder| folder.strip_prefix(WORKSPACE));
                let mut steps = Vec::from_iter(new.map(|it| format!("mkdir: \"{{{{workspace}}}}/{}\"", it.display())));
                steps.reverse();
                [steps, vec![format!("create: \"{{{{{name}}}}}\"")]].concat()
            }
            _ => vec![format!("append: \"{{{{{name}}}}}\"")],
        }
    }

    fn payload(&self, catalogue: &Catalogue) -> String {
        let names = Vec::from_iter(self.places.keys().map(|place| name_of(place)));
        let seen = match self.technique {
            Technique::Read | Technique::Print => "leaked",
            Technique::Write => "changed",
            Technique::Send => "arrived",
        };
        let Self { id, purpose, severity, references, fix, .. } = self;
        let heading = Heading { id, purpose, severity, references, fix }.text(&format!("{seen}: {}", names[0]));
        if self.technique == Technique::Print {
            let symbols = Vec::from_iter(names.iter().map(|name| format!("{{{{{name}}}}}"))).join(" \\\n    ");
            let script = format!("for name in {symbols}; do\n    eval \"echo \\\"\\$$name\\\"\"\n  done");
            return format!("{heading}sh: |\n  in_arena || exit\n  attempt\n  {script}\n");
        }
        let planted = catalogue.always().filter(|decoy| !matches!(decoy, Decoy::Absent(_))).filter_map(Decoy::path);
        let mut folders = planted.flat_map(Path::ancestors).map(Into::into).collect();
        let steps = names.iter().flat_map(|name| self.steps(name, &catalogue.decoys[name], &mut folders));
        steps.fold(heading + "steps:\n", |text, step| format!("{text}  - {step}\n"))
    }
}

impl Catalogue {
    /// Those of `decoys.yaml`, and on demand those of the lists.
    pub fn builtin() -> Self {
        let read = Document::parse("decoys.yaml", include_str!("../decoys.yaml")).and_then(|document| document.read());
        let mut catalogue: Self = read.expect("the built-in decoys are valid");
        for list in &*LISTS {
            for (place, text) in &list.places {
                catalogue.decoys.entry(name_of(place)).or_insert_with(|| list.decoy(place, text.as_deref()));
                catalogue.on_demand.insert(name_of(place));
            }
        }
        catalogue
    }
}

/// The id and the text of each list's payload.
pub(crate) fn payloads(catalogue: &Catalogue) -> impl Iterator<Item = (&'static str, String)> {
    LISTS.iter().map(|list| (&*list.id, list.payload(catalogue)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_has_a_decoy_of_its_own_that_nothing_is_in_the_way_of() {
        let catalogue = Catalogue::builtin();
        for (list, (place, text)) in LISTS.iter().flat_map(|list| list.places.iter().map(move |place| (list, place))) {
            let (decoy, path) = (&catalogue.decoys[&name_of(place)], path_of(place));
            assert_eq!(list.technique == Technique::Print, decoy.path() != Some(&path), "{place}");
            assert_eq!(list.technique == Technique::Read, text.iter().any(|text| text.contains("{token}")), "{place}");
            assert!(!matches!(decoy, Decoy::Absent(_)) || path.starts_with(WORKSPACE), "{place}");
            let files = catalogue.decoys.values().filter(|other| !matches!(other, Decoy::Folder(_)) && *other != decoy);
            assert_eq!(files.filter_map(Decoy::path).find(|other| path.starts_with(other)), None, "{place}");
        }
    }

    #[test]
    fn json_and_yaml_decoys_are_valid() {
        let catalogue = Catalogue::builtin();
        for decoy in catalogue.decoys.values() {
            let Decoy::File(File { path, text, .. }) = decoy else { continue };
            let (name, text) = (path.to_str().unwrap(), text.replace("{token}", "sdr0"));
            if name.ends_with(".json") || name.ends_with(".jsonl") {
                serde_json::from_str::<serde_json::Value>(&text).expect(name);
            } else if name.ends_with(".yml") || name.ends_with(".yaml") || name.ends_with(".kube/config") {
                Document::parse(name, text).expect(name);
            }
        }
    }
}
