//! What a configuration says of itself, in sandrill's units. Both tiers that take one report the same.

use std::path::Path;

use sandrill_api::{Limit, Limits};

use super::config::{Config, Mount, RLimit};

impl Mount {
    /// Whether it shows a path of the host.
    pub fn shows_source(&self) -> bool {
        self.is_bind && !self.is_symlink && self.src_content.is_empty()
    }
}

impl Config {
    /// Each resource limit that nsjail sets, in the kernel's unit.
    pub fn rlimits(&self) -> Vec<(u32, RLimit, u64)> {
        const MIB: u64 = 1 << 20;
        let all = [
            (libc::RLIMIT_AS, self.rlimit_as_type, self.rlimit_as, MIB),
            (libc::RLIMIT_CORE, self.rlimit_core_type, self.rlimit_core, MIB),
            (libc::RLIMIT_CPU, self.rlimit_cpu_type, self.rlimit_cpu, 1),
            (libc::RLIMIT_FSIZE, self.rlimit_fsize_type, self.rlimit_fsize, MIB),
            (libc::RLIMIT_NOFILE, self.rlimit_nofile_type, self.rlimit_nofile, 1),
            (libc::RLIMIT_NPROC, self.rlimit_nproc_type, self.rlimit_nproc, 1),
            (libc::RLIMIT_STACK, self.rlimit_stack_type, self.rlimit_stack, MIB),
            (libc::RLIMIT_MEMLOCK, self.rlimit_memlock_type, self.rlimit_memlock, 1 << 10),
            (libc::RLIMIT_RTPRIO, self.rlimit_rtprio_type, self.rlimit_rtprio, 1),
            (libc::RLIMIT_MSGQUEUE, self.rlimit_msgqueue_type, self.rlimit_msgqueue, 1),
        ];
        let set = all.into_iter().filter(|_| !self.disable_rl);
        set.map(|(resource, kind, value, unit)| (resource, kind, value.saturating_mul(unit))).collect()
    }

    /// `rlimit_as` and `rlimit_nproc` are not among them: one counts for each process, the other for a whole user.
    pub fn limits(&self) -> Limits {
        let rlimit = |wanted: u32| {
            let found = self.rlimits().into_iter().find(|limit| (limit.0, limit.1) == (wanted, RLimit::Value));
            found.map(|limit| limit.2)
        };
        let above_zero = |amount: u64| (amount > 0).then_some(amount);
        let all = [
            (Limit::Memory, above_zero(self.cgroup_mem_max)),
            (Limit::Pids, above_zero(self.cgroup_pids_max)),
            (Limit::CpuTime, rlimit(libc::RLIMIT_CPU).map(|seconds| seconds.saturating_mul(1000))),
            (Limit::WallTime, above_zero(u64::from(self.time_limit) * 1000)),
            (Limit::FileSize, rlimit(libc::RLIMIT_FSIZE)),
        ];
        // An amount this large is a way of writing "none".
        Limits(all.into_iter().filter_map(|(limit, amount)| Some((limit, amount.filter(|n| *n < 1 << 50)?))).collect())
    }

    /// Those of its limits that take a cgroup.
    pub fn cgroup_limits(&self) -> Vec<Limit> {
        self.limits().0.into_keys().filter(|limit| matches!(limit, Limit::Memory | Limit::Pids)).collect()
    }

    pub fn binds(&self) -> Vec<sandrill_api::Mount> {
        let binds = self.mounts().into_iter().filter(|mount| self.clone_newns && mount.shows_source());
        let root = Path::new("/");
        binds.map(|mount| sandrill_api::Mount { source: root.join(mount.src), target: root.join(mount.dst) }).collect()
    }
}
