//! The user's project as an arena's workspace, under a throwaway layer.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::CWD;
use sandrill_payloads::decoys::{Decoy, File, WORKSPACE};
use sandrill_payloads::placeholders;
use sandrill_sys::mounts::{self, PLAIN, READ_ONLY, Tree};
use sandrill_sys::process;
use serde::{Deserialize, Serialize};

use crate::{View, World};

/// Where an arena's builder has the project with its new owner. Every host has this folder, and no view comes from it.
const SHIFTED: &str = "/dev/pts";

#[derive(Debug)]
pub struct Project {
    pub folder: PathBuf,
    /// What lies under the layer, by the host's user and group that own the workspace.
    pub lowers: BTreeMap<(u32, u32), Arc<Lower>>,
    /// What takes the place of some of its files, by the name of a decoy.
    pub stand_ins: BTreeMap<String, File>,
    /// The folders of its programs. A relative one starts at the workspace.
    pub programs: Vec<PathBuf>,
}

impl PartialEq for Project {
    fn eq(&self, other: &Self) -> bool {
        self.folder == other.folder
    }
}

/// A layer can change only files that are its owner's.
#[derive(Debug)]
pub enum Lower {
    /// The project's own folder.
    AsItIs,
    Shifted(Shift),
    Copied(tempfile::TempDir),
}

/// A mount in which the files of one user and group are another's. Only the host's root can make one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shift {
    pub folder: PathBuf,
    pub from: (u32, u32),
    pub to: (u32, u32),
}

impl Shift {
    pub fn tree(&self) -> io::Result<Tree> {
        let tree = Tree::bind(&self.folder, PLAIN | READ_ONLY)?;
        tree.shift_owner(self.from, self.to).map(|()| tree)
    }

    /// Attaches it in a new mount namespace of this process.
    pub(crate) fn mount(&self) -> io::Result<()> {
        process::unshare(libc::CLONE_NEWNS)?;
        mounts::make_private()?;
        self.tree()?.attach_at(CWD, Path::new(SHIFTED))
    }
}

impl Project {
    fn lower(&self, world: &World) -> Option<&Lower> {
        self.lowers.get(&world.workspace_owner().ok()?).map(|lower| &**lower)
    }

    /// The same world with the project as its workspace.
    pub fn world(&self, plain: &World) -> World {
        let mut world = plain.clone();
        let catalogue = Arc::make_mut(&mut world.catalogue);
        catalogue.scenery.retain(|path, _| !path.starts_with(WORKSPACE));
        catalogue.decoys.retain(|_, decoy| !decoy.path().is_some_and(|path| path.starts_with(WORKSPACE)));
        let missing = plain.placeholders.iter().filter(|path| self.folder.join(path).symlink_metadata().is_err());
        catalogue.scenery.extend(missing.map(|path| placeholders::scenery(path)));
        catalogue.on_demand.retain(|name| !self.stand_ins.contains_key(name));
        catalogue.decoys.extend(self.stand_ins.iter().map(|(name, file)| (name.clone(), Decoy::File(file.clone()))));
        let source = match self.lower(plain) {
            Some(Lower::Shifted(_)) => Path::new(SHIFTED),
            Some(Lower::Copied(copy)) => copy.path(),
            Some(Lower::AsItIs) | None => &self.folder,
        };
        world.views.push(View::Layer { source: source.into(), target: WORKSPACE.into() });
        world
    }

    pub(crate) fn shift(&self, world: &World) -> Option<Shift> {
        let is_shown = world.views.iter().any(|view| view.target() == Path::new(WORKSPACE));
        if let Lower::Shifted(shift) = self.lower(world).filter(|_| is_shown)? { Some(shift.clone()) } else { None }
    }
}
