//! What each key means, and what is refused.

use super::super::abi::Abi;
use super::super::format::{Kernel, Machine};
use super::*;

fn with_rules(default: &str, rules: &str) -> String {
    format!("{{\"defaultAction\": \"SCMP_ACT_{default}\", \"syscalls\": [\n{rules}\n]}}")
}

#[test]
fn a_rule_needs_all_that_it_includes_and_nothing_that_it_excludes() {
    let rule = |name: &str, when: &str| format!(r#"{{"name": "{name}", "action": "SCMP_ACT_ALLOW", {when}}}"#);
    let rules = [
        rule("both", r#""includes": {"caps": ["CAP_BPF", "CAP_KILL"]}"#),
        rule("neither", r#""excludes": {"caps": ["CAP_BPF", "CAP_KILL"]}"#),
        rule("arm", r#""includes": {"arches": ["arm", "arm64"]}"#),
        rule("not-arm", r#""excludes": {"arches": ["arm64"]}, "includes": {}"#),
        rule("new", r#""includes": {"minKernel": "5.10"}"#),
        rule("old", r#""excludes": {"minKernel": "5.10"}, "args": null"#),
    ];
    let profile = Profile::parse("p.json", with_rules("ERRNO", &rules.join(","))).unwrap();
    let kept = |abi, kernel, capabilities| {
        let resolved = profile.file.resolve(&Machine { abi, kernel, capabilities });
        resolved.syscalls.into_iter().flat_map(|rule| rule.names).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(kept(Abi::X86_64, Kernel(5, 9), &[]), "neither not-arm old");
    assert_eq!(kept(Abi::Aarch64, Kernel(5, 10), &["CAP_KILL"]), "arm new");
    assert_eq!(kept(Abi::X86_64, Kernel(6, 1), &["CAP_KILL", "CAP_BPF"]), "both not-arm new");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_resolved_form_has_only_keys_of_the_runtime_specification() {
    let text = r#"{"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 1, "defaultErrno": "ENOSYS",
        "archMap": [{"architecture": "SCMP_ARCH_AARCH64", "subArchitectures": null},
                    {"architecture": "SCMP_ARCH_X86_64", "subArchitectures": ["SCMP_ARCH_X32"]}],
        "syscalls": [{"name": "bpf", "action": "SCMP_ACT_ERRNO", "errno": "EPERM", "comment": "",
                      "args": [{"index": 1, "value": 18446744073709551615, "op": "SCMP_CMP_NE"}],
                      "includes": {"caps": ["CAP_BPF"]}}]}"#;
    let resolved = Profile::parse("p.json", text).unwrap().resolve(&["CAP_BPF"]);
    let expected = serde_json::json!({
        "defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 38, "architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X32"],
        "syscalls": [{ "names": ["bpf"], "action": "SCMP_ACT_ERRNO", "errnoRet": 1,
                       "args": [{ "index": 1, "value": u64::MAX, "valueTwo": 0, "op": "SCMP_CMP_NE" }] }],
    });
    assert_eq!(serde_json::to_value(resolved).unwrap(), expected);
}

#[test]
fn a_rule_without_a_number_gets_eperm_whatever_the_defaults_number() {
    let filter = compile(
        r#"{"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 38,
            "syscalls": [{"names": ["bpf"], "action": "SCMP_ACT_ERRNO"}]}"#,
    );
    assert_eq!(answer(&filter, libc::SYS_bpf, 0), errno(libc::EPERM));
    assert_eq!(answer(&filter, libc::SYS_read, 0), errno(libc::ENOSYS));
}

#[test]
fn a_rule_without_conditions_silences_a_narrower_refusal() {
    let narrow = r#"{"names": ["socket"], "action": "SCMP_ACT_KILL", "args": [{"value": 40, "op": "SCMP_CMP_EQ"}]}"#;
    let wide = r#"{"names": ["socket"], "action": "SCMP_ACT_ALLOW"}"#;
    let socket =
        |default, rules: [&str; 2]| answer(&compile(&with_rules(default, &rules.join(","))), libc::SYS_socket, 40);
    assert_eq!(socket("ERRNO", [narrow, wide]), ALLOW);
    assert_eq!(socket("ERRNO", [wide, narrow]), ALLOW);
    // Here the wide one only repeats the default.
    assert_eq!(socket("ALLOW", [wide, narrow]), KILL);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_deny_list_cannot_be_passed_by_another_abi() {
    let rules = r#""syscalls": [{"names": ["ptrace", "connect"], "action": "SCMP_ACT_ERRNO"}]"#;
    let answers = |architectures: &str| {
        let filter =
            compile(&format!(r#"{{"defaultAction": "SCMP_ACT_ALLOW", "architectures": [{architectures}], {rules}}}"#));
        let ask = |abi: Abi, number, first| bpf::evaluate(&filter, abi.audit(), number, &[first, 0, 0, 0, 0, 0]);
        let (x32_ptrace, x32_read) = (ask(Abi::X32, bpf::X32_BIT | 521, 0), ask(Abi::X32, bpf::X32_BIT, 0));
        [x32_ptrace, x32_read, ask(Abi::X86, 26, 0), ask(Abi::X86, 102, 3), ask(Abi::X86, 102, 1)]
    };
    let refused = errno(libc::EPERM);
    assert_eq!(answers(""), [KILL; 5]);
    assert_eq!(answers(r#""SCMP_ARCH_X32", "SCMP_ARCH_X86""#), [refused, ALLOW, refused, refused, ALLOW]);
}

#[test]
fn names_that_no_call_has_are_passed_over_and_listed() {
    let text = with_rules("ALLOW", r#"{"names": ["ptrac", "chown32", "send", "bpf"], "action": "SCMP_ACT_KILL"}"#);
    assert_eq!(Vec::from_iter(Profile::parse("p.json", &text).unwrap().resolve(&[]).unknown_names()), ["ptrac"]);
    assert_eq!(answer(&compile(&text), libc::SYS_bpf, 0), KILL);
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let rule = |rest: &str| with_rules("ERRNO", &format!(r#"{{"names": ["read"], {rest}}}"#));
    let both = r#"{"names": ["read"], "action": "SCMP_ACT_ALLOW", "args": [{"value": 3, "op": "SCMP_CMP_GT"}]},
                  {"names": ["read"], "action": "SCMP_ACT_KILL", "args": [{"value": 9, "op": "SCMP_CMP_EQ"}]}"#;
    let test = |value| format!(r#"{{"value": {value}, "op": "SCMP_CMP_EQ"}}"#);
    let many: Vec<_> = (0..1200).map(test).collect();
    let cases = [
        (rule(r#""action": "SCMP_ACT_ALOW""#), "p.json:2: unknown word `SCMP_ACT_ALOW`"),
        (rule(r#""action": "SCMP_ACT_ALLOW", "arg": []"#), "did you mean `args`?"),
        (rule(r#""action": "SCMP_ACT_ALLOW", "name": "write""#), "p.json:2: a rule has `name` or `names`"),
        (rule(r#""action": "SCMP_ACT_ALLOW", "errnoRet": 1"#), "p.json:2: this action returns no error"),
        (rule(r#""action": "SCMP_ACT_ERRNO", "errnoRet": 5000"#), "p.json:2: this is no error number"),
        (rule(r#""action": "SCMP_ACT_ERRNO", "errno": "EPREM""#), "did you mean `EPERM`?"),
        (rule(r#""action": "SCMP_ACT_LOG", "args": [{"index": 6, "op": "SCMP_CMP_EQ"}]"#), "has no argument 6"),
        (rule(r#""action": "SCMP_ACT_LOG", "includes": {"minKernel": "4"}"#), "`4` is not a kernel's version"),
        (rule(&format!(r#""action": "SCMP_ACT_LOG", "args": [{}]"#, many.join(","))), "longer than the kernel allows"),
        (with_rules("ERRNO", r#"{"action": "SCMP_ACT_ALLOW"}"#), "p.json:2: this rule names no system call"),
        (with_rules("ERRNO", both), "p.json:3: this rule and rule 1 can both match one call of `read`"),
        (r#"{"defaultAction": "SCMP_ACT_LOG", "architectures": ["amd64"]}"#.into(), "unknown architecture `amd64`"),
        ("{}".into(), "`defaultAction` is missing"),
    ];
    for (text, expected) in cases {
        let problem = Profile::parse("p.json", text).and_then(|profile| profile.compile(&[])).unwrap_err().to_string();
        assert!(problem.contains(expected), "{problem}");
    }
}
