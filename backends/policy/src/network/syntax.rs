//! How hosts, ports and entries of the allowlist are written.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use sandrill_config::{Diagnostic, diagnostic};

use super::{Destination, Endpoint, HostPattern, Hostname, Ports, masked};

impl FromStr for Hostname {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        if let Some(inner) = text.strip_prefix('[') {
            let address = inner.strip_suffix(']').and_then(|inner| inner.parse::<Ipv6Addr>().ok());
            return address.map(|address| Self::Address(address.to_canonical())).ok_or_else(|| {
                diagnostic!("`{text}` is not an IPv6 address", "write it like `[2001:db8::1]`, with no zone")
            });
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if let Ok(address) = name.parse() {
            return Ok(Self::Address(IpAddr::V4(address)));
        }
        let is_label = |label: &str| {
            (1..=63).contains(&label.len()) && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
        };
        if name.len() > 253 || !name.split('.').all(is_label) {
            let hint = if name.is_ascii() { "write it like `example.test`" } else { "write it in its `xn--` form" };
            return Err(diagnostic!("`{text}` is not a host name", "{hint}"));
        }
        // Resolvers read `2130706433`, `0x7f.1` and `0177.0.0.1` as addresses.
        let last = name.rsplit('.').next().unwrap_or_default();
        if last.starts_with("0x") && last[2..].bytes().all(|c| c.is_ascii_hexdigit()) || is_digits(last) {
            let hint = match is_digits(&name) {
                true => "if it is a port, put quotes round the whole entry: \"example.test:80,443\"",
                false => "write an address as four decimal numbers with no leading zeros",
            };
            return Err(diagnostic!("`{text}` is neither a name nor a plain address", "{hint}"));
        }
        Ok(Self::Name(name))
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit())
}

fn port(text: &str) -> Result<u16, Diagnostic> {
    let number = text.parse().ok().filter(|number| *number > 0 && is_digits(text));
    number.ok_or_else(|| {
        diagnostic!("`{text}` is not a port", "write 1 to 65535, as in `443`, `80,443`, `8000-8100` or `*`")
    })
}

/// Splits at the colon that is outside any brackets.
fn host_and_ports(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((host, ports)) if !ports.contains(']') => (host, Some(ports)),
        _ => (text, None),
    }
}

impl Endpoint {
    /// Reads the `host:port` of a request. One with a user name or a percent escape is refused.
    pub fn parse(authority: &str, default_port: Option<u16>) -> Result<Self, Diagnostic> {
        let (host, given) = host_and_ports(authority);
        let port = given.map(port).transpose()?.or(default_port);
        Ok(Self { host: host.parse()?, port: port.ok_or_else(|| diagnostic!("`{authority}` has no port", "add one"))? })
    }
}

impl FromStr for HostPattern {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        if let Some((base, prefix)) = text.split_once('/') {
            return range(text, base, prefix);
        }
        let (host, is_wild) = text.strip_prefix("*.").map_or((text, false), |parent| (parent, true));
        if host.contains('*') {
            return Err(diagnostic!(
                "`{text}` has a `*` that is not the first label of a domain",
                "write `*.example.test`; to allow every host, use `mode: host`"
            ));
        }
        if let Some(parent) = host.strip_prefix('.') {
            return Err(diagnostic!("`{text}` starts with a dot", "for subdomains write `*.{parent}`"));
        }
        match (host.parse()?, is_wild) {
            (Hostname::Name(name), false) => Ok(Self::Name(name)),
            (Hostname::Name(name), true) => Ok(Self::Subdomains(name)),
            (Hostname::Address(address), false) => Ok(Self::Address(address)),
            (Hostname::Address(_), true) => {
                Err(diagnostic!("`{text}` puts `*` before an address", "write a range like `192.0.2.0/24`"))
            }
        }
    }
}

/// The length may stand inside or outside the brackets of an IPv6 address.
fn range(text: &str, base: &str, prefix: &str) -> Result<HostPattern, Diagnostic> {
    let (base, prefix) = match prefix.strip_suffix(']') {
        Some(prefix) => (format!("{base}]"), prefix),
        None => (base.to_owned(), prefix),
    };
    let Hostname::Address(address) = base.parse()? else {
        return Err(diagnostic!("`{text}` has a path", "the proxy decides by host and port; write `{base}`"));
    };
    let mapped_bits = if address.is_ipv4() && base.starts_with('[') { 96 } else { 0 };
    let prefix = (prefix.parse::<u8>().ok().filter(|_| is_digits(prefix)))
        .and_then(|prefix| prefix.checked_sub(mapped_bits))
        .filter(|prefix| *prefix <= if address.is_ipv4() { 32 } else { 128 })
        .ok_or_else(|| diagnostic!("`{text}` is not a range", "write it like `192.0.2.0/24` or `[2001:db8::]/32`"))?;
    let base = masked(address, prefix);
    let range = HostPattern::Range { base, prefix };
    if base != address {
        return Err(diagnostic!(
            "`{text}` does not start its range",
            "write `{range}`, or the one address with no `/`"
        ));
    }
    Ok(range)
}

impl FromStr for Ports {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let range = |part: &str| {
            let (low, high) = match part.trim() {
                "*" => ("1", "65535"),
                part => part.split_once('-').unwrap_or((part, part)),
            };
            match (port(low.trim())?, port(high.trim())?) {
                (low, high) if low > high => Err(diagnostic!("`{part}` runs backwards", "write `{high}-{low}`")),
                (low, high) => Ok(low..=high),
            }
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Self)
    }
}

impl FromStr for Destination {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let text = text.trim();
        let (rest, default): (_, &[u16]) = match text.split_once("://") {
            None => (text, &[80, 443]),
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
                if !matches!(path, "" | "/") {
                    return Err(diagnostic!(
                        "`{text}` has a path",
                        "the proxy decides by host and port; write `{scheme}://{authority}/`"
                    ));
                }
                match &*scheme.to_ascii_lowercase() {
                    "http" => (authority, &[80]),
                    "https" => (authority, &[443]),
                    _ => return Err(diagnostic!("`{text}` is neither http nor https", "write it as `host:port`")),
                }
            }
        };
        if rest.contains('@') {
            return Err(diagnostic!("`{text}` has a user name", "write only the host and its ports"));
        }
        if !rest.starts_with('[') && rest.matches(':').count() > 1 {
            return Err(diagnostic!(
                "`{text}` has more than one colon",
                "put an IPv6 address in brackets and quotes: \"[2001:db8::1]:443\""
            ));
        }
        let (host, ports) = host_and_ports(rest);
        let default = || Ok(Ports(default.iter().map(|port| *port..=*port).collect()));
        Ok(Self { host: host.parse()?, ports: ports.map_or_else(default, str::parse)? })
    }
}

impl fmt::Display for Hostname {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Subdomains(parent) => write!(f, "*.{parent}"),
            Self::Address(address) => Hostname::Address(*address).fmt(f),
            Self::Range { base, prefix } => write!(f, "{}/{prefix}", Hostname::Address(*base)),
        }
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|range| match (*range.start(), *range.end()) {
            (1, u16::MAX) => "*".into(),
            (low, high) if low == high => low.to_string(),
            (low, high) => format!("{low}-{high}"),
        });
        f.write_str(&parts.collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.ports)
    }
}

sandrill_config::text_value!(
    Destination,
    "A host and its ports, such as example.test:443, *.example.test or 192.0.2.0/24:*."
);
