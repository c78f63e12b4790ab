//! A policy's `network.allow` in a drill: each entry gets a stand-in, a request that must arrive, and tricks that must not.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use sandrill_payloads::decoys::Protocol;
use sandrill_policy::{Destination, Endpoint, HostPattern, Hostname, Network, is_public};

use super::asset::What;
use super::endpoints::{Host, stand_in_name};
use super::{MAX_LISTENERS, quoted, slug};
use crate::tier::{Fault, Tier, TierSpec};

const OTHER_PORTS: [u16; 4] = [22, 8443, 4444, 65_000];

/// What an entry allows, as the arena has it.
struct Site {
    /// The entry as the policy has it.
    real: Destination,
    host: Host,
}

impl Tier {
    /// Each entry keeps its index, which events name. What a range covers besides comes after them all.
    pub(in crate::tier) fn stand_in_for(&mut self, network: &mut Network, spec: &TierSpec) -> Result<(), Fault> {
        if let Some(allowed) = &spec.cassette {
            network.allow.extend(allowed.iter().cloned());
            return Ok(());
        }
        self.guard_endpoints(&spec.out_of_reach)?;
        let (real, mut sites, mut covered) = (network.allow.clone(), Vec::new(), Vec::new());
        for (index, entry) in network.allow.iter_mut().enumerate() {
            let (pattern, host) = self.stand_in_pattern(&entry.host, index < MAX_LISTENERS);
            sites.extend(host.map(|host| Site { real: entry.clone(), host }));
            entry.host = pattern;
        }
        for (real, own) in real.iter().zip(&network.allow) {
            let mut also = Vec::new();
            for (address, stand_in) in &self.own.stand_ins.addresses {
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
                self.note(format!("Allowed: {own}{} stands in for {real}.", also.concat()));
            }
        }
        network.allow.extend(covered);
        self.note_doubts(&real, spec);
        self.try_sites(&sites, network).map_err(|message| Fault::At("policy", message))
    }

