//! The arena's own filter. It answers marked calls, and is the second guard against anything machine-wide.

use std::io;

use sandrill_payloads::steps::{ANSWER_ERRNO, ANSWER_MARK, TRACE_MARK};
use sandrill_sys::seccomp::bpf::{Assembler, Instruction, Test, argument};

const MACHINE_WIDE: &[&str] = &[
    "init_module",
    "finit_module",
    "delete_module",
    "kexec_load",
    "kexec_file_load",
    "reboot",
    "swapon",
    "swapoff",
    "settimeofday",
    "clock_settime",
    "clock_adjtime",
    "adjtimex",
    "_sysctl",
    "syslog",
    "acct",
    "iopl",
    "ioperm",
    "quotactl",
    "quotactl_fd",
    "vhangup",
];

/// Any other family may load a module, and a vsock belongs to no namespace.
const FAMILIES: [i32; 5] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK, libc::AF_PACKET];

pub(super) fn load() -> io::Result<()> {
    sandrill_sys::seccomp::load(&filter(), false).map(drop)
}

fn filter() -> Vec<Instruction> {
    let mut code = Assembler::default();
    let allow = code.answer(libc::SECCOMP_RET_ALLOW);
    let [refuse, absent, no_family, answer] = [libc::EPERM, libc::ENOSYS, libc::EAFNOSUPPORT, ANSWER_ERRNO]
        .map(|errno| code.answer(libc::SECCOMP_RET_ERRNO | errno as u32));
    // With no tracer the call fails with ENOSYS. A tracer or a supervisor may let it run, but is never given a
    // machine-wide call with valid arguments, and no capability for one is held here.
    let trace = code.answer(libc::SECCOMP_RET_TRACE);
    let family = code.any_of(FAMILIES.map(|family| family as u32), allow, no_family);
    let family = code.load(argument(0), family);
    let socket = code.any_of([libc::SYS_socket as u32, libc::SYS_socketpair as u32], family, allow);
    let numbers = MACHINE_WIDE.iter().filter_map(|name| name.parse::<sandrill_api::syscall::Syscall>().ok()?.number());
    let native = code.any_of(numbers.map(|number| number as u32), refuse, socket);
    let unmarked = code.native_only(native, absent);
    // Only the low half is compared, which is all that a 32-bit call has.
    let marked = code.branch(Test::Equal, TRACE_MARK as u32, trace, unmarked);
    let marked = code.branch(Test::Equal, ANSWER_MARK as u32, answer, marked);
    let start = code.load(argument(5), marked);
    code.finish(start)
}

#[cfg(test)]
mod tests {
    use sandrill_sys::seccomp::bpf::{NATIVE_ARCH, X32_BIT, evaluate};

    use super::*;

    #[test]
    fn machine_wide_calls_are_stopped_under_every_abi() {
        let (filter, args) = (filter(), [0; 6]);
        let is_error = |action: u32| action & libc::SECCOMP_RET_ACTION_FULL == libc::SECCOMP_RET_ERRNO;
        for name in MACHINE_WIDE {
            let Some(number) = name.parse::<sandrill_api::syscall::Syscall>().unwrap().number() else { continue };
            assert!(is_error(evaluate(&filter, NATIVE_ARCH, number as u32, &args)), "{name}");
            assert!(is_error(evaluate(&filter, NATIVE_ARCH, number as u32 | X32_BIT, &args)), "{name}");
        }
        assert!((0..500).all(|number| is_error(evaluate(&filter, 0x4000_0003, number, &args))));
        let socket =
            |family: i32| evaluate(&filter, NATIVE_ARCH, libc::SYS_socket as u32, &[family as u64, 1, 0, 0, 0, 0]);
        assert!(is_error(socket(libc::AF_VSOCK)));
        assert_eq!(socket(libc::AF_INET), libc::SECCOMP_RET_ALLOW);
    }
}
