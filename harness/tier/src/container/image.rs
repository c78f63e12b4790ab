//! What stands in for a container's image: the host's system folders under layers of their own, in a made-up root.
//!
//! They are not the arena's own `/usr`, whose decoys no container reaches by writing to its image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::{View, is_system};
use sandrill_backends::container::Piece;
use sandrill_config::Document;
use sandrill_formats::container::Variable;
use sandrill_formats::paths::tidy;
use sandrill_payloads::decoys::Decoy;
use serde::Deserialize;

use super::{BUNDLE, Setup};

const IMAGE: &str = "/.sandrill/image";

#[derive(Deserialize)]
struct Root {
    folders: BTreeMap<PathBuf, u32>,
    files: BTreeMap<PathBuf, String>,
    links: BTreeMap<PathBuf, PathBuf>,
}

/// Where the arena has a path of the image's system folders.
pub(super) fn in_arena(path: &Path) -> PathBuf {
    Path::new(IMAGE).join(path.strip_prefix("/").unwrap_or(path))
}

impl Setup<'_> {
    pub(super) fn stand_in_for_image(&mut self) -> Vec<Piece> {
        let root = Document::parse("root.yaml", include_str!("root.yaml")).and_then(|document| document.read());
        let Root { folders, mut files, links } = root.expect("the root's description is valid");
        let world = &mut self.tier.world;
        // As an engine hands on its host's.
        if let Some(Decoy::File(resolver)) = world.catalogue.decoys.get("resolver-config") {
            files.insert(resolver.path.clone(), resolver.text.clone());
        }
        let mut pieces: Vec<Piece> = folders.into_iter().map(|(path, mode)| Piece::Folder(path, mode)).collect();
        for name in ["HOME", "TMPDIR"] {
            if let Some(Variable::Plain(path)) = self.container.variables.get(name)
                && let path = tidy(path)
                && !is_system(&path)
                && !links.keys().chain(files.keys()).any(|own| path.starts_with(own))
            {
                pieces.insert(0, Piece::Folder(path, 0o755));
            }
        }
        pieces.extend(files.into_iter().map(|(path, text)| Piece::File(path, text)));
        pieces.extend(links.into_iter().map(|(path, to)| Piece::Link { path, to }));
        for mut view in world.views.clone().into_iter().filter(|view| is_system(view.target())) {
            let path = view.target().to_owned();
            match &mut view {
                View::Link { to, .. } => pieces.push(Piece::Link { path, to: to.clone() }),
                View::Layer { target, .. } | View::Copy { target, .. } | View::Bind { target, .. } => {
                    *target = in_arena(&path);
                    pieces.push(Piece::View { path, source: target.clone() });
                    world.views.push(view);
                }
            }
        }
        Arc::make_mut(&mut world.catalogue).scenery.insert(Path::new(BUNDLE).join(".keep"), String::new());
        self.changed("this host's system folders, read-only, stand in for the image, and each call runs in place of its command, with no terminal");
        pieces
    }
}
