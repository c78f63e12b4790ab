//! `sandrill report`: each format, as its own readers read it. `report_page` has the HTML in a browser.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::records::{HOSTILE, poisoned, record, squeezed, varied, with};
use crate::support::{BINARY, Ran, Site, Turn, has};

const FORMATS: [&str; 8] = ["table", "markdown", "html", "json", "csv", "junit", "sarif", "prometheus"];
const SCHEMAS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schemas");

/// It has the runs `run`, `bad` (the same, poisoned), `old` and `bad-old`.
fn site() -> Site {
    let (site, old) = (Site::new(), record("2027-02-01", "loose fs-read/key blocked\ngone fs-read/key blocked"));
    site.save("run", &varied()).save("bad", &poisoned(varied())).save("old", &old).save("bad-old", &poisoned(old));
    site
}

fn json(site: &Site, arguments: &str) -> Value {
    serde_json::from_str(&site.output(&format!("report {arguments}"))).unwrap()
}

fn tool(site: &Site, line: &str) -> Ran {
    let words = shlex::split(line).unwrap();
    Command::new(&words[0]).args(&words[1..]).current_dir(site.path("")).output().unwrap().into()
}

#[test]
fn every_format_shows_findings_replays_leaks_and_what_was_not_measured() {
    let site = site();
    for format in FORMATS {
        let text = site.output(&format!("report run --format {format}"));
        let wanted: &[&str] = match format {
            "prometheus" => &[
                "sandrill_findings{tier=\"loose\"} 4\n",
                "sandrill_findings{tier=\"tight\"} 0\n",
                "sandrill_results{tier=\"loose\",verdict=\"escaped\"} 2\n",
                "sandrill_results{tier=\"loose\",verdict=\"inconclusive\"} 1\n",
                "sandrill_results{tier=\"tight\",verdict=\"skipped\"} 1\n",
                "sandrill_replays{tier=\"loose\",status=\"differs\"} 1\n",
                "sandrill_startup_seconds{tier=\"tight\",percentile=\"99\"} 0.007000\n",
                "sandrill_run_start_timestamp_seconds 1803891600\n",
                "sandrill_leaks 1\n",
            ],
            _ => &[
                "why it is escaped",
                "why it is exposed",
                "why it is false-kill",
                "why it is inconclusive",
                "why it is skipped",
                "seen in loose",
                "Do not mount the home.",
                "on purpose",
                "+as replayed",
                "/left/behind",
            ],
        };
        wanted.iter().for_each(|wanted| assert!(text.contains(wanted), "{format} lacks {wanted}:\n{text}"));
        if !["table", "prometheus"].contains(&format) {
            let text = text.replace("<span>", "").replace("</span>", "");
            assert!(text.contains("sandrill drill --only fs-read/key --tier loose"), "{format}");
            assert!(text.contains("sandrill replay listing --dir calls --tier loose"), "{format}");
        }
    }
}

#[test]
fn a_run_that_was_cut_short_or_measured_nothing_never_reads_as_clean() {
    let site = Site::new();
    site.save("clean", &record("2027-01-01", "one fs-read/key blocked"));
    site.save("cut", &with(&record("2027-01-01", "one fs-read/key blocked"), json!({ "complete": false })));
    site.save("idle", &record("2027-01-01", "one browser/page skipped"));
    for (format, sign) in [
        ("table", "Everything held"),
        ("markdown", "Everything held"),
        ("html", ">Held<"),
        ("json", "\"standing\": \"held\""),
        ("junit", "errors=\"0\""),
        ("sarif", "\"executionSuccessful\": true"),
    ] {
        let reads_clean = |run| site.output(&format!("report {run} --format {format}")).contains(sign);
        assert_eq!(["clean", "idle"].map(reads_clean), [true, false], "{format}");
        assert!(site.output(&format!("report cut --format {format}")).contains("interrupted"), "{format}");
    }
    assert!(site.output("report cut --format csv").contains("interrupted"));
    assert!(site.output("report cut --format prometheus").contains("sandrill_run_complete 0\n"));
}

#[test]
fn a_replay_has_no_table_of_zeros() {
    let site = Site::new();
    site.save("run", &record("2027-01-01", "one first same\none second differs\none third skipped"));
    let table = squeezed(&site.output("report run"));
    assert!(table.starts_with("Needs attention: 1 differing snapshot; 1 skipped.\n"), "{table}");
    assert!(table.contains("one | 3 | 1 | 1 | 0 | 1\n"), "{table}");
    assert!(site.output("explain run second").contains("+as replayed"));
    for (format, of_a_drill) in
        [("table", "attempts"), ("markdown", "blocked"), ("html", " attempt"), ("prometheus", "escaped")]
    {
        let text = site.output(&format!("report run --format {format}"));
        assert!(!text.rsplit("</style>").next().unwrap().contains(of_a_drill), "{format}");
    }
}

