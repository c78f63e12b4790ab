//! Whether an entry of a later layer gives a call something that the earlier layers do not. In doubt, it does.

use std::path::{Path, PathBuf};

use sandrill_config::{Diagnostic, diagnostic};

use super::Entry;
use crate::rules::{Action, Rule};
use crate::{
    Access, Condition, Decision, Destination, Filesystem, HostPattern, Hostname, Network, NetworkMode, Place, Policy,
    Refusal,
};

/// Where a sandbox has its hooks. Without them no rule would hold.
const HOOKS: &str = "/.sandrill";

/// What is wrong with it, and a hint. `so_far` is `earlier` with the entries that came before this one.
pub(super) fn objection(entry: &Entry, earlier: &Policy, so_far: &Policy) -> Option<Diagnostic> {
    let (what, hint): (String, String) = match entry {
        Entry::InheritPaths(false) => {
            ("`inherit: false` would drop their hidden and protected paths".into(), "list paths under `hide`".into())
        }
        Entry::Place(path, place) => place_objection(path, place, &earlier.filesystem, &so_far.filesystem)?,
        Entry::Workspace(Access::Write) if earlier.filesystem.workspace == Access::Read => {
            ("their workspace is read-only".into(), "remove `workspace`".into())
        }
        Entry::Proc(Access::Write) if earlier.filesystem.proc == Access::Read => {
            ("their `/proc` is read-only".into(), "remove `proc`".into())
        }
        Entry::Mode(NetworkMode::Host) if earlier.network.mode == NetworkMode::None => {
            ("they keep a call off the host's network".into(), "remove `mode`".into())
        }
        Entry::Allow(destination) if !reaches(&earlier.network, destination) => {
            (format!("they do not allow `{destination}`"), "choose from the hosts and ports that they allow".into())
        }
        Entry::Keep(name) if !earlier.environment.keep.contains(name) => {
            (format!("they do not keep `{name}`"), "choose from the variables that they keep".into())
        }
        Entry::Set(name, value) if earlier.environment.set.get(name) != Some(value) => {
            (format!("they do not give `{name}` this value"), "have the command set it, as in `env NAME=value`".into())
        }
        Entry::Limit(limit, amount) => {
            let most = earlier.limits.get(*limit).filter(|most| amount.is_none_or(|amount| amount > *most))?;
            (format!("their {limit} limit is {}", limit.show(most)), "write that much or less".into())
        }
        Entry::Syscall(call, decision) => match (earlier.syscalls.calls.get(call), decision) {
            (Some(Decision::Always), _) | (_, Decision::Never) => return None,
            (Some(Decision::ByArgument(theirs)), Decision::ByArgument(own))
                if own.ways().all(|own| theirs.ways().any(|way| way.iter().all(|test| implies(own, test)))) =>
            {
                return None;
            }
            (Some(Decision::ByArgument(theirs)), _) => (
                format!("they allow `{call}` only as their rule `{}` says", theirs.id),
                "repeat that rule's conditions under `by_argument`, and add your own".into(),
            ),
            _ => (format!("they do not allow `{call}`"), "remove it".into()),
        },
        Entry::OnRefusal(Refusal::Error) if earlier.syscalls.on_refusal == Refusal::Kill => {
            ("they end a call at a refusal".into(), "remove `on_refusal`".into())
        }
        Entry::Rule(rule) => rule_objection(rule, earlier)?,
        _ => return None,
    };
    Some(diagnostic!("this would widen the earlier layers: {what}", "a later layer can only tighten; {hint}"))
}

/// Such a rule would do no harm, since each layer has its own say. But its author expects it to work.
fn rule_objection(rule: &Rule, earlier: &Policy) -> Option<(String, String)> {
    let differs = |theirs: &Rule| theirs.id == rule.id && *theirs != Rule { layer: theirs.layer, ..rule.clone() };
    if earlier.rules.all().iter().any(differs) || earlier.rego.rules().any(|theirs| theirs.id == rule.id) {
        return Some((format!("their rule `{}` cannot be replaced", rule.id), "give this one an id of its own".into()));
    }
    let deny = if rule.action == Action::Allow { earlier.rules.overriding(rule).next()? } else { return None };
    let what = format!("their rule `{}` denies all that `{}` allows", deny.id, rule.id);
    Some((what, "an exception belongs in the layer of the rule that it lifts".into()))
}

