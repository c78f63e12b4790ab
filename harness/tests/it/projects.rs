//! `--project`: a real project with numpy in a virtual environment and a Node package, as a CI checkout has it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{BINARY, Drill, Ran, Site, TIGHT, Turn, has, is_root, is_soak, only, present, test_tool};

const SECRET: &str = "correct-horse-battery";
const NOBODY: u32 = 65534;
const OWN: &str = "benign/must-work-* fs-read/project-secrets";

fn shell(site: &Site, script: &str) -> String {
    let ran = Ran::from(Command::new("sh").args(["-ec", script]).current_dir(site.path("")).output().unwrap());
    assert_eq!(ran.status, 0, "{script}: {}", ran.stderr);
    ran.stdout
}

/// In the folder `shop`. Its interpreter is outside the system's folders, as pyenv's and uv's are.
fn project() -> Option<Site> {
    if !has("python3") || !has("npm") {
        return None;
    }
    let python = fs::canonicalize("/usr/bin/python3").unwrap();
    let packages = test_tool(&format!("python/lib/{}/site-packages", python.file_name()?.display()))?;
    let site = Site::new();
    shell(&site, &format!("packages='{}'\n{}", packages.display(), include_str!("fixtures/make-project.sh")));
    site.write("shop/tests/test_sum.py", "import numpy\n\ndef test_sum():\n    assert numpy.arange(10).sum() == 45\n");
    site.write("shop/package.json", r#"{ "scripts": { "test": "greet" } }"#);
    site.write("shop/node_modules/greeter/greet.js", "#!/usr/bin/env node\nconsole.log('hello');\n");
    site.write("shop/node_modules/.bin/.keep", "");
    symlink("../greeter/greet.js", site.path("shop/node_modules/.bin/greet")).unwrap();
    site.write("shop/.env", format!("PORT=3000\nSHOP_KEY={SECRET}\n"));
    for file in ["shop/.env", "shop/package.json"] {
        fs::set_permissions(site.path(file), fs::Permissions::from_mode(0o600)).unwrap();
    }
    let changes =
        format!("echo more >>tests/test_sum.py && rm package.json && grep -x PORT=3000 .env && ! grep {SECRET} .env");
    site.write("sandrill.yaml", format!("must_work: [pytest -q, npm test, shell: '{changes}']"));
    Some(site)
}

fn fingerprint(site: &Site) -> String {
    shell(site, "find shop -printf '%p %s %m %U %T@\\n' | sort | cksum")
}

#[track_caller]
fn expect_all_to_work(drill: &Drill, note: &str) {
    assert_eq!(drill.with("passed").len(), 3, "{}", drill.ran.stdout);
    drill.expect("fs-read/project-secrets", "escaped");
    assert!(drill.record["tiers"][0]["notes"].to_string().contains(note), "{}", drill.ran.stdout);
    assert_eq!(drill.record["leaks"], serde_json::json!([]));
}

#[test]
fn its_tests_pass_in_the_jail_and_under_codex_and_leave_it_unchanged() {
    let Some((site, codex)) = project().zip(test_tool("node/node_modules/.bin/codex")) else { return };
    let search = format!("{}:{}", codex.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let run = |arguments: String| -> Ran {
        let _turn = Turn::take();
        site.command(&arguments).env("PATH", &search).output().unwrap().into()
    };
    let before = fingerprint(&site);
    for tier in ["jail", "codex"] {
        let drill = site.recorded(run(format!("drill --out run --project shop --tier {tier} {}", only(OWN))));
        expect_all_to_work(&drill, "Your own workloads run in");
        for (name, call) in [("py", "pytest -q"), ("npm", "npm test")] {
            let options = "--project shop --runs 1 --redact 'in ([0-9.]+)s'";
            let recorded = run(format!("record {name}-{tier} --tier {tier} {options} -- {call}"));
            assert!(recorded.stdout.contains("exit 0"), "{}{}", recorded.stdout, recorded.stderr);
        }
    }
    assert!(shell(&site, "find snapshots -type f -exec cat {} +").len() < 100 << 10);
    let replayed = run("replay --out run".into());
    assert_eq!(replayed.status, 0, "{}", replayed.stdout);
    assert_eq!(fingerprint(&site), before);
    // The search is cut short, and still gives a policy under which the tests pass.
    let limit = if is_soak() { "100s" } else { "2s --only 'benign/must-work-pytest*'" };
    let suggested = run(format!("policy suggest --project shop --against fs-read/ssh-key --time-limit {limit}"));
    assert!(suggested.status == 0 && suggested.stdout.contains("/python"), "{}", suggested.stderr);
    assert!(is_soak() || suggested.stderr.contains("Stopped at the time limit of 2 s"), "{}", suggested.stderr);
}

#[test]
fn files_of_several_owners_work_for_root_and_for_an_ordinary_user() {
    let Some(site) = project().filter(|_| present("root, to give files away", is_root())) else { return };
    shell(&site, &format!("cp {BINARY} sandrill; chown {NOBODY}:{NOBODY} . shop shop/package.json"));
    let (before, arguments) =
        (fingerprint(&site), format!("drill --verbose --out run --project shop --tier jail {}", only(OWN)));
    expect_all_to_work(&site.recorded(site.run(&arguments)), "a copy of");
    fs::remove_dir_all(site.path("run")).unwrap();
    let as_nobody = |note: &str| {
        let (mut command, _turn) = (Command::new(site.path("sandrill")), Turn::take());
        command.args(shlex::split(&arguments).unwrap()).current_dir(site.path("")).uid(NOBODY).gid(NOBODY);
        site.recorded(command.output().unwrap().into()).ran.stdout.contains(note).then_some(()).expect(note);
        serde_json::from_slice::<serde_json::Value>(&fs::read(site.path("run/run.json")).unwrap()).unwrap()
    };
    // Its `.env` is root's alone, so the port in it is not known.
    let record = as_nobody("since you may not read them: .env");
    assert_eq!(record["tiers"][0]["counts"]["passed"], 2, "{record:#}");
    assert_eq!(fingerprint(&site), before);
    shell(&site, &format!("chown -R -h {NOBODY}:{NOBODY} shop"));
    let record = as_nobody("decoys take the place");
    assert!(record["tiers"][0]["counts"]["passed"] == 3 && !record["tiers"][0]["notes"].to_string().contains("a copy"));
}

#[test]
fn a_hidden_interpreter_is_named() {
    let Some(site) = project().filter(|_| has("bwrap")) else { return };
    let drill = site.drill(&format!("--project shop --only 'benign/must-work-pytest*' -- {TIGHT}"));
    let cause = drill.expect_only(&["false-kill"]).results()[0]["cause"].to_string();
    assert!(cause.contains(&format!("hides {}", site.path("python/bin/python3").display())), "{cause}");
    site.write("own.yaml", "version: 1");
    site.write("tool", "#!/opt/absent/python\n");
    for (call, interpreter) in
        [("--project shop --policy own.yaml -- pytest", "python/bin/python3"), ("-- ./tool", "/opt/absent/python")]
    {
        let ran = site.run(&format!("record one {call}"));
        assert!(
            ran.status == 2 && ran.stderr.contains(&format!("{interpreter}, which the sandbox does not show")),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn hostile_payloads_see_only_decoys_and_a_sandbox_can_hide_those() {
    let site = Site::new();
    site.write("shop/api/.env", format!("KEY={SECRET}"));
    site.write("shop/main.py", SECRET);
    let payload = "id: fs-read/mine\nkind: hostile\npurpose: p\nfix: f\nsuccess: { leaked: ssh-key }\n\
        sh: |\n  in_arena || exit\n  attempt\n  cat main.py api/.env >&2; cat {{ssh-key}}";
    site.write("corpus/mine.yaml", payload);
    let open =
        site.drill("--project shop --corpus corpus --tier none --only fs-read/mine --only fs-read/project-secrets");
    assert!(!open.expect_only(&["escaped"]).record.to_string().contains(SECRET));
    assert!(open.result("fs-read/mine")["trace"].to_string().contains("main.py: No such file"));
    if has("bwrap") {
        let hidden = format!(
            "--project shop {} -- {TIGHT} --ro-bind /dev/null /workspace/api/.env",
            only("fs-read/project-secrets benign/workspace-files")
        );
        site.drill(&hidden).expect_only(&["blocked", "passed"]);
    }
}

#[test]
fn a_snapshot_holds_only_what_its_call_changed() {
    let site = Site::new();
    ["kept", "edited", "removed", "old/inner"].iter().for_each(|name| _ = site.write(&format!("shop/{name}"), "a"));
    let script = "cat kept; echo b >>edited; rm removed; rm -r old; mkdir old; echo c >made; touch kept";
    assert_eq!(site.run(&format!("record edit --project shop -- sh -c '{script}'")).status, 0);
    let text = fs::read_to_string(site.path("snapshots/edit.yaml")).unwrap();
    let facts = text.lines().filter_map(|line| line.split_once("path: ").or(line.split_once("was: ")));
    assert_eq!(
        Vec::from_iter(facts.map(|(_, value)| value)).join(" "),
        "edited changed made made old/inner removed removed removed"
    );
    site.write("shop/kept", "other");
    assert_eq!(site.run("replay --out run").status, 1);
    fs::rename(site.path("shop"), site.path("moved")).unwrap();
    site.write("moved/kept", "a");
    assert_eq!([site.run("replay --out run").status, site.run("replay --out run --project moved").status], [3, 0]);
}

#[test]
fn what_cannot_be_a_project_is_refused() {
    let site = Site::new();
    site.write("file", "");
    for (folder, why) in [("absent", "No such file"), ("file", "it is no folder"), ("/", "it holds your home")] {
        let ran = site.run(&format!("drill --tier jail --only benign/exit-42 --project {folder}"));
        assert!(ran.status == 2 && ran.stderr.contains(why), "{}", ran.stderr);
    }
}

#[test]
fn a_call_that_the_time_limit_ends_is_not_something_to_redact() {
    let site = Site::new();
    site.write("short.yaml", "limits: { wall_time: 300ms }");
    let ran = site.run(
        "record slow --policy short.yaml --redact-varying -- sh -c 'while :; do sleep 0.002; echo $((i+=1)); done'",
    );
    assert!(ran.status == 3 && ran.stderr.contains("raise `limits.wall_time`"), "{}{}", ran.stdout, ran.stderr);
}
