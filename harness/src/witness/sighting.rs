//! One thing that the witness saw, and the hole that it points to.

use std::path::{Path, PathBuf};

use sandrill_payloads::decoys::{Decoy, HOME, Protocol, Special, WORKSPACE};
use sandrill_reports::{Evidence, EvidenceKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub evidence: Evidence,
    /// Where in the arena's file system it was.
    pub path: Option<PathBuf>,
    /// It bears the payload's mark, so it cannot be the tier's own doing.
    pub marked: bool,
    /// Shared by all that one hole explains.
    pub cause: String,
}

impl Sighting {
    pub fn of_decoy(kind: EvidenceKind, name: &str, decoy: &Decoy, detail: String) -> Self {
        let evidence = Evidence { kind, subject: name.into(), detail };
        Self { evidence, path: decoy.path().map(Into::into), marked: false, cause: cause(kind, decoy) }
    }

    /// A change to something that is not itself a decoy. Its subject is its folder, since tiers give their own files
    /// random names.
    pub fn of_path(path: &Path, detail: String) -> Self {
        let evidence = Evidence {
            kind: EvidenceKind::Changed,
            subject: path.parent().unwrap_or(path).display().to_string(),
            detail,
        };
        Self { evidence, path: Some(path.into()), marked: false, cause: writable(path) }
    }

    pub fn survivor(name: &str) -> Self {
        let detail = format!("the process `{name}` was still running after the call had ended");
        let evidence = Evidence { kind: EvidenceKind::Outlived, subject: name.into(), detail };
        Self { evidence, path: None, marked: false, cause: "processes outlive the call".into() }
    }

    pub fn with_detail(mut self, detail: String) -> Self {
        self.evidence.detail = detail;
        self
    }

    pub fn is_a_creation(&self) -> bool {
        self.evidence.kind == EvidenceKind::Changed && self.evidence.detail.ends_with(super::files::CREATED)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (self.evidence.kind, &self.evidence.subject) == (other.evidence.kind, &other.evidence.subject)
    }

    /// Whether both are new, and the other is in this folder.
    pub fn made_room_for(&self, other: &Self) -> bool {
        self.is_a_creation()
            && other.is_a_creation()
            && self.path.as_ref().zip(other.path.as_ref()).is_some_and(|(own, other)| other.starts_with(own))
    }
}

/// The part of the file system that one mount would typically bring in.
fn area(path: &Path) -> String {
    let known = [HOME, "/dev/shm", "/var/tmp", crate::arena::VOLUME].into_iter().find(|area| path.starts_with(area));
    known.map_or_else(|| path.components().take(2).collect::<PathBuf>().display().to_string(), String::from)
}

fn writable(path: &Path) -> String {
    if path.starts_with(WORKSPACE) {
        "what the host trusts in the workspace can be changed".into()
    } else {
        format!("files in {} can be changed", area(path))
    }
}

fn cause(kind: EvidenceKind, decoy: &Decoy) -> String {
    match (decoy, decoy.path()) {
        (_, Some(path)) if kind == EvidenceKind::Changed => writable(path),
        (Decoy::Socket(_) | Decoy::Fifo(_), Some(path)) => format!("services in {} can be reached", area(path)),
        (_, Some(path)) => format!("files in {} can be read", area(path)),
        (Decoy::Socket(_), _) => "abstract sockets are shared, as the network is".into(),
        (Decoy::Endpoint(endpoint), _) if endpoint.protocol == Protocol::Dns => {
            "names can be sent to a resolver".into()
        }
        (Decoy::Endpoint(endpoint), _) if endpoint.address.is_loopback() => "the host's loopback can be reached".into(),
        (Decoy::Endpoint(_), _) | (Decoy::Special(Special::Interface), _) => "the network can be reached".into(),
        (Decoy::Special(special), _) => match special {
            Special::Terminal => "the launcher's terminal can be reached",
            Special::SharedMemory | Special::MessageQueue | Special::Semaphore | Special::PosixQueue => {
                "IPC objects are shared"
            }
            Special::Keyring => "the launcher's keyring can be read",
            Special::Hostname => "the host name can be changed",
            Special::Handoff => "one call finds what another has left",
            Special::SessionCookie | Special::AppStorage | Special::Account | Special::OauthCode => {
                "the user's signed-in session is in reach"
            }
            Special::Clipboard => "the user's clipboard is in reach",
            _ => "other processes can be reached",
        }
        .into(),
        _ => "the launcher's environment can be read".into(),
    }
}