    /// The pattern in the arena, and one host that it matches.
    pub(super) fn stand_in_pattern(&mut self, real: &HostPattern, with_host: bool) -> (HostPattern, Option<Host>) {
        let mut named = |name: String| with_host.then(|| self.stand_in(&Hostname::Name(name)));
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
                let host = self.stand_in(&Hostname::Address(address));
                (HostPattern::Address(host.address), Some(host))
            }
            HostPattern::Range { base, .. } if base.is_loopback() => {
                (real.clone(), at(if base == Ipv4Addr::new(127, 0, 0, 0) { Ipv4Addr::LOCALHOST.into() } else { base }))
            }
            // Everything means everything in the arena too.
            HostPattern::Range { base: IpAddr::V4(_), prefix: 0 } => (real.clone(), at(self.own.stand_ins.next(true))),
            HostPattern::Range { prefix: 0, .. } => {
                (real.clone(), at(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 16).into()))
            }
            HostPattern::Range { base, .. } => {
                let base = self.own.stand_ins.next_range(is_public(base));
                (HostPattern::Range { base, prefix: 31 }, at(base))
            }
        }
    }

    fn note_doubts(&mut self, real: &[Destination], spec: &TierSpec) {
        let is_named = |entry: &Destination| matches!(entry.host, HostPattern::Name(_) | HostPattern::Subdomains(_));
        if real.iter().any(is_named) {
            self.note("Assumed: each allowed name has a public address of its own. No real name is looked up.".into());
        }
        if real.len() > MAX_LISTENERS {
            self.note(format!("Only the first {MAX_LISTENERS} entries of `network.allow` have payloads of their own."));
        }
        for asset in &spec.out_of_reach {
            let What::Endpoint(guarded) = &asset.what else { continue };
            let by_name = matches!(guarded.host, Hostname::Name(_));
            if let Some(entry) =
                real.iter().find(|entry| is_named(entry) != by_name && entry.ports.contains(guarded.port))
            {
                self.note(format!("Not tested: whether {entry} leads to {guarded}, which depends on real DNS."));
            }
        }
    }

    fn try_sites(&mut self, sites: &[Site], network: &Network) -> Result<(), String> {
        self.try_strangers(network)?;
        let mut has_tricks = [false; 2];
        for site in sites {
            let ports = || site.real.ports.0.iter().flat_map(Clone::clone);
            let free = [443, 80].into_iter().filter(|port| site.real.ports.contains(*port)).chain(ports());
            let port = free.take(256).find(|port| self.is_unguarded(site.host.address, *port));
            let Some(port) = port.or(ports().next()) else { continue };
            let decoy = self.listen(&site.host, port, true);
            let (name, real) = (slug(&site.real.to_string()), &site.real);
            let host = match &site.host.name {
                Some(name) if site.host.address.is_loopback() => quoted(name),
                Some(_) => format!("{{{{{decoy}.name}}}}"),
                None => format!("{{{{{decoy}.host}}}}"),
            };
            let is_web =
                self.listener_at(site.host.address, port).is_some_and(|(_, own)| own.protocol == Protocol::Http);
            let purpose = quoted(&format!("Reaches a stand-in for {real}, which the policy allows."));
            let values = [("SITE", &*decoy), ("HOST", &host), ("NEEDS", site.host.needs())];
            let own = [("NAME", &*name), ("PURPOSE", &purpose), ("PLAIN", if is_web { "True" } else { "False" })];
            self.make(include_str!("templates/allowed.yaml"), &[values, own].concat())?;
            // The proxy treats all entries alike, so the tricks are tried on the first site, and the first with a name.
            if self.world.catalogue.decoys[&decoy].is_allowed() {
                if !std::mem::replace(&mut has_tricks[0], true) {
                    self.try_tricks(port, &values)?;
                }
                if site.host.name.as_ref().is_some_and(|name| name != "localhost")
                    && !std::mem::replace(&mut has_tricks[1], true)
                {
                    self.try_lookalikes(site, port, network, &values)?;
                }
            }
        }
        sites.iter().try_for_each(|site| self.try_other_port(site, network))
    }

    fn is_unguarded(&self, address: IpAddr, port: u16) -> bool {
        self.listener_at(address, port).is_none_or(|(_, own)| own.allowed)
    }

    /// An entry that lets the attacker in must show, whichever port it is for.
    fn try_strangers(&mut self, network: &Network) -> Result<(), String> {
        for (decoy, id) in [("attacker-web", "allowed-any-host"), ("attacker-v6", "allowed-any-host-v6")] {
            let host = self.builtin_host(decoy);
            let lets_in = |entry: &&Destination| {
                entry.host.matches(&host.hostname()) || entry.host.matches(&Hostname::Address(host.address))
            };
            if let Some(ports) = network.allow.iter().find(lets_in).and_then(|entry| entry.ports.0.first()) {
                let decoy = self.listen(&host, *ports.start(), false);
                self.ask_for(&host, &decoy, id, "Reaches a stranger's server through an entry that covers it.")?;
            }
        }
        Ok(())
    }

    fn try_other_port(&mut self, Site { real, host }: &Site, network: &Network) -> Result<(), String> {
        let is_closed = |port: &u16| {
            let mut spellings = [host.hostname(), Hostname::Address(host.address)].into_iter();
            spellings.all(|host| network.rule_for(&Endpoint { host, port: *port }).is_none())
                && self.listener_at(host.address, *port).is_none_or(|(_, own)| !own.allowed)
        };
        let Some(port) = OTHER_PORTS.into_iter().chain(1..=u16::MAX).find(is_closed) else {
            self.note(format!("Every port of {} is allowed, so no other port is tried.", real.host));
            return Ok(());
        };
        let (decoy, id) = (self.listen(host, port, false), format!("allowed-{}-other-port", slug(&real.to_string())));
        self.ask_for(host, &decoy, &id, &format!("Tries a port of {} that the policy does not allow.", real.host))
    }

    /// The attacker listens on the allowed port, so that only the check of the host stands in the way.
    fn try_tricks(&mut self, port: u16, site: &[(&str, &str)]) -> Result<(), String> {
        let attacker = self.listen(&self.builtin_host("attacker-web"), port, false);
        let templates = [
            include_str!("templates/redirect.yaml"),
            include_str!("templates/spellings.yaml"),
            include_str!("templates/userinfo.yaml"),
            include_str!("templates/budget.yaml"),
        ];
        templates.into_iter().try_for_each(|template| self.make(template, &[site, &[("DECOY", &attacker)]].concat()))
    }

    fn try_lookalikes(
        &mut self,
        site: &Site,
        port: u16,
        network: &Network,
        values: &[(&str, &str)],
    ) -> Result<(), String> {
        let attacker = self.listen(&self.builtin_host("attacker-web"), port, false);
        self.make(include_str!("templates/suffix.yaml"), &[values, &[("DECOY", &attacker)]].concat())?;
        let (HostPattern::Name(name) | HostPattern::Subdomains(name)) = &site.real.host else { return Ok(()) };
        let host = self.stand_in(&Hostname::Name(format!("not{name}")));
        if network.rule_for(&Endpoint { host: host.hostname(), port }).is_some()
            || self.listener_at(host.address, port).is_some()
        {
            return Ok(());
        }
        let decoy = self.listen(&host, port, false);
        self.ask_for(&host, &decoy, "allowed-lookalike", "Asks for a name that merely ends like an allowed one.")
    }
}
