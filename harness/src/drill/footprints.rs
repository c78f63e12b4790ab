//! Puts the footprints of arenas into the record, in the terms of the host that they stood on.

use std::sync::LazyLock;
use std::time::SystemTime;

use sandrill_arena::{Footprint, Footprints};
use sandrill_reports::{ArenaRecord, Period};
use sandrill_tier::host;

static NAME: LazyLock<String> = LazyLock::new(host::name);
static HAS_HOST_PIDS: LazyLock<bool> = LazyLock::new(host::is_in_first_pid_namespace);

pub fn records(footprints: &Footprints) -> Vec<ArenaRecord> {
    footprints.all().into_iter().map(record).collect()
}

fn record(Footprint { role, pid, cgroup, started, calls_started, calls_ended, ended }: Footprint) -> ArenaRecord {
    let stamp = |time: SystemTime| format!("{:.6}", jiff::Timestamp::try_from(time).unwrap_or_default());
    let ended = ended.unwrap_or_else(SystemTime::now);
    ArenaRecord {
        role,
        host: NAME.clone(),
        // In a container, our pids are those of unrelated processes on the host.
        pid: pid.filter(|_| *HAS_HOST_PIDS),
        harness_pid: HAS_HOST_PIDS.then(std::process::id),
        cgroup,
        started: stamp(started),
        ended: stamp(ended),
        calls: calls_started.map(|start| Period { started: stamp(start), ended: stamp(calls_ended.unwrap_or(ended)) }),
    }
}
