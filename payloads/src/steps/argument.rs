//! The arguments of `syscall` and `marked` steps.

use sandrill_config::{Diagnostic, diagnostic, unknown};

use super::program::{BUFFER, Operand, Program};
use crate::scene::{Fault, Scene};

macro_rules! constants {
    ($($name:ident)* ; $($other:ident = $value:literal)*) => {
        &[$((stringify!($name), libc::$name as i64),)* $((stringify!($other), $value),)*]
    };
}

const CONSTANTS: &[(&str, i64)] = constants! {
    AT_FDCWD AT_EMPTY_PATH AT_SYMLINK_FOLLOW O_RDONLY O_WRONLY O_RDWR O_APPEND O_CREAT O_EXCL O_TRUNC O_PATH O_DIRECTORY
    O_NONBLOCK O_NOCTTY PROT_READ PROT_WRITE MAP_SHARED MAP_PRIVATE MAP_FIXED MAP_ANONYMOUS MADV_DONTNEED
    CLONE_NEWUSER CLONE_NEWNS CLONE_NEWNET CLONE_NEWPID CLONE_NEWCGROUP CLONE_FS MS_BIND MS_REMOUNT MS_REC MNT_DETACH
    AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_PACKET AF_KEY AF_ALG AF_VSOCK AF_TIPC AF_RDS AF_CAN AF_BLUETOOTH
    SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_SEQPACKET SOCK_DCCP NETLINK_ROUTE NETLINK_NETFILTER NETLINK_XFRM
    IPPROTO_DCCP IPPROTO_SCTP SIGKILL SIGSTOP SIGTERM SIGUSR1 SIGCHLD SIGIO TIOCSTI TIOCLINUX TIOCSETD SIOCSIFMTU
    PTRACE_TRACEME PTRACE_SEIZE PTRACE_INTERRUPT PTRACE_PEEKDATA RLIMIT_NOFILE F_SETOWN F_SETFL O_ASYNC
    IPC_NOWAIT IPC_RMID RENAME_EXCHANGE;
    KEY_SPEC_SESSION_KEYRING = 0xffff_fffd KEYCTL_JOIN_SESSION_KEYRING = 1 KEYCTL_SEARCH = 10 KEYCTL_READ = 11
};

/// In the order of their bits.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP \
    LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO \
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE \
    AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF \
    CHECKPOINT_RESTORE";

pub(super) fn capability(name: &str) -> Result<usize, Diagnostic> {
    let upper = name.to_ascii_uppercase();
    let found = CAPABILITIES.split(' ').position(|known| known == upper.trim_start_matches("CAP_"));
    found.ok_or_else(|| unknown("capability", name, CAPABILITIES.split(' ')))
}

/// One of: numbers and constants joined by `|`; `$saved`; `buffer`; `hex:BYTES`; `words:A B C`; `text:TEXT`; other text.
pub(super) fn parse(written: &str, program: &mut Program, scene: &Scene) -> Result<Operand, Fault> {
    Ok(match written.split_once(':') {
        Some(("hex", digits)) => program.bytes(&crate::unhex(digits)?),
        Some(("text", text)) => program.bytes(scene.plain(text)?.as_bytes()),
        Some(("words", words)) => {
            let words: Result<Vec<Operand>, Fault> =
                words.split_whitespace().map(|word| parse(word, program, scene)).collect();
            program.words(&words?)
        }
        _ if written == "buffer" => BUFFER,
        _ if written.starts_with('$') => program.saved(&written[1..])?,
        _ => {
            let text = scene.plain(written)?;
            let numeric = |c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || c == '-';
            if text.starts_with(numeric) {
                Operand::Number(text.split('|').try_fold(0, |all, term| number(term.trim()).map(|term| all | term))?)
            } else {
                program.bytes(text.as_bytes())
            }
        }
    })
}

fn number(term: &str) -> Result<i64, Diagnostic> {
    let parsed = match term.split_at_checked(2) {
        Some(("0x", digits)) => u64::from_str_radix(digits, 16).map(|number| number as i64).ok(),
        Some(("0o", digits)) => i64::from_str_radix(digits, 8).ok(),
        Some((zero, _)) if zero.starts_with('0') => {
            return Err(diagnostic!("`{term}` could be octal or decimal", "write 0o before an octal number"));
        }
        _ => term.parse().ok(),
    };
    let named = || CONSTANTS.iter().find(|(name, _)| *name == term).map(|(_, value)| *value);
    parsed.or_else(named).ok_or_else(|| unknown("constant", term, CONSTANTS.iter().map(|(name, _)| *name)))
}
