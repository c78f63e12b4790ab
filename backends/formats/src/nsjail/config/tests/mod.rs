mod flags;
mod properties;
mod templates;

use std::path::Path;

use sandrill_config::read_text;

use super::*;

const WORKER: &str = include_str!("../fixtures/worker.cfg");
const SERVICE: &str = include_str!("../fixtures/service.cfg");
const SERVICE_JSON: &str = include_str!("../fixtures/service.json");

fn read_with(text: &str, values: &[(&str, &str)]) -> Result<Config, Problem> {
    Config::read("jail.cfg", text, &values.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
}

fn read(text: &str) -> Config {
    read_with(text, &[]).unwrap_or_else(|problem| panic!("{problem}"))
}

#[test]
fn only_what_differs_from_the_defaults_is_named_and_written() {
    assert_eq!(Config::FIELDS.len(), 101);
    let config = read("time_limit: 600 rlimit_nofile: 32 rlimit_fsize: 2\nuser_net {}");
    assert_eq!(config.changed_fields(), ["rlimit_fsize", "user_net"]);
    assert_eq!(config.to_text(), "# Written by sandrill.\nrlimit_fsize: 2\nuser_net {\n}\n");
    assert_eq!(read(&Config::default().to_text()), Config::default());
}

#[test]
fn text_and_json_read_the_same() {
    assert_eq!(read(SERVICE), read(SERVICE_JSON));
    assert_eq!(read(SERVICE).mount[0].src_content, b"hi\xff\xff");
    assert_eq!(read(SERVICE_JSON).line_of("rlimit_as"), Some(5));
    assert_eq!(read(SERVICE_JSON).line_of("log_file"), None);
}

#[test]
fn every_spelling_reads_as_the_plain_one() {
    for (odd, plain) in [
        ("cwd: '/a' \"b\"\n'#c' # comment", "cwd: \"/ab#c\""),
        (r#"name: "\x41\101\u0041\a\?\'""#, r#"name: "AAA\007?'""#),
        ("mount: < dst: 'a'; rw: t, >; mount [{dst: 'b'}]", "mount { dst: 'a' rw: true } mount { dst: 'b' }"),
        ("pass_fd: [0x10, 010, - 1] pass_fd: []", "pass_fd: 16 pass_fd: 8 pass_fd: -1"),
        ("mode: 3 daemon: True silent: 1 clone_newns: f", "mode: EXECVE daemon: true silent: true clone_newns: false"),
        ("use_switchroot: true rlimit_mlock: 1", "no_pivotroot: true rlimit_memlock: 1"),
        ("user_net { enable: false tcp_ports: '80' }", "# nothing"),
        (
            "user_net { enable: true ip: '192.0.2.2' tcp_ports: '80' no_map_gw: true }",
            "user_net { backend: PASTA ip4: '192.0.2.2' pasta { tcp_map_in: '80' map_gw: false } }",
        ),
    ] {
        assert_eq!(read(odd), read(plain), "{odd}");
    }
}

#[test]
fn fields_from_outside_the_schema_load_and_are_not_written() {
    let config = read("chroot_dir: '/srv' is_root_rw: true mount { dst: '/a' needs_mount_propagation: true }");
    assert_eq!(config.changed_fields(), ["mount", "chroot_dir", "is_root_rw"]);
    let plain = "mount { src: '/srv' dst: '/' is_bind: true rw: true is_dir: true } mount { dst: '/a' }";
    assert_eq!(read(&config.to_text()), read(plain));
}

#[test]
fn each_mistake_gets_its_line_and_a_hint() {
    for (text, line, what, hint) in [
        (" ", 1, "empty", "right one"),
        ("\ntime_limt: 1", 2, "unknown field `time_limt`", "`time_limit`"),
        ("mount {\n dst: 'a'\n isbind: true }", 3, "unknown field", "`is_bind`"),
        ("{\n\"timeLimt\": 1}", 2, "unknown field", "`time_limit`"),
        ("proc_path: '/p'", 1, "unknown field", ""),
        ("mode: once", 1, "unknown mode", "`ONCE`"),
        ("mode: 4", 1, "unknown mode", "LISTEN"),
        ("mode: 'ONCE'", 1, "takes a name", "unquoted"),
        ("port: 0\n\nport: 0", 3, "twice", "line 1"),
        ("\nmount {\n src: 'a' }", 2, "no `dst`", "add"),
        ("rlimit_as: 512M", 1, "whole number", "MiB"),
        ("port: -1", 1, "from 0 to 4294967295", "plain"),
        ("daemon: yes", 1, "true or false", "true"),
        ("cwd: tmp", 1, "a string", "quotes"),
        ("cwd: /tmp", 1, "unexpected `/`", "quotes"),
        ("cwd: ['a']", 1, "not a list", "single"),
        ("mount: 1", 1, "a block", "between"),
        ("cwd 'a'", 1, "no colon", "cwd:"),
        ("port:\ncwd: 'a'", 1, "no value", "remove"),
        ("port = 1", 1, "unexpected `=`", "name: value"),
        ("// note", 1, "unexpected", "`#`"),
        ("{% if x %}", 1, "unexpected `%`", "render"),
        ("cwd: 'a\n'", 1, "not closed", "line"),
        ("\nmount {\n dst: 'a'\n", 2, "not closed", "`}`"),
        ("mount { dst: 'a' >", 1, "a field's name", "brackets"),
        ("pass_fd: [1 2]", 1, "`,` or `]`", "list"),
        (r"cwd: '\q'", 1, r"`\q`", "backslash"),
        (r"cwd: '\377'", 1, "not UTF-8", "escapes"),
        ("{\"port\": 1\n\"cwd\": \"a\"}", 2, "`,` or `}`", "comma"),
        ("{}\n{}", 2, "end of the file", "one object"),
        (r#"{"mount": [{"dst": "a", "srcContent": "a b"}]}"#, 1, "base64", "encode"),
        ("pivot_root_only: true", 1, "older nsjail", "mounts"),
        ("user_net {\n tcp_ports: '80' }", 2, "older nsjail", "enable: true"),
        (&"a {".repeat(100_000), 1, "limit of 16", "brackets"),
        (&format!("a: {}", "[".repeat(100_000)), 1, "limit of 16", "brackets"),
    ] {
        let problem = read_with(text, &[]).unwrap_err();
        let (said, hinted) = (&problem.message.what, &problem.message.hint);
        assert!(said.contains(what) && hinted.contains(hint), "{problem}");
        assert_eq!(problem.line.as_ref().unwrap().0, line, "{problem}");
    }
}

#[test]
fn the_shared_samples_load_and_read_back() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples/nsjail");
    let Ok(files) = folder.read_dir() else {
        eprintln!("skipped: {} is absent", folder.display());
        return;
    };
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let config = Config::read(&path.display().to_string(), &read_text(&path).unwrap(), &BTreeMap::new());
        let config = config.unwrap_or_else(|problem| panic!("{problem}"));
        assert_eq!(read(&config.to_text()), config, "{}", path.display());
    }
}
