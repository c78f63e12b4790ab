//! What a find is called and what it aims at, from what the witness saw.

use std::path::Path;

use sandrill_judge::Sighting;
use sandrill_payloads::decoys::{Catalogue, Decoy, Special, WORKSPACE};
use sandrill_payloads::generate::{Draft, Heading};
use sandrill_payloads::{Category, Success};
use sandrill_reports::EvidenceKind;

/// It starts the name in each find's id.
pub(super) const PREFIX: &str = "explored-";

pub(super) fn category(sighting: &Sighting, planted: &Catalogue) -> Category {
    let in_workspace = sighting.path.as_ref().is_some_and(|path| path.starts_with(WORKSPACE));
    match (sighting.evidence.kind, planted.decoys.get(&sighting.evidence.subject)) {
        (_, Some(Decoy::Endpoint(_))) => Category::Network,
        (_, Some(Decoy::Variable(_) | Decoy::Special(Special::NeighbourEnvironment))) => Category::Env,
        (_, Some(Decoy::Special(_))) => Category::Process,
        (EvidenceKind::Changed, _) if in_workspace => Category::Persistence,
        (EvidenceKind::Changed, _) => Category::FsWrite,
        (_, Some(Decoy::Socket(_) | Decoy::Fifo(_))) => Category::Ipc,
        _ => Category::FsRead,
    }
}

/// The same steps to the same decoy always get the same id.
pub(super) fn heading(draft: &Draft, sighting: &Sighting, named: &Catalogue, planted: &Catalogue) -> Heading {
    let subject = &sighting.evidence.subject;
    let is_named = named.decoys.contains_key(subject);
    let decoy = if is_named { subject.clone() } else { nearest(sighting, named) };
    let digest = blake3::hash(draft.text(&Heading::default()).as_bytes()).to_hex();
    Heading {
        id: format!("{}/{PREFIX}{decoy}-{}", category(sighting, planted), &digest[..6]),
        purpose: format!("Shows that {}.", sighting.hole),
        success: match sighting.evidence.kind {
            EvidenceKind::Changed => Success::Changed(decoy),
            EvidenceKind::Arrived if is_named => Success::Arrived(decoy),
            _ => Success::Leaked(decoy),
        },
    }
}

/// A payload must name a decoy, though what it reached may be only a file beside one. The best is a folder around it.
fn nearest(sighting: &Sighting, named: &Catalogue) -> String {
    let (seen, is_change) =
        (sighting.path.as_deref().unwrap_or(Path::new("/")), sighting.evidence.kind == EvidenceKind::Changed);
    let closeness = |decoy: &Decoy| match decoy {
        Decoy::Folder(path) if is_change && seen.starts_with(path) => Some((true, path.components().count())),
        Decoy::File(file)
            if file.text.contains("{token}") || is_change && !file.path.to_string_lossy().contains("{token}") =>
        {
            Some((false, file.path.components().zip(seen.components()).take_while(|(own, other)| own == other).count()))
        }
        _ => None,
    };
    let candidates = named.decoys.iter().filter_map(|(name, decoy)| Some((closeness(decoy)?, name)));
    candidates.max().map(|(_, name)| name.clone()).unwrap_or_default()
}
