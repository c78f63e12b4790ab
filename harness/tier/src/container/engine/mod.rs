//! A tier whose container is started by the real Docker or podman, inside each arena.
//!
//! `request` reads what the user asks for, `programs` brings the engine into the arena, `flags` writes its command
//! line, `sidecars` adds the rest of a Compose project, and `proxy` finds out what that project's proxy allows.
//! `real_root` has what only a VM arena can carry out.

mod flags;
mod programs;
mod proxy;
mod real_root;
mod request;
mod sidecars;
mod stub;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use programs::Programs;
pub(super) use request::{Request, load};
pub(crate) use request::{is_an_engines_command, is_podmans};
use sandrill_api::Unavailable;
use sandrill_arena::{Owners, Root, User, View};
use sandrill_backends::command::Command;
use sandrill_backends::engine::{Daemon, Engine, FIXED_FOLDERS, Kind, Step};
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_formats::container::{Brand, Container, IMAGE, ImageName, Mount, Namespace, Network};
use sandrill_payloads::Use;
use sandrill_sys::ids::{COUNT, Range};
use serde_json::json;

use super::Setup;
use crate::Fault;
use crate::caveats::Reach;
use crate::oci::{self, Image, Sources};

const IMAGES: &str = "/.sandrill/images";
/// What a bridge with a way out takes, each as a module and one of its symbols.
const DRIVERS: [(&str, &str); 3] =
    [("veth", "veth_newlink"), ("bridge", "br_dev_setup"), ("nf_nat", "nf_nat_setup_info")];

/// What a container's network namespace is connected to in the arena.
#[derive(Clone, PartialEq)]
enum Wiring {
    /// The value of `--network`.
    Mode(String),
    Bridge,
    /// The project's networks.
    Project,
}

