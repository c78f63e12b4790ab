//! Resolves and downloads packages as if nothing were installed, and writes none of the system's files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use sandrill_config::diagnostic;

use super::error::{BuildError, CHECK_SOURCES, cannot_write};
use super::recipe::{self, Request};
use super::{Error, tool};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub file: String,
    pub size: u64,
    pub checksum: String,
}

impl Package {
    /// Reads a line of `--print-uris`: `'URI' NAME_VERSION_ARCH.deb SIZE CHECKSUM`.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix('\'')?.rsplit_once("' ")?.1.split(' ');
        let (file, size, checksum) = (words.next()?, words.next()?.parse().ok()?, words.next()?);
        let mut parts = file.split('_');
        let (name, version) = (parts.next()?.to_owned(), parts.next()?.replace("%3a", ":"));
        let is_sound = !file.contains('/') && !name.starts_with('-') && !checksum.is_empty();
        is_sound.then(|| Self { name, version, file: file.to_owned(), size, checksum: checksum.to_owned() })
    }
}

pub struct Selection {
    pub kernel: Vec<Package>,
    pub root: Vec<Package>,
}

impl Selection {
    pub fn all(&self) -> impl Iterator<Item = &Package> {
        self.kernel.iter().chain(&self.root)
    }

    /// Names the image. It uses the checksums that apt verifies downloads with, so it is known before any download.
    pub fn digest(&self) -> String {
        let packages = self.all().flat_map(|package| [package.file.as_str(), &package.checksum]);
        recipe::digest_of(packages.chain([recipe::identity().as_str()]))
    }
}

pub struct Apt {
    folder: PathBuf,
    /// None stands for the system's.
    lists: Option<PathBuf>,
}

impl Apt {
    pub fn new(folder: &Path) -> Result<Self, BuildError> {
        ["archives/partial", "lists/partial", "downloads"]
            .into_iter()
            .try_for_each(|name| fs::create_dir_all(folder.join(name)))
            .and_then(|()| fs::write(folder.join("status"), ""))
            .and_then(|()| fs::write(folder.join("apt.conf"), include_str!("apt.conf")))
            .map_err(cannot_write(folder))?;
        Ok(Self { folder: folder.to_owned(), lists: None })
    }

    pub fn use_fresh_lists(&mut self) -> Result<(), BuildError> {
        self.lists = Some(self.folder.join("lists"));
        _ = fs::remove_file(self.folder.join("pkgcache.bin"));
        let updated = tool::run(self.command()?.arg("update"));
        updated.map(drop).map_err(|why| BuildError::Lists { why })
    }

    pub fn select(&self, request: &Request) -> Result<Selection, Error> {
        let name = kernel_package();
        let mut kernel = self.resolve(&[name]).map_err(|why| BuildError::NoKernelPackage { name, why })?;
        // Its other dependencies serve only to install it.
        let parts = ["linux-image-", "linux-binary-", "linux-modules-"];
        kernel.retain(|package| parts.iter().any(|part| package.name.starts_with(part)));

        let root = self.resolve(&request.packages()).map_err(|why| {
            let message = format!("the guest's packages cannot be resolved: {why}");
            if why.to_string().split([' ', '\'', ';']).any(|word| request.has(word)) {
                Error::Package(diagnostic!("{message}", "look for the name with `apt-cache search`"))
            } else {
                Error::Build(diagnostic!("{message}", "{CHECK_SOURCES}, and that the added packages do not conflict"))
            }
        })?;
        Ok(Selection { kernel, root })
    }

    pub fn download(&self, selection: &Selection) -> Result<(), BuildError> {
        let exact = selection.all().map(|package| format!("{}={}", package.name, package.version));
        tool::run(self.command()?.args(["download", "--"]).args(exact))
            .map(drop)
            .map_err(|why| BuildError::Download { why })
    }

    pub fn archive(&self, package: &Package) -> PathBuf {
        self.folder.join("downloads").join(&package.file)
    }

    fn resolve(&self, names: &[&str]) -> io::Result<Vec<Package>> {
        let output = tool::run(
            self.command()
                .map_err(io::Error::other)?
                .args(["install", "--download-only", "--print-uris", "--"])
                .args(names),
        )?;
        let mut packages = String::from_utf8_lossy(&output.stdout)
            .lines()
            .filter(|line| line.starts_with('\''))
            .map(|line| Package::parse(line).ok_or("apt gave no name, size and SHA-256 for one of them"))
            .collect::<Result<Vec<_>, _>>()
            .map_err(io::Error::other)?;
        packages.sort();
        Ok(packages)
    }

    fn command(&self) -> Result<Command, BuildError> {
        let mut command = tool::command("apt-get", "apt")?;
        command.current_dir(self.folder.join("downloads")).args(["-qq", "-c"]).arg(self.folder.join("apt.conf"));
        let places = [
            ("Dir::Cache=", self.folder.clone()),
            ("Dir::State::status=", self.folder.join("status")),
            ("Dir::State::extended_states=", self.folder.join("extended_states")),
        ];
        for (option, path) in places.into_iter().chain(self.lists.clone().map(|path| ("Dir::State::lists=", path))) {
            let mut setting = OsString::from(option);
            setting.push(path);
            command.arg("-o").arg(setting);
        }
        Ok(command)
    }
}

fn kernel_package() -> &'static str {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let is_ubuntu = release.lines().any(|line| line.starts_with("ID") && line.contains("ubuntu"));
    if is_ubuntu { "linux-image-virtual" } else { "linux-image-cloud-amd64" }
}
