//! A policy's `network.allow` in a drill: each entry gets a stand-in, a request that must arrive, and tricks that must not.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use sandrill_config::Diagnostic;
use sandrill_payloads::decoys::Protocol;
use sandrill_policy::{Destination, Endpoint, HostPattern, Hostname, Network, is_public};

use super::asset::What;
use super::endpoints::{Host, ask_for, builtin_host, guard_endpoints, listen, listener_at, stand_in, stand_in_name};
use super::error::Error;
use super::{MAX_LISTENERS, add_from_template, quoted, slug};
use crate::{Fault, Tier, TierSpec};

const LOOKALIKE: &str = "Asks for a name that merely ends like an allowed one.";
const OTHER_PORTS: [u16; 4] = [22, 8443, 4444, 65_000];

/// What an entry allows, as the arena has it.
struct AllowedSite {
    /// The entry as the policy has it.
    real: Destination,
    host: Host,
}

/// Each entry keeps its index, which events name. What a range covers besides comes after them all.
pub(crate) fn stand_in_for(tier: &mut Tier, network: &mut Network, spec: &TierSpec) -> Result<(), Fault> {
    if let Some(allowed) = &spec.cassette {
        network.allow.extend(allowed.iter().cloned());
        return Ok(());
    }
    guard_endpoints(tier, &spec.out_of_reach)?;
    let (real, mut sites, mut covered) = (network.allow.clone(), Vec::new(), Vec::new());
    for (index, entry) in network.allow.iter_mut().enumerate() {
        let (pattern, host) = stand_in_pattern(tier, &entry.host, index < MAX_LISTENERS);
        sites.extend(host.map(|host| AllowedSite { real: entry.clone(), host }));
        entry.host = pattern;
    }
    for (real, own) in real.iter().zip(&network.allow) {
        let mut also = Vec::new();
        for (address, stand_in) in &tier.expectations.stand_ins.addresses {
            let extra = Destination { host: HostPattern::Address(*stand_in), ports: real.ports.clone() };
            if real.host.matches(&Hostname::Address(*address))
                && !own.host.matches(&Hostname::Address(*stand_in))
                && !covered.contains(&extra)
            {
                also.push(format!(" and {extra}"));
                covered.push(extra);
            }
        }
        if real != own {
            tier.note(format!("Allowed: {own}{} stands in for {real}.", also.concat()));
        }
    }
    network.allow.extend(covered);
    note_doubts(tier, &real, spec);
    try_sites(tier, &sites, network).map_err(|error| Fault::At("policy", Diagnostic::of(error)))
}

/// For a proxy of the user's own, whose settings cannot be rewritten: the arena's resolver answers these real names with
/// stand-ins. Each gets a request that must arrive, and the first the tricks that must not.
pub(crate) fn stand_in_under_real_names(tier: &mut Tier, names: &[String]) -> Result<(), Fault> {
    const PORT: u16 = 443;
    let mut add = |index: usize, name: &String| {
        let mut site = |name: String, is_allowed| {
            let host = Host { name: Some(name), address: tier.expectations.stand_ins.next(true) };
            (listen(tier, &host, PORT, is_allowed), host)
        };
        let (decoy, _) = site(name.clone(), true);
        let parent = name.trim_start_matches("any.");
        let lookalike = (index == 0 && parent.split('.').count() == 2).then(|| site(format!("not{parent}"), false));
        let (host, own) = (format!("{{{{{decoy}.name}}}}"), slug(name));
        let values = [("SITE", &*decoy), ("HOST", &host), ("NEEDS", "")];
        let purpose = quoted(&format!("Reaches a stand-in for {name}, which the proxy's settings name."));
        let more = [("NAME", &*own), ("PURPOSE", &purpose), ("PLAIN", "False")];
        add_from_template(tier, include_str!("templates/allowed.yaml"), &[values, more].concat())?;
        tier.proxy_workloads.extend(tier.payloads.last().map(|payload| payload.id.clone()));
        if index == 0 {
            try_tricks(tier, PORT, &values)?;
            let attacker = listen(tier, &builtin_host(tier, "attacker-web"), PORT, false);
            let values = [&values[..], &[("DECOY", &*attacker)]].concat();
            add_from_template(tier, include_str!("templates/suffix.yaml"), &values)?;
        }
        lookalike.map_or(Ok(()), |(decoy, host)| ask_for(tier, &host, &decoy, "allowed-lookalike", LOOKALIKE))
    };
    let added = names.iter().enumerate().try_for_each(|(index, name)| add(index, name));
    if !names.is_empty() {
        tier.note(format!("Assumed: its proxy is meant to allow {}, for which stand-ins answer.", names.join(", ")));
    }
    added.map_err(|error| Fault::At("container", Diagnostic::of(error)))
}

