//! Six ways to describe a container, each read into one model.
//!
//! `oci` reads a runtime's own file. `flags`, `inspect`, `compose`, `devcontainer` and `pod` translate, and leave it to `engine` to do
//! what Docker or a kubelet would do with their settings. No field is passed over: it is carried out, named as not
//! tested, or refused. `launch`, `project` and `daemon` hold what only a real engine needs.

mod compose;
mod daemon;
mod devcontainer;
mod engine;
mod env_file;
mod error;
mod field;
mod filter;
mod flags;
mod inspect;
#[cfg(test)]
mod launch_tests;
mod model;
mod oci;
mod pod;
mod project;
#[cfg(test)]
mod tests;
mod values;
mod volumes;

pub(crate) use compose::AS_FLAGS as COMPOSE_KEYS;
pub use daemon::read as read_daemon_settings;
pub use error::Error;
use field::Field;
pub use flags::{IMAGE, read as read_flags, read_words};
pub(crate) use flags::{is_switch, options_in, with_substitutions};
pub use model::*;
pub use pod::FORMAT as POD_FORMAT;
pub(crate) use pod::{SPECS as POD_SPECS, TOKEN as POD_TOKEN};
use sandrill_config::{Document, Problem, diagnostic, unknown};
pub use values::{Brand, Context};

/// Reads a file in any of the formats. `wanted` chooses among the file's containers.
pub fn read_file(name: &str, text: &str, wanted: Option<&str>, context: &mut Context) -> Result<Container, Problem> {
    if name.ends_with("devcontainer.json") {
        return devcontainer::read(name, text, context);
    }
    let documents = documents(name, text)?;
    let roots: Vec<Field> = documents.iter().map(Field::root).filter(|root| !root.is_null()).collect();
    let is_inspected = |field: &Field| field.has("HostConfig");
    match &roots[..] {
        [root] if root.has("ociVersion") => match wanted {
            Some(_) => {
                Err(Problem::new(name, diagnostic!("an OCI configuration has one container", "leave out `service`")))
            }
            None => oci::read(root, name, text, context),
        },
        [root] if root.has("services") => project::read(root, wanted, context),
        [root] if root.items().is_ok_and(|items| items.iter().any(is_inspected)) => {
            inspect::read(&root.items()?, wanted, context)
        }
        _ if roots.iter().any(is_inspected) => inspect::read(&roots, wanted, context),
        _ if roots.iter().any(|root| root.has("kind") || root.has("containers")) => pod::read(&roots, wanted, context),
        _ => Err(Problem::new(
            name,
            diagnostic!(
                "describes no container",
                "give an OCI config.json, the whole output of `docker inspect`, a Compose file \
             with `services`, a devcontainer.json, or a manifest with a Pod"
            ),
        )),
    }
}

/// Splits a YAML stream into its documents, each with the line numbers of the whole file.
fn documents(name: &str, text: &str) -> Result<Vec<Document>, Problem> {
    const MOST: usize = 256;
    let mut parts = vec![String::new()];
    for (index, line) in text.lines().enumerate() {
        let is_divider = line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']));
        if is_divider && parts.len() == MOST {
            return Err(Problem::new(name, diagnostic!("holds more than {MOST} documents", "keep the one to drill")));
        }
        parts.extend(is_divider.then(|| "\n".repeat(index)));
        parts.last_mut().into_iter().for_each(|part| *part += &format!("{line}\n"));
    }
    parts.into_iter().map(|part| Document::parse(name, part).map_err(unquoted)).collect()
}

/// A line may hold a secret, so none is quoted.
fn unquoted(problem: Problem) -> Problem {
    Problem { line: problem.line.map(|(line, _)| (line, String::new())), ..problem }
}

/// The one that is wanted, or the only one. A name such as `web/app` also answers to `app`.
fn choose<T>(mut all: Vec<(String, T)>, wanted: Option<&str>) -> Result<(String, T), Error> {
    let names: Vec<String> = all.iter().map(|(name, _)| name.clone()).collect();
    all.retain(|(name, _)| wanted.is_none_or(|wanted| name == wanted || name.rsplit('/').next() == Some(wanted)));
    match (all.len(), wanted) {
        (1, _) => Ok(all.remove(0)),
        (0, Some(wanted)) => Err(Error::Unknown(unknown("container", wanted, names.iter().map(String::as_str)))),
        (0, None) => Err(Error::NoContainer),
        _ => Err(Error::SeveralContainers { names: names.join(", ") }),
    }
}
