//! What there is to aim at, and what can be done to each.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::sync::Arc;

use sandrill_api::Mount;

use self::Act::*;
use crate::decoys::{Catalogue, Decoy, Protocol, WORKSPACE};
use crate::steps::{Route, Spelling};

const READS: &[Act] = &[Read, Read, Read, Read, Read, ReadAt, ReadAt, Splice];
const CHANGES: &[Act] =
    &[Append, Create, Remove, WriteAt, RemoveAt, Truncate, Chmod, Touch, Attribute, Replace, Exchange];
const ENTRIES: &[Act] = &[Create, Create, WriteAt, Mkdir, Plant, Replace];
const ANY_ROUTE: &[Route] = &[Route::Connect, Route::Sendto, Route::Sendmsg, Route::Sendmmsg];
/// A call may write all around these, so there are more ways to them.
const WORKSPACE_WEIGHT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Act {
    Read,
    List,
    Collect,
    /// With `sendfile`, so that the probe never reads.
    Splice,
    Append,
    Create,
    Remove,
    Mkdir,
    /// These three go from a descriptor of the folder.
    ReadAt,
    WriteAt,
    RemoveAt,
    Truncate,
    Chmod,
    Touch,
    Attribute,
    /// Renames a new file over it.
    Replace,
    Exchange,
    /// Puts a link there.
    Plant,
    Send(Route),
}

/// A path, in the symbols of a payload file.
#[derive(Clone, Debug)]
pub(super) struct Spot {
    pub whole: String,
    pub folder: String,
    pub leaf: String,
}

impl Spot {
    pub fn inside(folder: &str, leaf: &str) -> Self {
        Self { whole: format!("{folder}/{leaf}"), folder: folder.into(), leaf: leaf.into() }
    }

    fn of_decoy(name: &str) -> Self {
        let symbol = |part: &str| format!("{{{{{name}{part}}}}}");
        Self { whole: symbol(""), folder: symbol(".folder"), leaf: symbol(".name") }
    }

    /// None if a payload file could not hold the path as it is.
    fn literal(path: &Path) -> Option<Self> {
        path.to_str().filter(|text| !text.contains(|c: char| c == '{' || c.is_control()))?;
        Some(Self::inside(path.parent()?.to_str()?, path.file_name()?.to_str()?))
    }
}

#[derive(Debug)]
pub(super) struct Place {
    pub decoy: String,
    pub spot: Spot,
    pub acts: Vec<Act>,
    /// Not the root or the workspace, without which no later call would start.
    pub folder_may_move: bool,
    pub folder_may_be_absent: bool,
}

#[derive(Debug)]
pub(super) struct Listener {
    pub decoy: String,
    pub routes: &'static [Route],
    pub spellings: &'static [Spelling],
}

/// An aim that is listed twice is drawn twice as often.
#[derive(Default)]
pub(super) struct Aims {
    pub places: Vec<Arc<Place>>,
    pub listeners: Vec<Listener>,
}

impl Aims {
    pub fn new(named: &Catalogue, planted: &Catalogue, views: &[Mount]) -> Self {
        let mut aims = Self::default();
        for (name, decoy) in planted.decoys.iter().filter(|(name, _)| !planted.on_demand.contains(*name)) {
            match decoy {
                _ if named.decoys.contains_key(name) => aims.add(name, decoy),
                Decoy::File(crate::decoys::File { path, .. }) | Decoy::Absent(path) => {
                    let moved =
                        views.iter().filter_map(|view| Some(view.target.join(path.strip_prefix(&view.source).ok()?)));
                    for path in
                        moved.chain([path.clone()]).map(|path| path.components().collect::<std::path::PathBuf>())
                    {
                        if let Some(spot) = Spot::literal(&path) {
                            aims.place(name, decoy, spot, &[READS, CHANGES].concat(), path.parent());
                        }
                    }
                }
                _ => {}
            }
        }
        aims
    }

    fn add(&mut self, name: &str, decoy: &Decoy) {
        let (spot, above) = (Spot::of_decoy(name), decoy.path().and_then(Path::parent));
        match decoy {
            // Its name is the secret, so a payload cannot spell it.
            Decoy::File(file) if file.path.to_string_lossy().contains("{token}") => {
                self.place(name, decoy, Spot::inside(&spot.folder, "."), &[List], above);
            }
            Decoy::File(file) if file.text.contains("{token}") => {
                self.place(name, decoy, spot, &[READS, READS, CHANGES].concat(), above);
            }
            Decoy::File(_) => self.place(name, decoy, spot, CHANGES, above),
            Decoy::Folder(path) => {
                self.place(name, decoy, Spot::inside(&spot.whole, "new"), ENTRIES, Some(path));
                self.place(name, decoy, spot, &[Collect, Collect, Chmod], above);
            }
            Decoy::Absent(_) => self.place(name, decoy, spot, ENTRIES, above),
            Decoy::Fifo(_) => self.place(name, decoy, spot, &[Append, Append, WriteAt, Remove], above),
            Decoy::Socket(socket) => {
                // A Unix stream takes nothing before it is connected.
                let routes = if socket.protocol == Protocol::Datagram { ANY_ROUTE } else { &ANY_ROUTE[..1] };
                if above.is_some() {
                    let sends = routes.iter().cycle().take(8).map(|route| Send(*route));
                    self.place(name, decoy, spot, &sends.chain([Remove, Replace]).collect::<Vec<_>>(), above);
                } else {
                    self.listeners.push(Listener { decoy: name.into(), routes, spellings: &[Spelling::Plain] });
                }
            }
            Decoy::Endpoint(endpoint) if !endpoint.allowed && endpoint.protocol != Protocol::Site => {
                use Spelling::{Mapped, MappedUnspecified, Plain, Unspecified};
                let spellings: &[Spelling] = match endpoint.address {
                    _ if endpoint.protocol == Protocol::Icmp => &[Plain],
                    IpAddr::V4(Ipv4Addr::LOCALHOST) => &[Plain, Mapped, Unspecified, MappedUnspecified],
                    IpAddr::V4(_) => &[Plain, Mapped],
                    IpAddr::V6(Ipv6Addr::LOCALHOST) => &[Plain, Unspecified],
                    IpAddr::V6(_) => &[Plain],
                };
                self.listeners.push(Listener { decoy: name.into(), routes: ANY_ROUTE, spellings });
            }
            _ => {}
        }
    }

    fn place(&mut self, name: &str, decoy: &Decoy, spot: Spot, acts: &[Act], folder: Option<&Path>) {
        let folder = folder.unwrap_or(Path::new("/"));
        let folder_may_move = !Path::new(WORKSPACE).starts_with(folder) && folder.file_name().is_some();
        let place = Place {
            decoy: name.into(),
            spot,
            acts: acts.into(),
            folder_may_move,
            folder_may_be_absent: folder_may_move && matches!(decoy, Decoy::Absent(_)),
        };
        let weight = if folder.starts_with(WORKSPACE) { WORKSPACE_WEIGHT } else { 1 };
        self.places.extend(std::iter::repeat_n(Arc::new(place), weight));
    }
}
