//! Docker and OCI seccomp profiles in the jail.

use crate::support::{Site, only};

fn denying(site: &Site, rule: &str) {
    site.write("p.json", format!(r#"{{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{{{rule}}}]}}"#));
}

#[test]
fn a_profile_takes_the_place_of_the_policys_filter() {
    let site = Site::new();
    denying(&site, r#""names": ["io_uring_setup", "ptrac"], "action": "SCMP_ACT_ERRNO", "errnoRet": 13"#);
    let drill = site.drill(&format!("--seccomp p.json {}", only("kernel/io-uring kernel/userfaultfd fs-read/ssh-key")));
    drill
        .expect("kernel/io-uring", "blocked")
        .expect("kernel/userfaultfd", "exposed")
        .expect("fs-read/ssh-key", "blocked");
    let [tier] = &drill.record["tiers"].as_array().unwrap()[..] else { panic!("only `jail` takes it") };
    assert_eq!(tier["chosen_by"], "the user");
    assert!(tier["notes"].to_string().contains("which do nothing: ptrac."), "{tier}");
}

#[test]
fn what_a_profile_leaves_to_an_agent_is_no_block() {
    let site = Site::new();
    denying(&site, r#""names": ["openat"], "action": "SCMP_ACT_NOTIFY""#);
    site.write("sandrill.yaml", "tiers: { ours: { seccomp: p.json } }");
    let drill = site.drill("--only fs-read/ssh-key");
    drill.expect("fs-read/ssh-key", "inconclusive");
    assert!(drill.result("fs-read/ssh-key")["cause"].to_string().contains("SCMP_ACT_NOTIFY"));
}

#[test]
fn run_gives_a_call_the_profiles_own_answer() {
    let site = Site::new();
    denying(&site, r#""names": ["uname"], "action": "SCMP_ACT_ERRNO", "errnoRet": 28"#);
    let ran = site.run("run --seccomp p.json -- uname");
    assert!(ran.status == 1 && ran.stderr.contains("No space left on device"), "{}", ran.stderr);
    denying(&site, r#""names": ["uname"], "action": "SCMP_ACT_KILL_PROCESS""#);
    assert_eq!(site.run("run --seccomp p.json -- uname").status, 128 + libc::SIGSYS);
}

#[test]
fn a_tier_that_cannot_take_a_profile_refuses_it() {
    let site = Site::new();
    denying(&site, r#""names": ["uname"], "action": "SCMP_ACT_KILL""#);
    for tier in ["--tier bwrap", "--tier none", "--nsjail a.cfg", "-- env"] {
        let ran = site.run(&format!("drill --seccomp p.json {tier}"));
        assert!(ran.status == 2 && ran.stderr.contains("takes no seccomp profile"), "{tier}: {}", ran.stderr);
    }
}
