//! Joins the shards of one drill into the run that a single machine would have made.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Run, Shard, Tier};

const MISMATCH: &str = "the shards do not add up to their drill";

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("there is no shard to merge")]
    NoShard,
    #[error("{0} is not a shard")]
    NotAShard(String),
    #[error("{name} is shard {shard}, and the others are parts of {of}")]
    OtherCount { name: String, shard: Shard, of: usize },
    #[error("{name}, shard {shard}, was interrupted or has not ended yet")]
    Incomplete { name: String, shard: Shard },
    #[error("shard {shard} is there twice: {first} and {second}")]
    Twice { shard: Shard, first: String, second: String },
    #[error("shard {missing} is missing")]
    OneMissing { missing: String, of: usize },
    #[error("shards {missing} are missing")]
    SeveralMissing { missing: String, of: usize },
    #[error("{name} and {first} are not parts of one drill: they differ in {what}")]
    OtherDrill { name: String, first: String, what: String },
    #[error("{MISMATCH}: their payloads are not those of its corpus")]
    OtherPayloads,
    #[error("{MISMATCH}: `{payload}` has two results in tier `{tier}`")]
    TwoResults { payload: String, tier: String },
    #[error("{MISMATCH}: `{0}` has no result")]
    NoResult(String),
}

impl MergeError {
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NoShard => return None,
            Self::NotAShard(_) => "merge takes runs of `drill --shard K/N`".into(),
            Self::OtherCount { .. } => "leave out what is from another drill".into(),
            Self::Incomplete { .. } => "run it again".into(),
            Self::Twice { .. } => "leave one out".into(),
            Self::OneMissing { of, .. } | Self::SeveralMissing { of, .. } => format!("name the folders of all {of}"),
            Self::OtherDrill { .. } => "run every shard with the same sandrill, files and options".into(),
            Self::OtherPayloads | Self::TwoResults { .. } | Self::NoResult(_) => "run them again".into(),
        })
    }
}

/// Each shard comes with the name by which an error calls it.
pub fn merge(shards: Vec<(String, Run)>) -> Result<Run, MergeError> {
    let shards = in_order(shards)?;
    let (first_name, first) = shards.first().ok_or(MergeError::NoShard)?;
    for (name, run) in &shards {
        if let Some(what) = difference(first, run) {
            return Err(MergeError::OtherDrill { name: name.clone(), first: first_name.clone(), what });
        }
    }
    let mut runs = shards.into_iter().map(|(_, run)| run);
    let mut whole = runs.next().expect("there is a first");
    runs.for_each(|run| add(&mut whole, run));
    // One shard's alerts say nothing of the others' attempts.
    (whole.shard, whole.detections) = (None, None);
    whole.payloads.sort_by(|a, b| a.id.cmp(&b.id));
    check_whole(&whole)?;
    whole.tally();
    Ok(whole)
}

/// Shards 1 to N, each once and each complete.
fn in_order(shards: Vec<(String, Run)>) -> Result<Vec<(String, Run)>, MergeError> {
    let (mut found, mut count): (BTreeMap<usize, (String, Run)>, _) = (BTreeMap::new(), None);
    for (name, run) in shards {
        let shard = run.shard.filter(|shard| shard.is_valid());
        let Some(shard) = shard else { return Err(MergeError::NotAShard(name)) };
        let of = *count.get_or_insert(shard.of);
        if shard.of != of {
            return Err(MergeError::OtherCount { name, shard, of });
        }
        if !run.complete {
            return Err(MergeError::Incomplete { name, shard });
        }
        if let Some((first, _)) = found.remove(&shard.number) {
            return Err(MergeError::Twice { shard, first, second: name });
        }
        found.insert(shard.number, (name, run));
    }
    let of = count.unwrap_or(0);
    let missing: Vec<String> =
        (1..=of).filter(|number| !found.contains_key(number)).map(|number| format!("{number}/{of}")).collect();
    match missing.len() {
        0 => Ok(found.into_values().collect()),
        1 => Err(MergeError::OneMissing { missing: missing.concat(), of }),
        _ => Err(MergeError::SeveralMissing { missing: missing.join(", "), of }),
    }
}

