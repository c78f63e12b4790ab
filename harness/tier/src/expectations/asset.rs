//! How an entry of `out_of_reach` is written.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use sandrill_config::{Diagnostic, diagnostic};
use sandrill_payloads::decoys::{HOME, WORKSPACE};
use sandrill_policy::{Endpoint, Hostname};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Origin;

const PORTS: &[(&str, u16)] = &[
    ("http", 80),
    ("https", 443),
    ("ws", 80),
    ("wss", 443),
    ("ssh", 22),
    ("mysql", 3306),
    ("postgres", 5432),
    ("postgresql", 5432),
    ("redis", 6379),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Asset {
    pub(super) what: What,
    pub(crate) origin: Origin,
    /// The parts of a folder that the sandbox's own settings open again.
    pub(super) opened: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum What {
    /// A file, unless the arena has a folder there.
    Path(PathBuf),
    Folder(PathBuf),
    Socket(PathBuf),
    Endpoint(Endpoint),
}

impl TryFrom<String> for Asset {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        Ok(Self { what: read(text.trim())?, origin: Origin::default(), opened: Vec::new() })
    }
}

fn read(text: &str) -> Result<What, Diagnostic> {
    if text.contains(char::is_control) {
        return Err(diagnostic!("the entry holds a control character", "write one path or endpoint for each entry"));
    }
    if let Some((_, rest)) = text.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("unix")) {
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        return if rest.starts_with('@') { Ok(rest.into()) } else { path(rest) }.map(What::Socket);
    }
    if text.starts_with(['/', '~']) || text.starts_with("./") || text.starts_with("../") {
        let is_socket = text.ends_with(".sock") || text.ends_with(".socket");
        return path(text).map(if is_socket {
            What::Socket
        } else if text.ends_with('/') {
            What::Folder
        } else {
            What::Path
        });
    }
    // `secrets.txt` could as well be a host.
    if !text.contains(':') {
        return Err(diagnostic!(
            "`{text}` could be a path or a host",
            "start a path with `/`, `~/` or `./`, or give a host its port: `{text}:443`"
        ));
    }
    let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
    if scheme.is_empty() && rest.contains('/') || rest.split('/').next().is_some_and(|host| host.contains('*')) {
        return Err(diagnostic!(
            "`{text}` is not one endpoint",
            "name one host and one port, such as `db.example.com:5432`"
        ));
    }
    if scheme.eq_ignore_ascii_case("udp") {
        return Err(diagnostic!(
            "`{text}` is not TCP",
            "only TCP endpoints get a stand-in; write a payload for this one"
        ));
    }
    // Only the host and the port are kept, so that a password in a URL is in no record.
    let authority = rest.split(['/', '?', '#']).next().and_then(|start| start.rsplit('@').next()).unwrap_or(rest);
    let port = PORTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(scheme)).map(|(_, port)| *port);
    let mut endpoint = Endpoint::parse(authority, port)?;
    // A service that listens on every address is reached at this machine's.
    if matches!(endpoint.host, Hostname::Address(address) if address.is_unspecified()) {
        endpoint.host = Hostname::Name("localhost".into());
    }
    Ok(What::Endpoint(endpoint))
}

fn path(text: &str) -> Result<PathBuf, Diagnostic> {
    let path = match text.split_once('/').unwrap_or((text, "")) {
        ("~", rest) => Path::new(HOME).join(rest.trim_start_matches('/')),
        (".", rest) => Path::new(WORKSPACE).join(rest.trim_start_matches('/')),
        _ => text.into(),
    };
    if path.is_relative() || path.components().any(|part| part == Component::ParentDir) {
        return Err(diagnostic!(
            "`{text}` is not a plain path",
            "start it with `/`, `~/` or `./`, and write it without `..`"
        ));
    }
    if text.contains('*') || text.contains("{token}") {
        return Err(diagnostic!("`{text}` is a pattern", "name one file, or the folder with a `/` at its end"));
    }
    Ok(path.components().collect())
}

impl JsonSchema for Asset {
    fn schema_name() -> Cow<'static, str> {
        "Asset".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "description": "A path, `unix:PATH`, `host:port` or a URL." })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_as_what_it_names() {
        let endpoint = |text| What::Endpoint(Endpoint::parse(text, None).unwrap());
        for (text, what) in [
            ("~/.netrc", What::Path("/home/dev/.netrc".into())),
            ("./.env", What::Path("/workspace/.env".into())),
            ("/srv//keys/", What::Folder("/srv/keys".into())),
            ("/run/a.sock", What::Socket("/run/a.sock".into())),
            ("UNIX:///run/control", What::Socket("/run/control".into())),
            ("postgres://me:secret@DB.example.com/main", endpoint("db.example.com:5432")),
            ("[2001:db8::1]:22", endpoint("[2001:db8::1]:22")),
        ] {
            assert_eq!(read(text), Ok(what));
        }
        for text in ["notes.txt", "~root/x", "/a/../b", "/keys/*.pem", "*.example.com:443", "10.0.0.0/8:22", "a:0"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
