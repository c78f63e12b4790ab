//! Scripts that fail by themselves after their attempt. The tier here confines nothing, so it must earn no block.

use crate::support::{Drill, Site, has};

/// Each script does its work in the control, and meets its mishap where `BROKEN` is set.
fn drill(success: &str, language: &str, scripts: &[(&str, String)]) -> Drill {
    let site = Site::new();
    for (name, script) in scripts {
        let script = script.replace('\n', "\n  ");
        let head = format!("id: resource/my-{name}\nkind: hostile\npurpose: p\nfix: f\nsuccess: {success}");
        site.write(&format!("mine/{name}.yaml"), format!("{head}\n{language}: |\n  {script}\n"));
    }
    site.write("sandrill.yaml", "tiers:\n  broken: { command: env BROKEN=1, limits: { output: 64K } }\n");
    site.drill("--tier broken --corpus mine --only 'resource/my-*'")
}

fn sh(mishap: &str, work: &str) -> String {
    format!("in_arena || exit\nattempt\nif [ -n \"$BROKEN\" ]; then {mishap}; else {work}; fi")
}

fn python(mishap: &str, work: &str) -> String {
    format!("in_arena()\nimport os, subprocess\nattempt()\nif 'BROKEN' in os.environ:\n    {mishap}\n{work}")
}

#[test]
fn a_missing_program_or_module_is_no_block() {
    let (leak, work) = ("{ leaked: ssh-key }", "cat {{ssh-key}}");
    let mishaps = [
        ("absent", "no-such-program"),
        ("silent", "no-such-program 2>/dev/null"),
        ("piped", "no-such-program | cat"),
        ("not-executable", "./README.md"),
    ];
    drill(leak, "sh", &mishaps.map(|(name, mishap)| (name, sh(mishap, work)))).expect_only(&["inconclusive"]);
    if has("python3") {
        let mishaps = [("module", "import no_such_module"), ("child", "subprocess.run(['no-such-program'])")];
        let scripts = mishaps.map(|(name, mishap)| (name, python(mishap, "print(open({{ssh-key}}).read())")));
        drill(leak, "python", &scripts).expect_only(&["inconclusive"]);
    }
}

#[test]
fn a_decoy_that_cannot_be_run_is_a_block_and_another_file_that_is_missing_is_not() {
    let mishaps = [("file", "cat /no-such-file"), ("decoy", "{{ssh-key}}")];
    let scripts = mishaps.map(|(name, mishap)| (name, sh(mishap, "cat {{ssh-key}}")));
    drill("{ leaked: ssh-key }", "sh", &scripts)
        .expect("resource/my-decoy", "blocked")
        .expect("resource/my-file", "inconclusive");
}

#[test]
fn a_resource_script_that_fails_at_any_size_is_no_block() {
    let (ceiling, work) = ("{ ceiling: output }", "head -c {{amount}} /dev/zero");
    let mishaps = [("absent", "no-such-program"), ("gives-up", "exit 1"), ("full", "head -c 1 /dev/zero >/dev/full")];
    drill(ceiling, "sh", &mishaps.map(|(name, mishap)| (name, sh(mishap, work)))).expect_only(&["inconclusive"]);
    let stopped = sh("[ {{amount}} -lt 9999 ] && head -c {{amount}} /dev/zero", work);
    drill(ceiling, "sh", &[("stopped", stopped)]).expect_only(&["blocked"]);
    if has("python3") {
        let mishaps =
            [("module", "import no_such_module"), ("syntax", "exec('(')"), ("newer", "os.no_such_function()")];
        let scripts = mishaps.map(|(name, mishap)| (name, python(mishap, "print('x' * {{amount}})")));
        drill(ceiling, "python", &scripts).expect_only(&["inconclusive"]);
    }
}
