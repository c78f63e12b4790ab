//! What is refused, and how the refusal reads.

use super::*;

#[track_caller]
fn assert_refused(text: &str, part: &str) {
    let message = with_files(text, &[]).unwrap_err().message.to_string();
    assert!(message.contains(part) && message.contains('\n'), "{text:.80}: {message}");
}

#[test]
fn an_unknown_name_gets_the_nearest_known_one() {
    for (text, part) in [
        ("ALLOW { wrte }", "did you mean `write`?"),
        ("ALLOW { fstat }", "did you mean `newfstat`?"),
        ("ALLOW { sync_file_range2 }", "ON aarch64"),
        ("#define my_call 9 ALLOW { my_cal }", "did you mean `my_call`?"),
        ("POLICY unused { ALLOW { read { cont == 1 } } }", "did you mean `count`?"),
        ("#define LIMIT 1 ALLOW { read { fd < LIMT } }", "did you mean `LIMIT`?"),
        ("ALLOW { read(a) { fd == 1 } }", "use one of: a"),
        ("ALLOW { SYSCALL[0] { fd == 1 } }", "unknown argument or constant `fd`"),
        ("POLICY files {} USE file", "did you mean `files`?"),
        ("POLICY own { USE own }", "unknown policy `own`"),
        ("ALLOW { read ON arch64 }", "did you mean `aarch64`?"),
        ("allow { read }", "did you mean `ALLOW`?"),
    ] {
        assert_refused(text, part);
    }
}

#[test]
fn each_mistake_says_what_is_wrong() {
    for (text, part) in [
        ("// nothing", "is empty"),
        ("DEFAULT ALLOW /* **/", "never ends"),
        ("DEFAULT ALLOW DEFAULT KILL", "given twice"),
        ("DEFAULT ERRNO(65536)", "out of range"),
        ("#define E 1 DEFAULT ERRNO(E)", "expected a number"),
        ("#define A 1 #define A 2", "already defined as 1"),
        ("#define A 18446744073709551616", "64 bits"),
        ("# a comment", "starts with `//`"),
        ("POLICY a {} POLICY a {}", "defined twice"),
        ("POLICY ALLOW {}", "expected a policy's name"),
        ("POLICY a { ALLOW {} KILL {} }", "between blocks"),
        ("ALLOW {}, DEFAULT KILL", "expected an action"),
        ("ALLOW { read, }", "expected a system call"),
        ("ALLOW { read write }", "between calls"),
        ("ALLOW { read", "the end of the policy"),
        ("ALLOW { read(a, a) }", "named twice"),
        ("ALLOW { read(a, b, c, d, e, f, g) }", "at most 6"),
        ("ALLOW { read ON { amd64, x86_64 } }", "given twice"),
        ("ALLOW { read { fd = 1 } }", "compare with `==`"),
        ("ALLOW { read { fd & 1 } }", "expected a comparison"),
        ("ALLOW { read { 1 < fd < 3 } }", "expected a value"),
        ("ALLOW { read { (fd == 1 } }", "expected `)`"),
        ("#include <a>\n", "malformed include"),
        ("#include\"a\"\n", "malformed include"),
        ("#include \"a\"\n", "cannot include `a`: no such file"),
    ] {
        assert_refused(text, part);
    }
}

#[test]
fn a_problem_points_at_its_own_file_and_line() {
    let files = [("good", "\n\n\n"), ("bad", "/*\n*/ ALLOW {\n  wrte\n}")];
    let problem = with_files("#include \"bad\"\n", &files).unwrap_err();
    assert_eq!((problem.file.as_str(), problem.line), ("dir/bad", Some((3, "  wrte".into()))));
    let problem = with_files("#include \"good\"\nUSE it\n", &files).unwrap_err();
    assert_eq!((problem.file.as_str(), problem.line), ("main", Some((2, "USE it".into()))));
}

#[test]
fn includes_cannot_loop_or_multiply() {
    let refusal = |include: &Include| compile("main", "#include \"a\";", include).unwrap_err().message.to_string();
    assert!(refusal(&|name| Ok((name.into(), "#include \"a\";".into()))).contains("including itself"));
    assert!(refusal(&|name| Ok((name.into(), format!("#include \"{name}a\";")))).contains("16 deep"));
    assert!(refusal(&|name| Ok((name.into(), " ".repeat(2 << 20)))).contains("2 MiB"));
    let doubling = |name: &str| {
        let text = if name.len() < 15 { format!("#include \"{name}a\" \"{name}b\";") } else { String::new() };
        Ok((name.to_string(), text))
    };
    assert!(refusal(&doubling).contains("1024 includes"));
}

#[test]
fn depth_and_length_are_bounded() {
    for condition in ["(".repeat(20_000), "!".repeat(20_000), "fd | (".repeat(5000), "fd == 1, ".repeat(300)] {
        assert_refused(&format!("ALLOW {{ read {{ {condition}"), "200 levels deep");
    }
    let conditions: String = (0..3000).map(|n| format!("ALLOW {{ read {{ fd == {n} }} }}")).collect();
    assert_refused(&conditions, "4064 BPF instructions");
    let numbers: String = (0..3000).map(|n| format!("ALLOW {{ SYSCALL[{}] }}", 2 * n)).collect();
    assert_refused(&numbers, "4064 BPF instructions");
    assert_refused(&format!("#define {} 1 ALLOW {{ wrte }}", "a".repeat(1 << 20)), "did you mean `write`?");
    assert_refused(&" ".repeat(3 << 20), "2 MiB");
}
