//! What each construct means.

use super::*;

#[test]
fn the_public_entry_compiles_for_this_machine() {
    let filter = compile("main", "ALLOW { getpid }", &|_| Err(Default::default())).unwrap();
    assert_eq!(evaluate(&filter, bpf::NATIVE_ARCH, libc::SYS_getpid as u32, &[0; 6]), ALLOW);
}

#[test]
fn each_action_has_the_kernels_value() {
    for (action, value) in [
        ("ALLOW", 0x7fff_0000),
        ("LOG", 0x7ffc_0000),
        ("KILL", 0),
        ("KILL_THREAD", 0),
        ("DENY", 0),
        ("KILL_PROCESS", 0x8000_0000),
        ("USER_NOTIF", 0x7fc0_0000),
        ("ERRNO(65535)", 0x0005_ffff),
        ("TRAP(2)", 0x0003_0002),
        ("TRACE(0)", 0x7ff0_0000),
    ] {
        assert_eq!(decide(&format!("{action} {{ read }} DEFAULT ERRNO(9)"), READ, &[]), value, "{action}");
        assert_eq!(decide(&format!("DEFAULT {action}"), READ, &[]), value, "{action}");
    }
}

#[test]
fn the_first_match_wins_and_the_rest_is_killed() {
    let text = "ERRNO(1) { read { fd == 1 } } ALLOW { read { fd < 3 }, write {} }, ERRNO(2) { write } LOG {}";
    assert_eq!([1, 2, 3].map(|fd| decide(text, READ, &[fd])), [ERRNO | 1, ALLOW, KILL]);
    assert_eq!([WRITE, 2].map(|number| decide(text, number, &[])), [ALLOW, KILL]);
}

#[test]
fn another_architecture_is_killed_but_x32_gets_the_default() {
    let filter = with_files("ERRNO(1) { read } DEFAULT ALLOW", &[]).unwrap();
    assert_eq!(evaluate(&filter, 0x4000_0003, WRITE, &[0; 6]), KILL);
    assert_eq!(run(&filter, bpf::X32_BIT | READ, &[]), ALLOW);
}

#[test]
fn a_policy_counts_only_where_it_is_used() {
    let policies = "POLICY none {} POLICY a { ERRNO(1) { read } } POLICY b { USE none, USE a, ALLOW { read, write } }";
    assert_eq!(decide(policies, WRITE, &[]), KILL);
    assert_eq!(decide(&format!("{policies} USE b"), READ, &[]), ERRNO | 1);
    assert_eq!(decide(&format!("{policies} ERRNO(2) {{ read }} USE b"), READ, &[]), ERRNO | 2);
}

#[test]
fn a_long_chain_of_doubled_uses_does_not_multiply() {
    let chain: String = (1..=10_000).map(|n| format!("POLICY p{n} {{ USE p{0}, USE p{0} }}\n", n - 1)).collect();
    assert_eq!(decide(&format!("POLICY p0 {{ ALLOW {{ read {{ fd == 0 }} }} }} {chain} USE p10000"), READ, &[]), ALLOW);
}

#[test]
fn numbers_come_in_four_bases_and_may_be_negative() {
    for (text, value) in
        [("0", 0), ("42", 42), ("0xfF", 255), ("017", 15), ("0178", 15), ("0b101", 5), ("-2", u64::MAX - 1)]
    {
        assert!(holds(&format!("count == {text}"), &[0, 0, value]), "{text}");
    }
}

#[test]
fn a_constant_hides_a_call_or_an_argument_from_its_definition_on() {
    assert_eq!(decide("#define read 1\n# define read 1 ALLOW { read }", WRITE, &[]), ALLOW);
    assert_eq!(decide("ALLOW { read } #define read 1", READ, &[]), ALLOW);
    assert_eq!(decide("#define fd 7 ALLOW { read { fd == 7 } }", READ, &[0]), ALLOW);
}

#[test]
fn a_call_may_be_given_by_number_with_its_own_arguments() {
    let text = "ALLOW { SYSCALL[999](a, b, c, d, e, f) { f == 6 }, SYSCALL[-1](), SYSCALL[0x100000002] }";
    assert_eq!([999, u32::MAX, 2, 998].map(|n| decide(text, n, &[1, 2, 3, 4, 5, 6])), [ALLOW, ALLOW, ALLOW, KILL]);
    assert_eq!(decide(text, 999, &[]), KILL);
}

