//! Our descendants that still run, and the namespaces that they keep alive.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use sandrill_backends::launcher::HELPER_NAME;
use sandrill_reports::{Leak, LeakKind};

use super::{NAMESPACES, link, numbers};

struct Process {
    pid: u32,
    name: String,
}

/// The processes that have not ended, by their parent.
fn children() -> BTreeMap<u32, Vec<Process>> {
    let read = |pid: u32| {
        let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        fields.next().filter(|state| !["Z", "X"].contains(state))?;
        Some((fields.next()?.parse().ok()?, Process { pid, name: name.into() }))
    };
    let mut all: BTreeMap<u32, Vec<Process>> = BTreeMap::new();
    numbers("/proc")
        .into_iter()
        .filter_map(read)
        .for_each(|(parent, child)| all.entry(parent).or_default().push(child));
    all
}

pub struct Family {
    own: u32,
    /// Whether others' processes may be or become our children: we are a container's init, or a shell that had some
    /// has become us. Then only a helper, with what is below it, is known to be the run's.
    has_strangers: bool,
}

impl Family {
    /// From now on an orphan of ours becomes our child, so none can slip out of sight.
    pub fn adopt() -> Self {
        _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let own = link("/proc/self").parse().unwrap_or_else(|_| std::process::id());
        Self { own, has_strangers: std::process::id() == 1 || children().contains_key(&own) }
    }

    pub fn left(&self) -> Vec<Leak> {
        let is_helper = |process: &Process| {
            fs::read(format!("/proc/{}/cmdline", process.pid))
                .is_ok_and(|line| line.starts_with(HELPER_NAME.as_bytes()))
        };
        let (mut all, mut leaks, mut spaces) = (children(), Vec::new(), BTreeSet::new());
        let mut ours = all.remove(&self.own).unwrap_or_default();
        ours.retain(|child| !self.has_strangers || is_helper(child));
        while let Some(Process { pid, name }) = ours.pop() {
            ours.extend(all.remove(&pid).unwrap_or_default());
            leaks.push(Leak { kind: LeakKind::Process, subject: format!("{pid} ({name})") });
            for kind in NAMESPACES {
                let space = link(format!("/proc/{pid}/ns/{kind}"));
                if !space.is_empty() && space != link(format!("/proc/self/ns/{kind}")) && spaces.insert(space.clone()) {
                    leaks.push(Leak { kind: LeakKind::Namespace, subject: format!("{space}, held by process {pid}") });
                }
            }
        }
        leaks
    }
}
