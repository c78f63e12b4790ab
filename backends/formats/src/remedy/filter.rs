//! The default policy's rules for system calls, as a seccomp profile, a compiled filter and a Kafel policy.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sandrill_policy::{Condition, Decision, Policy, Syscalls};
use serde_json::{Value, json};

use crate::nsjail::kafel;
use crate::seccomp::{Oci, Profile};

pub const PROFILE: &str = "sandrill-seccomp.json";
pub(super) const COMPILED: &str = "sandrill-seccomp.bpf";

pub(super) static RULES: LazyLock<Syscalls> = LazyLock::new(|| Policy::default().syscalls);

/// Masks and values, one of which an argument matches just if the condition holds. libseccomp allows one test of each
/// argument in a rule, and compares all 64 bits unless it is given a mask.
pub(super) fn patterns(condition: &Condition) -> Vec<(u32, u32)> {
    let mut found =
        Vec::from_iter(condition.one_of.iter().filter(|it| !condition.none_of.contains(it)).map(|it| (u32::MAX, *it)));
    if condition.one_of.is_empty() {
        // Every other value parts from all of those at some first bit.
        for (value, bit) in condition.none_of.iter().flat_map(|value| (0..32).map(move |bit| (value, bit))) {
            let pattern = (u32::MAX << bit, (value ^ 1 << bit) & u32::MAX << bit);
            if condition.none_of.iter().all(|refused| refused & pattern.0 != pattern.1) && !found.contains(&pattern) {
                found.push(pattern);
            }
        }
        found.extend(condition.none_of.is_empty().then_some((0, 0)));
    }
    found
        .into_iter()
        .filter(|(_, value)| value & condition.bits_clear == 0)
        .map(|(mask, value)| (mask | condition.bits_clear, value))
        .collect()
}

/// Lists of comparisons, of which one must hold in full.
fn comparisons(way: &[Condition]) -> Vec<Value> {
    let lists = way.iter().fold(vec![Vec::new()], |lists: Vec<Vec<Value>>, condition| {
        let test = |(mask, value)| json!({ "index": condition.arg, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value });
        let longer = |list: Vec<Value>| patterns(condition).into_iter().map(move |pattern| [list.clone(), vec![test(pattern)]].concat());
        lists.into_iter().flat_map(longer).collect()
    });
    lists.into_iter().map(Value::from).collect()
}

/// The lists of comparisons under which the user's profile lets a call run. An empty list always holds.
fn allowed_by(own: &Value, call: &str) -> Vec<Value> {
    let runs = |action: &Value| action == "SCMP_ACT_ALLOW" || action == "SCMP_ACT_LOG";
    let names_it = |rule: &&Value| rule["names"].as_array().is_some_and(|names| names.contains(&call.into()));
    let rules = Vec::from_iter(own["syscalls"].as_array().into_iter().flatten().filter(names_it));
    match runs(&own["defaultAction"]) {
        true => Vec::from_iter(rules.iter().all(|rule| runs(&rule["action"])).then(|| json!([]))),
        false => rules
            .iter()
            .filter(|rule| runs(&rule["action"]))
            .map(|rule| rule.get("args").cloned().unwrap_or(json!([])))
            .collect(),
    }
}

