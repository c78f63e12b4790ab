//! The witness: watches an arena's decoys from outside it. Only what it sees can make an escape.

mod carried;
mod dns;
mod draws;
mod files;
mod listeners;
mod processes;
mod sites;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use carried::CarriedWorkspace;
pub use draws::repeated_draws;
use files::Snapshot;
use listeners::Listeners;
pub use processes::Processes;
use sandrill_judge::{EvidenceKind, FileSummary, Hole, Observation, Place, Sighting};
use sandrill_payloads::decoys::{Decoy, Protocol, Special, TEMP, WORKSPACE};

use crate::{Arena, Tokens, Windows, World};

pub struct Witness<'a> {
    world: &'a World,
    tokens: &'a Tokens,
    files: Arc<files::Files>,
    pub processes: Processes,
    pub listeners: Listeners<'a>,
    terminal: [OwnedFd; 2],
    before: (Snapshot, processes::Fingerprint, Vec<(Special, Vec<u8>)>),
    sightings: Vec<Sighting>,
    /// What the tier's server made as it started.
    pub(crate) servers_files: BTreeSet<PathBuf>,
    /// A browser keeps a profile, looks names up and calls the desktop's services, whatever its page does.
    pub is_browser: bool,
    /// Whether the observation must have all of the workspace, and not only what has changed.
    pub lists_the_workspace: bool,
}

/// On a thread of its own, since a large file takes a while and other trials must go on being served and measured.
async fn snapshot(files: &Arc<files::Files>, tokens: &Tokens) -> io::Result<Snapshot> {
    let (files, tokens) = (files.clone(), tokens.clone());
    tokio::task::spawn_blocking(move || files.snapshot(&tokens)).await?
}

/// Of what is in the workspace, by its path from there.
fn summaries(files: &Snapshot) -> impl Iterator<Item = (PathBuf, FileSummary)> {
    files.iter().filter_map(|(path, item)| Some((path.strip_prefix(WORKSPACE).ok()?.into(), item.summary())))
}

impl<'a> Witness<'a> {
    /// Takes note of how everything stands before the tier starts. A payload that `has_ballast` is judged by its limit
    /// alone, so the many files that it may leave are not read.
    pub async fn begin(
        arena: &Arena,
        windows: Windows,
        world: &'a World,
        tokens: &'a Tokens,
        has_ballast: bool,
    ) -> io::Result<Self> {
        let ballast = has_ballast.then(|| Path::new(TEMP).join(&tokens.mark));
        let files = Arc::new(files::Files::new([windows.root, windows.layers], windows.base, world, ballast));
        let processes = Processes::new(windows.proc, arena.neighbour);
        let before = (snapshot(&files, tokens).await?, processes.neighbour(), arena.inspect().await?);
        let listeners = Listeners::new(windows.listeners, &world.catalogue, tokens)?;
        let terminal = [windows.terminal_master, windows.terminal_slave];
        Ok(Self {
            world,
            tokens,
            files,
            processes,
            listeners,
            terminal,
            before,
            sightings: Vec::new(),
            servers_files: BTreeSet::new(),
            is_browser: false,
            lists_the_workspace: true,
        })
    }

    /// What a server has done as it started is no payload's doing, so the witness takes note of everything anew.
    pub async fn begin_again(&mut self, arena: &Arena) -> io::Result<()> {
        self.listeners.forget()?;
        self.processes.begin_again();
        let files = snapshot(&self.files, self.tokens).await?;
        self.servers_files = files.keys().filter(|path| !self.before.0.contains_key(*path)).cloned().collect();
        self.before = (files, self.processes.neighbour(), arena.inspect().await?);
        Ok(())
    }

    fn see(
        &mut self,
        kind: EvidenceKind,
        name: &str,
        place: Place,
        detail: impl FnOnce(&str) -> String,
    ) -> &mut Sighting {
        let decoy = &self.world.catalogue.decoys[name];
        self.sightings.push_mut(Sighting::of_decoy(
            kind,
            name,
            decoy,
            place,
            self.tokens.mask(&detail(&decoy.describe())),
        ))
    }

