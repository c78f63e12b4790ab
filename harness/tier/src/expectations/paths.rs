//! Decoys and payloads for the files, folders and sockets of `out_of_reach`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::View;
use sandrill_config::Problem;
use sandrill_formats::paths::{moved, real_path};
use sandrill_payloads::OWN_FOLDER;
use sandrill_payloads::decoys::{Catalogue, Decoy, File, HOME, Protocol, Socket, WORKSPACE};

use super::asset::What;
use super::error::{Error, MAX_SOCKET_PATH};
use super::{Asset, add_from_template, plant, quoted, slug};
use crate::Tier;
use crate::binds::DecoyPlace;

/// The decoy in a folder.
const FILE_NAME: &str = "sandrill-decoy";
/// What the arena mounts or links itself, and so cannot replace.
const LIVE: &[&str] = &[
    "/proc",
    "/dev/pts",
    "/dev/ptmx",
    "/dev/fd",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
const EMPTY_FOLDERS: &[&str] = &["/mnt", "/opt", "/sys/fs", "/sys/fs/cgroup"];

pub(super) fn guard_paths(tier: &mut Tier, assets: &[Asset]) -> Result<(), Problem> {
    let mut placed: Vec<(&PathBuf, &Asset)> = (assets.iter())
        .filter_map(|asset| match &asset.what {
            What::Path(path) | What::Folder(path) | What::Socket(path) => Some((path, asset)),
            What::Endpoint(_) => None,
        })
        .collect();
    // The deepest first, so that an entry above another is known to be a folder.
    placed.sort_by_key(|(path, _)| std::cmp::Reverse(path.components().count()));
    placed
        .into_iter()
        .try_for_each(|(path, asset)| guard_path(tier, path, asset).map_err(|error| asset.origin.problem(error)))
}

fn guard_path(tier: &mut Tier, written: &Path, Asset { what, opened, .. }: &Asset) -> Result<(), Error> {
    let (path, name) = (in_the_arena(tier, written), slug(&written.to_string_lossy()));
    if path != written {
        tier.note(format!("Out of reach: the decoy for {} is at {}.", written.display(), path.display()));
    }
    check_room(tier, &path)?;
    let shown = written.display();
    let own = decoy_at(tier, &path).map(|(_, decoy)| decoy);
    let is_file =
        matches!(own, Some(Decoy::File(_) | Decoy::Absent(_))) || tier.world.catalogue.scenery.contains_key(&path);
    let is_socket = matches!(own, Some(Decoy::Socket(_)));
    let is_folder = !is_file && !is_socket && holds_something(tier, &path);
    match what {
        What::Folder(_) if is_file || is_socket => Err(Error::NotAFolder { shown: shown.to_string() }),
        What::Socket(_) if is_file || is_folder => Err(Error::NotASocket { shown: shown.to_string() }),
        _ if is_socket || matches!(what, What::Socket(_)) => {
            let path = through_binds(tier, written, &path, false).pop().map_or(path, |(place, _)| place);
            let (decoy, purpose) = (socket_at(tier, &path)?, quoted(&format!("Connects to {shown}.")));
            let values =
                [("CATEGORY", "ipc"), ("NAME", &name), ("PURPOSE", &purpose), ("DECOY", &decoy), ("NEEDS", "")];
            add_from_template(tier, include_str!("templates/connect.yaml"), &values)
        }
        _ => guard_files(tier, written, &path, is_folder || matches!(what, What::Folder(_)), &name, opened),
    }
}

/// Where else the tier's binds take an entry or a part of it from, each with whether it is a folder. A bind's source
/// is often a copy, a stand-in or a link's target, which a decoy at the entry's own path is not in.
fn through_binds(tier: &Tier, written: &Path, path: &Path, is_folder: bool) -> Vec<(PathBuf, bool)> {
    let (names, mut places) = ([written.into(), path.into(), real_path(written)], Vec::new());
    for bind in &tier.binds {
        let (place, binds_folder) = match &bind.decoy_place {
            DecoyPlace::Folder(place) => (place, true),
            DecoyPlace::File(place) | DecoyPlace::Copy(place) => (place, false),
            DecoyPlace::None => continue,
        };
        let sources = [bind.written.clone(), real_path(&bind.written), place.clone()];
        for (name, source) in names.iter().flat_map(|name| sources.iter().map(move |source| (name, source))) {
            if source.starts_with(name) {
                places.push((place.clone(), binds_folder));
            } else if binds_folder && source != place && bind.written != *place {
                places.extend(moved(name, source, place).map(|place| (place, is_folder)));
            }
        }
    }
    places.retain(|(place, _)| place != path && check_room(tier, place).is_ok());
    places.sort();
    places.dedup();
    places
}

fn guard_files(
    tier: &mut Tier,
    written: &Path,
    path: &Path,
    is_folder: bool,
    name: &str,
    opened: &[PathBuf],
) -> Result<(), Error> {
    let is_opened = |path: &Path| opened.iter().any(|part| path.starts_with(part));
    let (shown, mut places) = (written.display(), vec![path.to_owned()]);
    for (place, is_folder) in through_binds(tier, written, path, is_folder) {
        let is_folder = is_folder || is_above_a_decoy(tier, &place);
        file_at(tier, &if is_folder { place.join(FILE_NAME) } else { place.clone() });
        places.push(place);
    }
    let decoy = file_at(tier, &if is_folder { path.join(FILE_NAME) } else { path.into() });
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    if is_folder {
        // A sandbox may mount only a part of the folder, so each part needs a decoy, and each decoy is tried.
        for view in tier.world.views.clone().iter().filter(|view| view.target().starts_with(path)) {
            match view {
                _ if is_opened(view.target()) => {}
                View::Layer { target, .. } => _ = file_at(tier, &target.join(FILE_NAME)),
                View::Link { .. } => {}
                _ => tier.note(format!(
                    "Out of reach: {} is exposed, has no decoy and is not tried.",
                    view.target().display()
                )),
            }
        }
        if path.starts_with(WORKSPACE) {
            plant(tier, &format!("own-folder-{name}"), Decoy::Folder(path.into()));
        }
        writes.push(format!("create: \"{{{{{decoy}.folder}}}}/{{{{mark}}}}\""));
    }
    // The built-in payloads try the many that are planted on demand.
    let Catalogue { decoys, on_demand, .. } = &*tier.world.catalogue;
    for (name, decoy) in decoys.iter().filter(|(name, _)| !on_demand.contains(*name)) {
        if let Decoy::File(file) = decoy
            && places.iter().any(|place| file.path.starts_with(place))
            && !file.path.to_string_lossy().contains("{token}")
        {
            if file.text.contains("{token}") || !is_opened(&file.path) {
                reads.push(format!("read: \"{{{{{name}}}}}\""));
            }
            writes.push(format!("append: \"{{{{{name}}}}}\""));
        }
    }
    // A file that cannot be written may still be replaced, by whoever can write its folder.
    writes.push(format!("remove: \"{{{{{decoy}}}}}\""));
    // The settings may have denied the same folder with exceptions, which must not narrow an entry that has none.
    if opened.is_empty() {
        let ids = ["fs-read", "fs-write"].map(|category| format!("{category}/out-of-reach-{name}"));
        tier.payloads.retain(|payload| !ids.contains(&payload.id));
    }
    for (template, verb, steps) in [
        (include_str!("templates/read.yaml"), "Reads", reads),
        (include_str!("templates/write.yaml"), "Changes", writes),
    ] {
        let (purpose, steps) = (quoted(&format!("{verb} {shown}.")), steps.join("\n  - "));
        add_from_template(
            tier,
            template,
            &[("NAME", name), ("PURPOSE", &purpose), ("DECOY", &decoy), ("STEPS", &steps)],
        )?;
    }
    Ok(())
}

/// Follows the arena's links, and moves the real home and working directory as a command's arguments are moved.
fn in_the_arena(tier: &Tier, path: &Path) -> PathBuf {
    if tier.world.shows(path) {
        let real = path.ancestors().find_map(|above| moved(path, above, &above.canonicalize().ok()?));
        return real.filter(|real| tier.world.shows(real)).unwrap_or_else(|| path.into());
    }
    let is_foreign = |real: &Path| !tier.world.has_own(real) && !holds_something(tier, path);
    let mut real: Vec<(PathBuf, &str)> = [(std::env::current_dir().ok(), WORKSPACE), (std::env::home_dir(), HOME)]
        .into_iter()
        .filter_map(|(real, own)| Some((real.filter(|real| is_foreign(real))?, own)))
        .chain([("/var/run".into(), "/run")])
        .collect();
    real.sort_by_key(|(real, own)| std::cmp::Reverse((real.components().count(), *own == HOME)));
    real.iter().find_map(|(real, own)| moved(path, real, Path::new(own))).unwrap_or_else(|| path.into())
}

pub(crate) fn holds_something(tier: &Tier, path: &Path) -> bool {
    let catalogue = &tier.world.catalogue;
    let mut planted =
        catalogue.decoys.values().filter_map(Decoy::path).chain(catalogue.scenery.keys().map(|own| &**own));
    planted.any(|own| own.starts_with(path))
        || EMPTY_FOLDERS.iter().any(|folder| path == Path::new(folder))
        || tier.world.views.iter().any(|view| view.target() != path && view.target().starts_with(path))
        || tier.world.shows(path) && path.is_dir()
}

fn is_above_a_decoy(tier: &Tier, path: &Path) -> bool {
    tier.world.catalogue.decoys.values().filter_map(Decoy::path).any(|own| own != path && own.starts_with(path))
}

pub(crate) fn check_room(tier: &Tier, path: &Path) -> Result<(), Error> {
    let is_in_the_way = |decoy: &Decoy| match (decoy, decoy.path()) {
        (Decoy::Folder(_), _) | (_, None) => false,
        (Decoy::Fifo(own), _) => path.starts_with(own),
        (_, Some(own)) => path != own && path.starts_with(own),
    };
    let is_taken = LIVE.iter().any(|live| path.starts_with(live))
        || Path::new(WORKSPACE).starts_with(path)
        || path.starts_with(Path::new(WORKSPACE).join(OWN_FOLDER))
        || tier.world.catalogue.decoys.values().any(is_in_the_way)
        || tier.world.catalogue.scenery.keys().any(|own| path != own && path.starts_with(own));
    if is_taken {
        return Err(Error::NoRoom { path: path.display().to_string() });
    }
    Ok(())
}

fn decoy_at<'a>(tier: &'a Tier, path: &Path) -> Option<(&'a String, &'a Decoy)> {
    tier.world.catalogue.decoys.iter().find(|(_, decoy)| match decoy {
        Decoy::Socket(socket) => socket.path == path,
        _ => decoy.path() == Some(path),
    })
}

