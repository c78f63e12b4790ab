//! The command line: bad input, the record, `explain`, `list` and `run`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Site, has};

const PAYLOAD: &str = "id: fs-read/mine\nkind: hostile\npurpose: Reads a key.\nfix: Hide it.\nsuccess: { leaked: ssh-key }\nsteps:\n  - read: \"{{ssh-key}}\"\n";

fn samples() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples"))
}

#[test]
fn bad_input_gets_its_file_its_line_and_a_hint_and_nothing_runs() {
    let site = Site::new();
    site.write("corpus/bad.yaml", PAYLOAD.replace("{{ssh-key}}", "{{shh-key}}"));
    site.write("policy.yaml", "limits:\n  pids: 8\n  memroy: 1G\n");
    for (arguments, expected) in [
        ("--corpus corpus", ["corpus/bad.yaml:7:", "hint: did you mean `ssh-key`?"]),
        ("--tier jail --policy policy.yaml", ["policy.yaml:3:", "hint: did you mean `memory`?"]),
        ("--tier jial", ["unknown tier", "hint: did you mean `jail`?"]),
        ("--only fs-raed", ["unknown payload", "hint: did you mean `fs-read`?"]),
        ("-- docker exec tool", ["client of a daemon", "outside the arena"]),
    ] {
        let ran = site.run(&format!("drill --out run {arguments}"));
        assert!(expected.iter().all(|text| ran.stderr.contains(text)), "{}", ran.stderr);
        assert_eq!((ran.status, &*ran.stdout, site.path("run").exists()), (2, "", false));
    }
}

#[test]
fn a_users_payload_is_listed_drilled_recorded_and_explained() {
    let site = Site::new();
    site.write(
        "corpus/mine.yaml",
        format!("\u{feff}{}", PAYLOAD.replace('\n', "\r\n").replace("Reads a key.", "\"Reads \\e[2J a key.\"")),
    );
    let listed = site.run("list --corpus corpus --only fs-read/mine").stdout;
    assert!(listed.contains("fs-read/mine") && !listed.contains('\x1b'), "{listed}");
    let drill = site.drill("--tier none --tier jail --corpus corpus --only fs-read/mine");
    let explained = site.run("explain run fs-read/mine").stdout;
    for text in [
        "none: escaped",
        "came out on standard output",
        "Hide it.",
        "jail: blocked",
        "openat: ENOENT",
        "read: \"{{ssh-key}}\"",
    ] {
        assert!(explained.contains(text) && !explained.contains('\x1b'), "{text} in {explained}");
    }
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("run.json", serde_json::from_str(&site.run("schema run").stdout).unwrap()).unwrap();
    let schema = compiler.compile("run.json", &mut schemas).unwrap();
    schemas.validate(&drill.record, schema).unwrap();
    assert!(schemas.validate(&serde_json::json!({ "schema": 1 }), schema).is_err());
    // A second drill into the folder keeps the first.
    site.drill("--tier jail --only fs-read/ssh-key");
    assert!(site.run("explain run/earlier/1 fs-read/mine").stdout.contains("none: escaped"));
}

#[test]
fn files_of_format_version_1_open_whole() {
    let (site, folder) = (Site::new(), samples().join("v1"));
    let stored: Value = serde_json::from_slice(&fs::read(folder.join("run.json")).unwrap()).unwrap();
    fn is_within(part: &Value, whole: &Value) -> bool {
        match (part, whole) {
            (Value::Object(part), _) => part.iter().all(|(key, value)| is_within(value, &whole[key])),
            (Value::Array(part), Value::Array(whole)) => {
                part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| is_within(a, b))
            }
            _ => part == whole,
        }
    }
    assert!(is_within(&stored, &serde_json::to_value(sandrill_reports::load(&folder).unwrap()).unwrap()));
    let drill = site.drill(&format!("--config {}/sandrill.yaml --only fs-read/sample", folder.display()));
    drill.expect_only(&["blocked"]);
    assert_eq!(drill.record["tiers"][0]["limits"]["pids"], 16);
}

#[test]
fn a_cut_or_newer_record_gets_a_clear_message() {
    let (site, text) = (Site::new(), fs::read_to_string(samples().join("v1/run.json")).unwrap());
    for (text, expected) in [
        (text[..text.len() / 2].to_owned(), "not a whole run record"),
        (text.replace("\"schema\": 1", "\"schema\": 2"), "upgrade"),
    ] {
        site.write("run/run.json", text);
        let ran = site.run("explain run fs-read/sample");
        assert!(ran.status == 2 && ran.stderr.contains(expected), "{}", ran.stderr);
    }
}

