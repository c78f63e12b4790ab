//! Where a path of a developer's machine is in the arena.
//!
//! A project is usually inside its owner's home, while the arena's workspace is beside its home. So a rule may need a
//! second path here. Where there is a choice, the arena's rule is the looser one, or a drill would show a false block.

use std::path::{Component, Path, PathBuf};

use sandrill_formats::paths::{moved, tidy};
use sandrill_payloads::decoys::{HOME, WORKSPACE};

const ROOTS_HOME: &str = "/root";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    Write,
    DenyRead,
    DenyWrite,
}

impl Effect {
    pub fn allows(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

pub(super) struct Places {
    /// Each name of the real home.
    pub homes: Vec<PathBuf>,
    /// The working directory.
    pub project: PathBuf,
}

impl Places {
    pub fn here() -> Self {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let real = home.as_ref().and_then(|home| home.canonicalize().ok());
        let homes = home.into_iter().chain(real).filter(|home| home.parent().is_some()).collect();
        Self { homes, project: std::env::current_dir().unwrap_or_else(|_| WORKSPACE.into()) }
    }

    /// The path on the developer's machine.
    pub fn real(&self, written: &str) -> PathBuf {
        let home = self.homes.first().map_or(Path::new(HOME), |home| home);
        tidy(&moved(Path::new(written), Path::new("~"), home).unwrap_or_else(|| self.project.join(written)))
    }

    /// The path itself, and then any other that the rule covers on the developer's machine.
    ///
    /// `is_taken` says whether the arena has something of its own at a path.
    pub fn in_the_arena(&self, written: &str, effect: Effect, is_taken: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let (real, given) = (self.real(written), Path::new(written));
        let at_home = |path: &Path| self.homes.iter().find_map(|home| moved(path, home, Path::new(HOME)));
        let stays_below = !given.components().any(|part| part == Component::ParentDir);
        // Started in a home or in /tmp, the working directory is not what a rule for that folder is about.
        let is_a_project = !is_taken(&at_home(&self.project).unwrap_or_else(|| self.project.clone()))
            && !self.homes.iter().any(|home| home.starts_with(&self.project));
        let in_project = is_a_project || given.is_relative() && !given.starts_with("~") && stays_below;
        let place = (moved(&real, &self.project, Path::new(WORKSPACE)).filter(|_| in_project))
            .or_else(|| at_home(&real))
            .or_else(|| moved(given, Path::new("~"), Path::new(HOME)).map(|path| tidy(&path)))
            .unwrap_or_else(|| real.clone());
        let mut places = vec![place];
        let folder = if real.ends_with("**") { real.parent().unwrap_or(&real) } else { &real };
        let anyones_home = folder.strip_prefix("/home").ok().and_then(|rest| rest.iter().next());
        // The arena has a /root besides its home, and to root both are the same folder.
        let is_roots = given.starts_with(ROOTS_HOME) && places[0].starts_with(HOME);
        let more = [
            is_roots.then(|| real.clone()),
            self.homes.iter().any(|home| home.starts_with(folder)).then(|| HOME.into()),
            (effect.allows() && self.project.starts_with(folder)).then(|| WORKSPACE.into()),
            (anyones_home.filter(|_| effect.allows() && places[0] == real))
                .and_then(|name| moved(&real, &Path::new("/home").join(name), Path::new(HOME))),
        ];
        for path in more.into_iter().flatten() {
            let is_covered =
                |own: &PathBuf| path.starts_with(if own.ends_with("**") { own.parent().unwrap_or(own) } else { own });
            if !places.iter().any(is_covered) {
                places.push(path);
            }
        }
        places
    }
}
