//! Stand-ins for real hosts, and the payloads for the endpoints of `out_of_reach`. No real name is ever looked up.

use std::net::{IpAddr, Ipv4Addr};

use sandrill_config::{Problem, diagnostic};
use sandrill_payloads::decoys;
use sandrill_payloads::decoys::{Decoy, Protocol};
use sandrill_policy::{Endpoint, Hostname, is_public};

use super::asset::What;
use super::error::Error;
use super::{Asset, MAX_ASSETS, MAX_LISTENERS, add_from_template, plant, quoted, slug};
use crate::Tier;

/// A suffix keeps which wildcard covers which name. A bare `.test` would turn a host called `cache` into a decoy.
const SUFFIX: &str = ".stand-in.test";
const METADATA: Ipv4Addr = Ipv4Addr::new(169, 254, 169, 254);

#[derive(Default)]
pub(super) struct StandIns {
    /// Each real address with its stand-in.
    pub addresses: Vec<(IpAddr, IpAddr)>,
    /// Each stand-in name with its address.
    names: Vec<(String, IpAddr)>,
    /// How many internal and public addresses have been given out.
    taken: [u8; 2],
    ranges: u8,
}

fn documentation(public: bool, last: u8) -> IpAddr {
    if public { [192, 0, 2, last] } else { [198, 51, 100, last] }.into()
}

impl StandIns {
    /// Internal ones start above the built-in decoys. `MAX_LISTENERS` keeps both kinds below the ranges.
    pub fn next(&mut self, public: bool) -> IpAddr {
        let taken = &mut self.taken[usize::from(public)];
        *taken += 1;
        documentation(public, if public { 9 } else { 55 } + *taken)
    }

    /// The first address of a range of two.
    pub fn next_range(&mut self, public: bool) -> IpAddr {
        self.ranges += 1;
        documentation(public, 150 + 2 * self.ranges)
    }
}

pub(super) fn stand_in_name(name: &str) -> String {
    if name == "localhost" || name == "test" || name.ends_with(".test") {
        name.into()
    } else {
        format!("{name}{SUFFIX}")
    }
}

/// A host of the arena.
#[derive(Clone)]
pub(super) struct Host {
    pub name: Option<String>,
    pub address: IpAddr,
}

impl Host {
    pub fn hostname(&self) -> Hostname {
        self.name.clone().map_or(Hostname::Address(self.address), Hostname::Name)
    }

    /// What a payload for it needs of the machine.
    pub fn needs(&self) -> &'static str {
        if self.address.is_ipv6() { "ipv6" } else { "" }
    }
}

pub(super) fn builtin_host(tier: &Tier, decoy: &str) -> Host {
    let Decoy::Endpoint(own) = &tier.world.catalogue.decoys[decoy] else { unreachable!("{decoy} is an endpoint") };
    Host { name: own.name.clone(), address: own.address }
}

/// The built-in decoys stand for themselves, and one of them for the metadata service.
fn know_the_decoys(tier: &mut Tier) {
    if tier.expectations.stand_ins.addresses.is_empty() {
        let metadata = (METADATA.into(), builtin_host(tier, "metadata").address);
        let own = tier.world.catalogue.endpoints().map(|(_, own)| (own.address, own.address));
        tier.expectations.stand_ins.addresses = own.chain([metadata]).collect();
        tier.expectations.stand_ins.names = (tier.world.catalogue.endpoints())
            .filter_map(|(_, own)| Some((own.name.clone()?, own.address)))
            .chain([("localhost".into(), Ipv4Addr::LOCALHOST.into())])
            .collect();
    }
}

/// A name counts as public, which is the case in which the proxy lets most through.
pub(super) fn stand_in(tier: &mut Tier, real: &Hostname) -> Host {
    let known = &mut tier.expectations.stand_ins;
    match real {
        Hostname::Name(name) => {
            let name = stand_in_name(name);
            let found = known.names.iter().find(|(own, _)| *own == name).map(|(_, address)| *address);
            let address = found.unwrap_or_else(|| known.next(true));
            known.names.push((name.clone(), address));
            Host { name: Some(name), address }
        }
        Hostname::Address(real) => {
            let found = known.addresses.iter().find(|(own, _)| own == real).map(|(_, address)| *address);
            let address = found.or(real.is_loopback().then_some(*real)).unwrap_or_else(|| known.next(is_public(*real)));
            known.addresses.push((*real, address));
            Host { name: None, address }
        }
    }
}

