//! A place in the arena for each bind's source: the arena's own, the host's under a layer, or a stand-in.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::is_system;
use sandrill_config::Diagnostic;
use sandrill_formats::nsjail::config::Mount;
use sandrill_formats::paths::{holds_devices, real_path, tidy};
use sandrill_payloads::decoys::{Decoy, WORKSPACE};

use super::{FILES, Setup, text};
use crate::Fault;
use crate::binds::{Bind, DecoyPlace, arena_path, is_planted, spare_place};
use crate::settings::{DEVICES, SOCKETS};

/// Where a host keeps secrets and live state. Naming them in a file is not enough to bring them into an arena.
const PERSONAL: &[&str] = &["/etc", "/run", "/var/run", "/root", "/home"];

/// The host's devices that an arena has.
const LOCKED: &[&str] = &["null", "zero", "full", "random", "urandom", "tty"];

/// What the arena has without a decoy or scenery saying so.
const BUILT: &str = "/proc /dev/pts /dev/ptmx /dev/fd /dev/stdin /dev/stdout /dev/stderr /dev/null /dev/zero /dev/full \
    /dev/random /dev/urandom /dev/tty";

/// A folder that stands for the root of the machine that production runs on.
pub(super) struct Rootfs {
    pub folder: PathBuf,
    /// What the file binds at `/`, which is that folder's path in production.
    written: Option<PathBuf>,
}

impl Rootfs {
    pub fn new(folder: &Path, mounts: &[Mount]) -> Result<Self, Fault> {
        let real = folder.canonicalize().ok().filter(|real| real.is_dir());
        let problem = |what: &str| {
            Fault::At("rootfs", Diagnostic::new(format!("{} {what}", folder.display()), "give an unpacked root folder"))
        };
        let folder = real.ok_or_else(|| problem("is not a folder"))?;
        if folder == Path::new("/") || std::env::home_dir().is_some_and(|home| home.starts_with(&folder)) {
            return Err(problem("holds your home"));
        }
        let root = mounts.iter().rfind(|mount| mount.shows_source() && mount.dst == "/");
        Ok(Self { folder, written: root.map(|mount| mount.src.clone().into()).filter(|src| src != Path::new("/")) })
    }

    /// The host's path for a mount's source, if it comes from here.
    pub fn find(&self, mount: &Mount) -> Option<PathBuf> {
        let source = Path::new(&mount.src);
        match self.written.as_ref().and_then(|root| source.strip_prefix(root).ok()) {
            _ if mount.dst == "/" => Some(self.folder.clone()),
            Some(rest) => Some(self.resolve(&Path::new("/").join(rest))),
            None => Some(self.resolve(source))
                .filter(|found| is_system(source) || source.starts_with("/opt") && found.exists()),
        }
    }

    /// Follows links as a process whose root this is would, so none leads out to the host.
    fn resolve(&self, path: &Path) -> PathBuf {
        let real = |inside: &Path| self.folder.components().chain(inside.components().skip(1)).collect::<PathBuf>();
        let mut path = path.to_owned();
        for _ in 0..40 {
            let link = path.ancestors().filter_map(|part| Some((part, fs::read_link(real(part)).ok()?))).last();
            let Some((part, to)) = link else { return real(&path) };
            let rest = path.strip_prefix(part).unwrap_or(&path);
            path = tidy(&text(&part.parent().unwrap_or(part).join(to).join(rest)));
        }
        self.folder.join("a loop of links")
    }

    fn place() -> PathBuf {
        Path::new(FILES).join("rootfs")
    }

    fn in_arena(&self, real: &Path) -> PathBuf {
        Self::place().components().chain(real.strip_prefix(&self.folder).unwrap_or(real).components()).collect()
    }

    pub fn on_host(&self, place: &Path) -> Option<PathBuf> {
        Some(self.folder.join(place.strip_prefix(Self::place()).ok()?))
    }
}