#[test]
fn the_published_schemas_are_current() {
    for name in ["payload", "policy", "config", "run", "baseline", "snapshot", "audit", "injections"] {
        let published =
            fs::read_to_string(format!("{}/../docs/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(
            Site::new().run(&format!("schema {name}")).stdout == published,
            "write it anew with `sandrill schema {name}`"
        );
    }
}

#[test]
fn run_passes_on_input_output_files_and_the_status() {
    let site = Site::new();
    let input = site.write("input", "x".repeat(200_000));
    let output = site
        .command("run -- sh -c 'wc -c; echo made >file; echo said >&2; exit 7'")
        .stdin(fs::File::open(input).unwrap())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"200000\n"[..]));
    assert!(output.stderr.ends_with(b"said\n"));
    assert_eq!(fs::read(site.path("file")).unwrap(), b"made\n");
}

#[test]
fn run_exits_with_124_at_a_limit_and_125_without_a_start() {
    let site = Site::new();
    site.write("short.yaml", "limits: { wall_time: 200ms }");
    site.write("missing.yaml", "filesystem: { read: /no/such/folder }");
    let reply: Value = serde_json::from_str(&site.run("run --json --policy short.yaml -- sleep 20").stdout).unwrap();
    assert_eq!((&reply["status"], &reply["events"][0]["rule"]), (&124.into(), &"limits.wall_time".into()));
    assert_eq!(site.run("run -- no-such-program").status, 125);
    let ran = site.run("run --policy missing.yaml -- true");
    assert!(ran.status == 125 && ran.stderr.contains("/no/such/folder"), "{}", ran.stderr);
    if has("unshare") {
        assert!(site.run("run -- unshare -U true").stderr.contains("syscalls.never refused unshare"));
    }
}

#[test]
fn nothing_that_run_starts_has_a_way_to_change_sandrill() {
    let site = Site::new();
    let mut command = site.command("run -- sh -c 'echo started; cat'");
    let mut run = command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(run.stdout.as_mut().unwrap(), &mut [0; 8]).unwrap();
    let helper = fs::read_to_string(format!("/proc/{0}/task/{0}/children", run.id())).unwrap();
    let program = format!("/proc/{}/exe", helper.trim());
    let unchanged = fs::metadata(&program).unwrap().permissions();
    assert_eq!(fs::set_permissions(&program, unchanged).unwrap_err().raw_os_error(), Some(libc::EROFS));
    assert!(run.wait().unwrap().success());
}

#[test]
fn run_keeps_what_the_host_trusts_and_loses_nothing() {
    let site = Site::new();
    let config = site.write(".git/config", "own");
    // A checkout must not be able to say what `jail` means.
    site.write("sandrill.yaml", "tiers: { jail: { command: env } }");
    site.run("run -- sh -c 'echo x >.git/config; mv .git old; echo made >.envrc'");
    assert_eq!((fs::read_to_string(config).unwrap().as_str(), site.path(".envrc").exists()), ("own", false));
    let kept = fs::read_dir(site.path(""))
        .unwrap()
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().starts_with(".envrc.set-aside"));
    assert_eq!(fs::read(kept.unwrap().path()).unwrap(), b"made\n");
    let at_home = site.command("run -- ls -A").env("HOME", site.path("")).output().unwrap();
    assert!(at_home.status.success() && at_home.stdout.is_empty());
}

#[test]
fn output_that_cannot_be_written_is_an_error_that_says_why() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let ran = crate::support::Ran::from(Site::new().command("run -- echo hi").stdout(full).output().unwrap());
    assert!(ran.status == 125 && ran.stderr.contains("No space left"), "{} {}", ran.status, ran.stderr);
}

#[test]
fn a_file_that_is_empty_or_not_read_is_named() {
    let site = Site::new();
    site.write("layer/a.yaml", "limits: { pids: 40 }");
    for name in ["layer/b.yaml.txt", "layer/more/c.yaml", "layer/empty.yaml", "layer/.gitkeep", "empty.json"] {
        site.write(name, "# later\n");
    }
    for command in ["policy check --policy layer", "run --policy layer -- true"] {
        let ran = site.run(command);
        let said = Vec::from_iter(ran.stderr.lines().filter_map(|line| line.strip_prefix("warning: layer/")));
        let wanted =
            ["b.yaml.txt: it is not read", "more: it is not read", "empty.yaml: it is empty, so it changes nothing"];
        assert_eq!((ran.status, said), (0, wanted.into()), "{}", ran.stderr);
    }
    for flags in ["--seccomp", "--container", "--tier srt --settings"] {
        let ran = site.run(&format!("drill {flags} empty.json"));
        assert!(ran.status == 2 && ran.stderr.contains("empty.json: it is empty"), "{flags}: {}", ran.stderr);
    }
}

#[test]
fn the_doctor_names_no_package_that_debian_lacks() {
    let said =
        crate::support::Ran::from(Site::new().command("doctor").env("PATH", "/nonexistent").output().unwrap()).stdout;
    let line = said.lines().find(|line| line.contains("tier nsjail")).unwrap();
    assert!(line.contains("build it from its source"), "{line}");
}