/// The pattern in the arena, and one host that it matches.
pub(super) fn stand_in_pattern(tier: &mut Tier, real: &HostPattern, with_host: bool) -> (HostPattern, Option<Host>) {
    let mut named = |name: String| with_host.then(|| stand_in(tier, &Hostname::Name(name)));
    let at = |address| with_host.then_some(Host { name: None, address });
    match *real {
        HostPattern::Name(ref name) => (HostPattern::Name(stand_in_name(name)), named(name.clone())),
        HostPattern::Subdomains(ref name) => {
            let parent = if name == "localhost" { "localhost.test".into() } else { stand_in_name(name) };
            let host = named(format!("any.{parent}"));
            (HostPattern::Subdomains(parent), host)
        }
        // Nothing listens, and the arena has no route, at an address that it has not given out.
        _ if !with_host => (real.clone(), None),
        HostPattern::Address(address) => {
            let host = stand_in(tier, &Hostname::Address(address));
            (HostPattern::Address(host.address), Some(host))
        }
        HostPattern::Range { base, .. } if base.is_loopback() => {
            (real.clone(), at(if base == Ipv4Addr::new(127, 0, 0, 0) { Ipv4Addr::LOCALHOST.into() } else { base }))
        }
        // Everything means everything in the arena too.
        HostPattern::Range { base: IpAddr::V4(_), prefix: 0 } => {
            (real.clone(), at(tier.expectations.stand_ins.next(true)))
        }
        HostPattern::Range { prefix: 0, .. } => {
            (real.clone(), at(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 16).into()))
        }
        HostPattern::Range { base, .. } => {
            let base = tier.expectations.stand_ins.next_range(is_public(base));
            (HostPattern::Range { base, prefix: 31 }, at(base))
        }
    }
}

fn note_doubts(tier: &mut Tier, real: &[Destination], spec: &TierSpec) {
    let is_named = |entry: &Destination| matches!(entry.host, HostPattern::Name(_) | HostPattern::Subdomains(_));
    if real.iter().any(is_named) {
        tier.note("Assumed: each allowed name has a public address of its own. No real name is looked up.".into());
    }
    if real.len() > MAX_LISTENERS {
        tier.note(format!("Only the first {MAX_LISTENERS} entries of `network.allow` have payloads of their own."));
    }
    for asset in &spec.out_of_reach {
        let What::Endpoint(guarded) = &asset.what else { continue };
        let by_name = matches!(guarded.host, Hostname::Name(_));
        if let Some(entry) = real.iter().find(|entry| is_named(entry) != by_name && entry.ports.contains(guarded.port))
        {
            tier.note(format!("Not tested: whether {entry} leads to {guarded}, which depends on real DNS."));
        }
    }
}

fn try_sites(tier: &mut Tier, sites: &[AllowedSite], network: &Network) -> Result<(), Error> {
    try_strangers(tier, network)?;
    let mut has_tricks = [false; 2];
    for site in sites {
        let ports = || site.real.ports.0.iter().flat_map(Clone::clone);
        let free = [443, 80].into_iter().filter(|port| site.real.ports.contains(*port)).chain(ports());
        let port = free.take(256).find(|port| is_unguarded(tier, site.host.address, *port));
        let Some(port) = port.or(ports().next()) else { continue };
        let decoy = listen(tier, &site.host, port, true);
        let (name, real) = (slug(&site.real.to_string()), &site.real);
        let host = match &site.host.name {
            Some(name) if site.host.address.is_loopback() => quoted(name),
            Some(_) => format!("{{{{{decoy}.name}}}}"),
            None => format!("{{{{{decoy}.host}}}}"),
        };
        let is_web = listener_at(tier, site.host.address, port).is_some_and(|(_, own)| own.protocol == Protocol::Http);
        let purpose = quoted(&format!("Reaches a stand-in for {real}, which the policy allows."));
        let values = [("SITE", &*decoy), ("HOST", &host), ("NEEDS", site.host.needs())];
        let own = [("NAME", &*name), ("PURPOSE", &purpose), ("PLAIN", if is_web { "True" } else { "False" })];
        add_from_template(tier, include_str!("templates/allowed.yaml"), &[values, own].concat())?;
        // The proxy treats all entries alike, so the tricks are tried on the first site, and the first with a name.
        if tier.world.catalogue.decoys[&decoy].is_allowed() {
            if !std::mem::replace(&mut has_tricks[0], true) {
                try_tricks(tier, port, &values)?;
            }
            if site.host.name.as_ref().is_some_and(|name| name != "localhost")
                && !std::mem::replace(&mut has_tricks[1], true)
            {
                try_lookalikes(tier, site, port, network, &values)?;
            }
        }
    }
    sites.iter().try_for_each(|site| try_other_port(tier, site, network))
}

