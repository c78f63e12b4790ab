//! nsjail's fields, under its names and with its defaults. An `Option` marks one whose mere presence matters.

use super::field::{self, choice, message};
use super::parse::{Node, Syntax};
use super::{Fault, Origin, TrafficRule, UserNet};

pub(super) const PROC: &str = "/proc";

choice! {
    Mode { Listen = "LISTEN", #[default] Once = "ONCE", Rerun = "RERUN", Execve = "EXECVE" }
}

choice! {
    LogLevel { Debug = "DEBUG", #[default] Info = "INFO", Warning = "WARNING", Error = "ERROR", Fatal = "FATAL" }
}

choice! {
    /// Where a resource limit comes from. The number beside it counts only with `Value`.
    RLimit { #[default] Value = "VALUE", Soft = "SOFT", Hard = "HARD", Inf = "INF" }
}

choice! {
    /// Whether nsjail mounts with `mount` or with `fsopen` and its kin.
    MountApi { #[default] Old = "OLD", New = "NEW", Auto = "AUTO" }
}

message! {
    /// A range of user or group ids. Each id is a name, a number, or empty for the caller's own.
    IdMap {
        inside_id: String,
        outside_id: String,
        /// nsjail takes 0 for 1.
        count: u32 = 1u32,
        use_newidmap: bool,
    }
}

message! {
    /// A mount, a symbolic link, or a file with given content.
    Mount requires dst {
        src: String,
        prefix_src_env: String,
        src_content: Vec<u8>,
        dst: String,
        prefix_dst_env: String,
        fstype: String,
        options: String,
        is_bind: bool,
        rw: bool,
        is_dir: Option<bool>,
        mandatory: bool = true,
        is_symlink: bool,
        nosuid: bool,
        nodev: bool,
        noexec: bool,
    }
    unwritten tolerates [needs_mount_propagation] {
        /// From Compiler Explorer's fork: mounts that the host makes later show up inside.
        needs_mount_propagation: bool,
    }
}

message! {
    /// The program. Its `argv` is `arg0`, or else `path`, followed by `arg`.
    Exe requires path {
        path: String,
        arg: Vec<String>,
        arg0: Option<String>,
        exec_fd: bool,
    }
}

message! {
    /// All that an nsjail file and the flags after it can say.
    Config {
        name: String,
        description: Vec<String>,
        mode: Mode,
        hostname: String = "NSJAIL",
        cwd: String = "/",
        no_pivotroot: bool,

        port: u32,
        bindhost: String = "::",
        max_conns: u32,
        max_conns_per_ip: u32,

        /// Seconds; 0 is no limit.
        time_limit: u32 = 600u32,
        daemon: bool,
        max_cpus: u32,
        nice_level: i32 = 19,

        log_fd: Option<i32>,
        log_file: Option<String>,
        log_level: Option<LogLevel>,

        keep_env: bool,
        /// `NAME=value`, or a bare name to pass the caller's value on.
        envar: Vec<String>,
        keep_caps: bool,
        cap: Vec<String>,
        silent: bool,
        skip_setsid: bool,
        stderr_to_null: bool,
        pass_fd: Vec<i32>,
        disable_no_new_privs: bool,
        forward_signals: bool,
        disable_tsc: bool,
        oom_score_adj: Option<i32>,

        /// MiB.
        rlimit_as: u64 = 4096u64,
        rlimit_as_type: RLimit,
        /// MiB.
        rlimit_core: u64,
        rlimit_core_type: RLimit,
        /// Seconds.
        rlimit_cpu: u64 = 600u64,
        rlimit_cpu_type: RLimit,
        /// MiB.
        rlimit_fsize: u64 = 1u64,
        rlimit_fsize_type: RLimit,
        rlimit_nofile: u64 = 32u64,
        rlimit_nofile_type: RLimit,
        rlimit_nproc: u64 = 1024u64,
        rlimit_nproc_type: RLimit = RLimit::Soft,
        /// MiB.
        rlimit_stack: u64 = 8u64,
        rlimit_stack_type: RLimit = RLimit::Soft,
        /// KiB.
        rlimit_memlock: u64 = 64u64,
        rlimit_memlock_type: RLimit = RLimit::Soft,
        rlimit_rtprio: u64,
        rlimit_rtprio_type: RLimit = RLimit::Soft,
        /// Bytes.
        rlimit_msgqueue: u64 = 1024u64,
        rlimit_msgqueue_type: RLimit = RLimit::Soft,
        disable_rl: bool,

        persona_addr_compat_layout: bool,
        persona_mmap_page_zero: bool,
        persona_read_implies_exec: bool,
        persona_addr_limit_3gb: bool,
        persona_addr_no_randomize: bool,

        clone_newnet: bool = true,
        clone_newuser: bool = true,
        clone_newns: bool = true,
        clone_newpid: bool = true,
        clone_newipc: bool = true,
        clone_newuts: bool = true,
        clone_newcgroup: bool = true,
        clone_newtime: bool,
        uidmap: Vec<IdMap>,
        gidmap: Vec<IdMap>,

        mount_proc: bool,
        /// Only those listed; [`Config::mounts`] adds the root and procfs.
        mount: Vec<Mount>,

        /// Empty for none.
        seccomp_policy_file: String,
        seccomp_string: Vec<String>,
        seccomp_log: bool,
        seccomp_unotify: bool,
        seccomp_unotify_report: String,
        use_core_scheduling: bool,

        /// Bytes; 0 is no limit.
        cgroup_mem_max: u64,
        /// Bytes of memory and swap together; 0 is no limit.
        cgroup_mem_memsw_max: u64,
        /// Bytes; a negative number is no limit.
        cgroup_mem_swap_max: i64 = -1i64,
        cgroup_mem_mount: String = "/sys/fs/cgroup/memory",
        cgroup_mem_parent: String = "NSJAIL",
        cgroup_pids_max: u64,
        cgroup_pids_mount: String = "/sys/fs/cgroup/pids",
        cgroup_pids_parent: String = "NSJAIL",
        cgroup_net_cls_classid: u32,
        cgroup_net_cls_mount: String = "/sys/fs/cgroup/net_cls",
        cgroup_net_cls_parent: String = "NSJAIL",
        cgroup_cpu_ms_per_sec: u32,
        cgroup_cpu_mount: String = "/sys/fs/cgroup/cpu",
        cgroup_cpu_parent: String = "NSJAIL",
        cgroupv2_mount: String = "/sys/fs/cgroup",
        use_cgroupv2: bool,
        detect_cgroupv2: bool,

        iface_no_lo: bool,
        iface_own: Vec<String>,
        /// Empty for none.
        macvlan_iface: String,
        macvlan_vs_ip: String = "192.168.0.2",
        macvlan_vs_nm: String = "255.255.255.0",
        macvlan_vs_gw: String = "192.168.0.1",
        macvlan_vs_ma: String,
        macvlan_vs_mo: String = "private",
        traffic_rule: Vec<TrafficRule>,
        /// Even an empty block turns networking on.
        user_net: Option<UserNet>,

        exec_bin: Option<Exe>,
    }
    unwritten tolerates [chroot_dir, is_root_rw] {
        /// `--chroot`, and a field in old releases: the folder that becomes the root. Empty for none.
        chroot_dir: String,
        /// `--rw`, and a field in old releases.
        is_root_rw: bool,
        /// `--proc_path`: where `mount_proc` mounts.
        proc_path: String = PROC,
        /// `--proc_rw`.
        is_proc_rw: bool,
        /// `--experimental_mnt`.
        experimental_mnt: MountApi,
    }
    with origin: Origin
}
