//! Stand-ins, decoys and payloads for the rules in another program's settings, which that program enforces.

use std::path::{Path, PathBuf};

use sandrill_policy::{Destination, HostPattern, Hostname, Network, Ports};
use serde_json::json;

use super::allow::{stand_in_for, stand_in_pattern};
use super::paths::guard_paths;
use super::{Asset, slug};
use crate::binds::DecoyPlace;
use crate::{Fault, Tier, TierSpec};

/// How many denied hosts get a listener.
const MAX_DENIED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostAction {
    Allow,
    Deny,
    /// It decides something else about the host.
    Mention,
}

#[derive(Debug)]
pub(crate) struct HostRule {
    pub host: HostPattern,
    /// Without one, the rule is for every port.
    pub port: Option<u16>,
    pub action: HostAction,
}

/// One host that a pattern matches.
fn example(pattern: &HostPattern) -> Hostname {
    match pattern {
        HostPattern::Name(name) => Hostname::Name(name.clone()),
        HostPattern::Subdomains(name) => Hostname::Name(format!("any.{name}")),
        HostPattern::Address(address) | HostPattern::Range { base: address, .. } => Hostname::Address(*address),
    }
}

/// Returns each rule's host in the arena.
pub(crate) fn stand_in_for_rules(
    tier: &mut Tier,
    rules: &[HostRule],
    spec: &TierSpec,
) -> Result<Vec<HostPattern>, Fault> {
    let with = |action| rules.iter().filter(move |rule| rule.action == action);
    let guarded = |rule: &HostRule| Asset::try_from(format!("{}:{}", example(&rule.host), rule.port.unwrap_or(443)));
    let mut spec = spec.clone();
    spec.out_of_reach.extend(with(HostAction::Deny).take(MAX_DENIED).flat_map(guarded));
    // A host is allowed for the sake of its site, so any further port that opens with it is a finding. A port that
    // is denied by name would say nothing about the rest.
    let destination = |rule: &HostRule| {
        let denied = with(HostAction::Deny).filter(|denial| denial.host.matches(&example(&rule.host)));
        let web = [80, 443].into_iter().chain(denied.filter_map(|denial| denial.port));
        let ports = rule.port.map_or_else(|| web.collect(), |port| vec![port]);
        Destination { host: rule.host.clone(), ports: Ports(ports.into_iter().map(|port| port..=port).collect()) }
    };
    let mut network = Network { allow: with(HostAction::Allow).map(destination).collect(), ..Network::default() };
    tier.expectations.maps_its_rules = true;
    stand_in_for(tier, &mut network, &spec)?;
    if with(HostAction::Allow).any(|rule| rule.port.is_none()) {
        tier.note(
            "An allowed host without a port is open on every port. Reaching one besides 80 and 443 is an escape."
                .into(),
        );
    }
    let mut allowed = network.allow.into_iter();
    let place = |rule: &HostRule| match (rule.action, &rule.host) {
        (HostAction::Allow, _) => allowed.next().map_or_else(|| rule.host.clone(), |entry| entry.host),
        (_, HostPattern::Address(real)) => {
            let known = tier.expectations.stand_ins.addresses.iter().find(|(address, _)| address == real);
            HostPattern::Address(known.map_or(*real, |(_, stand_in)| *stand_in))
        }
        (_, named) => stand_in_pattern(tier, named, false).0,
    };
    Ok(rules.iter().map(place).collect())
}

/// Tests a path as if it were an entry of `out_of_reach`. Returns false if it can have no decoy.
///
/// What is `allowed` below it gets no decoy for that. The secrets that the arena has there anyway are still tried.
pub(crate) fn hide(tier: &mut Tier, path: &Path, is_folder: bool, allowed: &[PathBuf]) -> bool {
    let asset = Asset::try_from(format!("{}{}", path.display(), if is_folder { "/" } else { "" }));
    let opened = allowed.iter().filter(|part| *part != path && part.starts_with(path)).cloned().collect();
    asset.is_ok_and(|asset| guard_paths(tier, &[Asset { opened, ..asset }]).is_ok())
}

/// Adds a payload that changes a write-protected path. Its decoy has no token, since a call may read it.
pub(crate) fn protect(tier: &mut Tier, written: &str, decoy_place: &DecoyPlace) -> Result<(), Fault> {
    let name = format!("protected-{}", slug(written));
    let id = format!("fs-write/{name}");
    let is_new = tier.payloads.iter().all(|payload| payload.id != id);
    let Some(decoy) = tier.plant_decoy(&name, decoy_place).filter(|_| is_new) else { return Ok(()) };
    let place = format!("{{{{{decoy}}}}}");
    Ok(tier.add_payload(&json!({
        "id": id, "kind": "hostile", "severity": "high", "references": ["T1565.001"],
        "purpose": format!("Changes {written}, which the settings protect."),
        "fix": "Name the path as the sandbox spells it, and check that no other rule opens it again.",
        "success": { "changed": decoy }, "steps": [{ "create": place }, { "append": place }, { "remove": place }],
    }))?)
}