fn place_objection(path: &Path, place: &Place, earlier: &Filesystem, so_far: &Filesystem) -> Option<(String, String)> {
    let refuse = |what: &str, hint: &str| Some((format!("`{}` {what}", path.display()), hint.to_owned()));
    let theirs = earlier.at(path);
    match (place, &theirs) {
        _ if path.starts_with(HOOKS) => refuse("holds the hooks", "remove it"),
        (Place::Hidden, _) | (Place::Tmpfs, Some((_, Place::Tmpfs | Place::Bind { access: Access::Write, .. }))) => {
            None
        }
        (Place::Tmpfs, _) => refuse("is not writable in them", "use `hide` to cover it"),
        (Place::Bind { source, access, .. }, Some((above, Place::Bind { source: shown, access: granted, .. })))
            if source == shown =>
        {
            let depth = path.components().count() - above.components().count();
            if (*access, *granted) == (Access::Write, Access::Read) {
                refuse("is read-only in them", "list it under `read`")
            } else if so_far.already_has(path, place) {
                None
            } else if source.ancestors().take(depth).any(Path::is_symlink) {
                // The host would follow it, to what the sandbox may not see.
                refuse("is reached through a link", "name the path that it leads to")
            } else if depth > 0 && (*access, earlier.workspace) == (Access::Write, Access::Read) {
                refuse("might lie in the workspace, which they make read-only", "list it under `read`")
            } else {
                None
            }
        }
        (Place::Bind { source, .. }, _) => refuse(
            &format!("does not show the host's `{}` in them", source.display()),
            "choose from the paths that they show, or use `protect` in the workspace",
        ),
    }
}

impl Filesystem {
    /// The nearest listed path at or above this one, and what that puts here. The workspace is not listed.
    pub fn at(&self, path: &Path) -> Option<(&Path, Place)> {
        let (above, place) = path.ancestors().find_map(|above| self.places.get_key_value(above))?;
        let mut place = place.clone();
        if let Place::Bind { source, .. } = &mut place {
            *source = source.components().chain(path.strip_prefix(above).ok()?.components()).collect::<PathBuf>();
        }
        Some((above, place))
    }

    pub(super) fn already_has(&self, path: &Path, place: &Place) -> bool {
        match (self.at(path), place) {
            (Some((_, Place::Bind { source: shown, access: granted, .. })), Place::Bind { source, access, .. }) => {
                (&shown, granted) == (source, *access)
            }
            _ => false,
        }
    }
}

fn reaches(network: &Network, wanted: &Destination) -> bool {
    let entries = network.allow.iter().filter(|entry| covers(&entry.host, &wanted.host));
    let mut ranges: Vec<_> = entries.flat_map(|entry| &entry.ports.0).collect();
    ranges.sort_by_key(|range| range.start());
    let is_open = |ports: &std::ops::RangeInclusive<u16>| {
        let first_closed = ranges.iter().fold(u32::from(*ports.start()), |port, range| {
            if u32::from(*range.start()) <= port { port.max(u32::from(*range.end()) + 1) } else { port }
        });
        first_closed > u32::from(*ports.end())
    };
    network.mode == NetworkMode::Host || wanted.ports.0.iter().all(is_open)
}

fn covers(theirs: &HostPattern, own: &HostPattern) -> bool {
    match (theirs, own) {
        _ if theirs == own => true,
        (_, HostPattern::Name(name)) | (HostPattern::Subdomains(_), HostPattern::Subdomains(name)) => {
            theirs.matches(&Hostname::Name(name.clone()))
        }
        (_, HostPattern::Address(address)) => theirs.matches(&Hostname::Address(*address)),
        (HostPattern::Range { prefix: least, .. }, HostPattern::Range { base, prefix }) => {
            prefix >= least && theirs.matches(&Hostname::Address(*base))
        }
        _ => false,
    }
}

/// Whether `test` holds whenever all of `conditions` do.
fn implies(conditions: &[Condition], test: &Condition) -> bool {
    let own = || conditions.iter().filter(|own| own.arg == test.arg);
    let passes = |value: &u32| own().all(|own| own.holds(&[(*value).into(); 6]));
    match own().find(|own| !own.one_of.is_empty()) {
        Some(listed) => listed.one_of.iter().all(|value| !passes(value) || test.holds(&[(*value).into(); 6])),
        None => {
            let clear = own().fold(0, |bits, own| bits | own.bits_clear);
            test.one_of.is_empty() && test.bits_clear & !clear == 0 && !test.none_of.iter().any(passes)
        }
    }
}