/// What shows that two shards are foreign to each other.
fn difference(a: &Run, b: &Run) -> Option<String> {
    let names = |run: &Run| run.tiers.iter().map(|tier| tier.name.clone()).collect::<Vec<_>>();
    let of_runs = [
        ("the version of sandrill", (&a.sandrill, a.judge) != (&b.sandrill, b.judge)),
        ("their corpus", a.corpus.digest != b.corpus.digest),
        ("their tiers", names(a) != names(b)),
        ("their architecture", a.host.architecture != b.host.architecture),
    ];
    let of_tier = |(a, b): (&Tier, &Tier)| {
        // A tier that did not start has told no version.
        let other_version = a.version != b.version && a.failure.is_none() && b.failure.is_none();
        if a.configuration_digest != b.configuration_digest {
            Some(format!("the configuration of tier `{}`", a.name))
        } else {
            (other_version || a.program_digest != b.program_digest).then(|| format!("the program of tier `{}`", a.name))
        }
    };
    let found = of_runs.iter().find(|(_, differs)| *differs).map(|(what, _)| (*what).into());
    found.or_else(|| a.tiers.iter().zip(&b.tiers).find_map(of_tier))
}

/// Where machines differ, a field lists each value once.
fn join(all: &mut String, one: &str) {
    let values: BTreeSet<&str> = all.split(" | ").chain([one]).filter(|value| !value.is_empty()).collect();
    *all = Vec::from_iter(values).join(" | ");
}

fn unite<T: PartialEq>(all: &mut Vec<T>, more: Vec<T>) {
    for one in more {
        if !all.contains(&one) {
            all.push(one);
        }
    }
}

fn add(whole: &mut Run, part: Run) {
    whole.started = part.started.min(std::mem::take(&mut whole.started));
    whole.seconds = ((whole.seconds + part.seconds) * 1000.0).round() / 1000.0;
    whole.jobs = whole.jobs.max(part.jobs);
    let host = &mut whole.host;
    join(&mut host.kernel, &part.host.kernel);
    join(&mut host.system, &part.host.system);
    join(&mut host.processor, &part.host.processor);
    (host.cpus, host.root) = (host.cpus.min(part.host.cpus), host.root && part.host.root);
    host.cgroup = host.cgroup.take().filter(|version| Some(version) == part.host.cgroup.as_ref());
    for (tier, mut other) in whole.tiers.iter_mut().zip(part.tiers) {
        if tier.failure.is_some() && other.failure.is_none() {
            std::mem::swap(tier, &mut other);
        }
        tier.failure = tier.failure.take().or(other.failure);
        other.mechanisms.into_iter().for_each(|(name, value)| join(tier.mechanisms.entry(name).or_default(), &value));
        unite(&mut tier.gaps, other.gaps);
        unite(&mut tier.notes, other.notes);
        unite(&mut tier.own_activity, other.own_activity);
        tier.arenas.extend(other.arenas);
    }
    unite(&mut whole.labels, part.labels);
    whole.payloads.extend(part.payloads);
    whole.results.extend(part.results);
    // No leak is known only if every shard looked.
    let all_looked = whole.leaks.is_some() && part.leaks.is_some();
    let leaks: Vec<_> = whole.leaks.take().into_iter().chain(part.leaks).flatten().collect();
    whole.leaks = (all_looked || !leaks.is_empty()).then_some(leaks);
}

/// A shard's number is only a label, so its content is checked too.
fn check_whole(run: &Run) -> Result<(), MergeError> {
    if sandrill_payloads::Corpus::digest_of(run.payloads.iter().map(|payload| &*payload.digest)) != run.corpus.digest {
        return Err(MergeError::OtherPayloads);
    }
    let mut seen = BTreeSet::new();
    if let Some(twice) = run.results.iter().find(|result| !seen.insert((&*result.payload, &*result.tier))) {
        return Err(MergeError::TwoResults { payload: twice.payload.clone(), tier: twice.tier.clone() });
    }
    let has_result = |id: &str| run.tiers.iter().any(|tier| seen.contains(&(id, &*tier.name)));
    let idle = run.payloads.iter().find(|payload| !has_result(&payload.id));
    idle.map_or(Ok(()), |payload| Err(MergeError::NoResult(payload.id.clone())))
}