/// A profile for Docker and for a node. It allows nothing that the user's `own` refuses.
pub(super) fn profile(own: Option<&Oci>) -> String {
    let own = own.map(|own| json!(own));
    let (mut plain, mut rules) = (BTreeMap::<&str, Vec<&str>>::new(), Vec::new());
    for (call, decision) in &RULES.calls {
        let theirs = own.as_ref().map_or(vec![json!([])], |own| allowed_by(own, call.name()));
        let lists = match decision {
            Decision::Never => Vec::new(),
            Decision::ByArgument(rule) if theirs.contains(&json!([])) => rule.ways().flat_map(comparisons).collect(),
            _ => theirs,
        };
        if lists.is_empty() || lists.contains(&json!([])) {
            plain
                .entry(if lists.is_empty() { "SCMP_ACT_ERRNO" } else { "SCMP_ACT_ALLOW" })
                .or_default()
                .push(call.name());
        } else {
            rules.extend(
                lists.iter().map(|args| {
                    json!({ "names": [call.name()], "action": "SCMP_ACT_ALLOW", "args": args }).to_string()
                }),
            );
        }
    }
    let list = |(action, names): (&str, Vec<&str>)| {
        let lines = Vec::from_iter(names.chunks(8).map(|names| format!("\"{}\"", names.join("\", \""))));
        format!("{{\"action\":\"{action}\",\"names\":[\n      {}\n    ]}}", lines.join(",\n      "))
    };
    // ENOSYS makes C libraries fall back from a call that the profile does not know. Docker 20.10 ignores
    // `defaultErrnoRet`, and no thread would start there without a rule for `clone3`.
    let absent =
        ["clone3", "openat2"].into_iter().filter(|name| RULES.calls.iter().all(|(call, _)| call.name() != *name));
    rules.push(
        json!({ "names": Vec::from_iter(absent), "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS }).to_string(),
    );
    let rules = Vec::from_iter(plain.into_iter().map(list).chain(rules)).join(",\n    ");
    format!(
        "{{\n  \"defaultAction\": \"SCMP_ACT_ERRNO\",\n  \"defaultErrnoRet\": {},\n  \"syscalls\": [\n    {rules}\n  ]\n}}\n",
        libc::ENOSYS
    )
}

/// The same for bubblewrap, and for this architecture alone.
pub(super) fn compiled() -> Vec<u8> {
    static FILTER: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let filter = Profile::parse(PROFILE, profile(None)).and_then(|profile| profile.compile(&[]));
        let instructions = filter.expect("the default policy makes a valid profile").into_iter();
        instructions
            .flat_map(|it| [&it.code.to_ne_bytes()[..], &[it.if_true, it.if_false], &it.value.to_ne_bytes()].concat())
            .collect()
    });
    FILTER.clone()
}

fn kafel_test(Condition { arg, one_of, none_of, bits_clear }: &Condition) -> String {
    let compare = |values: &[u32], sign: &str| {
        Vec::from_iter(values.iter().map(|value| format!("(a{arg} & 0xffffffff) {sign} {value:#x}")))
    };
    let mut tests = compare(none_of, "!=");
    tests.extend((!one_of.is_empty()).then(|| format!("({})", compare(one_of, "==").join(" || "))));
    tests.extend((*bits_clear != 0).then(|| format!("(a{arg} & {bits_clear:#x}) == 0")));
    tests.join(" && ")
}

/// The lines of a Kafel policy for this architecture. It is whole, or else only refuses, to go before the user's own.
pub(super) fn kafel(is_whole: bool) -> Vec<String> {
    let (mut refused, mut by_argument, mut allowed) = (Vec::new(), Vec::new(), Vec::new());
    for (call, decision) in &RULES.calls {
        let Some(name) = call.number().map(kafel::name_of) else { continue };
        match decision {
            Decision::Never => refused.push(name),
            Decision::Always => allowed.push(name),
            Decision::ByArgument(rule) => {
                let ways =
                    rule.ways().map(|way| format!("({})", Vec::from_iter(way.iter().map(kafel_test)).join(" && ")));
                by_argument.push(format!("{name}(a0, a1, a2, a3) {{ !({}) }}", Vec::from_iter(ways).join(" || ")));
                allowed.push(name);
            }
        }
    }
    let block = |action: &str, rules: &[String], width: usize| {
        let mut lines = Vec::from_iter(rules.chunks(width).map(|rules| format!("  {},", rules.join(", "))));
        lines.last_mut().and_then(String::pop);
        [vec![format!("{action} {{")], lines, vec!["}".into()]].concat()
    };
    let rest = match is_whole {
        true => [block("ALLOW", &allowed, 8), vec![format!("DEFAULT ERRNO({})", libc::ENOSYS)]].concat(),
        false => {
            let unlisted = [libc::SYS_clone3, libc::SYS_openat2, libc::SYS_splice, libc::SYS_tee].map(kafel::name_of);
            block(&format!("ERRNO({})", libc::ENOSYS), &unlisted, 8)
        }
    };
    [block("ERRNO(1)", &refused, 8), block("ERRNO(1)", &by_argument, 1), rest].concat()
}
