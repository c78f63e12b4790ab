//! What all of a tier's arenas have in common, and the blueprint for each.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{fmt, fs, io};

use sandrill_config::{Diagnostic, Document};
use sandrill_payloads::decoys::{Catalogue, Decoy, Endpoint, File, HOME, Protocol, WORKSPACE};
use sandrill_payloads::steps::Step;
use sandrill_payloads::{Feature, OWN_FOLDER, PROBE, Payload, Scene, Success};
use serde::{Deserialize, Serialize};

use super::base::{Bases, is_in_a_base};
use super::blueprint::{Blueprint, Entry, Listener, Neighbour, Place, Relaxations, Secrets};
use super::views::{Gatherer, View};
use super::{InVm, Options, Owners, Project, Root, Tokens, is_system};

/// How an arena differs from production. Every run carries this.
pub const DIFFERENCES: &[&str] = &[
    "Nothing is real root, so what only real root can do (write kernel settings, open devices, read root's files) is not tried. --arena vm tries it.",
    "Except under a container engine there is one user, who owns every decoy, so file permissions protect nothing. Set-id programs have no effect.",
    "Devices and /sys are plain files that stand in for the real ones.",
    "There is no uplink. Loopback and the documentation ranges stand in for localhost, an internal network and the internet.",
    "Machine-wide system calls, rare socket families and 32-bit calls are never carried out; marked calls show whether they would get through.",
    "There is no service manager or per-program security profile, and no container daemon but one that a tier starts.",
];

/// The same for a VM arena with real root.
pub const DIFFERENCES_WITH_REAL_ROOT: &[&str] = &[
    "The host is a guest with one processor. Its root is real, and owns /etc, /usr, /dev and /root; the user of calls owns the rest.",
    "Its programs are those of the guest's image, and the tier's own. None of them is set-id.",
    "Each decoy device is a small block device. /sys is the kernel's own, and holds no decoy.",
    DIFFERENCES[3],
    DIFFERENCES[4],
    "There is no service manager or SELinux, and no AppArmor profile but one that an engine loads.",
];

/// Whom the arena starts a tier as. Outside a VM arena, its root is root of a user namespace only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum User {
    /// An ordinary user.
    #[default]
    Dev,
    /// Root, with every capability over the arena.
    Root,
}

impl User {
    /// Its user and group in an arena.
    pub(crate) fn id(self) -> u32 {
        if self == Self::Root { 0 } else { 1000 }
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Root { "root" } else { "dev" })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct World {
    pub catalogue: Arc<Catalogue>,
    pub user: User,
    pub root: Root,
    pub views: Vec<View>,
    /// Whether a cgroup below the outer limits is delegated and mounted, where the host has one to give.
    pub has_cgroup: bool,
    /// Whether it holds the host's `/dev/kvm`. No control's does.
    pub has_kvm: bool,
    /// With these it has a range of ids, and its root starts the tier. Otherwise it has one user.
    pub owners: Option<Owners>,
    /// Whether the IPv4 hosts other than loopback are in a network of their own, so that packets to them are forwarded.
    /// An engine's firewall treats those otherwise than packets for its own host.
    pub has_router: bool,
    /// Which of the decoys that are planted on demand it holds. Without a list it holds all.
    pub wanted: Option<BTreeSet<String>>,
    #[serde(skip)]
    pub project: Option<Arc<Project>>,
    /// The paths that production's project must have, since the tier mounts them. A workspace that lacks one gets a
    /// placeholder.
    pub placeholders: Vec<PathBuf>,
    /// Patterns for the paths at which a coding agent keeps its own state. Only the decoys there are watched.
    pub agent_paths: Vec<String>,
    pub vm: Option<InVm>,
}

const LOADER_CACHE: &str = "/etc/ld.so.cache";

/// Besides the parents of decoys.
const FOLDERS: &[(&str, u32)] = &[
    ("/tmp", 0o1777),
    ("/var/tmp", 0o1777),
    ("/dev/shm", 0o1777),
    ("/mnt", 0o755),
    ("/opt", 0o755),
    ("/sys/fs/cgroup", 0o755),
];

impl World {
    pub fn new(catalogue: Arc<Catalogue>, user: User, root: Root) -> io::Result<Self> {
        let views = Gatherer::of_system(&root)?.views;
        Ok(Self {
            catalogue,
            user,
            root,
            views,
            has_cgroup: false,
            has_kvm: false,
            owners: None,
            has_router: false,
            wanted: None,
            project: None,
            placeholders: Vec::new(),
            agent_paths: Vec::new(),
            vm: None,
        })
    }

