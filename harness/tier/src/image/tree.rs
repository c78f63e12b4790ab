//! A staging folder that stands for the guest's `/`. Links in it are followed as the guest would follow them, so nothing
//! that a package holds leads outside it.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use tar::EntryType;
use wildmatch::WildMatch;

use super::error::{BuildError, cannot_write};
use super::{recipe, tool};

const MAX_LINKS: usize = 40;

pub struct Tree {
    top: PathBuf,
    pruned: Vec<WildMatch>,
}

impl Tree {
    /// Starts with a merged `/usr`.
    pub fn new(top: PathBuf) -> Result<Self, BuildError> {
        for name in ["bin", "sbin", "lib", "lib64"] {
            let target = Path::new("usr").join(name);
            make_folders(&top.join(&target))
                .and_then(|()| symlink(target, top.join(name)))
                .map_err(cannot_write(&top))?;
        }
        Ok(Self { top, pruned: recipe::pruned().map(WildMatch::new).collect() })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Where a path of the guest's is on the host, with no link left in it. It need not exist.
    pub fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let mut at = self.top.clone();
        self.follow(&mut at, path.as_ref(), &mut 0)?;
        Ok(at)
    }

    fn follow(&self, at: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::RootDir => at.clone_from(&self.top),
                Component::ParentDir if *at != self.top => _ = at.pop(),
                Component::Normal(name) => match fs::read_link(at.join(name)) {
                    Ok(_) if *links == MAX_LINKS => return Err(rustix::io::Errno::LOOP.into()),
                    Ok(target) => {
                        *links += 1;
                        self.follow(at, &target, links)?;
                    }
                    Err(_) => at.push(name),
                },
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes the folders above a path and removes the file or link that is there, so that a write follows no link.
    pub fn vacate(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = path.as_ref();
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
        let folder = self.resolve(folder)?;
        make_folders(&folder)?;
        let place = folder.join(name);
        if place.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&place)?;
        }
        Ok(place)
    }

    pub fn unpack_package(&self, archive: &Path) -> Result<(), BuildError> {
        let failed = |why| BuildError::Unpack { archive: archive.into(), why };
        let mut command = tool::command("dpkg-deb", "dpkg")?;
        command.arg("--fsys-tarfile").arg(archive).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(failed)?;
        let mut stream = io::BufReader::with_capacity(1 << 16, child.stdout.take().expect("it is piped"));
        let unpacked = self.unpack(&mut stream).and_then(|()| io::copy(&mut stream, &mut io::sink()));
        drop(stream);
        let output = child.wait_with_output();
        match unpacked.and(output) {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(failed(tool::complaint(&output))),
            Err(error) => Err(failed(error)),
        }
    }

    /// Unpacks a tar stream. All that is kept of a mode is whether the file is a program, and devices are dropped.
    pub fn unpack(&self, stream: impl Read) -> io::Result<()> {
        for entry in tar::Archive::new(stream).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if !self.is_pruned(&path) {
                self.place(&path, &mut entry)
                    .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
            }
        }
        Ok(())
    }

    fn place(&self, path: &Path, entry: &mut tar::Entry<impl Read>) -> io::Result<()> {
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => make_folders(&self.resolve(path)?),
            EntryType::Regular => {
                let mode = if entry.header().mode()? & 0o111 == 0 { 0o644 } else { 0o755 };
                let mut file = File::create_new(self.vacate(path)?)?;
                io::copy(entry, &mut file)?;
                file.set_permissions(Permissions::from_mode(mode))
            }
            EntryType::Symlink => match self.vacate(path)? {
                // As in dpkg, a link never replaces a folder.
                place if place.is_dir() => Ok(()),
                place => symlink(target, place),
            },
            EntryType::Link if !self.is_pruned(&target) => fs::hard_link(self.resolve(target)?, self.vacate(path)?),
            _ => Ok(()),
        }
    }

    fn is_pruned(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.pruned.iter().any(|pattern| pattern.matches(path.trim_start_matches("./")))
    }
}

/// Anyone may enter them, whatever the umask.
pub fn make_folders(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), make_folders)?;
    match fs::create_dir(path) {
        Err(_) if path.is_dir() => Ok(()),
        made => made.and_then(|()| set_mode(path, 0o755)),
    }
}

/// Anyone may read it, whatever the umask.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::write(path, content).and_then(|()| set_mode(path, 0o644))
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// What is in a folder, in order. None if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Everything below a folder, in order. Links are listed and not followed.
pub fn walk(folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut found = Vec::new();
    sandrill_sys::tree::walk(rustix::fs::CWD, &folder.join("."), sandrill_sys::tree::Denied::Fail, |entry| {
        let path = folder.join(entry.path);
        found.push((path.clone(), path.symlink_metadata()?));
        Ok(true)
    })?;
    found.sort_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    Ok(found)
}
