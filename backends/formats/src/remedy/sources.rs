//! What an editor must know besides the text: what its paths and variables stand for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_payloads::decoys::WORKSPACE;

use crate::container::{Context, with_substitutions};
use crate::paths::real_path;

#[derive(Clone)]
pub struct Sources {
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// Of its variables and placeholders.
    pub values: BTreeMap<String, String>,
    /// Which of its containers is meant.
    pub service: Option<String>,
    /// Whether it is a command line that no shell reads again.
    pub is_literal: bool,
    /// Whether podman starts its container.
    pub is_for_podman: bool,
    /// What the arena calls a path of the host.
    pub in_arena: Arc<dyn Fn(&Path) -> PathBuf + Send + Sync>,
    /// Where the arena has secrets and services.
    pub secrets: Vec<PathBuf>,
    /// The seccomp profile that the tier gives in place of the one that the text names.
    pub profile: Option<PathBuf>,
    /// The file that holds the settings, in production.
    pub file: Option<PathBuf>,
    /// The folder by which the text is to name the files that a remedy adds.
    pub new_files: PathBuf,
    /// The id of the user who owns the project, unless that is root.
    pub owner: Option<(u32, u32)>,
}

/// Settings in the working directory, with no variable and no arena.
impl Default for Sources {
    fn default() -> Self {
        Self {
            folder: ".".into(),
            values: BTreeMap::new(),
            service: None,
            is_literal: false,
            is_for_podman: false,
            in_arena: Arc::new(|path| path.into()),
            secrets: Vec::new(),
            profile: None,
            file: None,
            new_files: PathBuf::new(),
            owner: None,
        }
    }
}

impl Sources {
    /// What the arena calls the source of a mount. A volume keeps its name.
    pub(super) fn place(&self, written: &str) -> PathBuf {
        let mut context = Context { folder: self.folder.clone(), values: self.values.clone(), ..Context::default() };
        let written = written.replace("{workspace}", WORKSPACE);
        let filled =
            Some(&written).filter(|_| !self.is_literal).and_then(|it| context.fill(&with_substitutions(it)).ok());
        match filled.unwrap_or(written) {
            path if path.starts_with(['/', '.', '~']) => (self.in_arena)(&context.host_path(&path)),
            volume => volume.into(),
        }
    }

    /// Where a file of the settings' own is in the project, if it is there.
    pub(super) fn in_project(&self, file: &Path) -> Option<PathBuf> {
        real_path(&std::path::absolute(file).ok()?).strip_prefix(self.project()).ok().map(PathBuf::from)
    }

    /// The real folder for which the arena's workspace stands.
    pub fn project(&self) -> PathBuf {
        crate::project::holding(&real_path(&std::path::absolute(&self.folder).unwrap_or_default()))
    }

    pub(super) fn new_file(&self, name: &str) -> String {
        self.new_files.join(name).display().to_string()
    }

    /// The user and group that calls are to run as.
    pub(super) fn ordinary_user(&self) -> (u32, u32) {
        self.owner.unwrap_or((1000, 1000))
    }

    /// In an arena that user always owns the workspace, so a drill cannot notice that the real project is another's.
    pub(super) fn remark_on_owner(&self) -> String {
        let mismatch =
            " The folder of your settings has another owner: change that first, or calls cannot write there.";
        format!("That user must own the project.{}", if self.owner.is_none() { mismatch } else { "" })
    }
}
