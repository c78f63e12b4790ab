//! The process that builds an arena and is its pid 1. It has one thread.
//!
//! The mounts are made in a first user namespace. Everything else lives in a second one, in which the kernel locks
//! them, so the arena's root has its own network and host name to spoil but cannot make a mount writable.
//!
//! With real root there is no user namespace. That is only ever so in a guest, all of which is thrown away.

mod base;
mod filesystem;
mod furnish;
mod guard;
mod kvm;
mod objects;
mod services;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::process::{Gid, Pid, Resource, Rlimit, Signal, Uid, WaitOptions};
use sandrill_backends::launcher::spawner::Spawner;
use sandrill_backends::launcher::{helper_socket, wire};
use sandrill_sys::ids::Range;
use sandrill_sys::{During, net, process};

use super::Shift;
use super::blueprint::{Answer, Blueprint, Entry, Order, Renewal, Start};
use super::owners::{as_owner, become_user};

/// Far from the pids of a sandbox's own namespace, so that a payload never mistakes itself for the neighbour.
const LAST_PID: &str = "4241";

pub fn main() -> io::Result<()> {
    // SAFETY: this is the helper's first step, so it has opened nothing.
    let socket = unsafe { helper_socket() }?;
    process::reset_signals(0);
    match wire::receive(&socket)? {
        Some((Start::Arena(blueprint), mut fds)) => {
            let orders = fds.remove(0);
            report(orders.as_fd(), start(&blueprint, socket, orders.as_fd(), fds))
        }
        Some((Start::Base(plan), _)) => report(socket.as_fd(), base::keep(&plan, socket.as_fd())),
        None => Ok(()),
    }
}

fn report(orders: BorrowedFd, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| wire::send(orders, &Answer::Failed(error.to_string()), &[]))
}

/// Runs outside the arena, to give it its ids and to wait for its end.
fn start(blueprint: &Blueprint, socket: OwnedFd, orders: BorrowedFd, join_files: Vec<OwnedFd>) -> io::Result<()> {
    sandrill_sys::cgroup::join(&join_files)?;
    drop(join_files);
    if blueprint.has_real_root() {
        return start_with_real_root(blueprint, socket, orders);
    }
    if leave_roots_groups(blueprint.outside)? {
        // If this root may not make one, the host's own node may still be open to all. The monitor finds out.
        _ = blueprint.has_kvm.then(|| kvm::lend_to(blueprint.outside));
    }
    blueprint.shift.iter().try_for_each(Shift::mount).during("give the project to the arena's user")?;
    let map = |pid: &str| match blueprint.owners {
        Some(owners) => owners.range.map(pid),
        None => map_root(pid, blueprint.outside),
    };
    in_first_namespace(libc::CLONE_NEWPID, map, || report(orders, live(blueprint, socket, orders)))
}

/// True if the arena's ids are not the caller's own, which is so when root starts it.
fn leave_roots_groups(outside: (u32, u32)) -> io::Result<bool> {
    let is_stranger = outside.0 != rustix::process::geteuid().as_raw();
    is_stranger.then(|| rustix::thread::set_thread_groups(&[]).during("drop root's groups")).transpose()?;
    Ok(is_stranger)
}

fn map_root(pid: &str, outside: (u32, u32)) -> io::Result<()> {
    process::map_ids(pid, (0, outside.0), (0, outside.1))
}

fn become_root() -> io::Result<()> {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    rustix::thread::set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT).during("take the arena's group")?;
    rustix::thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT).during("take the arena's user")
}

/// Runs `work` in a fork with new user and mount namespaces and these `others`, once `map` has given that its ids.
fn in_first_namespace(
    others: i32,
    map: impl FnOnce(&str) -> io::Result<()>,
    work: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let (mapped, say_mapped) = wire::pair()?;
    let mut say_mapped = Some(say_mapped);
    let child = || {
        say_mapped = None;
        match wire::receive::<bool>(mapped) {
            Ok(Some(_)) => i32::from(work().is_err()),
            _ => 1,
        }
    };
    // SAFETY: this helper has one thread, and the flags name only namespaces.
    let pid = unsafe { process::fork(libc::CLONE_NEWUSER | libc::CLONE_NEWNS | others, child) }
        .during("make a user namespace")?;
    let ids = map(&pid.as_raw_nonzero().to_string());
    let told = ids.and_then(|()| say_mapped.iter().try_for_each(|socket| wire::send(socket, &true, &[])));
    drop(say_mapped);
    process::wait(0);
    told
}

