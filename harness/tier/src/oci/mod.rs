//! Users' container images. Each is unpacked once, into a folder of the cache that its digest names.
//!
//! `source` finds the images in an archive or a folder, `store` gets a copy of one from the user's own engine, and
//! `layer` lays their files down.

mod error;
mod layer;
mod source;
mod store;
#[cfg(test)]
mod tests;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub(crate) use error::Error;
use sandrill_api::DEFAULT_PATH;
use sandrill_arena::Root;
use sandrill_formats::container::Brand;
use sandrill_sys::ids::Range;
use serde_json::Value;
use source::Packed;
pub(crate) use source::sha256;

/// The parts of an entry of the cache.
const ROOT: &str = "root";
const CONFIG: &str = "config.json";
const DAY: std::time::Duration = std::time::Duration::from_hours(24);

#[derive(Clone, Debug)]
pub struct Image {
    /// As the user wrote it.
    pub name: String,
    /// That of its configuration, which engines show as its id. A root folder's is of its files' names, sizes and times.
    pub digest: String,
    pub config: Value,
    /// Its entry in the cache.
    pub folder: PathBuf,
}

/// The images that `--image` gives.
pub(crate) struct Sources {
    given: Vec<(String, Source)>,
    engine: Option<Brand>,
}

enum Source {
    Packed(Packed),
    InStore,
}

impl Sources {
    /// A word that is no path below `folder` is a name in the store of `engine`, or of either engine.
    pub fn open(words: &[PathBuf], folder: &Path, engine: Option<Brand>) -> Result<Self, Error> {
        let mut given = Vec::new();
        for word in words {
            let (path, name) = (folder.join(word), word.display().to_string());
            let is_a_path = name.starts_with(['/', '.']) || [".tar", ".gz", ".tgz"].iter().any(|it| name.ends_with(it));
            match path.exists() || is_a_path {
                true => given.extend(source::open(&path)?.into_iter().map(|it| (name.clone(), Source::Packed(it)))),
                false => given.push((name, Source::InStore)),
            }
        }
        Ok(Self { given, engine })
    }

    /// The image of this name: one that was given, else the store's.
    pub fn named(&self, name: &str) -> Result<Image, Error> {
        match self.given.iter().find(|given| answers_to(given, name)) {
            Some((_, Source::Packed(packed))) => unpacked(name, packed),
            _ => store::fetch(name, self.engine),
        }
    }

    /// The image for the sandbox itself. The only one given that `others` do not name is taken whatever it is called.
    pub fn main(&self, name: Option<&str>, others: &[&str]) -> Result<Option<Image>, Error> {
        let is_free = |given: &&(String, Source)| !others.iter().any(|other| answers_to(given, other));
        match (name, &self.given.iter().filter(is_free).collect::<Vec<_>>()[..]) {
            (Some(name), _) if self.given.iter().any(|given| answers_to(given, name)) => self.named(name).map(Some),
            (_, [(word, Source::Packed(packed))]) => unpacked(word, packed).map(Some),
            (_, [(word, Source::InStore)]) => self.named(word).map(Some),
            (_, []) => Ok(None),
            (_, several) => {
                let shown = several.iter().map(|(word, source)| match source {
                    Source::Packed(Packed { tags, .. }) if !tags.is_empty() => &*tags[0],
                    _ => word,
                });
                Err(Error::Several { names: shown.collect::<Vec<_>>().join(", ") })
            }
        }
    }
}

fn answers_to((word, source): &(String, Source), name: &str) -> bool {
    let tags = if let Source::Packed(packed) = source { &packed.tags[..] } else { std::slice::from_ref(word) };
    tags.iter().any(|tag| short_name(tag) == short_name(name))
}

/// A name without the parts that engines fill in.
fn short_name(name: &str) -> &str {
    let name = ["docker.io/", "library/", "localhost/"].iter().fold(name, |name, it| name.trim_start_matches(it));
    name.trim_end_matches(":latest")
}

