//! The entries of a rule's `match`: how each is written, what it matches, and when one is wider than another.

use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::{IpNet, Ipv4Net};
use sandrill_config::{Diagnostic, diagnostic};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatchPattern;

use crate::{HostPattern, Hostname, Ports};

/// Only `*` is special, since no path holds a NUL.
type Glob = WildMatchPattern<'*', '\0'>;

const ANY_DEPTH: &str = "**";
const MAX_LENGTH: usize = 1024;

/// A key of `match` that lists patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Argv,
    Path,
    Host,
    Address,
    Port,
    Module,
}

impl Key {
    pub fn word(self) -> &'static str {
        match self {
            Self::Argv => "argv_any",
            Self::Path => "path_any",
            Self::Host => "host_any",
            Self::Address => "remote_ip_cidr",
            Self::Port => "remote_port",
            Self::Module => "module_any",
        }
    }

    /// The patterns that one entry under this key stands for.
    pub(super) fn parse(self, text: &str) -> Result<Vec<Pattern>, Diagnostic> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_LENGTH || text.contains('\0') {
            return Err(Diagnostic::new(
                format!("an entry of `{}` is empty or too long", self.word()),
                format!("write 1 to {MAX_LENGTH} bytes"),
            ));
        }
        Ok(vec![match self {
            Self::Argv => Pattern::Words(spaced([text])),
            Self::Path => path(text)?,
            Self::Host => host(text)?,
            Self::Address => Pattern::Range(range(text)?),
            Self::Port => return Ok(text.parse::<Ports>()?.0.into_iter().map(Pattern::Ports).collect()),
            Self::Module if bare_module(text).is_empty() || text.contains(['*', ',', ' ']) => {
                return Err(diagnostic!("`{text}` is not a module's name", "list each name; its submodules match too"));
            }
            Self::Module => Pattern::Module(bare_module(text).into()),
        }])
    }
}

/// Each is in its one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum Pattern {
    /// A part of a command line, with single spaces.
    Words(String),
    /// The parts of a path, of which the first is `/` or `**`.
    Path(Vec<String>),
    Name(String),
    Subdomains(String),
    Range(IpNet),
    Ports(RangeInclusive<u16>),
    Module(String),
}

impl Pattern {
    /// Whether it is certain to match all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Words(own), Self::Words(other)) => has_words(other, own),
            (Self::Path(own), Self::Path(other)) => leads_to(own, other, |part| part != ANY_DEPTH),
            (Self::Name(own), Self::Name(other)) => own == other,
            (Self::Subdomains(own), Self::Name(other)) => is_subdomain(other, own),
            (Self::Subdomains(own), Self::Subdomains(other)) => own == other || is_subdomain(other, own),
            (Self::Range(own), Self::Range(other)) => own.contains(other),
            (Self::Ports(own), Self::Ports(other)) => own.contains(other.start()) && own.contains(other.end()),
            (Self::Module(own), Self::Module(other)) => is_in_module(other, own),
            _ => false,
        }
    }

    /// Whether one call might match both, in two `allow` rules.
    pub(super) fn may_meet(&self, other: &Self) -> bool {
        let is_wild = |parts: &[String]| parts.iter().any(|part| part.contains('*'));
        match (self, other) {
            (Self::Path(own), Self::Path(other)) if is_wild(own) || is_wild(other) => true,
            (Self::Words(own), Self::Words(other)) if own.contains('/') || other.contains('/') => true,
            (Self::Ports(own), Self::Ports(other)) => own.start() <= other.end() && other.start() <= own.end(),
            _ if matches!(self, Self::Range(_)) != matches!(other, Self::Range(_)) => true,
            _ => self.covers(other) || other.covers(self),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(text) | Self::Name(text) | Self::Module(text) => f.write_str(text),
            Self::Path(parts) if parts[0] == "/" => write!(f, "/{}", parts[1..].join("/")),
            Self::Path(parts) => f.write_str(&parts.join("/")),
            Self::Subdomains(parent) => write!(f, "*.{parent}"),
            Self::Range(range) => range.fmt(f),
            Self::Ports(ports) => Ports(vec![ports.clone()]).fmt(f),
        }
    }
}