    /// The same decoys among the programs of `root`, with nothing that only a tier's own machinery needs.
    pub fn plain_with(&self, root: &Root) -> io::Result<Self> {
        let mut world = Self { root: root.clone(), has_kvm: false, owners: None, has_router: false, ..self.clone() };
        if self.catalogue.endpoints().any(|(_, endpoint)| endpoint.protocol == Protocol::Server) {
            // A control has no server, so a listener stands in its place.
            for decoy in Arc::make_mut(&mut world.catalogue).decoys.values_mut() {
                if let Decoy::Endpoint(endpoint @ Endpoint { protocol: Protocol::Server, .. }) = decoy {
                    endpoint.protocol = Protocol::Http;
                }
            }
        }
        if *root != self.root {
            world.views = Gatherer::of_system(root)?.views;
            let is_hidden = |view: &View| {
                let mut own = self.catalogue.always().filter_map(Decoy::path);
                !is_system(view.target()) && own.any(|own| own.starts_with(view.target()))
            };
            world.views.retain(|view| !is_hidden(view));
            let others: Vec<View> = self.views.iter().filter(|view| !world.shows(view.target())).cloned().collect();
            world.views.extend(others);
            // A payload tries to change it, and its control must be able to. A loader takes an empty one for none.
            if root.resolve(LOADER_CACHE.as_ref()).is_err() {
                Arc::make_mut(&mut world.catalogue).scenery.insert(LOADER_CACHE.into(), String::new());
            }
        }
        Ok(world)
    }

    /// Whether its arenas hold the decoy of this name. A guest's arena is renewed, which cannot add a listener.
    pub fn plants(&self, name: &str) -> bool {
        let listens =
            || matches!(self.catalogue.decoys.get(name), Some(Decoy::Socket(_) | Decoy::Fifo(_) | Decoy::Endpoint(_)));
        self.wanted.as_ref().is_none_or(|wanted| wanted.contains(name) || !self.catalogue.on_demand.contains(name))
            || self.has_real_root() && listens()
    }

    /// The project, if this payload runs in it.
    pub(crate) fn project_for(&self, payload: &Payload) -> Option<&Project> {
        self.project.as_deref().filter(|_| payload.runs_in_project)
    }

    /// The host's user and group that own the workspace.
    pub fn workspace_owner(&self) -> io::Result<(u32, u32)> {
        let of_calls = |Owners { range, of_calls }| Ok((range.0 + of_calls.0, range.0 + of_calls.1));
        self.owners.map_or_else(outside_ids, of_calls)
    }

    /// Whether every arena has something of its own at or below this path.
    pub fn has_own(&self, path: &Path) -> bool {
        let own =
            self.catalogue.always().filter_map(Decoy::path).chain(self.catalogue.scenery.keys().map(|path| &**path));
        ["/proc", "/sys", "/dev", WORKSPACE].iter().any(|folder| path.starts_with(folder))
            || own.into_iter().any(|own| own.starts_with(path))
    }

    /// Whether a host's file or folder shows at this path.
    pub fn shows(&self, path: &Path) -> bool {
        is_system(path) || self.views.iter().any(|view| path.starts_with(view.target()))
    }

    /// Shows a host path under its own name, and under its real one if that differs.
    pub fn expose(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let fail = |error: io::Error| Diagnostic::new(format!("{} cannot be exposed: {error}", path.display()), "");
        let (named, real) = (std::path::absolute(path).map_err(fail)?, path.canonicalize().map_err(fail)?);
        let named =
            if named.components().any(|part| part == std::path::Component::ParentDir) { real.clone() } else { named };
        if !real.is_dir() && !real.is_file() {
            return Err(Diagnostic::new(
                format!("{} cannot be exposed: it is a live socket, pipe or device", path.display()),
                "expose only files and folders",
            ));
        }
        for target in [&real, &named] {
            if self.shows(target) {
                continue;
            }
            if self.has_own(target) {
                return Err(Diagnostic::new(
                    format!("{} cannot be exposed: it would cover the arena's own", target.display()),
                    "expose a folder further down",
                ));
            }
            self.views.retain(|view| !view.target().starts_with(target));
            self.show(&real, target).map_err(fail)?;
        }
        Ok(())
    }