#[test]
fn operators_bind_in_kafels_order() {
    assert!(holds("fd & 3 == 1", &[5]));
    assert!(holds("fd | 2 & 4 == 1", &[1]));
    assert!(holds("(fd | 2) & 6 == 2", &[1]));
    assert!(holds("!fd == 1", &[2]));
    assert!(!holds("!fd == 1 && fd == 3", &[2]));
    assert!(holds("fd == 1 || fd == 2 && fd == 3", &[1]));
    assert!(holds("fd == 1, fd == 2 && fd == 3", &[1]));
    assert!(!holds("(fd == 1, fd == 2) && ((fd) == 3)", &[1]));
}

#[test]
fn a_narrow_argument_is_read_whole_only_beside_something_wide() {
    const DIRTY: u64 = 1 << 32 | 1;
    assert!(holds("fd == 1", &[DIRTY]));
    assert!(!holds("count == 1", &[0, 0, DIRTY]));
    assert!(!holds("fd == count", &[DIRTY, 0, 1]));
    assert!(!holds("fd == -1", &[u32::MAX.into()]));
    assert!(holds("fd & -1 | count & 0 == 1", &[DIRTY]), "operands that fold away have no width");
    assert_eq!(decide("ALLOW { read(fd) { fd == 1 } }", READ, &[DIRTY]), KILL);
}

#[test]
fn a_guard_keeps_a_rule_to_its_architectures() {
    let text = "ALLOW { open ON AMD64 { flags == 0 }, read ON { x86, arm64 }, nonsense(a) ON mips { b == 1 } }";
    assert_eq!([2, READ].map(|number| decide(text, number, &[])), [ALLOW, KILL]);
    let filter = compile_for(Arch::Aarch64, "main", text, &|_| Err(Default::default())).unwrap();
    assert_eq!([2, 63].map(|number| evaluate(&filter, Arch::Aarch64.audit(), number, &[0; 6])), [KILL, ALLOW]);
}

#[test]
fn comments_are_skipped_and_two_stars_do_not_end_one() {
    let text = "// é\r\nALLOW /* a * b\n ***/ { read /* **/, write /* */ }\r\n";
    assert_eq!([READ, WRITE].map(|number| decide(text, number, &[])), [ALLOW, KILL]);
}

#[test]
fn an_include_stands_for_its_files_text() {
    let files = [("a", "#include \"b\"\n"), ("b", "#define OUT 1"), ("c", "write { fd == OUT } /* open")];
    let filter = with_files("#include \"a\" \"b\"; ALLOW { read,\n#include \"c\"\n}", &files).unwrap();
    assert_eq!([1, 2].map(|fd| run(&filter, WRITE, &[fd])), [ALLOW, KILL]);
}

#[test]
fn the_deepest_conditions_that_kafel_takes_compile() {
    assert!(holds(&format!("{}fd == 1{}", "fd == 2 || (".repeat(199), ")".repeat(199)), &[1]));
    assert!(holds(&format!("{}fd == 1{}", "!(".repeat(199), ")".repeat(199)), &[2]));
    assert!(holds(&format!("fd{} == 1", " & (buf | count)".repeat(150)), &[3, 4, 1]));
}

#[test]
fn every_call_can_have_a_condition_of_its_own() {
    let calls = Arch::X86_64.calls();
    let text: String =
        calls.iter().map(|(name, call)| format!("ERRNO({0}) {{ {name}(a) {{ a == {0} }} }}", call.number)).collect();
    let filter = with_files(&text, &[]).unwrap();
    for number in calls.values().map(|call| call.number) {
        assert_eq!([number, 9999].map(|a| run(&filter, number, &[a.into()])), [ERRNO | number, KILL]);
    }
}

#[test]
fn the_table_agrees_with_the_syscalls_crate() {
    for (arch, count) in [(Arch::X86_64, 382), (Arch::Aarch64, 321)] {
        assert_eq!(arch.calls().len(), count);
        for (name, call) in arch.calls() {
            assert!(arch.usual_number(name).is_none_or(|number| number == call.number), "{name}");
            assert!(call.arguments.len() <= 6, "{name}");
        }
    }
}

#[test]
fn an_expanded_policy_compiles_to_the_same_filter_without_its_files() {
    let files = [("a", "#define TWO 0x2 // a comment\n#include \"b\"\n/* unfinished"), ("b", "ERRNO(7) { write }")];
    let text = "/* #include \"absent\" */ #include \"a\";ALLOW { read { fd <= TWO || fd == -1 } } DEFAULT LOG";
    let include = |name: &str| Ok((name.into(), files.iter().find(|file| file.0 == name).unwrap().1.into()));
    let expanded = expand("main", text, &include).unwrap().unwrap();
    assert_eq!(with_files(&expanded, &[]).unwrap(), with_files(text, &files).unwrap());
    assert_eq!(expand("main", &expanded, &include).unwrap(), None);
}
