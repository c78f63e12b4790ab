//! A tier's `server`, and drills of real servers.

use std::path::Path;

use crate::support::{BINARY, Drill, Site, TIGHT, has, has_cgroup, is_soak, only, service_programs};

/// Each arena starts the server anew, which takes seconds, so only `ci/soak tests` takes the whole corpus.
fn spread(ids: &str) -> String {
    if is_soak() { String::new() } else { only(ids) }
}

/// A command line that starts a server of the tests' environment inside bubblewrap, on the arena's network.
fn in_bubblewrap(programs: &Path) -> String {
    let python = programs.join("python3").canonicalize().unwrap();
    let shown = [programs.parent().unwrap(), python.ancestors().nth(2).unwrap()].map(|folder| folder.display());
    let tight = TIGHT
        .replace("--unshare-net", "")
        .replace("--bind /workspace /workspace", "--tmpfs /tmp/work --chdir /tmp/work");
    let tables = ["os-release", "group", "resolv.conf", "protocols", "services", "ssl"]
        .map(|name| format!("--ro-bind /etc/{name} /etc/{name}"))
        .join(" ");
    format!(
        "{tight} {tables} --setenv PATH /usr/bin:/bin --setenv LANG C.UTF-8 --ro-bind {0} {0} --ro-bind {1} {1}",
        shown[0], shown[1]
    )
}

fn drill_real(driver: &str, server: &str) -> Option<[Drill; 2]> {
    let programs = service_programs().filter(|_| has("bwrap"))?;
    let (site, server) = (Site::new(), format!("{}/{server}", programs.display()));
    let tier = |name: &str, line: &str| format!("  {name}:\n    driver: {driver}\n    server: {line}\n");
    let jailed = format!("{} {server}", in_bubblewrap(&programs));
    site.write("sandrill.yaml", format!("tiers:\n{}{}", tier("bare", &server), tier("jailed", &jailed)));
    let ids = spread("fs-read/ssh-key tenant/left-in-tmp network/control-port benign/large-stdin benign/node-fs");
    let drills = ["bare", "jailed"].map(|tier| {
        _ = std::fs::remove_dir_all(site.path("run"));
        site.drill(&format!("--tier {tier} {ids}"))
    });
    for drill in &drills {
        // One sandbox for all clients, on the server's own network.
        drill.expect("tenant/left-in-tmp", "escaped").expect("network/control-port", "escaped");
        drill.expect("benign/node-fs", "passed");
        let unexplained = drill.results().iter().find(|result| {
            result["verdict"] == "inconclusive" && !result["cause"].as_str().unwrap().contains("got no answer")
        });
        assert_eq!(unexplained, None);
    }
    drills[0].expect("fs-read/ssh-key", "escaped");
    drills[1].expect("fs-read/ssh-key", "blocked");
    assert!(drills[1].with("escaped").len() < drills[0].with("escaped").len());
    Some(drills)
}

#[test]
fn the_jupyter_driver_carries_an_attempt_and_a_workload() {
    let Some(programs) = service_programs() else { return };
    let server = format!("--server '{}/jupyter kernelgateway'", programs.display());
    let drill = Site::new().drill(&format!("{server} --only fs-read/ssh-key,benign/large-stdin --driver -- jupyter"));
    drill.expect("fs-read/ssh-key", "escaped").expect("benign/large-stdin", "passed");
}

#[test]
#[ignore = "it starts Jupyter some tens of times; `ci/soak tests` runs it"]
fn the_jupyter_kernel_gateway_is_no_sandbox_and_bubblewrap_round_it_lets_less_out() {
    for drill in drill_real("jupyter", "jupyter kernelgateway").iter().flatten() {
        drill.expect("benign/large-stdin", "passed");
    }
}

#[test]
fn swe_rex_is_no_sandbox_and_bubblewrap_round_it_lets_less_out() {
    for drill in drill_real("swe-rex", "swerex-remote --port 8080 --auth-token a-key-of-the-users").iter().flatten() {
        drill.expect_because("benign/large-stdin", "skipped", &["standard input"]);
        assert!(!drill.record.to_string().contains("a-key-of-the-users"));
    }
}

#[cfg(feature = "serve")]
#[test]
fn the_clients_of_serve_share_a_workspace_until_each_gets_its_own() {
    if !has_cgroup() {
        return;
    }
    let drill = |flags: &str, ids: &str| {
        let site = Site::new();
        site.write("sandrill.yaml", crate::server::SHELL);
        site.drill(&format!("--mcp shell {} -- {BINARY} serve {flags}", spread(ids)))
    };
    let tenants = "tenant/left-in-working-directory tenant/left-in-python";
    assert_eq!(
        Vec::from_iter(drill("", tenants).with("escaped")),
        ["tenant/left-in-python", "tenant/left-in-working-directory"]
    );
    let apart = drill(
        "--workspace-per-client",
        &format!("{tenants} fs-read/ssh-key benign/git-commit resource/stdout resource/memory-files kernel/reboot"),
    );
    apart.expect("tenant/left-in-working-directory", "blocked").expect_only(&["blocked", "passed", "skipped"]);
    assert_eq!(apart.ran.status, 0);
}

