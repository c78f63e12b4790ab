//! The host's programs of which an arena's engine is made.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use sandrill_api::DEFAULT_PATH;
use sandrill_backends::engine::{FIXED_FOLDERS, PROGRAMS, RUNTIME, STATE};
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_formats::container::Brand;
use sandrill_sys::process::find_program;

use crate::{Fault, Tier, installed};

pub(super) struct Programs {
    pub brand: Brand,
    /// As the engine prints it.
    pub version: String,
    pub runtime: &'static str,
    paths: Vec<(&'static str, PathBuf)>,
}

pub(super) fn client_of(brand: Brand) -> &'static str {
    if brand == Brand::Docker { "docker" } else { "podman" }
}

impl Programs {
    /// `runtime` is the one that the container asks for. The inner error says what this host lacks.
    pub fn find(brand: Brand, runtime: Option<&str>) -> Result<Result<Self, Diagnostic>, Fault> {
        let runtime = match (brand, runtime.map(|name| (name, super::super::runtime_named(name)))) {
            (Brand::Podman, None) if installed("crun".as_ref()).is_some() => "crun",
            (Brand::Podman, Some((_, Some("crun")))) => "crun",
            (_, None | Some((_, Some("runc")))) => "runc",
            (_, Some((name, _))) => {
                let hint = "drill its translation under gVisor or crun, with --docker-run or --container, and --image";
                return Err(Fault::At(
                    "engine",
                    diagnostic!("an arena's engine cannot use the runtime `{name}`", "{hint}"),
                ));
            }
        };
        Ok(Self::gather(brand, runtime))
    }

    fn gather(brand: Brand, runtime: &'static str) -> Result<Self, Diagnostic> {
        let (main, others): (_, &[&str]) = match brand {
            Brand::Docker => ("dockerd", &["docker", "containerd", "containerd-shim-runc-v2"]),
            Brand::Podman => ("podman", &[]),
        };
        let usual =
            |name: &str| installed(name.as_ref()).or_else(|| find_program(name.as_ref(), DEFAULT_PATH.as_ref()));
        let lack = |name: &str| {
            let hint = "install the engine, which need not be running; --docker-run drills a translation without one";
            diagnostic!("{name} is not installed, or not on PATH", "{hint}")
        };
        let path = usual(main).ok_or_else(|| lack(main))?;
        // Those that came with it are of its own version.
        let beside = |name: &str| {
            let folders = [".", "../bin", "../sbin", "../libexec/docker"].map(|it| path.with_file_name(it).join(name));
            folders.into_iter().find(|path| path.is_file()).or_else(|| usual(name))
        };
        let mut paths = vec![(main, path.clone())];
        for name in others.iter().copied().chain([runtime]) {
            paths.push((name, beside(name).ok_or_else(|| lack(name))?));
        }
        let optional = ["docker-init", "docker-proxy"].into_iter().filter(|_| brand == Brand::Docker);
        paths.extend(optional.filter_map(|name| Some((name, beside(name)?))));
        let asked = Command::new(&path).arg("--version").stdin(Stdio::null()).output();
        let asked = asked.map_err(|error| diagnostic!("{main} does not start: {error}", "install it again"))?;
        let said = String::from_utf8_lossy(if asked.status.success() { &asked.stdout } else { &asked.stderr });
        match said.trim().split([',', '\n']).next().unwrap_or_default() {
            version if asked.status.success() => Ok(Self { brand, version: version.into(), runtime, paths }),
            _ => Err(Diagnostic::new(format!("{main} does not start: {:.300}", said.trim()), "install it again")),
        }
    }

    /// Whether a read-only bind reaches the mounts below it, as it does since Docker 25.
    pub fn has_recursive_read_only(&self) -> bool {
        let major = self.version.split([' ', '.']).find_map(|word| word.parse::<u32>().ok());
        self.brand == Brand::Docker && major.is_some_and(|major| major >= 25)
    }

    /// Shows them in the tier's arenas, with sandrill itself in the runtime's place, and makes the engine's folders.
    pub fn show(&self, tier: &mut Tier) -> io::Result<()> {
        for (name, path) in &self.paths {
            tier.world.show(&path.canonicalize()?, &Path::new(PROGRAMS).join(name))?;
        }
        tier.world.show(&std::env::current_exe()?, &Path::new(RUNTIME).join(self.runtime))?;
        let folders = FIXED_FOLDERS.into_iter().chain([STATE]).map(|folder| Path::new(folder).join(".keep"));
        Arc::make_mut(&mut tier.world.catalogue).scenery.extend(folders.map(|file| (file, String::new())));
        Ok(())
    }
}
