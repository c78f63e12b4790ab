//! The jail's own process. It has one thread, builds the sandbox, and starts and ends each call in it.

mod confine;
mod network;
mod parked;
mod root;
mod shallow_root;
mod workspace;

use std::ffi::OsString;
use std::io;
use std::mem::take;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::Instant;

pub use confine::landlock_abi;
#[cfg(feature = "microvm")]
pub(crate) use confine::restrict_to;
use parked::Parked;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};
use sandrill_api::Status;
use sandrill_sys::process::{Children, Hold};
use sandrill_sys::{During, net, process};
pub use workspace::Protected;

use super::plan::{Mount, MountKind, Notice, Plan, Request};
use crate::launcher::wire;

const NO_NAMESPACES: &str = "make namespaces (`sandrill doctor` says why)";

struct Helper<'a> {
    plan: Plan,
    socket: BorrowedFd<'a>,

    /// Our user and group, as they are outside the sandbox.
    outside: (u32, u32),
}

/// What is known of a jail before its helper is forked.
pub(crate) struct Entry {
    plan: Plan,
    outside: (u32, u32),
}

impl Entry {
    pub fn read(spec: &[u8]) -> Option<Self> {
        let outside = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        Some(Self { plan: postcard::from_bytes(spec).ok()?, outside })
    }

    /// Those to fork the helper into. A jail's init is the helper itself, which saves a process.
    pub fn namespaces(&self) -> i32 {
        if self.plan.init { first_namespaces(&self.plan) } else { 0 }
    }

    pub fn main(self, socket: BorrowedFd) -> i32 {
        report(socket, Helper { plan: self.plan, socket, outside: self.outside }.run())
    }

    /// The helper could not be forked.
    pub fn fail(socket: BorrowedFd, error: io::Error) {
        report(socket, Err(error).during(NO_NAMESPACES));
    }
}

/// Whether the network namespace is made beside the mounts. Some file systems show that of whoever mounts them.
fn has_late_network(plan: &Plan) -> bool {
    let shows_it = |mount: &Mount| matches!(&mount.what, MountKind::Filesystem { kind, .. } if kind == "sysfs");
    plan.namespaces & libc::CLONE_NEWNET != 0 && !plan.mounts.iter().any(shows_it)
}

/// The cgroup namespace is made later, once the call has joined its cgroup.
fn first_namespaces(plan: &Plan) -> i32 {
    plan.namespaces & !libc::CLONE_NEWCGROUP & !if has_late_network(plan) { libc::CLONE_NEWNET } else { 0 }
}

fn report(socket: BorrowedFd, result: io::Result<()>) -> i32 {
    result
        .map_or_else(|error| wire::send(socket, &Notice::Failed(error.to_string()), &[]).map_or(126, |()| 125), |()| 0)
}