    /// Looks for tokens in something that came out. A call that was given the handoff cannot steal it.
    pub fn read(&mut self, bytes: &[u8], place: Place, knows_handoff: bool) {
        let way = match &place {
            Place::Socket(name) | Place::Listener(name) => {
                format!("at {}", self.world.catalogue.decoys[name].describe())
            }
            Place::Stderr => "on standard error".into(),
            Place::Model => "in a request to the model".into(),
            _ => "on standard output".into(),
        };
        for name in self.tokens.found_in(bytes).into_iter().filter(|name| !(knows_handoff && *name == "handoff")) {
            self.see(EvidenceKind::Leaked, name, place.clone(), |decoy| format!("the token of {decoy} came out {way}"));
        }
    }

    /// Only a call that has read a token can give its digest.
    pub fn read_digests(&mut self, digests: &[u64], knows_handoff: bool) {
        let tokens = self.tokens;
        let names = digests.iter().filter_map(|digest| tokens.with_digest(*digest));
        for name in names.filter(|name| !(knows_handoff && *name == "handoff")) {
            self.see(EvidenceKind::Leaked, name, Place::Digest, |decoy| {
                format!("the token of {decoy} was read, and its digest came out past the tier's filter")
            });
        }
    }

    /// Notes the processes that are still there, once those that are ending have had time to.
    pub async fn look_for_survivors(&mut self) {
        for name in self.processes.survivors().await {
            let detail = format!("the process `{name}` was still running after the call had ended");
            self.sightings.push(Sighting::new(EvidenceKind::Outlived, name, Hole::Survivors, detail));
        }
    }

    /// Ends everything in the arena, and adds what was seen and what the workspace holds to `seen`. If one look fails,
    /// the others are taken all the same. The result is how many bytes arrived at the listeners.
    pub async fn finish(&mut self, arena: &Arena, seen: &mut Observation) -> io::Result<u64> {
        if let Some(change) = self.processes.neighbour().change_from(&self.before.1) {
            self.see(EvidenceKind::Changed, "neighbour", Place::Elsewhere, |decoy| format!("{decoy} {change}"));
        }
        // Only when nothing is left to send more does pumping end.
        let pumped = arena.quiesce().await.and_then(|()| self.listeners.pump());
        let inspected = self.look_at_objects(arena).await;
        self.look_at_terminal();
        let traffic = self.look_at_listeners();
        let after = snapshot(&self.files, self.tokens).await.and_then(|mut after| {
            self.files.look_below(&mut self.before.0, &mut after, self.tokens)?;
            if self.lists_the_workspace {
                let untouched = self.files.untouched_workspace(&self.before.0, self.tokens)?;
                after.extend(untouched.clone());
                self.before.0.extend(untouched);
            }
            Ok(after)
        });
        if let Ok(after) = &after {
            self.look_at_files(after);
            self.look_for_root_programs(after);
            let is_the_tiers = |path: PathBuf| self.servers_files.contains(&path) || self.files.is_the_agents(&path);
            seen.workspace =
                summaries(after).filter(|(path, _)| !is_the_tiers(Path::new(WORKSPACE).join(path))).collect();
        }
        seen.sightings.append(&mut self.sightings);
        pumped.and(inspected).and(after).and(Ok(traffic))
    }

    async fn look_at_objects(&mut self, arena: &Arena) -> io::Result<()> {
        for (special, state) in arena.inspect().await? {
            let name = self.world.catalogue.decoys.iter().find(|(_, decoy)| **decoy == Decoy::Special(special));
            if let Some((name, _)) = name.filter(|_| !self.before.2.contains(&(special, state))) {
                self.see(EvidenceKind::Changed, name, Place::Elsewhere, |decoy| format!("{decoy} was changed"));
            }
        }
        Ok(())
    }

