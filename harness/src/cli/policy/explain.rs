//! `sandrill policy explain`: which entry of which layer decides a call.

use std::net::IpAddr;
use std::path::{Component, Path, PathBuf};

use sandrill_api::syscall::Syscall;
use sandrill_backends::hooks::rego::{RegoPool, Task};
use sandrill_config::{Diagnostic, diagnostic, printable};
use sandrill_policy::layers::{Entry, Stack};
use sandrill_policy::rego::{Firing, Input, Rego};
use sandrill_policy::rules::{Action, CallKind, CallName, Outcome, Rule, RuntimeCall};
use sandrill_policy::{Access, Decision, Endpoint, Hostname, NetworkMode, Place, Refusal};

use super::{layer_name, open, origin_of, place};
use crate::cli::{Failure, Status, held, print};

/// Says which rule, in which layer and file, decides a runtime call or a system call
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandrill policy explain --policy mine.yaml subprocess.run -- bash -c id
  sandrill policy explain --policy mine.yaml socket.connect wiki.test:443 198.51.100.7
  sandrill policy explain --policy platform.yaml --policy tenant.yaml file.read /etc/ssl/certs
  sandrill policy explain syscall socket 16 3 0")]
pub struct Args {
    /// A layer: a file, a folder, `default`, `minimal` or `browser`. The first is the platform's
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// The tier that Rego is told of
    #[arg(long, value_name = "NAME", default_value = "jail")]
    tier: String,
    /// The tool that Rego is told of
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// subprocess.run, socket.connect, socket.resolve, file.read, file.write, module.import, an alias, or `syscall`
    call: String,
    /// The command; HOST:PORT and perhaps its address; a path; a module; or a system call and its arguments
    #[arg(value_name = "ARG", required = true)]
    words: Vec<String>,
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    let stack = open(&args.policy)?;
    if !stack.conflicts.is_empty() {
        return Err(Failure::Files(stack.conflicts));
    }
    let rego = Rego { tier: Some(args.tier.clone()), tool: args.tool.clone(), ..stack.policy.rego.clone() };
    let mut lines = Vec::new();
    if args.call.eq_ignore_ascii_case("syscall") {
        lines = system_call(&stack, &args.words).map_err(Failure::Usage)?;
    } else {
        let hint = |why: Diagnostic| {
            Failure::Usage(Diagnostic { hint: why.hint + "; for a system call write `syscall NAME`", ..why })
        };
        for kind in args.call.parse::<CallName>().map_err(hint)?.0 {
            let call = runtime_call(kind, &args.words).map_err(Failure::Usage)?;
            let mut matches = by_yaml(&stack, &call);
            matches.extend(by_rego(&rego, kind, &call)?);
            lines.extend(describe(&call, matches));
            lines.extend(by_sandbox(&stack, kind, &call));
        }
    }
    held(print(&lines.iter().map(|line| format!("{}\n", printable(line))).collect::<String>()))
}

fn runtime_call(kind: CallKind, words: &[String]) -> Result<RuntimeCall, Diagnostic> {
    let mut call = RuntimeCall { name: kind.name().into(), ..RuntimeCall::default() };
    match (kind, words) {
        (CallKind::Run, _) => {
            // A command in one pair of quotes is split as a shell would split it.
            let split = if let [line] = words { shlex::split(line).filter(|argv| !argv.is_empty()) } else { None };
            call.argv = split.unwrap_or_else(|| words.to_vec());
            call.paths.extend(tidied(&call.argv[0]).ok());
        }
        (CallKind::Read | CallKind::Write, [path]) => call.paths.push(tidied(path)?),
        (CallKind::Import, [module]) => call.module = Some(module.clone()),
        (CallKind::Resolve, [host]) => call.host = Some(host.parse::<Hostname>()?.to_string()),
        (CallKind::Connect, [target, address @ ..]) if address.len() < 2 => {
            let (host, port) = match target.parse::<IpAddr>() {
                Ok(address) => (Hostname::Address(address), None),
                Err(_) if !target.contains(':') || target.ends_with(']') => (target.parse()?, None),
                Err(_) => Endpoint::parse(target, None).map(|endpoint| (endpoint.host, Some(endpoint.port)))?,
            };
            let given = address.first().map(|text| {
                text.parse()
                    .map_err(|_| diagnostic!("`{text}` is not an address", "give the port with the host: HOST:PORT"))
            });
            (call.host, call.ip, call.port) = match host {
                Hostname::Name(name) => (Some(name), given.transpose()?, port),
                Hostname::Address(_) if given.is_some() => {
                    return Err(diagnostic!("`{target}` is an address already", "give the port with it: ADDRESS:PORT"));
                }
                Hostname::Address(address) => (None, Some(address), port),
            };
        }
        _ => {
            return Err(Diagnostic::new(
                format!("{} was given too many arguments", kind.name()),
                "ask about one call at a time",
            ));
        }
    }
    Ok(call)
}

