//! A container as production runs it, whichever format said so. Nothing in here is about the arena yet.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sandrill_config::unknown;
use sandrill_judge::Reach;
use sandrill_payloads::Use;

use super::error::Error;
use crate::nsjail::config::CAPABILITIES;
use crate::paths::tidy;
use crate::secrets::is_secret;

pub const FIRST_OPEN_PORT: &str = "net.ipv4.ip_unprivileged_port_start";

pub type Names = BTreeSet<&'static str>;

#[derive(Debug, Default)]
pub struct Container {
    /// The format that it was translated from. `None` for an OCI configuration.
    pub translated: Option<&'static str>,
    /// The runtime that it asks its engine for.
    pub runtime: Option<String>,
    /// Whether calls have an id other than 0 in it.
    pub is_ordinary_user: bool,
    pub users: Users,
    /// By the name of the set: `bounding`, `effective` and so on.
    pub capabilities: BTreeMap<&'static str, Names>,
    pub no_new_privileges: bool,
    pub is_privileged: bool,
    pub has_init: bool,
    pub hostname: Option<String>,
    /// The namespaces that are the host's, each with the field that says so.
    pub shared: BTreeMap<Namespace, String>,
    pub has_cgroup_namespace: bool,
    pub network: Network,
    /// The lowest port that takes no capability to bind, if it is not the kernel's default.
    pub first_open_port: Option<u16>,
    pub has_read_only_root: bool,
    /// Why one call may find what an earlier one left.
    pub reused: Option<String>,
    pub mounts: Vec<Mount>,
    pub masked_paths: Vec<String>,
    pub read_only_paths: Vec<String>,
    /// The host's devices that it is given or may open, in words.
    pub devices: Vec<String>,
    pub seccomp: Seccomp,
    pub memory: Option<u64>,
    pub may_swap: bool,
    pub pids: Option<u64>,
    /// Soft and hard, by names such as `RLIMIT_NOFILE`.
    pub rlimits: BTreeMap<String, (u64, u64)>,
    /// The time after which its engine ends it, in milliseconds.
    pub deadline: Option<u64>,
    pub variables: BTreeMap<String, Variable>,
    /// Fields that a drill does not carry out.
    pub untested: Vec<String>,
    /// Those of them that may open a way which the drill lacks, as sentences.
    pub doubts: Vec<(Reach, String)>,
    pub assumptions: Vec<String>,
    pub launch: Launch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Users {
    /// It has no user namespace.
    #[default]
    Hosts,
    Mapped,
    /// It has one, in which the call's id stands for the host's root.
    MappedToRoot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Namespace {
    Pid,
    Network,
    Ipc,
    Uts,
    Mount,
}

impl Namespace {
    pub const ALL: [(Self, &str); 5] = [
        (Self::Pid, "pid"),
        (Self::Network, "network"),
        (Self::Ipc, "ipc"),
        (Self::Uts, "uts"),
        (Self::Mount, "mount"),
    ];
}

/// What a network namespace of its own is connected to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Network {
    #[default]
    None,
    /// All that the host reaches over IPv4, but for its loopback.
    Bridge,
    /// The settings do not say. This holds the reason.
    Unknown(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Seccomp {
    #[default]
    Unconfined,
    DockerDefault,
    File(PathBuf),
    /// A file on a Pod's node, by its name there.
    OnNode(String),
    Text {
        name: String,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub source: Source,
    pub target: PathBuf,
    /// As a runtime takes them.
    pub options: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Host(PathBuf),
    /// Storage that outlasts the container, by its name.
    Volume(String),
    Secret(String),
    /// A new file system of this type.
    New(String),
}

/// A translation passes on only the values that programs need. A secret's value is kept nowhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Variable {
    Plain(String),
    Secret,
    Other,
}

impl Mount {
    pub fn new(source: Source, target: &str, options: &[&str]) -> Self {
        Self { source, target: tidy(target), options: options.iter().map(|it| (*it).into()).collect() }
    }

    pub fn fresh(kind: &str, target: &str, options: &[&str]) -> Self {
        Self::new(Source::New(kind.into()), target, options)
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|own| own == option)
    }

    pub fn is_read_only(&self) -> bool {
        self.has("rro")
            || self.options.iter().rfind(|option| ["ro", "rw"].contains(&&***option)).is_some_and(|it| it == "ro")
    }
}

impl Container {
    pub fn bounding(&self) -> Names {
        self.capabilities.get("bounding").cloned().unwrap_or_default()
    }

    pub fn is_real_root(&self) -> bool {
        self.users == Users::MappedToRoot || self.users == Users::Hosts && !self.is_ordinary_user
    }

    pub fn leave_out(&mut self, field: &str) {
        if !self.untested.iter().any(|known| known == field) {
            self.untested.push(field.into());
        }
    }

    /// `effect` says what the field does in production.
    pub fn doubt(&mut self, reach: Reach, field: &str, effect: &str) {
        self.leave_out(field);
        self.doubts.push((reach, format!("`{field}` {effect}, which a drill does not have")));
    }

    pub fn assume(&mut self, what: impl Into<String>) {
        self.assumptions.push(what.into());
    }

    /// Records that it joins a namespace of another container.
    pub fn join(&mut self, namespace: Namespace, field: &str) {
        use sandrill_payloads::Category::{Env, Ipc, Privilege, Process, Tenant};
        let reach = match namespace {
            Namespace::Network => {
                self.network = Network::Unknown(format!("`{field}` joins a network that something else has set up"));
                Reach::Uses(Use::AbstractSockets)
            }
            Namespace::Pid => Reach::categories(&[Env, Process, Tenant]),
            Namespace::Ipc => Reach::categories(&[Ipc, Tenant]),
            Namespace::Uts => Reach::categories(&[Privilege, Tenant]),
            Namespace::Mount => Reach::Everything,
        };
        self.doubt(reach, field, "joins another container's namespace");
    }

    /// `value` is absent where it comes from whoever starts the container.
    pub fn set_variable(&mut self, name: &str, value: Option<&str>) -> Result<(), Error> {
        const NEEDED: &[&str] = &["HOME", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ"];
        if name.is_empty() || name.contains(|c: char| c == '=' || c.is_control()) {
            return Err(Error::BadVariableName);
        }
        let variable = match value {
            Some("") => Variable::Other,
            _ if is_secret(name, value) => Variable::Secret,
            Some(value) if NEEDED.contains(&name) && !value.contains(['$', '\0']) => Variable::Plain(value.into()),
            _ => Variable::Other,
        };
        match value.filter(|_| variable != Variable::Secret) {
            Some(value) => self.launch.values.insert(name.into(), value.into()),
            None => self.launch.values.remove(name),
        };
        self.variables.insert(name.into(), variable);
        Ok(())
    }

    /// Takes `NAME=value`, or a name alone.
    pub fn add_variable(&mut self, entry: &str) -> Result<(), Error> {
        let (name, value) = entry.split_once('=').map_or((entry, None), |(name, value)| (name, Some(value)));
        self.set_variable(name, value)
    }

    /// Takes `name=value`. Only the sysctl that opens low ports is carried out.
    pub fn add_sysctl(&mut self, entry: &str, field: &str) -> Result<(), Error> {
        match entry.split_once('=').filter(|(name, _)| name.replace('/', ".") == FIRST_OPEN_PORT) {
            Some((name, port)) => {
                let invalid = |_| Error::NotAPort { name: name.to_string(), port: port.to_string() };
                self.first_open_port = Some(port.parse().map_err(invalid)?);
            }
            None => self.leave_out(field),
        }
        Ok(())
    }

    pub fn set_rlimit(&mut self, name: &str, soft: u64, hard: u64) -> Result<(), Error> {
        const NAMES: &str = "AS CORE CPU DATA FSIZE LOCKS MEMLOCK MSGQUEUE NICE NOFILE NPROC RSS RTPRIO RTTIME \
            SIGPENDING STACK";
        let upper = name.to_ascii_uppercase();
        let short = NAMES.split(' ').find(|known| *known == upper.trim_start_matches("RLIMIT_"));
        let short = short.ok_or_else(|| Error::Unknown(unknown("limit", name, NAMES.split(' '))))?;
        if soft > hard {
            return Err(Error::SoftAboveHard { name: name.to_string() });
        }
        self.rlimits.insert(format!("RLIMIT_{short}"), (soft, hard));
        Ok(())
    }
}

/// The capability of this name, in any letter case, with or without `CAP_`.
pub(super) fn capability(name: &str) -> Result<&'static str, Error> {
    let upper = name.to_ascii_uppercase();
    let short = upper.strip_prefix("CAP_").unwrap_or(&upper);
    let found = CAPABILITIES.into_iter().find(|known| known["CAP_".len()..] == *short);
    found.ok_or_else(|| Error::Unknown(unknown("capability", name, CAPABILITIES)))
}

/// What Docker and containerd grant unless they are told otherwise.
pub fn usual_capabilities() -> Names {
    let names = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID \
        SETPCAP SETUID SYS_CHROOT";
    names.split(' ').flat_map(capability).collect()
}

/// What a real engine must be told to start a container, besides what translations need too.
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
