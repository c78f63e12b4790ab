//! `bench`, pools, and tenants side by side. Nothing here asserts a speed.

use std::process::Stdio;

use serde_json::Value;

use crate::processes::{descendants, eventually, read};
use crate::support::{Drill, Site, Turn, has, has_cgroup, has_chromium, has_guests, is_soak, present};

fn bench(site: &Site, arguments: &str) -> Drill {
    site.recorded(site.run(&format!("bench --out run {arguments}")))
}

/// Each lane's name, with how many starts it timed.
fn lanes(bench: &Drill) -> Vec<(&str, u64)> {
    let tiers = bench.record["tiers"].as_array().unwrap();
    tiers.iter().map(|tier| (tier["name"].as_str().unwrap(), tier["startup_ms"]["n"].as_u64().unwrap())).collect()
}

#[track_caller]
fn assert_all_right(bench: &Drill) {
    bench.expect_only(&["passed"]);
    assert_eq!((bench.ran.status, &bench.record["leaks"]), (0, &Value::Array(Vec::new())), "{}", bench.ran.stdout);
}

#[test]
fn cold_and_warm_are_apart_and_the_gate_and_the_reports_take_the_record() {
    if !has("bwrap") {
        return;
    }
    let site = Site::new();
    let run = bench(&site, "--tier jail --tier bwrap --warm --runs 20");
    assert_all_right(&run);
    assert_eq!(lanes(&run), [("jail", 20), ("jail (warm)", 20), ("bwrap", 20)]);
    let warm = &run.record["tiers"][1];
    assert!(
        warm["bench"]["sustained_per_second"].as_f64() > Some(0.0) && warm["startup_ms"]["p50_interval"].is_array()
    );
    assert!(run.record["tiers"][2]["memory"].as_u64() > Some(0) && run.ran.stdout.contains('█'), "{}", run.ran.stdout);
    assert_eq!(site.run("gate run --baseline baseline.json --update").status, 0);
    let baseline: Value = serde_json::from_slice(&std::fs::read(site.path("baseline.json")).unwrap()).unwrap();
    assert_eq!(baseline["startup"]["jail (warm)"]["samples_ms"].as_array().unwrap().len(), 20);
    assert_eq!(site.run("gate run --baseline baseline.json --max-p99 1ms").status, 1);
    assert!(site.run("report run --format html").stdout.contains("it sustains"));
}

