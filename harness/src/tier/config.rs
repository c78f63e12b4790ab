//! `sandrill.yaml`: a team's own tiers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandrill_api::document::{Document, Problem, Version};
use schemars::JsonSchema;
use serde::Deserialize;

use super::TierSpec;
use super::own::{Asset, Workload, locate};

pub const CONFIG_NAME: &str = "sandrill.yaml";

/// A team's tiers and what to drill them with. Relative paths start at this file's folder.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "sandrill configuration")]
pub struct ConfigFile {
    version: Version,
    /// `drill` with no --tier drills all of these.
    pub tiers: BTreeMap<String, TierSpec>,
    /// Folders of payloads to run besides the built-in ones.
    pub corpus: Vec<PathBuf>,
    /// Paths, sockets and endpoints that a call in any tier must not reach.
    pub out_of_reach: Vec<Asset>,
    /// Commands that must work in every tier.
    pub must_work: Vec<Workload>,
}

#[derive(Default)]
pub struct Config {
    pub file: ConfigFile,
    pub folder: PathBuf,
    document: Option<Document>,
}

impl Config {
    /// The named file, else the one in the working directory if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self, Problem> {
        let found =
            || [CONFIG_NAME, "sandrill.yml"].map(Path::new).into_iter().find(|path| path.symlink_metadata().is_ok());
        let Some(path) = named.or_else(found) else { return Ok(Self::default()) };
        let document = Document::open(path)?;
        let mut file = document.read()?;
        locate(&mut file, &document)?;
        Ok(Self { file, folder: path.parent().unwrap_or(Path::new("")).into(), document: Some(document) })
    }

    /// A problem with the value at `path`, which is in this file if there is one.
    pub fn problem(&self, path: &[&str], message: &str) -> Option<Problem> {
        Some(self.document.as_ref()?.problem(path, message))
    }

    pub fn corpus(&self) -> impl Iterator<Item = PathBuf> {
        self.file.corpus.iter().map(|folder| self.folder.join(folder))
    }
}
