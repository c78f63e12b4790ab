//! The process round the jailer. It has one thread, and answers the harness as a jail's helper does.
//!
//! The jailer cleans up nothing. Its chroot is on a tmpfs that only these namespaces have, and they end with the harness.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags};
use sandrill_sys::mounts::{NO_SUID, Tree};
use sandrill_sys::process::{Children, Exec};
use sandrill_sys::{During, mounts, process};

use crate::jail::confined::{Notice, Request};
use crate::launcher::wire;
use crate::microvm::media::copy_sparse;

const NAMESPACES: i32 =
    libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWNET | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
/// Every host has it, and the jailer needs nothing that is in it.
const BASE: &str = "/dev";
const ID: &str = "sandrill";
/// The room that a monitor has for files of its own.
const SPARE: u64 = 16 << 20;
/// Above the ids that are handed to containers, and below those that systemd keeps.
const FIRST_USER: u32 = 0x7000_0000;

/// The jailer closes every descriptor but the standard ones, so the monitor finds a copy of each under this name.
pub(in crate::microvm) fn name_in_chroot(fd: usize) -> String {
    format!("medium-{fd}")
}

/// `spec` is the jailer's path, and `fds` hold the socket to the harness.
pub(crate) fn main(spec: &[u8], fds: &[OwnedFd]) -> i32 {
    let Some(socket) = fds.first().map(AsFd::as_fd) else { return 70 };
    let init = || report(socket, serve(OsStr::from_bytes(spec), socket));
    // SAFETY: this helper has one thread, and the flags name only namespaces.
    let forked = unsafe { process::fork(NAMESPACES, init) };
    report(socket, forked.during("make namespaces for the jailer").map(|_| _ = process::wait(0)))
}

fn report(socket: BorrowedFd, result: io::Result<()>) -> i32 {
    let Err(error) = result else { return 0 };
    _ = wire::send(socket, &Notice::Failed(error.to_string()), &[]);
    125
}

/// As the init of the namespaces. It stays root, since a change of user would cancel its death with its parent.
fn serve(jailer: &OsStr, socket: BorrowedFd) -> io::Result<()> {
    process::die_with_parent()?;
    rustix::process::setsid()?;
    let Some((Request::Call(argv), mut streams)) = wire::receive(socket)? else { return Ok(()) };
    let ((firecracker, arguments), media) =
        argv.split_first().zip(streams.get(3..)).ok_or(io::ErrorKind::InvalidInput)?;
    let chroot = furnish(Path::new(firecracker), media).during("fill the jailer's chroot")?;
    streams.truncate(3);
    wire::send(socket, &Notice::Folder, &[File::open(chroot)?.as_fd()])?;

    // One that nothing else on the host has, so that no other user can signal or trace the monitor.
    let user = (FIRST_USER + (u32::from_ne_bytes(sandrill_sys::random()) >> 5)).to_string();
    let options = ["--id", ID, "--uid", &user, "--gid", &user, "--chroot-base-dir", BASE, "--exec-file"];
    let words = [jailer].into_iter().chain(options.map(OsStr::new)).chain([firecracker, OsStr::new("--")]);
    let exec = Exec::new(&words.map(OsString::from).chain(arguments.iter().cloned()).collect::<Vec<_>>(), &[])?;
    let children = Children::watch()?;
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
    let child = || match unsafe { process::arrange(&streams, socket) } {
        Ok(socket) => {
            process::reset_signals(0);
            report(socket.as_fd(), Err(io::Error::from_raw_os_error(exec.run(0))).during("start the jailer"))
        }
        Err(error) => report(socket, Err(error)),
    };
    // SAFETY: this init has one thread.
    let pid = unsafe { process::fork(0, child) }?;
    drop(streams);

    loop {
        let mut polled = [PollFd::new(&children, PollFlags::IN), PollFd::new(&socket, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, None))?;
        if let Some((_, status)) = children.reap().into_iter().find(|(ended, _)| *ended == pid) {
            return wire::send(socket, &Notice::Ended { status, timed_out: false }, &[]);
        }
        if !polled[1].revents().is_empty() {
            return Ok(());
        }
    }
}

/// Makes the folder that the jailer will take for the root. The copies in it stay root's, and cannot be written to.
fn furnish(firecracker: &Path, media: &[OwnedFd]) -> io::Result<PathBuf> {
    let media: Vec<File> = media.iter().map(|fd| fd.try_clone().map(File::from)).collect::<io::Result<_>>()?;
    let held: u64 = media.iter().map(|file| Ok(file.metadata()?.blocks() * 512)).sum::<io::Result<_>>()?;
    let size = (held + fs::metadata(firecracker)?.len() + SPARE).to_string();
    mounts::make_private()?;
    Tree::new("tmpfs", &[("mode", "700"), ("size", &size), ("nr_inodes", "256")], NO_SUID)?.attach(Path::new(BASE))?;
    let chroot = Path::new(BASE).join(firecracker.file_name().unwrap_or_default()).join(ID).join("root");
    fs::create_dir_all(&chroot)?;
    for (index, medium) in media.iter().enumerate() {
        let mut copy = File::create(chroot.join(name_in_chroot(3 + index)))?;
        copy_sparse(medium, &mut copy)?;
        copy.set_permissions(fs::Permissions::from_mode(0o444))?;
    }
    Ok(chroot)
}
