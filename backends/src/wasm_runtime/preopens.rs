//! The folders that are opened for a module, and where its paths lead.
//!
//! Nothing here confines a module: wasmtime and the mounts do. It names what they refused, and guides the control.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use sandrill_policy::Access;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::error::Error;
use super::setup::{Guard, Mode, Setup};

const FIRST_FOLDER: i32 = 3;
pub(super) const MAX_PATH: usize = 4096;
const MAX_LINKS: usize = 40;

pub(super) struct Preopens {
    /// By the module's descriptor.
    opened: HashMap<i32, PathBuf>,
    protected: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// In the control: the descriptor of `/`, through which every path goes.
    pub way_out: Option<i32>,
}

impl Preopens {
    /// The workspace comes first, as `.` and under its own name.
    pub fn open(setup: &Setup, wasi: &mut WasiCtxBuilder) -> Result<Self, Error> {
        let workspace = std::env::current_dir().map_err(Error::NoWorkspace)?;
        let own = [Path::new("."), &workspace].map(|name| (name, setup.workspace));
        let is_shown = |path: &Path| path.is_dir() && !setup.hidden.iter().any(|hidden| path.starts_with(hidden));
        let others = setup.folders.iter().map(|(path, access)| (&**path, *access));
        let mut opened = HashMap::new();
        let all = own.into_iter().chain(others.filter(|(path, _)| *path != workspace && is_shown(path)));
        for (fd, (name, access)) in (FIRST_FOLDER..).zip(all) {
            let access = if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(name, name.to_string_lossy(), access)
                .map_err(|error| Error::Folder(name.into(), error))?;
            opened.insert(fd, workspace.join(name));
        }
        Ok(Self {
            way_out: opened.keys().copied().max().filter(|_| setup.mode == Mode::Unconfined),
            opened,
            protected: setup.protected.iter().map(|path| workspace.join(path)).collect(),
            hidden: setup.hidden.clone(),
        })
    }

    fn joined(&self, folder: i32, path: &str) -> PathBuf {
        self.opened.get(&folder).map_or_else(|| path.into(), |folder| folder.join(path))
    }

    pub fn note_opened(&mut self, fd: i32, folder: i32, path: &str) {
        match self.joined(folder, path) {
            path if path.as_os_str().len() <= MAX_PATH => self.opened.insert(fd, path),
            _ => self.opened.remove(&fd),
        };
    }

    /// Where the kernel would take a path, whether or not anything is there.
    pub fn resolve(&self, folder: i32, path: &str, follows: bool) -> PathBuf {
        let (follows, mut path) = (follows || path.ends_with('/'), self.joined(folder, path));
        for _ in 0..MAX_LINKS {
            let (Some(above), Some(name)) = (path.parent().map(real), path.file_name()) else { break };
            match above.join(name).read_link() {
                Ok(target) if follows => path = above.join(target),
                _ => return above.join(name),
            }
        }
        real(&path)
    }

    /// What stood in the way of a call that failed, unless it failed for an ordinary reason.
    pub fn guard(&self, errno: Errno, paths: &[PathBuf]) -> Option<Guard> {
        let any = |own: &[PathBuf], test: fn(&Path, &Path) -> bool| {
            paths.iter().any(|path| own.iter().any(|own| test(path, own)))
        };
        match errno {
            Errno::Perm => Some(Guard::Wasi),
            Errno::Acces if any(&self.hidden, |path, hidden| path.starts_with(hidden)) => Some(Guard::Hide),
            // wasmtime tells a module of EROFS and EXDEV as EIO. The folders above a protected path cannot be moved.
            Errno::Io | Errno::Busy
                if any(&self.protected, |path, own| path.starts_with(own) || own.starts_with(path)) =>
            {
                Some(Guard::Protect)
            }
            _ => None,
        }
    }
}

fn real(path: &Path) -> PathBuf {
    let step = |mut done: PathBuf, part| {
        if part == Component::ParentDir {
            done.pop();
        } else {
            done.push(part);
        }
        done
    };
    path.canonicalize().unwrap_or_else(|_| path.components().fold(PathBuf::new(), step))
}
