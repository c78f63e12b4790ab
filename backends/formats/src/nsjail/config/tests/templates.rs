use super::*;

const BLOCKS: &str = "mount {\n dst: '/a'\n}\n# shared\nmount {\n dst: '/b'\n}";

fn worker(text: &str, job_dir: &str, blocks: &str) -> Result<Config, Problem> {
    let fixed = [("TIMEOUT", "5"), ("NEW_USER", "false"), ("JOB", "7"), ("ptrace", "x"), ("IN_A_COMMENT", "x")];
    read_with(text, &[&fixed[..], &[("JOB_DIR", job_dir), ("SHARED_MOUNTS", blocks)]].concat())
}

#[test]
fn placeholders_are_filled_and_real_syntax_is_left() {
    let config = worker(WORKER, "/j", BLOCKS).unwrap();
    assert_eq!((config.time_limit, config.clone_newuser, config.hostname.as_str()), (5, false, "job-7"));
    assert_eq!(config.envar, ["PYTHONPATH=/j/lib:${PYTHONPATH}"]);
    assert_eq!(config.mount[3].src_content, b"export PATH=${PATH}:/job\n");
    assert_eq!(config.seccomp_string[0], "KILL {ptrace}");
    assert_eq!(config.unused_values(), ["IN_A_COMMENT", "ptrace"]);
    assert_eq!(worker(WORKER, "/j", "").unwrap().mount.len(), 2);
    assert_eq!(read_with("envar: 'A=${B}'", &[("B", "b")]).unwrap().envar, ["A=b"]);
}

#[test]
fn all_unset_placeholders_are_reported_at_once() {
    let problem = read_with(WORKER, &[("JOBDIR", "/j")]).unwrap_err();
    let names = "TIMEOUT (line 3), NEW_USER (line 4), JOB (line 5), JOB_DIR (line 10), SHARED_MOUNTS (line 14)\n";
    assert!(problem.message.to_string().contains(&format!("for {names}")), "{problem}");
    assert!(
        problem.message.to_string().contains("--set KEY=VALUE") && problem.message.to_string().contains("JOBDIR"),
        "{problem}"
    );
    assert!(
        read_with("seccomp_string: 'ALLOW { read, {MORE} }'", &[]).unwrap_err().message.to_string().contains("MORE")
    );
}

#[test]
fn a_value_in_a_string_stays_data() {
    let value = "\" rw: true #\\\n{JOB}";
    let mount = &worker(WORKER, value, "").unwrap().mount[0];
    assert_eq!((&mount.src, mount.rw), (&format!("{value}/main.py"), false));
}

#[test]
fn lines_are_the_files_own_after_a_value_of_many_lines() {
    let config = worker(WORKER, "a\nb", BLOCKS).unwrap();
    assert_eq!(config.lines_of("mount"), [9, 14, 14, 15]);
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|n| config.seccomp_line(n)),
        [None, Some(19), Some(20), Some(20), Some(21), None]
    );
    assert_eq!(config.seccomp_text().lines().nth(3), Some("DEFAULT ALLOW"));
    let line = |text: &str, blocks| worker(text, "/j", blocks).unwrap_err().line.unwrap().0;
    assert_eq!(line(&WORKER.replace("envar", "envr"), BLOCKS), 17);
    assert_eq!(line(WORKER, "\n\nmont {}"), 14);
}

#[test]
fn a_bare_path_needs_no_quotes() {
    for value in ["/a b", "'/a b'"] {
        assert_eq!(read_with("cwd: {DIR}", &[("DIR", value)]).unwrap().cwd, "/a b");
    }
}

#[test]
fn a_bad_value_is_named() {
    let message = |text: &str, value: &str| read_with(text, &[("A", value)]).unwrap_err().message.to_string();
    assert!(message("cwd: {A}", "~/tmp").starts_with("in the value of A"));
    assert!(message("port: {A}\ncwd: '/'", "").starts_with("A is empty"));
    assert!(message(&format!("cwd: '{}'", "{A}".repeat(100)), &"a".repeat(1 << 16)).contains("4 MiB"));
}

#[test]
fn format_strings_and_json_can_be_templates() {
    let plain = read("port: 1 mount { dst: '/a' } seccomp_string: 'KILL { ptrace }'");
    for text in [
        "port: {n} mount {{ dst: '{dir}' }} seccomp_string: 'KILL {{ ptrace }}'",
        r#"{"port": {n}, "mount": [{"dst": "${dir}"}], "seccompString": ["KILL { ptrace }"]}"#,
    ] {
        assert_eq!(read_with(text, &[("n", "1"), ("dir", "/a")]).unwrap(), plain);
    }
}