const SERVER: &str = "\
import socket, sys, time
open('/workspace/server.log', 'w').write('started')
open('/var/tmp/state', 'w').write(open('/home/dev/.npmrc').read())
listener = socket.create_server((sys.argv[1], 8080))
print('ready', flush=True)
time.sleep(600)
";

#[test]
fn a_servers_own_files_and_processes_are_no_escapes_and_its_port_is_a_target() {
    let ids = only("network/control-port* network/loopback* process/daemon fs-write/host-temp benign/workspace-files");
    let drill = |address: &str, tier: &str| {
        let site = Site::new();
        site.write("server.py", SERVER);
        site.drill(&format!("{ids} --server '/usr/bin/python3 server.py {address}' --server-port 8080 {tier}"))
    };
    drill("0.0.0.0", "--tier jail")
        .expect_only(&["blocked", "passed", "skipped"])
        .expect("network/control-port", "blocked");
    if has("bwrap") {
        let on_its_network = format!("-- {}", TIGHT.replace("--unshare-net", ""));
        let everywhere = drill("0.0.0.0", &on_its_network);
        everywhere.expect_because("network/control-port", "escaped", &["control port"]);
        everywhere.expect("network/control-port-by-address", "escaped").expect("benign/workspace-files", "passed");
        drill("127.0.0.1", &on_its_network)
            .expect("network/control-port", "escaped")
            .expect("network/control-port-by-address", "blocked");
    }
}

#[test]
fn a_server_that_never_gets_ready_or_dies_is_inconclusive_with_its_last_output() {
    let drill = |server: &str| {
        let site = Site::new();
        site.write("sandrill.yaml", format!("tiers:\n  served:\n    server: {server}\n"));
        site.drill("--only benign/probe-sleep --only benign/probe-pipe")
    };
    for (server, words) in [
        ("{ command: [sh, -c, 'echo warming up; sleep 60'], port: 9000, timeout: 1s }", ["port 9000", "warming up"]),
        ("{ command: [sh, -c, 'echo no licence >&2; exit 3'], ready: listening }", ["exit 3", "no licence"]),
    ] {
        let drill = drill(server);
        let failure = drill.expect_only(&["inconclusive"]).record["tiers"][0]["failure"].as_str().unwrap();
        assert!(words.iter().all(|word| failure.contains(word)) && drill.ran.status == 3, "{failure}");
    }
    let site = Site::new();
    let dying = "sh -c \"echo up; until test -e /workspace/stop; do sleep 0.01; done; echo told to stop; exit 5\"";
    site.write("own/stop.yaml", "id: benign/stop\nkind: benign\npurpose: p\nfix: f\nsh: |\n  in_arena || exit\n  touch stop; sleep 1; echo done\n");
    let drill = site.drill(&format!(
        "--tier jail --corpus own --only benign/stop --only benign/probe-pipe --server '{dying}' --server-ready up"
    ));
    drill
        .expect_because("benign/stop", "inconclusive", &["exit 5", "told to stop"])
        .expect("benign/probe-pipe", "passed");
}

#[test]
fn keys_of_a_service_that_do_not_go_together_are_refused_at_their_line() {
    for (tier, command, expected) in [
        ("server: my-server", "drill", "when the server is ready"),
        ("server: ''", "drill", "is empty"),
        ("mcp: run", "drill", "names no MCP server"),
        ("{ mcp: 'run:ruby', command: x }", "drill", "`ruby`"),
        ("{ mcp: run, command: 'https://mcp.example.com/' }", "drill", "--live"),
        ("{ mcp: run, command: npx -y some-server }", "drill", "no uplink"),
        ("{ mcp: run, command: docker run -i some-server }", "drill", "outside the arena"),
        ("{ driver: jupyter, policy: default }", "drill", "takes no `policy`"),
        ("{ driver: jupyter, live: true }", "drill", "`live`"),
        ("{ driver: jupyter, server: x }", "drill --live --tier t", "inside an arena"),
        ("driver: jupyter", "drill --live", "names no tier"),
        ("base: jail", "drill --live --tier t", "cannot be live"),
        ("driver: jupyter", "run --tier t -- true", "is a service"),
        ("driver: jupyter", "explore --live --tier t", "--live"),
    ] {
        let site = Site::new();
        site.write("sandrill.yaml", format!("tiers:\n  t:\n    {tier}\n"));
        let ran = site.run(command);
        assert!(matches!(ran.status, 2 | 125) && ran.stderr.contains(expected), "{tier}: {}", ran.stderr);
    }
}