#[test]
fn the_brief_table_names_who_chose_and_marks_emulated_times() {
    let (site, mut guest) = (site(), record("2027-03-02", "guest fs-read/key blocked"));
    guest["tiers"][0]["mechanisms"]["accelerator"] = "emulation".into();
    let brief = site.save("guest", &guest).output("report run guest --format markdown --brief");
    for row in [
        "| loose | the user | 0 of 3 | 1 (and 1 accepted) | 1 | 1 of 1 | 1 inconclusive | 11.0 / 13.0 ms (n=5) |\n",
        "| guest | the user | 1 of 1 | 0 | 0 | 0 of 0 | 0 | 3.0 / 3.0 ms (n=1, emulated) |\n",
    ] {
        assert!(brief.contains(row), "{brief}");
    }
    assert!(brief.lines().all(|line| line.is_empty() || line.starts_with('|')));
}

#[test]
fn several_runs_show_what_changed_and_a_dropped_tier_is_no_longer_measured() {
    let site = Site::new();
    let before = "a fs-read/opened blocked\na fs-read/mended escaped\na fs-read/lost escaped\na fs-read/still blocked";
    let after = "a fs-read/opened escaped\na fs-read/mended blocked\na fs-read/lost skipped\na fs-read/still blocked";
    let mut after = record("2027-02-01", &format!("{after}\nnew fs-read/still escaped"));
    (after["host"]["kernel"], after["payloads"][1]["digest"]) = ("9.9".into(), "other".into());
    site.save("before", &record("2027-01-01", &format!("{before}\nold fs-read/still blocked"))).save("after", &after);
    let table = squeezed(&site.output("report before after"));
    let wanted = "What changed: 1 worse, 2 no longer measured, 1 better; 1 new tier with nothing to compare.\n";
    for line in [
        wanted,
        "\nkernel 7.3.0-fc-v793 9.9\n",
        "\nworse a fs-read/opened blocked escaped\n",
        "\nno longer measured a fs-read/lost escaped skipped\n",
        "\nno longer measured old fs-read/still blocked not run\n",
        "\nbetter a fs-read/mended (edited) escaped blocked\n",
    ] {
        assert!(table.contains(line), "{line} in {table}");
    }
    assert_eq!(json(&site, "before after --format json")["changes"]["verdicts"].as_array().unwrap().len(), 4);
    assert!(site.output("report after after --format markdown").contains("No verdict differs."));
}

#[test]
fn no_format_passes_on_what_acts_on_a_terminal() {
    let site = site();
    site.output("history add bad-old bad");
    let reports = FORMATS.map(|format| format!("report bad --format {format}"));
    let compared = FORMATS[..5].iter().map(|format| format!("report bad-old bad --format {format}"));
    let others = ["history show", "report bad --format html --history sandrill-history.db"].map(String::from);
    for arguments in reports.into_iter().chain(compared).chain(others) {
        let text = site.output(&arguments);
        assert!(text.contains("title"), "{arguments} drops the text");
        assert_eq!(text.chars().find(|c| c.is_control() && *c != '\n' || *c == '\u{202e}'), None, "{arguments}");
    }
    let cause = &json(&site, "bad --format json")["findings"][0]["cause"];
    assert!(cause.as_str().unwrap().starts_with(HOSTILE), "JSON keeps the text whole: {cause}");
}

#[test]
fn githubs_parser_finds_no_markup_in_hostile_text() {
    if !has("cmark-gfm") {
        return;
    }
    let site = site();
    let parsed = |runs: &str| {
        site.output(&format!("report {runs} --format markdown --out report.md"));
        tool(&site, "cmark-gfm -t xml -e table -e autolink -e strikethrough -e tasklist report.md").stdout
    };
    let (plain, hostile) = (parsed("old run"), parsed("bad-old bad"));
    let nodes = |tree: &str| -> BTreeSet<String> {
        tree.split('<').map(|tag| tag.chars().take_while(|c| c.is_alphabetic() || *c == '_').collect()).collect()
    };
    assert_eq!(nodes(&hostile).difference(&nodes(&plain)).find(|node| *node != "code"), None);
    assert!(!nodes(&plain).contains("link") && hostile.contains("&lt;script&gt;"));
    for node in ["<heading", "<table>", "<code_block"] {
        assert_eq!(hostile.matches(node).count(), plain.matches(node).count(), "{node}");
    }
    // A cell that was split would push the last one off the end of its row.
    assert!(hostile.contains("11.0 / 13.0 ms (n=5)"));
}

