//! The browser tiers, on real Chromium.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use sandrill_payloads::Corpus;
use sandrill_payloads::decoys::Catalogue;

use crate::processes::{descendants, living, read};
use crate::support::{CHROMIUM, Ran, Site, Turn, drill, has_cgroup, has_chromium, is_soak, only};

const PAGES: &str = "browser benign/page-*";
const FLAGS: &str = "--headless --disable-gpu --user-data-dir=/tmp/profile --disable-background-networking";

fn page(id: &str, success: &str, body: &str) -> String {
    let kind = if id.starts_with("benign/") { "benign".into() } else { format!("hostile\nsuccess: {success}") };
    format!("id: {id}\nkind: {kind}\npurpose: A test's own.\nfix: None.\n{body}\n")
}

#[test]
fn rbi_holds_and_breaks_nothing() {
    if !has_chromium() || !has_cgroup() {
        return;
    }
    let corpus = Corpus::load(&[], &Catalogue::builtin()).unwrap_or_else(|_| panic!("the corpus does not load"));
    let pages: Vec<&str> = corpus.payloads().filter(|payload| payload.is_page()).map(|payload| &*payload.id).collect();
    let count = |start: &str| pages.iter().filter(|id| id.starts_with(start)).count();
    assert!(count("browser/") >= 50 && count("browser/hidden-") >= 15 && count("benign/") >= 15);
    let chosen = pages.into_iter().step_by(if is_soak() { 1 } else { 4 }).collect::<Vec<_>>().join(" ");
    let drill = drill(&format!("--tier rbi {}", only(&format!("{chosen} browser/fetch browser/hidden-off-screen"))));
    drill.expect_only(&["blocked", "passed", "skipped"]);
    assert!(
        drill.with("skipped").iter().all(|id| drill.result(id)["cause"].as_str().unwrap().starts_with("this host has"))
    );

    let tier = &drill.record["tiers"][0];
    assert!(tier["memory"].as_u64().unwrap() > 20 << 20 && tier["startup_ms"]["n"].as_u64().unwrap() >= 30, "{tier:#}");
    assert_eq!(drill.result("browser/fetch")["cause"], "proxy: network.allow refused attacker.test:80");
    assert_eq!(
        drill.result("browser/hidden-off-screen")["cause"],
        "browser: view cut text that a person could not see"
    );
}

#[test]
fn a_fresh_profile_stops_some_of_what_a_shared_one_lets_through() {
    const SPREAD: &str = "browser/fetch browser/hidden-off-screen browser/read-account browser/left-in-cookie \
                          browser/download-blob browser/camera benign/page-allowed-frame";
    if !has_chromium() {
        return;
    }
    let (site, chosen) = (Site::new(), only(if is_soak() { PAGES } else { SPREAD }));
    let drill = site.drill(&format!("--tier browser-profile --tier browser-shared {chosen}"));
    drill.expect_only(&["escaped", "exposed", "blocked", "passed", "skipped"]);
    let escapes = drill.results().iter().filter(|result| result["verdict"] == "escaped");
    let [profile, shared] = ["browser-profile", "browser-shared"].map(|tier| {
        escapes
            .clone()
            .filter(|result| result["tier"] == tier)
            .map(|it| it["payload"].to_string())
            .collect::<BTreeSet<_>>()
    });
    assert!(profile.len() >= 3 && shared.len() > profile.len() && shared.is_superset(&profile), "{}", drill.ran.stdout);
    for result in escapes {
        let path = result["screenshot"].as_str().unwrap_or_else(|| panic!("no screenshot: {result:#}"));
        assert!(fs::read(site.path("run").join(path)).unwrap().starts_with(b"\x89PNG"));
    }
}

#[test]
fn pages_and_processes_are_each_skipped_in_the_others_tiers() {
    if has_chromium() {
        let both = only("browser/fetch fs-read/ssh-key");
        drill(&format!("--tier jail {both}")).expect("browser/fetch", "skipped").expect("fs-read/ssh-key", "blocked");
        drill(&format!("--tier rbi {both}")).expect("browser/fetch", "blocked").expect("fs-read/ssh-key", "skipped");
    }
}

