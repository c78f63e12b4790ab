//! `image.json`: what an image was made of, and the digests by which damage is noticed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::apt::Selection;
use super::{KERNEL, MODULES, ROOT, recipe, tree};

const NAME: &str = "image.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    recipe: String,
    distribution: String,
    /// Names and versions.
    packages: BTreeMap<String, String>,
    digests: BTreeMap<String, String>,
}

impl Manifest {
    /// Writes the manifest of the image in `folder`.
    pub fn describe(folder: &Path, distribution: String, selection: &Selection) -> io::Result<()> {
        let packages = selection.all().map(|package| (package.name.clone(), package.version.clone())).collect();
        let digests = digests(folder)?;
        let manifest = Self { version: VERSION, recipe: recipe::identity(), distribution, packages, digests };
        tree::write(&folder.join(NAME), (serde_json::to_string_pretty(&manifest)? + "\n").as_bytes())
    }

    /// None unless this recipe made the image and every byte is as it was.
    pub fn verify(folder: &Path) -> Option<Self> {
        let manifest: Self = serde_json::from_slice(&fs::read(folder.join(NAME)).ok()?).ok()?;
        let is_current = manifest.version == VERSION && manifest.recipe == recipe::identity();
        (is_current && digests(folder).ok()? == manifest.digests).then_some(manifest)
    }

    pub fn summary(&self) -> String {
        format!("{}, {} packages", self.distribution, self.packages.len())
    }
}

fn digests(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let of_file = |path: &Path| Ok::<_, io::Error>(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize());
    let mut modules = blake3::Hasher::new();
    for (path, _) in tree::walk(&folder.join(MODULES))?.iter().filter(|(_, metadata)| metadata.is_file()) {
        let name = path.strip_prefix(folder).unwrap_or(path);
        modules.update(name.as_os_str().as_bytes()).update(b"\0").update(of_file(path)?.as_bytes());
    }
    let (kernel, root) = (of_file(&folder.join(KERNEL))?, of_file(&folder.join(ROOT))?);
    let parts = [(KERNEL, kernel), (MODULES, modules.finalize()), (ROOT, root)];
    Ok(parts.map(|(name, hash)| (name.to_owned(), format!("blake3:{hash}"))).into())
}
