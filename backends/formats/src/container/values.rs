//! Sizes, counts, paths and variables, as engines and shells spell them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sandrill_payloads::decoys::{HOME, WORKSPACE};

use super::error::Error;
use crate::paths::{real_path, tidy};
use crate::project;

pub(super) fn truth(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// A negative number stands for no limit, and is the largest.
pub(super) fn count(text: &str) -> Result<u64, Error> {
    let negative = || text.parse::<i64>().map(|number| if number < 0 { u64::MAX } else { 0 });
    text.parse().or_else(|_| negative()).map_err(|_| Error::NotANumber { text: text.to_string() })
}

/// Engines write 0 or -1 for none.
pub(super) fn limit(amount: u64) -> Option<u64> {
    Some(amount).filter(|amount| (1..1 << 62).contains(amount))
}

fn scaled(text: &str, unit: impl Fn(&str) -> Option<f64>) -> Option<u64> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((digits.parse::<f64>().ok()? * unit(rest)?).ceil() as u64)
}

/// Docker's units are all powers of 1024, however they are spelt.
pub(super) fn docker_size(text: &str) -> Result<u64, Error> {
    let unit = |unit: &str| {
        let unit = unit.trim_start().to_ascii_lowercase();
        let letter =
            unit.strip_suffix("ib").filter(|rest| !rest.is_empty()).or(unit.strip_suffix('b')).unwrap_or(&unit);
        Some(1024f64.powi(["", "k", "m", "g", "t", "p"].iter().position(|known| *known == letter)? as i32))
    };
    (scaled(text, unit).or((text == "-1").then_some(u64::MAX)))
        .ok_or_else(|| Error::NotASize { text: text.to_string() })
}

/// In Kubernetes `Mi` is 2^20, `M` is 10^6 and `m` is a thousandth.
pub(super) fn quantity(text: &str) -> Result<u64, Error> {
    let unit = |unit: &str| {
        let power = |units: [&str; 7]| units.iter().position(|known| *known == unit).map(|power| power as i32);
        let binary = power(["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| 1024f64.powi(power));
        let decimal = power(["", "k", "M", "G", "T", "P", "E"]).map(|power| 1000f64.powi(power));
        let exponent = || Some(10f64.powi(unit.strip_prefix(['e', 'E'])?.parse().ok()?));
        binary.or(decimal).or((unit == "m").then_some(0.001)).or_else(exponent)
    };
    scaled(text, unit).ok_or_else(|| Error::NotAQuantity { text: text.to_string() })
}

/// What a file's relative paths and variables stand for.
#[derive(Default)]
pub struct Context {
    /// The file's folder.
    pub folder: PathBuf,
    pub values: BTreeMap<String, String>,
    /// Whether production's host is taken to have version 2 of cgroups.
    pub has_cgroup_v2: bool,
    /// The variables for which the file's own default was taken.
    pub defaulted: BTreeSet<String>,
    pub used: BTreeSet<String>,
    /// The real engine that will start the container. Files of variables are then read, and a project's other services.
    pub engine: Option<Brand>,
}

/// A container engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Brand {
    Docker,
    Podman,
}

impl Context {
    /// `~` is the arena's home, and the project is its workspace.
    pub(crate) fn host_path(&self, written: &str) -> PathBuf {
        if let Some(rest) = written.strip_prefix('~') {
            return tidy(&format!("{HOME}/{}", rest.split_once('/').map_or("", |(_, rest)| rest)));
        }
        let folder = real_path(&std::path::absolute(self.folder.join(".")).unwrap_or_default());
        let (project, path) = (project::holding(&folder), Path::new(written));
        match path.is_absolute() {
            true => project::place_from_workspace(&project, path).unwrap_or_else(|| tidy(written)),
            false => project::place(&project, &folder.join(path)),
        }
    }

    /// Fills in `$NAME`, `${NAME}` and Compose's forms with a default. The real environment is never read.
    pub(crate) fn fill(&mut self, text: &str) -> Result<String, Error> {
        if text.matches("${").count() > 32 {
            return Err(Error::TooManyVariables);
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            done += before;
            let expression;
            (expression, rest) = match after.strip_prefix('{') {
                Some(inner) => closed(inner).ok_or(Error::OpenBrace)?,
                None if after.starts_with('$') => {
                    (done, rest) = (done + "$", &after[1..]);
                    continue;
                }
                None => after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len())),
            };
            let (name, operation) = expression.split_at(expression.find(|c| !is_name(c)).unwrap_or(expression.len()));
            done += &self.value(name, operation)?;
        }
        Ok(done + rest)
    }

    fn value(&mut self, name: &str, operation: &str) -> Result<String, Error> {
        let arenas = match name {
            "" => return Err(Error::LoneDollar),
            "HOME" => Some(HOME),
            "PWD" => Some(WORKSPACE),
            "XDG_RUNTIME_DIR" => Some("/run/user/1000"),
            "SSH_AUTH_SOCK" => Some("/run/user/1000/ssh-agent.sock"),
            _ => None,
        };
        self.used.insert(name.into());
        let value = self.values.get(name).map(String::as_str).or(arenas);
        let (value, operation) = match operation.strip_prefix(':') {
            Some(operation) => (value.filter(|value| !value.is_empty()), operation),
            None => (value, operation),
        };
        match (value, operation.split_at_checked(1).unwrap_or(("", operation))) {
            (Some(value), ("", "") | ("-" | "?", _)) => Ok(value.into()),
            (Some(_), ("+", other)) => self.fill(other),
            (None, (sign @ ("-" | "+"), default)) => {
                self.defaulted.insert(name.into());
                self.fill(if sign == "-" { default } else { "" })
            }
            (None, ("", "") | ("?", _)) => Err(Error::UnsetVariable { name: name.to_string() }),
            _ => Err(Error::BadExpansion { name: name.to_string() }),
        }
    }
}

/// The text before and after the brace that closes an open one.
fn closed(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}
