//! Fields of older nsjail releases: rewritten where their meaning is clear, and refused by name where it is not.

use sandrill_config::diagnostic;

use super::field::{Field, Message};
use super::parse::{Entry, Node, Syntax, Value};
use super::{Fault, Pasta, UserNet};

type Table = &'static [(&'static str, &'static str)];

const RENAMED: Table = &[
    ("max_cpu_num", "max_cpus"),
    ("use_switchroot", "no_pivotroot"),
    ("rlimit_mlock", "rlimit_memlock"),
    ("rlimit_mlock_type", "rlimit_memlock_type"),
    ("rlimit_rtpr", "rlimit_rtprio"),
    ("rlimit_rtpr_type", "rlimit_rtprio_type"),
    ("rlimit_msgq", "rlimit_msgqueue"),
    ("rlimit_msgq_type", "rlimit_msgqueue_type"),
];

const REMOVED: Table = &[
    ("pivot_root_only", "list the mounts that the jail needs"),
    ("keep_local_caps", "use `keep_caps` or `cap`"),
    ("keep_global_caps", "use `keep_caps` or `cap`"),
    ("newuidmap", "use `uidmap` with `use_newidmap: true`"),
    ("newgidmap", "use `gidmap` with `use_newidmap: true`"),
];

const REMOVED_FROM_MOUNT: Table = &[("is_ro", "a mount is now read-only unless it has `rw: true`")];

const RENAMED_IN_USER_NET: Table = &[
    ("ip", "ip4"),
    ("gw", "gw4"),
    ("mask", "mask4"),
    ("tcp_ports", "tcp_map_in"),
    ("udp_ports", "udp_map_in"),
    ("enable_ipv4_dhcp", "enable_ip4_dhcp"),
    ("enable_ipv6_dhcp", "enable_ip6_dhcp"),
    ("enable_ipv6_ra", "enable_ip6_ra"),
];

const REMOVED_FROM_USER_NET: Table = &[
    ("inbound", "use `tcp_map_in` and `udp_map_in` in a `pasta` block"),
    ("port_map", "use `tcp_map_in` and `udp_map_in` in a `pasta` block"),
    ("ports_map_only", "use `nat: false` in a `pasta` block"),
    ("use_nstun", "use `backend: NSTUN` or `backend: PASTA`"),
    ("nstun_rule", "use `rule4` or `rule6`"),
];

pub(super) fn upgrade(entries: &mut Vec<Entry>, syntax: Syntax) -> Result<(), Fault> {
    refuse(entries, REMOVED, syntax)?;
    rename(entries, RENAMED, syntax);
    for mut entry in std::mem::take(entries) {
        let mut keep = true;
        if let Value::Block(inner) = &mut entry.node.value {
            if entry.key == "mount" {
                refuse(inner, REMOVED_FROM_MOUNT, syntax)?;
            } else if syntax.spells(&entry.key, "user_net") {
                keep = upgrade_user_net(inner, syntax)?;
            }
        }
        entries.extend(keep.then_some(entry));
    }
    Ok(())
}

fn look_up(table: Table, key: &str, syntax: Syntax) -> Option<&'static str> {
    table.iter().find(|(old, _)| syntax.spells(key, old)).map(|(_, new)| *new)
}

fn rename(entries: &mut [Entry], table: Table, syntax: Syntax) {
    for entry in entries {
        if let Some(new) = look_up(table, &entry.key, syntax) {
            entry.key = new.into();
        }
    }
}

fn refuse(entries: &[Entry], table: Table, syntax: Syntax) -> Result<(), Fault> {
    entries.iter().try_for_each(|Entry { key, line, .. }| match look_up(table, key, syntax) {
        Some(hint) => {
            Err(Fault::at(*line, diagnostic!("`{key}` is from an older nsjail and has no exact match now", "{hint}")))
        }
        None => Ok(()),
    })
}

/// In nsjail 3.5 and 3.6 the block was flat, always meant pasta, and did nothing without `enable: true`.
/// Returns whether the block turns networking on.
fn upgrade_user_net(entries: &mut Vec<Entry>, syntax: Syntax) -> Result<bool, Fault> {
    refuse(entries, REMOVED_FROM_USER_NET, syntax)?;
    let moved = |key: &str| {
        UserNet::field_for(key, syntax).is_none()
            && (Pasta::field_for(key, syntax).is_some() || syntax.spells(key, "no_map_gw"))
    };
    let Some(at) = entries.iter().position(|entry| entry.key == "enable") else {
        // Old releases would leave the network off and new ones refuse the file, so neither is assumed.
        let old = entries
            .iter()
            .find(|entry| moved(&entry.key) || look_up(RENAMED_IN_USER_NET, &entry.key, syntax).is_some());
        return old.map_or(Ok(true), |Entry { key, line, .. }| {
            let hint = "add `enable: true` or `enable: false`, or use `backend: PASTA` with a `pasta` block";
            Err(Fault::at(
                *line,
                diagnostic!("`{key}` is from an older nsjail's `user_net`, which needs `enable`", "{hint}"),
            ))
        });
    };
    let (enable, mut enabled) = (entries.remove(at), false);
    enabled.read("enable", &enable.node, syntax)?;
    rename(entries, RENAMED_IN_USER_NET, syntax);
    let mut pasta: Vec<_> = entries.extract_if(.., |entry| moved(&entry.key)).collect();
    for entry in pasta.iter_mut().filter(|entry| syntax.spells(&entry.key, "no_map_gw")) {
        let mut off = false;
        off.read("no_map_gw", &entry.node, syntax)?;
        (entry.key, entry.node.value) = ("map_gw".into(), Value::Word((!off).to_string()));
    }
    let line = enable.line;
    for (key, value) in [("backend", Value::Word("PASTA".into())), ("pasta", Value::Block(pasta))] {
        entries.push(Entry { key: key.into(), line, node: Node { line, value } });
    }
    // A block that is dropped is still checked.
    UserNet::default().fill(entries, line, syntax)?;
    Ok(enabled)
}
