//! The helper's side of a launcher: forks a process for each request, and reports its end.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};
use sandrill_api::{Program, Status};
use sandrill_sys::process;
use sandrill_sys::process::{Children, Exec};

use super::wire::{self, Reply};
use crate::jail::Entry;

struct Child {
    pid: Pid,
    /// Its owner hears of its end here, and hangs up to have it killed.
    reply: OwnedFd,
    killed: bool,
}

pub struct Spawner {
    socket: OwnedFd,
    ended: Children,
    children: Vec<Child>,
    pub(super) tells_pids: bool,
}

impl Spawner {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        Ok(Self { socket, ended: Children::watch()?, children: Vec::new(), tells_pids: false })
    }

    /// Serves requests until `other` is readable. The result is `false` once the harness has gone.
    pub fn serve_until(&mut self, other: Option<BorrowedFd>) -> io::Result<bool> {
        loop {
            let own = [self.socket.as_fd(), self.ended.as_fd()].into_iter().chain(other);
            let replies = self.children.iter().filter(|child| !child.killed).map(|child| child.reply.as_fd());
            let mut polled: Vec<PollFd> =
                own.chain(replies).map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, None))?;
            let ready: Vec<bool> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
            let hung_up = &ready[2 + usize::from(other.is_some())..];
            for (child, _) in
                self.children.iter_mut().filter(|child| !child.killed).zip(hung_up).filter(|(_, hung_up)| **hung_up)
            {
                child.killed = true;
                _ = rustix::process::kill_process(child.pid, Signal::KILL);
            }
            if ready[1] {
                self.report(self.ended.reap());
            }
            if ready[0] {
                let Some((program, fds)) = wire::receive(&self.socket)? else { return Ok(false) };
                self.spawn(&program, fds);
            } else if other.is_some() && ready[2] {
                return Ok(true);
            }
        }
    }

    /// Tells the owners of these processes that they have ended.
    pub fn report(&mut self, ended: Vec<(Pid, Status)>) {
        for (pid, status) in ended {
            if let Some(index) = self.children.iter().position(|child| child.pid == pid) {
                _ = wire::send(self.children.swap_remove(index).reply, &Reply::Ended(status), &[]);
            }
        }
    }

    fn spawn(&mut self, program: &Program, mut fds: Vec<OwnedFd>) {
        let reply = fds.remove(0);
        let fail = |reply: BorrowedFd, error: io::Error| {
            _ = wire::send(reply, &Reply::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)), &[]);
            127
        };
        let jail = match program {
            Program::Helper { name, spec } if name == crate::jail::HELPER && !fds.is_empty() => Entry::read(spec),
            _ => None,
        };
        let namespaces = jail.as_ref().map_or(0, Entry::namespaces);
        let child = || match program {
            _ if let Some(jail) = jail => match become_helper(&fds, namespaces) {
                Ok(()) => jail.main(fds[0].as_fd()),
                Err(error) => fail(reply.as_fd(), error),
            },
            // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
            Program::Exec { argv, env } => match unsafe { process::arrange(&fds, reply.as_fd()) } {
                Ok(reply) => {
                    process::reset_signals(0);
                    let error = Exec::new(argv, env)
                        .map_or_else(|error| error, |exec| io::Error::from_raw_os_error(exec.run(0)));
                    fail(reply.as_fd(), error)
                }
                Err(error) => fail(reply.as_fd(), error),
            },
            Program::Helper { name, spec } => {
                let main = match name.as_str() {
                    crate::container::HELPER => crate::container::helper_main,
                    crate::engine::HELPER => crate::engine::helper_main,
                    #[cfg(feature = "microvm")]
                    crate::microvm::copier::HELPER => crate::microvm::copier::main,
                    #[cfg(feature = "microvm")]
                    crate::microvm::jailer::HELPER => crate::microvm::jailer::main,
                    #[cfg(feature = "wasm")]
                    crate::wasm::HELPER => crate::wasm::helper_main,
                    _ => return fail(reply.as_fd(), io::Error::from_raw_os_error(libc::ENOENT)),
                };
                match become_helper(&fds, 0) {
                    Ok(()) => main(spec, &fds),
                    Err(error) => fail(reply.as_fd(), error),
                }
            }
        };
        // SAFETY: a spawner runs only in a helper, which has one thread, and the flags name only namespaces.
        let forked = unsafe { process::fork(namespaces, child) };
        match forked {
            Ok(pid) => {
                if self.tells_pids {
                    _ = wire::send(&reply, &Reply::Forked(pid.as_raw_pid() as u32), &[]);
                }
                self.children.push(Child { pid, reply, killed: false })
            }
            Err(error) if namespaces != 0 => {
                Entry::fail(fds[0].as_fd(), error);
                _ = wire::send(reply, &Reply::NotStarted(libc::EPERM), &[]);
            }
            Err(error) => _ = fail(reply.as_fd(), error),
        }
    }
}

/// Leaves a fork with what an exec would have left it. In a new user namespace it has no capability outside that.
fn become_helper(fds: &[OwnedFd], namespaces: i32) -> io::Result<()> {
    if namespaces & libc::CLONE_NEWUSER == 0 && !rustix::process::geteuid().is_root() {
        let none = rustix::thread::CapabilitySet::empty();
        rustix::thread::set_capabilities(
            None,
            rustix::thread::CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
    }
    process::set_dumpable(true)?;
    process::die_with_parent()?;
    let keep: Vec<_> = fds.iter().map(AsFd::as_fd).collect();
    // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
    unsafe { process::close_others(3, &keep) }
}