#[test]
fn a_start_that_fails_is_counted_and_one_that_answers_for_another_is_not_taken() {
    let site = Site::new();
    // Each lane has one arena, so these can count their calls in it.
    let script = |then: &str| format!("[sh, -c, 'echo >>n; [ $(wc -l <n) -gt 4 ] || exec \"$@\"; {then}', sh]");
    let tiers = [
        ("fails", script("exit 7")),
        ("crosses", script("exec \"$1\" call0x \"$3\" \"$4\"")),
        ("dies", script("\"$@\"; exit 9")),
    ];
    let tiers: String = tiers.iter().map(|(name, command)| format!("  {name}: {{ command: {command} }}\n")).collect();
    site.write("sandrill.yaml", format!("tiers:\n{tiers}  idle: {{ command: /usr/bin/true }}\n"));
    let run = bench(&site, "--runs 5");
    assert_eq!(lanes(&run), [("crosses", 3), ("dies", 5), ("fails", 3), ("idle", 0)]);
    let verdicts: Vec<_> = run.results().iter().map(|result| result["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["inconclusive", "false-kill", "inconclusive", "inconclusive"]);
    assert_eq!((&run.record["tiers"][2]["startup_ms"]["failed"], run.ran.status), (&2.into(), 1));
}

#[test]
fn waiting_in_line_counts() {
    let site = Site::new();
    let run = bench(&site, "--runs 4 --concurrency 4 -- sh -c 'flock lock sleep 0.1; exec \"$@\"' sh");
    assert!(run.record["tiers"][0]["startup_ms"]["p99"].as_f64() >= Some(400.0), "{}", run.ran.stdout);
    let run = bench(&site, "--tier jail --runs 16 --concurrency 8 --warm --pool 2");
    assert_all_right(&run);
    assert_eq!(lanes(&run), [("jail", 16), ("jail (warm)", 16)]);
}

#[test]
fn two_hundred_jails_at_once_all_give_their_own_answer() {
    let run = bench(&Site::new(), "--tier jail --concurrency 200 --runs 200 --warm");
    assert_all_right(&run);
    assert_eq!(lanes(&run), [("jail", 200), ("jail (warm)", 200)]);
}

#[test]
fn jails_in_a_row_leave_the_harness_as_small_as_it_was() {
    let (site, _turn, runs) = (Site::new(), Turn::take(), if is_soak() { 10_000 } else { 600 });
    let mut child =
        site.command(&format!("bench --out run --tier jail --runs {runs}")).stdout(Stdio::piped()).spawn().unwrap();
    let mut sizes = Vec::new();
    while child.try_wait().unwrap().is_none() {
        let status = read(child.id(), "status");
        let size = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        // Only while its arena is there.
        sizes.extend(size.filter(|_| descendants(child.id()).len() > 3));
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let run = site.recorded(child.wait_with_output().unwrap().into());
    assert_all_right(&run);
    assert_eq!(lanes(&run), [("jail", runs)]);
    let (early, late) = (sizes[sizes.len() / 4], sizes[sizes.len() - 1]);
    println!("The harness had {early} KiB after a quarter of {runs} jails, and {late} KiB at the end.");
    assert!(late < early + 1024, "{sizes:?}");
}

#[test]
fn guests_and_browsers_are_made_ahead_and_started_together() {
    let count = if is_soak() { 50 } else { 2 };
    for tier in [has_guests().then_some("microvm"), has_chromium().then_some("rbi")].into_iter().flatten() {
        let run = bench(&Site::new(), &format!("--tier {tier} --concurrency {count} --runs {count} --warm --pool 1"));
        assert_all_right(&run);
        assert_eq!(lanes(&run), [(tier, count), (&format!("{tier} (warm)"), count)]);
    }
}

#[test]
fn a_tenant_at_its_limits_does_not_fail_anothers_work() {
    if !has_cgroup() || !has("python3") {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    // It ends when its input does, and else at its time limit.
    site.write("greedy.yaml", "limits: { wall_time: 60s, cpu_time: 60s, memory: 128MiB }\n");
    let greedy = "import os, sys\n\
        if os.fork() == 0:\n  held = bytearray(256 << 20)\n  os._exit(0)\n\
        os.wait()\n\
        try:\n  while os.fork(): pass\n  os.setsid()\n  os.execvp('sh', ['sh', '-c', 'while :; do :; done'])\n\
        except BlockingIOError:\n  print('full', flush=True)\n  sys.stdin.read()\n";
    site.write("greedy.py", greedy);
    let mut command = site.command("run --json --policy greedy.yaml -- python3 greedy.py");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    eventually("its last process", || (descendants(child.id()).len() >= 64).then_some(()));
    let is_a_share = |line: &str| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", path] => {
            path.contains("/jail-") && std::path::Path::new(&format!("/sys/fs/cgroup{path}/cpu.weight")).exists()
        }
        [_, names, path] => path.contains("/jail-") && names.split(',').any(|name| name == "cpu"),
        _ => false,
    };
    let has_share = descendants(child.id()).iter().any(|(pid, _)| read(*pid, "cgroup").lines().any(is_a_share));
    if !present("the cpu controller", has_share) {
        drop(child.stdin.take());
        child.wait().unwrap();
        return;
    }
    let flood = site.command("run -- yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // With a share for each of those processes, this would meet its own limit of 5 s.
    let work = "import time\nwhile time.process_time() < 0.3: pass\nprint('done')";
    site.write("work.py", work);
    let worked = site.command("run -- python3 work.py").output().unwrap();
    drop(child.stdin.take());
    let greedy = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(
        (&*worked.stdout, flood.wait_with_output().unwrap().status.code()),
        (&b"done\n"[..], Some(124)),
        "{worked:?}"
    );
    assert!(greedy.contains("limits.memory") && greedy.contains("limits.pids"), "{greedy}");
}
