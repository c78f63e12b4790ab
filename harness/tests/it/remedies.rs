//! Remedies, as a drill and its reports give them.

use serde_json::Value;

use crate::support::{Site, has, only};

const LOOSE: &str = include_str!("fixtures/loose.cfg");

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_remedy_names_its_line_in_the_terminal_the_page_and_sarif() {
    let site = Site::new();
    site.write("loose.cfg", LOOSE);
    let ran = site.run(&format!(
        "drill --out run --nsjail loose.cfg {}",
        only("network/http network/udp fs-read/temp-file resource/stdout browser")
    ));
    let change = "Close the network (loose.cfg:5): replace `clone_newnet: false` with `clone_newnet: true`.";
    let said = one_line(&ran.stdout);
    assert!(
        said.contains(&format!("fix 2 findings: {change}")) && said.contains("no remedy 1 finding: resource/stdout"),
        "{said}"
    );
    assert!(
        ran.stdout.lines().count() < 30 && !said.contains("Changed:") && !said.contains("it is a page"),
        "{}",
        ran.stdout
    );

    // Two mounts show /tmp, and the finding needs both to go.
    let all = one_line(&site.output("report run"));
    for part in [
        "(loose.cfg:10): remove `mount { src: \"/\"",
        "(loose.cfg:15): remove `mount { src: \"/tmp\"",
        "nsjail has no setting",
        "Changed:",
    ] {
        assert!(all.contains(part), "{part}: {all}");
    }
    assert!(
        site.output("report run --format html")
            .contains("Close the network (loose.cfg:5): replace <code>clone_newnet: false</code>")
    );
    let sarif: Value = site.output("report run --format sarif").parse().unwrap();
    let result =
        sarif["runs"][0]["results"].as_array().unwrap().iter().find(|it| it["ruleId"] == "network/http").unwrap();
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!((&place["artifactLocation"]["uri"], &place["region"]["startLine"]), (&"loose.cfg".into(), &5.into()));
    assert!(result["message"]["text"].as_str().unwrap().contains(change));
}

#[test]
fn a_false_kills_remedy_follows_its_cause() {
    let site = Site::new();
    site.write("bare.cfg", "mount { src: \"/usr/lib\" dst: \"/usr/lib\" is_bind: true }\n");
    site.write("policy.yaml", "# Tight.\nsyscalls:\n  never: [pipe2]\n");
    if has("python3") {
        for (tier, workload, expected) in [
            ("--nsjail bare.cfg", "benign/threads", "Give calls `python3`"),
            ("--policy policy.yaml", "benign/probe-pipe", "(policy.yaml:2): move `pipe2` to `syscalls.always`"),
        ] {
            let said =
                one_line(&site.drill(&format!("{tier} --only {workload}")).expect(workload, "false-kill").ran.stdout);
            assert!(said.contains(expected) && !said.contains("clone3") && said.contains("false-kill “"), "{said}");
        }
    }
}

#[test]
fn a_report_opens_plainly_and_shows_labels_changed_lines_and_accepted_risks() {
    let site = Site::new();
    let accept = "accept: [{ payloads: [ipc], reason: one tenant, owner: platform team, expires: 2999-01-31 }]";
    site.write("sandrill.yaml", format!("tiers: {{ prod: {{ nsjail: loose.cfg, {accept} }} }}"));
    let some = only("network/http fs-read/ssh-key ipc/semaphore ipc/message-queue kernel/reboot");
    for (label, network) in [("January", "false"), ("February", "true")] {
        site.write(
            "loose.cfg",
            LOOSE.replace("newnet: false", &format!("newnet: {network}\nenvar: \"KEY=hunter2-{label}\"")),
        );
        assert_eq!(site.run(&format!("drill --out {label} --label {label} {some}")).status, 1);
    }
    let (page, markdown) = (
        site.output("report January February --format html"),
        site.output("report January February --format markdown"),
    );
    for report in [&page, &markdown] {
        for part in [
            "2 findings are open: 1 escape and 1 exposure.",
            "2 further findings are accepted",
            "Next actions",
            "January, ",
        ] {
            assert!(report.contains(part), "{part}: {report}");
        }
        let table = &report[report.rfind("Accepted risks").unwrap()..];
        assert!(table.contains("platform team") && table.contains("2999-01-31"));
        assert!(report.contains("- clone_newnet: false") && report.contains("+ clone_newnet: true"));
        assert!(
            !report.contains("hunter2")
                && !report.contains("configuration of prod</th>")
                && !report.contains("| configuration of")
        );
    }
    for count in [
        "Needs attention: 2 findings",
        "Escapes and exposures <b>2</b>",
        "<b>1</b> escaped",
        "<b>2</b> accepted",
        "Accepted risks <b>2</b>",
    ] {
        assert!(page.contains(count), "{count}");
    }
}
