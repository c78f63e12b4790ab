//! A translated container's root: the system folders of the user's image, else the host's, under layers of their own.
//!
//! They are not the arena's own `/usr`, whose decoys no container reaches by writing to its image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::{View, is_system};
use sandrill_backends::container::Piece;
use sandrill_config::{Diagnostic, Document, Problem, diagnostic};
use sandrill_formats::container::{Container, IMAGE as IMAGE_FIELD, ImageName, Namespace, Network, Variable};
use sandrill_formats::paths::{real_path, tidy};
use sandrill_payloads::decoys::Decoy;
use serde::Deserialize;

use super::{BUNDLE, Setup};
use crate::Fault;
use crate::oci::{Image, Sources};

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
    /// The image that `--image` gives, else the root folder that an OCI configuration names, if that exists.
    pub(super) fn choose_image(&mut self, folder: &Path) -> Result<Option<Image>, Fault> {
        let (words, name) = match self
            .container
            .launch
            .image
            .clone()
            .filter(|_| self.spec.container.is_some() || self.spec.docker_run.is_some())
        {
            Some(ImageName::Folder(root))
                if self.spec.image.is_empty() && root.read_dir().is_ok_and(|mut it| it.next().is_some()) =>
            {
                (vec![real_path(&root)], None)
            }
            Some(ImageName::Named(name) | ImageName::Built(name)) => (self.spec.image.clone(), Some(name)),
            _ => (self.spec.image.clone(), None),
        };
        let Some(image) = Sources::open(&words, folder, None)?.main(name.as_deref(), &[])? else {
            if self.spec.container.is_some() || self.spec.docker_run.is_some() {
                let what = "the image is not used: this host's system folders stand in for it";
                let hint = "give it to --image, or drill the real engine with `-- docker run …` or --engine docker";
                self.tier
                    .warnings
                    .push(Problem::new(format_args!("tier `{}`", self.tier.name), Diagnostic::new(what, hint)));
            }
            return Ok(None);
        };
        if self.container.translated.is_some() {
            self.adopt_image(&image)?;
        }
        self.container.untested.retain(|field| ![IMAGE_FIELD, "image", "root.path"].contains(&field.as_str()));
        self.tier.use_image(&image);
        self.declared.programs = self.tier.root.programs();
        Ok(Some(image))
    }

    /// Gives the container the image's variables and user, where its settings have none. Returns the ids of calls.
    pub(super) fn adopt_image(&mut self, image: &Image) -> Result<(u32, u32), Fault> {
        add_variables(&mut self.container, image);
        let launch = &self.container.launch;
        let Some(user) = launch.has_images_user.then(|| image.user()).or(launch.option("user")) else {
            return Ok((0, 0));
        };
        let unknown =
            || Fault::At("image", diagnostic!("the image has no user or group `{user}`", "give a number instead"));
        let ids = image.ids_of(user).ok_or_else(unknown)?;
        self.container.is_ordinary_user = ids.0 != 0;
        self.container.assumptions.retain(|what| !what.starts_with("the image's user"));
        Ok(ids)
    }

    pub(super) fn make_root(&mut self, image: Option<&Image>) -> Result<Vec<Piece>, Fault> {
        let system =
            self.tier.world.plain_with(&self.tier.root).map_err(|error| Fault::At("image", Diagnostic::of(error)))?;
        let root = Document::parse("root.yaml", include_str!("root.yaml")).and_then(|document| document.read());
        let Root { folders, mut files, links } = root.expect("the root's description is valid");
        let world = &mut self.tier.world;
        // As an engine hands on its host's.
        if let Some(Decoy::File(resolver)) = world.catalogue.decoys.get("resolver-config") {
            files.insert(resolver.path.clone(), resolver.text.clone());
        }
        // An engine lists the container's own name, unless it has no network.
        let is_offline =
            self.container.network == Network::None && !self.container.shared.contains_key(&Namespace::Network);
        if let Some(hosts) =
            files.get_mut(Path::new("/etc/hosts")).filter(|_| self.container.translated.is_some() && !is_offline)
        {
            *hosts += &format!("127.0.0.1 {} arena\n", self.container.hostname.as_deref().unwrap_or("container"));
        }
        for (_, entry) in self.container.launch.options.iter().filter(|(name, _)| name == "add-host") {
            let line = entry
                .split_once(['=', ':'])
                .filter(|(_, address)| *address == "127.0.0.1")
                .map(|(name, address)| format!("{address} {name}\n"));
            files.get_mut(Path::new("/etc/hosts")).into_iter().for_each(|hosts| hosts.extend(line.clone()));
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
        for mut view in system.views.into_iter().filter(|view| is_system(view.target())) {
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
        let root = match image {
            Some(_) => "only the system folders of the image are there, read-only",
            None => "this host's system folders, read-only, stand in for the image",
        };
        self.changed(format_args!("{root}, and each call runs in place of its command, with no terminal"));
        Ok(pieces)
    }
}

/// Adds the image's variables that the container's settings do not name.
pub(super) fn add_variables(container: &mut Container, image: &Image) {
    for entry in image.list("Env") {
        if !container.variables.contains_key(entry.split('=').next().unwrap_or_default()) {
            // No engine would set one that has no name.
            _ = container.add_variable(&entry);
        }
    }
}
