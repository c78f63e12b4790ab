//! Docker's three spellings of a mount.

use sandrill_config::unknown;
use sandrill_judge::Reach;
use sandrill_payloads::Use;

use super::error::Error;
use super::model::{Container, Mount, Source};
use super::values::{Context, docker_size, truth};

const PROPAGATION: [&str; 6] = ["shared", "rshared", "slave", "rslave", "private", "rprivate"];
const INERT_MODES: [&str; 7] = ["rw", "z", "Z", "nocopy", "cached", "delegated", "consistent"];
/// What Docker gives a tmpfs unless it is told otherwise.
const TMPFS: [&str; 3] = ["noexec", "nosuid", "nodev"];

fn check_target(target: &str) -> Result<&str, Error> {
    match target.starts_with('/') {
        true => Ok(target),
        false => Err(Error::RelativeTarget { target: target.to_string() }),
    }
}

/// A volume without a name starts empty for each container.
pub(super) fn scratch(target: &str, is_read_only: bool) -> Mount {
    Mount::fresh("tmpfs", target, &["mode=1777", if is_read_only { "ro" } else { "rw" }])
}

/// `[SOURCE:]TARGET[:MODES]`
pub(super) fn short(text: &str, context: &Context) -> Result<Mount, Error> {
    let (source, target, modes) = match text.split(':').collect::<Vec<_>>()[..] {
        [target] => ("", target, ""),
        [drive, ..] if drive.len() == 1 && drive.starts_with(|c: char| c.is_ascii_uppercase()) => {
            return Err(Error::WindowsDrive { text: text.to_string() });
        }
        [source, target] if !source.is_empty() => (source, target, ""),
        [source, target, modes] if !source.is_empty() => (source, target, modes),
        _ => return Err(Error::NotAMount { text: text.to_string() }),
    };
    let mut options = Vec::new();
    for mode in modes.split(',').filter(|mode| !mode.is_empty()) {
        options.push(match mode {
            "ro" => "rro",
            _ if PROPAGATION.contains(&mode) || INERT_MODES.contains(&mode) => mode,
            _ => {
                return Err(Error::Unknown(unknown(
                    "mode",
                    mode,
                    ["ro"].into_iter().chain(INERT_MODES).chain(PROPAGATION),
                )));
            }
        });
    }
    let source = match source {
        "" => return Ok(scratch(check_target(target)?, false)),
        _ if source.starts_with(['/', '.', '~']) => Source::Host(context.host_path(source)),
        _ => volume(source)?,
    };
    Ok(Mount::new(source, check_target(target)?, &options))
}

fn volume(name: &str) -> Result<Source, Error> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    match is_name {
        true => Ok(Source::Volume(name.into())),
        false => Err(Error::BadVolumeName { name: name.to_string() }),
    }
}

/// `TARGET[:OPTIONS]`
pub(super) fn tmpfs(text: &str) -> Result<Mount, Error> {
    let (target, options) = text.split_once(':').unwrap_or((text, ""));
    let own: Vec<&str> = options.split(',').filter(|option| !option.is_empty()).collect();
    let usual = TMPFS.into_iter().filter(|option| !own.contains(&&option["no".len()..]));
    Ok(Mount::fresh("tmpfs", check_target(target)?, &usual.chain(own.iter().copied()).collect::<Vec<_>>()))
}

/// Whether a volume's `device` makes it a bind. Two slashes start a server's name.
pub(super) fn is_a_path(device: &str) -> bool {
    device.starts_with(['/', '.', '~']) && !device.starts_with("//")
}

/// A mount that is written with keys: by `--mount`, in Compose or in `docker inspect`.
#[derive(Default)]
pub(super) struct MountSpec {
    pub kind: String,
    pub source: String,
    pub target: String,
    pub is_read_only: bool,
    /// Whether the mounts below a read-only bind stay writable.
    pub is_shallow: bool,
    pub propagation: String,
    /// The `device` of a volume's driver.
    pub device: String,
    pub size: String,
    /// Its keys that are not carried out.
    pub inert: Vec<String>,
}

impl MountSpec {
    pub fn from_flag(text: &str) -> Result<Self, Error> {
        const KEYS: &str = "type source src target dst destination readonly ro bind-propagation bind-recursive \
            volume-opt tmpfs-size consistency bind-nonrecursive bind-create-src volume-nocopy volume-label \
            volume-driver volume-subpath image-subpath tmpfs-mode";
        let mut long = Self { kind: "volume".into(), ..Self::default() };
        // Docker reads it as one row of CSV, so a field in quotes may hold commas.
        let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
        for part in &rows.next().and_then(Result::ok).unwrap_or_default() {
            let (key, value) = part.split_once('=').unwrap_or((part, "true"));
            match &*key.to_ascii_lowercase() {
                "type" => long.kind = value.to_ascii_lowercase(),
                "source" | "src" => long.source = value.into(),
                "target" | "dst" | "destination" => long.target = value.into(),
                "readonly" | "ro" => {
                    long.is_read_only =
                        truth(value).ok_or_else(|| Error::NotABoolean { field: key.into(), value: value.into() })?
                }
                "bind-propagation" => long.propagation = value.into(),
                "bind-recursive" => long.is_shallow = value == "writable",
                "volume-opt" if let Some(device) = value.strip_prefix("device=") => long.device = device.into(),
                "tmpfs-size" => long.size = value.into(),
                key if KEYS.split(' ').any(|known| known == key) => long.inert.push(key.into()),
                _ => return Err(Error::Unknown(unknown("key of a mount", key, KEYS.split(' ')))),
            }
        }
        Ok(long)
    }

    pub fn add_to(self, container: &mut Container, context: &Context, field: &str) -> Result<(), Error> {
        let target = check_target(&self.target)?;
        self.inert.iter().for_each(|key| container.leave_out(&format!("{field} ({key})")));
        let mut options = Vec::from_iter(self.is_read_only.then_some(if self.is_shallow { "ro" } else { "rro" }));
        options.extend(PROPAGATION.into_iter().filter(|known| *known == self.propagation));
        let bind = |path: &str| Mount::new(Source::Host(context.host_path(path)), target, &options);
        let mount = match (&*self.kind, &*self.source) {
            ("bind", "") => return Err(Error::NoSource { target: target.to_string() }),
            ("bind", source) => bind(source),
            ("volume", _) if is_a_path(&self.device) => bind(&self.device),
            ("volume", "") => scratch(target, self.is_read_only),
            ("volume" | "cluster", name) => Mount::new(volume(name)?, target, &options),
            ("tmpfs", _) => {
                let mut mount = tmpfs(target)?;
                mount.options.extend(self.is_read_only.then(|| "ro".into()));
                if !self.size.is_empty() {
                    mount.options.push(format!("size={}", docker_size(&self.size)?));
                }
                mount
            }
            ("image", _) => {
                container.leave_out(&format!("{field} (image)"));
                return Ok(());
            }
            ("npipe", _) => {
                container.doubt(Reach::Uses(Use::Files), field, "gives it a pipe of Windows");
                return Ok(());
            }
            (kind, _) => {
                return Err(Error::Unknown(unknown("type of mount", kind, ["bind", "volume", "tmpfs", "image"])));
            }
        };
        container.mounts.push(mount);
        Ok(())
    }
}
