//! The ways into a kernel, and how a call's name becomes a number in each.

use std::str::FromStr;

use sandrill_sys::seccomp::bpf::X32_BIT;

use super::Oci;

/// These take structures that x32 lays out differently, and so have numbers of their own there, from 512 up.
const X32_OWN: &str = "rt_sigaction rt_sigreturn ioctl readv writev recvfrom sendmsg recvmsg execve ptrace \
    rt_sigpending rt_sigtimedwait rt_sigqueueinfo sigaltstack timer_create mq_notify kexec_load waitid set_robust_list \
    get_robust_list vmsplice move_pages preadv pwritev rt_tgsigqueueinfo recvmmsg sendmmsg process_vm_readv \
    process_vm_writev setsockopt getsockopt io_setup io_submit execveat preadv2 pwritev2";
const X32_LACKS: &str = "uselib _sysctl create_module get_kernel_syms query_module nfsservctl set_thread_area \
    get_thread_area epoll_ctl_old epoll_wait_old vserver";

/// Calls of 32-bit x86 that stand for others: the first argument of the first name in each list, and the list.
const MULTIPLEXED: [(&str, u32, &str); 4] = [
    (
        "socketcall",
        1,
        "socket bind connect listen accept getsockname getpeername socketpair send recv sendto recvfrom shutdown \
         setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg",
    ),
    ("ipc", 1, "semop semget semctl semtimedop"),
    ("ipc", 11, "msgsnd msgrcv msgget msgctl"),
    ("ipc", 21, "shmat shmdt shmget shmctl"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Abi {
    X86_64,
    X86,
    X32,
    Aarch64,
}

/// One way to make a call.
pub(super) struct Route {
    pub number: u32,
    /// The first argument that picks the call, if the number stands for several.
    pub selector: Option<u32>,
}

fn position(list: &str, name: &str) -> Option<u32> {
    list.split_whitespace().position(|word| word == name).map(|index| index as u32)
}

impl Abi {
    pub const NATIVE: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };
    pub const ALL: [Self; 4] = [Self::X86_64, Self::X86, Self::X32, Self::Aarch64];

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "SCMP_ARCH_X86_64",
            Self::X86 => "SCMP_ARCH_X86",
            Self::X32 => "SCMP_ARCH_X32",
            Self::Aarch64 => "SCMP_ARCH_AARCH64",
        }
    }

    /// As `includes` and `excludes` spell it.
    pub fn go_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::X86 => "x86",
            Self::X32 => "x32",
            Self::Aarch64 => "arm64",
        }
    }

    /// What the kernel tells a filter.
    pub fn audit(self) -> u32 {
        match self {
            Self::X86_64 | Self::X32 => 0xc000_003e,
            Self::X86 => 0x4000_0003,
            Self::Aarch64 => 0xc000_00b7,
        }
    }

    /// Whether all 64 bits of an argument are compared.
    pub fn is_wide(self) -> bool {
        matches!(self, Self::X86_64 | Self::Aarch64)
    }

    /// Itself, listed or not, and then the others of the profile that its kernel has.
    pub fn family(self, profile: &Oci) -> Vec<Self> {
        let others = [Self::X86, Self::X32].into_iter().filter(|_| self == Self::X86_64);
        let is_listed = |abi: &Self| profile.architectures.iter().any(|name| name == abi.name());
        [self].into_iter().chain(others.filter(is_listed)).collect()
    }

    fn number(self, name: &str) -> Option<u32> {
        let number = match self {
            Self::X86_64 => syscalls::x86_64::Sysno::from_str(name).ok()?.id(),
            Self::X86 => syscalls::x86::Sysno::from_str(name).ok()?.id(),
            Self::X32 if position(X32_LACKS, name).is_some() => return None,
            Self::X32 => {
                let own = position(X32_OWN, name).map(|index| 512 + index);
                return own.or_else(|| Self::X86_64.number(name)).map(|number| number | X32_BIT);
            }
            // The table spells this one in its own way.
            Self::Aarch64 if name == "newfstatat" => syscalls::aarch64::Sysno::from_str("fstatat").ok()?.id(),
            Self::Aarch64 => syscalls::aarch64::Sysno::from_str(name).ok()?.id(),
        };
        Some(number as u32)
    }

    pub fn routes(self, name: &str) -> Vec<Route> {
        let shared = MULTIPLEXED.iter().filter(|_| self == Self::X86).find_map(|(carrier, first, list)| {
            Some(Route { selector: Some(first + position(list, name)?), number: self.number(carrier)? })
        });
        self.number(name).map(|number| Route { number, selector: None }).into_iter().chain(shared).collect()
    }
}