/// Only its owner can enter it, since an image may hold secrets.
fn cache() -> Result<PathBuf, Error> {
    let folder = crate::cache::folder().ok_or(Error::NoHome)?.join("containers");
    let made = folder.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(&folder)).map_err(Error::at(&folder))?;
    // What a process that was killed has left.
    let is_old = |entry: &fs::DirEntry| {
        entry.metadata().and_then(|it| it.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > DAY))
    };
    let drafts = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it.file_name().as_encoded_bytes().starts_with(b"draft-"));
    drafts.filter(is_old).for_each(|draft| _ = fs::remove_dir_all(draft.path()));
    Ok(folder)
}

/// Its files' owners are ids of the range, so a copy that was made with another range or none is no use.
fn place_of(digest: &str) -> Result<PathBuf, Error> {
    Ok(cache()?.join(format!("{digest}-{}", Range::available().map_or(0, |range| range.0))))
}

fn cached(name: &str, digest: &str) -> Result<Option<Image>, Error> {
    let folder = place_of(digest)?;
    let config = fs::read(folder.join(CONFIG)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    Ok(config.map(|config| Image { name: name.into(), digest: format!("sha256:{digest}"), config, folder }))
}

fn unpacked(name: &str, packed: &Packed) -> Result<Image, Error> {
    let architecture = packed.config["architecture"].as_str().unwrap_or(source::ARCHITECTURE);
    if architecture != source::ARCHITECTURE {
        return Err(Error::Architecture { name: name.into(), architecture: architecture.into() });
    }
    if let Some(image) = cached(name, &packed.digest)? {
        return Ok(image);
    }
    let (cache, place) = (cache()?, place_of(&packed.digest)?);
    let draft = tempfile::TempDir::with_prefix_in("draft-", &cache).map_err(Error::at(&cache))?;
    packed
        .unpack(&draft.path().join(ROOT), Range::available())
        .map_err(|why| Error::Layer { name: name.into(), why })?;
    fs::write(draft.path().join(CONFIG), packed.config.to_string()).map_err(Error::at(&cache))?;
    // This fails if another process has put the same image there meanwhile.
    let moved = fs::rename(draft.path(), &place);
    cached(name, &packed.digest)?
        .ok_or_else(|| Error::at(&place)(moved.err().unwrap_or(std::io::ErrorKind::NotFound.into())))
}

impl Image {
    pub fn files(&self) -> PathBuf {
        self.folder.join(ROOT)
    }

    /// With its programs in the usual folders.
    pub fn root(&self) -> Root {
        Root::Image { folder: self.files(), search_path: DEFAULT_PATH.into() }
    }

    /// One of its lists of words, such as `Env` or `Entrypoint`.
    pub fn list(&self, key: &str) -> Vec<String> {
        let words = self.config["config"][key].as_array().into_iter().flatten();
        words.filter_map(Value::as_str).map(String::from).collect()
    }

    pub fn user(&self) -> &str {
        self.config["config"]["User"].as_str().unwrap_or_default()
    }

    /// The user and group ids that a `USER` or `--user` stands for in it. There are none for a name that it lacks.
    pub fn ids_of(&self, user: &str) -> Option<(u32, u32)> {
        let row = |table: &str, key: &str| {
            let file = self.root().resolve(table.as_ref()).ok().filter(|file| file.is_file())?;
            let text = sandrill_config::read_text(&file).ok()?;
            let mut rows = text.lines().map(|line| line.split(':').map(String::from).collect::<Vec<_>>());
            rows.find(|row| row.len() > 3 && (row[0] == key || row[2] == key))
        };
        let (user, group) = user.split_once(':').unwrap_or((user, ""));
        let user = if ["", "root"].contains(&user) { "0" } else { user };
        let account = row("/etc/passwd", user);
        let id = user.parse().ok().or_else(|| account.as_ref()?[2].parse().ok())?;
        let group = match group {
            "" => account.and_then(|row| row[3].parse().ok()).unwrap_or(0),
            _ => group.parse().ok().or_else(|| row("/etc/group", group)?[2].parse().ok())?,
        };
        Some((id, group))
    }

    /// For the record of a run.
    pub fn describe(&self) -> String {
        format!("{} ({})", self.name, self.digest)
    }
}
