//! The process that keeps a base. It stays in the first user namespace, and forks the init of one arena at a time.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use memmap2::{Advice, MmapMut};
use sandrill_backends::launcher::wire;
use sandrill_payloads::TOKEN_LENGTH;
use sandrill_sys::{During, process};

use super::filesystem::{self, BASE, Sources, below};
use super::{become_root, in_first_namespace, leave_roots_groups, live, map_root, report};
use crate::blueprint::{Answer, BasePlan, Loan};

/// A decoy file that holds its token. Writing through a mapping takes no system call, and leaves the file's stamp as it is.
struct Holder {
    content: MmapMut,
    stamp: usize,
    offsets: Vec<usize>,
}

pub(super) fn keep(plan: &BasePlan, socket: BorrowedFd) -> io::Result<()> {
    leave_roots_groups(plan.outside)?;
    in_first_namespace(0, |pid| map_root(pid, plan.outside), || report(socket, serve(plan, socket)))
}

fn serve(plan: &BasePlan, socket: BorrowedFd) -> io::Result<()> {
    process::die_with_parent()?;
    let sources = Sources::open(&plan.views, false)?;
    // This process keeps the caller's identity, which each arena needs to reach the host's folders.
    let build = || i32::from(become_root().and_then(|()| filesystem::build_base(plan, sources)).is_err());
    // SAFETY: this helper has one thread.
    unsafe { process::fork(0, build) }?;
    if process::wait(0).is_none_or(|(_, status)| status.raw != 0) {
        return Err(io::Error::other("could not prepare a base"));
    }
    let mut holders = holders(plan).during("map the decoys")?;
    wire::send(socket, &Answer::Done, &[File::open(BASE)?.as_fd()])?;
    while let Some(((blueprint, tokens), mut fds)) = wire::receive::<Loan>(socket)? {
        for Holder { content, stamp, offsets } in &mut holders {
            for at in offsets {
                let place = &mut content[*at..][..TOKEN_LENGTH];
                // A write to a page that is not mapped would change the file's time. A read maps it, and does not.
                std::hint::black_box([place[0], place[TOKEN_LENGTH - 1]]);
                place.copy_from_slice(token(&tokens, *stamp));
            }
        }
        let (own, orders) = (fds.remove(0), fds.remove(0));
        let init = || {
            // SAFETY: this fork ends in `_exit`, and never uses the keeper's socket.
            unsafe { rustix::io::close(std::os::fd::AsRawFd::as_raw_fd(&socket)) };
            let joined = sandrill_sys::cgroup::join(&fds).map(|()| drop(fds));
            i32::from(report(orders.as_fd(), joined.and_then(|()| live(&blueprint, own, orders.as_fd()))).is_err())
        };
        // SAFETY: this helper has one thread, and the flags name only namespaces.
        let forked = unsafe { process::fork(libc::CLONE_NEWNS | libc::CLONE_NEWPID, init) };
        report(orders.as_fd(), forked.map(drop).during("make the arena's namespaces"))?;
        process::wait(0);
        wire::send(socket, &Answer::Done, &[])?;
    }
    Ok(())
}

fn token(tokens: &str, stamp: usize) -> &[u8] {
    &tokens.as_bytes()[stamp * TOKEN_LENGTH..][..TOKEN_LENGTH]
}

fn holders(plan: &BasePlan) -> io::Result<Vec<Holder>> {
    let mut holders = Vec::new();
    for entry in &plan.entries {
        let Some((stamp, text)) = entry.stamp.zip(entry.content.as_ref()) else { continue };
        let own = token(&plan.tokens, stamp);
        if memchr::memmem::find(text, own).is_none() {
            continue;
        }
        let file = File::options().read(true).write(true).open(below(Path::new(BASE), &entry.path))?;
        // SAFETY: nothing else can write to a base.
        let content = unsafe { MmapMut::map_mut(&file) }?;
        // An arena's init must not inherit a way to write below its layer.
        content.advise(Advice::DontFork)?;
        let offsets = memchr::memmem::find_iter(&content, own).collect();
        holders.push(Holder { content, stamp, offsets });
    }
    Ok(holders)
}
