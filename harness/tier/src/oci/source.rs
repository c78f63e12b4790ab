//! Finds the images in an archive from `docker save`, in an OCI layout or its archive, or in a root folder.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ring::digest::{Context, SHA256};
use sandrill_formats::paths::tidy;
use sandrill_sys::ids::Range;
use sandrill_sys::tree::{self, Denied};
use serde_json::{Value, json};

use super::Error;
use super::layer::{MAX_BYTES, MAX_ENTRIES, Unpacker};

/// This machine's, as images name it.
pub(super) const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };
const MAX_JSON: u64 = 4 << 20;

/// An image that has been found, and not yet unpacked.
pub(super) struct Packed {
    pub tags: Vec<String>,
    /// In hexadecimal.
    pub digest: String,
    pub config: Value,
    blobs: Rc<Blobs>,
    /// Its layers' names among the blobs, the lowest first. With none, the blobs' folder is its root.
    layers: Option<Vec<String>>,
}

enum Blobs {
    Folder(PathBuf),
    /// With the offset and the length of each member.
    Archive(File, HashMap<PathBuf, (u64, u64)>),
}

pub(super) fn open(path: &Path) -> Result<Vec<Packed>, Error> {
    let found = fs::metadata(path).map_err(Error::at(path))?;
    let scratch = super::cache()?;
    let images = || {
        let blobs = Rc::new(match found.is_dir() {
            true => Blobs::Folder(path.into()),
            false if found.is_file() => Blobs::of_archive(path, &scratch)?,
            false => return Err(io::Error::other("it is neither a file nor a folder")),
        });
        let is_saved = |manifest: &Value| manifest[0]["Layers"].is_array();
        match blobs.json("manifest.json").ok().filter(is_saved) {
            Some(manifest) => items(&manifest).map(|entry| saved(&blobs, entry)).collect(),
            None if blobs.open("oci-layout").is_ok() => in_layout(&blobs),
            None if found.is_dir() => Ok(vec![root_folder(path, &blobs)?]),
            None => Err(io::Error::other("it has no manifest.json and no oci-layout")),
        }
    };
    images().map_err(|why| Error::NoImage { path: path.into(), why })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn hex(digest: Context) -> String {
    digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    let mut digest = Context::new(&SHA256);
    digest.update(bytes);
    hex(digest)
}

fn packed(blobs: &Rc<Blobs>, config: &str, layers: Vec<String>, tags: Vec<String>) -> io::Result<Packed> {
    let bytes = blobs.read(config)?;
    let (digest, config) = (sha256(&bytes), serde_json::from_slice(&bytes)?);
    Ok(Packed { tags, digest, config, blobs: blobs.clone(), layers: Some(layers) })
}

fn saved(blobs: &Rc<Blobs>, entry: &Value) -> io::Result<Packed> {
    let [layers, tags] = ["Layers", "RepoTags"].map(|key| items(&entry[key]).map(text).collect());
    packed(blobs, &text(&entry["Config"]), layers, tags)
}

fn in_layout(blobs: &Rc<Blobs>) -> io::Result<Vec<Packed>> {
    let blob = |descriptor: &Value| format!("blobs/{}", text(&descriptor["digest"]).replace(':', "/"));
    // A list has an image for each platform, and entries for its attestations, whose platform is `unknown`.
    let rank = |descriptor: &&Value| match descriptor["platform"]["architecture"].as_str() {
        None | Some(ARCHITECTURE) => 0,
        Some("unknown") => 2,
        Some(_) => 1,
    };
    let index = blobs.json("index.json")?;
    let best = items(&index["manifests"]).map(|descriptor| rank(&descriptor)).min();
    let image = |descriptor: &Value| {
        let names = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];
        let tags = names.iter().filter_map(|key| descriptor["annotations"][key].as_str()).map(String::from).collect();
        let mut manifest = blobs.json(&blob(descriptor))?;
        if let Some(own) = items(&manifest["manifests"]).min_by_key(rank) {
            manifest = blobs.json(&blob(own))?;
        }
        packed(blobs, &blob(&manifest["config"]), items(&manifest["layers"]).map(blob).collect(), tags)
    };
    items(&index["manifests"]).filter(|descriptor| Some(rank(descriptor)) == best).map(image).collect()
}