/// A tier's digest is made of the text. That does not say which kind of pattern it is, so a binary format gets both.
impl Serialize for Pattern {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { Self::serialize(self, serializer) }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

fn path(text: &str) -> Result<Pattern, Diagnostic> {
    let root = text.starts_with('/').then_some("/");
    let parts: Vec<&str> = root.into_iter().chain(text.split('/').filter(|part| !["", "."].contains(part))).collect();
    if !parts.first().is_some_and(|first| ["/", ANY_DEPTH].contains(first)) {
        return Err(diagnostic!(
            "`{text}` is not an absolute path",
            "start it with `/`, or with `**/` for any folder; `~` and variables are not expanded"
        ));
    }
    if parts.contains(&"..") {
        return Err(diagnostic!("`{text}` is not a plain path", "write it without `..`"));
    }
    Ok(Pattern::Path(parts.into_iter().map(Into::into).collect()))
}

fn host(text: &str) -> Result<Pattern, Diagnostic> {
    match range(text) {
        Ok(range) => return Ok(Pattern::Range(range)),
        Err(_) if text.contains([':', '/']) || text == "*" => {
            return Err(diagnostic!(
                "`{text}` is not a host",
                "write a name, `*.name` or an address, and give ports under `remote_port`"
            ));
        }
        Err(_) => {}
    }
    Ok(match text.parse()? {
        HostPattern::Name(name) => Pattern::Name(name),
        HostPattern::Subdomains(parent) => Pattern::Subdomains(parent),
        other => Pattern::Range(range(&other.to_string())?),
    })
}

/// An address alone is a range of one, and a range of IPv4-mapped addresses becomes the IPv4 range.
fn range(text: &str) -> Result<IpNet, Diagnostic> {
    let bare = text.replace(['[', ']'], "");
    let (address, length) = bare.split_once('/').map_or((&*bare, None), |(address, length)| (address, Some(length)));
    let range = address.parse::<IpAddr>().ok().and_then(|address| match length {
        Some(length) => IpNet::new(address, length.parse().ok()?).ok(),
        None => Some(address.into()),
    });
    let range = range.ok_or_else(|| {
        diagnostic!(
            "`{text}` is not a range",
            "write it like `192.0.2.0/24` or `2001:db8::/32`; names go under `host_any`"
        )
    })?;
    if range != range.trunc() {
        return Err(Diagnostic::new(
            format!("`{text}` does not start its range"),
            format!("write `{}`, or the one address", range.trunc()),
        ));
    }
    let mapped = match (range, range.addr().to_canonical()) {
        (IpNet::V6(_), IpAddr::V4(address)) => Ipv4Net::new(address, range.prefix_len() - 96).ok(),
        _ => None,
    };
    Ok(mapped.map_or(range, IpNet::V4))
}

/// A host as a program gave it. Unlike one in a policy, it cannot be refused for its spelling.
pub(crate) fn hostname(text: &str) -> Hostname {
    let name = text.trim_end_matches('.').to_ascii_lowercase();
    let address = name.trim_matches(['[', ']']).split('%').next().and_then(|bare| bare.parse::<IpAddr>().ok());
    address.map_or(Hostname::Name(name), |address| Hostname::Address(address.to_canonical()))
}

pub(super) fn spaced<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// They may not start inside a word, or `rm` would match `terraform`.
pub(super) fn has_words(line: &str, words: &str) -> bool {
    let Some(first) = words.chars().next() else { return true };
    let mut from = 0;
    while let Some(at) = line[from..].find(words).map(|at| from + at) {
        if !first.is_alphanumeric() || !line[..at].ends_with(char::is_alphanumeric) {
            return true;
        }
        from = at + first.len_utf8();
    }
    false
}

/// Whether `pattern` matches `path` or a folder above it. A `*` takes only a part that `is_one_name`.
pub(super) fn leads_to(pattern: &[String], path: &[String], is_one_name: impl Fn(&str) -> bool) -> bool {
    // How many parts of the path the pattern may have taken so far, in rising order.
    let mut taken = vec![0];
    for part in pattern {
        let Some(&least) = taken.first() else { break };
        if part == ANY_DEPTH {
            taken = (least..=path.len()).collect();
            continue;
        }
        let glob = part.contains('*').then(|| Glob::new(part));
        let fits = |name: &String| glob.as_ref().map_or(name == part, |glob| is_one_name(name) && glob.matches(name));
        taken.retain(|at| path.get(*at).is_some_and(fits));
        taken.iter_mut().for_each(|at| *at += 1);
    }
    !taken.is_empty()
}

pub(super) fn is_subdomain(name: &str, parent: &str) -> bool {
    name.strip_suffix(parent).is_some_and(|labels| labels.ends_with('.'))
}

pub(crate) fn bare_module(name: &str) -> &str {
    name.strip_prefix("node:").unwrap_or(name)
}

pub(super) fn is_in_module(name: &str, module: &str) -> bool {
    name.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
}
