//! What the real program needs besides the changed file: its command line, a cgroup, and a policy in one piece.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use sandrill_api::{Backend, Gap, Profile};
use sandrill_backends::command::Command;
use sandrill_backends::nsjail::Nsjail;
use sandrill_config::Problem;
use sandrill_formats::nsjail::config::Config;
use sandrill_formats::nsjail::kafel;

use super::Setup;
use crate::command::{Error, bring_in};
use crate::{Kind, Tier};

const PACKAGES: &str = "/var/lib/dpkg";

impl Setup<'_> {
    /// nsjail gives Kafel no folder to search, so it could not follow an `#include` even if the arena had the file.
    pub(super) fn expand_includes(&mut self, folder: &Path) -> Result<(), Problem> {
        let path = self.spec.nsjail.as_ref().map(|file| folder.join(file));
        let beside = path.as_deref().and_then(Path::parent).unwrap_or(folder);
        let include = |file: &str| super::load::read_policy(beside, file).map_err(|problem| problem.message.clone());
        if let Some(policy) = kafel::expand("the seccomp policy", &self.config.seccomp_text(), &include)? {
            self.config.seccomp_string = vec![policy];
            self.changed("each `#include` is replaced by its file. nsjail 3.6 itself refuses a policy that has one");
        }
        Ok(())
    }
}

/// `file` is where the arena has the configuration. The error says why the tier cannot start.
pub(super) fn backend(
    tier: &mut Tier,
    file: PathBuf,
    config: Config,
    by_descriptor: bool,
    gaps: Vec<Gap>,
    folder: &Path,
) -> Result<Box<dyn Backend>, Error> {
    let mut words: Vec<OsString> = vec!["nsjail".into(), "--config".into(), file.into()];
    words.extend(config.to_flags().into_iter().map(Into::into));
    words.extend(by_descriptor.then(|| "--execute_fd".into()));
    tier.kind = Kind::Nsjail;
    (tier.record.backend, tier.record.program) = (tier.kind.name().into(), "nsjail".into());
    bring_in(&mut words[..1], folder, &mut tier.world, &mut tier.record)?;
    let version = version(Path::new(&words[0]), tier.record.program_digest.as_deref(), Path::new(PACKAGES));
    let uses_cgroup = !config.cgroup_limits().is_empty();
    tier.world.has_cgroup |= uses_cgroup;
    let declared = Profile { version, limits: config.limits(), gaps, mounts: config.binds(), ..Profile::default() };
    Ok(Box::new(Nsjail { command: Command { words, uses_cgroup, declared, ..Command::default() }, config }))
}

/// nsjail has no flag that prints its version, and its file holds none. Only a package that installed it knows.
fn version(program: &Path, digest: Option<&str>, packages: &Path) -> String {
    let digest = digest.map(|digest| format!(", digest {digest:.12}")).unwrap_or_default();
    match packaged(program, packages) {
        Some(version) => format!("nsjail {version} (according to dpkg{digest})"),
        None => format!("nsjail (version unknown{digest})"),
    }
}

fn packaged(program: &Path, packages: &Path) -> Option<String> {
    let (program, files) = (program.canonicalize().ok()?, fs::read_to_string(packages.join("info/nsjail.list")).ok()?);
    files.lines().find(|file| Path::new(file).canonicalize().is_ok_and(|file| file == program))?;
    let status = fs::read_to_string(packages.join("status")).ok()?;
    let entry = status.split("\n\n").find(|entry| entry.lines().any(|line| line == "Package: nsjail"))?;
    entry.lines().find_map(|line| line.strip_prefix("Version: ")).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packages_version_is_given_only_to_the_file_that_it_installed() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir(at("info")).unwrap();
        fs::write(at("packaged"), "").unwrap();
        fs::write(at("built"), "").unwrap();
        fs::write(at("info/nsjail.list"), format!("/.\n{}\n", at("packaged").display())).unwrap();
        fs::write(at("status"), "Package: nsjail-doc\nVersion: 1\n\nPackage: nsjail\nVersion: 3.4-2\n").unwrap();
        let of = |name| version(&at(name), Some("0123456789abcdef"), folder.path());
        assert_eq!(of("packaged"), "nsjail 3.4-2 (according to dpkg, digest 0123456789ab)");
        assert_eq!(of("built"), "nsjail (version unknown, digest 0123456789ab)");
    }
}