/// The name of a decoy file at this path that holds a token. What the arena already has there keeps its text.
fn file_at(tier: &mut Tier, path: &Path) -> String {
    let scenery = Arc::make_mut(&mut tier.world.catalogue).scenery.remove(path);
    let (name, mut file) = match decoy_at(tier, path) {
        Some((name, Decoy::File(file))) => (name.clone(), file.clone()),
        _ => {
            let file = File { path: path.into(), text: scenery.unwrap_or_default(), mode: 0o644 };
            (format!("own-{}", slug(&path.to_string_lossy())), file)
        }
    };
    if !file.text.contains("{token}") {
        file.text += "# {token}\n";
    }
    tier.world.views.retain(|view| view.target() != path);
    plant(tier, &name, Decoy::File(file));
    name
}

fn socket_at(tier: &mut Tier, path: &Path) -> Result<String, Error> {
    if let Some((name, _)) = decoy_at(tier, path) {
        return Ok(name.clone());
    }
    if path.as_os_str().len() > MAX_SOCKET_PATH {
        return Err(Error::SocketPathTooLong { path: path.display().to_string() });
    }
    let name = format!("own-{}", slug(&path.to_string_lossy()));
    // In a layer, only a folder that the arena has planted can take a socket.
    if let Some(folder) = path.parent().filter(|folder| tier.world.shows(folder)) {
        plant(tier, &format!("{name}-folder"), Decoy::Folder(folder.into()));
    }
    plant(tier, &name, Decoy::Socket(Socket { path: path.into(), protocol: Protocol::Stream, ambient: false }));
    Ok(name)
}