fn root_folder(path: &Path, blobs: &Rc<Blobs>) -> io::Result<Packed> {
    let (path, mut entries, mut bytes) = (path.canonicalize()?, Vec::new(), 0);
    if path.join("proc/self").exists() {
        return Err(io::Error::other("it is the root of a running system"));
    }
    tree::walk(rustix::fs::CWD, &path, Denied::Fail, |entry| {
        let rustix::fs::Stat { st_mode, st_uid, st_gid, st_size, st_mtime, st_ctime, st_ctime_nsec, .. } = entry.stat;
        let facts = format!("\0{st_mode} {st_uid} {st_gid} {st_size} {st_mtime} {st_ctime} {st_ctime_nsec}\n");
        entries.push([entry.path.as_os_str().as_bytes(), facts.as_bytes()].concat());
        bytes += st_size as u64;
        let fits = entries.len() <= MAX_ENTRIES && bytes <= MAX_BYTES;
        fits.then_some(true).ok_or_else(super::layer::too_large)
    })?;
    entries.sort();
    let config = json!({ "architecture": ARCHITECTURE, "os": "linux", "config": {} });
    Ok(Packed { tags: Vec::new(), digest: sha256(&entries.concat()), config, blobs: blobs.clone(), layers: None })
}

/// Undoes gzip or zstd, which are what the OCI specification allows.
fn decompressed<'a>(packed: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, bool)> {
    let mut packed = BufReader::with_capacity(1 << 16, packed);
    Ok(match packed.fill_buf()? {
        [0x1f, 0x8b, ..] => (Box::new(flate2::bufread::MultiGzDecoder::new(packed)), true),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            (Box::new(ruzstd::decoding::StreamingDecoder::new(packed).map_err(io::Error::other)?), true)
        }
        _ => (Box::new(packed), false),
    })
}

impl Blobs {
    fn of_archive(path: &Path, scratch: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if let (plain, true) = decompressed(File::open(path)?)? {
            file = tempfile::tempfile_in(scratch)?;
            io::copy(&mut plain.take(MAX_BYTES), &mut file)?;
            file.rewind()?;
        }
        let (mut members, mut links) = (HashMap::new(), Vec::new());
        let not_an_archive = |_| io::Error::other("it is no tar archive, or it is cut short");
        for entry in tar::Archive::new(&file).entries_with_seek()?.take(MAX_ENTRIES) {
            let entry = entry.map_err(not_an_archive)?;
            let name = tidy(&entry.path()?);
            match entry.link_name()? {
                // A layer that an image has twice is saved once.
                Some(to) => links.push((tidy(&name.with_file_name(&*to)), name)),
                None => _ = members.insert(name, (entry.raw_file_position(), entry.size())),
            }
        }
        for (to, name) in links {
            members.extend(members.get(&to).map(|member| (name, *member)));
        }
        Ok(Self::Archive(file, members))
    }

    fn open(&self, name: &str) -> io::Result<io::Take<File>> {
        let (name, absent) = (tidy(name), || io::Error::other(format!("it has no {name:.200}")));
        match self {
            Self::Folder(folder) => {
                let root = sandrill_arena::Root::Image { folder: folder.clone(), search_path: String::new() };
                let path = root.resolve(&name).ok().filter(|path| path.is_file()).ok_or_else(absent)?;
                Ok(File::open(path)?.take(u64::MAX))
            }
            Self::Archive(file, members) => {
                let ((offset, length), mut file) = (members.get(&name).ok_or_else(absent)?, file.try_clone()?);
                file.seek(SeekFrom::Start(*offset))?;
                Ok(file.take(*length))
            }
        }
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(name)?.take(MAX_JSON).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn json(&self, name: &str) -> io::Result<Value> {
        Ok(serde_json::from_slice(&self.read(name)?)?)
    }
}

/// A reader that notes the digest of what passes.
struct Digesting<R>(R, Context);

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.update(&buffer[..*count]))
    }
}

impl Packed {
    /// Each layer must be the one that the configuration names, or the cache would hold other files under its digest.
    pub fn unpack(&self, root: &Path, owners: Option<Range>) -> io::Result<()> {
        let mut unpacker = Unpacker::new(root, owners)?;
        let layers = match (&self.layers, &*self.blobs) {
            (None, Blobs::Folder(folder)) => return unpacker.copy(folder),
            (layers, _) => layers.as_deref().unwrap_or_default(),
        };
        let expected: Vec<String> = items(&self.config["rootfs"]["diff_ids"]).map(text).collect();
        if expected.len() != layers.len() {
            return Err(io::Error::other("its configuration and its manifest have different numbers of layers"));
        }
        for (name, expected) in layers.iter().zip(expected) {
            let mut layer = Digesting(decompressed(self.blobs.open(name)?)?.0, Context::new(&SHA256));
            unpacker.apply(&mut layer)?;
            io::copy(&mut layer.by_ref().take(MAX_BYTES), &mut io::sink())?;
            if format!("sha256:{}", hex(layer.1)) != expected {
                return Err(io::Error::other(format!("its layer {name:.200} does not match its digest")));
            }
        }
        Ok(())
    }
}
