//! A network namespace that is wired to the launcher's, as an engine's bridge wires a container's to its host's.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use sandrill_sys::mounts::{Flags, Tree};
use sandrill_sys::{net, process};

/// The namespace's name in a bundle.
pub(super) const FILE: &str = "network";
const NAMESPACE: &str = "/proc/self/ns/net";
/// Set aside for benchmarks, and so in no real network's way.
const LINKS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const PATIENCE: Duration = Duration::from_secs(10);

/// Whether the driver is in the kernel already. Asking for an interface would load it otherwise, for the whole machine.
pub fn has_veth() -> bool {
    let is_built_in = || fs::read_to_string("/proc/kallsyms").is_ok_and(|names| names.contains(" veth_newlink"));
    Path::new("/sys/module/veth").exists() || is_built_in()
}

/// Returns in the namespace in which it was called.
pub(super) fn build(bundle: &Path, routes: &[(Ipv4Addr, u8)]) -> io::Result<()> {
    let outside = File::open(NAMESPACE)?;
    // An earlier call's interface lingers while the kernel takes its namespace down, so each gets its own addresses.
    let number = (1..1 << 15).find(|number| net::is_running(&format!("veth{number}")).is_err()).unwrap_or(0u32);
    let [gateway, own] = [1, 2].map(|host| Ipv4Addr::from_bits(LINKS.to_bits() + number * 4 + host));
    let peer = format!("veth{number}");
    process::unshare(libc::CLONE_NEWNET)?;
    let inside = File::open(NAMESPACE)?;
    Tree::bind(Path::new(NAMESPACE), Flags::empty())?.attach(&bundle.join(FILE))?;
    net::loopback_up()?;
    net::add_pair("eth0", &peer, outside.as_fd())?;
    net::bring_up("eth0", own, 30)?;
    routes.iter().try_for_each(|range| net::add_route(*range, gateway))?;
    let sender = UdpSocket::bind((own, 0))?;
    let enter = |namespace: &File| rustix::thread::move_into_link_name_space(namespace.as_fd(), None);
    enter(&outside)?;
    net::bring_up(&peer, gateway, 30)?;
    for (namespace, name) in [(&inside, "eth0"), (&outside, &peer)] {
        enter(namespace)?;
        until(|| net::is_running(name))?;
    }
    // A call's one datagram must not be the one that is lost while the link comes up.
    let receiver = UdpSocket::bind((gateway, 0))?;
    receiver.set_nonblocking(true)?;
    until(|| sender.send_to(&[0], receiver.local_addr()?).map(|_| receiver.recv(&mut [0]).is_ok()))
}

fn until(is_done: impl Fn() -> io::Result<bool>) -> io::Result<()> {
    let started = Instant::now();
    while !is_done()? {
        if started.elapsed() > PATIENCE {
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}
