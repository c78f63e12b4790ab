//! The configuration's mounts: prefixes filled in, sources found, and the workspace added.

use std::mem::take;
use std::path::Path;

use sandrill_config::diagnostic;
use sandrill_formats::nsjail::config::Mount;
use sandrill_formats::paths::{real_path, tidy};
use sandrill_formats::project;
use sandrill_payloads::Use;
use sandrill_payloads::decoys::{HOME, WORKSPACE};

use super::sources::Rootfs;
use super::{FILES, Setup, text};
use crate::binds::is_planted;
use crate::caveats::Reach;
use crate::interpreters::mark_unavailable;
use crate::{Fault, Site};

/// File systems that start empty, or that show only the sandbox's own namespaces.
const SELF_CONTAINED: &[&str] = &["tmpfs", "ramfs", "proc", "devpts", "mqueue"];

impl Setup<'_> {
    pub(super) fn arrange_mounts(&mut self, folder: &Path) -> Result<(), Fault> {
        if !self.config.clone_newns {
            self.tier.note("`clone_newns` is false, so as in nsjail none of its mounts is made.".into());
            if self.site == Site::Arena && !self.tier.world.has_own(Path::new(&self.config.cwd)) {
                self.start_in(Path::new(WORKSPACE));
            }
            self.warn_of_trusted_paths(None);
            return Ok(());
        }
        let mut mounts = self.config.mounts();
        (self.config.chroot_dir, self.config.mount_proc) = (String::new(), false);
        for mount in &mut mounts {
            mount.src.insert_str(0, &self.prefix(&take(&mut mount.prefix_src_env))?);
            mount.dst = text(&tidy(&(self.prefix(&take(&mut mount.prefix_dst_env))? + &mount.dst)));
            if mount.shows_source() && !mount.src.is_empty() {
                let here = std::env::current_dir().ok().filter(|_| self.site == Site::Arena);
                let in_project = here.and_then(|here| project::place_from_workspace(&here, Path::new(&mount.src)));
                // After a link, `..` is the folder above where the link leads.
                let source = in_project.unwrap_or_else(|| Path::new("/").join(&mount.src));
                let last_up = source.ancestors().find(|part| part.ends_with(".."));
                let followed = last_up.and_then(|part| Some(real_path(part).join(source.strip_prefix(part).ok()?)));
                mount.src = text(&tidy(&text(&followed.unwrap_or(source))));
            } else if !mount.is_bind
                && !mount.is_symlink
                && mount.src_content.is_empty()
                && !SELF_CONTAINED.contains(&&*mount.fstype)
            {
                let why = format!("the `{}` mount at {} holds no decoy", mount.fstype, mount.dst);
                self.tier.caveats.doubt(Reach::Uses(Use::Files), &why);
                self.gaps_in_arena(why);
            }
        }
        self.drop_empty_binds(&mut mounts)?;
        let rootfs = self.spec.rootfs.as_ref().map(|path| Rootfs::new(&folder.join(path), &mounts)).transpose()?;
        if let Some(rootfs) = &rootfs {
            self.assumed(format_args!("its root and its system folders come from {}", rootfs.folder.display()));
        }
        let workspace = match self.site {
            Site::Arena => {
                self.place_sources(&mut mounts, rootfs.as_ref())?;
                self.fit_root(&mounts);
                self.find_runtimes(&mounts);
                let shown =
                    |mount: &Mount| (mount.dst.clone().into(), mount.shows_source().then(|| mount.src.clone().into()));
                mark_unavailable(self.tier, &Vec::from_iter(mounts.iter().map(shown)));
                Some(WORKSPACE.into())
            }
            Site::Host { with_workspace } => {
                for mount in mounts.iter_mut().filter(|mount| mount.shows_source()) {
                    let found = rootfs.as_ref().and_then(|rootfs| rootfs.find(mount));
                    mount.src = found.map_or(take(&mut mount.src), |path| text(&path));
                }
                self.spec.real_workspace().filter(|_| with_workspace)
            }
        };
        if let Some(workspace) = workspace {
            self.add_workspace(&mut mounts, &workspace);
            self.warn_of_trusted_paths(Some(&mounts));
            if !self.has_cwd(&mounts, rootfs.as_ref()) {
                self.start_in(&workspace);
            }
        }
        self.config.mount = mounts;
        Ok(())
    }

    /// A template's empty value gives one. nsjail fails to make it, and it must not be taken for `/`.
    fn drop_empty_binds(&mut self, mounts: &mut Vec<Mount>) -> Result<(), Fault> {
        for Mount { dst, mandatory, .. } in mounts.extract_if(.., |mount| mount.shows_source() && mount.src.is_empty())
        {
            if mandatory {
                let message =
                    diagnostic!("the bind at {dst} has an empty `src`, so nsjail would not start", "give it a path");
                return Err(Fault::At("nsjail", message));
            }
            self.tier.note(format!("The optional bind at {dst} has an empty `src`, so as in nsjail it is not made."));
        }
        Ok(())
    }

    /// nsjail's first remount of the root would drop flags that the arena has locked. Its second sets the bind's own.
    fn fit_root(&mut self, mounts: &[Mount]) {
        self.config.is_root_rw |= mounts.iter().any(|mount| mount.shows_source() && mount.dst == "/");
    }

    /// A file that binds /bin has a shell, though not at the path under /usr by which the host knows it.
    fn find_runtimes(&mut self, mounts: &[Mount]) {
        let is_bound = |path: &Path| mounts.iter().any(|mount| mount.shows_source() && path.starts_with(&mount.dst));
        for name in ["sh", "python3", "node"].into_iter().filter(|name| !self.tier.absent.contains(*name)) {
            let other = Path::new("/bin").join(name);
            if sandrill_arena::Root::Host.program(name).is_some_and(|usual| !is_bound(&usual)) && is_bound(&other) {
                self.tier.runtimes.entry(name.into()).or_insert(other);
            }
        }
    }

    fn gaps_in_arena(&mut self, what: String) {
        if self.site == Site::Arena {
            self.gap(what, "bind the folders that it shows instead, in a copy of the file");
        }
    }

    /// The value of a variable that a path starts with.
    fn prefix(&mut self, name: &str) -> Result<String, Fault> {
        let value = match (self.spec.set.get(name), self.site, name) {
            (_, _, "") => return Ok(String::new()),
            (Some(value), ..) => return Ok(value.clone()),
            (None, Site::Host { .. }, _) => {
                let message =
                    diagnostic!("a mount starts with ${name}, which is not set", "set it, or give --set {name}=PATH");
                return std::env::var(name).map_err(|_| Fault::At("set", message));
            }
            (None, _, "HOME") => HOME.into(),
            (None, _, "PWD") => WORKSPACE.into(),
            (None, _, "XDG_RUNTIME_DIR") => "/run/user/1000".into(),
            (None, _, "SSH_AUTH_SOCK") => "/run/user/1000/ssh-agent.sock".into(),
            (None, _, "TMPDIR") => "/tmp".into(),
            _ => format!("{FILES}/variables/{name}"),
        };
        self.assumed(format_args!("${name} is {value} in its mounts; `--set {name}=PATH` gives another"));
        Ok(value)
    }

    fn has_cwd(&self, mounts: &[Mount], rootfs: Option<&Rootfs>) -> bool {
        let cwd = tidy(&self.config.cwd);
        let is_within = |mount: &Mount| {
            let Some(rest) = cwd.strip_prefix(&mount.dst).ok().filter(|_| mount.shows_source()) else { return false };
            let (path, world) = (Path::new(&mount.src).join(rest), &self.tier.world);
            match (self.site, rootfs.and_then(|rootfs| rootfs.on_host(&path))) {
                (Site::Arena, Some(real)) => real.is_dir(),
                (Site::Arena, None) => world.shows(&path) && path.is_dir() || is_planted(world, &path),
                _ => path.is_dir(),
            }
        };
        // nsjail's default is no choice of the user's, who expects `run` to start where it was called.
        (cwd != Path::new("/") || self.site == Site::Arena)
            && mounts.iter().any(|mount| Path::new(&mount.dst).starts_with(&cwd) || is_within(mount))
    }

    fn start_in(&mut self, workspace: &Path) {
        let old = std::mem::replace(&mut self.config.cwd, text(workspace));
        self.changed(format_args!("`cwd` is {}, since {old} is not there", workspace.display()));
    }
}