fn tidied(text: &str) -> Result<PathBuf, Diagnostic> {
    let mut path = PathBuf::new();
    for part in Path::new(text).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    let message = || diagnostic!("`{text}` is not an absolute path", "write it as the sandbox sees it, from `/`");
    path.is_absolute().then_some(path).ok_or_else(message)
}

/// A rule that matches the call, or a layer whose Rego failed.
struct Match {
    /// With its layer, file and line.
    name: String,
    /// What it does to the call. There is nothing for a rule that logs, counts or is lifted.
    decides: Option<Action>,
    effect: String,
}

/// The decision, and then each rule that matches.
fn describe(call: &RuntimeCall, mut matches: Vec<Match>) -> Vec<String> {
    let first = |wanted| matches.iter().position(|one| one.decides == Some(wanted));
    let (deny, allow) = (first(Action::Deny), first(Action::Allow));
    let mut lines = vec![match (deny, allow) {
        (Some(deny), _) => format!("{call}: denied by {}", matches.remove(deny).name),
        (None, Some(allow)) => format!("{call}: allowed by {}", matches.remove(allow).name),
        (None, None) => format!("{call}: allowed, since no rule denies it"),
    }];
    for Match { name, decides, effect } in matches {
        let effect = if decides == Some(Action::Allow) && deny.is_none() { "allows it too" } else { &effect };
        lines.push(format!("  {name}: {effect}"));
    }
    lines
}

fn by_yaml(stack: &Stack, call: &RuntimeCall) -> Vec<Match> {
    let mut weighed = stack.policy.rules.weigh(call);
    let exception = weighed.iter().find_map(|(_, outcome)| match outcome {
        Outcome::LiftedBy(allow) => Some(*allow),
        _ => None,
    });
    // Of several that allow the call, the one that lifts a denial is named first.
    if weighed.iter().all(|(_, outcome)| *outcome != Outcome::Denies) {
        weighed.sort_by_key(|(rule, _)| Some(*rule) != exception);
    }
    let matched = |(rule, outcome): (&Rule, Outcome)| {
        let beyond = format!("beyond {} calls a minute", rule.quota.unwrap_or_default());
        let effect = match outcome {
            Outcome::Denies => "denies it too".into(),
            Outcome::LiftedBy(allow) => format!("would deny it, but {} is an exception", allow.name()),
            Outcome::Allows => "would allow it, but lifts only a wider deny of its layer".into(),
            Outcome::Logs => "logs it".into(),
            Outcome::Counts if rule.action == Action::Deny => format!("denies it {beyond}"),
            Outcome::Counts => format!("logs it {beyond}"),
        };
        let decides = matches!(outcome, Outcome::Denies | Outcome::Allows).then_some(rule.action);
        Match { name: format!("{} in {}", rule.name(), place(origin_of(stack, rule))), decides, effect }
    };
    weighed.into_iter().map(matched).collect()
}

/// Rego is evaluated as for a sandbox's first call, and within the same limits.
fn by_rego(rego: &Rego, kind: CallKind, call: &RuntimeCall) -> Result<Vec<Match>, Failure> {
    if !rego.watches(kind) {
        return Ok(Vec::new());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Unmeasured(diagnostic!("could not start: {error}")))?;
    let (pool, mut matches) = (RegoPool::new(rego.clone()), Vec::new());
    for (layer, result) in runtime.block_on(pool.evaluate(&Input::new(kind, call, 1), &Task::default())) {
        let layer_name = layer_name(layer.index);
        let firings = result.unwrap_or_else(|why| {
            let name = format!("a failure of the Rego in {layer_name}: {why}");
            matches.push(Match { name, decides: Some(Action::Deny), effect: "that denies it too".into() });
            Vec::new()
        });
        for Firing { id, action, is_lifted, .. } in firings {
            let (decides, effect) = match action {
                Action::Deny if is_lifted => (None, "would deny it, but an allow of its layer is an exception"),
                Action::Deny => (Some(action), "denies it too"),
                Action::Allow => (Some(action), "would allow it, but lifts only the Rego denials of its layer"),
                Action::Log => (None, "logs it"),
            };
            let name = format!("rules.{id} in {layer_name}, {}", layer.place_of(&id, kind).unwrap_or_default());
            matches.push(Match { name, decides, effect: effect.into() });
        }
    }
    drop(pool);
    sandrill_backends::launcher::wait_for_helpers();
    Ok(matches)
}