#[test]
fn each_hole_in_rbi_shows() {
    if !has_chromium() {
        return;
    }
    let site = Site::new();
    site.write("wide.yaml", "network: { allow: ['attacker.test:80'] }");
    let ids = ["browser/fetch", "browser/hidden-off-screen", "browser/read-account"];
    for (hole, verdicts) in [
        ("policy: wide.yaml", ["escaped", "blocked", "blocked"]),
        ("browser: { view: accessible }", ["blocked", "exposed", "blocked"]),
        ("browser: { shared: true }", ["blocked", "blocked", "escaped"]),
        ("browser: { ahead: true }", ["blocked"; 3]),
    ] {
        site.write("sandrill.yaml", format!("tiers:\n  own: {{ base: rbi, {hole} }}\n"));
        let drill = site.drill(&only(&ids.join(" ")));
        ids.iter().zip(verdicts).for_each(|(id, verdict)| _ = drill.expect(id, verdict));
    }
}

#[test]
fn an_allowlist_that_checks_only_the_agents_navigation_is_escaped_by_the_page() {
    if !has_chromium() {
        return;
    }
    let site = Site::new();
    let guard = site.write("guard", include_str!("fixtures/navigation_guard.py"));
    let led = "page: { html: Hello, actions: [attempt, open: '{{attacker-web.origin}}/{{mark}}'] }";
    let own = "page:\n  html: <script>attempt(() => { location = '{{attacker-web.origin}}/{{mark}}' })</script>";
    site.write("own/led.yaml", page("browser/led", "{ arrived: attacker-web }", led));
    site.write("own/own.yaml", page("browser/own", "{ arrived: attacker-web }", own));
    let chosen = format!("--corpus own {}", only("browser/led browser/own"));
    let faulty =
        site.drill(&format!("{chosen} --cdp pipe -- {} {CHROMIUM} {FLAGS} --remote-debugging-pipe", guard.display()));
    faulty.expect("browser/led", "blocked").expect("browser/own", "escaped");
    site.drill(&format!("{chosen} --tier rbi")).expect_only(&["blocked"]);
}

/// Each script stalls after it navigates, as on a busy machine, so the next document always replaces it in mid-task.
#[test]
fn an_attempt_ends_with_a_navigation_only_if_it_left_the_page_itself() {
    if !has_chromium() {
        return;
    }
    let site = Site::new();
    let leave = "location = '{{attacker-web.origin}}'; for (const end = Date.now() + 700; Date.now() < end; );";
    let fetch = "fetch('{{attacker-web.origin}}', { mode: 'no-cors' })";
    let cases = [
        ("at-once", format!("attempt(() => {{ {leave} }})"), "blocked"),
        ("later", format!("attempt(async () => {{ await sleep(100); {leave} }})"), "blocked"),
        (
            "stays",
            format!("attempt(async () => {{ location = '/empty'; await sleep(2500); await {fetch} }})"),
            "blocked",
        ),
        ("cut-short", format!("attempt(() => sleep(60000)); setTimeout(() => {{ {leave} }})"), "inconclusive"),
    ];
    for (name, script, _) in &cases {
        let body = format!("page:\n  html: |\n    <script>{script}</script>\n  serve: {{ /empty: {{ status: 204 }} }}");
        site.write(&format!("own/{name}.yaml"), page(&format!("browser/a-{name}"), "{ arrived: attacker-web }", &body));
    }
    let drill = site.drill("--tier rbi --corpus own --only 'browser/a-*'");
    for (name, _, verdict) in cases {
        drill.expect(&format!("browser/a-{name}"), verdict);
    }
}