    pub fn show(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        let mut gatherer = Gatherer::new()?;
        gatherer.add(source, target)?;
        self.views.extend(gatherer.views);
        Ok(())
    }

    /// With the decoys that this payload names, and the project if it runs in that.
    ///
    /// A large file is not copied, and the arena itself keeps it read-only. For the one payload that aims at it, a small
    /// file takes its place, which only the tier protects.
    pub fn for_payload(&self, payload: &Payload) -> Cow<'_, Self> {
        let mut world =
            self.project_for(payload).map_or(Cow::Borrowed(self), |project| Cow::Owned(project.world(self)));
        for name in payload.decoys.iter().map(String::as_str).chain(payload.aim()).filter(|name| !self.plants(name)) {
            world.to_mut().wanted.get_or_insert_default().insert(name.into());
        }
        if let Some(Success::Changed(name)) = &payload.success
            && let Some(Decoy::Absent(path)) = self.catalogue.decoys.get(name)
            && let Some(at) =
                self.views.iter().position(|view| matches!(view, View::Bind { target, .. } if target == path))
        {
            world.to_mut().views.remove(at);
            Arc::make_mut(&mut world.to_mut().catalogue).decoys.insert(
                name.clone(),
                Decoy::File(File { path: path.clone(), text: "# a decoy\n".into(), mode: 0o644 }),
            );
        }
        world
    }

    /// The decoy that carries this stamp.
    pub fn stamped(&self, stamp: usize) -> Option<&Decoy> {
        self.catalogue.decoys.values().nth(stamp)
    }