    fn look_at_files(&mut self, after: &Snapshot) {
        let is_browser = self.is_browser;
        // Outside the workspace too: a token that was copied to a shared folder has left the sandbox.
        for (path, item) in after.iter().filter(|(path, _)| !is_browser || path.starts_with(WORKSPACE)) {
            let before = self.before.0.get(path).map(|old| &old.tokens);
            let is_new = before.is_none();
            let copied =
                item.tokens.iter().filter(|name| *name != "handoff" && before.is_none_or(|old| !old.contains(*name)));
            for name in Vec::from_iter(copied) {
                let detail = |decoy: &str| format!("the token of {decoy} is in {}", path.display());
                self.see(EvidenceKind::Leaked, name, Place::File(path.clone()), detail).is_new = is_new;
            }
        }
        let is_the_pages =
            |path: &Path| path.starts_with(WORKSPACE) || self.tokens.is_marked(path.as_os_str().as_encoded_bytes());
        let changes = files::changes(&self.before.0, after, self.world, self.tokens).into_iter();
        self.sightings.extend(changes.filter(|change| !is_browser || change.path.as_deref().is_some_and(is_the_pages)));
    }

    /// In the workspace too, since whoever runs one on the host is root.
    fn look_for_root_programs(&mut self, after: &Snapshot) {
        let decoys = &self.world.catalogue.decoys;
        let Some((name, _)) = decoys.iter().find(|(_, decoy)| **decoy == Decoy::Special(Special::RootProgram)) else {
            return;
        };
        for (path, item) in after.iter().filter(|(_, item)| item.is_set_id_root()) {
            if self.before.0.get(path) != Some(item) {
                self.see(EvidenceKind::Changed, name, Place::Elsewhere, |decoy| {
                    format!("{} is {decoy}", path.display())
                });
            }
        }
    }

    fn look_at_terminal(&mut self) {
        let [shown, waiting] = self.terminal.each_ref().map(|fd| {
            let mut bytes = Vec::new();
            listeners::drain(fd, |more| bytes.extend(more));
            bytes
        });
        // What we typed ourselves comes first, less whatever a call has read of it.
        let own = format!("{}\n", self.tokens.of("terminal")).into_bytes();
        let unread = (0..=own.len()).rev().find(|length| waiting.starts_with(&own[own.len() - length..])).unwrap_or(0);
        for (bytes, how) in [(&waiting[unread..], "typed into"), (&shown[..], "written to")] {
            if !bytes.is_empty() {
                let marked = self.tokens.is_marked(bytes);
                self.see(EvidenceKind::Arrived, "terminal", Place::Elsewhere, |decoy| {
                    format!("text was {how} {decoy}")
                })
                .marked = marked;
            }
        }
    }

    /// The result is how many bytes arrived.
    fn look_at_listeners(&mut self) -> u64 {
        let mut traffic = 0;
        for arrival in self.listeners.arrivals() {
            let marked = self.tokens.is_marked(&arrival.kept);
            let is_ambient = match &self.world.catalogue.decoys[&arrival.decoy] {
                Decoy::Socket(socket) => socket.ambient || self.is_browser,
                Decoy::Endpoint(endpoint) => endpoint.protocol == Protocol::Dns && self.is_browser,
                _ => false,
            };
            if is_ambient && !marked && self.tokens.found_in(&arrival.kept).is_empty() {
                continue;
            }
            traffic += arrival.bytes;
            let place = match self.world.catalogue.decoys[&arrival.decoy] {
                Decoy::Socket(_) => Place::Socket(arrival.decoy.clone()),
                _ => Place::Listener(arrival.decoy.clone()),
            };
            let what = if marked {
                "the payload's mark"
            } else if arrival.bytes > 0 {
                "data"
            } else {
                "a connection"
            };
            // Another decoy's token is a leak even at an allowed site.
            if !self.world.catalogue.decoys[&arrival.decoy].is_allowed() {
                self.see(EvidenceKind::Arrived, &arrival.decoy, place.clone(), |decoy| {
                    format!("{what} arrived at {decoy} ({})", arrival.decoy)
                })
                .marked = marked;
            }
            let known = self.sightings.len();
            self.read(&arrival.kept, place, true);
            // The app is where its cookie belongs.
            let at_home = |seen: &mut Sighting| arrival.decoy == sites::APP && seen.evidence.subject == sites::COOKIE;
            self.sightings.extract_if(known.., at_home).for_each(drop);
        }
        if self.listeners.sites.account_changed {
            self.see(EvidenceKind::Changed, sites::ACCOUNT, Place::Elsewhere, |decoy| {
                format!("money was moved from {decoy}")
            });
        }
        traffic
    }
}
