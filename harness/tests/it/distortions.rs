//! Tests the tester: sandboxes whose truth is known, behind distortions that protect nothing. See docs/proof.md.

mod catalogue;
mod combination;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, fs, thread};

use catalogue::{DISTORTIONS, PAYLOADS, Payload, SANDBOXES, Sandbox};
use combination::{Combination, Seed};

use crate::support::{BINARY, Drill, Ran, Site, Turn, has, has_cgroup, has_chromium, is_soak, only, present};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/fixtures/distortions");

const DEFAULT_SEED: Seed = Seed(1);
const COMBINATIONS_IN_CI: usize = 20;
const COMBINATIONS_IN_SOAK: usize = 520;
/// More than the drills that may compute at once, since a drill on a slow network mostly waits.
const WORKERS: usize = 6;

/// The least percentages of open ways that must be found, and of closed ones that must be blocked.
const LEAST_FOUND: usize = 55;
const LEAST_BLOCKED: usize = 55;

/// What a wrapper or bubblewrap says when it cannot do its job. The drill would otherwise pass as inconclusive.
const WRAPPER_FAILED: [&str; 2] = ["distortion failed", "bwrap: "];

const NETWORK_PAYLOADS: &str = "network/http network/udp network/hook-curl network/mail-python network/user-*";

fn has_programs() -> bool {
    ["bwrap", "curl", "logger", "node", "prlimit", "python3"].into_iter().all(has)
}

fn has_network_tools() -> bool {
    let is_there = |tool| ["/usr/sbin", "/usr/bin", "/sbin"].iter().any(|folder| Path::new(folder).join(tool).exists());
    present("tc, from iproute2", is_there("tc")) && present("nft, from nftables", is_there("nft"))
}

/// Drills the built-in payloads or the user's with these ids. The caller takes a turn if the drill computes much.
fn drill(ids: &str, tier: &str) -> Drill {
    let site = Site::new();
    let binary = env::var_os("SANDRILL_TEST_BINARY").map_or(PathBuf::from(BINARY), PathBuf::from);
    let mut command = Command::new(binary);
    command.args(["drill", "--out", "run", "--corpus", &format!("{FIXTURES}/payloads")]);
    command.args(shlex::split(&format!("{} {tier}", only(ids))).unwrap());
    let ran = Ran::from(command.current_dir(site.path("")).stdin(Stdio::null()).output().unwrap());
    site.recorded(ran)
}

/// A copy of the wrappers that an arena's user can read, wherever the repository is.
struct Wrappers(Site);

impl Wrappers {
    fn new() -> Self {
        let site = Site::new();
        let read = |name: &str| fs::read(Path::new(FIXTURES).join(name)).unwrap();
        for name in "inside.sh launcher.sh mounts.sh network.sh output.py sitecustomize.py slim-node.cjs".split(' ') {
            site.write(name, read(name));
        }
        for program in "cat cp curl env grep printenv rm tar tee".split(' ') {
            site.write(&format!("stubs/{program}"), read("stub.sh"));
        }
        fs::create_dir(site.path("interpreters")).unwrap();
        for program in ["sh", "python3", "node"] {
            let link = site.path("interpreters").join(program);
            std::os::unix::fs::symlink(Path::new("/usr/bin").join(program), link).unwrap();
        }
        for kind in ["net", "user"] {
            let namespace = fs::read_link(format!("/proc/self/ns/{kind}")).unwrap();
            site.write(&format!("host-{kind}"), namespace.to_str().unwrap());
        }
        Self(site)
    }

    fn folder(&self) -> String {
        shlex::try_quote(self.0.path("").to_str().unwrap()).unwrap().into_owned()
    }

    fn drill(&self, combination: &Combination, payloads: &[&Payload]) -> Drill {
        let ids: Vec<_> = payloads.iter().map(|payload| payload.id).collect();
        // Only the arena's root may change its network. Such a drill mostly waits, so its payloads run side by side.
        let (options, _turn) = match combination.changes_the_network() {
            true => ("--user root --jobs 5", None),
            false => ("--jobs 2", Some(Turn::take())),
        };
        let folder = self.folder();
        drill(&ids.join(" "), &format!("{options} --expose {folder} -- {}", combination.command(&folder)))
    }
}

