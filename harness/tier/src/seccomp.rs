//! A Docker or OCI seccomp profile: which tiers take one, and how the jail carries it out.

use std::path::Path;

use sandrill_backends::jail::{Jail, Refiltered};
use sandrill_config::diagnostic;
use sandrill_formats::seccomp::{Oci, Profile};

use super::caveats::Reach;
use super::{Fault, Kind, Tier, TierSpec};

pub(super) fn check(name: &str, kind: Kind, spec: &TierSpec) -> Result<(), Fault> {
    let hint = match spec.seccomp {
        Some(_) if spec.nsjail.is_some() => "an nsjail file brings its own filter",
        Some(_) if !kind.takes_a_seccomp_profile() => "these do: jail, seccomp, crun, runc, gvisor",
        _ => return Ok(()),
    };
    Err(Fault::At("seccomp", diagnostic!("tier `{name}` takes no seccomp profile", "{hint}")))
}

/// Returns what the profile adds to the tier's identity.
pub(super) fn refilter(
    tier: &mut Tier,
    jail: Jail,
    file: &Path,
    spec: &TierSpec,
    folder: &Path,
) -> Result<String, Fault> {
    let profile = Profile::open(&folder.join(file))?;
    // A call in the jail has no capability.
    let (resolved, filter) = (profile.resolve(&[]), profile.compile(&[])?);
    review_profile(tier, &resolved);
    tier.record.configuration += &format!(", seccomp {}", file.display());
    tier.record.chosen_by = spec.chosen_by.clone().unwrap_or_else(|| "the user".into());
    tier.backend = Ok(Box::new(Refiltered { jail, filter }));
    Ok(serde_json::to_string(&resolved).unwrap_or_default())
}

/// Says what a drill of this profile cannot show.
pub(super) fn review_profile(tier: &mut Tier, profile: &Oci) {
    let unknown = Vec::from_iter(profile.unknown_names());
    if !unknown.is_empty() {
        let (count, names) = (unknown.len(), unknown[..unknown.len().min(12)].join(", "));
        let note = format!("The seccomp profile has names of no known call ({count}), which do nothing: {names}.");
        tier.record.notes.push(sandrill_config::printable(&note));
    }
    if profile.notifies() {
        let why = "the seccomp profile leaves calls to an agent (SCMP_ACT_NOTIFY), which a drill does not have";
        tier.caveats.doubt(Reach::Everything, why);
    }
}
