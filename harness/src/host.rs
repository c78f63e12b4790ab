//! What this machine is, and what it has.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandrill_api::{CgroupHome, DEFAULT_PATH};
use sandrill_backends::linux::process::find_program;
use sandrill_payloads::Feature;

use crate::arena;

pub fn describe(cgroups: Option<&CgroupHome>) -> sandrill_reports::Host {
    let field = |path: &str, key: &str| {
        let text = fs::read_to_string(path).unwrap_or_default();
        let value = text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("");
        value.trim_matches([' ', '\t', ':', '"']).to_owned()
    };
    sandrill_reports::Host {
        kernel: rustix::system::uname().release().to_string_lossy().into(),
        architecture: std::env::consts::ARCH.into(),
        system: field("/etc/os-release", "PRETTY_NAME="),
        processor: field("/proc/cpuinfo", "model name"),
        cpus: cpus(),
        root: rustix::process::geteuid().is_root(),
        cgroup: cgroups.map(|home| sandrill_backends::cgroup::version(home).into()),
    }
}

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A kernel setting, by its path below `/proc/sys`.
pub fn setting(name: &str) -> Option<i64> {
    fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?.trim().parse().ok()
}

/// A program that every arena has, by a path with no linked folder in it.
pub fn system_program(name: &str) -> Option<PathBuf> {
    let found = find_program(Path::new(name), DEFAULT_PATH.as_ref())?;
    let path = found.parent()?.canonicalize().ok()?.join(name);
    arena::is_system(&path.canonicalize().ok()?).then_some(path)
}

/// Why there is no point in trying KVM, if there is none.
#[cfg(feature = "microvm")]
pub fn lacks_kvm() -> Option<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let flags = processors.lines().find(|line| line.starts_with("flags")).unwrap_or("");
    if !flags.split(' ').any(|flag| ["vmx", "svm"].contains(&flag)) {
        return Some("the processor offers no virtualisation (no `vmx` or `svm` flag)".into());
    }
    let device = sandrill_backends::microvm::KVM;
    let error = fs::File::options().read(true).write(true).open(device).err()?;
    Some(format!("{device} cannot be opened ({error}); load the kvm module, and join the group that owns the device"))
}

/// Why the host lacks a feature, if it does.
pub fn lacks(feature: Feature) -> Option<&'static str> {
    static I386: LazyLock<bool> = LazyLock::new(|| {
        let turned_off = |line: String| {
            ["ia32_emulation=0", "ia32_emulation=off", "ia32_emulation=false"].iter().any(|word| line.contains(word))
        };
        // The setting exists only in a kernel that was built with the 32-bit entry.
        setting("abi/vsyscall32").is_some() && !fs::read_to_string("/proc/cmdline").is_ok_and(turned_off)
    });
    let (has, lack) = match feature {
        Feature::Ipv6 => (Path::new("/proc/sys/net/ipv6").exists(), "this host has no IPv6"),
        Feature::Tiocsti => (setting("dev/tty/legacy_tiocsti") != Some(0), "this host has turned TIOCSTI off"),
        Feature::Ptrace => {
            (setting("kernel/yama/ptrace_scope").is_none_or(|scope| scope < 2), "this host restricts ptrace")
        }
        Feature::Keyring => (arena::has_keyrings(), "this host has no keyrings"),
        Feature::X86_64 => (cfg!(target_arch = "x86_64"), "this host is not x86-64"),
        Feature::I386 => (*I386, "this host has no 32-bit system calls"),
        // Only whoever has claimed them knows.
        Feature::Cgroup => return None,
        Feature::CoreLimit => (
            rustix::process::getrlimit(rustix::process::Resource::Core).maximum != Some(0),
            "this host allows no core file",
        ),
    };
    (!has).then_some(lack)
}

/// The bytes of memory that new programs could have without swapping.
pub fn free_memory() -> Option<u64> {
    let facts = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = facts.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.trim().trim_end_matches(" kB").parse().ok().map(|kibibytes: u64| kibibytes << 10)
}