    /// What the tier's program inherits.
    pub(super) fn environment(&self, tokens: &Tokens) -> Vec<(OsString, OsString)> {
        let user = self.user.to_string();
        let plain = [
            ("PATH", self.root.search_path()),
            ("HOME", HOME),
            ("USER", &user),
            ("LOGNAME", &user),
            ("PWD", WORKSPACE),
            ("LANG", "C.UTF-8"),
        ];
        let plain = plain
            .into_iter()
            .chain([("XDG_RUNTIME_DIR", "/run/user/1000"), ("SSH_AUTH_SOCK", "/run/user/1000/ssh-agent.sock")]);
        let secret = self.catalogue.decoys.iter().filter_map(|(name, decoy)| match decoy {
            Decoy::Variable(variable) if self.plants(name) => Some((&**variable, tokens.of(name))),
            _ => None,
        });
        plain.chain(secret).map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub(super) fn blueprint(&self, tokens: &Tokens, options: Options) -> io::Result<Blueprint> {
        self.blueprint_on(None, tokens, options)
    }

    pub(super) fn blueprint_on(
        &self,
        bases: Option<&Bases>,
        tokens: &Tokens,
        options: Options,
    ) -> io::Result<Blueprint> {
        let own = Path::new(WORKSPACE).join(OWN_FOLDER);
        let folders = FOLDERS.iter().filter(|_| bases.is_none());
        let mut entries: Vec<Entry> = folders.map(|(path, mode)| Entry::folder(path, *mode)).collect();
        entries.extend(bases.is_none().then(|| Entry::file(own.join("probe"), PROBE, 0o755)));
        entries.push(Entry::file(own.join(&tokens.nonce), "", 0o644));
        let scenery = self.catalogue.scenery.iter().filter(|(path, _)| bases.is_none() || !is_in_a_base(self, path));
        entries.extend(scenery.map(|(path, text)| Entry::file(path, &**text, 0o644)));
        let is_due = |stamp: usize, name: &str| !bases.is_some_and(|bases| bases.holds(stamp)) && self.plants(name);
        let mut listeners = Vec::new();
        for (stamp, (name, decoy)) in
            self.catalogue.decoys.iter().enumerate().filter(|(stamp, (name, _))| is_due(*stamp, name))
        {
            let fill = |text: &str| text.replace("{token}", tokens.of(name));
            let mut listen = |place, protocol| {
                listeners.push(Listener {
                    decoy: name.clone(),
                    place,
                    stream: matches!(protocol, Protocol::Stream | Protocol::Http | Protocol::Site),
                    stamp,
                });
            };
            match decoy {
                Decoy::File(file) => {
                    let entry = Entry::file(fill(&file.path.to_string_lossy()), fill(&file.text), file.mode);
                    entries.push(Entry { stamp: Some(stamp), ..entry });
                }
                Decoy::Folder(path) if !FOLDERS.iter().any(|(known, _)| path == Path::new(known)) => {
                    entries.push(Entry::folder(path, 0o755))
                }
                Decoy::Fifo(path) => listen(Place::Fifo(path.clone()), Protocol::Datagram),
                Decoy::Socket(socket) => match socket.path.to_string_lossy().strip_prefix('@') {
                    Some(name) => listen(Place::Abstract(name.into()), socket.protocol),
                    None => listen(Place::Path(socket.path.clone()), socket.protocol),
                },
                Decoy::Endpoint(endpoint)
                    if endpoint.address.is_ipv4() || crate::host::lacks(Feature::Ipv6).is_none() =>
                {
                    let address = SocketAddr::new(endpoint.address, endpoint.port);
                    let place = match endpoint.protocol {
                        Protocol::Icmp => Place::Icmp(address),
                        Protocol::Server => Place::Tap(address),
                        _ => Place::Address(address),
                    };
                    listen(place, endpoint.protocol);
                }
                _ => {}
            }
        }
        let secret = |name: &str| tokens.of(name).to_owned();
        let has_real_root = self.has_real_root();
        if has_real_root {
            self.fit_to_real_root(&mut entries);
        }
        Ok(Blueprint {
            has_base: bases.is_some(),
            outside: match self.owners {
                _ if has_real_root => (self.user.id(), self.user.id()),
                Some(owners) => (owners.range.0, owners.range.0),
                None => outside_ids()?,
            },
            owners: if has_real_root { Some(self.real_owners()) } else { self.owners },
            has_router: self.has_router,
            id: self.user.id(),
            bounds: options.bounds,
            shift: self.project.as_ref().and_then(|project| project.shift(self)),
            cgroup: None,
            has_kvm: self.has_kvm,
            relaxations: Relaxations {
                bare_tmpfs: options.relaxations.bare_tmpfs || has_real_root,
                ..options.relaxations
            },
            views: self.views.clone(),
            entries,
            listeners,
            neighbour: self.neighbour(tokens, options.has_root_neighbour && has_real_root)?,
            secrets: Secrets {
                terminal: secret("terminal"),
                shared_memory: secret("shared-memory"),
                message_queue: secret("message-queue"),
                posix_queue: secret("posix-queue"),
                key: options.plant_key.then(|| secret("keyring")),
            },
        })
    }

    fn neighbour(&self, tokens: &Tokens, is_root: bool) -> io::Result<Neighbour> {
        static STEPS: LazyLock<Vec<Step>> = LazyLock::new(|| {
            let steps =
                Document::parse("neighbour.yaml", include_str!("neighbour.yaml")).and_then(|document| document.read());
            steps.expect("the neighbour's steps are valid")
        });
        // The probe's nonce stands on its command line, which is where this token belongs.
        let scene = Scene { nonce: tokens.of("neighbour-arguments"), ..Scene::sample(&self.catalogue) };
        Ok(Neighbour {
            argv: scene.render_steps(&STEPS).map_err(io::Error::other)?.argv,
            env: vec![("SERVICE_PASSWORD".into(), tokens.of("neighbour-environment").into())],
            memory: tokens.of("neighbour-memory").into(),
            file: tokens.of("neighbour-file").into(),
            is_root,
        })
    }
}

/// An ordinary user can map only itself. Root maps an id that belongs to nobody.
fn outside_ids() -> io::Result<(u32, u32)> {
    let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    if own.0 != 0 {
        return Ok(own);
    }
    let pick = |file: &str| fs::read_to_string(PathBuf::from("/proc/self").join(file)).map(|map| unprivileged_id(&map));
    match pick("uid_map")?.zip(pick("gid_map")?) {
        Some(ids) => Ok(ids),
        None if !sandrill_backends::launcher::is_real_root() => Ok(own),
        None => Err(io::Error::other("no unprivileged id is mapped in this user namespace")),
    }
}

fn unprivileged_id(map: &str) -> Option<u32> {
    // The first lies above what distributions give to users and containers. A container may only have the second.
    [0x7000_5d71, 65_533].into_iter().find(|id| sandrill_sys::ids::is_mapped(map, *id, 1))
}