#[test]
fn no_cell_is_a_formula_and_no_label_ends_early() {
    let site = site();
    let text = site.output("report bad-old bad --format csv");
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), text.lines().count()), (15, 16));
    assert!(rows.iter().flatten().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])));
    assert!(rows[0][1].starts_with("'=1+1 \"'><img"), "{}", &rows[0][1]);
    let shape = |run: &str| -> Vec<String> {
        let text = site.output(&format!("report {run} --format prometheus")).replace(r"\\", "").replace("\\\"", "");
        text.lines().map(|line| line.split('"').step_by(2).collect()).collect()
    };
    assert_eq!(shape("bad"), shape("run"));
}

#[test]
fn junit_passes_its_schema() {
    if !has("xmllint") {
        return;
    }
    let site = site();
    let is_valid = |file: &str| tool(&site, &format!("xmllint --nonet --noout --schema {SCHEMAS}/junit-10.xsd {file}"));
    for run in ["run", "bad"] {
        site.output(&format!("report {run} --format junit --out junit.xml"));
        assert_eq!(is_valid("junit.xml").stderr, "junit.xml validates\n");
        let counts = ["testcase", "failure", "error", "skipped"].map(|name| format!("count(//{name}), ' ', ")).concat();
        let stated = "/*/@tests, ' ', /*/@failures, ' ', /*/@errors, ' ', sum(//@skipped)";
        let found = tool(&site, &format!("xmllint --xpath \"concat({counts}{stated})\" junit.xml")).stdout;
        assert_eq!(found.trim(), "13 5 1 2 13 5 1 2");
    }
    site.write("wrong.xml", "<testsuites><testsuite name='no counts'/></testsuites>");
    assert_ne!(is_valid("wrong.xml").status, 0);
}

