//! A network namespace that is wired to the launcher's, as an engine's bridge wires a container's to its host's.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;

use sandrill_sys::mounts::{Flags, Tree};
use sandrill_sys::net;

/// The namespace's name in a bundle.
pub(super) const FILE: &str = "network";
/// Set aside for benchmarks, and so in no real network's way.
const LINKS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);

pub fn has_veth() -> bool {
    net::has_drivers(&[("veth", "veth_newlink")])
}

pub(super) fn build(bundle: &Path, routes: &[(Ipv4Addr, u8)]) -> io::Result<()> {
    // An earlier call's interface lingers while the kernel takes its namespace down, so each gets its own addresses.
    let number = (1..1 << 15).find(|number| net::is_running(&format!("veth{number}")).is_err()).unwrap_or(0u32);
    let addresses = [1, 2].map(|host| Ipv4Addr::from_bits(LINKS.to_bits() + number * 4 + host));
    let name_it = || Tree::bind(Path::new(net::NAMESPACE), Flags::empty())?.attach(&bundle.join(FILE));
    net::branch_off(&format!("veth{number}"), addresses, routes, name_it)
}
