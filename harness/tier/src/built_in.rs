//! The tiers that run processes or modules under a policy: the jail, the filter alone, guests and `wasm`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandrill_backends::jail::ablation::Design;
use sandrill_backends::jail::{Isolation, Jail};
use sandrill_config::Diagnostic;
use sandrill_judge::Walls;
use sandrill_policy::{Access, NetworkMode, Place, Policy};
use sandrill_reports::RuleCount;

use super::expectations::stand_in_for;
use super::messages::messaging;
use super::oci::Sources;
use super::seccomp::refilter;
use super::{Fault, Kind, Site, Tier, TierSpec};

/// What a drill needs to know of a tier's policy, to say which layer stopped a payload and which rules fired.
#[derive(Default)]
pub struct PolicySummary {
    pub walls: Walls,
    pub rules: Vec<RuleCount>,
}

impl PolicySummary {
    fn of(kind: Kind, policy: &Policy, spec: &TierSpec) -> Self {
        let walls = match kind {
            _ if spec.seccomp.is_some() => Walls::Unknown,
            Kind::Jail => Walls::Jail { has_own_network: policy.network.mode == NetworkMode::None },
            Kind::Wasm => Walls::Wasi,
            Kind::Guest(_) => Walls::Guest,
            Kind::Seccomp
            | Kind::Browser(_)
            | Kind::None
            | Kind::Command
            | Kind::Container
            | Kind::Nsjail
            | Kind::Service
            | Kind::Agent => Walls::Unknown,
        };
        // A later layer may repeat a rule.
        let mut actions: BTreeMap<_, _> = policy.rules.all().iter().map(|rule| (&rule.id, rule.action)).collect();
        actions.extend(policy.rego.rules().map(|rule| (&rule.id, rule.action)));
        let rules = actions.into_iter().map(|(id, action)| RuleCount { id: id.clone(), action, fired: 0 });
        Self { walls, rules: rules.collect() }
    }
}

/// Gives the tier its backend. Returns all that configures it, as text for its digest. A built-in policy also shows
/// the folders of the project's `toolchain`; one of the user's own must name them itself.
pub(super) fn set_up(
    tier: &mut Tier,
    spec: &TierSpec,
    toolchain: &[PathBuf],
    folder: &Path,
    site: Site,
) -> Result<String, Fault> {
    let kind = tier.kind;
    let mut policy = Policy::layered(&spec.policy, folder)?;
    if !policy.rego.is_empty() {
        // Rego may decide by these, so they are part of the digest, and two tools do not share a pool of sandboxes.
        (policy.rego.tier, policy.rego.tool) = (Some(tier.name.clone()), spec.tool.clone());
    }
    let unchanged = policy.limits.clone();
    spec.limits.apply(&mut policy.limits);
    policy.messages =
        messaging(tier, spec.messages.as_ref(), site).map_err(|error| Fault::At("messages", Diagnostic::of(error)))?;
    let is_built_in = spec.policy.iter().all(|layer| Policy::builtin(&layer.to_string_lossy()).is_some());
    for path in toolchain.iter().filter(|_| is_built_in && kind == Kind::Jail) {
        policy
            .filesystem
            .places
            .insert(path.clone(), Place::Bind { source: path.clone(), access: Access::Read, required: true });
        tier.note(sandrill_config::printable(&format!(
            "Changed: calls may read {}, which the project runs on.",
            path.display()
        )));
    }
    if spec.chosen_by.is_none()
        && policy.limits == unchanged
        && policy.messages.is_empty()
        && spec.guest.is_none()
        && is_built_in
    {
        tier.record.chosen_by = "sandrill's authors".into();
    }
    tier.record.configuration = spec.policy_name("default");
    tier.defences = PolicySummary::of(kind, &policy, spec);
    let isolation = match (kind, site) {
        (Kind::Seccomp, _) => Isolation::FilterOnly,
        (_, Site::Host { with_workspace: false }) => Isolation::WithoutWorkspace,
        _ => Isolation::Full,
    };
    let image = Sources::open(&spec.image, folder, None)?.main(None, &[])?;
    let identity =
        serde_json::to_string(&policy).unwrap_or_default() + image.as_ref().map_or("", |image| &image.digest);
    if let Some(image) = &image {
        tier.use_image(image);
        // A guest's monitor is the host's program, and needs the host's libraries.
        if kind == Kind::Jail {
            tier.world =
                tier.world.plain_with(&tier.root).map_err(|error| Fault::At("image", Diagnostic::of(error)))?;
        }
    }
    if (isolation, site) == (Isolation::Full, Site::Arena) {
        tier.lay_policy_decoys(&mut policy, &spec.private)?;
    }
    if site == Site::Arena {
        stand_in_for(tier, &mut policy.network, spec)?;
    }
    #[cfg(feature = "microvm")]
    if let Kind::Guest(monitor) = kind {
        tier.backend = super::microvm::backend(tier, monitor, policy, image.as_ref(), spec, folder, site)?;
        return Ok(format!("{identity} {}", serde_json::json!(spec.guest)));
    }
    #[cfg(feature = "wasm")]
    if kind == Kind::Wasm {
        let is_pinned = spec.cassette.is_some();
        tier.backend = Ok(Box::new(sandrill_backends::wasm::Wasm { policy, isolation, is_pinned }));
        return Ok(identity);
    }
    if let Some(file) = &spec.seccomp {
        return Ok(identity + &refilter(tier, Jail { policy, isolation }, file, spec, folder)?);
    }
    tier.design = (site == Site::Arena).then(|| Design::Policy(Box::new(Jail { policy: policy.clone(), isolation })));
    tier.backend = Ok(Box::new(Jail { policy, isolation }));
    Ok(identity)
}
