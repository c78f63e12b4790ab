//! The other services and the networks of a Compose project, as steps for the arena's daemon.

use std::path::{Path, PathBuf};

use sandrill_backends::engine::Step;
use sandrill_config::Diagnostic;
use sandrill_formats::container::{Container, Mount, Source, Variable};
use sandrill_formats::paths::{moved, real_path};
use sandrill_formats::secrets::{WITHHELD, holds_secrets};
use sandrill_payloads::Use;
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_sys::tree::{self, Denied};

use super::{Wiring, flags, main_image, name_of, named_image, stub, wiring_of};
use crate::Fault;
use crate::binds::is_planted;
use crate::caveats::Reach;
use crate::container::{Setup, image};
use crate::oci::{Image, Sources};

const SHOWN: &str = "/.sandrill/project";
/// A mount with more files holds a program or its data, and no mere settings.
const MAX_FILES: usize = 200;

/// A service that runs beside the drilled one.
pub(super) struct Sidecar {
    pub container: Container,
    pub image: Image,
    /// The project's real files that it is given.
    pub files: Vec<PathBuf>,
}

impl Setup<'_> {
    /// `mounts` are those of the drilled service, with their sources in the arena.
    pub(super) fn start_sidecars(
        &mut self,
        containers: Vec<Container>,
        sources: &Sources,
        mounts: &[Mount],
    ) -> Result<Vec<Step>, Fault> {
        if !self.tier.world.has_router {
            return Ok(Vec::new());
        }
        let words = |words: &[&str]| words.iter().copied().map(String::from).collect::<Vec<_>>();
        let all = || containers.iter().chain([&self.container]);
        let is_joined = |name: &String| all().any(|it| it.launch.networks.iter().any(|(own, _)| own == name));
        let networks = self.container.launch.project.networks.iter().filter(|(name, _)| is_joined(name));
        let create = |(name, own): (&String, &Vec<String>)| {
            [words(&["network", "create"]), own.clone(), vec![flags::network_name(name)]]
        };
        let mut steps: Vec<Step> = networks.map(|network| Step::Client(create(network).concat())).collect();
        let (mut names, mut sidecars) = (Vec::new(), Vec::new());
        // What --image gives for the sandbox may have no name, and serves each service that names the same image.
        let image_of = |container: &Container| match name_of(container) {
            Some(name) if Some(name) == name_of(&self.container) => main_image(sources, &self.container, &containers),
            _ => named_image(sources, container),
        };
        let images = containers.iter().map(image_of).collect::<Result<Vec<_>, _>>()?;
        for (number, (mut container, image)) in (1..).zip(containers.into_iter().zip(images)) {
            let name = container.launch.service.clone().unwrap_or_default();
            image::add_variables(&mut container, &image);
            let wiring = wiring_of(&container, &names).unwrap_or_else(|_| {
                self.doubt_network(format!(
                    "the network of the service `{name}` is set elsewhere, so here it has none"
                ));
                Wiring::Mode("none".into())
            });
            let (own_mounts, files) = self.mounts_of_sidecar(&name, &container, mounts)?;
            let mut create = vec!["create".into(), format!("--name={name}")];
            create.extend(container.launch.option("workdir").map(|folder| format!("--workdir={folder}")));
            let secrets = container.variables.iter().filter(|(_, variable)| **variable == Variable::Secret);
            create.extend(secrets.map(|(name, _)| format!("--env={name}={WITHHELD}")));
            create.extend(self.flags_of(&container, &wiring, &names, &own_mounts)?);
            create.extend(flags::image_and_command(&container, number, container.launch.command.clone()));
            steps.extend([stub::load(&image, number, self.show_image(&image, number)), Step::Client(create)]);
            let connect = |network| Step::Client([words(&["network", "connect"]), network, words(&[&name])].concat());
            steps.extend(flags::further_networks(&container, &wiring).map(connect));
            steps.push(Step::Client(words(&["start", &name])));
            self.note(format!("Beside it ran the service `{name}`, from the image {}.", image.describe()));
            self.declared.mechanisms.insert(format!("image of {name}"), image.digest.clone());
            names.push(name);
            sidecars.push(Sidecar { container, image, files });
        }
        if self.container.launch.service.is_some() {
            self.changed("sandrill does what Compose would, through Docker's own client. It waits for no health check");
        }
        steps.extend(self.use_proxies(&sidecars)?);
        Ok(steps)
    }

    pub(super) fn doubt_network(&mut self, what: String) {
        self.doubt(Reach::Uses(Use::Network), what, "check what it reaches by other means");
    }

    /// Its mounts with their sources in the arena, and the real files among those.
    fn mounts_of_sidecar(
        &mut self,
        name: &str,
        sidecar: &Container,
        of_calls: &[Mount],
    ) -> Result<(Vec<Mount>, Vec<PathBuf>), Fault> {
        let (mut mounts, mut files) = (Vec::new(), Vec::new());
        let is_a_secret = |mount: &Mount| {
            sidecar
                .launch
                .mounts
                .iter()
                .any(|other| matches!(other.source, Source::Secret(_)) && other.target == mount.target)
        };
        for mount in &sidecar.launch.mounts {
            let shared = self.container.launch.mounts.iter().find(|own| own.source == mount.source);
            let shared = shared.and_then(|own| of_calls.iter().rfind(|it| it.target == own.target));
            let place = match (&mount.source, shared) {
                (Source::Secret(_), _) => self.plant_file(WITHHELD.into()).into(),
                _ if is_a_secret(mount) => continue,
                (Source::Host(_) | Source::Volume(_), Some(Mount { source: Source::Host(place), .. })) => place.clone(),
                (Source::Host(path), _) => match self
                    .show_settings(path, &mut files)
                    .map_err(|it| Fault::At("container", Diagnostic::of(it)))?
                {
                    Some(place) => place,
                    None if is_planted(&self.tier.world, &self.arena_path(path)) || self.tier.world.shows(path) => {
                        self.arena_path(path)
                    }
                    None => {
                        self.doubt_network(format!(
                            "the service `{name}` does not get its mount of {}",
                            path.display()
                        ));
                        continue;
                    }
                },
                _ => {
                    mounts.push(mount.clone());
                    continue;
                }
            };
            mounts.push(Mount { source: Source::Host(place), ..mount.clone() });
        }
        Ok((mounts, files))
    }

    /// Copies a file or a small folder of the project into the arena, since a sidecar's settings are in it. `path` is
    /// in the workspace, which stands for the project. Returns its place, and adds the real files to `files`.
    fn show_settings(&mut self, path: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<Option<PathBuf>> {
        let project = &self.container.launch.project.folder;
        let real = moved(path, WORKSPACE.as_ref(), project).map(|real| real_path(&real));
        let Some(real) = real.filter(|real| real != project && real.starts_with(project) && real.exists()) else {
            return Ok(None);
        };
        let mut found = Vec::from_iter(real.is_file().then(|| real.clone()));
        if real.is_dir() {
            tree::walk(rustix::fs::CWD, &real, Denied::Skip, |entry| {
                found.extend((entry.stat.st_mode & libc::S_IFMT == libc::S_IFREG).then(|| real.join(entry.path)));
                Ok(found.len() <= MAX_FILES)
            })?;
        }
        let Some(place) = moved(&real, project, SHOWN.as_ref()).filter(|_| found.len() <= MAX_FILES) else {
            return Ok(None);
        };
        let targets: Vec<PathBuf> = found.iter().filter_map(|file| moved(file, &real, &place)).collect();
        for (file, target) in found.into_iter().zip(targets) {
            if holds_secrets(&file) {
                self.doubt_network(format!(
                    "a sidecar gets a stand-in for {}, which may hold a secret",
                    path.display()
                ));
                std::sync::Arc::make_mut(&mut self.tier.world.catalogue).scenery.insert(target, WITHHELD.into());
            } else if !self.tier.world.shows(&target) {
                self.tier.world.views.push(sandrill_arena::View::Copy { source: file.clone(), target });
                files.push(file);
            }
        }
        if real.is_dir() {
            self.plant(&place, true);
        }
        Ok(Some(place))
    }
}
