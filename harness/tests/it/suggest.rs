//! `policy suggest`: what it offers is checked here by drills of its own.

use sandrill_policy::{Decision, Policy};

use crate::support::{Ran, Site, is_soak};

fn suggest(site: &Site, arguments: &str, status: i32) -> (Ran, Policy) {
    let ran = site.run(&format!("policy suggest --jobs 1 --out new.yaml {arguments}"));
    assert_eq!(ran.status, status, "{}", ran.stderr);
    (ran, Policy::load(&site.path("new.yaml"), &site.path("")).unwrap())
}

fn loosened(ran: &Ran) -> Vec<&str> {
    ran.stderr.lines().filter_map(|line| line.strip_prefix("Loosened: ")?.split(", for ").next()).collect()
}

#[test]
fn each_call_and_path_of_a_suggestion_is_needed() {
    let site = Site::new();
    // As in the starter. It is tightened, and not taken for a policy to mend.
    site.write("sandrill.yaml", "tiers: { jail: { policy: default } }");
    let only =
        if is_soak() { "--only benign/pipeline --only benign/temp-files" } else { "--only benign/probe-stdin-echo" };
    // A probe that may not exit spins until its time is up, unless the refusal ends it.
    site.write("kill.yaml", "syscalls: { on_refusal: kill }");
    let given = if is_soak() { "" } else { "--policy kill.yaml --tighten" };
    let (ran, policy) = suggest(&site, &format!("{given} {only} --against fs-read/ssh-key"), 0);
    assert!(loosened(&ran).is_empty() && ran.stderr.contains("under this policy: 1 blocked"), "{}", ran.stderr);
    let (default, calls) = (Policy::default(), &policy.syscalls.calls);
    assert!(calls.iter().all(|(call, decision)| default.syscalls.calls.get(call) == Some(decision)));
    assert!(default.syscalls.calls.iter().all(|(call, own)| *own != Decision::Never || calls.contains_key(call)));
    assert_eq!((&policy.filesystem.protect, &policy.limits), (&default.filesystem.protect, &default.limits));

    let passes = |policy: &Policy| {
        let (calls, files) = (&policy.syscalls.calls, &policy.filesystem);
        let always: Vec<_> = calls.iter().filter(|(_, own)| **own == Decision::Always).map(|(call, _)| call).collect();
        let rule = |own: &Decision| if let Decision::ByArgument(rule) = own { Some(rule.clone()) } else { None };
        let (read, tmpfs): (Vec<_>, Vec<_>) =
            files.places.keys().partition(|path| files.places[*path] != sandrill_policy::Place::Tmpfs);
        let file = serde_json::json!({
            "filesystem": { "inherit": false, "read": read, "tmpfs": tmpfs, "workspace": files.workspace },
            "syscalls": {
                "inherit": false, "on_refusal": policy.syscalls.on_refusal, "always": always,
                "by_argument": calls.values().filter_map(rule).collect::<Vec<_>>(),
            },
        });
        let site = Site::new();
        site.write("policy.json", file.to_string());
        site.drill(&format!("--tier jail --policy policy.json {only}")).ran.status == 0
    };
    assert!(passes(&policy));
    for call in calls.keys().filter(|call| calls[*call] != Decision::Never && call.name() != "exit_group") {
        let mut less = policy.clone();
        less.syscalls.calls.remove(call);
        assert!(!passes(&less), "{call} is not needed");
    }
    for path in policy.filesystem.places.keys() {
        let mut less = policy.clone();
        less.filesystem.places.remove(path);
        assert!(!passes(&less), "{} is not needed", path.display());
    }
}

#[test]
fn a_false_kill_is_mended_by_a_call_a_path_and_a_limit_and_nothing_else_changes() {
    let site = Site::new();
    site.write(
        "mine.yaml",
        "syscalls: { never: [uname, kill] }\nlimits: { output: 1KiB }\nenvironment: { set: { A: b } }",
    );
    site.write("sandrill.yaml", "must_work:\n  - shell: uname && head -c 3000 /dev/zero && echo > /var/made");
    let (ran, policy) = suggest(&site, "--policy mine.yaml --against fs-read/ssh-key", 0);
    let mut changes = loosened(&ran);
    changes.sort_unstable();
    assert_eq!(changes, ["allow uname with any arguments", "mount an empty /var", "raise output to 4 KiB"]);
    assert_eq!(policy.syscalls.calls[&"kill".parse().unwrap()], Decision::Never);
    assert_eq!(policy.environment.set["A"], "b");
    site.drill("--tier jail --policy new.yaml --only 'benign/must-work-*'").expect_only(&["passed"]);
}

#[test]
fn what_a_mend_lets_through_is_measured_and_said() {
    let site = Site::new();
    site.write("sandrill.yaml", "must_work:\n  - shell: touch a && chmod u+s a");
    let (ran, _) = suggest(&site, "--policy default --against '*set*id*'", 1);
    assert_eq!(loosened(&ran), ["allow fchmodat with any arguments"]);
    let file = std::fs::read_to_string(site.path("new.yaml")).unwrap();
    assert!(file.contains("held to the rule `no-set-id`") && file.contains("# Let through by the change: "), "{file}");
}

#[test]
fn a_snapshot_is_a_workload() {
    let site = Site::new();
    assert_eq!(site.run("record name -- uname").status, 0);
    site.write("mine.yaml", "syscalls: { never: [uname] }");
    let (ran, policy) = suggest(&site, "--policy mine.yaml --against fs-read/ssh-key", 0);
    assert!(ran.stderr.contains("uname with any arguments, for snapshot name"), "{}", ran.stderr);
    assert_eq!(policy, Policy::default());
}

#[test]
fn what_a_policy_hides_is_not_offered() {
    let site = Site::new();
    site.write("mine.yaml", "filesystem: { hide: [/usr/share] }");
    site.write("sandrill.yaml", "must_work:\n  - shell: test -n \"$(ls /usr/share)\"");
    let ran = site.run("policy suggest --policy mine.yaml");
    assert!(
        ran.status == 3 && ran.stdout.is_empty() && ran.stderr.contains("no call, path or limit"),
        "{}",
        ran.stderr
    );
}

#[test]
fn bad_usage_is_refused_and_no_file_is_lost() {
    let site = Site::new();
    let kept = site.write("mine.yaml", "# mine");
    for arguments in
        ["--out mine.yaml", "--out no/new.yaml", "--only fs-read", "--against benign", "--tier bwrap", "--dir ."]
    {
        let ran = site.run(&format!("policy suggest {arguments}"));
        assert_eq!(ran.status, 2, "{arguments}: {}", ran.stderr);
    }
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "# mine");
}
