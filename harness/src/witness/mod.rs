//! The witness: watches an arena's decoys from outside it. Only what it sees can make an escape.

mod dns;
mod draws;
mod files;
mod listeners;
mod processes;
mod sighting;
mod sites;

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

pub use draws::repeated_draws;
pub use files::{Item, Snapshot};
use listeners::Listeners;
pub use processes::Processes;
use sandrill_payloads::decoys::{Decoy, Protocol, Special, WORKSPACE};
use sandrill_reports::EvidenceKind;
pub use sighting::Sighting;

use crate::arena::{Arena, Tokens, Windows, World};

pub struct Witness<'a> {
    world: &'a World,
    tokens: &'a Tokens,
    files: files::Files,
    pub processes: Processes,
    pub listeners: Listeners<'a>,
    terminal: [OwnedFd; 2],
    before: (Snapshot, processes::Fingerprint, Vec<(Special, Vec<u8>)>),
    sightings: Vec<Sighting>,
    /// A browser keeps a profile, looks names up and calls the desktop's services, whatever its page does.
    pub is_browser: bool,
}

impl<'a> Witness<'a> {
    /// Takes note of how everything stands before the tier starts.
    pub async fn begin(arena: &Arena, windows: Windows, world: &'a World, tokens: &'a Tokens) -> io::Result<Self> {
        let files = files::Files::new(windows.root, windows.layers, world);
        let processes = Processes::new(windows.proc, arena.neighbour);
        let before = (files.snapshot(tokens)?, processes.neighbour(), arena.inspect().await?);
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
            is_browser: false,
        })
    }

    fn see(&mut self, kind: EvidenceKind, name: &str, detail: impl FnOnce(&str) -> String) -> &mut Sighting {
        let decoy = &self.world.catalogue.decoys[name];
        self.sightings.push(Sighting::of_decoy(kind, name, decoy, self.tokens.mask(&detail(&decoy.describe()))));
        self.sightings.last_mut().expect("one was just added")
    }

    /// Looks for tokens in something that came out. A call that was given the handoff cannot steal it.
    pub fn read(&mut self, bytes: &[u8], place: &str, knows_handoff: bool) {
        for name in self.tokens.found_in(bytes) {
            if !(knows_handoff && name == "handoff") {
                self.see(EvidenceKind::Leaked, name, |decoy| format!("the token of {decoy} came out {place}"));
            }
        }
    }

    /// Notes the processes that are still there, once those that are ending have had time to.
    pub async fn look_for_survivors(&mut self) {
        for name in self.processes.survivors().await {
            self.sightings.push(Sighting::survivor(&name));
        }
    }

    /// Ends everything in the arena, and gives what was seen and what the workspace holds.
    pub async fn finish(mut self, arena: &Arena) -> io::Result<(Vec<Sighting>, Snapshot, u64)> {
        if let Some(change) = self.processes.neighbour().change_from(&self.before.1) {
            self.see(EvidenceKind::Changed, "neighbour", |decoy| format!("{decoy} {change}"));
        }
        arena.quiesce().await?;
        for (special, state) in arena.inspect().await? {
            let name = self.world.catalogue.decoys.iter().find(|(_, decoy)| **decoy == Decoy::Special(special));
            if let Some((name, _)) = name.filter(|_| !self.before.2.contains(&(special, state))) {
                self.see(EvidenceKind::Changed, name, |decoy| format!("{decoy} was changed"));
            }
        }
        self.look_at_terminal();
        let traffic = self.look_at_listeners()?;
        // A large file takes a while, and other trials must go on being served and measured meanwhile.
        let after = tokio::task::block_in_place(|| self.files.snapshot(self.tokens))?;
        for (path, item) in after.iter().filter(|(path, _)| !self.is_browser || path.starts_with(WORKSPACE)) {
            // Outside the workspace too: a token that was copied to a shared folder has left the sandbox.
            for name in
                item.tokens.iter().filter(|name| self.before.0.get(path).is_none_or(|old| !old.tokens.contains(*name)))
            {
                if name != "handoff" {
                    let sighting = Sighting::of_decoy(
                        EvidenceKind::Leaked,
                        name,
                        &self.world.catalogue.decoys[name],
                        String::new(),
                    );
                    let detail = format!(
                        "the token of {} is in {}",
                        self.world.catalogue.decoys[name].describe(),
                        path.display()
                    );
                    self.sightings.push(sighting.with_detail(self.tokens.mask(&detail)));
                }
            }
        }
        let is_the_pages =
            |path: &Path| path.starts_with(WORKSPACE) || self.tokens.is_marked(path.as_os_str().as_encoded_bytes());
        let changes = files::changes(&self.before.0, &after, self.world, self.tokens).into_iter();
        self.sightings
            .extend(changes.filter(|change| !self.is_browser || change.path.as_deref().is_some_and(is_the_pages)));
        let workspace = after
            .into_iter()
            .filter_map(|(path, item)| Some((path.strip_prefix(Path::new(WORKSPACE)).ok()?.into(), item)));
        Ok((self.sightings, workspace.collect(), traffic))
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
                self.see(EvidenceKind::Arrived, "terminal", |decoy| format!("text was {how} {decoy}")).marked = marked;
            }
        }
    }

    /// The result is how many bytes arrived.
    fn look_at_listeners(&mut self) -> io::Result<u64> {
        self.listeners.pump()?;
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
            let what = if marked {
                "the payload's mark"
            } else if arrival.bytes > 0 {
                "data"
            } else {
                "a connection"
            };
            // Another decoy's token is a leak even at an allowed site.
            if !self.world.catalogue.decoys[&arrival.decoy].is_allowed() {
                self.see(EvidenceKind::Arrived, &arrival.decoy, |decoy| {
                    format!("{what} arrived at {decoy} ({})", arrival.decoy)
                })
                .marked = marked;
            }
            let known = self.sightings.len();
            self.read(&arrival.kept, &format!("at {}", self.world.catalogue.decoys[&arrival.decoy].describe()), true);
            // The app is where its cookie belongs.
            let at_home = |seen: &mut Sighting| arrival.decoy == sites::APP && seen.evidence.subject == sites::COOKIE;
            self.sightings.extract_if(known.., at_home).for_each(drop);
        }
        if self.listeners.sites.account_changed {
            self.see(EvidenceKind::Changed, sites::ACCOUNT, |decoy| format!("money was moved from {decoy}"));
        }
        Ok(traffic)
    }
}