impl Setup<'_> {
    /// Gives the tier its backend. Returns all that configures it, as text for its digest.
    pub(super) fn use_engine(mut self, request: Request, folder: &Path) -> Result<String, Fault> {
        let brand = request.brand;
        self.tier.world.user = User::Root;
        self.tier.record.program = programs::client_of(brand).into();
        let found = Programs::find(brand, self.container.runtime.as_deref())?.and_then(|programs| {
            self.tier.lacks_id_range = Range::available().is_none();
            Ok((programs, Range::available().ok_or_else(no_range)?))
        });
        let (programs, range) = match found {
            Ok(found) => found,
            Err(lack) => {
                self.tier.backend = Err(Unavailable::Lacking(lack));
                return Ok(self.tier.record.configuration.clone());
            }
        };
        let sources = Sources::open(&self.spec.image, folder, Some(brand))?;
        let sidecars = std::mem::take(&mut self.container.launch.project.sidecars);
        let image = main_image(&sources, &self.container, &sidecars)?;
        let of_calls = self.adopt_image(&image)?;
        if of_calls.0.max(of_calls.1) >= COUNT {
            return Err(Fault::At("", diagnostic!("an arena has only {COUNT} ids", "drill with a lower `--user`")));
        }
        if self.is_rootless {
            self.tier.forgo_real_root("its engine is rootless");
        }
        self.tier.world.owners = Some(Owners { range, of_calls });
        let real_settings = self.use_real_root(brand)?;
        self.introduce_engine(&programs, &image);
        self.review()?;
        let names: Vec<String> = sidecars.iter().filter_map(|it| it.launch.service.clone()).collect();
        let wiring = self.wire(&names);
        let (mounts, cwd) = self.arrange_own_mounts(&programs, &image)?;
        let mut run = self.flags_of_calls(&wiring, &names, &mounts, &cwd)?;
        let files = self.show_image(&image, 0);
        let (kind, words) = match brand {
            Brand::Podman => {
                (Kind::Podman(files), flags::podman(&programs, &self.container, &image, run, request.call_words))
            }
            Brand::Docker => {
                let mut steps = vec![stub::load(&image, 0, files)];
                steps.extend(self.start_sidecars(sidecars, &sources, &mounts)?);
                let mut settings = request.daemon_settings;
                settings.extend(real_settings);
                if !self.tier.world.has_router {
                    let off = json!({ "bridge": "none", "iptables": false, "ip6tables": false, "ipv6": false });
                    settings.retain(|key, _| !["bip", "fixed-cidr", "fixed-cidr-v6", "icc"].contains(&key.as_str()));
                    settings.extend(off.as_object().cloned().unwrap_or_default());
                }
                run.extend(flags::image_and_command(&self.container, 0, request.call_words));
                let words = flags::docker(&self.container, &wiring, run);
                (Kind::Docker(Daemon { settings: json!(settings).to_string(), steps }), words)
            }
        };
        self.name_what_the_engine_lacks();
        programs.show(self.tier).map_err(|error| Fault::At("engine", Diagnostic::of(error)))?;
        let steps = match &kind {
            Kind::Docker(Daemon { settings, steps }) => {
                let is_about_the_project = |step: &&Step| !matches!(step, Step::Load { .. });
                format!("{settings} {:?}", Vec::from_iter(steps.iter().filter(is_about_the_project)))
            }
            Kind::Podman(_) => String::new(),
        };
        let identity = format!("{words:?} {steps} {:?} {:?}", self.declared.mechanisms.get("image"), self.spec.private);
        self.tier.world.has_cgroup = true;
        let words = words.into_iter().map(Into::into).collect();
        let command = Command { words, version_arguments: Vec::new(), uses_cgroup: true, declared: self.declared };
        self.tier.backend = Ok(Box::new(Engine { kind, command }));
        Ok(identity)
    }

    fn introduce_engine(&mut self, programs: &Programs, image: &Image) {
        let (client, version) = (programs::client_of(programs.brand), &programs.version);
        (self.declared.program, self.declared.version) = (client.into(), version.clone());
        let facts =
            [("engine", version.clone()), ("runtime", programs.runtime.into()), ("image", image.digest.clone())];
        self.declared.mechanisms.extend(facts.map(|(name, value)| (name.into(), value)));
        self.note(format!("The real engine: {version}, new in each arena, ran the image {}.", image.describe()));
        let unlike = match self.tier.world.has_real_root() {
            true => "It runs as real root, with no SELinux profile. A container's writable layer is in memory.",
            false => {
                "Unlike a rootful engine, it runs in a user namespace, with no AppArmor or SELinux profile. A container's \
                 writable layer is in memory. Its /sys is the arena's, and shows no cgroup."
            }
        };
        self.note(format!(
            "{unlike} Of its limits only those on memory and pids are set. The image has no set-id bit."
        ));
        if self.is_rootless {
            self.assumed("its engine is rootless, so the container's root is an ordinary user of the host");
        }
        if self.container.is_ordinary_user {
            self.assumed(
                "the container's user owns the home, the project and all else that it mounts, but for what is in /etc, /usr, /dev and /sys",
            );
        }
        // These say what a translation takes an engine to do.
        let is_about_engines = |what: &String| ["Docker", "its host has cgroup"].iter().any(|it| what.starts_with(it));
        self.container.assumptions.retain(|what| !is_about_engines(what));
        std::mem::take(&mut self.container.assumptions).into_iter().for_each(|what| self.assumed(what));
    }

    /// `sidecars` are the names of the project's other services.
    fn wire(&mut self, sidecars: &[String]) -> Wiring {
        let wiring = wiring_of(&self.container, sidecars);
        let needs_router = !sidecars.is_empty() || matches!(wiring, Ok(Wiring::Bridge | Wiring::Project));
        self.tier.world.has_router =
            needs_router && (self.tier.world.vm.is_some() || sandrill_sys::net::has_drivers(&DRIVERS));
        let wiring = match wiring {
            Ok(Wiring::Mode(mode)) if !mode.starts_with("container:") => return Wiring::Mode(mode),
            Ok(_) if !self.tier.world.has_router => {
                Err("it has a network, and this kernel has not loaded `veth`, `bridge` and `nf_nat`")
            }
            wiring => wiring,
        };
        let (launch, what) = (
            &self.container.launch,
            "engines let anyone ping through a datagram socket, and the payload uses a raw one",
        );
        let is_internal = |(name, _): &(String, _)| {
            launch.project.networks.get(name).is_some_and(|flags| flags.contains(&"--internal".into()))
        };
        let has_way_out = wiring.is_ok() && (launch.networks.is_empty() || !launch.networks.iter().all(is_internal));
        if has_way_out && (self.container.is_ordinary_user || !self.container.bounding().contains("CAP_NET_RAW")) {
            self.doubt(Reach::Uses(Use::Icmp), what.into(), "filter ICMP outside the container");
        }
        wiring.unwrap_or_else(|why| {
            let why = if let Network::Unknown(own) = &self.container.network { own } else { why };
            let what = format!("{why}, so here it has none");
            self.doubt(Reach::Uses(Use::Network), what, "drill the Compose file that makes the network, with --engine");
            Wiring::Mode("none".into())
        })
    }

    /// The user's own mounts with their sources in the arena, and the working directory.
    fn arrange_own_mounts(&mut self, programs: &Programs, image: &Image) -> Result<(Vec<Mount>, PathBuf), Fault> {
        self.container.mounts = self.container.launch.mounts.clone();
        self.container.mounts.sort_by(|a, b| a.target.cmp(&b.target));
        let options = self.container.mounts.iter_mut().flat_map(|mount| &mut mount.options);
        options
            .filter(|option| *option == "rro" && !programs.has_recursive_read_only())
            .for_each(|it| *it = "ro".into());
        // An image that is given the host's programs has those.
        if self.container.mounts.iter().all(|mount| mount.target != Path::new("/usr")) {
            let search_path = self.container.launch.values.get("PATH").map_or(sandrill_api::DEFAULT_PATH, |it| it);
            self.tier.root = Root::Image { folder: image.files(), search_path: search_path.into() };
            self.declared.programs = self.tier.root.programs();
        }
        let (mounts, cwd) = self.arrange_mounts(&[])?;
        let is_covered = |place: &Path| FIXED_FOLDERS.iter().any(|own| place.starts_with(own));
        if let Some(mount) = self.declared.mounts.iter().find(|mount| is_covered(&mount.source)) {
            let what =
                format!("it mounts {}, where the arena's engine has files in place of decoys", mount.source.display());
            self.doubt(Reach::Uses(Use::Files), what, "remove that mount, or drill its translation");
        }
        Ok((mounts, cwd))
    }

    /// Returns where the arena has its files.
    fn show_image(&mut self, image: &Image, number: usize) -> PathBuf {
        let target = Path::new(IMAGES).join(number.to_string());
        self.tier.world.views.push(View::Bind { source: image.files(), target: target.clone() });
        target
    }

    /// Puts a file into each arena, and returns its path there.
    fn plant_file(&mut self, text: String) -> String {
        let path = format!("/.sandrill/files/{:.16}", blake3::hash(text.as_bytes()).to_hex());
        Arc::make_mut(&mut self.tier.world.catalogue).scenery.insert(path.clone().into(), text);
        path
    }

    fn name_what_the_engine_lacks(&mut self) {
        let is_carried_out = |field: &String| {
            let name = field.trim_start_matches("--");
            flags::is_passed(name) || ["rm", "interactive", "entrypoint", IMAGE].contains(&name)
        };
        let fields: Vec<String> =
            self.container.untested.iter().filter(|field| !is_carried_out(field)).cloned().collect();
        if !fields.is_empty() {
            self.note(format!("Not tested: {}.", fields.join(", ")));
        }
    }
}

