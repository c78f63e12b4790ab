//! What goes into an image, and the digests that name it.

use std::collections::BTreeSet;

use sandrill_config::diagnostic;

use super::Error;

/// Raise it when the code makes something else of the same packages. The data files count by themselves.
const VERSION: &str = "1";
const PACKAGES: &str = include_str!("packages.txt");
const PRUNED: &str = include_str!("pruned.txt");
const LINKS: &str = include_str!("links.txt");

/// The packages that a user adds. Each is a well-formed name, so apt cannot read it as anything else.
pub struct Request(BTreeSet<String>);

impl Request {
    pub fn new(extra: &[String]) -> Result<Self, Error> {
        match extra.iter().find(|name| !is_package_name(name)) {
            None => Ok(Self(extra.iter().cloned().collect())),
            Some(name) => Err(Error::Package(diagnostic!(
                "{name:?} is not a package's name",
                "give one name such as nodejs: lower-case letters, digits and + - . with no version or architecture"
            ))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn packages(&self) -> Vec<&str> {
        // A compiler only recommends the C library's headers, and can link nothing without them.
        let headers = self.has("gcc").then_some("libc6-dev");
        entries(PACKAGES).chain(self.0.iter().map(String::as_str)).chain(headers).collect()
    }

    /// The same whatever the order of the names.
    pub fn key(&self) -> String {
        digest_of(self.0.iter().map(String::as_str))
    }
}

/// Debian's rule, less a final hyphen, which asks apt to remove the package.
fn is_package_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    (2..=128).contains(&name.len())
        && name.starts_with(plain)
        && !name.ends_with('-')
        && name.chars().all(|c| plain(c) || "+-.".contains(c))
}

pub fn pruned() -> impl Iterator<Item = &'static str> {
    entries(PRUNED)
}

pub fn links() -> impl Iterator<Item = (&'static str, &'static str)> {
    entries(LINKS).filter_map(|line| line.split_once(' '))
}

fn entries(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Names this way of making images.
pub fn identity() -> String {
    digest_of([VERSION, PACKAGES, PRUNED, LINKS])
}

pub fn digest_of<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(part.as_bytes()).update(b"\0");
    }
    hasher.finalize().to_hex()[..32].to_owned()
}