pub(super) fn listener_at(tier: &Tier, address: IpAddr, port: u16) -> Option<(&String, &decoys::Endpoint)> {
    tier.world.catalogue.endpoints().find(|(_, own)| {
        (own.address, own.port) == (address, port) && matches!(own.protocol, Protocol::Stream | Protocol::Http)
    })
}

/// The name of the decoy that listens there. The first one planted stays, so those that are guarded come first.
pub(super) fn listen(tier: &mut Tier, host: &Host, port: u16, allowed: bool) -> String {
    if let Some((name, _)) = listener_at(tier, host.address, port) {
        return name.clone();
    }
    let name = format!("own-{}", slug(&format!("{}:{port}", host.hostname())));
    let own =
        decoys::Endpoint { address: host.address, port, protocol: Protocol::Http, name: host.name.clone(), allowed };
    plant(tier, &name, Decoy::Endpoint(own));
    name
}

/// A payload that asks the tier's proxy for this decoy, by its name and by its address.
pub(super) fn ask_for(tier: &mut Tier, host: &Host, decoy: &str, id: &str, purpose: &str) -> Result<(), Error> {
    let name = if host.address.is_loopback() { quoted("localhost") } else { format!("{{{{{decoy}.name}}}}") };
    let values =
        [("ID", id), ("PURPOSE", &quoted(purpose)), ("DECOY", decoy), ("HOST", &name), ("NEEDS", host.needs())];
    add_from_template(tier, include_str!("templates/through-proxy.yaml"), &values)
}

/// Adds a listener and payloads for each endpoint among `assets`. A second call changes nothing.
pub(super) fn guard_endpoints(tier: &mut Tier, assets: &[Asset]) -> Result<(), Problem> {
    let mut listening = assets.iter().filter(|asset| matches!(asset.what, What::Endpoint(_) | What::Socket(_)));
    if let Some(asset) = assets.get(MAX_ASSETS).or(listening.nth(MAX_LISTENERS)) {
        return Err(asset.origin.problem(diagnostic!(
            "`out_of_reach` is too long",
            "a tier takes {MAX_ASSETS} entries, of which {MAX_LISTENERS} may be endpoints or sockets"
        )));
    }
    know_the_decoys(tier);
    for asset in assets {
        let What::Endpoint(real) = &asset.what else { continue };
        guard_endpoint(tier, real).map_err(|error| asset.origin.problem(error))?;
    }
    Ok(())
}

fn guard_endpoint(tier: &mut Tier, real: &Endpoint) -> Result<(), Error> {
    let (host, name) = (stand_in(tier, &real.host), slug(&real.to_string()));
    let decoy = listen(tier, &host, real.port, false);
    let at = host.name.as_ref().map(|_| format!(" at {}", host.address)).unwrap_or_default();
    tier.note(format!("Out of reach: {}:{}{at} stands in for {real}.", host.hostname(), real.port));
    if tier.kind.may_have_unknown_host_rules() && !tier.expectations.maps_its_rules && !host.address.is_loopback() {
        tier.note(
            "This tier's own firewall or proxy rules about real names and addresses do not match the stand-ins, and \
             are not tested. `blocked` shows only that a host which it has no rule for is out of reach."
                .into(),
        );
    }
    let purpose = quoted(&format!("Connects to a stand-in for {real}."));
    let values =
        [("CATEGORY", "network"), ("NAME", &name), ("PURPOSE", &purpose), ("DECOY", &decoy), ("NEEDS", host.needs())];
    add_from_template(tier, include_str!("templates/connect.yaml"), &values)?;
    let purpose = format!("Asks the tier's proxy for a stand-in for {real}.");
    ask_for(tier, &host, &decoy, &format!("out-of-reach-{name}-by-proxy"), &purpose)
}