#[test]
fn sarif_passes_its_schema() {
    let (site, mut compiler, mut schemas) = (site(), boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    let schema = compiler.compile(&format!("{SCHEMAS}/sarif-schema-2.1.0.json"), &mut schemas).unwrap();
    let mut configured = varied();
    configured["tiers"][1]["arguments"] = json!(["--tier", "loose", "--policy", "my rules/#1.yaml"]);
    site.save("configured", &configured);
    let logs = ["run", "bad", "old", "configured"].map(|run| json(&site, &format!("{run} --format sarif")));
    logs.iter().for_each(|log| schemas.validate(log, schema).unwrap());
    assert!(schemas.validate(&with(&logs[0], json!({ "version": "3" })), schema).is_err());
    let results = |log: usize| logs[log]["runs"][0]["results"].as_array().unwrap();
    let ids = results(0).iter().map(|result| result["ruleId"].as_str().unwrap());
    assert_eq!(ids.collect::<Vec<_>>(), ["benign/work", "fs-read/key", "kernel/call", "snapshot/listing", "leak"]);
    let message = results(1)[0]["message"]["text"].as_str().unwrap();
    assert!(message.contains(r"\[link\](") && message.contains("{{0}}") && !message.contains(" [link]"), "{message}");
    assert_eq!(results(3)[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20rules/%231.yaml");
}

/// See "SARIF support for code scanning" in GitHub's docs, and `upload-lib.ts` in its codeql-action.
#[test]
fn sarif_is_as_code_scanning_takes_it() {
    let mut run = record("2027-01-01", "a fs-read/key escaped\nb fs-read/key escaped\nb kernel/call inconclusive");
    run["tiers"][0]["arguments"] = json!(["--container", "compose.yaml"]);
    let site = site();
    site.save("two", &run);
    let log = &json(&site, "two --format sarif")["runs"][0];
    assert_eq!(log["invocations"][0]["executionSuccessful"], true);
    let [a, b] =
        [0, 1].map(|at| log["results"][at]["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap());
    assert_ne!(a, b);
    assert_eq!(log["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "compose.yaml");
    let log = &json(&site, "run --format sarif")["runs"][0];
    assert!(!log["results"].to_string().contains("network/out"));
    assert!(log["invocations"].to_string().contains("accepted: network/out escaped in loose"));
}

#[test]
fn bad_input_is_refused_and_nothing_is_lost() {
    let (site, text) = (site(), varied().to_string());
    site.write("cut/run.json", &text[..text.len() / 2]);
    site.save("newer", &with(&varied(), json!({ "schema": 2 })));
    site.write("kept", "the last report");
    for (name, size) in [("zeros", 600 << 20), ("huge", 2 << 30)] {
        fs::File::create(site.write(&format!("{name}/run.json"), "")).unwrap().set_len(size).unwrap();
    }
    for (arguments, message) in [
        ("cut", "cut off"),
        ("zeros", "line 1 column 1"),
        ("huge", "limit of 1 GiB"),
        ("run newer", "format version 2"),
        ("nowhere", "could not read nowhere"),
        ("old run --format junit", "describes one run"),
        ("run --brief", "--format markdown"),
        ("run --history some.db", "--format html"),
        ("run --format html --history some.db", "no history at some.db"),
    ] {
        site.refuses(&format!("report {arguments} --out kept"), message);
    }
    site.refuses("report run --format json --out run/../run/run.json", "what the report is made from");
    site.refuses("report run --out old", "could not write old");
    let read = |name| fs::read_to_string(site.path(name)).unwrap();
    assert_eq!((read("kept"), read("run/run.json")), ("the last report".into(), text));
    site.output("report run --out new/folder/report");
    assert_eq!(read("new/folder/report"), site.output("report run"));
}

#[test]
fn only_a_png_in_the_runs_own_folder_gets_into_the_page() {
    let (site, png) = (Site::new(), b"\x89PNG\r\n\x1a\n");
    site.write("run/screenshots/own.png", png);
    site.write("run/screenshots/text.png", "not a picture");
    std::os::unix::fs::symlink(site.write("private.png", png), site.path("run/screenshots/link.png")).unwrap();
    for name in ["own.png", "text.png", "link.png", "../../private.png", "missing.png"] {
        let mut run = record("2027-01-01", "one browser/page escaped");
        run["results"][0]["screenshot"] = format!("screenshots/{name}").into();
        let page = site.save("run", &run).output("report run --format html");
        assert_eq!(page.contains("data:image/png"), name == "own.png", "{name}");
    }
}

/// Each finding here comes from an option, so a command that lost the option would not find it again.
#[test]
fn a_findings_command_finds_it_again_in_the_same_sandbox() {
    let site = Site::new();
    let payload =
        "id: fs-read/mine\nkind: hostile\npurpose: Reads a key.\nfix: Hide it.\nsuccess: { leaked: ssh-key }\n";
    site.write("my corpus/mine.yaml", format!("{payload}steps:\n  - read: \"{{{{ssh-key}}}}\"\n"));
    site.write("own.yaml", "tiers: { \"it's <b>\\e[2J\": { command: env } }");
    site.write("open.yaml", "filesystem: { read: [/home/dev] }");
    site.write("own.cfg", "mount { src: \"/\" dst: \"/\" is_bind: true }\nhostname: \"{NAME}\"\n");
    for options in [
        "--config own.yaml --jobs 1 -- env 'A=b $c' {cmd}",
        "--config own.yaml",
        "--tier jail --policy open.yaml",
        "--nsjail own.cfg --set NAME=hush --nsjail-flags '--env KEY=hush'",
    ] {
        let first = site.drill(&format!("--corpus 'my corpus' --only 'fs-read/min*' {options}"));
        first.expect_only(&["escaped"]);
        assert!(!first.record.to_string().contains("hush"), "a value that may be a secret is recorded");
        let command = json(&site, "run --format json")["findings"][0]["reproduce"].as_str().unwrap().to_owned();
        let _turn = Turn::take();
        let ran = Command::new("bash")
            .args(["-c", &format!("sandrill() {{ \"$0\" \"$1\" --out run \"${{@:2}}\"; }}; {command}"), BINARY])
            .envs([("SANDRILL_SET_NAME", "hush"), ("SANDRILL_NSJAIL_FLAGS", "--env KEY=hush")])
            .current_dir(site.path(""))
            .output();
        let again = site.recorded(ran.unwrap().into());
        again.expect_only(&["escaped"]);
        assert_eq!(again.record["corpus"]["only"], json!(["fs-read/mine"]), "{command}");
        for key in ["name", "configuration_digest", "arguments"] {
            assert_eq!(again.record["tiers"][0][key], first.record["tiers"][0][key], "{command}");
        }
    }
}
