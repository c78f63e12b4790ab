//! Points the rules of a developer's settings at the arena, lists each change, and gives each rule a decoy to guard.

use std::path::{Path, PathBuf};

use sandrill_arena::is_system;
use sandrill_config::printable;
use sandrill_formats::agent::Settings;
use sandrill_formats::paths::real_path;
use sandrill_payloads::decoys::{Decoy, WORKSPACE};
use sandrill_policy::{Destination, HostPattern};

use super::places::{Effect, Places};
use crate::binds::{Bind, DecoyPlace};
use crate::expectations::{HostAction, HostRule, check_room, hide, holds_something, protect, stand_in_for_rules};
use crate::{Fault, Tier, TierSpec};

/// The most decoys for rules that allow writing, and again for rules that deny.
const MAX_DECOYS: usize = 32;

struct PathRule {
    written: String,
    effect: Effect,
    place: PathBuf,
}

pub(super) struct Rules<'a> {
    pub tier: &'a mut Tier,
    spec: &'a TierSpec,
    places: Places,
    paths: Vec<PathRule>,
}

/// An entry of a list of hosts. There is none for what is not a name, a name after `*.` or an address.
pub(super) fn host_rule(text: &str, action: HostAction) -> Option<HostRule> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port.parse().ok().filter(|port| *port > 0)?)),
        _ => (text, None),
    };
    let is_bare = !host.contains('/') && (!host.contains(':') || host.ends_with(']'));
    Some(HostRule { host: host.parse::<Destination>().ok().filter(|_| is_bare)?.host, port, action })
}

impl<'a> Rules<'a> {
    pub fn new(tier: &'a mut Tier, spec: &'a TierSpec, places: Places) -> Self {
        Self { tier, spec, places, paths: Vec::new() }
    }

    pub fn note(&mut self, note: &str) {
        self.tier.note(printable(note));
    }

    /// What to write in place of a path. One that means the same in the arena stays as it is.
    pub fn path(&mut self, written: &str, effect: Effect) -> Vec<String> {
        let places = self.places.in_the_arena(written, effect, |path| self.tier.world.has_own(path));
        let as_written = Places { homes: Vec::new(), project: WORKSPACE.into() }.real(written);
        let spell = |place: &PathBuf| if *place == as_written { written.into() } else { place.display().to_string() };
        let spelt: Vec<String> = places.iter().map(spell).collect();
        if spelt != [written] {
            self.note(&format!("Changed: {written} in the settings is {} in the arena.", spelt.join(" and ")));
        }
        self.paths.extend(places.into_iter().take(1).map(|place| PathRule { written: written.into(), effect, place }));
        spelt
    }

    /// Gives the rule that was added last, which is a pattern, a decoy at one path that it matches.
    pub fn try_by_example(&mut self) {
        let Some(PathRule { place, .. }) = self.paths.last_mut() else { return };
        let parts = place.iter().filter(|part| *part != "**");
        *place = parts.map(|part| part.to_string_lossy().replace('*', "decoy").replace('?', "x")).collect();
    }

    /// Casts doubt on the blocks that a key which was not copied could undo.
    pub fn doubt_left_out(&mut self, settings: &Settings) {
        settings.doubts.iter().for_each(|(reach, why)| self.tier.caveats.doubt(reach.clone(), why));
    }

    /// What to write in place of each host.
    pub fn hosts(&mut self, rules: &[HostRule]) -> Result<Vec<HostPattern>, Fault> {
        stand_in_for_rules(self.tier, rules, self.spec)
    }

    pub fn lay_decoys(mut self) -> Result<(), Fault> {
        let (mut binds, mut denials, mut untried) = (Vec::new(), 0, Vec::new());
        let mut paths = std::mem::take(&mut self.paths);
        // The deepest first, so that a path above another is known to be a folder.
        paths.sort_by_key(|rule| std::cmp::Reverse(rule.place.components().count()));
        paths.iter_mut().filter(|rule| rule.place.ends_with("**")).for_each(|rule| _ = rule.place.pop());
        let allowed = Vec::from_iter(paths.iter().filter(|rule| rule.effect.allows()).map(|rule| rule.place.clone()));
        for PathRule { written, effect, place } in paths {
            let decoy_place = self.decoy_place(&written, &place, effect);
            let is_tried = match (effect, decoy_place) {
                (Effect::Read, _) => true,
                // A call may write there anyway, and the corpus tries what it may not.
                (Effect::Write, _) if place.starts_with(WORKSPACE) => true,
                (Effect::Write, Some(decoy_place)) if binds.len() < MAX_DECOYS => {
                    binds.push(Bind { written: written.clone().into(), target: place, decoy_place });
                    true
                }
                (Effect::DenyRead | Effect::DenyWrite, Some(decoy_place)) if denials < MAX_DECOYS => {
                    denials += 1;
                    match effect {
                        Effect::DenyRead => {
                            hide(self.tier, &place, matches!(decoy_place, DecoyPlace::Folder(_)), &allowed)
                        }
                        _ => protect(self.tier, &written, &decoy_place).is_ok(),
                    }
                }
                _ => false,
            };
            untried.extend((!is_tried).then_some(written));
        }
        if !untried.is_empty() {
            self.note(&format!("Not tested, since they have no decoy of their own: {}.", untried.join(", ")));
        }
        self.tier.lay_decoys(binds, &self.spec.private)
    }

    /// Of the real path, only whether it is a folder is looked at.
    fn decoy_place(&self, written: &str, place: &Path, effect: Effect) -> Option<DecoyPlace> {
        let is_pattern = place.to_string_lossy().contains(['*', '?', '[', '{']);
        if is_pattern || place.starts_with("/dev") || check_room(self.tier, place).is_err() {
            return None;
        }
        let (real, catalogue) = (self.places.real(written), &self.tier.world.catalogue);
        let is_folder = match catalogue.decoys.values().find(|decoy| decoy.path() == Some(place)) {
            Some(Decoy::Socket(_) | Decoy::Fifo(_)) if effect != Effect::DenyRead => return None,
            Some(decoy) => matches!(decoy, Decoy::Folder(_)),
            None if catalogue.scenery.contains_key(place) => false,
            None if holds_something(self.tier, place) || written.ends_with('/') || written.ends_with("**") => true,
            None => real.is_dir() || effect == Effect::Write && !real.is_file(),
        };
        let place = if is_system(place) { real_path(place) } else { place.into() };
        Some(if is_folder { DecoyPlace::Folder(place) } else { DecoyPlace::File(place) })
    }
}
