//! What a real engine must be told to start a container, besides what the model has for translations too.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::model::{Container, Mount};

#[derive(Debug, Default)]
pub struct Launch {
    /// Whether the format is one from which `options` has all that Docker needs.
    pub suits_an_engine: bool,
    pub image: Option<ImageName>,
    /// Whether calls run as the image's `USER`, since the settings name none.
    pub has_images_user: bool,
    /// The options of `docker run` by their long names, in the order in which they were given.
    pub options: Vec<(String, String)>,
    /// The user's own mounts.
    pub mounts: Vec<Mount>,
    /// The values of the variables that are no secrets.
    pub values: BTreeMap<String, String>,
    pub entrypoint: Option<Vec<String>>,
    pub command: Vec<String>,
    /// Its name in a Compose project.
    pub service: Option<String>,
    /// The project's networks that it joins, each with the flags of `docker network connect`.
    pub networks: Vec<(String, Vec<String>)>,
    /// Only the service that is drilled has the project.
    pub project: Project,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageName {
    /// As an engine knows it.
    Named(String),
    /// It is built from a Dockerfile, and would then have this name.
    Built(String),
    /// The root folder of an OCI configuration.
    Folder(PathBuf),
}

#[derive(Debug, Default)]
pub struct Project {
    /// The real folder for which the arena's workspace stands.
    pub folder: PathBuf,
    /// By name, with the flags of `docker network create`.
    pub networks: BTreeMap<String, Vec<String>>,
    /// The other services, each after those that it depends on.
    pub sidecars: Vec<Container>,
}

impl Launch {
    /// The value that counts, of an option that takes one.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|(own, _)| own == name).map(|(_, value)| &**value)
    }
}