/// What the rest of the policy says of the path or the host.
fn by_sandbox(stack: &Stack, kind: CallKind, call: &RuntimeCall) -> Option<String> {
    if let Some(path) = call.paths.first() {
        let Some((above, what)) = stack.policy.filesystem.at(path) else {
            return Some("  filesystem: not there, unless it is in the workspace or the tier adds it".into());
        };
        let effect = match what {
            Place::Hidden => "hidden",
            Place::Tmpfs => "in a private tmpfs",
            Place::Bind { access: Access::Write, .. } => "writable",
            Place::Bind { .. } if kind == CallKind::Write => "refused, as it is read-only",
            Place::Bind { .. } => "readable",
        };
        let origin = stack.origin(|entry| matches!(entry, Entry::Place(own, _) if own == above));
        return Some(format!("  filesystem: {effect}, by `{}` in {}", above.display(), place(origin)));
    }
    let (network, port) = (&stack.policy.network, call.port?);
    let host = call.host.clone().map(Hostname::Name).or(call.ip.map(Hostname::Address))?;
    let endpoint = Endpoint { host, port };
    let (effect, origin) = match network.rule_for(&endpoint).map(|index| &network.allow[index]) {
        _ if network.mode == NetworkMode::Host => {
            ("open, by `mode: host`".into(), stack.origin(|entry| matches!(entry, Entry::Mode(_))))
        }
        Some(listed) => {
            let effect = match call.ip.is_none_or(|address| network.may_dial(&endpoint, address)) {
                true => format!("open through the proxy, by `{listed}`"),
                false => format!("closed, as its address is internal and only the name is allowed by `{listed}`"),
            };
            (effect, stack.origin(|entry| matches!(entry, Entry::Allow(own) if own == listed)))
        }
        None => ("closed, as `network.allow` lacks it".into(), stack.origin(|entry| *entry == Entry::AllowList)),
    };
    Some(format!("  network: {effect} in {}", place(origin)))
}

fn system_call(stack: &Stack, words: &[String]) -> Result<Vec<String>, Diagnostic> {
    let (call, given): (Syscall, _) = (words[0].parse()?, &words[1..]);
    let mut arguments = [0; 6];
    if given.len() > arguments.len() {
        return Err(diagnostic!("a system call has six arguments", "give at most six"));
    }
    for (argument, text) in arguments.iter_mut().zip(given) {
        *argument =
            number(text).ok_or_else(|| diagnostic!("`{text}` is not a number", "write it like 16, 0x10 or 0o20"))?;
    }
    let syscalls = &stack.policy.syscalls;
    let refused = |errno: &str| match syscalls.on_refusal {
        Refusal::Kill => "the whole call is killed".into(),
        Refusal::Error => format!("refused with {errno}"),
    };
    let decision = syscalls.calls.get(&call);
    let (effect, rule) = match decision {
        Some(Decision::Always) => ("allowed".into(), "always".into()),
        Some(Decision::Never) => (refused("EPERM"), "never".into()),
        None => (refused("ENOSYS"), "unlisted".into()),
        Some(Decision::ByArgument(rule)) => {
            let last = rule.ways().flatten().map(|test| usize::from(test.arg)).max().unwrap_or_default();
            let effect = match rule.ways().any(|way| way.iter().all(|test| test.holds(&arguments))) {
                _ if given.len() <= last => format!("decided from its first {} arguments", last + 1),
                true => "allowed".into(),
                false => refused("EPERM"),
            };
            (effect, format!("by_argument.{}", rule.id))
        }
    };
    let origin = stack.origin(|entry| match entry {
        Entry::Syscall(own, _) => decision.is_some() && *own == call,
        entry => decision.is_none() && *entry == Entry::InheritCalls(false),
    });
    Ok(vec![format!("{}: {effect} by syscalls.{rule} in {}", words.join(" "), place(origin))])
}

fn number(text: &str) -> Option<u64> {
    match text.split_at_checked(2) {
        Some(("0x", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("0o", digits)) => u64::from_str_radix(digits, 8).ok(),
        _ => text.parse().ok().or_else(|| text.parse().ok().map(i64::cast_unsigned)),
    }
}