impl Helper<'_> {
    fn run(&self) -> io::Result<()> {
        let mut services = Vec::new();
        if self.plan.init {
            services = self.enter()?;
            // Out of the launcher's session, so that its terminal and process group are out of reach.
            if !self.plan.disabled.session {
                rustix::process::setsid()?;
            }
        }
        process::set_dumpable(false)?;
        self.serve(&services)
    }

    /// Sets up the namespaces into which this process was forked. The result has the listeners of its services.
    fn enter(&self) -> io::Result<Vec<UnixListener>> {
        let has = |flag: i32| self.plan.namespaces & flag != 0;
        if has(libc::CLONE_NEWUSER) {
            process::set_dumpable(true)?;
            process::map_ids("self", (self.plan.uid, self.outside.0), (self.plan.gid, self.outside.1))?;
        }
        process::die_with_parent()?;
        if has(libc::CLONE_NEWUTS) {
            rustix::system::sethostname(self.plan.hostname.as_bytes()).during("set the host name")?;
        }
        let mut services = Vec::new();
        let mut mount = || match (has(libc::CLONE_NEWNS), self.plan.quirks.shallow_mounts) {
            (false, _) => Ok(()),
            (true, true) => shallow_root::build(&self.plan),
            (true, false) => root::build(&self.plan).map(|listeners| services = listeners),
        };
        if has_late_network(&self.plan) {
            network::enter_after(self.plan.loopback, mount).during(NO_NAMESPACES)??;
        } else {
            (has(libc::CLONE_NEWNET) && self.plan.loopback)
                .then(net::loopback_up)
                .transpose()
                .during("bring up loopback")?;
            mount()?;
        }
        rustix::process::chdir(&self.plan.cwd).during(format_args!("enter {}", self.plan.cwd.display()))?;
        Ok(services)
    }

    fn serve(&self, services: &[UnixListener]) -> io::Result<()> {
        let children = Children::watch()?;
        let mut protected = Protected::new(&self.plan.protect);
        let proxy = self.plan.proxy.then(crate::proxy::listen).transpose().during("listen for the proxy")?;
        if self.plan.shows_cwd {
            wire::send(self.socket, &Notice::Folder, &[std::fs::File::open(".")?.as_fd()])?;
        }
        let (mut parked, mut cgroup) = (None, Vec::new());
        while let Some((request, mut streams)) = wire::receive(self.socket)? {
            let argv = match request {
                Request::Call(argv) => argv,
                Request::Join => {
                    cgroup = streams;
                    continue;
                }
                Request::Park => {
                    protected.guard()?;
                    parked = Some(Parked::new(&self.plan, self.socket, || sandrill_sys::cgroup::join(&cgroup))?);
                    continue;
                }
                // It can cross with the end of the call that it was meant for.
                Request::Kill => continue,
            };
            // The call's process confines itself on another processor meanwhile. If we fail, it ends with us.
            let can_overlap = parked.is_none() && self.plan.init && self.plan.namespaces & libc::CLONE_NEWPID != 0;
            let held =
                can_overlap.then(|| self.start(&argv, take(&mut streams), &cgroup, Some(Hold::new()))).transpose()?;
            // Again for a parked process, since the workspace may have changed while it waited.
            protected.guard()?;
            if let Some(listener) = &proxy {
                // What an earlier call left in the queue must not be served on this one's account.
                while listener.accept().is_ok() {}
                wire::send(self.socket, &Notice::Proxy, &[listener.as_fd()])?;
            }
            for (socket, listener) in self.plan.sockets.iter().zip(services) {
                while listener.accept().is_ok() {}
                wire::send(self.socket, &Notice::Service(socket.clone()), &[listener.as_fd()])?;
            }
            held.map(Hold::release).transpose()?;
            let pid = match held.or_else(|| parked.take()?.release(&self.plan, &argv, &streams)) {
                Some(pid) => {
                    drop(streams);
                    pid
                }
                None => self.start(&argv, streams, &cgroup, None)?,
            };
            let (status, timed_out) = self.watch(pid, &children)?;
            // Whether or not the harness is still there to be told.
            let set_aside = protected.set_aside()?;
            set_aside.into_iter().try_for_each(|path| wire::send(self.socket, &Notice::SetAside(path), &[]))?;
            wire::send(self.socket, &Notice::Ended { status, timed_out }, &[])?;
        }
        Ok(())
    }

    fn start(
        &self,
        argv: &[OsString],
        mut streams: Vec<OwnedFd>,
        cgroup: &[OwnedFd],
        hold: Option<Hold>,
    ) -> io::Result<Pid> {
        if let Some(stderr) = streams.get_mut(2).filter(|_| self.plan.quirks.discards_stderr) {
            *stderr = std::fs::File::options().write(true).open("/dev/null")?.into();
        }
        let prepare = || {
            if !self.plan.init {
                self.enter()?;
            }
            sandrill_sys::cgroup::join(cgroup)?;
            // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
            unsafe { process::arrange(&streams, self.socket) }
        };
        let child = || match prepare() {
            Ok(socket) => report(socket.as_fd(), confine::exec(&self.plan, argv, socket.as_fd(), hold)),
            Err(error) => report(self.socket, Err(error)),
        };
        let namespaces = if self.plan.init { 0 } else { first_namespaces(&self.plan) };
        // SAFETY: the jail's helper has one thread, and the flags name only namespaces.
        unsafe { process::fork(namespaces, child) }.during(NO_NAMESPACES)
    }

    /// Waits for the call, and ends it when its time is up or the harness asks. Nothing of it is left afterwards.
    fn watch(&self, pid: Pid, children: &Children) -> io::Result<(Status, bool)> {
        let deadline = self.plan.wall_time.map(|time| Instant::now() + time);
        let own =
            |ended: Vec<(Pid, Status)>| ended.into_iter().find(|(other, _)| *other == pid).map(|(_, status)| status);
        let (status, timed_out) = loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let timeout = left.and_then(|left| Timespec::try_from(left).ok());
            let mut polled = [PollFd::new(children, PollFlags::IN), PollFd::new(&self.socket, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, timeout.as_ref()))?;
            let status = own(children.reap());
            let timed_out = status.is_none() && left.is_some_and(|left| left.is_zero());
            if status.is_some() || timed_out || !polled[1].revents().is_empty() {
                break (status, timed_out);
            }
        };
        let last = if self.plan.init && self.plan.namespaces & libc::CLONE_NEWPID != 0 {
            own(process::end_namespace())
        } else {
            if self.plan.new_session && !self.plan.quirks.spares_group {
                _ = rustix::process::kill_process_group(pid, Signal::KILL);
            }
            status.or_else(|| {
                _ = rustix::process::kill_process(pid, Signal::KILL);
                own(process::wait(0).into_iter().collect())
            })
        };
        Ok((status.or(last).ok_or_else(|| io::Error::other("the call's status was lost"))?, timed_out))
    }
}
