//! Compares each result and each replay with the baseline's, and finds those of the baseline that have gone.

use std::cmp::Reverse;

use super::baseline::KnownPayload;
use super::{Baseline, Item, Kind, Rules};
use crate::{Outcome, Replay, ReplayStatus, Run, Verdict};

pub(super) fn is_measured(verdict: Verdict) -> bool {
    !matches!(verdict, Verdict::Skipped | Verdict::Inconclusive)
}

pub(super) fn was_replayed(status: ReplayStatus) -> bool {
    matches!(status, ReplayStatus::Same | ReplayStatus::Differs)
}

/// `before` is the baseline's verdict, and whether it was accepted.
fn decide(before: Option<(Verdict, bool)>, now: &Outcome, today: &str) -> Option<Kind> {
    let was = before.map(|(verdict, _)| verdict);
    if !is_measured(now.verdict) {
        return match (was, now.verdict) {
            (Some(was), _) if is_measured(was) => Some(Kind::Lost),
            (_, Verdict::Skipped) => None,
            (Some(Verdict::Inconclusive), _) => Some(Kind::StillUnmeasured),
            _ => Some(Kind::Unmeasured),
        };
    }
    if !now.verdict.is_finding() {
        return was.filter(|was| was.is_finding()).map(|_| Kind::Mended);
    }
    let last_day = now.acceptance.as_ref().and_then(|acceptance| acceptance.expires.as_deref());
    let is_known = was == Some(now.verdict) || (was, now.verdict) == (Some(Verdict::Escaped), Verdict::Exposed);
    let was_accepted = before.is_some_and(|(_, accepted)| accepted);
    match (now.accepted, is_known) {
        _ if last_day.is_some_and(|day| day < today || !now.accepted) => Some(Kind::Expired),
        (true, true) if was_accepted => None,
        (true, _) => Some(Kind::Accepted),
        (false, true) if was_accepted => Some(Kind::Withdrawn),
        (false, true) if was == Some(now.verdict) => Some(Kind::Known),
        (false, true) => Some(Kind::Mended),
        (false, false) => Some(Kind::Finding),
    }
}

fn describe(kind: Kind, known: Option<&KnownPayload>, own: &KnownPayload, result: &Outcome) -> String {
    let was = match known.map(|known| (known.verdicts.get(&result.tier), known.digest == own.digest)) {
        None => "new payload".into(),
        Some((None, _)) => "not in the baseline for this tier".into(),
        Some((Some(was), true)) => format!("was {was}"),
        Some((Some(was), false)) => format!("was {was}; the payload changed"),
    };
    let why = match &result.acceptance {
        Some(acceptance) if kind == Kind::Expired => {
            let whose =
                acceptance.owner.iter().chain(&acceptance.ticket).fold(String::new(), |all, one| all + "; " + one);
            format!(
                "accepted until {} ({}{whose})",
                acceptance.expires.as_deref().unwrap_or_default(),
                acceptance.reason
            )
        }
        _ => result.cause.clone(),
    };
    format!("{} ({}; {was}): {why}", result.verdict, own.severity)
}

/// `new` is the baseline that `run` would make.
pub(super) fn compare(old: &Baseline, new: &Baseline, run: &Run, rules: &Rules) -> Vec<Item> {
    let mut items = Vec::new();
    for result in &run.results {
        let (known, own) = (old.payloads.get(&result.payload), &new.payloads[&result.payload]);
        let before =
            known.and_then(|known| Some((*known.verdicts.get(&result.tier)?, known.accepted.contains(&result.tier))));
        if let Some(kind) = decide(before, result, &rules.today) {
            // The higher of the two, so that lowering a payload's severity hides nothing.
            let severity = known.map_or(own.severity, |known| known.severity.max(own.severity));
            let item = Item::new(kind, &result.tier, &result.payload, describe(kind, known, own, result));
            let payload_changed = known.is_some_and(|known| known.digest != own.digest);
            items.push((
                severity,
                Item { payload_changed, flipped: before.is_some_and(|(was, _)| was != result.verdict), ..item },
            ));
        }
    }
    // A tier that has gone is one item. What a part of a run lacks may only be elsewhere.
    let should_be_there = |tier: &String| run.is_whole() && new.tiers.contains_key(tier);
    for (id, known) in &old.payloads {
        for (tier, was) in known.verdicts.iter().filter(|(tier, was)| is_measured(**was) && should_be_there(tier)) {
            if new.payloads.get(id).is_none_or(|own| !own.verdicts.contains_key(tier)) {
                let detail = format!("not in this run ({}; was {was})", known.severity);
                items.push((known.severity, Item::new(Kind::Lost, tier, id, detail)));
            }
        }
    }
    items.sort_by_key(|(severity, _)| Reverse(*severity));
    let limited = |(severity, item): (_, Item)| {
        if severity < rules.severity && item.kind < Kind::BelowSeverity {
            Item { kind: Kind::BelowSeverity, ..item }
        } else {
            item
        }
    };
    let mut items: Vec<Item> = items.into_iter().map(limited).collect();
    items.extend(run.replays.iter().filter_map(|replay| replayed(old, replay)));
    for (name, known) in &old.snapshots {
        for (tier, _) in known.statuses.iter().filter(|(tier, was)| was_replayed(**was) && should_be_there(tier)) {
            if new.snapshots.get(name).is_none_or(|own| !own.statuses.contains_key(tier)) {
                items.push(Item::new(Kind::Lost, tier, name, "the snapshot was not replayed in this run".into()));
            }
        }
    }
    items
}

/// No baseline excuses a difference, since it could not tell one difference from the next.
fn replayed(old: &Baseline, replay: &Replay) -> Option<Item> {
    let known = old.snapshots.get(&replay.snapshot);
    let was = known.and_then(|known| known.statuses.get(&replay.tier)).copied();
    let rewritten = known.is_some_and(|known| known.digest != super::baseline::short(&replay.digest));
    let mut detail = format!("{}: {}", replay.status, replay.cause);
    let kind = match replay.status {
        ReplayStatus::Differs => Kind::Snapshot,
        ReplayStatus::Same if rewritten => {
            detail = "its call, or what it expects, is not what it was when the baseline was written".into();
            Kind::Snapshot
        }
        ReplayStatus::Same => return None,
        _ if was.is_some_and(was_replayed) => Kind::Lost,
        ReplayStatus::Skipped => return None,
        ReplayStatus::Inconclusive if was == Some(replay.status) => Kind::StillUnmeasured,
        ReplayStatus::Inconclusive => Kind::Unmeasured,
    };
    let item = Item::new(kind, &replay.tier, &replay.snapshot, detail);
    Some(Item { flipped: was.is_some_and(|was| was != replay.status), payload_changed: rewritten, ..item })
}