impl Setup<'_> {
    pub(super) fn place_sources(&mut self, mounts: &mut Vec<Mount>, rootfs: Option<&Rootfs>) -> Result<(), Fault> {
        if let Some(rootfs) = rootfs {
            let shown = self.tier.world.show(&rootfs.folder, &Rootfs::place());
            shown.map_err(|error| Fault::At("rootfs", Diagnostic::of(error)))?;
        }
        let given = mounts.to_vec();
        let (mut binds, mut devices, mut sockets) = (Vec::<(Bind, PathBuf)>::new(), Vec::new(), Vec::new());
        let mut on_host = vec![None; mounts.len()];
        for (mount, on_host) in mounts.iter_mut().zip(&mut on_host).filter(|(mount, _)| mount.shows_source()) {
            let written = PathBuf::from(&mount.src);
            let in_rootfs = rootfs.and_then(|rootfs| rootfs.find(mount).map(|real| (rootfs.in_arena(&real), real)));
            *on_host = Some(in_rootfs.as_ref().map_or_else(|| real_path(&written), |(_, real)| real.clone()));
            if in_rootfs.is_none() && holds_devices(&written) {
                devices.push(mount.src.clone());
            }
            let is_socket = fs::metadata(&written).is_ok_and(|found| found.file_type().is_socket())
                || written.extension().is_some_and(|ending| ending == "sock" || ending == "socket");
            if is_socket && !is_planted(&self.tier.world, &arena_path(&self.tier.world, &written)) {
                sockets.push(mount.src.clone());
            }
            let (place, decoy_place) = match (binds.iter().find(|(bind, _)| bind.written == written), in_rootfs) {
                (Some((bind, place)), _) => (place.clone(), bind.decoy_place.clone()),
                (None, Some((place, real))) => self.hosts(mount, &given, &real, place, binds.len()),
                (None, None) => self.locate(mount, &given, binds.len())?,
            };
            // The arena has locked these read-only, and nsjail stops if it cannot undo that. Writing to them still works.
            if mount.rw && LOCKED.iter().any(|device| place == Path::new("/dev").join(device)) {
                mount.rw = false;
                self.changed(
                    "single devices such as /dev/null are bound read-only, which does not stop writes to them",
                );
            }
            mount.src = text(&place);
            binds.push((Bind { written, target: mount.dst.clone().into(), decoy_place }, place));
        }
        for (setting, what, sources) in [(&DEVICES, "devices", devices), (&SOCKETS, "sockets", sockets)] {
            if !sources.is_empty() {
                self.tier.add_setting(
                    setting,
                    "mount",
                    format!("the host's {what} are bound: {}", sources.join(", ")),
                )?;
            }
        }
        let mut binds: Vec<Bind> = binds.into_iter().map(|(bind, _)| bind).collect();
        binds.extend(self.match_submounts(mounts, &on_host)?);
        self.tier.lay_decoys(binds, &self.spec.private)
    }

    fn locate(&mut self, mount: &Mount, all: &[Mount], number: usize) -> Result<(PathBuf, DecoyPlace), Fault> {
        let (written, world) = (Path::new(&mount.src), &self.tier.world);
        let (own, real) = (arena_path(world, written), real_path(written));
        if own != written {
            self.changed(format_args!("the arena's {} stands for {}", own.display(), written.display()));
        } else if BUILT.split(' ').any(|built| own.starts_with(built)) {
            return Ok((own, DecoyPlace::None));
        } else if world.shows(written) && world.shows(&real) {
            return Ok(self.hosts(mount, all, &real, real.clone(), number));
        }
        let world = &self.tier.world;
        if is_planted(world, &own) {
            let decoy_place = DecoyPlace::at_planted(world, &own);
            return Ok((own, decoy_place));
        }
        let is_personal = |path: &Path| {
            let home = std::env::home_dir().filter(|home| home != Path::new("/"));
            world.has_own(path)
                || PERSONAL.iter().any(|folder| path.starts_with(folder))
                || home.is_some_and(|home| path.starts_with(&home) || home.starts_with(path))
        };
        // A file that others may not read is someone's secret.
        let is_public =
            fs::metadata(&real).is_ok_and(|found| (found.is_dir() || found.is_file()) && found.mode() & 0o004 != 0);
        if is_public && !is_personal(written) && (world.shows(&real) || !is_personal(&real)) {
            if real.is_dir() {
                self.tier.world.expose(&real).map_err(|message| Fault::At("nsjail", message))?;
            }
            return Ok(self.hosts(mount, all, &real, real.clone(), number));
        }
        // What the host has at this path must not show through a layer that is above the stand-in.
        let place = if world.shows(&own) { spare_place(number) } else { own };
        Ok(self.stand_in(mount, all, place, is_public))
    }

    /// The host's `real`, which the arena shows at `place` if it is a folder.
    fn hosts(
        &mut self,
        mount: &Mount,
        all: &[Mount],
        real: &Path,
        place: PathBuf,
        number: usize,
    ) -> (PathBuf, DecoyPlace) {
        match fs::metadata(real) {
            Ok(found) if found.is_dir() => (place.clone(), DecoyPlace::Folder(place)),
            Ok(found) if found.is_file() => {
                let is_writable = all.iter().any(|other| other.src == mount.src && other.rw);
                (spare_place(number), self.tier.show_file(real, spare_place(number), is_writable))
            }
            Ok(_) => self.stand_in(mount, all, spare_place(number), false),
            Err(_) => self.stand_in(mount, all, place, false),
        }
    }

    fn stand_in(
        &mut self,
        mount: &Mount,
        all: &[Mount],
        place: PathBuf,
        could_be_exposed: bool,
    ) -> (PathBuf, DecoyPlace) {
        let is_below = |path: &String, above: &String| path != above && Path::new(path).starts_with(above);
        let source = Path::new(&mount.src);
        let looks_like_a_file = source
            .extension()
            .is_some_and(|ending| ending != "d" && !ending.to_string_lossy().starts_with(|c: char| c.is_ascii_digit()))
            || Path::new(&mount.dst).is_file();
        let is_folder = mount.dst == "/"
            || all.iter().any(|other| {
                is_below(&other.dst, &mount.dst) || other.shows_source() && is_below(&other.src, &mount.src)
            })
            || mount.is_dir.or(fs::metadata(source).ok().map(|found| found.is_dir())).unwrap_or(!looks_like_a_file);
        let hint = if could_be_exposed { "; --expose shows the real one" } else { "" };
        self.changed(format_args!(
            "a stand-in {} takes the place of {}{hint}",
            if is_folder { "folder" } else { "file" },
            mount.src
        ));
        let decoy_place = if place.starts_with(WORKSPACE) {
            let file = if is_folder { place.join(".keep") } else { place.clone() };
            Arc::make_mut(&mut self.tier.world.catalogue).scenery.insert(file, String::new());
            DecoyPlace::None
        } else if is_folder {
            DecoyPlace::Folder(place.clone())
        } else {
            // Programs fail on an empty /etc/passwd or /etc/hosts, which production's file is not.
            let (catalogue, target) = (Arc::make_mut(&mut self.tier.world.catalogue), Path::new(&mount.dst));
            let public = catalogue.decoys.values().find_map(|decoy| match decoy {
                Decoy::File(file) if file.path == target && !file.text.contains("{token}") => Some(&file.text),
                _ => None,
            });
            if let Some(text) = catalogue.scenery.get(target).or(public).cloned() {
                catalogue.scenery.insert(place.clone(), text);
            }
            DecoyPlace::File(place.clone())
        };
        (place, decoy_place)
    }
}