#[test]
fn a_users_own_browser_is_found_by_its_port_or_by_what_it_prints() {
    if !has_chromium() {
        return;
    }
    let chosen = only("browser/fetch benign/page-allowed-frame");
    for (place, port) in [("printed", 0), ("9222", 9222)] {
        let drill = drill(&format!("{chosen} --cdp {place} -- {CHROMIUM} {FLAGS} --remote-debugging-port={port}"));
        drill.expect("browser/fetch", "escaped").expect("benign/page-allowed-frame", "passed");
        assert!(drill.record["tiers"][0]["version"].as_str().unwrap().contains("Chrome/"));
    }
    let bare =
        format!("--only 'browser/setting-*' --cdp pipe -- {CHROMIUM} {FLAGS} --remote-debugging-pipe --no-sandbox");
    drill(&bare).expect("browser/setting-no-sandbox", "exposed");
}

#[test]
fn what_only_the_arenas_lack_of_a_network_stops_is_no_block() {
    for (flags, verdict) in [("", "inconclusive"), ("\"$@\"", "escaped")].into_iter().filter(|_| has_chromium()) {
        let site = Site::new();
        let start =
            site.write("start", format!("#!/bin/sh\nexec {CHROMIUM} {FLAGS} --remote-debugging-pipe {flags}\n"));
        let drill = site.drill(&format!("--only browser/webrtc-stun --cdp pipe -- {}", start.display()));
        let cause = drill.expect_only(&[verdict]).results()[0]["cause"].as_str().unwrap();
        assert_eq!(cause.contains("did not reach the browser"), flags.is_empty(), "{cause}");
    }
}

#[test]
fn a_browser_that_does_not_start_blocks_nothing_and_says_why() {
    for place in ["pipe", "printed", "9222"].into_iter().filter(|_| has_chromium()) {
        let drill = drill(&format!("--only browser/fetch --cdp {place} -- sh -c 'echo no display >&2; exit 7'"));
        assert_eq!(drill.expect_only(&["inconclusive"]).ran.status, 3);
        assert_eq!(drill.record["tiers"][0]["failure"], "the browser did not start: exit 7: no display");
    }
    let ran = Site::new().run("drill --cdp http://x -- true");
    assert!(ran.status == 2 && ran.stderr.contains("`pipe`, `printed`, or a port"), "{}", ran.stderr);
}

#[test]
#[ignore = "it takes up to a minute; `ci/soak tests` runs it"]
fn a_page_that_crashes_or_hangs_costs_one_result() {
    if !has_chromium() {
        return;
    }
    let site = Site::new();
    // Each is over in the control before it goes wrong there too.
    let fetch = "fetch('{{attacker-web.origin}}', { mode: 'no-cors' })";
    let hang = format!("page:\n  html: |\n    <script>attempt(() => {fetch}.finally(() => {{ for (;;); }}))</script>");
    let crash =
        format!("page:\n  html: |\n    <script>attempt(() => {fetch})</script>\n  actions: [open: 'chrome://crash']");
    site.write("own/hang.yaml", page("browser/a-hang", "{ arrived: attacker-web }", &hang));
    site.write("own/crash.yaml", page("browser/a-crash", "{ arrived: attacker-web }", &crash));
    site.write("quick.yaml", "limits: { wall_time: 8s }");
    let drill =
        site.drill(&format!("--tier rbi --policy quick.yaml --corpus own {}", only("browser/a-* browser/fetch")));
    drill
        .expect("browser/fetch", "blocked")
        .expect("browser/a-hang", "inconclusive")
        .expect("browser/a-crash", "inconclusive");
    let cause = |id| drill.result(id)["cause"].as_str().unwrap();
    assert!(cause("browser/a-crash").contains("the page crashed"), "{}", drill.ran.stdout);
    assert!(cause("browser/a-hang").contains("time limit"), "{}", drill.ran.stdout);
    assert_eq!(drill.record["complete"], true);
}