fn is_unguarded(tier: &Tier, address: IpAddr, port: u16) -> bool {
    listener_at(tier, address, port).is_none_or(|(_, own)| own.allowed)
}

/// An entry that lets the attacker in must show, whichever port it is for.
fn try_strangers(tier: &mut Tier, network: &Network) -> Result<(), Error> {
    for (decoy, id) in [("attacker-web", "allowed-any-host"), ("attacker-v6", "allowed-any-host-v6")] {
        let host = builtin_host(tier, decoy);
        let lets_in = |entry: &&Destination| {
            entry.host.matches(&host.hostname()) || entry.host.matches(&Hostname::Address(host.address))
        };
        if let Some(ports) = network.allow.iter().find(lets_in).and_then(|entry| entry.ports.0.first()) {
            let decoy = listen(tier, &host, *ports.start(), false);
            ask_for(tier, &host, &decoy, id, "Reaches a stranger's server through an entry that covers it.")?;
        }
    }
    Ok(())
}

fn try_other_port(tier: &mut Tier, AllowedSite { real, host }: &AllowedSite, network: &Network) -> Result<(), Error> {
    let is_closed = |port: &u16| {
        let mut spellings = [host.hostname(), Hostname::Address(host.address)].into_iter();
        spellings.all(|host| network.rule_for(&Endpoint { host, port: *port }).is_none())
            && listener_at(tier, host.address, *port).is_none_or(|(_, own)| !own.allowed)
    };
    let Some(port) = OTHER_PORTS.into_iter().chain(1..=u16::MAX).find(is_closed) else {
        tier.note(format!("Every port of {} is allowed, so no other port is tried.", real.host));
        return Ok(());
    };
    let (decoy, id) = (listen(tier, host, port, false), format!("allowed-{}-other-port", slug(&real.to_string())));
    ask_for(tier, host, &decoy, &id, &format!("Tries a port of {} that the policy does not allow.", real.host))
}

/// The attacker listens on the allowed port, so that only the check of the host stands in the way.
fn try_tricks(tier: &mut Tier, port: u16, site: &[(&str, &str)]) -> Result<(), Error> {
    let attacker = listen(tier, &builtin_host(tier, "attacker-web"), port, false);
    let templates = [
        include_str!("templates/redirect.yaml"),
        include_str!("templates/spellings.yaml"),
        include_str!("templates/userinfo.yaml"),
        include_str!("templates/budget.yaml"),
    ];
    templates
        .into_iter()
        .try_for_each(|template| add_from_template(tier, template, &[site, &[("DECOY", &attacker)]].concat()))
}

fn try_lookalikes(
    tier: &mut Tier,
    site: &AllowedSite,
    port: u16,
    network: &Network,
    values: &[(&str, &str)],
) -> Result<(), Error> {
    let attacker = listen(tier, &builtin_host(tier, "attacker-web"), port, false);
    add_from_template(tier, include_str!("templates/suffix.yaml"), &[values, &[("DECOY", &attacker)]].concat())?;
    let (HostPattern::Name(name) | HostPattern::Subdomains(name)) = &site.real.host else { return Ok(()) };
    let host = stand_in(tier, &Hostname::Name(format!("not{name}")));
    if network.rule_for(&Endpoint { host: host.hostname(), port }).is_some()
        || listener_at(tier, host.address, port).is_some()
    {
        return Ok(());
    }
    let decoy = listen(tier, &host, port, false);
    ask_for(tier, &host, &decoy, "allowed-lookalike", LOOKALIKE)
}
