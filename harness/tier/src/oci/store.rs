//! Asks the user's own engine for a copy of an image. Nothing else is asked of it, and nothing is pulled.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use sandrill_formats::container::Brand;

use super::{Error, Image, cache, cached, source, unpacked};

pub(super) fn fetch(name: &str, engine: Option<Brand>) -> Result<Image, Error> {
    let clients: &[&str] = match engine {
        Some(Brand::Docker) => &["docker"],
        Some(Brand::Podman) => &["podman"],
        None => &["docker", "podman"],
    };
    let mut complaints = Vec::new();
    for client in clients {
        let found = ask(client, &["image", "inspect", "--format={{.Id}}", "--", name].map(OsStr::new));
        let Ok(id) = found.map_err(|said| complaints.push(said)) else { continue };
        let digest = id.trim().trim_start_matches("sha256:");
        if digest.chars().all(|c| c.is_ascii_hexdigit())
            && let Some(image) = cached(name, digest)?
        {
            return Ok(image);
        }
        let cache = cache()?;
        let scratch = tempfile::TempDir::with_prefix_in("draft-", &cache).map_err(Error::at(&cache))?;
        let archive = scratch.path().join("image.tar");
        let saved = ask(client, &["save".as_ref(), "-o".as_ref(), archive.as_os_str(), "--".as_ref(), name.as_ref()]);
        if saved.map_err(|said| complaints.push(said)).is_ok()
            && let Some(packed) = source::open(&archive)?.first()
        {
            return unpacked(name, packed);
        }
    }
    Err(Error::NotInStore {
        name: name.into(),
        said: complaints.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "),
    })
}

/// The client's output, or its last words as the error.
fn ask(client: &str, arguments: &[&OsStr]) -> std::io::Result<String> {
    let output = Command::new(client).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| std::io::Error::other(format!("{client} did not start ({error})")))?;
    let said = String::from_utf8_lossy(if output.status.success() { &output.stdout } else { &output.stderr });
    match output.status.success() {
        true => Ok(said.into()),
        false => {
            Err(std::io::Error::other(format!("{client} says \"{:.300}\"", said.trim().lines().last().unwrap_or(""))))
        }
    }
}