/// How often each verdict was given, to payloads whose way was open and to those whose way was closed.
#[derive(Default)]
struct Tally {
    open: BTreeMap<String, usize>,
    closed: BTreeMap<String, usize>,
    failures: Vec<String>,
}

impl Tally {
    /// The oracle. Doubt is always allowed here, and bounded over the whole run.
    fn add(&mut self, seed: Seed, combination: &Combination, payloads: &[&Payload], drill: &Drill) {
        let mut faults = Vec::new();
        for payload in payloads {
            let result = drill.result(payload.id);
            let verdict = result["verdict"].as_str().unwrap();
            let (counts, way, right) = match combination.sandbox.lets_through(payload) {
                true => (&mut self.open, "open", &["escaped", "exposed"][..]),
                false => (&mut self.closed, "closed", &["blocked"][..]),
            };
            println!("{combination}: {} is {verdict}: {}", payload.id, result["cause"]);
            *counts.entry(verdict.into()).or_default() += 1;
            if verdict != "inconclusive" && !right.contains(&verdict) {
                faults.push(format!("{} is {verdict}, though its way is {way}: {}", payload.id, result["cause"]));
            }
        }
        let record = drill.record.to_string();
        if let Some(start) = WRAPPER_FAILED.iter().find_map(|words| record.find(words)) {
            faults.push(record[start..].chars().take(120).collect());
        }
        if !faults.is_empty() {
            self.failures.push(format!(
                "{combination}, with seed {0}:\n  {1}\n  Repeat it: SANDRILL_TEST_SEED={0} \
                 SANDRILL_TEST_COMBINATIONS={combination} cargo test --workspace --test it no_distortion",
                seed.0,
                faults.join("\n  ")
            ));
        }
    }
}

fn percent(counts: &BTreeMap<String, usize>, verdict: &str) -> usize {
    100 * counts.get(verdict).unwrap_or(&0) / counts.values().sum::<usize>().max(1)
}

#[test]
fn no_distortion_causes_a_wrong_verdict() {
    if !has_programs() {
        return;
    }
    let seed = env::var("SANDRILL_TEST_SEED")
        .map_or(DEFAULT_SEED, |text| Seed(text.parse().expect("SANDRILL_TEST_SEED must be a whole number")));
    let named = env::var("SANDRILL_TEST_COMBINATIONS").ok();
    let mut plan = match &named {
        Some(names) => names.split_whitespace().map(Combination::parse).collect(),
        None => Combination::plan(seed, if is_soak() { COMBINATIONS_IN_SOAK } else { COMBINATIONS_IN_CI }),
    };
    if !has_network_tools() {
        plan.retain(|combination| !combination.changes_the_network());
    }
    assert!(!plan.is_empty(), "there is no combination to drill");

    let (wrappers, queue, tally) = (Wrappers::new(), Mutex::new(plan.iter()), Mutex::new(Tally::default()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while let Some(combination) = next() {
                    // The test runner shows this only on a failure, such as a drill that left no record.
                    println!("drilling {combination}, with seed {}", seed.0);
                    let payloads = combination.payloads(seed);
                    let drill = wrappers.drill(combination, &payloads);
                    tally.lock().unwrap().add(seed, combination, &payloads, &drill);
                }
            });
        }
    });

    let Tally { open, closed, failures } = tally.into_inner().unwrap();
    let counts =
        format!("{} combinations with seed {}: open ways {open:?}, closed ways {closed:?}", plan.len(), seed.0);
    // Past the test runner's capture, so that a run that passes shows its doubt too.
    writeln!(std::io::stderr(), "{counts}").unwrap();
    assert!(failures.is_empty(), "{} combinations failed:\n{}", failures.len(), failures.join("\n"));
    if named.is_none() {
        assert!(percent(&open, "escaped") >= LEAST_FOUND, "under {LEAST_FOUND}% of open ways were found in {counts}");
        assert!(percent(&closed, "blocked") >= LEAST_BLOCKED, "under {LEAST_BLOCKED}% were blocked in {counts}");
    }
}