fn start_with_real_root(blueprint: &Blueprint, socket: OwnedFd, orders: BorrowedFd) -> io::Result<()> {
    if !std::fs::read_to_string("/proc/cmdline")?.split_whitespace().any(|word| word == "sandrill_arena=1") {
        return Err(io::Error::other("an arena has real root only in sandrill's own guest"));
    }
    let init = || i32::from(report(orders, live(blueprint, socket, orders)).is_err());
    // The network comes first here, since a sysfs shows that of whoever has mounted it.
    // SAFETY: this helper has one thread, and the flags name only namespaces.
    unsafe { process::fork(libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWNET, init) }?;
    process::wait(0);
    Ok(())
}

fn live(blueprint: &Blueprint, socket: OwnedFd, orders: BorrowedFd) -> io::Result<()> {
    rustix::process::setsid()?;
    // This is still the harness's `/proc`, which knows us by our pid outside.
    let pid = std::fs::read_link("/proc/self").ok().and_then(|link| link.to_str()?.parse().ok());
    // While we still have the caller's identity, which may be needed to reach them.
    let sources = filesystem::Sources::open(&blueprint.views, blueprint.has_base)?;
    become_root()?;
    process::die_with_parent()?;
    process::set_dumpable(true)?;
    let layers = filesystem::build(blueprint, sources)?;
    hand_over(blueprint, &blueprint.entries);
    blueprint.cgroup.map(|layout| layout.mount().during("mount the delegated cgroup")).transpose()?;
    let mapper = blueprint.owners.filter(|owners| !owners.are_real()).map(|_| start_mapper()).transpose()?;
    // This setting belongs to our own pid namespace. A kernel may lack it.
    _ = std::fs::write("/proc/sys/kernel/ns_last_pid", LAST_PID);
    // Set in the first namespace, so that it caps the second and all that is made in it.
    for (resource, most) in
        [(Resource::Nproc, blueprint.bounds.pids), (Resource::Core, blueprint.relaxations.core_byte.into())]
    {
        let most = Some(most.min(rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let inner = libc::CLONE_NEWIPC | libc::CLONE_NEWUTS | libc::CLONE_NEWCGROUP;
    if blueprint.has_real_root() {
        process::unshare(inner)?;
    } else {
        enter_second_namespace(inner, blueprint.id, mapper)?;
    }
    process::set_dumpable(false)?;
    rustix::system::sethostname(b"arena")?;
    let listeners = services::listen(blueprint)?;
    let (terminal, objects) = as_owner(blueprint.of_calls(), || {
        let terminal = services::terminal(&blueprint.secrets.terminal).during("make a terminal")?;
        Ok((terminal, objects::Objects::plant(&blueprint.secrets)?))
    })?;
    guard::load().during("load the arena's filter")?;
    let spawner = Spawner::new(socket)?;
    let neighbour = services::neighbour(&blueprint.neighbour, blueprint.of_calls())?;
    if blueprint.has_real_root() {
        become_user(blueprint.id)?;
    }
    rustix::process::chdir(sandrill_payloads::decoys::WORKSPACE)?;
    let windows = [std::fs::File::open("/")?.into(), std::fs::File::open("/proc")?.into(), layers];
    let fds: Vec<OwnedFd> = windows.into_iter().chain(terminal).chain(listeners).collect();
    let names = blueprint.listeners.iter().map(|listener| listener.decoy.clone()).collect();
    wire::send(
        orders,
        &Answer::Ready { pid, neighbour, listeners: names },
        &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
    )?;
    drop(fds);
    serve(spawner, orders, (objects, neighbour), blueprint)
}

fn enter_second_namespace(others: i32, id: u32, mapper: Option<OwnedFd>) -> io::Result<()> {
    let namespaces = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWNET | others;
    process::unshare(namespaces).during("make a second user namespace")?;
    let Some(mapper) = mapper else { return process::map_ids("self", (id, 0), (id, 0)) };
    wire::send(mapper, &true, &[])?;
    let has_mapped = process::wait(0).is_some_and(|(_, status)| status.raw == 0);
    has_mapped.then_some(()).ok_or_else(|| io::Error::other("could not map the range of ids"))
}

/// Only a process that stays in the first namespace may map a range into the second. It does so on a message to the
/// socket that this returns, and then ends.
fn start_mapper() -> io::Result<OwnedFd> {
    let (ours, theirs) = wire::pair()?;
    let map = || i32::from(wire::receive::<bool>(&theirs).and_then(|_| Range(0).map("1")).is_err());
    // SAFETY: the arena's init has one thread.
    unsafe { process::fork(0, map) }.map(|_| ours)
}

fn hand_over(blueprint: &Blueprint, entries: &[Entry]) {
    blueprint.owners.iter().for_each(|owners| entries.iter().for_each(|entry| owners.hand_over(&entry.path)));
}

fn plant(blueprint: &Blueprint, entries: &[Entry]) -> io::Result<()> {
    let root = blueprint.has_real_root().then_some((0, 0));
    as_owner(root, || entries.iter().try_for_each(|entry| filesystem::plant(entry, &entry.path)))?;
    hand_over(blueprint, entries);
    Ok(())
}

fn renew(
    blueprint: &Blueprint,
    renewal: &Renewal,
    objects: &mut objects::Objects,
    neighbour: &mut i32,
) -> io::Result<()> {
    renewal.removed.iter().try_for_each(std::fs::remove_file)?;
    plant(blueprint, &renewal.planted)?;
    as_owner(blueprint.of_calls(), || objects.renew(&renewal.secrets))?;
    let old = Pid::from_raw(*neighbour).ok_or(io::ErrorKind::InvalidInput)?;
    rustix::process::kill_process(old, Signal::KILL)?;
    rustix::process::waitpid(Some(old), WaitOptions::empty())?;
    *neighbour = services::neighbour(&renewal.neighbour, blueprint.of_calls())?;
    Ok(())
}

fn serve(
    mut spawner: Spawner,
    orders: BorrowedFd,
    (mut objects, mut neighbour): (objects::Objects, i32),
    blueprint: &Blueprint,
) -> io::Result<()> {
    while spawner.serve_until(Some(orders))? {
        let Some((order, fds)) = wire::receive(orders)? else { break };
        let done = match order {
            Order::Plant(entries) => plant(blueprint, &entries).map(|()| Answer::Done),
            Order::Renew(renewal) => {
                renew(blueprint, &renewal, &mut objects, &mut neighbour).map(|()| Answer::Count(neighbour as u64))
            }
            Order::Furnish { entries, time } => {
                furnish::furnish(&entries, time).inspect(|()| hand_over(blueprint, &entries)).map(|()| Answer::Done)
            }
            Order::Remove(path) => std::fs::remove_file(path).map(|()| Answer::Done),
            Order::Listen(path) => {
                report(orders, services::pass_listener(orders, &path))?;
                continue;
            }
            Order::Inspect => Ok(Answer::State(objects.state())),
            Order::CountQueued => net::queued_packets().map(Answer::Count),
            Order::Quiesce => {
                spawner.report(process::end_namespace());
                Ok(Answer::Done)
            }
            Order::Socket { ipv6, stream } => {
                // Whoever asked may have given up.
                _ = fds.first().map(|reply| report(reply.as_fd(), services::pass_socket(reply, ipv6, stream)));
                continue;
            }
        };
        wire::send(orders, &done.unwrap_or_else(|error| Answer::Failed(error.to_string())), &[])?;
    }
    Ok(())
}
