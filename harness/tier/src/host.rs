//! What this machine is, and what it has.

use std::fs;
use std::os::unix::fs::MetadataExt;

use sandrill_api::CgroupHome;
use sandrill_sys::ids::Range;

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
        root: rustix::process::geteuid().is_root() && !Range::available().is_some_and(Range::is_subordinate),
        cgroup: cgroups.map(|home| sandrill_sys::cgroup::version(home).into()),
    }
}

pub fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// True if our pids are the ones that a monitor in the kernel reports.
pub fn is_in_first_pid_namespace() -> bool {
    /// The kernel gives its first pid namespace this fixed inode.
    const FIRST: u64 = 0xEFFF_FFFC;
    fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == FIRST)
}

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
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

/// The bytes of memory that new programs could have without swapping.
pub fn free_memory() -> Option<u64> {
    let facts = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = facts.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.trim().trim_end_matches(" kB").parse().ok().map(|kibibytes: u64| kibibytes << 10)
}