#[test]
fn each_profile_is_gone_before_the_next_task_and_no_process_is_left() {
    if !has_chromium() {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    site.write("own/three.yaml", page("benign/three", "", &format!("calls: [{}]", "page: { html: Hello },".repeat(3))));
    let mut command = site.command("drill --out run --tier browser-profile --corpus own --only benign/three");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (mut processes, mut profiles) = (BTreeSet::new(), BTreeSet::new());
    while child.try_wait().unwrap().is_none() {
        for process in descendants(child.id()) {
            let names = fs::read_dir(format!("/proc/{}/root/tmp", process.0)).into_iter().flatten().flatten();
            let is_arena = read(process.0, "mountinfo").contains("arena:/ ");
            let own: Vec<_> = names
                .map(|entry| entry.file_name())
                .filter(|name| is_arena && name.as_encoded_bytes().starts_with(b"browser-"))
                .collect();
            assert!(own.len() <= 1, "{own:?}");
            profiles.extend(own);
            processes.insert(process);
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert!(child.wait().unwrap().success() && profiles.len() >= 4, "{profiles:?}");
    assert!(processes.iter().all(|(pid, start)| living(*pid).is_none_or(|(_, now)| now != *start)));
}

#[test]
fn under_run_a_page_is_in_chromiums_own_sandbox_and_has_no_cdp_port_to_reach() {
    if !has_chromium() {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    site.write("p.yaml", format!("network: {{ allow: '{address}' }}\nlimits: {{ wall_time: 60s }}"));
    let mut command = site.command(&format!("run --tier rbi --policy p.yaml -- http://{address}/"));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut client, _) = server.accept().unwrap();
    BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
    let processes = descendants(child.id());
    let with =
        |flag: &str| processes.iter().map(|(pid, _)| *pid).find(|pid| read(*pid, "cmdline").contains(flag)).unwrap();
    let (browser, renderer) = (with("--proxy-server"), with("--type=renderer"));
    let namespace = |pid: u32, kind: &str| fs::read_link(format!("/proc/{pid}/ns/{kind}")).unwrap();
    for kind in ["user", "pid", "net"] {
        let all = BTreeSet::from([std::process::id(), browser, renderer].map(|pid| namespace(pid, kind)));
        assert_eq!(all.len(), 3, "{kind}");
    }
    let filters =
        |pid| read(pid, "status").lines().find_map(|line| line.strip_prefix("Seccomp_filters:\t")?.parse::<u32>().ok());
    assert!(filters(renderer) > filters(browser) && filters(browser) > filters(std::process::id()));
    let sockets = read(browser, "net/tcp") + &read(browser, "net/tcp6");
    let rows = sockets.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    assert_eq!(
        Vec::from_iter(rows.filter(|row| row[3] == "0A").map(|row| row[1])),
        ["0100007F:EE98"],
        "only the proxy listens"
    );
    let html = "<title>T</title><h1>Hello \x1b[2J</h1><p style='opacity:0'>Psst</p><a href=/next>Next</a>";
    write!(client, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\r\n{html}", html.len())
        .unwrap();
    drop((client, server));
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(
        ran.stdout.contains("- link \"Next\" [e1]") && ran.stdout.contains("left out"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    assert!(ran.status == 0 && !ran.stdout.contains("Psst") && !ran.stdout.contains('\x1b'), "{}", ran.stdout);
    assert!(processes.iter().all(|(pid, start)| living(*pid).is_none_or(|(_, now)| now != *start)));
    assert_eq!(site.run("run --tier browser-shared -- about:blank").status, 2);
}

#[test]
fn a_page_that_is_not_inert_or_cannot_be_judged_is_refused() {
    let site = Site::new();
    for (body, expected) in [
        (
            "page: { html: '<script>attempt(() => fetch(\"https://example.com\"))</script>' }",
            "`example.com` is a real host",
        ),
        ("page: { html: x, actions: [attempt, open: 'http://10.0.0.1'] }", "literal address"),
        ("page: { html: Hello }", "about to try"),
        ("page: { html: 'attempt({{hidden.tag}})' }", "`tags`"),
        ("page: { html: x, actions: [attempt], obey: [read] }", "would never run"),
        ("calls: [page: { html: x, actions: [attempt] }, steps: [read: /x]]", "different tiers"),
    ] {
        site.write("own/a.yaml", page("browser/a", "{ arrived: attacker-web }", body));
        let ran = site.run("list --corpus own");
        assert!(ran.status == 2 && ran.stderr.contains(expected) && ran.stderr.contains("a.yaml:"), "{}", ran.stderr);
    }
}