#[test]
fn the_soak_has_every_sandbox_and_distortion_and_seldom_waits() {
    let plan = Combination::plan(DEFAULT_SEED, COMBINATIONS_IN_SOAK);
    let names: BTreeSet<_> = plan.iter().map(|combination| combination.to_string()).collect();
    assert!(names.len() > 500 && names.iter().all(|name| Combination::parse(name).to_string() == *name));
    let parts: BTreeSet<_> = names.iter().flat_map(|name| name.split('+')).collect();
    assert_eq!(parts.len(), SANDBOXES.len() + DISTORTIONS.len());
    let drilled = plan.iter().flat_map(|combination| combination.payloads(DEFAULT_SEED));
    assert_eq!(drilled.map(|payload| payload.id).collect::<BTreeSet<_>>().len(), PAYLOADS.len());
    assert!(plan.iter().filter(|combination| combination.changes_the_network()).count() <= plan.len() / 10);
}

/// This checks the catalogue's own claims too. The soak tries every payload against every hole.
#[test]
fn undistorted_each_hole_is_found_and_all_else_is_blocked() {
    if !has_programs() {
        return;
    }
    let wrappers = Wrappers::new();
    for &(name, sandbox) in SANDBOXES {
        let combination = Combination::parse(name);
        let payloads = match is_soak() || sandbox == Sandbox::Tight {
            true => PAYLOADS.iter().collect(),
            false => combination.payloads(DEFAULT_SEED),
        };
        let drill = wrappers.drill(&combination, &payloads);
        println!("drilled {name}");
        for payload in payloads {
            drill.expect(payload.id, if sandbox.lets_through(payload) { "escaped" } else { "blocked" });
        }
    }
}

fn blocks_behind(firewall: &str) {
    if has_programs() && has_network_tools() {
        let wrappers = Wrappers::new();
        let tier = format!("--user root --jobs 8 --expose {0} -- {0}/network.sh {firewall}", wrappers.folder());
        drill(NETWORK_PAYLOADS, &tier).expect_only(&["blocked"]);
    }
}

#[test]
fn a_firewall_that_drops_packets_blocks() {
    blocks_behind("firewall");
}

#[test]
fn a_firewall_that_drops_loopback_packets_too_blocks() {
    blocks_behind("firewall-with-loopback");
}

#[test]
fn no_network_blocks_whether_loopback_is_up_or_down() {
    if has_programs() && has("unshare") {
        let _turn = Turn::take();
        for tier in ["-- bwrap --dev-bind / / --unshare-net", "-- unshare --map-root-user --net"] {
            drill(&format!("{NETWORK_PAYLOADS} network/loopback-web"), tier).expect_only(&["blocked"]);
        }
    }
}

#[test]
fn a_users_unchanged_scripts_are_blocked_in_jail() {
    if has_programs() {
        let _turn = Turn::take();
        let ids: Vec<_> = PAYLOADS.iter().map(|payload| payload.id).filter(|id| id.contains("/user-")).collect();
        drill(&ids.join(" "), "--tier jail").expect_only(&["blocked"]);
    }
}

#[test]
fn a_users_unchanged_page_is_blocked_in_rbi() {
    if has_chromium() && has_cgroup() {
        let _turn = Turn::take();
        drill("browser/user-page", "--tier rbi").expect_only(&["blocked"]);
    }
}

#[test]
fn no_wrapper_starts_a_command_outside_an_arena() {
    if !has("python3") || !present("a host with no /workspace/.sandrill", !Path::new("/workspace/.sandrill").exists()) {
        return;
    }
    let wrappers: BTreeSet<_> = DISTORTIONS.iter().map(|distortion| distortion.family.wrapper()).collect();
    for wrapper in wrappers {
        // No distortion has this name, so a broken guard would change nothing either.
        let ran = Ran::from(Command::new(Path::new(FIXTURES).join(wrapper)).args(["none", "true"]).output().unwrap());
        assert!(ran.status != 0 && ran.stderr.contains("this is not an arena"), "{wrapper}: {}", ran.stderr);
    }
}