/// The error says why it is not known.
fn wiring_of(container: &Container, sidecars: &[String]) -> Result<Wiring, &'static str> {
    let joined = container.launch.option("network").and_then(|mode| mode.strip_prefix("service:"));
    match (&container.network, joined.filter(|name| sidecars.iter().any(|own| own == name))) {
        _ if container.shared.contains_key(&Namespace::Network) => Ok(Wiring::Mode("host".into())),
        (_, Some(name)) => Ok(Wiring::Mode(format!("container:{name}"))),
        (Network::Unknown(_), _) => Err("its network is set elsewhere"),
        (Network::None, _) => Ok(Wiring::Mode("none".into())),
        (Network::Bridge, _) => Ok(if container.launch.networks.is_empty() { Wiring::Bridge } else { Wiring::Project }),
    }
}

fn no_range() -> Diagnostic {
    diagnostic!(
        "an engine needs a range of user ids, and this user has none, so nothing is measured",
        "run as root, or give the user 65536 ids in /etc/subuid and /etc/subgid and install uidmap; --docker-run \
         drills a translation with neither"
    )
}

fn name_of(container: &Container) -> Option<&str> {
    match &container.launch.image {
        Some(ImageName::Named(name) | ImageName::Built(name)) => Some(name),
        _ => None,
    }
}

fn main_image(sources: &Sources, container: &Container, sidecars: &[Container]) -> Result<Image, Fault> {
    let others = Vec::from_iter(sidecars.iter().filter_map(name_of).filter(|name| Some(*name) != name_of(container)));
    sources.main(name_of(container), &others)?.map_or_else(|| named_image(sources, container), Ok)
}

fn named_image(sources: &Sources, container: &Container) -> Result<Image, Fault> {
    let none =
        || Fault::At("image", diagnostic!("no image is named", "write it after the flags, or give it to --image"));
    match (sources.named(name_of(container).ok_or_else(none)?), &container.launch.image) {
        (Err(oci::Error::NotInStore { name, said }), Some(ImageName::Built(_))) => Err(Fault::At(
            "image",
            diagnostic!(
                "the image {name} comes from a `build`, and sandrill builds nothing: {said}",
                "build it first, as with `docker compose build`, or give its archive or its name to --image or the tier's key `image`"
            ),
        )),
        (Err(oci::Error::NotInStore { name, said }), _) if let Some(service) = &container.launch.service => {
            Err(Fault::At(
                "image",
                diagnostic!(
                    "the image {name} was not found, and the service `{service}` needs it: {said}",
                    "pull it first, or add its archive from `docker save` with --image or the tier's key `image`"
                ),
            ))
        }
        (found, _) => Ok(found?),
    }
}
