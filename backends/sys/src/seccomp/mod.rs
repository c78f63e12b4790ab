//! Seccomp filters: assembling them, loading them, and answering for them.

pub mod bpf;
pub mod notify;

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use bpf::Instruction;

use crate::checked;

/// Needs `no_new_privs` or CAP_SYS_ADMIN. With `listen`, the result is the descriptor on which notifications arrive.
pub fn load(filter: &[Instruction], listen: bool) -> io::Result<Option<OwnedFd>> {
    let length = u16::try_from(filter.len()).map_err(|_| io::ErrorKind::InvalidInput)?;
    let program = libc::sock_fprog { len: length, filter: filter.as_ptr().cast_mut().cast() };
    let flags = if listen { libc::SECCOMP_FILTER_FLAG_NEW_LISTENER } else { 0 };
    // SAFETY: `Instruction` has the layout of `sock_filter`, and the kernel only reads it.
    let fd =
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })?;
    // SAFETY: with that flag, the result is a new descriptor.
    Ok(listen.then(|| unsafe { OwnedFd::from_raw_fd(fd as i32) }))
}

/// Lets a launcher's last calls through `filter`, if their sixth argument is `pass`.
pub fn with_pass(filter: &[Instruction], pass: u64, exec_too: bool) -> Vec<Instruction> {
    let mut code = bpf::Assembler::default();
    let (own, allow) = (code.program(filter), code.answer(libc::SECCOMP_RET_ALLOW));
    let has_pass = code.argument_is(5, pass, allow, own);
    let calls = [libc::SYS_sendmsg, libc::SYS_recvmsg, libc::SYS_close_range, libc::SYS_exit_group]
        .into_iter()
        .chain(exec_too.then_some(libc::SYS_execve));
    let native = code.any_of(calls.map(|call| call as u32), has_pass, own);
    let start = code.native_only(native, own);
    code.finish(start)
}
