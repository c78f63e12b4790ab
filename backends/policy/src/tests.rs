use sandrill_api::Limit;

use super::*;

fn applied(text: &str) -> Result<Policy, Problem> {
    let mut policy = Policy::default();
    policy.apply(&Document::parse("p.yaml", text)?).map(|()| policy)
}

#[test]
fn the_default_is_what_the_manual_says() {
    let policy = Policy::default();
    assert_eq!(policy.limits.get(Limit::Memory), Some(512 << 20));
    assert_eq!(policy.limits.get(Limit::Pids), Some(64));
    assert_eq!(policy.limits.get(Limit::WallTime), Some(5000));
    assert_eq!(policy.network.mode, NetworkMode::None);
    assert_eq!(policy.filesystem.places[Path::new("/tmp")], Place::Tmpfs);
}

#[test]
fn what_a_file_leaves_out_keeps_its_default() {
    assert_eq!(applied("# nothing yet\n").unwrap(), Policy::default());
    let mut expected = Policy::default();
    expected.limits.0.insert(Limit::Memory, 1 << 30);
    expected.limits.0.remove(&Limit::Pids);
    expected.syscalls.calls.insert("ptrace".parse().unwrap(), Decision::Always);
    expected.filesystem.places.insert("/usr/share".into(), Place::Hidden);
    let text =
        "limits: { memory: 1G, pids: Unlimited }\nsyscalls: { always: PTRACE }\nfilesystem: { hide: [/usr//share/] }";
    assert_eq!(applied(text).unwrap(), expected);
}

#[test]
fn minimal_allows_eleven_calls_and_no_exec() {
    let calls = Policy::load(Path::new("minimal"), Path::new("")).unwrap().syscalls.calls;
    assert_eq!(calls.len(), 11);
    assert!(calls.iter().all(|(call, decision)| *decision == Decision::Always && !call.name().starts_with("exec")));
}

#[test]
fn mistakes_are_pointed_at() {
    for (text, line, expected) in [
        ("syscalls:\n  never:\n    - read\n    - ptrase", 4, "did you mean `ptrace`?"),
        ("syscalls:\n  always: [bpf]\n  never: [bpf]", 3, "two meanings"),
        ("syscalls:\n  by_argument:\n    - { id: a, call: ioctl, when: { arg: 6, one_of: 1 } }", 3, "six arguments"),
        ("syscalls:\n  by_argument:\n    - { id: a, call: ioctl, when: { arg: 1 } }", 3, "tests nothing"),
        ("limits:\n  memory: 0", 2, "ambiguous"),
        ("filesystem:\n  read: [~/data]", 2, "absolute"),
        ("filesystem:\n  protect: [../x]", 2, "`..`"),
        ("filesystem:\n  read: /a\n  hide: /a", 3, "two meanings"),
        ("environment:\n  keep: [AWS_*]", 2, "in full"),
    ] {
        let problem = applied(text).unwrap_err();
        assert_eq!(problem.line.as_ref().unwrap().0, line, "{problem}");
        assert!(problem.message.to_string().contains(expected), "{problem}");
    }
}
